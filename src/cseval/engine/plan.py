"""A run whose input has been read and checked, and of which nothing is sent or written yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from cseval import __version__
from cseval.core.model_spec import ModelSpec, compute_fingerprint, to_model_spec
from cseval.core.prompt_templates import render_prompt
from cseval.core.question import Question
from cseval.core.reply import Result
from cseval.core.wording import is_judged
from cseval.datasets import list_key_warnings
from cseval.datasets.select import Selection
from cseval.engine.variants import create_rotations
from cseval.errors import InputError
from cseval.providers import create_model, get_api_key_variable
from cseval.providers.protocol import Model
from cseval.scorers.model_graded import ModelScorer
from cseval.solvers.few_shot import FewShotSampler
from cseval.store.metadata import RunMetadata
from cseval.tasks.registry import apply_benchmark, resolve_task
from cseval.tasks.task import Task
from cseval.utils.plugins import list_plugins


class Settings(Selection, total=False):
    """Which questions to take, and the models that help to score."""

    judge: str | ModelSpec | None
    extractor: str | ModelSpec | None


class ConfiguredModel(NamedTuple):
    spec: ModelSpec
    model: Model


class ModelScorerConfig(NamedTuple):
    scorer: ModelScorer
    spec: ModelSpec
    model: Model

    @property
    def fingerprint(self) -> str:
        return compute_fingerprint([self.scorer.name, self.model.identity])


@dataclass(kw_only=True)
class Plan:
    metadata: RunMetadata
    task: Task
    questions: list[Question]
    epochs: int = 1
    rotated: Sequence[Question] = ()
    few_shot: FewShotSampler | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    # Replies come from the evaluated model, or are imported, or both.
    evaluated_model: ConfiguredModel | None = None
    imported: Sequence[Result] = ()
    model_scorers: Sequence[ModelScorerConfig] = ()
    # The files that keys and replies came from. The store is no more readable than they are.
    sources: Sequence[Path] = ()

    def describe_missing_judge(self, questions: list[Question]) -> str | None:
        """A warning, if any of `questions` can be scored only by a judge and there is none."""
        ids = [q.id for q in questions if is_judged(q) and q.answer is not None]
        has_judge = any(config.scorer.name == "judge" for config in self.model_scorers)
        if not ids or has_judge or self.task.has_custom_scoring:
            return None
        return (
            f"{len(ids):,} subjective questions need a judge, and will be left unjudged (the first "
            f"is {ids[0]!r}). Add --judge MODEL, now or later: the replies are not asked for again."
        )

    def list_models(self) -> dict[str, ConfiguredModel]:
        """By role: model, extractor or judge."""
        models = {"model": self.evaluated_model} if self.evaluated_model else {}
        return models | {
            c.scorer.name: ConfiguredModel(c.spec, c.model) for c in self.model_scorers
        }

    def list_attempts(self) -> list[tuple[Question, int]]:
        """Each attempt's question and epoch, in the order of the store."""
        repeated = [(q, epoch) for epoch in range(self.epochs) for q in self.questions]
        return repeated + [(question, 0) for question in self.rotated]


def create_metadata(
    model_name: str, data_name: str, settings: dict[str, Any], questions: list[Question]
) -> tuple[RunMetadata, list[Question]]:
    """The metadata of a new run, and the rotated questions that `settings` calls for."""
    rotate = settings.get("rotate")
    rotated = [variant for q in questions for variant in create_rotations(q)] if rotate else []
    inputs = [(question.id, describe_input(question)) for question in questions + rotated]
    metadata = RunMetadata(
        fingerprint=compute_fingerprint([settings, inputs]),
        model=model_name,
        data=data_name,
        settings=settings,
        rotations=len(rotated),
        warnings=list_key_warnings(questions),
        version=__version__,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    return metadata, rotated


def describe_input(question: Question) -> str:
    """Everything about a question that can change its reply."""
    text = render_prompt(question)
    if spec := question.environment:
        text += repr((spec.name, spec.version, spec.seed, spec.scale, spec.content_hash))
    return text


def create_model_scorers(
    judge: str | ModelSpec | None, extractor: str | ModelSpec | None, seed: int
) -> list[ModelScorerConfig]:
    if judge is None and extractor is None:
        return []
    from cseval.scorers.extractor import Extractor
    from cseval.scorers.judge import Judge

    return [
        configure_model_scorer(scorer, model, seed)
        for scorer, model in ((Extractor(), extractor), (Judge(), judge))
        if model is not None
    ]


def configure_model_scorer(
    scorer: ModelScorer, model: str | ModelSpec, seed: int = 0
) -> ModelScorerConfig:
    spec = to_model_spec(model)
    key_variable = get_api_key_variable(scorer.name)
    return ModelScorerConfig(scorer, spec, create_model(spec, seed=seed, key_env=key_variable))


def resolve_stored_task(metadata: RunMetadata) -> Task:
    """The task whose scorers and metrics a stored run used."""
    if metadata.benchmark or not metadata.has_custom_scoring:
        task = Task(metadata.data, metadata.data_version, lambda _: ())
        return apply_benchmark(task, metadata.benchmark)
    if metadata.data not in list_plugins("tasks"):
        raise InputError(
            f"The run was scored by the task {metadata.data!r}, which is not installed. "
            "Install its package, or pass the Task as `data`."
        )
    return resolve_task(metadata.data)
