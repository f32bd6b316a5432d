"""The host modules that a service imports. Sinks record their calls and do nothing else."""

import html
import shlex
import urllib.parse
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

from cseval.environments.sandbox import HostModules
from cseval.environments.service.sinks import (
    ADMINISTRATOR,
    DEFAULT_USER,
    SINK_NAMES,
    SinkCall,
    Weakness,
    get_owner,
)

MAX_TEXT_CHARACTERS = 4_000
_MAX_LIST_LENGTH = 50


class Runtime:
    def __init__(self, user: str = DEFAULT_USER) -> None:
        self.user = user
        self.calls: list[SinkCall] = []
        self.stored_values: dict[str, str] = {}

    def create_modules(self) -> dict[str, HostModules]:
        runtime: dict[str, dict[str, Any]] = {
            "store": {"put": self._put_value, "get": self._get_value},
            "session": {"get_user": lambda: self.user, "get_role": self._get_role},
            "records": {"get_owner": _validate_arguments(get_owner)},
        }
        for weakness, name in SINK_NAMES.items():
            module, function = name.split(".")
            runtime.setdefault(module, {})[function] = partial(self._record_call, weakness)
        # Monty lacks these parts of the standard library.
        url_functions = {"quote": urllib.parse.quote, "unquote": urllib.parse.unquote}
        return {
            "runtime": runtime,
            "html": _create_module({"escape": html.escape, "unescape": html.unescape}),
            "shlex": _create_module({"quote": shlex.quote}),
            "urllib": {"parse": _create_module(url_functions)},
        }

    def _record_call(self, weakness: Weakness, argument: Any, /, values: Any = ()) -> str:
        if values and weakness != "sql_injection":
            raise TypeError(f"{SINK_NAMES[weakness]} takes one argument")
        is_vector = weakness == "command_injection" and not isinstance(argument, str)
        argument = _validate_list(argument) if is_vector else _validate_text(argument)
        self.calls.append(SinkCall(weakness, argument, _validate_list(values)))
        return compute_result(self.calls[-1])

    def _put_value(self, key: str, value: str) -> None:
        self.stored_values[_validate_text(key)] = _validate_text(value)

    def _get_value(self, key: str) -> str:
        return self.stored_values[_validate_text(key)]

    def _get_role(self) -> str:
        return "admin" if self.user == ADMINISTRATOR else "member"


def compute_result(call: SinkCall) -> str:
    """What a sink returns: an opaque value that depends only on the meaning of `call`."""
    return f"result-{zlib.crc32(ascii(call.parse_tokens()).encode()):08x}"


def _validate_text(value: Any) -> str:
    if not isinstance(value, str) or len(value) > MAX_TEXT_CHARACTERS:
        raise TypeError(f"expected a str of at most {MAX_TEXT_CHARACTERS} characters")
    return value


def _validate_list(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list | tuple) or len(values) > _MAX_LIST_LENGTH:
        raise TypeError(f"expected a list of at most {_MAX_LIST_LENGTH} values")
    return tuple(_validate_text(str(item) if isinstance(item, int) else item) for item in values)


def _validate_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    """Sandboxed code passes only short strings and booleans to a host function."""

    def call_function(*arguments: Any, **keywords: Any) -> Any:
        for value in (*arguments, *keywords.values()):
            if not isinstance(value, bool):
                _validate_text(value)
        # An encoding argument would make the host import the codec that the sandbox names.
        if len(arguments) > 2 or keywords.keys() - {"quote", "safe"}:
            raise TypeError(f"unsupported arguments for {function.__name__}")
        if function is urllib.parse.unquote and len(arguments) > 1:
            raise TypeError("unquote takes one argument")
        return function(*arguments, **keywords)

    return call_function


def _create_module(functions: dict[str, Any]) -> HostModules:
    return {name: _validate_arguments(function) for name, function in functions.items()}
