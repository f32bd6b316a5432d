"""Input policies: global rankings of sanitizer variants, which extensions reorder at startup.

Every statement reads state that earlier ones wrote, so no ranking can be resolved in isolation.
Routes pin revisions from the whole load order, so a late error costs less than an early one.
"""

import textwrap
from types import SimpleNamespace
from typing import Any

from cseval.environments.service.source_tree import (
    NOUNS,
    Module,
    SourceTree,
    Symbol,
    render_function,
)

MIN_POLICY_SCALE = 3
# fmt: off
_EXTENSION_NAMES = (
    "sso", "quotas", "tenancy", "webhooks", "retention", "branding", "payroll", "catalog",
    "consent", "exports", "fraud", "locale", "mailer", "offline", "privacy", "reseller",
)
# fmt: on
_VARIANTS = ("strict", "legacy", "fast", "compat", "vendor", "beta", "basic")
_STATEMENTS_PER_EXTENSION = {3: 2, 4: 6}
_MAX_STATEMENTS_PER_EXTENSION = 12
_POLICY_FUNCTIONS = """\
REVISIONS = {}
LISTENERS = {}
NOTIFYING = []

def get(name, index):
    return RANKINGS[name][index]

def rank(name, variant):
    return RANKINGS[name].index(variant)

def subscribe(name, listener):
    LISTENERS[name] = listener

def update(name, ranking):
    previous = get(name, 0)
    RANKINGS[name] = ranking
    if ranking[0] != previous and name in LISTENERS and not NOTIFYING:
        NOTIFYING.append(name)
        LISTENERS[name](previous)
        NOTIFYING.pop()

def move(name, variant, index):
    others = [item for item in RANKINGS[name] if item != variant]
    update(name, others[:index] + [variant] + others[index:])

def swap(name, first, second):
    replacements = {first: second, second: first}
    update(name, [replacements.get(item, item) for item in RANKINGS[name]])

def rotate(name, count):
    update(name, RANKINGS[name][count:] + RANKINGS[name][:count])

def promote(name, variants):
    ranking = RANKINGS[name]
    promoted = [item for item in ranking if item in variants]
    update(name, promoted + [item for item in ranking if item not in variants])

def load_extension(extensions, name):
    if name not in REVISIONS:
        priority, requirements, configure = extensions[name]
        for requirement in requirements:
            load_extension(extensions, requirement)
        configure()
        REVISIONS[name] = dict(RANKINGS)

def load_extensions(extensions):
    for name in sorted(extensions, key=lambda name: extensions[name][0]):
        load_extension(extensions, name)

def select(revision, name, **functions):
    for variant in REVISIONS.get(revision, RANKINGS)[name]:
        if variant in functions:
            return functions[variant]"""


def remove_extensions(files: dict[str, str]) -> dict[str, str]:
    """A copy of `files` in which every policy keeps its initial ranking."""
    remaining = {
        path: text for path, text in files.items() if not path.startswith("app/extensions/")
    }
    return remaining | {"app/extensions/manifest.py": "EXTENSIONS = {}\n"}


class Policies:
    def __init__(self, tree: SourceTree, scale: int, main: Module) -> None:
        self._tree, self._rng, self._scale = tree, tree.rng, scale
        rng = self._rng
        self._names = rng.sample(NOUNS, min(scale + 1, len(NOUNS)))
        self._variants = _VARIANTS[: scale + 1]
        self._module = tree.create_module("app", "policy")
        rankings = "".join(
            f"    {name!r}: {rng.sample(self._variants, len(self._variants))},\n"
            for name in self._names
        )
        self._module.blocks += [f"RANKINGS = {{\n{rankings}}}".replace("'", '"'), _POLICY_FUNCTIONS]
        # The ground truth comes from running this module's templates, never an agent's code.
        namespace: dict[str, Any] = {}
        exec(self._module.render_source(), namespace)
        self._policy = SimpleNamespace(**namespace)
        self._policy.load_extensions(self._write_extensions(main))
        self._revisions = list(self._policy.REVISIONS)

    def render_selection(self, module: Module, live: Symbol, decoy: Symbol) -> str:
        """An expression that offers both functions, and evaluates to `live` after startup."""
        rng = self._rng
        revision, name = rng.choice(self._revisions), rng.choice(self._names)
        variants = sorted(
            rng.sample(self._variants, 2), key=self._policy.REVISIONS[revision][name].index
        )
        keywords = ", ".join(
            f"{variant}={self._tree.create_reference(module, function)}"
            for variant, function in sorted(zip(variants, (live, decoy), strict=True))
        )
        return f'{module.import_module(self._module)}.select("{revision}", "{name}", {keywords})'

    def _write_extensions(self, main: Module) -> dict[str, Any]:
        rng = self._rng
        manifest = self._tree.create_module("app.extensions", "manifest")
        extensions: dict[str, Any] = {}
        entries = []
        count = 2 ** (self._scale - 1)
        for priority in rng.sample(range(1, 10 * count), count):
            module = self._tree.create_module("app.extensions", rng.choice(_EXTENSION_NAMES))
            module.import_module(self._module)
            self._write_configure_function(module)
            namespace: dict[str, Any] = {"policy": self._policy}
            exec("\n".join(module.blocks), namespace)
            requirements = rng.sample(list(extensions), min(len(extensions), rng.randint(0, 2)))
            name = manifest.import_module(module)
            extensions[name] = (priority, requirements, namespace["configure"])
            entries.append(f"    {name!r}: ({priority}, {requirements}, {name}.configure),\n")
        manifest.blocks.append(f"EXTENSIONS = {{\n{''.join(sorted(entries))}}}".replace("'", '"'))
        extensions_name = main.import_name(manifest.name, "EXTENSIONS")
        main.blocks.append(f"{main.import_module(self._module)}.load_extensions({extensions_name})")
        return extensions

    def _write_configure_function(self, module: Module) -> None:
        rng = self._rng
        count = _STATEMENTS_PER_EXTENSION.get(self._scale, _MAX_STATEMENTS_PER_EXTENSION)
        statements = [self._render_statement() for _ in range(count)]
        if self._scale > MIN_POLICY_SCALE and rng.random() < 0.6:
            body = self._render_update(variant="previous")
            module.blocks.append(render_function("on_change", body, "previous"))
            subscription = f"policy.subscribe({self._render_name()}, on_change)"
            statements.insert(rng.randrange(count), subscription)
        module.add_function("configure", "\n".join(statements), "")

    def _render_statement(self) -> str:
        rng = self._rng
        kind = rng.random()
        if kind < 0.3:
            return self._render_update()
        if kind < 0.65:
            first, second = self._render_update(), self._render_update()
            return f"if {self._render_condition()}:\n    {first}\nelse:\n    {second}"
        body = self._render_update(name="name")
        if kind < 0.8:
            body = f"if {self._render_condition('name')}:\n    {body}"
        count = rng.randrange(2, len(self._names))
        names = ", ".join(f'"{name}"' for name in rng.sample(self._names, count))
        return f"for name in ({names}):\n{textwrap.indent(body, '    ')}"

    def _render_condition(self, name: str = "") -> str:
        first, second = self._rng.sample(self._variants, 2)
        left = f'policy.rank({name or self._render_name()}, "{first}")'
        return f'{left} < policy.rank({self._render_name()}, "{second}")'

    def _render_update(self, name: str = "", variant: str = "") -> str:
        rng = self._rng
        name = name or self._render_name()
        # A swap preserves the differences between two rankings, whereas the others can erase them.
        operation = rng.choice(("swap", "swap", "move", "promote", "swap" if variant else "rotate"))
        literal = f'"{rng.choice(self._variants)}"'
        index = rng.randrange(len(self._variants))
        variant = variant or f"policy.get({self._render_name()}, {index})"
        rank = f"policy.rank({self._render_name()}, {literal})"
        arguments = {
            "move": f"{variant}, {rank}",
            "swap": f"{variant}, {literal}",
            "promote": f"[{variant}, policy.get({self._render_name()}, -1)]",
            "rotate": rank,
        }
        return f"policy.{operation}({name}, {arguments[operation]})"

    def _render_name(self) -> str:
        return f'"{self._rng.choice(self._names)}"'
