from itertools import count

import pytest
from msgspec.structs import replace

import cseval
from cseval.analysis.score_range import describe_floor_or_ceiling
from tests.support.agent_results import make_agent_run
from tests.support.commands import create_model_spec, invoke_cli, write_quiz
from tests.support.memory_runs import make_run


@pytest.mark.parametrize(
    "data, correct_count, question_count, expected",
    [
        ("core", 12, 40, "--data foundation"),
        ("foundation", 10, 40, "No bundled set is easier"),
        ("foundation", 39, 40, "--data core"),
        ("core", 40, 40, "--data agent"),
        ("core", 24, 40, None),
        ("core", 5, 5, None),
    ],
)
def test_floor_or_ceiling_names_another_set(serve, data, correct_count, question_count, expected):
    numbers = count()
    server = serve(lambda call: "B" if next(numbers) < correct_count else "A")
    summary = cseval.run(create_model_spec(server), write_quiz(question_count)).summary
    finding = describe_floor_or_ceiling(replace(summary, data=data))
    assert finding is None if expected is None else expected in finding


def test_zero_accuracy_is_no_floor_under_another_primary_metric():
    summary = make_run("m", "-" * 40).summary
    assert "no better than guessing" in describe_floor_or_ceiling(summary)
    assert describe_floor_or_ceiling(replace(summary, primary_metric="rouge_l")) is None


def test_agent_floor_is_the_score_of_an_empty_submission():
    run = make_agent_run("idle", [1] + [0] * 7, clean_count=1)
    assert "empty submission (12.5)" in describe_floor_or_ceiling(run.summary)


def test_command_prints_the_finding(serve):
    done = invoke_cli("run", "openai:m", "--base-url", serve("A").url, "--data", write_quiz(40))
    assert "no better than guessing, which scores 25.0" in done.stderr
