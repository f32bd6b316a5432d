"""Build the view of a reply that patterns run on: no reasoning, no markup, halfwidth characters.

Characters are replaced, never removed, so a span in the view is the same span in the reply.
"""

import re
from functools import cache

from cseval.scorers.extraction.patterns import any_of, compile_lazily
from cseval.scorers.extraction.reasoning_markers import find_reasoning_spans

_COMMAND = compile_lazily(
    r"\\(?:boxed|fbox|text(?:bf|rm|it)?|math(?:bf|rm|it|sf)|left|right|quad|[()\[\],; ])"
    r"|</?(?:b|i|u|p|br|em|strong|code|eoa)\s?/?>|<\|\w{1,30}\|>"
    r"|</?(?:final_)?answer>",
    re.I,
)
# Markup that declares an answer becomes a label of the same length.
_ANSWER_LABELS = {
    r"\boxed": "boxed:",
    r"\fbox": "box: ",
    "<answer>": "answer: ",
    "<final_answer>": "final answer: ",
}
_FULLWIDTH = compile_lazily("[\uff01-\uff5e]")
_HALFWIDTH_CODES = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PUNCTUATION_CODES = str.maketrans("。【】〔〕’–—", ".[][]'--")
_MARKUP_CHARACTERS = '*＊_`${}"＂“”‘「」『』\r\t\xa0\u3000\u200b\u202f\ufeff\ufe0f'
# A model that does not stop generates another question, and answers that one.
_NEXT_QUESTION = compile_lazily(
    r"\n[ #]{0,8}+"
    + any_of(
        r"(?:(?:Single-choice|Multiple-answer|True or false|Next|New|Another) [Qq]uestion"
        r"|Question|QUESTION|Problem|Exercise|Q|True or [Ff]alse|Human|User"
        r"|[单多]选题|判断题|问题?|题目|下一题|用户) ?#?\d{0,3} *:",
        r"(?:Question |Q)\d{1,3} *[.)\n]|\[(?:Q|Question|问题|题目)\]|第 ?[\d二三四五]{1,3} ?题",
        # A stem and its options, with no heading
        r"(?=[^\n]{1,210}+\n *A[.、)][^\n]{1,100}\n *B[.、)])"
        r"(?:\d{1,3}[.、]|[^\n]+(?:\( ?\)\.?|\?) ?\n)",
    )
    + r"| Q(?<=[A-Z.)] Q)(?:uestion)?:"
)


def mask_reasoning(text: str) -> str:
    """Replace reasoning with spaces, also where its start or end marker is missing."""
    pieces: list[str] = []
    position = 0
    for start, end in find_reasoning_spans(text):
        pieces += text[position:start], " " * (end - start)
        position = end
    return "".join(pieces) + text[position:]


def convert_to_halfwidth(text: str) -> str:
    return _FULLWIDTH.sub(lambda match: chr(_HALFWIDTH_CODES[ord(match[0])]), text)


def mask_markup(text: str) -> str:
    """Replace markup with spaces, and fullwidth or Chinese punctuation with ASCII."""
    if "\\" in text or "<" in text:
        text = _COMMAND.sub(lambda m: _ANSWER_LABELS.get(m[0].lower(), " " * len(m[0])), text)
    return text.translate(_build_translation_table())


@cache
def _build_translation_table() -> list[int]:
    # str.translate is twice as fast with a list, where no lookup misses, as with a dictionary.
    table = list(range(0x10000))
    spaces = dict.fromkeys(map(ord, _MARKUP_CHARACTERS), ord(" "))
    for code, replacement in (_HALFWIDTH_CODES | _PUNCTUATION_CODES | spaces).items():
        table[code] = replacement
    return table


def find_next_question(view: str) -> int | None:
    """The position at which the reply starts another question, if it does."""
    match = _NEXT_QUESTION.search(view, len(view) - len(view.lstrip()))
    return match.start() if match else None


def strip_truncated_tail(view: str) -> str:
    """Drop the "C." on which a truncated reply ends: it is the start of an unfinished line."""
    rest, _, last_line = view.rpartition("\n")
    is_fragment = len(last_line.strip()) < 4 and rest.strip() and not rest.rstrip().endswith(":")
    return rest if is_fragment else view
