"""Open a run's SQLite file, in whichever format it has."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from glob import escape
from pathlib import Path

from cseval.errors import InputError
from cseval.store.format_v1 import FormatV1Reader
from cseval.store.reader import RunReader
from cseval.store.schema import FILE_NAME, FORMAT_VERSION, check_pages
from cseval.store.writer import RunWriter, StoreMovedError
from cseval.utils.files import compute_mode
from cseval.utils.sqlite import (
    checkpoint_wal,
    connect_database,
    get_schema_version,
    translate_sqlite_errors,
)

# Closing a file drops all of this process's locks on it, so only SQLite may open these.
_paths_being_written: set[Path] = set()


@contextmanager
def open_reader(run_directory: Path) -> Iterator[RunReader]:
    """Reading never changes a store's format."""
    path = run_directory / FILE_NAME
    if not run_directory.exists():
        matches = sorted(run_directory.parent.glob(f"*{escape(run_directory.name)}-*/{FILE_NAME}"))
        suggestion = f" Did you mean {matches[0].parent}?" if matches else ""
        raise InputError(f"{run_directory} is not a run folder: it does not exist.{suggestion}")
    if not path.is_file():
        child = min(run_directory.glob(f"*/{FILE_NAME}"), default=None)
        hint = f" It holds runs: name one, such as {child.parent}." if child else ""
        raise InputError(f"{run_directory} is not a run folder: it has no {FILE_NAME}.{hint}")
    with _connect_store(path) as connection:
        if get_schema_version(connection) == 1:
            connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, True)
            yield FormatV1Reader(connection)
        else:
            yield RunReader(connection)


@contextmanager
def open_writer(
    run_directory: Path, sources: Iterable[Path] = (), *, attempt_id: int | None = None
) -> Iterator[RunWriter]:
    """A format 1 store is migrated. The store is no more readable than any of `sources`.

    With `attempt_id`, only that attempt may be written, and the others are not read or checked.
    """
    path = run_directory / FILE_NAME
    mode = compute_mode(path, sources)
    if not path.exists():
        path.touch(mode)
    # SQLite gives a new log the mode of its database.
    for file in run_directory.glob(f"{FILE_NAME}*") if mode != 0o666 else ():
        file.chmod(file.stat().st_mode & mode)
    with _connect_store(path) as connection:
        if attempt_id is None:
            check_pages(connection)
        writer = RunWriter(connection, path)
        if get_schema_version(connection) == 1:
            _migrate_format_v1(FormatV1Reader(connection), writer)
        if get_schema_version(connection) == FORMAT_VERSION:
            writer.load_event_counts(attempt_id)
        _paths_being_written.add(resolved := path.resolve())
        try:
            yield writer
        finally:
            # With a full disk the log stays beside the store, and nothing is lost. After a move,
            # the log at this path would be another run's.
            with suppress(sqlite3.DatabaseError, StoreMovedError):
                writer.check_location()
                checkpoint_wal(connection)
            _paths_being_written.discard(resolved)


def _migrate_format_v1(reader: FormatV1Reader, writer: RunWriter) -> None:
    """One transaction, so that a kill leaves either format whole."""
    writer.reset()
    if metadata := reader.read_metadata():
        for attempt_id, result in enumerate(reader.iterate_results(with_text=True)):
            writer.save_attempt(attempt_id, result, with_text=True)
        writer.save_metadata(metadata)
        writer.flush()


@contextmanager
def _connect_store(path: Path) -> Iterator[sqlite3.Connection]:
    _reject_stale_wal(path)
    with translate_sqlite_errors(path), closing(connect_database(path)) as connection:
        if (version := get_schema_version(connection)) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, from a newer cseval. Upgrade to open it."
            )
        yield connection


def _reject_stale_wal(path: Path) -> None:
    """Copying a run over an earlier copy leaves the old log, which SQLite would write into it."""
    wal_path = path.with_name(f"{path.name}-wal")
    if not wal_path.exists() or path.resolve() in _paths_being_written:
        return
    with path.open("rb") as file:
        uses_wal = file.read(19)[18:] != b"\1"  # the header's "write version"
    # Checked again, since a writer that has just finished removes the log first.
    if not uses_wal and wal_path.exists():
        raise InputError(f"{wal_path} is left from an earlier state of this run. Delete it.")
