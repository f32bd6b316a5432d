"""The format of weights on a CPU: the checkpoint's dtype or float32, and their memory layout."""

import ctypes
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from cseval.providers.huggingface.available_memory import get_available_memory

# The x86 and Arm features that multiply a 16-bit dtype in hardware. Emulation is 3 to 12 times
# slower than float32.
_NATIVE_FEATURES = {
    torch.bfloat16: ("avx512_bf16", "amx_bf16", "bf16", "sve_bf16"),
    torch.float16: ("avx512_fp16", "amx_fp16", "fp16_arith"),
}
# Memory needed beside the float32 weights, for activations and the KV cache.
_OVERHEAD_FACTOR = 1.15
_OVERHEAD_BYTES = 2**29
# Tokens, input features and output features of a typical matrix product in a prefill step.
_BENCHMARK_SHAPE = (256, 1024, 2048)
_HAS_MKL = sys.platform == "linux" and hasattr(torch.ops.mkl, "_mkl_linear")
# malloc_trim scans the whole heap, which is not worth it after a small matrix.
_MIN_TRIMMED_ELEMENTS = 2**19
_PREPACKED_LAYER = re.compile(r"\.(q|k|v|o|gate|up|down)_proj$|lm_head$")


def should_upcast(
    checkpoint_dtype: torch.dtype, count_parameters: Callable[[], int], copy_count: int = 1
) -> bool:
    """Return whether float32 is faster on this CPU, and `copy_count` copies fit in memory."""
    if checkpoint_dtype not in _NATIVE_FEATURES or not _is_float32_faster(checkpoint_dtype):
        return False
    required_bytes = 4 * count_parameters() * _OVERHEAD_FACTOR + _OVERHEAD_BYTES
    return copy_count * required_bytes <= get_available_memory()


def prepack_weights(model: Any) -> None:
    """Convert float32 matrices to MKL's layout once, instead of in every matrix product."""
    has_memory = get_available_memory() > model.get_memory_footprint() // 2 + _OVERHEAD_BYTES
    for name, layer in model.named_modules() if _HAS_MKL and has_memory else ():
        is_matrix = type(layer) is torch.nn.Linear and _PREPACKED_LAYER.search(name)
        if is_matrix and layer.weight.is_cpu and layer.weight.dtype == torch.float32:
            packed = torch.ops.mkl._mkl_reorder_linear_weight(
                layer.weight.detach(), _BENCHMARK_SHAPE[0]
            )
            # Code that reads the weight directly gets NaN, which stops the run.
            layer.weight = torch.nn.Parameter(torch.tensor(torch.nan).expand(layer.weight.shape))
            layer.forward = partial(_apply_prepacked, layer, packed)
            if layer.weight.numel() >= _MIN_TRIMMED_ELEMENTS:
                ctypes.CDLL(None).malloc_trim(0)  # glibc would keep the originals' memory


def _apply_prepacked(layer: torch.nn.Linear, packed: torch.Tensor, inputs: torch.Tensor) -> Any:
    row_count = inputs.numel() // layer.in_features
    return torch.ops.mkl._mkl_linear(inputs, packed, layer.weight, layer.bias, row_count)


def _is_float32_faster(dtype: torch.dtype) -> bool:
    capabilities = torch.cpu.get_capabilities()
    if not any(map(capabilities.get, _NATIVE_FEATURES[dtype])):
        return True
    # The feature alone is not sufficient: a torch build may lack kernels that use it, and Apple's
    # Accelerate has faster ones for float32.
    return _time_matmul(torch.float32) < _time_matmul(dtype)


def _time_matmul(dtype: torch.dtype) -> float:
    """Return the minimum seconds of several runs, which excludes warm-up and preemption."""
    token_count, input_size, output_size = _BENCHMARK_SHAPE
    inputs = torch.ones(token_count, input_size, dtype=dtype)
    weights = torch.ones(output_size, input_size, dtype=dtype)
    durations = []
    for _ in range(8):
        start = time.perf_counter()
        torch.nn.functional.linear(inputs, weights)
        durations.append(time.perf_counter() - start)
    return min(durations)
