"""An outside agent works on episodes through `cseval episode` and through MCP."""

import asyncio
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import cseval
from cseval.environments.episode import Episode
from tests.support.commands import invoke_cli
from tests.support.port_agent import PORT_REVIEW, choose_call

pytestmark = pytest.mark.usefixtures("example_plugin")


def test_commands_run_an_episode_and_show_no_score_before_finish():
    started = invoke_cli(
        "episode", "start", "--environment", "port-review", "--limit", 2, "--out", "run", "--json"
    )
    first, second = json.loads(started.stdout)["ids"]
    assert invoke_cli("episode", "call", "run", first, "close_port", "{").stdout.startswith(
        "Error: Invalid"
    )
    messages, tool = [], None
    while tool != "submit":
        tool, arguments = choose_call(messages)
        output = invoke_cli("episode", "call", "run", first, tool, "-", input=json.dumps(arguments))
        messages.append({"content": output.stdout})
    assert invoke_cli("episode", "call", "run", first, "list_ports").returncode == 2
    assert "Budget left: 8 tool calls" in invoke_cli("episode", "show", "run", second).stdout
    assert cseval.open_run("run").summary.statuses == {"failed": 2}
    summary = json.loads(invoke_cli("episode", "finish", "run", "--json").stdout)
    assert summary["statuses"] == {"correct": 1, "no_answer": 1}
    report = cseval.open_run("run").results[0].verdict.episode
    assert (report.tool_calls, report.invalid_tool_calls) == (5, 1)
    assert invoke_cli("episode", "call", "run", second, "list_ports").returncode == 2


def test_concurrent_callers_share_one_budget():
    run = cseval.start_episodes(**PORT_REVIEW, limit=1, scale=2, out="run")

    def list_ports(_):
        with cseval.EpisodeRun("run") as own:
            return own.call_tool(run.ids[0], "list_ports").content.splitlines()[-1]

    assert run.show_episode(run.ids[0]).remaining_tool_calls == 16
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(list_ports, range(8)))) == 8
    assert run.show_episode(run.ids[0]).remaining_tool_calls == 8
    with pytest.raises(cseval.InputError, match="has no episode 'other'"):
        run.show_episode("other")


def test_an_mcp_client_finishes_an_episode():
    from mcp import Client, StdioServerParameters

    run = cseval.start_episodes(**PORT_REVIEW, limit=1, out="run")
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "cseval", "mcp", "run"], env=dict(os.environ)
    )

    async def solve_episode():
        async with Client(server) as client:
            episode_id = (await client.call_tool("list_episodes", {})).content[0].text
            shown = await client.call_tool("show_episode", {"id": episode_id})
            assert json.loads(shown.content[0].text)["tools"][1]["name"] == "close_port"
            rejected = await client.call_tool("call_tool", {"id": episode_id, "tool": "other"})
            assert rejected.is_error and "Unknown tool" in rejected.content[0].text
            messages, tool = [], None
            while tool != "submit":
                tool, arguments = choose_call(messages)
                call = {"id": episode_id, "tool": tool, "arguments": arguments}
                messages.append(
                    {"content": (await client.call_tool("call_tool", call)).content[0].text}
                )

    asyncio.run(solve_episode())
    assert run.finish_run().summary.statuses == {"correct": 1}


def test_blocked_mcp_call_does_not_delay_another_episode(monkeypatch):
    from mcp import Client
    from mcp.server.mcpserver import MCPServer

    run = cseval.start_episodes(**PORT_REVIEW, limit=2, out="run")
    barrier, call_tool, results = threading.Barrier(2, timeout=30), Episode.call_tool, []

    def wait_for_both_episodes(episode, call):
        barrier.wait()
        return call_tool(episode, call)

    async def call_both_episodes(server):
        async with Client(server) as client:
            calls = [client.call_tool("call_tool", {"id": i, "tool": "submit"}) for i in run.ids]
            results.extend(await asyncio.gather(*calls))

    monkeypatch.setattr(Episode, "call_tool", wait_for_both_episodes)
    monkeypatch.setattr(MCPServer, "run", lambda server: asyncio.run(call_both_episodes(server)))
    invoke_cli("mcp", "run")
    assert [result.is_error for result in results] == [False, False]


def test_standard_input_is_read_as_utf8():
    (episode_id,) = cseval.start_episodes(**PORT_REVIEW, limit=1, out="run").ids
    command = ["episode", "call", "run", episode_id, "list_ports", "-"]
    assert invoke_cli(*command, input=b"\xff").stdout.startswith("Error: Invalid arguments")
    assert invoke_cli(*command, input=b"\xef\xbb\xbf{}").stdout[0].isdigit()


def test_oversized_call_is_truncated_in_the_store():
    run = cseval.start_episodes(**PORT_REVIEW, limit=1, out="run")
    assert "exceed" in run.call_tool(run.ids[0], "submit", " " * 5_000_000).content
    assert (run.folder / "run.sqlite").stat().st_size < 3_000_000


def test_finish_waits_for_a_call_in_progress(monkeypatch):
    run = cseval.start_episodes(**PORT_REVIEW, limit=1, out="run")
    call_tool, futures = Episode.call_tool, []

    def finish_during_call(episode, call):
        if not futures:
            futures.append(pool.submit(cseval.EpisodeRun("run").finish_run))
            wait(futures, timeout=0.5)
        return call_tool(episode, call)

    monkeypatch.setattr(Episode, "call_tool", finish_during_call)
    with ThreadPoolExecutor(1) as pool:
        assert not run.call_tool(run.ids[0], "submit").is_error
    assert futures[0].result().results[0].verdict.episode.ending == "submitted"
