"""Normalize a question's type, language, categories and other tags."""

from collections import Counter
from typing import Any, get_args

from cseval.core.question import Difficulty, Level, QuestionType, Scenario, Skill
from cseval.core.taxonomy import SUBCATEGORIES, resolve_category_slug, resolve_subcategory_slug
from cseval.datasets.columns import Record
from cseval.tabular.column_names import normalize_name
from cseval.utils.text import clip_text, split_words


def _index_spellings(values: tuple[str, ...], synonyms: dict[Any, str]) -> dict[str, str | None]:
    return {value.replace("-", "").replace("_", ""): value for value in values} | {
        name: value for value, names in synonyms.items() for name in names.split()
    }


_TYPES = {
    "single": "singlechoice singleanswer singleselect 单选 单选题 单项选择 单项选择题",
    "multiple": "multi multipleanswer multipleanswers multiselect multipleselect multipleresponse "
    "checkbox checkboxes 多选 多选题 多项选择 多项选择题 不定项 不定项选择题",
    "true_false": "tf trueorfalse yesno boolean bool judge judgment 判断 判断题 是非题",
    "extraction": "知识抽取题 抽取题",
    "subjective": "open openended shortanswer essay saq qa fillintheblank "
    "简答 简答题 问答 问答题 主观题 论述题 填空题",
    # In English "multiple choice" usually has one answer, so the key decides.
    None: "multiplechoice multichoice mcq mc choice 选择题",
}
_EXACT_TYPES = ("exact", "exactmatch", "精确匹配")
_LANGUAGES = {
    "en": "english enus engb eng 英文 英语",
    "zh": "chinese zhcn zhhans zhtw cn 中文 汉语",
}
_DIFFICULTIES = {"easy": "简单 容易 易", "medium": "中等 一般 中", "hard": "difficult 困难 难"}
# These determine the prompt, so an unknown value is an error.
_STRICT_TAGS = {
    "type": _index_spellings(tuple(t for t in get_args(QuestionType) if t != "agent"), _TYPES),
    "language": _index_spellings(("en", "zh"), _LANGUAGES),
}
# Other data sets have columns with these names and their own values, which are ignored.
_LENIENT_TAGS = {
    "level": _index_spellings(get_args(Level), {}),
    "skill": _index_spellings(get_args(Skill), {}),
    "scenario": _index_spellings(get_args(Scenario), {}),
    "difficulty": _index_spellings(get_args(Difficulty), _DIFFICULTIES),
    "origin": _index_spellings(("written", "generated", "rewritten"), {}),
}
_TAGS = _STRICT_TAGS | _LENIENT_TAGS
_PROVENANCE_FIELDS = {"parent", "strategy", "author"}
# Descriptive text that other data sets may store as a list or an object.
_TEXT_FIELDS = {"source", "topic", "explanation", "family", "canary", *_PROVENANCE_FIELDS}


def normalize_tags(record: Record) -> None:
    """Replace tag values with their canonical spellings. Raises ValueError with the cause."""
    if "type" in record and normalize_name(str(record["type"])) in _EXACT_TYPES:
        record |= {"type": "experimental", "checker": "value"}
    for field, value in record.items():
        if field in _TAGS:
            record[field] = _normalize_tag(field, str(value))
        elif field in _TEXT_FIELDS and type(value) is not str:
            is_text = field not in _PROVENANCE_FIELDS and _is_text_list(value)
            record[field] = ", ".join(value) if is_text else None


def is_scenario_tag(text: str) -> bool:
    return normalize_name(text) in _TAGS["scenario"]


def normalize_categories(records: list[Record]) -> None:
    """Replace taxonomy names with slugs, and merge "Web" and "web." under the commoner spelling."""
    for field, get_slug in (
        ("category", resolve_category_slug),
        ("subcategory", resolve_subcategory_slug),
    ):
        for record in records:
            # A question counts once, so the first of several names is its category.
            if type(value := record.get(field, "")) is not str:
                del record[field]
                if _is_text_list(value):
                    record[field] = value[0]
        categorized = [record for record in records if field in record]
        spellings: dict[object, str] = {}
        slugs = {
            name: get_slug(spellings.setdefault(_compute_name_key(name), name))
            for name, _ in Counter([record[field] for record in categorized]).most_common()
        }
        for record in categorized:
            record[field] = slug = slugs[record[field]]
            if field == "subcategory" and slug in SUBCATEGORIES:
                record.setdefault("category", SUBCATEGORIES[slug].parent)


def _normalize_tag(field: str, value: str) -> str | None:
    spellings, name = _TAGS[field], normalize_name(value)
    if name in spellings or field in _LENIENT_TAGS:
        return spellings.get(name)
    if (field, name) == ("type", "agent"):
        cause = "the type 'agent' can't be read from a file: use --data agent for agent tasks"
    else:
        valid_values = ", ".join(dict.fromkeys(filter(None, spellings.values())))
        cause = f"the {field} {clip_text(value)!r} is none of {valid_values}"
    raise ValueError(
        f"{cause}. If the column means something else, ignore it with --column {field}="
    )


def _is_text_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _compute_name_key(name: str) -> object:
    # "C", "C++" and "C#" stay distinct.
    return tuple(split_words(name)), name.count("+"), name.count("#")
