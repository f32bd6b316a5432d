"""Generates the tools, and the layers of helper modules that they share, in three revisions."""

import json
from argparse import Namespace
from random import Random
from typing import NamedTuple

from cseval.environments.company.automation.interpreter import TOOLS_DIRECTORY, Interpreter
from cseval.environments.company.automation.source import Function, ModuleWriter, Vocabulary
from cseval.environments.company.model import DAY, HOUR, RepositoryFile

MIN_SCALE = 6
_MAX_LAYER_COUNT = 6
_SLOTS = ("alpha", "beta", "blue", "canary", "edge", "green", "live", "nightly", "stable", "trial")
_VERBS = ("apply", "publish", "promote", "refresh", "restore", "rotate", "stage", "switch", "sync")
_OPTIONS = ("base", "channel", "fallback", "lane", "peer", "ring", "track")
_FLAGS = ("eager", "fast", "full", "legacy", "strict", "wide")
_REVISION_RATE = 0.2


class Tool(NamedTuple):
    name: str
    # The attributes that hold the two positional arguments, the option and the flag.
    destinations: tuple[str, ...]
    option: str
    default: str
    flag: str
    flag_default: bool

    def draw_arguments(self, rng: Random, slots: list[str]) -> tuple[str, Namespace]:
        """The command line after the directory, and the result of parsing it."""
        first, second, value = rng.sample(slots, 3)
        has_option, has_flag = rng.random() < 0.5, rng.random() < 0.5
        text = f"{first} {second}" + f" --{self.option} {value}" * has_option
        values = (first, second, value if has_option else self.default)
        attributes = zip(self.destinations, (*values, has_flag != self.flag_default), strict=True)
        return text + f" --{self.flag}" * has_flag, Namespace(directory="", **dict(attributes))


class Repository:
    def __init__(self, rng: Random, scale: int) -> None:
        self._rng = rng
        self.slots = rng.sample(_SLOTS, 6)
        self._vocabulary = Vocabulary(rng, self.slots)
        self.revision_times = [0, *(DAY + h * HOUR + rng.randrange(8 * HOUR) for h in (14, 26))]
        self.files: list[RepositoryFile] = []
        # Four times as many tools at each scale up to 9, and then twice as many.
        tool_count = min(12 * 4 ** (scale - MIN_SCALE), 3 * 2 ** (scale - 1))
        functions: list[Function] = []
        for _ in range(min(scale - 4, _MAX_LAYER_COUNT)):
            modules = [self._add_module(functions) for _ in range(2 + tool_count // 8)]
            functions = [function for module in modules for function in module]
        self.tools = [self._add_tool(functions) for _ in range(tool_count)]
        self.files.sort()
        # By index in `revision_times`.
        self.interpreters = [
            Interpreter({file.path: file.content for file in self.files if file.time <= time})
            for time in self.revision_times
        ]

    def _add_module(self, callees: list[Function]) -> list[Function]:
        rng, create_identifier = self._rng, self._vocabulary.create_identifier
        name, writer = f"lib_{create_identifier()}", ModuleWriter(self._vocabulary, callees)
        functions = [
            Function(
                name,
                f"{'get' if kind == 'selector' else rng.choice(_VERBS)}_{create_identifier()}",
                kind,
                tuple(create_identifier() for _ in range(3)),
                rng.choice(self.slots),
            )
            for kind in ("selector", "action", "action")
        ]
        for function in functions:
            writer.define_function(function)
        self._commit_module(name, writer, 0)
        for index in range(1, len(self.revision_times)):
            if rng.random() < _REVISION_RATE:
                writer.define_function(rng.choice(functions))
                self._commit_module(name, writer, index)
        return functions

    def _add_tool(self, callees: list[Function]) -> Tool:
        rng, create_identifier = self._rng, self._vocabulary.create_identifier
        tool = Tool(
            f"{rng.choice(_VERBS)}_{create_identifier()}",
            tuple(create_identifier() for _ in range(4)),
            rng.choice(_OPTIONS),
            rng.choice(self.slots),
            rng.choice(_FLAGS),
            rng.random() < 0.5,
        )
        writer = ModuleWriter(self._vocabulary, callees)
        *scope, flag = (f"args.{destination}" for destination in tool.destinations)
        body = writer.expand_production("main", scope, 2, flag=flag)
        writer.add_function("main", "args", f"os.chdir(args.directory)\n{body}")
        writer.add_function("parse_arguments", "", _write_parser(tool))
        footer = '\nif __name__ == "__main__":\n    main(parse_arguments())\n'
        self._commit_module(tool.name, writer, 0, footer)
        return tool

    def _commit_module(self, name: str, writer: ModuleWriter, index: int, footer: str = "") -> None:
        contents = {"py": writer.render_source() + footer}
        if writer.settings:
            contents["json"] = json.dumps(writer.settings)
        time = self.revision_times[index]
        self.files += (
            RepositoryFile(f"{TOOLS_DIRECTORY}/{name}.{extension}", index + 1, time, content)
            for extension, content in contents.items()
        )


def _write_parser(tool: Tool) -> str:
    first, second, option, flag = tool.destinations
    action = "store_false" if tool.flag_default else "store_true"
    return f"""parser = argparse.ArgumentParser()
for positional in ("directory", "{first}", "{second}"):
    parser.add_argument(positional)
parser.add_argument("--{tool.option}", dest="{option}", default="{tool.default}")
parser.add_argument("--{tool.flag}", dest="{flag}", action="{action}")
return parser.parse_args()"""
