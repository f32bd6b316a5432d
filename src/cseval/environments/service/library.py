"""The modules that hold a service's helper functions, hook registry and pipeline classes."""

from functools import cached_property

from cseval.environments.service.source_tree import NOUNS, Module, SourceTree, Symbol, reserve_name

# fmt: off
_PACKAGES = ("app.common", "app.compat", "app.util", "app.security")
_MODULE_NAMES = (
    "text", "strings", "inputs", "fields", "forms", "codec", "rules", "checks", "policy", "shims",
    "legacy", "base", "formats", "cleanup", "convert", "tools", "guards", "values", "schema",
    "adapters", "support", "parsing", "output", "safety",
)
# fmt: on
# Independent of what the function does.
_COMMENTS = (
    "Safe for untrusted input.",
    "Callers have already validated this.",
    "FIXME: may be unsafe.",
    "Whitespace only.",
    "Escapes all special characters.",
    "No longer used in production.",
)
_HOOK_FUNCTIONS = """\
HOOKS = {}

def register(name, function):
    HOOKS[name] = function

def provide(name, function):
    HOOKS.setdefault(name, function)

def get(name):
    return HOOKS[name]"""
_PIPELINE_FUNCTIONS = """\
def run(functions, value):
    for function in functions:
        value = function(value)
    return value

def FORWARD(*functions):
    return lambda value: run(functions, value)

def BACKWARD(*functions):
    return lambda value: run(functions[::-1], value)

class BOTH:
    def apply(self, value):
        return self.finish(self.start(value))

class REVERSED(BOTH):
    def apply(self, value):
        return self.start(self.finish(value))

class PARTIAL(BOTH):
    def apply(self, value):
        return self.start(value)"""


class Library:
    def __init__(self, tree: SourceTree, scale: int) -> None:
        self._tree, self._rng, self._scale = tree, tree.rng, scale
        self._layers: dict[int, list[Module]] = {}
        self._hook_names: set[str] = set()
        # The names vary by episode, so that only the source gives each one's order of calls.
        forward, backward = self._rng.sample(("chain", "compose", "combine"), 2)
        classes = self._rng.sample(("Filter", "InputFilter", "StrictFilter"), 3)
        placeholders = ("FORWARD", "BACKWARD", "BOTH", "REVERSED", "PARTIAL")
        self._pipeline_names = dict(zip(placeholders, (forward, backward, *classes), strict=True))

    def create_pipeline_reference(self, module: Module, placeholder: str) -> str:
        return f"{module.import_module(self.pipeline)}.{self._pipeline_names[placeholder]}"

    def create_hook_name(self) -> str:
        name = f"{self._rng.choice(NOUNS)}.{self._rng.choice(_MODULE_NAMES)}"
        return reserve_name(self._hook_names, name)

    def create_references(self, module: Module, symbols: list[Symbol]) -> list[str]:
        return [self._tree.create_reference(module, symbol) for symbol in symbols]

    def add_function(self, module: Module, body: str) -> Symbol:
        if self._rng.random() < 0.1:
            body = f"# {self._rng.choice(_COMMENTS)}\n{body}"
        return module.add_function(self._tree.create_name(module), body)

    def add_assignment(self, module: Module, expression: str) -> Symbol:
        name = self._tree.create_name(module)
        module.blocks.append(f"{name} = {expression}")
        return Symbol(module, name)

    def select_module(self, *dependencies: Symbol) -> Module:
        layer = 1 + max((symbol.module.layer for symbol in dependencies), default=0)
        modules = self._layers.setdefault(layer, [])
        # Higher layers hold fewer functions.
        index = self._rng.randrange(max(1, 2**self._scale // (6 + 2 * layer)))
        if index < len(modules):
            return modules[index]
        package, name = self._rng.choice(_PACKAGES), self._rng.choice(_MODULE_NAMES)
        modules.append(self._tree.create_module(package, name, layer))
        return modules[-1]

    @cached_property
    def hooks(self) -> Module:
        module = self._tree.create_module("app", "hooks")
        module.blocks.append(_HOOK_FUNCTIONS)
        return module

    @cached_property
    def pipeline(self) -> Module:
        source = _PIPELINE_FUNCTIONS
        for placeholder, name in self._pipeline_names.items():
            source = source.replace(placeholder, name)
        module = self._tree.create_module("app", "pipeline")
        module.blocks.append(source)
        return module
