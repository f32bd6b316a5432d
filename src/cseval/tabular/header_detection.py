"""Convert a grid of cells to rows. The header may be below a title."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from cseval.errors import InputError
from cseval.tabular.column_names import (
    classify_label_column,
    has_question_column,
    infer_header,
    is_known_column,
    score_header,
)
from cseval.tabular.types import DataFile, LogFile, Row, check_row_count
from cseval.utils.text import clip_text

# A row's location and its cells.
Line = tuple[str, Sequence[Any]]

_MAX_HEADER_ROW = 50
# The score of two known names. A note such as "Questions, 20" scores less.
_TWO_NAMES_SCORE = 4


def find_header(lines: Iterable[Line], file: DataFile) -> tuple[tuple[int, int], int]:
    """The best header's score and index. The score is that of its names, then its width."""
    if isinstance(file, LogFile):
        return _find_header_by_width(lines)
    scores = []
    header_names: set[str] = set()
    # Of the last row that names a label column, such as Verdict.
    labeled_width = 0
    for _, cells in islice(lines, _MAX_HEADER_ROW):
        names = [str(cell) for cell in cells if cell != ""]
        # Options such as "input" and "key" look like a header too. Only a header's own second
        # row, which repeats its question column, may replace it.
        if header_names and not has_question_column(header_names.intersection(names)):
            break
        score = score_header(names, file.columns)
        width = max((index + 1 for index, cell in enumerate(cells) if cell != ""), default=0)
        if score >= _TWO_NAMES_SCORE and has_question_column(names):
            header_names = set(names)
        elif width <= labeled_width:
            # The cases below such a header have values like "domain" and "url".
            score = -1
        elif width > 1 and any(map(classify_label_column, names)):
            labeled_width = width
        scores.append((score, len(names)))
    best = max(scores, default=(0, 0))
    return best, scores.index(best) if scores else 0


def _find_header_by_width(lines: Iterable[Line]) -> tuple[tuple[int, int], int]:
    """The first row with over half as many values as the widest. A title has fewer."""
    widths = [sum(cell != "" for cell in cells) for _, cells in islice(lines, _MAX_HEADER_ROW)]
    max_width = max(widths, default=0)
    index = next((index for index, width in enumerate(widths) if 2 * width > max_width), 0)
    # By the rows that it spans, so that a list inside one cell does not decide the separator.
    return (1, sum(min(width, widths[index]) for width in widths[index:])), index


def _is_blank(cells: Sequence[Any]) -> bool:
    return not cells or not (str(cells[0]).strip() or "".join(map(str, cells)).strip())


def build_rows(name: str, lines: list[Line], file: DataFile) -> list[Row]:
    check_row_count(name, len(lines) - 1)
    lines = [line for line in lines if not _is_blank(line[1])]
    if not lines:
        return []
    is_log = isinstance(file, LogFile)
    if not is_log and (implicit_header := infer_header(cells for _, cells in lines)):
        lines.insert(0, ("", implicit_header))
    (header_score, _), start = find_header(lines, file)
    if not header_score and find_header(lines[_MAX_HEADER_ROW:], file)[0][0] >= _TWO_NAMES_SCORE:
        raise InputError(f"{name}: the header is past the limit of {_MAX_HEADER_ROW} rows down.")
    header_location, header = lines[start]
    names = [str(cell).strip() for cell in header]
    for column, count in Counter(names).items():
        if count > 1 and (column if is_log else is_known_column(column, file.columns)):
            raise InputError(
                f"{name}, {header_location}: two columns are called {clip_text(column)!r}."
            )
    rows = []
    for location, cells in lines[start + 1 :]:
        row = Row(name, location, dict(zip(names, cells, strict=False)), True)
        if len(cells) > len(names) and (extra := "".join(cells[len(names) :]).strip()):
            raise row.create_error(
                f"{clip_text(extra)!r} lies past the header's {len(names)} columns. "
                "Put quotation marks around a value that holds the separator."
            )
        # Tables that were concatenated repeat their header.
        if cells != header:
            rows.append(row)
    return rows
