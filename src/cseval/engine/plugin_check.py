"""Load every entry point as a run would, to find those that fail."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import EntryPoint
from typing import get_args

from msgspec import Struct

from cseval.environments.catalog import check_environments, create_agent_questions
from cseval.errors import InputError
from cseval.generators import generate
from cseval.generators.build import DIFFICULTIES
from cseval.generators.registry import load_entry_point
from cseval.scorers.protocol import ScorerChain
from cseval.tasks.task import Task
from cseval.utils.plugins import Group, list_entry_points, list_plugins, load_plugin
from cseval.utils.validation import describe_exception


class Plugin(Struct):
    group: Group
    name: str
    package: str | None
    version: str | None
    entry_point: str
    error: str | None


def check_plugins() -> list[Plugin]:
    plugins = []
    for group in get_args(Group):
        for entry in list_entry_points(group):
            try:
                names, error = _load_names(group, entry), None
            except InputError as cause:
                names, error = [entry.name], str(cause)
            package, version = (entry.dist.name, entry.dist.version) if entry.dist else (None, None)
            plugins += [Plugin(group, name, package, version, entry.value, error) for name in names]
    return plugins


def _load_names(group: Group, entry: EntryPoint) -> list[str]:
    """The names that `entry` makes available. One of cseval.generators can have several."""
    if (selected := list_plugins(group)[entry.name]).value != entry.value:
        raise InputError(
            f"Entry point {entry.name!r} of {entry.group} is ignored, since {selected.value} has "
            f"the same name. Rename or uninstall {entry.value}."
        )
    if group == "generators":
        names = [generator.name for generator in load_entry_point(entry.name)]
        if names and not entry.module.startswith("cseval."):
            # It also rejects a name that another entry point has too.
            with _convert_exceptions(f"Entry point {entry.name!r}"):
                generate(0, len(DIFFICULTIES), names)
        return names
    if group == "environments":
        questions = create_agent_questions(0, [entry.name])
        # A built-in one may need an extra that is not installed.
        if not entry.module.startswith("cseval."):
            with _convert_exceptions(f"Environment {entry.name!r}"):
                check_environments(questions)
    elif group == "tasks":
        ScorerChain(load_plugin(group, entry.name, Task).scorers)  # rejects an unknown scorer
    else:
        load_plugin(group, entry.name, Callable)
    return [entry.name]


@contextmanager
def _convert_exceptions(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{subject} raised {describe_exception(error)}.") from error
