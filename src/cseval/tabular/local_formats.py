"""Parse numbers and dates as spreadsheets write them in different locales.

An ambiguous value is resolved by the other values in its file, or raises ValueError.
"""

import datetime
import re
from collections.abc import Iterable
from typing import NamedTuple

_CURRENCY = r"(?:US\$|[$¥€£]|USD|EUR|GBP|CNY|RMB|美?元)"
_QUANTITY = re.compile(
    rf"{_CURRENCY}?\s*(\d(?:[\d.,'’ ]*\d)?|[.,]\d+)(E[-+]?\d\d?)?\s*([KMBT万亿]?)\s*{_CURRENCY}?"
)
_MULTIPLIERS = {"": 1, "K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12, "万": 1e4, "亿": 1e8}
_DECIMAL_FORMATS = {
    ".": re.compile(r"(?:[1-9]\d{0,2}(?:[,'’ ]\d{3})+|\d*)(?:\.\d+)?"),
    ",": re.compile(r"(?:[1-9]\d{0,2}(?:[.'’ ]\d{3})+|\d*)(?:,\d+)?"),
}
_MAX_CHARS = 40

_MONTHS = "january february march april may june july august september october november december"
_TIME_OF_DAY = re.compile(r"[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M|Z|[-+]\d\d:?\d\d)?$")
_YEAR_FIRST = re.compile(
    r"(\d{4})\s*[-/.年]\s*(\d\d?)(?:\s*[-/.月]\s*(\d\d?)日?|月)?|(20\d\d)(\d\d)(\d\d)"
)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})")
_WITH_MONTH_NAME = [
    re.compile(pattern.replace("MONTH", r"(?P<month>[a-z]{3,9})\.?"))
    for pattern in (
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]MONTH,?[- /](?P<year>\d{4}|\d\d)",
        r"MONTH[- ](?:(?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ])?(?P<year>\d{4})",
    )
]


class LocalFormat(NamedTuple):
    """What a file's unambiguous values show. None if they show neither convention, or both."""

    decimal_separator: str | None = None
    day_first: bool | None = None


def detect_local_format(numbers: Iterable[str], dates: Iterable[str]) -> LocalFormat:
    separators: set[str] = set()
    for text in numbers:
        if match := _match_quantity(text):
            readings = _list_readings(match[1])
            separators |= readings.keys() if len(readings) == 1 else set()
    orders = {
        int(match[1]) > 12
        for text in dates
        if (match := _YEAR_LAST.fullmatch(_TIME_OF_DAY.sub("", text[:_MAX_CHARS])))
        and max(int(match[1]), int(match[3])) > 12
    }
    return LocalFormat(
        separators.pop() if len(separators) == 1 else None,
        orders.pop() if len(orders) == 1 else None,
    )


def parse_number(text: str, local_format: LocalFormat, *, is_count: bool = False) -> float:
    """With `is_count`, "1,000" and "1.000" are 1000, since a count has no fraction."""
    match = _match_quantity(text)
    readings = _list_readings(match[1]) if match else {}
    if not match or not readings:
        raise ValueError("Write a number such as 1200, 0.15 or 7B.")
    values = set(readings.values())
    if len(values) == 1 or (is_count and not match[2] and not match[3]):
        value = max(values)
    elif local_format.decimal_separator or "." in match[1]:
        value = readings[local_format.decimal_separator or "."]
    else:
        raise ValueError(f"Write it as {min(values):g} or as {max(values):g}.")
    return float(f"{value:f}{match[2]}" if match[2] else value) * _MULTIPLIERS[match[3]]


def parse_date(text: str, local_format: LocalFormat) -> datetime.date:
    text = _TIME_OF_DAY.sub("", text[:_MAX_CHARS])
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, *_ = [*map(int, filter(None, match.groups())), 1]
        return datetime.date(year, month, day)
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        # No locale puts the month first in a date with dots.
        if first > 12 or first == second or match[2] == ".":
            return datetime.date(year, second, first)
        if second > 12 or local_format.day_first is False:
            return datetime.date(year, first, second)
        if local_format.day_first:
            return datetime.date(year, second, first)
    for pattern in _WITH_MONTH_NAME:
        if match := pattern.fullmatch(text.lower()):
            for month, name in enumerate(_MONTHS.split(), 1):
                if name.startswith(match["month"]):
                    year = int(match["year"].rjust(3, "0").rjust(4, "2"))
                    return datetime.date(year, month, int(match["day"] or 1))
    raise ValueError("Put the year first, as in 2025-06-30.")


def _match_quantity(text: str) -> re.Match[str] | None:
    return _QUANTITY.fullmatch(text.upper()) if len(text) <= _MAX_CHARS else None


def _list_readings(digits: str) -> dict[str, float]:
    """The value of `digits` under each decimal separator for which they are valid."""
    return {
        separator: float(re.sub(rf"[^\d{separator}]", "", digits).replace(",", "."))
        for separator, pattern in _DECIMAL_FORMATS.items()
        if pattern.fullmatch(digits)
    }
