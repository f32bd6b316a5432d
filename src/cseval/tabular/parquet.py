"""Rows from Parquet, the form in which Hugging Face keeps most data sets."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from cseval.core import limits
from cseval.errors import InputError
from cseval.tabular.types import Row, check_row_count, check_size, check_value_count
from cseval.utils.optional_dependencies import require_extra

# A value that repeats is stored once, so the real size shows only as rows are unpacked.
_BATCH_ROWS = 128


def read_parquet_rows(name: str, content: bytes) -> list[Row]:
    require_extra("parquet", f"Reading {name}")
    import pyarrow
    from pyarrow.parquet import ParquetFile

    records: list[dict[str, Any]] = []
    try:
        file = ParquetFile(pyarrow.BufferReader(content))
        check_row_count(name, file.metadata.num_rows)
        # A column's own metadata says more, but pyarrow aborts the process if that is damaged.
        sizes = [file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)]
        check_size(name, sum(sizes), unpacked=True)
        batch_size = min(_BATCH_ROWS, 1 + limits.FILE_BYTES // max([1, *sizes]))
        size = count = 0
        for batch in file.iter_batches(batch_size):
            check_size(name, batch.nbytes, unpacked=True)
            unpacked = batch.to_pylist(maps_as_pydicts="strict")
            lengths = list(_iterate_lengths(unpacked))
            check_value_count(name, count := count + len(lengths))
            check_size(name, size := size + sum(lengths), unpacked=True)
            records += unpacked
    except (pyarrow.ArrowException, OSError, KeyError, ValueError, OverflowError) as error:
        raise InputError(f"Can't read {name} as Parquet: {error}") from error
    return [Row(name, f"row {n}", _convert_to_text(record)) for n, record in enumerate(records, 1)]


def _iterate_lengths(values: Iterable[Any]) -> Iterator[int]:
    for value in values:
        if isinstance(value, dict | list):
            yield from _iterate_lengths(value.values() if isinstance(value, dict) else value)
        else:
            yield len(value) if isinstance(value, str | bytes) else 0


def _convert_to_text(value: Any) -> Any:
    """Numbers become text, as they are in every other format."""
    if isinstance(value, dict):
        return {str(name): _convert_to_text(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_convert_to_text(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and math.isnan(value):
        return None
    return value if value is None or isinstance(value, bool) else str(value)
