"""From what --data names to a task."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from cseval.core.question import Question
from cseval.datasets import Data, get_data_name, list_source_paths, load_questions
from cseval.datasets.benchmark_detection import PROMPT_MARKERS, identify_benchmark
from cseval.datasets.registry import DATASETS, is_dataset_name
from cseval.datasets.select import Selection
from cseval.tasks.task import AgentTask, Task
from cseval.tasks.validation import add_validation, validate_questions
from cseval.utils.plugins import list_plugins, load_plugin


def resolve_task(data: Data | Task) -> Task:
    """A file, an address or a list of questions is a task with the default solver and scorers."""
    if isinstance(data, Task):
        return add_validation(data)
    if not isinstance(data, str) or data not in list_plugins("tasks"):
        return Task(get_data_name(data), None, lambda seed: load_questions(data, seed=seed))
    task: Task = load_plugin("tasks", data, Task)
    return task if data in DATASETS else add_validation(task)


def load_task(data: Data | Task, selection: Selection) -> Task:
    """Like `resolve_task`, but it reads the data once, with the columns that `selection` needs."""
    if isinstance(data, Task) or is_dataset_name(data):
        task = resolve_task(data)
        return replace(task, dataset=cache(task.dataset))
    if isinstance(data, list | tuple):
        validate_questions(data, "data")
    questions = load_questions(
        data, seed=selection.get("seed", 0), tag_columns=selection.get("tags") or ()
    )
    return create_file_task(
        get_data_name(data), questions, next(iter(list_source_paths(data)), None)
    )


def create_file_task(name: str, questions: list[Question], path: Path | None) -> Task:
    """A copy of a public benchmark gets that benchmark's scoring and settings."""
    task = Task(name, None, lambda _: questions)
    return apply_benchmark(task, identify_benchmark(questions), path)


def create_bundled_task(name: str) -> Task:
    task_type = AgentTask if name == "agent" else Task
    task = task_type(name, DATASETS[name].version, lambda seed: load_questions(name, seed=seed))
    return apply_benchmark(task, name)


def apply_benchmark(task: Task, benchmark: str | None, path: Path | None = None) -> Task:
    """`task` itself, unless `benchmark` has a published protocol. `path` is the question file."""
    if benchmark not in PROMPT_MARKERS:
        return task
    from cseval.tasks.published import apply_protocol

    return apply_protocol(task, benchmark, path)
