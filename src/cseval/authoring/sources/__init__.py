"""Passages to draft questions from, out of documents and CVE records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from msgspec import Struct

from cseval.authoring.sources.chunking import Block, split_passages
from cseval.authoring.sources.cve import parse_cve_documents
from cseval.authoring.sources.html_tree import MarkupLimitError, parse_html
from cseval.authoring.sources.markup import parse_markdown, parse_plain_text
from cseval.authoring.sources.pdf import parse_pdf
from cseval.core import limits
from cseval.core.model_spec import compute_fingerprint
from cseval.core.question import Language
from cseval.errors import InputError
from cseval.tabular.delimited import decode_text
from cseval.tabular.reader import read_limited_bytes, to_data_file
from cseval.utils.text import detect_language, replace_surrogates, summarize_ids

# Markup takes far longer to read than a table of the same size.
MAX_TEXT_BYTES = 16 * limits.MEGABYTE

_TEXT_READERS: dict[str, Callable[[str], list[Block]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), parse_markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), parse_html),
    **dict.fromkeys((".txt", ".text", ".rst"), parse_plain_text),
}
_SUFFIXES = {*_TEXT_READERS, ".pdf", ".json", ".jsonl"}
_FORMATS = "Markdown, text, HTML, PDF or CVE JSON 5"


class Passage(Struct, frozen=True):
    id: str  # a hash of the heading and the text, so a moved file gives the same passages
    source: str  # a file's name or a CVE id
    heading: str
    text: str
    language: Language


def read_passages(
    paths: Sequence[str | PathLike[str]], notice: Callable[[str], None]
) -> list[Passage]:
    """Each passage once, in order. A named file must be readable; one in a folder is skipped."""
    passages: dict[str, Passage] = {}
    for path in paths:
        read = _read_directory if Path(to_data_file(path)).is_dir() else _read_file
        for passage in read(path, notice):
            passages.setdefault(passage.id, passage)
    if paths and not passages:
        path_list = ", ".join(map(str, paths))
        raise InputError(f"No passage to draft from in {path_list}. Give {_FORMATS} files.")
    return list(passages.values())


def _read_directory(path: str | PathLike[str], notice: Callable[[str], None]) -> Iterator[Passage]:
    directory, unsupported_names = Path(to_data_file(path)), []
    for file in sorted(directory.rglob("*")):
        if not file.is_file() or any(p.startswith(".") for p in file.relative_to(directory).parts):
            continue
        if file.suffix.lower() not in _SUFFIXES:
            unsupported_names.append(file.name)
            continue
        try:
            yield from _read_file(replace(to_data_file(path), path=file), notice)
        except InputError as error:
            notice(f"Skipped: {error}")
    if unsupported_names:
        notice(
            summarize_ids(
                f"Skipped files in {directory} that are not {_FORMATS}", unsupported_names
            )
        )


def _read_file(path: str | PathLike[str], notice: Callable[[str], None]) -> list[Passage]:
    passages = []
    for source, blocks in _read_documents(path, notice):
        chunks = split_passages(blocks, source, notice)
        if not chunks:
            notice(f"Skipped {source}: it has too little text for a question.")
        for chunk in chunks:
            heading, text = map(replace_surrogates, chunk)
            name = compute_fingerprint([heading, text])
            passages.append(
                Passage(name, replace_surrogates(source), heading, text, detect_language(text))
            )
    return passages


def _read_documents(
    path: str | PathLike[str], notice: Callable[[str], None]
) -> list[tuple[str, list[Block]]]:
    file = to_data_file(path)
    name, suffix = Path(file).name, Path(file).suffix.lower()
    content = read_limited_bytes(Path(file))
    if suffix not in _SUFFIXES:
        raise InputError(f"Can't read {file}. Save it as {_FORMATS}, with the usual suffix.")
    if suffix == ".pdf":
        return [(name, parse_pdf(str(file), content, notice))]
    if suffix not in _TEXT_READERS:
        return parse_cve_documents(str(file), content, notice)
    if len(content) > MAX_TEXT_BYTES:
        limit = MAX_TEXT_BYTES // limits.MEGABYTE
        raise InputError(f"{file} is past the limit of {limit} MB for a document. Split it.")
    text = decode_text(file, content)
    if "\0" in text:
        raise InputError(f"{file} is not text. Save it as UTF-8.")
    try:
        return [(name, _TEXT_READERS[suffix](text.replace("\r\n", "\n").replace("\r", "\n")))]
    except MarkupLimitError as error:
        raise InputError(f"Can't read {file}: {error}") from error
