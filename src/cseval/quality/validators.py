"""Validation of a question's form, without knowledge of its subject."""

import re
from collections.abc import Iterator

from msgspec import Struct

from cseval.core import limits
from cseval.core.display_names import TERMS
from cseval.core.question import CHOICE_TYPES, Question
from cseval.utils.text import clip_text, detect_language, split_words

# These leave a question unusable. The other rules find only quality issues.
FATAL_RULES = ("malformed", "bad_key", "repeated_options")

# A key this many times as long as any other option, and by this many words, stands out.
_LOPSIDED_RATIO, _LOPSIDED_WORDS = 2.0, 6
_CODE_SPAN = re.compile(r"(`{3,20}+).*?(?:\1|\Z)|`[^`\n]{1,500}`", re.S)
_STATED_ANSWER = re.compile(
    r"(?:(?i:\banswers?(?: is| are|\s?[:：]))|答案\s?[是为:：]+)[\s*(（]{0,4}"
    r"([A-H](?:[, 、]{0,2}[A-H]){0,7}(?![\w-]| [a-z])|(?i:true|false)\b|正确|错误|对|错)"
)
# A number or a piece of code occurs in a stem by coincidence.
_NUMBER_OR_CODE = re.compile(r"^[\d\W]*$|[|&;=<>$]|\(\)")
_LETTERED_LIST = re.compile(
    r"(?:^|\s)\(?A[.)．、](?>.{1,500}?\s\(?B[.)．、]).{1,500}?\s\(?C[.)．、]", re.S
)
_OPEN_QUESTION = re.compile(
    r"(?:^|[.!?] )(?:What|Which|Why|How|Who)\b[^.!?]{0,300}\?$|(?:什么|哪|多少)[^。，？]{0,30}？$"
)
# Commands and names have few of these.
_FUNCTION_WORD = re.compile(r"(?<!\S)(?:the|an?|to|of|with|and|that|is|are) ")


class ValidationIssue(Struct, frozen=True, omit_defaults=True):
    gate: str
    reason: str
    # The reason as the Chinese review page gives it. A reply with no question never gets there.
    reason_zh: str | None = None


def validate_question(question: Question) -> list[ValidationIssue]:
    """The fatal issues or, if there are none, the quality issues."""
    return list(_find_fatal_issues(question)) or list(_find_quality_issues(question))


def _find_fatal_issues(question: Question) -> Iterator[ValidationIssue]:
    options, max_options = question.options, limits.OPTIONS
    if not question.question.strip():
        yield ValidationIssue("malformed", "the question is empty.", "题干为空。")
    if question.type in CHOICE_TYPES and not 2 <= len(options) <= max_options:
        yield ValidationIssue(
            "malformed",
            f"it needs 2 to {max_options} options.",
            f"选项应有 2 到 {max_options} 个。",
        )
    elif not all(option.strip() for option in options):
        yield ValidationIssue("malformed", "an option is empty.", "有选项为空。")
    elif len(set(map(_normalize_option, options))) < len(options):
        yield ValidationIssue("repeated_options", "two options are the same.", "有两个选项相同。")
    if question.answer is not None and (reasons := _describe_key_error(question)):
        yield ValidationIssue("bad_key", *reasons)


def _normalize_option(option: str) -> str:
    # Case and punctuation can be the whole point: "-sS" and "-ss", "chmod +x" and "chmod -x".
    return " ".join(option.split()).removesuffix("。")


def _describe_key_error(question: Question) -> tuple[str, str] | None:
    key = question.answer
    if question.type in CHOICE_TYPES:
        if not (key and isinstance(key, str) and list(key) == sorted({*key} & {*question.letters})):
            truncated_key = clip_text(str(key))
            return (
                f"the key {truncated_key!r} is not among the options.",
                f"答案“{truncated_key}”不在选项之中。",
            )
        if question.type == "single" and len(key) > 1:
            return f"a single-choice question has one answer, not {key}.", "单选题只能有一个答案。"
    elif question.type == "true_false" and not isinstance(key, bool):
        return "the key must be true or false.", "答案只能是正确或错误。"
    elif question.type == "extraction":
        if not (isinstance(key, dict) and key and all(key) and all(key.values())):
            return "the key needs named fields, each with a value.", "每个字段都要有名称和取值。"
    elif question.type == "subjective" and not (isinstance(key, str) and key.strip()):
        return "the reference answer must be text.", "参考答案必须是文字。"
    return None


def _find_quality_issues(question: Question) -> Iterator[ValidationIssue]:
    prose = _CODE_SPAN.sub(" ", question.question)
    if stated := _STATED_ANSWER.search(prose):
        quote = clip_text(stated[0])
        yield ValidationIssue("giveaway", f"the question says {quote!r}.", f"题干中写有“{quote}”。")
    if question.options and _LETTERED_LIST.search(prose):
        yield ValidationIssue(
            "options_in_stem",
            "the question has a lettered list of its own.",
            "题干中另有一组带字母的选项。",
        )
    if question.type == "single" and question.answer:
        others = list(question.options)
        key = others.pop(question.letters.index(str(question.answer)))
        size, longest = _count_words(key), max(map(_count_words, others))
        if size >= max(_LOPSIDED_RATIO * longest, longest + _LOPSIDED_WORDS):
            yield ValidationIssue(
                "lopsided",
                "the key is at least twice as long as any other option.",
                "正确选项的长度至少是其他任一选项的两倍。",
            )
        echoed = not _NUMBER_OR_CODE.search(key) and contains_phrase(prose, key)
        if echoed and not any(contains_phrase(question.question, other) for other in others):
            yield ValidationIssue(
                "giveaway",
                f"the question holds the key, {clip_text(key)!r}, and no other.",
                f"题干中出现了正确选项“{clip_text(key)}”，却没有其他选项。",
            )
    if question.type == "subjective" and contains_phrase(prose, str(question.answer or "")):
        yield ValidationIssue(
            "giveaway", "the question holds its reference answer.", "题干中含有参考答案。"
        )
    if question.type == "extraction" and question.answer and "```" in question.question:
        if all(contains_phrase(prose, value) for value in get_extraction_values(question)):
            yield ValidationIssue(
                "giveaway", "the question names the values.", "提问中已写出要找的取值。"
            )
    elif question.type == "true_false" and _OPEN_QUESTION.search(prose.strip()):
        yield ValidationIssue(
            "wrong_form", "it can't be answered true or false.", "无法用对或错来回答。"
        )
    if _has_wrong_language(question, prose):
        english, chinese = TERMS["language"][question.language]
        yield ValidationIssue("language", f"it is not in {english}.", f"题目不是{chinese}。")


def get_extraction_values(question: Question) -> list[str]:
    """The values in an extraction question's key."""
    fields = question.answer.values() if isinstance(question.answer, dict) else ()
    return [value for item in fields for value in (item if isinstance(item, list) else [item])]


def _count_words(text: str) -> float:
    """In English words, of which one is about two Chinese characters."""
    return sum(1 if word.isascii() else 0.5 for word in split_words(text))


def contains_phrase(text: str, part: str) -> bool:
    """Whether `part` occurs in `text` word for word, whatever its case and punctuation."""
    phrase = " ".join(split_words(part))
    return bool(phrase) and f" {phrase} " in f" {' '.join(split_words(text))} "


def _has_wrong_language(question: Question, prose: str) -> bool:
    """Whether the stem, or every option, is in the other language."""
    options = [_CODE_SPAN.sub(" ", option) for option in question.options] or [""]
    if question.language == "en":
        chinese = (_has_chinese(item) and not re.search("[a-z]", item) for item in options)
        return detect_language(prose) == "zh" or all(chinese)
    sentences = (
        not _has_chinese(item) and len(_FUNCTION_WORD.findall(item)) > 1 for item in options
    )
    return not _has_chinese(prose) or all(sentences)


def _has_chinese(text: str) -> bool:
    return any("一" <= char <= "鿿" for char in text)
