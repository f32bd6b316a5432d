"""Time every command, its Python call and every route, at three sizes. Prints Markdown.

A command's time is its whole process's, and its memory is the peak at the largest size. A server's
time is until it listens, and its peak includes its routes. A call's time leaves out `import`. Each
is measured once, and a route's is a median, except for uploads and first requests. The models are
scripts on loopback that answer at once.
"""

import argparse
import compileall
import json
import os
import tempfile
import time
from pathlib import Path
from random import Random

import inputs
import routes
from servers import start_scripted_server
from timing_table import TimingTable

import cseval
from cseval.core.prompt_templates import render_prompt
from tests.support import mock_author

QUESTION_COUNTS, DRAFT_COUNTS, ENTRY_COUNTS = (50, 5000, 50_000), (10, 500, 5000), (10, 100, 1000)


def serve_models(replies_by_prompt=None):
    """A context manager for the URL of the models `tested`, `judge`, `writer` and `solver`."""
    responders = {
        "tested": lambda call: replies_by_prompt[call.prompt],
        "judge": lambda call: json.dumps({"reason": "Parity.", "score": len(call.prompt) % 2}),
        "writer": mock_author.write_draft,
        "solver": mock_author.solve_draft,
    }
    return start_scripted_server(lambda call: responders[call.body["model"]](call))


def time_fixed_inputs(table, directory, seed):
    """Commands whose input has one size."""
    table.link_inputs(directory)
    table.time_command("--help", "")
    table.time_command("data list", "", "DATASETS")
    table.time_command(
        "data export core", "-o core.jsonl", "export_questions('core', 'core.jsonl')"
    )
    table.time_command("data audit full", "", "audit('full')")
    table.time_command("table --paper", "-o paper.md", "write_table(None, 'paper.md')")
    table.time_command("figure --paper", "-o paper.svg", "write_figure(None, 'paper.svg')")


def time_data_sets(table, directory, seed, size):
    cseval.export_questions(inputs.create_questions(size, seed), directory / "set.jsonl")
    table.link_inputs(directory)
    count = inputs.compute_pair_count(size)
    table.time_command(
        "generate", f"--seed {seed} --count {count} -o new.jsonl", f"generate({seed}, {count})"
    )
    table.time_command(
        "data export", "set.jsonl -o out.jsonl", "export_questions('set.jsonl', 'out.jsonl')"
    )
    table.time_command("data audit", "set.jsonl --against core", "audit('set.jsonl', ['core'])")
    table.time_command(
        "batch",
        "openai:tested --data set.jsonl -o batch.jsonl",
        "write_batch('openai:tested', ['set.jsonl'], 'batch.jsonl')",
    )


def time_runs(table, directory, seed, size):
    """Reports, tables and figures are of two runs."""
    questions = inputs.create_questions(size, seed)
    # Enough that some are of the same generator and difficulty as those of the smallest set.
    unseen_questions = inputs.sample_generated_questions(max(size // 5, 300), seed + 1)
    cseval.export_questions(questions, directory / "set.jsonl")
    inputs.write_rows(
        directory / "b.jsonl", "response", inputs.generate_replies(questions, 0.8, seed)
    )
    inputs.write_rows(
        directory / "fresh.jsonl", "response", inputs.generate_replies(unseen_questions, 0.7, seed)
    )
    cseval.score(directory / "fresh.jsonl", unseen_questions, out=directory / "fresh")
    labels = {q.id: len(q.question) % 2 for q in questions if q.type == "subjective"}
    inputs.write_rows(directory / "labels.jsonl", "label", labels)
    (directory / "facts.csv").write_text("run,parameters\na,7B\nb,70B\n")
    table.link_inputs(directory)
    replies = inputs.generate_replies(questions, 0.7, seed)
    with serve_models({render_prompt(q): replies[q.id] for q in questions}) as url:
        flags = f"--data set.jsonl --judge openai:judge --judge-base-url {url}"
        call_arguments = f"'set.jsonl', judge={_format_spec('judge', url)}"
        table.time_command(
            "run",
            f"openai:tested --base-url {url} {flags} --out a",
            f"run({_format_spec('tested', url)}, {call_arguments}, out='a')",
        )
        table.time_command(
            "score", f"b.jsonl {flags} --out b", f"score('b.jsonl', {call_arguments}, out='b')"
        )
    table.time_command("mistakes", "a", "open_run('a')")
    table.time_command("check-judge", "a labels.jsonl", "check_judge('a', 'labels.jsonl')")
    table.time_command("compare", "a b", "compare('a', 'b')")
    table.time_command("diagnose", "a --fresh fresh", "diagnose('a', 'fresh')")
    for name, file in (("report", "runs.html"), ("table", "runs.md"), ("figure", "runs.svg")):
        call = f"write_{name}(['a', 'b'], '{file}', facts='facts.csv')"
        table.time_command(name, f"a b --facts facts.csv -o {file}", call)
    for format_name in ("submission", "jsonl", "csv", "xlsx"):
        call = f"export('a', '{format_name}', 'a.{format_name}')"
        table.time_command(f"export --format {format_name}", f"a -o a.{format_name}", call)


def time_authoring(table, directory, seed, size):
    inputs.write_documents(directory / "documents", size, seed)
    cseval.export_questions(inputs.create_questions(size, seed), directory / "set.jsonl")
    table.link_inputs(directory)
    with serve_models() as url:
        table.time_command(
            "author",
            f"openai:writer documents --base-url {url}",
            f"author({_format_spec('writer', url)}, 'documents')",
        )
        table.time_command(
            "refresh",
            f"openai:writer --data set.jsonl --workspace other --base-url {url}",
            f"refresh({_format_spec('writer', url)}, 'set.jsonl', workspace='other')",
        )
        call = f"crosscheck({_format_spec('solver', url)})"
        table.time_command("crosscheck", f"openai:solver --base-url {url}", call)
    table.time_command("workspace status", "", "overview()")
    table.time_command("workspace drafts", "", "read_drafts()")
    table.time_command("workspace templates", "")
    table.time_command("release", "--reviewers 0", "release(reviewers=0)")
    with table.time_server("review", "--reviewer me", "review(reviewer='me')") as url:
        routes.time_review_routes(table, url, "me")


def time_board(table, directory, seed, size, entry_count):
    """The board's set grows with its entries. `submit` waits for the checker and the judge."""
    questions, rng = inputs.create_questions(size, seed), Random(seed)
    cseval.export_questions(questions, directory / "set.jsonl")
    # Four files, since the board does not score the same answers twice.
    files = [directory / f"model-{index}.json" for index in range(4)]
    for file in files:
        inputs.write_submission(file, questions, 0.7, rng)
    # Commands and calls share this board, except to add the set.
    with (
        cseval.Board(directory / "cseval-board", create=True) as board,
        serve_models() as judge_url,
    ):
        table.link_inputs(directory)
        table.time_command(
            "board add",
            "set.jsonl --name exam --public-keys",
            "Board('other', create=True).sets.add('set.jsonl', name='exam', public_keys=True)",
        )
        token = os.environ["CSEVAL_TOKEN"] = board.submitters.issue("Lab", entry_count + 10)

        def wait_for_scores():
            while any(entry.scores is None for entry in board.entries.all()):
                time.sleep(0.1)

        flags = f"--judge openai:judge --judge-base-url {judge_url}"
        with table.time_server(
            "serve", flags, f"serve(port=0, judge={_format_spec('judge', judge_url)})"
        ) as url:
            client = f"BoardClient('{url}')"
            call = f"(client := {client}).wait(client.submit('model-0.json'))"
            table.time_command("submit", f"model-1.json {url}", call)
            entry = board.entries.all()[0]
            inputs.fill_entries(board, "exam", entry_count, rng)
            table.time_command("entries", url, f"{client}.account()")
            routes.time_board_routes(
                table, url, token, entry, [f.read_bytes() for f in files[2:]], wait_for_scores
            )
    for name, arguments, call in (
        ("list", "", "entries.all()"),
        ("token", "First", "submitters.issue('Second')"),
        ("quota", "First 20", "submitters.set_quota('Second', 20)"),
        ("revoke", "First", "submitters.revoke('Second')"),
        ("hide", entry.id, f"entries.hide('{entry.id}', undo=True)"),
        ("answers", f"{entry.id} -o answers.json", f"entries.file('{entry.id}')"),
        ("retry", "", "tasks.retry()"),
        ("backup", "-o backup.sqlite", "back_up('backup.sqlite')"),
        ("retire", "exam", "sets.retire('exam', undo=True)"),
    ):
        table.time_command(f"board {name}", arguments, f"Board().{call}")
    table.time_command("board export", "-o site", "export_board(Board(), 'site')")


def _format_spec(name, url):
    return f"ModelSpec('openai:{name}', base_url='{url}')"


# For each group of rows: its function, its column header and its sizes.
GROUPS = {
    "fixed": (time_fixed_inputs, "Time", []),
    "sets": (time_data_sets, "{:,} questions", [QUESTION_COUNTS]),
    "runs": (time_runs, "{:,} questions", [QUESTION_COUNTS]),
    "authoring": (time_authoring, "{:,} drafts", [DRAFT_COUNTS]),
    "board": (time_board, "{1:,} entries of {0:,} questions", [QUESTION_COUNTS, ENTRY_COUNTS]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="Seed of all inputs.")
    parser.add_argument("--only", choices=GROUPS, help="One group of rows.")
    parser.add_argument("--cpu", action="store_true", help="CPU time, except for the routes.")
    arguments = parser.parse_args()
    # As an installer would have, so that no command is timed compiling.
    compileall.compile_dir(cseval.__path__[0], quiet=1)
    for group in [arguments.only] if arguments.only else GROUPS:
        time_group, header, sizes = GROUPS[group]
        table = TimingTable(use_cpu_time=arguments.cpu)
        columns = list(zip(*sizes, strict=True)) or [()]
        for size in columns:
            with tempfile.TemporaryDirectory() as directory:
                time_group(table, Path(directory), arguments.seed, *size)
        for markdown in table.format_tables([header.format(*size) for size in columns]):
            print(markdown, end="\n\n", flush=True)


if __name__ == "__main__":
    main()
