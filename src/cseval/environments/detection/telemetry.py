"""Events of one period, rendered in each log source's layout and labelled with their activity."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from cseval.environments.detection.catalog import Behavior, Cell, Form
from cseval.environments.detection.company import Company
from cseval.environments.timestamps import create_time_formatter

SYSTEM_DIRECTORY = "C:\\Windows\\System32\\"
_IMAGE_DIRECTORIES = {
    "powershell.exe": SYSTEM_DIRECTORY + "WindowsPowerShell\\v1.0\\",
    "wmic.exe": SYSTEM_DIRECTORY + "wbem\\",
    "pwsh.exe": "C:\\Program Files\\PowerShell\\7\\",
    "7z.exe": "C:\\Program Files\\7-Zip\\",
    "7za.exe": "C:\\Program Files\\7-Zip\\",
    "rar.exe": "C:\\Program Files\\WinRAR\\",
}
SHELLS = (SYSTEM_DIRECTORY + "cmd.exe", _IMAGE_DIRECTORIES["powershell.exe"] + "powershell.exe")
EVASIONS = ("rename", "slash", "spaces", "quotes", "case")
_KEYWORD = re.compile(r"(?<=[ ~/-])[A-Za-z]{4,}(?=[ =:-]|$)")


class Activity(NamedTuple):
    """The unit of scoring: one attack, one routine or one kind of ordinary event."""

    description: str
    # The technique, if this is an attack.
    technique: str | None = None


class Context(msgspec.Struct, frozen=True):
    host: str
    account: str
    # These two may hold the placeholder <n>.
    program: str
    target: str = ""


class Event(msgspec.Struct, gc=False):
    row: tuple[Cell, ...]
    activity: Activity


class Telemetry:
    def __init__(self, company: Company, days: Sequence[int]) -> None:
        self.company, self.rng, self.days = company, company.rng, days
        self.events: dict[str, list[Event]] = {}
        self._format_time = create_time_formatter(company.start_date)
        self._free_burst_starts: dict[tuple[Form, str], list[int]] = {}

    def choose_time(self) -> int:
        """Seconds since the start of the first visible day."""
        return self.rng.choice(self.days) * 86_400 + self.rng.randrange(3_600, 22 * 3_600)

    def choose_burst_time(self, behavior: Behavior, context: Context) -> int:
        """A start far enough from other bursts with the same key for no window to merge them."""
        key = behavior.forms[0], getattr(context, behavior.burst_key or "host")
        starts = self._free_burst_starts.setdefault(key, [])
        if not starts:
            hours = [day * 24 + hour for day in self.days for hour in range(1, 22, 3)]
            starts += self.rng.sample(hours, len(hours))
        return starts.pop() * 3_600 + self.rng.randrange(2_400)

    def add_event(
        self,
        activity: Activity,
        source: str,
        form: Form,
        context: Context,
        time: int,
        evasions: Sequence[str] = (),
        item: int = 0,
    ) -> None:
        host = self.company.hosts[context.host]
        details: Sequence[Cell]
        if isinstance(form, str):
            image, original_name, command = self._render_command(form, evasions)
            details = (image, None if host.has_legacy_sensor else original_name, command)
        else:
            details = form
        if source in ("security", "cloudtrail"):
            account = context.account
        elif host.has_legacy_sensor:
            account = f"{context.account}@corp.example"
        else:
            account = f"CORP\\{context.account}"
        location = host.address if source == "cloudtrail" else context.host
        row: list[Cell] = [self._format_time(time), location, account]
        for cell in (context.program, *details):
            if isinstance(cell, str) and "<" in cell:
                row.append(self._fill_cell(cell, context.target, item))
            else:
                row.append(cell)
        self.events.setdefault(source, []).append(Event(tuple(row), activity))

    def _fill_cell(self, cell: str, target: str, item: int) -> str:
        number = self.rng.randrange(10, 1_000)
        cell = cell.replace("<target>", target).replace("<n>", str(number))
        if "<" in cell:
            cell = cell.replace("<item>", str(item)).replace("<octet>", str(1 + number % 99))
        return cell

    def sort_events(self) -> None:
        """Order by content alone, so that row order says nothing about activities."""
        for events in self.events.values():
            # The order of the tuples `row[:4]`, since NUL precedes every other character.
            events.sort(key=lambda event: "%s\0%s\0%s\0%s" % event.row[:4])  # noqa: UP031

    def _render_command(self, form: str, evasions: Sequence[str]) -> tuple[str, str, str]:
        """The Image, OriginalFileName and CommandLine."""
        image, original_name, executable, arguments = _parse_command(form)
        if "rename" in evasions:
            executable = self.company.create_name() + ".exe"
            image = "C:\\ProgramData\\" + executable
        if "case" in evasions:
            arguments = _KEYWORD.sub(lambda match: match[0].title().swapcase(), arguments)
        if "quotes" in evasions:
            arguments = _KEYWORD.sub(lambda match: self._insert_quotes(match[0]), arguments)
        if "spaces" in evasions:
            # Only outside quotes, where an even number of them follows.
            arguments = re.sub(r' (?=[^"]*(?:"[^"]*"[^"]*)*$)', "   ", arguments)
        prefix = "/" if "slash" in evasions else "-"
        return image, original_name, executable + arguments.replace("~", prefix)

    def _insert_quotes(self, word: str) -> str:
        start, end = sorted(self.rng.sample(range(1, len(word)), 2))
        return f'{word[:start]}"{word[start:end]}"{word[end:]}'


@lru_cache(maxsize=1024)
def _parse_command(form: str) -> tuple[str, str, str, str]:
    """The Image, the OriginalFileName, the executable as typed and the rest of `form`."""
    executable, separator, arguments = form.partition(" ")
    directory = "" if "\\" in executable else _IMAGE_DIRECTORIES.get(executable, SYSTEM_DIRECTORY)
    return directory + executable, executable.rpartition("\\")[2], executable, separator + arguments
