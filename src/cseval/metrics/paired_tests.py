"""Tests and intervals for the difference between two runs on paired questions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from math import inf, sqrt
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from cseval.core.question import Question
from cseval.core.reply import Result
from cseval.metrics.averaging import get_success_rate
from cseval.metrics.confidence_intervals import to_percent
from cseval.metrics.design_effect import (
    PooledCorrelations,
    estimate_design_effect,
    pool_correlations,
)
from cseval.metrics.distributions import (
    compute_sign_p_value,
    compute_t_critical,
    compute_t_p_value,
    find_boundary,
)
from cseval.metrics.observations import Sample

SIGNIFICANCE_LEVEL = 0.05
# More than are shown, so that rounding again for a table gives the right digit.
_DIGITS = 4

PrimaryMetric = Literal["accuracy", "mean_score"]
# The first result gives the pair its family and its weight.
Pair = tuple[Result, Result]
# The number of pairs with each cluster id, first score, second score and weight.
type _PairCounts = Counter[tuple[Hashable, float, float, float]]


class Gap(Struct, kw_only=True):
    pairs: int
    # Percentages, or for cvss_mae points of the base score.
    first: float
    second: float
    # Second minus first, in points, with its 95% interval.
    difference: float
    interval: tuple[float, float]
    # Two-sided. The adjusted one allows for the other tests made with this one, and decides.
    p_value: float
    adjusted_p: float
    significant: bool
    lower_is_better: bool = False

    @property
    def dropped(self) -> bool:
        """Whether the second is significantly worse."""
        return self.significant and (self.difference > 0) == self.lower_is_better

    @property
    def max_shortfall(self) -> float:
        """How far behind the interval allows the second to be."""
        return max(0, self.interval[1] if self.lower_is_better else -self.interval[0])


def get_primary_score(result: Result) -> float:
    """Episodes are compared with partial credit, and other questions by accuracy."""
    if result.question.environment:
        return result.verdict.score
    return get_success_rate(result)


def compute_gap(pairs: Sequence[Pair]) -> Gap:
    return compute_gaps(pairs, lambda _: None)[0]


def compute_gaps(
    pairs: Sequence[Pair], get_group: Callable[[Question], str | None]
) -> tuple[Gap, dict[str, Gap]]:
    """The overall gap, and one for each named group, corrected together by Holm's method."""
    groups: defaultdict[str | None, _PairCounts] = defaultdict(Counter)
    overall: _PairCounts = Counter()
    for first, second in pairs:
        family = first.question.family or (first.question.id,)
        key = (family, get_primary_score(first), get_primary_score(second), first.weight)
        groups[get_group(first.question)][key] += 1
        overall[key] += 1
    sample = _build_differences(overall)
    has_generated = any(first.question.origin == "generated" for first, _ in pairs)
    pooled = pool_correlations(sample.clusters, sample.variance, has_generated=has_generated)
    gaps = {name: _test_pairs(groups[name], pooled) for name in sorted(filter(None, groups))}
    return _test_pairs(overall, pooled), apply_holm_correction(gaps)


def apply_holm_correction(gaps: Mapping[str, Gap]) -> dict[str, Gap]:
    corrected = dict(gaps)
    p_value = 0.0
    for rank, (name, gap) in enumerate(sorted(gaps.items(), key=lambda item: item[1].p_value)):
        p_value = max(p_value, min(1.0, (len(gaps) - rank) * gap.p_value))
        corrected[name] = replace(gap, adjusted_p=p_value, significant=p_value < SIGNIFICANCE_LEVEL)
    return corrected


def _build_differences(counts: _PairCounts) -> Sample:
    return Sample(
        (family, second - first, weight, count)
        for (family, first, second, weight), count in counts.items()
    )


def _test_pairs(counts: _PairCounts, pooled: PooledCorrelations) -> Gap:
    """McNemar's exact test and Tango's interval, on the effective sample size."""
    sample = _build_differences(counts)
    effect, degrees_of_freedom = estimate_design_effect(sample.clusters, sample.variance, pooled)
    size = sample.size / (effect * sample.weighting_effect)
    gained, lost, step = _discretize_differences(sample, size)
    # However large they are, clusters give no more evidence than one sign each.
    changed_clusters = sum(count for (total, _), count in sample.clusters.items() if total)
    p_value = max(
        compute_sign_p_value(gained * size, lost * size), compute_sign_p_value(changed_clusters, 0)
    )
    if degrees_of_freedom < inf:
        t = (gained - lost) * sqrt(size / (gained + lost or 1))
        p_value = max(p_value, compute_t_p_value(t, degrees_of_freedom))
    threshold = compute_t_critical(degrees_of_freedom) ** 2 / size
    low, high = _compute_tango_interval(gained, lost, threshold)
    if p_value >= SIGNIFICANCE_LEVEL:
        # The test is stricter than the interval on few changes, and the two must agree.
        low, high = min(low, 0), max(high, 0)
    first_mean = sum(first * weight * n for (_, first, _, weight), n in counts.items()) / sum(
        weight * n for (*_, weight), n in counts.items()
    )
    return Gap(
        pairs=sample.size,
        first=to_percent(first_mean, _DIGITS),
        second=to_percent(first_mean + sample.mean, _DIGITS),
        difference=to_percent(sample.mean, _DIGITS),
        interval=(to_percent(low * step), to_percent(high * step)),
        p_value=p_value,
        adjusted_p=p_value,
        significant=p_value < SIGNIFICANCE_LEVEL,
    )


def _discretize_differences(sample: Sample, size: float) -> tuple[float, float, float]:
    """The proportions of gains and losses of one fixed step that match the mean and variance.

    Without partial credit the step is 1. With it, one extra difference of 1 is counted in the
    step, since a small sample may have missed the large differences.
    """
    items = sample.distribution.items()
    gains = sum(value * proportion for value, proportion in items if value > 0)
    losses = sum(-value * proportion for value, proportion in items if value < 0)
    mean_square = sum(value**2 * proportion for value, proportion in items)
    step = (mean_square * size + 1) / ((gains + losses) * size + 1)
    return gains / step, losses / step, step


def _compute_tango_interval(gained: float, lost: float, threshold: float) -> tuple[float, float]:
    """The differences that a score test accepts. `threshold` is the critical value squared / n."""
    observed = gained - lost

    def is_accepted(difference: float) -> bool:
        slope = difference * (2 - observed) - gained - lost
        # The maximum-likelihood proportion of losses, given this difference.
        losses = (sqrt(max(0, slope**2 + 8 * lost * difference * (1 - difference))) - slope) / 4
        variance = 2 * losses + difference * (1 - difference)
        return (observed - difference) ** 2 <= threshold * variance

    return find_boundary(is_accepted, observed, -1), find_boundary(is_accepted, observed, 1)
