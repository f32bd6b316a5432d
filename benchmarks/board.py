"""Load a board that has 1,000 public entries, time uploads, and kill it during some. Needs wrk."""

import json
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random
from statistics import median

from inputs import fill_entries, write_submission
from servers import start_cseval_server

from cseval import CsevalError, load_questions
from cseval.core.limits import FILE_BYTES
from cseval.core.question import LANGUAGES
from cseval.leaderboard.board import Board
from cseval.leaderboard.client import BoardClient
from cseval.utils.http import send_http_request

ENTRY_COUNT, UPLOAD_COUNT, UPLOADER_COUNT = 1000, 20, 50
_WRK_SCRIPT = """
local paths = {%s}
request = function() return wrk.format("GET", paths[math.random(#paths)]) end
done = function(summary, latency)
  local errors = summary.errors
  print(string.format("= %%.0f requests a second, p95 %%.1f ms, %%d errors",
    summary.requests / summary.duration * 1e6, latency:percentile(95) / 1000,
    errors.status + errors.timeout + errors.connect + errors.read + errors.write))
end
"""


def time_uploads(board, client, file):
    """From sending the file until its scores are stored, with its rules and queries run."""
    questions, rng, seconds = load_questions("core"), Random(0), []
    for _ in range(UPLOAD_COUNT):
        write_submission(file, questions, rng.uniform(0.3, 0.9), rng)
        start_time = time.perf_counter()
        entry = client.submit(file)
        while entry.scores is None:
            time.sleep(0.01)
            entry = board.entries.get(entry.id, entry.submitter)
        seconds.append(time.perf_counter() - start_time)
    print(
        f"{entry.answered:,} answers scored: median {median(seconds):.2f} s, "
        f"maximum {max(seconds):.2f} s, of {UPLOAD_COUNT}"
    )
    return entry


def run_load_test(title, url, paths, script, on_tick=lambda: None):
    script.write_text(_WRK_SCRIPT % ", ".join(map(json.dumps, paths)))
    send_http_request(url + paths[0], max_bytes=FILE_BYTES)
    command = ["wrk", "-t1", "-c16", "-d10s", "-s", script, url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        while wrk.poll() is None:
            on_tick()
            time.sleep(1)
        print(f"{title}: {re.search('^= (.*)', wrk.stdout.read(), re.M)[1]}")


def load_pages(board, client, entry, script):
    def toggle_publication():
        client.withdraw(entry.id)
        client.publish(entry.id)

    standings = board.get_standings(entry.set)
    page_paths = [
        f"/leaderboard?lang={lang}&sort={sort}&page={page + 1}"
        for lang in LANGUAGES
        for sort in standings.sorts
        for page in range(standings.pages)
    ]
    print(f"{len(standings.entries):,} public entries, 16 connections")
    run_load_test("  Front page", client.url, ["/"], script)
    run_load_test(
        "  Front page, changing each second", client.url, ["/"], script, toggle_publication
    )
    run_load_test(f"  Any of its {len(page_paths):,} pages", client.url, page_paths, script)
    run_load_test("  JSON", client.url, [f"/api/sets/{entry.set}/leaderboard"], script)


def kill_during_uploads(board, server, url, file):
    """Returns the entries that were acknowledged, with their owners' tokens."""
    acknowledged = []

    def upload_file(token):
        with suppress(CsevalError):
            acknowledged.append((BoardClient(url, token).submit(file).id, token))
            if len(acknowledged) >= UPLOADER_COUNT // 2:
                server.kill()

    tokens = [board.submitters.issue(f"Lab {index}") for index in range(UPLOADER_COUNT)]
    with ThreadPoolExecutor(UPLOADER_COUNT) as pool:
        list(pool.map(upload_file, tokens))
    return acknowledged


def check_entries_intact(board, url, acknowledged, file, expected_scores):
    intact_count = 0
    for entry_id, token in acknowledged:
        client = BoardClient(url, token)
        with suppress(CsevalError):
            entry = client.wait(client.entry(entry_id))
            intact_count += (
                entry.scores == expected_scores
                and board.entries.file(entry_id) == file.read_bytes()
            )
    print(f"  After a restart, {intact_count} have the expected file and scores")
    return intact_count == len(acknowledged) > 0


def main():
    with tempfile.TemporaryDirectory() as directory, Board(directory, create=True) as board:
        board.sets.add("core")
        token, file = board.submitters.issue("Load", ENTRY_COUNT), Path(directory, "model.json")
        with start_cseval_server("serve", "--board", directory) as (server, url):
            client = BoardClient(url, token)
            last_entry = time_uploads(board, client, file)
            fill_entries(board, last_entry.set, ENTRY_COUNT, Random(0))
            load_pages(board, client, last_entry, Path(directory, "load.lua"))
            acknowledged = kill_during_uploads(board, server, url, file)
        pending_count = sum(entry.scores is None for entry in board.entries.all())
        print(
            f"kill -9 during {UPLOADER_COUNT} concurrent uploads: "
            f"{len(acknowledged)} acknowledged, {pending_count} still being scored"
        )
        with start_cseval_server("serve", "--board", directory) as (_, url):
            sys.exit(not check_entries_intact(board, url, acknowledged, file, last_entry.scores))


if __name__ == "__main__":
    main()
