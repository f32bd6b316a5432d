"""Simulated models of known skill, whose scores are correlated within families."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cseval import Reply, Result, Verdict
from cseval.metrics.confidence_intervals import compute_interval
from cseval.metrics.observations import Sample

NORMAL = NormalDist()
REPLY = Reply()


def make_result(question, is_correct):
    return Result(question, REPLY, Verdict("correct" if is_correct else "wrong"))


def compute_cluster_interval(clusters):
    """The interval for clusters given as (correct count, size)."""
    return compute_interval(
        Sample(
            (index, score, 1, count)
            for index, (correct, size) in enumerate(clusters)
            for score, count in ((1, int(correct)), (0, size - int(correct)))
        )
    )


def to_indices(names):
    return np.unique(names, return_inverse=True)[1]


@dataclass
class SimulationConfig:
    """An answer is correct when a standard normal difficulty is below the model's threshold.

    The difficulty is the sum of a generator's part, a part that translations share, and noise.
    Two models have half of the first two parts in common.
    """

    # The generator's share of the variance. With the translations' share it makes 0.8.
    generator: float = 0.2
    # How much harder a generated question is, in standard deviations.
    harder: float = 0.0
    # The probability that a model scores 0 on a whole generator, as when it misreads the format.
    collapse: float = 0.0


class ResultSimulator:
    def __init__(self, questions, config, seed=0):
        self.questions, self.config = questions, config
        self.rng = np.random.default_rng(seed)
        self.generated = np.array([q.origin == "generated" for q in questions])
        self.families = to_indices([q.family or q.id for q in questions])
        self.items = to_indices([q.id.removesuffix(f"-{q.language}") for q in questions])
        self.outcomes = np.empty((2, len(questions)), object)
        self.outcomes[:] = [
            [make_result(q, is_correct) for q in questions] for is_correct in (False, True)
        ]

    def get_expected_scores(self, skill):
        """The true probability of a correct answer to each question, as a percentage."""
        threshold = NORMAL.inv_cdf(skill)
        generated = NORMAL.cdf(threshold - self.config.harder) * (1 - self.config.collapse)
        return 100 * np.where(self.generated, generated, skill)

    def simulate_results(self, *skills):
        """Results for models of these skills, with the families drawn anew."""
        common = self._draw_difficulty()
        return [
            self._draw_results(skill, (common + self._draw_difficulty()) / 2**0.5)
            for skill in skills
        ]

    def _draw_normal(self, groups):
        return self.rng.standard_normal(groups.max() + 1)[groups]

    def _draw_difficulty(self):
        variance_fraction = np.where(self.generated, self.config.generator, 0.8)
        return variance_fraction**0.5 * self._draw_normal(self.families) + (
            0.8 - variance_fraction
        ) ** 0.5 * self._draw_normal(self.items)

    def _draw_results(self, skill, difficulty):
        count = len(self.questions)
        noise = 0.2**0.5 * self.rng.standard_normal(count)
        is_correct = difficulty + noise + self.config.harder * self.generated < NORMAL.inv_cdf(
            skill
        )
        collapsed = self.rng.random(self.families.max() + 1)[self.families] < self.config.collapse
        is_correct &= ~(collapsed & self.generated)
        return self.outcomes[is_correct.astype(int), np.arange(count)].tolist()
