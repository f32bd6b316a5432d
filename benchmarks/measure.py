"""Measure the time and peak memory of whole processes."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

CSEVAL = str(Path(sys.executable).with_name("cseval"))
PEER_SCRIPT = str(Path(__file__).with_name("lm_eval_peer.py"))
_LAUNCHER = """
import os, sys, time
start_time = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - start_time, usage.ru_maxrss, sum(usage[:2]), file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    cpu: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def time_command(
    *command: object, env: dict[str, str] | None = None, cwd: Path | None = None
) -> Timing:
    """Run in `cwd`, or else in an empty directory, so that nothing is resumed or cached."""
    with tempfile.TemporaryDirectory() as directory:
        # A process inherits its parent's peak memory, so a small launcher spawns the command.
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        variables = os.environ | {"HF_DATASETS_CACHE": directory} | (env or {})
        process = subprocess.run(
            launcher, cwd=cwd or directory, env=variables, capture_output=True, text=True
        )
    if process.returncode:
        sys.exit(f"{command} failed with status {process.returncode}:\n{process.stderr[-2000:]}")
    seconds, kilobytes, cpu = map(float, process.stderr.split()[-3:])
    return Timing(seconds, kilobytes / 1024, cpu, process.stdout)


def select_median(timings: list[Timing]) -> Timing:
    return sorted(timings)[len(timings) // 2]


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", default="official", help="The official questions, or their file.")
    parser.add_argument("--peer", required=True, help="A Python interpreter that has lm-eval.")
    return parser
