"""Run a reply's rule or query on hidden cases, in a child process that can be killed."""

import atexit
import json
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from cseval.core.question import Fields
from cseval.core.reply import Status

MAX_CODE_CHARS = 10_000
# The engines have much shorter limits of their own. This timeout is for one that hangs anyway.
_TIMEOUT_SECONDS = 20

_CheckResult = tuple[Status, str | None]


class _WorkerProcess:
    """One child process, started on demand and used by one thread at a time."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self._stop_process)

    def run_task(self, task: object) -> _CheckResult:
        with self._lock:
            try:
                # The empty task is a health check. A process that died while idle is replaced
                # here, so that a failure below is always caused by `task`.
                if not (self._process and self._send_task(None)):
                    self._start_process()
                    if not self._send_task(None):
                        return "unjudged", "the checker could not start"
                result = self._send_task(task)
            except BaseException:
                self._stop_process()  # or its late result would be read as the next task's
                raise
        return result or ("wrong", "it ran out of time or memory")

    def _start_process(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Ctrl-C is for the parent. A check that it ended would count as a wrong answer.
            start_new_session=True,
        )

    def _send_task(self, task: object) -> _CheckResult | None:
        process = self._process
        assert process and process.stdin and process.stdout
        timer = threading.Timer(_TIMEOUT_SECONDS, process.kill)
        timer.start()
        try:
            process.stdin.write(json.dumps(task).encode() + b"\n")
            process.stdin.flush()
            status, reason = json.loads(process.stdout.readline())
        except OSError, ValueError:
            self._stop_process()
            return None
        finally:
            timer.cancel()
        return status, reason

    def _stop_process(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
            self._process = None


_WORKER = _WorkerProcess()


def run_cases(checker: str, code: str, cases: Fields) -> _CheckResult:
    """Blocks until the check ends. It is safe to call from any thread."""
    if len(code) > MAX_CODE_CHARS:
        return "wrong", f"it is past the limit of {MAX_CODE_CHARS:,} characters"
    return _WORKER.run_task([checker, code, cases])
