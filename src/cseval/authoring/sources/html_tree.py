"""Extract text blocks from an HTML document's tree."""

import itertools
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from cseval.authoring.sources.chunking import Block, create_code_block, unwrap_lines
from cseval.core.limits import MEGABYTE
from cseval.utils.text import clip_text, remove_whitespace

_HEADING_TAGS = frozenset(f"h{level}" for level in range(1, 7))
BLOCK_TAGS = _HEADING_TAGS.union(
    {"article", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl", "dt"},
    {"figcaption", "figure", "header", "hr", "li", "main", "ol", "p", "pre", "section"},
    {"summary", "table", "tr", "ul"},
)
_ROW_BLOCK_TAGS = _HEADING_TAGS | {"tr", "table", "pre"}
_IGNORED_TAG = re.compile("button|footer|iframe|nav|noscript|script|select|style|svg|title")
_IGNORED_ROLE = re.compile(
    "navigation|banner|contentinfo|search|nav|navbar|menu|sidebar|breadcrumbs?|footer|toc"
    "|headerlink|linenos"
)
# XHTML. An HTML parser would leave the element open, and <script/> would hide all that follows.
_SELF_CLOSED_TAG = re.compile(
    r"""<(a|div|iframe|script|span|style|textarea|title)(\s(?:[^<>]*["'\s])?)?/>"""
)
_LINE_BREAK = "\0"
# Within both limits, even the worst markup parses quickly.
_MAX_UNPROBED_BYTES, _MAX_UNPROBED_TAGS = 16_000, 300


class MarkupLimitError(ValueError):
    """Parsing the document would exceed the CPU or memory limit for its size."""


class _Context(NamedTuple):
    """What a node inherits from its ancestors."""

    in_code: bool = False
    in_row: bool = False
    in_link: bool = False
    in_main: bool = False
    heading_level: int = 0
    list_depth: int = 0
    list_markers: Iterator[str] | None = None


def parse_html(text: str) -> list[Block]:
    """The blocks in <main>, or else those of the whole page."""
    content = _SELF_CLOSED_TAG.sub(r"<\1\2></\1>", text).encode(errors="replace")
    if len(content) > _MAX_UNPROBED_BYTES or content.count(b"<") > _MAX_UNPROBED_TAGS:
        _check_parse_cost(content)
    builder = _BlockBuilder()
    # Iterative, since unclosed tags can nest past the recursion limit. None ends a block.
    pending: list[tuple[LexborNode | None, _Context]] = [
        (LexborHTMLParser(content).body, _Context())
    ]
    while pending:
        node, context = pending.pop()
        if node is None:
            builder.end_block(context)
        elif node.is_text_node:
            builder.add_text(node.text_content or "", context)
        elif node.is_element_node and not _is_ignored(node, context):
            child_context = builder.enter_element(node, context)
            if _is_block(node.tag, context):
                pending.append((None, child_context))
            children = [(child, child_context) for child in node.iter(include_text=True)]
            pending += reversed(children)
    return builder.main_blocks or builder.blocks


def _check_parse_cost(content: bytes) -> None:
    """HTML tree construction is quadratic in nesting and cannot be interrupted in this process."""
    cpu_seconds = 1 + len(content) // (2 * MEGABYTE)
    memory_bytes = 200 * MEGABYTE + 60 * len(content)
    script = Path(__file__).with_name("html_probe.py")
    command = [sys.executable, "-P", str(script), str(cpu_seconds), str(memory_bytes)]
    # mimalloc would reserve more than `memory_bytes` at start-up.
    env, timeout = os.environ | {"PYTHONMALLOC": "default"}, 30 * cpu_seconds
    try:
        subprocess.run(
            command, input=content, env=env, capture_output=True, timeout=timeout, check=True
        )
    except subprocess.SubprocessError as error:
        raise MarkupLimitError(
            f"its markup is nested too deeply to parse within {cpu_seconds} s of CPU time and "
            f"{memory_bytes // MEGABYTE:,} MB. Close its open tags, or save it as text."
        ) from error


def _is_block(tag: str | None, context: _Context) -> bool:
    """A table row stays one line and code one block, whatever they contain."""
    if context.in_code:
        return tag == "pre"
    return tag in (_ROW_BLOCK_TAGS if context.in_row else BLOCK_TAGS)


def _is_ignored(node: LexborNode, context: _Context) -> bool:
    tag, attributes = node.tag or "", node.attributes
    if _IGNORED_TAG.fullmatch(tag) or "hidden" in attributes:
        return True
    if "display:none" in remove_whitespace(attributes.get("style") or ""):
        return True
    if tag == "body" or tag in _HEADING_TAGS or context.in_code:
        return False
    roles = " ".join(attributes.get(name) or "" for name in ("role", "class", "id"))
    return any(map(_IGNORED_ROLE.fullmatch, roles.lower().split()))


def _create_list_markers(node: LexborNode) -> Iterator[str]:
    if node.tag == "ul":
        return itertools.repeat("- ")
    start = (node.attributes.get("start") or "")[:9]
    return map("{}. ".format, itertools.count(int(start) if start.isdecimal() else 1))


class _BlockBuilder:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.main_blocks: list[Block] = []
        self._parts: list[str] = []
        self._link_chars = 0
        self._marker = self._table_header = ""
        self._is_header_row = False

    def enter_element(self, node: LexborNode, context: _Context) -> _Context:
        """Returns the context of the element's children."""
        tag = node.tag or ""
        if _is_block(tag, context):
            self.end_block(context)
        elif tag in ("td", "th") and self._parts:
            self._parts.append(" | ")
        elif tag in ("br", "div", "p", "li"):
            self._parts.append("\n" if context.in_code else _LINE_BREAK if tag == "br" else " ")
        elif tag == "sup":
            self.add_text("^", context)
        match tag:
            case "pre":
                return context._replace(in_code=True)
            case "tr":
                return context._replace(in_row=True)
            case "a":
                return context._replace(in_link=True)
            case "main":
                return context._replace(in_main=True)
            case "ol" | "ul":
                markers = _create_list_markers(node)
                return context._replace(list_depth=context.list_depth + 1, list_markers=markers)
            case "li" if context.list_markers and not context.in_row:
                self._marker = "  " * min(context.list_depth - 1, 6) + next(context.list_markers)
            case "td" | "th":
                self._is_header_row = tag == "th"
            case "table":
                self._table_header = ""
        return context._replace(heading_level=int(tag[1])) if tag in _HEADING_TAGS else context

    def add_text(self, text: str, context: _Context) -> None:
        if self._parts or context.in_code or text.strip():
            self._parts.append(text)
            self._link_chars += len(remove_whitespace(text)) if context.in_link else 0

    def end_block(self, context: _Context) -> None:
        raw_text, link_chars = "".join(self._parts), self._link_chars
        self._parts, self._link_chars = [], 0
        if not context.list_depth:
            self._marker = ""
        text = "\n".join(filter(None, map(unwrap_lines, raw_text.split(_LINE_BREAK))))
        if not text.strip("| "):
            return
        marker, self._marker = self._marker, ""
        if context.in_code:
            block = create_code_block(raw_text.replace("\xa0", " "))
        elif context.heading_level:
            block = Block(unwrap_lines(text), "heading", context.heading_level)
        elif link_chars > (0.6 if marker else 0.8) * len(remove_whitespace(text)):
            return
        elif context.in_row:
            block = Block(text, "line", header="" if self._is_header_row else self._table_header)
            if self._is_header_row:
                self._table_header = clip_text(text, 300)
        else:
            block = Block(marker + text, "line" if marker else "paragraph")
        self.blocks.append(block)
        if context.in_main:
            self.main_blocks.append(block)
