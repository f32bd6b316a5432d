"""The command that lists plug-ins."""

import sys
from contextlib import redirect_stdout
from itertools import groupby

import click

from cseval.cli import options


@click.command("plugins")
@options.as_json
def show_plugins(as_json: bool) -> None:
    """List the installed providers, tasks, scorers, generators and environments.

    Each is imported and checked, and a plug-in's environment builds an episode. If one fails, the
    exit status is 1.

    \b
    Example:
      cseval plugins
    """
    from cseval.cli.output.terminal import print_json, print_table, print_warning
    from cseval.engine.plugin_check import check_plugins

    # A plug-in may print when it is imported.
    with redirect_stdout(sys.stderr):
        plugins = check_plugins()
    if as_json:
        print_json(plugins)
    else:
        by_row = groupby(
            plugins, lambda p: (p.group, p.package or "", p.version or "", bool(p.error))
        )
        rows = [
            [group, package, version, "failed" if failed else "ok", ", ".join(p.name for p in row)]
            for (group, package, version, failed), row in by_row
        ]
        print_table(["Group", "Package", "Version", "Status", "Names"], [rows], numeric=())
    if errors := [plugin.error for plugin in plugins if plugin.error]:
        print_warning("\n".join(errors))
        raise click.exceptions.Exit(1)
