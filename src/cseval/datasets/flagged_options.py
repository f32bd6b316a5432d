"""Convert options that are flagged as correct or incorrect to a list and a key of letters."""

from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from cseval.datasets.columns import Record
from cseval.datasets.options import parse_options, split_options_cell
from cseval.datasets.target_parser import parse_boolean_key
from cseval.tabular.column_names import normalize_name
from cseval.utils.text import clip_text

_FIELDS_WITH_FLAGS = frozenset({"distractors", "target_scores", "options", "answer"})
_FLAG_NAMES = ("correct", "iscorrect", "isright", "isanswer")


def read_option_flags(record: Record) -> bool:
    """Whether the row's key came from its options. Raises ValueError with the cause."""
    if _FIELDS_WITH_FLAGS.isdisjoint(record):
        return False
    if "distractors" in record:
        texts, flags = _combine_distractors(record)
    elif extracted := _extract_flags(record):
        texts, flags = extracted
    else:
        _convert_numeric_labels(record)
        return False
    record["options"] = list(parse_options(texts))
    truths = [parse_boolean_key(flag or False, digits=True) for flag in flags]
    if None in truths:
        flag = clip_text(str(flags[truths.index(None)]))
        raise ValueError(f"an option is marked {flag!r}. Mark each as true or false, or 1 or 0.")
    if not any(truths):
        raise ValueError("no option is marked as right.")
    record["answer"] = [ascii_uppercase[index] for index, correct in enumerate(truths) if correct]
    return True


def shuffle_ordered_options(records: list[Record]) -> None:
    """Shuffle the options of flagged `records`, if all of them list the correct options first."""
    if not all(ascii_uppercase.startswith("".join(record["answer"])) for record in records):
        return
    # Open Trivia's "multiple" stands for multiple choice, with one answer.
    if all(len(record["answer"]) == 1 for record in records):
        for record in records:
            if record.get("type") == "multiple":
                del record["type"]
    for record in records:
        # A prompt fixes the order of its options.
        if "prompt" not in record:
            _shuffle_options(record)


def _shuffle_options(record: Record) -> None:
    """The order depends only on the text, so it is the same on every run and machine."""
    from hashlib import sha256

    from cseval.core.option_permutation import group_dependent_options

    options, correct_count = record["options"], len(record["answer"])

    def hash_group(group: list[int]) -> bytes:
        text = f"{record.get('question')}\n{options[group[0]]}"
        return sha256(text.encode(errors="replace")).digest()

    groups, trailing = group_dependent_options(options)
    order = [
        index
        for section in (groups, [[index] for index in trailing])
        for group in sorted(section, key=hash_group)
        for index in group
    ]
    record["options"] = [options[old] for old in order]
    record["answer"] = [
        ascii_uppercase[new] for new, old in enumerate(order) if old < correct_count
    ]


def _combine_distractors(record: Record) -> tuple[list[Any], list[Any]]:
    correct, distractors = record.get("answer"), record.pop("distractors")
    if correct is None or "options" in record or "prompt" in record:
        raise ValueError(
            "wrong answers need the right answer's text beside them, and no options or prompt. "
            "Ignore them with --column distractors="
        )
    correct = correct if isinstance(correct, list) else [correct]
    distractors = split_options_cell(distractors) if isinstance(distractors, str) else distractors
    if not isinstance(distractors, list):
        raise ValueError("the wrong answers must be a list of texts.")
    return correct + distractors, [True] * len(correct) + [False] * len(distractors)


def _extract_flags(record: Record) -> tuple[list[Any], list[Any]] | None:
    if "answer" in record and "options" in record:
        return None
    if scores := record.pop("target_scores", None):
        scores = split_options_cell(scores) if isinstance(scores, str) else scores
        if not isinstance(scores, dict):
            raise ValueError("'target_scores' must give each option's text a 1 or a 0.")
        return list(scores), list(scores.values())
    value = record.get("options") or record.get("answer")
    if isinstance(value, dict) and "options" in record:
        texts, flags = value.get("choices"), value.get("labels")
        if isinstance(texts, list) and isinstance(flags, list) and len(texts) == len(flags):
            return texts, flags
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        for flag in (
            name for item in value for name in item if normalize_name(str(name)) in _FLAG_NAMES
        ):
            return [item.get("text") for item in value], [item.get(flag) for item in value]
    return None


def _convert_numeric_labels(record: Record) -> None:
    """ARC labels some options 1, 2, 3... Their key is a label, however other rows count."""
    value = record.get("options")
    if type(value) is list and type(value[0]) is dict:
        with suppress(KeyError, TypeError):
            value = {name: [item[name] for item in value] for name in ("label", "text")}
    if type(value) is not dict:
        return
    labels, texts = value.get("label", list(value)), value.get("text", list(value.values()))
    if not (isinstance(labels, list) and isinstance(texts, list)) or labels[:1] != ["1"]:
        return
    letters = {str(n): letter for n, letter in enumerate(ascii_uppercase[: len(texts)], 1)}
    if labels == list(letters):
        record["options"] = texts
        if (key := str(record.get("answer"))) in letters:
            record["answer"] = letters[key]
