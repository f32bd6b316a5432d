"""A hosted set's questions, in memory."""

from functools import cached_property

import msgspec
from msgspec.structs import replace

from cseval.core.question import Question
from cseval.core.wording import is_judged
from cseval.datasets.benchmark_detection import identify_benchmark
from cseval.leaderboard.holdout import Holdout
from cseval.leaderboard.holdout_metric import HoldoutMetric
from cseval.leaderboard.primary_metric import PrimaryMetric, find_primary_metric
from cseval.tasks.published import ReplyScorer, get_protocol, is_attribution, load_reply_scorer

encode_lines = msgspec.json.Encoder().encode_lines


class HostedQuestions:
    """A set's questions, with their keys."""

    def __init__(self, questions: list[Question], holdout_mask: bytes | None) -> None:
        self.questions = questions
        self.holdout = Holdout(questions, holdout_mask) if holdout_mask else None
        self.ids = {question.id for question in questions}
        self.benchmark = identify_benchmark(questions)
        is_subjective = any(is_judged(q) and q.answer is not None for q in questions)
        # Whether the benchmark's scorer decides differently from the general rules and a judge.
        self.has_benchmark_verdicts = is_attribution(self.benchmark) or (
            is_subjective and bool(get_protocol(self.benchmark).similarity)
        )
        self.needs_judge = is_subjective and not self.has_benchmark_verdicts

    @cached_property
    def score_reply(self) -> ReplyScorer:
        return load_reply_scorer(self.benchmark)

    @cached_property
    def primary_metric(self) -> PrimaryMetric | None:
        """None for accuracy."""
        return find_primary_metric(self.questions, self.benchmark)

    @cached_property
    def holdout_metric(self) -> HoldoutMetric | None:
        """None if there is no holdout, or it is ranked by accuracy."""
        if not (self.holdout and self.primary_metric):
            return None
        metric = HoldoutMetric(self.holdout, self.primary_metric, self.questions)
        return metric if metric.is_defined else None

    @cached_property
    def public_file(self) -> bytes:
        return encode_lines(map(Question.public, self.questions))

    @cached_property
    def feedback_view(self) -> list[Question]:
        """Every question, without the keys of the holdout."""
        if not self.holdout:
            return self.questions
        return [
            replace(question, answer=None) if is_held_out else question
            for question, is_held_out in zip(self.questions, self.holdout.mask, strict=True)
        ]
