"""Formatting of bilingual text, with each language's spacing and punctuation."""

from collections.abc import Iterable

from cseval.generators.types import BilingualText


def join_sentences(sentences: Iterable[BilingualText]) -> BilingualText:
    """Join sentences that already end in a period."""
    return _join_texts(sentences, " ", "")


def join_clauses(parts: Iterable[BilingualText]) -> BilingualText:
    """Join clauses with semicolons."""
    return _join_texts(parts, "; ", "；")


def format_bullets(items: Iterable[BilingualText]) -> BilingualText:
    """A Markdown bullet list, with a newline before and after."""
    joined = _join_texts(items, "\n- ", "\n- ")
    return BilingualText(f"\n- {joined.en}\n", f"\n- {joined.zh}\n")


def format_labeled_sentence(label: str, description: BilingualText) -> BilingualText:
    """The sentence "label: description.". `description` must have no final period."""
    return BilingualText(f"{label}: {description.en}.", f"{label}：{description.zh}。")


def format_code_block(lines: Iterable[str]) -> str:
    """A fenced Markdown code block, with a newline before and after."""
    return "\n```\n" + "\n".join(lines) + "\n```\n"


def _join_texts(
    parts: Iterable[BilingualText], english_separator: str, chinese_separator: str
) -> BilingualText:
    texts = list(parts)
    return BilingualText(
        english_separator.join([text.en for text in texts]),
        chinese_separator.join([text.zh for text in texts]),
    )
