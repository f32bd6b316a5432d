"""The default dtype follows the CPU's features and the available memory."""

from types import SimpleNamespace

import psutil
import pytest
import torch

from cseval.providers.huggingface import available_memory, precision
from tests.support.local_requests import create_request, send_requests
from tests.support.tiny_models import save_tiny_model

GIB = 2**30


def set_machine(monkeypatch, features=(), available_bytes=8 * GIB):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(features, True))
    monkeypatch.setattr(precision, "get_available_memory", lambda: available_bytes)


@pytest.mark.parametrize(
    ("dtype", "feature", "relative_time", "expected"),
    [
        (torch.bfloat16, "avx2", 0.5, True),
        (torch.bfloat16, "avx512_f", 0.5, True),
        (torch.bfloat16, "avx512_bf16", 0.6, False),
        (torch.bfloat16, "amx_bf16", 0.2, False),
        (torch.bfloat16, "neon", 0.5, True),
        (torch.bfloat16, "bf16", 0.6, False),
        (torch.bfloat16, "bf16", 4, True),
        (torch.float16, "amx_bf16", 0.5, True),
        (torch.float16, "fp16_arith", 0.5, False),
        (torch.float32, "amx_bf16", 1, False),
    ],
)
def test_upcast_unless_native_dtype_is_faster(monkeypatch, dtype, feature, relative_time, expected):
    set_machine(monkeypatch, [feature])
    monkeypatch.setattr(precision, "_time_matmul", {torch.float32: 1, dtype: relative_time}.get)
    assert precision.should_upcast(dtype, lambda: 10**6) is expected


def test_upcast_requires_memory_for_every_copy(monkeypatch):
    set_machine(monkeypatch)
    assert precision.should_upcast(torch.bfloat16, lambda: 10**9)
    assert not precision.should_upcast(torch.bfloat16, lambda: 10**9, copy_count=2)
    assert not precision.should_upcast(torch.bfloat16, lambda: 2 * 10**9)


@pytest.mark.parametrize(
    ("features", "available_bytes", "dtype", "expected"),
    [
        ([], GIB, "auto", {"float32"}),
        ([], 2**20, "auto", {"bfloat16"}),
        ([], GIB, "bfloat16", {"bfloat16"}),
        (["avx512_bf16"], GIB, "auto", {"float32", "bfloat16"}),
    ],
)
def test_chosen_dtype_is_recorded(monkeypatch, features, available_bytes, dtype, expected):
    name = save_tiny_model("model", dtype="bfloat16")
    set_machine(monkeypatch, features, available_bytes)
    monkeypatch.setattr(precision, "_BENCHMARK_SHAPE", (16, 16, 16))
    used, _ = send_requests(name, [create_request()], max_tokens=2, dtype=dtype, device="cpu")
    assert used["dtype"] in expected


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (
            "0::/pod/container",
            {
                "pod/memory.max": 4 * GIB,
                "pod/memory.current": 3 * GIB,
                "pod/memory.stat": f"anon {GIB}\nactive_file {GIB}\ninactive_file {GIB}",
                "pod/container/memory.max": "max",
            },
            3 * GIB,
        ),
        (
            "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1",
            {
                "memory/memory.limit_in_bytes": 2 * GIB,
                "memory/memory.usage_in_bytes": 2 * GIB,
                "memory/memory.stat": f"total_inactive_file {GIB}",
            },
            GIB,
        ),
        ("0::/", {"memory.max": "max"}, 64 * GIB),
    ],
    ids=["v2", "v1", "unlimited"],
)
def test_available_memory_respects_cgroup_limit(tmp_path, monkeypatch, membership, files, expected):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(available_memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(available_memory, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GIB))
    assert available_memory.get_available_memory() == expected
