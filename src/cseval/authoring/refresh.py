"""Make new questions from old ones: rewrite them, or recombine the knowledge behind them."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Unpack

from msgspec import ValidationError, convert

from cseval.authoring.cached_client import CachedModelClient
from cseval.authoring.draft_requests import (
    CATEGORY_PATHS,
    REWRITES,
    DraftRequest,
    create_draft_id,
    filter_labeled,
    interleave_groups,
    load_static_questions,
    validate_choices,
)
from cseval.authoring.parsing import DraftParseError, parse_reply_object
from cseval.authoring.pipeline import generate_drafts, summarize_outcome
from cseval.authoring.prompts import PromptTemplates, format_with_answer
from cseval.authoring.records import Draft
from cseval.authoring.statistics import Outcome
from cseval.authoring.workspace import DEFAULT_WORKSPACE, DirectoryPath, Workspace, open_workspace
from cseval.core.display_names import get_display_name
from cseval.core.model_spec import ModelSpec, compute_fingerprint
from cseval.core.progress import Observer
from cseval.core.question import Question
from cseval.core.reply import Reply
from cseval.datasets import Data
from cseval.datasets.select import Selection, check_limit, select_sample
from cseval.errors import InputError
from cseval.utils.text import clip_text, elide_middle, replace_surrogates

STRATEGIES = (*REWRITES, "recombine")

# Limits retries, so that a request that always fails cannot block scheduled rounds.
_MAX_ROUND_ATTEMPTS = 3
# A question without a valid draft has priority for this many attempts.
_MAX_QUESTION_ATTEMPTS = 3
_QUESTIONS_PER_SUMMARY, _DRAFTS_PER_SUMMARY, _POINTS_PER_DRAFT = 8, 4, 2
_MAX_QUESTION_CHARS = 1200


def refresh(
    model: str | ModelSpec,
    data: Data = "core",
    *,
    workspace: DirectoryPath = DEFAULT_WORKSPACE,
    strategies: Sequence[str] = (),
    observer: Observer | None = None,
    **selection: Unpack[Selection],
) -> Outcome:
    """One new draft for each question, or `limit` of them, spread over the categories.

    An unfinished round is resumed. After a finished one, the questions and strategies that have
    been used least come first.
    """
    seed, limit = selection.get("seed", 0), selection.pop("limit", None)
    check_limit(limit)
    strategies = validate_choices(STRATEGIES, strategies, "strategy") or STRATEGIES
    client = CachedModelClient(model, observer, seed=seed)
    all_questions = load_static_questions(data, seed=seed)
    questions = filter_labeled(select_sample(all_questions, **selection), client.observer.notice)
    if not (questions := [q for q in questions if any(_is_applicable(s, q) for s in strategies)]):
        raise InputError("The options strategy needs questions that have options.")
    with open_workspace(workspace, create=True) as store, client.lock_workspace(store):
        store.warn_if_shared(data, client.observer.notice)
        prompts = PromptTemplates(store.directory)
        job_hash = compute_fingerprint(
            [client.identity, prompts.entries, questions, strategies, limit, seed]
        )
        round_number, initial_draft_count = store.open_round(job_hash, _MAX_ROUND_ATTEMPTS)
        history = [standing.draft for standing in store.read_standings()]
        round_seed = f"round {round_number}, seed {seed}"
        plan = list(
            _plan_round(questions, strategies, history[:initial_draft_count], limit, round_seed)
        )
        draft_requests = [
            _build_rewrite_request(q, name, prompts, round_seed)
            for q, name in plan
            if name in REWRITES
        ]
        anchors = [question for question, name in plan if name not in REWRITES]
        recombined, failed_request_ids = _build_recombine_requests(
            store, client, prompts, anchors, questions, round_seed
        )
        requests = generate_drafts(
            store, client, draft_requests + recombined, round_seed, all_questions
        )
        outcome = summarize_outcome(store, [*requests, *failed_request_ids], len(history))
        store.close_round(round_number, finished=not outcome.failed)
        return outcome


def _is_applicable(strategy: str, question: Question) -> bool:
    return strategy != "options" or bool(question.options)


def _hash_stem(question: Question) -> str:
    """Identifies a question across files, where an id may be only a row number."""
    return compute_fingerprint(question.question)


def _plan_round(
    questions: list[Question],
    strategies: Sequence[str],
    history: list[Draft],
    limit: int | None,
    round_seed: str,
) -> Iterator[tuple[Question, str]]:
    strategy_history: dict[str, Counter[str]] = defaultdict(Counter)
    usage_counts: Counter[str] = Counter()
    for draft in history:
        if name := _hash_stem(draft.parent) if draft.parent else draft.anchor:
            strategy_history[name][draft.strategy] += 1
            usage_counts[name] += 1 if draft.faults else _MAX_QUESTION_ATTEMPTS
    rng = random.Random(round_seed)
    order = sorted(questions, key=lambda q: (usage_counts[_hash_stem(q)], rng.random()))
    strategy_counts: Counter[str] = Counter()
    for question in interleave_groups(order, lambda q: q.category)[:limit]:
        past_strategies = strategy_history[_hash_stem(question)]
        strategy = min(
            (name for name in strategies if _is_applicable(name, question)),
            key=lambda name: (past_strategies[name], strategy_counts[name], rng.random()),
        )
        strategy_counts[strategy] += 1
        yield question, strategy


def _build_rewrite_request(
    parent: Question, strategy: str, prompts: PromptTemplates, round_seed: str
) -> DraftRequest:
    builder = prompts.create_builder(parent.language, [round_seed, parent.id])
    change = builder.render_template(
        f"change.{strategy}", setting=builder.render_template("change.setting")
    )
    reply = builder.render_reply_format(parent.type, ())
    return DraftRequest(
        prompt=builder.render_template(
            "refresh.rewrite", question=format_with_answer(parent), change=change, reply=reply
        ),
        strategy=strategy,
        type=parent.type,
        language=parent.language,
        category=parent.category,
        subcategory=parent.subcategory,
        parent=parent,
    )


def _build_recombine_requests(
    workspace: Workspace,
    client: CachedModelClient,
    prompts: PromptTemplates,
    anchors: list[Question],
    questions: list[Question],
    round_seed: str,
) -> tuple[list[DraftRequest], list[str]]:
    """Returns a request per anchor, and the ids of those whose summary failed."""
    pools, anchors_by_group = defaultdict(list), defaultdict(list)
    for question in questions:
        pools[question.category, question.language].append(question)
    for anchor in anchors:
        anchors_by_group[anchor.category, anchor.language].append(anchor)
    summaries = []
    for group, members in anchors_by_group.items():
        for start in range(0, len(members), _DRAFTS_PER_SUMMARY):
            builder = prompts.create_builder(group[1], [round_seed, group, start])
            sample = builder.rng.sample(
                pools[group], min(len(pools[group]), _QUESTIONS_PER_SUMMARY)
            )
            question_list = "\n\n".join(
                f"<question>\n{_truncate_question(q)}\n</question>" for q in sample
            )
            prompt = builder.render_template(
                "refresh.summarise", area=_get_category_name(members[0]), questions=question_list
            )
            request = client.create_request(prompt, round_seed)
            summaries += [
                (request, member) for member in members[start : start + _DRAFTS_PER_SUMMARY]
            ]
    client.fetch_replies(workspace, "summarising", [request for request, _ in summaries])

    draft_requests, failed_request_ids, rejected = [], [], {}
    for request, anchor in summaries:
        request_id = compute_fingerprint([request.id, anchor.id])
        if (reply := workspace.read_reply(request.id)) is None:
            failed_request_ids.append(request_id)
            continue
        try:
            draft_requests.append(
                _build_points_request(anchor, _parse_knowledge_points(reply), prompts, round_seed)
            )
        except DraftParseError as error:
            failed_request_ids.append(request_id)
            rejected[request_id] = Draft(
                id=create_draft_id(),
                question=None,
                strategy="recombine",
                model=client.name,
                anchor=_hash_stem(anchor),
                faults=(error.issue,),
                reply=reply.text,
            )
    workspace.add_drafts(rejected)
    return draft_requests, failed_request_ids


def _truncate_question(question: Question) -> str:
    """The middle of a long question is its log or code, which a summary can do without."""
    return elide_middle(format_with_answer(question), _MAX_QUESTION_CHARS, "…")


def _get_category_name(question: Question) -> str:
    general = "综合" if question.language == "zh" else "general"
    return get_display_name(question.language, "category", question.category or general)


def _parse_knowledge_points(reply: Reply) -> list[str]:
    try:
        points = convert(parse_reply_object(reply, "points")["points"], list[str])
    except ValidationError:
        points = []
    if not (
        usable := [
            clip_text(replace_surrogates(p), 300) for p in points if any(map(str.isalnum, p))
        ]
    ):
        raise DraftParseError("malformed", "the summary lists no knowledge points.")
    return list(dict.fromkeys(usable))


def _build_points_request(
    anchor: Question, points: list[str], prompts: PromptTemplates, round_seed: str
) -> DraftRequest:
    builder = prompts.create_builder(anchor.language, [round_seed, anchor.id])
    chosen = builder.rng.sample(points, min(len(points), _POINTS_PER_DRAFT))
    category_paths = tuple(path for path in CATEGORY_PATHS if path.category == anchor.category)
    prompt = builder.render_template(
        "refresh.recombine",
        area=_get_category_name(anchor),
        points="\n".join(f"- {point}" for point in chosen),
        task=builder.render_instruction(anchor.type),
        reply=builder.render_reply_format(anchor.type, [path.name for path in category_paths]),
    )
    return DraftRequest(
        prompt=prompt,
        strategy="recombine",
        type=anchor.type,
        language=anchor.language,
        category_paths=category_paths,
        category=anchor.category,
        points=tuple(chosen),
        anchor=_hash_stem(anchor),
    )
