"""Anthropic's Messages API."""

import re
from typing import Any

from cseval.core.limits import ANTHROPIC_DEFAULT_MAX_TOKENS
from cseval.core.messages import Message, ToolCall, ToolSpec
from cseval.core.model_spec import ModelSpec
from cseval.core.reply import FinishReason, Reply
from cseval.providers.chat_api import ChatApi, drop_none_values
from cseval.providers.endpoint import Endpoint
from cseval.providers.http_model import HttpModel
from cseval.providers.protocol import Model, RetryableError
from cseval.providers.streaming import StreamAccumulator, join_buffers
from cseval.providers.tool_calls import decode_arguments, encode_arguments

_MODEL_MAX_TOKENS = re.compile(r"max_tokens: \d+ > (\d+)")
_FINISHES: dict[str, FinishReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
}
_UNFINISHED = (None, "pause_turn", "schema_enforcement_failed")
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_THINKING_TYPES = ("thinking", "redacted_thinking")


class Anthropic(ChatApi):
    def __init__(self, spec: ModelSpec, endpoint: Endpoint) -> None:
        super().__init__(spec, endpoint)
        self.url = self.build_url("/v1/messages", strip_suffixes=("/v1",))
        if endpoint.key and endpoint.key_env != "ANTHROPIC_AUTH_TOKEN":
            self.headers = {"x-api-key": endpoint.key}
        # Later versions take no temperature, and not every host serves them.
        self.headers["anthropic-version"] = "2023-06-01"
        # max_tokens counts thinking, so it has to be above the thinking budget.
        thinking = spec.extra.get("thinking")
        budget = thinking.get("budget_tokens", 0) if isinstance(thinking, dict) else 0
        defaults = drop_none_values(
            model=spec.model_id,
            max_tokens=spec.max_tokens or max(ANTHROPIC_DEFAULT_MAX_TOKENS, budget + 4096),
            system=spec.system,
            temperature=spec.temperature,
        )
        self.settings = defaults | spec.extra
        self.settings.pop("stream", None)

    def format_tool(self, tool: ToolSpec) -> dict[str, Any]:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}

    def format_conversation(self, messages: list[Message]) -> dict[str, Any]:
        turns: list[dict[str, Any]] = []
        for message in messages:
            if message.role == "system" or not (content := _format_content(message)):
                continue
            role = "assistant" if message.role == "assistant" else "user"
            # The results of parallel calls have to be in one user message.
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] = _to_blocks(turns[-1]["content"]) + _to_blocks(content)
            else:
                turns.append({"role": role, "content": content})
        system = "\n\n".join(item.content for item in messages if item.role == "system")
        if not system:
            return {"messages": turns}
        configured = self.settings.get("system")
        if isinstance(configured, list):
            return {"messages": turns, "system": configured + _to_blocks(system)}
        return {"messages": turns, "system": f"{configured}\n\n{system}" if configured else system}

    def create_accumulator(self) -> StreamAccumulator:
        return _MessageAccumulator()

    def adapt_settings(self, error: str) -> None:
        if self.spec.max_tokens is None and (match := _MODEL_MAX_TOKENS.search(error)):
            self.settings["max_tokens"] = int(match[1])

    def parse_response(self, body: Any) -> Reply:
        if body["stop_reason"] in _UNFINISHED:
            raise RetryableError(f"the server did not finish the reply ({body['stop_reason']})")
        finish = _FINISHES.get(body["stop_reason"], "stop")
        blocks = body["content"] if finish == "stop" else body.get("content") or []
        usage = body.get("usage") or {}
        # Thinking that was cut off has no signature, and would be rejected in the next turn.
        replayable = [
            block
            for block in blocks
            if finish == "stop" or block["type"] != "thinking" or block.get("signature")
        ]
        has_thinking = any(block["type"] in _THINKING_TYPES for block in replayable)
        return Reply(
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            reasoning="".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
            finish=finish,
            detail=(body.get("stop_details") or {}).get("category"),
            model=body.get("model"),
            input_tokens=sum(usage.get(name) or 0 for name in _INPUT_COUNTS),
            output_tokens=usage.get("output_tokens") or 0,
            cache_read_tokens=usage.get("cache_read_input_tokens") or 0,
            cache_write_tokens=usage.get("cache_creation_input_tokens") or 0,
            tool_calls=tuple(
                ToolCall(block.get("id") or "", block["name"], encode_arguments(block.get("input")))
                for block in blocks
                if block["type"] == "tool_use"
            ),
            provider_data=_extract_provider_data(replayable) if has_thinking else None,
        )


def _extract_provider_data(blocks: list[dict[str, Any]]) -> dict[str, Any]:
    """The blocks in their order. A tool_use block is a placeholder for the next tool call."""
    return {
        "blocks": [{"type": "tool_use"} if item["type"] == "tool_use" else item for item in blocks]
    }


def _format_content(message: Message) -> str | list[dict[str, Any]]:
    """Empty for an assistant message with nothing to send, which the API would reject."""
    if message.role == "tool":
        result = {"tool_use_id": message.tool_call_id, "content": message.content}
        return [{"type": "tool_result", **result, "is_error": message.is_error}]
    if message.role == "user":
        return message.content
    calls = (
        {"type": "tool_use", "id": c.id, "name": c.name, "input": decode_arguments(c.arguments)}
        for c in message.tool_calls
    )
    blocks = []
    for block in (message.provider_data or {}).get("blocks") or _to_blocks(message.content):
        if block["type"] == "tool_use":
            block = next(calls, None)
        if block and (block["type"] != "text" or block["text"].strip()):
            blocks.append(block)
    blocks += calls
    return blocks if any(block["type"] not in _THINKING_TYPES for block in blocks) else []


def _to_blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class _MessageAccumulator(StreamAccumulator):
    def __init__(self) -> None:
        super().__init__()
        self._message: dict[str, Any] = {"stop_reason": None}
        self._usage: dict[str, Any] = {}
        self._blocks: dict[int, dict[str, Any]] = {}

    def add_event(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "message_start":
                self._message["model"] = event["message"].get("model")
                self._update_usage(event["message"])
            case "content_block_start":
                self._blocks[event["index"]] = self.retain_value(event["content_block"])
            case "content_block_delta":
                for field in ("text", "thinking", "signature", "partial_json"):
                    if text := event["delta"].get(field):
                        self.append_text(self._blocks[event["index"]], field, text)
            case "message_delta":
                for field in ("stop_reason", "stop_details"):
                    self._message[field] = event["delta"].get(field) or self._message.get(field)
                self._update_usage(event)

    def build_body(self) -> Any:
        blocks = list(map(join_buffers, self._blocks.values()))
        for block in blocks:
            if arguments := block.pop("partial_json", None):
                # The model's own call stays text, since it may be malformed.
                is_client_tool = block["type"] == "tool_use"
                block["input"] = arguments if is_client_tool else decode_arguments(arguments)
        return self._message | {"content": blocks, "usage": self._usage}

    def _update_usage(self, source: dict[str, Any]) -> None:
        """Counts are cumulative, and an event omits those that did not change."""
        usage = source.get("usage") or {}
        names = (*_INPUT_COUNTS, "output_tokens")
        self._usage |= {name: usage[name] for name in names if usage.get(name) is not None}


def create_model(spec: ModelSpec, *, seed: int, key_env: str) -> Model:
    return HttpModel(spec, key_env, Anthropic)
