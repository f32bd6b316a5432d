"""Whether a reply says true or false. The first rule that matches decides.

1. declared   It says so ("Answer: false", "该说法错误") or gives the word a line of its own.
              `statements` decides among several.
2. opening    It starts with the word.
3. concluded  It ends a sentence on the word ("so it is false", "所以是错的").
"""

from collections.abc import Iterator

from cseval.scorers.extraction import answer_patterns
from cseval.scorers.extraction.patterns import compile_lazily, get_text_after, get_text_before
from cseval.scorers.extraction.statements import (
    Statement,
    is_direct_statement,
    select_final_statement,
)
from cseval.scorers.extraction.types import ExtractedAnswer, take_head_and_tail

# A verdict must end its clause, or 对 would be found in 对称, and "no" in "no key".
_VERDICT = compile_lazily(
    r"(?i)(?=[tfyncirwaud不并对错正是否成准有没真假无确站√✓✔×✗✘])(?:"
    r"\b(?P<not>not (?:\w{1,12}ly |quite |always )?)?"
    r"(?:(?P<true>true|yes|yep|correct|right|accurate|(?-i:T))"
    r"|false|no|nope|incorrect|inaccurate|wrong|untrue|(?-i:F))"
    r"|(?P<bu>并?不(?:完全|太|一定)?(?:是(?=[对正错]))?|并非)?"
    r"(?:(?P<dui>正确|对|是|成立|准确|无误|没有?错|确实如此|(?<![一-鿿])真|(?<=[为是])真|[√✓✔])"
    r"|错误|(?<![不出报有没])错|并非如此|站不住脚|(?<=有)错|否|有误"
    r"|(?<![一-鿿])假|(?<=[为是])假|[×✗✘])(?: {0,3}[的了]|命题)?"
    r")(?=[ '\])]{0,8}(?:[.,;:!(\n✅❌]|-(?!\w)|$|(?<= )(?:because|since|as|but)\b|(?<= )因为))",
)
# "true or false", "是否", "对错": the question's words, not an answer.
_ECHO = compile_lazily(
    r"(?:true|false|yes|no|correct|[对错是否确误])[ ']*(?:/|\bor|或者?|还是|与)[ ']*$"
)
_LINE_END = compile_lazily(r"[ '\]).!✅❌]*(?:\n|$)")
_LINE_START = compile_lazily(r"(?:\n[ '#>(\[✅✔❌→-]*|^ ?[ab][.)] ?)$")
_IS = r"(?: (?:is|be|isn't)|'s)(?: (?:\w+ly|therefore|thus|indeed))?[ :'(\[\n]*$"
_ZH_IS = (
    r"(?:整体|总体|因此|显然|应该?|应当|就|并|也|完全|基本|判断|判定|应?[是为判 ])*[ :'(\[\n]*$"
)
_ABOUT_STATEMENT = compile_lazily(
    rf"\b(?:statement|claim|assertion|proposition)\b(?:[^.\n]{{0,130}}?)??{_IS}"
    rf"|(?:说法|表述|陈述|描述|叙述|命题|观点|论断|推断|题目|题干|[本此]题|这句话|判断){_ZH_IS}"
)
_AGREEMENT = compile_lazily(
    r"(?i)\s*(?:i (?P<dis>dis|do not |don't )?agree\b|我?(?P<bu>不)?(?:同意|赞同))"
)
_CONCLUDING = compile_lazily(
    rf"\b(?:this|that|it){_IS}|\b(?:therefore|thus|hence|so)[,:]? $|[?(] ?$"
    rf"|(?:所以|因此|故|综上|这|这样|做法|[选是为]),?{_ZH_IS}"
)


def extract_truth_value(view: str) -> ExtractedAnswer | None:
    verdicts = list(_find_verdicts(view))
    statements = (
        Statement(verdict, *verdict.span, is_direct)
        for verdict, is_direct in verdicts
        if verdict.rule == "declared" or is_direct
    )
    if statement := select_final_statement(view, statements):
        return statement.payload
    last_by_rule = {verdict.rule: verdict for verdict, _ in reversed(verdicts)}
    if "opening" not in last_by_rule and (agreement := _AGREEMENT.match(view)):
        value = not (agreement["dis"] or agreement["bu"])
        return ExtractedAnswer(value, "opening", agreement.span())
    return last_by_rule.get("opening") or last_by_rule.get("concluded")


def _find_verdicts(view: str) -> Iterator[tuple[ExtractedAnswer, bool]]:
    """Yield each verdict, last first, and whether it is a direct statement."""
    indent = len(view) - len(view.lstrip(" \n'#>([-✅✔❌"))
    for word in reversed(take_head_and_tail(list(_VERDICT.finditer(view)))):
        before, after = get_text_before(view, word.start()), get_text_after(view, word.end())
        if _is_echo(word[0], before):
            continue
        is_negated = bool(word["not"] or word["bu"]) or before.endswith("isn't ")
        value = bool(word["true"] or word["dui"]) != is_negated
        if word.start() == indent:
            # "Yes," may only acknowledge the question, but "Yes." answers it.
            yield ExtractedAnswer(value, "opening", word.span()), after.lstrip(" ")[:1] in ".\n"
        # A bare 是 after other words is the verb that introduces the verdict.
        elif word[0] == "是" and after.startswith(":"):
            continue
        elif _LINE_START.search(before) and _LINE_END.match(after):
            yield ExtractedAnswer(value, "declared", word.span()), True
        elif answer_patterns.is_declaration(before) or (
            _ABOUT_STATEMENT.search(before) and answer_patterns.is_asserted(before)
        ):
            is_direct = is_direct_statement(before, after)
            yield ExtractedAnswer(value, "declared", word.span()), is_direct
        elif _CONCLUDING.search(before[-40:]) and answer_patterns.is_asserted(before):
            yield ExtractedAnswer(value, "concluded", word.span()), False


def _is_echo(word: str, before: str) -> bool:
    return bool(_ECHO.search(before[-20:])) or before[-1:] + word[0] in ("是否", "对错", "与否")
