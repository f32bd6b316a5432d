"""Split a document's blocks into passages that each suffice for one question."""

import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from cseval.utils.text import clip_text

# UTF-8 bytes approximate token counts in both English and Chinese.
MAX_PASSAGE_BYTES = 1500
MERGE_BELOW_BYTES = 200  # a shorter section is merged with an adjacent one
MIN_PASSAGE_BYTES = 60  # a shorter passage is dropped
MAX_CODE_BYTES = 8000

_REFERENCES_HEADING = re.compile(
    r"[\d.、 ]*(references|related (articles|links|cheat sheets)|see also|further reading"
    r"|external links|(table of )?contents"
    r"|参考(资料|文献|链接)?|相关(链接|文章|阅读)|延伸阅读|目录)",
    re.I,
)
# Chinese has no spaces, so a wrapped line leaves none.
_WRAP_IN_CHINESE = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef])\n *(?=[\u3000-\u9fff])")
# Coarsest first: after a line, a sentence, a word, a character.
_SPLIT_PATTERNS = [
    re.compile(p) for p in (r"(?<=\n)", r"(?<=[.!?] )|(?<=[。！？；])", r"(?<= )", "")
]


class Block(NamedTuple):
    text: str
    kind: Literal["paragraph", "heading", "code", "line"] = "paragraph"
    level: int = 0  # of a heading, from 1
    header: str = ""  # of a row's table, repeated where the table is cut


class _Section(NamedTuple):
    heading_path: tuple[str, ...]
    blocks: list[Block]


def count_bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def unwrap_lines(text: str) -> str:
    return " ".join(_WRAP_IN_CHINESE.sub("", text).split())


def create_code_block(code: str) -> Block:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return Block("\n".join([fence, code.strip("\n").rstrip(), fence]), "code")


def split_passages(
    blocks: list[Block], source: str, notice: Callable[[str], None]
) -> list[tuple[str, str]]:
    """The heading and the text of each passage."""
    sized_blocks = []
    for block in blocks:
        if block.kind == "code" and count_bytes(block.text) > MAX_CODE_BYTES:
            notice(f"Left out of {source}: a code block of more than {MAX_CODE_BYTES:,} bytes.")
        elif block.kind in ("code", "heading"):
            sized_blocks.append(block)
        else:
            sized_blocks += [
                block._replace(text=chunk.rstrip()) for chunk in _split_text(block.text)
            ]
    return [
        (" › ".join(section.heading_path), text)
        for section in _merge_short_sections(_group_sections(sized_blocks))
        for text in _pack_blocks(section.blocks)
        if count_bytes(text) >= MIN_PASSAGE_BYTES
    ]


def _split_text(text: str, depth: int = 0) -> Iterator[str]:
    if count_bytes(text) <= MAX_PASSAGE_BYTES:
        yield text
        return
    chunk, byte_count = "", 0
    for part in _SPLIT_PATTERNS[depth].split(text):
        for fragment in _split_text(part, depth + 1):
            if byte_count + count_bytes(fragment) > MAX_PASSAGE_BYTES:
                yield chunk
                chunk, byte_count = "", 0
            chunk, byte_count = chunk + fragment, byte_count + count_bytes(fragment)
    yield chunk


def _group_sections(blocks: list[Block]) -> list[_Section]:
    ancestors: list[Block] = []
    sections = [_Section((), [])]
    for block in blocks:
        if block.kind == "heading":
            ancestors = [*(heading for heading in ancestors if heading.level < block.level), block]
            sections.append(
                _Section(tuple(clip_text(heading.text, 160) for heading in ancestors), [])
            )
        elif block.text.strip():
            sections[-1].blocks.append(block)
    return [
        section
        for section in sections
        if section.blocks and not any(map(_REFERENCES_HEADING.fullmatch, section.heading_path))
    ]


def _merge_short_sections(sections: list[_Section]) -> list[_Section]:
    """Short sections join the next, under the headings that they share."""
    groups: list[list[_Section]] = []
    byte_count = MERGE_BELOW_BYTES
    for section in sections:
        if byte_count >= MERGE_BELOW_BYTES:
            groups.append([])
            byte_count = 0
        groups[-1].append(section)
        byte_count += _count_block_bytes(section.blocks)
    if len(groups) > 1 and byte_count < MERGE_BELOW_BYTES:
        groups[-2:] = [groups[-2] + groups[-1]]
    return [_merge_sections(group) for group in groups]


def _merge_sections(group: list[_Section]) -> _Section:
    levels = zip(*(section.heading_path for section in group), strict=False)
    common_path = tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    blocks = []
    for heading_path, section_blocks in group:
        if relative_path := heading_path[len(common_path) :]:
            blocks.append(Block(" › ".join(relative_path), "heading"))
        blocks += section_blocks
    return _Section(common_path, blocks)


def _pack_blocks(blocks: list[Block]) -> list[str]:
    passages: list[list[Block]] = [[]]
    byte_count = 0
    for block in blocks:
        if (
            byte_count >= MERGE_BELOW_BYTES
            and byte_count + count_bytes(block.text) > MAX_PASSAGE_BYTES
        ):
            last = passages[-1][-1]
            introduces = last.kind == "heading" or last.text.endswith((":", "："))
            # Code stays with the words before it, and an introduction with what follows.
            if block.kind != "code" or last.kind == "code":
                carried_blocks = (
                    [passages[-1].pop()] if introduces and len(passages[-1]) > 1 else []
                )
                passages.append(carried_blocks)
                byte_count = _count_block_bytes(carried_blocks)
        passages[-1].append(block)
        byte_count += count_bytes(block.text)
    if len(passages) > 1 and byte_count < MERGE_BELOW_BYTES:
        passages[-2:] = [passages[-2] + passages[-1]]
    return [_join_blocks(passage) for passage in passages]


def _count_block_bytes(blocks: list[Block]) -> int:
    return sum(count_bytes(block.text) for block in blocks)


def _join_blocks(blocks: list[Block]) -> str:
    parts = [f"{blocks[0].header}\n"] if blocks[0].header else []
    for block, following in zip(blocks, [*blocks[1:], Block("")], strict=True):
        parts += [block.text, "\n" if block.kind == following.kind == "line" else "\n\n"]
    return "".join(parts).rstrip()
