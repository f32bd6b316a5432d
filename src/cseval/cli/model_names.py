"""The MODEL arguments of `cseval run`."""

import glob
import re
from collections.abc import Iterable, Iterator

from cseval.errors import InputError
from cseval.utils.files import expand_user_path

_LOCAL_GLOB = re.compile(r"(hf|vllm):(.*[*?[].*)")


def expand_model_names(names: Iterable[str]) -> Iterator[str]:
    """A shell can't expand a glob that follows `hf:`, and leaves no prefix if it expands one."""
    for name in names:
        if _is_checkpoint(name):
            yield f"hf:{name}"
        elif (match := _LOCAL_GLOB.fullmatch(name)) and not _is_checkpoint(match[2]):
            paths = glob.glob(str(expand_user_path(match[2])))  # noqa: PTH207
            if not (checkpoints := sorted(filter(_is_checkpoint, paths), key=_split_numbers)):
                raise InputError(f"No directory that matches {match[2]!r} has a config.json.")
            yield from (f"{match[1]}:{path}" for path in checkpoints)
        else:
            yield name


def _is_checkpoint(path: str) -> bool:
    directory = expand_user_path(path)
    return any((directory / name).is_file() for name in ("config.json", "adapter_config.json"))


def _split_numbers(path: str) -> list[str | int]:
    """As a sort key, this puts checkpoint-500 before checkpoint-1000."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path)]
