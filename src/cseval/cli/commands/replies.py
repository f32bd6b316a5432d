"""Commands that look at a run's single replies."""

import click

from cseval.cli import options

_MISTAKES = ["wrong", "no_answer", "refused", "truncated", "too_long", "failed", "unjudged"]


@click.command()
@click.argument("run_directory", metavar="RUN")
@click.option("--status", type=click.Choice(_MISTAKES), multiple=True, help="Only this status.")
@options.category
@click.option(
    "--id", "ids", metavar="ID", multiple=True, help="Only this question, even if correct."
)
@click.option("--transcript", is_flag=True, help="Print every message and tool call too.")
@click.option(
    "--limit", type=click.IntRange(1), default=20, show_default=True, help="How many for each run."
)
def mistakes(
    run_directory: str,
    status: tuple[str, ...],
    categories: tuple[str, ...],
    ids: tuple[str, ...],
    transcript: bool,
    limit: int,
) -> None:
    """List a run's wrong and unparsed replies, with the evidence.

    RUN may be a directory of runs.

    \b
    Example:
      cseval mistakes runs/my-run --status no_answer
    """
    from cseval.cli.output import samples
    from cseval.cli.output.terminal import print_text
    from cseval.datasets.select import select_sample
    from cseval.store.run import open_run
    from cseval.store.run_directory import list_run_directories
    from cseval.utils.files import expand_user_path

    directories = list_run_directories(expand_user_path(run_directory))
    statuses = status or (() if ids else _MISTAKES)
    for index, run in enumerate(map(open_run, directories)):
        if len(directories) > 1:
            print_text("\n" * bool(index) + f"{run.summary.model}, in {run.folder}\n")
        questions = select_sample([r.question for r in run.results], categories=categories)
        selected_ids = {question.id for question in questions if not ids or question.id in ids}
        results = [
            r
            for r in run.results
            if r.question.id in selected_ids and (not statuses or r.verdict.status in statuses)
        ]
        samples.show_results(results, limit, with_transcripts=transcript)


@click.command("check-judge")
@click.argument("run_directory", metavar="RUN")
@click.argument("labels")
@options.as_json
def check_judge(run_directory: str, labels: str, as_json: bool) -> None:
    """Compare a run's judge with your own labels.

    LABELS has rows of id and label, where the label is 1 for a right answer and 0 for a wrong one.

    \b
    Example:
      cseval check-judge runs/my-run labels.jsonl
    """
    from cseval.analysis.judge_check import check_judge as check
    from cseval.cli.output import samples, terminal

    agreement = check(run_directory, labels)
    if as_json:
        terminal.print_json(agreement)
    else:
        samples.show_agreement(agreement)


COMMANDS = [mistakes, check_judge]
