"""Tool calls in plain text, for models and servers that have no native ones."""

import json
import re
from collections.abc import Sequence
from itertools import groupby

import msgspec
from msgspec.structs import replace

from cseval.core.messages import Message, ToolCall, ToolSpec
from cseval.core.question import Language
from cseval.utils.embedded_json import decode_json_object
from cseval.utils.text import replace_surrogates

_ID_PREFIX = "text-"
_INSTRUCTIONS = {
    "en": "You have these tools, each given with the JSON Schema of its arguments:\n{tools}\n\n"
    "To call one, write the following and end your turn. Its result comes in the next message.\n",
    "zh": "你可以使用以下工具，每个工具都附有其参数的 JSON Schema：\n{tools}\n\n"
    "调用工具时，请按下面的格式书写，然后结束本轮回复。结果会在下一条消息中给出。\n",
}
_CALL_FORMAT = '<tool_call>\n{"name": "TOOL", "arguments": {...}}\n</tool_call>'
# A result that the model invented ends the search, since what follows it rests on that result.
_TAG = re.compile(r"<tool_call>[^{<]{0,80}|<tool_response>")
_UNTAGGED_CALL = re.compile(r'^[ \t]{0,80}(?=\{\s{0,80}"name"\s{0,9}:)', re.M)
_CALL_END = re.compile(r"</?tool_call>|\Z")
_CALL_NAME = re.compile(r'"name"\s{0,9}:\s{0,9}"([^"]{0,80})"')
_MAX_CALLS_PER_REPLY = 100


def describe_protocol(tools: Sequence[ToolSpec], language: Language) -> str:
    listing = "\n".join(msgspec.json.encode(tool).decode() for tool in tools)
    return _INSTRUCTIONS[language].format(tools=listing) + _CALL_FORMAT


def parse_tool_calls(text: str) -> tuple[ToolCall, ...]:
    """The calls in a reply's text. A malformed one is kept, so that the model is told of it."""
    calls: list[ToolCall] = []
    match = _TAG.search(text) or _UNTAGGED_CALL.search(text)
    while match and match[0] != "<tool_response>" and len(calls) < _MAX_CALLS_PER_REPLY:
        name, arguments, end = _parse_call(text, match.end())
        calls.append(ToolCall(f"{_ID_PREFIX}{len(calls)}", name, arguments))
        match = _TAG.search(text, end)
    return tuple(calls)


def _parse_call(text: str, start: int) -> tuple[str, str, int]:
    """The name and the arguments of the call at `start`, and where it ends."""
    call, end = decode_json_object(text, start) if text.startswith("{", start) else (None, start)
    if call is None:
        source = _CALL_END.split(text[start:], 1)[0]
        name = _CALL_NAME.search(source)
        return name[1] if name else "", source, start + len(source)
    arguments = call.get("arguments", {})
    # OpenAI's format, which some models copy, has the arguments as a string.
    source = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return replace_surrogates(str(call.get("name", ""))), replace_surrogates(source), end


def render_messages(messages: Sequence[Message]) -> list[Message]:
    """`messages` as they are sent: a call that was made in text, and its result, stay text."""
    rendered: list[Message] = []
    for role, group in groupby(map(_render_message, messages), lambda message: message.role):
        # Many chat templates reject two user messages in a row.
        if role == "user":
            rendered.append(Message("user", "\n\n".join(message.content for message in group)))
        else:
            rendered += group
    return rendered


def _render_message(message: Message) -> Message:
    if (message.tool_call_id or "").startswith(_ID_PREFIX):
        return Message("user", f"<tool_response>\n{message.content}\n</tool_response>")
    if message.tool_calls and message.tool_calls[0].id.startswith(_ID_PREFIX):
        return replace(message, tool_calls=())
    return message
