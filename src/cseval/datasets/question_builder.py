"""Build one question from its record, inferring only what is unambiguous."""

import re
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

import msgspec

from cseval.core import limits
from cseval.core.question import CHOICE_TYPES, Question, Target
from cseval.datasets.columns import PAST_LENGTH_LIMIT, Record
from cseval.datasets.context import join_context
from cseval.datasets.options import parse_options
from cseval.datasets.prompt_parser import PromptParts, split_options, split_prompt
from cseval.datasets.quiz_formats import join_chat_turns
from cseval.datasets.tags import normalize_tags
from cseval.datasets.target_parser import parse_boolean_key, parse_choice_key, parse_fields_key
from cseval.datasets.type_inference import (
    TypeInferrer,
    is_exact_value,
    is_label,
    lists_label,
    parse_identifiers,
)
from cseval.tabular.json_rows import parse_json_cell
from cseval.tabular.types import KeysFrom, Row
from cseval.utils.text import clip_text, detect_language

_LETTER_KEY = re.compile(r"[A-Ha-h](?:[ ,，、]*[A-H]){0,7}")
_OPTION_LINE = re.compile(r"^[ (（]*A[.):：、）．]", re.M)
_INTRODUCES_STEPS = re.compile(r"(?:\bsteps|procedure|instructions|步骤\w{0,4})[:：]$", re.I)
_MAX_INLINE_OPTION_CHARS = 400


class QuestionBuilder:
    """Holds what is known about the whole file."""

    def __init__(
        self, records: list[Record], key_format: KeysFrom | None, *, is_public: bool
    ) -> None:
        self._key_format, self._is_public = key_format, is_public
        self._keyed_types = {str(record.get("type")) for record in records if "answer" in record}
        self._inferrer = TypeInferrer(records)

    def build_question(self, row: Row, record: Record) -> Question:
        """Raises ValueError with the cause."""
        answer, prompt = record.get("answer"), record.get("prompt", "")
        requires_key = answer is None and self._requires_key(row, record)
        normalize_tags(record)
        parts = self._split_text(row, record)
        question_type, stem, options = parts.type, parts.question, parts.options
        text = join_context(record, stem)
        if max(len(text) + sum(map(len, options)), len(str(prompt))) > limits.QUESTION_CHARS:
            raise ValueError(f"the question {PAST_LENGTH_LIMIT}")
        _check_type(question_type, options, record)
        if not question_type and not options:
            question_type = self._inferrer.infer_type(answer, str(prompt) or stem)
            if question_type == "experimental":
                record["checker"] = "value"
        try:
            if requires_key:
                raise ValueError(
                    "the answer is empty."
                    if self._is_public
                    else f"{clip_text(stem, 40)!r} has no answer, though other rows do. "
                    "Fill it in, or remove the row."
                )
            key = None if answer is None else self._parse_key(question_type, answer, options)
        except ValueError as error:
            if not self._is_public:
                raise
            key, record["key_fault"] = None, str(error)
        record["type"] = question_type or ("multiple" if len(str(key or "")) > 1 else "single")
        # The context is left out, since a Chinese question may quote a long English log.
        record["language"] = (
            record.get("language") or parts.language or detect_language(stem + "".join(options))
        )
        record["question"], record["answer"] = text, key
        record["options"] = () if question_type == "true_false" else options
        record.setdefault("truth_words", parts.truth_words)
        if question_type == "extraction" and isinstance(key, dict):
            record["fields"] = tuple(key)
        return msgspec.convert(record, Question)

    def _requires_key(self, row: Row, record: Record) -> bool:
        """In a keyed table, a row with no key can also be a total or a footnote."""
        return bool(self._keyed_types) and (
            self._is_public
            or (row.in_table and ("type" not in record or str(record["type"]) in self._keyed_types))
        )

    def _split_text(self, row: Row, record: Record) -> PromptParts:
        if type(record.get("question")) is list:
            record["question"] = join_chat_turns(record["question"])
        text = record.get("question") or record.get("prompt")
        if not isinstance(text, str) or not text.strip():
            cells = [
                f"{name} ({clip_text(str(cell), 20)})" for name, cell in row.values.items() if cell
            ]
            raise ValueError(
                "no 'question' text. The row has only: "
                f"{clip_text(', '.join(cells), 300)}. Fill it in, "
                "remove the row, or name the question column with --column question=COLUMN."
            )
        if "question" in record and "options" in record:
            options = parse_options(record["options"], blanks="prompt" in record)
            return PromptParts(record.get("type"), None, text, options)
        parts = PromptParts(None, None, text) if "question" in record else split_prompt(text)
        if parts.type and parts.options and "type" not in record and "options" not in record:
            return parts
        question_type, stem, options = (
            record.get("type") or parts.type,
            parts.question,
            parts.options,
        )
        answer = record.get("answer")
        if "options" in record:
            options = parse_options(record["options"], blanks=True)
        elif question_type in CHOICE_TYPES or (not question_type and _is_letter_key(answer)):
            if not options:
                stem, options = _find_options(record, stem)
        elif question_type != "true_false" and not parts.type:
            if "question" in record and (answer is None or _OPTION_LINE.search(text)):
                stem, options = split_options(text)
            if question_type or not self._are_options(stem, options, answer, text):
                stem, options = text.strip(), ()
        return PromptParts(question_type, parts.language, stem, options, parts.truth_words)

    def _are_options(self, stem: str, options: tuple[str, ...], answer: Any, text: str) -> bool:
        """Lettered items in a text are steps or quoted material unless the key can select one."""
        if not options:
            return False
        is_listed = _OPTION_LINE.search(text) is not None
        if answer is None:
            is_short = max(map(len, options)) <= _MAX_INLINE_OPTION_CHARS
            return is_listed or (is_short and not _INTRODUCES_STEPS.search(stem[-20:]))
        with suppress(ValueError):
            return bool(parse_choice_key(answer, options, self._key_format))
        if not isinstance(answer, str) or not is_listed:
            return isinstance(answer, list) and not parse_identifiers(answer)
        # An option number or a mistyped option is reported when the key is parsed.
        if answer.isdecimal():
            return len(answer) < 3 and int(answer) <= len(options)
        return is_label(answer) and not is_exact_value(answer) and not lists_label(text, answer)

    def _parse_key(
        self, question_type: str | None, answer: Any, options: tuple[str, ...]
    ) -> Target:
        """With no `question_type`, the key decides between single and multiple choice."""
        if question_type is None or question_type in CHOICE_TYPES:
            letters = parse_choice_key(answer, options, self._key_format)
            if question_type == "single" and len(letters) > 1:
                raise ValueError(f"a single-choice question has one answer, not {letters}.")
            return letters
        if question_type == "true_false":
            if options and parse_boolean_key(answer) is None:
                letter = parse_choice_key(answer, options, self._key_format)
                answer = options[ascii_uppercase.index(letter)]
            if (truth := parse_boolean_key(answer, digits=True)) is None:
                raise ValueError(
                    f"the answer must be true or false, not {clip_text(str(answer))!r}. "
                    "Write true or false (对 or 错), or give the row these two as its options."
                )
            return truth
        if question_type == "extraction":
            if identifiers := parse_identifiers(answer):
                return identifiers
            # A table cell holds the fields as JSON.
            with suppress(ValueError):
                answer = parse_json_cell(answer) if isinstance(answer, str) else answer
            return parse_fields_key(answer)
        if question_type == "experimental" and isinstance(answer, dict):
            return answer
        if question_type == "subjective" and not isinstance(answer, str):
            raise ValueError("the reference answer must be text.")
        return str(answer)


def _is_letter_key(answer: Any) -> bool:
    """F is a truth value unless the question has six options, which `_are_options` checks."""
    return isinstance(answer, str) and bool(_LETTER_KEY.fullmatch(answer)) and answer not in "Ff"


def _find_options(record: Record, text: str) -> tuple[str, tuple[str, ...]]:
    """The stem and the options of a choice question that has no option columns."""
    stem, options = split_options(text)
    if not options and isinstance(prompt := record.get("prompt"), str):
        return stem, split_prompt(prompt).options
    if not options and "context" in record:
        record["context"], options = split_options(record["context"])
    return stem, options


def _check_type(question_type: str | None, options: tuple[str, ...], record: Record) -> None:
    takes_options = question_type in CHOICE_TYPES
    if question_type and question_type != "true_false" and takes_options != bool(options):
        raise ValueError(
            f"a {question_type} question {'takes no' if options else 'needs'} options."
        )
    if (question_type == "experimental") != ("checker" in record):
        raise ValueError(
            "an experimental question needs a 'checker', and no other takes one. "
            "For an answer that must match, use the type exact."
        )
