"""Find where a reply names options by their letters."""

import re
from dataclasses import dataclass
from functools import cache
from string import ascii_uppercase
from typing import NamedTuple

from cseval.scorers.extraction import answer_patterns, stance_patterns
from cseval.scorers.extraction.patterns import (
    compile_lazily,
    get_text_after,
    get_text_before,
)
from cseval.scorers.extraction.types import take_head_and_tail

_MARKER = compile_lazily(r"(?:选?项)?[ )\].:、,-]{0,8}")
# What may stand between two letters of one group. A full stop alone ends the group.
_SEPARATOR = compile_lazily(
    r"[ )\]']{0,12}(?:选?项)?(?:\.(?= ?[,;、]| ?and\b))? {0,4}(?P<comma>[,;])?[ 、/&+]{0,6}"
    # A list may wrap after a separator, and may put each letter in a box of its own.
    r"(?:(?<=[,、])\n(?:and )?|\n(?= *boxed:))?"
    r"(?:and\b|以及|[和与及]|(?P<range>[~至-](?! )|through\b)"
    r"|(?P<hedge>(?:or|and/or)\b(?: maybe| possibly| perhaps)?|或者?|还是))?"
    r" {0,8}(?:[Oo]ption|选项|boxed:)?[ (\[']{0,12}"
)
# "A firewall", "a key": the article, not the option.
_ARTICLE = compile_lazily(
    r"A (?!(?:is|are|and|or|was|would|seems|appears|because|since|as|but|fits|best|only|does|has"
    r"|follows|works|holds|isn't|doesn't|applies|[B-H])\b)[A-Za-z0-9]"
)
# "I think": the pronoun, not the ninth option.
_PRONOUN = compile_lazily(
    r"I (?!(?:is|are|and|or|seems|appears|because|since|as|but|fits|applies|[A-Z])\b)[A-Za-z]"
)
_LOWER_CASE_END = compile_lazily(r" {0,12}(?:[)\]:,、\n]|\.(?!\w)|$|[一-鿿]|and [a-h]\b)")
_NEW_CLAUSE = compile_lazily(
    r"[ )\]]*(?:选?项)?+(?:(?!because|since|as\b|which|only|respectively)[a-z]|(?!因为)[一-鿿])"
)
_LINE_START = compile_lazily(
    r"(?:^|\n)[ >#•·(\[✅✔☑👉❌✓✗|-]*(?:x?\] ?)?(?:\d{1,2}[.)] *)?"
    r"(?P<word>option|choice|选项)?[ (\[]*$"
)
_LINE_END = compile_lazily(r"[ )\].!,;✅✓✔]*(?:\n|$)")
_BARE_END = compile_lazily(r"\.? *(?:\n|$)|\. ?[A-H](?:\.|\s*$)")
_CALLED_OPTION = compile_lazily(
    r"(?:\b(?:options?|choices?|answer|letter)|选项|(?<![\w)])[(\[]) ?$"
)
_LABEL = compile_lazily(r" ?(?:[)\]:、|]|选?项|(?P<stop>\.(?!\d)))")


@dataclass(slots=True)
class Mention:
    """One option, or several named together, as in "A, C and D"."""

    letters: str
    start: int
    end: int  # past the option's own option_text, if that follows the letter
    before: str
    after: str
    is_disjunction: bool  # "A or B"
    has_option_text: bool

    @property
    def starts_line(self) -> bool:
        return bool(_LINE_START.search(self.before, max(0, len(self.before) - 24)))

    @property
    def ends_line(self) -> bool:
        return bool(_LINE_END.match(self.after))

    @property
    def fills_line(self) -> bool:
        """Whether the line has these letters and no word."""
        start = _LINE_START.search(self.before, max(0, len(self.before) - 24))
        return bool(start and not start["word"] and not self.has_option_text and self.ends_line)

    @property
    def has_label(self) -> bool:
        label = _LABEL.match(self.after)
        # A full stop marks a label at the start of a line, but ends a sentence elsewhere.
        return bool(label and (not label["stop"] or self.starts_line))

    @property
    def is_explicit(self) -> bool:
        """Whether this is plainly an option, and not a capital that happens to stand alone."""
        return (
            self.has_option_text or self.has_label or bool(_CALLED_OPTION.search(self.before[-10:]))
        )


class _Token(NamedTuple):
    letters: str
    start: int
    end: int
    has_option_text: bool
    # The separator from the previous token, if both are in one group.
    separator: re.Match[str] | None


def find_mentions(view: str, option_texts: dict[str, str]) -> list[Mention]:
    groups: list[list[_Token]] = []
    end = 0
    for match in take_head_and_tail(
        list(_compile_letter_pattern(len(option_texts)).finditer(view))
    ):
        letters, start = match[0], match.start()
        if start < end or len(set(letters)) < len(letters):
            continue
        # An option such as "DAC" is its wording, not three letters.
        if len(letters) > 1 and letters.lower() in option_texts.values():
            continue
        if letters.islower() and not _LOWER_CASE_END.match(view, match.end()):
            continue
        text_end = _skip_option_text(view, match.end(), option_texts.get(letters.upper(), ""))
        if text_end is None and (_ARTICLE.match(view, start) or _PRONOUN.match(view, start)):
            continue
        separator = None
        if groups and start - end < 40:
            # "B. C. D" is a list, but "B. C is wrong" is two sentences.
            dotted = view[end:start].strip(" ") == "." and _BARE_END.match(view, match.end())
            separator = _SEPARATOR.fullmatch(view, start if dotted else end, start)
        end = text_end or match.end()
        if not separator:
            groups.append([])
        elif separator["range"]:
            letters = (
                ascii_uppercase[ord(groups[-1][-1].letters[-1]) - 65 : ord(letters.upper()[0]) - 64]
                or letters
            )
        groups[-1].append(_Token(letters.upper(), start, end, bool(text_end), separator))
    return [
        _build_mention(view, clause) for group in groups for clause in _split_clauses(view, group)
    ]


@cache
def _compile_letter_pattern(count: int) -> re.Pattern[str]:
    # One letter too many is matched as well, so that "Answer: E" is seen for what it is.
    last = ascii_uppercase[min(count, 25)]
    return compile_lazily(
        rf"[A-{last}a-{last.lower()}](?<![A-Za-z0-9\\°].)(?<![a-z0-9]['-].)"
        rf"(?:(?<=[A-Z])[A-{last}]{{1,{count}}})?"
        r"(?![A-Za-z0-9#]|\+\+|:\\|['&-][a-z]|\(\d|-\d|&C\b|/S\b| ?(?:语言|类|段|盘|记录))"
    )


def _skip_option_text(view: str, position: int, option_text: str) -> int | None:
    """The end of `option_text`, if it is at `position`. Letters inside it are not mentions."""
    # Most mentions are not followed by their text, and one search rules that out.
    if option_text not in view[position : position + len(option_text) + 12].lower():
        return None
    marker = _MARKER.match(view, position)
    for start in range(marker.end() if marker else position, position - 1, -1):
        start += view.startswith("(", start) and not option_text.startswith("(")
        if option_text and view[start : start + len(option_text)].lower() == option_text:
            return start + len(option_text)
    return None


def _split_clauses(view: str, group: list[_Token]) -> list[list[_Token]]:
    """Split "the answer is C, and A is wrong", where the last comma starts a new clause."""
    commas = [i for i, token in enumerate(group) if token.separator and token.separator["comma"]]
    if (
        commas
        and _NEW_CLAUSE.match(view, group[-1].end)
        and answer_patterns.is_declaration(get_text_before(view, group[0].start))
        and not _is_approved(view, group[-1].end)
    ):
        return [group[: commas[-1]], group[commas[-1] :]]
    return [group]


def _is_approved(view: str, position: int) -> bool:
    remark = stance_patterns.AFTER_REMARK.match(get_text_after(view, position))
    return bool(remark and remark.lastgroup in ("true", "selected"))


def _build_mention(view: str, group: list[_Token]) -> Mention:
    return Mention(
        letters="".join(sorted({letter for token in group for letter in token.letters})),
        start=group[0].start,
        end=group[-1].end,
        before=get_text_before(view, group[0].start),
        after=get_text_after(view, group[-1].end),
        is_disjunction=any(token.separator and token.separator["hedge"] for token in group[1:]),
        has_option_text=group[-1].has_option_text,
    )
