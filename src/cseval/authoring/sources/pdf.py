"""Extract text blocks from a PDF. Font size identifies headings, and monospace fonts code."""

import io
import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from cseval.authoring.sources.chunking import Block, count_bytes, create_code_block, unwrap_lines
from cseval.errors import InputError
from cseval.utils.text import clip_text, summarize_ids

MAX_PAGES = 5000

_FIXED_WIDTH = re.compile("mono|courier|consol|menlo|cmtt", re.I)
# Ligatures, and the radicals that some fonts give in place of the characters they look like.
_COMPATIBILITY_CHARACTERS = re.compile("[\ufb00-\ufb06\u2e80-\u2fdf]")
_LIST_MARKER = re.compile(r"[•●▪◦–*-] |\d{1,2}(?:[.)] |、)")
_CONTENTS_ENTRY = re.compile(r"[.·…] ?[.·…] ?[.·…] ?[.·…] *\d+$")


@dataclass
class _Line:
    text: str = ""
    points: int = 0
    code: bool = True


def parse_pdf(name: str, content: bytes, notice: Callable[[str], None]) -> list[Block]:
    pages = _extract_pages(name, content)
    if not any(pages):
        raise InputError(f"{name} has no text: it looks like a scan. Run OCR on it first.")
    if blank_pages := [str(number) for number, page in enumerate(pages, 1) if not page]:
        notice(summarize_ids(f"Pages of {name} with no text, which may be scans", blank_pages))
    lines = _remove_headers_and_footers(pages)
    chars_by_font_size: Counter[int] = Counter()
    for line in lines:
        chars_by_font_size[line.points] += 0 if line.code else len(line.text)
    body_font_size = max(chars_by_font_size, key=chars_by_font_size.__getitem__, default=0)
    heading_font_sizes = sorted(
        (points for points in chars_by_font_size if points > 1.12 * body_font_size), reverse=True
    )
    # A document that is all in one fixed-width face is not all code.
    has_code = not all(line.code for line in lines)
    blocks = []
    for (code, points), run in groupby(lines, lambda line: (has_code and line.code, line.points)):
        texts = [line.text for line in run]
        text = "\n".join(texts)
        if code:
            blocks.append(create_code_block(text))
        elif points in heading_font_sizes and count_bytes(text) < 200:
            blocks.append(
                Block(unwrap_lines(text), "heading", min(6, heading_font_sizes.index(points) + 1))
            )
        else:
            blocks += _group_paragraphs(texts)
    return blocks


def _extract_pages(name: str, content: bytes) -> list[list[_Line]]:
    import pypdf

    # It logs each flaw that it works around.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        pages = pypdf.PdfReader(io.BytesIO(content)).pages
        if len(pages) <= MAX_PAGES:
            return [_extract_lines(page) for page in pages]
    except pypdf.errors.FileNotDecryptedError, pypdf.errors.DependencyError:
        raise InputError(f"{name} is encrypted. Save a copy with no password.") from None
    except Exception as error:  # a damaged file can raise nearly anything
        raise InputError(f"{name} is damaged or is not a PDF: {clip_text(str(error))}.") from error
    raise InputError(f"{name} is past the limit of {MAX_PAGES:,} pages. Split it.")


def _extract_lines(page: Any) -> list[_Line]:
    lines = [_Line()]

    def visit_text(
        text: str, outer: list[float], inner: list[float], font: Any, points: float
    ) -> None:
        scale = math.hypot(*outer[2:4]) * math.hypot(*inner[2:4])
        text = _COMPATIBILITY_CHARACTERS.sub(
            lambda match: unicodedata.normalize("NFKC", match[0]), text
        )
        for number, part in enumerate(text.replace("\0", "").split("\n")):
            if number:
                lines.append(_Line())
            line = lines[-1]
            line.text += part
            if part.strip():
                line.points = line.points or round(points * scale)
                line.code &= bool(font and _FIXED_WIDTH.search(str(font.get("/BaseFont"))))

    page.extract_text(visitor_text=visit_text)
    return [line for line in lines if line.text.strip()]


def _remove_headers_and_footers(pages: list[list[_Line]]) -> list[_Line]:
    """Remove repeated headers, footers and page numbers, and table of contents entries."""

    def get_signature(line: _Line) -> tuple[str, int]:
        return re.sub(r"\d+", "0", line.text.strip()), line.points

    margin_counts = Counter(
        signature for page in pages for signature in set(map(get_signature, page[:2] + page[-2:]))
    )
    return [
        line
        for page in pages
        for index, line in enumerate(page)
        if (
            2 <= index < len(page) - 2
            or margin_counts[get_signature(line)] <= max(1, len(pages) / 2)
        )
        and not _CONTENTS_ENTRY.search(line.text.rstrip())
    ]


def _group_paragraphs(lines: list[str]) -> list[Block]:
    """A line that stops well short of the margin ends its paragraph."""
    width = sorted(map(count_bytes, lines))[len(lines) * 3 // 4]
    paragraphs: list[list[str]] = [[]]
    for line in map(str.strip, lines):
        if _LIST_MARKER.match(line):
            paragraphs.append([])
        paragraphs[-1].append(line)
        if count_bytes(line) < (0.9 if line.endswith(tuple(".!?:。！？：")) else 0.6) * width:
            paragraphs.append([])
    return [Block(unwrap_lines("\n".join(part).replace("-\n", "-"))) for part in paragraphs if part]
