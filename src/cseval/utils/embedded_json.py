"""Find and decode JSON objects embedded in a model's reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_OBJECT_START = re.compile(r"""\{\s{0,40}["']""")
_BRACE = re.compile("[{}]")
# Models put raw line breaks in strings.
_DECODER = json.JSONDecoder(strict=False)


def decode_json_object(text: str, start: int) -> tuple[dict[str, Any] | None, int]:
    """The object whose brace is at `start`, and its end. (None, start) if it is malformed."""
    try:
        return _DECODER.raw_decode(text, start)
    except ValueError, RecursionError:
        return None, start


def repair_json_object(text: str, start: int) -> tuple[dict[str, Any] | None, int]:
    """Like `decode_json_object`, but repairs malformed syntax. None if it is never closed.

    A repair can drop or invent content, so the caller must compare the value with its source.
    """
    import json_repair  # slow to import, and only authoring needs it

    value, end = decode_json_object(text, start)
    if value is not None:
        return value, end
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            with suppress(ValueError, RecursionError):
                repaired = json_repair.loads(text[start : brace.end()], skip_json_loads=True)
                return repaired if isinstance(repaired, dict) else {}, brace.end()
            break
    return None, start


def iterate_json_objects(text: str) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """The offset and value of each outermost object. The value is None if it is malformed."""
    end = 0
    for match in _OBJECT_START.finditer(text):
        if match.start() >= end:
            value, end = decode_json_object(text, match.start())
            yield match.start(), value
