"""SQLite files whose format has a number."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from cseval.errors import CsevalError, InputError
from cseval.utils.text import clip_text

_BUSY_TIMEOUT_SECONDS = 30  # seconds to wait for another process


def create_private_file(path: Path) -> None:
    """Start a file for keys that only its owner can read. SQLite gives its log the same mode."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)


def connect_database(path: Path) -> sqlite3.Connection:
    """Each statement commits by itself, unless it is inside `transaction`."""
    return sqlite3.connect(
        path, isolation_level=None, check_same_thread=False, timeout=_BUSY_TIMEOUT_SECONDS
    )


@contextmanager
def begin_transaction(db: sqlite3.Connection) -> Iterator[None]:
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


def get_schema_version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def apply_migrations(db: sqlite3.Connection, path: Path, migrations: Sequence[str]) -> None:
    """Entry N takes a file from format N to format N + 1. A released entry never changes."""
    while (version := get_schema_version(db)) < len(migrations):
        script = f"{migrations[version]} PRAGMA user_version = {version + 1};"
        try:
            db.executescript(f"BEGIN IMMEDIATE; {script} COMMIT;")
        except sqlite3.OperationalError:
            db.rollback()
            if get_schema_version(db) == version:  # otherwise another process took this step first
                raise
    if version > len(migrations):
        raise InputError(f"{path} has format {version}, from a newer cseval. Upgrade to open it.")


def enable_wal(db: sqlite3.Connection) -> None:
    """With a log, readers and the writer don't wait for each other."""
    deadline = time.monotonic() + _BUSY_TIMEOUT_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # When two switch at once, SQLite turns one away without waiting.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def checkpoint_wal(db: sqlite3.Connection) -> None:
    """Leave a single file, which also opens from a read-only folder."""
    db.execute("PRAGMA busy_timeout = 0")
    try:
        # The switch changes only the header, so it needs no journal file. MEMORY does not persist.
        db.execute("PRAGMA journal_mode = MEMORY")
    except sqlite3.OperationalError as error:
        # Someone else has it open. It is just as whole with its log beside it.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise


@contextmanager
def translate_sqlite_errors(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into ones that say what to do."""
    try:
        yield
    except sqlite3.OperationalError as error:
        # The plain code means a missing table or malformed JSON, not trouble with the disk.
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR:
            raise create_corruption_error(path, str(error)) from error
        raise CsevalError(
            f"Can't use {path}: {error}. What was stored is safe. Once the disk has room and the "
            "folder is writable, the same command carries on."
        ) from error
    except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise create_corruption_error(path, str(error)) from error


def create_corruption_error(path: Path, sign: str) -> InputError:
    return InputError(
        f"{path} is damaged or is not a cseval store: {clip_text(sign, 200)}. "
        "Restore it from a copy, or move its folder away to start again."
    )
