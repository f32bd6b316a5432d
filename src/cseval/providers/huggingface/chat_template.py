"""Resolve a checkpoint's chat template and the template variables in `--extra`."""

import re
from pathlib import Path
from typing import Any

import msgspec
from transformers.utils import cached_file

from cseval.core.model_spec import ModelSpec
from cseval.errors import InputError
from cseval.providers.huggingface.checkpoint import Checkpoint
from cseval.providers.huggingface.sampling import SAMPLING_DEFAULTS

# Many base models have role tokens in their vocabulary, but only a chat model stops at one.
_END_OF_TURN_TOKENS = frozenset(
    {"<|im_end|>", "<|eot_id|>", "<|eot|>", "<|end|>", "<|return|>", "<end_of_turn>", "<turn|>"}
)
# DeepSeek's chat models end a turn with the base model's stop token, and ship a Python encoder.
_DEEPSEEK_ROLE_TOKEN = "<｜Assistant｜>"
_DEEPSEEK_MODEL_TYPES = ("deepseek_v32", "deepseek_v4")


class _TemplateFile(msgspec.Struct):
    chat_template: str


def resolve_chat_template(
    spec: ModelSpec, checkpoint: Checkpoint | None, tokenizer: Any, model_type: str
) -> None:
    """Set `tokenizer.chat_template`, which is None only for a base model."""
    match spec.extra.get("chat_template"):
        case None:
            pass
        case False:
            tokenizer.chat_template = None
            return
        case str(template) if "messages" in template:
            tokenizer.chat_template = template
            return
        case value:
            raise InputError(
                "chat_template in --extra must be the text of a Jinja template that renders "
                f"`messages`, or false, not {value!r:.80}."
            )
    if checkpoint and not tokenizer.chat_template:
        tokenizer.chat_template = _read_template_file(checkpoint)
    source = checkpoint.source if checkpoint else tokenizer.name_or_path
    if not tokenizer.chat_template and (
        evidence := _find_chat_model_evidence(source, tokenizer, model_type)
    ):
        raise InputError(
            f"{spec.model_id} has no Jinja chat template, but seems to be a chat model "
            f"({evidence}). If it is a base model, pass "
            """--extra '{"chat_template": false}'. Otherwise save chat_template.jinja in its """
            """directory, pass --extra '{"chat_template": "TEXT"}', or serve it with vLLM or """
            "SGLang and use openai:NAME with --base-url."
        )


def get_template_variables(spec: ModelSpec, tokenizer: Any) -> dict[str, Any]:
    """Return the `--extra` fields for the template. A field that it does not use is an error."""
    variables = {
        name: value
        for name, value in spec.extra.items()
        if name not in SAMPLING_DEFAULTS and name != "chat_template"
    }
    variables |= variables.pop("chat_template_kwargs", {})
    for name in variables:
        if name not in str(tokenizer.chat_template):
            raise InputError(
                f"The --extra field {name!r} is neither a variable of the chat template of "
                f"{spec.model_id} nor a sampling setting ({', '.join(SAMPLING_DEFAULTS)})."
            )
    return variables


def _read_template_file(checkpoint: Checkpoint) -> str | None:
    """Read chat_template.json, which transformers loads only for processors."""
    source, revision = checkpoint.tokenizer_location
    path = cached_file(
        source,
        "chat_template.json",
        revision=revision,
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    if path is None:
        return None
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=_TemplateFile).chat_template
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a valid chat template file: {error}") from error


def _find_chat_model_evidence(source: str, tokenizer: Any, model_type: str) -> str:
    name_parts = set(re.split(r"[-_. ]", Path(source).name.lower()))
    if tokenizer.eos_token in _END_OF_TURN_TOKENS:
        return f"its stop token is {tokenizer.eos_token}"
    if suffixes := name_parts & {"instruct", "chat", "it"}:
        return f"its name contains {min(suffixes)!r}"
    if "base" not in name_parts and (
        model_type in _DEEPSEEK_MODEL_TYPES or _DEEPSEEK_ROLE_TOKEN in tokenizer.get_added_vocab()
    ):
        return "it uses DeepSeek's chat format"
    return ""
