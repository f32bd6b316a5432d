"""Time a report of many runs of `core`: building it, then using it in Chromium."""

import argparse
import random
import shutil
import tempfile
import time
from pathlib import Path

from inputs import generate_replies, write_rows
from measure import CSEVAL, select_median, time_command
from playwright.sync_api import sync_playwright

import cseval


def create_runs(directory, run_count):
    questions, rng = cseval.load_questions("core"), random.Random(0)
    for index in range(run_count):
        path = directory / f"model-{index}.jsonl"
        write_rows(path, "response", generate_replies(questions, rng.uniform(0.4, 0.95), index))
        cseval.score(path, "core", out=directory / "runs" / path.stem)


def measure_page(file):
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start_time = time.perf_counter()
        page.goto(file.as_uri())
        page.wait_for_selector(".question")
        print(f"Open, until the questions are listed: {time.perf_counter() - start_time:.2f} s")
        start_time = time.perf_counter()
        page.fill("#search", "kerberos")
        page.wait_for_selector("#found:not(:text('4,452 / '))")
        print(f"First search: {time.perf_counter() - start_time:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        create_runs(directory, parser.parse_args().runs)
        file = directory / "report.html"
        timing = select_median(
            [time_command(CSEVAL, "report", directory / "runs", "-o", file) for _ in range(3)]
        )
        print(f"Build: {timing}, into {file.stat().st_size / 2**20:.0f} MB")
        measure_page(file)
