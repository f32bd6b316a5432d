"""Commands that review and inspect a workspace."""

import click

from cseval.cli import options

_STATES = ["invalid", "pending", "accepted", "rejected", "disputed"]


@click.command()
@options.workspace
@click.option(
    "--reviewer", metavar="NAME", help="Whose decisions these are.  [default: your login name]"
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    help="On 127.0.0.1. 0 takes any free port.  [default: 0]",
)
def review(workspace: str, reviewer: str | None, port: int) -> None:
    """Accept, edit or reject drafts on a local web page.

    Those that a model disagrees with come first. Each decision is stored as it is made. Ctrl-C
    stops the page.

    \b
    Example:
      cseval review --workspace workspace --reviewer NAME
    """
    from cseval.web.review.serve import review

    review(workspace, reviewer=reviewer, port=port).wait()


@click.group()
def workspace() -> None:
    """Inspect the drafts, their pass rate and the prompt templates.

    \b
    Example:
      cseval workspace status
    """


@workspace.command("status")
@options.workspace
@options.as_json
def show_status(workspace: str, as_json: bool) -> None:
    """Count the drafts by state, and by the validation check that they failed.

    \b
    Example:
      cseval workspace status
    """
    from cseval.authoring.statistics import overview
    from cseval.cli.output import authoring, terminal

    (terminal.print_json if as_json else authoring.show_overview)(overview(workspace))


@workspace.command("drafts")
@options.workspace
@click.option("--state", type=click.Choice(_STATES), multiple=True, help="Only in this state.")
@click.option("--gate", metavar="NAME", help="Only drafts that failed this validation check.")
@click.option("--limit", type=click.IntRange(1), help="How many.  [default: 20, or all as JSON]")
@options.as_json
def list_drafts(
    workspace: str, state: tuple[str, ...], gate: str | None, limit: int | None, as_json: bool
) -> None:
    """Print drafts, newest first, with the reasons for any rejection.

    \b
    Example:
      cseval workspace drafts --state invalid
    """
    from cseval.authoring.statistics import read_drafts
    from cseval.cli.output import authoring, terminal

    matches = [
        standing
        for standing in reversed(read_drafts(workspace))
        if (not state or standing.state in state)
        and (not gate or any(issue.gate == gate for issue in standing.draft.faults))
    ]
    if as_json:
        terminal.print_json(matches[:limit])
    else:
        authoring.show_drafts(matches, limit or 20)


@workspace.command("templates")
@options.workspace
def export_templates(workspace: str) -> None:
    """Copy the prompts into the workspace, where your edits override them.

    \b
    Example:
      cseval workspace templates
    """
    from cseval.authoring.prompts import copy_templates

    print(*copy_templates(workspace), sep="\n")
