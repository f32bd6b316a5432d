"""Intervals and tests, against scipy and statsmodels and in simulation."""

import random
from collections import Counter
from math import sqrt
from operator import attrgetter

import numpy as np
import pytest
from msgspec.structs import replace

from cseval import Question, load_questions
from cseval.analysis.comparison import compare_results
from cseval.metrics.accuracy import _compute_slices, compute_scores, compute_slice_scores
from cseval.metrics.distributions import (
    Z,
    compute_sign_p_value,
    compute_t_critical,
    compute_t_p_value,
)
from cseval.metrics.paired_tests import compute_gap, compute_gaps
from tests.support.clustered_results import (
    ResultSimulator,
    SimulationConfig,
    compute_cluster_interval,
    make_result,
)

TEMPLATE = Question(id="", type="true_false", language="en", question="?", answer=True)


def make_pairs(outcomes, get_tags=lambda number: {}):
    questions = (
        replace(TEMPLATE, id=str(number), **get_tags(number)) for number in range(len(outcomes))
    )
    return [
        (make_result(q, a), make_result(q, b))
        for q, (a, b) in zip(questions, outcomes, strict=True)
    ]


def make_outcomes(kept, gained, lost, missed):
    return [(1, 1)] * kept + [(0, 1)] * gained + [(1, 0)] * lost + [(0, 0)] * missed


def fit_clustered_mean(values, size):
    from statsmodels.regression.linear_model import OLS

    groups = np.arange(len(values)) // size
    model = OLS(np.array(values, float), np.ones(len(values)))
    return model.fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)


def test_the_distributions_agree_with_scipy():
    from scipy import stats

    rng = random.Random(1)
    for _ in range(200):
        degrees_of_freedom, t = 10 ** rng.uniform(0, 6), rng.choice([0, rng.uniform(-9, 9)])
        assert compute_t_p_value(t, degrees_of_freedom) == pytest.approx(
            2 * stats.t.sf(abs(t), degrees_of_freedom), rel=1e-6
        )
        assert compute_t_critical(degrees_of_freedom) == pytest.approx(
            stats.t.isf(0.025, degrees_of_freedom), abs=1e-5
        )
        trials = round(10 ** rng.uniform(0, 5))
        successes = min(trials, max(0, round(rng.gauss(trials / 2, sqrt(trials)))))
        expected = stats.binomtest(successes, trials).pvalue
        assert compute_sign_p_value(successes, trials - successes) == pytest.approx(
            expected, rel=1e-6
        )


@pytest.mark.parametrize("counts", [(50, 30, 12, 8), (9, 4, 0, 2), (0, 0, 25, 0), (7, 0, 0, 3)])
def test_independent_questions_get_mcnemars_exact_test(counts):
    from statsmodels.stats.contingency_tables import mcnemar

    kept, gained, lost, missed = counts
    gap = compute_gap(make_pairs(make_outcomes(*counts)))
    assert gap.p_value == pytest.approx(mcnemar([[kept, lost], [gained, missed]]).pvalue)
    assert gap.difference == pytest.approx(gap.second - gap.first, abs=0.011)
    assert gap.significant == (not gap.interval[0] <= 0 <= gap.interval[1])


def test_the_ends_of_a_gaps_interval_are_where_the_score_test_rejects():
    from scipy import optimize, stats

    gained, lost, size = 30, 12, 100
    for end, side in zip(
        compute_gap(make_pairs(make_outcomes(50, 30, 12, 8))).interval, (Z, -Z), strict=True
    ):
        true = end / 100
        losses = optimize.minimize_scalar(
            lambda p: -stats.multinomial.logpmf([30, 12, 58], 100, [p + true, p, 1 - 2 * p - true]),
            bounds=(0, (1 - true) / 2),
        ).x
        standard_error = sqrt(size * (2 * losses + true - true**2))
        assert (gained - lost - size * true) / standard_error == pytest.approx(side, abs=0.005)


@pytest.mark.parametrize(("families", "size"), [(12, 30), (60, 10), (500, 2)])
def test_families_get_the_cluster_robust_error_of_statsmodels(families, size):
    from scipy import stats
    from statsmodels.stats.proportion import proportion_confint

    rng = np.random.default_rng(2)
    first, second = rng.random((2, families, size)) < rng.beta(3, 2, (2, families, 1))
    fit, proportion = fit_clustered_mean(first.ravel(), size), first.mean()
    effective_size = (
        proportion * (1 - proportion) * (Z / stats.t.isf(0.025, families - 1) / fit.bse[0]) ** 2
    )
    expected = proportion_confint(proportion * effective_size, effective_size, method="wilson")
    assert compute_cluster_interval([(row.sum(), size) for row in first]) == pytest.approx(
        expected, abs=1e-5
    )

    outcomes = list(zip(first.ravel(), second.ravel(), strict=True))
    gap = compute_gap(make_pairs(outcomes, lambda number: {"family": str(number // size)}))
    low, high = 100 * fit_clustered_mean(second.ravel() * 1 - first.ravel(), size).conf_int()[0]
    assert gap.interval == pytest.approx((low, high), abs=0.03 * (high - low))


def test_categories_are_corrected_as_holm_does():
    from statsmodels.stats.multitest import multipletests

    outcomes = [
        outcome for lost in (20, 12, 11, 3, 2) for outcome in make_outcomes(30 - lost, 2, lost, 8)
    ]
    gaps = compute_gaps(
        make_pairs(outcomes, lambda n: {"category": str(n // 40)}), attrgetter("category")
    )[1].values()
    rejected, adjusted, *_ = multipletests([gap.p_value for gap in gaps], method="holm")
    assert [gap.adjusted_p for gap in gaps] == pytest.approx(adjusted)
    assert [gap.significant for gap in gaps] == list(rejected)
    assert sum(rejected) < sum(gap.p_value < 0.05 for gap in gaps)


@pytest.mark.parametrize("origin", [None, "generated"])
@pytest.mark.parametrize(("families", "noise"), [(1, 0), (1, 30), (3, 30), (5, 0)])
def test_changed_family_counts_as_one_observation(origin, families, noise):
    outcomes = make_outcomes(0, 0, 50 * families, 0) + make_outcomes(2000, noise, noise, 1000)
    assert compute_gap(make_pairs(outcomes)).dropped

    def get_tags(number):
        return {"family": str(number // 50), "origin": origin} if number < 50 * families else {}

    assert not compute_gap(make_pairs(outcomes, get_tags)).significant


def test_random_cluster_sizes_give_consistent_statistics():
    rng = random.Random(4)
    for _ in range(400):
        sizes = [rng.choice([1, 1, 2, 3, 40]) for _ in range(rng.choice([1, 2, 3, 20]))]
        families = [str(number) for number, size in enumerate(sizes) for _ in range(size)]
        skills = [rng.choice([0, 0.5, 1]) for _ in "ab"]
        outcomes = [[rng.random() < skill for skill in skills] for _ in families]
        origin = rng.choice([None, "generated"])
        pairs = make_pairs(
            outcomes,
            lambda n: {"family": families[n], "origin": origin, "category": rng.choice("xy")},
        )
        overall, categories = compute_gaps(pairs, attrgetter("category"))
        for gap in (overall, *categories.values()):
            assert -100 <= gap.interval[0] <= gap.difference <= gap.interval[1] <= 100
            assert gap.p_value >= 0.05 or gap.interval[0] * gap.interval[1] >= 0
            assert 0 <= gap.p_value <= gap.adjusted_p <= 1
        mirrored = compute_gap([pair[::-1] for pair in pairs])
        assert mirrored.p_value == pytest.approx(overall.p_value)
        assert mirrored.interval[0] == pytest.approx(-overall.interval[1], abs=0.011)
        scores = compute_scores([first for first, _ in pairs])
        for score in (scores, *scores.categories.values()):
            assert 0 <= score.interval[0] <= score.accuracy <= score.interval[1] <= 100


def test_chance_is_what_blind_guessing_scores():
    four = {"options": tuple("wxyz"), "answer": "A"}
    kinds = [{"type": "single", **four}, {"type": "multiple", **four}, {}, {"type": "subjective"}]
    results = [make_result(replace(TEMPLATE, **kind), False) for kind in [*kinds, {"answer": None}]]
    assert compute_scores(results).chance == round(100 * (1 / 4 + 1 / 15 + 1 / 2 + 0) / 4, 2)
    assert compute_scores(results[-1:]).chance is None


def test_intervals_on_core_cover_the_truth():
    simulator = ResultSimulator(load_questions("core"), SimulationConfig(harder=0.7))
    truth, covered = simulator.get_expected_scores(0.7).mean(), Counter()
    fields = ("category", "subcategory")
    for _ in range(100):
        results = simulator.simulate_results(0.7)[0]
        # Every subcategory has the same mix, and so the same true score.
        for field, scores in zip(fields, _compute_slices(results, fields)[1], strict=True):
            for score in scores.values():
                covered[field, score.interval[0] <= truth <= score.interval[1]] += 1
    assert 0.93 <= covered["category", True] / 1100 <= 0.97
    assert 0.93 <= covered["subcategory", True] / 4200 <= 0.97


def test_interval_for_one_category_allows_for_an_unseen_failed_generator():
    questions = [question for question in load_questions("core") if question.category == "data"]
    simulator = ResultSimulator(questions, SimulationConfig(collapse=0.05))
    truth = simulator.get_expected_scores(0.9).mean()
    samples = (simulator.simulate_results(0.9)[0] for _ in range(400))
    scores = [compute_slice_scores(results, "category")["data"] for results in samples]
    assert np.mean([score.interval[0] <= truth <= score.interval[1] for score in scores]) >= 0.93


def test_regression_check_passes_equal_models_and_fails_a_category_drop():
    categories = ("ai", "continuity", "cryptography", "system")
    simulator = ResultSimulator(
        [q for q in load_questions("core") if q.category in categories], SimulationConfig()
    )
    comparisons = [compare_results(*simulator.simulate_results(0.7, 0.7)) for _ in range(400)]
    assert sum(item.dropped for item in comparisons) <= 20
    gaps = [gap for item in comparisons for gap in item.categories.values()]
    assert 0.93 <= np.mean([gap.interval[0] <= 0 <= gap.interval[1] for gap in gaps]) <= 0.97

    base, tuned, damaged = simulator.simulate_results(0.7, 0.7, 0.2)
    tuned = [d if d.question.category == "ai" else t for t, d in zip(tuned, damaged, strict=True)]
    comparison = compare_results(base, tuned)
    assert [name for name, gap in comparison.categories.items() if gap.dropped] == ["ai"]


def test_regression_is_detected_in_a_single_subcategory():
    simulator = ResultSimulator(
        [q for q in load_questions("core") if q.subcategory == "mfa"], SimulationConfig()
    )
    assert (
        sum(compare_results(*simulator.simulate_results(0.9, 0.1)).dropped for _ in range(20)) >= 15
    )
