"""Write a run store. Changes are buffered until `flush`, which commits them together."""

import os
import sqlite3
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from cseval.core.messages import Message
from cseval.core.question import parse_variant_number
from cseval.core.reply import Reply, Result
from cseval.core.transcript import Event
from cseval.errors import CsevalError
from cseval.store.metadata import RunMetadata
from cseval.store.reader import RunReader, strip_text
from cseval.store.schema import (
    EVENT_STRIDE,
    FORMAT_VERSION,
    NOT_ASKED,
    PRIMARY_KEYS,
    TABLES,
    add_checksum,
)
from cseval.utils.sqlite import begin_transaction, connect_database, enable_wal
from cseval.utils.validation import encode_validated

_encode = msgspec.json.Encoder().encode
_CHECKPOINT_PAGES = 5_000
_STATEMENTS = {
    table: f"{'INSERT' if table == 'events' else 'REPLACE'} INTO {table} "
    f"VALUES ({'?, ' * key_count}CAST(? AS TEXT), ?)"
    for table, key_count in zip(TABLES, (1, 1, 7, 2, 2), strict=True)
}


class StoreMovedError(CsevalError):
    """The run directory was moved or deleted while the run was writing to it."""


class RunWriter(RunReader):
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        super().__init__(connection)
        self.directory = path.parent
        self._path, self._file_status = path.absolute(), path.stat()
        self._rows: dict[str, dict[Any, tuple[Any, ...]]] = {table: {} for table in TABLES}
        self._event_counts: Counter[int] = Counter()
        self._pending_metadata: RunMetadata | None = None
        self._needs_reset = False

    def load_event_counts(self, attempt_id: int | None = None) -> None:
        """Call this before adding to what is stored, for one attempt or for any."""
        query = f"SELECT id / {EVENT_STRIDE}, count(*) FROM events"
        if attempt_id is not None:
            first_id = attempt_id * EVENT_STRIDE
            query += f" WHERE id >= {first_id} AND id < {first_id + EVENT_STRIDE}"
        self._event_counts = Counter(dict(self._connection.execute(f"{query} GROUP BY 1")))

    def count_events(self, attempt_id: int) -> int:
        return self._event_counts[attempt_id]

    def reset(self) -> None:
        """Replace whatever is stored with empty tables, as part of the next flush."""
        self._needs_reset = True
        self._event_counts.clear()

    def enable_wal(self) -> None:
        if not self._path.stat().st_size:  # a power failure has nothing to damage
            self._connection.execute("PRAGMA synchronous = OFF")
        # Each commit then reaches the operating system at once, which is enough to survive a
        # kill. Waiting for the disk too would cost more than a fast server's reply.
        enable_wal(self._connection)
        self._connection.execute("PRAGMA synchronous = NORMAL")
        # A checkpoint does wait for the disk, and blocks the event loop meanwhile.
        self._connection.execute(f"PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES}")

    def save_metadata(self, metadata: RunMetadata) -> None:
        # It is encoded by the flush, since its spend changes with every reply.
        self._pending_metadata = metadata

    def save_attempt(self, attempt_id: int, result: Result, *, with_text: bool) -> Result:
        """`save_result`, and the question too. `with_text` adds the transcript and the reply."""
        self._rows["questions"][attempt_id] = add_checksum(attempt_id, _encode(result.question))
        if result.reply is NOT_ASKED and result.weight == 1 and not result.epoch:
            return result  # a question with no attempt is read as not asked
        if with_text and (result.transcript or result.reply.text or result.reply.reasoning):
            messages = result.transcript
            ends_with_reply = messages[-1:] == (result.reply.to_message(),)
            for message in messages[: len(messages) - ends_with_reply]:
                self.append_event(attempt_id, message)
            self.append_event(attempt_id, result.reply, is_output=not ends_with_reply)
        return self.save_result(attempt_id, result)

    def append_event(self, attempt_id: int, event: Event, *, is_output: bool = False) -> None:
        # A plug-in can supply the event, and a row that does not decode would damage the store.
        event_type = Reply if isinstance(event, Reply) else Message
        body = encode_validated(event, event_type, event_type.__name__)
        event_id = attempt_id * EVENT_STRIDE + self._event_counts[attempt_id]
        self._event_counts[attempt_id] += 1
        kind = "output" if is_output else "reply" if isinstance(event, Reply) else "message"
        self._rows["events"][event_id] = add_checksum(event_id, kind, body)

    def save_result(self, attempt_id: int, result: Result) -> Result:
        """Store all but the text, which must be in the events. Returns `result` without it."""
        result = strip_text(result)
        scorer = result.verdict.grader or "task"
        self._rows["attempts"][attempt_id] = add_checksum(
            attempt_id,
            attempt_id,
            parse_variant_number(result.question),
            result.epoch,
            float(result.weight),
            scorer,
            self._event_counts[attempt_id],
            _encode(result.reply),
        )
        row = add_checksum(attempt_id, scorer, _encode(result.verdict))
        self._rows["verdicts"][attempt_id, scorer] = row
        return result

    def flush(self) -> None:
        if self._pending_metadata:
            self._rows["metadata"][1] = add_checksum(1, _encode(self._pending_metadata))
            self._pending_metadata = None
        if not any(self._rows.values()):
            return
        with begin_transaction(self._connection):
            if self._needs_reset:
                self._create_tables()
            for table, rows in self._rows.items():
                if rows:
                    self._connection.executemany(_STATEMENTS[table], rows.values())
        self._needs_reset = False
        for rows in self._rows.values():
            rows.clear()

    @contextmanager
    def checkpoint_in_background(self) -> Iterator[None]:
        """Wait for the disk while the block runs. A failed checkpoint leaves the log intact."""
        with ThreadPoolExecutor(1) as thread:
            thread.submit(self._connection.executescript, "PRAGMA wal_checkpoint(PASSIVE)")
            yield

    def check_location(self) -> None:
        if not (self._path.exists() and os.path.samestat(self._path.stat(), self._file_status)):
            raise StoreMovedError(f"{self.directory} was moved or deleted during the run.")

    def copy_to(self, path: Path) -> None:
        """Works on a deleted file too, since the connection still holds it."""
        path.touch(self._file_status.st_mode)
        with closing(connect_database(path)) as copy:
            self._connection.backup(copy)

    def _create_tables(self) -> None:
        for table in (*TABLES, "info", "replies"):  # the last two are format 1's
            self._connection.execute(f"DROP TABLE IF EXISTS {table}")
        for table, columns in TABLES.items():
            ending = PRIMARY_KEYS.get(table, ")")
            self._connection.execute(f"CREATE TABLE {table} ({columns}, checksum INTEGER{ending}")
        self._connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
