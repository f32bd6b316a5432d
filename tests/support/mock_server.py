"""A real HTTP server on loopback whose answers each test scripts."""

import asyncio
import inspect
import json
import threading
from dataclasses import dataclass

from aiohttp import web


@dataclass
class Call:
    path: str
    headers: dict
    body: dict
    request: web.Request
    # How many times this prompt has been seen, counting this one.
    attempt: int

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


def create_completion(content, finish="stop", **message):
    return {
        "model": "scripted-1",
        "choices": [{"message": {"content": content, **message}, "finish_reason": finish}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 2},
    }


def create_error_response(status, message="", headers=None, **fields):
    body = {"error": {"message": message, **fields}}
    return web.json_response(body, status=status, headers=headers)


def create_completion_stream(*deltas, end):
    """A streamed completion, whose last chunk is `end`."""
    chunks = [*({"choices": [{"delta": delta}]} for delta in deltas), end]
    text = "".join(f": keep-alive\n\ndata: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks)
    return web.Response(text=text + "data: [DONE]\n\n", content_type="text/event-stream")


def create_sse_response(chunks):
    text = "".join(f"event: chunk\ndata: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return web.Response(text=text, content_type="text/event-stream")


def create_ndjson_response(chunks):
    text = "".join(json.dumps(chunk) + "\n" for chunk in chunks)
    return web.Response(text=text, content_type="application/x-ndjson")


class MockServer:
    """`script` takes a Call and returns a reply's text, a JSON body or a whole response."""

    def __init__(self, script, tls=None):
        self.script = script
        self.calls = []
        self.in_flight = self.peak = 0
        self._seen = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.origin = self._run_in_loop(self._start_site(tls))
        self.url = f"{self.origin}/v1"

    def stop(self):
        if self._thread.is_alive():
            self._run_in_loop(self._runner.cleanup())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    @property
    def prompts(self):
        return [call.prompt for call in self.calls]

    def _run_in_loop(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start_site(self, tls):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle_request)
        self._runner = web.AppRunner(app, shutdown_timeout=0.05, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024, ssl_context=tls).start()
        return f"{'https' if tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle_request(self, request):
        raw = await request.read()
        self._seen[raw] = self._seen.get(raw, 0) + 1
        body = await request.json() if raw else {}
        call = Call(request.path_qs, dict(request.headers), body, request, self._seen[raw])
        self.calls.append(call)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            answer = self.script(call)
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            self.in_flight -= 1
        answer = create_completion(answer) if isinstance(answer, str) else answer
        return web.json_response(answer) if isinstance(answer, dict | list) else answer
