"""No tool call, however malformed, raises an exception or gives a value that can't be stored."""

import json
from contextlib import closing
from random import Random

import msgspec
import pytest

from cseval import ToolCall, Verdict
from cseval.environments.episode import MAX_ARGUMENT_CHARACTERS, Episode
from cseval.utils.plugins import list_plugins, load_plugin

SCALARS = [None, True, -1, 10**30, 1e308, "", "\0", "\ud800", "9" * 5_000, "(" * 900, "A1: ²"]
VALUES = [*SCALARS, *([value] for value in SCALARS), {}, {"a": {}}, [{"route": "\0"}]]
INVALID_ARGUMENTS = ["{", "[]", "\ud800", '{"a":' * 100_000, "x" * (MAX_ARGUMENT_CHARACTERS + 1)]


@pytest.mark.parametrize("name", list_plugins("environments"))
def test_malformed_calls_get_a_tool_message(name):
    rng = Random(name)
    with closing(load_plugin("environments", name)(1, 1)) as environment:
        for tool in environment.tools:
            for arguments in INVALID_ARGUMENTS:
                assert Episode(environment).call_tool(ToolCall("1", tool.name, arguments)).is_error
            fields = tool.arguments.__struct_fields__
            for _ in range(40 if fields else 0):
                arguments = json.dumps({field: rng.choice(VALUES) for field in fields})
                message = Episode(environment).call_tool(ToolCall("1", tool.name, arguments))
                assert 0 < len(message.content.encode()) < 70_000
        verdict = Episode(environment).create_verdict("abandoned")
    assert msgspec.json.decode(msgspec.json.encode(verdict), type=Verdict).score == 0
