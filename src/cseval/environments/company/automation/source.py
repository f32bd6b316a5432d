"""Writes the Python source of one module from the productions in grammar.toml."""

import json
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from random import Random
from typing import NamedTuple

import msgspec

_PLACEHOLDER = re.compile(r"(^ +)?<([a-z]+)((?:\+[ab])*)>", re.MULTILINE)
_STANDARD_MODULES = ("argparse", "contextlib", "json", "os", "shutil")
_CONSTANTS = ("table", "overrides", "order")


class Function(NamedTuple):
    module: str
    name: str
    # "action" changes files, and "selector" returns a slot.
    kind: str
    parameters: tuple[str, ...]
    # The default of the last parameter.
    default: str


class Vocabulary:
    """The slots of an episode, and its unique identifiers."""

    def __init__(self, rng: Random, slots: list[str]) -> None:
        self.rng, self.slots = rng, slots
        self._identifiers: set[str] = set()

    def create_identifier(self) -> str:
        """Alternating consonants and vowels spell no keyword, and no name in the grammar."""
        identifier = ""
        while len(identifier) < 4 or identifier in self._identifiers:
            identifier += self.rng.choice("bdfgklmnprstvz") + self.rng.choice("aeiou")
        self._identifiers.add(identifier)
        return identifier


class ModuleWriter:
    """Collects the imports, constants and settings that a module's functions use."""

    def __init__(self, vocabulary: Vocabulary, callees: Sequence[Function]) -> None:
        self._vocabulary, self._rng, self._slots = vocabulary, vocabulary.rng, vocabulary.slots
        self._callees = callees
        self._imports: set[str] = set()
        # The name and the value of each kind of constant.
        self._constants: dict[str, tuple[str, str]] = {}
        self.settings: dict[str, str] = {}
        # Source by function name.
        self._functions: dict[str, str] = {}

    def define_function(self, function: Function) -> None:
        """Replaces an earlier definition of `function`."""
        kind = "block" if function.kind == "action" else "result"
        self.add_function(
            function.name,
            f'{", ".join(function.parameters)}="{function.default}"',
            self.expand_production(kind, function.parameters, 2),
        )

    def add_function(self, name: str, parameters: str, body: str) -> None:
        self._functions[name] = f"def {name}({parameters}):\n{body}".replace("\n", "\n    ")

    def render_source(self) -> str:
        constants = [" = ".join(constant) for constant in self._constants.values()]
        if self.settings:
            constants.append(
                'with open(__file__.removesuffix(".py") + ".json") as settings_file:\n'
                "    SETTINGS = json.load(settings_file)"
            )
        body = "\n\n".join(filter(None, ("\n".join(constants), *self._functions.values())))
        imports = [f"import {name}" for name in _STANDARD_MODULES if f"{name}." in body]
        return "\n".join((*imports, *sorted(self._imports), "", body, ""))

    def expand_production(self, kind: str, scope: Sequence[str], depth: int, **names: str) -> str:
        """`depth` bounds the nesting of recursive productions. `names` fixes placeholders."""
        rng, grammar = self._rng, _load_grammar()
        if kind in ("action", "selector") and self._callees:
            return self._write_call(kind, scope, depth)
        is_recursive = depth > 0 and kind in grammar["recursive"]
        production = rng.choice(grammar["recursive" if is_recursive else "terminal"][kind])
        if "x" not in names:
            names["x"] = rng.choice(scope[-3:])
        names["y"] = rng.choice([name for name in scope[-3:] if name != names["x"]])

        def get_name(key: str) -> str:
            if key not in names:
                names[key] = self._vocabulary.create_identifier()
            return names[key]

        def expand_placeholder(match: re.Match[str]) -> str:
            indent, key, variables = match[1] or "", match[2], match[3].split("+")[1:]
            if key in names or key in ("a", "b"):
                text = get_name(key)
            elif key in grammar["terminal"]:
                added = [get_name(variable) for variable in variables]
                bindings = {"x": added[0]} if added else {}
                text = self.expand_production(key, [*scope, *added], depth - 1, **bindings)
            else:
                text = self._write_value(key)
            return indent + text.replace("\n", "\n" + indent)

        return _PLACEHOLDER.sub(expand_placeholder, production.replace(r"\n", "\n"))

    def _write_value(self, kind: str) -> str:
        rng = self._rng
        if kind in _CONSTANTS:
            if kind not in self._constants:
                self._constants[kind] = self._create_constant(kind)
            return self._constants[kind][0]
        if kind == "setting":
            key = self._vocabulary.create_identifier()
            self.settings[key] = rng.choice(self._slots)
            return f'SETTINGS["{key}"]'
        if kind == "literal":
            return f'"{rng.choice(self._slots)}"'
        choices = {"letter": "aen", "index": "01", "offset": "12", "end": ("0", "-1")}
        return rng.choice(choices[kind])

    def _create_constant(self, kind: str) -> tuple[str, str]:
        keys, values = (self._rng.sample(self._slots, len(self._slots)) for _ in range(2))
        pairs = list(zip(keys, values, strict=True))
        value = {"table": dict(pairs), "overrides": dict(pairs[:3]), "order": keys}[kind]
        return self._vocabulary.create_identifier().upper(), json.dumps(value)

    def _write_call(self, kind: str, scope: Sequence[str], depth: int) -> str:
        rng = self._rng
        function = rng.choice([callee for callee in self._callees if callee.kind == kind])
        arguments = rng.sample(scope[-3:], rng.randint(2, 3))
        if rng.random() < 0.5:
            arguments[rng.randrange(2)] = self.expand_production("slot", scope, depth)
        keyword_count = rng.choice((0, 0, 1, 2))
        for index in range(len(arguments) - keyword_count, len(arguments)):
            arguments[index] = f"{function.parameters[index]}={arguments[index]}"
        if keyword_count == 2:
            arguments[-2:] = arguments[-1], arguments[-2]
        return f"{self._import_function(function)}({', '.join(arguments)})"

    def _import_function(self, function: Function) -> str:
        module, name = function.module, function.name
        alias = self._vocabulary.create_identifier()
        statement, reference = self._rng.choice(
            (
                (f"import {module}", f"{module}.{name}"),
                (f"from {module} import {name}", name),
                (f"from {module} import {name} as {alias}", alias),
            )
        )
        self._imports.add(statement)
        return reference


@cache
def _load_grammar() -> dict[str, dict[str, list[str]]]:
    content = (files(__package__) / "grammar.toml").read_bytes()
    return msgspec.toml.decode(content, type=dict[str, dict[str, list[str]]])
