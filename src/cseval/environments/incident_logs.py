"""A user's own log files as SQLite tables."""

import hashlib
import json
import re
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

from cseval.environments.log_database import LogDatabase, quote_identifier
from cseval.environments.query_worker import MAX_COLUMNS
from cseval.errors import InputError
from cseval.tabular.local_formats import detect_local_format, parse_number
from cseval.tabular.reader import read_tables
from cseval.tabular.types import NULL_MARKERS, LogFile

LOGS_DIRECTORY = "logs"
# SQLite's limit on a shared in-memory database.
_MAX_BYTES = 2**30
_SQLITE_SUFFIXES = (".sqlite", ".sqlite3", ".db")
_SQLITE_SIDECAR = re.compile(r"\.(?:sqlite3?|db)-(?:wal|shm|journal)", re.I)
_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")
# "007" and an id too long for 64 bits stay text.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(
    r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,20}|(?:\.[0-9]{1,20})?[eE][+-][0-9]{1,2})"
)
# At most two dots, so that an IPv4 address is not a number.
_FORMATTED_NUMBER = re.compile(r"-?[0-9][0-9,'’\s]*(?:\.[0-9,]+){0,2}")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
# In a column of numbers, these stand for a missing value. Web and flow logs use the dash.
_MISSING_NUMBERS = {*NULL_MARKERS, "-", "NaN", "N/A", "n/a", "NULL", "null"}
_encode_json = json.JSONEncoder(ensure_ascii=False, default=str).encode

type Table = tuple[str, Sequence[str], Iterable[Sequence[Any]]]


def list_log_files(incident_directory: Path) -> list[Path]:
    """Only what is under logs/, so that a stray copy of the answers can't become a table."""
    directory = incident_directory / LOGS_DIRECTORY
    if not directory.is_dir():
        raise InputError(f"{directory} does not exist. Create it, and put the log files in it.")
    paths = sorted(
        path
        for path in directory.rglob("*")
        if path.is_file()
        and not _SQLITE_SIDECAR.fullmatch(path.suffix)
        and not any(part.startswith(".") for part in path.relative_to(directory).parts)
    )
    if not paths:
        raise InputError(f"{directory} must hold the incident's log files, but has none.")
    for path in paths:
        if path.suffix.lower() not in _SQLITE_SUFFIXES + _TABLE_SUFFIXES:
            raise InputError(
                f"{path} is not a log table. Convert it to CSV, JSON Lines or SQLite, or remove it."
            )
    return paths


def hash_log_files(incident_directory: Path) -> str:
    digest = hashlib.sha256()
    paths = list_log_files(incident_directory)
    for path in (*paths, *filter(None, map(_find_write_ahead_log, paths))):
        with path.open("rb") as file:
            name = path.relative_to(incident_directory).as_posix()
            digest.update(
                name.encode(errors="replace") + hashlib.file_digest(file, "sha256").digest()
            )
    return digest.hexdigest()[:16]


def import_log_files(incident_directory: Path, database: LogDatabase) -> None:
    sources: dict[str, Path] = {}
    for path in list_log_files(incident_directory):
        stem = path.relative_to(incident_directory / LOGS_DIRECTORY).with_suffix("").as_posix()
        is_sqlite = path.suffix.lower() in _SQLITE_SUFFIXES
        try:
            for name, columns, rows in (
                _read_sqlite(path) if is_sqlite else [_read_file(path, stem)]
            ):
                if (other := sources.setdefault(name.casefold(), path)) != path:
                    raise InputError(f"{other} and {path} both make the table {name}. Rename one.")
                if len(columns) > MAX_COLUMNS:
                    raise InputError(f"{path} is past the limit of {MAX_COLUMNS} columns.")
                database.add_table(name, columns, rows)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                raise _create_size_error(path) from error
            raise InputError(f"Can't import {path}: {error}.") from error


def _create_size_error(path: Path) -> InputError:
    return InputError(
        f"With {path}, the logs are past the limit of {_MAX_BYTES >> 30} GB. "
        "Export fewer tables or a shorter period."
    )


def _find_write_ahead_log(path: Path) -> Path | None:
    """It holds the newest rows of a database that was copied while in use."""
    log = path.with_name(f"{path.name}-wal")
    return log if log.is_file() and log.stat().st_size else None


def _read_sqlite(path: Path) -> Iterator[Table]:
    # Unless it is immutable, opening a database in WAL mode creates files beside it.
    mode = "mode=ro" if _find_write_ahead_log(path) else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as connection:
        connection.text_factory = lambda content: content.decode(errors="replace")
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        for (name,) in connection.execute(query).fetchall():
            if _measure_table(connection, name) > _MAX_BYTES:
                raise _create_size_error(path)
            rows = connection.execute(f"SELECT * FROM {quote_identifier(name)}")
            yield name, [column[0] for column in rows.description], rows


def _measure_table(connection: sqlite3.Connection, name: str) -> float:
    """The bytes in a table, so that one past the limit is not read into memory."""
    columns = connection.execute(
        "SELECT name FROM pragma_table_xinfo(?) WHERE hidden != 1", (name,)
    ).fetchall()
    sizes = ", ".join(f"total(length({quote_identifier(column)}))" for (column,) in columns)
    return float(sum(*connection.execute(f"SELECT {sizes} FROM {quote_identifier(name)}")))


def _read_file(path: Path, stem: str) -> Table:
    records = [row.values for table in read_tables(LogFile(path)) for row in table]
    names = list(dict.fromkeys(name for record in records for name in record))
    if not names:
        raise InputError(f"{path} has no rows. Remove it.")
    columns = {}
    for name in names:
        values = _convert_column([record.get(name) for record in records])
        # A separator at the end of each line makes a column with no name and no value.
        if name or any(value is not None for value in values):
            columns[name] = values
        if (numbers := _parse_formatted_numbers(values)) and f"{name}_number" not in names:
            columns[f"{name}_number"] = numbers
    return re.sub(r"\W+", "_", stem), list(columns), zip(*columns.values(), strict=True)


def _parse_formatted_numbers(values: list[Any]) -> list[float | None] | None:
    """For a column such as 1,250 or 0,5. Its text is kept too, since 80,443 may be two ports."""
    texts = {}
    for value in filter(None, set(values) - _MISSING_NUMBERS):
        if not (isinstance(value, str) and _FORMATTED_NUMBER.fullmatch(value)):
            return None
        texts[value] = " ".join(value.lstrip("-").split())
    if all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return None
    local_format = detect_local_format(texts.values(), ())
    try:
        numbers = {
            value: parse_number(text, local_format, is_count=not local_format.decimal_separator)
            * (-1 if value.startswith("-") else 1)
            for value, text in texts.items()
        }
    except ValueError:
        return None
    return list(map(numbers.get, values))


def _convert_column(values: list[Any]) -> list[Any]:
    """Numbers become numbers only if the whole column is, so that comparisons are consistent."""
    texts = [
        value if value is None or isinstance(value, str) else _encode_json(value)
        for value in values
    ]
    distinct = set(filter(None, texts)) - _MISSING_NUMBERS
    if distinct and all(map(_is_number, distinct)):
        numbers = {
            text: int(text) if _INTEGER.fullmatch(text) else float(text) for text in distinct
        }
        # 1.10 beside 1.1 is a version.
        if len(set(numbers.values())) == len(numbers):
            return [numbers.get(text or "") for text in texts]
    return [text or None for text in texts]


def _is_number(text: str) -> bool:
    """Whether converting `text` loses no digit."""
    return bool(
        _INTEGER.fullmatch(text)
        or (
            _DECIMAL.fullmatch(text)
            and (len(text) <= sys.float_info.dig or Decimal(repr(float(text))) == Decimal(text))
        )
    )
