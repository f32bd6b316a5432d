"""Write rows as CSV or xlsx that Excel displays literally and never evaluates."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from cseval.errors import CsevalError

Rows = Sequence[Mapping[str, object]]

# Excel holds 32,767 UTF-16 units in a cell.
_MAX_CELL_BYTES = 2 * 32_700
_TRUNCATION_NOTE = " [cut: the jsonl export has it all]"
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def encode_csv(rows: Rows) -> bytes:
    def escape_formula(cell: str | float) -> str | float:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
        return f"'{cell}" if is_formula else cell

    content = io.BytesIO()
    # Without a byte order mark, Excel reads the file in the system's code page.
    with io.TextIOWrapper(content, "utf-8-sig", newline="") as text:
        csv.writer(text).writerows(map(escape_formula, line) for line in _iterate_lines(rows))
        text.flush()
        return content.getvalue()


def encode_xlsx(sheets: Mapping[str, Rows]) -> bytes:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    content = io.BytesIO()
    try:
        # Rows are buffered on disk, since in memory they would take several times the run's size.
        with (
            TemporaryDirectory() as temporary_directory,
            Workbook(content, {"constant_memory": True, "tmpdir": temporary_directory}) as book,
        ):
            for title, rows in sheets.items():
                _add_sheet(book, title, rows)
    except (OSError, FileCreateError) as error:
        raise CsevalError(
            f"Can't make the workbook in the temporary directory: {error}."
        ) from error
    return content.getvalue()


def _add_sheet(book: Any, title: str, rows: Rows) -> None:
    sheet = book.add_worksheet(title)
    sheet.set_row(0, None, book.add_format({"bold": True}))
    sheet.set_column(0, len(rows[0]) - 1, 18)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(rows), len(rows[0]) - 1)
    for row_index, line in enumerate(_iterate_lines(rows)):
        for column_index, cell in enumerate(line):
            if not isinstance(cell, str):
                sheet.write_number(row_index, column_index, cell)
            elif cell:
                sheet.write_string(row_index, column_index, cell)


def _iterate_lines(rows: Rows) -> Iterable[list[str | float]]:
    yield list(rows[0])
    for row in rows:
        yield list(map(_convert_cell, row.values()))


def _convert_cell(value: object) -> str | float:
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    if 4 * len(text) > _MAX_CELL_BYTES and len(units := text.encode("utf-16-le")) > _MAX_CELL_BYTES:
        return units[:_MAX_CELL_BYTES].decode("utf-16-le", "ignore") + _TRUNCATION_NOTE
    return text
