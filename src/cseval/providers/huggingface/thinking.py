"""The delimiters of thinking blocks in chat templates and generated text."""

from typing import Any

# Each opening delimiter, with the delimiter after which the answer starts.
_DELIMITERS = {
    "<think>": "</think>",
    "<mm:think>": "</mm:think>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}


def find_trailing_opener(prompt: str) -> str:
    """Return the opening delimiter at the end of `prompt`, or an empty string."""
    return next(filter(prompt.rstrip().endswith, _DELIMITERS), "")


def find_opening_tokens(tokenizer: Any, vocabulary_size: int) -> list[int]:
    """Return the ids of the added tokens that start an opening delimiter."""
    return [
        token_id
        for token, token_id in tokenizer.get_added_vocab().items()
        if token_id < vocabulary_size
        and len(token) > 2
        and any(opener.startswith(token) for opener in _DELIMITERS)
    ]


def contains_closer(text: str) -> bool:
    return any(closer in text for closer in _DELIMITERS.values())


def split_thinking(text: str) -> tuple[str, str]:
    """Return the leading thinking block and the rest. An unclosed block leaves no answer."""
    stripped = text.lstrip()
    for opener, closer in _DELIMITERS.items():
        if stripped.startswith(opener):
            reasoning, _, answer = stripped.removeprefix(opener).partition(closer)
            return reasoning.strip(), answer.lstrip()
    return "", text
