"""The contents of `report --summary`: one printed page for each group of comparable runs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from string import ascii_uppercase

from markupsafe import Markup

from cseval.analysis.category_outliers import find_outlier_categories
from cseval.core.question import Language
from cseval.report import figures
from cseval.report.labels import shorten_label
from cseval.report.ranking import Ranking, Standing, list_confounders, rank_group
from cseval.report.run_groups import RunGroup, RunRow
from cseval.report.warning_translations import translate_warning
from cseval.utils.text import clip_text

# What fits on A4.
_MAX_ROWS, _MAX_AGENT_ROWS = 12, 8
_MAX_WEAK_CATEGORIES = 2
_MAX_NOTES = 3
_MAX_NAMED_POINTS = 6


@dataclass
class SummaryRow:
    # Identifies the run in the figures.
    letter: str
    standing: Standing
    # The categories that are significantly below the rest of the run, lowest first.
    weak_categories: list[str]

    @property
    def injections(self) -> tuple[int, int]:
        """How many were followed, and how many were seen."""
        scores = self.standing.row.run.summary.environments.values()
        return sum(s.injections_followed for s in scores), sum(s.injections_seen for s in scores)


@dataclass
class SummaryPage:
    ranking: Ranking
    rows: list[SummaryRow]
    figures: list[Markup]
    notes: list[str]

    @property
    def total_cost(self) -> float | None:
        """In US dollars, with the graders. None if the price of any model is unknown."""
        rows = self.ranking.group.rows
        if any(row.cost is None for row in rows):
            return None
        return sum((row.cost or 0) + sum(row.run.summary.grader_costs.values()) for row in rows)


def build_summary_page(group: RunGroup[RunRow], lang: Language) -> SummaryPage:
    ranking = rank_group(group)
    standings = ranking.standings[: _MAX_AGENT_ROWS if group.has_episodes else _MAX_ROWS]
    if (cheapest := ranking.cheapest) and cheapest not in standings:
        standings[-1] = cheapest
    rows = [
        SummaryRow(letter, standing, _list_weak_categories(standing.row))
        for letter, standing in zip(ascii_uppercase, standings, strict=False)
    ]
    notes = _list_notes(ranking, lang)[:_MAX_NOTES]
    return SummaryPage(ranking, rows, list(_draw_figures(group, rows, lang)), notes)


def _list_notes(ranking: Ranking, lang: Language) -> list[str]:
    """A warning that only some runs have is prefixed with their names."""
    rows, names_by_warning = ranking.group.rows, defaultdict(list)
    for row in rows:
        for warning in row.run.summary.warnings:
            text = translate_warning(warning, lang, with_detail=False)
            names_by_warning[text].append(row.model_label)
    return [translate_warning(text, lang) for text in list_confounders(rows)] + [
        text if len(names) == len(rows) else f"{clip_text(', '.join(names), 50)}: {text}"
        for text, names in names_by_warning.items()
    ]


def _list_weak_categories(row: RunRow) -> list[str]:
    if not row.complete:
        return []  # its failed requests would look like weakness
    return find_outlier_categories(row.run.summary)[1][:_MAX_WEAK_CATEGORIES]


def _draw_figures(
    group: RunGroup[RunRow], rows: list[SummaryRow], lang: Language
) -> Iterator[Markup]:
    ranked = [row for row in rows if row.standing.rank]
    labels = {
        row.standing.row: row.letter
        + f" {shorten_label(row.standing.row.model_label, 20)}" * (len(ranked) <= _MAX_NAMED_POINTS)
        for row in ranked
    }
    shown = replace(group, title="", rows=list(labels))
    leaders = [row.standing.row for row in ranked if row.standing.rank == 1]
    for against in ("cost", "latency"):
        if len(figures.get_drawable_rows(shown, against)) > 1:
            yield figures.draw_figure(
                shown, against, lang, is_compact=True, labels=labels, highlighted=leaders
            )
