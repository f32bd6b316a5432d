"""A run's episodes as a Model Context Protocol server on standard input and output."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import msgspec
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from cseval import __version__
from cseval.engine.external_episodes import EpisodeRun
from cseval.errors import CsevalError

_INSTRUCTIONS = (
    "Each episode is a defensive security task. List the episodes, read one with show_episode, "
    "and work on it with call_tool. Calling its `submit` tool ends it. No score is shown."
)


def serve_episodes(run: EpisodeRun) -> None:
    server = MCPServer("cseval", instructions=_INSTRUCTIONS, version=__version__, log_level="ERROR")
    episode_locks = {episode_id: threading.Lock() for episode_id in run.ids}
    # An EpisodeRun serves one request at a time, and caches the episode that is its key here.
    idle_runs, pool_lock = {"": run}, threading.Lock()

    @contextmanager
    def acquire_run(episode_id: str) -> Iterator[EpisodeRun]:
        """The SDK runs tools in threads, so a slow call delays only its own episode."""
        with episode_locks.get(episode_id) or nullcontext():
            with pool_lock:
                key = episode_id if episode_id in idle_runs else next(iter(idle_runs), "")
                acquired = idle_runs.pop(key, None) or EpisodeRun(run.folder)
            try:
                yield acquired
            # The SDK shows the client only a ToolError's message.
            except CsevalError as error:
                raise ToolError(str(error)) from error
            finally:
                with pool_lock:
                    idle_runs[episode_id] = acquired

    @server.tool(structured_output=False)
    def list_episodes() -> str:
        """The ids of the episodes, one to a line."""
        return "\n".join(run.ids)

    @server.tool(structured_output=False)
    def show_episode(id: str) -> str:
        """An episode's task, its tools with their JSON Schemas, and the budget left, as JSON."""
        with acquire_run(id) as acquired:
            return msgspec.json.encode(acquired.show_episode(id)).decode()

    @server.tool(structured_output=False)
    def call_tool(id: str, tool: str, arguments: dict[str, Any] | None = None) -> str:
        """Call one of an episode's tools. `submit` is one of them."""
        with acquire_run(id) as acquired:
            message = acquired.call_tool(id, tool, msgspec.json.encode(arguments or {}).decode())
        if message.is_error:
            raise ToolError(message.content)
        return message.content

    server.run()
