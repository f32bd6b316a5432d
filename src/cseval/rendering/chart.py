"""Scores against a quantity, as SVG.

It is drawn here and not by a plotting library so that it takes the page's colours and fonts,
and so that a report needs nothing beyond the base install.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import cycle, pairwise
from typing import NamedTuple

from markupsafe import Markup

from cseval.rendering import TemplateRenderer
from cseval.rendering.axes import Scale, Value, build_axis
from cseval.utils.text import clip_text

_SIZE, _COMPACT_SIZE = (760, 440), (360, 270)
_LEFT, _TOP, _RIGHT_MARGIN, _BOTTOM_MARGIN = 56, 14, 16, 52
_MAX_COMPACT_TICKS = 6
# Mid-tones, which show on light and dark pages alike.
_COLOURS = ("#14919b", "#d9730d", "#8067dc", "#3f9c4b", "#d6457a", "#3b82d9", "#a08415", "#7b858e")
_MAX_LABELS = 40
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PAGES = TemplateRenderer("cseval.rendering")

Position = tuple[float, float]
Box = tuple[float, float, float, float]


class Point(NamedTuple):
    label: str
    x: Value
    y: float
    interval: tuple[float, float] | None = None
    # Points of one series share a colour, and a line joins them.
    series: str | None = None
    # A second x, drawn hollow: the parameters that a mixture model uses for one token.
    secondary_x: Value | None = None
    is_muted: bool = False
    # If false, the label is only the point's tooltip.
    is_labelled: bool = True


def render_chart(
    points: Sequence[Point],
    *,
    scale: Scale,
    x_title: str,
    y_title: str,
    note: str = "",
    baseline: tuple[float, str] | None = None,
    is_compact: bool = False,
) -> Markup:
    """Where not every label fits, the highest scores get theirs. A compact chart fits a phone."""
    width, height = _COMPACT_SIZE if is_compact else _SIZE
    right, bottom = width - _RIGHT_MARGIN, height - _BOTTOM_MARGIN
    x_axis = build_axis(
        [x for p in points for x in (p.x, p.secondary_x) if x is not None], scale, margin=0.16
    )
    y_values = [y for p in points for y in p.interval or [p.y]]
    y_axis = build_axis([*y_values, baseline[0]] if baseline else y_values, "linear")

    def to_x(value: Value) -> float:
        return round(_LEFT + x_axis.normalize(value) * (right - _LEFT), 1)

    def to_y(value: float) -> float:
        return round(bottom - y_axis.normalize(value) * (bottom - _TOP), 1)

    series: dict[str | None, list[Point]] = {}
    for point in sorted(points, key=lambda point: to_x(point.x)):
        series.setdefault(point.series, []).append(point)
    positions = {point: (to_x(point.x), to_y(point.y)) for point in points}
    joined = (members for name, members in series.items() if name is not None)
    lines = [(positions[a], positions[b]) for members in joined for a, b in pairwise(members)]
    lines += [
        (positions[p], (to_x(p.secondary_x), to_y(p.y)))
        for p in points
        if p.secondary_x is not None
    ]
    tick_stride = max(1, math.ceil(len(x_axis.ticks) / _MAX_COMPACT_TICKS)) if is_compact else 1
    svg = _PAGES.render(
        "chart.svg",
        "en",
        size=(width, height + 18 * bool(note)),
        frame=(_LEFT, _TOP, right, bottom),
        series=list(zip(series.items(), cycle(_COLOURS))),
        labels=dict(
            _layout_labels(
                positions,
                lines[:_MAX_LABELS],
                (_LEFT, 0, width - 8, bottom),
                22 if is_compact else 32,
            )
        ),
        x_ticks=[
            (_LEFT + fraction * (right - _LEFT), text)
            for fraction, text in x_axis.ticks[::tick_stride]
        ],
        y_ticks=[(bottom - fraction * (bottom - _TOP), text) for fraction, text in y_axis.ticks],
        muted_colour=_COLOURS[-1],
        is_compact=is_compact,
        to_x=to_x,
        to_y=to_y,
        x_title=x_title,
        y_title=y_title,
        note=note,
        baseline=baseline,
    )
    return Markup(_NOT_XML.sub("", svg))


def _layout_labels(
    positions: dict[Point, Position],
    lines: list[tuple[Position, Position]],
    bounds: Box,
    max_length: int,
) -> Iterator[tuple[Point, tuple[str, Box]]]:
    """Each label goes in the nearest free box around its point, clear of the lines if it can."""
    best = sorted(positions, key=lambda point: -point.y)[:_MAX_LABELS]
    occupied: list[Box] = [
        (x - 5, y - 5, x + 5, y + 5) for x, y in map(positions.__getitem__, best)
    ]
    for point in (point for point in best if point.is_labelled):
        text = clip_text(point.label, max_length)
        width = sum(11.5 if unicodedata.east_asian_width(c) in "WF" else 6.2 for c in text)
        free = [
            box
            for box in _generate_candidate_boxes(*positions[point], width, 13)
            if box[0] >= bounds[0]
            and box[1] >= bounds[1]
            and box[2] <= bounds[2]
            and box[3] <= bounds[3]
            if not any(_boxes_overlap(box, other) for other in occupied)
        ]
        if free:
            clear = (
                box for box in free[:12] if not any(_line_crosses_box(box, *line) for line in lines)
            )
            occupied.append(next(clear, free[0]))
            yield point, (text, occupied[-1])


def _generate_candidate_boxes(x: float, y: float, width: float, height: float) -> Iterator[Box]:
    for radius in (8, 16, 28, 42, 60):
        for degrees in (0, 180, 320, 220, 40, 140, 270, 90):
            dx, dy = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
            left = x + radius * dx - width * (1 - round(dx)) / 2
            top = y + radius * dy - height * (1 - round(dy)) / 2
            yield round(left), round(top), round(left + width), round(top + height)


def _boxes_overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _line_crosses_box(box: Box, start: Position, end: Position) -> bool:
    (x1, y1), (x2, y2) = sorted((start, end))
    left, right = max(x1, box[0]), min(x2, box[2])
    if left >= right:
        return False
    ys = [y1 + (y2 - y1) * (x - x1) / (x2 - x1) for x in (left, right)]
    return min(ys) < box[3] and box[1] < max(ys)
