"""The process that runs an agent's SQL.

SQLite can't be interrupted while it evaluates one row or flattens subqueries, and a deep
expression overflows its stack, so only a separate process bounds a statement. This file runs as a
script and imports only the standard library, which keeps the process small and quick to start.
"""

import marshal
import os
import sqlite3
import sys
import threading
import time
from contextlib import suppress

MAX_COLUMNS = 500
MAX_SQL_BYTES = 50_000
MAX_VALUE_BYTES = 200_000
TIMEOUT_EXIT_CODE = 124
_STEPS_PER_CHECK = 2_000
_DISK_CHECK_INTERVAL_SECONDS = 0.01
_WATCHDOG_INTERVAL_SECONDS = 0.1
# The progress handler gets this long to stop a statement, which keeps the process usable.
_GRACE_SECONDS = 0.1
# A statement that has used this much CPU time yields to other episodes' statements.
_FULL_PRIORITY_SECONDS = 0.5
_LOW_PRIORITY = 10
_PAGE_BYTES = 4_096
_CACHE_KIBIBYTES = 16_384
_LIMITS = {
    sqlite3.SQLITE_LIMIT_LENGTH: MAX_VALUE_BYTES,
    sqlite3.SQLITE_LIMIT_SQL_LENGTH: MAX_SQL_BYTES,
    sqlite3.SQLITE_LIMIT_COLUMN: MAX_COLUMNS,
    sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 500,
    sqlite3.SQLITE_LIMIT_ATTACHED: 0,
}
_READ_ACTIONS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE)
# Dropping a table also needs DELETE, and creating an index needs REINDEX.
_TEMPORARY_ACTIONS = (
    sqlite3.SQLITE_CREATE_TEMP_TABLE,
    sqlite3.SQLITE_CREATE_TEMP_VIEW,
    sqlite3.SQLITE_CREATE_TEMP_INDEX,
    sqlite3.SQLITE_DROP_TEMP_TABLE,
    sqlite3.SQLITE_DROP_TEMP_VIEW,
    sqlite3.SQLITE_DROP_TEMP_INDEX,
    sqlite3.SQLITE_DELETE,
    sqlite3.SQLITE_REINDEX,
)
# These would make an episode's output depend on chance or on the machine.
_DENIED_FUNCTIONS = ("random", "randomblob", "load_extension", "sqlite_version")
_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})

# SQLite's primary result code, and the output or the error message.
type Response = tuple[int, str]


class _Request:
    """One call. The arguments are the fields of `query_pool.QueryRequest`."""

    def __init__(
        self,
        uri: str,
        sql: str,
        max_table_bytes: int | None,
        max_characters: int,
        max_steps: int,
        max_seconds: float,
        max_temporary_bytes: float,
    ) -> None:
        self.uri, self.max_seconds, self.is_script = uri, max_seconds, max_table_bytes is not None
        self._sql, self._max_pages = sql, (max_table_bytes or 0) // _PAGE_BYTES
        self._max_characters, self._max_steps = max_characters, max_steps
        self._max_temporary_bytes = max_temporary_bytes
        self._step_count, self._initial_bytes = 0, _count_written_bytes()
        self._start_time, self._disk_check_time = time.process_time(), 0.0
        self._exceeded_limit = ""

    def get_cpu_seconds(self) -> float:
        return time.process_time() - self._start_time

    def execute_sql(self, connection: sqlite3.Connection) -> Response:
        try:
            if not self.is_script:
                return sqlite3.SQLITE_OK, self._run_restricted(connection)
            connection.executescript(
                f"PRAGMA temp.page_size = {_PAGE_BYTES}; PRAGMA temp.cache_size = "
                f"-{_CACHE_KIBIBYTES}; PRAGMA temp.max_page_count = {self._max_pages}; BEGIN"
            )
            self._run_restricted(connection)
            connection.execute("COMMIT")
            return sqlite3.SQLITE_OK, "OK"
        except MemoryError:
            return sqlite3.SQLITE_NOMEM, ""
        except (sqlite3.Error, ValueError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            return code, self._exceeded_limit if code == sqlite3.SQLITE_INTERRUPT else str(error)
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")

    def _run_restricted(self, connection: sqlite3.Connection) -> str:
        connection.set_authorizer(_authorize_temporary_write if self.is_script else _authorize_read)
        connection.set_progress_handler(self._check_progress, _STEPS_PER_CHECK)
        cursor = connection.cursor()
        try:
            execute = cursor.executescript if self.is_script else cursor.execute
            return _format_rows(execute(self._sql), self._max_characters)
        finally:
            cursor.close()
            connection.set_authorizer(None)
            connection.set_progress_handler(None, 0)

    def _check_progress(self) -> bool:
        """Whether to interrupt the statement."""
        self._step_count += _STEPS_PER_CHECK
        seconds = self.get_cpu_seconds()
        if self._step_count > self._max_steps or seconds > self.max_seconds:
            self._exceeded_limit = "time"
        elif seconds - self._disk_check_time > _DISK_CHECK_INTERVAL_SECONDS:
            self._disk_check_time = seconds
            if _count_written_bytes() - self._initial_bytes > self._max_temporary_bytes:
                self._exceeded_limit = "storage"
        return bool(self._exceeded_limit)


def _count_written_bytes() -> int:
    """The bytes that this process has written, or 0 on a system that does not report them."""
    try:
        with open("/proc/self/io", "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            counters = file.read().split()
    except OSError:
        return 0
    return int(counters[counters.index(b"wchar:") + 1])


def _authorize_read(action: int, _table: str | None, name: str | None, *_: str | None) -> int:
    is_allowed_function = action == sqlite3.SQLITE_FUNCTION and name not in _DENIED_FUNCTIONS
    return (
        sqlite3.SQLITE_OK if is_allowed_function or action in _READ_ACTIONS else sqlite3.SQLITE_DENY
    )


def _authorize_temporary_write(
    action: int, table: str | None, name: str | None, database: str | None, _source: str | None
) -> int:
    """INSERT stays denied outside the schema, as column defaults bypass the denied functions."""
    if database == "temp" and (action in _TEMPORARY_ACTIONS or table == "sqlite_temp_master"):
        return sqlite3.SQLITE_OK
    return _authorize_read(action, table, name)


def _format_rows(cursor: sqlite3.Cursor, max_characters: int) -> str:
    lines = ["\t".join(column[0] for column in cursor.description or ())]
    length = len(lines[0])
    for row in cursor:
        # A row can hold 100 MB, of which only the start is shown.
        cells = ("" if cell is None else str(cell)[: max_characters + 1] for cell in row)
        lines.append("\t".join(cell.translate(_ESCAPES) for cell in cells))
        length += len(lines[-1]) + 1
        if length > max_characters:
            break
    return "\n".join(lines)


def _open_database(uri: str, max_memory_bytes: int) -> sqlite3.Connection:
    # In the default mode, executescript would commit the open transaction.
    connection = sqlite3.connect(uri, uri=True, check_same_thread=False, autocommit=True)
    connection.executescript(
        f"PRAGMA hard_heap_limit = {max_memory_bytes}; PRAGMA main.mmap_size = {2**31};"
        # Loads the schema, to which the limits must not apply.
        "SELECT count(*) FROM sqlite_master"
    )
    for category, limit in _LIMITS.items():
        connection.setlimit(category, limit)
    return connection


def _supervise_request(request: _Request, connection: sqlite3.Connection) -> Response | None:
    """Exits the process if `request` overruns its timeout. None if the parent process has died."""
    responses: list[Response] = []
    thread = threading.Thread(target=lambda: responses.append(request.execute_sql(connection)))
    parent_id = os.getppid()
    thread.start()
    while os.getppid() == parent_id:
        thread.join(_WATCHDOG_INTERVAL_SECONDS)
        if not thread.is_alive():
            return responses[0]
        seconds = request.get_cpu_seconds()
        if seconds > request.max_seconds + _GRACE_SECONDS:
            os._exit(TIMEOUT_EXIT_CODE)
        # Only Linux has a priority for each thread. A process can't raise its own again.
        if sys.platform == "linux" and seconds > _FULL_PRIORITY_SECONDS:
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, thread.native_id or 0, _LOW_PRIORITY)
    return None


def _serve_requests(max_memory_bytes: int) -> None:
    """Returns or raises when the parent process has died."""
    connection, has_run_script = None, False
    while True:
        request = _Request(*marshal.load(sys.stdin.buffer))
        connection = connection or _open_database(request.uri, max_memory_bytes)
        response = _supervise_request(request, connection)
        if response is None:
            return
        # A script's temporary tables live in the connection.
        has_run_script |= request.is_script
        if not has_run_script:
            connection.close()
            connection = None
        sys.stdout.buffer.write(marshal.dumps(response))
        sys.stdout.buffer.flush()


def _run_worker(snapshot_directory: str, max_memory_bytes: int) -> None:
    with suppress(EOFError, BrokenPipeError):
        _serve_requests(max_memory_bytes)
    # A parent that was killed could not delete its snapshots.
    import shutil

    shutil.rmtree(snapshot_directory, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    _run_worker(sys.argv[1], int(sys.argv[2]))
