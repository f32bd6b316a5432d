"""Whether two runs were made alike."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

from cseval.core.limits import ANTHROPIC_DEFAULT_MAX_TOKENS
from cseval.store.run import Summary

Settings = Mapping[str, Any]

# These say what was done with a model, not which model it is or how it was asked.
INCIDENTAL_SETTINGS = ("epochs", "replies", "rotate", "scale", "seed")
_WHICH_MODEL = ("model", "weights", "version", "base_urls", "request", "options")
_COMMON_SETTINGS = ("system", "temperature", "max_tokens", "few_shot", "few_shot_examples")
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")


def list_changed_settings(
    one: Settings, other: Settings, ignoring: Container[str] = INCIDENTAL_SETTINGS
) -> list[str]:
    """Empty if these are the settings of one model, asked in one way."""
    names = (name for name in {**one, **other} if name not in ignoring)
    return [name for name in names if one.get(name) != other.get(name)]


def describe_confounders(first: Summary, second: Summary) -> Iterator[str]:
    """A warning for whatever sets two runs apart, other than their models."""
    changed = list_changed_settings(_flatten_settings(first), _flatten_settings(second))
    if first.model.partition(":")[0] != second.model.partition(":")[0]:
        # Each provider has further fields and defaults of its own.
        changed = [name for name in changed if name in _COMMON_SETTINGS]
    if changed:
        yield f"The runs differ in {', '.join(changed)}, which can make a difference by itself."
    for role in list_changed_settings(first.graders, second.graders):
        yield (
            f"The runs were not graded with the same {role}, which can make a difference by itself."
        )


def _flatten_settings(summary: Summary) -> Settings:
    request = summary.settings.get("request", {})
    flat = {**summary.settings, **request, **request.get("options", {})}
    cap = next(filter(None, map(flat.get, _CAPS)), None)
    return {name: value for name, value in flat.items() if name not in _WHICH_MODEL + _CAPS} | {
        "max_tokens": None if cap == ANTHROPIC_DEFAULT_MAX_TOKENS else cap,
        "chat_template": summary.used.get("chat_template"),
    }
