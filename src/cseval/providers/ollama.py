"""Ollama's own chat API. Its OpenAI-style one always truncates long prompts."""

from typing import Any

from cseval.core.messages import Message
from cseval.core.model_spec import ModelSpec
from cseval.core.reply import Reply
from cseval.providers.chat_api import ChatApi, drop_none_values
from cseval.providers.endpoint import Endpoint
from cseval.providers.http_model import HttpModel
from cseval.providers.openai import parse_tool_call
from cseval.providers.protocol import Model, RetryableError
from cseval.providers.streaming import StreamAccumulator, join_buffers
from cseval.providers.tool_calls import decode_arguments

# Ollama's own default can be 4,096 tokens, too few for a reasoning model.
_CONTEXT_TOKENS = 32_768


class Ollama(ChatApi):
    def __init__(self, spec: ModelSpec, endpoint: Endpoint) -> None:
        super().__init__(spec, endpoint)
        self.url = self.build_url("/api/chat", strip_suffixes=("/v1", "/api"))
        options = drop_none_values(
            temperature=spec.temperature, num_predict=spec.max_tokens, num_ctx=_CONTEXT_TOKENS
        )
        self.settings = {
            "model": spec.model_id,
            "truncate": False,
            "shift": False,
            **spec.extra,
            "options": options | spec.extra.get("options", {}),
            "stream": False,
        }

    def format_conversation(self, messages: list[Message]) -> dict[str, Any]:
        return {"messages": list(map(_format_message, self.prepend_system_prompt(messages)))}

    def create_accumulator(self) -> StreamAccumulator:
        return _ChatAccumulator()

    def parse_response(self, body: Any) -> Reply:
        if not body["done"] or body.get("done_reason") in ("load", "unload"):
            raise RetryableError("the server did not finish the reply")
        message = body["message"]
        return Reply(
            text=message.get("content") or "",
            reasoning=message.get("thinking") or "",
            finish="length" if body.get("done_reason") == "length" else "stop",
            model=body.get("model"),
            input_tokens=body.get("prompt_eval_count") or 0,
            output_tokens=body.get("eval_count") or 0,
            tool_calls=tuple(map(parse_tool_call, message.get("tool_calls") or ())),
        )


def _format_message(message: Message) -> dict[str, Any]:
    calls = [
        {"id": c.id, "function": {"name": c.name, "arguments": decode_arguments(c.arguments)}}
        for c in message.tool_calls
    ]
    return drop_none_values(
        role=message.role,
        content=message.content,
        thinking=message.reasoning or None,
        tool_calls=calls or None,
        tool_name=message.tool_name,
        tool_call_id=message.tool_call_id,
    )


class _ChatAccumulator(StreamAccumulator):
    def __init__(self) -> None:
        super().__init__()
        self._last_event: dict[str, Any] = {"done": False}
        self._message: dict[str, Any] = {"tool_calls": []}

    def add_event(self, event: dict[str, Any]) -> None:
        self._last_event = event
        delta = event.get("message") or {}
        for field in ("content", "thinking"):
            self.append_text(self._message, field, delta.get(field) or "")
        self._message["tool_calls"] += map(self.retain_value, delta.get("tool_calls") or ())

    def build_body(self) -> Any:
        return self._last_event | {"message": join_buffers(self._message)}


def create_model(spec: ModelSpec, *, seed: int, key_env: str) -> Model:
    return HttpModel(spec, key_env, Ollama)
