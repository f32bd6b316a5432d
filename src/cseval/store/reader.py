"""Read a run store of format 2."""

import sqlite3
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from cseval.core.messages import Message
from cseval.core.question import Question
from cseval.core.reply import Reply, Result, Verdict
from cseval.core.transcript import Transcript
from cseval.store.metadata import RunMetadata
from cseval.store.schema import EVENT_STRIDE, check_pages, create_pending_result, verify_checksum

QuestionDecoder = Callable[[bytes], Question]
decode_question: QuestionDecoder = msgspec.json.Decoder(Question).decode
decode_reply = msgspec.json.Decoder(Reply).decode
decode_verdict = msgspec.json.Decoder(Verdict).decode
_decode_message = msgspec.json.Decoder(Message).decode

_ATTEMPTS_QUERY = """
    SELECT q.id, CAST(q.body AS BLOB), q.checksum, CAST(v.body AS BLOB), v.checksum,
        a.id, question, variant, epoch, weight, a.scorer, event_count, CAST(reply AS BLOB),
        a.checksum
    FROM questions q LEFT JOIN attempts a ON a.id = q.id
        LEFT JOIN verdicts v ON v.attempt = a.id AND v.scorer = a.scorer
"""


class RunReader:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def read_metadata(self) -> RunMetadata | None:
        """None if nothing is stored yet."""
        if not self._connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            return None
        query = "SELECT id, CAST(body AS BLOB), checksum FROM metadata"
        row = self._connection.execute(query).fetchone() or (1, b"", None)
        verify_checksum("metadata", *row)
        return msgspec.json.decode(row[1], type=RunMetadata)

    def has_replies(self) -> bool:
        """Whether anything was paid for, if only part of an episode."""
        query = """
            SELECT 1 FROM attempts WHERE reply ->> 'finish' IS NOT 'failed' UNION ALL
            SELECT 1 FROM events WHERE kind != 'message' OR body ->> 'role' != 'user' LIMIT 1
        """
        return self._connection.execute(query).fetchone() is not None

    def iterate_results(
        self, *, with_text: bool, decode: QuestionDecoder = decode_question
    ) -> Iterator[Result]:
        """Every attempt in order. Without text, the events are not read."""
        check_pages(self._connection)
        # The open cursor keeps the metadata and the events in the same snapshot as the attempts.
        rows = self._connection.execute(f"{_ATTEMPTS_QUERY} ORDER BY q.id")
        metadata, question_count, attempt_count = self.read_metadata(), 0, 0
        # An attempt is written together with a verdict, so either one shows the other's loss.
        query = "SELECT count(DISTINCT attempt) FROM verdicts"
        (verdict_count,) = self._connection.execute(query).fetchone()
        for row in rows:
            if row[0] != question_count:
                break
            question_count += 1
            attempt_count += row[5] is not None
            yield self._decode_attempt(row, with_text, decode)
        if not metadata or question_count != metadata.attempt_count:
            raise sqlite3.DatabaseError(f"question {question_count} is missing")
        if attempt_count != (question_count if metadata.finished else verdict_count):
            raise sqlite3.DatabaseError("attempts are missing")

    def read_result(self, attempt_id: int, *, with_text: bool = True) -> Result:
        query = f"{_ATTEMPTS_QUERY} WHERE q.id = ?"
        row = self._connection.execute(query, (attempt_id,)).fetchone()
        return self._decode_attempt(row, with_text, decode_question)

    def read_events(self, attempt_id: int) -> list[tuple[str, Message | Reply]]:
        """Each event with its kind."""
        first_id = attempt_id * EVENT_STRIDE
        rows = self._connection.execute(
            "SELECT kind, CAST(body AS BLOB), checksum FROM events WHERE id >= ? AND id < ? "
            "ORDER BY id",
            (first_id, first_id + EVENT_STRIDE),
        )
        events: list[tuple[str, Message | Reply]] = []
        for event_id, (kind, body, checksum) in enumerate(rows, first_id):
            verify_checksum("events", event_id, kind, body, checksum)
            events.append(
                (kind, _decode_message(body) if kind == "message" else decode_reply(body))
            )
        return events

    def _decode_attempt(self, row: sqlite3.Row, with_text: bool, decode: QuestionDecoder) -> Result:
        attempt_id, question_body = row[:2]
        verify_checksum("questions", *row[:3])
        result, event_count = create_pending_result(decode(question_body)), 0
        if row[5] is not None:
            epoch, weight, scorer, event_count, reply_body = row[8:13]
            verify_checksum("attempts", *row[5:])
            verify_checksum("verdicts", attempt_id, scorer, *row[3:5])
            verdict = decode_verdict(row[3])
            result = Result(result.question, decode_reply(reply_body), verdict, epoch, weight)
        if with_text:
            events = self.read_events(attempt_id)
            if len(events) < event_count:
                raise sqlite3.DatabaseError(f"events of attempt {attempt_id} are missing")
            conversation = Transcript(event for kind, event in events if kind != "output")
            result.transcript = tuple(conversation.messages)
            outputs = [event for _, event in events[:event_count] if isinstance(event, Reply)]
            if outputs and result.reply.finish != "failed":
                result.reply = replace(
                    result.reply, **{f: getattr(outputs[-1], f) for f in TEXT_FIELDS}
                )
        return result


# The fields of a reply that only its event holds, with their empty values.
TEXT_FIELDS = {"text": "", "reasoning": "", "tool_calls": (), "provider_data": None}


def strip_text(result: Result) -> Result:
    """`result` as it is read without text."""
    reply = replace(result.reply, **TEXT_FIELDS)
    return Result(result.question, reply, result.verdict, result.epoch, result.weight)
