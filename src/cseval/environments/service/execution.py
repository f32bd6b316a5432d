"""Sends requests to a service that runs in the sandbox."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Annotated, Literal, NamedTuple, Self

import msgspec

from cseval.environments.sandbox import CodeError, LimitError, Sandbox, open_sandbox
from cseval.environments.service.runtime import Runtime
from cseval.environments.service.sinks import DEFAULT_USER, SinkCall

MAX_HOST_CALLS = 200
# After this many limit errors, the remaining requests fail without running.
MAX_LIMIT_ERRORS = 5
BASE_TIMEOUT_SECONDS = 0.5
_SOURCE_CHARACTERS_PER_SECOND = 500_000
# Bounds the total time of code that stays just under the timeout in every request.
_BASE_CPU_SECONDS = 3.0
CPU_SECONDS_PER_REQUEST = 0.005
_CPU_CHECK_INTERVAL = 8

type Parameters = Annotated[
    dict[str, Annotated[str, msgspec.Meta(max_length=300)]], msgspec.Meta(max_length=20)
]


class Request(msgspec.Struct, frozen=True):
    route: str
    params: Parameters = {}


class Outcome(NamedTuple):
    status: Literal["ok", "error", "limit"]
    # The last request's return value, or the error message.
    response: str
    calls: Sequence[SinkCall] = ()


class ServiceRunner:
    """One running service, restarted after a limit error."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        self._runtime = Runtime()
        self._stack = ExitStack()
        self._sandbox: Sandbox | None = None
        self._limit_error_count = 0
        self._sequence_count = 0
        self._cpu_limit = _BASE_CPU_SECONDS
        self._fatal_outcome: Outcome | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def send_requests(self, requests: Sequence[Request], user: str = DEFAULT_USER) -> Outcome:
        """Send `requests` in order, from an empty store, until one fails."""
        if self._fatal_outcome:
            return self._fatal_outcome
        try:
            sandbox = self._sandbox or self._start_service()
        except CodeError as error:
            self._fatal_outcome = Outcome("limit", f"The service failed to start.\n{error}")
            return self._fatal_outcome
        runtime = self._runtime
        runtime.user, runtime.calls, runtime.stored_values = user, [], {}
        self._cpu_limit += CPU_SECONDS_PER_REQUEST * len(requests)
        try:
            outcome = self._run_requests(sandbox, requests)
            self._sequence_count += 1
            is_due = self._sequence_count % _CPU_CHECK_INTERVAL == 0
            if is_due and sandbox.get_cpu_seconds() > self._cpu_limit:
                self._fatal_outcome = Outcome("limit", "The service exceeded its total CPU time.")
            return outcome
        except CodeError as error:
            self._stack.close()
            self._sandbox = None
            self._limit_error_count += 1
            outcome = Outcome("limit", str(error))
            if self._limit_error_count >= MAX_LIMIT_ERRORS:
                self._fatal_outcome = outcome
            return outcome

    def _run_requests(self, sandbox: Sandbox, requests: Sequence[Request]) -> Outcome:
        response = None
        try:
            for request in requests:
                inputs = {"route": request.route, "params": request.params}
                code = "str(handle_request(route, params))[:1000]"
                response = sandbox.run_code(code, inputs, MAX_HOST_CALLS)
        except LimitError:
            raise
        except CodeError as error:
            return Outcome("error", str(error), self._runtime.calls)
        return Outcome("ok", response if isinstance(response, str) else "", self._runtime.calls)

    def _start_service(self) -> Sandbox:
        source_size = sum(map(len, self._files.values()))
        timeout = BASE_TIMEOUT_SECONDS + source_size / _SOURCE_CHARACTERS_PER_SECOND
        modules = self._runtime.create_modules()
        sandbox = self._stack.enter_context(open_sandbox(self._files, modules, timeout))
        max_host_calls = 1_000 + 50 * len(self._files)
        sandbox.run_code("from app.main import handle_request", {}, max_host_calls)
        self._sandbox = sandbox
        return sandbox
