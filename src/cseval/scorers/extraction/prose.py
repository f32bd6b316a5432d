"""Distinguish a value from the prose around it, without knowing the expected value."""

import re
from functools import lru_cache

from cseval.scorers.extraction.patterns import any_of, compile_lazily

_REMARK = compile_lazily(
    any_of(
        r"\((?:[^()]|\([^()]*+\))*+\)",
        any_of(
            # Words after a dash, a comment sign or a full stop. One word may end a range or list.
            r"(?: [-–#] | -- | // |—|[.!] |[。!])"
            r"(?= *+(?:[^\s;]++ [a-z]|[a-z]++[,:] |[^\s;一-鿿]{0,40}+ ?[一-鿿]))",
            # A clause
            r"(?<=[^\s;])(?: (?=(?:because|since|based on)\b)|(?=因为))",
            r"(?<=\w)(?<!\bthis)(?<!\bthat)(?<!\bit)(?= (?:is|are) the\b| ?是[一-鿿]{2})",
            r"(?<=[^\s;]) *[,;:] ?"
            r"(?=(?:which|whose|it|its|this|these|they|as(?! well)|since|because"
            r"|(?:al)?though|but|nothing|no other"
            r"|with|given|based|so|not|i|the (?:only|one|rest|others?))[ ']"
            r"|i\.e\.|[它该其这即]|因为|由于|[而并]?[不非]是?|每|共)",
        )
        + r"(?:(?! [-–] )[^;])*+",
    ),
    re.I,
)
_ITEM_SEPARATOR = compile_lazily(r" *(?:[,;、]|\band\b|\bor\b|以及|[和及或]|→|->)[ ]*", re.I)
_FUNCTION_WORD = compile_lazily(
    r"(?<![\w./-])(?:the|an?|is|are|was|were|be|been|it|its|this|that|these|there|which|i|you|we"
    r"|they|me|my|has|have|had|do|does|no|not|cannot|can|could|would|will|to|of|in|on|at|for|with"
    r"|from|by|if|so|too|hope|please|let)(?![\w/-]|\.\w)",
    re.I,
)
_ZH_FUNCTION_WORD = compile_lazily(
    "[是的了我你您请它该这吗呢]|无法|不能|没有.|需要|希望|[一-鿿]{12}"
)
# Words that evaluate an answer or close a reply, and are not values themselves.
_COMMENT_WORD = compile_lazily(
    r"[a-z]{3,11}(?:ed|ful|ous|[ai]ble|ly)|correct|right|wrong|final|unique|clear|unclear|unknown"
    r"|unsure|uncertain|done|thanks|sure|okay|so|not|more|less|both|it|that|this|similar|the|an?"
    r"|above|below|here|worse|better|正确|错误|唯一|未知|不确定|不知道|谢谢|完毕|好的",
    re.I,
)
_LITERAL = compile_lazily(r"[!-~]*(?:\d|\w[._:/@\\]\w|\$)[!-~]*")
_QUANTITY = compile_lazily(
    r"(?:第 ?)?-?\d[\d.:]* ?(?:[A-Za-z%]{1,12}|[一-鿿]{1,3}|/ ?\d+|out of \d+)"
)
_MAX_VALUE_WORDS = 4


# Extraction and comparison each analyze the same value several times.
@lru_cache(maxsize=1024)
def strip_remarks(value: str) -> str:
    """Drop parentheses and the clauses that follow a value: "B6 (the differential)" is B6."""
    return value if value.isascii() and value.isalnum() else _REMARK.sub("", value).strip()


@lru_cache(maxsize=1024)
def split_items(value: str) -> tuple[str, ...]:
    items = (item.strip(" .。!*`'\"“”[]{}") for item in _ITEM_SEPARATOR.split(value))
    return tuple(filter(None, items))


@lru_cache(maxsize=1024)
def is_sentence(value: str) -> bool:
    """Whether `value`, apart from its remarks, is prose."""
    return any(map(_is_prose_item, split_items(strip_remarks(value))))


def is_wordier(value: str, other: str) -> bool:
    """Whether `value` is a sentence or phrase where `other` is a shorter value."""
    if value.isascii() and " " not in value:
        return False
    items = split_items(strip_remarks(value))
    max_word_count = max(map(_count_words, split_items(other)), default=0)
    return is_sentence(value) > is_sentence(other) or all(
        not any(map(is_literal, item.split())) and _count_words(item) > max_word_count
        for item in items
    )


def is_comment_word(word: str) -> bool:
    return bool(_COMMENT_WORD.fullmatch(word))


def is_literal(item: str) -> bool:
    """Whether `item` can't be an ordinary word: a number, address, file name or id."""
    return bool(_LITERAL.fullmatch(item) or _QUANTITY.fullmatch(item))


def is_evident_value(value: str, question_text: str) -> bool:
    """Whether `value` is one without a label: literals, a list, or a name from the question."""
    items = split_items(strip_remarks(value))
    return bool(items) and all(
        is_literal(item)
        or (
            not (is_comment_word(item) or _is_prose_item(item))
            and (
                (len(items) > 1 and item.isascii() and " " not in item)
                or bool(find_delimiters(item, question_text))
            )
        )
        for item in items
    )


def find_delimiters(word: str, text: str) -> set[tuple[str, str]]:
    """The characters before and after each occurrence of `word` as a whole word in `text`."""
    text = f"\n{text}\n"
    delimiters = set()
    start = 0
    while (start := text.find(word, start + 1, -1)) > 0:
        pair = text[start - 1], text[start + len(word)]
        if not any(character.isascii() and character.isalnum() for character in pair):
            delimiters.add(pair)
    return delimiters


def _count_words(item: str) -> int:
    """A Chinese word is taken to be two characters."""
    return len(item.split()) if item.isascii() else len(item) // 2


def _is_prose_item(item: str) -> bool:
    word_count = item.count(" ") + 1
    if word_count > 1 and _QUANTITY.fullmatch(item):
        return False
    return (
        word_count > _MAX_VALUE_WORDS
        or item.endswith("?")
        or (word_count > 1 and bool(_FUNCTION_WORD.search(item)))
        or (len(item) > 2 and bool(_ZH_FUNCTION_WORD.search(item)))
    )
