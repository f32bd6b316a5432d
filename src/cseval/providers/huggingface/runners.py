"""Choose the execution path, the batch size and the thread count for a loaded model."""

import os
from contextlib import suppress
from typing import Any

import torch

from cseval.providers.huggingface.available_memory import get_available_memory
from cseval.providers.huggingface.continuous_batching import BatchLimits, PackedRunner
from cseval.providers.huggingface.kv_cache import KVCache
from cseval.providers.huggingface.model_state import save_attributes
from cseval.providers.huggingface.packed_batch import PackedBatch, Segment, enable_packing
from cseval.providers.huggingface.sampling import Sampler
from cseval.providers.huggingface.scheduling import Runner
from cseval.providers.huggingface.static_batching import PaddedRunner

# The maximum rows, and the maximum tokens in one forward pass.
_CPU_BATCH_LIMITS = (64, 512)
_GPU_BATCH_LIMITS = (1024, 8192)
# On a CPU, a larger KV cache adds little throughput.
_CPU_ADMISSION_BYTES = 2**30
_PACKED_LAYER_TYPES = {
    *("full_attention", "sliding_attention", "chunked_attention"),
    *("linear_attention", "conv", "hybrid", "moe", "mlp"),
}
_PROBE_TOKENS = list(range(11, 23))


def create_runners(
    model: Any, sampler: Sampler, context_length: int, max_rows: int | None
) -> list[Runner]:
    """Return one runner for each thread. The runners share the weights."""
    # By default torch caches 1,024 compiled CPU kernels (0.5 GB). A step needs a few dozen.
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "128")
    is_cpu = model.device.type == "cpu"
    if not (cache_sizes := _try_packing(model)):
        return [PaddedRunner(model, sampler, context_length, max_rows or (16 if is_cpu else 64))]
    slot_bytes, state_bytes = cache_sizes
    default_rows, step_tokens = _CPU_BATCH_LIMITS if is_cpu else _GPU_BATCH_LIMITS

    # The small operations between matrix products are single-threaded, so two threads are faster.
    thread_count = 2 if is_cpu and torch.get_num_threads() > 1 and max_rows != 1 else 1
    budget = _get_cache_budget_bytes(model) // thread_count
    rows = max_rows // thread_count if max_rows else default_rows
    rows = max(1, min(rows, budget // 2 // max(1, state_bytes)))
    budget -= rows * state_bytes
    admission_bytes = min(budget * 7 // 8, _CPU_ADMISSION_BYTES if is_cpu else budget)
    admission_slots, slots = admission_bytes // slot_bytes, budget // slot_bytes
    limits = BatchLimits(rows, max(step_tokens, 2 * rows), admission_slots, slots, state_bytes > 0)
    return [PackedRunner(model, sampler, limits, end) for end in (-1, 0)[:thread_count]]


def _get_cache_budget_bytes(model: Any) -> int:
    gpus = {weight.device for weight in model.parameters() if weight.device.type == "cuda"}
    if gpus:
        torch.cuda.empty_cache()  # a training loop leaves most free memory in torch's allocator
        # Layers are distributed about evenly, so the GPU with the least free memory is the limit.
        return int(0.7 * len(gpus) * min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus))
    return get_available_memory() // 4


@torch.inference_mode()
def _try_packing(model: Any) -> tuple[int, int] | None:
    """Return the bytes of a cache slot and a recurrent state, or None if packing changes logits."""
    config = model.config.get_text_config()
    # These RoPE types scale every position by the longest sequence in the batch.
    rope = str(getattr(config, "rope_parameters", ""))
    layer_types = set(getattr(config, "layer_types", None) or ()) - _PACKED_LAYER_TYPES
    if model.config.is_encoder_decoder or layer_types or "dynamic" in rope or "longrope" in rope:
        return None
    input_ids = torch.tensor([_PROBE_TOKENS[8:]], device=model.device)
    expected = model(input_ids, use_cache=False).logits[0, -1].float()
    restore_attributes, cache = save_attributes(model), KVCache(32, 32)
    with suppress(Exception):  # model code that cannot be packed fails in any way
        enable_packing(model)
        # Two prompts are prefilled, and then each takes a decode step.
        prefill = PackedBatch(cache, [Segment(0, 8, 0, 0), Segment(0, 3, 16, 1)], 2)
        prefill.compute_logits(model, _PROBE_TOKENS[:-1], [])
        decode = PackedBatch(cache, [Segment(3, 4, 16, 1), Segment(8, 9, 0, 0)], 2)
        logits = decode.compute_logits(model, [_PROBE_TOKENS[-1], _PROBE_TOKENS[0]], [0])
        # Rounding errors are far smaller than the error of a layer that mixes sequences.
        tolerance = 0.001 if model.dtype == torch.float32 else 0.15
        if (logits[0] - expected).std() <= tolerance * expected.std():
            sizes = [(len(tensor), tensor[0].nbytes) for tensor in cache.tensors.values()]
            state_bytes = sum(size for row_count, size in sizes if row_count == 2)
            return max(1, sum(size for _, size in sizes) - state_bytes), state_bytes
    restore_attributes()
    return None
