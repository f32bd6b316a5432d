"""Calibration of a holdout that is ranked by another metric than accuracy."""

from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from cseval.datasets.benchmark_detection import PROMPT_MARKERS
from cseval.leaderboard.hosted_questions import HostedQuestions
from cseval.leaderboard.primary_metric import build_results
from tests.support.memory_runs import make_questions


def host_questions(questions):
    """Every third question is in the feedback split."""
    return HostedQuestions(questions, bytes(n % 3 != 0 for n in range(len(questions))))


@pytest.fixture(scope="module")
def imbalanced():
    return host_questions(
        [
            replace(question, options=("benign", "malicious"), answer="AB"[n % 10 == 0])
            for n, question in enumerate(make_questions(150))
        ]
    )


def simulate_boosting(is_positive, rng):
    """The balanced accuracies of ten uploads, in steps. Each is fitted to the earlier ones."""
    uploads, estimate, scores = [np.ones(len(is_positive))], np.zeros(len(is_positive)), []
    for remaining_count in reversed(range(10)):
        noise_scale = 0.5 * estimate.std() * bool(remaining_count) + 1e-6
        flagged = estimate + noise_scale * rng.normal(size=len(estimate)) > 0
        scores.append(round(5000 * (flagged[is_positive].mean() + (~flagged[~is_positive]).mean())))
        uploads.append(flagged)
        matrix = np.array(uploads)
        gram = matrix @ matrix.T + 1e-3 * np.eye(len(uploads))
        estimate = matrix.T @ np.linalg.solve(gram, matrix @ (is_positive - is_positive.mean()))
    return scores


def test_boosting_gains_at_most_three_points_of_balanced_accuracy(imbalanced):
    pairs = zip(imbalanced.questions, imbalanced.holdout.mask, strict=True)
    is_positive = np.array([q.answer == "B" for q, is_held_out in pairs if is_held_out])
    rng, subtract_margin = (
        np.random.default_rng(0),
        cache(imbalanced.holdout_metric.subtract_margin),
    )
    trials = [simulate_boosting(is_positive, rng) for _ in range(20)]
    capped_gain = np.mean(
        [max(map(subtract_margin, s, range(10), strict=True)) - s[0] for s in trials]
    )
    assert capped_gain < 300 < np.mean([max(scores) - scores[0] for scores in trials])


@pytest.mark.parametrize("question_count", [30, 99, 498])
def test_decoding_cvss_keys_gains_at_most_three_points(question_count):
    """Keys are 1.0 or 9.0. Each publication reveals seven, and the other answers are 5.0."""
    fields = {"type": "experimental", "checker": "value", "options": ()}
    prompt = ". ".join(PROMPT_MARKERS["secure-cpst"])
    hosted = host_questions(
        [
            replace(question, prompt=prompt, answer=("1.0", "9.0")[n % 2], **fields)
            for n, question in enumerate(make_questions(question_count))
        ]
    )
    scores = [round(10_000 - 4000 * max(0, 1 - 7 * k / hosted.holdout.size)) for k in range(10)]
    cap = max(map(hosted.holdout_metric.subtract_margin, scores, range(10), strict=True))
    assert cap - scores[0] < 300 < scores[-1] - scores[0]
    # Nine scores can reveal the last 30 keys, each worth half a question.
    honest_score = 10_000 * (1 - 15 / hosted.holdout.size)
    if hosted.holdout.size > 30:
        assert hosted.holdout_metric.subtract_margin(10_000, 9) - honest_score < 300


def test_interval_coverage_and_false_positive_rate(imbalanced):
    metric, questions, rng = (
        imbalanced.holdout_metric,
        imbalanced.questions,
        np.random.default_rng(0),
    )
    recalls = np.array([0.7 if question.answer == "B" else 0.9 for question in questions])
    covered, significant = [], []
    for _ in range(40):
        rows = (rng.random((2, len(questions))) < recalls).tolist()
        entries = [build_results(questions, bytes(row)) for row in rows]
        scores = list(map(metric.compute_score, entries))
        covered += [score.interval[0] <= 80 <= score.interval[1] for score in scores]
        lead = metric.count_steps(scores[0]) - metric.count_steps(scores[1])
        ordered = entries if lead > 0 else entries[::-1]
        significant.append(metric.compute_p_value(abs(lead), *ordered) < 0.05)
    assert np.mean(covered) >= 0.9 and np.mean(significant) <= 0.05
