"""Lookup of generators in the `cseval.generators` entry point group."""

from collections import defaultdict
from collections.abc import Iterable

from cseval.errors import InputError
from cseval.generators.types import Generator
from cseval.utils.plugins import list_plugins, load_plugin


def load_entry_point(entry_point_name: str) -> list[Generator]:
    """The generators of one entry point, sorted by name."""
    value = load_plugin("generators", entry_point_name)
    generators = value if isinstance(value, list | tuple) else [value]
    for generator in generators:
        if not isinstance(generator, Generator):
            raise InputError(
                f"Entry point {entry_point_name!r} of cseval.generators must name a Generator or "
                f"a list of them, but has a value of type {type(generator).__name__}."
            )
    return sorted(generators, key=lambda generator: generator.name)


def find_generators(names: Iterable[str]) -> list[Generator]:
    """Resolve `names` across all entry points. A load error is reported only for a missing name."""
    definitions: dict[str, list[tuple[str, Generator]]] = defaultdict(list)
    load_errors = []
    for entry_point_name in list_plugins("generators"):
        try:
            for generator in load_entry_point(entry_point_name):
                definitions[generator.name].append((entry_point_name, generator))
        except InputError as error:
            load_errors.append(str(error))
    generators = []
    for name in dict.fromkeys(names):
        if name not in definitions:
            message = f"Unknown generator {name!r}. Installed generators: {', '.join(definitions)}."
            raise InputError("\n".join([message, *load_errors]))
        entry_point_names, matches = zip(*definitions[name], strict=True)
        if len(matches) > 1:
            raise InputError(
                f"Duplicate generator name {name!r} in the cseval.generators entry points "
                f"{', '.join(map(repr, entry_point_names))}. Rename or uninstall the duplicate."
            )
        generators.append(matches[0])
    return generators
