"""Commands that host a leaderboard and submit to one."""

from typing import TYPE_CHECKING, Any

import click

from cseval.cli import options
from cseval.cli.commands import leaderboard_admin

if TYPE_CHECKING:
    from cseval.leaderboard.client import BoardClient
    from cseval.leaderboard.schemas import Entry, Figure

_allow_http_option = click.option(
    "--allow-http", is_flag=True, help="Send the token to another machine without https."
)


@click.command()
@click.option(
    "--data",
    multiple=True,
    help="A data set's name or a keyed file, to add to the board. Repeat for several.  "
    "[default: questions generated from a secret seed]",
)
@leaderboard_admin.board_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, help="0 takes any free port.")
@click.option("--public-url", metavar="URL", help="Its address behind a reverse proxy.")
@options.judge
@options.reading
def serve(data: tuple[str, ...], board_directory: str, **settings: Any) -> None:
    """Host a leaderboard that scores uploads against hidden keys.

    The first start prints a token and the commands for a first entry. `cseval board` has the
    operator's commands.

    \b
    Example:
      cseval serve --data exam.xlsx --port 8080
    """
    from cseval.web.leaderboard.serve import serve

    sets, judge = options.pop_data_sources(data, settings), options.pop_role_spec("judge", settings)
    serve(*sets, board=board_directory, judge=judge, **settings).wait()


@click.command()
@click.argument("run")
@click.argument("url")
@click.option("--name", help="The entry's name.  [default: the model's]")
@click.option("--notes", default="", help="Shown on the entry's page.")
@click.option("--publish", is_flag=True, help="Put it on the leaderboard, whatever it scores.")
@click.option(
    "--partial", is_flag=True, help="Send it though it lacks replies, which count as wrong."
)
@click.option("--no-wait", is_flag=True, help="Don't wait for background grading.")
@_allow_http_option
@options.as_json
def submit(
    run: str,
    url: str,
    publish: bool,
    no_wait: bool,
    allow_http: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Upload a run to a leaderboard, and print its scores.

    RUN is a run directory or a submission file. URL is that of the board, or of its questions.
    The token comes from CSEVAL_TOKEN. The entry is private unless you publish it, which also
    scores it on the set's holdout.

    \b
    Example:
      cseval submit runs/my-run http://127.0.0.1:8000
    """
    from cseval.cli.output import terminal
    from cseval.leaderboard.client import BoardClient

    client = BoardClient(url, allow_http=allow_http)
    entry = client.submit(run, **settings, notice=terminal.print_warning)
    status_message = (
        "You sent these answers before, so no upload was spent:" if entry.repeated else "Saved as"
    )
    terminal.print_warning(f"{status_message} {client.url}/entry?id={entry.id}")
    if publish:
        entry = client.publish(entry.id)
    if not (entry.scores or entry.lacks_judge or no_wait):
        terminal.print_warning("Waiting for the checker or the judge. Grading goes on if you stop.")
        entry = client.wait(entry)
    _show_entry(client, entry, as_json)
    if not (entry.published or entry.hidden):
        flags = "--publish" + " --allow-http" * allow_http
        terminal.print_warning(f"To publish it: cseval entries {client.url} {entry.id} {flags}")
    if not (entry.scores and entry.scores.complete):
        raise click.exceptions.Exit(options.INCOMPLETE)


@click.command()
@click.argument("url")
@click.argument("entry_id", metavar="[ID]", required=False)
@click.option("--publish/--withdraw", default=None, help="Make that entry public, or private.")
@click.option("--rename", "new_name", metavar="NAME", help="Change that entry's name.")
@_allow_http_option
@options.as_json
def entries(
    url: str,
    entry_id: str | None,
    publish: bool | None,
    new_name: str | None,
    allow_http: bool,
    as_json: bool,
) -> None:
    """List your entries on a leaderboard, or show, publish, withdraw or rename one.

    The token comes from CSEVAL_TOKEN.

    \b
    Example:
      cseval entries http://127.0.0.1:8000
    """
    from cseval.cli.output import terminal
    from cseval.leaderboard.client import BoardClient

    if entry_id is None and (publish, new_name) != (None, None):
        raise click.UsageError("--publish, --withdraw and --rename need an entry's ID.")
    client = BoardClient(url, allow_http=allow_http)
    if entry_id is not None:
        if new_name is not None:
            client.rename(entry_id, new_name)
        action = {None: client.entry, True: client.publish, False: client.withdraw}[publish]
        _show_entry(client, action(entry_id), as_json)
    elif as_json:
        terminal.print_json(client.account())
    else:
        account = client.account()
        leaderboard_admin.show_entries(account.entries)
        remaining_uploads = ", ".join(
            f"{count:,} for {name}" for name, count in account.uploads_left.items()
        )
        terminal.print_text(f"\nUploads left: {remaining_uploads or 'none'}")


def _show_entry(client: BoardClient, entry: Entry, as_json: bool) -> None:
    from dataclasses import replace

    from cseval.cli.output import terminal
    from cseval.cli.output.summary import format_score_row
    from cseval.core.display_names import TERMS, get_display_name
    from cseval.leaderboard.client import NO_JUDGE
    from cseval.report.metric_labels import format_interval, get_metric_label

    if entry.lacks_judge:
        terminal.print_warning(NO_JUDGE)
    if as_json:
        return terminal.print_json(entry)
    terminal.print_text(
        f"{entry.name} on {entry.set}: {leaderboard_admin.format_entry_state(entry)}"
    )
    if not (scores := entry.scores):
        return

    def format_row(name: str, chinese: str, score: Figure) -> list[str]:
        return format_score_row(name, chinese, replace(score, questions=score.keyed))

    categories = [
        format_row(k, get_display_name("zh", "category", k), s)
        for k, s in scores.categories.items()
    ]
    languages = [
        format_row(*TERMS["language"].get(k, (k, k)), s) for k, s in scores.languages.items()
    ]
    totals = [format_row("Overall", "总体", scores)]
    if entry.holdout:
        totals.append(format_row("Holdout", "保留集", entry.holdout))
    print()
    terminal.print_table(
        ["Category", "类别", "Count", "Accuracy" if entry.metric else "Score", "95% interval"],
        [categories, languages, totals],
        numeric={2, 3, 4},
    )
    if entry.metric:
        label = get_metric_label(
            entry.metric.name, "en", is_inline=True, lower_is_better=entry.metric.lower_is_better
        )
        terminal.print_text(f"\nRanked by {label}")
        for split, metric in (("Overall", entry.metric), ("Holdout", entry.holdout_metric)):
            if metric:
                interval = format_interval(metric.interval, metric.name)
                terminal.print_text(f"{split}: {metric.value:.2f} (95% interval {interval})")
    if holdout_size := next(s.holdout for s in client.list_sets() if s.name == entry.set):
        terminal.print_warning(
            f"Overall and category scores are feedback on {scores.keyed:,} questions. The rank "
            f"comes from a holdout of {holdout_size:,}, scored on publication. Publish your best "
            "entry first: a later one that beats it is ranked less a margin."
        )
    if missing := scores.questions - entry.answered:
        terminal.print_warning(f"Missing or empty answers, which count as wrong: {missing:,}")
    if not scores.complete:
        terminal.print_warning(
            "Some answers could not be graded, and count as wrong. Tell the operator."
        )


COMMANDS: list[click.Command] = [serve, submit, entries, leaderboard_admin.board]
