"""Plan a run in which a model is asked."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, Unpack

from cseval.core.model_spec import ModelSpec, compute_fingerprint
from cseval.core.question import Question
from cseval.datasets import Data, list_source_paths, load_questions
from cseval.datasets.select import Selection, select_weighted
from cseval.engine.model_setup import apply_task_settings, configure_models
from cseval.engine.plan import (
    ConfiguredModel,
    Plan,
    Settings,
    create_metadata,
    create_model_scorers,
)
from cseval.engine.reuse import import_reusable_results
from cseval.errors import InputError
from cseval.solvers.few_shot import FewShotSampler
from cseval.solvers.single_turn import list_choices
from cseval.tasks.registry import load_task, resolve_task
from cseval.tasks.task import Task
from cseval.utils.files import expand_user_path

Scale = int | Literal["auto"] | None
_MAX_EPOCHS = 1_000


class RunSettings(Settings, total=False):
    # Whether to ask each choice question under every rotation of its options too.
    rotate: bool
    # How many times to ask each question.
    epochs: int
    # How many worked examples go before each question, and their source. By default, the data.
    few_shot: int
    few_shot_data: Data | None
    # An earlier run of this model, whose replies are kept where the prompt is the same.
    reuse: str | PathLike[str] | None
    # US dollars for a million input and output tokens, for each model with no price of its own.
    price: tuple[float, float] | None
    # For episodes.
    scale: Scale
    environments: Sequence[str]
    tool_protocol: Literal["auto", "text"]


def plan_runs(
    models: list[str | ModelSpec | object],
    sets: Sequence[Data | Task],
    **settings: Unpack[RunSettings],
) -> list[Plan]:
    """A plan for each model on each data set. The data is read once, and before any model."""
    price, seed = settings.pop("price", None), settings.get("seed", 0)
    planners = [_DataPlanner(data, **settings) for data in sets]  # type: ignore[misc]
    configured = configure_models(models, seed, price)
    return [
        planner.create_plan(source, model)
        for source, model in zip(models, configured, strict=True)
        for planner in planners
    ]


class _DataPlanner:
    def __init__(
        self,
        data: Data | Task,
        *,
        rotate: bool = False,
        epochs: int = 1,
        few_shot: int = 0,
        few_shot_data: Data | None = None,
        reuse: str | PathLike[str] | None = None,
        scale: Scale = None,
        environments: Sequence[str] = (),
        tool_protocol: Literal["auto", "text"] = "auto",
        judge: str | ModelSpec | None = None,
        extractor: str | ModelSpec | None = None,
        **selection: Unpack[Selection],
    ) -> None:
        if tool_protocol not in ("auto", "text"):
            raise InputError(f"tool_protocol must be auto or text, not {tool_protocol!r}.")
        if not 1 <= epochs <= _MAX_EPOCHS:
            raise InputError(f"epochs must be from 1 to {_MAX_EPOCHS:,}, not {epochs}.")
        self._seed, self._epochs, self._reuse = selection.get("seed", 0), epochs, reuse
        self._task = task = load_task(data, selection)
        self._questions, self._weights, self._is_partial = select_task_questions(
            task, scale, environments, selection
        )
        self._model_scorers = create_model_scorers(judge, extractor, self._seed)
        self._sources = list_source_paths(data, few_shot_data)
        optional = {
            "rotate": rotate,
            "epochs": epochs > 1 and epochs,
            "scale": scale == "auto" and scale,
            "tool_protocol": tool_protocol != "auto" and tool_protocol,
        }
        self._settings: dict[str, Any] = {name: value for name, value in optional.items() if value}
        if task.solver:
            extra_inputs = compute_fingerprint([question.metadata for question in self._questions])
            self._settings["solver"] = f"{task.name} {task.version} {extra_inputs}"
        self._few_shot = None
        if few_shot or few_shot_data is not None:
            self._few_shot = self._create_sampler(few_shot, few_shot_data)

    def create_plan(self, source: object, evaluated: ConfiguredModel) -> Plan:
        evaluated, task_settings = apply_task_settings(source, evaluated, self._task, self._seed)
        spec, task, questions = evaluated.spec, self._task, self._questions
        settings = evaluated.model.identity | self._settings
        metadata, rotated = create_metadata(spec.label or spec.name, task.name, settings, questions)
        metadata.data_version, metadata.seed = task.version, self._seed
        metadata.partial, metadata.price = self._is_partial, spec.price
        metadata.task_settings = task_settings
        if spec.method == "logprob":
            metadata.warnings += _warn_of_generated_replies(questions)
        if self._epochs > 1 and (spec.method == "logprob" or spec.temperature == 0):
            metadata.warnings.append(
                "With --method logprob or --temperature 0 the epochs are not independent samples."
            )
        plan = Plan(
            metadata=metadata,
            task=task,
            questions=questions,
            epochs=self._epochs,
            rotated=rotated,
            few_shot=self._few_shot,
            weights=self._weights,
            evaluated_model=evaluated,
            model_scorers=self._model_scorers,
            sources=self._sources,
        )
        if self._reuse:
            import_reusable_results(expand_user_path(self._reuse), plan)
        return plan

    def _create_sampler(self, count: int, pool_data: Data | None) -> FewShotSampler:
        if count < 1:
            raise InputError(f"few_shot must be at least 1 to use examples, not {count}.")
        if self._task.solver or any(question.environment for question in self._questions):
            raise InputError(
                f"--few-shot is for single-turn questions, unlike {self._task.name}'s."
            )
        # From the whole set, so that a question has the same examples under any --limit or filter.
        source = self._task if pool_data is None else resolve_task(pool_data)
        sampler = FewShotSampler(load_questions(source.dataset(self._seed)), count, self._seed)
        self._settings["few_shot"] = count
        self._settings["few_shot_examples"] = sampler.compute_fingerprint()
        for question in self._questions:
            sampler.select_examples(question)  # a shortage must stop the run before it starts
        return sampler


def select_task_questions(
    task: Task, scale: Scale, environments: Sequence[str], selection: Selection
) -> tuple[list[Question], dict[str, float], bool]:
    """The questions, their sampling weights, and whether they are only part of the data set."""
    names = {environments} if isinstance(environments, str) else set(environments)
    population, is_filtered = task.load_population(selection.get("seed", 0), names)
    questions, weights = select_weighted(population, **selection)
    if any(question.type == "agent" for question in questions):
        from cseval.environments.catalog import check_environments

        check_environments(questions)
    if scale is not None:
        from cseval.environments.catalog import rescale_question

        # After sampling, so that a seed picks the same episodes' seeds at every scale.
        rescaled = {q.id: rescale_question(q, 1 if scale == "auto" else scale) for q in questions}
        questions = list(rescaled.values())
        weights = {rescaled[name].id: weight for name, weight in weights.items()}
    return questions, weights, is_filtered or len(questions) < len(population)


def _warn_of_generated_replies(questions: list[Question]) -> list[str]:
    count = sum(not list_choices(question) for question in questions)
    warning = (
        f"--method logprob scores only single-choice and true/false questions. The replies to "
        f"the other {count:,} of {len(questions):,} are generated."
    )
    return [warning] if count else []
