"""Rows from CSV and TSV, in the encodings and with the separators that spreadsheets use."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice

import charset_normalizer

from cseval.core import limits
from cseval.errors import InputError
from cseval.tabular.header_detection import Line, build_rows, find_header
from cseval.tabular.types import DataFile, Row, check_row_count, check_value_count, log_warning

_SEPARATORS = ",\t;|"
# What Excel writes in Chinese and in English. With more candidates, GBK is taken for Big5.
_ENCODINGS = ["utf_8", "utf_16", "gb2312", "gb18030", "cp1252"]
_FIRST_NON_ASCII = re.compile(r"[^\0-\x7f].{0,30}")


class _QuotingError(InputError):
    """The text is not valid CSV under the quoting rules."""


def read_delimited_rows(file: DataFile, content: bytes) -> list[Row]:
    text = decode_text(file, content)
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE_BYTES))
    # Select the separator that yields the best header.
    head = text[: limits.MEGABYTE]
    separator = max(_SEPARATORS, key=lambda s: find_header(_parse_lines(file, head, s), file)[0])
    check_value_count(file, text.count(separator))
    return build_rows(str(file), _split_cells(file, text, separator), file)


def decode_text(file: DataFile, content: bytes) -> str:
    matches = charset_normalizer.from_bytes(
        content,
        cp_isolation=[file.encoding] if file.encoding else _ENCODINGS,
        steps=8,
        chunk_size=2**16,
        threshold=math.inf,  # exploit strings and hashes look like noise, and are still text
        preemptive_behaviour=False,  # "charset=gbk" in a question says nothing about the file
    )
    # Text is hardly ever valid in these two by chance, though another reading may score better.
    strict = (m for name in ("utf_8", "gb2312") for m in matches if name in m.could_be_from_charset)
    match = next(strict, matches.best())
    if match is None:
        raise InputError(
            f"{file} is not text in {file.encoding or 'UTF-8, UTF-16, GBK or Windows-1252'}. "
            "Save it as UTF-8, or name its encoding with --encoding."
        )
    text = str(match).removeprefix("\ufeff")
    # Nothing in a file distinguishes these encodings, so the user is shown a sample.
    is_guessed = not file.encoding and not match.encoding.startswith("utf")
    if is_guessed and (sample := _FIRST_NON_ASCII.search(text)):
        log_warning(
            f"Reading {file} as {match.encoding}: {sample[0]!r}. If garbled, use --encoding."
        )
    return text


def _split_cells(file: DataFile, text: str, separator: str) -> list[Line]:
    """Quotation marks delimit cells, unless the file was written with no quoting."""
    try:
        lines = list(_parse_lines(file, text, separator, strict=True))
    except _QuotingError:
        lines = _split_unquoted(file, text, separator)
        cells = [cell.strip() for _, line in lines for cell in line if '"' in cell]
        # In a file that does use quoting, the error is a typing mistake.
        if all(cell.count('"') % 2 == 0 for cell in cells):
            if separator == "\t" or not any(cell[0] == cell[-1] == '"' for cell in cells):
                return lines
        elif separator == "\t" and _is_rectangular(lines):
            return lines
        raise
    # An unpaired quotation mark merges rows, up to one that ends a later cell.
    if separator == "\t" and '"' in text and len(lines) < text.rstrip().count("\n") + 1:
        unquoted = _split_unquoted(file, text, separator)
        return unquoted if _is_rectangular(unquoted) else lines
    return lines


def _split_unquoted(file: DataFile, text: str, separator: str) -> list[Line]:
    check_row_count(file, text.count("\n") - 1)
    lines = enumerate(io.StringIO(text, newline=None), 1)
    return [(f"line {number}", line.rstrip("\n").split(separator)) for number, line in lines]


def _is_rectangular(lines: list[Line]) -> bool:
    widths = {len(cells) for _, cells in lines if any(cells)}
    return len(widths) == 1 and widths != {1}


def _parse_lines(
    file: DataFile, text: str, separator: str, *, strict: bool = False
) -> Iterator[Line]:
    stream = io.StringIO(text, newline=None)
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in islice(reader, limits.ROWS + 1):
            yield f"line {line}", cells
            line = reader.line_num + 1
        check_row_count(file, 0 if next(reader, None) is None else limits.ROWS + 1)
    except csv.Error:
        raise _QuotingError(
            f"{file}, line {line}: a quotation mark is not closed, or text follows the closing "
            'one. Quote the whole value, and write a mark inside it twice: "say ""no""".'
        ) from None
