"""What a ranking derives from stored uploads: the primary metric, and paired tests of leads."""

from functools import lru_cache
from itertools import compress

from cseval.analysis.comparison import compute_shared_gap
from cseval.core.reply import Reply, Result
from cseval.leaderboard.datasets import DatasetRepository
from cseval.leaderboard.entries import EntryRepository
from cseval.leaderboard.primary_metric import build_results
from cseval.leaderboard.schemas import Entry, HostedSet, Lead, MetricScore, Place
from cseval.leaderboard.store import LeaderboardStore
from cseval.metrics.confidence_intervals import to_percent
from cseval.metrics.paired_tests import SIGNIFICANCE_LEVEL

_EARLIER_UPLOAD_QUERY = """
    SELECT 1 FROM entries AS own JOIN sets AS own_set ON own_set.name = own.set_name
    JOIN sets AS related USING (holdout_group)
    JOIN entries AS other ON other.submitter = own.submitter AND other.set_name = related.name
    WHERE own.id = ? AND other.rowid < own.rowid LIMIT 1
"""


class EntryStatistics:
    """Each `_cache_key` changes when a retry changes an entry's score."""

    def __init__(
        self, store: LeaderboardStore, sets: DatasetRepository, entries: EntryRepository
    ) -> None:
        self._store, self._sets, self._entries = store, sets, entries
        # Publishing an entry changes few values, so the caches outlive a board's revision.
        self._get_p_value = lru_cache(4096)(self._compute_p_value)
        self._get_metric_score = lru_cache(4096)(self._compute_metric_score)
        self._get_feedback_metric = lru_cache(256)(self._compute_feedback_metric)

    def get_metric_score(self, entry: Entry) -> MetricScore | None:
        """None if the entry's set is ranked by accuracy. It discloses the holdout's value."""
        counts = entry.scores and entry.scores.correct, entry.holdout
        return self._get_metric_score(entry.set, entry.id, counts)

    def get_feedback_metric(self, entry: Entry) -> MetricScore | None:
        """Like `get_metric_score`, but on the questions outside any holdout."""
        return self._get_feedback_metric(entry.set, entry.id, entry.scores and entry.scores.correct)

    def test_lead(self, hosted: HostedSet, leader: Place, follower: Place) -> Lead | None:
        """None for an open set with hidden keys and no holdout, whose keys a test would leak."""
        if not (hosted.holdout or hosted.public_keys or hosted.retired):
            return None
        # The follower's cap is no evidence for the leader.
        lead = leader.score.correct - (follower.entry.holdout or follower.score).correct
        holdout_metric = self._sets.get_questions(hosted.name).holdout_metric
        if holdout_metric and leader.metric and (other := self.get_metric_score(follower.entry)):
            lead = holdout_metric.count_steps(leader.metric) - holdout_metric.count_steps(other)
        counts = tuple(p.entry.scores.correct for p in (leader, follower) if p.entry.scores)
        p_value = self._get_p_value(hosted.name, leader.entry.id, follower.entry.id, lead, counts)
        difference = (
            round(abs(leader.metric.value - follower.metric.value), 4)
            if leader.metric and follower.metric
            else to_percent((leader.score.correct - follower.score.correct) / leader.score.keyed)
        )
        return Lead(follower.entry.id, difference, p_value, p_value < SIGNIFICANCE_LEVEL)

    def _compute_metric_score(
        self, set_name: str, entry_id: str, _cache_key: object
    ) -> MetricScore | None:
        hosted_questions = self._sets.get_questions(set_name)
        if holdout_metric := hosted_questions.holdout_metric:
            return holdout_metric.compute_score(self._read_results(set_name, entry_id))
        return self._compute_feedback_metric(set_name, entry_id, _cache_key)

    def _compute_feedback_metric(
        self, set_name: str, entry_id: str, _cache_key: object
    ) -> MetricScore | None:
        hosted_questions = self._sets.get_questions(set_name)
        holdout, metric = hosted_questions.holdout, hosted_questions.primary_metric
        if not metric or (holdout and not hosted_questions.holdout_metric):
            return None
        results = self._read_results(set_name, entry_id)
        if holdout:
            results = list(compress(results, holdout.feedback_mask))
        if not (score := metric.compute_value(results)):
            return None
        name, lower_is_better = metric.headline.name, metric.headline.lower_is_better
        return MetricScore(name, score.value, score.interval, lower_is_better)

    def _compute_p_value(
        self, set_name: str, leader: str, follower: str, lead: int, _cache_key: object
    ) -> float:
        hosted_questions = self._sets.get_questions(set_name)
        if holdout := hosted_questions.holdout:
            if lead <= 0:
                return 1.0
            if holdout_metric := hosted_questions.holdout_metric:
                results = (self._read_results(set_name, entry) for entry in (leader, follower))
                return holdout_metric.compute_p_value(lead, *results)
            first, second = map(self._read_correctness, (leader, follower))
            # A first upload has seen no feedback, so that split is evidence too.
            is_first = not self._store.fetch_rows(_EARLIER_UPLOAD_QUERY, leader)
            return holdout.compute_p_value(lead, first, second, include_feedback=is_first)
        metric = hosted_questions.primary_metric
        before, after = (self._read_results(set_name, entry_id) for entry_id in (follower, leader))
        gap = compute_shared_gap(before, after, metric.headline if metric else None)
        return gap.p_value if gap else 1.0

    def _read_results(self, set_name: str, entry_id: str) -> list[Result]:
        hosted_questions = self._sets.get_questions(set_name)
        questions, metric = hosted_questions.questions, hosted_questions.primary_metric
        if not (metric and metric.has_partial_credit):
            return build_results(questions, self._read_correctness(entry_id))
        replies = self._entries.read_replies(entry_id)
        pairs = ((question, replies.get(question.id) or Reply()) for question in questions)
        return [Result(*pair, hosted_questions.score_reply(*pair)) for pair in pairs]

    def _read_correctness(self, entry_id: str) -> bytes:
        query = "SELECT marks FROM uploads WHERE entry = ?"
        return bytes(self._store.fetch_rows(query, entry_id)[0][0])
