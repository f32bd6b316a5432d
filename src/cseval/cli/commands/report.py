"""Commands that write runs out for people and other tools."""

from typing import Any

import click

from cseval.cli import options

_FORMATS: dict[str, Any] = {
    ".json": "submission",
    ".jsonl": "jsonl",
    ".csv": "csv",
    ".xlsx": "xlsx",
}
_presentation_options = options.combine_options(
    click.option(
        "--facts", metavar="FILE", help="A table of the models' names, sizes, dates and prices."
    ),
    click.option(
        "--lang", type=click.Choice(["en", "zh"]), default="en", help="Write it in this language."
    ),
)
_source_options = options.combine_options(
    click.argument("runs", metavar="[RUN]...", nargs=-1),
    click.option("--paper", is_flag=True, help="The paper's published scores, in place of runs."),
)


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@options.output
@_presentation_options
@click.option("--summary", is_flag=True, help="One page to print: ranking, cost and latency.")
@click.option("--paper", is_flag=True, help="Add the paper's published scores, set apart.")
@click.option(
    "--no-questions",
    "questions",
    flag_value=False,
    default=True,
    help="Leave out the questions, keys and replies.",
)
def report(runs: tuple[str, ...], output: str, **given: Any) -> None:
    """Write runs as one HTML page that works offline.

    \b
    Example:
      cseval report runs/base runs/tuned -o report.html
    """
    from cseval.cli.output.terminal import print_warning
    from cseval.report.page import write_report

    complete = write_report(runs, output, **given)
    if given["questions"] and not given["summary"]:
        print_warning(
            f"{output} holds the questions and their keys. --no-questions leaves them out."
        )
    _finish_output(output, complete)


@click.command()
@_source_options
@click.option("-o", "--output", metavar="FILE", help="The file to write.  [default: print it]")
@_presentation_options
@click.option(
    "--by",
    type=click.Choice(["category", "subcategory", "data"]),
    help="The columns.  [default: data for several data sets, else category]",
)
def table(runs: tuple[str, ...], paper: bool, output: str | None, **given: Any) -> None:
    """Write a table of scores as Markdown, LaTeX, xlsx or CSV.

    \b
    Example:
      cseval table runs/base runs/tuned -o scores.tex
    """
    from cseval.report.export import write_table

    _finish_output(output, write_table(_select_runs_or_paper(runs, paper), output, **given))


@click.command()
@_source_options
@options.output
@_presentation_options
@click.option(
    "--against",
    type=click.Choice(["parameters", "step", "date", "cost", "latency"]),
    help="The horizontal axis. A step is a generation or a checkpoint.  "
    "[default: step for checkpoints of one size, else parameters]",
)
def figure(runs: tuple[str, ...], paper: bool, output: str, **given: Any) -> None:
    """Draw scores against size, time, cost or latency, as SVG or PNG.

    \b
    Example:
      cseval figure --paper -o sizes.svg
    """
    from cseval.report.export import write_figure

    _finish_output(output, write_figure(_select_runs_or_paper(runs, paper), output, **given))


@click.command()
@click.argument("run_directory", metavar="RUN")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(list(_FORMATS.values())),
    help="[default: from the extension of --output]",
)
@options.output
def export(run_directory: str, file_format: Any, output: str) -> None:
    """Write a run as a submission or as rows.

    \b
    Example:
      cseval export runs/base --format xlsx -o results.xlsx
    """
    from pathlib import Path

    from cseval.cli.output.terminal import print_warning
    from cseval.exporters.results import export as write
    from cseval.store.run import load_run
    from cseval.store.run_directory import list_run_directories
    from cseval.utils.files import expand_user_path

    if not (file_format := file_format or _FORMATS.get(Path(output).suffix.lower())):
        raise click.UsageError(f"Give --format, or an --output that ends in {', '.join(_FORMATS)}.")
    first, *others = list_run_directories(expand_user_path(run_directory))
    if others:
        raise click.UsageError(
            f"{run_directory} holds {1 + len(others)} runs, and `export` takes one, such as "
            f"{first}. For the scores of all, use `cseval table`."
        )
    run = load_run(first)
    write(run, file_format, output)
    if file_format != "submission" and run.summary.keyed:
        print_warning(
            f"{output} holds the questions and their keys. `cseval table` writes scores alone."
        )
    _finish_output(output, run.summary.complete)


def _select_runs_or_paper(runs: tuple[str, ...], paper: bool) -> tuple[str, ...] | None:
    if not (runs or paper):
        raise click.UsageError("Name a RUN, or give --paper for the paper's scores.")
    if runs and paper:
        raise click.UsageError(
            "Give either runs or --paper: the paper's scores are on other questions and keys."
        )
    return runs or None


def _finish_output(output: str | None, complete: bool) -> None:
    from cseval.cli.output.terminal import print_warning

    if output:
        print_warning(f"Wrote {output}.")
    if not complete:
        print_warning("A run is incomplete: it has failed, pending or unjudged questions.")
        raise click.exceptions.Exit(options.INCOMPLETE)


COMMANDS = [report, table, figure, export]
