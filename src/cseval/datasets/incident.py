"""A directory of log files and keyed questions, as episodes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from cseval.core.question import EnvironmentSpec, Question
from cseval.environments.incident import IncidentEnvironment, open_incident_logs
from cseval.environments.incident_logs import LOGS_DIRECTORY, hash_log_files
from cseval.errors import InputError
from cseval.tabular.types import DataFile


def load_incident(
    directory: DataFile, read_questions: Callable[[DataFile], list[Question]]
) -> list[Question]:
    path = Path(directory).resolve()
    candidates = [file for file in path.iterdir() if file.stem.lower() == "questions"]
    if len(candidates) != 1:
        raise InputError(
            f"{directory} is a folder. An incident's folder has one file named questions, such as "
            f"questions.csv, and its log files in {LOGS_DIRECTORY}/."
        )
    questions = read_questions(replace(directory, path=candidates[0]))
    if unkeyed := next((question for question in questions if question.answer is None), None):
        raise InputError(
            f"{candidates[0]}: question {unkeyed.id!r} has no answer to score against."
        )
    name, version = IncidentEnvironment.name, IncidentEnvironment.version
    spec = EnvironmentSpec(name, version, 0, 1, str(path), hash_log_files(path))
    # Here, so that an unreadable log stops the run before any request.
    open_incident_logs(str(path), spec.content_hash)
    return [structs.replace(question, environment=spec) for question in questions]
