"""Hand out the replicas' request slots, and decide when new items may start."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from cseval.inference.item_group import ItemGroup
from cseval.inference.paced_replica import PacedReplica
from cseval.providers.protocol import Replica


class Slot(NamedTuple):
    replica: PacedReplica
    # The replica's requests in flight, counting this one.
    concurrency: int


class ReplicaPool:
    def __init__(self, replicas: Sequence[Replica], timeout: float) -> None:
        self.replicas = [
            PacedReplica(replica, timeout, self._count_backlog, self.dispatch_slots)
            for replica in replicas
        ]
        self.limiters = [replica.limiter for replica in self.replicas]
        self.groups: list[ItemGroup[Any]] = []
        # Once set, `acquire_slot` raises it.
        self.error: BaseException | None = None
        self._loop = asyncio.get_running_loop()
        self._waiters: deque[asyncio.Future[Slot | None]] = deque()
        self._timed_out_waiters: deque[asyncio.Future[Slot | None]] = deque()
        self._sleepers: set[asyncio.Future[Slot | None]] = set()
        self._throttled_count = 0

    async def acquire_slot(self, *, has_timed_out: bool) -> Slot:
        while not self.error:
            if not (has_timed_out or self._waiters) and (slot := self._take_slot()):
                return slot
            waiter: asyncio.Future[Slot | None] = self._loop.create_future()
            (self._timed_out_waiters if has_timed_out else self._waiters).append(waiter)
            self.dispatch_slots()
            try:
                slot = await waiter
            except asyncio.CancelledError:
                if not waiter.cancelled() and (slot := waiter.result()):
                    slot.replica.limiter.release_slot()
                    self.dispatch_slots()
                raise
            if slot:
                if not self.error:
                    return slot
                slot.replica.limiter.release_slot()
        raise self.error

    def dispatch_slots(self) -> None:
        """Waiters resume in a later iteration of the event loop, after the caller's next step."""
        if self._waiters:
            self._serve_waiters(self._waiters)
        # Only a request that has not timed out can tell a stalled server from a few long replies.
        if self._timed_out_waiters and not (
            any(limiter.timeout_rounds for limiter in self.limiters)
            and any(group.has_more_items and self._is_below_max(group) for group in self.groups)
        ):
            self._serve_waiters(self._timed_out_waiters)
        for group in self.groups:
            group.changed.set()

    def can_admit(self, group: ItemGroup[Any]) -> bool:
        now = self._loop.time()
        free_slots = sum([limiter.count_free_slots(now) for limiter in self.limiters])
        return len(group.starting) < free_slots and self._is_below_max(group)

    async def sleep_unless_stopped(self, delay: float, *, is_throttled: bool) -> None:
        if not self.error:
            self._throttled_count += is_throttled
            self._sleepers.add(sleeper := self._loop.create_future())
            try:
                await asyncio.wait([sleeper], timeout=delay)
            finally:
                self._sleepers.discard(sleeper)
                self._throttled_count -= is_throttled

    def stop(self, error: BaseException) -> None:
        self.error = self.error or error
        for waiter in (*self._waiters, *self._timed_out_waiters, *self._sleepers):
            if not waiter.done():
                waiter.set_result(None)
        self._waiters.clear()
        self._timed_out_waiters.clear()

    def _is_below_max(self, group: ItemGroup[Any]) -> bool:
        if group.max_active:
            return len(group.tasks) < group.max_active
        # When most attempts fail, more items would only add to the server's load.
        total_limit = sum([limiter.limit for limiter in self.limiters])
        deferred_count = len(self._timed_out_waiters) + self._throttled_count
        return len(group.tasks) - deferred_count < 32 + 3 * total_limit

    def _count_backlog(self) -> int:
        return len(self._waiters) + sum(group.count_remaining() for group in self.groups)

    def _serve_waiters(self, waiters: deque[asyncio.Future[Slot | None]]) -> None:
        while waiters:
            if waiters[0].done():
                waiters.popleft()
            elif slot := self._take_slot():
                waiters.popleft().set_result(slot)
            else:
                return

    def _take_slot(self) -> Slot | None:
        now = self._loop.time()
        available = [replica for replica in self.replicas if replica.limiter.count_free_slots(now)]
        if not available:
            return None
        replica = available[0] if len(available) == 1 else min(available, key=_rank_replica)
        replica.limiter.acquire_slot()
        return Slot(replica, replica.limiter.in_flight)


def _rank_replica(replica: PacedReplica) -> tuple[int, float]:
    limiter = replica.limiter
    return limiter.connect_failures + limiter.timeout_rounds, limiter.in_flight / limiter.limit
