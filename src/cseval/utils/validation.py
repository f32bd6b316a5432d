"""Values and exceptions from plug-ins. Constructing a msgspec struct checks no type."""

from functools import cache
from pathlib import Path

import msgspec

from cseval.errors import InputError
from cseval.utils.text import clip_text

_encode = msgspec.json.Encoder().encode
_get_decoder = cache(msgspec.json.Decoder)


def encode_validated(value: object, expected_type: type, description: str) -> bytes:
    """JSON that decodes as `expected_type`. NaN and infinity do not, as they become null."""
    try:
        body = _encode(value)
        _get_decoder(expected_type).decode(body)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{description} is invalid: {error}.") from error
    return body


def describe_exception(error: BaseException) -> str:
    """One line with the location at which it was raised, where no traceback is shown."""
    from traceback import extract_tb

    frame = extract_tb(error.__traceback__)[-1]
    return f"{clip_text(repr(error), 300)} at {Path(frame.filename).name}:{frame.lineno}"


def validate_struct(value: object, expected_type: type, description: str) -> None:
    if not isinstance(value, expected_type):
        raise InputError(
            f"{description} must be a cseval.{expected_type.__name__}, "
            f"not {clip_text(repr(value))}."
        )
    encode_validated(value, expected_type, description)
