"""Import labeled questions into a workspace, without duplicates."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from msgspec.structs import replace

from cseval.authoring.draft_requests import create_draft_id
from cseval.authoring.draft_status import Standing
from cseval.authoring.records import Draft
from cseval.authoring.validators import check_question, create_duplicate_issue
from cseval.authoring.workspace import Workspace
from cseval.core.model_spec import compute_fingerprint
from cseval.core.question import Question
from cseval.quality.validators import FATAL_RULES

_VERSION_FIELDS = (
    "type",
    "answer",
    "explanation",
    "category",
    "subcategory",
    "level",
    "difficulty",
)


def import_questions(
    workspace: Workspace, questions: Sequence[Question], source: str, notice: Callable[[str], None]
) -> set[str]:
    """The ids of the questions' drafts. One with a new key or label replaces its earlier draft."""
    with workspace.acquire_lock("gates"):
        existing: dict[Hashable, dict[str, str]] = defaultdict(dict)
        for standing in workspace.read_unretired():
            for revision in _list_revisions(standing):
                existing[_get_identity(revision)][_hash_version(revision)] = standing.draft.id
        incoming: dict[Hashable, dict[str, Question]] = defaultdict(dict)
        for question in questions:
            incoming[_get_identity(question)].setdefault(_hash_version(question), question)
        ids, drafts = set(), []
        for identity, versions in incoming.items():
            existing_versions = existing[identity]
            current_ids = [
                existing_versions[version_hash]
                for version_hash in versions
                if version_hash in existing_versions
            ]
            outdated = tuple(sorted(set(existing_versions.values()).difference(current_ids)))
            for question in (
                q for version_hash, q in versions.items() if version_hash not in existing_versions
            ):
                drafts.append(
                    _create_imported_draft(
                        question, source, outdated, current_ids[0] if current_ids else None
                    )
                )
                current_ids.append(drafts[-1].id)
            ids.update(current_ids)
        workspace.add_drafts({draft.id: draft for draft in drafts})
    if replaced_count := sum(bool(draft.replaces) for draft in drafts):
        notice(
            f"Questions whose key or labels differ from the workspace's: {replaced_count:,}. "
            "They replace their earlier drafts, and wait for review."
        )
    return ids


def _list_revisions(standing: Standing) -> list[Question]:
    """Includes earlier revisions, so that importing a file again never reverts an edit."""
    draft = standing.draft
    # An invalid rewrite may equal its parent, and must not block that parent's import.
    if draft.faults and not standing.is_active and draft.strategy != "imported":
        return []
    edits = (decision.question for decision in standing.decisions)
    return [question for question in (draft.question, *edits) if question]


def _get_identity(question: Question) -> Hashable:
    return question.question.strip(), frozenset(question.options), frozenset(question.fields)


def _hash_version(question: Question) -> str:
    return compute_fingerprint(
        [question.options, *(getattr(question, name) for name in _VERSION_FIELDS)]
    )


def _create_imported_draft(
    question: Question, source: str, outdated: tuple[str, ...], duplicate_id: str | None
) -> Draft:
    """The source id may collide with another, so it is stored as `parent`."""
    imported = replace(
        question,
        id=create_draft_id(),
        parent=question.id,
        strategy="imported",
        family=question.family or question.id,
        source=question.source or source,
    )
    issues = [issue for issue in check_question(imported) if issue.gate in FATAL_RULES]
    if duplicate_id:
        issues.append(create_duplicate_issue(duplicate_id))
    return Draft(
        id=imported.id,
        question=imported,
        strategy="imported",
        faults=tuple(issues),
        replaces=outdated,
    )
