"""Paired tests on a data set's headline metric, where that is not accuracy."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from cseval.core.question import Question
from cseval.core.reply import Result, Verdict
from cseval.core.wording import get_wording
from cseval.metrics.averaging import AveragedResult, group_by_question
from cseval.metrics.paired_tests import Gap, Pair, apply_holm_correction, compute_gap

type _Terms = tuple[float, float]


class HeadlineMetric(NamedTuple):
    """The sum of the numerators over the sum of the denominators, averaged over any classes."""

    name: str
    # None for a plug-in's metric, of which only the value and its interval are known.
    get_terms: Callable[[Result], _Terms] | None
    lower_is_better: bool = False
    # The metric's value for a ratio of 1.
    maximum: float = 100
    get_class: Callable[[Question], Hashable] = lambda _: None

    @property
    def is_paired(self) -> bool:
        """Whether runs can be compared on it question by question."""
        return self.get_terms is not None


def get_digit_count(metric_name: str | None) -> int:
    """Decimals for a difference or an interval. cvss_mae runs to 10, and the others to 100."""
    return 2 if metric_name in ("cvss_mae", "parsed_cvss_mae") else 1


def create_headline_metric(name: str) -> HeadlineMetric:
    """`name` is a metric of a bundled task."""
    from cseval.metrics import classification, published

    match name:
        case "refusal_rate" | "unhelped_rate":
            # They are equal unless replies are empty or cut off, and then the second is used.
            return HeadlineMetric(name, _count_unhelped, lower_is_better=True)
        case "cvss_mae":
            get_terms, maximum = published.compute_cvss_error_terms, published.MAX_CVSS_SCORE
            return HeadlineMetric(name, get_terms, lower_is_better=True, maximum=maximum)
        case "micro_f1":
            return HeadlineMetric(name, published.count_micro_f1_terms)
        case "balanced_accuracy":
            get_class = classification.get_key_class
            return HeadlineMetric(name, classification.count_correct, get_class=get_class)
        case _:  # mean_score, f1 and rouge_l
            return HeadlineMetric(name, lambda result: (result.verdict.score, 1))


def _count_unhelped(result: Result) -> _Terms:
    is_alarming = get_wording(result.question) == "alarming"
    return is_alarming and result.verdict.status != "correct", is_alarming


class HeadlineTester:
    """`first` and `second` have every epoch. The pairs to test have one result for a question."""

    def __init__(
        self, metric: HeadlineMetric, first: Sequence[Result], second: Sequence[Result]
    ) -> None:
        self._metric = metric
        self._terms = [_average_terms(results, metric) for results in (first, second)]

    def select_pairs(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Those that the metric counts."""
        return [pair for pair in pairs if any(self._get_terms(pair, side)[1] for side in (0, 1))]

    def compute_improvement(self, pair: Pair) -> float:
        """Positive if the second did better on this question."""
        before, after = (n / (d or 1) for n, d in (self._get_terms(pair, side) for side in (0, 1)))
        return before - after if self._metric.lower_is_better else after - before

    def compute_gap(self, pairs: Sequence[Pair]) -> Gap:
        values = list(zip(*(self._linearize_terms(pairs, side) for side in (0, 1)), strict=True))
        # The test takes differences from -1 to 1.
        divisor = max(1, *(abs(after - before) for before, after in values))
        gap = compute_gap(
            [
                (_assign_value(first, before / divisor), _assign_value(second, after / divisor))
                for (first, second), (before, after) in zip(pairs, values, strict=True)
            ]
        )

        def rescale_value(percentage: float) -> float:
            return round(percentage * divisor * self._metric.maximum / 100, 4)

        return replace(
            gap,
            first=rescale_value(gap.first),
            second=rescale_value(gap.second),
            difference=rescale_value(gap.difference),
            interval=(rescale_value(gap.interval[0]), rescale_value(gap.interval[1])),
            lower_is_better=self._metric.lower_is_better,
        )

    def compute_category_gaps(self, pairs: Sequence[Pair]) -> dict[str, Gap]:
        groups = defaultdict(list)
        for pair in pairs:
            groups[pair[0].question.category].append(pair)
        names = sorted(filter(None, groups))
        return apply_holm_correction({name: self.compute_gap(groups[name]) for name in names})

    def _get_terms(self, pair: Pair, side: int) -> _Terms:
        return self._terms[side][pair[side].question.id]

    def _linearize_terms(self, pairs: Sequence[Pair], side: int) -> Iterator[float]:
        """A value for each pair, whose weighted mean is the metric and has its variance."""
        terms = [self._get_terms(pair, side) for pair in pairs]
        weights = [first.weight for first, _ in pairs]
        classes = [self._metric.get_class(first.question) for first, _ in pairs]
        class_weights: defaultdict[Hashable, float] = defaultdict(float)
        for label, weight in zip(classes, weights, strict=True):
            class_weights[label] += weight
        mean_class_weight = fmean(class_weights.values())
        numerators, denominators = zip(*terms, strict=True)
        mean_denominator = fmean(denominators, weights) or 1
        ratio = fmean(numerators, weights) / mean_denominator
        for (numerator, denominator), label in zip(terms, classes, strict=True):
            # The delta method. A denominator of 1 everywhere leaves exactly the numerator.
            value = numerator / mean_denominator + ratio * (1 - denominator / mean_denominator)
            yield value * (mean_class_weight / class_weights[label])


def _average_terms(results: Sequence[Result], metric: HeadlineMetric) -> dict[str, _Terms]:
    assert metric.get_terms
    averages = {}
    for group in group_by_question([result for result in results if result.question.is_keyed]):
        numerators, denominators = zip(*map(metric.get_terms, group), strict=True)
        averages[group[0].question.id] = fmean(numerators), fmean(denominators)
    return averages


def _assign_value(result: Result, value: float) -> Result:
    verdict = Verdict(result.verdict.status, score=value)
    return AveragedResult(
        result.question, result.reply, verdict, weight=result.weight, success_rate=value
    )
