"""The default concurrency against the best fixed --concurrency, for servers of several kinds.

    python benchmarks/concurrency.py [--requests N] [--http] [--scenario TEXT]

The model client runs against a simulated server on a virtual clock, so the figures do not depend
on the machine. With --http it runs in real time against benchmarks/mock_server.py.
"""

import argparse
import asyncio
import sys
import time
from pathlib import Path

from servers import start_mock_server

sys.path.append(str(Path(__file__).parents[1]))

from cseval.core.messages import Message
from cseval.core.model_spec import ModelSpec
from cseval.inference.client import open_client
from cseval.providers import create_model
from tests.support.simulated_server import SimulatedRun, SimulatedServer, simulate_run

FIXED_LIMITS = (4, 8, 16, 32, 64, 128, 256)
# Name: (--timeout, the server's settings).
SCENARIOS = {
    "fixed 0.5 s": (3, {"latency": 0.5}),
    "fixed 1.7 s": (3, {"latency": 1.7}),
    "fixed 2.7 s": (3, {"latency": 2.7}),
    "log-normal 0.6 s": (3, {"latency": 0.6, "sigma": 0.8}),
    "log-normal 1.7 s": (3, {"latency": 1.7, "sigma": 0.4}),
    "queue of 1, 0.5 s": (3, {"latency": 0.5, "slots": 1}),
    "queue of 8, 0.5 s": (3, {"latency": 0.5, "slots": 8}),
    "queue of 8, 1.7 s": (3, {"latency": 1.7, "slots": 8}),
    "queue of 64, 0.5 s": (3, {"latency": 0.5, "slots": 64}),
    "queue of 64, 1.7 s": (3, {"latency": 1.7, "slots": 64}),
    "queue of 64, log-normal 0.6 s": (3, {"latency": 0.6, "sigma": 0.8, "slots": 64}),
    "429 above 32, 0.2 s": (3, {"latency": 0.2, "rate_limit": 32}),
    "log-normal 300 s": (600, {"latency": 300, "sigma": 0.2}),
    "log-normal 300 s, streamed": (600, {"latency": 300, "sigma": 0.2, "is_streaming": True}),
}
MOCK_FLAGS = {"latency": "latency", "sigma": "sigma", "slots": "slots", "rate_limit": "capacity"}


def measure_simulated(server_settings, request_count, **settings):
    return simulate_run(SimulatedServer(**server_settings), request_count, **settings)


def measure_over_http(server_settings, request_count, **settings):
    flags = [f"--{MOCK_FLAGS[name]}={value}" for name, value in server_settings.items()]
    with start_mock_server(*flags) as url:
        spec = ModelSpec("openai:mock", base_url=url, **settings)
        return asyncio.run(send_requests(spec, request_count))


async def send_requests(spec, request_count):
    run = SimulatedRun()

    async def send_request(index):
        run.replies.append(await client.generate([Message("user", str(index))]))

    async with open_client(create_model(spec), spec) as client:
        start_time = time.perf_counter()
        await client.process_items(range(request_count), send_request)
        run.seconds = time.perf_counter() - start_time
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=4452)
    parser.add_argument("--http", action="store_true")
    parser.add_argument("--scenario", default="", help="A substring of the scenarios' names.")
    arguments = parser.parse_args()
    request_count = arguments.requests
    print("| Server | Timeout | Default | Best fixed | Ratio | Failed |\n|" + "---|" * 6)
    for name, (timeout, server) in SCENARIOS.items():
        if arguments.scenario not in name or (arguments.http and timeout > 3):
            continue
        runs = {
            limit: measure_simulated(server, request_count, timeout=timeout, concurrency=limit)
            for limit in FIXED_LIMITS
        }
        # The simulation picks the best limit, since trying each in real time would take hours.
        best_limit = min(runs, key=lambda limit: (bool(runs[limit].error), runs[limit].seconds))
        measure_run = measure_over_http if arguments.http else measure_simulated
        fixed = measure_run(server, request_count, timeout=timeout, concurrency=best_limit)
        default = measure_run(server, request_count, timeout=timeout)
        print(
            f"| {name} | {timeout} s | {default.seconds:.1f} s "
            f"| {fixed.seconds:.1f} s at {best_limit} "
            f"| {default.seconds / fixed.seconds:.2f} | {default.error or default.failure_count} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
