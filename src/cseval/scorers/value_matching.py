"""Compare extracted values regardless of case, width, markup, order or defanging."""

import ipaddress
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

from cseval.core.identifiers import classify_identifier, find_identifiers, is_same_cvss_vector
from cseval.core.question import Fields
from cseval.core.timestamps import parse_timestamp
from cseval.scorers.extraction.patterns import compile_lazily
from cseval.scorers.extraction.prose import split_items, strip_remarks

_DASHES = compile_lazily("[‐-―−]")
_LINK = compile_lazily(r"\[([^\]\n]{1,200})\]\([^)\n]{1,500}\)")
_DEFANGED = compile_lazily(r"[\[({](\.|:|@|dot|://)[\])}]")
_MARKUP = compile_lazily(r"\*\*|[`\"“”‘’「」]|(?<!\w)'|'(?!\w)")
_SEPARATOR = compile_lazily(r"[,;、|→]|->| [+&] |\band\b|以?及|和")
_EMPTY_VALUES = ("[]", "(none)", "null", "n/a", "∅", "无", "(无)", "没有")
# "09:23 UTC", "第 3 次"
_UNIT = compile_lazily(r"(?<=\d:\d\d) ?(?:utc|z)$|^第 ?(?=\d)|(?<=\d) ?[次个段行条号]$")
_IDENTIFIER = compile_lazily(r"\b(cve|cwe|capec|cnvd|cnnvd)[ _:-]*0*(?=\d)")
_TITLE = compile_lazily(r"(?<=\d)(?::| -) (?!.*(?:\bor\b|\d))[^,;]+$")

# Beside an identifier, these words mean that it is not the only answer, or not the answer.
_QUALIFIER = compile_lazily(r"\b(?:not|or)\b|[不非或]")
_HEX_PAIRS = compile_lazily(r"[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,}")
_VERSION = compile_lazily(r"\d\.[\dx*]|≥")
# In a key, "(XSS)" is a gloss that a reply may leave out, but "(1809)" is part of the value.
_GLOSS = compile_lazily(r"\([^()\d,、]{1,80}\)")

_NUMBER = compile_lazily(r"-?\d+(?:\.\d+)?")
# "1,024 bytes" and "1024 个" are the number 1024. "3 or more" is not 3.
_QUANTITY = compile_lazily(
    r"(-?\d{1,3}(?:,\d{3})+|-?\d+)(\.\d+)?"
    r"(?: ?(?![百千万亿])[%一-鿿]{1,4}(?<![上下])"
    r"| out of \d+(?:\.0)?|(?<=\.\d) ?/ ?10(?:\.0)?"
    r"| (?!or\b|[mb]illion|thousand|hundred|k\b)[a-z]{1,12})?[.。]?"
)
# A key of this many digits may be hexadecimal, and no decimal is mistaken for it by chance.
_HEX_DIGITS = 6

_V = r"(?<!\d)(?<!\d\.)(\d+(?:\.[0-9x*]+)+(?:[-+]?[a-z][a-z0-9.]*)?)"
_VERSION_WORD = compile_lazily(r"(?:\ball )?\bversions?\b|的?(?:所有)?版本号?|\bv\.?(?=\d+\.\d)")
# Each way to write a range, and one spelling for it. "&" keeps its two bounds together.
_VERSION_RANGES = [
    (compile_lazily(pattern), bounds)
    for pattern, bounds in [
        (rf"(?:from |从)?{_V} ?(?:to|through|至|到|~|-) ?{_V}", r">=\1&<=\2"),
        (rf"\[{_V}, ?{_V}\]", r">=\1&<=\2"),
        (rf"\[{_V}, ?{_V}\)", r">=\1&<\2"),
        (
            rf"{_V} ?(?:(?:and|or) (?:earlier|below|before|prior|older)|及(?:[以之]前|以下|更早))",
            r"<=\1",
        ),
        (rf"{_V} ?(?:(?:and|or) (?:later|above|newer)|及(?:[以之]后|以上|更高))", r">=\1"),
        (rf"(?:up to(?: and including)?|through|≤) ?{_V}", r"<=\1"),
        (rf"(?:before|prior to|below|earlier than|低于|小于|早于) ?{_V}", r"<\1"),
        (rf"{_V} ?[之以]前", r"<\1"),
        (r"≥", ">="),
        (rf"(>=?) ?{_V}(?:,| and|且)? ?(?=<)", r"\1\2&"),
    ]
]


def is_same_fields(actual: Fields, expected: Fields) -> bool:
    return all(name in actual and is_same_value(actual[name], expected[name]) for name in expected)


def is_same_value(actual: str | list[str], expected: str | list[str]) -> bool:
    """The same set of items, so that listing every candidate is not a match."""
    return actual == expected or _is_same_text(_normalize_text(actual), _normalize_text(expected))


def _is_same_text(actual: str, expected: str) -> bool:
    bare = strip_remarks(actual)
    # Not for "1.10", which in a field is more likely a version than a number.
    if expected.isdecimal() and _is_same_number(bare, expected):
        return True
    # Brackets enclose either a list or a version range.
    pairs = {(variant, expected) for variant in (actual, bare, bare.strip("[]"))}
    pairs.add((actual, _GLOSS.sub("", expected)))
    return any(_is_same_items(*pair) for pair in pairs) or _is_same_identifiers(actual, expected)


def is_same_result(actual: str, expected: str) -> bool:
    """As `is_same_value`, for a result that was computed: any number counts by its value."""
    if actual == expected:
        return True
    actual, expected = _normalize_text(actual), _normalize_text(expected)
    if (expected_time := parse_timestamp(expected)) and (
        actual_time := parse_timestamp(strip_remarks(actual).strip())
    ):
        return expected_time.contains(actual_time)
    if not _NUMBER.fullmatch(expected):
        return _is_same_text(actual.removeprefix("0x"), expected.removeprefix("0x"))
    if len(expected) >= _HEX_DIGITS and actual == f"0x{expected}":
        return True
    return _is_same_number(strip_remarks(actual), expected) or _is_same_text(actual, expected)


def _normalize_text(value: str | list[str]) -> str:
    text = value if isinstance(value, str) else ";".join(value)
    if text.isascii() and text.isalnum() and text.lower() not in _EMPTY_VALUES:
        return text.lower()
    text = unicodedata.normalize("NFKC", text).casefold().replace("\\\\", "\\").replace("\\_", "_")
    text = _MARKUP.sub("", text).replace("hxxp", "http")
    if "[" in text or "(" in text or "{" in text:
        text = _LINK.sub(r"\1", text)
        text = _DEFANGED.sub(lambda match: "." if match[1] == "dot" else match[1], text)
    return "none" if text in _EMPTY_VALUES else " ".join(text.replace("\n", ";").split())


def _is_same_number(actual: str, expected: str) -> bool:
    if not (match := _QUANTITY.fullmatch(actual.strip(" ,"))):
        return False
    return Decimal(match[1].replace(",", "") + (match[2] or "")) == Decimal(expected)


def _is_same_identifiers(actual: str, expected: str) -> bool:
    """Compare by the grammar of `expected`, so that "SQL injection (CWE-89)" is CWE-89."""
    fields = {classify_identifier(item) for item in split_items(expected)}
    if len(fields) != 1 or not (field := fields.pop()) or _QUALIFIER.search(strip_remarks(actual)):
        return False
    actual_ids = {match.value for match in find_identifiers(field, actual)}
    expected_ids = {match.value for match in find_identifiers(field, expected)}
    # An item that holds no identifier is another candidate.
    if len(split_items(strip_remarks(actual))) > len(actual_ids):
        return False
    if field == "cvss_vector" and len(actual_ids) == len(expected_ids) == 1:
        return is_same_cvss_vector(actual_ids.pop(), expected_ids.pop())
    return actual_ids == expected_ids


def _is_same_items(actual: str, expected: str) -> bool:
    actual_items, expected_items = _parse_items(actual), _parse_items(expected)
    words = {word for item in actual_items for word in item.split()}
    return expected_items in (actual_items, words)


@lru_cache(maxsize=1024)
def _parse_items(text: str) -> frozenset[str]:
    text = " ".join(_VERSION_WORD.sub("", _DASHES.sub("-", text)).split())
    for pattern, bounds in _VERSION_RANGES if _VERSION.search(text) else ():
        text = pattern.sub(bounds, text)
    return frozenset(filter(None, map(_normalize_item, _SEPARATOR.split(text))))


def _normalize_item(text: str) -> str:
    text = _UNIT.sub("", text.rstrip(" .。!").strip(" []{}*#").rstrip(" .。"))
    if text.startswith("<") and text.endswith(">"):
        text = text[1:-1]
    text = text.replace("< ", "<").replace("> ", ">").replace("= ", "=")
    if _IDENTIFIER.match(text):
        return _TITLE.sub("", _IDENTIFIER.sub(r"\1-", text))
    if _HEX_PAIRS.fullmatch(text):
        return text.replace(":", "").replace("-", "")
    if text.count(":") > 1:
        with suppress(ValueError):
            return str(ipaddress.IPv6Address(text))
    return text
