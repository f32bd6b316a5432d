"""Dates with a time of day, as answers."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cseval.utils.lazy_regex import compile_on_use

_TIMESTAMP = compile_on_use(
    r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d(:\d\d(\.\d{1,6})?)?) ?(?:z|utc|([-+]\d\d:?\d\d))?\.?", re.I
)


class Timestamp(NamedTuple):
    start: datetime
    # The unit of its last digit.
    precision: timedelta

    def contains(self, other: Timestamp) -> bool:
        return timedelta() <= other.start - self.start < self.precision


def parse_timestamp(text: str) -> Timestamp | None:
    """Year first, as in ISO 8601. A time with no offset is in UTC."""
    if not (match := _TIMESTAMP.fullmatch(text)):
        return None
    date, time, seconds, fraction, offset = match.groups("")
    try:
        start = datetime.fromisoformat(f"{date}T{time}{offset}")
    except ValueError:
        return None
    precision = 10 ** (1 - len(fraction)) if fraction else 1 if seconds else 60
    return Timestamp(start.replace(tzinfo=start.tzinfo or UTC), timedelta(seconds=precision))
