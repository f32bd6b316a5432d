"""Rows from JSON Lines, or from one JSON document that holds them."""

import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from cseval.core import limits
from cseval.errors import InputError
from cseval.tabular.column_names import has_question_column
from cseval.tabular.types import Row, check_row_count, check_value_count
from cseval.utils.text import clip_text, replace_surrogates

_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
# The only way for a lone surrogate, which no file or database can store, to enter a row.
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_TOO_DEEP = f"the JSON is nested too deeply, past the limit of {limits.NESTING} levels."


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Reject duplicate names, which would silently merge two options named "B"."""
    fields = dict(pairs)
    if len(fields) < len(pairs) and any(fields[name] != value for name, value in pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object here has {clip_text(name)!r} twice. Keep one")
    return fields


# Numbers stay as they were typed: an option "1.10" is not 1.1, and an id is never a quantity.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_build_object
)
# A log's numbers are compared in SQL, where the text "10" is not a number.
_LOG_DECODER = json.JSONDecoder(parse_constant=lambda _: None, object_pairs_hook=_build_object)


def parse_json_cell(text: str) -> Any:
    """JSON inside a cell. Raises ValueError."""
    with suppress(RecursionError):
        if _is_within_nesting_limit([value := _DECODER.decode(text)]):
            return _replace_lone_surrogates(value) if _SURROGATE_ESCAPE.search(text) else value
    raise ValueError(_TOO_DEEP)


def _replace_lone_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            replace_surrogates(name): _replace_lone_surrogates(item) for name, item in value.items()
        }
    if isinstance(value, list):
        return list(map(_replace_lone_surrogates, value))
    return replace_surrogates(value) if isinstance(value, str) else value


def _is_within_nesting_limit(values: list[Any]) -> bool:
    level: list[Any] = [values]
    for _ in range(limits.NESTING + 1):
        containers = (item.values() if isinstance(item, dict) else item for item in level)
        level = [
            item for container in containers for item in container if type(item) in (dict, list)
        ]
        if not level:
            return True
    return False


def estimate_value_count(content: bytes) -> int:
    """An upper bound that needs no parsing. Commas inside strings are counted too."""
    return sum(map(content.count, b",[{"))


def read_json_rows(name: str, content: bytes, *, is_log: bool = False) -> list[Row]:
    decoder = _LOG_DECODER if is_log else _DECODER
    check_value_count(name, estimate_value_count(content))
    values: list[tuple[str, Any]] = []
    line, start, position = 1, 0, 0
    try:
        text = content.decode(json.detect_encoding(content))
        while (whitespace := _BETWEEN_VALUES.match(text, position)) and whitespace.end() < len(
            text
        ):
            line += text.count("\n", start, whitespace.end())
            start = whitespace.end()
            value, position = decoder.raw_decode(text, start)
            values.append((f"line {line}", value))
            check_row_count(name, len(values))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}) near "
            f"{clip_text(text[max(0, error.pos - 20) : error.pos + 20])!r}. "
            "JSON takes no comments, code fences or commas before a closing bracket."
        ) from None
    except ValueError as error:
        raise InputError(f"{name}, from line {line}: {error}.") from None
    except RecursionError:
        raise InputError(f"{name}, line {line}: {_TOO_DEEP}") from None
    if not _is_within_nesting_limit([value for _, value in values]):
        raise InputError(f"{name}: {_TOO_DEEP}")
    if _SURROGATE_ESCAPE.search(text):
        values = [(location, _replace_lone_surrogates(value)) for location, value in values]

    if len(values) == 1 and _contains_rows(values[0][1]):
        values = _extract_rows(values[0][1])
        check_row_count(name, len(values))
    for location, value in values:
        if not isinstance(value, dict):
            raise InputError(f"{name}, {location}: expected an object with named fields.")
    return [Row(name, location, value) for location, value in values]


def _contains_rows(document: Any) -> bool:
    if not isinstance(document, dict):
        return isinstance(document, list)
    texts = [name for name, value in document.items() if isinstance(value, str)]
    return not has_question_column(texts) and bool(_extract_rows(document))


def _extract_rows(document: list[Any] | dict[str, Any]) -> list[tuple[str, Any]]:
    """A list, a list under one name, or objects under their numbers as OpenCompass saves them."""
    if isinstance(document, list):
        return [(f"row {n}", value) for n, value in enumerate(document[: limits.ROWS + 1], 1)]
    if all(isinstance(value, dict) for value in document.values()):
        return [(f'entry "{name}"', value) for name, value in document.items()]
    lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    # A list of chat messages is one row's input.
    is_table = len(lists) == 1 and lists[0][0].keys() != {"role", "content"}
    return _extract_rows(lists[0]) if is_table else []
