"""How many requests one replica should have in flight, learnt from its responses."""

from collections.abc import Callable

from cseval.inference.latency_trend import LatencyTrend
from cseval.providers.protocol import RetryableError

_INITIAL_LIMIT = 16
_MAX_LIMIT = 256
_MIN_ROUNDS_FOR_PROBING = 8
_SHORT_ROUND_SECONDS = 0.4
# Gateways commonly close a connection after 60 s without a byte.
_MAX_TOLERATED_LATENCY_SECONDS = 30


class ConcurrencyLimiter:
    def __init__(self, capacity: int | None, timeout: float) -> None:
        self.limit: float = capacity or _INITIAL_LIMIT
        self.in_flight = 0
        # Slots whose request was served, and that have not been refilled yet.
        self._idle_slot_count = 0
        self._served_since_throttle = 0
        self.paused_until = 0.0
        self.has_responded = False
        # These three count from the last response.
        self.connect_failures = 0
        self.timeout_count = 0
        self.timeout_rounds = 0
        self._is_adaptive = capacity is None
        self._max_limit = capacity or _MAX_LIMIT
        self._timeout = timeout
        self._trend = LatencyTrend(_INITIAL_LIMIT, min(timeout / 4, _MAX_TOLERATED_LATENCY_SECONDS))
        # Growth is slow from this limit up. Throttling or timeouts set it.
        self._slow_start_threshold = float("inf")
        self._growth_paused_until = 0.0
        self._next_round_time = 0.0
        self._first_latency: float | None = None
        self._steady_count = 0
        self._max_served_concurrency = 0

    def count_free_slots(self, now: float) -> int:
        return max(0, int(self.limit) - self.in_flight) if now >= self.paused_until else 0

    def acquire_slot(self) -> None:
        self.in_flight += 1
        self._idle_slot_count = max(0, self._idle_slot_count - 1)

    def release_slot(self, *, was_served: bool = False) -> None:
        self.in_flight -= 1
        self._idle_slot_count += was_served
        self._served_since_throttle += was_served

    def record_response(self) -> None:
        """The server produced output, or a final result of any kind."""
        self.has_responded = True
        self.connect_failures = self.timeout_count = self.timeout_rounds = 0

    def record_latency(
        self, latency: float, concurrency: int, now: float, count_backlog: Callable[[], int]
    ) -> None:
        """`latency` runs to a request's first output; `concurrency` is from when it was sent."""
        self._max_served_concurrency = max(self._max_served_concurrency, concurrency)
        if self._is_adaptive:
            self._trend.add_sample(latency, concurrency)
        if self._trend.is_overloaded:
            self.limit = max(min(self.limit, _INITIAL_LIMIT), self.limit - 0.25)
        elif now >= self._growth_paused_until and self.limit < self._max_limit:
            self.limit = min(
                self._max_limit, self.limit + self._compute_step(latency, count_backlog())
            )

    def record_failure(self, error: RetryableError, delay: float, now: float) -> None:
        if error.kind == "throttled":
            self._growth_paused_until = now + delay
            served_count, self._served_since_throttle = self._served_since_throttle, 0
            if served_count >= 2 * self.limit:
                return  # An isolated one may be random. A real limit causes another at once.
            accepted_count = self.in_flight + self._idle_slot_count
            self.limit = self._slow_start_threshold = max(1, min(self.limit, accepted_count))
            if not accepted_count:
                self.paused_until = now + delay
        elif error.kind == "unreachable" and now >= self.paused_until:
            self.limit, self._slow_start_threshold = 1, float("inf")
            self.paused_until = now + min(0.25 * 2**self.connect_failures, 4)
            self.connect_failures += 1

    def record_stall(self, now: float) -> None:
        """A request timed out while the server produced no output for any other."""
        self.timeout_count += 1
        if now < self._next_round_time:
            return
        self._next_round_time = now + self._timeout / 2
        self.timeout_rounds += 1
        if self.timeout_rounds > 1:
            self.limit = 1
            return
        self.limit = max(1, min(self.limit / 2, self._max_served_concurrency or self.limit))
        if self._is_adaptive:
            self._slow_start_threshold = min(self._slow_start_threshold, self.limit)

    def _compute_step(self, latency: float, backlog: int) -> float:
        if self.limit >= self._slow_start_threshold or self._trend.is_elevated:
            # Near the end, a throttled probe would make the whole run wait for one request.
            if backlog < _MIN_ROUNDS_FOR_PROBING * self.limit:
                return 0
            return max(0.1, 1 / self.limit)
        if self._slow_start_threshold < float("inf"):
            return 1
        # Where a round is short, one more costs less than a burst of throttled requests.
        if latency < _SHORT_ROUND_SECONDS:
            return 3
        # A server that queues answers later requests later. While latency stays level, the steps
        # grow, so that the first round alone can reach the maximum.
        self._first_latency = self._first_latency or latency
        if latency > 1.5 * self._first_latency:
            return 2
        self._steady_count += 1
        return 2 * self._steady_count
