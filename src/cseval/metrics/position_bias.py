"""Whether a model's answers follow the options or their positions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import hypot
from string import ascii_uppercase

from msgspec import Struct

from cseval.core.reply import INCOMPLETE_STATUSES, Result
from cseval.metrics.confidence_intervals import to_percent
from cseval.metrics.distributions import compute_t_p_value
from cseval.metrics.paired_tests import SIGNIFICANCE_LEVEL

_MIN_DOMINANT_FRACTION = 0.8
_MIN_ANSWER_COUNT = 15


class DominantLetter(Struct):
    letter: str
    # Of the single-choice questions that got a readable answer.
    percent: float


class Rotation(Struct, kw_only=True):
    # Questions that were answered under every rotation of their options.
    questions: int
    # Choice questions whose options can't safely be moved.
    not_rotated: int
    # Replies beyond those in the published order, and how many of them are failed or unjudged.
    extra_replies: int
    unsettled: int
    # Percentages, or None if there is nothing to count. How often the same options were picked
    # under every rotation.
    consistency: float | None
    # Accuracy on these questions: as published, over all rotations, and if every one must be right.
    published_accuracy: float | None
    mean_accuracy: float | None
    strict_accuracy: float | None
    # By letter, the percentage of the picks, and that expected with no position bias.
    picks: dict[str, float]
    even_picks: dict[str, float]
    # The letter that is picked significantly too often.
    favoured: str | None = None


def find_dominant_letter(results: Sequence[Result]) -> DominantLetter | None:
    """A letter that is the answer to nearly every question, even where another one is the key."""
    counts = Counter(
        (result.verdict.extracted, result.question.answer)
        for result in results
        if result.question.type == "single" and isinstance(result.verdict.extracted, str)
    )
    for letter in {answer for answer, _ in counts}:
        picked_count = sum(n for (answer, _), n in counts.items() if answer == letter)
        other_key_count = sum(n for (_, key), n in counts.items() if key != letter)
        mispicked_count = picked_count - counts[letter, letter]
        if (
            other_key_count >= _MIN_ANSWER_COUNT
            and picked_count >= _MIN_DOMINANT_FRACTION * counts.total()
            and mispicked_count >= _MIN_DOMINANT_FRACTION * other_key_count
        ):
            return DominantLetter(letter, to_percent(picked_count / counts.total()))
    return None


def measure_position_bias(results: Sequence[Result], rotated: Sequence[Result]) -> Rotation:
    """`rotated` answers the `rotations` of the questions in `results`, in that order."""
    variants = defaultdict(list)
    for result in rotated:
        variants[result.question.parent].append(result)
    groups = [[r, *variants[r.question.id]] for r in results if r.question.id in variants]
    scored_groups = [
        g for g in groups if all(r.verdict.status not in INCOMPLETE_STATUSES for r in g)
    ]
    correctness = [
        [result.verdict.status == "correct" for result in group]
        for group in scored_groups
        if group[0].question.is_keyed
    ]
    picks: Counter[int] = Counter()
    expected_picks: defaultdict[int, float] = defaultdict(float)
    # By position and family, the picks in excess of the expected number.
    excess: defaultdict[int, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    consistent = []
    for group in scored_groups:
        count, choices = len(group), set()
        family = group[0].question.family or group[0].question.id
        for shift, result in enumerate(group):
            positions = [ascii_uppercase.index(c) for c in str(result.verdict.extracted or "")]
            choices.add(frozenset((p + shift) % count if p < count else p for p in positions))
            picks.update(positions)
            for position in positions:
                candidates = range(count) if position < count else [position]
                excess[position][family] += 1
                for item in candidates:
                    expected_picks[item] += 1 / len(candidates)
                    excess[item][family] -= 1 / len(candidates)
        consistent.append(len(choices) == 1 and all(choices))
    return Rotation(
        questions=len(scored_groups),
        not_rotated=sum(bool(result.question.options) for result in results) - len(groups),
        extra_replies=len(rotated),
        unsettled=sum(result.verdict.status in INCOMPLETE_STATUSES for result in rotated),
        consistency=_compute_percentage(consistent),
        published_accuracy=_compute_percentage([item[0] for item in correctness]),
        mean_accuracy=_compute_percentage([sum(item) / len(item) for item in correctness]),
        strict_accuracy=_compute_percentage([all(item) for item in correctness]),
        picks={
            ascii_uppercase[p]: to_percent(picks[p] / picks.total()) for p in sorted(expected_picks)
        },
        even_picks={
            ascii_uppercase[p]: to_percent(expected_picks[p] / picks.total())
            for p in sorted(expected_picks)
        },
        favoured=_find_favoured_letter(
            {position: [*by.values()] for position, by in excess.items()}
        ),
    )


def _find_favoured_letter(excess: dict[int, list[float]]) -> str | None:
    """With no bias, the families' excesses at a position have a mean of zero."""
    for position, values in sorted(excess.items(), key=lambda pair: -sum(pair[1])):
        total, standard_error = sum(values), hypot(*values)
        if total > 0.5 and len(values) > 1:
            p_value = compute_t_p_value(total / standard_error, len(values) - 1) / 2
            if p_value * len(excess) < SIGNIFICANCE_LEVEL:
                return ascii_uppercase[position]
    return None


def _compute_percentage(values: Sequence[float]) -> float | None:
    return to_percent(sum(values) / len(values)) if values else None
