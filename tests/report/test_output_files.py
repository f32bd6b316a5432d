"""An output overwrites no input, and is no more readable than its sources."""

import os
from pathlib import Path

import pytest

import cseval
from tests.support.commands import write_quiz
from tests.support.simulated_runs import simulate_run


@pytest.mark.parametrize(
    ("write", "file"),
    [
        (cseval.write_report, "facts.csv"),
        (cseval.write_table, "facts.csv"),
        (cseval.write_figure, "link.svg"),
        (cseval.write_report, "base/summary.json"),
        (cseval.write_report, "questions.jsonl"),
    ],
)
def test_output_that_is_an_input_is_rejected(write, file):
    simulate_run("base", write_quiz(4))
    Path("facts.csv").write_text("run,parameters\nbase,7B\n")
    Path("link.svg").symlink_to("facts.csv")
    content = Path(file).read_bytes()
    with pytest.raises(cseval.InputError, match="overwrite"):
        write("base", file, facts="facts.csv")
    assert Path(file).read_bytes() == content


def test_report_with_keys_is_as_private_as_its_most_private_run():
    previous_umask = os.umask(0o022)
    try:
        runs = [simulate_run(name, write_quiz(4)).folder for name in ("public", "private")]
        Path("private/run.sqlite").chmod(0o600)
        cseval.write_report(runs, "keys.html")
        cseval.write_report(runs, "scores.html", questions=False)
    finally:
        os.umask(previous_umask)
    assert Path("keys.html").stat().st_mode & 0o777 == 0o600
    assert Path("scores.html").stat().st_mode & 0o777 == 0o644
