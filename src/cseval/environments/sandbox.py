"""Runs untrusted Python in pydantic-monty, with no file, network or process access."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from cseval.errors import CsevalError
from cseval.utils import optional_dependencies

if TYPE_CHECKING:
    from pydantic_monty import ExternalModule, Monty, MontySession

MAX_MEMORY_BYTES = 64 * 2**20
# CPU time keeps a score independent of the machine's load. Monty has it on Linux only.
_HAS_CPU_CLOCK = sys.platform == "linux"
# All episodes share these workers, which start on demand. A session waits for a free one. Under a
# wall-clock timeout, more workers than cores would make correct code time out.
MAX_WORKER_COUNT = 32 if _HAS_CPU_CLOCK else max(4, os.process_cpu_count() or 1)
_WALL_TIMEOUT_SECONDS = 120
_MAX_MESSAGE_CHARACTERS = 1_500
_POOL_LOCK = threading.Lock()

# Host functions by module and attribute name. A nested mapping is a submodule.
type HostModules = Mapping[str, Callable[..., Any] | HostModules]


class CodeError(Exception):
    """The sandboxed code raised an exception or did not parse. The session remains usable."""


class LimitError(CodeError):
    """The sandboxed code exceeded a resource limit. The session must be discarded."""


class Sandbox:
    def __init__(self, session: MontySession, files: Mapping[str, str], timeout: float) -> None:
        self._session, self._files, self._timeout = session, files, timeout
        self._host_seconds = 0.0

    def run_code(self, code: str, inputs: dict[str, Any], max_host_calls: int) -> Any:
        """The value of the last expression of `code`. Imports count as host calls."""
        import pydantic_monty as monty

        # The worker's own clock stops while the host converts arguments and runs a function.
        start_time = time.thread_time()
        try:
            snapshot = self._session.feed_start(
                code, inputs=inputs, os=self._read_module, print_callback=lambda *_: None
            )
            for _ in range(max_host_calls + 1):
                if isinstance(snapshot, monty.MontyComplete):
                    return snapshot.output
                if time.thread_time() - start_time > self._timeout:
                    raise LimitError(f"Host calls exceeded the timeout of {self._timeout:.1f} s.")
                snapshot = snapshot.resume_auto()
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            if isinstance(error.exception(), TimeoutError | MemoryError):
                # Monty's message holds measured values, which differ from run to run.
                name = type(error.exception()).__name__
                raise LimitError(f"{name}: the code exceeded a resource limit.") from None
            raise CodeError(error.display()[-_MAX_MESSAGE_CHARACTERS:]) from None
        except monty.MontyError as error:
            raise LimitError(f"The code stopped the interpreter: {str(error)[:200]}") from None
        finally:
            self._host_seconds += time.thread_time() - start_time
        raise LimitError(f"The code exceeded the limit of {max_host_calls:,} host calls.")

    def get_cpu_seconds(self) -> float:
        """This session's execution time so far, in the worker or in the host if that is more."""
        worker_seconds = float(self.run_code("import time\ntime.process_time()", {}, 1))
        return max(worker_seconds, self._host_seconds)

    def _read_module(self, *, name: str, args: tuple[Any, ...], **_: Any) -> str:
        """Serves imports from `files`, and denies every other operating system call."""
        if name != "Path.read_text":
            raise PermissionError(f"{name} is not available in the sandbox")
        path = str(args[0]).removeprefix("/")
        if path in self._files:
            return self._files[path]
        directory = path.removesuffix("__init__.py")
        if directory != path and any(other.startswith(directory) for other in self._files):
            return ""
        raise FileNotFoundError(path[:200])


@contextmanager
def open_sandbox(
    files: Mapping[str, str], modules: Mapping[str, HostModules], timeout: float
) -> Iterator[Sandbox]:
    """A new interpreter that can import `files` and `modules`. `timeout` is for one run_code."""
    optional_dependencies.require_extra("agent", "Running a service's code")
    import pydantic_monty as monty

    with ExitStack() as stack:
        try:
            with _POOL_LOCK:
                pool = _start_pool()
            checkout = pool.checkout(
                limits={
                    "max_feed_duration_secs": timeout,
                    "max_memory": MAX_MEMORY_BYTES,
                    "max_recursion_depth": 200,
                    "max_suspensions": 2**31,
                },
                os_policy={"sleep": "zero", "process_time": "elapsed", "random_start": {"seed": 0}},
                external_modules={name: _convert_module(item) for name, item in modules.items()},
            )
            session = stack.enter_context(checkout)
        except (monty.MontyError, OSError, RuntimeError) as error:
            raise CsevalError(f"The pydantic-monty sandbox failed to start: {error}") from error
        yield Sandbox(session, files, timeout)


@cache
def _start_pool() -> Monty:
    from pydantic_monty import Monty

    stack = ExitStack()
    pool = Monty(
        max_processes=MAX_WORKER_COUNT,
        request_timeout=_WALL_TIMEOUT_SECONDS,
        execution_clock="cpu" if _HAS_CPU_CLOCK else "wall",
        # No process serves two sessions, so one episode's code cannot affect another's.
        max_checkouts_per_worker=1,
    )
    atexit.register(stack.close)
    return stack.enter_context(pool)


def _convert_module(attributes: HostModules) -> ExternalModule:
    from pydantic_monty import ExternalModule

    return ExternalModule(
        {
            name: value if callable(value) else _convert_module(value)
            for name, value in attributes.items()
        }
    )
