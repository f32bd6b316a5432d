"""Parse a value, or a list of values, from the lines after a label or at one end of a reply."""

from collections.abc import Iterable
from itertools import takewhile

from cseval.scorers.extraction.patterns import compile_lazily

MAX_VALUE_CHARS = 2000
_BULLET = compile_lazily(r"\s*(?:[-*•]|\d{1,2}[.)])\s+")
# A line that ends with a separator is continued by the next.
_CONTINUED = compile_lazily(r"(?:[,、和及或&]|\band|\bor)[ *`\r]*$")
# Not by prose, and not by the next key of a JSON object.
_CONTINUATION = compile_lazily(
    r"[ \t*`-]*+(?:(?:and|or) )?[^\s,、]++(?:[,、] ?[^\s,、]*+| and \S++)*+\s*$"
)


def parse_value(text: str) -> tuple[str, int]:
    """The first line of `text`, or the list or JSON array there, and the characters consumed."""
    lines = text.split("\n")
    first_line = lines[0].strip(" *`\r")
    start = 0
    if first_line == "[":
        lines = text.partition("]")[0].split("\n")
        start, end = 1, len(lines)
    elif first_line:
        end = 1
    else:
        start = len(list(takewhile(_is_blank, lines)))
        end = start + max(1, _count_list_lines(lines[start:]))
    while end < len(lines) and _is_continued(lines[end - 1], lines[end]):
        end += 1
    items = [
        _strip_bullet(lines[index]) if index else lines[0]
        for index in range(start, min(end, len(lines)))
    ]
    value = "; ".join(filter(None, (item.strip(' \t\r*`|,;{}"') for item in items)))
    # A JSON array on one line is a list, where "[1.0, 2.0]" would be a range.
    value = value.replace('", "', "; ").replace('","', "; ")
    value = "" if value in ("...", "…") else value.removeprefix('["').removesuffix('"]')
    return value, len("\n".join(lines[:end]))


def find_closing_lines(text: str) -> int:
    """Where the last line starts, or the closing list, so that a list can't pass as one value."""
    text = text.rstrip(" \t\r\n`")
    lines = text[-MAX_VALUE_CHARS:].split("\n")
    line_count = max(1, _count_list_lines(reversed(lines)))
    while line_count < len(lines) and _is_continued(lines[-line_count - 1], lines[-line_count]):
        line_count += 1
    return len(text) - len("\n".join(lines[-line_count:]))


def _strip_bullet(line: str) -> str:
    bullet = _BULLET.match(line)
    return line[bullet.end() :] if bullet else line


def _is_continued(line: str, next_line: str) -> bool:
    return bool(_CONTINUED.search(line[-12:]) and _CONTINUATION.match(next_line))


def _count_list_lines(lines: Iterable[str]) -> int:
    return len(list(takewhile(lambda line: _BULLET.match(line) or _is_bare(line), lines)))


def _is_blank(line: str) -> bool:
    return not line.strip(" \t\r*") or line.lstrip().startswith("```")


def _is_bare(line: str) -> bool:
    """Whether a line holds one value and no prose."""
    item = line.strip()
    return (
        item.isascii()
        and len(item.replace(", ", ",").split()) == 1
        and not item.startswith(("```", "---"))
        and not item.endswith((":", ":**", "!"))
    )
