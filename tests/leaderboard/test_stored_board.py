"""stored/board has format 1. Never make it again: a later format gets a migration."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from cseval.errors import InputError
from cseval.leaderboard.board import Board
from cseval.leaderboard.client import BoardClient
from cseval.leaderboard.schemas import Submitter
from cseval.web.leaderboard.serve import serve as serve_board
from tests.support import FORMAT_V1
from tests.support.commands import create_model_spec
from tests.support.leaderboard import send_request, vary_last_answer

# Good for the stored board alone.
TOKEN = "cseval_GwuUV3qkWx6NZSQboDXIp4re95AEGizXn6aNYZvVBog"


@pytest.fixture
def stored_board():
    with Board(shutil.copytree(FORMAT_V1 / "board", "board")) as copy:
        yield copy


def test_stored_board_is_intact(stored_board):
    sets = [(s.name, s.questions, s.retired, len(s.slices)) for s in stored_board.sets.all()]
    assert sets == [("exam", 60, False, 7), ("essay", 1, True, 0)]
    assert not any(hosted.holdout for hosted in stored_board.sets.all())
    assert stored_board.submitters.all() == [
        Submitter("Lab A", 5, False),
        Submitter("实验室", 3, True),
    ]
    entries = stored_board.entries.all()
    assert [(e.name, e.state, e.attempt, e.notes) for e in entries] == [
        ("private", "private", 1, ""),
        ("published", "public", 2, "默认采样"),
        ("hidden", "hidden", 3, ""),
        ("waiting", "grading", 1, ""),
    ]
    keys = {
        question.id: question.answer
        for question in stored_board.sets.get_questions("exam").questions
    }
    for entry, correct_count in zip(entries[:3], (30, 45, 60), strict=True):
        rows = json.loads(stored_board.entries.file(entry.id))
        assert sum(keys[row["question_id"]] == row["answer"] for row in rows) == correct_count
        assert (entry.scores.correct, entry.scores.get_slice("subcategory:mfa").correct * 3) == (
            correct_count,
        ) * 2


def test_stored_board_is_served_and_pending_jobs_complete(stored_board, serve):
    _, published, _, waiting = entries = stored_board.entries.all()
    judge = create_model_spec(serve('{"reason": "Yes.", "score": 1}'))
    with serve_board(board="board", port=0, judge=judge) as site:
        statuses = [
            send_request(site.url, "GET", f"/entry?id={entry.id}").status for entry in entries
        ]
        assert statuses == [404, 200, 404, 404]
        index_page = send_request(site.url, "GET", "/").text
        assert [entry for entry in entries if entry.id in index_page] == [published]
        client = BoardClient(site.url, TOKEN)
        assert client.wait(waiting).scores.correct == 1
        Path("again.json").write_bytes(stored_board.entries.file(published.id))
        assert client.submit("again.json").id == published.id
        rows = json.loads(stored_board.entries.file(published.id))
        Path("new.json").write_text(json.dumps(vary_last_answer(rows, 1)))
        assert client.submit("new.json").scores.correct == 45
        assert client.account().uploads_left == {"exam": 1}
        [ranked] = client.read_leaderboard("exam").places
        assert (ranked.score.correct, ranked.score.interval) == (45, published.scores.interval)


def test_stored_set_without_entries_gets_a_holdout_when_served(stored_board):
    questions = stored_board.sets.get_questions("exam").questions
    upload = stored_board.entries.file(stored_board.entries.all()[2].id)
    with closing(sqlite3.connect("board/board.sqlite")) as db, db:
        db.execute(
            "DELETE FROM uploads WHERE entry IN (SELECT id FROM entries WHERE set_name = 'exam')"
        )
        db.execute("DELETE FROM entries WHERE set_name = 'exam'")
    opted_out = [replace(q, question=f"Other {q.question}") for q in questions]
    stored_board.sets.add(opted_out, name="opted-out", holdout=False)
    masks = []
    for _ in range(2):
        serve_board(board="board", port=0).stop()
        with Board("board") as board:
            assert [hosted.name for hosted in board.sets.all() if hosted.holdout] == ["exam"]
            assert board.sets.get_questions("exam").questions == questions
            masks.append(board.sets.get_questions("exam").holdout.mask)
            entry = board.entries.submit("Lab A", "exam", upload, "perfect")
            published = board.entries.publish(entry.id, "Lab A")
    assert masks[0] == masks[1]
    assert (entry.scores.correct, published.holdout.correct) == (60 - sum(masks[0]), sum(masks[0]))


def test_retired_stored_set_gets_holdout_under_new_name(stored_board):
    questions, notices = stored_board.sets.get_questions("exam").questions, []
    with pytest.raises(InputError, match="hosted already"):
        stored_board.sets.add(questions, name="exam-2")
    stored_board.sets.retire("exam")
    assert stored_board.sets.add(questions, name="exam-2", notice=notices.append).holdout
    assert "60 of its questions are also in exam" in "".join(notices)
    assert [p.score.correct for p in stored_board.get_standings("exam").get_page().places] == [45]
