"""The streamed form of an OpenAI chat completion."""

from typing import Any

from cseval.providers.protocol import RetryableError
from cseval.providers.streaming import StreamAccumulator, join_buffers

_METADATA_FIELDS = ("model", "usage", "system_fingerprint")
_CHOICE_FIELDS = ("finish_reason", "native_finish_reason", "matched_stop")
_TEXT_FIELDS = ("content", "reasoning", "reasoning_content", "refusal")
_DETAIL_TEXT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class CompletionAccumulator(StreamAccumulator):
    def __init__(self) -> None:
        super().__init__()
        self._metadata: dict[str, Any] = {}
        self._choice: dict[str, Any] = {}
        self._message: dict[str, Any] = {}
        self._calls: list[dict[str, Any]] = []
        self._calls_by_index: dict[int | None, dict[str, Any]] = {}
        self._details: list[dict[str, Any]] = []

    def add_event(self, event: dict[str, Any]) -> None:
        self._metadata |= {name: event[name] for name in _METADATA_FIELDS if event.get(name)}
        for choice in event.get("choices") or ():
            if choice.get("error"):
                self.error = choice
            elif not choice.get("index"):  # With n above 1, the choices are interleaved.
                self._choice |= {name: choice[name] for name in _CHOICE_FIELDS if choice.get(name)}
                self._add_delta(choice.get("delta") or {})

    def build_body(self) -> Any:
        if "finish_reason" not in self._choice:
            if self.is_done:
                # It may be whole or cut off. The request is sent again without streaming.
                return {"error": "a stream without a finish_reason is not supported"}
            raise RetryableError("the stream ended before the reply did")
        message = join_buffers(self._message)
        message["tool_calls"] = [
            call | {"function": join_buffers(call["function"])} for call in self._calls
        ]
        message["reasoning_details"] = list(map(join_buffers, self._details))
        return self._metadata | {"choices": [self._choice | {"message": message}]}

    def _add_delta(self, delta: dict[str, Any]) -> None:
        for name in _TEXT_FIELDS:
            if delta.get(name) is not None:
                self.append_text(self._message, name, extract_text(delta[name]))
        if delta.get("extra_content"):
            self._message["extra_content"] = self.retain_value(delta["extra_content"])
        for fragment in delta.get("tool_calls") or ():
            self._add_tool_call(fragment)
        for fragment in delta.get("reasoning_details") or ():
            self._add_reasoning_detail(fragment)

    def _add_tool_call(self, fragment: dict[str, Any]) -> None:
        index, call_id = fragment.get("index"), fragment.get("id")
        function = fragment.get("function") or {}
        name = function.get("name")
        call = self._calls_by_index.get(index)
        # Gemini omits the index, or gives every call 0. Others repeat the name in each fragment.
        if call is None or (
            name
            and call["function"].get("name")
            and (call_id != call.get("id") if call_id else index is None)
        ):
            call = self._calls_by_index[index] = self.retain_value({"function": {}})
            self._calls.append(call)
        for field in ("id", "extra_content"):
            if fragment.get(field) and field not in call:
                call[field] = self.retain_value(fragment[field])
        if name and "name" not in call["function"]:
            call["function"]["name"] = self.retain_value(name)
        if isinstance(arguments := function.get("arguments"), str):
            self.append_text(call["function"], "arguments", arguments)
        elif arguments:
            call["function"]["arguments"] = self.retain_value(arguments)

    def _add_reasoning_detail(self, fragment: dict[str, Any]) -> None:
        """OpenRouter splits a block into fragments, but its signature covers the whole text."""
        text_field = _DETAIL_TEXT_FIELDS.get(fragment.get("type", ""))
        last = self._details[-1] if self._details else {}
        if not text_field or any(last.get(key) != fragment.get(key) for key in ("type", "index")):
            self._details.append(self.retain_value(fragment))
            return
        for field, value in fragment.items():
            if field == text_field:
                self.append_text(last, field, value or "")
            elif value and not last.get(field):
                last |= self.retain_value({field: value})


def extract_text(content: Any) -> str:
    """`content` is text, null, or a list of typed parts."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""
