"""The one contract that the model under test, the judge and the extractor all meet."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, NamedTuple, Protocol

from cseval.core.messages import Message, ToolSpec
from cseval.core.reply import Reply
from cseval.errors import ModelError


class ModelRequest(NamedTuple):
    # Seeds local sampling, so that a reply does not depend on its batch.
    id: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    # The whole answers that are possible, where there are few enough to score each.
    choices: tuple[str, ...] = ()
    # To be called whenever part of the reply arrives. Set only if the replica reports progress.
    on_progress: Callable[[], None] | None = None


class RetryableError(Exception):
    """Transient failure. The client retries the request after at least `after` seconds."""

    def __init__(
        self,
        message: str,
        kind: Literal["fault", "throttled", "timeout", "unreachable"] = "fault",
        retry_after: float = 0,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


class ToolsUnsupportedError(ModelError):
    """The server or its model rejects requests with tools. Requests without tools still work."""


class Replica(Protocol):
    """One instance of a model: a server, or weights in this process.

    A replica with a true `reports_progress` attribute calls `ModelRequest.on_progress`, and the
    client applies `ModelSpec.timeout` to it. Any other replica has no timeout.
    """

    # The most requests in flight, or None for an adaptive limit.
    capacity: int | None

    async def send_request(self, request: ModelRequest) -> Reply:
        """Raises RetryableError for a transient failure, and ModelError to stop the run."""


class Model(Protocol):
    # Everything that can change a reply, and no secret.
    identity: dict[str, Any]

    @property
    def used(self) -> dict[str, Any]:
        """Settings that are known only once the model is open or has answered."""

    def open(self) -> AbstractAsyncContextManager[list[Replica]]: ...
