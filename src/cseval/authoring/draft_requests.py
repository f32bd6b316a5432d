"""A request for one draft, and the parser for its reply."""

import secrets
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from cseval.authoring.parsing import DraftParseError, parse_reply_object
from cseval.authoring.records import Draft
from cseval.authoring.sources import Passage
from cseval.authoring.sources.chunking import create_code_block
from cseval.core.question import CHOICE_TYPES, Language, Question, QuestionType, Target
from cseval.core.reply import Reply
from cseval.core.taxonomy import SUBCATEGORIES, resolve_subcategory_slug
from cseval.datasets import Data, get_data_name, load_questions
from cseval.datasets.options import parse_options
from cseval.datasets.target_parser import parse_boolean_key, parse_choice_key, parse_fields_key
from cseval.errors import InputError
from cseval.utils.text import clip_text, replace_surrogates

# The key of an experimental question has to be computed, which is what the generators are for.
TYPES: tuple[QuestionType, ...] = ("single", "multiple", "true_false", "extraction", "subjective")
REWRITES = (
    "subject",
    "options",
    "scenario",
    "background",
    "distraction",
    "reversal",
    "multi-step",
    "restructuring",
    "story",
)


class CategoryPath(NamedTuple):
    """A subcategory, or a category of the user's own, which may have a subcategory's name."""

    category: str
    subcategory: str | None = None

    @property
    def name(self) -> str:
        return self.subcategory or self.category


CATEGORY_PATHS = tuple(CategoryPath(str(area.parent), slug) for slug, area in SUBCATEGORIES.items())


class DraftRequest(Struct, frozen=True, kw_only=True):
    prompt: str
    strategy: str
    type: QuestionType
    language: Language
    # The model's candidate categories. If empty, `category` and `subcategory` apply.
    category_paths: tuple[CategoryPath, ...] = ()
    category: str | None = None
    subcategory: str | None = None
    passage: Passage | None = None
    parent: Question | None = None
    points: tuple[str, ...] = ()
    anchor: str | None = None

    @property
    def shows_passage(self) -> bool:
        return self.type == "extraction" and self.passage is not None and self.parent is None

    def is_categorized(self, question: Question) -> bool:
        return (
            not self.category_paths
            or (question.category, question.subcategory) in self.category_paths
        )


def create_draft_id() -> str:
    return f"q{secrets.token_hex(6)}"


def validate_choices[Item](
    choices: Sequence[Item], selected: Sequence[Item], parameter_name: str
) -> list[Item]:
    """Reject values outside `choices`, and return `selected` in the order of `choices`."""
    if unknown := [item for item in selected if item not in choices]:
        raise InputError(
            f"The {parameter_name} is one of {', '.join(map(str, choices))}, not {unknown[0]!r}."
        )
    return [item for item in choices if item in selected]


def load_static_questions(data: Data, seed: int) -> list[Question]:
    """Load `data`, and reject agent episodes, which have no fixed text or answer."""
    questions = load_questions(data, seed=seed)
    if episode := next((question for question in questions if question.environment), None):
        raise InputError(
            f"{get_data_name(data)}: question {clip_text(episode.id)!r} has an "
            "`environment`. Drafting and "
            "cross-checking need a fixed text and answer. Evaluate episodes with `cseval run`."
        )
    return questions


def filter_labeled(questions: Sequence[Question], notice: Callable[[str], None]) -> list[Question]:
    """The questions that have an answer and a type in TYPES."""
    usable = [q for q in questions if q.answer is not None and q.type in TYPES]
    if not usable:
        raise InputError("No usable questions: each is of type experimental or has no key.")
    if skipped_count := len(questions) - len(usable):
        notice(f"Skipped {skipped_count:,} questions that are of type experimental or have no key.")
    return usable


def interleave_groups[Item](
    items: Iterable[Item], get_group: Callable[[Item], Hashable]
) -> list[Item]:
    """Round-robin order over the groups, so that any prefix covers them evenly."""
    group_counts: Counter[Hashable] = Counter()

    def count_occurrence(item: Item) -> int:
        group_counts[get_group(item)] += 1
        return group_counts[get_group(item)]

    return sorted(items, key=count_occurrence)


def parse_draft(request: DraftRequest, reply: Reply, model: str) -> Draft:
    """An unvalidated draft. If parsing fails, it has no question and records the error."""
    draft_id, question, quote, issues = create_draft_id(), None, None, []
    try:
        fields = parse_reply_object(reply, "question")
        fields["question"] = _unwrap_text(fields["question"])
        if isinstance(options := fields.get("options"), dict):
            fields["options"] = {letter: _unwrap_text(option) for letter, option in options.items()}
        question, quote = (
            _parse_question(draft_id, request, fields, model),
            _get_text_field(fields, "quote"),
        )
    except DraftParseError as error:
        issues = [error.issue]
    return Draft(
        id=draft_id,
        question=question,
        strategy=request.strategy,
        model=model,
        passage=request.passage,
        quote=quote,
        parent=request.parent,
        points=request.points,
        anchor=request.anchor,
        faults=tuple(issues),
        reply=reply.text,
    )


def _parse_question(
    draft_id: str, request: DraftRequest, fields: dict[str, Any], model: str
) -> Question:
    if not (stem := _get_text_field(fields, "question")):
        raise DraftParseError("malformed", '"question" is not a text.')
    try:
        options = (
            parse_options(fields.get("options") or None) if request.type in CHOICE_TYPES else ()
        )
    except ValueError as error:
        raise DraftParseError("malformed", str(error)) from None
    if request.type in CHOICE_TYPES and not options:
        raise DraftParseError("malformed", "it has no options.")
    target = _parse_target(request.type, fields.get("answer"), options)
    if request.passage and request.shows_passage:
        stem += f"\n\n{create_code_block(request.passage.text).text}"
    subcategory_name = _get_text_field(fields, "subcategory") or ""
    names = subcategory_name, resolve_subcategory_slug(subcategory_name)
    matches = [
        path
        for path in request.category_paths
        if len(request.category_paths) == 1 or path.name in names
    ]
    category, subcategory = (
        matches[0] if len(matches) == 1 else (request.category, request.subcategory)
    )
    parent = request.parent
    rewritten = parent if request.strategy in REWRITES else None
    return Question(
        id=draft_id,
        type=request.type,
        language=request.language,
        category=category,
        subcategory=subcategory,
        question=stem,
        options=options,
        fields=tuple(target) if isinstance(target, dict) else (),
        answer=target,
        level=rewritten.level if rewritten else None,
        skill=rewritten.skill if rewritten else None,
        scenario=rewritten.scenario if rewritten else None,
        topic=(rewritten and rewritten.topic) or _get_text_field(fields, "topic"),
        explanation=_get_text_field(fields, "explanation"),
        source=request.passage.source if request.passage else parent.source if parent else None,
        origin="rewritten" if rewritten else "written",
        family=(parent.family or parent.id) if parent else draft_id,
        parent=parent.id if parent else None,
        strategy=request.strategy,
        author=model,
    )


def _unwrap_text(value: Any) -> Any:
    """Small models wrap a string as {"text": "..."}."""
    return value["text"] if isinstance(value, dict) and list(value) == ["text"] else value


def _get_text_field(fields: dict[str, Any], name: str) -> str | None:
    value = fields.get(name)
    return replace_surrogates(value.strip()) or None if isinstance(value, str) else None


def _parse_target(type: QuestionType, answer: Any, options: tuple[str, ...]) -> Target:
    if answer in (None, "", [], {}):
        raise DraftParseError("bad_key", "it has no key.")
    target: Target | None = None
    try:
        if type in CHOICE_TYPES:
            target = parse_choice_key(answer, options)
        elif type == "true_false":
            target = parse_boolean_key(answer)
        elif type == "extraction" and isinstance(answer, dict):
            target = parse_fields_key(
                {_normalize_value(name): _normalize_value(item) for name, item in answer.items()}
            )
        elif type == "subjective":
            points = answer if isinstance(answer, list) else [answer]
            target = replace_surrogates("\n".join(points).strip())
    except ValueError, TypeError, RecursionError:
        pass
    if target is None:
        expected_form = {
            "true_false": "true or false",
            "extraction": "a set of named values",
            "subjective": "a text",
        }.get(type, "one of the options")
        raise DraftParseError(
            "bad_key",
            f"the key {replace_surrogates(clip_text(str(answer)))!r} is not {expected_form}.",
        )
    return target


def _normalize_value(value: Any) -> Any:
    """A port or a score comes as a number, but is compared as text."""
    if isinstance(value, list):
        return [_normalize_value(item) for item in value]
    return replace_surrogates(str(value).strip()) if type(value) in (str, int, float) else value
