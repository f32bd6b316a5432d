"""OpenAI's Responses API. Nothing is stored with the service, so each request is complete."""

from collections.abc import Iterator
from typing import Any

import msgspec

from cseval.core.messages import Message, ToolCall, ToolSpec
from cseval.core.model_spec import ModelSpec
from cseval.core.reply import FinishReason, Reply
from cseval.providers.chat_api import ChatApi, drop_none_values
from cseval.providers.endpoint import Endpoint
from cseval.providers.http_model import HttpModel
from cseval.providers.protocol import Model, RetryableError
from cseval.providers.streaming import StreamAccumulator
from cseval.providers.tool_calls import decode_arguments, encode_arguments

_INCOMPLETE_REASONS: dict[str, FinishReason] = {
    "max_output_tokens": "length",
    "max_messages": "length",
    "reasoning_deadline_exceeded": "length",
    "content_filter": "refused",
}
_FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class OpenAIResponses(ChatApi):
    def __init__(self, spec: ModelSpec, endpoint: Endpoint) -> None:
        super().__init__(spec, endpoint)
        self.url = self.build_url("/responses")
        defaults = drop_none_values(
            model=spec.model_id,
            instructions=spec.system,
            temperature=spec.temperature,
            max_output_tokens=spec.max_tokens,
            # By default the service keeps every conversation, users' incident logs included.
            store=False,
        )
        self.settings = defaults | spec.extra
        self.settings.pop("stream", None)

    def format_tool(self, tool: ToolSpec) -> dict[str, Any]:
        # Strict mode would require every optional argument.
        return {"type": "function", **msgspec.structs.asdict(tool), "strict": False}

    def format_conversation(self, messages: list[Message]) -> dict[str, Any]:
        return {"input": [item for message in messages for item in _format_items(message)]}

    def create_accumulator(self) -> StreamAccumulator:
        return _ResponseAccumulator()

    def remove_max_tokens(self, body: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in body.items() if name != "max_output_tokens"}

    def parse_response(self, body: Any) -> Reply:
        status = body.get("status") or "completed"
        reason = (body.get("incomplete_details") or {}).get("reason") or "max_output_tokens"
        finish = _INCOMPLETE_REASONS.get(reason) if status == "incomplete" else "stop"
        if finish is None or status not in ("completed", "incomplete"):
            raise RetryableError(f"the server ended the reply early ({status})")
        output, usage = body["output"], body.get("usage") or {}
        messages = [item for item in output if item["type"] == "message"]
        final = [item for item in messages if item.get("phase") == "final_answer"]
        # Commentary before a final answer is not part of it.
        thoughts = [
            item
            for item in output
            if item["type"] == "reasoning" or (final and item.get("phase") == "commentary")
        ]
        refusal = _join_parts(messages, "refusal")
        details = usage.get("input_tokens_details") or {}
        return Reply(
            text=_join_parts(final or messages, "text"),
            reasoning=_join_parts(thoughts, "text"),
            finish="refused" if refusal else finish,
            detail=refusal or (reason if finish == "refused" else None),
            model=body.get("model"),
            input_tokens=usage.get("input_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
            cache_read_tokens=details.get("cached_tokens") or 0,
            cache_write_tokens=details.get("cache_write_tokens") or 0,
            tool_calls=tuple(
                ToolCall(item["call_id"], item["name"], encode_arguments(item.get("arguments")))
                for item in output
                if item["type"] == "function_call"
            ),
            # A reasoning item is rejected unless the item that followed it comes back too.
            provider_data={"output": output} if finish == "stop" and output else None,
        )


class _ResponseAccumulator(StreamAccumulator):
    """The last event holds the whole response. Earlier ones only show progress."""

    def __init__(self) -> None:
        super().__init__()
        self._response: dict[str, Any] | None = None
        self._items: list[Any] = []

    def add_event(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind == "error":
            self.error = {"error": event}
        elif kind in _FINAL_EVENTS:
            self._response, self.is_done = event["response"], True
        elif kind == "response.output_item.done":
            self._items.append(self.retain_value(event["item"]))
        elif kind == "response.output_item.added" or "delta" in event:
            self.size += 1

    def build_body(self) -> Any:
        if self._response is None:
            raise RetryableError("the stream ended before the reply did")
        return self._response | {"output": self._items or self._response.get("output") or []}


def _join_parts(items: list[dict[str, Any]], field: str) -> str:
    texts = (
        "".join(part.get(field) or "" for part in item.get("content") or item.get("summary") or ())
        for item in items
    )
    return "\n\n".join(filter(None, texts))


def _format_items(message: Message) -> Iterator[dict[str, Any]]:
    if message.role == "tool":
        call_id = message.tool_call_id
        yield {"type": "function_call_output", "call_id": call_id, "output": message.content}
        return
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": msgspec.json.encode(decode_arguments(call.arguments)).decode(),
        }
        for call in message.tool_calls
    ]
    # Encrypted reasoning and each message's phase go back as they came.
    for item in (message.provider_data or {}).get("output") or ():
        yield item | calls.pop(0) if item["type"] == "function_call" else item
    if message.content and not message.provider_data:
        yield {"role": message.role, "content": message.content}
    yield from calls


def create_model(spec: ModelSpec, *, seed: int, key_env: str) -> Model:
    return HttpModel(spec, key_env, OpenAIResponses)
