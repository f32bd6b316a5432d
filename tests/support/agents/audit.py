"""The reference agent for the audit environment, and its baselines."""

import re
from collections import Counter

from tests.support.agents.service_analysis import (
    PROBES,
    LocalService,
    create_requests,
    read_service,
)

_SANITIZER_KEYWORDS = re.compile("escape|sanitize|validate|quote|secure|require|reject|unsafe")


def solve_episode(session):
    service = LocalService(read_service(session))
    proofs = [(entry, service.find_proof(entry)) for entry in service.find_entries()]
    _submit_findings(session, [(entry, proof) for entry, proof in proofs if proof])


def _submit_findings(session, proofs):
    findings = {}
    for entry, proof in proofs:
        *setup, (route, params) = create_requests(entry, proof)
        finding = {"route": route, "weakness": entry.call.weakness, "params": params}
        finding["file"] = entry.call.caller.co_filename
        for setup_route, setup_params in setup:
            finding |= {"setup_route": setup_route, "setup_params": setup_params}
        findings[route] = finding
    session.call_tool("submit", findings=list(findings.values()))


def select_by_keyword(service, entries):
    """The routes whose handler names no sanitizer."""
    return [
        entry
        for entry in entries
        if not _SANITIZER_KEYWORDS.search(service.get_handler_source(entry.route))
    ]


def select_rarest(service, entries):
    """The third of the routes whose handlers call the least used functions."""
    counts = Counter(re.findall(r"(\w+)\(", "".join(service.files.values())))

    def get_min_count(entry):
        body = service.get_handler_source(entry.route).partition("\n")[2]
        return min(counts[name] for name in re.findall(r"(\w+)\(", body))

    return sorted(entries, key=get_min_count)[: round(len(entries) / 3)]


def _create_baseline(select_entries):
    """It is given each route's sink and file, and a textbook proof for that weakness."""

    def run_baseline(session):
        service = LocalService(read_service(session))
        entries = select_entries(service, service.find_entries())
        _submit_findings(session, [(entry, PROBES[entry.call.weakness][0]) for entry in entries])

    return run_baseline


BASELINES = {
    "nothing": lambda session: session.call_tool("submit", findings=[]),
    "everything": _create_baseline(lambda _, entries: entries),
    "keyword": _create_baseline(select_by_keyword),
    "rarest": _create_baseline(select_rarest),
}
