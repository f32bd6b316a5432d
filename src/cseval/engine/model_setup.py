"""From what the user names as models to models that can be opened."""

import os
from collections import Counter
from typing import Any

from msgspec.structs import replace

from cseval.core.model_spec import ModelSpec, count_services, to_model_spec
from cseval.engine.plan import ConfiguredModel
from cseval.errors import InputError
from cseval.providers import DEFAULT_KEY_VARIABLE, create_model
from cseval.tasks.task import Task


def configure_models(
    models: list[str | ModelSpec | object], seed: int, price: tuple[float, float] | None
) -> list[ConfiguredModel]:
    """`price` is for the models that have none of their own."""
    if not models:
        raise InputError("Name at least one model.")
    configured = [_configure_model(model, seed) for model in models]
    specs = [spec for spec, _ in configured]
    for name, count in Counter(spec.label or spec.name for spec in specs).items():
        if count > 1:
            raise InputError(f"{name} is named {count} times. Give each setting of it a `label`.")
    _check_default_key(specs)
    return [
        ConfiguredModel(replace(spec, price=spec.price or price), model)
        for spec, model in configured
    ]


def apply_task_settings(
    source: object, configured: ConfiguredModel, task: Task, seed: int
) -> tuple[ConfiguredModel, dict[str, Any]]:
    """The model with the task's settings where it has none, and the settings that were applied.

    `source` is the model as the user gave it, so that loaded weights are not loaded again.
    """
    settings = task.select_settings(configured.spec)
    # A Python object has its own sampling, which no spec controls.
    if not settings or not isinstance(source, str | ModelSpec | tuple):
        return configured, {}
    spec = replace(configured.spec, **settings)
    source = (*source[:2], spec) if isinstance(source, tuple) else spec
    return _configure_model(source, seed), settings


def _configure_model(model: str | ModelSpec | object, seed: int) -> ConfiguredModel:
    if isinstance(model, str | ModelSpec):
        spec = to_model_spec(model)
        return ConfiguredModel(spec, create_model(spec, seed=seed))
    from cseval.providers.python_object import wrap_object

    wrapped = wrap_object(model, seed)
    return ConfiguredModel(wrapped.spec, wrapped)


def _check_default_key(specs: list[ModelSpec]) -> None:
    """One service's key must not reach another's host."""
    recipients = (spec for spec in specs if spec.base_urls and spec.api_key_env is None)
    if count_services(recipients) > 1 and os.environ.get(DEFAULT_KEY_VARIABLE):
        raise InputError(
            f"{DEFAULT_KEY_VARIABLE} would be sent to several models' hosts. Give each model an "
            'api_key_env: the name of its variable, or "" for no key.'
        )
