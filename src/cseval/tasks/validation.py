"""Validation of what the functions of a user's task return."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cseval.core.question import CHOICE_TYPES, Question
from cseval.core.reply import Reply, Result
from cseval.core.transcript import Transcript
from cseval.errors import InputError
from cseval.inference.client import ModelClient
from cseval.metrics.types import MetricValue
from cseval.tasks.task import Task
from cseval.utils.validation import validate_struct


def add_validation(task: Task) -> Task:
    """`task` with functions that raise InputError instead of returning an invalid value."""
    if not isinstance(task.version, str | None):
        raise InputError(f"Task {task.name!r}: version must be a string, not {task.version!r}.")
    if isinstance(task.scorers, str):
        raise InputError(f"Task {task.name!r}: scorers must be a list, as in [{task.scorers!r}].")
    if "mean_score" in task.metrics:
        raise InputError(f"Task {task.name!r}: mean_score is a built-in metric. Use another name.")
    if task.primary_metric not in (None, "mean_score", *task.metrics):
        raise InputError(
            f"Task {task.name!r}: primary_metric must be mean_score or a key of metrics, "
            f"not {task.primary_metric!r}."
        )
    return replace(
        task,
        dataset=partial(_load_dataset, task),
        solver=partial(_run_solver, task) if task.solver else None,
        metrics={name: partial(_compute_metric, task, name) for name in task.metrics},
    )


def validate_questions(questions: Sequence[Question], source: str) -> None:
    """For questions made in Python, which no file parser has checked."""
    for index, question in enumerate(questions):
        validate_struct(question, Question, f"Question {index} of {source}")
        if (answer := question.answer) is None:
            continue
        description = f"Question {question.id!r} of {source} has answer={answer!r}"
        if question.type == "true_false" and not isinstance(answer, bool):
            raise InputError(f"{description}, which must be True or False.")
        if question.type in CHOICE_TYPES and not (
            isinstance(answer, str) and answer and set(answer.upper()) <= set(question.letters)
        ):
            raise InputError(f"{description}, which must be letters from {question.letters!r}.")


def _load_dataset(task: Task, seed: int) -> list[Question]:
    questions = list(task.dataset(seed) or ())
    if not questions:
        raise InputError(f"The dataset of task {task.name!r} returned no questions.")
    validate_questions(questions, f"task {task.name!r}")
    return questions


async def _run_solver(
    task: Task, question: Question, client: ModelClient, transcript: Transcript
) -> Reply:
    assert task.solver
    reply = await task.solver(question, client, transcript)
    description = f"The return value of the solver of task {task.name!r}"
    validate_struct(reply, Reply, description)
    if problem := reply.describe_invalid_usage():
        raise InputError(f"{description} is invalid: {problem}")
    return reply


def _compute_metric(task: Task, name: str, results: Sequence[Result]) -> MetricValue | None:
    if (value := task.metrics[name](results)) is not None:
        validate_struct(value, MetricValue, f"Metric {name!r} of task {task.name!r}")
    return value
