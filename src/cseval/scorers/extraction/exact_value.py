"""Extract an exact value. The rules are tried in order, and the first that matches decides.

1. declared    It follows "Answer:" or "the answer is", or is in a box.
2. opening, last line       It has the first or the last line to itself.
3. concluded   A sentence ends on it: "that gives ws51".
4. remaining, emphasised    It is the only value in a paragraph of its own, or in bold.
"""

import re
from collections.abc import Iterator

from cseval.scorers.extraction import answer_patterns, prose
from cseval.scorers.extraction.labeled_lines import (
    MAX_VALUE_CHARS,
    find_closing_lines,
    parse_value,
)
from cseval.scorers.extraction.markup import BOX, mask_value_markup, strip_latex
from cseval.scorers.extraction.normalization import mask_markup
from cseval.scorers.extraction.patterns import any_of, compile_lazily, get_text_before
from cseval.scorers.extraction.statements import (
    Statement,
    is_direct_statement,
    select_final_statement,
)
from cseval.scorers.extraction.types import ExtractedAnswer, take_head_and_tail
from cseval.scorers.extraction.value_candidates import resolve_value

_ADVERBS = r"(?:,? (?:most |almost )?(?:[a-z]{3,12}ly|therefore|thus|then)\b,?)?"
_DECLARATION = compile_lazily(
    any_of(
        r"(?:answer(?<![a-z]answer)|答案)"
        + any_of(
            r"[ *\]】\"]{0,20}+:",
            r"(?<=【答案)】|(?<=<answer)>",
            r"[* \r]{0,6}+$",  # a heading
            r"[ *]{0,6}+(?P<verb>(?:is|(?:should|must|would) be)\b|应?该?[是为])"
            r"(?P<colon>[ *]{0,4}:)?",
        )
    )
    + _ADVERBS,
    re.I | re.M,
)
_HEADING = compile_lazily(r"(?:^|\n)[#* ]*(?:final |最终)?(?:answer|答案) *$")
# "\boxed{1}, \boxed{7}" is one answer.
_BOXES = compile_lazily(rf"{BOX}(?:(?:[\s$,、和或]|\\[(), ]|and|or){{1,12}}{BOX})*+")
_CONCLUSION = compile_lazily(
    r"(?:\b(?:is|are|was|were|be|it's|gives(?: us)?|yields|leaves|get|equals|namely|points to"
    r"|(?:so|therefore|thus|hence),)(?![\w'])"
    r"|得[到出]|等于|剩下|[是为即]|(?<!\d):(?![/\\])|:(?= )| [=→](?= ))" + _ADVERBS + ":?",
    re.I,
)
_RESULT_VERB = compile_lazily(r"(?:gives|yields|leaves|get|得到|得出)(?: us)?[ :]*$")
_BOLD = compile_lazily(r"\*\*([^*\n]{1,200})\*\*(?!:)")
# Not capitalized, since that would be a heading.
_BARE_PARAGRAPH = compile_lazily(r"(?:\A|\n\n)[*`]*+([a-z0-9](?:[!-~]|(?<=,) )*+) *(?=\n\n|\s*\Z)")
_MAX_CONCLUSION_CUES = 12
_MAX_SENTENCE_CHARS = 200
_PLACEHOLDERS = ("value", "取值")

_Statement = Statement[str]


def extract_value(text: str, question_text: str, *, declared_only: bool) -> ExtractedAnswer | None:
    view = mask_value_markup(text)
    declared = _find_declared(text, view, question_text)
    rule, statement = "declared", select_final_statement(view, declared)
    if not statement and not declared_only:
        rule, statement = next(_find_undeclared(view, question_text), ("", None))
    if not statement:
        return None
    value, start, end, _ = statement
    following = view[start : end + MAX_VALUE_CHARS]
    answer = resolve_value(value, following, end - start, question_text)
    return ExtractedAnswer(answer, rule, (start, end))


def _find_declared(text: str, view: str, question_text: str) -> Iterator[_Statement]:
    """Yield declared values, last first. Prose after a label is yielded only if nothing else is."""
    # A substring test is much faster than the case-insensitive pattern.
    cues = list(_DECLARATION.finditer(view)) if "答案" in view or "answer" in view.lower() else []
    if "\\boxed" in text:
        cues = sorted([*cues, *_BOXES.finditer(text)], key=re.Match.start)
    sentence, has_value = None, False
    for cue in reversed(take_head_and_tail(cues)):
        is_box = cue[0].startswith("\\")
        value, start, end = _parse_box(cue) if is_box else _parse_at(view, cue.end())
        before = _get_plain_text_before(view, start)
        if not value or value.lower() in _PLACEHOLDERS or not answer_patterns.is_asserted(before):
            continue
        if cue[0].rstrip("* \r").lower() in ("answer", "答案") and not _HEADING.search(before):
            continue
        is_label = is_box or not cue["verb"] or bool(cue["colon"])
        if prose.is_sentence(value) or prose.is_comment_word(value):
            # "Answer: the host is ws51"
            is_short = is_label and len(value) < _MAX_SENTENCE_CHARS
            conclusion = is_short and _find_conclusion(view, start, end, question_text, is_label)
            if not conclusion:
                sentence = sentence or (Statement(value, start, end, False) if is_label else None)
                continue
            value, start, end, _ = conclusion
        is_direct = is_box or is_direct_statement(before, "")
        has_value = True
        yield Statement(
            value,
            start,
            end,
            is_direct and (is_label or prose.is_evident_value(value, question_text)),
        )
    if sentence and not has_value:
        yield sentence


def _find_undeclared(view: str, question_text: str) -> Iterator[tuple[str, _Statement]]:
    """Yield each rule's statement, in order of precedence."""
    opening = _parse_lines(view, 0)
    closing, lines = opening, [("last line", opening)]
    if view[opening.end :].strip():
        closing = _parse_lines(view, find_closing_lines(view))
        lines = [("last line", closing), ("opening", opening)]
    # A closing list or "ws12 - irregular" more likely belongs to the explanation.
    if not closing.is_direct:
        lines.reverse()
    lines = [(rule, line) for rule, line in lines if not _is_heading_or_comment(line.payload)]
    evident = [pair for pair in lines if prose.is_evident_value(pair[1].payload, question_text)]
    yield from (pair for pair in evident if pair[1].is_direct)
    start = max(0, len(view.rstrip()) - MAX_VALUE_CHARS)
    conclusion = _find_conclusion(view, start, len(view), question_text)
    if conclusion and conclusion.is_direct:
        yield "concluded", conclusion
    yield from evident
    paragraphs = [m for m in _BARE_PARAGRAPH.finditer(view) if not _is_heading_or_comment(m[1])]
    if len(paragraphs) == 1:
        yield "remaining", _parse_lines(view, paragraphs[0].start(1))
    if conclusion:
        yield "concluded", conclusion
    bold = [m for m in _BOLD.finditer(view, start) if prose.is_evident_value(m[1], question_text)]
    if len({match[1] for match in bold}) == 1:
        before = _get_plain_text_before(view, bold[0].start())
        if not answer_patterns.NEGATION.search(before.rpartition(".")[2]):
            yield "emphasised", Statement(bold[0][1], *bold[0].span(1), False)
    yield from (pair for pair in lines if not prose.is_sentence(pair[1].payload))
    # The expected value may itself be a phrase, so a reply of one line is still compared with it.
    if lines and opening.end >= len(view.rstrip()):
        yield "last line", opening


def _find_conclusion(
    view: str, start: int, end: int, question_text: str, is_labeled: bool = False
) -> _Statement | None:
    """The last sentence that sums up with a value, or else the last that ends on one."""
    conclusions: list[_Statement] = []
    for cue in list(_CONCLUSION.finditer(view, start, end))[-_MAX_CONCLUSION_CUES:]:
        value, value_start, value_end = _parse_at(view, cue.end())
        # The rest of a remark or a list is not a new statement.
        if not value or (conclusions and cue.start() < conclusions[-1].end and cue[0] == ":"):
            continue
        if prose.is_sentence(value) or prose.is_comment_word(prose.strip_remarks(value)):
            continue
        before = _get_plain_text_before(view, value_start)
        is_summary = bool(
            answer_patterns.BEFORE_SUMMARY.search(before)
            or _RESULT_VERB.search(before)
            or view.startswith(("**", " **"), value_start)
            or is_labeled
        )
        is_word = is_summary and " " not in prose.strip_remarks(value)
        is_value = is_word or prose.is_evident_value(value, question_text)
        if is_value and answer_patterns.is_asserted(before):
            conclusions.append(Statement(value, value_start, value_end, is_summary))
    return _select_conclusion(conclusions)


def _select_conclusion(conclusions: list[_Statement]) -> _Statement | None:
    summaries = [conclusion for conclusion in conclusions if conclusion.is_direct]
    candidates = summaries or conclusions
    # On one line the first is the answer, and the rest are remarks on it or alternatives to it.
    return next((item for item in candidates if item.end == candidates[-1].end), None)


def _parse_at(view: str, start: int) -> tuple[str, int, int]:
    value, length = parse_value(view[start : start + MAX_VALUE_CHARS].partition("</answer>")[0])
    return _trim_value(value), start, start + length


def _parse_lines(view: str, start: int) -> _Statement:
    """The line or list at `start`. It is direct if it is one line with no other words."""
    value, length = parse_value("\n" + view[start : start + MAX_VALUE_CHARS])
    value, end = _trim_value(value), start + length - 1
    is_direct = "\n" not in view[start:end].strip() and " " not in value.replace(", ", "")
    return Statement(value, start, end, is_direct and not view.startswith("- ", start))


def _parse_box(boxes: re.Match[str]) -> tuple[str, int, int]:
    content = mask_value_markup(strip_latex(boxes[0][:MAX_VALUE_CHARS])).replace("\n", ", ")
    label = _DECLARATION.search(content)
    return _trim_value(content[label.end() :] if label else content), *boxes.span()


def _is_heading_or_comment(value: str) -> bool:
    return not value or value.startswith("#") or value.endswith(":") or prose.is_comment_word(value)


def _get_plain_text_before(view: str, position: int) -> str:
    window = mask_markup(view[max(0, position - 150) : position])
    return get_text_before(window, len(window))


def _trim_value(value: str) -> str:
    return " ".join(value.replace("**", "").replace("`", "").strip(" \r*\"'“”.。!").split())
