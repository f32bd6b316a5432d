"""Divide a set's keyed questions into a feedback split and a holdout split."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from random import SystemRandom
from typing import NamedTuple

from cseval.core.question import Question
from cseval.leaderboard.hosted_questions import HostedQuestions
from cseval.leaderboard.leakage import get_text_key

FEEDBACK_FRACTION = 1 / 3
# A set is related to another whose holdout has this fraction of its questions.
_MIN_SHARED_FRACTION = 0.05

# The indexes of questions that must be in the same split.
type _Group = list[int]


class SetSplit(NamedTuple):
    mask: bytes | None
    # The names of the sets whose holdout overlaps this one.
    related_sets: list[str]
    warnings: list[str]


def split_set(
    questions: Sequence[Question], other_sets: Mapping[str, HostedQuestions], *, holdout: bool
) -> SetSplit:
    """Split `questions`, if `holdout`, consistently with the board's `other_sets`."""
    text_keys = set(map(get_text_key, questions))
    earlier: dict[Hashable, bool] = {}
    related_sets, warnings = [], []
    for name, other in other_sets.items():
        other_mask = other.holdout.mask if other.holdout else bytes(len(other.questions))
        pairs = zip(map(get_text_key, other.questions), other_mask, strict=True)
        shared = {key: bool(is_held_out) for key, is_held_out in pairs if key in text_keys}
        if shared and holdout != bool(other.holdout):
            warnings.append(
                f"{len(shared):,} of its questions are also in {name}. Uploads to the set that "
                "has no holdout can probe the other's."
            )
        elif holdout and other.holdout:
            earlier |= {key: earlier.get(key, True) and value for key, value in shared.items()}
            if sum(shared.values()) >= _MIN_SHARED_FRACTION * len(questions):
                related_sets.append(name)
    mask = select_holdout(questions, earlier) if holdout else None
    if holdout and not mask:
        warnings.append(
            "It gets no holdout, so uploads can probe its ranking: its keyed questions are one "
            "family, or are feedback questions of another set. Add other questions."
        )
    return SetSplit(mask, related_sets, warnings)


def select_holdout(questions: Sequence[Question], earlier: Mapping[Hashable, bool]) -> bytes | None:
    """A byte for each question, 1 if it is held out. None if the holdout would be empty.

    `earlier` says, by text key, whether the board's other sets hold a question out. Such a
    question keeps its split, so that feedback on one version cannot reach another's holdout.
    """
    groups = _group_related(questions)
    SystemRandom().shuffle(groups)
    # The sort is stable, so the order within a stratum stays random.
    groups.sort(key=lambda group: _get_stratum(questions[group[0]]))
    is_held_out: dict[int, bool] = {}
    for number, group in enumerate(groups):
        keys = {get_text_key(questions[index]) for index in group}
        if inherited := [earlier[key] for key in keys if key in earlier]:
            is_held_out[number] = all(inherited)
    strata = [_get_stratum(questions[group[0]]) for group in groups]
    for depth in (2, 1):
        _cover_both_splits([stratum[:depth] for stratum in strata], is_held_out)

    # Systematic sampling: each group goes where it keeps the running fraction nearest the target.
    mask, feedback_deficit = bytearray(len(questions)), 0.0
    for number, group in enumerate(groups):
        feedback_deficit += FEEDBACK_FRACTION * len(group)
        if is_held_out.setdefault(number, feedback_deficit < len(group) / 2):
            for index in group:
                mask[index] = 1
        else:
            feedback_deficit -= len(group)
    if groups and all(is_held_out.values()):  # an entry needs a feedback score
        for index in min(groups, key=len):
            mask[index] = 0
    return bytes(mask) if any(mask) else None


def _get_stratum(question: Question) -> tuple[str, ...]:
    return question.category or "", question.subcategory or "", question.language, question.type


def _cover_both_splits(strata: list[tuple[str, ...]], is_held_out: dict[int, bool]) -> None:
    """Put each stratum that has two groups or more in both splits."""
    members = defaultdict(list)
    for number, stratum in enumerate(strata):
        members[stratum].append(number)
    for numbers in members.values():
        assigned = Counter(map(is_held_out.get, numbers))
        missing = [value for value in (False, True) if not assigned[value]]
        if assigned[None] >= len(missing):
            unassigned = [number for number in numbers if number not in is_held_out]
            is_held_out |= zip(
                SystemRandom().sample(unassigned, len(missing)), missing, strict=True
            )


def _group_related(questions: Sequence[Question]) -> list[_Group]:
    """Union-find over the keyed questions that share a family or their text."""
    parents = list(range(len(questions)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first_indexes: dict[Hashable, int] = {}
    for index, question in enumerate(questions):
        for key in filter(None, (question.family, get_text_key(question))):
            parents[find_root(index)] = find_root(first_indexes.setdefault(key, index))
    groups = defaultdict(list)
    for index, question in enumerate(questions):
        if question.answer is not None:
            groups[find_root(index)].append(index)
    return list(groups.values())
