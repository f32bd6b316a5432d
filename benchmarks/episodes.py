"""Time a large episode's generation, and run many episodes at once against a scripted server."""

import argparse
import asyncio
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil
from measure import CSEVAL, time_command
from process_memory import sum_megabytes

sys.path.append(str(Path(__file__).parents[1]))

from cseval.environments.detection import DetectionEnvironment
from cseval.environments.hunting import HuntingEnvironment
from cseval.environments.triage import TriageEnvironment
from tests.support.mock_server import MockServer
from tests.support.port_agent import create_tool_reply

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--episodes", type=int, default=100)
parser.add_argument("--scales", nargs="+", type=int, default=[1, 3])
arguments = parser.parse_args()

# The scale at which each environment with events gives the agent about 100,000 of them.
LARGE_SCALES = {HuntingEnvironment: 6, TriageEnvironment: 7, DetectionEnvironment: 9}

for environment_type, scale in LARGE_SCALES.items():
    for seed in range(3):
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        environment = environment_type(seed, scale)
        environment.call_tool("query", '{"sql": "SELECT name FROM sqlite_master"}')
        print(
            f"{environment.name}, scale {scale}: {environment._database.row_count:,} rows, and the "
            f"first query answered, in {time.perf_counter() - start_time:.2f} s "
            f"({time.process_time() - start_cpu_time:.2f} s of CPU)"
        )
        environment.close()
        del environment

READING_CALLS = {
    "query": {"sql": "SELECT * FROM sqlite_master"},
    "read_files": {"paths": ["app"]},
    "search": {"pattern": "."},
}


def create_responder(barrier: asyncio.Barrier):
    async def respond_to_call(call):
        tools = {tool["function"]["name"]: tool["function"] for tool in call.body["tools"]}
        if len(call.body["messages"]) < 7:
            return create_tool_reply(
                next(item for item in READING_CALLS.items() if item[0] in tools)
            )
        # No episode ends until all of them are in memory.
        await barrier.wait()
        fields = tools["submit"]["parameters"].get("properties", {})
        return create_tool_reply(("submit", {name: [] for name in fields}))

    return respond_to_call


for scale in arguments.scales:
    server = MockServer(create_responder(asyncio.Barrier(arguments.episodes)))
    flags = ["--limit", arguments.episodes, "--concurrency", arguments.episodes, "--scale", scale]
    command = [CSEVAL, "run", "openai:m", "--base-url", server.url, "--data", "agent", "--json"]
    megabytes, idle_workers = 0, set(psutil.Process().children(recursive=True))
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(time_command, *command, *flags)
        while wait([future], timeout=0.2).not_done:
            processes = set(psutil.Process().children(recursive=True)) - idle_workers
            megabytes = max(megabytes, sum_megabytes(processes))
    server.stop()
    timing = future.result()
    print(
        f"Scale {scale}, {server.peak} at once: {timing.seconds:.2f} s, {megabytes:,.0f} MB in all "
        f"processes; {json.loads(timing.output)['statuses']}"
    )
