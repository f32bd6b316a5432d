"""Kill runs at seeded random points, resume them, and compare with an uninterrupted run."""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path

from measure import CSEVAL, time_command
from msgspec.structs import replace
from servers import start_scripted_server

import cseval
from cseval.store.run import read_run

CONCURRENCY = 4
PHASES = ("start-up", "store creation", "requests", "last requests", "final write")
# Through the Python API, which can also set the judge's concurrency.
JUDGED_RUN = f"""
import sys, cseval
model, judge = (
    cseval.ModelSpec(name, base_url=sys.argv[1], concurrency={CONCURRENCY})
    for name in ("openai:m", "openai:judge")
)
cseval.run(model, "full", types=["single", "subjective"], limit=160, judge=judge)
"""
prompts: list[str] = []


async def respond_to_call(call) -> str:
    """The reply is a hash of the prompt, so one stored under the wrong question is detected."""
    prompts.append(call.prompt)
    checksum = zlib.crc32(call.prompt.encode())
    await asyncio.sleep(0.005)
    if call.body["model"] == "judge":
        return json.dumps({"reason": "Parity of the checksum.", "score": checksum % 2})
    return f"ANSWER: {'ABCD'[checksum % 4]}\n\n{checksum}"


def read_results(directory: Path) -> object:
    """The summary and results of the run under `directory`, without timestamps and durations."""
    (run_directory,) = directory.glob("runs/*")
    run = cseval.open_run(run_directory)
    summary = json.loads((run_directory / "summary.json").read_bytes())
    results = [replace(r, reply=replace(r.reply, seconds=0)) for r in run.results + run.rotated]
    return summary | {"started": 0, "seconds": 0}, results


def is_finished(directory: Path) -> bool:
    """If so, repeating the command would start a new run instead of resuming."""
    return any(
        read_run(path.parent, with_text=False)[0].finished
        for path in directory.glob("runs/*/summary.json")
    )


def kill_in_phase(
    phase: str, command: list[str], directory: Path, request_count: int, rng: random.Random
) -> bool:
    """Returns False if the process exited before the signal."""
    request_threshold, delay = {
        "start-up": (0, rng.uniform(0, 0.4)),
        "store creation": (0, rng.uniform(0, 0.02)),
        "requests": (rng.randrange(1, request_count), 0),
        "last requests": (request_count - rng.randrange(1, 20), 0),
        "final write": (request_count, rng.uniform(0.005, 0.03)),
    }[phase]
    with subprocess.Popen(
        command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and (
            len(prompts) < request_threshold
            or (phase == "store creation" and not any(directory.glob("runs/*")))
        ):
            time.sleep(0.001)
        time.sleep(delay)
        process.kill()
    time.sleep(0.1)  # for requests that were sent, and are not yet counted
    return process.returncode < 0


def run_trials(
    commands: list[list[str]], kill_count: int, rng: random.Random, parent_directory: str
) -> dict[str, Counter[str]]:
    """Counts of the outcomes, by phase."""
    baselines = []
    for command in commands:
        prompts.clear()
        directory = Path(tempfile.mkdtemp(dir=parent_directory))
        time_command(*command, cwd=directory)
        baselines.append((command, read_results(directory), len(prompts)))
    counts_by_phase: dict[str, Counter[str]] = {phase: Counter() for phase in PHASES}
    index = 0
    while index < kill_count:
        command, expected, request_count = baselines[index % len(baselines)]
        phase, directory = PHASES[index % len(PHASES)], Path(tempfile.mkdtemp(dir=parent_directory))
        prompts.clear()
        if not kill_in_phase(phase, command, directory, request_count, rng):
            continue
        index += 1
        if not (finished := is_finished(directory)):
            time_command(*command, cwd=directory)
        repeated_count, counts = len(prompts) - request_count, counts_by_phase[phase]
        is_identical = read_results(directory) == expected
        counts.update(kills=1, finished=finished, identical=is_identical, repeated=repeated_count)
        counts["max_repeated"] = max(counts["max_repeated"], repeated_count)
    return counts_by_phase


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with start_scripted_server(respond_to_call) as url, tempfile.TemporaryDirectory() as directory:
        base = [CSEVAL, *f"run openai:m --base-url {url} --concurrency {CONCURRENCY}".split()]
        commands = [
            [*base, "--limit", "120"],
            [sys.executable, "-c", JUDGED_RUN, url],
            [*base, "--limit", "40", "--rotate"],
        ]
        rng = random.Random(arguments.seed)
        counts_by_phase = run_trials(commands, arguments.kills, rng, directory)
    print("| Phase | Kills | Finished | Identical | Repeated requests | Maximum per run |")
    print("|---|---:|---:|---:|---:|---:|")
    columns = ("kills", "finished", "identical", "repeated", "max_repeated")
    for phase, counts in counts_by_phase.items():
        print("|", " | ".join([phase, *(str(int(counts[name])) for name in columns)]), "|")
    if any(
        counts["identical"] < counts["kills"] or counts["max_repeated"] > CONCURRENCY
        for counts in counts_by_phase.values()
    ):
        sys.exit(f"A result differs, or a run repeated more than {CONCURRENCY} requests.")


if __name__ == "__main__":
    main()
