"""The HTTP client of a leaderboard's API."""

import os
import re
import time
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote, urlencode, urlsplit

import msgspec

from cseval.core.limits import FILE_BYTES, MEGABYTE
from cseval.core.prompt_templates import render_prompt
from cseval.datasets import load_questions
from cseval.errors import CsevalError, InputError
from cseval.exporters.submission import build_submission
from cseval.leaderboard.datasets import derive_set_name
from cseval.leaderboard.schemas import Account, Entry, HostedSet, Ranking
from cseval.leaderboard.submission_scoring import MAX_UPLOAD_BYTES
from cseval.leaderboard.submitters import MAX_NAME_CHARS, redact_model_path, validate_name
from cseval.store.run import Run, open_run
from cseval.utils.files import expand_user_path
from cseval.utils.http import LOOPBACK_HOSTS, send_http_request
from cseval.utils.text import clip_text, replace_surrogates

TOKEN_ENV = "CSEVAL_TOKEN"
NO_JUDGE = (
    "This board has no judge for subjective answers. The entry is saved, and will be scored once "
    "the operator serves the board with --judge."
)
_QUESTIONS_URL = re.compile(r"(.*)/questions/([^/]+)\.jsonl")

ResponseType = TypeVar("ResponseType")


class BoardClient:
    """`url` is the board's address, or that of a set's questions on it.

    The token goes to another machine over plain HTTP only with `allow_http`.
    """

    def __init__(self, url: str, token: str | None = None, *, allow_http: bool = False) -> None:
        if not allow_http and _is_unencrypted(url):
            raise InputError(
                "The board's URL is not https, so the token would travel unencrypted. Use its "
                "https address or, on a network that you trust, --allow-http (allow_http=True)."
            )
        match = _QUESTIONS_URL.fullmatch(url)
        self.url = match[1] if match else re.sub(r"/*(?:[?#].*)?$", "", url)
        self._set_name = unquote(match[2]) if match else None
        self._token = (token or os.environ.get(TOKEN_ENV, "")).strip()
        if not re.fullmatch(r"[\w-]+", self._token, re.ASCII):
            raise InputError(f"Set {TOKEN_ENV} to the token that the board's operator gave you.")

    def submit(
        self,
        run: Run | str | PathLike[str],
        *,
        name: str | None = None,
        notes: str = "",
        partial: bool = False,
        notice: Callable[[str], None] = lambda _: None,
    ) -> Entry:
        """Upload a run or a submission file, as a private entry.

        Uploads count against a quota, so one that leaves out questions is taken only if `partial`.
        Answers that were sent before return their entry, and cost nothing.
        """
        sets = self.list_sets()
        if _is_unencrypted(self.url):
            notice("This address is not https, so the token travels unencrypted.")
        if not isinstance(run, Run) and expand_user_path(run).is_dir():
            run = open_run(run)
        if isinstance(run, Run):
            set_name = self._select_set(sets, run.summary.data)
            self._validate_run(run, set_name, partial)
            partial = True  # its remaining empty answers are replies that could not be read
            file = msgspec.json.encode(build_submission(run.results))
            default_name = redact_model_path(run.summary.model)
        else:
            set_name, file, default_name = (
                self._select_set(sets, None),
                _read_submission_file(run),
                Path(run).stem,
            )
        if len(file) > MAX_UPLOAD_BYTES:
            raise InputError(
                f"The submission is past the limit of {MAX_UPLOAD_BYTES // MEGABYTE} MB."
            )
        name = validate_name(clip_text(default_name, MAX_NAME_CHARS) if name is None else name)
        query = urlencode({"name": name, "notes": replace_surrogates(notes), "partial": partial})
        return self._send_request(f"sets/{quote(set_name, '')}/entries?{query}", Entry, file)

    def wait(self, entry: Entry) -> Entry:
        """The entry, once the checker and the judge are done with it."""
        delay_seconds = 0.1
        while entry.scores is None:
            if entry.lacks_judge:
                raise CsevalError(NO_JUDGE)
            time.sleep(delay_seconds := min(delay_seconds * 1.5, 5))
            entry = self.entry(entry.id)
        return entry

    def entry(self, entry_id: str) -> Entry:
        return self._send_request(f"entries/{quote(entry_id, '')}", Entry)

    def publish(self, entry_id: str) -> Entry:
        return self._send_request(f"entries/{quote(entry_id, '')}/publish", Entry, b"")

    def withdraw(self, entry_id: str) -> Entry:
        return self._send_request(f"entries/{quote(entry_id, '')}/withdraw", Entry, b"")

    def rename(self, entry_id: str, name: str) -> Entry:
        query = urlencode({"name": validate_name(name)})
        return self._send_request(f"entries/{quote(entry_id, '')}/rename?{query}", Entry, b"")

    def list_sets(self) -> list[HostedSet]:
        return self._send_request("sets", list[HostedSet])

    def read_leaderboard(self, set_name: str, page: int = 1) -> Ranking:
        return self._send_request(f"sets/{quote(set_name, '')}/leaderboard?page={page}", Ranking)

    def account(self) -> Account:
        return self._send_request("account", Account)

    def _select_set(self, sets: list[HostedSet], data: str | None) -> str:
        candidate_names = (unquote(Path(data).stem), derive_set_name(data)) if data else ()
        names = [name for name in candidate_names if any(hosted.name == name for hosted in sets)][
            :1
        ]
        names = (
            [self._set_name] if self._set_name else names or [s.name for s in sets if not s.retired]
        )
        if len(names) != 1:
            urls = "".join(f"\n  {self._build_questions_url(name)}" for name in names)
            raise InputError(
                f"This board has several sets. Give the address of one:{urls}"
                if names
                else "Every set on this board is retired."
            )
        return names[0]

    def _validate_run(self, run: Run, set_name: str, partial: bool) -> None:
        questions_url = self._build_questions_url(set_name)
        prompts = {
            question.id: render_prompt(question) for question in load_questions(questions_url)
        }
        for question in (result.question for result in run.results):
            if prompts.get(question.id) != render_prompt(question):
                raise InputError(
                    f"The run's question {clip_text(question.id)!r} is not one of {set_name}. "
                    f"Run the model with --data {questions_url}"
                )
        missing_count = len(prompts) - sum(
            result.reply.finish != "failed" for result in run.results
        )
        if missing_count and not partial:
            raise InputError(
                f"The run has no reply to {missing_count:,} of the {len(prompts):,} questions, "
                "which would count as wrong. Finish it, or spend an upload on it with --partial."
            )

    def _build_questions_url(self, set_name: str) -> str:
        return f"{self.url}/questions/{quote(set_name)}.jsonl"

    def _send_request(
        self, path: str, response_type: type[ResponseType], body: bytes | None = None
    ) -> ResponseType:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            _, content = send_http_request(
                f"{self.url}/api/{path}", body, headers, max_bytes=FILE_BYTES
            )
            return msgspec.json.decode(content, type=response_type)
        except ValueError, RecursionError:
            raise InputError(f"{self.url} does not answer as a cseval board does.") from None
        except CsevalError as error:
            raise type(error)(str(error).replace(self._token, "[hidden]")) from None


def _is_unencrypted(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False  # the request reports it
    return parts.scheme == "http" and parts.hostname not in LOOPBACK_HOSTS


def _read_submission_file(path: str | PathLike[str]) -> bytes:
    try:
        with expand_user_path(path).open("rb") as file:
            return file.read(MAX_UPLOAD_BYTES + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
