"""Tools that list, read and search a service's files."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from cseval.core.question import Language
from cseval.environments.base import MAX_OUTPUT_CHARACTERS, Tool, ToolError
from cseval.environments.line_matcher import LineMatcher

# Leaves room for the note that says how to continue.
_PAGE_CHARACTERS = MAX_OUTPUT_CHARACTERS - 500
_MAX_MATCH_CHARACTERS = 300
_DESCRIPTIONS = {
    "list_files": {
        "en": "List the files whose path starts with `prefix`, with their sizes in characters.",
        "zh": "列出路径以 `prefix` 开头的文件及其字符数。",
    },
    "read_files": {
        "en": "Read several files. Each path is a file (app/main.py), a line range "
        "(app/main.py:10-40) or a directory (app).",
        "zh": "读取多个文件。每个路径可以是文件（app/main.py）、行范围（app/main.py:10-40）"
        "或目录（app）。",
    },
    "search_files": {
        "en": "Show the lines that match the RE2 regular expression `pattern`, in the files whose "
        "path starts with `prefix`.",
        "zh": "在路径以 `prefix` 开头的文件中，显示匹配 RE2 正则表达式 `pattern` 的行。",
    },
}


class ListArguments(msgspec.Struct):
    prefix: str = ""


class ReadArguments(msgspec.Struct):
    paths: Annotated[list[str], msgspec.Meta(min_length=1, max_length=500)]


class SearchArguments(msgspec.Struct):
    pattern: Annotated[str, msgspec.Meta(max_length=1_000)]
    prefix: str = ""


class FileTools:
    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files

    def create_tools(self, language: Language) -> list[Tool[Any]]:
        definitions: list[tuple[type[Any], Any]] = [
            (ListArguments, self.list_files),
            (ReadArguments, self.read_files),
            (SearchArguments, self.search_files),
        ]
        return [
            Tool(function.__name__, _DESCRIPTIONS[function.__name__][language], arguments, function)
            for arguments, function in definitions
        ]

    def list_files(self, arguments: ListArguments) -> str:
        paths = self._select_paths(arguments.prefix)
        return "\n".join(f"{path} {len(self._files[path])}" for path in paths)

    def read_files(self, arguments: ReadArguments) -> str:
        output: list[str] = []
        remaining = _PAGE_CHARACTERS
        ranges = [item for path in arguments.paths for item in self._resolve_ranges(path)]
        for index, (path, first, last) in enumerate(ranges):
            all_lines = self._files[path].removesuffix("\n").split("\n")
            last = min(last, len(all_lines))
            if first > last:
                raise ToolError(f"{path} has {len(all_lines)} lines, and the range selects none.")
            remaining -= len(path) + 30
            end = first - 1
            # The first line is always shown, so that every call makes progress.
            while end < last and (len(all_lines[end]) < remaining or not (output or end >= first)):
                remaining -= len(all_lines[end]) + 1
                end += 1
            if end >= first:
                output += [f"==> {path}:{first}-{end} <==", *all_lines[first - 1 : end]]
            if end < last:
                count = len(ranges) - index - 1
                output.append(f"[Not shown: {path}:{end + 1}-{last} and {count} more files]")
                break
        return "\n".join(output)

    def search_files(self, arguments: SearchArguments) -> str:
        import re2

        try:
            matcher = LineMatcher(arguments.pattern)
        except re2.error as error:
            reason = error.args[0].decode(errors="replace")
            raise ToolError(f"pattern is not valid RE2: {reason[:200]}") from None
        matches, size = [], 0
        for path in self._select_paths(arguments.prefix):
            for number, line in enumerate(self._files[path].split("\n"), 1):
                if matcher.matches_line(line):
                    matches.append(f"{path}:{number}: {line[:_MAX_MATCH_CHARACTERS]}")
                    size += len(matches[-1]) + 1
                    if size > _PAGE_CHARACTERS:
                        return "\n".join([*matches, "[More may match. Narrow pattern or prefix.]"])
        return "\n".join(matches) or "No matches."

    def _select_paths(self, prefix: str) -> list[str]:
        prefix = prefix.lstrip("./")
        paths = sorted(path for path in self._files if path.startswith(prefix))
        if not paths:
            raise ToolError(f"No file's path starts with {prefix[:200]!r}. Call list_files.")
        return paths

    def _resolve_ranges(self, text: str) -> list[tuple[str, int, int]]:
        path, _, line_range = text.lstrip("./").partition(":")
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", line_range or "1-999999999")
        if not match:
            raise ToolError(f"The line range {line_range[:40]!r} must look like 10-40.")
        paths = [path] if path in self._files else self._select_paths(path)
        return [(item, max(1, int(match[1])), int(match[2] or match[1])) for item in paths]
