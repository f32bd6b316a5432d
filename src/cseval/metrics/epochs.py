"""What repeated trials add to the mean: their spread, pass@k and the majority vote."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from math import comb
from statistics import fmean, stdev

import msgspec

from cseval.core.reply import Result
from cseval.metrics.accuracy import estimate_mean
from cseval.metrics.averaging import group_by_question
from cseval.metrics.confidence_intervals import to_percent
from cseval.metrics.paired_tests import get_primary_score
from cseval.metrics.types import MetricValue


class EpochScores(msgspec.Struct):
    count: int
    # Each epoch's accuracy, or its mean score for episodes. Empty if nothing is keyed.
    scores: list[float]
    standard_deviation: float | None


def compute_epoch_scores(results: Sequence[Result]) -> EpochScores:
    epochs: list[list[Result]] = [[] for _ in range(1 + max(r.epoch for r in results))]
    for result in results:
        if result.question.is_keyed:
            epochs[result.epoch].append(result)
    means = [fmean(map(get_primary_score, e), [r.weight for r in e]) for e in epochs if e]
    deviation = to_percent(stdev(means)) if len(means) > 1 else None
    return EpochScores(len(epochs), list(map(to_percent, means)), deviation)


def compute_epoch_metrics(results: Sequence[Result]) -> dict[str, MetricValue]:
    """pass@k for k of 1, 2, 4, 8 and so on and for all the epochs, and majority_vote."""
    groups = {g[0].question.id: g for g in group_by_question(results) if g[0].question.is_keyed}
    if not groups:
        return {}
    count = min(map(len, groups.values()))
    sizes = sorted({count, *(2**power for power in range(count.bit_length()))})
    functions: dict[str, Callable[[list[Result]], float]] = {
        f"pass@{k}": partial(_estimate_pass_at_k, k) for k in sizes
    }
    if not any(result.question.environment for result in results):
        functions["majority_vote"] = _score_majority_vote
    first_results = [group[0] for group in groups.values()]

    def estimate_metric(function: Callable[[list[Result]], float]) -> MetricValue:
        return estimate_mean(first_results, lambda result: function(groups[result.question.id]))

    return {name: estimate_metric(function) for name, function in functions.items()}


def _estimate_pass_at_k(k: int, group: list[Result]) -> float:
    """The unbiased estimate of the probability that at least one of k trials is correct."""
    failure_count = sum(result.verdict.status != "correct" for result in group)
    return 1 - comb(failure_count, k) / comb(len(group), k)


def _score_majority_vote(group: list[Result]) -> float:
    """The expected result, if a tie is broken at random. A reply with no answer has no vote."""
    voters = [r for r in group if r.verdict.status in ("correct", "wrong")]
    answers = [msgspec.json.encode(r.verdict.extracted, order="sorted") for r in voters]
    # Open answers have nothing extracted, so each is a vote of its own.
    ballots = [index if answer == b"null" else answer for index, answer in enumerate(answers)]
    votes = Counter(ballots)
    max_vote_count = max(votes.values(), default=0)
    winners = [
        r for r, ballot in zip(voters, ballots, strict=True) if votes[ballot] == max_vote_count
    ]
    return fmean(r.verdict.status == "correct" for r in winners) if winners else 0.0
