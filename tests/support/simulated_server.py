"""A model server on a virtual clock, so that hours of a run take a fraction of a second."""

import asyncio
import random
import selectors
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field

from cseval.core.messages import Message
from cseval.core.model_spec import ModelSpec
from cseval.core.reply import Reply
from cseval.inference.client import ModelUnavailableError, open_client
from cseval.providers.protocol import RetryableError

CHUNKS_PER_REPLY = 4


class VirtualClockSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None and self.now < 1e8, "Deadlock."
        self.now += timeout
        return []


def run_with_virtual_clock(coroutine):
    selector = VirtualClockSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


@dataclass
class SimulatedServer:
    """A Model and its only Replica."""

    # The median seconds for a reply, or a function from the prompt to them.
    latency: object = 1.0
    sigma: float = 0.0
    # Requests beyond this many wait in a queue.
    slots: int | None = None
    # Requests beyond this many get a 429.
    rate_limit: int | None = None
    is_streaming: bool = False
    seed: int = 0
    capacity: int | None = None
    in_flight: int = 0
    prompts: list = field(default_factory=list)
    # The requests in flight at each arrival.
    loads: list = field(default_factory=list)
    reports_progress = True

    @asynccontextmanager
    async def open(self):
        self._rng = random.Random(self.seed)
        self._queue = asyncio.Semaphore(self.slots) if self.slots else nullcontext()
        yield [self]

    async def send_request(self, request):
        self.prompts.append(prompt := request.messages[-1].content)
        if self.rate_limit and self.in_flight >= self.rate_limit:
            await asyncio.sleep(0.001)
            raise RetryableError("HTTP 429", "throttled", 1)
        median = self.latency(prompt) if callable(self.latency) else self.latency
        duration = median * self._rng.lognormvariate(0, self.sigma)
        self.in_flight += 1
        self.loads.append(self.in_flight)
        try:
            async with self._queue:
                if self.is_streaming:
                    for _ in range(CHUNKS_PER_REPLY):
                        await asyncio.sleep(duration / CHUNKS_PER_REPLY)
                        request.on_progress()
                else:
                    await asyncio.sleep(duration)
        finally:
            self.in_flight -= 1
        return Reply(text=prompt)


@dataclass
class SimulatedRun:
    seconds: float = 0.0
    replies: list = field(default_factory=list)
    # Each with its time.
    notices: list = field(default_factory=list)
    error: Exception | None = None

    @property
    def failure_count(self):
        return sum(reply.finish == "failed" for reply in self.replies)


def simulate_run(server, request_count, **settings):
    """Send the prompts "0", "1" and so on. `settings` are those of ModelSpec."""
    spec, run = ModelSpec("openai:m", **settings), SimulatedRun()
    server.capacity = spec.concurrency

    async def send_all():
        loop = asyncio.get_running_loop()

        async def process(index):
            run.replies.append(await client.generate([Message("user", str(index))]))

        def record_notice(text):
            run.notices.append((loop.time(), text))

        async with open_client(server, spec, on_notice=record_notice) as client:
            try:
                await client.process_items(range(request_count), process)
            except ModelUnavailableError as error:
                run.error = error
        run.seconds = loop.time()

    run_with_virtual_clock(send_all())
    return run
