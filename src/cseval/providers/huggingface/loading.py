"""Load a checkpoint's tokenizer and its weights, unquantised, onto the fastest device."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from cseval.core.model_spec import ModelSpec
from cseval.errors import InputError, ModelError
from cseval.providers.huggingface.chat_template import resolve_chat_template
from cseval.providers.huggingface.checkpoint import Checkpoint, LoadedModel
from cseval.providers.huggingface.precision import prepack_weights, should_upcast
from cseval.utils.text import clip_text

_LOAD_ERRORS = (OSError, ValueError, RuntimeError, ImportError, AssertionError, SafetensorError)


def load_config(spec: ModelSpec, checkpoint: Checkpoint) -> Any:
    with _configure_loading(spec):
        return transformers.AutoConfig.from_pretrained(
            checkpoint.source, revision=checkpoint.commit, trust_remote_code=spec.trust_remote_code
        )


def load_config_and_tokenizer(spec: ModelSpec, source: Checkpoint | LoadedModel) -> tuple[Any, Any]:
    if isinstance(source, LoadedModel):
        # Encoding changes a tokenizer's padding and truncation.
        config, tokenizer = source.model.config, copy.deepcopy(source.tokenizer)
        resolve_chat_template(spec, None, tokenizer, config.model_type)
        return config, tokenizer
    config, (name, revision) = load_config(spec, source), source.tokenizer_location
    with _configure_loading(spec):
        # mistral-common's tokenizer, the default where it is installed, has no Jinja template.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, revision=revision, trust_remote_code=spec.trust_remote_code, mistral_format=False
        )
        resolve_chat_template(spec, source, tokenizer, config.model_type)
    return config, tokenizer


def load_model(
    spec: ModelSpec, checkpoint: Checkpoint | LoadedModel, config: Any, vocabulary_size: int
) -> Any:
    if isinstance(checkpoint, LoadedModel):
        return checkpoint.model.eval()
    dtype = choose_dtype(spec, config)
    with _configure_loading(spec):
        model, report = _get_model_class(config).from_pretrained(
            checkpoint.source,
            revision=checkpoint.commit,
            config=config,
            dtype=dtype,
            device_map=_choose_device(spec),
            output_loading_info=True,
            # By default, CUDA downloads kernels from the hub, and fails to load offline.
            use_kernels=False,
            # If unset, transformers prompts on standard input.
            trust_remote_code=spec.trust_remote_code,
        )
        if checkpoint.adapter_directory:
            _load_adapter(model, checkpoint.adapter_directory, vocabulary_size)
    if missing := report["missing_keys"]:
        # transformers initializes these randomly, which would give a misleadingly low score.
        raise ModelError(
            f"{spec.model_id} lacks some weights: {clip_text(', '.join(sorted(missing)))}"
        )
    if not spec.trust_remote_code:  # such code may read weights directly
        prepack_weights(model)
    return model.eval()


def choose_dtype(spec: ModelSpec, config: Any, copy_count: int = 1) -> str:
    """Resolve `--dtype auto` for a machine that loads `copy_count` copies of the model."""
    if spec.dtype != "auto":
        return spec.dtype

    def count_config_parameters() -> int:
        with _configure_loading(spec), torch.device("meta"):
            model = _get_model_class(config).from_config(
                copy.deepcopy(config), trust_remote_code=spec.trust_remote_code
            )
        return int(model.num_parameters())

    # A configuration without a dtype may still belong to 16-bit weights.
    if _choose_device(spec).startswith("cpu") and should_upcast(
        config.dtype or torch.bfloat16, count_config_parameters, copy_count
    ):
        return "float32"
    return str(config.dtype or "auto").removeprefix("torch.")


def count_parameters(model: Any) -> dict[str, int]:
    """Count all parameters and, for a mixture of experts, those that one token uses."""
    total = model.num_parameters()
    config = model.config.get_text_config()
    top_k = getattr(config, "num_experts_per_tok", None) or getattr(config, "moe_k", None)
    inactive = sum(
        sum(weights.numel() for weights in module.parameters()) * (1 - top_k / module.num_experts)
        for name, module in model.named_modules()
        if isinstance(top_k, int) and name.endswith(".experts") and hasattr(module, "num_experts")
    )
    active = {"active_parameters": round(total - inactive)} if inactive else {}
    return {"parameters": total} | active


@contextmanager
def _configure_loading(spec: ModelSpec) -> Iterator[None]:
    """Silence transformers, except for download progress, and translate its errors."""
    transformers.logging.set_verbosity_error()
    previous_hook = transformers.logging.set_tqdm_hook(
        lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True})
    )
    try:
        yield
    except _LOAD_ERRORS as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{spec.model_id} needs to run code from its own repository. "
                "If you trust that code, add --trust-remote-code."
            ) from error
        raise ModelError(f"Can't load {spec.model_id}: {clip_text(str(error), 400)}") from error
    finally:
        transformers.logging.set_tqdm_hook(previous_hook)


def _load_adapter(model: Any, directory: str, vocabulary_size: int) -> None:
    if vocabulary_size > model.get_input_embeddings().num_embeddings:  # training added tokens
        model.resize_token_embeddings(vocabulary_size, mean_resizing=False)
    # Not merged: in 16 bits, much of a small update would be lost to rounding.
    report = model.load_adapter(directory)
    if mismatched := sorted({*report.missing_keys, *report.unexpected_keys}):
        raise ValueError(f"the adapter does not match its base model: {', '.join(mismatched)}")
    if Path(directory, "generation_config.json").is_file():
        model.generation_config = transformers.GenerationConfig.from_pretrained(directory)


def _get_model_class(config: Any) -> Any:
    is_causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if not is_causal and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return transformers.AutoModelForImageTextToText
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


def _choose_device(spec: ModelSpec) -> str:
    if spec.device:
        return spec.device
    if torch.cuda.is_available():
        return "auto"  # shards a model that does not fit on one GPU
    return "mps" if torch.backends.mps.is_available() else "cpu"
