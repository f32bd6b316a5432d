"""Split generated tokens into the answer, the thinking and the tool calls."""

from contextlib import suppress
from typing import Any, NamedTuple

from transformers.utils.chat_parsing.response_templates import load_response_template

from cseval.core.messages import ToolCall
from cseval.core.model_spec import compute_fingerprint
from cseval.providers.huggingface.thinking import find_trailing_opener, split_thinking
from cseval.providers.huggingface.tool_calls import (
    extract_tool_calls,
    format_tools,
    serialize_arguments,
)
from cseval.providers.protocol import ModelRequest

# Families whose tool calls are not `<tool_call>` JSON, and for which transformers' server has a
# response template.
_SERVER_TEMPLATE_MODEL_TYPES = ("gemma4", "qwen3_5")
# The harmony format of gpt-oss.
_HARMONY_TEMPLATE = {
    "start_anchor": "<|start|>assistant",
    "fields": {
        "reasoning_content": {"open": "<|channel|>analysis<|message|>", "close": "<|end|>"},
        "content": {"open": "<|channel|>final<|message|>", "close": "<|end|>"},
        "tool_calls": {
            "open_pattern": r"to=functions\.(?P<name>[\w-]+).{0,100}?<\|message\|>",
            "close": "<|call|>",
            "repeats": True,
            "transform": {"function": {"name": "{name}", "arguments": "{content}"}},
        },
    },
}
# Longer than any opening thinking delimiter.
_PROMPT_TAIL_TOKENS = 16
# Mistral's templates accept only ids of nine alphanumeric characters.
_CALL_ID_LENGTH = 9


class ParsedResponse(NamedTuple):
    text: str
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()


class ResponseParser:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def parse_tokens(
        self, request: ModelRequest, prompt: list[int], generated: list[int]
    ) -> ParsedResponse:
        text, reasoning, calls = self._parse_with_template(
            request, prompt, generated
        ) or self._parse_common_format(request, prompt, generated)
        tool_calls = tuple(
            ToolCall(compute_fingerprint([request.id, len(prompt), index])[:_CALL_ID_LENGTH], *call)
            for index, call in enumerate(calls)
        )
        return ParsedResponse(text, reasoning, tool_calls)

    def _parse_with_template(
        self, request: ModelRequest, prompt: list[int], generated: list[int]
    ) -> tuple[str, str, list[tuple[str, str]]] | None:
        """Return None without a response template, or if the output does not match it."""
        if self._tokenizer.response_template and generated:
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                fields = self._tokenizer.parse_response(
                    generated, prefix=prompt, tools=format_tools(request.tools)
                )
                functions = [call["function"] for call in fields.get("tool_calls") or ()]
                return (
                    fields.get("content") or "",
                    fields.get("reasoning_content") or fields.get("thinking") or "",
                    [
                        (str(function["name"]), serialize_arguments(function.get("arguments", {})))
                        for function in functions
                        if request.tools
                    ],
                )
        return None

    def _parse_common_format(
        self, request: ModelRequest, prompt: list[int], generated: list[int]
    ) -> tuple[str, str, list[tuple[str, str]]]:
        # A template may open the thinking block itself. Delimiters may be special tokens.
        opener = find_trailing_opener(self._tokenizer.decode(prompt[-_PROMPT_TAIL_TOKENS:]))
        reasoning, text = split_thinking(opener + self._tokenizer.decode(generated))
        text, calls = extract_tool_calls(text) if request.tools else (text, [])
        return text, reasoning, calls


def resolve_response_template(tokenizer: Any, config: Any, sample_prompt: str) -> None:
    """Set `tokenizer.response_template`, which is None if the common format applies."""
    definition = tokenizer.response_template
    if not definition and config.model_type.startswith(_SERVER_TEMPLATE_MODEL_TYPES):
        from transformers.cli.serving.utils import get_response_template

        definition = get_response_template(tokenizer, config)
    if not definition and "<|channel|>final" in str(tokenizer.chat_template):
        definition = _HARMONY_TEMPLATE
    # Without the anchor in the prompt, transformers would parse the prompt as part of the answer.
    if definition and not load_response_template(definition).start_anchor_re.search(sample_prompt):
        definition = None
    tokenizer.response_template = definition
