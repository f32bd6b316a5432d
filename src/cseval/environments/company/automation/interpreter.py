"""Runs generated tools against a directory in memory. It is no sandbox, and runs no other code."""

import argparse
import builtins
import contextlib
import json
from collections.abc import Mapping
from functools import lru_cache
from io import StringIO
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

TOOLS_DIRECTORY = "/opt/tools"


class Interpreter:
    def __init__(self, sources: Mapping[str, str]) -> None:
        """`sources` has the content of each file under TOOLS_DIRECTORY, by absolute path."""
        self._sources = sources
        # The content of each file in the working directory.
        self._files: dict[str, str] = {}
        path = SimpleNamespace(exists=self._files.__contains__, isfile=self._files.__contains__)
        copy, move = self._copy_file, self._move_file
        self._modules: dict[str, Any] = {
            "argparse": argparse,
            "contextlib": contextlib,
            "json": json,
            "os": SimpleNamespace(
                path=path,
                chdir=lambda _: None,
                listdir=self._files.keys,
                remove=self._remove_file,
                replace=move,
            ),
            "shutil": SimpleNamespace(copy=copy, copy2=copy, copyfile=copy, move=move),
        }
        self._builtins = vars(builtins) | {
            "__import__": lambda name, *_: self.import_module(name),
            "open": lambda path: StringIO(sources[path]),
        }

    def import_module(self, name: str) -> Any:
        if name not in self._modules:
            module = self._modules[name] = ModuleType(name)
            path = f"{TOOLS_DIRECTORY}/{name}.py"
            vars(module).update(__file__=path, __builtins__=self._builtins)
            exec(_compile_source(self._sources[path]), vars(module))
        return self._modules[name]

    def run_tool(
        self, name: str, arguments: argparse.Namespace, files: Mapping[str, str]
    ) -> dict[str, str]:
        """The directory after the tool has run on `files`. Raises OSError if the tool does."""
        self._files.clear()
        self._files.update(files)
        self.import_module(name).main(arguments)
        return dict(self._files)

    def _remove_file(self, path: str) -> str:
        if path not in self._files:
            raise FileNotFoundError(path)
        return self._files.pop(path)

    def _move_file(self, src: str, dst: str) -> None:
        self._files[dst] = self._remove_file(src)

    def _copy_file(self, src: str, dst: str) -> None:
        if src == dst or src not in self._files:
            raise OSError(f"src {src!r} is missing or is the same file as dst {dst!r}.")
        self._files[dst] = self._files[src]


# Most files are the same in consecutive revisions.
@lru_cache(maxsize=2048)
def _compile_source(source: str) -> CodeType:
    return compile(source, "<generated tool>", "exec")
