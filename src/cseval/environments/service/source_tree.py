"""Modules under construction, with their names and imports."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

# fmt: off
NOUNS = (
    "orders", "invoices", "tickets", "reports", "accounts", "devices", "projects", "contacts",
    "shipments", "reviews", "coupons", "payments", "vendors", "courses", "bookings", "assets",
    "teams", "alerts", "surveys", "licenses", "refunds", "articles", "events", "contracts",
)
_VERBS = (
    "clean", "prepare", "sanitize", "normalize", "check", "format", "filter", "convert", "adapt",
    "coerce", "verify", "parse", "render", "secure",
)
_OBJECTS = (
    "text", "input", "field", "value", "label", "term", "entry", "token", "param", "string",
    "item", "key",
)
# fmt: on
_LIBRARY_IMPORTS = {
    r"\b(html|posixpath|re|shlex|unicodedata)\.\w+\(": "",
    r"(?<![.\w])(quote|unquote)\(": "urllib.parse",
    r"\b(db|files|http|ldap|records|response|session|shell|store|templates)\.\w+\(": "runtime",
}


@dataclass(eq=False)
class Module:
    name: str
    # A module imports only from lower layers, so that there is no import cycle.
    layer: int = 0
    blocks: list[str] = field(default_factory=list)
    # Statements that run after all of `blocks`.
    trailer: list[str] = field(default_factory=list)
    imports: dict[str, list[str]] = field(default_factory=dict)
    references: dict[tuple[str, str], str] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)

    @property
    def path(self) -> str:
        return self.name.replace(".", "/") + ".py"

    def add_function(self, name: str, body: str, parameters: str = "value") -> Symbol:
        self.blocks.append(render_function(name, body, parameters))
        return Symbol(self, name)

    def import_name(self, source: str, name: str, alias: str = "") -> str:
        if (source, name) not in self.references:
            local_name = reserve_name(self.names, alias or name)
            clause = name if local_name == name else f"{name} as {local_name}"
            self.imports.setdefault(source, []).append(clause)
            self.references[source, name] = local_name
        return self.references[source, name]

    def import_module(self, module: Module) -> str:
        package, _, name = module.name.rpartition(".")
        return self.import_name(package, name)

    def render_source(self) -> str:
        blocks = self.blocks + self.trailer
        body = "".join(f"\n{block}\n\n" if "\n" in block else f"{block}\n" for block in blocks)
        body = body.replace("\n\n\n", "\n\n").strip()
        imports = dict(self.imports)
        lines = []
        for pattern, source in _LIBRARY_IMPORTS.items():
            names = sorted(set(re.findall(pattern, body)))
            if not source:
                lines += [f"import {name}" for name in names]
            elif names:
                imports[source] = names
        # Sorted, so that the order of imports does not follow the order of generation.
        lines += [f"from {key} import {', '.join(sorted(imports[key]))}" for key in sorted(imports)]
        return ("\n".join(lines) + "\n\n" + body).lstrip() + "\n"


class Symbol(NamedTuple):
    module: Module
    name: str


class SourceTree:
    def __init__(self, rng: Random, scale: int) -> None:
        self.rng, self._scale = rng, scale
        self.modules: dict[str, Module] = {}
        self._module_names: set[str] = set()

    def create_module(self, package: str, name: str, layer: int = 0) -> Module:
        module = Module(f"{package}.{reserve_name(self._module_names, name)}", layer)
        self.modules[module.name] = module
        return module

    def create_name(self, module: Module) -> str:
        """A function name that says nothing about what the function does."""
        return reserve_name(module.names, f"{self.rng.choice(_VERBS)}_{self.rng.choice(_OBJECTS)}")

    def create_constant_name(self, module: Module) -> str:
        return reserve_name(module.names, self.create_name(Module("")).upper())

    def create_reference(self, module: Module, symbol: Symbol) -> str:
        """An expression for `symbol` in `module`, with the import that it needs."""
        if symbol.module is module:
            return symbol.name
        style = self.rng.random()
        if self._scale > 1 and style < 0.9:
            return f"{module.import_module(symbol.module)}.{symbol.name}"
        alias = self.create_name(Module("")) if self._scale > 1 and symbol.name.islower() else ""
        return module.import_name(symbol.module.name, symbol.name, alias)

    def render_calls(self, module: Module, functions: Sequence[Symbol], argument: str) -> str:
        for function in functions:
            argument = f"{self.create_reference(module, function)}({argument})"
        return argument

    def render_files(self) -> dict[str, str]:
        modules = sorted(self.modules.values(), key=lambda module: module.path)
        return {module.path: module.render_source() for module in modules if module.blocks}


def reserve_name(used_names: set[str], name: str) -> str:
    candidate, suffix = name, 1
    while candidate in used_names:
        suffix += 1
        candidate = f"{name}{suffix}"
    used_names.add(candidate)
    return candidate


def render_function(name: str, body: str, parameters: str = "value") -> str:
    return f"def {name}({parameters}):\n{textwrap.indent(body, '    ')}"
