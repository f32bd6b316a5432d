"""Start a board."""

import re
import sys
from contextlib import ExitStack
from os import PathLike
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock, Timeout

from cseval.core.model_spec import ModelSpec, to_model_spec
from cseval.datasets import Data
from cseval.errors import InputError
from cseval.leaderboard.board import DEFAULT_BOARD_DIRECTORY, Board
from cseval.leaderboard.datasets import GENERATED, RenumberedSetError
from cseval.leaderboard.submission_scoring import MAX_UPLOAD_BYTES
from cseval.leaderboard.workers import ScoringWorkers
from cseval.utils.optional_dependencies import require_extra

if TYPE_CHECKING:
    from cseval.web.server import BackgroundServer

FIRST_SUBMITTER = "operator"
# Allows for the form fields beside the file.
_MAX_BODY_BYTES = MAX_UPLOAD_BYTES + 32 * 1024


def serve(
    *data: Data,
    board: str | PathLike[str] = DEFAULT_BOARD_DIRECTORY,
    host: str = "127.0.0.1",
    port: int = 8000,
    public_url: str | None = None,
    judge: str | ModelSpec | None = None,
) -> BackgroundServer:
    """Add `data` to the board in a folder, and serve it until the returned site is stopped.

    A board with no set gets a generated one, and a board with no submitter gets a first token.
    """
    require_extra("web", "Serving a board")
    from cseval.web.leaderboard.app import create_board_app
    from cseval.web.server import start_server

    if public_url and not re.fullmatch(r"https?://[\w.:\[\]-]+(?:/[\w.~/-]*)?", public_url):
        raise InputError(
            f"--public-url must be https://HOST or https://HOST/PATH, not {public_url!r}."
        )
    with ExitStack() as cleanup:
        leaderboard = cleanup.enter_context(Board(board, create=True))
        try:
            lock = FileLock(leaderboard.folder / ".lock", mode=0o600, thread_local=False)
            cleanup.enter_context(lock.acquire(blocking=False))
        except Timeout:
            raise InputError(f"The board in {board} is being served already.") from None
        workers = ScoringWorkers(leaderboard.tasks, None if judge is None else to_model_spec(judge))
        leaderboard.entries.lacks_judge = judge is None
        leaderboard.upgrade_sets(_print_notice)
        for dataset in data or ([] if leaderboard.sets.all() else [GENERATED]):
            try:
                leaderboard.sets.add(dataset, notice=_print_notice)
            except RenumberedSetError as error:  # a sorted sheet must not prevent a restart
                _print_notice(str(error))
        workers.start()
        cleanup.callback(workers.stop)
        on_stop = ExitStack()
        app = create_board_app(leaderboard, public_url, on_stop)
        site = start_server(
            app, host=host, port=port, max_body=_MAX_BODY_BYTES, public_url=public_url
        )
        on_stop.push(cleanup.pop_all())
    _print_startup_message(
        leaderboard, (public_url or site.url).rstrip("/"), has_judge=judge is not None
    )
    return site


def _print_startup_message(board: Board, url: str, *, has_judge: bool) -> None:
    sets = board.sets.all()
    for hosted in sets:
        labels = ", keys public" * hosted.public_keys + ", retired" * hosted.retired
        if hosted.holdout:
            labels = f", ranked on a holdout of {hosted.holdout:,}{labels}"
        _print_notice(f"  {hosted.name}: {hosted.questions:,} questions{labels}")
        if not (hosted.holdout or hosted.public_keys or hosted.retired):
            _print_notice(
                "    It has no holdout, so uploads can probe its ranking. To get one, retire it "
                "and run `cseval board add DATA --name NEW`."
            )
        if not (has_judge or hosted.retired) and board.sets.get_questions(hosted.name).needs_judge:
            _print_notice(
                "    It has subjective questions. Entries will wait until there is a --judge."
            )
    if not board.submitters.all():
        questions_url = f"{url}/questions/{quote(sets[0].name)}.jsonl"
        _print_notice(
            "\nA first token, shown only now. `cseval board token NAME` issues more.\n"
            f"  export CSEVAL_TOKEN={board.submitters.issue(FIRST_SUBMITTER)}\n"
            f"  cseval run MODEL --data {questions_url} --out runs/first\n"
            f"  cseval submit runs/first {url}"
        )


def _print_notice(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
