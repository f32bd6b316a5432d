"""Grammars of security identifiers: CVSS vectors and CVE, CWE, CAPEC and ATT&CK ids.

Each grammar is named after the extraction field that holds it.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

# The Unicode hyphens are included, since models write them inside ids.
_SEPARATOR = r"[ _:#\u2010-\u2015\u2212-]{0,3}"
_CVSS_METRIC = (
    r"(?:M?(?:A[VCT]|PR|UI|[VS]?[CIA]|S)|AU|E|R[LCE]?|[CIA]R|CDP|TD|V|U)"
    r": ?(?:POC|OF|TF|ND|UC|UR|LM|MH|Clear|Green|Amber|Red|[A-Z])"
)
_GRAMMARS = {
    # Six metrics are the minimum, in version 2.
    "cvss_vector": rf"(?:CVSS[: ]{{0,2}}v?[234](?:\.\d)? ?/ ?)?{_CVSS_METRIC}"
    rf"(?: ?/ ?{_CVSS_METRIC}){{5,31}}",
    "cve_id": rf"CVE{_SEPARATOR}\d{{4}}[ _\u2010-\u2015\u2212-]\d{{4,19}}",
    "cwe_id": rf"CWE{_SEPARATOR}(?:ID{_SEPARATOR})?\d{{1,5}}",
    "capec_id": rf"CAPEC{_SEPARATOR}(?:ID{_SEPARATOR})?\d{{1,5}}",
    "technique_id": r"T[01]\d{3}(?:[./]\d{3})?",
    "tactic_id": r"TA0\d{3}",
    "mitigation_id": r"M[01]\d{3}",
}
IDENTIFIER_FIELDS = tuple(_GRAMMARS)


class Identifier(NamedTuple):
    """One occurrence in a text. `value` is its canonical spelling."""

    value: str
    start: int
    end: int


def classify_identifier(text: str) -> str | None:
    """The name of the field whose grammar matches all of `text`, such as "cwe_id" for CWE-79."""
    text = text.strip()
    match = _compile_classifier().fullmatch(text)
    return match.lastgroup if match else None


def find_identifiers(field: str, text: str) -> Iterator[Identifier]:
    """Every identifier of `field`, which is one of IDENTIFIER_FIELDS, in order of position."""
    for match in _compile_grammar(field).finditer(text):
        yield Identifier(_canonicalize_identifier(field, match[0]), *match.span())


def is_same_cvss_vector(first: str, second: str) -> bool:
    """Compare two vectors in any metric order. A prefix counts only if both have one."""
    first_metrics, second_metrics = _parse_cvss_metrics(first), _parse_cvss_metrics(second)
    difference = first_metrics ^ second_metrics
    return len(difference) < 2 and all(metric.startswith("CVSS") for metric in difference)


def _parse_cvss_metrics(vector: str) -> set[str]:
    # X and ND mean "not defined", which is equivalent to omitting the metric.
    metrics = _canonicalize_identifier("cvss_vector", vector).upper().split("/")
    return {metric for metric in metrics if not metric.endswith((":X", ":ND"))}


def _canonicalize_identifier(field: str, text: str) -> str:
    text = text.upper()
    if field == "cvss_vector":
        text = re.sub("^CVSS:*V?", "CVSS:", text.replace(" ", ""))
        # Version 2 spells its authentication metric "Au", and version 4 has another named "AU".
        return text if "AT:" in text else text.replace("AU:", "Au:")
    numbers = re.findall(r"[0-9]+", text)
    if field == "cve_id":
        return "-".join(["CVE", *numbers])
    if field in ("cwe_id", "capec_id"):
        return f"{field.removesuffix('_id').upper()}-{int(numbers[0])}"
    return text.replace("/", ".")


@cache
def _compile_classifier() -> re.Pattern[str]:
    groups = (f"(?P<{field}>{grammar})" for field, grammar in _GRAMMARS.items())
    return re.compile("|".join(groups), re.ASCII | re.IGNORECASE)


@cache
def _compile_grammar(field: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Z0-9]){_GRAMMARS[field]}(?![A-Z0-9])", re.ASCII | re.IGNORECASE)
