"""Have other models answer drafts without the key, and flag disagreements for review."""

from collections import Counter
from collections.abc import Sequence
from typing import Unpack

from msgspec import Struct

from cseval.authoring.cached_client import CachedModelClient, Generate
from cseval.authoring.draft_requests import load_static_questions
from cseval.authoring.draft_status import Standing
from cseval.authoring.importing import import_questions
from cseval.authoring.records import CrosscheckResult, hash_prompt
from cseval.authoring.workspace import DEFAULT_WORKSPACE, DirectoryPath, Workspace, open_workspace
from cseval.core.model_spec import ModelSpec
from cseval.core.progress import Observer
from cseval.core.prompt_templates import render_prompt
from cseval.core.question import Question
from cseval.core.reply import Result, Status
from cseval.datasets import Data, get_data_name
from cseval.datasets.select import Selection, select_sample
from cseval.errors import InputError
from cseval.providers import get_api_key_variable
from cseval.scorers.judge import Judge
from cseval.scorers.model_graded import request_verdict
from cseval.scorers.rule_based import score_completion


class Crosscheck(Struct):
    questions: int
    # For each model, how many of its answers have each status.
    statuses: dict[str, dict[Status, int]]
    # Flagged drafts that await review, highest priority first.
    doubtful: list[Standing]
    # Requests that got no reply. The same command asks for them again.
    failed: int


def crosscheck(
    models: str | ModelSpec | Sequence[str | ModelSpec],
    data: Data | None = None,
    *,
    workspace: DirectoryPath = DEFAULT_WORKSPACE,
    judge: str | ModelSpec | None = None,
    observer: Observer | None = None,
    **selection: Unpack[Selection],
) -> Crosscheck:
    """Check the workspace's drafts, or bring the keyed questions of `data` into it and check those.

    A model is not asked about its own drafts. Subjective answers are scored only by a `judge`.
    """
    seed, observer = selection.get("seed", 0), observer or Observer()
    model_list = [models] if isinstance(models, str | ModelSpec) else models
    clients = [CachedModelClient(model, observer, seed=seed) for model in model_list]
    judge_client = (
        CachedModelClient(judge, observer, seed=seed, key_env=get_api_key_variable(Judge.name))
        if judge
        else None
    )
    source_questions = None if data is None else _load_labeled_questions(data, selection)
    with open_workspace(workspace, create=source_questions is not None) as store:
        store.warn_if_shared(data, observer.notice)
        imported = (
            None
            if source_questions is None
            else import_questions(
                store, source_questions, get_data_name(data or ()), observer.notice
            )
        )
        active = {
            standing.draft.id: standing
            for standing in store.read_unretired()
            if standing.is_active and (imported is None or standing.draft.id in imported)
        }
        questions = [standing.question for standing in active.values() if standing.question]
        if not questions:
            raise InputError(
                f"Workspace {store.directory} has no unretired drafts in state pending, "
                "accepted or disputed."
            )
        if imported is None:
            questions = select_sample(questions, **selection)
        failed_count = 0
        for client in clients:
            others = [question for question in questions if question.author != client.name]
            if own_count := len(questions) - len(others):
                observer.notice(
                    f"{client.name} is not asked the {own_count:,} questions that it wrote."
                )
            with client.lock_workspace(store):
                failed_count += _run_crosscheck(store, client, judge_client, others, active)
        selected_ids = {question.id for question in questions}
        checked = [
            standing for standing in store.read_standings() if standing.draft.id in selected_ids
        ]
    statuses = {
        name: dict(
            Counter(c.status for standing in checked for c in standing.checks if c.model == name)
        )
        for name in (client.name for client in clients)
    }
    flagged = sorted(
        (standing for standing in checked if standing.fresh_doubt), key=lambda s: s.review_priority
    )
    return Crosscheck(len(checked), statuses, flagged, failed_count)


def _load_labeled_questions(data: Data, selection: Selection) -> list[Question]:
    questions = load_static_questions(data, seed=selection.get("seed", 0))
    if not (labeled := [question for question in questions if question.answer is not None]):
        raise InputError(f"{get_data_name(data)} has no keys to check.")
    return select_sample(labeled, **selection)


def _run_crosscheck(
    store: Workspace,
    client: CachedModelClient,
    judge_client: CachedModelClient | None,
    questions: list[Question],
    standings: dict[str, Standing],
) -> int:
    """Returns how many requests failed."""
    requests = [client.create_request(render_prompt(question)) for question in questions]
    client.fetch_replies(store, "answering", requests)
    results = [
        Result(question, reply, score_completion(question, reply))
        for question, request in zip(questions, requests, strict=True)
        if (reply := store.read_reply(request.id))
    ]
    failed_count = len(questions) - len(results)
    if judge_client:
        failed_count += _judge_results(store, judge_client, results)
    checks = []
    for result in results:
        question, verdict = result.question, result.verdict
        check = CrosscheckResult(
            draft=question.id,
            model=client.name,
            asked=hash_prompt(question),
            key=question.answer,
            answer=verdict.extracted,
            status=verdict.status,
            reply=result.reply.text,
        )
        # A duplicate would flag a reviewed draft again, or overwrite a judge's verdict.
        if not any(
            (stored.model, stored.reply) == (check.model, check.reply)
            and check.status in (stored.status, "unjudged")
            for stored in standings[question.id].checks
        ):
            checks.append(check)
    store.add_checks(checks)
    return failed_count


def _judge_results(store: Workspace, judge_client: CachedModelClient, results: list[Result]) -> int:
    """Returns how many requests failed."""

    async def judge_result(result: Result, generate: Generate) -> None:
        result.verdict = await request_verdict(
            judge, result, lambda prompt: generate(judge_client.create_request(prompt))
        )

    judge = Judge()
    pending = [result for result in results if judge.should_score(result)]
    return judge_client.process_items(store, judge.name, pending, judge_result)
