"""Time a command and its Python call on the same input, and tabulate the timings."""

import shlex
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import psutil
from measure import CSEVAL, time_command
from servers import start_cseval_server

# A new process has cold caches, and the garbage collector's default settings.
_CALL = """
import sys, time, cseval
call = compile(sys.argv[1], "<call>", "eval")
names = {name: getattr(cseval, name) for name in call.co_names if name in cseval.__all__}
start_times = time.perf_counter(), time.process_time()
result = eval(call, names)
print("", time.perf_counter() - start_times[0], time.process_time() - start_times[1])
if hasattr(result, "stop"):
    result.stop()
"""


class TimingTable:
    """Timings by command. Each row has one measurement for each input size."""

    def __init__(self, *, use_cpu_time):
        self._use_cpu_time = use_cpu_time
        self._commands, self._calls = defaultdict(list), defaultdict(list)
        self._megabytes, self._routes = {}, defaultdict(list)

    def link_inputs(self, input_directory):
        """Create one directory for commands and one for calls, with links to the inputs."""
        inputs = list(input_directory.iterdir())
        self._command_directory, self._call_directory = (
            input_directory / "commands",
            input_directory / "calls",
        )
        for directory in (self._command_directory, self._call_directory):
            directory.mkdir()
            for item in inputs:
                (directory / item.name).symlink_to(item)

    def time_command(self, name, arguments, call=None):
        timing = time_command(
            CSEVAL, *shlex.split(f"{name} {arguments}"), cwd=self._command_directory
        )
        self._record_timing(name, timing.seconds, timing.cpu, timing.megabytes)
        if call:
            self._time_call(name, call)

    @contextmanager
    def time_server(self, name, arguments, call):
        """Time a server until it listens, and yield its URL."""
        self._time_call(name, call)
        start_time = time.perf_counter()
        command = [name, *shlex.split(arguments)]
        with start_cseval_server(*command, cwd=self._command_directory) as (server, url):
            seconds, cpu = time.perf_counter() - start_time, read_cpu_seconds(server.pid)
            yield url
            self._record_timing(name, seconds, cpu, read_peak_megabytes(server.pid))

    def record_route(self, name, seconds):
        self._routes[name].append(seconds)

    def format_tables(self, headers):
        """Markdown tables. `headers` has one item for each input size."""
        rows = [
            [
                f"`{name}`",
                *map(_format_number, seconds),
                f"{self._megabytes[name]:,.0f}",
                " / ".join(map(_format_number, self._calls[name])),
            ]
            for name, seconds in self._commands.items()
        ]
        yield format_table(["Command, s", *headers, "Peak MB", "Python call, s"], rows)
        if self._routes:
            rows = [
                [name, *(_format_number(1000 * s) for s in item)]
                for name, item in self._routes.items()
            ]
            yield format_table(["Route, ms", *headers], rows)

    def _record_timing(self, name, seconds, cpu, megabytes):
        self._commands[name].append(cpu if self._use_cpu_time else seconds)
        self._megabytes[name] = megabytes

    def _time_call(self, name, call):
        output = time_command(sys.executable, "-c", _CALL, call, cwd=self._call_directory).output
        self._calls[name].append(float(output.split()[-1 if self._use_cpu_time else -2]))


def read_cpu_seconds(pid):
    return sum(psutil.Process(pid).cpu_times()[:2])


def read_peak_megabytes(pid):
    with Path(f"/proc/{pid}/status").open() as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def _format_number(value):
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2 if value >= 0.01 else 3}f}"


def format_table(headers, rows):
    lines = [headers, ["---", *["---:"] * (len(headers) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
