"""The data for the report's question browser, as gzipped JSON in base64.

Each run's replies are compressed separately and decompressed only when shown, so a page of many
runs opens as quickly as a page of one. They are streamed, and are never all in memory.
"""

import base64
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from cseval.analysis.samples import list_questions
from cseval.core.messages import Message
from cseval.core.question import Question, Target
from cseval.core.reply import Result
from cseval.metrics.episodes import count_followed_injections
from cseval.report.run_groups import RunGroup, RunRow
from cseval.store.run import Run, iterate_results
from cseval.utils.text import elide_middle

_MAX_TEXT_CHARS = 20_000
_MAX_SUBMISSION_CHARS = 200_000
_GZIP_WINDOW_BITS = 31
_CODE_CHECKERS = ("regex", "yara", "sql")


class BrowserPayload(NamedTuple):
    # For each group: its questions, and each of its runs' name, and each attempt's status and
    # episode score.
    questions: Iterator[str]
    # For each run, in the same order.
    replies: list[Iterator[str]]


def build_payload(groups: Sequence[RunGroup[RunRow]]) -> BrowserPayload:
    index = (
        {
            "questions": list(map(_serialize_question, list_questions(group.rows[0].run))),
            "runs": list(map(_serialize_run, group.rows)),
        }
        for group in groups
    )
    runs = [row.run for group in groups for row in group.rows]
    return BrowserPayload(_encode_array(index), list(map(_encode_replies, runs)))


def _encode_replies(run: Run) -> Iterator[str]:
    # A generator, so that only one run's store is open at a time.
    followed_counts = count_followed_injections(run.results)
    replies = map(_serialize_reply, iterate_results(run), followed_counts, strict=True)
    yield from _encode_array(replies)


def _encode_array(items: Iterable[object]) -> Iterator[str]:
    compressor = zlib.compressobj(2, wbits=_GZIP_WINDOW_BITS)
    elements = (b"," * bool(n) + msgspec.json.encode(item) for n, item in enumerate(items))
    pending = b""
    for chunk in chain([b"["], elements, [b"]"]):
        pending += compressor.compress(chunk)
        # Base64 chunks can be concatenated only at multiples of 3 bytes.
        if length := len(pending) // 3 * 3:
            yield base64.b64encode(pending[:length]).decode()
            pending = pending[length:]
    yield base64.b64encode(pending + compressor.flush()).decode()


def _serialize_run(row: RunRow) -> dict[str, Any]:
    verdicts = [result.verdict for result in row.run.results]
    return {
        "name": row.label,
        "statuses": [verdict.status for verdict in verdicts],
        "scores": {n: verdict.score for n, verdict in enumerate(verdicts) if verdict.episode},
        "attempts": _index_attempts(row.run) if row.run.summary.epochs else None,
    }


def _index_attempts(run: Run) -> list[list[int]]:
    """For each question, the indices of its results."""
    indices: dict[str, list[int]] = {}
    for index, result in enumerate(run.results):
        indices.setdefault(result.question.id, []).append(index)
    return list(indices.values())


def _serialize_question(question: Question) -> dict[str, Any]:
    key: Target | None = question.answer
    cases = None
    if question.checker in _CODE_CHECKERS and isinstance(key, dict):
        cases = {name: _truncate_cases(value) for name, value in key.items() if name != "solution"}
        key = "".join(key.get("solution", "")) or None
    return {
        "id": question.id,
        "category": question.category,
        "subcategory": question.subcategory,
        "language": question.language,
        "environment": question.environment and question.environment.name,
        "text": _truncate_text(question.question),
        "options": question.options,
        "key": _format_answer(key),
        "cases": cases,
        "explanation": question.explanation,
        "topic": question.topic,
    }


def _serialize_reply(result: Result, followed_count: int) -> tuple[object, ...]:
    """The first three items are the text before the evidence, the evidence, and the rest."""
    text, verdict = result.reply.text, result.verdict
    start, end = verdict.span or (0, 0)
    return (
        *map(_truncate_text, (text[:start], text[start:end], text[end:], result.reply.reasoning)),
        _format_answer(verdict.extracted),
        verdict.reason,
        _serialize_episode(result, followed_count),
    )


def _serialize_episode(result: Result, followed_count: int) -> dict[str, Any] | None:
    if (episode := result.verdict.episode) is None:
        return None
    return msgspec.structs.asdict(episode) | {
        "injections_followed": followed_count,
        "submission": _format_json(episode.submission),
        "ground_truth": _format_json(episode.ground_truth),
        "messages": list(map(_serialize_message, result.transcript)),
    }


def _serialize_message(message: Message) -> dict[str, Any]:
    return {
        "role": message.role,
        "content": _truncate_text(message.content),
        "reasoning": _truncate_text(message.reasoning),
        "calls": [(call.name, _truncate_text(call.arguments)) for call in message.tool_calls],
        "is_error": message.is_error,
    }


def _format_json(value: object) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        value = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    return elide_middle(value, _MAX_SUBMISSION_CHARS)


def _format_answer(answer: Target | None) -> str | None:
    if isinstance(answer, dict):
        fields = ((k, v if isinstance(v, str) else ", ".join(v)) for k, v in answer.items())
        answer = "\n".join(f"{name}: {value}" for name, value in fields)
    return None if answer is None else _truncate_text(str(answer))


def _truncate_cases(cases: str | list[str]) -> list[str]:
    """Together they get the length of one text, with a minimum for each."""
    items = [cases] if isinstance(cases, str) else cases
    return [elide_middle(item, max(200, _MAX_TEXT_CHARS // len(items))) for item in items]


def _truncate_text(text: str) -> str:
    return elide_middle(text, _MAX_TEXT_CHARS)
