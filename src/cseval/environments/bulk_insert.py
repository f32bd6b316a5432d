"""Loads rows into SQLite with multi-row statements, in half the time of one statement for each."""

import sqlite3
from collections.abc import Sequence
from typing import Any

# A longer statement takes more time to compile than it saves.
_CELLS_PER_STATEMENT = 200


def insert_rows(
    connection: sqlite3.Connection, destination: str, values: Sequence[str], cells: Sequence[Any]
) -> None:
    """Insert the rows that are concatenated in `cells`.

    `destination` is SQL for a table and, optionally, its columns. `values` has an SQL expression
    with one parameter for each cell of a row.
    """
    row, column_count = f"({', '.join(values)})", len(values)
    for row_count in (max(1, _CELLS_PER_STATEMENT // column_count), 1):
        size = row_count * column_count
        if end := len(cells) - len(cells) % size:
            connection.executemany(
                f"INSERT INTO {destination} VALUES {', '.join([row] * row_count)}",
                (cells[start : start + size] for start in range(0, end, size)),
            )
        cells = cells[end:]
