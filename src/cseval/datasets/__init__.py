"""Questions by name, from a file or from an address."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

from cseval.core.question import Question
from cseval.datasets.question_parser import ErrorHandler, parse_questions
from cseval.datasets.registry import DATASETS, is_dataset_name, load_named_dataset
from cseval.errors import InputError
from cseval.tabular.json_rows import read_json_rows
from cseval.tabular.reader import read_tables, to_data_file
from cseval.tabular.types import log_warning
from cseval.utils.files import expand_user_path
from cseval.utils.garbage_collection import disable_gc
from cseval.utils.plugins import list_plugins
from cseval.utils.text import summarize_ids

Data = str | PathLike[str] | Sequence[Question]


def load_questions(
    data: Data = "core",
    *,
    seed: int = 0,
    on_fault: ErrorHandler | None = None,
    tag_columns: Collection[str] = (),
) -> list[Question]:
    """The questions of a named data set, a file or an address. `seed` is for `generated`.

    A bad row is an error, unless `on_fault` is given: then it is told, and the row left out.
    It is also told of each broken key in a public set, whose question stays, unkeyed.
    The cells of a file's `tag_columns` are kept in each question's `metadata`.
    """
    with disable_gc():
        questions = _load_source(data, seed, on_fault, tag_columns)
    if on_fault:
        for question in questions:
            if question.key_fault:
                on_fault(f"{question.id}: {question.key_fault}")
    return questions


def _load_source(
    data: Data, seed: int, on_fault: ErrorHandler | None, tag_columns: Collection[str]
) -> list[Question]:
    if not isinstance(data, str | PathLike):
        for name, count in Counter(question.id for question in data).most_common(1):
            if count > 1:
                raise InputError(f"{count} questions have the id {name!r}.")
        return list(data)
    if is_dataset_name(data):
        return load_named_dataset(str(data), seed)
    file = to_data_file(data)
    if file.is_address:
        from cseval.datasets.remote import download_questions

        name = get_data_name(data)
        rows = read_json_rows(name, download_questions(fspath(file)))
        return parse_questions(replace(file, path=name), [rows], on_fault, tag_columns)
    if not Path(file).exists():
        if fspath(data) in list_plugins("environments"):
            raise InputError(f"{data} is an environment. Use --data agent --environment {data}.")
        names = ", ".join(dict.fromkeys([*DATASETS, *list_plugins("tasks")]))
        raise InputError(f"{data} is neither a file nor a data set ({names}).")
    if Path(file).is_dir():
        from cseval.datasets.incident import load_incident

        return load_incident(
            file, lambda path: parse_questions(path, read_tables(path), on_fault, tag_columns)
        )
    if Path(file).stem.lower() == "questions" and Path(file).with_name("logs").is_dir():
        log_warning(
            f"{data} is asked without the logs beside it. To let the model query them, give their "
            f"directory: --data {Path(file).parent}"
        )
    return parse_questions(file, read_tables(file), on_fault, tag_columns)


def get_data_name(data: Data) -> str:
    if not isinstance(data, str | PathLike):
        return "questions"
    # An address's query may hold a credential, and this name is saved with the run.
    return Path(fspath(data).partition("?")[0] if "://" in fspath(data) else data).name


def list_source_paths(*inputs: object) -> list[Path]:
    """The files behind those of `inputs` that are paths. An incident's directory has several."""
    paths = [
        expand_user_path(item)
        for item in inputs
        if isinstance(item, str | PathLike) and not is_dataset_name(item)
    ]
    return [file for path in paths for file in (path.rglob("*") if path.is_dir() else [path])]


def get_data_version(data: Data | None) -> str | None:
    return DATASETS[data].version if isinstance(data, str) and data in DATASETS else None


def list_key_warnings(questions: Sequence[Question]) -> list[str]:
    unscored = {"whose published key is broken": [q.id for q in questions if q.key_fault]}
    if any(question.answer is not None for question in questions):
        unscored["with no key, though others have one"] = [q.id for q in questions if q.withheld]
    return [
        summarize_ids(f"Questions {which}, which are asked but not scored", ids)
        for which, ids in unscored.items()
        if ids
    ]
