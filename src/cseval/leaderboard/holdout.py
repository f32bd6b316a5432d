"""Statistics on a set's holdout split.

The only value derived here from holdout keys is an entry's number of correct answers. Variances
come from the feedback split, since an exact interval or paired test would disclose more.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from math import ceil, sqrt
from statistics import fmean
from typing import NamedTuple

from cseval.core.question import Question
from cseval.leaderboard.schemas import Figure
from cseval.metrics.confidence_intervals import compute_wilson_interval, to_percent
from cseval.metrics.design_effect import estimate_design_effect, pool_correlations
from cseval.metrics.distributions import (
    Z,
    compute_sign_p_value,
    compute_t_critical,
    compute_t_p_value,
)
from cseval.metrics.observations import Sample

# With k holdout scores, boosting gains about 0.8 * sqrt(k) standard deviations of a guess. The
# margin is sqrt(k) plus _SELECTION_DEVIATIONS, for keeping the best entry, less TOLERATED_GAIN
# of the holdout. Both are calibrated in tests/leaderboard/test_holdout.py.
_SELECTION_DEVIATIONS = 1.25
TOLERATED_GAIN = 0.03


class ScoreScale(NamedTuple):
    """The integer unit of a score, in which a correct answer adds its question's weight."""

    total: int
    squared_weight_sum: float
    max_weight: float = 1
    # What one score is worth to a guesser, relative to a count of correct answers.
    leakage: float = 1
    tolerated_gain: float = TOLERATED_GAIN


class Holdout:
    """`mask` has a byte for each question, 1 if it is held out. So has each `correctness`."""

    def __init__(self, questions: Sequence[Question], mask: bytes) -> None:
        self.mask, self.size = mask, sum(mask)
        self.feedback_mask = bytes(
            question.answer is not None and not is_held_out
            for question, is_held_out in zip(questions, mask, strict=True)
        )
        held_out = list(compress(questions, mask))
        feedback = list(compress(questions, self.feedback_mask))
        self._feedback_families = [question.family or None for question in feedback]
        self._has_generated = any(question.origin == "generated" for question in feedback)
        self._feedback_family_size = fmean(_list_family_sizes(feedback))
        family_sizes = _list_family_sizes(held_out)
        self._family_size = fmean(family_sizes)
        # One guess can decide a family, but only a translated pair of a generator's questions.
        self._guess_size = fmean(
            min(size, 2) if question.origin == "generated" else size
            for question, size in zip(held_out, family_sizes, strict=True)
        )

    def compute_score(self, correctness: bytes) -> Figure:
        correct_count = sum(compress(correctness, self.mask))
        effect, degrees = self._estimate_effect(compress(correctness, self.feedback_mask))
        effect = self._scale_effect(effect * (compute_t_critical(degrees) / Z) ** 2)
        low, high = compute_wilson_interval(correct_count / self.size, self.size / effect)
        accuracy, interval = correct_count / self.size, (to_percent(low), to_percent(high))
        return Figure(self.size, self.size, correct_count, to_percent(accuracy), interval)

    def subtract_margin(
        self, score: int, earlier_score_count: int, scale: ScoreScale | None = None
    ) -> int:
        """The lowest score from which boosting on the earlier scores reaches `score`.

        Without `scale`, a score is a count of correct answers.
        """
        if not earlier_score_count:
            return score
        scale = scale or ScoreScale(self.size, self.size)
        total, squared_weight_sum, max_weight, leakage, tolerated_gain = scale
        deviations = leakage * sqrt(earlier_score_count) + _SELECTION_DEVIATIONS

        def compute_margin(base_score: int) -> int:
            # The worst case: each expected error is one of two guesses between two options.
            variance = min(squared_weight_sum / 4, (total - base_score) * max_weight / 2)
            return ceil(deviations * sqrt(variance * self._guess_size) - tolerated_gain * total)

        candidates = range(max(0, score - compute_margin(0)), score)
        return next((n for n in candidates if n + compute_margin(n) >= score), score)

    def compute_p_value(
        self, lead_count: int, leader: bytes, follower: bytes, *, include_feedback: bool
    ) -> float:
        """McNemar's test of a lead in the holdout, with discordance from the feedback split.

        `include_feedback` adds that split's own difference to the lead.
        """
        pairs = compress(zip(leader, follower, strict=True), self.feedback_mask)
        differences = [first - second for first, second in pairs]
        feedback_discordant = len(differences) - differences.count(0)
        feedback_effect, degrees = self._estimate_effect(differences)
        # Laplace's rule, since a small split may have no discordant pair by chance.
        discordant = max(lead_count, self.size * (feedback_discordant + 1) / (len(differences) + 2))
        variance = discordant * self._scale_effect(feedback_effect)
        if include_feedback:
            lead_count += sum(differences)
            discordant += feedback_discordant
            variance += feedback_discordant * feedback_effect
        if lead_count <= 0:
            return 1.0
        gained, lost = ((discordant + sign * lead_count) / 2 for sign in (1, -1))
        return max(
            compute_sign_p_value(gained * discordant / variance, lost * discordant / variance),
            # A variance estimated from a Poisson count of d has 2d degrees of freedom.
            compute_t_p_value(
                lead_count / sqrt(variance), min(degrees, 2 * feedback_discordant + 2)
            ),
        )

    def _estimate_effect(self, feedback_values: Iterable[int]) -> tuple[float, float]:
        counts = Counter(zip(self._feedback_families, feedback_values, strict=True))
        sample = Sample((family, value, 1, count) for (family, value), count in counts.items())
        pooled = pool_correlations(
            sample.clusters, sample.variance, has_generated=self._has_generated
        )
        return estimate_design_effect(sample.clusters, sample.variance, pooled)

    def _scale_effect(self, feedback_effect: float) -> float:
        """The holdout's design effect at the feedback split's correlation, or at 1 if unknown."""
        excess_size = self._feedback_family_size - 1
        correlation = min(1, (feedback_effect - 1) / excess_size) if excess_size else 1
        return 1 + correlation * (self._family_size - 1)


def _list_family_sizes(questions: Sequence[Question]) -> list[int]:
    sizes = Counter(question.family for question in questions)
    return [sizes[question.family] if question.family else 1 for question in questions]
