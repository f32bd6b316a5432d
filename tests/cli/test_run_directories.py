"""Commands on the directory that a run of several models prints, and lenient flag parsing."""

import json

from tests.support.commands import invoke_cli, write_quiz


def test_commands_accept_a_directory_of_runs(serve):
    server = serve(lambda call: "B" if call.body["model"] == "right" else "A")
    flags = "--base-url", server.url, "--data", write_quiz(2), "--out", "both"
    invoke_cli(
        "run", "openai:right", "openai:wrong", *flags, "--price", "$1,$2", "--max-cost", "$9"
    )

    assert invoke_cli("mistakes", "both").stdout.count("read as") == 2
    transcripts = invoke_cli("mistakes", "both", "--id", "q1", "--transcript").stdout
    assert transcripts.count("[assistant]") == 2 and "q0" not in transcripts
    assert "| right | **100.00** |" in invoke_cli("table", "both").stdout
    exported = invoke_cli("export", "both", "-o", "all.csv")
    assert exported.returncode == 2 and "cseval table" in exported.stderr
    with_column = invoke_cli("score", "both", "--response-column", "reply")
    assert with_column.returncode == 2 and "is a directory" in with_column.stderr
    rescored = invoke_cli(
        "score", "both", "--data", write_quiz(2, answer="A"), "--out", "again", "--json"
    )
    scores = {run["model"]: run["accuracy"] for run in json.loads(rescored.stdout)["runs"]}
    assert scores == {"openai:right": 0, "openai:wrong": 100}


def test_repeated_price_is_refused():
    prices = "--price", "15,75", "--price=0.5,2"
    result = invoke_cli("run", "openai:a", "openai:b", *prices, "--dry-run")
    assert result.returncode == 2 and "only once" in result.stderr


def test_environments_may_be_separated_by_commas():
    arguments = "--environment", "triage, repair", "--out", "run", "--json"
    ids = json.loads(invoke_cli("episode", "start", *arguments).stdout)["ids"]
    assert {name.partition("-")[0] for name in ids} == {"triage", "repair"}
