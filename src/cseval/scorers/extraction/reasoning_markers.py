"""Locate reasoning, and the control tokens around an answer, by each model family's markers."""

import re

from cseval.scorers.extraction.patterns import any_of, compile_lazily

# think, thinking, mm:think, seed:think, ifm|think_fast, longcat_think, think:6124c78e
_TAG_NAME = r"(?:\w{1,12}[:|_])?(?:think(?:ing|_\w{1,12})?|reasoning|thought)(?::\w{1,20})?"
# The markers that start and end reasoning. Either may be missing from a reply: a chat template
# can supply the first, and a token limit can cut off the second.
_MARKER_PAIRS = [
    (f"<{_TAG_NAME}>", f"</{_TAG_NAME}>"),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|open\|> ?think ?<\|sep\|>", r"<\|close\|> ?think ?<\|sep\|>"),  # Kimi K3
    (r"<\|channel>(?:thought)?", r"<channel\|>"),  # Gemma 4
    (r"<\|channel\|>analysis", r"<\|channel\|>final(?:[^<]{0,9}<\|constrain\|>\w*)?"),  # gpt-oss
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|plamo:begin_think:plamo\|>", r"<\|plamo:end_think:plamo\|>"),  # PLaMo
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|content_thinking\|>", r"<\|content_text\|>"),  # Inkling
    (r"<\|start\|>assistant to=self", r"<\|start\|>assistant to=user"),  # Muse
]
# These end any message, so they end reasoning only after a start marker.
_CONTROL_TOKENS = [
    r"<\|(?:open|close)\|> ?\w{1,12} ?<\|sep\|>",
    r"<\|start\|>assistant",
    r"<\|(?:eom|end_message|START_RESPONSE|START_TEXT)\|>",
    r"<response>",
    r"</response>",
    r"<turn\|>",
    r"<seed:eos>",
    r"<｜end▁of▁sentence｜>",
]
_START_SOURCES, _END_SOURCES = zip(*_MARKER_PAIRS, strict=True)
_START = compile_lazily(any_of(*_START_SOURCES))
_END = compile_lazily(any_of(*_END_SOURCES))
# Without groups, and with a literal first in each alternative, `re` skips other text quickly.
_MARKER = compile_lazily("|".join([*_START_SOURCES, *_END_SOURCES, *_CONTROL_TOKENS]))
# The reply discusses the marker: "no `<think>` is needed", "a <think> tag", "<think>标签".
_QUOTED = compile_lazily(r"`|(?:</\w+>)?['\"”]? ?(?:(?:tag|block|token|marker)s?\b|标[签记])")

# Plain-text markers are ordinary words elsewhere, so they count only at the start of a reply.
_PLAIN_TEXT_REASONING = compile_lazily(
    any_of(
        # gpt-oss, decoded without its special tokens
        r".*assistantfinal|\s*(?:assistant)?(?:analysis(?=[A-Z一-鿿]).*|final(?=[A-Z一-鿿*]))",
        # Granite
        r"\s*Here(?:'s| is) my thought process:.*Here(?:'s| is) my response:",
        # Muse, whose prompt ends inside the message header
        r"\s*to=self<\|message\|>(?:.*(?:to=user<\|message\|>|<\|eom\|>)|.*)|\s*to=user(?=<)",
    ),
    re.DOTALL,
)
_PLAIN_TEXT_PREFIXES = ("analysis", "assistant", "final", "Here", "to=")


def find_reasoning_spans(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each span that is not part of the answer, in order."""
    spans: list[tuple[int, int]] = []
    position = 0
    if (text[:40].lstrip().startswith(_PLAIN_TEXT_PREFIXES) or "assistantfinal" in text) and (
        reasoning := _PLAIN_TEXT_REASONING.match(text)
    ):
        spans.append(reasoning.span())
        position = reasoning.end()
    if "<" not in text and "THINK]" not in text and "◁" not in text:
        return spans
    reasoning_start: int | None = None
    for marker in _MARKER.finditer(text, position):
        if _is_quoted(text, marker):
            continue
        if _START.fullmatch(marker[0]):
            reasoning_start = marker.start() if reasoning_start is None else reasoning_start
            continue
        if reasoning_start is None and not _END.fullmatch(marker[0]):
            spans.append(marker.span())
            continue
        start = position if reasoning_start is None else reasoning_start
        while spans and spans[-1][0] >= start:
            spans.pop()
        spans.append((start, marker.end()))
        position, reasoning_start = marker.end(), None
    return spans if reasoning_start is None else [*spans, (reasoning_start, len(text))]


def _is_quoted(text: str, marker: re.Match[str]) -> bool:
    quotation = _QUOTED.match(text, marker.end())
    if quotation and quotation[0] == "`":
        # Without a backtick before the marker, this one starts the answer: "</think>`B`".
        return "`" in text[max(0, marker.start() - 12) : marker.start()].rpartition(" ")[2]
    return bool(quotation) and text[marker.start() - 1 : marker.start()] not in ("", "\n", ".")
