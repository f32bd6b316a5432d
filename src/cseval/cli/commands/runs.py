"""Commands that make runs and read them."""

from typing import TYPE_CHECKING, Any

import click

from cseval.cli import options
from cseval.cli.parameter_types import Price, Scale, SinglePriceCommand
from cseval.cli.run_config import apply_config, create_model_specs

if TYPE_CHECKING:
    from cseval.store.run import Run


@click.command(cls=SinglePriceCommand)
@click.argument("models", metavar="MODEL...", nargs=-1)
@click.option(
    "--config",
    "model_tables",
    metavar="FILE",
    is_eager=True,
    callback=apply_config,
    help="A TOML file with these flags, and with each model's own settings.",
)
@options.data
@options.out
@options.selection
@options.few_shot
@click.option("--epochs", default=1, metavar="N", help="Ask each question N times.")
@click.option("--rotate", is_flag=True, help="Also ask under every rotation of the options.")
@click.option("--reuse", metavar="RUN", help="Keep this run's replies to unchanged questions.")
@options.environments
@click.option(
    "--scale",
    type=Scale(),
    help="For episodes: each step doubles the work. auto raises it while the mean score is at "
    "least 80.  [default: 1]",
)
@click.option(
    "--tool-protocol",
    type=click.Choice(["auto", "text"]),
    default="auto",
    help="For episodes: text describes the tools in the prompt.  [default: auto]",
)
@click.option(
    "--price",
    type=Price(),
    help="US dollars for a million tokens.  [default: the list price]",
)
@click.option("--dry-run", is_flag=True, help="Print the requests, tokens and cost. Send nothing.")
@click.option(
    "--log-to",
    type=click.Choice(["mlflow", "wandb", "tensorboard"]),
    multiple=True,
    help="Log the scores and settings to this experiment tracker. Can be repeated.",
)
@options.spending
@options.connection
@options.sampling
@click.option(
    "--method",
    type=click.Choice(["generate", "logprob"]),
    help="Generate a reply, or take the option with the highest log-probability.  "
    "[default: generate]",
)
@options.weights
@options.judge
@options.extractor
@options.reading
@options.as_json
def run(
    models: tuple[str, ...],
    model_tables: list[dict[str, Any]],
    data: tuple[str, ...],
    dry_run: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Ask models the questions, and score them.

    MODEL is PROVIDER:NAME, with openai, openai-responses, openai-completions, anthropic, ollama, hf
    or vllm. Several run side by side. The same command resumes an interrupted run.

    \b
    Example:
      cseval run openai:qwen3 --base-url http://localhost:8000/v1 --limit 200
    """
    from cseval.cli.credentials import reject_shared_credentials
    from cseval.cli.model_names import expand_model_names
    from cseval.cli.output.progress import Progress
    from cseval.core.model_spec import ModelSpec
    from cseval.engine.multi_run import execute_plans
    from cseval.engine.planning import plan_runs
    from cseval.exporters.trackers import check_trackers, log_runs

    trackers = check_trackers(given.pop("log_to"))
    given |= {name: options.pop_role_spec(name, given) for name in ("judge", "extractor")}
    settings, sets = options.pop_model_settings(given), options.pop_data_sources(data, given)
    specs: list[Any] = [ModelSpec(name, **settings) for name in expand_model_names(models)]
    specs += create_model_specs(model_tables, settings)
    if not specs:
        raise click.UsageError("Name a MODEL, or a --config file with [[models]].")
    reject_shared_credentials(specs, settings)
    out, max_cost = given.pop("out"), given.pop("max_cost")
    if dry_run:
        from cseval.cli.output import dry_run as output, terminal
        from cseval.engine.api import estimate_cost
        from cseval.inference.cost_meter import SpendLimit

        if max_cost is not None:
            SpendLimit(max_cost)  # validates it, as the run would
        estimate = estimate_cost(specs, sets, out=out, **given)
        return terminal.print_json(estimate) if as_json else output.show_dry_run(estimate, max_cost)
    with Progress() as progress:
        results = execute_plans(plan_runs(specs, sets, **given), out, progress, max_cost)
    log_runs(results, trackers)
    print_results(results, as_json)


@click.command()
@click.argument("model")
@options.data
@options.output
@options.selection
@options.few_shot
@options.sampling
@options.reading
def batch(model: str, data: tuple[str, ...], output: str, **given: Any) -> None:
    """Write the requests as an OpenAI Batch file.

    OpenAI runs it at half price, and vLLM's run-batch with no network. Give the results to
    `cseval score` with the same --data and the same choice of questions.

    \b
    Example:
      cseval batch openai:gpt-4o-mini --data cti-mcq -o requests.jsonl
    """
    from cseval.cli.output.terminal import print_warning
    from cseval.exporters.batch_requests import write_batch

    spec, sets = options.pop_model_spec(model, given), options.pop_data_sources(data, given)
    count = write_batch(spec, sets, output, **given)
    print_warning(
        f"Wrote {count:,} requests to {output}. When they have run: cseval score RESULTS, "
        "with the same --data and the same choice of questions."
    )


@click.command()
@click.argument("replies")
@click.option(
    "--data",
    multiple=True,
    help="The questions and keys: a data set's name, or a file. Batch results can take several.",
)
@click.option(
    "--response-column",
    "responses",
    metavar="NAME",
    multiple=True,
    help="The column with the replies. Repeat for a table of several models.",
)
@options.out
@options.selection
@options.spending
@options.judge
@options.extractor
@options.reading
@options.as_json
def score(
    replies: str, data: tuple[str, ...], responses: tuple[str, ...], as_json: bool, **given: Any
) -> None:
    """Grade replies made elsewhere, or a run again.

    REPLIES is a table of id and response rows, batch results, OpenCompass predictions, a log of
    Inspect or lm-eval, a submission, a run directory, or a directory of runs. The model is not
    called, and the result is a new run directory.

    \b
    Example:
      cseval score replies.jsonl --data core
    """
    from dataclasses import replace
    from pathlib import Path

    from cseval.cli.output.progress import Progress
    from cseval.engine.multi_run import execute_plans
    from cseval.engine.rescoring import plan_scores
    from cseval.store.run_directory import list_run_directories
    from cseval.tabular.reader import to_data_file

    given |= {name: options.pop_role_spec(name, given) for name in ("judge", "extractor")}
    # With no --data, the replies are the question file too.
    sets = options.pop_data_sources(data or [replies], given)
    file = to_data_file(replies if data else sets.pop())
    files = [replace(file, columns={**file.columns, "response": name}) for name in responses]
    if Path(file).is_dir():
        if responses:
            raise click.UsageError(
                f"--response-column needs a table, but {replies} is a directory."
            )
        files = list(map(to_data_file, list_run_directories(Path(file))))
    with Progress() as progress:
        out, max_cost = given.pop("out"), given.pop("max_cost")
        plans = plan_scores(files or [file], sets, **given)
        results = execute_plans(plans, out, progress, max_cost)
    print_results(results, as_json)


def print_results(results: list[Run], as_json: bool) -> None:
    from cseval.cli.output import next_steps, summary, terminal

    first, *others = results
    complete = all(result.summary.complete for result in results)
    warnings = next_steps.group_run_lines(results, lambda result: result.summary.warnings)
    # After a long table, the cause of a failure would have scrolled away.
    terminal.print_warning("" if others else warnings)
    if as_json:
        combined = {"complete": complete, "runs": [result.summary for result in results]}
        terminal.print_json(combined if others else first.summary)
    elif others:
        from cseval.cli.output.ranking import show_summaries

        show_summaries(results)
    else:
        summary.show_summary(first)
    terminal.print_warning(next_steps.join_next_steps(results))
    terminal.print_warning(warnings if others else "")
    if not complete:
        raise click.exceptions.Exit(options.INCOMPLETE)


COMMANDS = [run, batch, score]
