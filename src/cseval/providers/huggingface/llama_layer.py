"""The decoder layer of the Llama family, with fewer kernels and less memory traffic."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, silu

_LAYER_CLASSES = {
    f"transformers.models.{name.lower()}.modeling_{name.lower()}.{name}DecoderLayer"
    for name in ("Llama", "Mistral", "Qwen2", "Qwen3", "SmolLM3")
}


def is_supported(layer: Any) -> bool:
    """`run_layer` calls only the projections, so no other module may be hooked or patched."""
    if f"{type(layer).__module__}.{type(layer).__name__}" not in _LAYER_CLASSES:
        return False
    bypassed = [module for name, module in layer.named_modules() if "_proj" not in name]
    return layer.mlp.config.hidden_act == "silu" and not any(
        m._forward_hooks or m._forward_pre_hooks or "forward" in vars(m) for m in bypassed
    )


def run_layer(
    layer: Any, attend: Callable[..., Tensor], states: Tensor, rotation: Any, rows: Tensor | None
) -> Tensor:
    """Update `states` (tokens, features) in place, only at `rows` if those are given."""
    attention, mlp = layer.self_attn, layer.mlp
    inputs = _apply_norm(layer.input_layernorm, states)
    queries, keys, values = (
        projection(inputs).view(len(states), -1, attention.head_dim)
        for projection in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    if hasattr(attention, "q_norm"):
        queries, keys = _apply_norm(attention.q_norm, queries), _apply_norm(attention.k_norm, keys)
    if getattr(attention, "use_rope", True):
        queries, keys = _apply_rope(queries, *rotation), _apply_rope(keys, *rotation)
    attended = attend(attention, queries, keys, values).flatten(1)
    outputs, attended = (states, attended) if rows is None else (states[rows], attended[rows])
    outputs += attention.o_proj(attended)
    inputs = _apply_norm(layer.post_attention_layernorm, outputs)
    outputs += mlp.down_proj(silu(mlp.gate_proj(inputs), inplace=True).mul_(mlp.up_proj(inputs)))
    if rows is not None:
        states[rows] = outputs
    return states


def _apply_norm(norm: Any, states: Tensor) -> Tensor:
    size, epsilon = states.shape[-1], norm.variance_epsilon
    if not states.is_cpu or states.dtype != torch.float32:
        return rms_norm(states, [size], norm.weight, epsilon)
    # torch has no fused kernel for a CPU, and this needs no temporary for the squares.
    squares: Tensor = states.norm(dim=-1, keepdim=True).square_()
    return (states * squares.div_(size).add_(epsilon).rsqrt_()).mul_(norm.weight)


def _apply_rope(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    output, sin = heads * cos[0, :, None], sin[0, :, None, : heads.shape[-1] // 2]
    (first, second), (new_first, new_second) = heads.chunk(2, -1), output.chunk(2, -1)
    new_first.addcmul_(second, sin, value=-1)
    new_second.addcmul_(first, sin)
    return output
