"""The `hf:` provider: weights that run in this process or on a Ray cluster."""

import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from uuid import uuid4

from cseval.core.model_spec import ModelSpec
from cseval.core.reply import Reply
from cseval.errors import InputError
from cseval.providers.huggingface.checkpoint import Checkpoint, LoadedModel, locate_checkpoint
from cseval.providers.huggingface.model_state import save_attributes
from cseval.providers.protocol import Model, ModelRequest, Replica
from cseval.providers.secrets import redact_secrets
from cseval.utils.garbage_collection import disable_gc
from cseval.utils.optional_dependencies import require_extra


def create_model(spec: ModelSpec, *, seed: int, key_env: str) -> Model:
    """The `hf` entry point. `key_env` is unused: the hub client reads its own HF_TOKEN."""
    require_extra("local", "An hf: model")
    if spec.workers:
        require_extra("ray", "--workers")
    return LocalModel(spec, locate_checkpoint(spec.model_id), seed)


def wrap_loaded_model(
    seed: int, model: Any, tokenizer: Any, spec: ModelSpec | None = None
) -> LocalModel:
    """Evaluate a transformers model in place. `spec` has its name and generation settings."""
    require_extra("local", "A transformers model")
    from transformers import GenerationMixin, PreTrainedTokenizerBase

    # Unwraps PEFT, DistributedDataParallel and torch.compile. LoRA layers stay in the model.
    modules = model.modules() if hasattr(model, "modules") else ()
    inner = next((module for module in modules if isinstance(module, GenerationMixin)), None)
    if inner is None or not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise InputError(
            "model must be (transformers model with a language model head, tokenizer), not "
            f"({type(model).__name__}, {type(tokenizer).__name__})."
        )
    if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
        raise InputError("model has a prompt-learning adapter. Only LoRA adapters are supported.")
    spec = spec or ModelSpec(f"hf:{inner.config.name_or_path or type(inner).__name__}")
    if spec.provider != "hf" or spec.workers or spec.device or spec.dtype != "auto":
        raise InputError(
            f"The ModelSpec {spec.name!r} of a loaded model must be named hf:NAME, and cannot set "
            "workers, device or dtype."
        )
    return LocalModel(spec, LoadedModel(inner, tokenizer), seed)


class LocalModel:
    def __init__(self, spec: ModelSpec, source: Checkpoint | LoadedModel, seed: int) -> None:
        self.spec, self._source, self._seed = spec, source, seed
        self.used: dict[str, Any] = {}
        # Stored runs resume only while these keys and values stay the same.
        self.identity: dict[str, Any] = {
            "model": spec.name,
            # Weights in memory can change at any time, so their runs are never resumed.
            "weights": source.version if isinstance(source, Checkpoint) else uuid4().hex,
            "method": spec.method,
            "system": spec.system,
            "temperature": spec.temperature,
            "max_tokens": spec.max_tokens,
            "extra": redact_secrets(spec.extra),
            "dtype": spec.dtype,
            "seed": seed,
        }

    @asynccontextmanager
    async def open(self) -> AsyncIterator[list[Replica]]:
        async with AsyncExitStack() as stack:
            if isinstance(self._source, LoadedModel):
                stack.callback(save_attributes(self._source.model))
            if self.spec.workers and isinstance(self._source, Checkpoint):
                from cseval.providers.huggingface.ray_cluster import open_cluster

                cluster = open_cluster(self.spec, self._source, self._seed)
                replicas, self.used = await stack.enter_async_context(cluster)
            else:
                with disable_gc():
                    from cseval.providers.huggingface.engine import Engine

                    engine = Engine(self.spec, self._source, self._seed)
                    if not gc.get_freeze_count():
                        # Moves torch's objects to the oldest generation without a 0.5 s scan.
                        gc.freeze()
                        gc.unfreeze()
                stack.callback(engine.scheduler.stop)
                replicas, self.used = [engine], engine.resolved_settings
            if self.spec.method == "logprob":
                self.used |= {"logprob_requests": 0, "generated_requests": 0}
                replicas = [_CountingReplica(replica, self.used) for replica in replicas]
            yield replicas


class _CountingReplica:
    """Counts replies by method, because `--method logprob` generates when there are no choices."""

    def __init__(self, replica: Replica, counts: dict[str, Any]) -> None:
        self.capacity = replica.capacity
        self._replica = replica
        self._counts = counts

    async def send_request(self, request: ModelRequest) -> Reply:
        reply = await self._replica.send_request(request)
        if reply.finish not in ("failed", "too_long"):
            self._counts["logprob_requests" if reply.logprobs else "generated_requests"] += 1
        return reply
