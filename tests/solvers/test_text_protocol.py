"""Tool calls written in plain text."""

import json
from random import Random

import pytest

from cseval.solvers.text_protocol import parse_tool_calls

CALL = '{"name": "query", "arguments": {"sql": "SELECT 1"}}'
PARSED = ("query", '{"sql": "SELECT 1"}')


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"First:\n<tool_call>\n{CALL}\n</tool_call>", [PARSED]),
        (f"<tool_call>{CALL}", [PARSED]),
        (f"<tool_call>```json\n{CALL}\n```</tool_call><tool_call>{CALL}</tool_call>", [PARSED] * 2),
        (f"```json\n{CALL}\n```", [PARSED]),
        (
            f"<tool_call>{CALL}</tool_call><tool_response>1</tool_response><tool_call>{CALL}",
            [PARSED],
        ),
        ('<tool_call>{"name": "submit"}</tool_call>', [("submit", "{}")]),
        ('<tool_call>{"name": "q", "arguments": "{\\"a\\": 1}"}</tool_call>', [("q", '{"a": 1}')]),
        (
            '<tool_call>{"name": "submit", "arguments": {</tool_call>',
            [("submit", '{"name": "submit", "arguments": {')],
        ),
        ("The name of the host is web1.", []),
    ],
)
def test_calls_are_parsed(text, expected):
    assert [(call.name, call.arguments) for call in parse_tool_calls(text)] == expected


def test_arguments_survive_any_surrounding_text():
    rng = Random(0)
    fragments = [*'{}[]":,\\/> \n\r\t\0a1', "\u2028", "密", "😀", "```", "tool_call>"]

    def sample_text(*extra_fragments):
        choices = [*fragments, *extra_fragments, chr(rng.randrange(0x80, 0xD800))]
        return "".join(rng.choices(choices, k=rng.randrange(12)))

    for _ in range(500):
        arguments = {sample_text("<"): sample_text("<") for _ in range(rng.randrange(4))}
        source, prose = json.dumps({"name": "tool", "arguments": arguments}), sample_text()
        (call,) = parse_tool_calls(f"{prose}<tool_call>{source}</tool_call>{prose}")
        assert json.loads(call.arguments) == arguments
