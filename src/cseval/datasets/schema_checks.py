"""Detect a file that was misread although each of its rows is valid."""

from collections import Counter, defaultdict

from cseval.core.question import Question
from cseval.datasets.columns import ColumnMapper, Record
from cseval.datasets.context import (
    EXPLANATION_NAME,
    format_text,
    is_source_column,
    is_text_column,
)
from cseval.tabular.column_names import normalize_name
from cseval.tabular.types import Row, log_warning
from cseval.utils.lazy_regex import compile_on_use
from cseval.utils.text import clip_text, remove_whitespace

_KEY_NAME = compile_on_use("answer|correct|solution|答案|正确")
_OPTIONS_NAME = compile_on_use(
    "option|choice|distractor|incorrect|wrong|alternative|endings|选项|错误答案|干扰项"
)
_LATER_OPTION_NAME = compile_on_use(r"(?:option|choice|选项)?[b-h]|(?:option|choice|选项)[2-8]")
_LETTERS = compile_on_use(r"\s*(?:[A-H][ ,、]*){1,8}|\s*[a-h]\s*")
# Columns that differ between copies of one question.
_BOOKKEEPING_NAME = compile_on_use(
    r"|unnamed\d*|index(?:level\d)?|idx|row|line|uu?id|number|.*(?:date|time|timestamp|edat|edby)"
    r"|reviewer|version|split|序号|编号|.*(?:时间|日期|人)"
)
# These fields take the subject of a question if its column is named URL, Domain or Subject.
_TAG_FIELDS = ("source", "category", "subcategory", "topic")
_MIN_AMBIGUOUS_PROPORTION = 0.25
PREFIX_CHARS = 200


def check_unread_columns(
    rows: list[Row], records: list[Record], mapper: ColumnMapper, context_columns: list[str]
) -> None:
    """Raise InputError for an unread column that seems to hold keys, options or question text."""
    fields = mapper.get_column_fields()
    filled_rows: dict[str, list[Row]] = {
        name: [] for name, field in fields.items() if not field and name not in context_columns
    }
    unread_columns = set(filled_rows)
    for row in rows if filled_rows else ():
        for name in unread_columns.intersection(row.values):
            if (cell := row.values[name]) or cell is False:
                filled_rows[name].append(row)
    filled_rows = {name: filled for name, filled in filled_rows.items() if filled}
    _check_column_names(filled_rows, records, mapper)
    if context_columns:
        _check_context_in_prompts(rows, records, context_columns[0])
    if not mapper.overrides.keys() & {"context", "question"}:
        tag_columns = [name for name, field in fields.items() if field in _TAG_FIELDS]
        _check_rows_are_distinct(rows, records, [*filled_rows], tag_columns)
        _warn_of_unread_columns(rows, records, mapper, filled_rows)


def check_prompts(rows: list[Row], questions: list[Question]) -> None:
    """A prompt is sent instead of its question, so it cannot be only an instruction."""
    pairs = [(question.prompt, question.question) for question in questions if question.prompt]
    if pairs and not any(contains_prefix(prompt, text) for prompt, text in pairs):
        raise rows[0].create_error(
            "a 'prompt' is sent as it is, but these don't contain their questions. "
            "To ask the questions instead, pass --column prompt="
        )


def contains_prefix(prompt: str, text: str) -> bool:
    return remove_whitespace(text[:PREFIX_CHARS]) in remove_whitespace(prompt)


def _check_column_names(
    filled_rows: dict[str, list[Row]], records: list[Record], mapper: ColumnMapper
) -> None:
    overrides = mapper.overrides.keys()
    lacks = {
        field: field not in overrides and not any(field in record for record in records)
        for field in ("answer", "options", "prompt")
        if filled_rows
    }
    for name, rows in filled_rows.items():
        normalized = normalize_name(name)
        if (
            lacks["prompt"]
            and not overrides & {"question", "context"}
            and is_source_column(name)
            and is_text_column(rows, name, min_bytes=1)
        ):
            raise _create_error(rows[0], name, "part of the question", _suggest_context(name))
        if (
            lacks["prompt"]
            and not overrides & {"options", "distractors"}
            and (
                _LATER_OPTION_NAME.fullmatch(normalized)
                or (lacks["options"] and _OPTIONS_NAME.search(normalized))
            )
        ):
            fix = "Name the option columns with --column options=COLUMN,COLUMN,..."
            fix += ", or ignore it with --column options=" if lacks["options"] else ""
            raise _create_error(rows[0], name, "an option", fix)
        if lacks["answer"] and (
            _KEY_NAME.search(normalized)
            or all(_LETTERS.fullmatch(str(row.values[name])) for row in rows)
        ):
            fix = f'Read it with --column "answer={name}", or ignore it with --column answer='
            raise _create_error(rows[0], name, "the key", fix)


def _check_context_in_prompts(rows: list[Row], records: list[Record], name: str) -> None:
    prompted = [
        (row, str(record["prompt"]), record["context"])
        for row, record in zip(rows, records, strict=True)
        if "prompt" in record and "context" in record
    ]
    # A prompt may reformat its input, so one match in the file suffices.
    if prompted and not any(
        contains_prefix(prompt, part[:40])
        for _, prompt, context in prompted
        for part in context.split("\n\n")[:5]
    ):
        raise prompted[0][0].create_error(
            f"a 'prompt' is sent as it is, but these don't contain the column {name!r}. "
            f"{_suggest_context(name, has_prompt=True)}"
        )


def _check_rows_are_distinct(
    rows: list[Row], records: list[Record], unread_columns: list[str], tag_columns: list[str]
) -> None:
    """Rows that would be sent as one prompt must not differ only in a column that is not sent."""
    names = [
        name
        for name in (*unread_columns, *tag_columns)
        if not _BOOKKEEPING_NAME.fullmatch(normalized := normalize_name(name))
        and not EXPLANATION_NAME.search(normalized)
    ]
    if not any("answer" in record for record in records):
        names = [name for name in names if name not in tag_columns]
    groups = _group_duplicates(records) if names else []
    # A column of text is a better explanation than a column of ids.
    for name in sorted(names, key=lambda name: not is_text_column(rows, name)) if groups else ():
        is_text = name not in tag_columns and is_text_column(rows, name)
        differing, conflicting = [], []
        for group in groups:
            cells = {format_text(rows[index].values.get(name)) for index in group}
            keys = {str(records[index].get("answer")) for index in group}
            if len(cells) > 1:
                differing += group
                conflicting += group if len(keys) > 1 else []
        is_unkeyed = bool(differing) and "answer" not in records[differing[0]]
        suspects = differing if is_text or (is_unkeyed and name not in tag_columns) else conflicting
        filled_count = sum(bool(row.values.get(name)) for row in rows) if suspects else 0
        # A large set may repeat a few questions by accident.
        if suspects and (
            (is_text and conflicting) or len(suspects) >= _MIN_AMBIGUOUS_PROPORTION * filled_count
        ):
            first, second = suspects[:2]
            raise rows[second].create_error(
                f"this row has the same question as {rows[first].location}. The column {name!r} "
                f"distinguishes {len(suspects):,} such rows, but is not sent to the model. "
                f"{_suggest_context(name, has_prompt='prompt' in records[first])}"
            )


def _group_duplicates(records: list[Record]) -> list[list[int]]:
    """The indexes of records that would be sent as the same prompt."""
    texts = [str(record.get("prompt") or record.get("question")) for record in records]
    counts = Counter(texts)
    groups: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for index, text in enumerate(texts) if len(counts) < len(texts) else ():
        if counts[text] > 1:
            record = records[index]
            rest = "" if "prompt" in record else str((record.get("context"), record.get("options")))
            groups[text, rest].append(index)
    return [group for group in groups.values() if len(group) > 1]


def _warn_of_unread_columns(
    rows: list[Row], records: list[Record], mapper: ColumnMapper, filled_rows: dict[str, list[Row]]
) -> None:
    """Values alone cannot distinguish a category or a question's text from a note."""
    names = [name for name in filled_rows if name]
    text_columns = [
        name
        for name in names
        if "prompt" not in records[0]
        and not EXPLANATION_NAME.search(normalized := normalize_name(name))
        and not _BOOKKEEPING_NAME.fullmatch(normalized)
        and is_text_column(filled_rows[name], name)
    ]
    if text_columns:
        log_warning(
            f"{rows[0].file}: columns not read: {clip_text(', '.join(text_columns), 200)!r}. "
            "If the questions depend on one, add --column context=NAME."
        )
    label_columns = [
        name
        for name in names
        if len(filled_rows[name]) == len(rows) and not is_text_column(rows, name)
    ]
    if (
        label_columns
        and rows[0].in_table
        and "category" not in mapper.overrides
        and not any("category" in record or "subcategory" in record for record in records)
    ):
        log_warning(
            f"{rows[0].file}: columns not read: {clip_text(', '.join(label_columns), 200)!r}. "
            "For scores by category, add --column category=NAME."
        )


def _suggest_context(name: str, *, has_prompt: bool = False) -> str:
    options = f'--column "context={name}"'
    options += " --column question=prompt --column prompt=" if has_prompt else ""
    return f"Add it to the question with {options}, or ignore it with --column context="


def _create_error(row: Row, name: str, role: str, fix: str) -> Exception:
    value = clip_text(str(row.values[name]), 40)
    return row.create_error(
        f"the column {name!r} is not read, but {value!r} looks like {role}. {fix}"
    )
