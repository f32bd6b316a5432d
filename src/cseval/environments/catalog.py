"""The questions of the `agent` set, and the episode that each one stands for."""

import os
from collections.abc import Collection, Sequence
from contextlib import closing

from msgspec.structs import replace

from cseval.core.messages import Message
from cseval.core.question import LANGUAGES, EnvironmentSpec, Language, Question
from cseval.core.taxonomy import SUBCATEGORIES
from cseval.core.transcript import pair_tool_calls
from cseval.environments.base import Environment
from cseval.environments.episode import Episode
from cseval.errors import InputError
from cseval.utils.plugins import list_plugins, load_plugin

SEEDS_PER_ENVIRONMENT = 10
# The least that an episode needs for each unit of work. Scale N is 2 ** (N - 1) units.
_MIN_BYTES_PER_UNIT = 2**20
_INSTANCE_ATTRIBUTES = ("instructions", "tools", "budget")


def create_agent_questions(seed: int, names: Collection[str] = ()) -> list[Question]:
    """Episodes at scale 1 in both languages, of `names` or else every installed environment."""
    return [
        _create_question(name, seed * SEEDS_PER_ENVIRONMENT + index, 1, language)
        for name in list_plugins("environments")
        if not names or name in names
        for index in range(SEEDS_PER_ENVIRONMENT)
        for language in LANGUAGES
    ]


def rescale_question(question: Question, scale: int) -> Question:
    spec = question.environment
    if spec is None or spec.path:
        raise InputError("--scale applies only to generated episodes, such as --data agent.")
    if not 1 <= scale <= compute_max_scale():
        raise InputError(
            f"--scale must be auto, or from 1 to {compute_max_scale()} with this machine's memory, "
            f"not {scale}."
        )
    rescaled = _create_question(spec.name, spec.seed, scale, question.language)
    return replace(rescaled, metadata=question.metadata)


def check_environments(questions: Sequence[Question]) -> None:
    """Build one episode of each environment, so that a fault in it stops a run at its start."""
    by_name = {q.environment.name: q for q in questions if q.environment}
    for name, question in by_name.items():
        with closing(_create_environment(question)) as environment:
            if missing := [key for key in _INSTANCE_ATTRIBUTES if not hasattr(environment, key)]:
                raise InputError(f"Environment {name!r} must set self.{missing[0]} in __init__.")
            if "submit" not in (tool_names := [tool.name for tool in environment.tools]):
                raise InputError(
                    f"Environment {name!r} must have a tool named 'submit', which ends the "
                    f"episode. Its tools are {tool_names}."
                )


def compute_max_scale() -> int:
    has_sysconf = hasattr(os, "sysconf")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if has_sysconf else 2**34
    return (memory // _MIN_BYTES_PER_UNIT).bit_length()


def _load_environment(name: str) -> type[Environment]:
    environment = load_plugin("environments", name)
    if not (
        isinstance(environment, type)
        and issubclass(environment, Environment)
        and isinstance(getattr(environment, "version", None), int)
        and hasattr(environment, "subcategory")
        and isinstance(getattr(environment, "summary", None), str | dict)
    ):
        raise InputError(
            f"Entry point {name!r} of cseval.environments must name a subclass of "
            "cseval.Environment with an integer version, a subcategory and a summary."
        )
    return environment


def _create_question(name: str, seed: int, scale: int, language: Language) -> Question:
    environment = _load_environment(name)
    area = SUBCATEGORIES.get(environment.subcategory)
    summary, family = environment.summary, f"{name}-{seed}-s{scale}"
    return Question(
        id=f"{family}-{language}",
        type="agent",
        language=language,
        category=area.parent if area else environment.subcategory,
        subcategory=environment.subcategory,
        question=summary if isinstance(summary, str) else summary.get(language, name),
        family=family,
        environment=EnvironmentSpec(name, environment.get_version(scale), seed, scale),
    )


def restore_episode(question: Question, messages: Sequence[Message]) -> Episode:
    """The episode after the tool calls in `messages`. The caller closes its environment."""
    episode = Episode(_create_environment(question))
    environment = episode.environment
    history = [(call, result) for call, result in pair_tool_calls(messages) if result]
    if episode.is_bundled:
        episode.replay_calls(history)
        return episode
    # Nothing else would show that a plug-in lacks a `mutates` or is not deterministic.
    has_same_prompt = not messages or any(environment.instructions in m.content for m in messages)
    if not (has_same_prompt and episode.verify_calls(history)):
        environment.close()
        raise InputError(
            f"Episode {question.id} gave different instructions or tool output when replayed. "
            f"{type(environment).__name__} must take all randomness from self.rng. After you "
            "change it, increment its version or choose another --out."
        )
    return episode


def _create_environment(question: Question) -> Environment:
    spec = question.environment
    assert spec
    if spec.path:
        from cseval.environments.incident import IncidentEnvironment

        return IncidentEnvironment(question)
    environment = _load_environment(spec.name)
    if (version := environment.get_version(spec.scale)) != spec.version:
        raise InputError(
            f"Episode {question.id} is from version {spec.version} of the environment "
            f"{spec.name}, but version {version} is installed. Start a new run."
        )
    return environment(spec.seed, spec.scale, question.language)
