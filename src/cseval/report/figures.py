"""Scores against size and along a line of models (the paper's Figures 3 and 4), cost or latency."""

from collections.abc import Container, Mapping, Sequence
from typing import Literal

from markupsafe import Markup

from cseval.core.checkpoint_names import parse_checkpoint_name
from cseval.core.question import Language
from cseval.rendering.axes import Scale, Value
from cseval.rendering.chart import Point, render_chart
from cseval.report.baselines import get_baseline_name, get_overall_baseline
from cseval.report.labels import mark_incomplete
from cseval.report.metric_labels import get_metric_label
from cseval.report.run_groups import ReportRow, RunGroup, RunRow
from cseval.report.usage import get_cost_header

Against = Literal["parameters", "step", "date", "cost", "latency"]

AXES: dict[Against, tuple[Scale, str, str]] = {
    "parameters": ("log", "Parameters", "参数量"),
    "step": ("linear", "Generation or checkpoint", "代次或检查点"),
    "date": ("date", "Date", "日期"),
    "cost": ("log", "{} (USD)", "{}（美元）"),
    "latency": ("log", "Median latency (seconds)", "延迟中位数（秒）"),
}
_MAX_BASELINE_DISTANCE = 10


def get_drawable_rows[RowType: ReportRow](
    group: RunGroup[RowType], against: Against
) -> list[RowType]:
    return [
        row
        for row in group.rows
        if _get_x(row, against) is not None and row.overall.accuracy is not None
    ]


def draw_figure[RowType: ReportRow](
    group: RunGroup[RowType],
    against: Against,
    lang: Language,
    *,
    is_compact: bool = False,
    labels: Mapping[RowType, str] | None = None,
    highlighted: Container[RowType] | None = None,
) -> Markup:
    """With `highlighted`, the other rows are drawn in grey."""
    rows, is_chinese = get_drawable_rows(group, against), lang == "zh"
    lines = [_get_series_name(row, rows, against) for row in rows]
    # The axis gives a checkpoint's step, so only the last of each series needs its name.
    has_checkpoints = against == "step" and all(map(_is_checkpoint, rows))
    last_rows = {row.facts.series: row for row in sorted(rows, key=lambda row: row.facts.step or 0)}
    points = [
        Point(
            labels[row] if labels else mark_incomplete(row.label, row.complete, lang),
            _get_x(row, against) or 0,
            row.headline.accuracy or 0,
            row.headline.interval,
            line if lines.count(line) > 1 else None,
            row.facts.active_parameters if against == "parameters" else None,
            is_muted=highlighted is not None and row not in highlighted,
            is_labelled=not (has_checkpoints and row.complete) or row in last_rows.values(),
        )
        for row, line in zip(rows, lines, strict=True)
    ]
    scale, *titles = AXES[against]
    if has_checkpoints:
        titles = ["Training step", "训练步数"]
    x_title = titles[is_chinese].format(get_cost_header(group.has_episodes, lang))
    y_title = "得分" if is_chinese else "Score"
    if group.metric_name:
        y_title = get_metric_label(group.metric_name, lang)
    elif group.has_episodes:
        y_title = "平均分" if is_chinese else "Mean score"
    if any(point.secondary_x for point in points):
        x_title += "（空心点：激活参数量）" if is_chinese else " (hollow: active for one token)"
    if any(point.interval for point in points):
        y_title += "及 95% 区间" if is_chinese else ", with 95% interval"
    return render_chart(
        points,
        scale=scale,
        x_title=x_title,
        y_title=y_title,
        note=group.title,
        baseline=_find_baseline(group, points, lang),
        is_compact=is_compact,
    )


def choose_axis(group: RunGroup[ReportRow]) -> Against:
    """The step for checkpoints of one size, which would otherwise share one x."""
    has_one_size = len({row.facts.parameters for row in group.rows}) == 1
    has_steps = all(row.facts.step is not None for row in group.rows)
    return "step" if has_one_size and has_steps else "parameters"


def _is_checkpoint(row: ReportRow) -> bool:
    return isinstance(row, RunRow) and parse_checkpoint_name(row.run.summary.model) is not None


def _find_baseline(
    group: RunGroup[ReportRow], points: Sequence[Point], lang: Language
) -> tuple[float, str] | None:
    """None if it is far below every point, where it would only flatten the chart."""
    row = group.rows[0]
    if not isinstance(row, RunRow) or row.scales_passed is not None:
        return None
    lowest = min((point.interval or [point.y])[0] for point in points)
    value = get_overall_baseline(row)
    return (
        (value, get_baseline_name(row, lang))
        if value and lowest < value + _MAX_BASELINE_DISTANCE
        else None
    )


def _get_x(row: ReportRow, against: Against) -> Value | None:
    facts = row.facts
    values: dict[Against, Value | None] = {
        "parameters": facts.parameters,
        "step": facts.step,
        "date": facts.date,
        "cost": row.unit_cost,
        "latency": row.latency,
    }
    return values[against]


def _get_series_name(row: ReportRow, rows: Sequence[ReportRow], against: Against) -> str | None:
    """A line shows one thing changing: size within a generation, or else the generation."""
    facts = row.facts
    if facts.series is None or against in ("cost", "latency"):
        return None
    if against == "parameters":
        return f"{facts.series} {facts.step}"
    same_position = [
        other
        for other in rows
        if (other.facts.series, getattr(other.facts, against))
        == (facts.series, getattr(facts, against))
    ]
    smallest = min(same_position, key=lambda other: other.facts.parameters or 0)
    return facts.series if row is smallest else None
