"""Printing. Text from models, servers and files is shown as text, never obeyed as control codes."""

import re
import sys
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def replace_control_characters(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def format_bounds(interval: tuple[float, float] | None) -> str:
    return "-" if interval is None else "{:.1f} to {:5.1f}".format(*interval)


def create_console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    # A file or a pipe has no width to wrap to.
    width = None if stream.isatty() else 200
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def print_text(text: str) -> None:
    print(replace_control_characters(text))


def print_warning(message: str) -> None:
    if message:
        print(replace_control_characters(message), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")
    sys.stdout.buffer.flush()


def print_table(
    headers: Sequence[str], sections: Sequence[Sequence[Sequence[str]]], *, numeric: Collection[int]
) -> None:
    from rich import box
    from rich.table import Table

    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(map(replace_control_characters, headers)):
        table.add_column(header, justify="right" if index in numeric else "left", overflow="fold")
    for rows in filter(None, sections):
        for row in rows:
            table.add_row(*map(replace_control_characters, row))
        table.add_section()
    create_console().print(table)
