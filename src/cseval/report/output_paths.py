"""Keep a report, table or figure from overwriting the files that it is made from."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from cseval.report.model_metadata import GivenFacts
from cseval.report.run_groups import ReportRow, RunGroup, RunRow
from cseval.store.integrity import SUMMARY_NAME
from cseval.store.schema import FILE_NAME
from cseval.utils.files import expand_user_path, reject_input_overwrite


def check_output_path(
    file: str | PathLike[str], groups: Sequence[RunGroup[ReportRow]], facts: GivenFacts | None
) -> None:
    directory = expand_user_path(file).parent
    inputs: list[Path] = []
    for run in (row.run for group in groups for row in group.rows if isinstance(row, RunRow)):
        inputs += [run.folder / name for name in (FILE_NAME, SUMMARY_NAME, "submission.json")]
        # A run records only the names of its question file and its file of replies.
        inputs.append(directory / run.summary.data)
        if "replies" in run.summary.settings:
            inputs.append(directory / run.summary.model)
    reject_input_overwrite(file, facts, *inputs)
