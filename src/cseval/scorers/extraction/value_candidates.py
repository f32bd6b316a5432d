"""Apply to a stated value the corrections and alternative candidates that follow it."""

import re
from collections.abc import Collection, Sequence

from cseval.scorers.extraction import prose
from cseval.scorers.extraction.follow_ups import (
    CLAUSE_END,
    FollowUp,
    find_follow_ups,
    is_retracted,
)
from cseval.scorers.extraction.patterns import compile_lazily

_TOKEN = r"[\w$/\\](?:[\w$@/\\+=-]|[.:](?=[\w\\/]))*+"
_SEPARATOR = r"(?: *+(?:[,;、/]|and\b|or\b|[和及或])){1,2} *+"
_FIRST_TOKEN = compile_lazily(_TOKEN)
_NEXT_TOKEN = compile_lazily(rf"{_SEPARATOR}{_TOKEN}")
_LAST_TOKEN = compile_lazily(rf"(?<![\w$@/\\.:+=-]){_TOKEN} *\Z")
_MORE_WORDS = compile_lazily(r" [A-Za-z][\w-]*+")
_CHINESE_VALUE = compile_lazily(r"[一-鿿]{1,11}+(?![一-鿿])")
# A list with no words around it: in brackets, after a full stop or a dash, or on the next line.
_INLINE_LIST = compile_lazily(
    rf"(?:[(\[]|\. | [-–] |—) *+({_TOKEN}(?:{_SEPARATOR}{_TOKEN})*+)\?? *+(?:[)\]]|\.? *+(?:\n|$))"
)
_NEXT_LINE_LIST = compile_lazily(
    rf"[\s.(•-]*+({_TOKEN}(?:(?:{_SEPARATOR}| ){_TOKEN})*+)\?? *+[.)]? *+(?:\n|$)"
)
_HEXADECIMAL = compile_lazily(r"(?:0x)?[0-9a-f]{6,}", re.I)
_QUOTES_TO_SPACES = str.maketrans('。’*`"“”{}\r', ".'        ")


def resolve_value(
    value: str, text: str, value_length: int, question_text: str, known: Collection[str] = ()
) -> str | None:
    """The value that the reply finally gives: "X", "X or Y" if it hedges, None if it retracts.

    `text` starts with the `value_length` characters from which `value` was parsed. `known` holds
    the reply's values for other fields, which are not candidates for this one.
    """
    if text.strip(" \n.*`") == value and (value.isalnum() or _FIRST_TOKEN.fullmatch(value)):
        return value
    text = text.translate(_QUOTES_TO_SPACES)
    bare_value = prose.strip_remarks(value)
    items = prose.split_items(bare_value)
    if not items:
        return value
    start = max(text.find(items[0]), 0) + len(items[0])
    # Lines that hold only more values of the same shape continue the list.
    while line := _NEXT_LINE_LIST.match(text, value_length):
        more_items = _find_new_items(line[1], items)
        if not _have_same_shape(more_items, items):
            break
        items, value_length = (*items, *more_items), line.end(1)
        value = bare_value = ", ".join(items)
    if alternative := _find_inline_list(text, start, value_length, items, question_text):
        return f"{bare_value} or {alternative}"
    is_corrected = False
    for follow_up in find_follow_ups(text, start, value_length):
        candidate = _read_candidate(text, follow_up, items)
        offered = prose.split_items(candidate)
        if not offered or _repeats_items(offered, items, follow_up):
            continue
        if not follow_up.refers_to_answer and (
            candidate in known or not _are_similar(offered, items, question_text)
        ):
            continue
        if follow_up.kind != "correction":
            return f"{bare_value} or {candidate}"
        value, bare_value, items, is_corrected = candidate, candidate, offered, True
    value_end = max(text.find(items[-1]), 0) + len(items[-1])
    return None if not is_corrected and is_retracted(text, value_end) else value


def _read_candidate(text: str, follow_up: FollowUp, items: Sequence[str]) -> str:
    """The value or list next to a follow-up phrase, or "" if prose is there."""
    start = follow_up.position
    if follow_up.is_trailing:
        token = _LAST_TOKEN.search(text, max(0, start - 100), start)
        candidate = token[0].strip() if token else ""
    elif token := _FIRST_TOKEN.match(text, start):
        end = token.end()
        # A candidate has as many words as the value, or one more for the unit of a number.
        for _ in range(2 if " " in items[0] else int(token[0].isdecimal())):
            if not CLAUSE_END.match(text, end) and (word := _MORE_WORDS.match(text, end)):
                end = word.end()
        while (item := _NEXT_TOKEN.match(text, end)) and CLAUSE_END.match(text, item.end()):
            end = item.end()
        candidate = text[start:end] if CLAUSE_END.match(text, end) else ""
    else:
        token = _CHINESE_VALUE.match(text, start)
        is_comparable = not items[0].isascii() or (token and token[0] in ("无", "没有"))
        candidate = token[0] if token and is_comparable else ""
    return "" if prose.is_sentence(candidate) or prose.is_comment_word(candidate) else candidate


def _repeats_items(offered: Sequence[str], items: Sequence[str], follow_up: FollowUp) -> bool:
    offered_set, item_set = set(map(str.lower, offered)), set(map(str.lower, items))
    # "Or only X" offers a part of the list in place of it. "And X" is just its last item.
    replaces_list = follow_up.kind != "addition" and follow_up.refers_to_answer
    return offered_set == item_set if replaces_list else offered_set <= item_set


def _find_inline_list(
    text: str, start: int, line_end: int, items: Sequence[str], question_text: str
) -> str | None:
    """More values of the same kind, given with no phrase at all: "ws51 (ws12, ws13)"."""
    for match in _INLINE_LIST.finditer(text, start, line_end):
        offered = _find_new_items(match[1], items)
        if _are_similar(offered, items, question_text):
            return match[1]
    return None


def _find_new_items(candidate: str, items: Sequence[str]) -> Sequence[str]:
    offered = prose.split_items(candidate)
    return [item for item in offered if item not in items and not prose.is_comment_word(item)]


def _are_similar(offered: Sequence[str], items: Sequence[str], question_text: str) -> bool:
    """A single word has no telling shape, so the question must use it as it uses the value."""
    if not _have_same_shape(offered, items):
        return False
    if len(offered) > 1 or prose.is_literal(offered[0]):
        return True
    delimiters = prose.find_delimiters(offered[0], question_text)
    return any(delimiters & prose.find_delimiters(item, question_text) for item in items)


def _have_same_shape(offered: Sequence[str], items: Sequence[str]) -> bool:
    return bool(offered) and set(map(_compute_shape, offered)) <= set(map(_compute_shape, items))


def _compute_shape(item: str) -> str:
    """ws51 and ws12 have the shape "a9", and all IPv4 addresses have "9.9.9.9"."""
    if _HEXADECIMAL.fullmatch(item):
        return "hexadecimal"
    return re.sub("[A-Z]+", "A", re.sub("[a-z]+", "a", re.sub("[0-9]+", "9", item)))
