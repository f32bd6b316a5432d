"""The public entries of one set at one moment, in order."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from cseval.leaderboard.entry_statistics import EntryStatistics
from cseval.leaderboard.hosted_questions import HostedQuestions
from cseval.leaderboard.schemas import (
    OVERALL,
    ApiError,
    Entry,
    Figure,
    HostedSet,
    Place,
    Ranking,
    Split,
)
from cseval.metrics.confidence_intervals import to_percent
from cseval.utils.text import clip_text

PAGE_SIZE = 50


class Standings:
    def __init__(
        self,
        hosted: HostedSet,
        entries: list[Entry],
        split_questions: HostedQuestions | None,
        statistics: EntryStatistics,
    ) -> None:
        """`entries` are oldest first, which is also their order within a tie.

        `split_questions` is None for a set with no holdout.
        """
        self.set, self.entries = hosted, entries
        self.sorts = [OVERALL, *hosted.slices]
        self.pages = max(1, -(-len(entries) // PAGE_SIZE))
        self._split_questions, self._statistics = split_questions, statistics
        self._ranked_by_sort: dict[str, dict[str, Place]] = {}

    def get_split(self, sort: str) -> Split:
        if not self._split_questions:
            return "all"
        return "holdout" if sort == OVERALL else "feedback"

    def rank_entries(self, sort: str = OVERALL) -> dict[str, Place]:
        """By entry id, best first. Ranks go 1, 2, 2, 4."""
        if sort not in self.sorts:
            raise ApiError(
                404, f"The set {self.set.name} has no slice {clip_text(sort)!r} to sort by."
            )
        if sort not in self._ranked_by_sort:
            get_metric = self._statistics.get_metric_score if sort == OVERALL else lambda _: None
            if is_holdout := self.get_split(sort) == "holdout":
                scored = [(e.holdout, e) for e in self.entries if e.holdout]
            else:
                scored = [(e.scores.get_slice(sort), e) for e in self.entries if e.scores]
            unranked = [Place(0, score, entry, metric=get_metric(entry)) for score, entry in scored]
            if is_holdout and self._split_questions:
                unranked = _cap_holdout_scores(self._split_questions, unranked)
            ranks: dict[float, int] = {}
            self._ranked_by_sort[sort] = {
                item.entry.id: replace(item, rank=ranks.setdefault(_get_sort_key(item), position))
                for position, item in enumerate(sorted(unranked, key=_get_sort_key), 1)
            }
        return self._ranked_by_sort[sort]

    def get_page(self, sort: str = OVERALL, page: int = 1) -> Ranking:
        if not 1 <= page <= self.pages:
            raise ApiError(404, f"The last page of this leaderboard is {self.pages}.")
        ranked_entries = list(self.rank_entries(sort).values())[
            (page - 1) * PAGE_SIZE : page * PAGE_SIZE
        ]
        if sort == OVERALL:
            ranked_entries = list(map(self._attach_lead, ranked_entries))
        counts = (page, self.pages, len(self.entries))
        return Ranking(self.set.name, sort, *counts, ranked_entries, self.get_split(sort))

    @cached_property
    def _overall_ranking(self) -> list[Place]:
        return list(self.rank_entries().values())

    def _attach_lead(self, leader: Place) -> Place:
        index = bisect_right(self._overall_ranking, leader.rank, key=lambda other: other.rank)
        if index == len(self._overall_ranking):
            return leader
        lead = self._statistics.test_lead(self.set, leader, self._overall_ranking[index])
        return replace(leader, lead=lead)

    def get_feedback_score(self, entry: Entry) -> Place | None:
        """What a private entry's submitter may see, with rank 0. None while it is being graded."""
        if not entry.scores:
            return None
        return Place(0, entry.scores, entry, metric=self._statistics.get_feedback_metric(entry))

    def find_page_number(self, entry_id: str) -> int:
        return list(self.rank_entries()).index(entry_id) // PAGE_SIZE + 1

    def list_record_scores(self, sort: str = OVERALL) -> list[Place]:
        """Each entry that beat all those submitted before it."""
        ranked_entries, best = self.rank_entries(sort), list[Place]()
        for ranked_entry in (ranked_entries[entry.id] for entry in self.entries):
            if not best or ranked_entry.rank < best[-1].rank:
                best.append(ranked_entry)
        return best


def _get_sort_key(ranked_entry: Place) -> float:
    if metric := ranked_entry.metric:
        return metric.value if metric.lower_is_better else -metric.value
    return -ranked_entry.score.correct


def _cap_holdout_scores(hosted_questions: HostedQuestions, unranked: list[Place]) -> list[Place]:
    # Capped entries tie, and stay in the order of their own scores.
    items = sorted(unranked, key=_get_sort_key)
    if metric := hosted_questions.holdout_metric:
        scored = [(item, item.metric) for item in items if item.metric]
        steps = [(item.entry, metric.count_steps(score)) for item, score in scored]
        caps = _compute_caps(steps, metric.subtract_margin)
        return [
            replace(item, metric=metric.cap_score(score, caps[item.entry.submitter]))
            for item, score in scored
        ]
    assert hosted_questions.holdout
    counts = [(item.entry, item.score.correct) for item in items]
    caps = _compute_caps(counts, hosted_questions.holdout.subtract_margin)
    return [
        replace(item, score=_cap_score(item.score, caps[item.entry.submitter])) for item in items
    ]


def _compute_caps(
    scores: list[tuple[Entry, int]], subtract_margin: Callable[[int, int], int]
) -> dict[str, int]:
    """No entry ranks above its submitter's cap: their best score less that entry's margin.

    Probing can only try to raise a submitter's best score, so lower ones need no margin.
    """
    caps: dict[str, int] = {}
    for entry, score in scores:
        if score > (cap := caps.get(entry.submitter, -1)):
            caps[entry.submitter] = max(cap, subtract_margin(score, (entry.publication or 1) - 1))
    return caps


def _cap_score(score: Figure, max_correct: int) -> Figure:
    if score.correct <= max_correct:
        return score
    accuracy = to_percent(max_correct / score.keyed)
    low = max(0.0, round(score.interval[0] - score.accuracy + accuracy, 2))
    return replace(score, correct=max_correct, accuracy=accuracy, interval=(low, score.interval[1]))
