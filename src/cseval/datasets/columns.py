"""Map a file's columns to fields, by name."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from cseval.core import limits
from cseval.errors import InputError
from cseval.tabular.column_names import (
    FALLBACK_NAMES,
    FIELDS,
    FIELDS_BY_NAME,
    OPTION_NAME,
    list_names,
    normalize_name,
)
from cseval.tabular.types import NULL_MARKERS, AmbiguousCell, ColumnOverrides, Row
from cseval.utils.text import clip_text

# A row's non-empty values, by field.
type Record = dict[str, Any]

PAST_LENGTH_LIMIT = f"is past the limit of {limits.QUESTION_CHARS:,} characters."
_DISTRACTOR_NAME = re.compile(
    r"(?:incorrect|wrong)(?:answer|option|choice)?\d\d?|(?:incorrect|wrong)(?:answer|option)s"
    r"|distractor(?:s|\d\d?)|(?:错误答案|错误选项|干扰项)\d\d?"
)
# Compound names, which apply only if no listed name does: correct_options, gold_label, 正确项.
_COMPOUND_NAMES = {
    "answer": re.compile(
        r"(?:(?:correct|right|true|gold|golden|groundtruth|gt|expected|reference|ref|standard|ideal)"
        r"(?:answer|ans|option|opt|choice|letter|label|key|response|output|result|value|indices)s?"
        r"|(?:answer|solution)(?=key|letter|label|choice$|option$)(?:key|choice|option)?)"
        r"(?:(?:index|indexe|indice|idx|id|letter|label|key|text|number)s?)?"
        r"|ideal|expected|solutions|(?:正确|标准|参考|预期|期望)的?(?:答案|选项|项|解答|结果|输出|标签)"
        r"(?:字母|编号|序号)?|答案(?:选项|字母)|标答"
    ),
    "options": re.compile(
        r"choice|option|alternatives|(?:answer|possible|candidate)(?:choices|options|answers)"
        r"|(?:options?|choices?)list|选项列表|候选项|备选答案|候选答案"
    ),
}
_DISTRACTOR = "distractor"
# The separator between the values of several columns that are mapped to one field.
_SEPARATORS = {"question": "\n\n", "answer": ","}


class _Mapping(NamedTuple):
    # Pairs of a column and its field.
    fields: list[tuple[str, str]]
    # Columns that hold one option each.
    option_columns: list[str]


class ColumnMapper:
    """Converts rows to records. JSON rows can differ, so each set of names is mapped once."""

    def __init__(self, overrides: ColumnOverrides) -> None:
        if unknown := overrides.keys() - FIELDS:
            raise InputError(
                f"No field is called {min(unknown)!r}. --column takes FIELD=COLUMN, with a field "
                "such as id, question, context, options, answer, type, category or subcategory."
            )
        self.overrides = {field: list_names(names) for field, names in overrides.items()}
        self._mappings: dict[tuple[str, ...], _Mapping] = {}
        self._fields_by_column: dict[str, str] = {}

    def extract_record(self, row: Row) -> Record:
        cells = row.values
        names = tuple(cells)
        if (mapping := self._mappings.get(names)) is None:
            mapping = self._mappings[names] = self._map_columns(names)
        record: Record = {}
        for name, field in mapping.fields:
            value = cells[name]
            if type(value) is str:
                # Checked before the cell is parsed, which takes many times its size in memory.
                if len(value) > limits.QUESTION_CHARS and field != "response":
                    raise row.create_error(f"the text of the {field} {PAST_LENGTH_LIMIT}")
                if field != "prompt":
                    value = value.strip()
                if not value or (len(value) < 5 and value in NULL_MARKERS):
                    continue
            elif isinstance(value, AmbiguousCell):
                raise row.create_error(f"{clip_text(name)!r} holds {value.cause}")
            elif not value and value is not False:
                continue
            if field == _DISTRACTOR:
                record.setdefault("distractors", []).append(value)
            elif (previous := record.setdefault(field, value)) != value:
                if field not in _SEPARATORS or field not in self.overrides:
                    raise row.create_error(
                        f"two columns give different values for {field!r}. "
                        f"Select one with --column {field}=COLUMN."
                    )
                record[field] = f"{previous}{_SEPARATORS[field]}{value}"
        if mapping.option_columns:
            options = [cells[name] for name in mapping.option_columns]
            # A question with fewer options leaves the last columns empty.
            while options and (options[-1] is None or not str(options[-1]).strip()):
                options.pop()
            if options:
                record["options"] = options
        # pandas writes an integer column that has nulls as floats.
        if type(row_id := record.get("id")) is str and row_id[-2:] == ".0":
            record["id"] = row_id[:-2] if row_id[:-2].isdecimal() else row_id
        return record

    def check_overrides_exist(self, rows: list[Row]) -> None:
        """Call this after extracting the records."""
        for name in (name for names in self.overrides.values() for name in names):
            if not any(_find_column(name, names) for names in self._mappings):
                columns = clip_text(", ".join(rows[0].values), 300)
                raise rows[0].create_error(
                    f"no column is called {name!r}. The columns are: {columns}."
                )

    def get_column_fields(self) -> dict[str, str | None]:
        """Every column of the extracted rows, in order, with its field or None if it is unread."""
        return {name: self._fields_by_column.get(name) for row in self._mappings for name in row}

    def _map_columns(self, names: tuple[str, ...]) -> _Mapping:
        overrides = self.overrides
        columns = {
            field: [name for override in requested if (name := _find_column(override, names))]
            for field, requested in overrides.items()
        }
        unassigned = [name for name in names if not any(name in used for used in columns.values())]
        normalized = {normalize_name(name): name for name in unassigned}
        for name in unassigned:
            if (field := FIELDS_BY_NAME.get(normalize_name(name))) and field not in overrides:
                columns.setdefault(field, []).append(name)
        for field, fallbacks in FALLBACK_NAMES.items():
            if matches := [normalized[name] for name in fallbacks if name in normalized]:
                columns.setdefault(field, matches[:1])
        # In a file from the authoring pipeline, `topic` is not a category.
        if columns.keys() >= {"strategy", "family"} and columns.get("category") == ["topic"]:
            columns["category"] = columns["category"] if "category" in overrides else []
        # A prompt takes precedence over a fallback name for the question.
        if "prompt" in columns and "question" not in overrides:
            columns["question"] = [
                name
                for name in columns.get("question", ())
                if normalize_name(name) in FIELDS_BY_NAME
            ]
        if "options" not in overrides and (option_columns := _find_option_columns(unassigned)):
            columns["options"] = option_columns
        _map_compound_name(columns, normalized, "answer")
        if "answers" in normalized:
            field = "options" if "answer" in columns else "answer"
            columns.setdefault(field, [normalized["answers"]])
        if "answer" in columns and "prompt" not in columns:
            _map_compound_name(columns, normalized, "options")
        if "answer" in columns and not columns.keys() & {"options", "distractors", "prompt"}:
            columns["distractors"] = [
                name for name in unassigned if _DISTRACTOR_NAME.fullmatch(normalize_name(name))
            ]
        distractors = columns.get("distractors", [])
        if len(distractors) > 1 or any(normalize_name(n)[-1:].isdecimal() for n in distractors):
            columns[_DISTRACTOR] = columns.pop("distractors")
        if "a" in normalized and "options" not in columns:
            columns.setdefault("answer", [normalized["a"]])
        self._fields_by_column |= {name: field for field in columns for name in columns[field]}
        columns.pop("context", None)  # read by datasets.context
        option_columns = columns.pop("options") if len(columns.get("options", ())) > 1 else []
        pairs = [(name, field) for field in columns for name in columns[field]]
        return _Mapping(pairs, option_columns)


def list_mapped_fields(names: Sequence[str], overrides: ColumnOverrides) -> set[str]:
    """The fields that a row with a value in each of the columns `names` would have."""
    return set(ColumnMapper(overrides).extract_record(Row("", "", dict.fromkeys(names, "?"))))


def _map_compound_name(
    columns: dict[str, list[str]], normalized: dict[str, str], field: str
) -> None:
    if field not in columns:
        matches = [normalized[n] for n in normalized if _COMPOUND_NAMES[field].fullmatch(n)]
        if matches:
            columns[field] = matches[:1]


def _find_column(requested: str, names: Sequence[str]) -> str | None:
    if requested in names:
        return requested
    matches = [name for name in names if name.strip().casefold() == requested.strip().casefold()]
    return matches[0] if len(matches) == 1 else None


def _find_option_columns(names: list[str]) -> list[str]:
    """The longest sequence of names that count A, B, C... or 1, 2, 3... in one style."""
    styles: dict[tuple[str, bool], dict[int, str]] = {}
    for name in names:
        if match := OPTION_NAME.fullmatch(normalize_name(name)):
            label = match[1]
            style = match.string[: match.start(1)] + match.string[match.end(1) :], label.isalpha()
            position = ord(label) - ord("a") + 1 if label.isalpha() else int(label)
            styles.setdefault(style, {})[position] = name
    sequences = []
    for by_position in styles.values():
        sequence, position = [], 0 if 0 in by_position else 1
        while position in by_position:
            sequence.append(by_position[position])
            position += 1
        sequences.append(sequence)
    longest = max(sequences, key=len, default=[])
    return longest if len(longest) > 1 else []
