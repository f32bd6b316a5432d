"""Start the review page."""

import getpass
import secrets
from typing import TYPE_CHECKING

from cseval.authoring.workspace import DEFAULT_WORKSPACE, DirectoryPath, open_workspace
from cseval.errors import InputError
from cseval.utils.optional_dependencies import require_extra

if TYPE_CHECKING:
    from cseval.web.server import BackgroundServer

MAX_REVIEWER_CHARS = 80


def review(
    workspace: DirectoryPath = DEFAULT_WORKSPACE, *, reviewer: str | None = None, port: int = 0
) -> BackgroundServer:
    """Serve the page on loopback until the site is stopped. Port 0 takes any free one.

    Decisions are recorded under `reviewer`, which defaults to the login name. The site's `url`
    contains a random token that every request needs.
    """
    require_extra("web", "The review page")
    from cseval.web.review.app import create_review_app
    from cseval.web.review.token_middleware import TokenMiddleware
    from cseval.web.server import start_server

    name = (_get_login_name() if reviewer is None else reviewer).strip()
    if not (0 < len(name) <= MAX_REVIEWER_CHARS and name.isprintable()):
        raise InputError(
            f"--reviewer takes a name of 1 to {MAX_REVIEWER_CHARS} printable characters."
        )
    with open_workspace(workspace) as store:
        directory = store.directory.resolve()
    token = secrets.token_urlsafe(32)
    app = TokenMiddleware(create_review_app(directory, name), token)
    return start_server(app, port=port, path=f"/?token={token}")


def _get_login_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user may have none
        raise InputError("Say who is reviewing, with --reviewer.") from None
