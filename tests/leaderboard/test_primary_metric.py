"""A board ranks by a set's primary metric, where accuracy would give the opposite order."""

import json
import re
from itertools import compress
from pathlib import Path

import pytest
from msgspec.structs import replace

import cseval
from cseval.datasets.benchmark_detection import PROMPT_MARKERS
from tests.support import leaderboard
from tests.support.commands import write_rows
from tests.support.memory_runs import make_questions

host_board = leaderboard.host_board


def publish_answers(hosted_board, **answers):
    questions = hosted_board.board.sets.get_questions("exam").questions
    for name, get_answer in answers.items():
        rows = [{"question_id": q.id, "answer": get_answer(n, q)} for n, q in enumerate(questions)]
        hosted_board.publish_rows(rows, name)


@pytest.fixture
def cvss_questions():
    prompt = ". ".join(PROMPT_MARKERS["secure-cpst"])
    rows = ({"prompt": f"{prompt}. Case {n}.", "answer": "9.0"} for n in range(40))
    return cseval.load_questions(write_rows(rows))


def test_lower_cvss_error_ranks_first(host_board, cvss_questions):
    hosted_board = host_board(cvss_questions)
    publish_answers(
        hosted_board, erratic=lambda n, _: "9.0" if n < 10 else "1.0", close=lambda *_: "8.5"
    )
    hosted_board.board.sets.retire("exam")
    first, second = cseval.BoardClient(hosted_board.url).read_leaderboard("exam").places
    assert [(p.entry.name, p.metric.value, p.score.correct) for p in (first, second)] == [
        ("close", 0.5, 0),
        ("erratic", 6, 10),
    ]
    assert (first.lead.difference, first.lead.significant) == (5.5, True)
    for path in ("/leaderboard?set=exam", "/history?set=exam", f"/entry?id={first.entry.id}"):
        page = hosted_board.send_get(path).text
        assert "Mean CVSS error (lower is better)" in page and ">0.50<" in page


@pytest.fixture
def imbalanced_questions():
    return [
        replace(question, options=("benign", "malicious"), answer="AB"[n % 7 == 0])
        for n, question in enumerate(make_questions(70))
    ]


def test_constant_answer_loses_on_imbalanced_classes(host_board, imbalanced_questions):
    hosted_board = host_board(imbalanced_questions)
    publish_answers(
        hosted_board, constant=lambda *_: "A", detector=lambda n, q: "B" if n < 20 else q.answer
    )
    assert hosted_board.get_ranks() == [(1, "detector"), (2, "constant")]


def test_holdout_is_ranked_by_the_value_that_the_score_command_gives(
    host_board, imbalanced_questions
):
    hosted_board = host_board(imbalanced_questions, holdout=True)
    answers = {
        "detector": lambda n, q: "B" if n < 20 else q.answer,
        "constant": lambda *_: "A",
    }
    publish_answers(hosted_board, **answers)
    hosted = hosted_board.board.sets.get_questions("exam")
    held_out = list(compress(enumerate(hosted.questions), hosted.holdout.mask))
    first, second = cseval.BoardClient(hosted_board.url).read_leaderboard("exam").places
    assert (first.entry.name, second.entry.name) == tuple(answers)
    assert first.score.correct < second.score.correct
    rows = [{"id": q.id, "response": answers["detector"](n, q)} for n, q in held_out]
    run = cseval.score(write_rows(rows), [question for _, question in held_out])
    assert first.metric.value == run.summary.metrics["balanced_accuracy"].value
    assert first.lead.difference == pytest.approx(first.metric.value - 50)


def test_later_publication_is_capped_in_the_primary_metric(host_board, cvss_questions):
    hosted_board = host_board(cvss_questions, holdout=True)
    publish_answers(hosted_board, early=lambda *_: "1.5", late=lambda *_: "9.0")
    late, early = cseval.BoardClient(hosted_board.url).read_leaderboard("exam").places
    # The error of 7.5 is rounded to the weight of one of 27 questions.
    assert (early.metric.value, early.metric.uncapped, late.metric.uncapped) == (7.407, None, 0)
    assert 0 < late.metric.value <= late.metric.interval[1] < 8 and late.lead.significant
    for path in ("/leaderboard?set=exam", "/history?set=exam", f"/entry?id={late.entry.id}"):
        assert "capped from 0.00" in hosted_board.send_get(path).text


def test_private_entry_shows_the_primary_metric_of_the_feedback_split_only(
    host_board, cvss_questions
):
    hosted_board = host_board(cvss_questions, holdout=True)
    hosted = hosted_board.board.sets.get_questions("exam")
    rows = [
        {"question_id": question.id, "answer": "2.0" if is_held_out else "8.5"}
        for question, is_held_out in zip(hosted.questions, hosted.holdout.mask, strict=True)
    ]
    page = hosted_board.get_signed_in_page(f"/entry?id={hosted_board.upload_rows(rows).json['id']}")
    assert "Mean CVSS error (lower is better) · Feedback" in page and ">0.50<" in page


def test_commands_show_the_primary_metric_and_no_private_holdout_value(host_board, cvss_questions):
    hosted_board = host_board(cvss_questions, holdout=True)
    rows = [{"question_id": question.id, "answer": "1.5"} for question in cvss_questions]
    Path("answers.json").write_text(json.dumps(rows))
    url, client = hosted_board.url, cseval.BoardClient(hosted_board.url)
    output = leaderboard.invoke_cli("submit", "answers.json", url).stdout
    assert "Ranked by mean CVSS error (lower is better)\nOverall: 7.50 (" in output
    [entry] = client.account().entries
    assert entry.holdout_metric is None and "Holdout" not in output
    assert "Holdout: 7.41 (" in leaderboard.invoke_cli("entries", url, entry.id, "--publish").stdout
    for command in (("entries", url), ("board", "list", "--board", "board")):
        assert re.search(r"7\.50 +7\.41 +cvss_mae", leaderboard.invoke_cli(*command).stdout)


def test_holdout_falls_back_to_accuracy_if_a_split_has_one_class(imbalanced_questions):
    questions = [replace(q, options=("red", "blue")) for q in imbalanced_questions[:7]]
    notices = []
    with cseval.Board(create=True) as board:
        hosted = board.sets.add(questions, notice=notices.append)
        assert board.sets.get_questions(hosted.name).holdout_metric is None
    assert "too few questions for balanced_accuracy" in "".join(notices)
