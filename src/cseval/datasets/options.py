"""A question's options, from a list, from named letters or from one cell."""

import re
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from cseval.core import limits
from cseval.datasets.columns import Record
from cseval.datasets.prompt_parser import split_options
from cseval.tabular.json_rows import parse_json_cell
from cseval.tabular.types import NULL_MARKERS, AmbiguousCell
from cseval.utils.lazy_regex import compile_on_use
from cseval.utils.text import clip_text, replace_surrogates

# An option that includes its letter would be rendered as "A. A. ...". "a.gif", "B-tree" and
# "A - B" include none.
_LETTERED_OPTION = compile_on_use(
    r"[(（]?([A-Za-z])(?:[)：、）．]|[.:](?![!-~])|(?<=[A-Z])[.:](?=[^\\/])"
    r"|(?<=[A-Z]) ?[-–—] (?![A-Z]$))\s*(\S.*)",
    re.S,
)
# NumPy prints a list with no commas, and Python would concatenate its strings.
_MISSING_COMMA = compile_on_use(r"""(?<=['"])\s+(?=['"])""")

_TRAILING_NANS = compile_on_use(r"(?:[,\s]\s{0,3}nan){1,26}\]$")
_PLACEHOLDERS = {
    "NaN",
    "NAN",
    "None",
    "null",
    "NULL",
    "N/A",
    "n/a",
    "NA",
    "-",
    "--",
    "—",
    "/",
    "无",
}
_PADDING_CANDIDATES = {"", *NULL_MARKERS, *_PLACEHOLDERS}
_ABOUT_NUMBERS = compile_on_use("undefined|infinity|float|number|javascript|浮点|数值", re.I)


def parse_options(value: Any, *, blanks: bool = False) -> tuple[str, ...]:
    """Raises ValueError with the cause. `blanks` allows empty options."""
    if type(value) is list and set(map(type, value)) == {str}:
        options = tuple(map(str.strip, value))
    else:
        options = tuple(map(_format_option, _convert_to_list(value)))
    if len(options) == 1 or len(options) > limits.OPTIONS:
        raise ValueError(f"a question takes 2 to {limits.OPTIONS} options, not {len(options)}.")
    if not (blanks or all(options)):
        raise ValueError(f"option {ascii_uppercase[options.index('')]} is empty.")
    if not "".join(options).isascii():
        options = tuple(map(replace_surrogates, options))
    unlettered = []
    for index, option in enumerate(options):
        match = _LETTERED_OPTION.fullmatch(option)
        if not match or match[1].upper() != ascii_uppercase[index]:
            return options
        unlettered.append(match[2])
    return tuple(unlettered)


def _convert_to_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        value = split_options_cell(value)
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = {"text": [item.get("text") for item in value]} | (
            {"label": [item.get("label") for item in value]} if "label" in value[0] else {}
        )
    if isinstance(value, dict):
        value = _order_by_letter(value)
    if not isinstance(value, list):
        raise ValueError("'options' must be a list of texts.")
    return value


def _format_option(option: Any) -> str:
    if isinstance(option, AmbiguousCell):
        raise ValueError(f"an option holds {option.cause}")
    if isinstance(option, list | dict):
        raise ValueError("'options' must be a list of texts.")
    return "" if option is None else str(option).strip()


def _order_by_letter(value: dict[Any, Any]) -> list[Any]:
    if isinstance(texts := value.get("text"), list):
        labels = value.get("label", list(ascii_uppercase[: len(texts)]))
        if not isinstance(labels, list) or len(labels) != len(texts):
            raise ValueError("each option's text needs one label.")
        pairs = list(zip(labels, texts, strict=True))
    else:
        pairs = list(value.items())
    by_letter = {str(letter).strip().upper(): option for letter, option in pairs}
    if "".join(sorted(by_letter)) != ascii_uppercase[: len(pairs)]:
        raise ValueError("named options must be A, B, C and so on, with no gaps.")
    options = [by_letter[letter] for letter in sorted(by_letter)]
    # Parquet gives every row the letters of the row with the most options.
    while options and options[-1] in (None, ""):
        options.pop()
    return options


def parse_list_cell(text: str) -> Any:
    """A list or object in JSON, Python or NumPy notation. None if `text` is not one."""
    if text[:1] + text[-1:] in ("[]", "{}"):
        import ast

        with suppress(ValueError):
            return parse_json_cell(text)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            source = text if re.search("""['"],\\s""", text) else _MISSING_COMMA.sub(",", text)
            return ast.literal_eval(_TRAILING_NANS.sub("]", source))
    return None


def remove_null_options(record: Record) -> None:
    """Remove the trailing placeholders that pad a question to its table's option count."""
    options = record["options"]
    if type(options) is list and not _may_be_padding(options[-1]):
        return
    if isinstance(options, str):
        with suppress(ValueError):  # reported when the question is built
            options = record["options"] = split_options_cell(options)
    if isinstance(options, dict) and list(options) == list(ascii_uppercase[: len(options)]):
        options = list(options.values())
    # A prompt shows all of its options.
    if not isinstance(options, list) or "prompt" in record:
        return
    count = len(options)
    while count and _is_padding(options, count - 1, record):
        count -= 1
    if count == 0:
        del record["options"]
    elif 1 < count < len(options):
        record["options"] = options[:count]


def _may_be_padding(option: Any) -> bool:
    return type(option) is not str or option.strip() in _PADDING_CANDIDATES


def _is_padding(options: list[Any], index: int, record: Record) -> bool:
    option = options[index]
    text = option.strip() if type(option) is str else option
    if text is None or (type(text) is str and (not text or text in NULL_MARKERS)):
        return True
    if type(text) is not str or text not in _PLACEHOLDERS:
        return False
    # "None" and "NaN" can be real options, but no real option occurs twice.
    if options.count(option) > 1:
        return True
    answer = str(record.get("answer", "")).upper()
    may_be_key = any(form in answer for form in (chr(ord("A") + index), text.upper(), str(index)))
    return (
        text == "NaN"
        and not (may_be_key or str(index + 1) in answer)
        and not _ABOUT_NUMBERS.search(f"{record.get('question')} {options}")
    )


def split_options_cell(text: str) -> Any:
    if (parsed := parse_list_cell(text)) is not None:
        return parsed
    stem, lettered = split_options(text)
    if lettered and not stem:
        *first, last = lettered
        for separator in "|;；,，":
            if all(option.endswith(separator) for option in first) and not last.endswith(separator):
                first = [option[:-1] for option in first]
        # split_options omits the lines after the last option.
        return [*first, last + text[text.rindex(last) + len(last) :]]
    for separator in "\n|":
        if separator in text:
            return [part for part in text.split(separator) if part.strip()]
    raise ValueError(
        f"the options in {clip_text(text)!r} have no separator. "
        "Give each its own column, its own line or its letter."
    )
