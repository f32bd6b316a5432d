"""The commands of a leaderboard's operator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from cseval.cli import options

if TYPE_CHECKING:
    from cseval.leaderboard.board import Board
    from cseval.leaderboard.schemas import Entry

board_option = click.option(
    "--board",
    "board_directory",
    metavar="DIR",
    default="cseval-board",
    show_default=True,
    help="The board's directory.",
)
_undo_option = click.option("--undo", is_flag=True, help="Reverse it.")
_QUOTA_RANGE = click.IntRange(0, 1_000_000)


@click.group()
def board() -> None:
    """Administer a leaderboard. Changes take effect at once, also while it is served.

    \b
    Example:
      cseval board token "Red Team Lab"
    """


@board.command("list")
@board_option
@options.as_json
def list_board_contents(board_directory: str, as_json: bool) -> None:
    """List the sets, the submitters and every entry, private ones too.

    \b
    Example:
      cseval board list
    """
    from cseval.cli.output.terminal import print_json, print_table

    leaderboard = _open_board(board_directory)
    sets, submitters, entries = (
        leaderboard.sets.all(),
        leaderboard.submitters.all(),
        list(map(leaderboard.attach_metrics, leaderboard.entries.all())),
    )
    if as_json:
        return print_json({"sets": sets, "submitters": submitters, "entries": entries})
    rows = [
        [
            s.name,
            f"{s.questions:,}",
            f"{s.holdout:,}",
            "public" if s.public_keys else "hidden",
            "retired" * s.retired,
        ]
        for s in sets
    ]
    print_table(["Set", "Questions", "Holdout", "Keys", ""], [rows], numeric={1, 2})
    print()
    rows = [
        [submitter.name, f"{submitter.quota:,}", "revoked" * submitter.revoked]
        for submitter in submitters
    ]
    print_table(["Submitter", "Quota", ""], [rows], numeric={1})
    print()
    show_entries(entries)


@board.command("add")
@click.argument("data")
@click.option("--name", help="What the board calls it.  [default: after the data]")
@click.option("--public-keys", is_flag=True, help="Mark it as a set whose keys can be looked up.")
@click.option(
    "--holdout/--no-holdout",
    default=True,
    help="Rank on questions that give no feedback, or score and rank on all of them.  "
    "[default: holdout, unless the keys are public]",
)
@board_option
@options.reading
def add_set(data: str, board_directory: str, **settings: Any) -> None:
    """Host a data set or a keyed file. `generated` makes questions from a secret seed.

    \b
    Example:
      cseval board add exam.xlsx --name spring-exam
    """
    [source] = options.pop_data_sources([data], settings)
    sets = _open_board(board_directory, create=True).sets
    existing_names = {existing.name for existing in sets.all()}
    hosted = sets.add(source, **settings, notice=_print_notice)
    print(hosted.name)
    if hosted.name in existing_names:
        _print_notice(f"These questions are hosted already, as {hosted.name}.")
    elif sets.get_questions(hosted.name).needs_judge:
        _print_notice("It has subjective questions, so serve the board with --judge MODEL.")
    if hosted.public_keys:
        _print_notice("Its keys are public, and its pages say so.")
    if hosted.retired:
        _print_notice(f"It is retired. To reopen it: cseval board retire {hosted.name} --undo")


@board.command("retire")
@click.argument("name", metavar="SET")
@_undo_option
@board_option
def retire_set(name: str, undo: bool, board_directory: str) -> None:
    """Close a set to new entries, and keep its leaderboard.

    \b
    Example:
      cseval board retire generated
    """
    _open_board(board_directory).sets.retire(name, undo=undo)
    _print_notice(
        f"{name} is open again." if undo else f"{name} is retired. Its leaderboard stays."
    )


@board.command("token")
@click.argument("name")
@click.option("--quota", type=_QUOTA_RANGE, help="Uploads allowed to each set.  [default: 10]")
@board_option
def issue_token(name: str, quota: int | None, board_directory: str) -> None:
    """Issue a submitter's token. It is printed once, and stored only as a hash.

    NAME is shown beside their public entries.

    \b
    Example:
      cseval board token "Red Team Lab" --quota 5
    """
    print(_open_board(board_directory).submitters.issue(name, quota))


@board.command("quota")
@click.argument("name")
@click.argument("uploads", type=_QUOTA_RANGE)
@board_option
def set_quota(name: str, uploads: int, board_directory: str) -> None:
    """Change how many uploads to each set a submitter has in all.

    \b
    Example:
      cseval board quota "Red Team Lab" 20
    """
    _open_board(board_directory).submitters.set_quota(name, uploads)
    _print_notice(
        f"The quota of {name} is now {uploads:,} for each set, counting uploads already made."
    )


@board.command("revoke")
@click.argument("name")
@board_option
def revoke_token(name: str, board_directory: str) -> None:
    """Stop a submitter's token from working. Their entries stay.

    \b
    Example:
      cseval board revoke "Red Team Lab"
    """
    _open_board(board_directory).submitters.revoke(name)
    _print_notice(f"The token of {name} is revoked. Their entries stay.")


@board.command("hide")
@click.argument("entry", metavar="ID")
@_undo_option
@board_option
def hide_entry(entry: str, undo: bool, board_directory: str) -> None:
    """Keep an entry off the leaderboard.

    \b
    Example:
      cseval board hide 5f0c2a7e9b1d4c36a8e07d51c3b9f264
    """
    _open_board(board_directory).entries.hide(entry, undo=undo)
    _print_notice(f"Entry {entry} is {'no longer hidden' if undo else 'hidden'}.")


@board.command("answers")
@click.argument("entry", metavar="ID")
@options.output
@board_option
def write_answers(entry: str, output: str, board_directory: str) -> None:
    """Write an entry's file as it was uploaded.

    \b
    Example:
      cseval board answers 5f0c2a7e9b1d4c36a8e07d51c3b9f264 -o suspect.json
    """
    from pathlib import Path

    from cseval.leaderboard.store import FILE_NAME
    from cseval.utils.files import write_file

    leaderboard = _open_board(board_directory)
    # An entry with a high score is close to the answer key.
    write_file(
        Path(output), leaderboard.entries.file(entry), sources=[leaderboard.folder / FILE_NAME]
    )


@board.command("retry")
@board_option
def retry_scoring(board_directory: str) -> None:
    """Queue again the answers that the checker or the judge could not grade.

    \b
    Example:
      cseval board retry
    """
    print(f"Answers queued again: {_open_board(board_directory).tasks.retry():,}")


@board.command("backup")
@options.output
@board_option
def back_up_board(output: str, board_directory: str) -> None:
    """Copy the database, keys included. To restore it, put it in a new directory as board.sqlite.

    \b
    Example:
      cseval board backup -o backups/monday.sqlite
    """
    _open_board(board_directory).back_up(output)
    _print_notice(f"Backed up to {output}. It holds the keys, so keep it private.")


@board.command("export")
@click.option("-o", "--output", metavar="DIR", required=True, help="The directory to create.")
@board_option
def export_site(output: str, board_directory: str) -> None:
    """Write the public pages and the questions as a static site.

    \b
    Example:
      cseval board export -o site
    """
    from cseval.web.leaderboard.static_export import export_board

    print(export_board(_open_board(board_directory), output))


def show_entries(entries: Sequence[Entry]) -> None:
    from cseval.cli.output.terminal import print_table

    has_metrics = any(entry.metric for entry in entries)
    headers = ["Entry", "Set", "Submitter", "Name", "State", "Score", "Holdout"]
    rows = []
    for e in entries:
        values = [
            metric.value if metric else score and score.accuracy
            for metric, score in ((e.metric, e.scores), (e.holdout_metric, e.holdout))
        ]
        rows.append(
            [e.id, e.set, e.submitter, e.name, format_entry_state(e)]
            + ["-" if value is None else f"{value:.2f}" for value in values]
            + [e.metric.name if e.metric else "accuracy" if e.scores else "-"] * has_metrics
        )
    print_table(headers + ["Metric"] * has_metrics, [rows], numeric={5, 6})


def format_entry_state(entry: Entry) -> str:
    return entry.state + ", incomplete" * entry.incomplete + ", no judge" * entry.lacks_judge


def _print_notice(message: str) -> None:
    from cseval.cli.output.terminal import print_warning

    print_warning(message)


def _open_board(board_directory: str, *, create: bool = False) -> Board:
    from cseval.leaderboard.board import Board

    return click.get_current_context().with_resource(Board(board_directory, create=create))
