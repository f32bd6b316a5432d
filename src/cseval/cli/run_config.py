"""`cseval run --config`: a TOML file with the command's flags and a table for each model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cseval.errors import InputError

if TYPE_CHECKING:
    from cseval.core.model_spec import ModelSpec


def apply_config(context: click.Context, _: click.Parameter, file: str | None) -> list[Any]:
    """Make the file's top-level keys the flags' defaults. Returns its model tables."""
    if file is None:
        return []
    import tomllib

    try:
        config = tomllib.loads(Path(file).expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Can't read --config {file} as UTF-8 TOML: {error}") from error
    tables = config.pop("models", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"In {file}, begin each model with [[models]] and give it a name.")
    flags = {
        flag[2:].replace("-", "_"): parameter
        for parameter in context.command.params
        for flag in parameter.opts
        if flag.startswith("--") and flag != "--config"
    }
    context.default_map = {}
    for key, value in _normalize_keys(config).items():
        if key not in flags:
            raise InputError(f"{file} has the key {key!r}, which is not a flag of `cseval run`.")
        parameter = flags[key]
        values = value if parameter.multiple and isinstance(value, list) else [value]
        # As text, so that each value is checked as it is on the command line.
        texts = [_format_flag_value(item) for item in values]
        if any("\0" in text for text in texts):
            raise InputError(f"In {file}, the value of {key!r} has a NUL character. Remove it.")
        context.default_map[str(parameter.name)] = texts if parameter.multiple else texts[0]
    return tables


def create_model_specs(tables: list[dict[str, Any]], defaults: dict[str, Any]) -> list[ModelSpec]:
    """`defaults` are the model settings among the flags."""
    import msgspec

    from cseval.core.model_spec import ModelSpec

    specs = []
    for number, table in enumerate(map(_normalize_keys, tables), 1):
        if unknown := sorted(table.keys() - set(ModelSpec.__struct_fields__)):
            raise InputError(
                f"Model {number} of --config has the key {unknown[0]!r}. A model takes: "
                f"{', '.join(ModelSpec.__struct_fields__)}."
            )
        # An address and its key are inherited together, so that no key reaches another host.
        own = {"base_url", "api_key_env"} if table.keys() & {"base_url", "api_key_env"} else set()
        inherited = {name: value for name, value in defaults.items() if name not in own}
        if isinstance(price := table.get("price"), str):
            table["price"] = price.split(",")
        try:
            specs.append(msgspec.convert(inherited | table, ModelSpec, strict=False))
        except (msgspec.ValidationError, InputError) as error:
            raise InputError(f"Model {number} of --config: {error}") from error
    return specs


def _normalize_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in table.items()}


def _format_flag_value(value: object) -> str:
    if isinstance(value, dict):
        return json.dumps(value, default=str)
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
