"""What a service does at startup: it loads layered settings, and then installs plugins."""

from dataclasses import dataclass, field

from cseval.environments.service.source_tree import Module, SourceTree, reserve_name

# fmt: off
_FLAG_PREFIXES = ("strict", "legacy", "fast", "safe", "beta", "compat", "raw", "cached")
_FLAG_SUFFIXES = ("input", "output", "filters", "forms", "export", "search", "mode", "parser")
_PLUGIN_NAMES = (
    "mobile", "partner", "i18n", "billing", "hardening", "importer", "analytics", "migration",
    "kiosk", "gateway", "archive", "preview",
)
# fmt: on
_PROFILES = ("staging", "production", "onsite")
_SETTINGS_FUNCTIONS = """\
VALUES = {}

def load_profile(name):
    VALUES.update(DEFAULTS)
    VALUES.update(PROFILES[name])

def is_enabled(name):
    return bool(VALUES.get(name))"""
_ROUTER = """\
ROUTES = {}

def route(path):
    def register(handler):
        ROUTES[path] = handler
        return handler
    return register"""


@dataclass
class Plugin:
    module: Module
    is_installed: bool
    # The flag on which installation depends, if there is one.
    condition_flag: str | None
    statements: list[str] = field(default_factory=list)


class Startup:
    def __init__(self, tree: SourceTree, scale: int, route_count: int) -> None:
        self._tree, self._rng = tree, tree.rng
        self.main = tree.create_module("app", "main")
        self.router = tree.create_module("app", "router")
        self.router.blocks.append(_ROUTER)
        self._settings = tree.create_module("app", "settings")
        self._profile = self._rng.choice(_PROFILES)
        self._layers: dict[str, dict[str, object]] = {name: {} for name in ("", *_PROFILES)}
        self._flag_names: set[str] = set()
        # In the order of installation.
        self.plugins: list[Plugin] = []
        for _ in range(3 + route_count // 16 if scale >= 3 else 0):
            self._add_plugin()
        self._flags = [self._create_flag(True) for _ in range(route_count // 4 if scale > 1 else 0)]

    def create_condition(self, module: Module) -> tuple[str, bool]:
        """An expression over the settings, and its value once startup is complete."""
        text, value = self._create_term(module)
        if self.plugins and self._rng.random() < 0.3:
            other_text, other_value = self._create_term(module)
            if self._rng.random() < 0.5:
                return f"{text} and {other_text}", value and other_value
            return f"{text} or {other_text}", value or other_value
        return text, value

    def write_modules(self, route_modules: list[Module]) -> None:
        main = self.main
        for module in route_modules:
            main.import_module(module)
        statements = []
        if self._flags:
            defaults, *profiles = (_render_flags(layer) for layer in self._layers.values())
            entries = "".join(
                f'    "{name}": {flags},\n' for name, flags in zip(_PROFILES, profiles, strict=True)
            )
            self._settings.blocks += [
                f"DEFAULTS = {defaults}\nPROFILES = {{\n{entries}}}",
                _SETTINGS_FUNCTIONS,
            ]
            statements.append(
                f'{main.import_module(self._settings)}.load_profile("{self._profile}")'
            )
        for plugin in self.plugins:
            self._rng.shuffle(plugin.statements)
            plugin.module.add_function("install", "\n".join(plugin.statements) or "pass", "")
            call = f"{main.import_module(plugin.module)}.install()"
            if plugin.condition_flag:
                statements.append(f'if settings.is_enabled("{plugin.condition_flag}"):\n    {call}')
            elif plugin.is_installed:
                statements.append(call)
        if statements:
            main.blocks.append("\n".join(statements))
        routes = main.import_name(self.router.name, "ROUTES")
        main.add_function("handle_request", f"return {routes}[path](params)", "path, params")

    def sample_plugins(self, max_count: int) -> list[Plugin]:
        """Distinct plugins, in the order of installation."""
        count = min(len(self.plugins), self._rng.randint(1, max_count))
        return [self.plugins[i] for i in sorted(self._rng.sample(range(len(self.plugins)), count))]

    def _add_plugin(self) -> None:
        module = self._tree.create_module("app.plugins", self._rng.choice(_PLUGIN_NAMES))
        module.names.add("install")
        if self._rng.random() < 0.5:
            flag, is_installed = self._create_flag(False)
            self.plugins.append(Plugin(module, is_installed, flag))
        else:
            self.plugins.append(Plugin(module, self._rng.random() < 0.8, None))

    def _create_flag(self, is_mutable: bool) -> tuple[str, bool]:
        rng = self._rng
        name = f"{rng.choice(_FLAG_PREFIXES)}_{rng.choice(_FLAG_SUFFIXES)}"
        name = reserve_name(self._flag_names, name)
        for profile, layer in self._layers.items():
            if not profile or rng.random() < 0.4:
                layer[name] = rng.choice((True, True, False, False, False, 0, "false"))
        value = self._layers[self._profile].get(name, self._layers[""][name])
        for plugin in self.sample_plugins(2) if is_mutable and rng.random() < 0.6 else ():
            assigned = rng.random() < 0.5
            settings = plugin.module.import_module(self._settings)
            plugin.statements.append(f'{settings}.VALUES["{name}"] = {assigned}')
            value = assigned if plugin.is_installed else value
        return name, bool(value)

    def _create_term(self, module: Module) -> tuple[str, bool]:
        name, value = self._rng.choice(self._flags)
        text = f'{module.import_module(self._settings)}.is_enabled("{name}")'
        return (f"not {text}", not value) if self._rng.random() < 0.3 else (text, value)


def _render_flags(flags: dict[str, object]) -> str:
    return repr(dict(sorted(flags.items()))).replace("'", '"')
