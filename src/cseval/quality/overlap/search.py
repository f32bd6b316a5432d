"""`cseval data overlap`: which documents of a corpus hold which questions."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import InterpreterPoolExecutor, ThreadPoolExecutor
from os import PathLike
from pathlib import Path

from msgspec import Struct

from cseval.datasets import Data, load_questions
from cseval.errors import InputError
from cseval.quality.overlap.corpus import Format, detect_format, iterate_blocks, write_clean_copy
from cseval.quality.overlap.matcher import QuestionMatcher
from cseval.quality.overlap.scanning import BlockResult, scan_block
from cseval.utils.files import expand_user_path, reject_input_overwrite
from cseval.utils.garbage_collection import disable_gc
from cseval.utils.text import summarize_ids

BUNDLED_SETS = ("full", "foundation")
# Each block of a text file is searched with this much of the one before it.
_TEXT_OVERLAP_BYTES = 65_536
_MAX_WORKERS = 8
_MAX_LISTED_MATCHES = 10_000


class CorpusMatch(Struct):
    file: str
    # From 1: a line of text or of JSON Lines, an element of a JSON array, or a Parquet row.
    line: int
    question: str


class Overlap(Struct, kw_only=True):
    # A text file is one document. In the other formats each record is one.
    documents: int = 0
    matched_documents: int = 0
    questions: int
    matched_questions: int = 0
    question_ids: list[str] = []
    # The first 10,000.
    matches: list[CorpusMatch] = []
    warnings: list[str] = []


def find_overlap(
    corpus: str | PathLike[str] | Sequence[str | PathLike[str]],
    against: Sequence[Data] = (),
    output: str | PathLike[str] | None = None,
    *,
    seed: int = 0,
    use_subinterpreters: bool = False,
) -> Overlap:
    """`corpus` is files or directories. `output` gets a copy without the matches.

    Subinterpreters are faster, but torch's `backward` fails in a process that has ever had one.
    """
    roots = [corpus] if isinstance(corpus, str | PathLike) else corpus
    sets = [against] if isinstance(against, str | PathLike) else against or BUNDLED_SETS
    files = _list_files(list(map(expand_user_path, roots)), output)
    formats = {path: detect_format(path) for path in files}
    for copy_path in filter(None, files.values()):
        reject_input_overwrite(copy_path, *sets, *([] if len(files) > 1 else files))
    questions = [q for data in sets for q in load_questions(data, seed=seed) if q.type != "agent"]
    if not questions:
        raise InputError("Episodes have no fixed text to search for. Name a set of questions.")
    with disable_gc():
        matcher = QuestionMatcher(questions)
    overlap = Overlap(questions=len(questions))
    last_matches: dict[str, tuple[Path, int]] = {}
    if ids := matcher.unsearchable_ids:
        overlap.warnings.append(summarize_ids("Too short to search for", ids))
    removed_lines: dict[Path, set[int]] = {path: set() for path in files}
    for path, first_line, result in _scan_files(matcher, formats, use_subinterpreters):
        overlap.documents += result.record_count
        for match in result.matches:
            lines = range(first_line + match.first_line, first_line + match.last_line + 1)
            removed_lines[path].update(lines)
            for name in match.question_ids:
                # One occurrence can match twice, as in the overlap of two blocks.
                last_path, last_line = last_matches.get(name, (None, 0))
                is_new = last_path != path or lines[0] > last_line
                if is_new and len(overlap.matches) < _MAX_LISTED_MATCHES:
                    overlap.matches.append(CorpusMatch(str(path), lines[0], name))
                last_matches[name] = path, lines[-1]
    for path, destination in files.items():
        is_text = formats[path] == "text"
        overlap.documents += is_text
        overlap.matched_documents += (
            bool(removed_lines[path]) if is_text else len(removed_lines[path])
        )
        if destination:
            write_clean_copy(path, formats[path], removed_lines[path], destination)
    overlap.question_ids, overlap.matched_questions = sorted(last_matches), len(last_matches)
    return overlap


def _list_files(roots: list[Path], output: str | PathLike[str] | None) -> dict[Path, Path | None]:
    """Each file with the path of its clean copy."""
    relative_paths = {}
    for root in roots:
        if not (root.is_file() or root.is_dir()):
            raise InputError(f"{root} is not a file or a directory.")
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            relative = path.relative_to(root.parent if len(roots) > 1 or path == root else root)
            is_hidden = path != root and any(p[0] == "." for p in path.relative_to(root).parts)
            if path.is_file() and not is_hidden:
                relative_paths[path] = relative
    if not relative_paths:
        raise InputError("The corpus has no files.")
    if output is None:
        return dict.fromkeys(relative_paths)
    destination = expand_user_path(output)
    if list(relative_paths) == roots[:1] and not destination.is_dir():
        return {roots[0]: destination}
    files = {path: destination / relative for path, relative in relative_paths.items()}
    resolved = {path.resolve() for path in files.values()}
    if len(resolved) < len(files) or not resolved.isdisjoint(map(Path.resolve, files)):
        raise InputError(
            f"The copies in {output} would overwrite the corpus or each other. Name another "
            "directory, or clean files of the same name in separate commands."
        )
    return dict(files)


def _scan_files(
    matcher: QuestionMatcher, formats: dict[Path, Format], use_subinterpreters: bool
) -> Iterator[tuple[Path, int, BlockResult]]:
    """Each block's result, with its file and the number of its first line."""
    worker_count = min(_MAX_WORKERS, os.process_cpu_count() or 1)
    # Normalization holds its interpreter's lock, and the automaton releases it.
    pool_class = InterpreterPoolExecutor if use_subinterpreters else ThreadPoolExecutor
    with (
        pool_class(worker_count) as interpreters,
        ThreadPoolExecutor(worker_count + 1) as threads,
    ):

        def scan_item(item: tuple[Path, int, bytes]) -> tuple[Path, int, BlockResult]:
            path, repeated_line_count, block = item
            is_text = formats[path] == "text"
            return path, repeated_line_count, scan_block(matcher, interpreters, block, is_text)

        blocks = _iterate_overlapping_blocks(formats)
        results = threads.map(scan_item, blocks, buffersize=2 * worker_count)
        line_numbers = dict.fromkeys(formats, 1)
        for path, repeated_line_count, result in results:
            first_line = line_numbers[path] - repeated_line_count
            line_numbers[path] = first_line + result.line_break_count
            yield path, first_line, result


def _iterate_overlapping_blocks(formats: dict[Path, Format]) -> Iterator[tuple[Path, int, bytes]]:
    """Each block with its file, and the number of line breaks that it repeats from the last one."""
    for path, corpus_format in formats.items():
        context = b""
        for block in iterate_blocks(path, corpus_format):
            yield path, context.count(b"\n"), context + block
            context = block[-_TEXT_OVERLAP_BYTES:] if corpus_format == "text" else b""
