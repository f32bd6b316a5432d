"""Chat messages and tools, in a form that no provider owns."""

from typing import Any, Literal

from msgspec import Struct


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    # The JSON Schema of the arguments object.
    parameters: dict[str, Any]


class ToolCall(Struct, frozen=True, gc=False):
    id: str
    name: str
    # JSON text as the model wrote it, so it may be malformed.
    arguments: str


class Message(Struct, frozen=True, omit_defaults=True, gc=False):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    # In an assistant message, the fields of the same name in its Reply.
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    provider_data: dict[str, Any] | None = None
    # In a tool message, the call that it answers and whether that call was rejected.
    tool_call_id: str | None = None
    tool_name: str | None = None
    is_error: bool = False
