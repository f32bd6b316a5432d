"""The generator plug-in interface: a function from an RNG and a difficulty to a question."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple, get_args

from cseval.core.question import Difficulty, Fields, Level, Scenario, Skill
from cseval.core.taxonomy import SUBCATEGORIES


class BilingualText(NamedTuple):
    en: str
    zh: str


# A plain string is used for both languages.
Option = str | BilingualText


class ResampleError(Exception):
    """Rejects an instance, such as one with two correct options. The caller resamples."""


class SingleChoice(NamedTuple):
    correct: Option
    # Most plausible first. The first three that are distinct and differ from `correct` are used.
    distractors: Iterable[Option]


class MultipleAnswer(NamedTuple):
    # Four distinct (option, is_correct) pairs, at least one of them correct.
    options: Iterable[tuple[Option, bool]]


class TrueFalse(NamedTuple):
    value: bool


class Extraction(NamedTuple):
    fields: Fields


class ExactValue(NamedTuple):
    """Compared case-insensitively. A comma-separated list is compared as a set."""

    value: str | int


class DetectionRule(NamedTuple):
    """The reply's rule must match all hidden `positives` and none of the hidden `negatives`."""

    checker: Literal["regex", "yara"]
    solution: str
    # The positives that the question shows. A rule that only lists them must fail.
    visible_samples: Sequence[str] | Sequence[bytes]
    positives: Sequence[str] | Sequence[bytes]
    negatives: Sequence[str] | Sequence[bytes]


class SqlQuery(NamedTuple):
    """The reply's query must return the expected set of rows from each hidden database."""

    solution: str
    # Maps the SQL script that builds each database to its expected rows.
    databases: Mapping[str, Iterable[Sequence[str | int]]]


class GeneratedQuestion(NamedTuple):
    question: BilingualText
    answer: (
        SingleChoice
        | MultipleAnswer
        | TrueFalse
        | Extraction
        | ExactValue
        | DetectionRule
        | SqlQuery
    )
    explanation: BilingualText


@dataclass(frozen=True, kw_only=True)
class Generator:
    name: str
    # Part of every question's id. Increment it when the same RNG state gives different text.
    version: int
    subcategory: str
    level: Level
    skill: Skill
    scenario: Scenario | None = None
    topic: str
    source: str
    generate_question: Callable[[Random, Difficulty], GeneratedQuestion]

    def __post_init__(self) -> None:
        valid_values = {
            "subcategory": tuple(SUBCATEGORIES),
            "level": get_args(Level),
            "skill": get_args(Skill),
            "scenario": (*get_args(Scenario), None),
        }
        for field, values in valid_values.items():
            if (value := getattr(self, field)) not in values:
                raise ValueError(
                    f"Generator {self.name!r} has {field}={value!r}. "
                    f"Valid values: {', '.join(map(str, values))}."
                )
