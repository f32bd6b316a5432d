"""Extract CVSS vectors and CVE, CWE, CAPEC and ATT&CK ids, wherever they are in a reply.

1. declared    They follow a label or "the CWE is", or have a line to themselves.
2. remaining   The reply asserts no others.
3. endorsed, concluded, emphasised, opening    As for the options of a choice question.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cseval.core.identifiers import find_identifiers
from cseval.scorers.extraction import answer_patterns, stance_patterns
from cseval.scorers.extraction.follow_ups import CLAUSE_END, find_follow_ups, is_retracted
from cseval.scorers.extraction.patterns import (
    any_of,
    compile_lazily,
    get_text_after,
    get_text_before,
)
from cseval.scorers.extraction.statements import (
    Statement,
    is_direct_statement,
    select_final_statement,
)
from cseval.scorers.extraction.types import ExtractedAnswer, take_head_and_tail

# The words by which a field name or a question asks for each kind of identifier.
_FIELD_KEYWORDS = {
    "cvss_vector": "vector|向量",
    "cwe_id": "cwe",
    "capec_id": "capec",
    "mitigation_id": "mitigations?|缓解措施",
    "tactic_id": "tactics?|战术",
    "technique_id": "techniques?|技术",
    "cve_id": "cve",
}
_KEYWORD = compile_lazily(
    r"(?<![a-z])"
    + any_of(*(f"(?P<{field}>{keyword})" for field, keyword in _FIELD_KEYWORDS.items()))
    + r"(?![a-z]|-\d)"
)
_NOUN = any_of(
    rf"(?<![a-z])(?:{'|'.join(_FIELD_KEYWORDS.values())}|weakness|string|id|match)s?\b",
    "编号|技术|向量",
)
# The most appropriate CWE is X, Vector string: X, This maps to X
_BEFORE_DECLARED = compile_lazily(
    rf"(?:{_NOUN}(?:[^.:\n]{{0,70}}?(?:{answer_patterns.IS}|[是为]))?\)? ?:?"
    r"|\b(?:maps?|mapped|corresponds?|classified|falls)(?: \w+ly| best)? (?:to|as|under):?"
    r"|对应|映射[到为]|归类为|属于)[\s(\[]*$"
)
# Its parent is X
_BEFORE_RELATED = compile_lazily(
    r"(?:\b(?:related|parent|child|sub-?technique of|similar|see also|example|broader|confused)\b"
    r"|相关|父类?|子类|参见|类似|混淆)[^.,\n]{0,40}\s*$"
)
# The name after an id: "CWE-89 (SQL Injection)", "CWE-89: SQL Injection".
_TITLE = r"(?: *\((?:[^()\n]|\([^()\n]*\))*\)| *[:-] ?[^.,;\n]{1,120}?)?"
_INLINE_SEPARATOR = compile_lazily(
    rf"{_TITLE}[ )\]']*(?P<comma>[,;、]\s*)?(?:(?P<conjunction>and\b|以及|[和与及&+])"
    r"|(?P<disjunction>(?:and/)?or\b|或者?|/)|)[ \[']*(?:boxed: *)?"
)
_LINE_SEPARATOR = compile_lazily(r"[^\n]*\n(?:\s*(?:[-•]|\d{1,2}[.)]))? *")
_LINE_START = compile_lazily(r"(?:^|\n)[ #>•(\[-]*(?:\d{1,2}[.)] *)?$")
_LINE_END = compile_lazily(rf"{_TITLE}[ )\].]*(?:\n|$)")


class _Group(NamedTuple):
    """Identifiers that the reply lists together."""

    values: tuple[str, ...]
    start: int
    end: int
    is_disjunction: bool = False


def infer_identifier_field(description: str) -> str | None:
    """The kind of identifier that a field name or a question asks for."""
    named = {match.lastgroup for match in _KEYWORD.finditer(description.lower())}
    return next((field for field in _FIELD_KEYWORDS if field in named), None)


def extract_identifiers(
    field: str, text: str, view: str, *, declared_only: bool
) -> ExtractedAnswer | None:
    """The answer is "X", "X, Y" for a list, or "X or Y" for alternatives."""
    groups = _find_groups(field, view)
    if not groups:
        return None
    asserted = [group for group in groups if _is_asserted(view, group)]
    statement = select_final_statement(view, _find_declared(view, asserted))
    rule, group = "declared", statement and statement.payload
    if not group and not declared_only:
        rule, group = next(_find_undeclared(text, view, asserted), ("", None))
    if not group:
        return None
    return ExtractedAnswer(_resolve_group(view, group, groups), rule, (group.start, group.end))


def _find_groups(field: str, view: str) -> list[_Group]:
    groups: list[_Group] = []
    for value, start, end in take_head_and_tail(list(find_identifiers(field, view))):
        if groups and (separator := _match_separator(view, groups[-1], start, end)):
            previous = groups.pop()
            values = tuple(dict.fromkeys((*previous.values, value)))
            is_disjunction = previous.is_disjunction or separator.lastgroup == "disjunction"
            groups.append(_Group(values, previous.start, end, is_disjunction))
        else:
            groups.append(_Group((value,), start, end))
    return groups


def _match_separator(view: str, group: _Group, start: int, end: int) -> re.Match[str] | None:
    """Match the text between `group` and the next identifier, if that continues the list."""
    if start - group.end > 300:
        return None
    separator = _INLINE_SEPARATOR.fullmatch(view, group.end, start)
    if separator and separator.lastgroup in ("conjunction", "disjunction"):
        return separator
    if not separator and _starts_line(view, group):
        separator = _LINE_SEPARATOR.fullmatch(view, group.end, start)
    # In "X, Y is too broad", Y starts a new clause.
    return separator if CLAUSE_END.match(view, end) or view.startswith("、", end) else None


def _is_asserted(view: str, group: _Group) -> bool:
    before, after = get_text_before(view, group.start), get_text_after(view, group.end)
    return not (
        _get_remark(view, group) in ("excluded", "false")
        or stance_patterns.AFTER_DENIED.match(after)
        or stance_patterns.BEFORE_REJECTED.search(before[-40:])
        or _BEFORE_RELATED.search(before[-60:])
        or not answer_patterns.is_asserted(before)
    )


def _get_remark(view: str, group: _Group) -> str | None:
    after = get_text_after(view, group.end)
    remark = stance_patterns.AFTER_REMARK.match(after) if after.strip(" .\n") else None
    return remark.lastgroup if remark else None


def _find_declared(view: str, groups: list[_Group]) -> Iterator[Statement[_Group]]:
    for group in reversed(groups):
        before, after = get_text_before(view, group.start), get_text_after(view, group.end, 150)
        if _starts_line(view, group) and _LINE_END.match(after):
            is_list = "\n" in view[group.start : group.end] or before.rstrip(" ").endswith("-")
            yield Statement(group, group.start, group.end, not is_list)
        elif answer_patterns.is_declaration(before) or _BEFORE_DECLARED.search(before[-100:]):
            yield Statement(group, group.start, group.end, is_direct_statement(before, after))


def _find_undeclared(text: str, view: str, groups: list[_Group]) -> Iterator[tuple[str, _Group]]:
    values = {value for group in groups for value in group.values}
    # A technique that is named beside one of its sub-techniques is not another candidate.
    parents = {value.partition(".")[0] for value in values if value[0] == "T" and "." in value}
    groups = [group for group in groups if not parents.issuperset(group.values)]
    if len({group.values for group in groups}) == 1:
        yield "remaining", groups[0]
    endorsed = [group for group in groups if _get_remark(view, group) in ("selected", "true")]
    if len(endorsed) == 1:
        yield "endorsed", endorsed[0]
    for group in reversed(groups):
        if answer_patterns.BEFORE_SUMMARY.search(get_text_before(view, group.start)):
            yield "concluded", group
    bold = [group for group in groups if text.endswith("**", 0, group.start)]
    if len({group.values for group in bold}) == 1:
        yield "emphasised", bold[0]
    if groups and not view[: groups[0].start].strip() and CLAUSE_END.match(view, groups[0].end):
        yield "opening", groups[0]


def _resolve_group(view: str, group: _Group, groups: list[_Group]) -> str | None:
    """Apply the corrections and alternatives that follow `group`."""
    values, is_disjunction = group.values, group.is_disjunction
    later_groups = [other for other in groups if other.start > group.start]
    # A further identifier with no words around it, as in "X (Y)", extends the list.
    for other in later_groups[:1]:
        if not view[group.end : other.start].strip(" \n([-") and _LINE_END.match(view, other.end):
            values += other.values
    line_end = view.find("\n", group.end) % (len(view) + 1)
    for follow_up in find_follow_ups(view, group.end, line_end) if later_groups else ():
        for other in later_groups:
            position = other.end if follow_up.is_trailing else other.start
            if position != follow_up.position or other.values == values:
                continue
            if not (follow_up.refers_to_answer or _is_asserted(view, other)):
                continue
            if follow_up.kind == "correction" and CLAUSE_END.match(view, other.end):
                values, is_disjunction = other.values, other.is_disjunction
            elif follow_up.is_trailing or CLAUSE_END.match(view, other.end):
                values, is_disjunction = (*values, *other.values), True
    if values == group.values and is_retracted(view, group.end):
        return None
    return (" or " if is_disjunction else ", ").join(dict.fromkeys(values))


def _starts_line(view: str, group: _Group) -> bool:
    return bool(_LINE_START.search(get_text_before(view, group.start)[-24:]))
