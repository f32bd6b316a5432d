"""Time how long runaway tool calls take to end, and a normal episode's queries beside them."""

import argparse
import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
from process_memory import sum_megabytes

sys.path.append(str(Path(__file__).parents[1]))

from cseval.environments import line_matcher, log_database
from cseval.environments.base import ToolError
from cseval.environments.detection import DetectionEnvironment, rule_runner, sigma_compiler
from cseval.environments.detection.catalog import LOG_SOURCES
from cseval.environments.hardening import HardeningEnvironment
from cseval.environments.repair import RepairEnvironment
from cseval.environments.triage import TriageEnvironment
from tests.support.runaway_sql import RUNAWAY_QUERIES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--timeout", type=int, help="Replaces the SQL, Sigma and search timeouts.")
parser.add_argument("--concurrency", type=int, default=40, help="Runaway queries at once.")
parser.add_argument("--episodes", type=int, default=100, help="For the memory figure.")
arguments = parser.parse_args()
if arguments.timeout:
    log_database._TIMEOUT_SECONDS = arguments.timeout
    for module in (line_matcher, rule_runner, sigma_compiler):
        module.TIMEOUT_SECONDS = arguments.timeout
normal_episode = TriageEnvironment(0, 1)


def time_call(environment, tool, **fields):
    start_time = time.perf_counter()
    try:
        output = environment.call_tool(tool, json.dumps(fields))
    except ToolError as error:
        output = str(error)
    return time.perf_counter() - start_time, " ".join(output.split())[:60]


def report_calls(name, environments, tool, **fields):
    latencies = []
    with ThreadPoolExecutor(len(environments)) as executor:
        futures = [executor.submit(time_call, item, tool, **fields) for item in environments]
        while not latencies or wait(futures, timeout=0.05).not_done:
            latencies.append(time_call(normal_episode, "query", sql="SELECT * FROM alerts")[0])
    seconds, output = max(future.result() for future in futures)
    median, maximum = statistics.median(latencies) * 1000, max(latencies) * 1000
    print(f"{name:22} {seconds:7.2f} {median:10.1f} {maximum:8.0f}  {output}", flush=True)


def report_rule(name, selection):
    environment = DetectionEnvironment(0, 1)
    rule = {
        "logsource": LOG_SOURCES["process_creation"].logsource,
        "detection": {"selection": selection, "condition": "selection"},
    }
    fields = {"technique": environment._techniques[0], "rule": json.dumps(rule)}
    report_calls(name, [environment], "save_rule", **fields)


def report_code(name, code):
    environment = RepairEnvironment(0, 1)
    time_call(environment, "write_file", path="app/main.py", content=code)
    report_calls(name, [environment], "run_tests")


print(f"{'Input':22} {'Ends, s':>7} {'Median, ms':>10} {'Max, ms':>8}  Result")
report_calls("none", [TriageEnvironment(1, 1)], "query", sql="SELECT 1")
for name, sql in RUNAWAY_QUERIES.items():
    report_calls(f"SQL {name}", [TriageEnvironment(1, 1)], "query", sql=sql)
report_rule("Sigma regexes", {"CommandLine|re": [rf"\pL{{9}}{i}" for i in range(1000)]})
report_rule("Sigma IPv6 ranges", {"CommandLine|cidr": ["::/1"] * 2000})
report_calls("search", [HardeningEnvironment(0, 6)], "search", pattern="(.?){1000}" * 4 + r"\x00")
report_code("code loop", "def handle_request(route, params):\n    while True: pass")
report_code("code big integer", "def handle_request(route, params):\n    return 7 ** 10**7")

with ExitStack() as stack:
    episodes = [
        stack.enter_context(closing(TriageEnvironment(seed, 1)))
        for seed in range(arguments.episodes)
    ]
    for episode in episodes:
        time_call(episode, "execute", sql="CREATE TEMP TABLE saved AS SELECT * FROM alerts")
    megabytes = sum_megabytes([psutil.Process(), *psutil.Process().children()])
    print(f"{len(episodes)} episodes with temporary tables: {megabytes:,.0f} MB in all processes")
    log_database._TIMEOUT_SECONDS, count = 1, arguments.concurrency
    report_calls(
        f"{count} x trim, 1 s limit", episodes[:count], "query", sql=RUNAWAY_QUERIES["trim"]
    )
