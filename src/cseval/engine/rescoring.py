"""Plan a run whose replies exist already, in a file or in another run."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from cseval.core.model_spec import ModelSpec, compute_fingerprint
from cseval.core.question import Question
from cseval.core.reply import Reply, Result
from cseval.datasets import Data, list_key_warnings, list_source_paths, load_questions
from cseval.datasets.completion_import import (
    match_replies,
    parse_embedded_questions,
)
from cseval.datasets.select import Selection, select_weighted
from cseval.engine.log_import import plan_from_log, read_replies
from cseval.engine.plan import (
    Plan,
    Settings,
    create_metadata,
    create_model_scorers,
    describe_input,
    resolve_stored_task,
)
from cseval.errors import InputError
from cseval.exporters.batch_results import is_batch, read_few_shot_count, read_results
from cseval.store.run import read_run
from cseval.store.schema import NOT_SCORED
from cseval.tabular.reader import to_data_file
from cseval.tabular.types import DataFile
from cseval.tasks.registry import create_file_task, load_task
from cseval.tasks.task import Task

_REUSE_ADVICE = "`cseval run` with --reuse RUN asks only what is new or changed."
_MISSING_REPLY = Reply(finish="failed", detail="the file has no reply to this question")


def plan_scores(
    replies: Sequence[str | PathLike[str]],
    sets: Sequence[Data | Task],
    **settings: Unpack[Settings],
) -> list[Plan]:
    """A plan for each file of replies on each data set."""
    datasets: Sequence[Data | Task | None] = sets or [None]
    return [
        plan_score(file, data, among_sets=len(sets) > 1, **settings)
        for file in replies
        for data in datasets
    ]


def plan_score(
    replies: str | PathLike[str],
    data: Data | Task | None,
    *,
    among_sets: bool = False,
    judge: str | ModelSpec | None = None,
    extractor: str | ModelSpec | None = None,
    **selection: Unpack[Selection],
) -> Plan:
    """`among_sets` says that the file holds the replies to other data sets too."""
    file, seed = to_data_file(replies), selection.get("seed", 0)
    task = None if data is None else load_task(data, selection)
    available = load_questions(task.dataset(seed)) if task else None
    model_scorers = create_model_scorers(judge, extractor, seed)
    if Path(file).is_dir() and not among_sets:
        plan = _plan_from_run(Path(file), task, available, selection)
    else:
        plan = _plan_from_file(file, task, available, selection, among_sets)
    plan.model_scorers = model_scorers
    plan.sources = [*plan.sources, *list_source_paths(data)]
    return plan


def _plan_from_file(
    file: DataFile,
    task: Task | None,
    available: list[Question] | None,
    selection: Selection,
    among_sets: bool,
) -> Plan:
    log = read_replies(file, available)
    rows = log.rows
    if among_sets and not is_batch(rows):
        raise InputError(
            f"Only batch results can answer several data sets. Give {file} one --data."
        )
    if log.results:
        asked = _update_questions([r for r in log.results if not r.epoch], available)
        return plan_from_log(file, log, task, asked, selection)
    population = available or parse_embedded_questions(file, rows)
    if any(question.environment for question in population):
        raise InputError(
            "Episodes can't be scored from a file of replies. Use `cseval episode` or `cseval mcp`."
        )
    task = task or create_file_task(Path(file).name, population, Path(file))
    questions, weights = select_weighted(population, **selection)
    few_shot = read_few_shot_count(file, rows) if is_batch(rows) else 0
    if is_batch(rows):
        by_id, warnings = read_results(file, rows, questions, few_shot, among_sets=among_sets)
    else:
        by_id, warnings = match_replies(file, rows, population, questions)
    imported = [Result(q, by_id.get(q.id, _MISSING_REPLY), NOT_SCORED) for q in questions]
    model_name = log.model_name or _infer_model_name(file, imported)
    settings: dict[str, Any] = {"model": model_name, "replies": _hash_replies(imported)}
    if few_shot:
        settings["few_shot"] = few_shot
    metadata, _ = create_metadata(model_name, task.name, settings, questions)
    metadata.warnings += warnings
    metadata.data_version, metadata.seed = task.version, selection.get("seed", 0)
    metadata.partial = len(questions) < len(population)
    return Plan(
        metadata=metadata,
        task=task,
        questions=questions,
        weights=weights,
        imported=imported,
        sources=[Path(file)],
    )


def _plan_from_run(
    run_directory: Path, task: Task | None, available: list[Question] | None, selection: Selection
) -> Plan:
    source, run = read_run(run_directory, with_text=True)
    population = _update_questions([r for r in run.results if not r.epoch], available)
    questions, weights = select_weighted(population, **selection)
    settings = source.settings | {"replies": _hash_replies(run.results + run.rotated)}
    data_name = task.name if task else source.data
    metadata, rotated = create_metadata(source.model, data_name, settings, questions)
    # Broken keys are counted again, since the new data may have corrected them.
    stale = list_key_warnings([result.question for result in run.results])
    metadata.warnings += [warning for warning in source.warnings if warning not in stale]
    metadata.data_version = task.version if task else source.data_version
    metadata.partial = source.partial or len(questions) < len(population)
    for name in ("seed", "used", "graders", "reused", "price", "price_sources", "task_settings"):
        setattr(metadata, name, getattr(source, name))
    # New data may split the same prompt into other options, and so rotate it differently.
    inputs = {question.id: describe_input(question) for question in rotated}
    same = [r for r in run.rotated if inputs.get(r.question.id) == describe_input(r.question)]
    return Plan(
        metadata=metadata,
        task=task or resolve_stored_task(source),
        questions=questions,
        epochs=source.settings.get("epochs", 1),
        rotated=rotated,
        weights={r.question.id: r.weight * weights.get(r.question.id, 1) for r in run.results},
        imported=run.results + same,
        sources=[run.store_path],
    )


def _hash_replies(results: list[Result]) -> str:
    return compute_fingerprint([result.reply for result in results])


def _infer_model_name(file: DataFile, results: list[Result]) -> str:
    if isinstance(column := file.columns.get("response"), str):
        return column
    return ", ".join(sorted({r.reply.model for r in results if r.reply.model})) or Path(file).name


def _update_questions(results: list[Result], questions: list[Question] | None) -> list[Question]:
    """The run's own questions, as the new data has them."""
    if questions is None:
        return [result.question for result in results]
    by_id = {question.id: question for question in questions}
    for asked in (result.question for result in results):
        if asked.id not in by_id:
            raise InputError(
                f"The run has question {asked.id!r}, but the new data does not. {_REUSE_ADVICE}"
            )
        if describe_input(by_id[asked.id]) != describe_input(asked):
            new_type = by_id[asked.id].type
            cause = "" if new_type == asked.type else f" (as {new_type}, not {asked.type})"
            raise InputError(
                f"Question {asked.id!r} is worded differently in the new data{cause}, so the run's "
                f"reply does not answer it. {_REUSE_ADVICE}"
            )
    return [by_id[result.question.id] for result in results]
