"""Options that several commands share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from cseval.cli.parameter_types import Dollars, JsonObject, Price

if TYPE_CHECKING:
    from cseval.core.model_spec import ModelSpec
    from cseval.tabular.types import DataFile

Command = TypeVar("Command", bound=Callable[..., Any])

INCOMPLETE = 3  # an exit status
QUESTION_TYPES = ["single", "multiple", "true_false", "extraction", "subjective"]

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
out = click.option(
    "--out",
    metavar="DIR",
    help="The run directory, or a directory of runs to add to.  [default: a new one in runs/]",
)
workspace = click.option(
    "--workspace",
    metavar="DIR",
    default="workspace",
    show_default=True,
    help="The directory that holds the drafts.",
)
output = click.option("-o", "--output", metavar="FILE", required=True, help="The file to write.")


def combine_options(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


data = click.option(
    "--data",
    multiple=True,
    default=["core"],
    help="A data set's name, or a file. Repeat for several.  [default: core]",
)
seed = click.option(
    "--seed",
    default=0,
    show_default=True,
    help="For generated questions, --limit and hf: sampling.",
)
language = click.option(
    "--language", type=click.Choice(["zh", "en"]), help="Take this language only."
)
category = click.option(
    "--category", "categories", metavar="SLUG", multiple=True, help="A category or subcategory."
)
environments = click.option(
    "--environment",
    "environments",
    metavar="NAME",
    multiple=True,
    callback=lambda _, __, values: [name.strip() for text in values for name in text.split(",")],
    help="Run only this environment's episodes. Repeat for several.",
)


def _parse_tags(
    _: click.Context, __: click.Parameter, pairs: Sequence[str]
) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {}
    for pair in pairs:
        name, _equals, value = pair.partition("=")
        if not (name and value):
            raise click.BadParameter(f"write NAME=VALUE, such as difficulty=hard, not {pair!r}.")
        tags.setdefault(name, []).append(value)
    return tags


selection = combine_options(
    click.option("--limit", type=int, help="Take a seeded sample, stratified by subcategory."),
    language,
    category,
    click.option(
        "--type",
        "types",
        type=click.Choice([*QUESTION_TYPES, "experimental"]),
        multiple=True,
        help="A question type.",
    ),
    click.option(
        "--tag",
        "tags",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_parse_tags,
        help="A value of a tag, such as scenario, or of a column in your file.",
    ),
    seed,
)
few_shot = combine_options(
    click.option(
        "--few-shot", default=0, metavar="N", help="Put N worked examples before a question."
    ),
    click.option("--few-shot-data", metavar="DATA", help="Their source.  [default: --data]"),
)
connection = combine_options(
    click.option(
        "--base-url", metavar="URL", multiple=True, help="The server. Repeat for replicas."
    ),
    click.option(
        "--api-key-env",
        metavar="NAME",
        help="The environment variable that holds its API key.  [default: CSEVAL_API_KEY]",
    ),
    click.option(
        "--proxy", metavar="URL", help="An HTTP proxy.  [default: HTTPS_PROXY, HTTP_PROXY]"
    ),
    click.option(
        "--concurrency", type=int, help="Maximum concurrent requests.  [default: adaptive]"
    ),
    click.option(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="Seconds without output before a request times out.  [default: 600]",
    ),
    click.option("--retries", type=int, help="Maximum retries of one request.  [default: 6]"),
)
weights = combine_options(
    click.option(
        "--device",
        help="hf: cpu, cuda, cuda:1 or mps.  [default: the first available of cuda, mps, cpu]",
    ),
    click.option(
        "--dtype",
        type=click.Choice(["auto", "bfloat16", "float16", "float32"]),
        help="hf: the precision.  "
        "[default: float32 on a CPU where it is faster and fits, else the weights' own]",
    ),
    click.option(
        "--trust-remote-code", is_flag=True, help="hf: run the model repository's own code."
    ),
    click.option("--workers", type=int, help="hf: copies of the model to run on a Ray cluster."),
    click.option("--gpus-per-worker", type=float, help="[default: 1 if the cluster has GPUs]"),
)
sampling = combine_options(
    click.option("--temperature", type=float, help="[default: the model's own]"),
    click.option("--max-tokens", type=int, help="Maximum tokens in a reply, thinking included."),
    click.option("--system", metavar="TEXT", help="A system prompt."),
    click.option("--extra", type=JsonObject(), help="More fields for each request."),
)
reading = combine_options(
    click.option(
        "--column",
        "columns",
        metavar="FIELD=COLUMN",
        multiple=True,
        help="The question file's column for a field, such as answer=Right or options=W,X,Y,Z.",
    ),
    click.option(
        "--keys-from",
        type=click.Choice(["0", "1", "text"]),
        help="Whether its keys count options from 0 or 1, or are their text.",
    ),
    click.option("--sheet", metavar="NAME", help="Its sheet, if a workbook has several tables."),
    click.option(
        "--encoding", metavar="NAME", help="Its encoding, if a CSV file comes out garbled."
    ),
)


def pop_data_sources(names: Sequence[str], options: dict[str, Any]) -> list[str | DataFile]:
    """Remove the `reading` options from `options`, and attach them to the names that are files."""
    from cseval.datasets.registry import is_dataset_name
    from cseval.tabular.types import DataFile

    columns: dict[str, list[str]] = {}
    for pair in options.pop("columns"):
        field, equals, column = pair.partition("=")
        if not equals:
            raise click.UsageError(
                f"--column takes FIELD=COLUMN, such as answer=Key, not {pair!r}."
            )
        field = field.strip().lower()
        is_list = field in ("options", "question")
        columns.setdefault(field, []).extend(column.split(",") if is_list else [column])
    given = {name: options.pop(name) for name in ("keys_from", "sheet", "encoding")}
    if (columns or any(given.values())) and all(map(is_dataset_name, names)):
        raise click.UsageError(
            "--column, --keys-from, --sheet and --encoding need a question file."
        )
    given["keys_from"] = {"0": 0, "1": 1}.get(given["keys_from"], given["keys_from"])
    return [name if is_dataset_name(name) else DataFile(name, columns, **given) for name in names]


def pop_model_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Remove a model's settings from `options`, and return those that were given."""
    from cseval.core.model_spec import ModelSpec

    settings = {key: options.pop(key) for key in ModelSpec.__struct_fields__ if key in options}
    return {key: value for key, value in settings.items() if value is not None}


def pop_model_spec(name: str, options: dict[str, Any]) -> ModelSpec:
    from cseval.core.model_spec import ModelSpec

    return ModelSpec(name, **pop_model_settings(options))


def create_role_options(name: str, purpose: str) -> Callable[[Command], Command]:
    """--judge or --extractor, with its own address, key and request fields."""
    return combine_options(
        click.option(f"--{name}", metavar="MODEL", help=purpose),
        click.option(f"--{name}-base-url", metavar="URL", multiple=True, help="Its server."),
        click.option(
            f"--{name}-api-key-env",
            metavar="NAME",
            help="The environment variable that holds its API key.  "
            f"[default: CSEVAL_{name.upper()}_API_KEY]",
        ),
        click.option(f"--{name}-extra", type=JsonObject(), help="More fields for its requests."),
    )


spending = combine_options(
    click.option(
        "--max-cost",
        type=Dollars(),
        help="Stop before the whole command costs more. A higher limit resumes.",
    ),
    click.option("--judge-price", type=Price(), help="The judge's price for a million tokens."),
    click.option("--extractor-price", type=Price(), help="The extractor's price."),
)
judge = create_role_options("judge", "A model that grades subjective answers.")
extractor = create_role_options(
    "extractor", "A model that extracts the answer where the rules find none."
)


def pop_role_spec(name: str, options: dict[str, Any]) -> ModelSpec | None:
    """Remove a role's options from `options`, and return the model that they describe."""
    from cseval.core.model_spec import ModelSpec

    model = options.pop(name)
    keys = ("base_url", "api_key_env", "extra", "price")
    given = {key: options.pop(f"{name}_{key}", None) for key in keys}
    # An empty api_key_env is a setting: it sends no key.
    settings = {key: value for key, value in given.items() if value not in (None, ())}
    if settings and not model:
        raise click.UsageError(f"--{name}-{next(iter(settings)).replace('_', '-')} needs --{name}.")
    for key in ("proxy", "concurrency", "timeout", "retries"):
        if options.get(key) is not None:
            settings[key] = options[key]
    return ModelSpec(model, **settings) if model else None
