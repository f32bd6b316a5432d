"""One forward pass over concatenated sequences, and the layers that keep the sequences apart."""

from contextvars import ContextVar
from functools import cache, partial
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor
from transformers.cache_utils import Cache, LinearAttentionLayer

from cseval.providers.huggingface import attention, llama_layer
from cseval.providers.huggingface.kv_cache import KVCache

_BACKEND_NAME = "cseval_packed"
_current_batch: ContextVar[PackedBatch] = ContextVar("current_batch")


class Segment(NamedTuple):
    """Positions `start` to `end` of a sequence whose position 0 is cached at `slot`."""

    start: int
    end: int
    slot: int
    state_row: int

    @property
    def is_prefill(self) -> bool:
        return self.end - self.start > 1 or not self.start


class PackedBatch:
    def __init__(self, kv_cache: KVCache, segments: list[Segment], row_count: int) -> None:
        """Decode segments come first. `row_count` is the number of recurrent states."""
        self._cache, self._row_count = kv_cache, row_count
        self._decode = [segment for segment in segments if not segment.is_prefill]
        self._prefill = segments[len(self._decode) :]
        self._positions = [index for start, end, *_ in segments for index in range(start, end)]
        slots = [index for s in segments for index in range(s.slot + s.start, s.slot + s.end)]
        indexes = [torch.tensor(slots), *torch.from_numpy(kv_cache.pop_copies())]
        # Indexes and masks are computed once for each device, not for each layer.
        self._get_slots = cache(lambda device: [index.to(device) for index in indexes])
        self._plan_blocks = cache(partial(attention.plan_blocks, self._decode, self._prefill))
        self._plan_rows = cache(partial(_plan_rows, self._decode, self._prefill))
        self._layer_count = 0

    def compute_logits(self, model: Any, tokens: list[int], output_indexes: list[int]) -> Tensor:
        """Return the next-token logits at `output_indexes` of `tokens`."""
        # A CPU compiles 16-bit kernels for each shape, so sizes are rounded up.
        multiple = 16 if model.device.type == "cpu" and model.dtype != torch.float32 else 1
        padding = [0] * (-len(tokens) % multiple)
        indexes = output_indexes + [0] * (-len(output_indexes) % multiple) or [0]
        rows = [tokens + padding, self._positions + padding]
        self._inputs = torch.tensor(rows, device=model.device)
        is_sharded = len(set(getattr(model, "hf_device_map", {}).values())) > 1
        self.output_indexes = torch.tensor(indexes, device="cpu" if is_sharded else model.device)
        with _current_batch.set(self):
            logits: Tensor = model(
                input_ids=self._inputs[:1],
                position_ids=self._inputs[1:],
                logits_to_keep=self.output_indexes,
                use_cache=False,
            ).logits
        if logits.shape[1] != len(indexes):
            raise NotImplementedError("The model ignores logits_to_keep.")
        return logits[0, : len(output_indexes)]

    def compute_attention(self, module: Any, query: Tensor, *states: Tensor, **options: Any) -> Any:
        """The queries, keys, values and the result are shaped (tokens, heads, head_size)."""
        self._layer_count += 1
        # A CPU's float32 attention needs no compilation for each sequence length.
        output_dtype = states[1].dtype
        dtype = torch.float32 if query.is_cpu else output_dtype
        slots, copy_targets, copy_sources = self._get_slots(query.device)
        cached = [new[: len(slots)].to(dtype) for new in states]
        for index, new in enumerate(cached):  # the keys, then the values
            cached[index] = tensor = self._cache.get_tensor((self._layer_count, index), new)
            tensor.index_copy_(0, slots, new)
            if len(copy_targets):
                tensor.index_copy_(0, copy_targets, tensor.index_select(0, copy_sources))
        queries = query.to(dtype)
        if getattr(module, "scales_queries", False):  # Llama 4's attention temperature
            steps = (self._inputs[1, :, None, None].to(query.device) + 1) // module.floor_scale
            queries = (queries * (steps.log1p() * module.attn_scale + 1)).to(dtype)
        output = attention.compute_attention(module, self._plan_blocks, options, queries, *cached)
        return _pad_tokens(output, len(queries)).to(output_dtype)

    def run_recurrent_layer(self, module: Any, forward: Any, hidden_states: Tensor) -> Tensor:
        """Run the decode segments as one batch, and the prompts as another, padded on the left."""
        outputs = []
        for rows, indexes, mask, output_indexes in self._plan_rows(hidden_states.device):
            layer = LinearAttentionLayer(module.state_count)
            kinds = [
                (layer.conv_states, layer.update_conv_state),
                (layer.recurrent_states, layer.update_recurrent_state),
            ]
            for kind, (states, update_state) in enumerate(kinds if mask is None else ()):
                for index in states:
                    if (saved := self._cache.tensors.get((module, kind, index))) is not None:
                        update_state(saved[rows], index)
            layer_cache = Cache(layers=[layer] * (module.layer_idx + 1))
            output = forward(hidden_states[0, indexes], cache=layer_cache, attention_mask=mask)
            outputs.append(output.flatten(0, 1)[output_indexes])
            for kind, (states, _) in enumerate(kinds):
                for index, state in states.items():
                    if state is not None:
                        key = module, kind, index
                        self._cache.get_tensor(key, state, self._row_count)[rows] = state
        return _pad_tokens(torch.cat(outputs), hidden_states.shape[1])[None]


def enable_packing(model: Any) -> None:
    """Route the layers that mix tokens through `PackedBatch`."""
    model.config._attn_implementation = _BACKEND_NAME
    config = model.config.get_text_config()
    for module in model.modules():
        if llama_layer.is_supported(module):
            is_last = module.self_attn.layer_idx == config.num_hidden_layers - 1
            module.forward = partial(_forward_llama, module, is_last)
        if getattr(module, "attn_temperature_tuning", False):
            # The layer would take a token's index in the packed input for its position.
            module.attn_temperature_tuning, module.scales_queries = False, not module.use_rope
        if hasattr(module, "layer_idx") and any(
            isinstance(child, torch.nn.Conv1d) for child in module.children()
        ):
            module.state_count = getattr(config, "number_of_conv_states", 1)
            module.forward = partial(_forward_recurrent, module, module.forward)


def _plan_rows(decode: list[Segment], prefill: list[Segment], device: torch.device) -> list[Any]:
    """Return each batch's state rows, input indexes, padding mask and output indexes."""
    plans, offset = [], 0
    for segments in filter(None, (decode, prefill)):
        lengths = torch.tensor([segment.end - segment.start for segment in segments])[:, None]
        columns = torch.arange(-int(lengths.max()), 0)
        indexes, mask = (offset + lengths.cumsum(0) + columns).clamp(min=0), columns >= -lengths
        rows = torch.tensor([segment.state_row for segment in segments])
        plan = rows, indexes, None if segments is decode else mask, mask.flatten().nonzero()[:, 0]
        plans.append([None if tensor is None else tensor.to(device) for tensor in plan])
        offset += len(segments)
    return plans


def _pad_tokens(output: Tensor, token_count: int) -> Tensor:
    if padding := token_count - len(output):
        output = torch.cat([output, output.new_zeros(padding, *output.shape[1:])])
    return output


def _forward_llama(
    layer: Any, is_last: bool, hidden_states: Tensor, position_embeddings: Any, **_: Any
) -> Tensor:
    batch = _current_batch.get()
    # Nothing attends to the last layer's outputs, so only those that become logits are needed.
    rows = batch.output_indexes if is_last else None
    attend = batch.compute_attention
    return llama_layer.run_layer(layer, attend, hidden_states[0], position_embeddings, rows)[None]


def _forward_recurrent(module: Any, forward: Any, hidden_states: Tensor, **_: Any) -> Tensor:
    return _current_batch.get().run_recurrent_layer(module, forward, hidden_states)


def _forward_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    for bias in attention_mask, options.get("position_bias"), options.get("alibi"):
        if bias is not None:
            raise NotImplementedError("The packed path does not support attention biases.")
    tensors = [tensor[0].transpose(0, 1) for tensor in (query, key, value)]
    return _current_batch.get().compute_attention(module, *tensors, **options)[None], None


transformers.AttentionInterface.register(_BACKEND_NAME, _forward_attention)
