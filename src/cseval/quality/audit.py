"""Check a data set for coverage gaps, validation errors, duplicates and answer leakage."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from cseval.core.prompt_templates import render_prompt
from cseval.core.question import Question
from cseval.core.taxonomy import SUBCATEGORIES
from cseval.datasets import Data, load_questions
from cseval.quality.near_duplicates import NearDuplicate, find_near_duplicates
from cseval.quality.shortcut_baselines import ShortcutBaselines, compute_baselines
from cseval.quality.validators import FATAL_RULES, validate_question

_TAGS = ("category", "subcategory", "type", "language", "level", "difficulty", "skill", "scenario")


class Audit(Struct):
    questions: int
    keyed: int
    # For each tag, how many questions have each value.
    coverage: dict[str, dict[str, int]]
    missing_subcategories: list[str]
    # Rows that can't be read or whose key is broken, and questions with invalid options.
    malformed: list[str]
    # Questions that can be asked, but that the pipeline's gates would reject, by gate.
    flagged: dict[str, list[str]]
    exact_duplicates: list[NearDuplicate]
    near_duplicates: list[NearDuplicate]
    # Near duplicates in the sets given as `against`, by the name of the set.
    overlap: dict[str, list[NearDuplicate]]
    # By language.
    guessing: dict[str, ShortcutBaselines]


def audit(data: Data = "core", against: Sequence[Data] = (), *, seed: int = 0) -> Audit:
    malformed: list[str] = []
    questions = load_questions(data, seed=seed, on_fault=malformed.append)
    flagged: dict[str, list[str]] = {}
    for question in questions:
        for issue in validate_question(question):
            lines = malformed if issue.gate in FATAL_RULES else flagged.setdefault(issue.gate, [])
            lines.append(f"{question.id}: {issue.reason}")
    first_by_prompt: dict[str, Question] = {}
    originals = [
        first_by_prompt.setdefault(render_prompt(question), question) for question in questions
    ]
    exact = [
        NearDuplicate(question.id, first.id, 1.0)
        for question, first in zip(questions, originals, strict=True)
        if question is not first
    ]
    others = (load_questions(other, on_fault=lambda _: None) for other in against)
    near, *overlaps = find_near_duplicates(
        questions, *others, repeats={duplicate.id for duplicate in exact}
    )
    coverage = {
        tag: dict(sorted(Counter(filter(None, (getattr(q, tag) for q in questions))).items()))
        for tag in _TAGS
    }
    return Audit(
        questions=len(questions),
        keyed=sum(question.is_keyed for question in questions),
        coverage=coverage,
        missing_subcategories=[
            slug for slug in SUBCATEGORIES if slug not in coverage["subcategory"]
        ],
        malformed=malformed,
        flagged=flagged,
        exact_duplicates=exact,
        near_duplicates=near,
        overlap={
            _get_set_label(against[n], n + 1): duplicates for n, duplicates in enumerate(overlaps)
        },
        guessing={
            language: compute_baselines([q for q in questions if q.language == language])
            for language in coverage["language"]
        },
    )


def _get_set_label(data: Data, number: int) -> str:
    return f"set {number}" if isinstance(data, list | tuple) else str(data)
