"""Weighted, clustered observations, reduced to the statistics that intervals and tests need."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from cseval.metrics.design_effect import ClusterCounts, compute_mean, sum_sizes

# A cluster id (None for an independent question), a value, a sampling weight, and the number of
# questions that have all three.
type Observation = tuple[Hashable, float, float, int]


class Sample:
    """Requires at least one observation."""

    def __init__(self, observations: Iterable[Observation]) -> None:
        self.clusters: ClusterCounts = Counter()
        totals: dict[Hashable, tuple[float, int]] = {}
        counts: defaultdict[tuple[float, float], int] = defaultdict(int)
        for cluster, value, weight, count in observations:
            counts[value, weight] += count
            if cluster is None:
                self.clusters[value, 1] += count
            elif cluster in totals:
                total, size = totals[cluster]
                totals[cluster] = (total + count * value, size + count)
            else:
                totals[cluster] = (count * value, count)
        # The total weight of each value.
        weights: defaultdict[float, float] = defaultdict(float)
        squared_values = squared_weights = 0.0
        for (value, weight), count in counts.items():
            weights[value] += count * weight
            squared_values += count * value * value
            squared_weights += count * weight * weight
        self.clusters.update(totals.values())
        self.size = sum_sizes(self.clusters)
        total_weight = sum(weights.values())
        # The weighted proportion of each value.
        self.distribution = {value: w / total_weight for value, w in weights.items()}
        self.mean = sum(value * w for value, w in weights.items()) / total_weight
        # Unweighted, like `clusters`. Rounding makes it exactly 0 for a constant sample.
        self.variance = round(squared_values / self.size - compute_mean(self.clusters) ** 2, 12)
        # Kish's design effect of unequal weights, which multiplies that of clustering.
        self.weighting_effect = self.size * squared_weights / total_weight**2
