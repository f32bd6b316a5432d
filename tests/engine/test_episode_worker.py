"""`cseval episode call` keeps a large episode in a background process."""

import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest

import cseval
from cseval.engine import episode_worker, external_episodes
from tests.support.commands import invoke_cli

SELECTION = {"environments": ["hardening"], "limit": 1, "scale": 4}
CALLS = [("search", '{"pattern": "allow"}'), ("unknown", "{}"), ("submit", '{"removals": []}')]
ADDRESS_FILE = Path("run/.worker-0")


@pytest.fixture
def workers(monkeypatch):
    """The worker processes that the test has started."""
    processes, start_process = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess,
        "Popen",
        lambda *args, **kwargs: processes.append(start_process(*args, **kwargs)),
    )
    yield processes
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def run():
    with cseval.start_episodes(**SELECTION, out="run") as run:
        yield run


def call_tool(run, name, arguments):
    return invoke_cli("episode", "call", "run", run.ids[0], name, arguments).stdout


def test_worker_stores_the_same_results_and_exits_after_submit(run, workers, monkeypatch):
    with cseval.start_episodes(**SELECTION, out="expected") as expected_run:
        expected = [expected_run.call_tool(run.ids[0], *call) for call in CALLS]
    with monkeypatch.context() as patch:
        patch.delattr(external_episodes, "restore_episode")
        outputs = [call_tool(run, *call) for call in CALLS[:2]]
        assert "Budget left" in invoke_cli("episode", "show", "run", run.ids[0]).stdout
        socket_path = Path(ADDRESS_FILE.read_text())
        assert socket_path.parent.stat().st_mode & 0o077 == 0
        outputs.append(call_tool(run, *CALLS[2]))
    assert outputs == [f"{'Error: ' * m.is_error}{m.content}\n" for m in expected]
    assert [worker.wait(30) for worker in workers] == [0]
    assert not ADDRESS_FILE.exists() and not socket_path.parent.exists()
    assert run.finish_run().results == expected_run.finish_run().results


def test_worker_ignores_a_copy_is_replaced_if_killed_and_exits_with_the_run(run, workers):
    call_tool(run, *CALLS[0])
    shutil.copytree("run", "copy")
    invoke_cli("episode", "call", "copy", run.ids[0], *CALLS[0])
    assert [len(cseval.open_run(name).results[0].transcript) for name in ("run", "copy")] == [3, 5]
    stale_socket_path = Path(ADDRESS_FILE.read_text())
    workers[0].kill()
    workers[0].wait()
    call_tool(run, *CALLS[0])
    shutil.rmtree(stale_socket_path.parent)
    run.call_tool(run.ids[0], *CALLS[0])
    call_tool(run, *CALLS[0])
    assert run.finish_run().results[0].verdict.episode.tool_calls == 4
    assert workers[1].wait(30) == 0


def test_call_needs_no_worker(run, monkeypatch):
    def deny_socket(*_):
        raise PermissionError

    monkeypatch.setattr(socket, "socket", deny_socket)
    assert call_tool(run, *CALLS[1]).startswith("Error: Unknown tool")


def test_interrupted_request_is_not_repeated(run, monkeypatch):
    client, server = socket.socketpair()
    monkeypatch.setattr(episode_worker, "_connect_worker", lambda _: client)
    threading.Thread(target=lambda: (server.recv(1000), server.close())).start()
    with pytest.raises(cseval.CsevalError, match="stopped during the request"):
        episode_worker.call_tool(run, run.ids[0], *CALLS[0])
    assert not cseval.open_run("run").results[0].transcript
