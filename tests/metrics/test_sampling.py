"""A score on a --limit sample estimates the score on the whole set."""

import hashlib
import random
from collections import Counter
from statistics import fmean

import pytest
from msgspec.structs import replace

from cseval import Question, load_questions
from cseval.analysis.comparison import compare_results
from cseval.datasets.select import select_sample, select_weighted
from cseval.metrics.accuracy import compute_scores
from tests.support.clustered_results import make_result

TEMPLATE = Question(id="", type="true_false", language="en", question="?", answer=True)


def make_questions(counts):
    """`counts` maps (category, language) to a number of questions."""
    keys = Counter(counts).elements()
    return [
        replace(TEMPLATE, id=str(index), category=category, language=language)
        for index, (category, language) in enumerate(keys)
    ]


def run_sample(questions, is_correct, **selection):
    sample, weights = select_weighted(questions, **selection)
    return [replace(make_result(q, is_correct(q)), weight=weights.get(q.id, 1.0)) for q in sample]


SKEWED = make_questions({("a", "en"): 400, ("b", "en"): 60, ("c", "en"): 7})
# Balanced over categories, but not within a language.
BALANCED = make_questions({("a", "en"): 280, ("a", "zh"): 20, ("b", "en"): 40, ("b", "zh"): 260})


def test_samples_of_core_are_those_of_the_first_release():
    core, digest = load_questions("core"), hashlib.sha256()
    filters = [{}, {"language": "zh"}, {"categories": ["data", "mfa"]}, {"types": ["multiple"]}]
    for selection in [*filters, {"types": ["extraction", "subjective"], "language": "en"}]:
        for seed, limit in enumerate([1, 17, 100, 500]):
            sample = select_sample(core, limit=limit, seed=seed, **selection)
            digest.update(" ".join(question.id for question in sample).encode())
    assert digest.hexdigest()[:16] == "599d21cea63e41dc"


def test_equal_inclusion_probabilities_need_no_weights():
    assert select_weighted(load_questions("core"), limit=100)[1] == {}
    assert select_weighted(BALANCED, language="en", limit=320)[1] == {}
    sample, weights = select_weighted(SKEWED, limit=200)
    assert weights == {}
    counts = Counter(question.category for question in sample)
    assert counts == pytest.approx({"a": 171, "b": 26, "c": 3}, abs=1)


@pytest.mark.parametrize("questions", [SKEWED, BALANCED])
def test_smaller_sample_is_a_subset_of_every_larger_one(questions):
    previous = set()
    for limit in range(1, 320, 7):
        ids = {
            question.id for question in select_sample(questions, language="en", limit=limit, seed=3)
        }
        assert len(ids) == limit
        assert previous < ids
        previous = ids


@pytest.mark.parametrize("questions", [SKEWED, BALANCED])
@pytest.mark.parametrize("limit", [30, 120])
def test_sample_accuracy_is_unbiased_and_its_interval_covers(questions, limit):
    rng = random.Random(1)
    correct = {q.id for q in questions if rng.random() < (0.4 if q.category == "a" else 0.95)}
    expected = 100 * fmean(q.id in correct for q in questions if q.language == "en")
    scores = [
        compute_scores(
            run_sample(questions, lambda q: q.id in correct, language="en", limit=limit, seed=seed)
        )
        for seed in range(300)
    ]
    assert fmean(score.accuracy for score in scores) == pytest.approx(expected, abs=1.5)
    assert fmean(score.interval[0] <= expected <= score.interval[1] for score in scores) >= 0.93


def test_slices_range_and_comparisons_use_the_weights():
    sample = run_sample(BALANCED, lambda q: q.category == "a", language="en", limit=40)
    scores = compute_scores(sample)
    assert (scores.correct, scores.keyed) == (20, 40)
    assert scores.accuracy == scores.mean_score == scores.languages["en"].accuracy == 87.5
    whole = run_sample(BALANCED, lambda q: False, language="en")
    assert compare_results(whole, sample).overall.difference == 87.5
    assert compare_results(sample, whole).overall.difference == -87.5
    sample[-1].verdict.status = "failed"
    assert compute_scores(sample).range == pytest.approx((87.5, 87.5 + 12.5 / 20), abs=0.01)
