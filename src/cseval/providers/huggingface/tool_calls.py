"""Pass tools and tool calls to a chat template, and parse `<tool_call>` blocks from text."""

import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec
from jinja2 import TemplateError

from cseval.core.messages import Message, ToolCall, ToolSpec
from cseval.providers.protocol import ToolsUnsupportedError

_TOOL_CALL_BLOCK = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_NAME_FIELD = re.compile(r'"name"\s*:\s*"([^"\\]{1,200})"')
_PROBE_TOOL = ToolSpec(
    "probe_tool",
    "Description.",
    {"type": "object", "properties": {"text": {"type": "string", "description": "Description."}}},
)
_PROBE_CALL_BLOCK = re.compile(r'<tool_call>\s*\{\s*"name":\s*"probe_tool",\s*"arguments"')
_PROBE_CONVERSATION = (
    Message("user", "Question."),
    Message(
        "assistant", tool_calls=(ToolCall("probe1234", "probe_tool", '{"text":"probe_input"}'),)
    ),
    Message("tool", "probe_result", tool_call_id="probe1234", tool_name="probe_tool"),
)
# SmolLM3's template lists tools but omits `tool_calls` from earlier turns. This appends them to
# `content` inside the template, because tags in a message's own text are encoded as plain text.
_INLINE_CALLS_PREAMBLE = r"""
{%- set inlined = namespace(messages=[], content="") -%}
{%- for message in messages -%}
  {%- set inlined.content = message.content -%}
  {%- for call in message.tool_calls or [] -%}
    {%- set inlined.content = inlined.content ~ ("\n" if inlined.content else "")
      ~ "<tool_call>\n" ~ call.json ~ "\n</tool_call>" -%}
  {%- endfor -%}
  {%- set inlined.messages = inlined.messages + [dict(message, content=inlined.content)] -%}
{%- endfor -%}
{%- set messages = inlined.messages -%}
"""


class _CallPayload(msgspec.Struct):
    name: str
    arguments: Any = {}


def format_tools(tools: Sequence[ToolSpec]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": msgspec.structs.asdict(tool)} for tool in tools]


def format_message(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.reasoning:
        fields["reasoning_content"] = message.reasoning
    if message.tool_calls:
        fields["tool_calls"] = list(map(_format_tool_call, message.tool_calls))
    if message.role == "tool":
        fields |= {"tool_call_id": message.tool_call_id, "name": message.tool_name}
    return fields


def create_tool_template(tokenizer: Any, variables: dict[str, Any]) -> str:
    """Return a template that renders tools, calls and results, or raise ToolsUnsupportedError."""
    tools = format_tools([_PROBE_TOOL])
    template: str = tokenizer.get_chat_template(tools=tools)
    try:
        first_turn, all_turns = (
            tokenizer.apply_chat_template(
                list(map(format_message, messages)), tools=tools, tokenize=False, **variables
            )
            for messages in (_PROBE_CONVERSATION[:1], _PROBE_CONVERSATION)
        )
    except (TemplateError, TypeError) as error:
        raise ToolsUnsupportedError(f"The chat template rejects tool calls: {error}") from error
    if _PROBE_TOOL.name not in first_turn:
        raise ToolsUnsupportedError("The chat template ignores the `tools` variable.")
    if "probe_result" not in all_turns:
        raise ToolsUnsupportedError("The chat template ignores messages with the role `tool`.")
    if "probe_input" not in all_turns:
        return _INLINE_CALLS_PREAMBLE + template
    if not tokenizer.response_template and not _PROBE_CALL_BLOCK.search(all_turns):
        raise ToolsUnsupportedError(
            "The chat template does not write tool calls as JSON in <tool_call> tags, and the "
            "tokenizer has no response_template to parse its format."
        )
    return template


def extract_tool_calls(text: str) -> tuple[str, list[tuple[str, str]]]:
    """Return `text` without its `<tool_call>` blocks, and the name and arguments of each."""
    calls = list(map(_parse_call_payload, _TOOL_CALL_BLOCK.findall(text)))
    return (_TOOL_CALL_BLOCK.sub("", text).strip() if calls else text), calls


def serialize_arguments(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _parse_call_payload(payload: str) -> tuple[str, str]:
    try:
        call = msgspec.json.decode(payload, type=_CallPayload)
    except msgspec.DecodeError, RecursionError:
        # A malformed call is kept, so that the solver can report the error to the model.
        name = _NAME_FIELD.search(payload)
        return name[1] if name else "", payload.strip()
    return call.name, serialize_arguments(call.arguments)


def _format_tool_call(call: ToolCall) -> dict[str, Any]:
    # Templates require the arguments as a mapping, even when the model wrote malformed JSON.
    try:
        arguments = msgspec.json.decode(call.arguments, type=dict[str, Any])
    except msgspec.DecodeError, RecursionError:
        arguments = {"malformed_arguments": call.arguments}
    function = {"name": call.name, "arguments": arguments}
    # Only _INLINE_CALLS_PREAMBLE reads `json`.
    payload = json.dumps(function, ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": function, "json": payload}
