"""The review page, and the requests that it makes."""

from collections.abc import Callable
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from cseval.authoring.draft_index import MAX_QUERY_CHARS, PAGE_SIZE, DraftIndex, DraftQuery
from cseval.authoring.records import Note
from cseval.authoring.review import (
    DecisionRequest,
    DraftValidationError,
    NoteRequest,
    apply_decision,
)
from cseval.authoring.review_item import build_review_item
from cseval.authoring.workspace import StaleDecisionError, Workspace, open_workspace
from cseval.core.display_names import TERMS
from cseval.core.taxonomy import CATEGORIES, SUBCATEGORIES
from cseval.errors import CsevalError, InputError
from cseval.rendering import TemplateRenderer
from cseval.web.server import negotiate_language

_RENDERER = TemplateRenderer("cseval.web")


def create_review_app(workspace_directory: Path, reviewer: str) -> Starlette:
    index = DraftIndex(reviewer)

    def refresh_index() -> DraftIndex:
        with open_workspace(workspace_directory) as workspace:
            index.refresh_entries(workspace)
        return index

    def respond_with(operation: Callable[[Workspace], object]) -> Response:
        with open_workspace(workspace_directory) as workspace:
            return _create_json_response(operation(workspace))

    def get_page(request: Request) -> Response:
        refresh_index()
        page = _RENDERER.render(
            "review.html",
            negotiate_language(request),
            reviewer=reviewer,
            workspace_directory=workspace_directory,
            terms=TERMS,
            categories=[*sorted(index.custom_categories), *CATEGORIES],
            subcategories=SUBCATEGORIES,
            strategies=sorted(index.strategies),
            empty_count=len(index.empty_ids),
            page_size=PAGE_SIZE,
            max_query_chars=MAX_QUERY_CHARS,
        )
        return HTMLResponse(page)

    def get_drafts(request: Request) -> Response:
        return _create_json_response(refresh_index().search_drafts(_parse_query(request)))

    def get_queues(request: Request) -> Response:
        return _create_json_response(refresh_index().list_queues(_parse_query(request)))

    def get_card(request: Request) -> Response:
        draft = request.query_params.get("draft", "")
        with open_workspace(workspace_directory) as workspace:
            index.refresh_entries(workspace)
            standing = workspace.read_standing(draft)
        item = build_review_item(standing, reviewer, is_retired=draft in index.retired_ids)
        return _create_json_response(item)

    async def post_decision(request: Request) -> Response:
        decision = await _read_body(request, DecisionRequest, reviewer)
        return await run_in_threadpool(
            respond_with, lambda workspace: apply_decision(workspace, index, decision)
        )

    async def post_note(request: Request) -> Response:
        body = await _read_body(request, NoteRequest, reviewer)
        note = Note(draft=body.draft, who=reviewer, text=body.text)
        return await run_in_threadpool(
            respond_with, lambda workspace: workspace.add_note(note, body.previous)
        )

    # Built before the server starts, so that the first search is as fast as later ones.
    refresh_index()
    return Starlette(
        routes=[
            Route("/", get_page),
            Route("/drafts", get_drafts),
            Route("/queues", get_queues),
            Route("/card", get_card),
            Route("/decisions", post_decision, methods=["POST"]),
            Route("/notes", post_note, methods=["POST"]),
        ],
        exception_handlers={CsevalError: _handle_error, HTTPException: _handle_error},
    )


def _parse_query(request: Request) -> DraftQuery:
    try:
        return msgspec.convert(dict(request.query_params), DraftQuery, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"Invalid query parameter: {error}.") from None


async def _read_body[Body: (DecisionRequest, NoteRequest)](
    request: Request, body_type: type[Body], reviewer: str
) -> Body:
    # No form can send this type, and no other site's script without asking first.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415, "Send the request body as application/json.")
    try:
        body = msgspec.json.decode(await request.body(), type=body_type)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"Invalid request body: {error}.") from None
    # A tab can outlive its server, and the next one may be someone else's.
    if body.reviewer != reviewer:
        raise HTTPException(403, f"The reviewer here is now {reviewer}. Reload the page.")
    return body


def _create_json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _handle_error(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _create_json_response({"detail": error.detail}, error.status_code)
    if isinstance(error, DraftValidationError):
        details = {"faults": error.faults, "can_overrule": error.can_overrule}
        return _create_json_response({"detail": str(error), **details}, 422)
    status = (
        409
        if isinstance(error, StaleDecisionError)
        else 400
        if isinstance(error, InputError)
        else 503
    )
    return _create_json_response({"detail": str(error)}, status)
