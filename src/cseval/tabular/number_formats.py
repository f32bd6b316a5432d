"""Format a cell as Excel displays it. 50% and 007 are stored as a number and a format."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context

from python_calamine import CellError

from cseval.tabular.types import AmbiguousCell

_NUMBER_FORMAT = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%?)(?:_.|\\ )?(?:;.*)?")
_EXCEL_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
_RETYPE_HINT = "Format the cell as Text and type it again."


def format_cell(cell: object, format_code: str) -> str | AmbiguousCell:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, CellError):
        return AmbiguousCell(f"the spreadsheet error {cell.value}. Repair the cell.")
    if isinstance(cell, int | float):
        return _format_number(cell, format_code)
    if type(cell) is datetime.date and "y" in format_code.lower() and "d" in format_code.lower():
        return cell.isoformat()
    return AmbiguousCell(
        f"{cell}, a date or time that Excel may have made of other text. {_RETYPE_HINT}"
    )


def _format_number(value: float, format_code: str) -> str | AmbiguousCell:
    # Excel keeps 15 digits.
    if not abs(value) < 1e15:
        return AmbiguousCell(f"{value:g}, whose last digits Excel has dropped. {_RETYPE_HINT}")
    if format_code.lower() in ("general", "@"):
        return f"{value:.15g}"
    if not (match := _NUMBER_FORMAT.fullmatch(format_code)):
        return AmbiguousCell(
            f"{value:.15g}, shown in the number format {format_code}. {_RETYPE_HINT}"
        )
    grouped, whole, decimals, percent = match.groups("")
    number = _EXCEL_ROUNDING.create_decimal(f"{value:.15g}").scaleb(2 if percent else 0)
    number = _EXCEL_ROUNDING.quantize(number, _EXCEL_ROUNDING.scaleb(1, -len(decimals[:30])))
    width = len(whole) + len(decimals) + bool(decimals) + (value < 0)
    return f"{number:0{width}{',' * bool(grouped)}f}{percent}"
