"""Streaming by default, its fallbacks, and response size limits."""

import asyncio
import json
import tracemalloc

import pytest
from aiohttp import web

from cseval import ModelSpec
from cseval.core import limits
from cseval.providers import create_model
from tests.support.commands import create_model_spec
from tests.support.mock_server import (
    create_completion_stream,
    create_error_response,
    create_ndjson_response,
    create_sse_response,
)
from tests.support.model_requests import generate_reply

END = {"choices": [{"finish_reason": "stop"}]}


def create_slow_stream(line, count):
    async def handle_call(call):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(call.request)
        for _ in range(count):
            await response.write(line)
            await asyncio.sleep(0.02)
        await response.write(f"data: {json.dumps(END)}".encode())
        return response

    return handle_call


def test_reply_that_is_still_arriving_does_not_time_out(serve):
    server = serve(create_slow_stream(b'data: {"choices": [{"delta": {"content": "B"}}]}\n\n', 50))
    assert generate_reply(create_model_spec(server, timeout=0.7, retries=0)).text == "B" * 50


@pytest.mark.parametrize("line", [b": ping\n\n", b'data: {"choices":[{"delta":{"content":""}}]}\n'])
def test_keepalive_events_are_not_progress(serve, line):
    reply = generate_reply(
        create_model_spec(serve(create_slow_stream(line, 500)), timeout=0.1, retries=0)
    )
    assert "--timeout" in reply.detail


@pytest.mark.parametrize(
    "reject",
    [
        lambda: create_error_response(
            400, "Your organization must be verified to stream", code="unsupported_value"
        ),
        lambda: create_error_response(
            422, "[{'type': 'extra_forbidden', 'loc': ['body', 'stream_options']}]"
        ),
        lambda: create_error_response(500, "Cannot use tools with stream"),
        lambda: create_completion_stream({"content": "A"}, end={}),
    ],
)
def test_server_that_cannot_stream_gets_plain_requests(serve, reject):
    server = serve(lambda call: reject() if "stream" in call.body else "B")
    spec = create_model_spec(server, retries=0)
    model = create_model(spec)
    assert [generate_reply(spec, model=model).text for _ in range(2)] == ["B", "B"]
    assert ["stream" in call.body for call in server.calls] == [True, False, False]


def test_stream_under_another_content_type_is_read(serve):
    server = serve(
        lambda call: web.Response(text=create_completion_stream({"content": "B"}, end=END).text)
    )
    assert generate_reply(create_model_spec(server, retries=0)).text == "B"


@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama"])
def test_extra_turns_streaming_off(serve, provider):
    server = serve(lambda call: create_error_response(500))
    generate_reply(create_model_spec(server, f"{provider}:m", extra={"stream": False}, retries=0))
    assert not server.calls[0].body.get("stream")
    assert "stream_options" not in server.calls[0].body


OLLAMA_REQUEST = {"truncate": False, "shift": False, "options": {"num_ctx": 32768}, "stream": False}


@pytest.mark.parametrize(
    ("provider", "extra", "expected"),
    [
        ("openai", {}, {}),
        ("openai", {"stream": True}, {"stream": True, "stream_options": {"include_usage": True}}),
        ("anthropic", {"stream": True}, {"max_tokens": 21000}),
        ("ollama", {"stream": True}, OLLAMA_REQUEST),
    ],
)
def test_identity_matches_stored_runs(provider, extra, expected):
    url = "http://box.example"
    assert create_model(ModelSpec(f"{provider}:m", base_url=url, extra=extra)).identity == {
        "model": f"{provider}:m",
        "base_urls": [url],
        "system": None,
        "request": {"model": "m"} | expected,
    }


@pytest.mark.parametrize(
    ("provider", "create_response"),
    [
        ("anthropic", lambda: create_sse_response([{"type": "message_start", "message": {}}])),
        ("anthropic", lambda: create_sse_response([{"error": {"type": "overloaded_error"}}])),
        ("ollama", lambda: create_ndjson_response([{"message": {"content": "A"}, "done": False}])),
        ("ollama", lambda: create_ndjson_response([{"error": "runner stopped"}])),
    ],
)
def test_interrupted_stream_is_retried_and_not_scored(serve, provider, create_response):
    server = serve(lambda call: create_response())
    assert generate_reply(create_model_spec(server, f"{provider}:m", retries=1)).finish == "failed"
    assert len(server.calls) > 1


def test_stream_is_limited_by_its_text_and_not_by_its_framing(serve, monkeypatch):
    monkeypatch.setattr(limits, "RESPONSE_BYTES", 1000)
    monkeypatch.setattr(limits, "REPLY_CHARS", 100)
    for count, expected in ((100, "stop"), (101, "failed")):
        server = serve(lambda call: create_completion_stream(*[{"content": "B"}] * count, end=END))
        assert generate_reply(create_model_spec(server)).finish == expected


@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream"])
def test_body_of_empty_arrays_is_refused_before_parsing(serve, content_type):
    prefix = b"data: " if "stream" in content_type else b""
    body = prefix + b"[" + b"[]," * 10_000_000 + b"[]]\n"
    spec = create_model_spec(serve(lambda call: web.Response(body=body, content_type=content_type)))
    tracemalloc.start()
    try:
        assert "1,000,000 JSON values" in generate_reply(spec).detail
        assert tracemalloc.get_traced_memory()[1] < 4 * len(body)
    finally:
        tracemalloc.stop()
