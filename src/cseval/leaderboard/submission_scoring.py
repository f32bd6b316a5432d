"""Parse and score an uploaded submission, and compute its visible scores."""

import json
import re
from collections.abc import Container, Mapping
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from cseval.core.limits import MEGABYTE
from cseval.core.reply import Reply
from cseval.datasets.completion_import import parse_submitted_replies
from cseval.errors import InputError
from cseval.leaderboard.hosted_questions import HostedQuestions
from cseval.leaderboard.primary_metric import build_results
from cseval.leaderboard.schemas import SLICE_FIELDS, ApiError, Scorecard
from cseval.leaderboard.slice_suppression import MIN_SLICE_SIZE
from cseval.metrics.accuracy import compute_scores
from cseval.tabular.json_rows import read_json_rows
from cseval.utils.text import remove_whitespace, replace_surrogates

MAX_UPLOAD_BYTES = 8 * MEGABYTE
MAX_ANSWER_CHARS = 200_000
MAX_JSON_DEPTH = 8
# An export has an empty answer for an unreadable reply as well as for a missing one.
MAX_EMPTY_FRACTION = 0.5
# Of brackets, commas and numbers, counting each string as one. An official row has about 12.
_MAX_JSON_CHARS_PER_QUESTION = 100
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.S)
_SOURCE_NAME = "The submission"
_PARTIAL_HINT = "or upload it as partial: --partial, the form's checkbox, or partial=true."

ScorerName = Literal["checker", "judge"]


class ScoredUpload(NamedTuple):
    # A byte for each question: 1 if its answer is right.
    correctness: bytes
    # The position, scorer and text of each answer to score in the background.
    jobs: list[tuple[int, ScorerName, str]]


def read_upload(
    hosted_questions: HostedQuestions, file: bytes, *, partial: bool, max_empty_fraction: float
) -> dict[str, Reply]:
    """The answers that are not empty.

    Unless `partial`, every question needs a row, and at most `max_empty_fraction` may be empty.
    """
    if len(file) > MAX_UPLOAD_BYTES:
        raise ApiError(
            413, f"{_SOURCE_NAME} is past the limit of {MAX_UPLOAD_BYTES // MEGABYTE} MB."
        )
    try:
        return _parse_replies(hosted_questions, file, partial, max_empty_fraction)
    except InputError as error:
        raise ApiError(422, replace_surrogates(str(error))) from None


def score_upload(hosted_questions: HostedQuestions, replies: Mapping[str, Reply]) -> ScoredUpload:
    """A missing or empty answer is wrong, so leaving one out can never raise a score."""
    correctness = bytearray(len(hosted_questions.questions))
    jobs: list[tuple[int, ScorerName, str]] = []
    for position, question in enumerate(hosted_questions.questions):
        if question.answer is None or (reply := replies.get(question.id)) is None:
            continue
        # Without its cases, a rule or query is only read, not run.
        is_executable = question.checker not in (None, "value")
        status = hosted_questions.score_reply(
            replace(question, answer=None) if is_executable else question, reply
        ).status
        correctness[position] = status == "correct"
        if status in ("unkeyed", "unjudged"):
            jobs.append((position, "checker" if is_executable else "judge", reply.text))
    return ScoredUpload(bytes(correctness), jobs)


def encode_scores(
    hosted_questions: HostedQuestions,
    correctness: bytes,
    visible_slices: Container[str],
    *,
    complete: bool = True,
) -> tuple[bytes, bytes | None]:
    """The scorecard of the feedback split, and the holdout score if the set has one."""
    results = build_results(hosted_questions.feedback_view, correctness)
    scores: dict[str, Any] = msgspec.to_builtins(compute_scores(results))
    for tag, field in SLICE_FIELDS.items():
        scores[field] = {k: v for k, v in scores[field].items() if f"{tag}:{k}" in visible_slices}
    # Converting drops whatever a scorecard has no field for.
    scorecard = msgspec.json.encode(msgspec.convert({**scores, "complete": complete}, Scorecard))
    holdout = hosted_questions.holdout
    return scorecard, msgspec.json.encode(holdout.compute_score(correctness)) if holdout else None


def _parse_replies(
    hosted_questions: HostedQuestions, file: bytes, partial: bool, max_empty_fraction: float
) -> dict[str, Reply]:
    _check_json_size(file, len(hosted_questions.questions))
    rows = read_json_rows(_SOURCE_NAME, file)
    replies = parse_submitted_replies(rows, hosted_questions.ids)
    for row, reply in zip(rows, replies.values(), strict=True):
        if len(reply.text) > MAX_ANSWER_CHARS:
            raise row.create_error(
                f"the answer is past the limit of {MAX_ANSWER_CHARS:,} characters."
            )
    nonempty = {name: reply for name, reply in replies.items() if reply.text}
    # The score of a file with one answer is feedback on one question.
    if len(nonempty) < (
        min_answer_count := min(MIN_SLICE_SIZE, (len(hosted_questions.questions) + 1) // 2)
    ):
        raise InputError(
            f"{_SOURCE_NAME} needs at least {min_answer_count} answers, and has {len(nonempty)}."
        )
    if (missing_count := len(hosted_questions.ids) - len(replies)) and not partial:
        raise InputError(
            f"{_SOURCE_NAME} leaves out {missing_count:,} of the {len(hosted_questions.ids):,} "
            f"questions, which would count as wrong. Complete it, {_PARTIAL_HINT}"
        )
    empty_count = len(replies) - len(nonempty)
    if empty_count > max_empty_fraction * len(replies) and not partial:
        raise InputError(
            f"{_SOURCE_NAME} has no reply to {empty_count:,} of the {len(replies):,} questions, "
            f"which would count as wrong. Finish the run, {_PARTIAL_HINT}"
        )
    return nonempty


def _check_json_size(file: bytes, question_count: int) -> None:
    """Refuse what would be slow to parse, before parsing it."""
    max_json_size = _MAX_JSON_CHARS_PER_QUESTION * (question_count + 1000)
    text = file.decode(json.detect_encoding(file), errors="replace")
    skeleton = remove_whitespace(_STRING.sub("s", text, count=max_json_size))
    if len(skeleton) > max_json_size:
        raise InputError(
            f"{_SOURCE_NAME} exceeds the limit of {max_json_size:,} structural JSON characters "
            f"for {question_count:,} questions."
        )
    depth_changes = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[\[\]{}]", skeleton))
    if max(accumulate(depth_changes), default=0) > MAX_JSON_DEPTH:
        raise InputError(f"{_SOURCE_NAME} is nested past the limit of {MAX_JSON_DEPTH} levels.")
