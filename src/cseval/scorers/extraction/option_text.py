"""Extract a choice from a reply that gives the text of an option and no letter."""

from itertools import islice

from cseval.core.question import Question
from cseval.scorers.extraction import answer_patterns
from cseval.scorers.extraction.option_stance import OptionStanceAnalyzer
from cseval.scorers.extraction.patterns import (
    compile_lazily,
    get_text_before,
)
from cseval.scorers.extraction.true_false import extract_truth_value
from cseval.scorers.extraction.types import ExtractedAnswer
from cseval.utils.text import TRUTH_VALUES

_SENTENCE_END = compile_lazily(r"[.!?](?:\s|$|(?=[一-鿿]))|\n")
_INSIDE_WORD = compile_lazily(
    r"(?<=[a-z0-9])(?:[a-z0-9]|[.,-]\d)|(?<=\d[.,])\d|(?<=[a-z0-9]-)[a-z0-9]"
)
_ECHOED_QUESTION = compile_lazily(r"\s*+(?:[^.\n?]{0,200}\?\s*+)?")
_ARTICLE = compile_lazily(r"\ban? $")
_ORDINAL = compile_lazily(
    r"(?i)\b(first|second|third|fourth|fifth) (?:option|choice)\b|第([一二三四五])个?选?项"
)
_BILINGUAL = compile_lazily(r"([ -`{-~]*+[a-z][ -~]*+)(.+)|(.*[^ -~])([ -`{-~]*+[a-z][ -~]*+)")
_ORDINALS = ["first", "second", "third", "fourth", "fifth", *"一二三四五"]
_MAX_OCCURRENCES = 50

_Occurrence = tuple[int, int, str]


def extract_by_option_text(
    analyzer: OptionStanceAnalyzer, option_texts: dict[str, str], *, declared_only: bool
) -> ExtractedAnswer | None:
    view, question = analyzer.view, analyzer.question
    truths = {TRUTH_VALUES.get(option_text): letter for letter, option_text in option_texts.items()}
    if truths.keys() == {True, False}:
        extracted = extract_truth_value(view)
        return extracted and extracted._replace(
            answer=truths[bool(extracted.answer)], rule="wording"
        )

    # Copies of an option are found under the first letter only.
    distinct = [
        item
        for index, item in enumerate(option_texts.items())
        if question.options.index(question.options[index]) == index
    ]
    occurrences = _find_occurrences(view, distinct) or _find_occurrences(
        view, _split_bilingual_options(distinct)
    )
    occurrences = sorted([*occurrences, *_find_ordinals(view, question.letters)])
    leads = [(start, _ARTICLE.sub("", get_text_before(view, start))) for start, _, _ in occurrences]
    for start, before in reversed(leads):
        if answer_patterns.is_declaration(before):
            return _match_sentence(question, view, occurrences, start)
    if declared_only or not occurrences:
        return None
    if analyzer.is_multiple and not _remove_occurrences(view, occurrences, 0, len(view)).strip(
        " \n.,;、-"
    ):
        return _build_answer(question, occurrences)
    # The same order as for letters: a summing up, then bold type, then the first thing said.
    if (
        summary := answer_patterns.BEFORE_SUMMARY.search(leads[-1][1])
    ) and answer_patterns.is_asserted(leads[-1][1]):
        start = max(0, leads[-1][0] - len(summary[0].lstrip(".;\n ")))
        return _match_sentence(question, view, occurrences, start)
    bold = [occurrence for occurrence in occurrences if analyzer.is_bold(occurrence[0])]
    if bold and len({letter for _, _, letter in bold}) < len(option_texts):
        return _build_answer(question, bold)
    echo = _ECHOED_QUESTION.match(view)
    return _match_sentence(question, view, occurrences, echo.end() if echo else 0)


def _match_sentence(
    question: Question, view: str, occurrences: list[_Occurrence], start: int
) -> ExtractedAnswer | None:
    """The options in the sentence that starts here, unless it asks or denies something."""
    inside: list[_Occurrence] = []
    stop = _SENTENCE_END.search(view, start)
    for occurrence in occurrences:
        if occurrence[0] >= start and (stop is None or occurrence[0] < stop.start()):
            inside.append(occurrence)
            stop = _SENTENCE_END.search(view, occurrence[1])
    if not inside or (stop and stop[0].startswith("?")):
        return None
    rest = _remove_occurrences(view, inside, start, stop.start() if stop else len(view)).lower()
    # "X is not a hash function" does answer a question that asks which is not.
    if answer_patterns.NEGATION.search(rest) and not answer_patterns.NEGATION.search(
        question.question[-200:].lower()
    ):
        return None
    return _build_answer(question, inside)


def _build_answer(question: Question, occurrences: list[_Occurrence]) -> ExtractedAnswer | None:
    letters = "".join(sorted({letter for _, _, letter in occurrences}))
    if len(letters) > 1 and question.type != "multiple":
        return None
    return ExtractedAnswer(letters, "wording", (occurrences[0][0], occurrences[-1][1]))


def _remove_occurrences(view: str, occurrences: list[_Occurrence], start: int, end: int) -> str:
    edges = [start, *(edge for occurrence in occurrences for edge in occurrence[:2]), end]
    return " ".join(view[left:right] for left, right in zip(edges[::2], edges[1::2], strict=True))


def _split_bilingual_options(option_texts: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The English and Chinese halves of options such as "Audit审计", if they are unique."""
    halves = [
        (letter, half.strip(" ()/-,.:"))
        for letter, text in option_texts
        if not text.isascii() and (match := _BILINGUAL.fullmatch(text))
        for half in filter(None, match.groups())
    ]
    # One such option is more likely a term in mixed script, such as "SQL注入".
    if len(halves) < 4:
        return []
    texts = [half for _, half in halves]
    return [(letter, half) for letter, half in halves if len(half) > 1 and texts.count(half) == 1]


def _find_ordinals(view: str, letters: str) -> list[_Occurrence]:
    """Options named by position, as in "the third option" or "第三项"."""
    return [
        (*match.span(), letters[index])
        for match in islice(_ORDINAL.finditer(view), _MAX_OCCURRENCES)
        if (index := _ORDINALS.index((match[1] or match[2]).lower()) % 5) < len(letters)
    ]


def _find_occurrences(view: str, option_texts: list[tuple[str, str]]) -> list[_Occurrence]:
    """Where each text occurs as whole words, other than inside a longer option's text."""
    lowered = view.replace("İ", "I").lower()  # the one letter whose lower case is longer
    found: list[_Occurrence] = []
    for letter, option_text in option_texts:
        start = -1
        for _ in range(_MAX_OCCURRENCES if option_text else 0):
            if (start := lowered.find(option_text, start + 1)) < 0:
                break
            end = start + len(option_text)
            if not (_splits_word(lowered, start) or _splits_word(lowered, end)):
                found.append((start, end, letter))
    kept: list[_Occurrence] = []
    for occurrence in sorted(found, key=lambda item: (item[0], -item[1])):
        if not kept or occurrence[0] >= kept[-1][1] or occurrence[:2] == kept[-1][:2]:
            kept.append(occurrence)
    return kept


def _splits_word(text: str, position: int) -> bool:
    return bool(_INSIDE_WORD.match(text, position))
