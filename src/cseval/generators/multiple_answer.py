"""Build a multiple-answer question from evaluated cases."""

from collections.abc import Hashable, Iterable
from random import Random
from typing import NamedTuple

from cseval.generators.bilingual_text import format_labeled_sentence, join_sentences
from cseval.generators.types import BilingualText, MultipleAnswer, ResampleError


class Case(NamedTuple):
    label: str
    is_correct: bool
    reason: BilingualText
    # Identifies the rules exercised, for cases that are equivalent despite different labels.
    decision_path: Hashable = None


def sample_four_cases(rng: Random, pool: Iterable[Case]) -> list[Case]:
    """Sample four cases from the finite `pool`, distinct by `decision_path` or else `label`.

    The number of correct cases is sampled first, so that targets are uniformly distributed.
    """
    correct_count = rng.randrange(1, 16).bit_count()
    remaining_counts = {True: correct_count, False: 4 - correct_count}
    selected: dict[Hashable, Case] = {}
    for case in pool:
        decision_path = case.label if case.decision_path is None else case.decision_path
        if remaining_counts[case.is_correct] and decision_path not in selected:
            remaining_counts[case.is_correct] -= 1
            selected[decision_path] = case
        if len(selected) == 4:
            # Shuffle, since cases of the rarer class tend to be selected last.
            return rng.sample(list(selected.values()), 4)
    raise ResampleError


def build_answer(cases: Iterable[Case]) -> MultipleAnswer:
    return MultipleAnswer([(case.label, case.is_correct) for case in cases])


def explain_cases(cases: Iterable[Case]) -> BilingualText:
    """One sentence for each case. Each `reason` must have no final period."""
    return join_sentences(format_labeled_sentence(case.label, case.reason) for case in cases)
