"""Find the phrases after an answer that offer another candidate, correct it or retract it.

A phrase matters only if a candidate is next to it. What a candidate looks like depends on the
question type, so the caller checks that.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from cseval.scorers.extraction.patterns import any_of, compile_lazily

_MAX_FOLLOW_UP_CHARS = 1500
_MAX_PHRASES = 100
_MODAL = r"(?:could|might|may|can)"
_ADVERBS = r"(?: (?:also|well|just|as|even|still|instead|\w+ly))*"
_PRONOUN = r"(?:it|this|that|they|(?:the |my )?(?:\w+ )?answer)"
# What may come between a phrase and its candidate.
_FILLER = any_of(
    rf"(?:{_PRONOUN}|'s|is|are|be|was|would|should|must|{_MODAL}|maybe|perhaps|(?!only)\w{{3,}}ly"
    r"|also|even|just|only|else|then|rather|try|wait|sorry|i meant?|options?|boxed|includes?"
    r"|possible|plausible|consider|less|more)\b",
    "正确答案|答案|应[该当]?|可能|也许|其实|包括|选项?|[是为有也就]",
    r"[\s:,.!(\[>…—–-]",
)
_CLAUSE_START = r"(?<=[.!?;,(\[#\n—–-]) {0,4}(?:but |though |although |但是?|不过)?"

_CORRECTION = any_of(
    # No, it is X
    rf"{_CLAUSE_START}(?:(?:no )?wait|actually|其实|实际上|应该?[为是]"
    r"|(?:no|nope|sorry|oops|wrong|or rather|rather|不对?|等等|错了|抱歉)(?= ?[,.:!…—–-]))",
    # Correction: X
    r"\b(?:correction|scratch that|make that|i meant?|on (?:second thoughts?|reflection)"
    r"|my mistake|i was wrong|that(?:'s| is) (?:wrong|incorrect)|chang\w+ (?:that|it) to"
    r"|chang\w+ my mind|(?:real|actual) answer)\b",
    "更正|纠正|改[为成]|[说写算看]错了",
)
_ALTERNATIVE = any_of(
    # Or X
    rf"{_CLAUSE_START}(?:(?:or|and/or|maybe|perhaps|possibly|potentially|otherwise|else|vs|versus"
    r"|unless|alt|backup(?=:)|less likely|other options(?=:)"
    r"|failing that|if not(?: that)?|if (?:that|this|it)(?:'s| is) (?:wrong|incorrect))\b"
    r"|或[者许是]?|抑或|还是|也许|可能|要么|否则|不然)",
    # It could be X
    rf"(?:{_CLAUSE_START}|\b{_PRONOUN} ){_MODAL}{_ADVERBS} be\b",
    rf"\b{_MODAL} (?:also|equally|instead|just as \w+) be\b|[也还又亦]有?可[能以]|也许是",
    # Other candidates: X
    r"\b(?:alternat\w+|runner-up|fallback)(?: answers?)?\b",
    r"\b(?:(?:an)?other|second|next|backup|further)[ -](?:\w+ )?(?:candidate|guess|possibilit)\w*",
    r"\b(?:another|other possible|second) (?:\w+ )?(?:option|choice|answer)s?\b",
    r"\b(?:also (?:possible|plausible|consider)|equally \w+|candidates(?=:))",
    r"\b(?:either (?:that|this|it) or|between (?:that|this|it) and)\b",
    r"(?:n't|not) (?:rule out|exclude)\b|(?:不能?|无法)排除",
    r"[备候]选(?:答案|项)?|其次|(?:另一[种个]|其他)可能性?",
)
# And X. Explanations contain lists, so this counts only directly after the answer.
_ADDITION = r"(?<=[(\[\n.;—–-]) {0,4}" + any_of(
    r"(?:and|also|plus|as well as)\b", r"以及|还有|另外|加上|(?<=[(\n])[和及+&]"
)
# The port might be X, Actually the port is X. The subject may be something other than the answer.
_TENTATIVE = rf"\b(?:{_MODAL}{_ADVERBS} be|probably|likely|or)\b|可能|或"
_RESTATEMENT = (
    r" {0,4}\b(?:actually|wait|no,|sorry|correction)[,: ]+the(?: \w+){1,3}? (?:is|are|should be)\b"
)
# Whatever its wording, a remark on the answer's own line may end on another candidate.
_PREDICATE = r"\b(?:is|be|and|also|then)\b|:(?![\d/\\])|(?<![不非因])[是为]"

_LEADING = compile_lazily(
    any_of(
        f"(?P<restatement>{_RESTATEMENT})(?<!answer is)",
        f"(?P<correction>{_CORRECTION})",
        f"(?P<alternative>{_ALTERNATIVE})",
        f"(?P<addition>{_ADDITION})",
        f"(?P<tentative>{_TENTATIVE})",
        f"(?P<predicate>{_PREDICATE})",
    ),
    re.I,
)
_FILLERS = compile_lazily(f"{_FILLER}*+", re.I)
# X is also possible
_TRAILING = compile_lazily(
    r" (?:(?:is|are|seems?|remains?) (?:(?:also|equally|another|just as) (?:an? )?"
    r"(?:possib|plausib|likely|valid|correct|candidate|option)|an? (?:possibility|candidate"
    r"|alternative)|possible|plausible)\w*"
    rf"|(?:(?:{_MODAL}|would) )?(?:also|equally) (?:fit|qualif|work|appl)\w*"
    rf"|(?:{_MODAL} be (?:it|right|the answer)|too|as well|cannot be ruled out))"
    r"(?: too| as well)?(?= *(?:[.,;)\n]|$))"
    r"| ?(?:也|同样)(?:有?可能|符合|正确|可以|对|是候选)(?![一-鿿]{2})",
    re.I,
)
# Every phrase above has a word, and the text after a short answer usually has none.
_WORD = compile_lazily(r"[A-Za-z]{2}|[一-鿿]")
# The candidate is raised only to be rejected: "it could be X, but its intervals vary".
_DISMISSAL = compile_lazily(
    r"(?:[^.\n]|\.\w){0,80}?"
    r"(?:\b(?:but|however|yet|except)\b(?!,? (?:i\b|it (?:could|might|may)))|但|不过|然而)",
    re.I,
)
_RETRACTION = compile_lazily(
    r"[\s.,(—–-]*+(?:(?:no|wait|actually|sorry|hmm|不|等等)[\s,.]*+)*+"
    r"(?:(?:that|this)(?:'s| is) (?:wrong|incorrect|not right)|scratch that|i (?:retract|take) th"
    r"|i was wrong|(?:这个答案)?不对(?![一-鿿])|我?撤回)",
    re.I,
)
# A candidate ends its clause. In "also, X is a backup host" it is the subject of a remark.
CLAUSE_END = compile_lazily(
    r" *+(?:[,;:!?()\[\]\n—–]|[.-](?!\w)|$|(?:if|too|as|instead|though|depending|given|since"
    r"|because|but|which|based|here|or|and)\b|(?![是为的只不没每虽则])[一-鿿]{1,4}+(?![一-鿿]))",
    re.I,
)


class FollowUp(NamedTuple):
    kind: Literal["correction", "alternative", "addition"]
    # Where the candidate starts, or where it ends if the phrase is trailing.
    position: int
    is_trailing: bool
    # False if the phrase may be about something else, so the candidate must resemble the answer.
    refers_to_answer: bool
    # Whether only punctuation separates the phrase from the line of the answer.
    is_adjacent: bool


def find_follow_ups(view: str, start: int, line_end: int) -> Iterator[FollowUp]:
    """Search `view` from `start`. The text of the answer and its remarks ends at `line_end`."""
    line_end = min(line_end, start + _MAX_FOLLOW_UP_CHARS)
    end = line_end + _MAX_FOLLOW_UP_CHARS
    if not _WORD.search(view, start, end):
        return
    for match in islice(_LEADING.finditer(view, start, end), _MAX_PHRASES):
        fillers = _FILLERS.match(view, match.end(), end)
        position = fillers.end() if fillers else match.end()
        is_inline = match.start() < line_end
        is_adjacent = not view[line_end : match.start()].strip(" \n.(-")
        name = match.lastgroup
        if name in ("correction", "restatement"):
            yield FollowUp("correction", position, False, name == "correction", is_adjacent)
        elif name == "addition":
            if is_adjacent:
                yield FollowUp("addition", position, False, True, True)
        elif name == "predicate":
            if is_inline:
                yield FollowUp("alternative", position, False, False, True)
        # Further on, "or" inside a sentence belongs to the explanation: "not 2, 4, or 5".
        elif is_inline or (
            not _DISMISSAL.match(view, position) and (is_adjacent or not _is_inner_or(view, match))
        ):
            yield FollowUp("alternative", position, False, name == "alternative", is_adjacent)
    for match in _TRAILING.finditer(view, start, end):
        if not _DISMISSAL.match(view, match.end()):
            yield FollowUp("alternative", match.start(), True, True, match.start() < line_end)


def is_retracted(view: str, answer_end: int) -> bool:
    return bool(_RETRACTION.match(view, answer_end))


def _is_inner_or(view: str, match: re.Match[str]) -> bool:
    previous = view[max(0, match.start() - 4) : match.start()].rstrip(" (")[-1:]
    return match[0].strip().lower() in ("or", "或", "或者") and previous not in ".!?\n"
