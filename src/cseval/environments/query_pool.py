"""The worker processes that run SQL, and the database files that they read."""

import marshal
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import closing, suppress
from functools import cache
from queue import Empty, LifoQueue
from typing import IO, NamedTuple

from cseval.environments import query_worker
from cseval.errors import CsevalError

MAX_MEMORY_BYTES = 256 * 2**20
# The pool grows only if no worker is released for this long, so quick queries share a few.
_ACQUIRE_TIMEOUT_SECONDS = 0.02
# SIGSEGV, SIGBUS on macOS, and STATUS_STACK_OVERFLOW on Windows.
_STACK_OVERFLOW_EXIT_CODES = (-11, -10, 0xC00000FD)
_POOL_LOCK = threading.Lock()


class QueryRequest(NamedTuple):
    uri: str
    sql: str
    # None for one SELECT. Otherwise `sql` is a script, which can create temporary tables.
    max_table_bytes: int | None
    max_characters: int
    max_steps: int
    max_seconds: float
    max_temporary_bytes: float


class QueryWorker:
    def __init__(self, snapshot_directory: str) -> None:
        script = [query_worker.__file__, snapshot_directory, str(MAX_MEMORY_BYTES)]
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", *script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C goes to the parent alone, which then kills its workers.
            process_group=None if sys.platform == "win32" else 0,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        # Once true, the process keeps its connection, so it can serve no other database.
        self.has_run_script = False
        self.kill = weakref.finalize(self, _kill_process, self._process)

    @property
    def is_alive(self) -> bool:
        return self.kill.alive and self._process.poll() is None

    def send_request(self, request: QueryRequest) -> query_worker.Response:
        process = self._process
        assert process.stdin and process.stdout
        self.has_run_script |= request.max_table_bytes is not None
        try:
            process.stdin.write(marshal.dumps(tuple(request)))
            process.stdin.flush()
            response: query_worker.Response = marshal.load(process.stdout)
            return response
        # ValueError means that another thread has called `kill`.
        except EOFError, OSError, ValueError:
            exit_code = process.wait()
        except BaseException:
            self.kill()
            raise
        if exit_code == query_worker.TIMEOUT_EXIT_CODE:
            return sqlite3.SQLITE_INTERRUPT, "time"
        if exit_code in _STACK_OVERFLOW_EXIT_CODES:
            return sqlite3.SQLITE_ERROR, "expressions nested too deep"
        raise CsevalError(
            f"The process that runs a query exited with code {exit_code}. Repeat the command to "
            "resume."
        )


def _kill_process(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


class QueryPool:
    """It has no maximum size, so that runaway queries can't occupy every worker."""

    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="cseval-", ignore_cleanup_errors=True)
        self._idle_workers: LifoQueue[QueryWorker] = LifoQueue()
        self._acquire_lock = threading.Lock()

    def save_snapshot(self, connection: sqlite3.Connection) -> IO[bytes]:
        """A closed copy of the database, which is deleted when it is no longer referenced."""
        file = tempfile.NamedTemporaryFile(dir=self._directory.name, delete_on_close=False)  # noqa: SIM115
        file.close()
        with closing(sqlite3.connect(file.name)) as target:
            target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            connection.backup(target)
        return file

    def acquire_worker(self) -> QueryWorker:
        with self._acquire_lock, suppress(Empty):
            while True:
                worker = self._idle_workers.get(timeout=_ACQUIRE_TIMEOUT_SECONDS)
                if worker.is_alive:
                    return worker
        return QueryWorker(self._directory.name)

    def release_worker(self, worker: QueryWorker) -> None:
        self._idle_workers.put(worker)


def get_query_pool() -> QueryPool:
    with _POOL_LOCK:
        return _create_pool(os.getpid())


@cache
def _create_pool(_process_id: int) -> QueryPool:
    """A forked process must not share its parent's pipes."""
    return QueryPool()
