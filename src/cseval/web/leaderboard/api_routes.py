"""A board's JSON API. The docstrings here are its documentation."""

from dataclasses import dataclass, replace
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from cseval.core.limits import MEGABYTE
from cseval.datasets.remote import RETIRED_HEADER
from cseval.leaderboard.board import Board
from cseval.leaderboard.entries import MAX_NOTES_CHARS
from cseval.leaderboard.schemas import OVERALL, Account, Entry, HostedSet, Ranking
from cseval.leaderboard.submission_scoring import MAX_ANSWER_CHARS, MAX_JSON_DEPTH, MAX_UPLOAD_BYTES
from cseval.leaderboard.submitters import MAX_NAME_CHARS
from cseval.web.leaderboard.upload_limiter import UploadLimiter
from cseval.web.leaderboard.views import LiveViews


@dataclass
class Problem:
    """Why a request was refused."""

    detail: str


_ERROR_DESCRIPTIONS = {
    401: "The token is missing, unknown or revoked",
    403: "The entry is someone else's or hidden, or the request came from another site's page",
    404: "No such thing, or a private one",
    408: "The upload was too slow",
    409: "The set is retired",
    413: f"The upload is over {MAX_UPLOAD_BYTES // MEGABYTE} MB",
    422: "A parameter or the file is malformed, or the file lacks answers",
    429: "The quota is used up",
}
_SUBMISSION_SCHEMA = {
    "type": "array",
    "description": f"The official format, nested no more than {MAX_JSON_DEPTH} deep.",
    "items": {
        "type": "object",
        "required": ["question_id", "answer"],
        "properties": {
            "question_id": {"type": ["string", "integer"]},
            "answer": {
                "type": ["string", "boolean", "number", "array", "null"],
                "items": {"type": "string"},
                "maxLength": MAX_ANSWER_CHARS,
            },
        },
    },
    "examples": [[{"question_id": 1, "answer": "B"}, {"question_id": "2", "answer": "ACD"}]],
}
_JSONL_MEDIA_TYPE = "application/jsonl"

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
SetName = Annotated[str, Path(description="The name of a set.")]
ModelName = Annotated[
    str, Query(min_length=1, max_length=MAX_NAME_CHARS, description="The model's name.")
]
EntryId = Annotated[str, Path(description="The id of an entry.")]


def _describe_errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {
        status: {"model": Problem, "description": _ERROR_DESCRIPTIONS[status]}
        for status in statuses
    }


def create_api_router(board: Board, views: LiveViews, upload_limiter: UploadLimiter) -> APIRouter:
    # A plain function runs in a thread, as one that may wait for the disk should.
    api = APIRouter(generate_unique_id_function=lambda route: route.name)

    def authenticate_bearer(bearer: Bearer) -> str:
        return board.submitters.authenticate_token(bearer.credentials if bearer else "")

    @api.get("/api/sets")
    async def list_sets() -> list[HostedSet]:
        """The hosted sets: open ones first, and the newest first."""
        return views().sets

    @api.get(
        "/questions/{set}.jsonl",
        response_class=Response,
        responses={200: {"content": {_JSONL_MEDIA_TYPE: {}}}, **_describe_errors(404, 422)},
    )
    def download_questions(set: SetName) -> Response:
        """A set's questions without their keys, as JSON Lines. `cseval run --data` takes this
        address, unless the set is retired."""
        file = board.sets.get_questions(set).public_file
        headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(set)}.jsonl"}
        if board.sets.get(set).retired:
            headers[RETIRED_HEADER] = "true"
        return Response(file, media_type=_JSONL_MEDIA_TYPE, headers=headers)

    @api.get(
        "/api/sets/{set}/leaderboard", response_model=Ranking, responses=_describe_errors(404, 422)
    )
    async def read_leaderboard(
        set: SetName,
        sort: Annotated[str, Query(description="overall, or one of the set's slices.")] = OVERALL,
        page: Annotated[int, Query(ge=1, description="Counted from 1.")] = 1,
    ) -> Response:
        """A page of the public entries, best first."""
        return Response(views().encode_ranking(set, sort, page), media_type="application/json")

    @api.post(
        "/api/sets/{set}/entries",
        status_code=201,
        responses={
            200: {"model": Entry, "description": "You sent these answers before"},
            **_describe_errors(*_ERROR_DESCRIPTIONS),
        },
        openapi_extra={
            "requestBody": {
                "required": True,
                "content": {"application/json": {"schema": _SUBMISSION_SCHEMA}},
            }
        },
    )
    async def upload_answers(
        request: Request,
        response: Response,
        bearer: Bearer,
        set: SetName,
        name: ModelName,
        notes: Annotated[
            str, Query(max_length=MAX_NOTES_CHARS, description="How it was run.")
        ] = "",
        partial: Annotated[
            bool, Query(description="Take a file that leaves out questions, or is mostly empty.")
        ] = False,
    ) -> Entry:
        """Make a private entry, which uses up one upload. Missing and empty answers count as
        wrong. Answers that you sent before return their entry, at no cost. While `scores` is null,
        ask for the entry again, unless it `lacks_judge`."""
        entry = await upload_limiter.submit_upload(
            authenticate_bearer(bearer), set, request.body, name, notes, partial
        )
        response.status_code = 200 if entry.repeated else 201
        return await run_in_threadpool(board.attach_metrics, entry)

    @api.get(
        "/api/entries/{id}",
        responses=_describe_errors(401, 404, 422),
        openapi_extra={"security": [{}]},
    )
    def read_entry(bearer: Bearer, id: EntryId) -> Entry:
        """A public entry or, with a token, any of your own."""
        viewer = authenticate_bearer(bearer) if bearer else None
        return board.attach_metrics(board.entries.get(id, viewer))

    @api.post("/api/entries/{id}/publish", responses=_describe_errors(401, 403, 404, 409, 422))
    def publish_entry(bearer: Bearer, id: EntryId) -> Entry:
        """Put your entry on the leaderboard, now or once it is graded. This discloses its
        `holdout` score, which raises the margin of the entries that you publish later."""
        return board.attach_metrics(board.entries.publish(id, authenticate_bearer(bearer)))

    @api.post("/api/entries/{id}/withdraw", responses=_describe_errors(401, 403, 404, 422))
    def withdraw_entry(bearer: Bearer, id: EntryId) -> Entry:
        """Make your entry private again. The upload is not given back."""
        return board.attach_metrics(board.entries.withdraw(id, authenticate_bearer(bearer)))

    @api.post("/api/entries/{id}/rename", responses=_describe_errors(401, 403, 404, 422))
    def rename_entry(bearer: Bearer, id: EntryId, name: ModelName) -> Entry:
        """Correct your entry's name."""
        return board.attach_metrics(board.entries.rename(id, authenticate_bearer(bearer), name))

    @api.get("/api/account", responses=_describe_errors(401))
    def read_account(bearer: Bearer) -> Account:
        """Your entries, and the uploads that you have left."""
        account = board.entries.get_account(authenticate_bearer(bearer))
        return replace(account, entries=list(map(board.attach_metrics, account.entries)))

    return api
