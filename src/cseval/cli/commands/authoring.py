"""Commands that make questions."""

from typing import TYPE_CHECKING, Any

import click

from cseval.cli import options
from cseval.cli.commands.workspace import review, workspace

if TYPE_CHECKING:
    from cseval.authoring.statistics import Outcome

_STRATEGIES = (
    "subject options scenario background distraction reversal multi-step restructuring story "
    "recombine"
)
_model_options = options.combine_options(options.connection, options.sampling, options.weights)
_limit_option = click.option("--limit", type=int, help="Ask for no more drafts than this.")
_type_option = click.option(
    "--type",
    "types",
    type=click.Choice(options.QUESTION_TYPES),
    multiple=True,
    help="A question type.",
)


@click.command()
@click.argument("model")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--data", help="An exam to draft from: a data set's name, or a file.")
@options.workspace
@_limit_option
@_type_option
@click.option(
    "--language",
    "languages",
    type=click.Choice(["zh", "en"]),
    multiple=True,
    help="Write in this language. Repeat for both.  [default: the source's]",
)
@click.option(
    "--category",
    "categories",
    metavar="SLUG",
    multiple=True,
    help="Assign the drafts to this category, which may be your own, or subcategory.",
)
@click.option("--seed", default=0, show_default=True, help="Another seed gives other drafts.")
@_model_options
@options.reading
@options.as_json
def author(
    model: str, sources: tuple[str, ...], data: str | None, as_json: bool, **settings: Any
) -> None:
    """Draft questions from your documents, or from an exam.

    SOURCE is a Markdown, text, HTML, PDF or CVE JSON file, or a directory of them. Each passage
    gets one draft of each type. The same command asks only for what is missing. --encoding also
    applies to the documents.

    \b
    Example:
      cseval author openai:gpt-4o runbooks/ advisories/ --limit 200
    """
    from cseval.authoring.author import author
    from cseval.cli.output.progress import Progress
    from cseval.tabular.types import DataFile

    documents = [DataFile(source, encoding=settings["encoding"]) for source in sources]
    if not data:
        settings["encoding"] = None
    spec, exam = options.pop_model_spec(model, settings), _pop_data(data, settings)
    with Progress() as progress:
        outcome = author(spec, documents, data=exam, **settings, observer=progress)
    _report_outcome(outcome, as_json)


@click.command()
@click.argument("model")
@click.option("--data", default="core", show_default=True, help="A data set's name, or a file.")
@options.workspace
@click.option(
    "--strategy",
    "strategies",
    type=click.Choice(_STRATEGIES.split()),
    multiple=True,
    help="Repeat for several.  [default: all]",
)
@_limit_option
@options.language
@options.category
@_type_option
@options.seed
@_model_options
@options.reading
@options.as_json
def refresh(model: str, data: str, as_json: bool, **settings: Any) -> None:
    """Make new questions from a keyed set, over all its categories.

    Each question is rewritten, or replaced by one that combines two topics of its category. The
    same command resumes an unfinished round, and after a finished one it starts the next.

    \b
    Example:
      cseval refresh openai:gpt-4o --data core --limit 110
    """
    from cseval.authoring.refresh import refresh
    from cseval.cli.output.progress import Progress

    spec, source = options.pop_model_spec(model, settings), _pop_data(data, settings)
    with Progress() as progress:
        outcome = refresh(spec, source, **settings, observer=progress)
    _report_outcome(outcome, as_json)


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--data", help="Bring this keyed set into the workspace, and check it.")
@options.workspace
@options.selection
@_model_options
@options.judge
@options.reading
@options.as_json
def crosscheck(models: tuple[str, ...], data: str | None, as_json: bool, **settings: Any) -> None:
    """Have other models answer the drafts blind, and queue their disagreements for review.

    The models share the other flags. For models on different servers, run it once for each.

    \b
    Example:
      cseval crosscheck openai:gpt-4o ollama:qwen3
    """
    from cseval.authoring.crosscheck import crosscheck
    from cseval.cli.credentials import reject_shared_credentials
    from cseval.cli.output import authoring, terminal
    from cseval.cli.output.progress import Progress
    from cseval.core.model_spec import ModelSpec

    settings["judge"] = options.pop_role_spec("judge", settings)
    model_settings, source = options.pop_model_settings(settings), _pop_data(data, settings)
    specs = [ModelSpec(name, **model_settings) for name in models]
    reject_shared_credentials(specs, model_settings)
    with Progress() as progress:
        result = crosscheck(specs, source, **settings, observer=progress)
    (terminal.print_json if as_json else authoring.show_crosscheck)(result)
    _exit_if_failed(result.failed)


@click.command()
@click.argument("version", required=False)
@options.workspace
@click.option(
    "--reviewers",
    type=click.IntRange(0),
    default=1,
    show_default=True,
    help="How many people must have accepted a question. 0 also admits unreviewed drafts that "
    "no model disagrees with.",
)
@click.option(
    "--only-new", is_flag=True, help="Permanently exclude the questions of earlier releases."
)
@options.as_json
def release(version: str | None, as_json: bool, **settings: Any) -> None:
    """Freeze the accepted questions as a public file and a keyed private one.

    VERSION is the next number, unless you name one.

    \b
    Example:
      cseval release 2027-01 --reviewers 2
    """
    from cseval.authoring.release import release
    from cseval.cli.output import authoring, terminal
    from cseval.utils.text import summarize_ids

    result = release(version, **settings)
    (terminal.print_json if as_json else authoring.show_release)(result)
    if result.doubted:
        description = "Questions that a model has disagreed with since they were accepted"
        terminal.print_warning(summarize_ids(description, result.doubted))


def _pop_data(name: str | None, settings: dict[str, Any]) -> Any:
    sets = options.pop_data_sources([name] if name else [], settings)
    return sets[0] if sets else None


def _report_outcome(outcome: Outcome, as_json: bool) -> None:
    from cseval.cli.output import authoring, terminal

    (terminal.print_json if as_json else authoring.show_outcome)(outcome)
    _exit_if_failed(outcome.failed)


def _exit_if_failed(failed_count: int) -> None:
    from cseval.cli.output.terminal import print_warning

    if failed_count:
        print_warning(
            f"Incomplete: {failed_count:,} requests have no reply. The same command asks for those."
        )
        raise click.exceptions.Exit(options.INCOMPLETE)


COMMANDS: list[click.Command] = [author, refresh, crosscheck, review, release, workspace]
