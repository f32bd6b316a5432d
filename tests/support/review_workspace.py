"""A workspace to review, made without a model."""

from cseval.authoring.draft_index import DraftIndex, DraftQuery
from cseval.authoring.records import CrosscheckResult, Draft, hash_prompt
from cseval.authoring.review import DecisionRequest, Edit, apply_decision
from cseval.authoring.review_item import build_review_item
from cseval.authoring.workspace import open_workspace
from cseval.core.question import Question

OPTIONS = ("Telnet", "SSH", "FTP", "TFTP")


def create_question(name, **fields):
    defaults = {"type": "single", "language": "en", "question": f"Which is encrypted ({name})?"}
    if fields.get("type", "single") in ("single", "multiple"):
        defaults |= {"options": OPTIONS, "answer": "B"}
    return Question(id=name, **defaults | fields)


def create_draft(name, draft_fields=None, **fields):
    return Draft(
        id=name,
        question=create_question(name, **fields),
        **{"strategy": "source"} | (draft_fields or {}),
    )


def create_check(draft, model, answer, reply=None):
    key = draft.question.answer
    return CrosscheckResult(
        draft=draft.id,
        model=model,
        asked=hash_prompt(draft.question),
        key=key,
        answer=answer,
        status="correct" if answer == key else "wrong",
        reply=reply or str(answer),
    )


def populate_workspace(*drafts, checks=()):
    with open_workspace(create=True) as workspace:
        workspace.add_drafts({draft.id: draft for draft in drafts})
        workspace.add_checks(checks)


def read_standing(name):
    with open_workspace() as workspace:
        return workspace.read_standing(name)


def build_index(reviewer):
    index = DraftIndex(reviewer)
    with open_workspace() as workspace:
        index.refresh_entries(workspace)
    return index


def get_queues(reviewer):
    """The non-empty queues, except `all`."""
    queues = build_index(reviewer).list_queues(DraftQuery())
    return {name: ids for name, ids in queues.items() if ids and name != "all"}


def submit_decision(name, reviewer, action, *, seen=None, note="", overrule=False, **changes):
    current = read_standing(name)
    current_fields = {field: getattr(current.question, field) for field in Edit.__struct_fields__}
    request = DecisionRequest(
        draft=name,
        action=action,
        reviewer=reviewer,
        seen=seen or current.wording,
        read=len(build_review_item(current, reviewer).decisions),
        edit=Edit(**current_fields | changes) if action == "edit" else None,
        note=note,
        overrule=overrule,
    )
    with open_workspace() as workspace:
        return apply_decision(workspace, DraftIndex(reviewer), request)
