"""Find the rule or query in a reply, among its drafts, examples and usage notes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cseval.scorers.extraction.patterns import any_of, compile_lazily
from cseval.scorers.extraction.prose import is_sentence
from cseval.scorers.extraction.statements import has_revision
from cseval.scorers.extraction.types import ExtractedAnswer, take_head_and_tail

# Looser than Markdown: a fence may follow prose or code on its line.
_OPENING = compile_lazily(
    r"(?:^([ >]{1,12}))?(?<![`~])(`{3,}+|~{3,}+) ?([\w+#-]{0,40}+) *+\r?\n", re.M
)
_INLINE = compile_lazily(r"`([^`\n]{1,4000}+)`")
_PLAIN_TAGS = ("", "text", "txt", "plain", "plaintext")
_REGEX_TAGS = ("regex", "regexp", "re", "re2", "pcre")
_SYNTAX_PATTERNS = {
    "regex": compile_lazily(r"\\[dswb.?]|\(\?|\[\^|[.\])][*+?{]|\||^\^", re.I),
    "yara": compile_lazily(r"\bcondition\s*+:"),
    "sql": compile_lazily(r"\A(?:\s|--.*+|/\*(?s:.*?)\*/)*+(?:select|with)\b", re.I),
}
_CHECK = (
    r"(?:(?:double|sanity|spot|cross)[ -])?(?:check|verif|test|confirm|validat|inspect|debug)\w*"
)
# The caption of a block that checks or demonstrates the answer.
_AUXILIARY_CAPTION = compile_lazily(
    any_of(
        r"\b(?:(?<!need )(?<!needs )(?<!have )to|can|could|may|quick"
        r"|optional(?:ly)?,?|as an?|for|let's|let me)"
        rf"(?: \w+)? {_CHECK}",
        rf"\b{_CHECK}(?: (?:it|this|that|them|with|by|using|query"
        r"|the (?:result|output|query|rule|count))|\W*$)",
        r"\b(?:sanity|examples?|demo\w*|illustrat\w+|usage|(?:sample|expected) \w+|for comparison"
        r"|to (?:see|view|preview|try)|try it"
        r"|(?:it|this) (?:will |would )?(?:match|ignore|return)\w*"
        r"(?=\W*$))",
        "验证|[检校核]验|核对|测试|自检|[示样]例|例如|演示|用法|调试",
        "(?:检查|确认|查看)(?:一下|结果|:|：)|[可以来于](?:检查|确认|查看)",
    ),
    re.I,
)
# The caption of the answer itself, whatever else it says.
_FINAL_CAPTION = compile_lazily(
    r"\b(?:final|corrected|revised|fixed|updated|improved|complete|full|answer)"
    r"(?: (?:\w+ )?(?:query|rule|regex|pattern|version|answer)\b|\W*$)|最终|修正|更正|完整|答案",
    re.I,
)
_COMMENT_LINE = compile_lazily(r"\s*+(?:--|//|/\*|# ).*")
_CHECKS_ANSWER = compile_lazily(
    rf"(?:{_CHECK} (?:the|this|my)|验证|检查|测试) ?(?:final|answer|最终|答案)", re.I
)
_FENCE_LINE = compile_lazily(r"(?:```|~~~)[`~]*+ ?[\w+#-]*+")
_MAX_CAPTION_CHARS = 200


class _Block(NamedTuple):
    code: str
    tag: str
    span: tuple[int, int]


def extract_code(text: str, checker: str) -> ExtractedAnswer | None:
    """The last code block, else the last inline code, else the whole reply.

    Code of another kind, such as a shell command, is skipped. So is code that checks,
    demonstrates or quotes a part of the code before it.
    """
    rule, blocks = "code block", list(_find_fenced_blocks(text))
    if not blocks:
        rule, blocks = "inline code", [_Block(m[1], "", m.span(1)) for m in _INLINE.finditer(text)]
    if not blocks:
        opening = _OPENING.search(text)
        start = opening.end() if opening else 0
        rule, blocks = "last line", [_Block(text[start:].strip(), "", (start, len(text)))]
    candidates = [block for block in take_head_and_tail(blocks) if _is_kind(block, checker)]
    final = candidates[0] if candidates else blocks[-1]
    for block in candidates[1:]:
        if not _is_auxiliary(block, final, text):
            final = block
    if not final.code.strip() or (
        rule == "last line" and not candidates and is_sentence(final.code[:200])
    ):
        return None
    return ExtractedAnswer(final.code, rule, final.span)


def _is_auxiliary(block: _Block, answer: _Block, text: str) -> bool:
    caption = _get_caption(block, text)
    if _FINAL_CAPTION.search(caption) and not _CHECKS_ANSWER.search(caption):
        return False
    return bool(_AUXILIARY_CAPTION.search(caption)) or (
        block.code.strip() in answer.code and not has_revision(text, answer.span[1], block.span[0])
    )


def _get_caption(block: _Block, text: str) -> str:
    """The line above the block, and the comment on its first line."""
    above = text[max(0, block.span[0] - _MAX_CAPTION_CHARS) : block.span[0]]
    prose = _FENCE_LINE.split(above.rstrip())
    line = prose[-2 if len(prose) > 1 and not prose[-1] else -1].strip().rpartition("\n")[2]
    comment = _COMMENT_LINE.match(block.code[:_MAX_CAPTION_CHARS])
    return f"{line} {comment[0]}" if comment else line


def _find_fenced_blocks(text: str) -> Iterator[_Block]:
    position = 0
    while opening := _OPENING.search(text, position):
        indent, fence, tag = opening.groups("")
        end = text.find(fence, opening.end())
        if end < 0:
            return
        # Spaces at either end stay, since they count in a regular expression.
        lines = [
            line for line in text[opening.end() : end].split("\n") if line.strip(f"{indent} \r")
        ]
        code = "\n".join(line.removeprefix(indent).rstrip("\r") for line in lines)
        yield _Block(code, tag.lower(), (opening.end(), end))
        position = end + len(fence)


def _is_kind(block: _Block, checker: str) -> bool:
    if checker == "regex" and block.tag not in _PLAIN_TAGS:
        return block.tag in _REGEX_TAGS
    return bool(_SYNTAX_PATTERNS[checker].search(block.code))
