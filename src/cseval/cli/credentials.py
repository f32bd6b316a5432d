"""Flags apply to every model of a command, but a credential belongs to one service."""

from collections.abc import Mapping, Sequence
from typing import Any

from cseval.core.model_spec import ModelSpec, count_services
from cseval.errors import InputError
from cseval.providers.secrets import find_secrets


def reject_shared_credentials(specs: Sequence[ModelSpec], settings: Mapping[str, Any]) -> None:
    """`settings` are the model settings among the flags."""
    remote = [spec for spec in specs if not spec.uses_local_weights]
    for name, has_credential in (
        ("api_key_env", bool(settings.get("api_key_env"))),
        ("extra", any(find_secrets(settings.get("extra")))),
    ):
        service_count = count_services(s for s in remote if getattr(s, name) == settings.get(name))
        if has_credential and service_count > 1:
            raise InputError(
                f"The credential in --{name.replace('_', '-')} would be sent to {service_count} "
                f"services. Run each model separately, or give each its own {name} in --config."
            )
    if settings.get("base_url") and (spec := next((s for s in remote if not s.base_urls), None)):
        raise InputError(
            f"{spec.name} has its own api_key_env, so it does not inherit base_url, and would be "
            "sent to its vendor. Give it its own base_url in --config."
        )
