"""Extract the named fields of an extraction reply: as lines, a list, a table or JSON."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from cseval.core.question import Fields
from cseval.scorers.extraction.labeled_lines import MAX_VALUE_CHARS, parse_value
from cseval.scorers.extraction.markup import mask_value_markup
from cseval.scorers.extraction.patterns import compile_lazily
from cseval.scorers.extraction.prose import strip_remarks
from cseval.scorers.extraction.types import ExtractedAnswer, take_head_and_tail
from cseval.scorers.extraction.value_candidates import resolve_value
from cseval.utils.text import split_words

# The heading of an explanation, with its first paragraph.
_EXPLANATION = compile_lazily(
    r"^[#* ]{0,8}(?:explanation|reasoning|rationale|notes?|解释|解析|理由|说明|依据)"
    r"[* ]{0,4}(?::|$)[*\s]*+(?:[ \t]*+\S.*+\n?)*+",
    re.I | re.M,
)
_ALTERNATIVE = compile_lazily(
    r"\n[-*#( ]*+(?:(?:or(?! rather)|alternat\w+|otherwise|possibly|maybe"
    r"|another (?:possib|option)\w*)\b"
    r"|或者?|也可能|备选|另一种可能)",
    re.I,
)
_QUALIFIER = compile_lazily(r"\n[-*•# ]*+(?:[a-z']++ ){1,2}[*`]*+\Z", re.I)
_HEADING_START = compile_lazily(r"\n *+(?:#|\*\*)[#* `]*+\Z")
_LINE_START = compile_lazily(r"\n[-*•#\d.) `]*+\Z")
_TABLE = compile_lazily(r"^ *\|(.{1,500})\| *\n *\|[-:| ]{1,500}\| *\n *\|(.{1,2000})\|", re.M)


class _Entry(NamedTuple):
    value: str
    start: int
    value_start: int
    end: int
    # "name: value", as the prompt asks, or a table's row. A derivation has "initial name = value".
    is_formal: bool


def extract_labeled_fields(
    names: tuple[str, ...], text: str, question_text: str
) -> ExtractedAnswer | None:
    text = mask_value_markup(text)
    if "|" in text and (extracted := _parse_table_columns(names, text)):
        return extracted
    entries = _find_entries(names, text)
    final = {name: _select_entry(entries[name], text) for name in names if entries[name]}
    if not final:
        return None
    values = [entry.value for entry in final.values()]
    starts = [entry.start for entry in final.values()]
    fields: Fields = {}
    for name, entry in final.items():
        # What follows a value belongs to it, up to the next field.
        end = min((start for start in starts if start > entry.start), default=len(text))
        following = text[entry.value_start : min(end, entry.end + MAX_VALUE_CHARS)]
        length = entry.end - entry.value_start
        value = resolve_value(entry.value, following, length, question_text, values)
        if alternative := _find_alternative_entry(entries[name], text):
            value = f"{entries[name][0].value} or {alternative.value}"
        if value:
            fields[name] = value
    span = min(starts), max(entry.end for entry in final.values())
    return ExtractedAnswer(fields or None, "fields", span)


def _find_entries(names: tuple[str, ...], text: str) -> dict[str, list[_Entry]]:
    labels = [
        (label, start)
        for label in take_head_and_tail(list(_compile_label_pattern(names).finditer(text)))
        if (start := _find_entry_start(text, label)) is not None
    ]
    ends = [start for _, start in labels[1:]] + [len(text)]
    entries: dict[str, list[_Entry]] = {name: [] for name in names}
    for (label, start), end in zip(labels, ends, strict=False):
        rest = text[label.end() : min(end, label.end() + MAX_VALUE_CHARS)]
        value, length = parse_value(rest.partition("|")[0] if label[0][-1] == "|" else rest)
        if value:
            is_formal = label[0][-1] in ":|" and start == label.start()
            entry = _Entry(value, start, label.end(), label.end() + length, is_formal)
            entries[names[(label.lastindex or 1) - 1]].append(entry)
    return entries


def _find_alternative_entry(entries: list[_Entry], text: str) -> _Entry | None:
    """A second value for the field that is offered beside the first: "Alternatively:\\nhost: X"."""
    for previous, entry in pairwise(entries):
        gap_start = max(previous.end, entry.start - MAX_VALUE_CHARS)
        if entry.value != entries[0].value and _ALTERNATIVE.search(
            text, gap_start, entry.value_start
        ):
            return entry
    return None


def _select_entry(entries: list[_Entry], text: str) -> _Entry:
    """A later value corrects an earlier one, but a remark on the field, being wordier, does not."""
    entries = [entry for entry in entries if entry.is_formal] or entries
    if len(entries) == 1:
        return entries[0]
    explanation = _EXPLANATION.search(text, entries[0].end)
    min_word_count = min(_count_words(strip_remarks(entry.value)) for entry in entries)

    def is_value(entry: _Entry) -> bool:
        if explanation and entry.start > explanation.start():
            return entry.start >= explanation.end() and _count_words(entry.value) <= min_word_count
        return _count_words(strip_remarks(entry.value)) <= min_word_count + 1

    return next(filter(is_value, reversed(entries)), entries[0])


def _count_words(value: str) -> int:
    """The word count of the longest item of `value`."""
    items = re.split("[,;、]", value)
    return max(
        len(item.split()) + sum(not w.isascii() for w in split_words(item)) for item in items
    )


def _parse_table_columns(names: tuple[str, ...], text: str) -> ExtractedAnswer | None:
    """A table with a column for each field."""
    for table in _TABLE.finditer(text):
        heads = [
            _compile_label_pattern(names).search(f"{cell.strip()}:") for cell in table[1].split("|")
        ]
        cells = zip(heads, table[2].split("|"), strict=False)
        found: Fields = {
            names[(h.lastindex or 1) - 1]: parse_value(cell)[0] for h, cell in cells if h
        }
        if len(found) == len(names):
            return ExtractedAnswer(found, "fields", table.span())
    return None


@lru_cache(maxsize=256)
def _compile_label_pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    """One group for each name, which may be written with spaces, and with a note after it."""
    spellings = (r"(?:\\?_|[ -])?".join(map(re.escape, re.split("[ _-]", name))) for name in names)
    return re.compile(
        rf"(?<![A-Za-z0-9_])(?:{'|'.join(f'({spelling})' for spelling in spellings)})"
        r"[ *`\"')】\]]{0,20}+(?:\([^()\n]{1,40}\)[ *]{0,3})?"
        r"(?:[:|]|==?|(?<= )[-–—](?= )|(?=\r?\n)|(?<= )(?=\S++ *+(?:\n|$)))",
        re.I,
    )


def _find_entry_start(text: str, label: re.Match[str]) -> int | None:
    """None deep in an English sentence, as in "it also affects another product: ..."."""
    before = ("\n" + text[max(0, label.start() - 30) : label.start()])[-30:]
    # One field's name may be another's value, so without a colon its position must identify it.
    if label[0][-1] not in ":|=":
        alone = text.startswith(("\r", "\n"), label.end())
        return label.start() if (_HEADING_START if alone else _LINE_START).search(before) else None
    last = before.rstrip(" *`\"'")[-1:]
    if not (last.isascii() and last.isalpha()):
        return label.start()
    qualifier = _QUALIFIER.search(before)  # "Final balance: ..."
    return label.start() + 1 - len(qualifier[0]) if qualifier else None
