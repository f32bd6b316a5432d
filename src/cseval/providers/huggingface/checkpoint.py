"""Locate a checkpoint and identify its exact version, without loading it."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from cseval.core.model_spec import compute_fingerprint
from cseval.errors import InputError
from cseval.utils.files import expand_user_path
from cseval.utils.text import clip_text

_TOKENIZER_FILES = ("tokenizer*", "vocab.*", "spiece.model")


class Checkpoint(NamedTuple):
    # A directory, or a hub repository with its commit.
    source: str
    commit: str | None
    # Changes whenever the weights change.
    version: str
    # A LoRA adapter to apply to the weights.
    adapter_directory: str | None = None
    adapter_has_tokenizer: bool = False

    @property
    def tokenizer_location(self) -> tuple[str, str | None]:
        """The source and revision. An adapter's tokenizer overrides the base model's."""
        if self.adapter_directory and self.adapter_has_tokenizer:
            return self.adapter_directory, None
        return self.source, self.commit


class LoadedModel(NamedTuple):
    """The caller's own transformers objects."""

    model: Any
    tokenizer: Any


class _AdapterConfig(msgspec.Struct):
    base_model_name_or_path: str
    revision: str | None = None


def locate_checkpoint(name: str) -> Checkpoint:
    directory = expand_user_path(name)
    config_path = directory / "adapter_config.json"
    if not config_path.is_file():
        return _locate_full_checkpoint(name)
    try:
        config = msgspec.json.decode(config_path.read_bytes(), type=_AdapterConfig)
        base = _locate_full_checkpoint(config.base_model_name_or_path, config.revision)
    except (msgspec.DecodeError, InputError) as error:
        raise InputError(f"Check base_model_name_or_path in {config_path}. {error}") from error
    return base._replace(
        version=compute_fingerprint([base.version, _compute_version(directory)]),
        adapter_directory=str(directory.resolve()),
        adapter_has_tokenizer=_has_tokenizer(directory),
    )


def _locate_full_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    directory = expand_user_path(name)
    if not directory.is_dir():
        if name.startswith((".", "/", "~")):
            raise InputError(f"The model directory {name} does not exist.")
        return _locate_hub_checkpoint(name, revision)
    if not (directory / "config.json").is_file():
        message = f"{directory} is not a transformers model: it has no config.json."
        if any(directory.glob("*/*config.json")):
            message += f" To run the checkpoints in it, use 'hf:{directory / '*'}'."
        raise InputError(message)
    if not _has_tokenizer(directory):
        raise InputError(
            f"{directory} has no tokenizer. Save the base model's there, with its chat template: "
            f"AutoTokenizer.from_pretrained(BASE).save_pretrained({str(directory)!r})"
        )
    return Checkpoint(str(directory.resolve()), None, _compute_version(directory))


def _locate_hub_checkpoint(name: str, default_revision: str | None) -> Checkpoint:
    if not find_spec("huggingface_hub"):  # vllm: does not need the extra 'local'
        raise InputError(f"The hub id {name} needs the hub's client: pip install huggingface_hub")
    from huggingface_hub import hf_hub_download

    repo_id, _, revision = name.partition("@")
    try:
        config_path = hf_hub_download(repo_id, "config.json", revision=revision or default_revision)
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        if "/" in name and (parent := Path(name).parent).is_dir():
            raise InputError(
                f"The model directory {name} does not exist in {parent.resolve()}, and the "
                f"Hugging Face hub did not serve that id ({type(error).__name__})."
            ) from error
        raise InputError(
            f"{name} is not a directory, and the Hugging Face hub did not serve it: "
            f"{clip_text(str(error), 300)}"
        ) from error
    commit = Path(config_path).parent.name
    return Checkpoint(repo_id, commit, commit)


def _has_tokenizer(directory: Path) -> bool:
    return any(any(directory.glob(pattern)) for pattern in _TOKENIZER_FILES)


def _compute_version(directory: Path) -> str:
    stats = {path.name: path.stat() for path in directory.iterdir() if path.is_file()}
    return compute_fingerprint(
        {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}
    )
