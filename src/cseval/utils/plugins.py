"""Lookup of providers, tasks, scorers, generators and environments by entry point."""

from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any, Literal

from cseval.errors import InputError

Group = Literal["providers", "tasks", "scorers", "generators", "environments"]


@cache
def _scan_entry_points() -> EntryPoints:
    return EntryPoints(entry for entry in entry_points() if entry.group.startswith("cseval."))


def _is_bundled(entry: EntryPoint) -> bool:
    return entry.value.startswith("cseval.")


def list_entry_points(group: Group) -> list[EntryPoint]:
    """The built-in ones come first. A name may be repeated."""
    found = _scan_entry_points().select(group=f"cseval.{group}")
    return sorted(found, key=lambda entry: not _is_bundled(entry))


def list_plugins(group: Group) -> dict[str, EntryPoint]:
    """The entry points of `group` by name. No other package can replace a built-in one."""
    plugins: dict[str, EntryPoint] = {}
    for entry in list_entry_points(group):
        plugins.setdefault(entry.name, entry)
    return plugins


def load_plugin(group: Group, name: str, expected_type: Any = object) -> Any:
    """Import one entry point, so that a broken plug-in affects only the commands that use it."""
    plugins = list_plugins(group)
    if name not in plugins:
        raise InputError(f"{name!r} is not one of the installed {group}: {', '.join(plugins)}.")
    entry = plugins[name]
    if not _is_bundled(entry):
        _reject_duplicates(entry)
    try:
        plugin = entry.load()
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Cannot load {name!r} of cseval.{group} from {entry.value}: {error!r}. "
            "Repair or uninstall its package."
        ) from error
    if not isinstance(plugin, expected_type):
        raise InputError(
            f"Entry point {name!r} of cseval.{group} must name a {expected_type.__name__}, but "
            f"{entry.value} has the type {type(plugin).__name__}."
        )
    return plugin


def _reject_duplicates(entry: EntryPoint) -> None:
    """Otherwise the order of sys.path would decide which of them gives the score."""
    matches = _scan_entry_points().select(group=entry.group, name=entry.name)
    if len(values := sorted({match.value for match in matches})) > 1:
        raise InputError(
            f"Duplicate entry point {entry.name!r} in {entry.group}: {', '.join(values)}. "
            "Rename or uninstall the duplicate."
        )
