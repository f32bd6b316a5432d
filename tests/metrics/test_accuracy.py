"""Accuracy and its intervals."""

import numpy as np
import pytest

import cseval
from tests.support.clustered_results import compute_cluster_interval
from tests.support.commands import create_model_spec, write_rows


def test_overall_accuracy_is_the_mean_over_questions_not_categories(serve):
    choice = {"question": "?", "options": ["x", "y"]}
    rows = [choice | {"category": "X", "answer": "B"}] + [
        choice | {"category": "Y", "answer": "A"}
    ] * 9
    rows = [row | {"question": f"{index}?"} for index, row in enumerate([*rows, choice])]
    summary = cseval.run(create_model_spec(serve()), write_rows(rows)).summary
    assert (summary.questions, summary.keyed, summary.accuracy) == (11, 10, 10)
    assert {name: score.accuracy for name, score in summary.categories.items()} == {
        "X": 100,
        "Y": 0,
    }


@pytest.mark.parametrize(("correct", "asked"), [(0, 1), (0, 30), (7, 30), (30, 30), (3550, 4369)])
def test_independent_questions_get_wilsons_interval(correct, asked):
    from scipy.stats import binomtest

    expected = binomtest(correct, asked).proportion_ci(method="wilson")
    families = [(1, 1)] * correct + [(0, 1)] * (asked - correct)
    assert compute_cluster_interval(families) == pytest.approx((expected.low, expected.high))


@pytest.mark.parametrize("correct", [0, 70, 100])
def test_a_translation_that_always_agrees_adds_nothing(correct):
    independent = [(1, 1)] * correct + [(0, 1)] * (100 - correct)
    assert compute_cluster_interval(
        [(2 * is_correct, 2) for is_correct, _ in independent]
    ) == pytest.approx(compute_cluster_interval(independent))


@pytest.mark.parametrize(("families", "size"), [(60, 2), (300, 2), (80, 20)])
def test_intervals_cover_the_truth_when_families_are_correlated(families, size):
    rng = np.random.default_rng(3)
    covered = 0
    for correct_counts in rng.binomial(size, rng.beta(1.4, 0.6, (1000, families))).tolist():
        low, high = compute_cluster_interval([(count, size) for count in correct_counts])
        covered += low <= 0.7 <= high
    assert 930 <= covered <= 970
