"""Replicas of a local model as Ray actors. The run store stays on the driver."""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

import ray
from msgspec.structs import replace
from ray.exceptions import RayActorError, RayTaskError

from cseval.core.model_spec import ModelSpec
from cseval.core.reply import Reply
from cseval.errors import CsevalError, InputError, ModelError
from cseval.providers.huggingface.checkpoint import Checkpoint
from cseval.providers.protocol import ModelRequest, Replica, RetryableError
from cseval.utils.garbage_collection import disable_gc
from cseval.utils.text import clip_text

# Large enough to fill a worker's batches, and small enough to balance the end of a run.
_MAX_IN_FLIGHT = {"cpu": 128, "cuda": 512}


class _WorkerActor:
    async def get_node_id(self) -> str:
        return ray.get_runtime_context().get_node_id()

    async def choose_dtype(self, spec: ModelSpec, checkpoint: Checkpoint, copy_count: int) -> str:
        with disable_gc():
            from cseval.providers.huggingface.loading import choose_dtype, load_config

            return choose_dtype(spec, load_config(spec, checkpoint), copy_count)

    async def load_model(self, spec: ModelSpec, checkpoint: Checkpoint, seed: int) -> Any:
        with disable_gc():
            from cseval.providers.huggingface.engine import Engine

            self._engine = Engine(spec, checkpoint, seed)
        return self._engine.resolved_settings

    async def send_request(self, request: ModelRequest) -> Reply:
        return await self._engine.send_request(request)


class _RemoteReplica:
    def __init__(self, actor: Any, capacity: int) -> None:
        self.capacity: int | None = capacity
        self._actor = actor

    async def send_request(self, request: ModelRequest) -> Reply:
        reply: Reply = await _await_result(self._actor.send_request.remote(request))
        return reply


@asynccontextmanager
async def open_cluster(
    spec: ModelSpec, checkpoint: Checkpoint, seed: int
) -> AsyncIterator[tuple[list[Replica], dict[str, Any]]]:
    owns_connection = not ray.is_initialized()
    if owns_connection:
        _connect_to_cluster()
    actors: list[Any] = []
    try:
        worker_count = spec.workers or 1
        resources = _allocate_resources(worker_count, spec.gpus_per_worker)
        # By default torch uses every core of the node, regardless of Ray's allocation.
        runtime_env = {"env_vars": {"OMP_NUM_THREADS": str(int(resources["num_cpus"]))}}
        actor_class = ray.remote(_WorkerActor).options(**resources, runtime_env=runtime_env)
        actors += (actor_class.remote() for _ in range(worker_count))
        dtype = await _choose_common_dtype(actors, spec, checkpoint)
        worker_spec = replace(spec, workers=None, dtype=dtype)
        settings, *_ = await _gather_results(
            actor.load_model.remote(worker_spec, checkpoint, seed) for actor in actors
        )
        capacity = spec.concurrency or _MAX_IN_FLIGHT.get(settings["device"], 128)
        replicas: list[Replica] = [_RemoteReplica(actor, capacity) for actor in actors]
        yield replicas, settings | {"workers": worker_count}
    finally:
        for actor in actors:
            ray.kill(actor)
        if owns_connection:
            ray.shutdown()


async def _choose_common_dtype(actors: list[Any], spec: ModelSpec, checkpoint: Checkpoint) -> str:
    """Choose float32 only if every worker does. Workers on one node share its memory."""
    node_ids = await _gather_results(actor.get_node_id.remote() for actor in actors)
    copy_counts = Counter(node_ids)
    dtypes: list[str] = await _gather_results(
        actor.choose_dtype.remote(spec, checkpoint, copy_counts[node_id])
        for actor, node_id in zip(actors, node_ids, strict=True)
    )
    return next((dtype for dtype in dtypes if dtype != "float32"), "float32")


async def _gather_results(calls: Iterable[Any]) -> list[Any]:
    """Await start-up calls, during which a lost worker is not retryable."""
    try:
        return await asyncio.gather(*map(_await_result, calls))
    except RetryableError as error:
        raise ModelError(str(error)) from None


async def _await_result(call: Any) -> Any:
    try:
        return await call
    except RayTaskError as error:
        if isinstance(error.cause, CsevalError):
            raise error.cause from None
        raise ModelError(f"A Ray worker failed: {clip_text(repr(error.cause), 400)}") from None
    except RayActorError as error:
        raise RetryableError(
            f"A Ray worker was lost: {clip_text(str(error), 300)}", "unreachable"
        ) from None


def _connect_to_cluster() -> None:
    # Never starts a head node, which would contact external addresses without consent.
    try:
        ray.init(
            os.environ.get("RAY_ADDRESS") or "auto",
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    except ConnectionError as error:
        raise InputError(
            "--workers needs a running Ray cluster. Start one with `ray start --head`, "
            "or name one in RAY_ADDRESS."
        ) from error


def _allocate_resources(worker_count: int, gpus: float | None) -> dict[str, float]:
    """Return each worker's CPUs and GPUs. Ray blocks indefinitely on an infeasible request."""
    all_nodes = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = [node["Resources"] for node in all_nodes if node["Alive"]]
    if gpus is None:
        gpus = 1 if any(node.get("GPU") for node in nodes) else 0

    def compute_capacity(cpus: int) -> float:
        return sum(
            min(node.get("CPU", 0) // cpus, node.get("GPU", 0) // gpus if gpus else worker_count)
            for node in nodes
        )

    max_cpus = int(max(node.get("CPU", 0) for node in nodes))
    for cpus in range(min(max_cpus, 4) if gpus else max_cpus, 0, -1):
        if compute_capacity(cpus) >= worker_count:
            return {"num_cpus": cpus, "num_gpus": gpus}
    raise InputError(
        f"--workers {worker_count} exceeds the cluster's capacity of "
        f"{compute_capacity(1):.0f} workers with --gpus-per-worker {gpus:g}."
    )
