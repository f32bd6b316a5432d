"""The queue of sequences, the threads that drain it, and recovery from out-of-memory errors."""

import asyncio
import bisect
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import torch

from cseval.providers.huggingface.sampling import Sampler
from cseval.providers.huggingface.sequences import TokenSequence

_OUT_OF_MEMORY = re.compile(r"out of memory|allocate memory|MemoryError")
MIN_BATCH_TOKENS = 32
# With this many sequences, the model starts while the remaining prompts are tokenized.
_MAX_BUFFERED = 256


class Runner(ABC):
    """Halves the batch size after an out-of-memory error, and retries a larger one later."""

    # Recorded as `used.path`.
    name: str

    def __init__(self, model: Any, sampler: Sampler, size: int) -> None:
        # `size` is the tokens in one forward pass of a full batch.
        self._model, self._sampler, self._size = model, sampler, size
        # The sequences in the batch, with the runner's state for each.
        self.batch: dict[TokenSequence, Any] = {}
        # Removed from the batch, and not yet reported.
        self.finished: list[TokenSequence] = []
        # The size doubles when `_retry_interval` sequences have finished since its last change.
        self._halving_count, self._finished_count, self._retry_interval = 0, 0, 16
        self._just_increased = False

    @abstractmethod
    def run_step(self, scheduler: Scheduler) -> None: ...

    def get_sort_key(self, sequence: TokenSequence) -> Any:
        """Scoring takes few steps, so it is not batched with generation."""
        return bool(sequence.candidates), len(sequence.tokens)

    def scale_size(self, size: int) -> int:
        return max(1, size >> self._halving_count)

    def remove_finished(self) -> None:
        finished = [sequence for sequence in self.batch if not sequence.remaining_steps]
        for sequence in finished:
            self.remove_sequence(sequence)
        self.finished += finished
        self._finished_count += len(finished)
        if self._halving_count and self._finished_count >= self._retry_interval:
            self._halving_count -= 1
            self._finished_count, self._just_increased = 0, True

    def remove_sequence(self, sequence: TokenSequence) -> None:
        del self.batch[sequence]

    def requeue_batch(self, scheduler: Scheduler) -> None:
        scheduler.add_sequences(list(self.batch))
        self.batch = {}

    def handle_out_of_memory(self, scheduler: Scheduler) -> None:
        if len(self.batch) > 1 or self.scale_size(self._size) > MIN_BATCH_TOKENS:
            # Each failed increase wastes a batch, so the interval backs off exponentially.
            self._retry_interval *= 2 if self._just_increased else 1
            self._halving_count += 1
            self._finished_count, self._just_increased = 0, False
        elif self.batch:
            next(iter(self.batch)).stop("failed")
        self.remove_finished()
        scheduler.report_finished(self)
        self.requeue_batch(scheduler)


class Scheduler:
    """Gives each runner a thread, so that the event loop stores replies as they finish."""

    def __init__(self, runners: Sequence[Runner]) -> None:
        self._loop = asyncio.get_running_loop()
        self._get_sort_key = runners[0].get_sort_key
        self._queue: list[TokenSequence] = []
        self._condition = threading.Condition()
        self._futures: dict[TokenSequence, asyncio.Future[None]] = {}
        self._buffered: list[TokenSequence] = []
        self._error: Exception | None = None
        self.stopped = False
        self._core_count = torch.get_num_threads()
        self._idle_count = 0
        self._threads = [
            threading.Thread(target=self._run_thread, args=[r], daemon=True) for r in runners
        ]
        for thread in self._threads:
            thread.start()

    async def run_sequences(self, sequences: list[TokenSequence]) -> None:
        if self._error:
            raise self._error
        # The requests of one event loop iteration are enqueued, and sorted, together.
        if not self._buffered:
            self._loop.call_soon(self.add_sequences, self._buffered)
        self._buffered += sequences
        futures = [self._futures.setdefault(s, self._loop.create_future()) for s in sequences]
        if len(self._buffered) >= _MAX_BUFFERED:
            self.add_sequences(self._buffered)
        await asyncio.gather(*futures)
        if self._error and any(sequence.remaining_steps for sequence in sequences):
            raise self._error

    def add_sequences(self, sequences: list[TokenSequence]) -> None:
        """Move the items of `sequences` to the queue."""
        with self._condition:
            while sequences:
                bisect.insort(self._queue, sequences.pop(), key=self._get_sort_key)
            self._condition.notify_all()

    def pop_if(self, predicate: Callable[[Any], bool], index: int = -1) -> TokenSequence | None:
        """Remove and return the queued sequence at `index`, if it satisfies `predicate`."""
        with self._condition:
            return self._queue.pop(index) if self._queue and predicate(self._queue[index]) else None

    def report_finished(self, runner: Runner) -> None:
        if runner.finished:
            self._loop.call_soon_threadsafe(self._resolve_futures, runner.finished)
            runner.finished = []

    def stop(self) -> None:
        self.stopped = True
        self.add_sequences([])  # wakes the threads
        for thread in self._threads:
            thread.join()
        torch.set_num_threads(self._core_count)

    def _run_thread(self, runner: Runner) -> None:
        while True:
            with self._condition:
                self._idle_count += 1
                while not (self.stopped or runner.batch or runner.finished or self._queue):
                    self._condition.wait()
                self._idle_count -= 1
                busy_count = len(self._threads) - (0 if self._queue else self._idle_count)
            # An idle runner's cores go to the other, as for one episode or the last replies.
            if (core_count := max(1, self._core_count // busy_count)) != torch.get_num_threads():
                torch.set_num_threads(core_count)
            if self.stopped:
                return runner.requeue_batch(self)  # frees its KV cache
            try:
                with torch.inference_mode():
                    runner.run_step(self)
            except Exception as error:
                if _OUT_OF_MEMORY.search(repr(error)):
                    runner.handle_out_of_memory(self)
                else:
                    self._error, self.stopped = error, True
                    self._loop.call_soon_threadsafe(self._resolve_futures, self._futures)

    def _resolve_futures(self, sequences: Any) -> None:
        for sequence in list(sequences):
            if (future := self._futures.pop(sequence, None)) and not future.cancelled():
                future.set_result(None)
