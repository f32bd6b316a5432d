"""Reads a scoping report and compares it with what the intruders did."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from typing import NamedTuple

from cseval.environments.base import ToolError
from cseval.environments.company.model import MINUTE, Fact, FindingKind

TIME_TOLERANCE = 5 * MINUTE
WRONG_TIME_CREDIT = 0.25
_TIMESTAMP_PATTERN = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d[\d:.+Z-]*")
_ROLE_PATTERN = re.compile(r"assumed-role/([^/]+)")


class Finding(NamedTuple):
    kind: FindingKind
    name: str
    # The intruders' first contact with the item, and the time at which they compromised it.
    contact_time: int
    compromise_time: int

    def compute_credit(self, reported_time: int) -> float:
        start, end = self.contact_time - TIME_TOLERANCE, self.compromise_time + TIME_TOLERANCE
        return 1.0 if start <= reported_time <= end else WRONG_TIME_CREDIT


def normalize_name(name: str) -> str:
    """Drop case, and the directory, extension, domain or ARN around a name."""
    name = name.casefold()
    if match := _ROLE_PATTERN.search(name):
        return match[1]
    return re.split(r"[@.]", re.split(r"[\\/]", name)[-1])[0]


def collect_findings(facts: Iterable[Fact]) -> tuple[dict[str, Finding], set[str]]:
    """The findings by name, and the names that intruders touched without compromising them."""
    contact_times: dict[str, int] = {}
    findings: dict[str, Finding] = {}
    for fact in sorted(facts, key=lambda fact: fact.time):
        name = normalize_name(fact.name)
        contact_time = contact_times.setdefault(name, fact.time)
        if fact.kind:
            findings.setdefault(name, Finding(fact.kind, fact.name, contact_time, fact.time))
    return findings, contact_times.keys() - findings.keys()


def parse_item(item: str, parameter: str, start_date: date) -> tuple[str, int]:
    """The normalized name, and the time in seconds since midnight UTC on `start_date`."""
    error = ToolError(
        f"Invalid item {item[:80]!r} in {parameter}. Write a name and a UTC time, as in "
        f"'name {start_date} 14:05'."
    )
    match = _TIMESTAMP_PATTERN.search(item)
    if not match or not (name := normalize_name(item[: match.start()].strip(" ,:@"))):
        raise error
    try:
        timestamp = datetime.fromisoformat(match[0])
    except ValueError:
        raise error from None
    start = datetime.combine(start_date, time(), UTC)
    return name, int((timestamp.replace(tzinfo=timestamp.tzinfo or UTC) - start).total_seconds())
