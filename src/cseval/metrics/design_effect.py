"""The design effect of clustering. The questions of one `family` form a cluster."""

from collections import Counter
from math import inf, pow
from typing import NamedTuple

# The number of clusters with each (total, size). A total sums scores, or differences of scores.
ClusterCounts = Counter[tuple[float, int]]

# The most degrees of freedom that a slice borrows from the whole run.
_MAX_BORROWED = 30
# The fewest degrees of freedom from which a variance is estimated.
_MIN_DEGREES_OF_FREEDOM = 3
# Three generators or fewer give no estimate of the correlation within one, so a high value is
# assumed: a standard deviation of 27 points between generators, around a score of 50.
_DEFAULT_GENERATOR_CORRELATION = 0.3
# This and the exponents in `compute_tail_allowance` are calibrated with benchmarks/coverage.py.
_TAIL_ALLOWANCE = 0.3


class DesignEffect(NamedTuple):
    # The sample size divided by the effective sample size.
    value: float
    degrees_of_freedom: float


class IntraclusterCorrelation(NamedTuple):
    value: float
    degrees_of_freedom: float


# Estimates from a whole run, keyed as in `_split_by_size`, for slices with too few clusters.
PooledCorrelations = dict[bool, IntraclusterCorrelation]


def sum_sizes(clusters: ClusterCounts, power: int = 1) -> int:
    return sum(count * size**power for (_, size), count in clusters.items())


def compute_mean(clusters: ClusterCounts) -> float:
    return sum(total * count for (total, _), count in clusters.items()) / sum_sizes(clusters)


def pool_correlations(
    clusters: ClusterCounts, variance: float, *, has_generated: bool
) -> PooledCorrelations:
    """`variance` is that of one question's score."""
    pooled = {}
    for is_large, group in _split_by_size(clusters).items():
        size, squares = sum_sizes(group), sum_sizes(group, 2)
        degrees = _compute_degrees_of_freedom(group)
        if variance and degrees >= _MIN_DEGREES_OF_FREEDOM and squares > size:
            correlation = (_sum_squared_residuals(group) / variance - size) / (squares - size)
            pooled[is_large] = IntraclusterCorrelation(correlation, degrees)
        elif is_large and has_generated:
            implied = _compute_implied_correlation(group, clusters, variance)
            correlation = max(_DEFAULT_GENERATOR_CORRELATION, implied)
            pooled[is_large] = IntraclusterCorrelation(correlation, _MAX_BORROWED)
    return pooled


def estimate_design_effect(
    clusters: ClusterCounts, variance: float, pooled: PooledCorrelations | None = None
) -> DesignEffect:
    """The cluster-robust design effect, shrunk towards `pooled` where there are few clusters."""
    if sum_sizes(clusters, 2) == sum_sizes(clusters):
        return DesignEffect(1.0, inf)
    components = []
    for is_large, group in _split_by_size(clusters).items():
        size, squares = sum_sizes(group), sum_sizes(group, 2)
        own = _compute_degrees_of_freedom(group)
        correlation, pooled_degrees = (pooled or {}).get(is_large, (0, 0))
        borrowed = max(0, min(pooled_degrees - own, _MAX_BORROWED))
        own = own if variance else 0
        if own + borrowed < _MIN_DEGREES_OF_FREEDOM:
            # With no estimate, assume perfect correlation within each cluster.
            implied = _compute_implied_correlation(group, clusters, variance)
            components.append((squares * max(1, implied), inf))
            continue
        measured = _sum_squared_residuals(group) / variance if own else 0
        expected = size + (squares - size) * correlation
        degrees = own + borrowed
        components.append(((own * measured + borrowed * expected) / degrees, degrees))
    total = sum(component for component, _ in components)
    # The Welch-Satterthwaite equation, rounded so that critical values can be cached.
    denominator = sum(component**2 / degrees for component, degrees in components)
    return DesignEffect(
        max(total / sum_sizes(clusters), 1.0),
        float(f"{total**2 / denominator:.3g}") if denominator else inf,
    )


def compute_tail_allowance(
    clusters: ClusterCounts, pooled: PooledCorrelations, distance: float
) -> float:
    """An addition to the design effect for one bound. `distance` is from the mean to 0 or to 1.

    A strong model may fail one generator outright, and a run with few generators may have no such
    failure. The allowance shrinks as the number of generators grows, and is negligible on
    the side of the mean that has no room for an outlier.
    """
    if True not in pooled or not (large := _split_by_size(clusters).get(True)):
        return 0
    degrees = pooled[True].degrees_of_freedom
    # The part of the estimate that a slice borrows from its run needs no allowance.
    own_fraction = min(1, _compute_degrees_of_freedom(large) / degrees)
    correlation = _TAIL_ALLOWANCE * own_fraction * distance**3 / pow(degrees, 0.25)
    return correlation * (sum_sizes(large, 2) - sum_sizes(large)) / sum_sizes(clusters)


def _split_by_size(clusters: ClusterCounts) -> dict[bool, ClusterCounts]:
    """Clusters larger than a translated pair (True), and the rest (False).

    Each group is estimated separately. A generator's questions are less correlated than a pair,
    and their difference in difficulty from written questions is a fixed effect, not noise.
    """
    groups: dict[bool, ClusterCounts] = {}
    for (total, size), count in clusters.items():
        if (size > 2) not in groups:
            groups[size > 2] = Counter()
        groups[size > 2][total, size] = count
    return groups


def _compute_implied_correlation(
    group: ClusterCounts, clusters: ClusterCounts, variance: float
) -> float:
    """The correlation that would explain the distance of `group` from the overall mean."""
    return (compute_mean(group) - compute_mean(clusters)) ** 2 / variance if variance else 0


def _sum_squared_residuals(clusters: ClusterCounts) -> float:
    """Each residual is corrected for its cluster's leverage on the mean."""
    question_count, mean = sum_sizes(clusters), compute_mean(clusters)
    concentration = sum_sizes(clusters, 2) / question_count**2
    return sum(
        count * (total - mean * size) ** 2 / (1 - 2 * size / question_count + concentration)
        for (total, size), count in clusters.items()
    )


def _compute_degrees_of_freedom(clusters: ClusterCounts) -> float:
    """Satterthwaite's: one less than the number of clusters, or far fewer if some dominate."""
    return sum_sizes(clusters, 2) ** 2 / sum_sizes(clusters, 4) - 1
