"""Loads the scenarios from the TOML files, and draws their steps.

A step is "ROLE CHANNEL TEXT", and "; " separates steps within one string. ROLE is a writer (`first`
or `second`), `system` for automation, or `run` for the execution. The channels, and placeholders
such as <script>, are in runner.py. <0>, <1> and so on are the arguments that a draw chooses.
"""

import re
from abc import abstractmethod
from functools import cache
from importlib.resources import files
from random import Random
from typing import Any, override

import msgspec

from cseval.environments.company.model import Platform

# The role, the channel, and the text as a `str.format` template.
type Step = list[str]
# Steps, and their effect as "DESTINATION=SOURCE" assignments.
type Operation = tuple[str, str]

WRITERS = ("first", "second")
# The platforms from which a writer can reach the resources in each file of cases.
_DEFAULT_SOURCES: dict[Platform, tuple[Platform, ...]] = {
    "linux": ("windows", "linux"),
    "windows": ("windows", "aws"),
    "aws": ("windows", "linux", "aws"),
}


class Scenario(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # The lowest scale at which the scenario occurs.
    scale: int
    sources: tuple[Platform, ...]
    destination: Platform
    # The prefix of <name>.
    prefix: str = ""
    weight: int = 1

    @abstractmethod
    def draw_steps(self, rng: Random) -> tuple[list[Step], str]:
        """The steps, and the writer whose code runs."""


class CaseScenario(Scenario, frozen=True):
    """Fixed steps, with the lists of arguments for which each writer's code runs."""

    steps: tuple[str, ...]
    first_wins: tuple[tuple[str, ...], ...]
    second_wins: tuple[tuple[str, ...], ...]
    # Whether the first two steps can be swapped without changing the winner.
    is_unordered: bool = False

    @override
    def draw_steps(self, rng: Random) -> tuple[list[Step], str]:
        winner = rng.choice(WRITERS)
        arguments = rng.choice(self.first_wins if winner == "first" else self.second_wins)
        steps = list(_parse_steps("; ".join(self.steps), arguments))
        if self.is_unordered and rng.random() < 0.5:
            steps[:2] = steps[1], steps[0]
        return steps, winner


class HistoryScenario(Scenario, frozen=True, kw_only=True):
    """Random operations, with too many sequences to list. `run` assigns the winner to `result`.

    <0> and <1> are two of `locations`, and <2> is a writer. An operation is drawn only if each
    of its sources has content, so "a=a" requires that a exists.
    """

    setup: tuple[Operation, ...]
    operations: tuple[Operation, ...]
    run: Operation
    locations: tuple[str, ...] = ("", "")
    weight: int = 3

    @override
    def draw_steps(self, rng: Random) -> tuple[list[Step], str]:
        steps: list[Step] = []
        contents = {writer: writer for writer in WRITERS}

        def try_operation(operation: Operation) -> bool:
            arguments = (*rng.sample(self.locations, 2), rng.choice(WRITERS))
            effect = _substitute_arguments(operation[1], arguments)
            assignments = [assignment.split("=") for assignment in effect.split()]
            if any(source not in contents for _, source in assignments):
                return False
            contents.update({destination: contents[source] for destination, source in assignments})
            steps.extend(_parse_steps(operation[0], arguments))
            return True

        for operation in self.setup:
            try_operation(operation)
        min_step_count = len(steps) + rng.randint(3, 7)
        while len(steps) < min_step_count or not try_operation(self.run):
            try_operation(rng.choice(self.operations))
        return steps, contents["result"]


@cache
def load_scenarios() -> dict[str, Scenario]:
    cases = {
        name: msgspec.convert({"sources": sources, "destination": platform} | fields, CaseScenario)
        for platform, sources in _DEFAULT_SOURCES.items()
        for name, fields in _read_tables(platform).items()
    }
    return {**cases, **msgspec.convert(_read_tables("histories"), dict[str, HistoryScenario])}


@cache
def select_scenarios(scale: int, source: Platform) -> list[Scenario]:
    """Each scenario occurs `weight` times."""
    return [
        scenario
        for scenario in load_scenarios().values()
        if scenario.scale <= scale and source in scenario.sources
        for _ in range(scenario.weight)
    ]


def _read_tables(stem: str) -> dict[str, Any]:
    return msgspec.toml.decode(
        (files(__package__) / f"{stem}.toml").read_bytes(), type=dict[str, Any]
    )


@cache
def _substitute_arguments(text: str, arguments: tuple[str, ...]) -> str:
    return re.sub(r"<(\d)>", lambda match: arguments[int(match[1])], text)


@cache
def _parse_steps(text: str, arguments: tuple[str, ...]) -> tuple[Step, ...]:
    text = _substitute_arguments(text, arguments).replace("{", "{{").replace("}", "}}")
    steps = re.sub(r"<(\w+)>", r"{\1}", text).split("; ")
    return tuple(step.split(" ", 2) for step in steps if step)
