"""Commands that compare runs and look into one."""

import click

from cseval.cli import options
from cseval.errors import InputError


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option(
    "--fail-on-drop",
    is_flag=True,
    help="Exit 1 if B is significantly behind A, overall or in a category.",
)
@options.as_json
def compare(first: str, second: str, fail_on_drop: bool, as_json: bool) -> None:
    """Test whether run B differs from run A, question by question.

    They are compared on the questions that they share, overall and by category. If either is
    incomplete, the exit status is 3. Two directories of runs are compared data set by data set.

    \b
    Example:
      cseval compare runs/base runs/tuned --fail-on-drop
    """
    from cseval.analysis import compare_runs
    from cseval.analysis.set_comparison import SetComparison
    from cseval.cli.output import comparison, terminal

    sides = compare_runs.load_sides(first, second)
    result = compare_runs.compare_sides(*sides)
    if as_json:
        terminal.print_json(result)
    elif isinstance(result, SetComparison):
        comparison.show_set_comparison(result, first, second)
    else:
        comparison.show_comparison(result, sides[0][0], sides[1][0])
    terminal.print_warning("\n".join(result.warnings))
    if not result.complete:
        raise click.exceptions.Exit(options.INCOMPLETE)
    if not fail_on_drop:
        return
    by_set = result.sets if isinstance(result, SetComparison) else {"": result}
    if result.dropped:
        drops = [text for item in by_set.items() for text in comparison.describe_drops(*item)]
        terminal.print_warning(f"Failed: B is significantly behind A {', '.join(drops)}.")
        raise click.exceptions.Exit(1)
    if isinstance(result, SetComparison) and result.only_first:
        raise InputError(f"B has no run on {', '.join(result.only_first)}, so it can't pass.")
    if any(c.shared < min(c.only_first, c.only_second) for c in by_set.values()):
        raise InputError("Most questions are not shared, so B can't pass. Use one set and --seed.")


@click.command()
@click.argument("run_directory", metavar="RUN")
@click.option("--fresh", metavar="RUN", help="The same model on a new seed, or on rewrites.")
@options.as_json
def diagnose(run_directory: str, fresh: str | None, as_json: bool) -> None:
    """Show where a run loses points, and check its score.

    The checks are for contamination, position bias (after `run --rotate`) and language.

    \b
    Example:
      cseval run hf:./tuned --data generated --seed 7 --out runs/fresh
      cseval diagnose runs/tuned --fresh runs/fresh
    """
    from cseval.analysis import compare_runs
    from cseval.cli.output import comparison, terminal

    diagnosis = compare_runs.diagnose(run_directory, fresh)
    if as_json:
        terminal.print_json(diagnosis)
    else:
        comparison.show_diagnosis(diagnosis)
    terminal.print_warning("\n".join(diagnosis.warnings))
    if not diagnosis.complete:
        raise click.exceptions.Exit(options.INCOMPLETE)


COMMANDS = [compare, diagnose]
