"""Price each reply, and hold requests back where they could pass a spending limit."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from contextlib import asynccontextmanager
from math import ceil, inf, sqrt
from typing import NamedTuple

from cseval.core.messages import Message, ToolSpec
from cseval.core.reply import Reply
from cseval.errors import InputError
from cseval.inference.pricing import Pricing, Usage
from cseval.utils.text import format_dollars

# Real tokenizers give 2 to 5 bytes a token on prose, code and logs, in both languages.
MAX_TOKENS_PER_BYTE = 0.5
_USUAL_TOKENS_PER_BYTE = 0.3
# What a reply of unknown length may take. It shrinks as replies show their length.
_UNKNOWN_OUTPUT_TOKENS = 32_000
# What an episode of scale 1 may take over all its turns, until one has finished.
_UNKNOWN_EPISODE_USAGE = Usage(200_000, 10_000)


class SpendLimit:
    """--max-cost, shared by every model, judge and data set of one command."""

    def __init__(self, max_cost: float) -> None:
        if not 0 < max_cost < inf:
            raise InputError(f"max_cost must be a positive number of US dollars, not {max_cost}.")
        self.max_cost = max_cost
        # Each run's spend by role, including what it spent before it was resumed.
        self.ledgers: dict[Hashable, dict[str, float]] = {}
        self.requests = Reservations(self._compute_balance)
        # An episode starts only if the balance can finish it and those that are running.
        self.episodes = Reservations(self._compute_balance)

    def _compute_balance(self) -> float:
        return self.max_cost - sum(sum(ledger.values()) for ledger in self.ledgers.values())


class Reservations:
    """Money set aside for work in progress, granted in the order of the calls."""

    def __init__(self, compute_balance: Callable[[], float]) -> None:
        self._compute_balance = compute_balance
        self._reservations: list[float] = []
        self._queue, self._released = asyncio.Lock(), asyncio.Event()

    async def reserve_cost(self, estimate: Callable[[], tuple[float, float]]) -> float | None:
        """Wait for room, or return None. `estimate` gives a likely and a worst-case cost."""
        async with self._queue:
            while True:
                likely, worst = estimate()
                required = sum(self._reservations) + worst if self._reservations else likely
                if required <= self._compute_balance():
                    self._reservations.append(worst)
                    return worst
                if not self._reservations:
                    return None
                self._released.clear()
                await self._released.wait()

    def release_cost(self, reservation: float) -> None:
        self._reservations.remove(reservation)
        self._released.set()


class Reservation(NamedTuple):
    worst_cost: float = 0
    # Stored as spent until the reply arrives, since a service bills an interrupted request too.
    advance: float = 0


NO_RESERVATION = Reservation()


class CostMeter:
    """One model's requests. `on_cost` adds to a ledger of `limit`, and `commit` stores that."""

    def __init__(
        self,
        pricing: Pricing,
        max_tokens: int | None,
        limit: SpendLimit | None,
        on_cost: Callable[[float], None],
        commit: Callable[[], None],
        longest_output: int = 0,
    ) -> None:
        self._pricing, self._limit, self._on_cost = pricing, limit, on_cost
        self._commit = commit
        self._max_tokens = max_tokens or inf
        self._reply_count, self._longest_output = 0, longest_output
        self._tokens_per_byte = 0.0
        # Set by the first request that does not fit, so that cheaper ones are not favoured.
        self.stop_reason: str | None = None
        # One episode of each model waits at a time, so that the models take turns.
        self._episode_queue = asyncio.Lock()

    @asynccontextmanager
    async def reserve_episode(
        self, scale: int, get_highest_cost: Callable[[], float]
    ) -> AsyncIterator[None]:
        """Wait until an episode may start. `get_highest_cost` is 0 until one has finished."""
        assert self._limit
        default_cost = self._pricing.compute_cost(_UNKNOWN_EPISODE_USAGE) * 2 ** (scale - 1)
        async with self._episode_queue:
            # With no other episode running, it starts in any case, and its requests meet the limit.
            reservation = await self._limit.episodes.reserve_cost(
                lambda: (-inf, get_highest_cost() or default_cost)
            )
        assert reservation is not None
        try:
            yield
        finally:
            self._limit.episodes.release_cost(reservation)

    async def reserve_request(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec]
    ) -> Reservation | None:
        """The reservation to give to `settle_request`, or None if the limit has been reached."""
        if self._limit is None:
            return NO_RESERVATION
        size = count_request_bytes(messages, tools)
        worst_cost = await self._limit.requests.reserve_cost(
            lambda: (inf, inf) if self.stop_reason else self._estimate_cost(size)
        )
        if worst_cost is None:
            self.stop_reason = f"Stopped at --max-cost {format_dollars(self._limit.max_cost)}"
            return None
        self._on_cost(advance := self._estimate_cost(size)[0])
        self._commit()
        return Reservation(worst_cost, advance)

    def settle_request(
        self,
        reservation: Reservation,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        reply: Reply | None,
    ) -> None:
        """Sets `reply.cost`. `reply` is None if the request raised."""
        if self._limit:
            self._limit.requests.release_cost(reservation.worst_cost)
            self._on_cost(-reservation.advance)
        if reply is None or reply.finish in ("failed", "too_long"):
            return
        size = count_request_bytes(messages, tools)
        usage = Usage(*(getattr(reply, name) for name in Usage._fields))
        if not usage.input_tokens and not usage.output_tokens:
            # The server reports no usage, and still bills it.
            sizes = size, count_request_bytes([reply.to_message()])
            usage = Usage(*(ceil(count * _USUAL_TOKENS_PER_BYTE) for count in sizes))
        self._reply_count += 1
        self._longest_output = max(self._longest_output, usage.output_tokens)
        self._tokens_per_byte = max(self._tokens_per_byte, usage.input_tokens / (size or 1))
        reply.cost = self._pricing.compute_cost(usage)
        self._on_cost(reply.cost)

    def _estimate_cost(self, size: int) -> tuple[float, float]:
        input_tokens = ceil(size * (self._tokens_per_byte or MAX_TOKENS_PER_BYTE))
        # Short replies finish first, so the longest so far understates those in flight.
        worst = max(2 * self._longest_output, _UNKNOWN_OUTPUT_TOKENS / sqrt(1 + self._reply_count))
        likely_cost, worst_cost = (
            self._pricing.compute_cost(Usage(input_tokens, ceil(min(output, self._max_tokens))))
            for output in (self._longest_output, worst)
        )
        return likely_cost, worst_cost


def count_request_bytes(messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> int:
    texts = [text for message in messages for text in (message.content, message.reasoning)]
    texts += [call.arguments for message in messages for call in message.tool_calls]
    return len("".join([*texts, *map(repr, tools)]).encode(errors="replace"))
