"""Infer the type of a question that has no options, and so its scorer, from its key."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from cseval.core.identifiers import classify_identifier, find_identifiers
from cseval.core.question import Fields, QuestionType
from cseval.core.timestamps import parse_timestamp
from cseval.datasets.columns import Record
from cseval.datasets.options import parse_list_cell
from cseval.datasets.target_parser import parse_boolean_key
from cseval.utils.lazy_regex import compile_on_use

# Letters in order, so that "DAC" and "CA" can still be short answers.
_OPTION_LETTERS = compile_on_use(r"[A-Ha-h](?:[ ,，、]+[A-Ha-h])*|A?B?C?D?E?")
_NUMBER = compile_on_use(r"[-+]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?%?")
# SSH, APT29, 192.0.2.1, a hash, flag{...}.
_TOKEN = compile_on_use(r"[\w/\\.$-][\w.:/\\@+#{}-]{0,199}(?<![.:])", re.ASCII)
# Up to four words, or up to eight Chinese characters, with no sentence punctuation.
_LABEL = compile_on_use(r"[\w/+#&-]{1,30}(?: [\w/+#&-]{1,30}){0,3}")
_MAX_LABEL_CHINESE_CHARS = 8
# "payroll 2026.xlsx", "C:\\Program Files\\run.exe", "工资表.xlsx"
_FILE_NAME = compile_on_use(
    r"(?:[\w:/\\()$~-]{1,80} ){0,3}[\w.:/\\()$~-]{1,120}\.[a-z][a-z0-9]{1,4}"
)
_ASKS_FOR_PROSE = compile_on_use(
    r"^\W*(?:why|how (?!many|much|long|often)|explain|describe|discuss|summari[sz]e|define)"
    r"|为什么|为何|如何|怎[么样]|简[述答]|[阐论]述|请(?:解释|说明|描述)",
    re.I,
)
_ASKS_FOR_FILE = compile_on_use(
    r"\b(?:wh(?:ich|at)|name)\b.{0,40}\b(?:file|document|attachment|script|path|executable)"
    r"|(?:哪|什么).{0,12}(?:文件|文档|附件|脚本|路径|程序)|(?:文件名|路径)是",
    re.I,
)
_LIST_SEPARATOR = compile_on_use(r"\s*(?:[,;，；、|\n和]|\band\b)[\s,]*(?:and\b\s*)?")
# The name after an id, as in "CWE-89: SQL Injection" and "T1486 (Data Encrypted for Impact)".
_TITLED_IDENTIFIER = compile_on_use(
    r"(\S{5,20}?)(?:\s*[:：]\s*[^.。\n]{1,120}|\s[-–—]\s[^.。\n]{1,120}|\s*[(（][^\n]{1,120}[)）])"
)
# \0 stands for the label.
_ALTERNATIVE = compile_on_use(
    r"(?:\bor(?: an?)?|[,/|、或]|或者|还是)[\s\"'“‘`*]*\0(?![a-z0-9])"
    r"|(?<![a-z0-9])\0[\s\"'”’`*]*(?:,? ?or\b|[/|、或]|还是)"
)
_MIN_LABEL_PROPORTION = 0.8


class TypeInferrer:
    """A key such as "least privilege" is a label or a short prose answer: the file decides."""

    def __init__(self, records: list[Record]) -> None:
        self._records = records

    def infer_type(self, answer: Any, text: str) -> QuestionType:
        """Raises ValueError if `answer` is ambiguous. `text` is the question or its prompt."""
        if answer is None:
            return "subjective"
        if isinstance(answer, dict) or parse_identifiers(answer):
            return "extraction"
        if parse_boolean_key(answer) is not None:
            return "true_false"
        if not isinstance(answer, str):
            return "subjective"
        if _OPTION_LETTERS.fullmatch(answer):
            raise ValueError(
                f"the answer is {answer}, but there are no 'options'. Name their columns with "
                "--column options=COLUMN,COLUMN,... or give the row the type subjective."
            )
        if parse_boolean_key(answer, digits=True) is not None and not self._has_other_numbers:
            raise ValueError(
                f"the answer {answer} could be a number or a truth value. "
                "Write true or false, or give the row a type."
            )
        is_exact = (
            _NUMBER.fullmatch(answer)
            or parse_timestamp(answer)
            or (_FILE_NAME.fullmatch(answer) and _ASKS_FOR_FILE.search(text))
            or self._is_exact_label(answer, text)
        )
        return "experimental" if is_exact else "subjective"

    def _is_exact_label(self, answer: str, text: str) -> bool:
        if not is_label(answer):
            return False
        if lists_label(text, answer):
            return True
        if _ASKS_FOR_PROSE.search(text):
            return False
        return _TOKEN.fullmatch(answer) is not None or self._has_mostly_labels

    @cached_property
    def _has_other_numbers(self) -> bool:
        return any(
            _NUMBER.fullmatch(key) and parse_boolean_key(key, digits=True) is None
            for key in self._iterate_open_keys()
        )

    @cached_property
    def _has_mostly_labels(self) -> bool:
        # Letters and truth values belong to closed questions, and say nothing of the open ones.
        keys = [
            key
            for key in self._iterate_open_keys()
            if not _OPTION_LETTERS.fullmatch(key) and parse_boolean_key(key) is None
        ]
        return sum(map(is_label, keys)) >= _MIN_LABEL_PROPORTION * len(keys)

    def _iterate_open_keys(self) -> Iterable[str]:
        for record in self._records:
            if isinstance(record.get("answer"), str) and "options" not in record:
                yield record["answer"]


def is_label(key: str) -> bool:
    return _TOKEN.fullmatch(key) is not None or (
        _LABEL.fullmatch(key) is not None
        and not re.search(r" or |或", key)
        and sum(not character.isascii() for character in key) <= _MAX_LABEL_CHINESE_CHARS
    )


def lists_label(text: str, label: str) -> bool:
    """Whether `text` offers `label` among alternatives, as in "Reply benign or malicious"."""
    text, label = text.casefold(), label.casefold()
    if (start := text.rfind(label)) < 0:
        return False
    before, after = text[max(0, start - 10) : start], text[start + len(label) :][:8]
    return _ALTERNATIVE.search(f"{before}\0{after}") is not None


def is_exact_value(key: str) -> bool:
    return bool(
        _NUMBER.fullmatch(key) or parse_identifiers(key) or parse_boolean_key(key) is not None
    )


def parse_identifiers(answer: Any) -> Fields | None:
    """The extraction key for an answer that consists of identifiers of one kind."""
    if isinstance(answer, str):
        if len(answer) > 5000 or not re.search(r"\d|:", answer):
            return None
        parsed = parse_list_cell(answer)
        answer = parsed if isinstance(parsed, list) else _split_identifiers(answer.rstrip(" .。"))
    if not isinstance(answer, list) or not all(isinstance(item, str) for item in answer):
        return None
    items = [_remove_title(item.strip()) for item in answer]
    field = classify_identifier(items[0]) if items else None
    if field is None or any(classify_identifier(item) != field for item in items[1:]):
        return None
    items = list(dict.fromkeys(items))
    return {field: items if len(items) > 1 else items[0]}


def _split_identifiers(text: str) -> list[str]:
    if (identifier := _remove_title(text)) != text:
        return [identifier]
    items = [item for item in _LIST_SEPARATOR.split(text) if item]
    return text.split() if len(items) == 1 and not classify_identifier(text) else items


def _remove_title(text: str) -> str:
    match = _TITLED_IDENTIFIER.fullmatch(text)
    field = match and classify_identifier(match[1])
    return match[1] if match and field and len(list(find_identifiers(field, text))) == 1 else text
