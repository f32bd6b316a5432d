"""Rows from an Excel workbook."""

import io
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from cseval.errors import InputError
from cseval.tabular.column_names import has_question_column
from cseval.tabular.header_detection import Line, build_rows, find_header
from cseval.tabular.number_formats import format_cell
from cseval.tabular.sheet_xml import SheetXml
from cseval.tabular.types import DataFile, Row, check_size


def read_workbook_rows(file: DataFile, content: bytes, parts: dict[str, bytes]) -> list[Row]:
    """The rows of the one sheet that holds a table. `parts` is the workbook, unzipped."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        xml = SheetXml(str(file), parts)
        sheets = {
            name: _read_sheet(file, book, name, xml) for name in _select_sheet_names(file, book)
        }
    except (CalamineError, ParseError, LookupError, ValueError) as error:
        raise InputError(f"Can't read {file} as a workbook ({error}). Save it again.") from error
    headers = {name: find_header(lines, file) for name, lines in sheets.items() if lines}
    if not headers:
        return []
    best = max(headers, key=lambda name: headers[name][0])
    # A sheet of notes may name a column or two. A second table of questions is never ignored.
    candidates = [
        name
        for name, (score, start) in headers.items()
        if score == headers[best][0]
        or (score[0] > 1 and has_question_column(map(str, sheets[name][start][1])))
    ]
    if len(candidates) > 1:
        raise InputError(f"{file} has tables in {', '.join(candidates)}. Choose one with --sheet.")
    return build_rows(f"{file}, sheet {best}", sheets[best], file)


def _select_sheet_names(file: DataFile, book: CalamineWorkbook) -> list[str]:
    if file.sheet is None:
        visible_worksheet = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        return [
            sheet.name
            for sheet in book.sheets_metadata
            if (sheet.typ, sheet.visible) == visible_worksheet
        ]
    if file.sheet not in book.sheet_names:
        raise InputError(f"{file} has no sheet {file.sheet!r}, only {', '.join(book.sheet_names)}.")
    return [file.sheet]


def _read_sheet(file: DataFile, book: CalamineWorkbook, name: str, xml: SheetXml) -> list[Line]:
    # First, since it refuses a sheet too wide to be laid out in memory.
    formats = xml.read_number_formats(name)
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    stored: Any = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = [
        [format_cell(cell, formats.get((y, x), "General")) for x, cell in enumerate(cells)]
        for y, cells in enumerate(stored)
    ]
    # A category merged down several rows belongs to each of them.
    filled = list(map(any, grid))
    merged_to: dict[int, int] = {}
    size = 0
    for (top, left), (bottom, _) in sorted(sheet.merged_cell_ranges):
        if top <= merged_to.get(left, -1):
            raise ValueError("merged cells overlap")
        merged_to[left] = bottom
        for y in range(top + 1, min(bottom + 1, len(grid))):
            if left >= len(grid[y]):
                break
            if filled[y]:
                grid[y][left] = grid[top][left]
                size += len(grid[y][left])
    check_size(str(file), size, unpacked=True)
    return [(f"row {number}", cells) for number, cells in enumerate(grid, 1) if any(cells)]
