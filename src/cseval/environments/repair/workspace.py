"""The agent's editable copy of a service."""

import re
from collections.abc import Mapping

import msgspec

from cseval.environments.base import ToolError

_MAX_FILE_CHARACTERS = 200_000
_MAX_NEW_FILES = 200
_PATH_PATTERN = re.compile(r"app(/\w{1,60}){1,5}\.py", re.ASCII)


class EditArguments(msgspec.Struct):
    path: str
    old_text: str
    new_text: str


class WriteArguments(msgspec.Struct):
    path: str
    content: str


class Workspace:
    def __init__(self, original_files: Mapping[str, str]) -> None:
        self._original_files = original_files
        self.files = dict(original_files)
        self._max_characters = _MAX_FILE_CHARACTERS + 2 * sum(map(len, self.files.values()))

    @property
    def changed_paths(self) -> list[str]:
        originals = self._original_files
        return sorted(path for path, text in self.files.items() if text != originals.get(path))

    def edit_file(self, arguments: EditArguments) -> str:
        if arguments.path not in self.files:
            raise ToolError(f"There is no file {arguments.path[:200]!r}. Call list_files.")
        content = self.files[arguments.path]
        if (count := content.count(arguments.old_text)) != 1:
            raise ToolError(
                f"old_text occurs {count} times in {arguments.path}; it must occur once."
            )
        content = content.replace(arguments.old_text, arguments.new_text)
        return self.write_file(WriteArguments(arguments.path, content))

    def write_file(self, arguments: WriteArguments) -> str:
        path, content = arguments.path, arguments.content
        if not _PATH_PATTERN.fullmatch(path):
            raise ToolError(f"path {path[:200]!r} must name a module, such as app/util/text.py.")
        if len(content) > _MAX_FILE_CHARACTERS:
            raise ToolError(f"{path} would exceed {_MAX_FILE_CHARACTERS:,} characters.")
        files = self.files | {path: content}
        if len(files) > len(self._original_files) + _MAX_NEW_FILES:
            raise ToolError(f"At most {_MAX_NEW_FILES} files can be added.")
        if sum(map(len, files.values())) > self._max_characters:
            raise ToolError(f"The service would exceed {self._max_characters:,} characters.")
        self.files[path] = content
        return f"Saved {path}."
