"""Sampling of the four options of a multiple-answer question."""

from collections import Counter
from random import Random

import pytest

from cseval.generators.multiple_answer import Case, sample_four_cases
from cseval.generators.types import BilingualText, ResampleError

REASON = BilingualText("allowed", "放行")


def test_targets_are_uniform_when_correct_cases_are_rare():
    pool = [Case(str(number), number >= 36, REASON) for number in range(40)]
    rng = Random(0)
    target_counts = Counter(
        tuple(case.is_correct for case in sample_four_cases(rng, pool)) for _ in range(3000)
    )
    assert len(target_counts) == 15 and (False,) * 4 not in target_counts
    assert all(150 < count < 250 for count in target_counts.values())


@pytest.mark.parametrize(
    "pool",
    [
        [Case(str(number % 3), number % 2 == 0, REASON) for number in range(40)],
        [
            Case(str(number), number % 2 == 0, REASON, decision_path=number % 3)
            for number in range(40)
        ],
    ],
    ids=["labels", "routes"],
)
def test_three_distinct_cases_raise_resample_error(pool):
    for seed in range(20):
        with pytest.raises(ResampleError):
            sample_four_cases(Random(seed), pool)
