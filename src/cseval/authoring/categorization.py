"""Categorize a draft that has no valid subcategory, through single-choice questions.

A small model makes up a name when it is given a list of 42, but can pick among a few letters.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from cseval.authoring.cached_client import CachedModelClient
from cseval.authoring.draft_requests import CategoryPath
from cseval.authoring.prompts import PromptTemplates
from cseval.authoring.workspace import Workspace
from cseval.core.display_names import get_display_name
from cseval.core.prompt_templates import render_prompt
from cseval.core.question import Question
from cseval.scorers.rule_based import score_completion
from cseval.utils.text import clip_text

_MAX_STEM_CHARS = 600

# A question and its remaining candidate categories.
Uncategorized = tuple[Question, tuple[CategoryPath, ...]]


def assign_categories(
    workspace: Workspace, client: CachedModelClient, uncategorized: Mapping[str, Uncategorized]
) -> dict[str, Question]:
    """Omits a question whose request failed. An unparsable reply leaves it uncategorized."""
    for level in ("category", "subcategory"):
        uncategorized = _narrow_candidates(workspace, client, uncategorized, level)
    return {
        request_id: _set_category(question, candidates[0]) if candidates else question
        for request_id, (question, candidates) in uncategorized.items()
    }


def _set_category(question: Question, path: CategoryPath) -> Question:
    return replace(question, category=path.category, subcategory=path.subcategory)


def _narrow_candidates(
    workspace: Workspace,
    client: CachedModelClient,
    uncategorized: Mapping[str, Uncategorized],
    level: str,
) -> dict[str, Uncategorized]:
    def get_label(path: CategoryPath) -> str:
        return path.name if level == "subcategory" else path.category

    prompts, narrowed, pending = PromptTemplates(workspace.directory), {}, []
    for request_id, (question, candidates) in uncategorized.items():
        if len(labels := list(dict.fromkeys(map(get_label, candidates)))) < 2:
            narrowed[request_id] = question, candidates
            continue
        language, stem = question.language, clip_text(question.question, _MAX_STEM_CHARS)
        choice_question = Question(
            id=request_id,
            type="single",
            language=language,
            question=prompts.create_builder(language, request_id).render_template(
                "author.place", question=stem
            ),
            options=tuple(get_display_name(language, level, label) for label in labels),
        )
        pending.append(
            (choice_question, labels, client.create_request(render_prompt(choice_question)))
        )
    client.fetch_replies(workspace, "placing", [request for *_, request in pending])
    for choice_question, labels, request in pending:
        if reply := workspace.read_reply(request.id):
            question, candidates = uncategorized[choice_question.id]
            by_letter = dict(zip(choice_question.letters, labels, strict=True))
            chosen = by_letter.get(str(score_completion(choice_question, reply).extracted))
            narrowed[choice_question.id] = (
                question,
                tuple(p for p in candidates if get_label(p) == chosen),
            )
    return narrowed
