"""Split a published prompt, such as the official set's, into its type, stem and options."""

import re
from string import ascii_uppercase
from typing import NamedTuple

from msgspec import Struct

from cseval.core.question import Language, QuestionType

_HEADINGS: dict[str, tuple[QuestionType, Language]] = {
    "单选题": ("single", "zh"),
    "多选题": ("multiple", "zh"),
    "判断题": ("true_false", "zh"),
    "知识抽取题": ("extraction", "zh"),
    "问答题": ("subjective", "zh"),
    "single-choice question": ("single", "en"),
    "multiple-answer question": ("multiple", "en"),
    "yes or no question": ("true_false", "en"),
    "true or false question": ("true_false", "en"),
    "knowledge extraction question": ("extraction", "en"),
    "hands-on task": ("experimental", "en"),
    "实操题": ("experimental", "zh"),
    "open question": ("subjective", "en"),
}
_INSTRUCTION = re.compile(
    r"请给出符合题意|请回答[最所]|Please provide the only option|Answer with the"
)
_TRUTH_WORDS = re.compile(r"(正确|对|是|Yes|True)\W{0,3}(?:或|or)\W{0,3}(错误|错|否|No|False)")
# What follows "A" if two to five options, one to a line, end the text.
_FINAL_LINES = re.compile(
    r"([.):：、）．])(.++)\nB\1(.++)(?:\nC\1(.++)(?:\nD\1(.++)(?:\nE\1(.++))?)?)?\s*+"
)
# The delimiter after an option's letter. Searching for it is faster than searching for letters.
_DELIMITER = re.compile(r"[.):：、）．](?<=[A-Za-z].)(?<![A-Za-z0-9_]..)")


class _Marker(NamedTuple):
    letter: str
    delimiter: str
    start: int


class PromptParts(Struct, frozen=True, gc=False):
    type: QuestionType | None
    language: Language | None
    question: str
    options: tuple[str, ...] = ()
    truth_words: tuple[str, str] | None = None


def split_prompt(prompt: str) -> PromptParts:
    heading, _, body = prompt.strip().partition("\n")
    question_type, language = _HEADINGS.get(heading.strip(" :：\r").lower(), (None, None))
    body = (body if question_type else prompt).strip()
    if question_type == "true_false":
        matches = _TRUTH_WORDS.findall(body)
        return PromptParts(
            question_type, language, body, truth_words=matches[-1] if matches else None
        )
    if question_type in ("extraction", "subjective", "experimental"):
        return PromptParts(question_type, language, body)
    rest, _, last = body.rpartition("\n")
    return PromptParts(
        question_type, language, *split_options(rest if _INSTRUCTION.match(last) else body)
    )


def split_options(text: str) -> tuple[str, tuple[str, ...]]:
    """The stem, and the options that are written into the text after it.

    Code and prose can look like markers, so the options are a sequence of A, B, C... in one style.
    Line starts take precedence over inline markers, and later sequences over earlier ones.
    """
    if parts := _split_final_lines(text):
        return parts
    markers = [
        _Marker(text[match.start() - 1], match[0], match.start() - 1)
        for match in _DELIMITER.finditer(text)
    ]
    line_start_markers = [
        match
        for match in markers
        if text[max(0, match.start - 8) : match.start].rstrip(" (（")[-1:] in "\n"
    ]
    for candidates in (line_start_markers, markers):
        for sequence in reversed(_find_sequences(candidates)):
            ends = [marker.start for marker in sequence[1:]] + [len(text)]
            options = [
                text[marker.start + 2 : end] for marker, end in zip(sequence, ends, strict=True)
            ]
            options = [option.strip().rstrip("(（").strip() for option in options]
            # Lines after the last option belong to it only if the others span lines too.
            if not any("\n" in option for option in options[:-1]):
                options[-1] = options[-1].partition("\n")[0].strip()
            options[-1:] = _split_mistyped(options[-1], chr(ord(sequence[-1].letter) + 1))
            # A few official prompts leave an option blank.
            if sum(map(bool, options)) > 1:
                return text[: sequence[0].start].strip().rstrip("(（").strip(), tuple(options)
    return text.strip(), ()


def _split_final_lines(text: str) -> tuple[str, tuple[str, ...]] | None:
    """A fast path for the common layout: `text` ends with one line for each option."""
    stem, separator, tail = text.rpartition("\nA")
    if not separator or not (match := _FINAL_LINES.fullmatch(tail)):
        return None
    options = [line.strip().rstrip("(（").rstrip() for line in match.groups()[1:] if line]
    if not all(options):
        return None
    options[-1:] = _split_mistyped(options[-1], ascii_uppercase[len(options)])
    return stem.strip().rstrip("(（").strip(), tuple(options)


def _split_mistyped(last: str, next_letter: str) -> list[str]:
    """The last option may contain another whose marker is mistyped, as in "D 可逆" or ".可逆"."""
    if last.isascii() or len(last.split(maxsplit=1)) < 2:
        return [last]
    return re.split(rf"\s(?:{next_letter}[. ] ?|[A-Z]?\.)(?=[一-鿿])", last, maxsplit=1)


def _find_sequences(markers: list[_Marker]) -> list[list[_Marker]]:
    sequences: list[list[_Marker]] = []
    open_sequences: dict[tuple[str, str], list[_Marker]] = {}
    for marker in markers:
        letter, delimiter, _ = marker
        if letter in "Aa":
            sequences.append(sequence := [])
        elif (letter, delimiter) in open_sequences:
            sequence = open_sequences.pop((letter, delimiter))
        else:
            continue
        sequence.append(marker)
        open_sequences[chr(ord(letter) + 1), delimiter] = sequence
    return [sequence for sequence in sequences if len(sequence) > 1]
