"""What a run evaluates."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, override

from cseval.core.model_spec import ModelSpec
from cseval.core.question import Question
from cseval.datasets import load_questions
from cseval.errors import InputError
from cseval.metrics.types import Metric
from cseval.scorers.protocol import Scorer
from cseval.solvers.protocol import Solver
from cseval.utils.lazy_regex import compile_on_use
from cseval.utils.plugins import list_plugins

DEFAULT_SCORERS = ("episode", "rules")
# OpenAI's reasoning models reject any temperature but their own.
_FIXED_TEMPERATURE_MODEL = compile_on_use(r"openai[\w-]*:(?:gpt-[5-9]|o\d)")


@dataclass(frozen=True)
class Task:
    name: str
    # Part of a run's identity. Raise it whenever the solver can get a different reply.
    version: str | None
    # Takes --seed, and returns the questions.
    dataset: Callable[[int], Sequence[Question]]
    # By default, a tool loop for a question with an environment, and one turn for any other.
    solver: Solver | None = None
    # Functions, or names of entry points in cseval.scorers.
    scorers: Sequence[str | Scorer] = DEFAULT_SCORERS
    # Reported in the summary's `metrics`, beside mean_score.
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    # The key in the summary's `metrics` of the headline figure, where that is not accuracy.
    primary_metric: str | None = None
    # Values for the `system`, `temperature` and `max_tokens` that a ModelSpec leaves unset.
    settings: Mapping[str, str | float] = field(default_factory=dict)
    # The public benchmark whose scoring and settings these are.
    benchmark: str | None = None
    # The direction of `primary_metric`, if that is a key of `metrics`.
    lower_is_better: bool = False

    def select_settings(self, spec: ModelSpec) -> dict[str, Any]:
        """Those of `settings` that apply to `spec`."""
        excluded = {name.replace("_completion", "") for name in spec.extra}
        if _FIXED_TEMPERATURE_MODEL.match(spec.name):
            excluded.add("temperature")
        return {
            name: value
            for name, value in self.settings.items()
            if getattr(spec, name) is None and name not in excluded
        }

    def load_population(self, seed: int, environments: Set[str]) -> tuple[list[Question], bool]:
        """The episodes of `environments`, or all questions, and whether any are left out."""
        questions = load_questions(self.dataset(seed))
        if not environments:
            return questions, False
        _check_names(environments, {q.environment.name for q in questions if q.environment})
        selected = [q for q in questions if q.environment and q.environment.name in environments]
        return selected, len(selected) < len(questions)

    @property
    def has_custom_scoring(self) -> bool:
        return bool(self.metrics) or tuple(self.scorers) != DEFAULT_SCORERS


class AgentTask(Task):
    @override
    def load_population(self, seed: int, environments: Set[str]) -> tuple[list[Question], bool]:
        """Imports only `environments`, so that a broken plug-in does not affect the others."""
        from cseval.environments.catalog import create_agent_questions

        installed = list_plugins("environments").keys()
        _check_names(environments, installed)
        return create_agent_questions(seed, environments), 0 < len(environments) < len(installed)


def _check_names(requested: Set[str], available: Set[str]) -> None:
    if unknown := sorted(requested - available):
        hint = f"It has: {', '.join(sorted(available))}." if available else "Pass --data agent."
        raise InputError(f"The data set has no environment {unknown[0]!r}. {hint}")
