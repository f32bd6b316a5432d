"""Analyze a reply's mentions of options: which form a list, and the stance taken on each."""

import re
from functools import cached_property, lru_cache

from cseval.core.question import Question
from cseval.scorers.extraction import answer_patterns, stance_patterns
from cseval.scorers.extraction.mentions import Mention, find_mentions
from cseval.scorers.extraction.patterns import (
    compile_lazily,
    get_text_after,
)

_MAX_PARAGRAPH_CHARS = 500
# A line that introduces something else, such as "The other options are wrong:".
_NEW_SECTION = compile_lazily(
    r"\n#[^\n]{1,60}\n|\n(?! *-)[^\n]{0,120}(?::|\b(?:incorrect|other options)\b[^\n]{0,60}"
    r"|(?:其[他余]|错误|不正确)的?(?:选项|答案)[^\n]{0,30}"
    r"|\b(?:wrong|other) (?:answers|choices|options)) *\n",
    re.I,
)
# The heading of the next list, at the end of the text between two mentions.
_NEXT_HEADING = compile_lazily(
    r"(?:\n[^\n]{0,60}:\s*|\n ?#[^\n]{1,60}\n\s*|\n\n[^\n.]{1,30}\n)[ \d.()\[•-]*\Z"
)
_HEADING = compile_lazily(r"\n *(#[^\n]{1,40}|(?![ \d(\[•-]|[A-H]\b|选项)[^\n:.,]{1,30}(?=:))")


@lru_cache(maxsize=1024)
def _classify_text_before(text_before: str) -> str | None:
    if stance_patterns.BEFORE_REJECTED.search(text_before):
        return "rejected"
    if stance_patterns.BEFORE_TICKED.search(text_before):
        return "ticked"
    return "false" if stance_patterns.BEFORE_FALSE_LABEL.search(text_before) else None


class OptionStanceAnalyzer:
    def __init__(
        self, question: Question, text: str, view: str, option_texts: dict[str, str]
    ) -> None:
        self.view = view
        self.letters = question.letters
        self.is_multiple = question.type == "multiple"
        self._text = text
        self.mentions = find_mentions(view, option_texts)
        self.question = question

    @cached_property
    def stances(self) -> list[int]:
        """For each mention: 1 if the reply speaks for it, -1 if against, 0 if it does not say."""
        return [self.get_stance(index) for index in range(len(self.mentions))]

    @cached_property
    def last_stance_indexes(self) -> dict[str, int]:
        """For each option that the reply takes a side on, the mention where it last does."""
        return {
            letter: index
            for index, mention in enumerate(self.mentions)
            for letter in mention.letters
            if self.stances[index]
        }

    @cached_property
    def rejected(self) -> set[str]:
        return {
            letter for letter, index in self.last_stance_indexes.items() if self.stances[index] < 0
        }

    def get_stance(self, index: int, *, adjacent_only: bool = False) -> int:
        """With `adjacent_only`, only the words right beside the mention count."""
        mention = self.mentions[index]
        if label := _classify_text_before(mention.before[-40:]):
            is_selected = label == "ticked" or (label == "false" and self._asks_for_false)
            return 1 if is_selected else -1
        remark = stance_patterns.AFTER_REMARK.match(mention.after)
        if not remark and not adjacent_only and mention.is_explicit:
            later = list(stance_patterns.LATER_REMARK.finditer(self._get_paragraph(index)))
            remark = later[-1] if later else None
        if not remark:
            denied = stance_patterns.AFTER_DENIED.match(mention.after) or (
                not adjacent_only
                and (
                    stance_patterns.BEFORE_DENIED.search(mention.before[-40:])
                    or (self.is_multiple and self.is_under_denial(mention))
                )
            )
            return -1 if denied and not self._question_is_negated else 0
        sign = 1 if remark.lastgroup in ("selected", "true") else -1
        return -sign if remark.lastgroup in ("true", "false") and self._asks_for_false else sign

    def is_bold(self, position: int) -> bool:
        start = max(
            self._text.rfind("\n", max(0, position - _MAX_PARAGRAPH_CHARS), position),
            position - _MAX_PARAGRAPH_CHARS,
            0,
        )
        return self._text.count("**", start, position) % 2 == 1

    def collect_list_items(self, index: int) -> list[int]:
        """This mention, and those that carry on from it line by line in alphabetical order."""
        items = [index]
        for later in range(index + 1, len(self.mentions)):
            mention, previous = self.mentions[later], self.mentions[items[-1]]
            if not mention.starts_line:
                continue
            gap = self.view[
                previous.end : min(mention.start, previous.end + 2 * _MAX_PARAGRAPH_CHARS)
            ]
            if mention.letters <= previous.letters[-1] or _NEW_SECTION.search(gap):
                break
            if mention.is_explicit or mention.ends_line:
                items.append(later)
        return items

    def continues_list(self, index: int) -> bool:
        """Whether the option just before this one in the alphabet headed the previous item."""
        heads = [mention for mention in self.mentions[:index] if mention.starts_line]
        return bool(heads) and ord(heads[-1].letters[-1]) + 1 == ord(
            self.mentions[index].letters[0]
        )

    def is_under_denial(self, mention: Mention) -> bool:
        """Whether the nearest heading, on this line or above this list, says "not these"."""
        above = self.view[max(0, mention.start - _MAX_PARAGRAPH_CHARS) : mention.start]
        headings = _HEADING.findall(
            f"\n{above}" if mention.start <= _MAX_PARAGRAPH_CHARS else above
        )
        return bool(headings and stance_patterns.DENYING_HEADING.search(headings[-1].lower()))

    def _get_paragraph(self, index: int) -> str:
        """The text after a mention, up to the next mention or its heading."""
        end = self.mentions[index].end
        stop = self.mentions[index + 1].start if index + 1 < len(self.mentions) else len(self.view)
        text = get_text_after(self.view, end, min(stop - end, _MAX_PARAGRAPH_CHARS))
        if stop < len(self.view):
            text = _NEXT_HEADING.sub("", text)
        head, _, rest = text.partition("\n\n")
        # A heading's paragraph may come after a blank line.
        return f"{head}\n{rest.partition(chr(10) * 2)[0]}" if len(head) < 4 else head

    @cached_property
    def _asks_for_false(self) -> bool:
        return bool(stance_patterns.ASKS_FOR_FALSE.search(self.question.question[-120:]))

    @cached_property
    def _question_is_negated(self) -> bool:
        return bool(answer_patterns.NEGATION.search(self.question.question[-120:].lower()))
