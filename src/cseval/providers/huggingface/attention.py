"""Causal attention over the KV cache: FlashAttention on CUDA, and otherwise SDPA in blocks."""

from contextlib import nullcontext
from functools import cache
from itertools import accumulate, batched
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

# For one SDPA call: the prefill queries, so that most masked positions are skipped, and the decode
# rows. A GPU gathers the keys of those rows, and a CPU reads them in place.
_CPU_BLOCK_SIZES, _GPU_BLOCK_SIZES = (64, 1), (1024, 32)
_UNLIMITED = 2**30
# Not cuDNN, which compiles a kernel for each sequence length.
_CUDA_BACKENDS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def compute_attention(module: Any, get_blocks: Any, options: Any, *tensors: Tensor) -> Tensor:
    """`tensors` are the queries, keys and values, shaped (tokens or slots, heads, head_size)."""
    queries, keys, values = tensors
    _, head_count, head_size = queries.shape
    scale, group_size = options.get("scaling") or head_size**-0.5, head_count // keys.shape[1]
    softcap, sinks = options.get("softcap"), options.get("s_aux")
    uses_flash = not softcap and _supports_flash(
        keys.device, keys.dtype, head_size, values.shape[2]
    )
    window, chunk_size = _get_attention_range(module, options.get("sliding_window"))
    blocks = get_blocks(window, chunk_size, keys.device, keys.dtype, group_size, uses_flash)
    if uses_flash:
        outputs = [_attend_flash(tensors, scale, sinks, *block) for block in blocks]
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]

    # Grouped-query heads become extra queries of their key head, so keys are not copied.
    queries, outputs = torch.unflatten(queries, 1, (-1, group_size)), []
    cached = keys.transpose(0, 1)[None], values.transpose(0, 1)[None]
    for rows, slots, mask in blocks:
        if isinstance(slots, tuple):
            key, value = cached[0].narrow(2, *slots), cached[1].narrow(2, *slots)
        else:
            key, value = keys[slots].transpose(1, 2), values[slots].transpose(1, 2)
        query = queries[rows]
        if is_prefill := mask is not None and mask.ndim == 2:
            query = query.transpose(0, 1).flatten(1, 2)[None]
        output = _attend_dense(scale, softcap, sinks, mask, query, key, value)
        if is_prefill:
            output = torch.unflatten(output[0], 1, (-1, group_size)).transpose(0, 1)
        outputs.append(output)
    return torch.cat(outputs).flatten(1, 2)


def plan_blocks(decode: list[Any], prefill: list[Any], *layer: Any) -> list[Any]:
    """Return the query rows and the other arguments of each kernel call in a layer."""
    window, chunk_size, device, dtype, group_size, uses_flash = layer
    block_size, row_count = _CPU_BLOCK_SIZES if device.type == "cpu" else _GPU_BLOCK_SIZES
    block_size = _UNLIMITED if uses_flash else block_size
    groups = [
        [*_split_segments(part, window, chunk_size, block_size)] for part in (decode, prefill)
    ]
    if not uses_flash:
        batches = batched(groups[0], row_count, strict=False)
        groups = [*map(list, batches), *([span] for span in groups[1])]
    blocks: list[Any] = []
    rows = slice(0, 0)
    for spans in filter(None, groups):
        query_counts, slots, key_counts = zip(*spans, strict=True)
        rows = slice(rows.stop, rows.stop + sum(query_counts))
        query_count, key_count = max(query_counts), max(key_counts)
        if uses_flash:
            indexes = [0, *accumulate(query_counts)], [*slots, max(slots) + key_count], key_counts
            tensors = [torch.tensor(index, dtype=torch.int32, device=device) for index in indexes]
            blocks.append((rows, *tensors, query_count, key_count, window * (key_count > window)))
        elif len(spans) > 1:
            starts, lengths = torch.tensor([slots, key_counts], device=device)[..., None]
            columns = torch.arange(key_count, device=device)
            mask = (columns < lengths).to(dtype).log()[:, None, None]
            # Padding repeats the last key, because an unused slot may hold NaN.
            blocks.append((rows, starts + columns.minimum(lengths - 1), mask))
        elif query_count > 1:
            visible = torch.ones(query_count, key_count, dtype=torch.bool, device=device)
            diagonal = key_count - query_count
            visible.tril_(diagonal).triu_(diagonal + 1 - min(window, key_count))
            mask = torch.where(visible, 0, -torch.inf).to(dtype).repeat_interleave(group_size, 0)
            blocks.append((rows, (slots[0], key_count), mask))
        else:
            blocks.append((rows, (slots[0], key_count), None))
    return blocks


def _split_segments(segments: list[Any], window: int, chunk_size: int, block_size: int) -> Any:
    """Yield a number of queries, and the first slot and the number of their keys."""
    for start, end, slot, _ in segments:
        while start < end:
            chunk_start = start - start % chunk_size
            stop = min(end, start + block_size, chunk_start + chunk_size)
            first_key = max(chunk_start, start + 1 - window)
            yield stop - start, slot + first_key, stop - first_key
            start = stop


def _get_attention_range(module: Any, window: int | None) -> tuple[int, int]:
    """Return the layer's sliding window and chunk size."""
    config = getattr(module, "config", None)
    layer_types = getattr(config, "layer_types", None)
    layer_type = layer_types[module.layer_idx] if layer_types else "sliding_attention"
    if layer_type == "sliding_attention":  # not every model passes its window
        window = window or getattr(config, "sliding_window", 0)
    chunk_size = module.config.attention_chunk_size if layer_type == "chunked_attention" else 0
    return window or _UNLIMITED, chunk_size or _UNLIMITED


@cache
def _supports_flash(device: Any, dtype: torch.dtype, key_size: int, value_size: int) -> bool:
    if device.type != "cuda" or key_size != value_size or key_size % 8:
        return False
    sample = torch.empty(1, 1, 1, key_size, device=device, dtype=dtype)
    parameters = torch.backends.cuda.SDPAParams(sample, sample, sample, None, 0.0, False, False)
    return torch.backends.cuda.can_use_flash_attention(parameters)


def _attend_flash(tensors: Any, scale: float, sinks: Tensor | None, *block: Any) -> Any:
    rows, query_offsets, slots, key_counts, query_count, key_count, window = block
    # torch's varlen_attn wraps this operator, but may select cuDNN, which needs ordered slots.
    output, logsumexp, *_ = torch.ops.aten._flash_attention_forward(
        *(tensors[0][rows], *tensors[1:], query_offsets, slots, query_count, key_count),
        *(0.0, query_count > 1, False),
        scale=scale,
        window_size_left=window - 1 if window else None,
        window_size_right=0 if window else None,
        seqused_k=key_counts,
    )
    if sinks is not None:
        output *= (logsumexp.T - sinks).sigmoid()[..., None]
    return output


def _attend_dense(scale: float, softcap: Any, sinks: Any, mask: Any, *tensors: Tensor) -> Tensor:
    query, key, value = tensors
    if not softcap and sinks is None:
        with sdpa_kernel(_CUDA_BACKENDS) if query.is_cuda else nullcontext():
            return scaled_dot_product_attention(query, key, value, mask, scale=scale)
    scores = (query @ key.mT).float() * scale
    scores = (scores / softcap).tanh() * softcap if softcap else scores
    scores = scores if mask is None else scores + mask
    total = scores.logsumexp(-1)
    if sinks is not None:
        sinks = sinks.view(key.shape[1], -1).float()
        total = total.logaddexp(sinks.repeat(1, query.shape[2] // sinks.shape[1]))
    return (scores - total[..., None]).exp().to(value.dtype) @ value
