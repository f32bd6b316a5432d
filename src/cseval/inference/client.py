"""The model client of every role: concurrency limits, retries and replicas."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from itertools import count
from typing import NamedTuple

from cseval.core.messages import Message, ToolSpec
from cseval.core.model_spec import ModelSpec
from cseval.core.reply import SPEND_LIMIT_DETAIL, Reply
from cseval.errors import ModelError
from cseval.inference.concurrency_limiter import ConcurrencyLimiter
from cseval.inference.cost_meter import NO_RESERVATION, CostMeter
from cseval.inference.item_group import ItemGroup
from cseval.inference.replica_pool import ReplicaPool
from cseval.providers.protocol import (
    Model,
    ModelRequest,
    Replica,
    RetryableError,
    ToolsUnsupportedError,
)

_INITIAL_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 60
# Rate limits reset each minute, so a throttled request gets this many retries beyond spec.retries.
_EXTRA_THROTTLE_RETRIES = 4
_MAX_CONSECUTIVE_FAILURES = 20
_THROTTLE_TIMEOUT_SECONDS = 150
# Connection attempts before the client stops, by whether the server has ever responded.
_MAX_CONNECT_FAILURES = {False: 3, True: 12}
# The client stops when both are reached, so that a few long replies in a row do not stop it.
_MAX_TIMEOUT_ROUNDS = 3
_MAX_CONSECUTIVE_TIMEOUTS = 6
_STALL_NOTICE_SECONDS = 90
_SHUTDOWN_GRACE_SECONDS = 2

# Part of each request's id, so that any solver gets a new local sample in each epoch.
current_epoch = ContextVar("current_epoch", default=0)


class ModelUnavailableError(ModelError):
    """No request succeeds, so the remaining ones were not sent."""


class GenerateConfig(NamedTuple):
    # Seeds local sampling. Unique among the requests in flight; by default, a serial number.
    request_id: str = ""
    # The whole answers that are possible, where there are few enough to score each.
    choices: tuple[str, ...] = ()


class ModelClient:
    def __init__(
        self,
        replicas: Sequence[Replica],
        spec: ModelSpec,
        on_retry: Callable[[], None],
        on_notice: Callable[[str], None],
        meter: CostMeter | None = None,
    ) -> None:
        self._meter = meter
        self._pool = ReplicaPool(replicas, spec.timeout)
        self._spec = spec
        self._on_retry = on_retry
        self._on_notice = on_notice
        self._loop = asyncio.get_running_loop()
        self._serial_numbers = count()
        self._pending_count = 0
        # When `_pending_count` last rose from 0.
        self._pending_since = self._loop.time()
        self._consecutive_failures = 0
        self._consecutive_throttles = 0
        self._last_failure = ""

    async def generate(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        config: GenerateConfig = GenerateConfig(),  # noqa: B008
    ) -> Reply:
        """The model's next turn, or a `failed` reply when the retries are exhausted.

        The slot's next request is sent only after the caller next suspends, so a reply that is
        stored at once survives a kill. A ModelError other than ToolsUnsupportedError stops the
        client: every later call raises it too.
        """
        request_id = config.request_id or f"#{next(self._serial_numbers)}"
        if epoch := current_epoch.get():
            request_id += f"@{epoch}"
        meter = self._meter
        reservation = await meter.reserve_request(messages, tools) if meter else NO_RESERVATION
        for group in self._pool.groups:
            group.release_reservation()
        if reservation is None:
            return Reply(finish="failed", detail=SPEND_LIMIT_DETAIL)
        if not self._pending_count:
            self._pending_since = self._loop.time()
        self._pending_count += 1
        reply = None
        try:
            reply = await self._send_with_retries(
                ModelRequest(request_id, messages, tools, config.choices)
            )
        except ToolsUnsupportedError:
            raise
        except asyncio.CancelledError:
            reservation = reservation._replace(advance=0)  # so it is not refunded
            raise
        except ModelError as error:
            self._pool.stop(error)
            raise
        finally:
            self._pending_count -= 1
            if meter:
                meter.settle_request(reservation, messages, tools, reply)
        if reply.finish == "failed":
            self._consecutive_failures += 1
            self._last_failure = reply.detail or ""
        else:
            self._consecutive_failures = 0
        return reply

    async def process_items[T](
        self,
        items: Iterable[T],
        process: Callable[[T], Awaitable[None]],
        *,
        max_active: int | None = None,
    ) -> None:
        """Run `process(item)` as a task for each item, in order, as capacity becomes free.

        Requests of started items go before new items. At most `max_active` items run at once; by
        default, a small multiple of the concurrency limit. The first exception is re-raised after
        the requests in flight have had a short time to finish.
        """
        group = ItemGroup(items, process, max_active)
        self._pool.groups.append(group)
        try:
            await self._admit_items(group)
            while group.tasks and not group.error:
                await group.wait_for_change()
            if group.error:
                # Requests in flight are paid for, so those that are nearly done may finish.
                self._pool.stop(asyncio.CancelledError())
                if group.tasks:
                    await asyncio.wait(group.tasks, timeout=_SHUTDOWN_GRACE_SECONDS)
                raise group.error
            self._check_spend_limit()
        finally:
            await group.cancel_tasks()
            self._pool.groups.remove(group)
            if isinstance(self._pool.error, asyncio.CancelledError):
                self._pool.error = None

    async def report_stalls(self) -> None:
        """Until cancelled, notify when servers produce no output, at doubling intervals."""
        threshold = _STALL_NOTICE_SECONDS
        while any(replica.reports_progress for replica in self._pool.replicas):
            await asyncio.sleep(_STALL_NOTICE_SECONDS / 6)
            idle_seconds = self._loop.time() - max(self._last_output_time, self._pending_since)
            if not self._pending_count or idle_seconds < _STALL_NOTICE_SECONDS:
                threshold = _STALL_NOTICE_SECONDS
            elif idle_seconds >= threshold:
                threshold *= 2
                self._on_notice(
                    f"No output from {self._spec.name} for {idle_seconds:.0f} s (pending requests: "
                    f"{self._pending_count}). It may be loading, thinking or unresponsive. A "
                    f"request is retried after {self._spec.timeout:g} s without output (--timeout)."
                )

    @property
    def _last_output_time(self) -> float:
        return max(replica.last_output_time for replica in self._pool.replicas)

    def _check_spend_limit(self) -> None:
        if self._meter and self._meter.stop_reason:
            raise ModelUnavailableError(
                f"{self._meter.stop_reason}. The same command with a higher limit resumes."
            )

    async def _admit_items[T](self, group: ItemGroup[T]) -> None:
        try:
            for item in group.items:
                while not (group.error or self._pool.error or self._pool.can_admit(group)):
                    await group.wait_for_change()
                if error := group.error or self._pool.error:
                    group.error = error
                    break
                self._check_spend_limit()
                if self._consecutive_failures >= _MAX_CONSECUTIVE_FAILURES:
                    raise ModelUnavailableError(
                        f"Stopped after {_MAX_CONSECUTIVE_FAILURES} requests in a row failed: "
                        f"{self._last_failure}"
                    )
                group.start_item(item)
        except Exception as admission_error:
            group.error = group.error or admission_error
        group.has_more_items = False
        if not group.error:
            self._pool.dispatch_slots()

    async def _send_with_retries(self, request: ModelRequest) -> Reply:
        fault_count = throttle_count = 0
        timeout_reply = None
        while True:
            try:
                replica, concurrency = await self._pool.acquire_slot(
                    has_timed_out=timeout_reply is not None
                )
            except ModelUnavailableError:
                # Stored as failed, so that a resumed run begins with other questions.
                if timeout_reply:
                    return timeout_reply
                raise
            try:
                reply = await replica.send_request(request, concurrency)
                if problem := reply.describe_invalid_usage():
                    raise ModelError(f"{self._spec.name} returned an invalid reply: {problem}")
                self._consecutive_throttles = 0
                return reply
            except RetryableError as error:
                throttle_count += (is_throttled := error.kind == "throttled")
                # An unreachable server is not this request's fault.
                fault_count += error.kind in ("fault", "timeout")
                delay = _compute_backoff(fault_count + throttle_count, error.retry_after)
                self._record_failure(replica.limiter, error, delay)
                reply, retries = Reply(finish="failed", detail=str(error)), self._spec.retries
                if fault_count > retries or throttle_count > retries + _EXTRA_THROTTLE_RETRIES:
                    return reply
                if error.kind == "timeout":
                    # It has waited already, and its retry must queue before new items start.
                    timeout_reply, delay = reply, 0
            finally:
                self._pool.dispatch_slots()
            self._on_retry()
            if delay:
                await self._pool.sleep_unless_stopped(delay, is_throttled=is_throttled)

    def _record_failure(
        self, limiter: ConcurrencyLimiter, error: RetryableError, delay: float
    ) -> None:
        now, limiters = self._loop.time(), self._pool.limiters
        self._consecutive_throttles += error.kind == "throttled" and limiter.limit <= 1
        limiter.record_failure(error, delay, now)
        if limiter.paused_until > now:
            self._loop.call_at(limiter.paused_until + 0.02, self._pool.dispatch_slots)
        if all(map(_is_unreachable, limiters)):
            raise ModelError(f"{error}\nCheck that the server is running and the address is right.")
        # One long Retry-After is honoured before the client stops.
        if (
            self._consecutive_throttles > 3
            and now - self._last_output_time > _THROTTLE_TIMEOUT_SECONDS
            and not any(other.in_flight for other in limiters)
        ):
            raise ModelUnavailableError(
                f"Stopped, since every request was throttled for {_THROTTLE_TIMEOUT_SECONDS} s: "
                f"{error}"
            )
        if all(_is_stalled(other) or _is_unreachable(other) for other in limiters):
            message = f"Stopped after {_MAX_TIMEOUT_ROUNDS} consecutive rounds of timeouts: {error}"
            self._pool.stop(ModelUnavailableError(message))


def _is_unreachable(limiter: ConcurrencyLimiter) -> bool:
    return limiter.connect_failures >= _MAX_CONNECT_FAILURES[limiter.has_responded]


def _is_stalled(limiter: ConcurrencyLimiter) -> bool:
    return (
        limiter.timeout_rounds >= _MAX_TIMEOUT_ROUNDS
        and limiter.timeout_count >= _MAX_CONSECUTIVE_TIMEOUTS
    )


def _compute_backoff(failure_count: int, retry_after: float) -> float:
    backoff = min(_INITIAL_BACKOFF_SECONDS * 2 ** min(failure_count - 1, 10), _MAX_BACKOFF_SECONDS)
    return float(max(retry_after * random.uniform(1, 1.1), backoff * random.uniform(0.5, 1)))


@asynccontextmanager
async def open_client(
    model: Model,
    spec: ModelSpec,
    *,
    on_retry: Callable[[], None] = lambda: None,
    on_notice: Callable[[str], None] = lambda message: None,
    meter: CostMeter | None = None,
) -> AsyncIterator[ModelClient]:
    """Open `model`. `on_notice` receives messages for the user, such as that nothing arrives."""
    async with model.open() as replicas:
        client = ModelClient(replicas, spec, on_retry, on_notice, meter)
        watchdog = asyncio.create_task(client.report_stalls())
        try:
            yield client
        finally:
            watchdog.cancel()
