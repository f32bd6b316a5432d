"""Decide which of several statements of an answer is final, for every question type.

A direct statement is a sentence that only declares the answer: "Answer: X", "So the answer is X".
The last one is final. Any other later statement ("for UDP the answer is X") is a remark, and
replaces a direct statement only after the reply says that it is revising its answer.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from cseval.scorers.extraction import answer_patterns
from cseval.scorers.extraction.patterns import any_of, compile_lazily

_DECLARATION_WORD = any_of(
    r"(?:the|my|our|i|we|it|is|are|be|'[sdlm]+|would|will|must|should|\w+ly|most|only|and|but"
    r"|however|then|now|yes|no|ok|think|believe|say|choose|pick|select|go|with|correct|right|best"
    r"|appropriate|answers?|ans|options?|choices?|letter|box(?:ed)?|verdict|conclusion"
    r"|(?:this )?statement|cve|cwe|capec|cvss|technique|tactic|mitigation|vector|string|ids?)\b",
    "正确|最佳|答案?|回答|选[项择]?|结论|判断|应[该当]?|认为|[本此该]题|这个?|该|说法|但|[我的是为故就]",
    r"[^a-z一-鿿]",
)
_DIRECT_SENTENCE = compile_lazily(
    rf"(?:(?:based on|given|after|considering|根据|基于|经过?)[^,]*,)?{_DECLARATION_WORD}*+$"
    r"|.*(?:\bfinal|最终)"
)
_SENTENCE_BOUNDARY = compile_lazily(r"[!?;\n]|\.(?!\d)")
_AFTER_CONDITION = compile_lazily(r"[ )\],]*(?:(?:only )?(?:if|when)|for an?|in other)\b")
_REVISION = compile_lazily(
    r"\b(?:wait|hmm+|actually|oops|sorry|correction|corrected|revis\w+|re-?(?:consider|check|read"
    r"|think|examin|evaluat)\w*|again|reflection|second thought|my mistake|i was wrong|no[,.]"
    r"|chang\w+ my|switch\w*|scratch that)"
    r"|等等|等一下|不对|更正|纠正|修正|重新|改[为选]|[想看弄搞算]错"
)
_MAX_REVISION_DISTANCE = 400


class Statement[Payload](NamedTuple):
    payload: Payload
    start: int
    end: int
    is_direct: bool


def select_final_statement[Payload](
    view: str, statements_last_first: Iterable[Statement[Payload]]
) -> Statement[Payload] | None:
    last: Statement[Payload] | None = None
    for statement in statements_last_first:
        if statement.is_direct:
            return last if last and has_revision(view, statement.end, last.start) else statement
        last = last or statement
    return last


def has_revision(view: str, start: int, end: int) -> bool:
    return bool(_REVISION.search(view[max(start, end - _MAX_REVISION_DISTANCE) : end].lower()))


def is_direct_statement(text_before: str, text_after: str) -> bool:
    return _is_direct_lead_in(text_before) and not _AFTER_CONDITION.match(text_after)


@lru_cache(maxsize=1024)
def _is_direct_lead_in(text_before: str) -> bool:
    lead_in = text_before.rstrip(" ")
    # A label may be on the line above its answer.
    if not lead_in.rstrip().endswith("."):
        lead_in = lead_in.rstrip(" \n-([")
    sentence = _SENTENCE_BOUNDARY.split(lead_in)[-1].lstrip()
    return bool(_DIRECT_SENTENCE.match(sentence) or answer_patterns.BEFORE_SUMMARY.search(sentence))
