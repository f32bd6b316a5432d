"""Give the entries that cseval 0.5 stored the verdicts of their benchmark's own scorer."""

from collections.abc import Callable
from pathlib import Path

from cseval.errors import CsevalError
from cseval.leaderboard.datasets import DatasetRepository
from cseval.leaderboard.entries import EntryRepository
from cseval.leaderboard.store import FILE_NAME, LeaderboardStore
from cseval.leaderboard.submission_scoring import encode_scores, score_upload
from cseval.tasks.published import load_reply_scorer

_BACKUP_NAME = "before-rescoring.sqlite"
_STORED_VERDICTS_QUERY = """
    SELECT id, marks, id IN (SELECT entry FROM tasks)
    FROM entries JOIN uploads ON uploads.entry = id WHERE set_name = ?
"""


def rescore_entries(
    store: LeaderboardStore,
    sets: DatasetRepository,
    entries: EntryRepository,
    board_directory: Path,
    notice: Callable[[str], None],
) -> None:
    """No server may be running. An entry whose verdicts are unchanged is not written."""
    backup_path = board_directory / _BACKUP_NAME
    for hosted in sets.all():
        hosted_questions = sets.get_questions(hosted.name)
        if not hosted_questions.has_benchmark_verdicts:
            continue
        try:
            # Tables beside the database are cached, so that the board needs no network.
            load_reply_scorer(hosted_questions.benchmark, board_directory / FILE_NAME)
        except CsevalError as error:  # the other sets must still be served
            notice(f"{hosted.name}: its entries were not rescored, and uploads will fail. {error}")
            continue
        changes = {}
        for entry_id, stored, has_jobs in store.fetch_rows(_STORED_VERDICTS_QUERY, hosted.name):
            correctness, jobs = score_upload(hosted_questions, entries.read_replies(entry_id))
            if not jobs and (has_jobs or correctness != stored):
                changes[entry_id] = correctness
        if not changes:
            continue
        if not backup_path.exists():  # a judge's verdicts cannot be recomputed
            store.copy_to(backup_path)
        with store.open_transaction() as db:
            for entry_id, correctness in changes.items():
                db.execute("DELETE FROM tasks WHERE entry = ?", (entry_id,))
                db.execute("UPDATE uploads SET marks = ? WHERE entry = ?", (correctness, entry_id))
                db.execute(
                    "UPDATE entries SET scores = ?, holdout = ?, judge = NULL WHERE id = ?",
                    (*encode_scores(hosted_questions, correctness, hosted.slices), entry_id),
                )
        notice(
            f"{hosted.name}: entries rescored by its benchmark's rules: {len(changes):,}. "
            f"The earlier scores are in {backup_path}."
        )
