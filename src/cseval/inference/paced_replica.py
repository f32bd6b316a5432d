"""One replica with its concurrency limit and timeouts."""

import asyncio
from collections.abc import Callable

from cseval.core.reply import Reply
from cseval.inference.concurrency_limiter import ConcurrencyLimiter
from cseval.inference.request_timeouts import RequestTimeouts
from cseval.providers.protocol import ModelRequest, Replica, RetryableError


class PacedReplica:
    def __init__(
        self,
        replica: Replica,
        timeout: float,
        count_backlog: Callable[[], int],
        on_capacity_change: Callable[[], None],
    ) -> None:
        self.limiter = ConcurrencyLimiter(replica.capacity, timeout)
        self.reports_progress: bool = getattr(replica, "reports_progress", False)
        self._loop = asyncio.get_running_loop()
        self.last_output_time = self._loop.time()
        self._replica = replica
        self._timeout = timeout
        self._timeouts = RequestTimeouts(timeout)
        self._count_backlog = count_backlog
        self._on_capacity_change = on_capacity_change

    async def send_request(self, request: ModelRequest, concurrency: int) -> Reply:
        """Make one attempt and release its slot. `concurrency` is from when it was acquired."""
        start_time, task = self._loop.time(), asyncio.current_task()
        assert task
        has_output, timed_request, reply = False, None, None

        def record_progress() -> None:
            nonlocal has_output
            assert timed_request
            timed_request.output_time = now = self._record_output()
            if not has_output:
                has_output = True
                self.limiter.record_latency(now - start_time, concurrency, now, self._count_backlog)
                self._on_capacity_change()

        if self.reports_progress:
            timed_request = self._timeouts.start_request(task.cancel)
            request = ModelRequest(*request[:-1], record_progress)
        try:
            reply = await self._replica.send_request(request)
        except asyncio.CancelledError:
            # As in asyncio.timeout, any other cancellation takes precedence.
            if not (timed_request and timed_request.has_expired) or task.uncancel():
                raise
            raise self._record_timeout() from None
        finally:
            self.limiter.release_slot(was_served=reply is not None)
            if timed_request:
                self._timeouts.end_request(timed_request, is_complete=reply is not None)
        now = self._record_output()
        # A rejection is quick under any load, so it says nothing about capacity.
        if not has_output and reply.finish in ("stop", "length"):
            self.limiter.record_latency(now - start_time, concurrency, now, self._count_backlog)
        reply.seconds = round(now - start_time, 3)
        return reply

    def _record_output(self) -> float:
        self.limiter.record_response()
        self.last_output_time = self._loop.time()
        return self.last_output_time

    def _record_timeout(self) -> RetryableError:
        now = self._loop.time()
        # While other replies keep arriving, this one is merely long.
        if now - self.last_output_time >= 0.9 * self._timeout:
            self.limiter.record_stall(now)
        return RetryableError(f"no reply within {self._timeout:g} s (--timeout)", "timeout")
