"""Inactivity timeouts for the requests in flight at one server.

A request times out when neither it nor a request sent before it has produced output for the length
of the timeout. Waiting in the server's queue behind our own requests is therefore not a timeout.
"""

import asyncio
from bisect import bisect_right
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from operator import attrgetter, itemgetter


@dataclass(slots=True, eq=False)
class TimedRequest:
    start_time: float
    output_time: float
    on_timeout: Callable[[], object]
    deadline: float

    @property
    def has_expired(self) -> bool:
        return self.deadline == inf


class RequestTimeouts:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._active: set[TimedRequest] = set()
        # One timer serves all the requests, since most end long before their deadlines.
        self._timer: asyncio.TimerHandle | None = None
        # (start time, end time) of recently completed requests, ascending in both.
        self._completed: deque[tuple[float, float]] = deque()

    def start_request(self, on_timeout: Callable[[], object]) -> TimedRequest:
        now = self._loop.time()
        request = TimedRequest(now, now, on_timeout, now + self._timeout)
        self._timer = self._timer or self._loop.call_at(request.deadline, self._check_deadlines)
        self._active.add(request)
        return request

    def end_request(self, request: TimedRequest, *, is_complete: bool) -> None:
        self._active.discard(request)
        if is_complete:
            now = self._loop.time()
            while self._completed and self._completed[-1][0] >= request.start_time:
                self._completed.pop()
            self._completed.append((request.start_time, now))
            while self._completed[0][1] < now - self._timeout:
                self._completed.popleft()

    def _check_deadlines(self) -> None:
        now = self._loop.time() + 1e-6
        for request in sorted(self._active, key=attrgetter("start_time")):
            if request.deadline <= now:
                request.deadline = self._compute_deadline(request)
            if request.deadline <= now:
                request.deadline = inf
                request.on_timeout()
        deadline = min((request.deadline for request in self._active), default=inf)
        self._timer = (
            None if deadline == inf else self._loop.call_at(deadline, self._check_deadlines)
        )

    def _compute_deadline(self, request: TimedRequest) -> float:
        # Requests that are sent together may reach the server in any order.
        cutoff = request.start_time + min(1, self._timeout / 10)
        output_times = [
            other.output_time
            for other in self._active
            if other.start_time <= cutoff and other.output_time > other.start_time
        ]
        if index := bisect_right(self._completed, cutoff, key=itemgetter(0)):
            output_times.append(self._completed[index - 1][1])
        return max(output_times, default=request.start_time) + self._timeout
