"""Damage to a store is reported, and never changes a result."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import cseval
from cseval import InputError
from tests.support import FORMAT_V1
from tests.support.commands import create_model_spec, write_quiz
from tests.support.mock_server import create_completion, create_error_response


def execute_statement(run_directory, statement):
    with closing(sqlite3.connect(Path(run_directory, "run.sqlite"))) as connection, connection:
        assert connection.execute(statement).rowcount


def assert_damaged(run_directory, message):
    for read in (cseval.open_run, cseval.score):
        with pytest.raises(InputError, match=f"damaged.*{message}"):
            read(run_directory)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE questions SET body = json_set(body, '$.answer', 'C')", "of questions"),
        ("UPDATE verdicts SET body = replace(body, 'correct', 'refused')", "of verdicts"),
        ("UPDATE events SET body = replace(body, 'B', 'C')", "of events"),
        ("UPDATE attempts SET weight = 2", "of attempts"),
        ("UPDATE metadata SET body = replace(body, 'openai:m', 'openai:n')", "of metadata"),
        ("DELETE FROM attempts WHERE id = 1", "attempts are missing"),
        ("DELETE FROM attempts WHERE id = 3", "attempts are missing"),
        ("DELETE FROM questions WHERE id = 3", "question 3 is missing"),
        ("DELETE FROM verdicts WHERE attempt = 2", "row 2 of verdicts"),
        ("DELETE FROM events WHERE id = 0", "row 0 of events"),
        ("DELETE FROM events WHERE id = 1", "events of attempt 0 are missing"),
        ("DELETE FROM metadata", "of metadata"),
    ],
)
def test_changed_or_missing_rows_are_detected(serve, statement, message):
    run_directory = cseval.run(create_model_spec(serve()), write_quiz(4)).folder
    execute_statement(run_directory, statement)
    assert_damaged(run_directory, message)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE questions SET body = json_set(body, '$.answer', 'E')", "contradicts its key"),
        ("UPDATE questions SET body = replace(body, 'answer', 'ansver')", "contradicts its key"),
        ("UPDATE questions SET body = json_set(body, '$.id', 'x')", "two questions have one id"),
        ("UPDATE questions SET body = json_set(body, '$.category', 'x')", "categories are not"),
        ("UPDATE replies SET verdict = replace(verdict, 'correct', 'wrong')", "contradicts"),
        ("UPDATE replies SET verdict = replace(verdict, 'correct', 'refused')", "statuses are"),
        ("DELETE FROM replies WHERE position = 1", "the reply to .* is missing"),
        ("DELETE FROM questions WHERE position = 1", "questions are missing"),
        ("DELETE FROM questions WHERE position = 41", "questions are missing"),
        ("DELETE FROM info", "settings are missing"),
    ],
)
def test_contradictions_in_format_v1_are_detected(statement, message):
    shutil.copytree(FORMAT_V1 / "runs" / "SmolLM2-1.7B", "run")
    execute_statement("run", statement)
    assert_damaged("run", message)


def test_changed_verdicts_are_named_when_scoring_again():
    run = cseval.open_run(shutil.copytree(FORMAT_V1 / "runs" / "SmolLM2-1.7B", "run"))
    index, result = next(p for p in enumerate(run.results) if p[1].verdict.status == "correct")
    statement = f"UPDATE replies SET reply = json_set(reply, '$.text', '') WHERE position = {index}"
    execute_statement("run", statement)
    (warning,) = cseval.score("run").summary.warnings
    assert "marked differently" in warning and result.question.id in warning


@pytest.mark.parametrize("is_finished", [True, False])
def test_bit_flips_never_change_a_result(serve, is_finished):
    def respond_to_call(call):
        if "q7?" in call.prompt and not is_finished:
            return create_error_response(400)
        return create_completion("It is B. " * 20, reasoning_content="Let me think. " * 20)

    run = cseval.run(create_model_spec(serve(respond_to_call)), write_quiz(40, category="Web"))
    original, rng, rejection_count = run.store_path.read_bytes(), random.Random(0), 0
    for _ in range(300):
        content = bytearray(original)
        content[rng.randrange(len(original))] ^= 1 << rng.randrange(8)
        run.store_path.write_bytes(content)
        try:
            assert cseval.open_run(run.folder) == run
        except cseval.CsevalError:
            rejection_count += 1
    assert 50 < rejection_count < 280
