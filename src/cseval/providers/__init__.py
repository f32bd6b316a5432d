"""Models behind a server or in this process."""

from collections.abc import Callable

from cseval.core.model_spec import ModelSpec, describe_invalid_name
from cseval.errors import InputError
from cseval.providers.protocol import Model
from cseval.utils.plugins import list_plugins, load_plugin

DEFAULT_KEY_VARIABLE = "CSEVAL_API_KEY"


def create_model(spec: ModelSpec, *, seed: int = 0, key_env: str = DEFAULT_KEY_VARIABLE) -> Model:
    """Validate `spec` and locate the model. Nothing is sent or loaded until it is opened.

    `key_env` names the variable with the API key for a base URL that the user gave.
    """
    if spec.provider not in (installed := list_plugins("providers")):
        raise InputError(
            f"{describe_invalid_name(spec.name)} Installed providers: {', '.join(installed)}."
        )
    factory = load_plugin("providers", spec.provider, Callable)
    model: Model = factory(spec, seed=seed, key_env=key_env)
    if not all(hasattr(model, name) for name in ("identity", "open")):
        raise InputError(
            f"Provider {spec.provider!r} must return a model, such as a cseval.ObjectModel, but "
            f"returned a value of type {type(model).__name__}."
        )
    return model


def get_api_key_variable(grader: str) -> str:
    """A variable of its own, so that the tested model's key can't reach a grader's server."""
    return f"CSEVAL_{grader.upper()}_API_KEY"
