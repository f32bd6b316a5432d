"""Commands through which an outside agent works on episodes."""

import sys
from typing import Any

import click

from cseval.cli import options

_run_argument = click.argument("run_directory", metavar="RUN")
_id_argument = click.argument("episode_id", metavar="ID")


@click.group()
def episode() -> None:
    """Let an outside agent work on episodes, one command for each tool call.

    \b
    Example:
      cseval episode start --limit 6 --out runs/my-agent
    """


@episode.command("start")
@click.option("--data", default="agent", show_default=True, help="Or an incident's directory.")
@click.option("--out", metavar="RUN", required=True, help="The run directory to create.")
@click.option("--name", default="external", show_default=True, help="The agent's name in reports.")
@click.option("--scale", type=click.IntRange(1), help="Each step doubles the work.  [default: 1]")
@options.environments
@options.selection
@options.as_json
def start_run(data: str, as_json: bool, **settings: Any) -> None:
    """Create a run, and print the ids of its episodes.

    \b
    Example:
      cseval episode start --scale 3 --limit 6 --out runs/my-agent
    """
    from cseval.cli.output.terminal import print_json
    from cseval.engine.external_episodes import start_episodes

    run = start_episodes(data, **settings)
    if as_json:
        print_json({"ids": run.ids, "folder": str(run.folder)})
    else:
        _print_for_agent("\n".join(run.ids))


@episode.command("show")
@_run_argument
@_id_argument
@options.as_json
def show_episode(run_directory: str, episode_id: str, as_json: bool) -> None:
    """Print an episode's task, its tools and the budget left.

    \b
    Example:
      cseval episode show runs/my-agent triage-0-s1-en
    """
    import msgspec

    from cseval.cli.output.terminal import print_json
    from cseval.engine import episode_worker
    from cseval.engine.external_episodes import EpisodeRun

    with EpisodeRun(run_directory) as run:
        view = episode_worker.show_episode(run, episode_id)
    if as_json:
        return print_json(view)
    tools = [
        f"- {tool.name}: {tool.description}\n  {msgspec.json.encode(tool.parameters).decode()}"
        for tool in view.tools
    ]
    budget = (
        f"Budget left: {view.remaining_tool_calls:,} tool calls and "
        f"{view.remaining_output_characters:,} characters."
    )
    ending = "The episode has ended." if view.finished else budget
    _print_for_agent(
        "\n".join(
            [view.task, "", "Tools, with the JSON Schema of their arguments:", *tools, "", ending]
        )
    )


@episode.command("call")
@_run_argument
@_id_argument
@click.argument("tool")
@click.argument("arguments", metavar="JSON", default="{}")
def call_tool(run_directory: str, episode_id: str, tool: str, arguments: str) -> None:
    """Make one tool call, and print its result. `submit` is a tool.

    With - for JSON, the arguments are read from standard input. A rejected call is part of the
    episode: it is counted, its message starts with "Error:", and the exit status is 0.

    \b
    Example:
      cseval episode call runs/my-agent triage-0-s1-en query '{"sql": "SELECT * FROM alerts"}'
    """
    from cseval.engine import episode_worker
    from cseval.engine.external_episodes import EpisodeRun
    from cseval.environments.episode import MAX_ARGUMENT_CHARACTERS

    if arguments == "-":
        # A character has at most four bytes, so input that is cut off here is still over the limit.
        content = sys.stdin.buffer.read(4 * MAX_ARGUMENT_CHARACTERS + 8)
        arguments = content.decode("utf-8-sig", errors="replace")
    with EpisodeRun(run_directory) as run:
        message = episode_worker.call_tool(run, episode_id, tool, arguments)
    _print_for_agent("Error: " * message.is_error + message.content)


@episode.command("finish")
@_run_argument
@options.judge
@options.as_json
def finish_run(run_directory: str, as_json: bool, **settings: Any) -> None:
    """End every episode, and score the run. No score is shown before this.

    \b
    Example:
      cseval episode finish runs/my-agent
    """
    from cseval.cli.commands.runs import print_results
    from cseval.cli.output.progress import Progress
    from cseval.engine.external_episodes import EpisodeRun

    judge = options.pop_role_spec("judge", settings)
    with EpisodeRun(run_directory) as run, Progress() as progress:
        result = run.finish_run(judge=judge, observer=progress)
    print_results([result], as_json)


@click.command("mcp")
@_run_argument
def serve_mcp(run_directory: str) -> None:
    """Serve a run's episodes over MCP, on standard input and output.

    Create the run with `cseval episode start`, and score it with `cseval episode finish`.

    \b
    Example:
      cseval mcp runs/my-agent
    """
    from cseval.engine.external_episodes import EpisodeRun
    from cseval.utils.optional_dependencies import require_extra

    require_extra("agent", "cseval mcp")
    from cseval.cli.mcp_server import serve_episodes

    with EpisodeRun(run_directory) as run:
        serve_episodes(run)


def _print_for_agent(text: str) -> None:
    """An agent gets the exact text. A terminal gets no control characters from a log."""
    from cseval.cli.output.terminal import replace_control_characters

    print(replace_control_characters(text) if sys.stdout.isatty() else text)


COMMANDS = [episode, serve_mcp]
