"""A board gives a public benchmark's replies the verdicts that `cseval score` gives them."""

import json
from functools import partial
from pathlib import Path

import pytest

import cseval
from cseval.datasets import threat_actors
from cseval.datasets.benchmark_detection import PROMPT_MARKERS
from cseval.errors import CsevalError
from cseval.scorers.attribution import ActorGraph
from tests.support.commands import invoke_cli, write_rows

RISK = "Successful exploitation could allow a denial of service."
# The key, the columns that give its type, and three answers of which two are correct.
CASES = {
    "athena-taa": ("APT901", {}, ["Amber Heron", "APT901", "Slate Otter"]),
    "secure-rert": (RISK, {"type": "subjective"}, [RISK, RISK.upper(), "A denial of service."]),
}


@pytest.fixture
def board(monkeypatch):
    load_graph = partial(ActorGraph, [["Amber Heron", "APT901"]], [["APT901", "Slate Otter"]])
    monkeypatch.setattr(threat_actors, "load_actor_graph", lambda _, **kw: load_graph(**kw))
    with cseval.Board(create=True) as created:
        created.submitters.issue("Lab A")
        yield created


def submit_case(board, benchmark):
    """The entry, and the run that `cseval score` makes of the same answers."""
    key, columns, answers = CASES[benchmark]
    prompt = ". ".join(PROMPT_MARKERS[benchmark])
    data = write_rows({"prompt": f"{prompt}. Case {n}.", "answer": key, **columns} for n in "123")
    name = board.sets.add(data, public_keys=True).name
    rows = [{"question_id": n, "answer": answer} for n, answer in enumerate(answers, 1)]
    entry = board.entries.submit("Lab A", name, json.dumps(rows).encode(), "model")
    return entry, cseval.score(write_rows(rows, "replies.jsonl"), data)


@pytest.mark.parametrize("benchmark", CASES)
def test_board_score_equals_that_of_the_score_command(board, benchmark):
    entry, run = submit_case(board, benchmark)
    assert entry.scores.correct == run.summary.correct == 2
    assert not board.sets.get_questions(entry.set).needs_judge


def test_board_add_reports_required_judge_and_existing_set():
    data = write_rows([{"question": "Why patch?", "answer": RISK, "type": "subjective"}])
    assert "--judge MODEL" in invoke_cli("board", "add", data).stderr
    assert "hosted already, as questions" in invoke_cli("board", "add", data).stderr


def store_entry_without_benchmark_rules(board, benchmark, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cseval.leaderboard.hosted_questions.identify_benchmark", lambda _: None)
        entry, _ = submit_case(board, benchmark)
    assert entry.scores is None or entry.scores.correct == 1
    return entry


@pytest.mark.parametrize("benchmark", CASES)
def test_stored_entry_is_rescored_once(board, benchmark, monkeypatch):
    entry, notices = store_entry_without_benchmark_rules(board, benchmark, monkeypatch), []
    with cseval.Board() as reopened:
        for _ in range(2):
            reopened.upgrade_sets(notices.append)
        [rescored] = reopened.entries.all()
        assert reopened.tasks.get_next_batch("judge") is None
    assert (rescored.id, rescored.scores.correct, len(notices)) == (entry.id, 2, 1)
    Path("restored").mkdir()
    (board.folder / "before-rescoring.sqlite").rename("restored/board.sqlite")
    with cseval.Board("restored") as restored:
        assert restored.entries.all() == [entry]


def test_stored_entry_is_kept_if_actor_tables_are_unavailable(board, monkeypatch):
    def fail_download(question_file, **_):
        raise CsevalError(f"Put aliases.csv beside {question_file}")

    entry, notices = store_entry_without_benchmark_rules(board, "athena-taa", monkeypatch), []
    monkeypatch.setattr(threat_actors, "load_actor_graph", fail_download)
    with cseval.Board() as reopened:
        reopened.upgrade_sets(notices.append)
        assert reopened.entries.all() == [entry]
    assert f"aliases.csv beside {board.folder / 'board.sqlite'}" in notices[0]
