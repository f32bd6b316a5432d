"""What can be scored on a set of questions without reading them."""

import math
import random
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from cseval.core.question import Question
from cseval.utils.text import split_words

_FOLDS = 5
_MIN_TRAINING_QUESTIONS = 50
_EPOCHS = 3
_LEARNING_RATE = 0.1
# Keeps a feature's first updates small, so that a rare feature gets a small weight.
_INITIAL_ACCUMULATOR = 1.0

# Each option's features, and the key's position.
_Example = tuple[list[list[int]], int]


class ShortcutBaselines(Struct):
    """Percentages. None where there are no such questions, or too few to learn from."""

    single_choice: int
    chance: float | None
    letters: dict[str, float]
    longest_option: float | None
    shortest_option: float | None
    options_only_classifier: float | None
    true_share: float | None
    commonest_multiple_key: float | None


def compute_baselines(questions: Sequence[Question]) -> ShortcutBaselines:
    keyed = [question for question in questions if question.answer is not None]
    singles = [question for question in keyed if question.type == "single"]
    letters = Counter(str(question.answer) for question in singles)
    sets = Counter(str(question.answer) for question in keyed if question.type == "multiple")
    return ShortcutBaselines(
        single_choice=len(singles),
        chance=_compute_percentage([1 / len(question.options) for question in singles]),
        letters={name: round(100 * letters[name] / len(singles), 1) for name in sorted(letters)},
        longest_option=_compute_percentage(
            [score_length_guess(question, max) for question in singles]
        ),
        shortest_option=_compute_percentage(
            [score_length_guess(question, min) for question in singles]
        ),
        options_only_classifier=_cross_validate_classifier(singles),
        true_share=_compute_percentage([q.answer is True for q in keyed if q.type == "true_false"]),
        commonest_multiple_key=round(100 * max(sets.values()) / sets.total(), 1) if sets else None,
    )


def _compute_percentage(values: Sequence[float]) -> float | None:
    return round(100 * sum(values) / len(values), 1) if values else None


def _get_answer_index(question: Question) -> int:
    return question.letters.index(str(question.answer))


def score_length_guess(question: Question, pick: Callable[[list[int]], int]) -> float:
    """The chance of being right, with a tie broken at random."""
    sizes = [len(option) for option in question.options]
    return (sizes[_get_answer_index(question)] == pick(sizes)) / sizes.count(pick(sizes))


def _extract_features(options: tuple[str, ...]) -> Iterator[set[str]]:
    """An option's words, its rank by length, and its rank by similarity to the other options."""
    tokens = [split_words(option) for option in options]
    bags = [set(item) for item in tokens]
    sizes = [float(len(option)) for option in options]
    similarities = [round(sum(len(a & b) / (len(a | b) or 1) for b in bags), 6) for a in bags]
    for position, bag in enumerate(bags):
        ranks = {
            f"#{name} {sum(v > values[position] for v in values)} {values.count(values[position])}"
            for name, values in (("size", sizes), ("likeness", similarities))
        }
        yield bag | {" ".join(pair) for pair in pairwise(tokens[position])} | ranks


def _cross_validate_classifier(questions: list[Question]) -> float | None:
    """Cross-validated accuracy of a softmax model that is shown the options and nothing else."""
    if len(questions) < _MIN_TRAINING_QUESTIONS:
        return None
    features = [list(_extract_features(question.options)) for question in questions]
    # A feature that only one question has can't carry over to another.
    document_frequencies = Counter(
        feature for options in features for feature in set().union(*options)
    )
    columns = {
        name: n
        for n, name in enumerate(
            sorted(f for f in document_frequencies if document_frequencies[f] > 1)
        )
    }
    folds: list[list[_Example]] = [[] for _ in range(_FOLDS)]
    for question, options in zip(questions, features, strict=True):
        # Nor does one that all of a question's options have tell them apart.
        common = set.intersection(*options)
        rows = [
            sorted(columns[f] for f in option_features - common if f in columns)
            for option_features in options
        ]
        fold = zlib.crc32((question.family or question.id).encode()) % _FOLDS
        folds[fold].append((rows, _get_answer_index(question)))
    credit = []
    for test_fold in folds:
        weights = _train_classifier(
            [item for f in folds if f is not test_fold for item in f], len(columns)
        )
        for rows, key in test_fold:
            scores = [round(score, 9) for score in _compute_logits(weights, rows)]
            credit.append((scores[key] == max(scores)) / scores.count(max(scores)))
    return _compute_percentage(credit)


def _compute_logits(weights: list[float], rows: list[list[int]]) -> list[float]:
    return [sum(map(weights.__getitem__, row)) for row in rows]


def _train_classifier(examples: list[_Example], feature_count: int) -> list[float]:
    """AdaGrad on the log loss, a question at a time. Stopping early is what keeps weights small."""
    weights, accumulators, rng = (
        [0.0] * feature_count,
        [_INITIAL_ACCUMULATOR] * feature_count,
        random.Random(0),
    )
    for _ in range(_EPOCHS):
        for rows, key in rng.sample(examples, len(examples)):
            scores = _compute_logits(weights, rows)
            odds = [math.exp(score - max(scores)) for score in scores]
            for position, row in enumerate(rows):
                gradient = odds[position] / sum(odds) - (position == key)
                step, square = _LEARNING_RATE * gradient, gradient * gradient
                for column in row:
                    accumulators[column] = accumulated = accumulators[column] + square
                    weights[column] -= step / math.sqrt(accumulated)
    return weights
