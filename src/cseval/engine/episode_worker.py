"""Keep a large episode in a background process between `cseval episode` commands.

Generating one takes seconds, and a cache on disk would expose its ground truth. The process is
only a cache: it stores each call as a command would, and any command can do without it.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from cseval.core.messages import Message
from cseval.engine.external_episodes import EpisodeRun, EpisodeView
from cseval.errors import CsevalError
from cseval.store.integrity import SUMMARY_NAME
from cseval.store.run_store import open_reader
from cseval.utils.text import replace_surrogates

# A smaller episode is generated in less time than it takes to start a process.
_MIN_SCALE = 4
# For one run. Each worker holds one episode, so this bounds the memory.
_MAX_WORKERS = 8
_IDLE_TIMEOUT_SECONDS = 300
_POLL_SECONDS = 1


def show_episode(run: EpisodeRun, episode_id: str) -> EpisodeView:
    return _send_request(run, EpisodeView, episode_id) or run.show_episode(episode_id)


def call_tool(run: EpisodeRun, episode_id: str, name: str, arguments: str) -> Message:
    call = episode_id, name, arguments
    return _send_request(run, Message, *call) or run.call_tool(*call)


def _send_request[T](
    run: EpisodeRun, result_type: type[T], episode_id: str, *call: str
) -> T | None:
    """None if no worker handled the request. The caller then does, and raises any error in it."""
    if sys.platform == "win32" or episode_id not in run.ids:
        return None
    attempt_id = run.ids.index(episode_id)
    with open_reader(run.folder) as reader:
        spec = reader.read_result(attempt_id, with_text=False).question.environment
    if not spec or not (spec.path or spec.scale >= _MIN_SCALE):
        return None
    address_file = run.folder.absolute() / f".worker-{attempt_id % _MAX_WORKERS}"
    connection = _connect_worker(address_file)
    # Only a tool call starts one, since an agent may read every task before it works on any.
    if connection is None and call:
        with suppress(OSError):
            _start_worker(address_file)
        connection = _connect_worker(address_file)
    if connection is None:
        return None
    request = [run.folder.resolve().as_uri(), episode_id, *map(replace_surrogates, call)]
    try:
        with connection, connection.makefile("rb") as stream:
            connection.sendall(msgspec.json.encode(request))
            connection.shutdown(socket.SHUT_WR)
            response = msgspec.json.decode(stream.read())
    except OSError, msgspec.DecodeError:
        raise CsevalError(
            f"The worker process for episode {episode_id} stopped during the request. "
            "The budget in `cseval episode show` tells whether a call was counted."
        ) from None
    return None if response is None else msgspec.convert(response, result_type)


def _connect_worker(address_file: Path) -> socket.socket | None:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address_file.read_bytes())
        # A worker that is exiting sends no greeting, so it never receives a request.
        if connection.recv(1):
            return connection.dup()
    return None


def _start_worker(address_file: Path) -> None:
    with socket.socket(socket.AF_UNIX) as listener:
        # The directory is private to this user. A run folder's path may be too long for a socket.
        address = Path(tempfile.mkdtemp(prefix="cseval-"), "socket")
        listener.bind(os.fspath(address))
        listener.listen()
        address_file.write_bytes(os.fsencode(address))
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, address_file],
            stdin=listener.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _serve_requests(listener: socket.socket, address_file: Path) -> None:
    """Returns when the episode or the run ends, or after the idle timeout."""
    listener.settimeout(_POLL_SECONDS)
    deadline = time.monotonic() + _IDLE_TIMEOUT_SECONDS
    with EpisodeRun(address_file.parent) as run:
        while _is_registered(listener, address_file) and time.monotonic() < deadline:
            if address_file.with_name(SUMMARY_NAME).exists():
                return
            try:
                connection, _ = listener.accept()
            except TimeoutError:
                continue
            # A command that is killed closes its connection early.
            with connection, connection.makefile("rb") as stream, suppress(OSError):
                connection.sendall(b"\n")
                response = _handle_request(run, stream.read())
                connection.sendall(msgspec.json.encode(response))
                if _is_submission(response):
                    return
            deadline = time.monotonic() + _IDLE_TIMEOUT_SECONDS


def _handle_request(run: EpisodeRun, request: bytes) -> Any:
    try:
        directory_uri, episode_id, *call = msgspec.json.decode(request)
        # A copy of the run folder has this worker's address too.
        if directory_uri != run.folder.resolve().as_uri():
            return None
        return run.call_tool(episode_id, *call) if call else run.show_episode(episode_id)
    except Exception:
        return None  # nothing was stored


def _is_submission(response: object) -> bool:
    return (
        isinstance(response, Message) and response.tool_name == "submit" and not response.is_error
    )


def _is_registered(listener: socket.socket, address_file: Path) -> bool:
    """False once the run folder is deleted, or another worker has replaced this one."""
    with suppress(OSError):
        return address_file.read_bytes() == os.fsencode(listener.getsockname())
    return False


def _run_worker(address_file: Path) -> None:
    with socket.socket(fileno=sys.stdin.fileno()) as listener:
        address = Path(listener.getsockname())
        try:
            _serve_requests(listener, address_file)
        finally:
            if _is_registered(listener, address_file):
                address_file.unlink()
            address.unlink()
            address.parent.rmdir()


if __name__ == "__main__":
    _run_worker(Path(sys.argv[1]))
