"""Scores by category (the paper's Table 10) or by data set, as text or as the rows of a sheet."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cseval.core.display_names import TERMS, get_display_name
from cseval.core.question import Language
from cseval.report.grid import GRID_NOTES, Grid, format_grid_cell
from cseval.report.labels import mark_incomplete
from cseval.report.metric_labels import format_interval, get_metric_label
from cseval.report.run_groups import ReportRow, RunGroup, RunRow, ScoreCell
from cseval.report.table_formats import TableFormat
from cseval.report.usage import format_cost, format_latency, get_cost_header, get_latency_header

_SHEET_HEADERS = {
    "en": ("Model", "Questions", "Overall", "95% low", "95% high", "Complete", "Cost"),
    "zh": ("模型", "题集", "总分", "95% 下限", "95% 上限", "已完成", "费用"),
}

_COUNT_HEADERS = {"en": "Question count", "zh": "题数"}
_STEP_HEADERS = {"en": "Step", "zh": "步数"}
_TRUNCATION_HEADERS = {"en": "Truncated (%)", "zh": "被截断（%）"}
_LETTER_HEADERS = {"en": "Same answer", "zh": "同一选项"}
_DEVIATION_HEADERS = {"en": "SD between epochs", "zh": "各轮标准差"}


class Column(NamedTuple):
    kind: str
    slug: str
    header: str


def list_columns(group: RunGroup[ReportRow], kind: str, lang: Language) -> list[Column]:
    """The values of one tag that these questions have, in the usual order."""
    present = group.rows[0].slices.get(kind, {})
    if kind == "language" and len(present) == 1:
        return []  # it would repeat the overall score
    slugs = dict.fromkeys([*(slug for slug in TERMS.get(kind, ()) if slug in present), *present])
    names = "short" if kind == "category" else kind
    return [
        Column(kind, slug, get_display_name(lang, names, slug) if names in TERMS else slug)
        for slug in slugs
    ]


def _list_table_columns(group: RunGroup[ReportRow], by: str, lang: Language) -> list[Column]:
    kinds = ("environment", by, "language")
    return [column for kind in kinds for column in list_columns(group, kind, lang)]


def build_sheet_rows(
    groups: Sequence[RunGroup[ReportRow]], by: str, lang: Language
) -> list[dict[str, object]]:
    """A row for each run. Its scores stay numbers."""
    headers = _SHEET_HEADERS[lang]
    records: list[dict[str, object]] = []
    for group in groups:
        columns = _list_table_columns(group, by, lang)
        for row in group.rows:
            score = row.overall
            values = row.label, group.title, score.accuracy, *(score.interval or (None, None))
            record = dict(zip(headers, (*values, row.complete, row.cost), strict=True))
            if name := group.metric_name:
                metric_headers = name, f"{name} {headers[3]}", f"{name} {headers[4]}"
                metric = row.headline
                record |= zip(
                    metric_headers,
                    (metric.accuracy, *(metric.interval or (None, None))),
                    strict=True,
                )
            for kind, slug, header in columns:
                record[f"{header} ({kind})" if header in record else header] = row.slices[kind][
                    slug
                ].accuracy
            optional = {
                _TRUNCATION_HEADERS[lang]: row.truncation_rate,
                _LETTER_HEADERS[lang]: row.dominant_letter,
                _DEVIATION_HEADERS[lang]: row.standard_deviation,
                get_cost_header(group.has_episodes, lang): row.unit_cost,
                f"{get_latency_header(lang)} (s)": row.latency,
            }
            if isinstance(row, RunRow):
                optional[_COUNT_HEADERS[lang]] = row.run.summary.questions
                optional[_STEP_HEADERS[lang]] = row.facts.step
            records.append(record | {k: v for k, v in optional.items() if v is not None})
    return _align_records(records)


def build_grid_sheet_rows(grid: Grid, lang: Language) -> list[dict[str, object]]:
    """A row for each model. Each data set has columns for its score and its spread."""
    model, _, _, low, high, complete, cost = _SHEET_HEADERS[lang]
    records: list[dict[str, object]] = []
    for row in grid.rows:
        record: dict[str, object] = {model: row.label}
        for header, cell in zip(grid.headers, row.cells, strict=True):
            names = [header, *(f"{header} {n}" for n in (low, high, _DEVIATION_HEADERS[lang]))]
            values: Sequence[float | None] = [None] * len(names)
            if cell:
                values = [cell.value, *(cell.interval or (None, None)), cell.standard_deviation]
            record |= zip(names, values, strict=True)
            if cell and cell.row.truncation_rate:
                record[f"{header} {_TRUNCATION_HEADERS[lang]}"] = cell.row.truncation_rate
            if cell and cell.row.dominant_letter:
                record[f"{header} {_LETTER_HEADERS[lang]}"] = cell.row.dominant_letter
        step = next(cell.row.facts.step for cell in row.cells if cell)
        is_complete = all(cell.row.complete for cell in row.cells if cell)
        records.append(record | {complete: is_complete, cost: row.cost})
        if step is not None:
            records[-1][_STEP_HEADERS[lang]] = step
    return _align_records(records)


def _align_records(records: list[dict[str, object]]) -> list[dict[str, object]]:
    """Each with every column that any of them has."""
    names = dict.fromkeys(name for record in records for name in record)
    return [{name: record.get(name) for name in names} for record in records]


def render_grid(grid: Grid, table_format: TableFormat, lang: Language) -> str:
    escape, (model, *_, cost) = table_format.escape, _SHEET_HEADERS[lang]
    has_cost = any(row.cost is not None for row in grid.rows)
    records = [[model, *map(escape, grid.headers), *[cost] * has_cost]]
    for row in grid.rows:
        cells = (format_grid_cell(cell, lang, table_format) for cell in row.cells)
        records.append([escape(row.label), *cells, *[escape(format_cost(row.cost))] * has_cost])
    return table_format.render(GRID_NOTES[lang], records, lang)


def render_table(
    group: RunGroup[ReportRow], by: str, table_format: TableFormat, lang: Language
) -> str:
    is_chinese, rows, escape, bold = (
        lang == "zh",
        group.rows,
        table_format.escape,
        table_format.bold,
    )

    def format_scores(header: str, cells: list[ScoreCell], *, lowest: bool = False) -> list[str]:
        best = group.find_best(cells, lowest=lowest)
        texts = (
            "-"
            if cell.accuracy is None
            else (bold if row in best else "{}").format(f"{cell.accuracy:.2f}")
            for row, cell in zip(rows, cells, strict=True)
        )
        return [escape(header), *texts]

    name, header = group.metric_name, "总分" if is_chinese else "Overall"
    if name:
        header = get_metric_label(name, lang, lower_is_better=group.lower_is_better)

    lines = [
        [
            "模型" if is_chinese else "Model",
            *(escape(mark_incomplete(row.label, row.complete, lang)) for row in rows),
        ],
        format_scores(header, [row.headline for row in rows], lowest=group.lower_is_better),
    ]
    if all(intervals := [row.headline.interval for row in rows]):
        ranges = (format_interval(interval, name) for interval in intervals)
        lines.append([escape("95% 区间" if is_chinese else "95% interval"), *ranges])
    if name:
        header = get_metric_label("mean_score" if group.has_episodes else "accuracy", lang)
        lines.append(format_scores(header, [row.overall for row in rows]))
    for kind, slug, header in _list_table_columns(group, by, lang):
        lines.append(format_scores(header, [row.slices[kind][slug] for row in rows]))
    lines += [list(map(escape, line)) for line in _list_optional_lines(group, lang)]
    # 42 subcategories don't fit across a page.
    records = lines if by == "subcategory" else [*map(list, zip(*lines, strict=True))]
    return table_format.render(group.title, records, lang)


def _format_optional(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def _list_optional_lines(group: RunGroup[ReportRow], lang: Language) -> Iterator[list[str]]:
    """The figures that only some runs have."""
    deviations = [row.standard_deviation for row in group.rows]
    costs = [row.unit_cost for row in group.rows]
    latencies = [row.latency for row in group.rows]
    truncation_rates = [row.truncation_rate for row in group.rows]
    if any(letters := [row.dominant_letter for row in group.rows]):
        yield [_LETTER_HEADERS[lang], *(letter or "–" for letter in letters)]
    for header, values, format_value in (
        (_TRUNCATION_HEADERS[lang], truncation_rates, _format_optional),
        (_DEVIATION_HEADERS[lang], deviations, _format_optional),
        (get_cost_header(group.has_episodes, lang), costs, format_cost),
        (get_latency_header(lang), latencies, format_latency),
    ):
        if any(value is not None for value in values):
            yield [header, *map(format_value, values)]
