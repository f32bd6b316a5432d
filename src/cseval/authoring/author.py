"""Draft questions from documents, and from the questions of an existing exam."""

from collections.abc import Sequence
from itertools import product
from os import PathLike
from typing import NamedTuple

from cseval.authoring.cached_client import CachedModelClient
from cseval.authoring.draft_requests import (
    CATEGORY_PATHS,
    TYPES,
    CategoryPath,
    DraftRequest,
    filter_labeled,
    interleave_groups,
    load_static_questions,
    validate_choices,
)
from cseval.authoring.pipeline import generate_drafts, summarize_outcome
from cseval.authoring.prompts import PromptTemplates, format_with_answer
from cseval.authoring.sources import Passage, read_passages
from cseval.authoring.statistics import Outcome
from cseval.authoring.workspace import DEFAULT_WORKSPACE, DirectoryPath, open_workspace
from cseval.core import limits
from cseval.core.model_spec import ModelSpec, compute_fingerprint
from cseval.core.progress import Observer
from cseval.core.question import LANGUAGES, Language, Question, QuestionType
from cseval.core.taxonomy import (
    CATEGORIES,
    SUBCATEGORIES,
    resolve_category_slug,
    resolve_subcategory_slug,
)
from cseval.datasets import Data, get_data_name
from cseval.datasets.select import check_limit
from cseval.errors import InputError
from cseval.utils.text import clip_text


class _DraftSpec(NamedTuple):
    passage: Passage
    parent: Question | None
    type: QuestionType
    language: Language


def author(
    model: str | ModelSpec,
    sources: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
    *,
    data: Data | None = None,
    workspace: DirectoryPath = DEFAULT_WORKSPACE,
    types: Sequence[QuestionType] = (),
    languages: Sequence[Language] = (),
    categories: Sequence[str] = (),
    limit: int | None = None,
    seed: int = 0,
    observer: Observer | None = None,
) -> Outcome:
    """One draft of each type from each passage of `sources`, and one from each question of `data`.

    Unless `types` and `languages` say otherwise, a draft has its source's language, and an exam
    question's type. `categories` says where a draft may be placed: in the taxonomy, or in
    categories that `data` or the workspace already has.
    """
    if not sources and data is None:
        raise InputError("Name the files or folders to draft from, or an exam with --data.")
    check_limit(limit)
    types, languages = (
        validate_choices(TYPES, types, "type"),
        validate_choices(LANGUAGES, languages, "language"),
    )
    client = CachedModelClient(model, observer, seed=seed)
    paths = [sources] if isinstance(sources, str | PathLike) else sources
    source_items: list[tuple[Passage, Question | None]] = [
        (passage, None) for passage in read_passages(paths, client.observer.notice)
    ]
    exam: list[Question] = []
    if data is not None:
        exam = filter_labeled(load_static_questions(data, seed=seed), client.observer.notice)
        source_items += [
            (_convert_to_passage(question, get_data_name(data)), question) for question in exam
        ]
    specs = [
        _DraftSpec(passage, parent, type, language)
        for passage, parent in source_items
        for type, language in product(
            types or ([parent.type] if parent else TYPES), languages or [passage.language]
        )
    ]
    specs.sort(
        key=lambda spec: compute_fingerprint([seed, spec.passage.id, spec.type, spec.language])
    )
    specs = interleave_groups(
        interleave_groups(specs, lambda spec: spec.passage.id), lambda spec: spec.passage.source
    )
    with open_workspace(workspace, create=True) as store, client.lock_workspace(store):
        store.warn_if_shared(data, client.observer.notice)
        custom_categories = (
            store.read_custom_categories()
            | {q.category for q in exam if q.category} - CATEGORIES.keys()
        )
        category_paths = _resolve_category_paths(categories, custom_categories)
        if custom_categories and paths and not category_paths:
            client.observer.notice(
                "Drafts from documents go to the built-in categories, unless --category names "
                f"yours: {clip_text(', '.join(sorted(custom_categories)), 400)}."
            )
        prompts = PromptTemplates(store.directory)
        initial_draft_count = len(store.read_draft_ids())
        requests = [
            _build_draft_request(spec, category_paths, prompts, seed) for spec in specs[:limit]
        ]
        request_ids = generate_drafts(store, client, requests, seed, exam)
        return summarize_outcome(store, request_ids, initial_draft_count)


def _resolve_category_paths(
    categories: Sequence[str], custom_categories: set[str]
) -> tuple[CategoryPath, ...]:
    paths: list[CategoryPath] = []
    for name in [categories] if isinstance(categories, str) else categories:
        if name in custom_categories:
            paths.append(CategoryPath(name))
        elif (slug := resolve_category_slug(name)) in CATEGORIES:
            paths += [path for path in CATEGORY_PATHS if path.category == slug]
        elif (slug := resolve_subcategory_slug(name)) in SUBCATEGORIES:
            paths += [path for path in CATEGORY_PATHS if path.subcategory == slug]
        else:
            raise InputError(
                f"No category or subcategory is called {name!r}. "
                "Categories: "
                f"{clip_text(', '.join([*sorted(custom_categories), *CATEGORIES]), 600)}."
            )
    # Categorization is a single-choice question, with one option per category.
    if len({path.category for path in paths}) > limits.OPTIONS:
        raise InputError(f"Name at most {limits.OPTIONS} categories at a time.")
    return _sort_category_paths(paths)


def _sort_category_paths(paths: Sequence[CategoryPath]) -> tuple[CategoryPath, ...]:
    return tuple(sorted(set(paths), key=lambda path: (path.name, path.category)))


def _convert_to_passage(question: Question, source: str) -> Passage:
    text = format_with_answer(question)
    return Passage(compute_fingerprint(text), source, "", text, question.language)


def _keeps_custom_category(parent: Question, paths: tuple[CategoryPath, ...]) -> bool:
    is_custom = bool(parent.category) and parent.category not in CATEGORIES
    return is_custom and (not paths or any(path.category == parent.category for path in paths))


def _build_draft_request(
    spec: _DraftSpec, paths: tuple[CategoryPath, ...], prompts: PromptTemplates, seed: int
) -> DraftRequest:
    passage, parent, type, language = spec
    builder = prompts.create_builder(language, [seed, passage.id, type, language])
    category = subcategory = None
    if parent and _keeps_custom_category(parent, paths):
        paths, category, subcategory = (), parent.category, parent.subcategory
    else:
        paths = paths or _sort_category_paths(CATEGORY_PATHS)
        if parent and (
            same_subcategory := [
                path for path in paths if path.subcategory == (parent.subcategory or "")
            ]
        ):
            paths = tuple(same_subcategory)
        elif parent and (
            same_category := [path for path in paths if path.category == parent.category]
        ):
            paths, category = tuple(same_category), parent.category
    instruction = builder.render_instruction(type)
    if type == "extraction" and not parent:
        instruction += " " + builder.render_template("task.shown")
    prompt = builder.render_template(
        "author.exam" if parent else "author.passage",
        source=f"{passage.heading}\n\n{passage.text}".strip(),
        task=instruction,
        reply=builder.render_reply_format(type, [path.name for path in paths], quote=True),
    )
    return DraftRequest(
        prompt=prompt,
        strategy="exam" if parent else "passage",
        type=type,
        language=language,
        category_paths=paths,
        category=category,
        subcategory=subcategory,
        passage=passage,
        parent=parent,
    )
