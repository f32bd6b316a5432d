import sqlite3
from contextlib import closing
from itertools import chain
from random import Random

import pytest

from cseval.environments.bulk_insert import insert_rows
from cseval.environments.query_worker import MAX_COLUMNS


@pytest.mark.parametrize("column_count", [1, 7, 200, MAX_COLUMNS])
@pytest.mark.parametrize("row_count", [0, 1, 27, 28, 29, 200, 201])
def test_rows_keep_their_order_across_statements(column_count, row_count):
    rng = Random(row_count)
    values = (None, 1.5, "it's ?", b"\0", *range(50))
    rows = [tuple(rng.choices(values, k=column_count)) for _ in range(row_count)]
    columns = ", ".join(f"c{index}" for index in range(column_count))
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE events ({columns})")
        insert_rows(connection, "events", ["?"] * column_count, list(chain(*rows)))
        assert connection.execute("SELECT * FROM events").fetchall() == rows


def test_each_expression_applies_to_its_column():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE events (first, second)")
        insert_rows(connection, "events (second, first)", ["-?", "?"], list(range(250)))
        rows = connection.execute("SELECT * FROM events").fetchall()
    assert rows == [(value + 1, -value) for value in range(0, 250, 2)]
