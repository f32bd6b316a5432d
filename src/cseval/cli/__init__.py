"""The `cseval` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from cseval import __version__
from cseval.cli.commands import (
    analysis,
    authoring,
    data,
    episodes,
    leaderboard,
    plugins,
    replies,
    report,
    runs,
)
from cseval.cli.shell_completion import complete_text
from cseval.errors import CsevalError, InputError

_SECTIONS: dict[str, Sequence[click.Command]] = {
    "Evaluate": [*runs.COMMANDS, *episodes.COMMANDS],
    "Read the results": [*replies.COMMANDS, *analysis.COMMANDS, *report.COMMANDS],
    "Make questions": [*data.COMMANDS, *authoring.COMMANDS],
    "Leaderboard": leaderboard.COMMANDS,
    "Extend": [plugins.show_plugins],
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:11}", c.get_short_help_str(99)) for c in commands])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (CsevalError, OSError, KeyboardInterrupt) as error:
            from cseval.cli.output.terminal import print_warning

            headline = "Stopped." if isinstance(error, KeyboardInterrupt) else f"Error: {error}"
            print_warning("\n".join([headline, *getattr(error, "__notes__", ())]))
            ctx.exit(2 if isinstance(error, InputError) else 1)


@click.group(
    cls=_Commands,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="cseval")
def cseval() -> None:
    """Measure what language models know about cybersecurity, in Chinese and English.

    \b
    Example:
      cseval run openai:gpt-4o-mini --limit 200
    """


def _skip_final_collection() -> None:
    """Collecting at exit frees nothing that the OS does not, and takes a second with torch."""
    gc.freeze()
    if "triton" in sys.modules:
        # After finalization, its nanobind runtime prints every uncollected object as a leak.
        sys.stderr.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def main() -> None:
    # A terminal that can't show Chinese should not end a run.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # Runs make many small objects and few cycles. Collecting as often as usual costs a tenth.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(_skip_final_collection)
    complete_text(cseval)
    cseval(prog_name="cseval")
