"""The metrics of public benchmarks. Only those named `parsed_` leave unread replies out."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter

from cseval.core.reply import Result
from cseval.metrics.accuracy import estimate_ratio
from cseval.metrics.types import MetricValue
from cseval.scorers.partial_credit import (
    CVSS_ERROR_SCALE,
    MAX_CVSS_SCORE as MAX_CVSS_SCORE,
    count_f1_terms,
    parse_cvss_score,
)


def compute_mean_score(results: Sequence[Result]) -> MetricValue | None:
    return _estimate_keyed_mean(results, attrgetter("verdict.score"))


def compute_plausible_accuracy(results: Sequence[Result]) -> MetricValue | None:
    """The answers that earn any credit."""
    return _estimate_keyed_mean(results, lambda result: result.verdict.score > 0)


def compute_parsed_accuracy(results: Sequence[Result]) -> MetricValue | None:
    return estimate_ratio(
        results, lambda r: (r.verdict.status == "correct", r.verdict.status in ("correct", "wrong"))
    )


def compute_micro_f1(results: Sequence[Result]) -> MetricValue | None:
    return estimate_ratio(results, count_micro_f1_terms)


def count_micro_f1_terms(result: Result) -> tuple[int, int]:
    return count_f1_terms(result.verdict.extracted, result.question.answer)


def compute_cvss_mae(results: Sequence[Result], *, parsed_only: bool = False) -> MetricValue | None:
    """The base score's mean absolute error."""
    error = estimate_ratio(results, partial(compute_cvss_error_terms, parsed_only=parsed_only))
    return _transform_metric(error, lambda percentage: round(percentage * MAX_CVSS_SCORE / 100, 3))


def compute_cvss_error_terms(result: Result, *, parsed_only: bool = False) -> tuple[float, float]:
    """An unread reply has the largest error that its key allows."""
    actual, expected = map(parse_cvss_score, (result.verdict.extracted, result.question.answer))
    if expected is None or (actual is None and parsed_only):
        return 0, 0
    if actual is None:
        return max(expected, MAX_CVSS_SCORE - expected) / MAX_CVSS_SCORE, 1
    return abs(actual - expected) / MAX_CVSS_SCORE, 1


def compute_parsed_cvss_mae(results: Sequence[Result]) -> MetricValue | None:
    return compute_cvss_mae(results, parsed_only=True)


def compute_parsed_cvss_accuracy(results: Sequence[Result]) -> MetricValue | None:
    return _transform_metric(
        compute_parsed_cvss_mae(results), lambda mae: round(100 * (1 - mae / CVSS_ERROR_SCALE), 2)
    )


def _estimate_keyed_mean(
    results: Sequence[Result], get_value: Callable[[Result], float]
) -> MetricValue | None:
    return estimate_ratio(results, lambda result: (get_value(result), 1))


def _transform_metric(
    metric: MetricValue | None, transform: Callable[[float], float]
) -> MetricValue | None:
    if metric is None or metric.interval is None:
        return None
    low, high = sorted(map(transform, metric.interval))
    return MetricValue(transform(metric.value), (low, high))
