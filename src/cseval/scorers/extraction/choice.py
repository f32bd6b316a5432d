"""Extract the options that a reply selects. The first rule that matches decides.

1. declared    It says so ("the answer is B", "故选B") or gives the letters a line of their own.
               `statements` decides among several.
2. opening     It starts with its selection.
3. endorsed    It goes through the options and approves of some.
4. concluded   It sums up with an option ("so it must be (B)").
5. emphasised  It puts its selection, and no other option, in bold.
6. remaining   It rejects the others, or names no others.
7. wording     It has no letter, but states the text of an option.
"""

import re
from collections.abc import Callable

from cseval.core.question import Question
from cseval.scorers.extraction import answer_patterns, option_selection
from cseval.scorers.extraction.follow_ups import CLAUSE_END, find_follow_ups
from cseval.scorers.extraction.mentions import Mention
from cseval.scorers.extraction.normalization import mask_markup
from cseval.scorers.extraction.option_selection import Selection
from cseval.scorers.extraction.option_stance import OptionStanceAnalyzer
from cseval.scorers.extraction.option_text import extract_by_option_text
from cseval.scorers.extraction.patterns import compile_lazily
from cseval.scorers.extraction.types import CompletionState, ExtractedAnswer

_MATCHERS: dict[str, Callable[[OptionStanceAnalyzer], Selection]] = {
    "declared": option_selection.match_declared,
    "opening": option_selection.match_opening,
    "endorsed": option_selection.match_endorsed,
    "concluded": option_selection.match_concluded,
    "emphasised": option_selection.match_emphasised,
    "remaining": option_selection.match_remaining,
}
# In a refusal a passing mention is no answer, and a truncated survey is not yet one.
_RULES_BY_STATE = {
    "complete": tuple(_MATCHERS),
    "truncated": ("declared", "opening", "concluded"),
    "refusing": ("declared", "opening"),
}
_ONE_WORD = compile_lazily(r"[\s(\[]*+([A-Z]{1,8}|[a-z]{1,8})[\s.)\]]*+")
# "B", "Answer: B, D" or "B. " at the start of a reply.
_LEADING_LETTERS = compile_lazily(
    r" *+(?P<label>(?:(?:the )?(?:correct |final )?answers?(?: is| are)?"
    r"|(?:正确)?答案[是为]?)[ :]*+)?"
    r"(?<![a-z])\(?(?P<letters>(?-i:[A-Z](?:[,、] ?[A-Z])*+))\b\)?[\s.]*+",
    re.I,
)
# Explanations weigh the other options, so an alternative must directly follow the answer.
_MAX_ALTERNATIVE_DISTANCE = 40


def extract_plain_choice(question: Question, view: str) -> ExtractedAnswer | None:
    """A fast path for the commonest replies: "B", "Answer: B, D" and "B. Its own text"."""
    if not (match := _LEADING_LETTERS.match(view)):
        return None
    letters = "".join(sorted(set(match["letters"]) - set(",、 ")))
    if letters.strip(question.letters) or (len(letters) > 1 and question.type != "multiple"):
        return None
    if not (rest := view[match.end() :].rstrip(" .\n")):
        return ExtractedAnswer(letters, "declared", match.span("letters"))
    if len(letters) == 1 and rest == question.options[question.letters.index(letters)]:
        rule = "declared" if match["label"] else "opening"
        return ExtractedAnswer(letters, rule, (match.start("letters"), match.end() + len(rest)))
    return None


def extract_choice(
    question: Question, text: str, view: str, state: CompletionState
) -> ExtractedAnswer | None:
    if extracted := _extract_closing_letter(question, view):
        return extracted
    option_texts = {
        letter: mask_markup(option).strip(" .\n;").lower()
        for letter, option in zip(question.letters, question.options, strict=True)
    }
    # "acd" is three options, but "bad" is a word.
    word = _ONE_WORD.fullmatch(view)
    if word and word[1] not in option_texts.values() and list(word[1]) == sorted(word[1]):
        view = view.upper()

    analyzer = OptionStanceAnalyzer(question, text, view, option_texts)
    for rule in _RULES_BY_STATE[state] if analyzer.mentions else ():
        if mentions := [analyzer.mentions[index] for index in _MATCHERS[rule](analyzer)]:
            # A list that reaches the truncation point might have continued.
            if state == "truncated" and _is_last_line_item(analyzer, mentions[-1].start):
                return None
            return _build_answer(analyzer, rule, mentions)
    if (
        state == "complete"
        and (analyzer.mentions or analyzer.is_multiple)
        and (extracted := _extract_by_exclusion(analyzer))
    ):
        return extracted
    return extract_by_option_text(analyzer, option_texts, declared_only=state != "complete")


def _extract_closing_letter(question: Question, view: str) -> ExtractedAnswer | None:
    """A letter alone on the last line is final, so the rest of the reply need not be analyzed."""
    view = view.rstrip()
    above, _, last_line = view.rpartition("\n")
    if len(letter := last_line.lstrip()) != 1 or letter not in question.letters:
        return None
    # A short line above may be another letter of the same answer, and a label may reject it.
    line_above = above.rstrip().rpartition("\n")[2].strip()
    if 0 < len(line_above) < 12 or line_above.endswith((",", "、", ":")):
        return None
    return ExtractedAnswer(letter, "declared", (len(view) - 1, len(view)))


def _build_answer(
    analyzer: OptionStanceAnalyzer, rule: str, mentions: list[Mention]
) -> ExtractedAnswer:
    mentions, has_alternative = _apply_follow_ups(analyzer, mentions)
    span = mentions[0].start, mentions[-1].end
    letters = "".join(sorted({letter for mention in mentions for letter in mention.letters}))
    if has_alternative or not set(letters) <= set(analyzer.letters):
        return ExtractedAnswer(None, rule, span)
    if analyzer.is_multiple:
        is_decided = len(letters) == 1 or not any(mention.is_disjunction for mention in mentions)
        return ExtractedAnswer(letters if is_decided else None, rule, span)
    # Copies of one option are one answer.
    options = {analyzer.question.options[analyzer.letters.index(letter)] for letter in letters}
    return ExtractedAnswer(letters[0] if len(options) == 1 else None, rule, span)


def _apply_follow_ups(
    analyzer: OptionStanceAnalyzer, mentions: list[Mention]
) -> tuple[list[Mention], bool]:
    """The mentions after any "no, D", and whether the reply adds "or maybe D"."""
    view, end = analyzer.view, mentions[-1].end
    later = {mention.start: mention for mention in analyzer.mentions if mention.start > end}
    for follow_up in find_follow_ups(view, end, end) if later else ():
        other = later.get(follow_up.position)
        if not (other and follow_up.refers_to_answer and CLAUSE_END.match(view, other.end)):
            continue
        if other.after.lstrip(" )").startswith("?") or other.letters == mentions[-1].letters:
            continue
        if follow_up.kind == "correction":
            mentions = [other]
        elif follow_up.kind == "alternative" and other.start < end + _MAX_ALTERNATIVE_DISTANCE:
            return [*mentions, other], True
    return mentions, False


def _extract_by_exclusion(analyzer: OptionStanceAnalyzer) -> ExtractedAnswer | None:
    """What is left once options are ruled out, as in "all except A"."""
    left = "".join(letter for letter in analyzer.letters if letter not in analyzer.rejected)
    if analyzer.is_multiple:
        every = answer_patterns.EVERY_OPTION.search(analyzer.view[:2000].lower())
        return ExtractedAnswer(left, "remaining", every.span()) if every and left else None
    if len(left) == 1 and len(analyzer.letters) > 2:
        return ExtractedAnswer(
            left, "remaining", (analyzer.mentions[0].start, analyzer.mentions[-1].end)
        )
    return None


def _is_last_line_item(analyzer: OptionStanceAnalyzer, position: int) -> bool:
    """Whether `position` is in a later item of a multiple-answer list, on the last line."""
    is_later = analyzer.is_multiple and any(
        m.starts_line and m.start < position for m in analyzer.mentions
    )
    return is_later and "\n" not in analyzer.view[position:].rstrip()
