"""Start the servers that the benchmarks use, on free loopback ports."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from measure import CSEVAL

sys.path.append(str(Path(__file__).parents[1]))

MOCK_SERVER_SCRIPT = Path(__file__).with_name("mock_server.py")
_STARTUP_TIMEOUT = 30


@contextmanager
def start_mock_server(*flags, script=MOCK_SERVER_SCRIPT):
    """Run `script` in a process of its own, and yield its base URL once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, script, *map(str, (port, *flags))]) as process:
        try:
            _wait_for_port(port)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _wait_for_port(port):
    deadline = time.monotonic() + _STARTUP_TIMEOUT
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.05)
    sys.exit(f"The mock server did not listen on port {port} within {_STARTUP_TIMEOUT} s.")


@contextmanager
def start_scripted_server(respond_to_call):
    """Serve `respond_to_call` from a thread of this process, and yield the base URL."""
    # It needs aiohttp, and served.py runs in an environment with the base install.
    from tests.support.mock_server import MockServer

    def handle_call(call):
        server.calls.clear()  # or memory would grow with the number of requests
        return respond_to_call(call)

    server = MockServer(handle_call)
    try:
        yield server.url
    finally:
        server.stop()


@contextmanager
def start_cseval_server(*arguments, cwd=None):
    """Run `cseval serve` or `cseval review`, and yield its process and URL once it listens."""
    command = [CSEVAL, *arguments, "--port", "0"]
    with subprocess.Popen(command, cwd=cwd, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line for line in process.stderr if "Serving at" in line).split()[-1]
        finally:
            process.kill()
