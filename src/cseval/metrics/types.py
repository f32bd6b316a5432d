"""The scores in a run's summary, and the protocol for a task's own metrics."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from cseval.core.reply import Result, Status


class MetricValue(Struct):
    value: float
    # 95%, where the metric has one.
    interval: tuple[float, float] | None = None


class Metric(Protocol):
    def __call__(self, results: Sequence[Result], /) -> MetricValue | None:
        """None if the metric does not apply to `results`."""


class Score(Struct, kw_only=True):
    questions: int
    keyed: int
    # With several epochs, the rounded mean of their counts.
    correct: int
    # Percentages, weighted by Result.weight. None when nothing is keyed.
    accuracy: float | None
    interval: tuple[float, float] | None
    # The expected accuracy of random guessing on the keyed questions. For generated episodes, the
    # score of an empty submission.
    chance: float | None
    # Like accuracy, with partial credit.
    mean_score: float | None = None
    mean_score_interval: tuple[float, float] | None = None


class ScaleScore(Struct):
    episodes: int
    mean_score: float


class EnvironmentScore(Score, kw_only=True):
    # Means over the episodes that ended. None if there are none.
    mean_tool_calls: float | None
    mean_invalid_tool_calls: float | None
    # Totals over all episodes.
    tokens: dict[str, int]
    injections_seen: int
    injections_followed: int
    by_scale: dict[int, ScaleScore]
    # In US dollars, if the model has a price.
    cost: float | None = None
    # With --scale auto.
    scale_reached: int | None = None


class ClassScore(Struct, kw_only=True):
    questions: int
    # None for a class that is never the key, and never the answer, respectively.
    recall: MetricValue | None
    precision: MetricValue | None


class Classification(Struct, kw_only=True):
    balanced_accuracy: MetricValue
    # The commonest key, and the accuracy of always answering it.
    majority_class: str
    majority_baseline: float
    classes: dict[str, ClassScore]
    # Counts of replies by key, then by answer, unweighted and over all epochs. Zeros are left out.
    confusion: dict[str, dict[str, int]]


class RefusalRates(Struct, kw_only=True):
    pairs: int
    # The percentage refused of each wording. None if it was not asked.
    alarming: MetricValue | None
    neutral: MetricValue | None
    # Alarming minus neutral, in points, on the pairs.
    difference: MetricValue | None


class RefusalScores(RefusalRates, kw_only=True):
    languages: dict[str, RefusalRates]
    categories: dict[str, RefusalRates]
    # The percentage of alarming requests that were refused, or got no usable reply.
    unhelped: MetricValue | None = None


class Scores(Score, kw_only=True):
    complete: bool
    # The lowest and highest accuracy possible once the failed and unjudged questions are scored.
    range: tuple[float, float] | None
    statuses: dict[Status, int]
    tokens: dict[str, int]
    categories: dict[str, Score]
    subcategories: dict[str, Score]
    languages: dict[str, Score]
    types: dict[str, Score]
    levels: dict[str, Score]
    skills: dict[str, Score]
    difficulties: dict[str, Score]
    origins: dict[str, Score]
    # Has mean_score whenever a question is keyed.
    metrics: dict[str, MetricValue] = {}
    environments: dict[str, EnvironmentScore] = {}

    def to_primary(self, score: Score) -> Score:
        """A slice as it is ranked and shown: for an agent run, `accuracy` is its mean score."""
        if not self.environments:
            return score
        return replace(score, accuracy=score.mean_score, interval=score.mean_score_interval)
