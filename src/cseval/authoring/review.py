"""Validate and store a reviewer's decision."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from cseval.authoring.draft_index import DraftIndex
from cseval.authoring.records import Action, Decision, hash_prompt
from cseval.authoring.review_item import ReviewItem, build_review_item
from cseval.authoring.validators import check_edit, check_question
from cseval.authoring.workspace import Workspace, require_current_question
from cseval.core import limits
from cseval.core.question import CHOICE_TYPES, Difficulty, Level, Question, QuestionType, Target
from cseval.core.taxonomy import CATEGORIES, SUBCATEGORIES
from cseval.datasets.options import parse_options
from cseval.errors import InputError
from cseval.quality.validators import FATAL_RULES, ValidationIssue
from cseval.utils.text import clip_text


class Edit(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The editable fields. The other fields record provenance."""

    type: QuestionType
    question: str
    options: tuple[str, ...] = ()
    answer: Target | None
    explanation: str | None = None
    category: str | None = None
    subcategory: str | None = None
    level: Level | None = None
    difficulty: Difficulty | None = None


class DecisionRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    draft: str
    action: Action
    reviewer: str
    seen: str
    # The number of decisions that were displayed.
    read: int = 0
    edit: Edit | None = None
    note: str = ""
    # Save the edit despite non-fatal validation issues.
    overrule: bool = False


class NoteRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    draft: str
    reviewer: str
    text: str
    # The stored text that the client is replacing.
    previous: str = ""


class DraftValidationError(InputError):
    def __init__(self, issues: list[ValidationIssue], *, can_overrule: bool) -> None:
        super().__init__(f"Not saved: {' '.join(issue.reason for issue in issues)}")
        self.faults = issues
        self.can_overrule = can_overrule


def apply_decision(workspace: Workspace, index: DraftIndex, request: DecisionRequest) -> ReviewItem:
    """Record a person's decision, unless the wording has changed or can't be used."""
    standing = workspace.read_standing(request.draft)
    question = require_current_question(standing, request.seen)
    if (request.action == "edit") != (request.edit is not None):
        raise InputError("`edit` is required for action 'edit', and invalid for other actions.")
    result = _apply_edit(question, request.edit) if request.edit else question
    is_known_category = result.category in (None, question.category, *CATEGORIES)
    if not is_known_category and result.category not in workspace.read_custom_categories():
        raise InputError(f"{clip_text(result.category or '')!r} is not a category.")
    changed = result != question
    if request.action in ("accept", "edit"):
        issues = check_question(result)
        if any(issue.gate in FATAL_RULES for issue in issues):
            raise DraftValidationError(issues, can_overrule=False)
        # The reviewer has seen the draft's issues, but not those that an edit introduces.
        if changed and not request.overrule:
            reworded = (result.question, result.options) != (question.question, question.options)
            others = _list_similar(workspace, index, request.draft, result) if reworded else []
            if issues := check_edit(standing.draft, result, others):
                raise DraftValidationError(issues, can_overrule=True)
    decision = Decision(
        draft=request.draft,
        action="accept" if request.edit and not changed else request.action,
        who=request.reviewer,
        seen=request.seen,
        question=result if changed else None,
        note=request.note.strip(),
    )
    return build_review_item(workspace.add_decision(decision, request.read), request.reviewer)


def _list_similar(
    workspace: Workspace, index: DraftIndex, draft_id: str, question: Question
) -> list[Question]:
    """The other active drafts' questions that `question` may duplicate."""
    index.refresh_entries(workspace)
    standings = workspace.read_standings(index.find_similar_ids(question) - {draft_id})
    return [standing.question for standing in standings if standing.is_active and standing.question]


def _apply_edit(question: Question, edit: Edit) -> Question:
    if edit.type != question.type and not {edit.type, question.type} <= {*CHOICE_TYPES}:
        raise InputError("The type can change only between single choice and multiple answer.")
    if edit.options and edit.type not in CHOICE_TYPES:
        raise InputError(f"`options` must be empty for type {edit.type!r}.")
    if len(edit.options) > limits.OPTIONS:
        raise InputError(f"`options` has {len(edit.options)} items. The limit is {limits.OPTIONS}.")
    taxonomy_node = SUBCATEGORIES.get(edit.subcategory or "")
    if not taxonomy_node and edit.subcategory not in (None, question.subcategory):
        raise InputError(f"{clip_text(edit.subcategory or '')!r} is not a subcategory.")
    # Normalize as the file loader does. Validation reports options that it would reject.
    key, options = edit.answer, edit.options
    key = key.strip() if isinstance(key, str) else key
    with suppress(ValueError):
        options = parse_options(list(options), blanks=True)
    if question.checker and question.answer is not None:
        _validate_checker_target(key, question.answer)
    result = replace(
        question,
        type=edit.type,
        question=edit.question,
        options=options,
        answer=key,
        fields=tuple(key) if edit.type == "extraction" and isinstance(key, dict) else (),
        explanation=edit.explanation or None,
        category=taxonomy_node.parent
        if taxonomy_node and taxonomy_node.slug != question.subcategory
        else edit.category,
        subcategory=edit.subcategory,
        level=edit.level,
        difficulty=edit.difficulty,
    )
    # A published prompt is sent in place of the wording, and would hide the edit from models.
    without_prompt = replace(result, prompt=None)
    return (
        result
        if hash_prompt(without_prompt) == hash_prompt(replace(question, prompt=None))
        else without_prompt
    )


def _validate_checker_target(key: Target | None, previous_key: Target) -> None:
    """A checker relies on the names and kinds of its cases."""

    def get_structure(key: Target | None) -> object:
        if isinstance(key, dict):
            return {name: type(value) for name, value in key.items()}
        return isinstance(key, str) and bool(key.strip())

    if get_structure(key) != get_structure(previous_key):
        cases = f" ({', '.join(previous_key)})" if isinstance(previous_key, dict) else ""
        reasons = f"the key must keep its form{cases}.", f"答案必须保持原有的形式{cases}。"
        raise DraftValidationError([ValidationIssue("bad_key", *reasons)], can_overrule=False)
