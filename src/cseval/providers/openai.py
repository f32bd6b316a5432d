"""OpenAI's Chat Completions API, as the many compatible servers implement it."""

from typing import Any

import msgspec

from cseval.core.messages import Message, ToolCall
from cseval.core.model_spec import ModelSpec
from cseval.core.reply import FinishReason, Reply
from cseval.errors import ModelError
from cseval.providers.chat_api import ChatApi, drop_none_values
from cseval.providers.endpoint import Endpoint
from cseval.providers.openai_stream import CompletionAccumulator, extract_text
from cseval.providers.protocol import Model, RetryableError
from cseval.providers.tool_calls import UNPARSED_TOOL_NAME, decode_arguments, encode_arguments

_ACCOUNT_DISABLED = "pup_limited_disabled"  # Gemini
_FINISH_REASONS: dict[FinishReason, str] = {
    # vLLM reports "repetition" when it stops a loop, and Gemini "continuation" at its own cap.
    "length": "length max_tokens model_length model_context_window_exceeded repetition "
    "continuation",
    "refused": "content_filter sensitive safety prohibited_content recitation blocklist spii "
    "model_armor refusal escalation",
    "failed": _ACCOUNT_DISABLED,
    "stop": "stop eos eos_token end_turn stop_sequence tool_calls function_call",
}
_FINISHES = {name: finish for finish, names in _FINISH_REASONS.items() for name in names.split()}
_INTERRUPTED = ("error", "abort", "network_error", "insufficient_system_resource")
_MALFORMED_CALL = ("malformed_function_call", "unexpected_tool_call")  # Gemini
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_PLAIN_FIELDS = {"role", "content", "refusal", "annotations"}
_MAX_TOKENS_FIELDS = ("max_tokens", "max_completion_tokens")
# Ollama truncates a long prompt to about half of its window, which is 4,096 tokens by default.
_OLLAMA_SAFE_PROMPT_TOKENS = 2000


class OpenAI(ChatApi):
    def __init__(self, spec: ModelSpec, endpoint: Endpoint) -> None:
        super().__init__(spec, endpoint)
        self.url = self.build_url("/chat/completions")
        if endpoint.key and "/openai/deployments/" in self.base_url.path:
            self.headers = {"api-key": endpoint.key}
        # OpenAI's reasoning models reject max_tokens; some other servers know nothing else.
        cap = {"max_completion_tokens" if endpoint.is_openai else "max_tokens": spec.max_tokens}
        defaults = drop_none_values(model=spec.model_id, temperature=spec.temperature, **cap)
        self.settings = defaults | spec.extra
        stream_options = spec.extra.get("stream_options", {"include_usage": True})
        if self.settings.get("stream"):
            self.settings["stream_options"], self.stream_fields = stream_options, {}
        elif self.stream_fields:
            self.stream_fields["stream_options"] = stream_options

    def format_conversation(self, messages: list[Message]) -> dict[str, Any]:
        return {"messages": list(map(_format_message, self.prepend_system_prompt(messages)))}

    def create_accumulator(self) -> CompletionAccumulator:
        return CompletionAccumulator()

    def adapt_settings(self, error: str) -> None:
        is_rejected = "unsupported" in error.lower() and "max_completion_tokens" in error
        if is_rejected and "max_tokens" in self.settings:
            self.settings["max_completion_tokens"] = self.settings.pop("max_tokens")

    def remove_max_tokens(self, body: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in body.items() if name not in _MAX_TOKENS_FIELDS}

    def parse_response(self, body: Any) -> Reply:
        reply = parse_completion(body)
        if reply.finish == "failed":
            raise ModelError(
                f"The service reports {_ACCOUNT_DISABLED.upper()}: the account is limited or "
                "disabled under its prohibited use policy. Resolve that with the provider."
            )
        is_ollama = body.get("system_fingerprint") == "fp_ollama"
        if is_ollama and reply.input_tokens >= _OLLAMA_SAFE_PROMPT_TOKENS:
            detail = f"Ollama's /v1 may have cut this prompt. Use ollama:{self.spec.model_id}."
            return Reply(finish="failed", detail=detail)
        reply.provider_data = _extract_provider_data(body["choices"][0].get("message") or {})
        return reply


def _format_message(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.role == "tool":
        return fields | {"tool_call_id": message.tool_call_id}
    data = message.provider_data or {}
    if message.tool_calls:
        fields["content"] = message.content or None
        fields["tool_calls"] = calls = list(map(_format_tool_call, message.tool_calls))
        for call, extra in zip(calls, data.get("tool_call_extra_content", ()), strict=False):
            call |= drop_none_values(extra_content=extra)
    if "reasoning_field" in data:
        fields[data["reasoning_field"]] = message.reasoning
    return fields | data.get("message_fields", {})  # type: ignore[no-any-return]


def _format_tool_call(call: ToolCall) -> dict[str, Any]:
    arguments = msgspec.json.encode(decode_arguments(call.arguments)).decode()
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _extract_provider_data(message: dict[str, Any]) -> dict[str, Any] | None:
    """Thinking goes back in the field in which it came, since servers reject unknown fields."""
    if message.keys() <= _PLAIN_FIELDS:
        return None
    data: dict[str, Any] = {}
    # OpenRouter's signed reasoning, and Gemini's thought signatures.
    names = ("reasoning_details", "extra_content")
    if message_fields := {name: message[name] for name in names if message.get(name)}:
        data["message_fields"] = message_fields
    if any(extras := [call.get("extra_content") for call in message.get("tool_calls") or ()]):
        data["tool_call_extra_content"] = extras
    # DeepSeek requires its field even when it is empty.
    fields = [name for name in _REASONING_FIELDS if message.get(name) is not None]
    if fields and "reasoning_details" not in message_fields:
        data["reasoning_field"] = fields[0]
    return data or None


def parse_completion(body: Any) -> Reply:
    choice = body["choices"][0]
    reason = _get_finish_reason(choice)
    if reason in _INTERRUPTED or choice.get("error"):
        raise RetryableError(f"the server aborted the reply ({choice.get('error') or reason})")
    if choice.get("matched_stop") == "NaN happened":  # SGLang, with finish_reason "stop"
        raise RetryableError("the server aborted the reply (NaN happened)")
    finish = _FINISHES.get(reason, "stop")
    # Gemini omits the message when it blocks a reply or thinks up to the cap.
    is_required = finish == "stop" and reason not in _MALFORMED_CALL
    message = choice["message"] if is_required else choice.get("message") or {}
    text, refusal = extract_text(message.get("content")), message.get("refusal")
    tool_calls = tuple(map(parse_tool_call, message.get("tool_calls") or ()))
    if reason in _MALFORMED_CALL and not tool_calls:
        tool_calls = (ToolCall("", UNPARSED_TOOL_NAME, reason),)
    if reason not in _FINISHES and not (text or refusal or tool_calls):
        raise RetryableError(f"the server sent no reply, and no known reason ({reason or 'none'})")
    usage = body.get("usage") or {}
    input_tokens, output_tokens, total_tokens = (
        int(usage.get(f"{name}_tokens") or 0) for name in ("prompt", "completion", "total")
    )
    if 0 <= input_tokens < total_tokens:  # Gemini counts thinking only in the total
        output_tokens = max(output_tokens, total_tokens - input_tokens)
    details = usage.get("prompt_tokens_details") or {}
    return Reply(
        text=text,
        reasoning=message.get("reasoning_content") or message.get("reasoning") or "",
        finish="refused" if refusal else finish,
        detail=refusal or (reason if finish in ("refused", "failed") else None),
        model=body.get("model"),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        # DeepSeek has a field of its own.
        cache_read_tokens=details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
        tool_calls=tool_calls,
    )


def _get_finish_reason(choice: dict[str, Any]) -> str:
    """Gemini writes "content_filter: REASON", and OpenRouter adds the upstream's own reason."""
    reason, _, suffix = str(choice.get("finish_reason") or "").lower().partition(":")
    for specific in (suffix.strip(), str(choice.get("native_finish_reason")).lower()):
        if specific in _MALFORMED_CALL or _FINISHES.get(specific, "stop") != "stop":
            return specific
    return reason


def parse_tool_call(call: dict[str, Any]) -> ToolCall:
    function = call["function"]
    arguments = encode_arguments(function.get("arguments"))
    return ToolCall(str(call.get("id") or ""), str(function.get("name") or ""), arguments)


def create_model(spec: ModelSpec, *, seed: int, key_env: str) -> Model:
    # Imported late, since batch files use this module and need no HTTP client.
    from cseval.providers.http_model import HttpModel

    return HttpModel(spec, key_env, OpenAI)
