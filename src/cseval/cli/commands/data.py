"""Commands about data sets."""

from typing import Any

import click

from cseval.cli import options


@click.group()
def data() -> None:
    """List, export and audit data sets, or find them in a corpus.

    \b
    Example:
      cseval data list
    """


@data.command("list")
def list_datasets() -> None:
    """Show the data sets that have names.

    \b
    Example:
      cseval data list
    """
    from cseval.cli.output.terminal import print_table
    from cseval.datasets.registry import DATASETS
    from cseval.utils.plugins import list_plugins

    rows = [
        [
            dataset.name,
            f"{dataset.questions:,}",
            "yes" if dataset.keyed else "no",
            dataset.languages,
            dataset.licence,
            f"{dataset.about}\n{dataset.citation}".strip(),
        ]
        for dataset in DATASETS.values()
    ]
    # A plug-in is not imported for this, so that a broken one can't hide the rest.
    plugins = {name: entry for name, entry in list_plugins("tasks").items() if name not in DATASETS}
    rows += [[name, "", "", "", "", f"From {entry.module}."] for name, entry in plugins.items()]
    headers = ["Name", "Questions", "Keys", "Language", "Licence", "About, and citation"]
    print_table(headers, [rows], numeric={1})


@data.command()
@click.argument("source", metavar="DATA")
@options.output
@options.seed
@options.reading
def export(source: str, output: str, seed: int, **given: Any) -> None:
    """Write a data set as JSON Lines, one language a row.

    \b
    Example:
      cseval data export core -o core.jsonl
    """
    from cseval.cli.output.terminal import print_warning
    from cseval.datasets import list_key_warnings
    from cseval.exporters.results import export_questions

    (data,) = options.pop_data_sources([source], given)
    print_warning("\n".join(list_key_warnings(export_questions(data, output, seed=seed))))


@data.command("audit")
@click.argument("source", metavar="DATA")
@click.option("--against", metavar="DATA", multiple=True, help="Look for overlap with this set.")
@options.seed
@options.reading
@options.as_json
def audit_dataset(
    source: str, against: tuple[str, ...], seed: int, as_json: bool, **given: Any
) -> None:
    """Check coverage, keys, duplicates, and what a guesser scores.

    \b
    Example:
      cseval data audit my-questions.jsonl --against core
    """
    from cseval.cli.output.audit import show_audit
    from cseval.cli.output.terminal import print_json
    from cseval.quality.audit import audit

    (data,) = options.pop_data_sources([source], given)
    (print_json if as_json else show_audit)(audit(data, against, seed=seed))


@data.command("overlap")
@click.argument("corpus", nargs=-1, required=True)
@click.option(
    "--against", metavar="DATA", multiple=True, help="The questions.  [default: full, foundation]"
)
@click.option("-o", "--output", metavar="CLEAN", help="Write a copy without the matches.")
@options.seed
@options.as_json
def search_corpus(
    corpus: tuple[str, ...], against: tuple[str, ...], output: str | None, seed: int, as_json: bool
) -> None:
    """Find questions in a training corpus. Exits 1 if there are any.

    CORPUS is text, JSON, JSON Lines or Parquet, plain or in gzip or zstd, or a directory of them.

    \b
    Example:
      cseval data overlap corpus.jsonl --against core -o clean.jsonl
    """
    from cseval.cli.output.overlap import show_overlap
    from cseval.cli.output.terminal import print_json, print_warning
    from cseval.quality.overlap.search import find_overlap

    overlap = find_overlap(corpus, against, output, seed=seed, use_subinterpreters=True)
    print_warning("\n".join(overlap.warnings))
    (print_json if as_json else show_overlap)(overlap)
    if overlap.matched_documents:
        raise click.exceptions.Exit(1)


@click.command()
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same bytes.")
@click.option("--count", default=18, show_default=True, help="Bilingual pairs for each generator.")
@click.option("--generator", "names", metavar="NAME", multiple=True, help="Use only this one.")
@click.option(
    "--from-cve",
    "cve_source",
    metavar="DIRECTORY",
    help="Ask about the CVE JSON 5 records in this directory or zip.",
)
@click.option("--since", metavar="DATE", help="Only records public on or after YYYY-MM-DD (UTC).")
@options.output
def generate(
    seed: int,
    count: int,
    names: tuple[str, ...],
    cve_source: str | None,
    since: str | None,
    output: str,
) -> None:
    """Write fresh questions whose keys are computed.

    \b
    Example:
      cseval generate --seed 7 --count 10 -o fresh.jsonl
      cseval generate --from-cve cvelistV5 --since 2026-06-01 -o cve.jsonl
    """
    from cseval import generators
    from cseval.exporters.results import export_questions

    if cve_source is None:
        if since is not None:
            raise click.UsageError("--since requires --from-cve.")
        export_questions(generators.generate(seed, count, names), output)
        return
    count_source = click.get_current_context().get_parameter_source("count")
    if names or count_source is not click.core.ParameterSource.DEFAULT:
        raise click.UsageError(
            "--count and --generator don't apply to --from-cve. "
            "Use --since here, or --limit with `cseval run`."
        )
    _write_cve_questions(cve_source, since, seed, output)


def _write_cve_questions(source: str, since: str | None, seed: int, output: str) -> None:
    from cseval.cli.output.cve import show_cve_counts, warn_if_oversized
    from cseval.errors import InputError
    from cseval.exporters.results import export_questions
    from cseval.generators.cve import generate_from_cve
    from cseval.utils.files import reject_input_overwrite

    reject_input_overwrite(output, source)
    result = generate_from_cve(source, since=since, seed=seed)
    show_cve_counts(result)
    if not result.questions:
        raise InputError(f"No record in {source} gave a question, so {output} was not written.")
    export_questions(result.questions, output)
    warn_if_oversized(output)


COMMANDS = [data, generate]
