"""A CVE JSON 5 record as readable text."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cseval.authoring.sources.chunking import Block
from cseval.tabular.json_rows import read_json_rows
from cseval.utils.text import clip_text

Json = dict[str, Any]

# One record can list hundreds of chips or builds.
MAX_PRODUCTS = 6
MAX_VERSIONS = 4

_PLACEHOLDERS = ("", "n/a", "unspecified", "unknown", "*", "-", "0")
_GUIDANCE_LABELS = {
    "configurations": "Required configuration",
    "exploits": "Exploitation",
    "solutions": "Fix",
    "workarounds": "Workaround",
}


def parse_cve_documents(
    name: str, content: bytes, notice: Callable[[str], None]
) -> list[tuple[str, list[Block]]]:
    """A file holds one record, a list of them, or one a line."""
    documents = []
    for row in read_json_rows(name, content):
        try:
            metadata = row.values["cveMetadata"]
            cve_id = clip_text(metadata["cveId"])
            if metadata.get("state", "PUBLISHED") == "PUBLISHED":
                documents.append((cve_id, _build_blocks(cve_id, row.values["containers"])))
            else:
                notice(f"Skipped {cve_id}: the record is {clip_text(metadata['state'].lower())}.")
        except KeyError, TypeError, AttributeError:
            raise row.create_error(
                "this is not a CVE JSON 5 record, as cve.org publishes them."
            ) from None
    return documents


def _build_blocks(cve_id: str, containers: Json) -> list[Block]:
    cna = containers["cna"]
    # The CNA container has priority. ADP containers supply missing fields.
    publishers = [cna, *containers.get("adp", ())]

    def collect_entries(field: str) -> list[Json]:
        return [entry for publisher in publishers for entry in publisher.get(field, ())]

    description = _select_description(cna["descriptions"])
    products = next(filter(None, (_format_products(a.get("affected", ())) for a in publishers)), [])
    details = {
        "Affected": _join_limited(products, MAX_PRODUCTS, "; "),
        "Weakness": "; ".join(_format_labels(collect_entries("problemTypes"), description)),
        "Impact": "; ".join(_format_labels(collect_entries("impacts"), description)),
    }
    lines = [f"{label}: {text}" for label, text in details.items() if text] + _format_metrics(
        publishers
    )
    guidance = {
        label: _select_description(collect_entries(field))
        for field, label in _GUIDANCE_LABELS.items()
    }
    return [
        Block(": ".join(filter(None, [cve_id, cna.get("title")])), "heading", 1),
        Block(f"{cve_id}: {description}"),
        *(Block(line, "line") for line in lines),
        *(Block(f"{label}: {text}") for label, text in guidance.items() if text),
    ]


def _select_description(entries: list[Json]) -> str:
    """In English, which every record should have, or else in Chinese."""
    for language in ("en", "zh"):
        texts = [e["value"] for e in entries if e.get("lang", "en").lower().startswith(language)]
        lines = (
            " ".join(line.split()) for text in _drop_duplicates(texts) for line in text.splitlines()
        )
        if prose := "\n".join(filter(None, lines)):
            return prose
    return ""


def _format_products(affected: Iterable[Json]) -> list[str]:
    products = []
    for entry in affected:
        vendor = _clean_value(entry.get("vendor"))
        product = _clean_value(entry.get("product")) or _clean_value(entry.get("packageName"))
        name = product if product.startswith(vendor) else f"{vendor} {product}".strip()
        ranges = _join_limited(
            _drop_duplicates(map(_format_version_range, entry.get("versions", ()))),
            MAX_VERSIONS,
            ", ",
        )
        if entry.get("defaultStatus") == "affected" and ranges:
            ranges += ", and any version not listed"
        if name:
            products.append(f"{name} ({ranges})" if ranges else name)
    return _drop_duplicates(products)


def _format_version_range(entry: Json) -> str:
    first = _clean_value(entry.get("version"))
    ends = {"before": entry.get("lessThan"), "up to and including": entry.get("lessThanOrEqual")}
    end = next(
        (f"{word} {_clean_value(last)}" for word, last in ends.items() if _clean_value(last)), ""
    )
    if first in ends.values():  # some assigners repeat the end as the start
        first = "" if end else first
    text = " ".join(filter(None, [f"from {first}" if first and any(ends.values()) else first, end]))
    for change in entry.get("changes", ())[:MAX_VERSIONS]:
        text += f" [{change['status']} from {change['at']}]"
    status = entry.get("status", "affected")
    return text.strip() if status == "affected" or not text else f"{text.strip()}: {status}"


def _format_labels(entries: list[Json], description: str) -> list[str]:
    labels: dict[str, str] = {}
    for entry in entries:
        for item in entry.get("descriptions", ()):
            text = _clean_value(item.get("description") or item.get("value"))
            number = item.get("cweId") or entry.get("capecId") or ""
            if number or text.removesuffix("…")[:60] not in " ".join(description.split()):
                labels.setdefault(number or text, text if number in text else f"{number} {text}")
    return list(labels.values())


def _format_metrics(publishers: list[Json]) -> list[str]:
    lines: dict[str, str] = {}
    for publisher in publishers:
        provider_name = publisher.get("providerMetadata", {}).get("shortName")
        for metric in publisher.get("metrics", ()):
            for label, text in _format_metric(metric):
                lines.setdefault(
                    label, f"{label}{f' ({provider_name})' if provider_name else ''}: {text}"
                )
    return list(lines.values())


def _format_metric(metric: Json) -> Iterator[tuple[str, str]]:
    for field, score in metric.items():
        if version := re.fullmatch(r"cvssV(\d)_(\d)", field):
            parts = (score.get(key) for key in ("baseScore", "baseSeverity", "vectorString"))
            yield f"CVSS {version[1]}.{version[2]}", " ".join(filter(None, parts))
    other = metric.get("other", {})
    if other.get("type") == "ssvc":
        points = (pair for option in other["content"].get("options", ()) for pair in option.items())
        yield "SSVC", ", ".join(f"{point} {value}" for point, value in points)
    elif other.get("type") == "kev":
        yield "Known to be exploited", f"listed on {other['content'].get('dateAdded')}"


def _clean_value(value: str | None) -> str:
    text = clip_text(value or "", 160)
    return "" if text.lower() in _PLACEHOLDERS else text


def _drop_duplicates(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))


def _join_limited(texts: list[str], max_count: int, separator: str) -> str:
    rest = [f"and {len(texts) - max_count} more"] if len(texts) > max_count else []
    return separator.join(texts[:max_count] + rest)
