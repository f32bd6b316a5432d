"""What the shell offers for arguments that click takes as plain text."""

from collections.abc import Iterable
from glob import escape, glob

import click
from click.shell_completion import CompletionItem
from click.types import StringParamType


class _Text(StringParamType):
    """A name that cseval knows, or else a file, as the shell would offer by itself."""

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        if names := {name for name in _list_names(param.name) if name.startswith(incomplete)}:
            # bash shows either our words or its own files, never both.
            files = () if param.name == "categories" else glob(f"{escape(incomplete)}*")  # noqa: PTH207
            return list(map(CompletionItem, sorted({*names, *files})))
        return [CompletionItem(incomplete, type="file")]


def _list_names(parameter: str | None) -> Iterable[str]:
    from cseval.core.taxonomy import CATEGORIES, SUBCATEGORIES
    from cseval.datasets.registry import DATASETS

    if parameter in ("data", "source", "against"):
        return DATASETS
    return [*CATEGORIES, *SUBCATEGORIES] if parameter == "categories" else ()


def complete_text(command: click.Command) -> None:
    if not isinstance(command, click.Group):
        # bash splits hf:./model at the colon, and click then sees a word that it has no use for.
        flags = command.shell_complete
        command.shell_complete = lambda ctx, incomplete: (  # type: ignore[method-assign]
            flags(ctx, incomplete) or [CompletionItem(incomplete, type="file")]
        )
    for parameter in command.params:
        if parameter.type is click.STRING:
            parameter.type = _Text()
    for inner in getattr(command, "commands", {}).values():
        complete_text(inner)
