"""The operator's interface to a leaderboard."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Self

from cseval.errors import InputError
from cseval.leaderboard.datasets import DatasetRepository
from cseval.leaderboard.entries import EntryRepository
from cseval.leaderboard.entry_statistics import EntryStatistics
from cseval.leaderboard.job_queue import ScoringJobQueue
from cseval.leaderboard.ranking import Standings
from cseval.leaderboard.rescoring import rescore_entries
from cseval.leaderboard.schemas import Entry
from cseval.leaderboard.store import FILE_NAME, LeaderboardStore
from cseval.leaderboard.submitters import SubmitterRepository
from cseval.utils.files import expand_user_path

DEFAULT_BOARD_DIRECTORY = "cseval-board"


class Board:
    """The board in a directory. Changes take effect at once, also on a server that is running."""

    def __init__(
        self, folder: str | PathLike[str] = DEFAULT_BOARD_DIRECTORY, *, create: bool = False
    ):
        self.folder = expand_user_path(folder)
        if self.folder.is_file():
            raise InputError(
                f"{folder} is a file, and --board takes a directory. To open a backup, copy it "
                f"into a new directory as {FILE_NAME}."
            )
        if not create and not (self.folder / FILE_NAME).is_file():
            raise InputError(
                f"{folder} holds no board. Pass --board DIR, or start one: cseval serve"
            )
        self._store = LeaderboardStore(self.folder)
        self.sets = DatasetRepository(self._store)
        self.submitters = SubmitterRepository(self._store)
        self.entries = EntryRepository(self._store, self.sets)
        self.tasks = ScoringJobQueue(self._store, self.sets)
        self._statistics = EntryStatistics(self._store, self.sets, self.entries)

    def get_revision(self) -> int:
        """A number that changes whenever anything public does."""
        return int(self._store.fetch_rows("SELECT number FROM revision")[0][0])

    def get_standings(self, set_name: str) -> Standings:
        hosted = self.sets.get(set_name)
        questions = self.sets.get_questions(set_name) if hosted.holdout else None
        return Standings(hosted, self.entries.list_public(set_name), questions, self._statistics)

    def attach_metrics(self, entry: Entry) -> Entry:
        """With its set's primary metric, on the holdout only once that score is disclosed."""
        if not entry.scores:
            return entry
        return replace(
            entry,
            metric=self._statistics.get_feedback_metric(entry),
            holdout_metric=self._statistics.get_metric_score(entry) if entry.holdout else None,
        )

    def upgrade_sets(self, notice: Callable[[str], None]) -> None:
        """Bring what earlier versions stored up to date. No server may be running."""
        self.sets.add_missing_holdouts(notice)
        rescore_entries(self._store, self.sets, self.entries, self.folder, notice)

    def back_up(self, file: str | PathLike[str]) -> None:
        """Copy the whole board, keys included, as it is at one moment."""
        self._store.copy_to(expand_user_path(file))

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
