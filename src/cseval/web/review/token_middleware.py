"""Token authentication for the review server, whose port every local user can connect to."""

from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_INVALID_TOKEN = "The token is missing or out of date. Open the URL that `cseval review` printed."


class TokenMiddleware:
    """Requires the token on every route, as a bearer token or in the `token` query parameter.

    It sets no cookie, because browsers send cookies to every port of a host.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_referrer_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["referrer-policy"] = "no-referrer"
            await send(message)

        request = Request(scope)
        bearer_token = request.headers.get("authorization", "").removeprefix("Bearer ")
        token = request.query_params.get("token", bearer_token)
        is_valid = compare_digest(token.encode(), self._token)
        app = self._app if is_valid else JSONResponse({"detail": _INVALID_TOKEN}, 403)
        await app(scope, receive, send_with_referrer_policy)
