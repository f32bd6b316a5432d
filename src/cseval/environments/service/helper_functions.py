"""Writes a sequence of steps as helper functions, behind layers of indirection."""

from collections.abc import Callable

from cseval.environments.service.contexts import Context
from cseval.environments.service.flows import FlowSampler
from cseval.environments.service.library import Library
from cseval.environments.service.source_tree import (
    NOUNS,
    Module,
    SourceTree,
    Symbol,
    reserve_name,
)
from cseval.environments.service.startup import Startup
from cseval.environments.service.transforms import Step, Steps


class HelperWriter:
    def __init__(
        self, tree: SourceTree, startup: Startup, sampler: FlowSampler, scale: int
    ) -> None:
        self._tree, self._rng, self._startup = tree, tree.rng, startup
        self._sampler, self._scale = sampler, scale
        self._library = Library(tree, scale)
        self._definitions: dict[Step, Symbol] = {}
        self._wrappers: dict[Steps, list[Symbol]] = {}
        self._wrappers_by_weakness: dict[str, list[Symbol]] = {}
        by_min_scale: list[tuple[int, Callable[[Context, Steps, int], Symbol]]] = [
            (2, self._write_composition),
            (2, self._write_branch),
            (2, self._write_rebinding),
            (3, self._write_table),
            (3, self._write_hook),
            (4, self._write_hook),
            (4, self._write_shared_list),
            (4, self._write_shared_list),
            (4, self._write_subclass),
        ]
        self._writers = [writer for min_scale, writer in by_min_scale if scale >= min_scale]

    def write_steps(self, context: Context, steps: Steps, depth: int) -> list[Symbol]:
        """Functions that perform `steps` when called in order."""
        if depth == 0 or not steps:
            return [self._write_step(step) for step in steps]
        return [self._write_function(context, steps, depth)]

    def _write_function(self, context: Context, steps: Steps, depth: int) -> Symbol:
        existing = self._wrappers.setdefault(steps, [])
        if existing and self._rng.random() < 0.9:
            return self._rng.choice(existing)
        if depth > 0:
            symbol = self._rng.choice(self._writers)(context, steps, depth - 1)
        elif len(steps) == 1:
            return self._write_step(steps[0])
        else:
            symbol = self._write_composition(context, steps, 0)
        existing.append(symbol)
        self._wrappers_by_weakness.setdefault(context.weakness, []).append(symbol)
        return symbol

    def _write_step(self, step: Step) -> Symbol:
        if step in self._definitions:
            return self._definitions[step]
        if step.mode == "apply":
            module = self._library.select_module()
            is_opaque = self._scale >= 3 and self._rng.random() < 0.5
            name = step.transform.name
            name = self._tree.create_name(module) if is_opaque else reserve_name(module.names, name)
            symbol = module.add_function(name, step.transform.body)
        else:
            inner = self._write_step(Step(step.transform))
            module = self._library.select_module(inner)
            call = self._tree.render_calls(module, [inner], "value")
            if step.mode == "suppress":
                call = f"try:\n    value = {call}\nexcept ValueError:\n    pass"
            symbol = self._library.add_function(module, f"{call}\nreturn value")
        self._definitions[step] = symbol
        return symbol

    def _write_decoy(self, context: Context, steps: Steps, depth: int) -> Symbol:
        """A function for a position that never runs: one that other flows use, or a near miss."""
        existing = self._wrappers_by_weakness.get(context.weakness)
        if existing and self._rng.random() < (0.85 if depth or len(steps) > 1 else 0.2):
            return self._rng.choice(existing)
        index = self._rng.randrange(len(steps))
        role = self._rng.choice(("guard", "decoder", "normalizer"))
        changed = (*steps[:index], self._sampler.sample_step(context, role), *steps[index + 1 :])
        return self._write_function(context, changed, 0)

    def _write_parts(self, context: Context, steps: Steps, depth: int) -> list[Symbol]:
        """One function for a single step, and otherwise two that divide `steps`."""
        index = self._rng.randint(1, max(1, len(steps) - 1))
        parts = [part for part in (steps[:index], steps[index:]) if part]
        return [self._write_function(context, part, depth) for part in parts]

    def _write_alternatives(
        self, context: Context, steps: Steps, depth: int
    ) -> tuple[Module, str, str]:
        live = self._write_function(context, steps, depth)
        decoy = self._write_decoy(context, steps, depth)
        module = self._library.select_module(live, decoy)
        live_name, decoy_name = self._library.create_references(module, [live, decoy])
        return module, live_name, decoy_name

    def _write_composition(self, context: Context, steps: Steps, depth: int) -> Symbol:
        parts = self._write_parts(context, steps, depth)
        module = self._library.select_module(*parts)
        if len(parts) == 1:
            return self._library.add_assignment(
                module, self._tree.create_reference(module, parts[0])
            )
        if self._scale < 3 or self._rng.random() < 0.3:
            call = self._tree.render_calls(module, parts, "value")
            return self._library.add_function(module, f"return {call}")
        direction = self._rng.choice(("FORWARD", "BACKWARD"))
        names = self._library.create_references(
            module, parts if direction == "FORWARD" else parts[::-1]
        )
        function = self._library.create_pipeline_reference(module, direction)
        return self._library.add_assignment(module, f"{function}({', '.join(names)})")

    def _write_branch(self, context: Context, steps: Steps, depth: int) -> Symbol:
        module, live, decoy = self._write_alternatives(context, steps, depth)
        condition, is_true = self._startup.create_condition(module)
        first, second = (live, decoy) if is_true else (decoy, live)
        body = f"if {condition}:\n    return {first}(value)\nreturn {second}(value)"
        return self._library.add_function(module, body)

    def _write_rebinding(self, context: Context, steps: Steps, depth: int) -> Symbol:
        """A name that is assigned twice. An alias taken in between keeps the first value."""
        module, live, decoy = self._write_alternatives(context, steps, depth)
        uses_alias = self._rng.random() < 0.35
        symbol = self._library.add_assignment(module, live if uses_alias else decoy)
        module.trailer.append(f"{symbol.name} = {decoy if uses_alias else live}")
        return self._library.add_assignment(module, symbol.name) if uses_alias else symbol

    def _write_table(self, context: Context, steps: Steps, depth: int) -> Symbol:
        module, live, decoy = self._write_alternatives(context, steps, depth)
        key = self._rng.choice(NOUNS)
        table = self._tree.create_constant_name(module)
        is_present = self._rng.random() < 0.5
        entry, fallback = (live, decoy) if is_present else (decoy, live)
        module.blocks.insert(0, f'{table} = {{"{key}": {entry}}}')
        lookup_key = key if is_present else self._rng.choice((key[:-1], key.title()))
        return self._library.add_function(
            module, f'return {table}.get("{lookup_key}", {fallback})(value)'
        )

    def _write_hook(self, context: Context, steps: Steps, depth: int) -> Symbol:
        """A registry entry that plugins override, read either at import time or at call time."""
        rng = self._rng
        key = self._library.create_hook_name()
        plugins = self._startup.sample_plugins(2)
        methods = [rng.choice(("register", "register", "provide")) for _ in plugins]
        binds_early = rng.random() < 0.25
        live_index = 0
        for index, (plugin, method) in enumerate(zip(plugins, methods, strict=True), 1):
            if plugin.is_installed and method == "register" and not binds_early:
                live_index = index
        initial, *overrides = (
            (self._write_function if index == live_index else self._write_decoy)(
                context, steps, depth
            )
            for index in range(len(plugins) + 1)
        )
        for plugin, method, function in zip(plugins, methods, overrides, strict=True):
            hooks = plugin.module.import_module(self._library.hooks)
            name = self._tree.create_reference(plugin.module, function)
            plugin.statements.append(f'{hooks}.{method}("{key}", {name})')
        module = self._library.select_module(initial)
        hooks, name = (
            module.import_module(self._library.hooks),
            self._tree.create_reference(module, initial),
        )
        module.blocks.insert(0, f'{hooks}.register("{key}", {name})')
        if binds_early:
            return self._library.add_assignment(module, f'{hooks}.get("{key}")')
        return self._library.add_function(module, f'return {hooks}.get("{key}")(value)')

    def _write_shared_list(self, context: Context, steps: Steps, depth: int) -> Symbol:
        """A list of functions that a plugin changes, through an alias or through a copy."""
        rng = self._rng
        parts = self._write_parts(context, steps, depth)
        (plugin,) = self._startup.sample_plugins(1)
        is_alias = rng.random() < 0.7
        index = rng.randrange(len(parts))
        if not (plugin.is_installed and is_alias):
            argument = self._write_decoy(context, steps[:1], depth)
            statement = rng.choice(("{}.append({})", "{}.insert(0, {})", f"{{}}[{index}] = {{}}"))
        elif len(parts) > 1 and rng.random() < 0.7:
            argument = parts.pop(index)
            statement = "{}.append({})" if index else "{}.insert(0, {})"
        else:
            argument, parts[index] = parts[index], self._write_decoy(context, steps[:1], depth)
            statement = f"{{}}[{index}] = {{}}"
        module = self._library.select_module(*parts)
        original = Symbol(module, self._tree.create_constant_name(module))
        names = ", ".join(self._library.create_references(module, parts))
        module.blocks.insert(0, f"{original.name} = [{names}]")
        other = self._library.select_module(original)
        shared = Symbol(other, self._tree.create_constant_name(other))
        forms = ("{}", "{} or []") if is_alias else ("list({})", "{}[:]", "{} + []")
        expression = rng.choice(forms).format(self._tree.create_reference(other, original))
        other.blocks.append(f"{shared.name} = {expression}")
        references = self._library.create_references(plugin.module, [shared, argument])
        plugin.statements.append(statement.format(*references))
        pipeline = module.import_module(self._library.pipeline)
        return self._library.add_function(module, f"return {pipeline}.run({original.name}, value)")

    def _write_subclass(self, context: Context, steps: Steps, depth: int) -> Symbol:
        parts = self._write_parts(context, steps, depth)
        base = self._rng.choice(("BOTH", "REVERSED")) if len(parts) > 1 else "PARTIAL"
        if base == "PARTIAL":
            parts.append(self._write_decoy(context, steps, depth))
        module = self._library.select_module(*parts)
        start, finish = self._library.create_references(
            module, parts[::-1] if base == "REVERSED" else parts
        )
        name = reserve_name(module.names, self._rng.choice(NOUNS).title() + "Filter")
        module.blocks.append(
            f"class {name}({self._library.create_pipeline_reference(module, base)}):\n"
            f"    def start(self, value):\n        return {start}(value)\n"
            f"    def finish(self, value):\n        return {finish}(value)"
        )
        return self._library.add_assignment(module, f"{name}().apply")
