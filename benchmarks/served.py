"""Time cseval and lm-eval against a mock server on loopback."""

import json
import math
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from urllib.request import urlopen

from measure import CSEVAL, PEER_SCRIPT, Timing, create_parser, select_median, time_command
from servers import MOCK_SERVER_SCRIPT, start_mock_server

import cseval

parser = create_parser(__doc__)
parser.add_argument("--server", default=MOCK_SERVER_SCRIPT)
arguments = parser.parse_args()
start_server = partial(start_mock_server, script=arguments.server)


def fetch_answered_count(url: str) -> int:
    with urlopen(url.replace("/v1", "/stats")) as response:
        return json.load(response).get("answered", 0)


def build_command(url: str, *flags: object) -> list[object]:
    return [CSEVAL, "run", "openai:mock", "--base-url", url, "--data", data_path, "--json", *flags]


def time_cseval(url: str, *flags: object) -> Timing:
    return time_command(*build_command(url, *flags))


def time_peer(url: str, concurrency: int) -> Timing:
    peer_arguments = (PEER_SCRIPT, peer_data_path, "served", url, concurrency)
    return time_command(arguments.peer, *peer_arguments, env={"HF_HUB_OFFLINE": "1"})


def count_repeated_requests(url: str, run_directory: Path) -> int:
    """Kill a run of 1,000 questions after 500 replies, and resume it."""
    command = build_command(url, "--concurrency", 32, "--limit", 1000, "--out", run_directory)
    with subprocess.Popen(list(map(str, command))) as process:
        while process.poll() is None and fetch_answered_count(url) < 500:
            time.sleep(0.01)
        process.kill()
    time_command(*command)
    return fetch_answered_count(url) - 1000


with tempfile.TemporaryDirectory() as directory:
    # Placeholder keys, so that both tools compute scores.
    rows = [
        {"id": q.id, "category": q.category, "subcategory": q.subcategory, "prompt": q.prompt}
        | ({"answer": "A"} if q.options else {})
        for q in cseval.load_questions(arguments.data)
    ]
    data_path, peer_data_path = Path(directory, "cseval.jsonl"), Path(directory, "peer.jsonl")
    data_path.write_text("\n".join(map(json.dumps, rows)))
    peer_data_path.write_text("\n".join(json.dumps(row | {"answer": "A"}) for row in rows))

    timing, peer_timing = (
        select_median([time_command(executable, "--help") for _ in range(5)])
        for executable in (CSEVAL, Path(arguments.peer).with_name("lm_eval"))
    )
    print(f"--help: cseval {timing}; lm-eval {peer_timing}")

    with start_server() as url:
        pairs = [(time_cseval(url, "--concurrency", 64), time_peer(url, 64)) for _ in range(5)]
    timing, peer_timing = (select_median(list(timings)) for timings in zip(*pairs, strict=True))
    ratio = peer_timing.seconds / timing.seconds
    print(f"No latency, concurrency 64: cseval {timing}; lm-eval {peer_timing}; {ratio:.1f}x")

    with start_server("--latency", 0.5) as url:
        timing, peer_timing = time_cseval(url, "--concurrency", 256), time_peer(url, 256)
    limit = 0.5 * math.ceil(len(rows) / 256)
    print(
        f"0.5 s latency, concurrency 256: cseval {timing}; lm-eval {peer_timing}; limit {limit} s"
    )

    with start_server("--latency", 0.2, "--capacity", 32) as url:
        timing = time_cseval(url, "--limit", 1000)
    print(f"Capacity 32, 1,000 questions, defaults: cseval {timing}; limit 6.4 s")

    with start_server("--faults", 0.1) as url:
        timing = select_median([time_cseval(url, "--limit", 1000) for _ in range(3)])
    with start_server() as url:
        expected = json.loads(time_cseval(url, "--limit", 1000).output)["statuses"]
    is_identical = json.loads(timing.output)["statuses"] == expected
    print(
        f"10% faults, 1,000 questions, defaults: cseval {timing}; "
        f"same statuses as without faults: {is_identical}"
    )

    with start_server("--latency", 0.1) as url:
        repeated_count = count_repeated_requests(url, Path(directory, "run"))
    print(f"Requests repeated after kill -9, with concurrency 32: {repeated_count}")

    flags = ("--latency", 0.2, "--capacity", 32)
    with start_server(*flags) as url, start_server(*flags) as replica_url:
        timing, replicated = time_cseval(url), time_cseval(url, "--base-url", replica_url)
    ratio = timing.seconds / replicated.seconds
    print(f"Capacity 32: one replica {timing}; two {replicated}; {ratio:.2f}x")
