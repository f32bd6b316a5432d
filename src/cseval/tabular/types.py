"""A file to read, and the rows that are read from it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from cseval.core import limits
from cseval.errors import InputError
from cseval.utils.files import expand_user_path

KeysFrom = Literal[0, 1, "text"]
# For each field, the column or columns that hold it. "" means that none does.
ColumnOverrides = Mapping[str, str | Sequence[str]]
# How pandas, spreadsheets and database dumps write a missing value. None is ever real text.
NULL_MARKERS = frozenset({"nan", "<NA>", "#N/A", "\\N"})
SAVE_AS_TABLE_HINT = "Save it as CSV or xlsx, with a header such as Question, A, B, C, D, Answer."


@dataclass(frozen=True)
class DataFile(os.PathLike[str]):
    """A path, with the read options that cannot be inferred from the file."""

    path: str | os.PathLike[str]
    columns: ColumnOverrides = field(default_factory=dict)
    # Whether keys count the options from 0 or from 1, or are the options' text.
    keys_from: KeysFrom | None = None
    sheet: str | None = None
    encoding: str | None = None

    @property
    def is_address(self) -> bool:
        return os.fspath(self.path).startswith(("http://", "https://"))

    def __fspath__(self) -> str:
        return os.fspath(self.path if self.is_address else expand_user_path(self.path))

    def __str__(self) -> str:
        return self.__fspath__()


class LogFile(DataFile):
    """A table with arbitrary columns, so no name identifies its header."""


class Row(Struct, frozen=True):
    file: str
    location: str
    values: dict[str, Any]
    # In a table every row has every column, so an empty cell may be an omission.
    in_table: bool = False

    def create_error(self, cause: str) -> InputError:
        return InputError(f"{self.file}, {self.location}: {cause}")


class AmbiguousCell(NamedTuple):
    """A cell whose typed text cannot be recovered. It is an error only in a column that is read."""

    cause: str


def log_warning(message: str) -> None:
    import logging  # slow to import, and most files cause no warning

    logging.getLogger("cseval").warning(message)


def check_size(name: str, size: int, *, unpacked: bool = False) -> None:
    if size > limits.FILE_BYTES:
        verb = "unpacks to a size" if unpacked else "is"
        limit = limits.FILE_BYTES // limits.MEGABYTE
        raise InputError(f"{name} {verb} past the limit of {limit} MB.")


def check_row_count(name: str | DataFile, count: int) -> None:
    if count > limits.ROWS:
        raise InputError(f"{name} is past the limit of {limits.ROWS:,} rows.")


def check_value_count(name: str | DataFile, count: int) -> None:
    if count > limits.VALUES:
        raise InputError(f"{name} is past the limit of {limits.VALUES:,} values.")
