"""A model's metadata, read from its run or from the user's table."""

import datetime
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import PurePath
from typing import Any

from msgspec import Struct, structs

from cseval.core.checkpoint_names import parse_checkpoint_name
from cseval.errors import InputError
from cseval.store.run import Run
from cseval.tabular.column_names import normalize_name
from cseval.tabular.local_formats import LocalFormat, detect_local_format, parse_date, parse_number
from cseval.tabular.reader import read_tables, to_data_file
from cseval.tabular.types import NULL_MARKERS, AmbiguousCell, Row
from cseval.utils.files import expand_user_path
from cseval.utils.plugins import list_plugins
from cseval.utils.text import clip_text

_TEXT_FIELDS = ("run", "name", "series")
_NUMBER_FIELDS = ("parameters", "active_parameters", "step", "input_price", "output_price")
_FIELDS = {normalize_name(field): field for field in (*_TEXT_FIELDS, *_NUMBER_FIELDS, "date")}
# An unnamed column is the index that pandas writes.
_IGNORED_COLUMN = re.compile(r"|unnamed\d*|(?:note|remark|comment)s?|备注")
_MIN_PARAMETERS = 1000


class Facts(Struct, frozen=True, kw_only=True):
    # What to call the run.
    name: str | None = None
    parameters: float | None = None
    # Those that a mixture of experts uses for one token.
    active_parameters: float | None = None
    # A sequence of models or checkpoints, and this one's position in it.
    series: str | None = None
    step: float | None = None
    date: datetime.date | None = None
    # In US dollars for a million tokens.
    input_price: float | None = None
    output_price: float | None = None

    def __post_init__(self) -> None:
        for field, value in structs.asdict(self).items():
            if isinstance(value, str) and field not in ("name", "series"):
                raise InputError(f"The fact {field} takes a number or a date, not {value!r}.")


# By a run's folder or its model's name; or a table with a `run` column.
GivenFacts = Mapping[str, Facts] | str | PathLike[str]


def resolve_facts(runs: list[Run], given: GivenFacts | None) -> list[Facts]:
    by_name = given if isinstance(given, Mapping) else _read_facts(given) if given else {}
    facts = []
    for run in runs:
        values = _get_recorded_facts(run)
        # A directory is more specific than a model name, so its row is applied last.
        for name in sorted(by_name, key=lambda name: _is_run_directory(name, run)):
            if _identifies_run(name, run):
                values |= {k: v for k, v in structs.asdict(by_name[name]).items() if v is not None}
        facts.append(Facts(**values))
    if by_name and not any(_identifies_run(name, run) for name in by_name for run in runs):
        raise InputError(
            f"The facts are about {clip_text(', '.join(by_name))}, and none of "
            "those is among the runs. "
            f"Name a run by its folder or its model, such as {runs[0].summary.model}."
        )
    return facts


def shorten_model_name(model: str) -> str:
    """Without the provider, the publisher or the parent directories."""
    provider, _, name = model.partition(":")
    if not name or provider not in ("python", *list_plugins("providers")):
        return model
    return PurePath(name).name or name


def _identifies_run(name: str, run: Run) -> bool:
    model = run.summary.model
    return name in (model, model.partition(":")[2], shorten_model_name(model)) or _is_run_directory(
        name, run
    )


def _is_run_directory(name: str, run: Run) -> bool:
    return name == run.folder.name or expand_user_path(name).absolute() == run.folder.absolute()


def _get_recorded_facts(run: Run) -> dict[str, Any]:
    values = {name: run.summary.used.get(name) for name in ("parameters", "active_parameters")}
    if checkpoint := parse_checkpoint_name(run.summary.model):
        values |= {"series": checkpoint.series, "step": checkpoint.step}
    return values


def _read_facts(path: str | PathLike[str]) -> dict[str, Facts]:
    # These names identify the header row and the separator.
    header = {"facts": [*_FIELDS, "model", "模型"]}
    rows = read_tables(replace(to_data_file(path), columns=header))[0]
    cells = [cell for row in rows for cell in _extract_cells(row).items()]
    local_format = detect_local_format(
        numbers=(text for field, text in cells if field in _NUMBER_FIELDS),
        dates=(text for field, text in cells if field == "date"),
    )
    facts_by_name = {}
    for row in rows:
        name, facts = parse_facts_row(row, local_format)
        if name in facts_by_name:
            raise row.create_error(f"{name} has an earlier row.")
        facts_by_name[name] = facts
    if not facts_by_name:
        raise InputError(f"{path} has no rows.")
    return facts_by_name


def parse_facts_row(row: Row, local_format: LocalFormat | None = None) -> tuple[str, Facts]:
    values: dict[str, Any] = {}
    for field, text in _extract_cells(row).items():
        try:
            values[field] = _parse_fact(field, text, local_format or LocalFormat())
        except ValueError as error:
            raise row.create_error(f"{field} is {clip_text(text)!r}. {error}") from error
    if "run" not in values:
        raise row.create_error("the `run` column must give a run's folder or its model.")
    return values.pop("run"), Facts(**values)


def _extract_cells(row: Row) -> dict[str, str]:
    """The row's non-empty cells, by field."""
    cells = {}
    for column, cell in row.values.items():
        if _IGNORED_COLUMN.fullmatch(name := normalize_name(column)):
            continue
        if isinstance(cell, AmbiguousCell):
            raise row.create_error(f"{column} is {cell.cause}")
        text = unicodedata.normalize("NFKC", "" if cell is None else str(cell)).strip()
        if name in ("model", "模型") and "run" not in map(normalize_name, row.values):
            name = "run"
        if not text or text in NULL_MARKERS:
            continue
        if name not in _FIELDS:
            columns = ", ".join(_FIELDS.values())
            raise row.create_error(f"{clip_text(column)!r} is not one of the columns: {columns}.")
        cells[_FIELDS[name]] = text
    return cells


def _parse_fact(field: str, text: str, local_format: LocalFormat) -> object:
    if field in _TEXT_FIELDS:
        return text
    if text.upper() in ("N/A", "NA", "NAN", "NULL", "NONE", "-", "—"):
        return None
    if field == "date":
        return parse_date(text, local_format)
    number = parse_number(text, local_format, is_count=not field.endswith("price"))
    if field.endswith("parameters") and number < _MIN_PARAMETERS:
        raise ValueError("Give its unit, as in 7B or 135M.")
    return number
