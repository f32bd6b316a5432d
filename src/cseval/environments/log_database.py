"""Tables that an agent queries with read-only SQL, under limits on work, memory and disk."""

import sqlite3
import threading
from collections.abc import Iterable, Sequence
from itertools import chain
from math import inf
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from cseval.core.question import Language
from cseval.environments.base import MAX_OUTPUT_CHARACTERS, Tool, ToolError
from cseval.environments.bulk_insert import insert_rows
from cseval.environments.query_pool import (
    MAX_MEMORY_BYTES,
    QueryRequest,
    QueryWorker,
    get_query_pool,
)
from cseval.errors import CsevalError

# A step limit gives the same result on every machine. The timeout is for costly single steps,
# and counts CPU time, so that a result does not depend on the load.
_MIN_STEPS = 60_000_000
_STEPS_PER_ROW = 400
_TIMEOUT_SECONDS = 20
# SQLite spills large sorts and indexes to temporary files, and has no limit on their size.
_MIN_TEMPORARY_BYTES = 256 * 2**20
_TEMPORARY_BYTES_PER_ROW = 4_096
_DESCRIPTIONS = {
    "en": "Run one read-only SQLite SELECT. Returns a header line and tab-separated rows. "
    "sqlite_master holds the schema.",
    "zh": "执行一条只读的 SQLite SELECT 语句，返回表头和以制表符分隔的各行。"
    "表结构见 sqlite_master。",
}


class QueryArguments(msgspec.Struct):
    sql: str


class QueryLimits(NamedTuple):
    steps: int
    cpu_seconds: float
    temporary_bytes: float


class LogDatabase:
    """Tables are built in `connection`. Queries run in a worker process, on a snapshot of it."""

    def __init__(self, uri: str = ":memory:") -> None:
        self.connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        self.row_count = 0
        self._snapshot: IO[bytes] | None = None
        # Held during a call, and between calls once it has run a script.
        self._worker: QueryWorker | None = None
        # The scripts that succeeded. A new worker runs them again, to restore their tables.
        self._scripts: list[str] = []
        self._applied_script_count = 0
        self._is_closed = False
        # `close` may be called from another thread, to cancel a query.
        self._lock = threading.Lock()

    def add_table(self, name: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Call this before the first query. Row order is visible to the agent through rowid."""
        cells, column_count = list(chain.from_iterable(rows)), len(columns)
        definition = ", ".join(
            f"{quote_identifier(column)} {_infer_affinity(cells[index::column_count])}"
            for index, column in enumerate(columns)
        )
        with self.connection:
            self.connection.execute(f"CREATE TABLE {quote_identifier(name)} ({definition})")
            insert_rows(self.connection, quote_identifier(name), ["?"] * column_count, cells)
        self.row_count += len(cells) // column_count

    def create_tool(self, language: Language) -> Tool[QueryArguments]:
        return Tool(
            "query",
            _DESCRIPTIONS[language],
            QueryArguments,
            lambda arguments: self.run_query(arguments.sql),
        )

    @property
    def limits(self) -> QueryLimits:
        return QueryLimits(
            max(_MIN_STEPS, _STEPS_PER_ROW * self.row_count),
            _TIMEOUT_SECONDS,
            max(_MIN_TEMPORARY_BYTES, _TEMPORARY_BYTES_PER_ROW * self.row_count),
        )

    def create_reader(self) -> LogDatabase:
        """A database that shares these tables, and can be queried and closed independently."""
        reader = LogDatabase()
        reader.row_count, reader._snapshot = self.row_count, self._get_snapshot()
        return reader

    def run_query(self, sql: str) -> str:
        return self._run_call(sql, is_script=False)

    def _run_call(self, sql: str, is_script: bool) -> str:
        uri, pool = Path(self._get_snapshot().name).as_uri() + "?immutable=1", get_query_pool()
        if not (self._worker and self._worker.is_alive):
            self._worker, self._applied_script_count = pool.acquire_worker(), 0
        try:
            # These succeeded once, so the limits that vary by machine must not stop them now.
            replay_limits = self.limits._replace(cpu_seconds=inf, temporary_bytes=inf)
            for script in self._scripts[self._applied_script_count :]:
                self._applied_script_count += 1
                self._send_request(uri, script, True, replay_limits)
            output = self._send_request(uri, sql, is_script, self.limits)
            if is_script:
                self._scripts.append(sql)
                self._applied_script_count += 1
            return output
        finally:
            with self._lock:
                if not self._worker.has_run_script:
                    pool.release_worker(self._worker)
                    self._worker = None

    def _get_snapshot(self) -> IO[bytes]:
        with self._lock:
            try:
                self._snapshot = self._snapshot or get_query_pool().save_snapshot(self.connection)
            except (sqlite3.OperationalError, OSError) as error:
                raise _create_disk_error(str(error)) from error
            return self._snapshot

    def _send_request(self, uri: str, sql: str, is_script: bool, limits: QueryLimits) -> str:
        assert self._worker
        if self._is_closed:
            raise CsevalError("The episode was closed before its query could run.")
        max_table_bytes = int(self.limits.temporary_bytes) if is_script else None
        request = QueryRequest(uri, sql, max_table_bytes, MAX_OUTPUT_CHARACTERS, *limits)
        code, text = self._worker.send_request(request)
        if code == sqlite3.SQLITE_OK:
            return text
        # A script can also be stopped by the cap on temporary tables, which is the agent's.
        if code == sqlite3.SQLITE_IOERR or (code == sqlite3.SQLITE_FULL and not is_script):
            raise _create_disk_error(text)
        if code == sqlite3.SQLITE_NOMEM:
            limit = f"{MAX_MEMORY_BYTES // 2**20} MB of memory"
        elif code != sqlite3.SQLITE_INTERRUPT:
            raise ToolError(f"SQL error: {self._explain_error(text, sql)}")
        elif text == "storage":
            limit = f"{limits.temporary_bytes // 2**20:,} MB of temporary storage"
        else:
            limit = f"{limits.steps:,} SQLite steps or {limits.cpu_seconds} s"
        raise ToolError(f"The query exceeded {limit}. Filter before joining.")

    def _explain_error(self, message: str, sql: str) -> str:
        return message

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._worker:
                self._worker.kill()
            self._snapshot = None
            self.connection.close()


def _create_disk_error(message: str) -> CsevalError:
    return CsevalError(
        f"A query can't write its temporary files: {message}. Free some space or set TMPDIR, and "
        "repeat the command to resume."
    )


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _infer_affinity(values: Iterable[Any]) -> str:
    """With an affinity, `id = '1'` and `id = 1` match the same rows."""
    types = set(map(type, values)) - {type(None)}
    return "TEXT" if types == {str} else "NUMERIC" if types <= {int, float} else ""
