"""The public API's types. Their class and field names form the OpenAPI schema."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from cseval.errors import InputError

# For each tag that scores are split by, the field that holds them.
SLICE_FIELDS = {"category": "categories", "subcategory": "subcategories", "language": "languages"}
OVERALL = "overall"

Split = Literal["all", "feedback", "holdout"]


class ApiError(InputError):
    """A rejected request, with its HTTP status code."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class Figure:
    """A score. `accuracy` is `correct` over `keyed` as a percentage, with its 95% interval."""

    questions: int
    keyed: int
    correct: int
    accuracy: float
    interval: tuple[float, float]


@dataclass(frozen=True, slots=True)
class Scorecard(Figure):
    """The overall score, and that of each slice which is large enough to be shown.

    In a set with a holdout, these are feedback scores: `keyed` counts only the feedback split.
    `complete` is false if some answers could not be graded. Those count as wrong.
    """

    complete: bool
    categories: dict[str, Figure]
    subcategories: dict[str, Figure]
    languages: dict[str, Figure]

    def get_slice(self, sort: str) -> Figure:
        """For "overall", or a slice such as "language:zh"."""
        if sort == OVERALL:
            return self
        tag, _, slug = sort.partition(":")
        figure: Figure = getattr(self, SLICE_FIELDS[tag])[slug]
        return figure


@dataclass(frozen=True, slots=True)
class Entry:
    """One upload. `scores` is null while it is being graded.

    `attempt` counts its submitter's uploads to this set. Others can see it once it is published
    and graded, unless the operator has hidden it. `judge` last marked its subjective answers.

    With `lacks_judge`, it has no scores until the board is served with a judge. `repeated` is true
    only in the reply to an upload whose answers this entry already had.

    In a set with a holdout, `scores` are from the feedback split, and `holdout` is null until the
    entry is first published. `publication` then counts its submitter's entries with such a score.
    `restorable` means that it was withdrawn from a retired set, and can be published again.

    `metric` and `holdout_metric` are the set's primary metric on the questions of `scores` and of
    `holdout`. They are null if the set is ranked by accuracy, and within a leaderboard's places.
    """

    id: str
    set: str
    submitter: str
    attempt: int
    name: str
    notes: str
    submitted: datetime
    answered: int
    published: bool
    hidden: bool
    judge: str | None
    scores: Scorecard | None
    lacks_judge: bool = False
    repeated: bool = False
    holdout: Figure | None = None
    publication: int | None = None
    restorable: bool = False
    metric: MetricScore | None = None
    holdout_metric: MetricScore | None = None

    @property
    def incomplete(self) -> bool:
        return self.scores is not None and not self.scores.complete

    @property
    def state(self) -> Literal["hidden", "grading", "public", "private"]:
        if self.hidden:
            return "hidden"
        return "grading" if self.scores is None else "public" if self.published else "private"


@dataclass(frozen=True, slots=True)
class HostedSet:
    """One version of a benchmark. With `public_keys`, anyone can look its answers up.

    `slices` has each value of `sort` other than "overall", with the slice that it is part of.
    `holdout` is the number of questions that entries are ranked on, or 0 if the set is not split.
    """

    name: str
    questions: int
    public_keys: bool
    retired: bool
    added: datetime
    slices: dict[str, str]
    holdout: int = 0

    @property
    def outline(self) -> list[tuple[str, int]]:
        """The languages, then each category and its subcategories, with their depth."""
        top_level_names = [name for name, parent in self.slices.items() if parent == OVERALL]
        return [
            (name, int(name != top))
            for top in sorted(top_level_names, key=lambda name: not name.startswith("language:"))
            for name in [top, *(name for name, parent in self.slices.items() if parent == top)]
        ]


@dataclass(frozen=True, slots=True)
class Submitter:
    """The holder of a token, who may upload `quota` times to each set."""

    name: str
    quota: int
    revoked: bool


@dataclass(frozen=True, slots=True)
class Account:
    """A submitter's own view: the uploads left for each open set, and entries, newest first."""

    name: str
    uploads_left: dict[str, int]
    entries: list[Entry]


@dataclass(frozen=True, slots=True)
class Lead:
    """The `difference` in points over the entry with the id `over`, and its paired test."""

    over: str
    difference: float
    p_value: float
    significant: bool


@dataclass(frozen=True, slots=True)
class MetricScore:
    """An entry's value of a set's primary metric, with its 95% interval.

    If `value` is capped, `uncapped` is the original.
    """

    name: str
    value: float
    interval: tuple[float, float] | None
    lower_is_better: bool
    uncapped: float | None = None


@dataclass(frozen=True, slots=True)
class Place:
    """An entry's rank, and the score that it is ranked by. Equal scores share a rank.

    `score` is below the entry's `holdout` if it is capped, which offsets what its submitter could
    learn from earlier holdout scores. `lead` is over the next rank. It is null for the last rank,
    in a slice, and where a test would disclose keys. If `metric` is set, the rank, the cap and the
    lead apply to it instead of `score`, and it covers the same questions.
    """

    rank: int
    score: Figure
    entry: Entry
    lead: Lead | None = None
    metric: MetricScore | None = None


@dataclass(frozen=True, slots=True)
class Ranking:
    """One page of a leaderboard that has `entries` entries in all.

    `split` names the questions that it is sorted on. An order by "feedback" can be probed.
    """

    set: str
    sort: str
    page: int
    pages: int
    entries: int
    places: list[Place]
    split: Split = "all"
