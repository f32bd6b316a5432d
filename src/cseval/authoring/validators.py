"""Validation rules ("gates") that a draft must pass before review."""

import re
from collections.abc import Iterable, Iterator, Sequence

from cseval.authoring.draft_requests import REWRITES
from cseval.authoring.records import Draft
from cseval.authoring.solution_check import check_solution
from cseval.core.question import Question
from cseval.quality.near_duplicates import MinHashIndex, NearDuplicate, find_duplicate_among
from cseval.quality.validators import (
    ValidationIssue,
    contains_phrase,
    get_extraction_values,
    validate_question,
)
from cseval.utils.text import clip_text, split_words

_MIN_QUOTE_WORDS = 4  # words, or Chinese characters
# These add to a question, or change only its options.
_STEM_PRESERVING_STRATEGIES = ("options", "background", "distraction")
_ELLIPSIS = re.compile(r"\[?(?:\.{3}|…+)\]?")
_SOURCE_REFERENCE = re.compile(
    r"\b(?:(?:according to|based on|(?:mentioned|described|stated|given|listed) in) the "
    r"(?:given |provided |above )?(?:source|passage|text|document|excerpt)"
    r"|the (?:source|passage|excerpt) (?:says|states|mentions|describes|recommends))"
    r"(?! (?:code|address|IP|port))\b"
    r"|(?:根据|依据|按照)(?:上述|以上|该|所给的?)?(?:资料|材料|原文|文中|短文|文档)"
    r"|(?:资料|材料|原文|文)中(?:提到|所述|指出)",
    re.I,
)

NormalizedText = tuple[tuple[str, ...], frozenset[tuple[str, ...]]]


def check_question(question: Question) -> list[ValidationIssue]:
    """The rules that need only the question. A reviewer may override non-fatal ones."""
    if question.answer is None:
        return [ValidationIssue("bad_key", "it has no key.", "没有答案。")]
    return check_solution(question) + validate_question(question)


def check_edit(
    draft: Draft, question: Question, others: Sequence[Question]
) -> list[ValidationIssue]:
    """Every rule except those on the model's quote. `others` may be its duplicates."""
    issues = [*check_question(question), *_check_self_contained(draft.parent, question)]
    # Within a family, only an exact repeat counts.
    same_family = (other for other in others if other.family == question.family)
    duplicate_id = next(
        (
            other.id
            for other in same_family
            if _normalize_question(other) == _normalize_question(question)
        ),
        None,
    )
    return [
        *issues,
        *_check_duplication(draft, question, duplicate_id, find_duplicate_among(question, others)),
    ]


class DraftValidator:
    """Applies every rule, including those that need the source and existing questions."""

    def __init__(self, existing_questions: Iterable[Question]) -> None:
        self._index = MinHashIndex()
        self._ids_by_text: dict[NormalizedText, str] = {}
        for question in existing_questions:
            self._index_question(question)

    def validate_draft(self, draft: Draft, question: Question) -> list[ValidationIssue]:
        """Returns the issues. A valid draft is indexed, so that its duplicates are rejected."""
        duplicate_id, near_duplicate = (
            self._ids_by_text.get(_normalize_question(question)),
            self._index.find_duplicate(question),
        )
        issues = [
            *check_question(question),
            *_check_self_contained(draft.parent, question),
            *_check_source_support(draft, question),
            *_check_duplication(draft, question, duplicate_id, near_duplicate),
        ]
        if not issues:
            self._index_question(question)
        return issues

    def _index_question(self, question: Question) -> None:
        self._index.add(question)
        self._ids_by_text.setdefault(_normalize_question(question), question.id)


def _normalize_question(question: Question) -> NormalizedText:
    options = frozenset(tuple(split_words(option)) for option in question.options)
    return tuple(split_words(question.question)), options


def create_duplicate_issue(duplicate_id: str) -> ValidationIssue:
    return ValidationIssue(
        "duplicate", f"it repeats {duplicate_id}.", f"与 {duplicate_id} 完全相同。"
    )


def _check_duplication(
    draft: Draft, question: Question, duplicate_id: str | None, near_duplicate: NearDuplicate | None
) -> Iterator[ValidationIssue]:
    if draft.parent and (reasons := _describe_unchanged(draft.strategy, draft.parent, question)):
        yield ValidationIssue("unchanged", *reasons)
    elif duplicate_id:
        yield create_duplicate_issue(duplicate_id)
    elif near_duplicate:
        similarity, name = f"{near_duplicate.similarity:.0%}", near_duplicate.twin
        yield ValidationIssue(
            "duplicate", f"it is {similarity} like {name}.", f"与 {name} 有 {similarity} 相同。"
        )


def _describe_unchanged(
    strategy: str, parent: Question, question: Question
) -> tuple[str, str] | None:
    (old_stem, old_options), (stem, options) = (
        _normalize_question(parent),
        _normalize_question(question),
    )
    if (stem, options) == (old_stem, old_options):
        return "it is its parent again.", "与原题完全相同。"
    if strategy == "options" and options == old_options:
        return "its options are its parent's.", "选项与原题相同。"
    may_keep_stem = strategy not in REWRITES or (strategy == "options" and stem == old_stem)
    if not may_keep_stem and contains_phrase(parent.question, question.question):
        return "its stem is its parent's, or a piece of it.", "题干与原题相同，或只是其中一段。"
    must_reword = strategy in REWRITES and strategy not in _STEM_PRESERVING_STRATEGIES
    if must_reword and contains_phrase(question.question, parent.question):
        return "its stem only adds to its parent's.", "题干只是在原题上添加了文字。"
    return None


def _check_self_contained(parent: Question | None, question: Question) -> Iterator[ValidationIssue]:
    stem, parent_stem = question.question, parent.question if parent else ""
    # A rewrite may paraphrase a log, but not in fewer than `min_stem_chars`.
    code_chars = sum(map(len, parent_stem.split("```")[1::2]))
    min_stem_chars = max(len(parent_stem) / 2, len(parent_stem) - code_chars * 3 / 4)
    has_lost_code = code_chars and "```" not in stem and len(stem) < min_stem_chars
    if has_lost_code and question.strategy in REWRITES:
        yield ValidationIssue(
            "needs_source", "it has lost its parent's code or log.", "缺少原题的代码或日志。"
        )
    if question.type == "extraction":
        # Where the parent's values have to be decoded or worked out, so do its rewrite's.
        if (missing := _find_missing_values(question)) and not (
            parent and _find_missing_values(parent)
        ):
            value = clip_text(missing[0])
            yield _create_unsupported_issue(
                f"the text to extract from lacks {value!r}.", f"题中没有“{value}”。"
            )
    elif "```" not in stem and (match := _SOURCE_REFERENCE.search(stem)):
        yield ValidationIssue(
            "needs_source",
            f"it says {match[0]!r}, which the candidate won't see.",
            f"题干写有“{match[0]}”，但考生看不到原文。",
        )


def _find_missing_values(question: Question) -> list[str]:
    return [
        value
        for value in get_extraction_values(question)
        if not contains_phrase(question.question, value)
    ]


def _check_source_support(draft: Draft, question: Question) -> Iterator[ValidationIssue]:
    if not (passage := draft.passage):
        return
    if not (question.category or question.subcategory):
        yield ValidationIssue(
            "unplaced", "it names none of the subcategories that were offered.", "未选定任何子类。"
        )
    if contains_phrase(passage.heading, question.question.partition("```")[0]):
        yield ValidationIssue(
            "wrong_form", "it only repeats its source's heading.", "题干只是原文的标题。"
        )
    parts = [part for part in _ELLIPSIS.split(draft.quote or "") if split_words(part)]
    if not parts:
        yield _create_unsupported_issue("it quotes nothing from its source.", "没有引用原文。")
    elif not all(contains_phrase(f"{passage.heading}\n{passage.text}", part) for part in parts):
        yield _create_unsupported_issue("its quote is not in its source.", "引文不在原文之中。")
    elif max(len(split_words(part)) for part in parts) < _MIN_QUOTE_WORDS:
        yield _create_unsupported_issue(
            "its quote is too short to prove anything.", "引文太短，不足为据。"
        )
    if (
        question.answer is False
        and not draft.parent
        and contains_phrase(passage.text, question.question)
    ):
        yield _create_unsupported_issue(
            "it is keyed false, but its source says just that.",
            "答案是“错误”，但原文正是这样说的。",
        )


def _create_unsupported_issue(reason: str, reason_zh: str) -> ValidationIssue:
    return ValidationIssue("unsupported", reason, reason_zh)
