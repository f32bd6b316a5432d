"""Extract text blocks from Markdown and plain text."""

import html
import re
from typing import Any

from markdown_it import MarkdownIt

from cseval.authoring.sources.chunking import Block, create_code_block
from cseval.authoring.sources.html_tree import BLOCK_TAGS, parse_html

_ALLOWED_TAGS = BLOCK_TAGS.union(
    {"a", "b", "br", "code", "del", "em", "font", "i", "img", "kbd", "mark", "small", "span"},
    {"strong", "sub", "sup", "u", "tbody", "td", "tfoot", "th", "thead"},
)
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|</?([A-Za-z][^\s<>/]*)", re.S)
_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*?\n---\n", re.S)
_PLAIN_BLOCK = re.compile(r"^```.*\n((?s:.*?))(?:^```|\Z)|^[^\S\n]*\S.*(?:\n(?!```).*\S)*", re.M)
_PLAIN_HEADING = re.compile(
    r"(?:[=-]{3,}\n)?(.{1,100})\n(?:(={3,})|[-~^]{3,})$|(#{1,6}) (.{1,100})\Z"
    r"|((?:第.{1,4}[章节]|[一二三四五六七八九十]{1,3}、)[^。\n]{1,30})$",
    re.M,
)


def parse_markdown(text: str) -> list[Block]:
    parser = MarkdownIt("commonmark").enable("table")
    for rule in ("html_inline", "html_block"):
        parser.add_render_rule(rule, _render_raw_html)
    return parse_html(parser.render(_FRONT_MATTER.sub("", text)))


def _render_raw_html(_: Any, tokens: Any, index: int, *__: Any) -> str:
    """A runbook's <hostname>, or a <script> named in a sentence, is text."""
    content: str = tokens[index].content
    if tokens[index].block and content.lstrip().lower().startswith(("<script", "<style")):
        return ""
    return _TAG.sub(
        lambda tag: (
            "" if not tag[1] else tag[0] if tag[1].lower() in _ALLOWED_TAGS else html.escape(tag[0])
        ),
        content,
    )


def parse_plain_text(text: str) -> list[Block]:
    blocks = []
    for match in _PLAIN_BLOCK.finditer(text):
        paragraph = match[0].replace("\xa0", " ")
        if match[1] is not None:
            blocks.append(create_code_block(match[1]))
            continue
        if heading := _PLAIN_HEADING.match(paragraph):
            level = len(heading[3]) if heading[3] else 1 if heading[2] else 2
            blocks.append(Block((heading[1] or heading[4] or heading[5]).strip(), "heading", level))
            paragraph = paragraph[heading.end() + 1 :]
        blocks.append(Block(paragraph))
    return blocks
