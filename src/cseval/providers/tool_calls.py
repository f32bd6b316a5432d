"""Tool definitions and calls, where the chat APIs agree."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from cseval.core.messages import Message, ToolCall, ToolSpec
from cseval.core.model_spec import compute_fingerprint

# The name of a call that the server failed to parse. Its arguments are the server's error message.
UNPARSED_TOOL_NAME = "unparsed_tool_call"


def format_function_tool(tool: ToolSpec) -> dict[str, Any]:
    return {"type": "function", "function": msgspec.structs.asdict(tool)}


def encode_arguments(arguments: Any) -> str:
    """Servers return arguments as JSON text or as an object, and omit them when empty."""
    if arguments is None or arguments == "":
        return "{}"
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def decode_arguments(arguments: str) -> dict[str, Any]:
    """An object in every case, since servers reject a history with malformed arguments."""
    try:
        return msgspec.json.decode(arguments, type=dict[str, Any])
    except msgspec.DecodeError, RecursionError:
        return {"malformed_arguments": arguments}


def fill_call_ids(calls: Sequence[ToolCall], message_count: int) -> tuple[ToolCall, ...]:
    """Replace missing and repeated ids. Mistral's templates require nine alphanumerics."""
    calls_by_id: dict[str, ToolCall] = {}
    for index, call in enumerate(calls):
        if not call.id or call.id in calls_by_id:
            call = replace(call, id=compute_fingerprint([message_count, index])[:9])
        calls_by_id[call.id] = call
    return tuple(calls_by_id.values())


def rewrite_unparsed_calls(messages: Iterable[Message]) -> Iterator[Message]:
    """Send an unparsed call and its result as text: a service may accept only calls it signed."""
    errors: dict[str | None, str] = {}
    for message in messages:
        if message.role == "assistant":
            calls = message.tool_calls
            errors = {call.id: call.arguments for call in calls if call.name == UNPARSED_TOOL_NAME}
            if errors:
                message = Message("assistant", message.content or "(malformed tool call)")
        elif message.tool_call_id in errors:
            error = errors[message.tool_call_id]
            message = Message("user", f"Your tool call could not be parsed: {error}")
        yield message
