"""Serve an app from a thread of its own, so that a notebook can as well as a command."""

import errno
import ipaddress
import socket
import sys
import threading
import time
from typing import Self

import uvicorn
from starlette.requests import Request
from starlette.types import ASGIApp

from cseval.core.limits import MEGABYTE
from cseval.core.question import Language
from cseval.errors import CsevalError, InputError
from cseval.web.security_middleware import SecurityMiddleware


class BackgroundServer:
    """A running server. As a context manager, it stops on the way out."""

    def __init__(self, app: ASGIApp, listener: socket.socket, url: str) -> None:
        self.url = url
        # An access log would hold the addresses of private pages.
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        while not self._server.started:
            if not self._thread.is_alive():
                listener.close()
                raise CsevalError("The server stopped as it started.")
            time.sleep(0.005)

    def wait(self) -> None:
        """Serve until Ctrl-C, which is the usual way to stop and so no error."""
        try:
            while self._thread.is_alive():
                time.sleep(0.2)
        except KeyboardInterrupt:
            self.stop()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"Site({self.url.partition('?')[0]!r})"  # the query may hold a token


def start_server(
    app: ASGIApp,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    max_body: int = MEGABYTE,
    public_url: str | None = None,
    path: str = "",
) -> BackgroundServer:
    """Serve `app` behind SecurityMiddleware, and print its URL. Port 0 takes any free one.

    `public_url` is the address of a reverse proxy in front. `path` is appended to the site's URL.
    """
    listener = _create_listener(host, port)
    bound_host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(bound_host)
    url_host = socket.gethostname() if address.is_unspecified else bound_host
    url = f"http://[{url_host}]:{port}" if ":" in url_host else f"http://{url_host}:{port}"
    url += path
    # On other interfaces the machine's host names are unknown.
    allowed_hosts = (
        {"localhost", "127.0.0.1", "::1", bound_host, host} if address.is_loopback else None
    )
    site = BackgroundServer(
        SecurityMiddleware(app, allowed_hosts, max_body, public_url), listener, url
    )
    print(f"Serving at {url}", file=sys.stderr, flush=True)
    return site


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is taken. Choose another --port, or --port 0 for any free one."
            ) from None
        raise InputError(f"Can't listen on {host}, port {port}: {error}.") from None


def negotiate_language(request: Request) -> Language:
    """The one in ?lang=, else the first of ours that the browser lists, else English."""
    preferences = [request.query_params.get("lang", "")]
    preferences += request.headers.get("accept-language", "").split(",")
    supported = (
        language
        for language in (preference.strip()[:2].lower() for preference in preferences)
        if language in ("en", "zh")
    )
    return "zh" if next(supported, None) == "zh" else "en"
