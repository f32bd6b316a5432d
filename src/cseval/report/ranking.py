"""A group's ranking, with its ties, for the terminal and for the pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from cseval.analysis.comparison import correct_gap
from cseval.analysis.ranking_metric import compute_overall_gap
from cseval.metrics.distributions import Z
from cseval.metrics.paired_tests import SIGNIFICANCE_LEVEL, Gap
from cseval.report.baselines import get_overall_baseline
from cseval.report.labels import shorten_label
from cseval.report.run_groups import RunGroup, RunRow
from cseval.store.settings_diff import describe_confounders

# A cheaper model is recommended only if it is at most this part of the metric's range behind.
_NON_INFERIORITY_FRACTION = 0.1


@dataclass(eq=False)
class Standing:
    row: RunRow
    # Shared by runs that are not significantly different. None if this run, or every other run
    # of several, is incomplete or unkeyed.
    rank: int | None
    # From the group's first run to this one, on the questions scored in both.
    gap: Gap | None
    is_tied: bool = False

    @property
    def name(self) -> str:
        return shorten_label(self.row.model_label)

    @property
    def rank_text(self) -> str:
        return "–" if self.rank is None else f"{self.rank}{'=' * self.is_tied}"


@dataclass
class Ranking:
    group: RunGroup[RunRow]
    standings: list[Standing]

    @property
    def leaders(self) -> list[Standing]:
        """The best run, and those that are not significantly behind it."""
        return [standing for standing in self.standings if standing.rank == 1]

    @property
    def margin(self) -> float:
        """The largest shortfall that a recommended model may have."""
        metric = self.group.rows[0].metric
        return _NON_INFERIORITY_FRACTION * (metric.maximum if metric else 100)

    @property
    def priced_leaders(self) -> list[Standing]:
        """Cheapest first."""
        priced = [standing for standing in self.leaders if standing.row.unit_cost is not None]
        return sorted(priced, key=lambda standing: standing.row.unit_cost or 0)

    @property
    def cheapest(self) -> Standing | None:
        """The model to recommend among several leaders, if the evidence supports one."""
        if len(self.leaders) < 2 or self.is_at_baseline:
            return None
        for standing in self.priced_leaders:
            if standing.gap is None:
                return standing if standing is self.priced_leaders[0] else None
            # With --scale auto, the gap leaves out the scales that only the best reached.
            has_same_scales = standing.row.scales_passed == self.group.rows[0].scales_passed
            if has_same_scales and standing.gap.max_shortfall <= self.margin:
                return standing
        return None

    @property
    def is_at_baseline(self) -> bool:
        """Whether no run is significantly above the baseline, allowing for the number of runs."""
        rows = [standing.row for standing in self.standings if standing.rank]
        baselines = list(map(get_overall_baseline, rows))
        if not any(baselines):
            return False
        scores = [row.headline if row.metric else row.overall for row in rows]
        widening = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2 / len(scores)) / Z
        return all(
            score.accuracy - (score.accuracy - score.interval[0]) * widening <= (baseline or 0)
            for score, baseline in zip(scores, baselines, strict=True)
            if score.accuracy is not None and score.interval
        )


def list_confounders(rows: Sequence[RunRow]) -> list[str]:
    pairs = ((rows[0].run.summary, row.run.summary) for row in rows[1:])
    return list(dict.fromkeys(text for pair in pairs for text in describe_confounders(*pair)))


def rank_group(group: RunGroup[RunRow]) -> Ranking:
    """A run is tied with the best, or else with the first of the preceding rank, or starts one."""
    best, *others = group.rows
    # The order was chosen after seeing the scores, so every pair of runs counts as a test.
    run_count = sum(bool(row.answered) for row in group.rows)
    test_count = max(1, run_count * (run_count - 1) // 2)

    def compare_rows(first: RunRow, second: RunRow) -> Gap | None:
        gap = compute_overall_gap(first.run, second.run, first.metric)
        return correct_gap(gap, test_count) if gap else None

    has_rank = _is_rankable(best) and (not others or any(map(_is_rankable, others)))
    first = Standing(best, 1 if has_rank else None, None)
    standings, reference = [first], first
    for position, row in enumerate(others, 2):
        standing = Standing(row, None, compare_rows(best, row))
        standings.append(standing)
        if not _is_rankable(row):
            continue
        peer, gap = first, standing.gap
        if (not gap or gap.dropped) and reference is not first:
            peer, gap = reference, compare_rows(reference.row, row)
        if not gap.dropped if gap else row.headline.accuracy == peer.row.headline.accuracy:
            standing.rank = peer.rank
            standing.is_tied = peer.is_tied = True
        else:
            standing.rank, reference = position, standing
    return Ranking(group, standings)


def _is_rankable(row: RunRow) -> bool:
    return row.complete and row.overall.accuracy is not None
