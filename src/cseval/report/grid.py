"""Runs on several data sets as one grid, with a row for each model."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from cseval.core.question import Language
from cseval.report.labels import mark_incomplete
from cseval.report.run_groups import RunGroup, RunRow, sort_checkpoints
from cseval.report.table_formats import TableFormat

GRID_NOTES = {
    "en": "In brackets, the 95% interval. After ±, the standard deviation between epochs.",
    "zh": "括号内为 95% 置信区间；± 之后为各轮之间的标准差。",
}


class GridCell(NamedTuple):
    row: RunRow
    value: float | None
    interval: tuple[float, float] | None
    # Between epochs.
    standard_deviation: float | None = None
    is_best: bool = False


class GridRow(NamedTuple):
    label: str
    # None where the model has no run on the set.
    cells: list[GridCell | None]

    @property
    def cost(self) -> float | None:
        """Of all of its runs. None if that of any is unknown."""
        costs = [cell.row.cost for cell in self.cells if cell]
        return None if None in costs else sum(filter(None, costs))


class Grid(NamedTuple):
    headers: list[str]
    rows: list[GridRow]


def build_grid(groups: Sequence[RunGroup[RunRow]]) -> Grid:
    columns = list(map(_create_column, groups))
    ordered = sort_checkpoints([row for group in groups for row in group.rows])
    counts = Counter(group.rows[0].run.summary.data for group in groups)
    headers = []
    for group in groups:
        name, metric = group.rows[0].run.summary.data, group.metric_name
        # The title has the number of questions, so that a sample is not taken for the whole set.
        needs_title = counts[name] > 1 or any(row.run.summary.partial for row in group.rows)
        headers.append((group.title if needs_title else name) + f" ({metric})" * bool(metric))
    return Grid(
        headers,
        [
            GridRow(label, [column.get(label) for column in columns])
            for label in dict.fromkeys(row.model_label for row in ordered)
        ],
    )


def format_grid_cell(
    cell: GridCell | None, lang: Language, markup: TableFormat | None = None
) -> str:
    if cell is None:
        return "-"
    if not cell.row.answered:
        if cell.row.run.is_paused:
            return mark_incomplete("-", False, lang)
        return "失败" if lang == "zh" else "failed"
    if cell.value is None:
        return mark_incomplete("-", cell.row.complete, lang)
    text = value = f"{cell.value:.2f}"
    if cell.standard_deviation is not None:
        text += f" ± {cell.standard_deviation:.2f}"
    elif cell.interval:
        low, high = cell.interval
        digits = 2 if high - low < 1 else 1
        text += f" ({low:.{digits}f}–{high:.{digits}f})"
    if rate := cell.row.truncation_rate:
        text += f"，{rate:.0f}% 被截断" if lang == "zh" else f", {rate:.0f}% truncated"
    if letter := cell.row.dominant_letter:
        text += f"，回答 {letter}" if lang == "zh" else f", answers {letter}"
    text = mark_incomplete(text, cell.row.complete, lang)
    if not markup:
        return text
    return markup.escape(text).replace(value, markup.bold.format(value), int(cell.is_best))


def _create_column(group: RunGroup[RunRow]) -> dict[str, GridCell]:
    best = group.find_best([row.headline for row in group.rows], lowest=group.lower_is_better)
    return {
        row.model_label: GridCell(
            row,
            row.headline.accuracy,
            row.headline.interval,
            None if group.metric_name else row.standard_deviation,
            is_best=row in best,
        )
        for row in group.rows
    }
