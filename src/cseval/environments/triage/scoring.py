"""Reads a triage report and scores its verdicts together with their evidence."""

import re
from typing import NamedTuple

from cseval.environments.base import ToolError

_ITEM_PATTERN = re.compile(r"\s*(A\d+)\s*[:：]([\s,，\d]*)", re.IGNORECASE)
_MAX_ID_LENGTH = 18


class Evidence(NamedTuple):
    """The event IDs behind one true positive."""

    entry: list[int]
    moves: list[list[int]]
    # Every event of the same intruder.
    related: frozenset[int]


def parse_report(items: list[str], alert_ids: set[str]) -> dict[str, list[int]]:
    report: dict[str, set[int]] = {}
    for item in items:
        match = _ITEM_PATTERN.fullmatch(item)
        numbers = re.findall(r"\d+", match[2]) if match else []
        if not match or any(len(number) > _MAX_ID_LENGTH for number in numbers):
            raise ToolError(
                f"Invalid item {item[:80]!r} in true_positives. Write an alert_id, a colon and "
                "event ids, as in 'A7: 1203 1188'."
            )
        if (alert_id := match[1].upper()) not in alert_ids:
            raise ToolError(f"Unknown alert_id {alert_id[:80]!r}. See the alerts table.")
        report.setdefault(alert_id, set()).update(map(int, numbers))
    return {alert_id: sorted(event_ids) for alert_id, event_ids in report.items()}


def compute_credit(event_ids: list[int], evidence: Evidence) -> float:
    cited = set(event_ids)
    if cited.isdisjoint(evidence.entry):
        return 0.0
    covered_count = sum(not cited.isdisjoint(move) for move in evidence.moves)
    coverage = covered_count / len(evidence.moves) if evidence.moves else 1.0
    return (1 + coverage) / 2 * min(1.0, 2 * len(cited & evidence.related) / len(cited))
