"""The command, as a user runs it."""

import asyncio
import json
import os
import pty
import subprocess
import sys
from functools import reduce
from pathlib import Path
from typing import get_args

import pytest
from rich.cells import cell_len

from cseval import CATEGORIES, cli
from cseval.authoring.consensus import State
from cseval.authoring.refresh import STRATEGIES
from cseval.cli.output.terminal import print_table
from cseval.core.reply import Status
from tests.support.commands import build_command, invoke_cli, run_cli, write_quiz, write_rows
from tests.support.mock_server import create_error_response


def invoke_run(server, *arguments, **options):
    return (run_cli if options else invoke_cli)(
        "run", "openai:m", "--base-url", server.url, "--out", "out", *arguments, **options
    )


def test_default_run_prints_an_aligned_table_of_every_category(serve):
    result = invoke_run(serve())
    assert result.returncode == 0
    others = "English Chinese Written Generated Easy Medium Hard Overall"
    rows = [line for line in result.stdout.splitlines() if " to " in line]
    assert [row.split()[0] for row in rows] == [*CATEGORIES, *others.split()]
    assert len({cell_len(row) for row in rows}) == 1
    assert max(map(cell_len, rows)) <= 80
    assert "not comparable with the paper's" in result.stderr


def test_json_output_is_the_summary_file(serve):
    result = invoke_run(
        serve(), "--data", write_quiz(4, subcategory="mfa", level="ability"), "--json"
    )
    summary = json.loads(result.stdout)
    assert summary == json.loads(Path("out/summary.json").read_bytes())
    assert (summary["questions"], summary["complete"], summary["accuracy"]) == (4, True, 100)
    assert (
        summary["categories"]["access-control"]["interval"] == summary["interval"] == [51.01, 100]
    )
    assert [list(summary[name]) for name in ("subcategories", "languages", "types", "levels")] == [
        ["mfa"],
        ["en"],
        ["single"],
        ["ability"],
    ]


def test_unkeyed_run_writes_a_submission(serve):
    replies = {
        "单选题：\n\n哪个？\na) 甲\nb) 乙": ("答案是 b)", "B"),
        "多选题：\n\n哪些？A. 甲 B. 乙 C. 丙": ("C、A", "AC"),
        "判断题：\n\n恶意吗？请回答“是”或“否”。": ("不是。", "否"),
        "Yes or No question:\n\nIs it? Answer 'Yes' or 'No'.": ("true", "Yes"),
        "知识抽取题：\n\n找出版本。": ("<think>嗯</think>版本号：1.2", "版本号：1.2"),
        "单选题：\n\n两个？A. 甲 B. 乙": ("AB", "AB"),
        "单选题：\n\n再来？A. 甲 B. 乙": ("不知道", ""),
    }
    data = write_rows({"id": n, "prompt": prompt} for n, prompt in enumerate(replies, 1))
    result = invoke_run(serve(lambda call: replies[call.prompt][0]), "--data", data, "--json")
    assert (result.returncode, json.loads(result.stdout)["accuracy"]) == (0, None)
    assert "withheld" in result.stderr
    assert json.loads(Path("out/submission.json").read_bytes()) == [
        {"question_id": str(n), "answer": answer}
        for n, (_, answer) in enumerate(replies.values(), 1)
    ]
    invoke_cli("export", "out", "--format", "submission", "-o", "again.json")
    assert Path("again.json").read_bytes() == Path("out/submission.json").read_bytes()


def test_incomplete_run_prints_its_range_and_exits_3(serve):
    result = invoke_run(
        serve(lambda call: create_error_response(400, "odd") if "q0?" in call.prompt else "B"),
        "--data",
        write_quiz(4),
    )
    assert result.returncode == 3
    assert "between 75.00 and 100.00" in result.stdout
    assert "odd" in result.stderr


def test_unicode_is_preserved_in_an_ascii_locale(serve):
    env = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONIOENCODING": "ascii",
    }
    data = write_quiz(1, question="密钥 2⁵⁶ 🔑", subcategory="mfa")
    assert invoke_run(serve("答案：A 🔑"), "--data", data, env=env).returncode == 0
    assert run_cli("mistakes", "out", env=env).returncode == 0
    assert (
        run_cli("export", "out", "--format", "jsonl", "-o", "rows.jsonl", env=env).returncode == 0
    )
    row = json.loads(Path("rows.jsonl").read_bytes())
    assert "密钥 2⁵⁶ 🔑" in row["prompt"]
    assert [row[name] for name in ("response", "extracted", "answer", "status")] == [
        "答案：A 🔑",
        "A",
        "B",
        "wrong",
    ]


def test_mistakes_shows_the_evidence_and_escapes_control_codes(serve):
    invoke_run(
        serve("\x1b]0;title\x07[red]Hmm.[/red] The answer is C, I think."), "--data", write_quiz(1)
    )
    output = invoke_cli("mistakes", "out").stdout
    assert "[red]Hmm.[/red] The answer is »C«" in output
    assert "B. two" in output
    assert "\x1b" not in output


def test_terminal_shows_a_progress_bar(serve):
    controller, terminal = pty.openpty()
    arguments = build_command("run", "openai:m", "--base-url", serve().url, "--data", write_quiz(3))
    subprocess.run(arguments, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    output = os.read(controller, 100_000).decode()
    os.close(controller)
    os.close(terminal)
    assert all(part in output for part in ("3/3", "/s", "left", "score 100.0%", "0 retries"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--data", "missing.jsonl"], "neither a file nor a data set"),
        (["--data", "."], "is a folder"),
        (["--limit", "0"], "at least 1"),
        (["--temperature", "nan"], "temperature"),
        (["--scale", "big"], "integer or auto"),
        (["--dry-run", "--max-cost", "nan"], "max_cost must be"),
        (["--method", "logprob"], "hf:"),
        (["--extra", "[1]"], "JSON object"),
        (["--system", "\udcb0"], "UTF-8"),
        (["--judge", "ollama:j", "--judge-extra", '{"options": null}'], "wrong type"),
        (["--judge", "gpt"], "does not name a model"),
        (["--api-key-env", "CSEVAL_UNSET"], "not set"),
        (["--base-url", "localhost:8000"], "http://"),
        (["--base-url", "http://[::1"], "invalid host"),
    ],
)
def test_invalid_input_is_rejected_before_any_request(serve, arguments, cause):
    server = serve()
    result = invoke_run(server, *arguments)
    assert (result.returncode, result.stdout, server.calls) == (2, "", [])
    assert cause in result.stderr
    assert not Path("out").exists()


def test_data_list_has_the_bundled_sets():
    names = [line.split()[0] for line in invoke_cli("data", "list").stdout.splitlines()[2:]]
    assert {"core", "full", "official"} <= set(names)


def test_help_imports_nothing_heavy():
    code = "import sys, cseval.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"msgspec", "numpy", "pycurl", "rich", "torch"} & set(loaded)


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("cseval comp", "plain,compare"),
        ("cseval run m --data gen", "plain,generated"),
        ("cseval run m --data ./my", "file,./my"),
        ("cseval run m --category mf", "plain,mfa"),
        ("cseval data audit ful", "plain,full"),
        ("cseval compare ru", "file,ru"),
        ("cseval run hf : ./che", "file,./che"),
    ],
)
def test_shell_completes_commands_names_and_files(command_line, expected):
    words = {"COMP_WORDS": command_line, "COMP_CWORD": str(command_line.count(" "))}
    assert run_cli(env={"_CSEVAL_COMPLETE": "bash_complete", **words}).stdout.split() == [expected]


def test_data_export_does_not_overwrite_its_source():
    before = Path(write_quiz(2, notes="keep me")).read_bytes()
    result = invoke_cli("data", "export", "questions.jsonl", "-o", "./questions.jsonl")
    assert (result.returncode, Path("questions.jsonl").read_bytes()) == (2, before)


def test_concurrency_limit_applies_to_the_judge(serve):
    async def reply_after_delay(call):
        await asyncio.sleep(0.02)
        return '{"reason": "It agrees.", "score": 1}'

    judge = serve(reply_after_delay)
    data = write_rows({"question": f"Why {n}?", "answer": "For a reason."} for n in range(12))
    flags = ("--judge", "openai:j", "--judge-base-url", judge.url, "--concurrency", 2)
    assert invoke_run(serve("Because."), "--data", data, *flags).returncode == 0
    assert judge.peak <= 2 < len(judge.calls)


def test_table_headers_are_escaped(capsys):
    print_table(["\x1b[2Jset"], [[["1"]]], numeric=())
    assert "\ufffd[2Jset" in capsys.readouterr().out


def test_dry_run_with_a_limit_accepts_a_likely_cost_of_zero():
    flags = "--price", "0,0", "--extractor", "openai:e", "--extractor-price", "1,1", "--max-cost", 1
    result = invoke_cli("run", "openai:m", "--data", write_quiz(1), *flags, "--dry-run")
    assert "pays for 100% of the items" in result.stdout


@pytest.mark.parametrize(
    ("path", "parameter", "expected"),
    [
        ("refresh", "strategies", STRATEGIES),
        ("workspace drafts", "state", get_args(State)),
        ("mistakes", "status", set(get_args(Status)) - {"correct", "unkeyed"}),
    ],
)
def test_choices_match_the_library(path, parameter, expected):
    """The commands repeat these lists, so that --help need not import the library."""
    command = reduce(lambda group, name: group.commands[name], path.split(), cli.cseval)
    [option] = (option for option in command.params if option.name == parameter)
    assert set(option.type.choices) == set(expected)
