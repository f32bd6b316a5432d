"""The choice of a data set's primary metric, which runs and boards share."""

from collections.abc import Sequence
from typing import NamedTuple

from cseval.core.reply import Result
from cseval.metrics.refusal import compute_refusal_scores, list_refusal_metrics
from cseval.metrics.types import Classification, MetricValue, RefusalScores


class InferredScores(NamedTuple):
    """The scores that apply because of what the questions are, and not because a task asks."""

    metrics: dict[str, MetricValue]
    # None for accuracy. It depends on the questions alone.
    primary_metric: str | None
    classification: Classification | None
    refusal: RefusalScores | None


def infer_scores(
    results: Sequence[Result], task_metric: str | None, *, has_task_scoring: bool
) -> InferredScores:
    """`task_metric` is the task's primary metric. `has_task_scoring` rules out class scores."""
    metrics: dict[str, MetricValue] = {}
    primary_metric, classification = task_metric, None
    if not (has_task_scoring or any(result.question.origin for result in results)):
        from cseval.metrics.classification import compute_classification, is_imbalanced

        if classification := compute_classification(results):
            metrics["balanced_accuracy"] = classification.balanced_accuracy
            if is_imbalanced(classification):
                primary_metric = "balanced_accuracy"
    if refusal := compute_refusal_scores(results):
        metrics |= list_refusal_metrics(refusal)
        primary_metric = "refusal_rate"
    return InferredScores(metrics, primary_metric, classification, refusal)
