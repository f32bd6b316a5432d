"""Progress on standard error: a live bar on a terminal, and an occasional line in a log."""

import sys
import threading
import time
from contextlib import ExitStack
from datetime import timedelta
from typing import NamedTuple, Self

from cseval.cli.output.terminal import create_console, print_warning, replace_control_characters
from cseval.core.progress import Observer, Tally
from cseval.utils.text import format_dollars

_LOG_INTERVAL_SECONDS = 30


class Progress(Observer):
    def __init__(self) -> None:
        self._display = ExitStack()
        # By label, the current stage of each model.
        self._stages: dict[str, _Stage] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._display.close()

    def notice(self, message: str) -> None:
        print_warning(message)

    def stage(self, tally: Tally) -> None:
        is_first = not self._stages
        # A new dict, since the display's thread may be reading the old one.
        self._stages = self._stages | {tally.label: _Stage(tally, time.monotonic(), tally.done)}
        if is_first and sys.stderr.isatty():
            self._show_bars()
        elif is_first:
            ended = threading.Event()
            self._display.callback(ended.set)
            threading.Thread(target=self._log_periodically, args=(ended,), daemon=True).start()

    def _show_bars(self) -> None:
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        def render_lines() -> Table:
            lines = Table.grid(padding=(0, 1))
            for stage in self._stages.values():
                bar = ProgressBar(stage.tally.total, stage.tally.done, width=12)
                lines.add_row(Text(stage.title), bar, stage.format_figures())
            return lines

        console = create_console(stderr=True)
        self._display.enter_context(
            Live(get_renderable=render_lines, console=console, transient=True)
        )

    def _log_periodically(self, ended: threading.Event) -> None:
        while not ended.wait(_LOG_INTERVAL_SECONDS):
            for stage in self._stages.values():
                if stage.tally.done < stage.tally.total:
                    print_warning(f"{stage.title} {stage.format_figures()}")


class _Stage(NamedTuple):
    tally: Tally
    start_time: float
    initial_count: int

    @property
    def title(self) -> str:
        return replace_control_characters(f"{self.tally.label} {self.tally.stage}".lstrip())

    def format_figures(self) -> str:
        tally = self.tally
        figures = [f"{tally.done:,}/{tally.total:,}"]
        rate = (tally.done - self.initial_count) / (time.monotonic() - self.start_time + 1e-6)
        if rate:
            remaining = timedelta(seconds=round((tally.total - tally.done) / rate))
            figures += [
                f"{rate:.1f}/s" if rate >= 0.5 else f"{60 * rate:.1f}/min",
                f"{remaining} left",
            ]
        if tally.graded:
            figures.append(f"{tally.score_name} {tally.total_score / tally.graded:.1%}")
        if tally.cost is not None:
            figures.append(format_dollars(tally.cost))
        return "  ".join([*figures, f"{tally.retries:,} retries"])
