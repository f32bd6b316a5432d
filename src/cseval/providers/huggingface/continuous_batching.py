"""The packed path: continuous batching with chunked prefill, prefix caching and no padding."""

import sys
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import Any, NamedTuple

from cseval.providers.huggingface.kv_cache import CacheEntry, KVCache
from cseval.providers.huggingface.packed_batch import PackedBatch, Segment
from cseval.providers.huggingface.sampling import Sampler
from cseval.providers.huggingface.scheduling import MIN_BATCH_TOKENS, Runner, Scheduler
from cseval.providers.huggingface.sequences import TokenSequence

# A batch with fewer rows may exceed BatchLimits.admission_slots.
_MIN_EFFICIENT_ROWS = 4
# A sequence can generate at least this many tokens before it moves to a longer range of slots.
_RESERVED_TOKENS = 128


class BatchLimits(NamedTuple):
    rows: int
    step_tokens: int
    # New sequences get KV cache slots below this. The rest are for sequences that grow.
    admission_slots: int
    slots: int
    # A recurrent state cannot be cut at a prefix, so each prompt is prefilled whole.
    is_recurrent: bool


class PackedRunner(Runner):
    """`batch` holds the cache entry and the recurrent state row of each sequence."""

    name = "packed"

    def __init__(self, model: Any, sampler: Sampler, limits: BatchLimits, queue_end: int) -> None:
        super().__init__(model, sampler, limits.step_tokens)
        # Two threads consume the sorted queue from opposite ends, so both get shared prefixes.
        self._limits, self._queue_end = limits, queue_end
        self._reset_cache()

    def get_sort_key(self, sequence: TokenSequence) -> Any:
        return super().get_sort_key(sequence) if self._limits.is_recurrent else sequence.tokens

    def run_step(self, scheduler: Scheduler) -> None:
        segments = dict(sorted(self._plan_segments(scheduler), key=lambda pair: pair[1].is_prefill))
        if not segments:
            return scheduler.report_finished(self)
        chunks = [s.tokens[start:end] for s, (start, end, *_) in segments.items()]
        offsets = zip(segments, accumulate(map(len, chunks)), strict=True)
        outputs = {s: offset - 1 for s, offset in offsets if segments[s].end == len(s.tokens)}
        batch = PackedBatch(self._cache, list(segments.values()), self._limits.rows)
        logits = batch.compute_logits(self._model, [*chain(*chunks)], [*outputs.values()])
        # The previous step's replies are parsed and stored while a GPU runs this step.
        scheduler.report_finished(self)
        self._sampler.advance_sequences(list(outputs), logits)
        self.remove_finished()

    def remove_sequence(self, sequence: TokenSequence) -> None:
        entry, row = self.batch.pop(sequence)
        self._cache.release_entry(entry)
        self._free_rows.append(row)

    def requeue_batch(self, scheduler: Scheduler) -> None:
        super().requeue_batch(scheduler)
        self._reset_cache()

    def _reset_cache(self) -> None:
        # A CPU commits pages on first use, so its cache need not start small.
        initial_size = self._limits.admission_slots * (self._model.device.type == "cpu")
        self._cache = KVCache(self.scale_size(initial_size), self.scale_size(self._limits.slots))
        self._free_rows = list(range(self._limits.rows))

    def _plan_segments(self, scheduler: Scheduler) -> Iterator[tuple[TokenSequence, Segment]]:
        token_budget = max(MIN_BATCH_TOKENS, self.scale_size(self._size))
        admitted = iter(lambda: scheduler.pop_if(self._admit_sequence, self._queue_end), None)
        for sequence in chain(list(self.batch), admitted):
            entry, row = self.batch[sequence]
            if len(sequence.tokens) > entry.capacity:
                self._cache.release_entry(entry)
                entry = self._allocate_entry(sequence, self._limits.slots, entry, entry.length)
                if not entry:
                    self.remove_sequence(sequence)
                    scheduler.add_sequences([sequence])
                    continue
                self.batch[sequence] = entry, row
            start, end = entry.length, len(sequence.tokens)
            entry.length = end if self._limits.is_recurrent else min(end, start + token_budget)
            yield sequence, Segment(start, entry.length, entry.slot, row)
            if (token_budget := token_budget - (entry.length - start)) <= 0:
                return

    def _admit_sequence(self, sequence: TokenSequence) -> bool:
        limits, row_count = self._limits, len(self.batch)
        if row_count >= self.scale_size(limits.rows):
            return False
        prefix = (None, 0) if limits.is_recurrent else self._cache.find_prefix(sequence.tokens)
        # Scoring ends with its prefill, so it first reuses a small part of the cache.
        slot_limits = [limits.admission_slots // 8] if sequence.candidates else []
        slot_limits.append(limits.admission_slots)
        if row_count < _MIN_EFFICIENT_ROWS:
            slot_limits.append(limits.slots if row_count else sys.maxsize)
        for limit in slot_limits:
            if entry := self._allocate_entry(sequence, limit, *prefix):
                self.batch[sequence] = entry, self._free_rows.pop()
                return True
        return False

    def _allocate_entry(
        self, sequence: TokenSequence, limit: int, *prefix: Any
    ) -> CacheEntry | None:
        reserve = min(sequence.remaining_steps - 1, max(_RESERVED_TOKENS, len(sequence.generated)))
        capacity = len(sequence.tokens) + reserve
        return self._cache.allocate_entry(
            sequence.tokens, capacity, self.scale_size(limit), *prefix
        )
