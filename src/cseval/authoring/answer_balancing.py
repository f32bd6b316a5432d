"""Shuffle options so that correct answers are evenly distributed. Models favor A and B."""

import random
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from cseval.core.option_permutation import (
    count_permutable_options,
    permute_options,
    remap_option_letters,
)
from cseval.core.question import Question

# Unseeded: anyone who could reproduce the shuffles would know the answers.
_RNG = random.SystemRandom()


class AnswerBalancer:
    def __init__(self, existing_questions: Iterable[Question]) -> None:
        self._counts = Counter(
            _get_count_key(question) for question in existing_questions if question.options
        )

    def shuffle_options(self, question: Question) -> Question:
        if count := count_permutable_options(question):
            order = _RNG.sample(range(count), count)
            rotations = [order[rotation:] + order[:rotation] for rotation in range(count)]
            order = min(
                rotations,
                key=lambda rotation: self._counts[
                    _get_count_key(permute_options(question, rotation))
                ],
            )
            explanation = question.explanation and remap_option_letters(question.explanation, order)
            question = replace(permute_options(question, order), explanation=explanation)
        return question

    def record_answer(self, question: Question) -> None:
        if question.options:
            self._counts[_get_count_key(question)] += 1


def _get_count_key(question: Question) -> tuple[str, int, str]:
    return question.language, len(question.options), str(question.answer)
