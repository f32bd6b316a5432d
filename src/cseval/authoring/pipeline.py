"""The drafting pipeline: request, parse, categorize, validate, balance answers and store."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from cseval.authoring.answer_balancing import AnswerBalancer
from cseval.authoring.cached_client import CachedModelClient
from cseval.authoring.categorization import assign_categories
from cseval.authoring.draft_requests import DraftRequest, parse_draft
from cseval.authoring.records import Draft
from cseval.authoring.statistics import Outcome, count_drafts
from cseval.authoring.validators import DraftValidator
from cseval.authoring.workspace import Workspace
from cseval.core.question import Question
from cseval.quality.validators import FATAL_RULES
from cseval.utils.garbage_collection import disable_gc


def generate_drafts(
    workspace: Workspace,
    client: CachedModelClient,
    draft_requests: Iterable[DraftRequest],
    cache_salt: object,
    sources: Sequence[Question],
) -> dict[str, DraftRequest]:
    """Returns the draft requests by request id. No draft may duplicate one of `sources`."""
    requests = {
        client.create_request(draft_request.prompt, cache_salt): draft_request
        for draft_request in draft_requests
    }
    requests_by_id = {request.id: draft_request for request, draft_request in requests.items()}
    try:
        client.fetch_replies(workspace, "drafting", list(requests))
    finally:
        draft_ids = workspace.read_draft_ids()
        drafts = {
            request_id: parse_draft(draft_request, reply, client.name)
            for request_id, draft_request in requests_by_id.items()
            if request_id not in draft_ids and (reply := workspace.read_reply(request_id))
        }
        uncategorized = {
            request_id: (question, requests_by_id[request_id].category_paths)
            for request_id, draft in drafts.items()
            if (question := draft.question)
            and not requests_by_id[request_id].is_categorized(question)
        }
        ready = {key: draft for key, draft in drafts.items() if key not in uncategorized}
        validate_and_store(workspace, ready, sources)
    categorized = assign_categories(workspace, client, uncategorized)
    ready = {key: replace(drafts[key], question=question) for key, question in categorized.items()}
    validate_and_store(workspace, ready, sources)
    return requests_by_id


def validate_and_store(
    workspace: Workspace, drafts: Mapping[str, Draft], sources: Sequence[Question]
) -> None:
    if not drafts:
        return
    # Serialized, or two concurrent commands could each store the same question.
    with workspace.acquire_lock("gates"), disable_gc():
        existing = [s for s in workspace.read_standings() if s.state != "invalid"]
        validator = DraftValidator([*sources, *(s.question for s in existing if s.question)])
        balancer = AnswerBalancer(s.question for s in existing if s.question and s.is_active)
        validated = {}
        for request_id, draft in drafts.items():
            if question := draft.question:
                issues = tuple(validator.validate_draft(draft, question))
                # A rejected draft is shuffled too, since a person may yet accept it.
                if all(issue.gate not in (*FATAL_RULES, "options_in_stem") for issue in issues):
                    question = balancer.shuffle_options(question)
                if not issues:
                    balancer.record_answer(question)
                reply = draft.reply if issues else None
                draft = replace(draft, question=question, faults=issues, reply=reply)
            validated[request_id] = draft
        workspace.add_drafts(validated)


def summarize_outcome(
    workspace: Workspace, requests: Iterable[str], initial_draft_count: int
) -> Outcome:
    """`initial_draft_count` is the workspace's size when the command started."""
    draft_ids, standings = workspace.read_draft_ids(), workspace.read_standings()
    ids = [draft_ids.get(request) for request in requests]
    selected_ids = set(ids)
    return Outcome(
        drafts=count_drafts(
            [standing for standing in standings if standing.draft.id in selected_ids]
        ),
        new=sum(standing.draft.id in selected_ids for standing in standings[initial_draft_count:]),
        failed=ids.count(None),
    )
