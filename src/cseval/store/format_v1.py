"""Read a run store of format 1, which has one row for each reply and no checksums."""

import sqlite3
from collections.abc import Iterator

import msgspec

from cseval.core.question import CHOICE_TYPES
from cseval.core.reply import INCOMPLETE_STATUSES, Result
from cseval.store.metadata import RunMetadata
from cseval.store.reader import (
    QuestionDecoder,
    RunReader,
    decode_question,
    decode_reply,
    decode_verdict,
    strip_text,
)
from cseval.store.schema import check_pages, create_pending_result
from cseval.utils.text import clip_text

_RESULTS_QUERY = """
    SELECT CAST(body AS BLOB), CAST(reply AS BLOB), CAST(verdict AS BLOB)
    FROM questions LEFT JOIN replies USING (position)
"""


class FormatV1Reader(RunReader):
    def read_metadata(self) -> RunMetadata | None:
        if row := self._connection.execute("SELECT CAST(body AS BLOB) FROM info").fetchone():
            metadata = msgspec.json.decode(row[0] or b"", type=RunMetadata)
            query = "SELECT count(*) FROM questions"
            (metadata.attempt_count,) = self._connection.execute(query).fetchone()
            return metadata
        if self._connection.execute("SELECT 1 FROM replies").fetchone():
            raise sqlite3.DatabaseError("its settings are missing")
        return None

    def has_replies(self) -> bool:
        query = "SELECT 1 FROM replies WHERE reply ->> 'finish' IS NOT 'failed'"
        return self._connection.execute(query).fetchone() is not None

    def iterate_results(
        self, *, with_text: bool, decode: QuestionDecoder = decode_question
    ) -> Iterator[Result]:
        self._check_positions()
        metadata, ids = self.read_metadata(), set()
        for row in self._connection.execute(f"{_RESULTS_QUERY} ORDER BY position"):
            question = (result := _decode_row(decode, *row)).question
            # With no checksums, damage shows only where the store contradicts itself.
            if question.id in ids:
                raise sqlite3.DatabaseError("two questions have one id")
            ids.add(question.id)
            if metadata and metadata.finished and result.verdict.status in INCOMPLETE_STATUSES:
                raise sqlite3.DatabaseError(f"the reply to {clip_text(question.id)!r} is missing")
            if not _agrees_with_target(result):
                raise sqlite3.DatabaseError(
                    f"the verdict for {clip_text(question.id)!r} contradicts its key"
                )
            yield result if with_text else strip_text(result)

    def read_result(self, attempt_id: int, *, with_text: bool = True) -> Result:
        query = f"{_RESULTS_QUERY} WHERE position = ?"
        row = self._connection.execute(query, (attempt_id,)).fetchone()
        result = _decode_row(decode_question, *row)
        return result if with_text else strip_text(result)

    def _check_positions(self) -> None:
        check_pages(self._connection)
        count, last_question, last_reply = self._connection.execute(
            "SELECT count(*), max(position), (SELECT ifnull(max(position), 0) FROM replies) "
            "FROM questions"
        ).fetchone()
        if last_question != count - 1 or last_reply > last_question:
            raise sqlite3.DatabaseError("questions are missing")


def _decode_row(decode: QuestionDecoder, question: bytes, reply: bytes, verdict: bytes) -> Result:
    if not reply:
        return create_pending_result(decode(question))
    return Result(decode(question), decode_reply(reply), decode_verdict(verdict))


def _agrees_with_target(result: Result) -> bool:
    target, verdict = result.question.answer, result.verdict
    if verdict.status not in ("correct", "wrong"):
        return verdict.status != "unkeyed" or target is None
    if result.question.type in (*CHOICE_TYPES, "true_false"):
        return target is not None and (verdict.extracted == target) == (verdict.status == "correct")
    return target is not None
