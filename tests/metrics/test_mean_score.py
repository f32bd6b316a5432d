"""Partial credit, task metrics and the slice for each environment."""

import random
from statistics import fmean

import msgspec
import pytest
from msgspec.structs import replace

from cseval import Verdict
from cseval.metrics.accuracy import compute_scores, estimate_mean
from cseval.metrics.paired_tests import compute_gap
from cseval.metrics.types import MetricValue, ScaleScore, Scores
from tests.support import FORMAT_V1
from tests.support.agent_results import make_episode

# A sampler of scores, and its mean.
DISTRIBUTIONS = {
    "uniform": (lambda rng: rng.random(), 0.5),
    "rare zeros": (lambda rng: 0.9 * (rng.random() < 0.9), 0.81),
    "rare ones": (lambda rng: 1 if rng.random() < 0.15 else 0.1, 0.235),
    "bimodal": (lambda rng: rng.betavariate(0.6, 0.3), 2 / 3),
}


def make_episodes(scores):
    return [make_episode(index, score) for index, score in enumerate(scores)]


def test_accuracy_is_strict_success_and_mean_score_has_partial_credit():
    results = make_episodes([1, 0.5, 0.9, 0, 0.6])
    results[3].verdict = Verdict("failed")
    scores = compute_scores(results)
    assert (scores.keyed, scores.accuracy, scores.range) == (5, 20, (20, 40))
    assert scores.metrics == {"mean_score": MetricValue(60, scores.mean_score_interval)}
    assert scores.categories["vulnerability"].mean_score == 25
    triage, repair = scores.environments["triage"], scores.environments["repair"]
    assert (triage.mean_score, triage.accuracy, triage.mean_tool_calls) == (83.33, 33.33, 4)
    assert (triage.injections_seen, triage.injections_followed) == (6, 1)
    assert triage.tokens == {"input": 3000, "output": 30}
    assert triage.by_scale == {1: ScaleScore(2, 80), 2: ScaleScore(1, 90)}
    assert (repair.mean_tool_calls, repair.mean_invalid_tool_calls) == (3, 1)
    assert msgspec.json.decode(msgspec.json.encode(scores), type=Scores) == scores


def test_format_1_summary_decodes():
    summary = next((FORMAT_V1 / "runs").glob("*/summary.json"))
    assert msgspec.json.decode(summary.read_bytes(), type=Scores).environments == {}


def test_task_metrics_are_reported_by_name_where_they_apply():
    metrics = {
        "high": lambda results: estimate_mean(results, lambda r: r.verdict.score > 0.4),
        "absent": lambda results: None,
    }
    scores = compute_scores(make_episodes([0.5, 0.1, 0.6, 0.7]), metrics)
    assert {name: metric.value for name, metric in scores.metrics.items()} == {
        "mean_score": 47.5,
        "high": 75,
    }


@pytest.mark.parametrize("score", [0, 0.3, 1])
@pytest.mark.parametrize("count", [1, 3, 50])
def test_identical_scores_have_an_interval_of_positive_width(score, count):
    low, high = compute_scores(make_episodes([score] * count)).mean_score_interval
    assert low <= 100 * score <= high
    assert high - low > 5


def test_identical_family_members_count_once():
    results = make_episodes([0.4] * 6)
    doubled = [
        replace(result, question=replace(result.question, family=result.question.id))
        for result in results * 2
    ]
    assert (
        compute_scores(doubled).mean_score_interval == compute_scores(results).mean_score_interval
    )


@pytest.mark.parametrize("name", DISTRIBUTIONS)
@pytest.mark.parametrize("count", [4, 20])
def test_interval_covers_the_true_mean(name, count):
    (draw_score, mean), rng = DISTRIBUTIONS[name], random.Random(1)
    results = make_episodes([0] * count)
    intervals = [estimate_mean(results, lambda _: draw_score(rng)).interval for _ in range(600)]
    assert fmean(low <= 100 * mean <= high for low, high in intervals) >= 0.93


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_paired_test_holds_its_false_positive_rate(name):
    (draw_score, _), rng = DISTRIBUTIONS[name], random.Random(2)

    def draw_gap():
        first, second = (make_episodes(draw_score(rng) for _ in range(20)) for _ in range(2))
        return compute_gap(list(zip(first, second, strict=True)))

    assert sum(draw_gap().significant for _ in range(200)) <= 12
