"""Parse answer keys from the notations that files use."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from string import ascii_uppercase
from typing import Any

from cseval.core.question import Fields
from cseval.tabular.types import KeysFrom
from cseval.utils.lazy_regex import compile_on_use
from cseval.utils.text import TRUTH_VALUES, clip_text

_SEPARATORS = compile_on_use(r"""\band\b|[\s,;、和/|&+.。()\[\]'"]""")
_KEY_PREFIX = compile_on_use(r"^(?:option|choice|answer|选项|答案)[ _:]*(?=[a-z]\W*$)", re.I)
_LETTER_AND_TEXT = compile_on_use(r"\(?([a-z])\s?[.):、-]\s*(.+)", re.S)
_NUMBER = compile_on_use(r"(\d\d?)(?:\.0)?")
_TRUTH_VALUES = TRUTH_VALUES | {"t": True, "f": False, "y": True, "n": False}


def parse_boolean_key(answer: Any, *, digits: bool = False) -> bool | None:
    """1 and 0 count only with `digits`, where the answer is known to be true or false."""
    if isinstance(answer, bool):
        return answer
    word = _normalize_width(str(answer)).strip(" .。").lower()
    if digits and word.removesuffix(".0") in ("0", "1"):
        return word[0] == "1"
    return _TRUTH_VALUES.get(word)


def infer_key_format(choices: Iterable[tuple[Any, tuple[str, ...]]]) -> KeysFrom | None:
    """The key format of a file, given each key and its options, if only one format fits all."""
    candidates: set[KeysFrom | None] = {0, 1, "text", None}
    for answer, options in choices:
        text = str(answer)
        numbers = _parse_numbers(text) if candidates & {0, 1} else []
        if not numbers or max(numbers) >= len(options):
            candidates.discard(0)
        if not numbers or min(numbers) < 1 or max(numbers) > len(options):
            candidates.discard(1)
        if (
            "text" in candidates
            and text not in options
            and _fold_text(text) not in map(_fold_text, options)
        ):
            candidates.discard("text")
        if None in candidates and not _parse_letters(text, len(options)):
            candidates.discard(None)
        if candidates <= {None}:
            break
    return candidates.pop() if len(candidates) == 1 else None


def parse_choice_key(
    answer: Any, options: tuple[str, ...], key_format: KeysFrom | None = None
) -> str:
    """Sorted letters, from letters, numbers or an option's text. A ValueError gives the cause."""
    if isinstance(answer, list):
        parts = (parse_choice_key(part, options, key_format) for part in answer)
        return "".join(sorted({letter for part in parts for letter in part}))
    text = str(answer).strip()
    option_letters = ascii_uppercase[: len(options)]
    letters = _parse_letters(text, len(options))
    # "DAC" may be three letters or an option's text, but only if an option is that short.
    if (
        letters
        and key_format != "text"
        and (len(letters) == 1 or min(map(len, options)) > len(text) + 1)
    ):
        return letters
    numbers = _parse_numbers(text)
    if numbers and isinstance(key_format, int):
        if not all(0 <= number - key_format < len(options) for number in numbers):
            raise ValueError(f"counting from {key_format}, there is no option {text}.")
        return "".join(sorted({option_letters[number - key_format] for number in numbers}))
    if numbers and key_format is None and max(numbers) <= len(options):
        raise ValueError(
            f"the answer {text} could count options from 0 or from 1. Write its letter, or pass "
            "--keys-from 0, --keys-from 1 or, if it is an option's text, --keys-from text."
        )
    by_text = _match_option_text(text, options)
    if letters and not by_text:
        return letters
    if len(by_text) > 1:
        raise ValueError(
            f"the answer {clip_text(text)!r} matches the options {by_text}. Write its letter."
        )
    if not by_text:
        raise ValueError(
            f"the answer {clip_text(text)!r} is not one of the options A to {option_letters[-1]}."
        )
    return by_text


@lru_cache(maxsize=1024)
def _parse_letters(text: str, option_count: int) -> str:
    letters = sorted(_SEPARATORS.sub("", _KEY_PREFIX.sub("", _normalize_width(text))).upper())
    is_valid = letters == sorted(set(letters).intersection(ascii_uppercase[:option_count]))
    return "".join(letters) if is_valid else ""


@lru_cache(maxsize=1024)
def _parse_numbers(text: str) -> list[int]:
    parts = re.split(r"[\s,;、|]+", _normalize_width(text).strip("[] ").replace("'", ""))
    numbers = [int(match[1]) for part in parts if (match := _NUMBER.fullmatch(part))]
    return numbers if len(numbers) == len(parts) else []


def _match_option_text(text: str, options: tuple[str, ...]) -> str:
    """The letters of the options that equal `text`, by the strictest comparison that matches."""
    lettered = list(zip(ascii_uppercase, options, strict=False))
    if exact := "".join(letter for letter, option in lettered if option == text):
        return exact
    folded, truth = _fold_text(text), parse_boolean_key(text)
    labelled = match.groups() if (match := _LETTER_AND_TEXT.fullmatch(folded)) else None
    return "".join(
        letter
        for letter, option in lettered
        if folded == _fold_text(option) or labelled == (letter.lower(), _fold_text(option))
    ) or "".join(
        letter
        for letter, option in lettered
        if truth is not None and parse_boolean_key(option) is truth
    )


def parse_fields_key(answer: Any) -> Fields:
    if not isinstance(answer, dict):
        raise ValueError('an extraction answer needs named fields, like {"cve": "CVE-2021-44228"}.')
    for name, value in answer.items():
        parts = value if isinstance(value, list) else [value]
        if not (name.strip() and parts and all(isinstance(p, str) and p.strip() for p in parts)):
            raise ValueError(
                f"the answer's field {clip_text(name)!r} needs text or a list of texts."
            )
    return answer


def _normalize_width(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _fold_text(text: str) -> str:
    return " ".join(_normalize_width(text).casefold().split()).rstrip(".。") or text
