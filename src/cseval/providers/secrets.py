"""Credentials in request fields (--extra), which must reach no identity, file or message."""

import re
from collections.abc import Iterator
from typing import Any

REDACTED = "[hidden]"

# Every string under such a field is treated as a credential.
_SECRET_CONTAINER = re.compile(r"header|cookie|credential|secret|extra_query|^auth$", re.I)
_SECRET_NAME = re.compile(
    r"(api|access|private)[_-]?key|passw(or)?d|passphrase|authorization|bearer|signature"
    r"|(access|api|auth|session)[_-]?token|(key|token|auth|jwt|pwd)$"
    r"|(^|[_-])(pat|sig|pass|dsn)$|connection[_-]?string",
    re.I,
)
# Documented fields that change a reply, although their names look like a credential's.
_PUBLIC_NAME = re.compile(
    r"((bos|eos|pad|unk|sep|cls|mask|stop|start|end)_token|prompt_cache_key|anthropic-beta)", re.I
)
# Values that are credentials under any name: known key formats, and URLs that carry one.
_SECRET_VALUE = re.compile(
    r"(Bearer|Basic) [\w.~+/=-]{16,}|(sk|pk|rk|hf|gsk|gh[pousr]|github_pat|xai|pplx|nvapi)[-_]"
    r"[\w-]{16,}|AIza[\w-]{30,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]*"
    r"|\w+://[^/\s@]+@\S+|\w+://[^\s?]+\?\S*(?i:key|token|sig|secret|password)=\S+",
    re.A,
)


def redact_secrets(fields: Any) -> Any:
    """A copy of the JSON data `fields` that may be stored and shown."""
    return _redact_value(fields, "", False, [])


def find_secrets(fields: Any) -> Iterator[str]:
    """The credentials in `fields`, in item form in which a server may echo them."""
    secrets: list[str] = []
    _redact_value(fields, "", False, secrets)
    for secret in secrets:
        yield secret
        yield secret.removeprefix("Bearer ").removeprefix("Basic ")


def _redact_value(value: Any, name: str, is_in_container: bool, secrets: list[str]) -> Any:
    is_in_container = is_in_container or bool(_SECRET_CONTAINER.search(name))
    if isinstance(value, dict):
        return {k: _redact_value(v, str(k), is_in_container, secrets) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_redact_value(item, name, is_in_container, secrets) for item in value]
    if not isinstance(value, str):
        return value
    has_secret_name = is_in_container or _SECRET_NAME.search(name)
    if (has_secret_name and not _PUBLIC_NAME.fullmatch(name)) or _SECRET_VALUE.fullmatch(value):
        secrets.append(value)
        return REDACTED
    return value
