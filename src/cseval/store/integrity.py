"""Check a finished run's store against the summary that was written beside it."""

from operator import attrgetter
from pathlib import Path

import msgspec

from cseval.metrics.accuracy import SLICES, Scores
from cseval.store.schema import FILE_NAME
from cseval.utils.sqlite import create_corruption_error

SUMMARY_NAME = "summary.json"


def check_summary(run_directory: Path, scores: Scores) -> None:
    try:
        written = msgspec.json.decode((run_directory / SUMMARY_NAME).read_bytes(), type=Scores)
    except FileNotFoundError, ValueError:
        return  # the store is the record, and opens without the summary
    for name, expected, actual in zip(
        ("statuses", *SLICES), _extract_counts(written), _extract_counts(scores), strict=True
    ):
        if expected != actual:
            raise create_corruption_error(
                run_directory / FILE_NAME, f"its {name} are not those in {SUMMARY_NAME}"
            )


def _extract_counts(scores: Scores) -> list[object]:
    """Only counts, since a later release may compute an interval differently."""
    get_counts = attrgetter("questions", "keyed", "correct")
    slices = (getattr(scores, name) for name in SLICES)
    return [scores.statuses, *({k: get_counts(v) for k, v in group.items()} for group in slices)]
