"""A loopback chat server that always answers A, with configurable latency, capacity and faults."""

import argparse
import asyncio
import random
from collections import Counter

from aiohttp import web

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("port", type=int)
parser.add_argument("--latency", type=float, default=0, help="Seconds for each reply.")
parser.add_argument("--capacity", type=int, default=10**6, help="Concurrency above this gets 429.")
parser.add_argument("--faults", type=float, default=0, help="The fraction of requests that fail.")
parser.add_argument("--sigma", type=float, default=0, help="Log-normal spread of the latency.")
parser.add_argument("--slots", type=int, default=10**6, help="Concurrency above this is queued.")
arguments = parser.parse_args()

REPLY = b"""{"model": "mock", "usage": {"prompt_tokens": 90, "completion_tokens": 4}, "choices": [
{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "ANSWER: A"}}]}"""
THROTTLED = (429, b'{"error": {"message": "too many requests"}}')
FAULTS = [
    THROTTLED,
    (500, b'{"error": {"message": "internal error"}}'),
    (502, b"<h1>Gateway</h1>"),
    (200, b'{"error": {"code": 502, "message": "no upstream"}}'),
    (200, REPLY[:40]),
    None,
]
rng = random.Random(0)
counts: Counter[str] = Counter()
slots = asyncio.Semaphore(arguments.slots)


async def handle_chat(request: web.Request) -> web.Response:
    await request.read()
    if counts["in_flight"] >= arguments.capacity:
        response = THROTTLED
    elif rng.random() < arguments.faults:
        response = rng.choice(FAULTS)
    else:
        counts["in_flight"] += 1
        spread = rng.lognormvariate(0, arguments.sigma) if arguments.sigma else 1
        async with slots:
            await asyncio.sleep(arguments.latency * spread)
        counts.update(in_flight=-1, answered=1)
        response = (200, REPLY)
    if response is None:
        request.transport.abort()
        return web.Response()
    headers = {"Content-Type": "application/json"} | (
        {"Retry-After": "1"} if response is THROTTLED else {}
    )
    return web.Response(status=response[0], body=response[1], headers=headers)


async def get_stats(request: web.Request) -> web.Response:
    return web.json_response(counts)


app = web.Application()
app.add_routes([web.post("/v1/chat/completions", handle_chat), web.get("/stats", get_stats)])
web.run_app(app, host="127.0.0.1", port=arguments.port, backlog=2048, access_log=None, print=None)
