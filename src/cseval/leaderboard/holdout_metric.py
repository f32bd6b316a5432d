"""Statistics of a primary metric other than accuracy, on a set's holdout split.

Only the metric's value is derived from an entry's holdout answers. As for accuracy, variances
come from the feedback split.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from math import ceil, hypot, sqrt

from cseval.analysis.comparison import compute_shared_gap
from cseval.core.question import Question
from cseval.core.reply import Result
from cseval.leaderboard.holdout import TOLERATED_GAIN, Holdout, ScoreScale
from cseval.leaderboard.primary_metric import PrimaryMetric, build_results
from cseval.leaderboard.schemas import MetricScore
from cseval.metrics.distributions import Z, compute_margin_p_value
from cseval.metrics.headline import HeadlineMetric

# Every metric is rounded to this many steps of its range.
_STEP_COUNT = 10_000
# With partial credit, the metric and the count of correct answers are two separate measurements.
# Calibrated with benchmarks/probing_partial_credit.py.
_PARTIAL_CREDIT_LEAKAGE = 2


class HoldoutMetric:
    """Each `results` has one for every question of the set."""

    def __init__(
        self, holdout: Holdout, metric: PrimaryMetric, questions: Sequence[Question]
    ) -> None:
        self._holdout, self._metric, self._headline = holdout, metric, metric.headline
        unanswered = build_results(questions, bytes(len(questions)))
        held_out, feedback = self._split_results(unanswered)
        # False if a split is too small for it, as with no question of a second class.
        self.is_defined = bool(metric.compute_value(held_out) and metric.compute_value(feedback))
        weights, feedback_weights = (
            _list_weights(metric.headline, split) for split in (held_out, feedback)
        )
        # The holdout's standard error over the feedback split's.
        self._error_ratio = hypot(*weights) / (hypot(*feedback_weights) or 1)
        # In steps. An exact mean of partial credit would encode about ten keys in each score.
        self.resolution = _STEP_COUNT / holdout.size if metric.has_partial_credit else 0
        self._scale = ScoreScale(
            _STEP_COUNT,
            squared_weight_sum=(_STEP_COUNT * hypot(*weights)) ** 2,
            max_weight=_STEP_COUNT * max(weights, default=0),
            leakage=_PARTIAL_CREDIT_LEAKAGE if metric.has_partial_credit else 1,
            tolerated_gain=0,
        )

    def compute_score(self, results: Sequence[Result]) -> MetricScore | None:
        held_out, feedback = map(self._metric.compute_value, self._split_results(results))
        if not (held_out and feedback and feedback.interval):
            return None
        unit = self.resolution * self._headline.maximum / _STEP_COUNT
        value = round(unit * round(held_out.value / unit), 3) if unit else held_out.value
        margin = self._scale_margin(feedback.value, feedback.interval) + unit / 2
        low, high = max(0, value - margin), min(self._headline.maximum, value + margin)
        interval = round(low, 3), round(high, 3)
        return MetricScore(self._headline.name, value, interval, self._headline.lower_is_better)

    def count_steps(self, score: MetricScore) -> int:
        """How far `score` is from the worst one possible."""
        steps = round(_STEP_COUNT * score.value / self._headline.maximum)
        return _STEP_COUNT - steps if score.lower_is_better else steps

    def subtract_margin(self, steps: int, earlier_score_count: int) -> int:
        # Added afterwards: inside the search, it would cancel the margin of a near-perfect score.
        base_steps = self._holdout.subtract_margin(steps, earlier_score_count, self._scale)
        return min(steps, base_steps + round(TOLERATED_GAIN * _STEP_COUNT))

    def cap_score(self, score: MetricScore, max_steps: int) -> MetricScore:
        excess = (self.count_steps(score) - max_steps) * self._headline.maximum / _STEP_COUNT
        if excess <= 0 or not score.interval:
            return score
        low, high = score.interval
        if score.lower_is_better:
            value, high = score.value + excess, min(self._headline.maximum, high + excess)
        else:
            value, low = score.value - excess, max(0, low - excess)
        interval = round(low, 3), round(high, 3)
        return replace(score, value=round(value, 3), interval=interval, uncapped=score.value)

    def compute_p_value(
        self, lead_steps: int, leader: Sequence[Result], follower: Sequence[Result]
    ) -> float:
        """Of a lead in the holdout, from the paired interval of the feedback split."""
        before, after = (self._split_results(results)[1] for results in (follower, leader))
        if not (gap := compute_shared_gap(before, after, self._headline)):
            return 1.0
        margin_steps = (
            self._scale_margin(gap.difference, gap.interval) * _STEP_COUNT / self._headline.maximum
        )
        if not self._metric.has_partial_credit:
            # The lead needs discordant answers, though the feedback split may have none.
            margin_steps = max(margin_steps, Z * sqrt(lead_steps * self._scale.max_weight))
        # Rounding alone can separate two equal scores by `resolution`.
        return compute_margin_p_value(max(0, lead_steps - ceil(self.resolution)), margin_steps)

    def _split_results(self, results: Sequence[Result]) -> tuple[list[Result], list[Result]]:
        """The holdout's and the feedback split's."""
        masks = self._holdout.mask, self._holdout.feedback_mask
        held_out, feedback = (list(compress(results, mask)) for mask in masks)
        return held_out, feedback

    def _scale_margin(self, value: float, feedback_interval: tuple[float, float]) -> float:
        """The wider side, since the holdout's value may be further from the end of the range."""
        return self._error_ratio * max(abs(bound - value) for bound in feedback_interval)


def _list_weights(metric: HeadlineMetric, results: Sequence[Result]) -> list[float]:
    """The fraction of the metric that each question decides."""
    assert metric.get_terms
    terms = [(metric.get_class(r.question), metric.get_terms(r)[1]) for r in results]
    totals: Counter[object] = Counter()
    for label, denominator in terms:
        totals[label] += round(denominator)
    return [size / totals[label] / len(totals) for label, size in terms if size]
