"""The metric by which runs of one data set are compared and ranked."""

from collections.abc import Sequence
from math import hypot

from cseval.analysis.comparison import compute_shared_gap
from cseval.metrics.distributions import compute_margin_p_value
from cseval.metrics.headline import HeadlineMetric, create_headline_metric
from cseval.metrics.paired_tests import SIGNIFICANCE_LEVEL, Gap
from cseval.store.run import Run, Summary

# Defined here for any task.
_GENERAL_METRICS = ("mean_score", "balanced_accuracy", "refusal_rate")


def select_ranking_metric(summaries: Sequence[Summary]) -> HeadlineMetric | None:
    """None for accuracy, and for the mean score of episodes."""
    for summary in summaries:
        name = summary.primary_metric
        if not name or summary.environments or any(name not in s.metrics for s in summaries):
            continue
        if summary.lower_is_better is not None:
            # Its scale is unknown, so the largest value stands for its range.
            maximum = max(abs(other.metrics[name].value) for other in summaries) or 1
            return HeadlineMetric(name, None, summary.lower_is_better, maximum)
        if summary.benchmark or name in _GENERAL_METRICS:
            # A model whose replies are empty or cut off refuses nothing, and must not win by that.
            has_unanswered = any(map(_has_unanswered_requests, summaries))
            return create_headline_metric("unhelped_rate" if has_unanswered else name)
    return None


def compute_overall_gap(first: Run, second: Run, metric: HeadlineMetric | None) -> Gap | None:
    """A paired test, unless `metric` has no value for a question. None if no test is possible."""
    if metric and not metric.is_paired:
        return _compute_unpaired_gap(first.summary, second.summary, metric)
    return compute_shared_gap(first.results, second.results, metric)


def _compute_unpaired_gap(first: Summary, second: Summary, metric: HeadlineMetric) -> Gap | None:
    """From the two intervals, by the MOVER method. None without them, or if a run is incomplete."""
    before, after = first.metrics[metric.name], second.metrics[metric.name]
    if not (before.interval and after.interval and first.complete and second.complete):
        return None
    difference = after.value - before.value
    below = hypot(after.value - after.interval[0], before.interval[1] - before.value)
    above = hypot(after.interval[1] - after.value, before.value - before.interval[0])
    p_value = compute_margin_p_value(difference, below if difference > 0 else above)
    return Gap(
        pairs=min(first.keyed, second.keyed),
        first=before.value,
        second=after.value,
        difference=round(difference, 4),
        interval=(round(difference - below, 4), round(difference + above, 4)),
        p_value=p_value,
        adjusted_p=p_value,
        significant=p_value < SIGNIFICANCE_LEVEL,
        lower_is_better=metric.lower_is_better,
    )


def _has_unanswered_requests(summary: Summary) -> bool:
    other_statuses = summary.statuses.keys() - {"correct", "refused", "failed"}
    return bool(summary.refusal and other_statuses)
