"""Helpers for building regular expressions and for bounding the text that they run on.

A pattern named BEFORE_ is searched for in `get_text_before`, and one named AFTER_ is matched at
the start of `get_text_after`. Both windows are short, so the cost of a match does not depend on
the length of the reply.
"""

import re

from cseval.utils.lazy_regex import compile_on_use


def compile_lazily(source: str, flags: int = 0) -> re.Pattern[str]:
    """Word boundaries are ASCII, so that an English word matches where it touches Chinese text."""
    return compile_on_use(source, flags | re.ASCII)


def any_of(*sources: str) -> str:
    return f"(?:{'|'.join(sources)})"


def get_text_before(view: str, position: int) -> str:
    return _normalize_window(view[max(0, position - 150) : position])


def get_text_after(view: str, position: int, length: int = 70) -> str:
    return _normalize_window(view[position : position + length])


def _normalize_window(text: str) -> str:
    text = text.lower()
    while "  " in text:
        text = text.replace("  ", " ")
    return text
