"""Remove the structure that quiz templates and training formats add around questions."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from cseval.datasets.columns import list_mapped_fields
from cseval.tabular.column_names import has_question_column, normalize_name
from cseval.tabular.json_rows import parse_json_cell
from cseval.tabular.types import ColumnOverrides, Row

_ALPACA_NAMES = {"instruction", "input", "output"}


def normalize_rows(rows: list[Row]) -> list[Row]:
    """Flatten nested questions, and drop a template's hint row and unused rows."""
    first = rows[0]
    if (name := _find_nested_column(first.values)) is not None:
        return [_flatten_row(row, name) for row in rows]
    if isinstance(spans := first.values.get("answers"), dict) and "answer_start" in spans:
        return list(map(_select_first_span, rows))
    if not first.in_table or len(first.values) < 3:
        return rows
    # Quizizz describes each column in the row below the header.
    start = int("textofthequestion" in map(normalize_name, map(str, first.values.values())))
    end = len(rows)
    while end > start and _has_only_number(rows[end - 1]):
        end -= 1
    return rows[start:end]


def infer_overrides(rows: list[Row]) -> ColumnOverrides:
    """Map the columns whose meaning depends on the other columns."""
    names = {normalize_name(name): name for name in rows[0].values}
    is_alpaca = "output" in names and not has_question_column(names.keys() - _ALPACA_NAMES)
    if is_alpaca and names.keys() & {"instruction", "input"}:
        overrides: dict[str, list[str]] = {}
        if "instruction" in names:
            # Alpaca's rows may omit an empty input.
            inputs = {
                name for row in rows for name in row.values if normalize_name(name) == "input"
            }
            overrides["question"] = [names["instruction"], *sorted(inputs)]
        # Beside a key column, "output" is a model's reply.
        if "answer" not in list_mapped_fields(list(rows[0].values), {}):
            overrides["answer"] = [names["output"]]
        return overrides
    if names.keys() >= {"questiontext", "a", "b", "answer1", "answer2"} and "answer3" not in names:
        return {"answer": [names["answer1"], names["answer2"]]}  # Moodle
    # AGIEval has keys under "label", and uses "answer" for its open questions.
    if names.keys() >= {"answer", "label", "options"} and all(
        row.values.get(names["answer"]) in (None, "") for row in rows
    ):
        return {"answer": [names["label"]]}
    if "instruction" in names and not has_question_column(names):
        return {"question": [names["instruction"]]}
    return {}


def join_chat_turns(turns: list[Any]) -> str | None:
    """The text of system and user turns, as in OpenAI Evals. None for any other list."""
    is_request = all(
        isinstance(turn, dict)
        and turn.get("role") in ("system", "user")
        and isinstance(turn.get("content"), str)
        for turn in turns
    )
    return "\n\n".join(turn["content"] for turn in turns) if is_request else None


def _find_nested_column(cells: dict[str, Any]) -> str | None:
    """The column whose value is an object that holds the question, as in ARC."""
    objects = {name: value for name, cell in cells.items() if (value := _parse_object(cell))}
    # "input" may hold the text that the nested question is about.
    if has_question_column(cells.keys() - objects.keys() - {"input"}):
        return None
    for name, value in objects.items():
        if has_question_column(value) or (has_question_column([name]) and "text" in value):
            return name
    return None


def _parse_object(cell: Any) -> dict[str, Any] | None:
    if isinstance(cell, str) and cell.startswith("{"):
        with suppress(ValueError):
            cell = parse_json_cell(cell)
    return cell if isinstance(cell, dict) else None


def _flatten_row(row: Row, nested_name: str) -> Row:
    if (nested := _parse_object(row.values.get(nested_name))) is None:
        return row
    if not has_question_column(nested):
        nested = {"question" if name == "text" else name: cell for name, cell in nested.items()}
    outer = {name: cell for name, cell in row.values.items() if name != nested_name}
    # Alpaca's "output" is the key, and nothing else in the flat row would show that.
    if "output" in outer and "answer" not in list_mapped_fields([*outer, *nested], {}):
        outer["answer"] = outer.pop("output")
    return replace(row, values=nested | outer | nested)


def _select_first_span(row: Row) -> Row:
    """SQuAD's format lists each annotator's answer with its offset in the context."""
    spans = row.values.get("answers")
    texts = spans.get("text") if isinstance(spans, dict) else None
    answer = texts[0] if isinstance(texts, list) and texts else None
    return replace(row, values=row.values | {"answers": answer})


def _has_only_number(row: Row) -> bool:
    filled = [(name, text) for name, cell in row.values.items() if (text := str(cell).strip())]
    return len(filled) == 1 and filled[0][1].isdecimal() and not has_question_column([filled[0][0]])
