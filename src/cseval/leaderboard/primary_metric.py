"""The metric that `cseval report` would rank a hosted set by, where that is not accuracy."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from cseval.core.question import Question
from cseval.core.reply import Reply, Result, Verdict
from cseval.metrics.headline import HeadlineMetric, create_headline_metric
from cseval.metrics.primary_metric import infer_scores
from cseval.metrics.published import compute_mean_score
from cseval.metrics.types import Metric
from cseval.tasks.published import get_protocol


class PrimaryMetric(NamedTuple):
    headline: HeadlineMetric
    compute_value: Metric
    # Whether the metric depends on the answers, and not only on which of them are correct.
    has_partial_credit: bool = False


def find_primary_metric(
    questions: Sequence[Question], benchmark: str | None
) -> PrimaryMetric | None:
    _, task_metrics, task_metric, similarity = get_protocol(benchmark)
    infer_set_scores = partial(
        infer_scores, task_metric=task_metric, has_task_scoring=bool(benchmark)
    )
    inferred = infer_set_scores(build_results(questions, bytes(len(questions))))
    # An upload does not tell a refusal from a missing reply.
    name = "unhelped_rate" if inferred.refusal else inferred.primary_metric
    if name and name in inferred.metrics:
        return PrimaryMetric(
            create_headline_metric(name), lambda r: infer_set_scores(r).metrics.get(name)
        )
    if task_metric:
        compute_value = task_metrics.get(task_metric, compute_mean_score)
        return PrimaryMetric(create_headline_metric(task_metric), compute_value, bool(similarity))
    return None


def build_results(questions: Sequence[Question], correctness: bytes) -> list[Result]:
    """`correctness` has a byte for each question. An unkeyed question is never correct."""
    reply, verdicts = Reply(), (Verdict("wrong"), Verdict("correct"))
    return [
        Result(question, reply, verdicts[is_correct and question.answer is not None])
        for question, is_correct in zip(questions, correctness, strict=True)
    ]
