import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from cseval.environments import sandbox
from cseval.environments.sandbox import CodeError, LimitError, open_sandbox
from cseval.errors import CsevalError

FILES = {"app/text.py": "from host import echo\ndef double(value):\n    return echo(value) * 2\n"}
MODULES = {"host": {"echo": lambda value: value}}


def run_code(code, timeout=0.2, max_host_calls=100):
    with open_sandbox(FILES, MODULES, timeout) as session:
        return session.run_code(code, {}, max_host_calls)


def test_code_imports_files_and_host_modules():
    assert run_code("from app import text\ntext.double('ab')") == "abab"


@pytest.mark.parametrize(
    "code",
    [
        "open(PATH).read()",
        "import pathlib\npathlib.Path(PATH).read_text()",
        "import pathlib\npathlib.Path(PATH).write_text('changed')",
        "import os\nos.listdir('/')",
        "import os\nos.getenv('PATH')",
        "import subprocess",
        "import socket",
        "import host\nhost.echo = None",
        "def broken(:",
    ],
)
def test_host_resources_are_unavailable(code, tmp_path):
    path = tmp_path / "data.txt"
    path.write_text("original")
    with pytest.raises(CodeError) as error:
        run_code(code.replace("(PATH)", f"({str(path)!r})"))
    assert not isinstance(error.value, LimitError)
    assert path.read_text() == "original"


@pytest.mark.parametrize(
    "code",
    [
        "while True:\n    try:\n        while True: pass\n    except BaseException: pass",
        "'a' * 10**10",
        "items = []\nwhile True: items.append('a' * 100000)",
        "import host\nwhile True:\n    try: host.echo(1)\n    except BaseException: pass",
        "while True: print('a' * 10000)",
    ],
)
def test_runaway_code_raises_limit_error(code, capfd):
    with pytest.raises(LimitError):
        run_code(code)
    assert capfd.readouterr().out == ""
    assert run_code("1 + 1") == 2


def test_large_host_call_arguments_count_toward_the_timeout():
    code = "import host\ntext = 'a' * 5000000\nwhile True: host.echo(text)"
    with pytest.raises(LimitError):
        run_code(code, max_host_calls=10**9)


def test_sleep_returns_immediately():
    assert run_code("import time\ntime.sleep(10**6)\n1") == 1


def test_host_functions_count_toward_the_session_cpu_time():
    def consume_cpu():
        deadline = time.thread_time() + 0.05
        while time.thread_time() < deadline:
            pass

    with open_sandbox({}, {"host": {"consume_cpu": consume_cpu}}, 5) as session:
        session.run_code("import host\nhost.consume_cpu()", {}, 10)
        assert session.get_cpu_seconds() >= 0.05


def test_concurrent_sessions_share_a_bounded_pool(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_WORKER_COUNT", 4)
    monkeypatch.setattr(sandbox, "_start_pool", cache(sandbox._start_pool.__wrapped__))
    active_sessions = set()

    def count_sessions(index):
        with open_sandbox(FILES, MODULES, 1) as session:
            active_sessions.add(index)
            assert session.run_code("sum(range(20000)) and index", {"index": index}, 1) == index
            count = len(active_sessions)
            active_sessions.remove(index)
            return count

    with ThreadPoolExecutor(20) as executor:
        assert max(executor.map(count_sessions, range(20))) <= 4


def test_startup_failure_is_an_infrastructure_error(monkeypatch, tmp_path):
    monkeypatch.setenv("MONTY_BIN", str(tmp_path / "missing"))
    monkeypatch.setattr(sandbox, "_start_pool", sandbox._start_pool.__wrapped__)
    with pytest.raises(CsevalError, match="failed to start"):
        run_code("1")
