"""The limits on an agent's SQL."""

import sys
from contextlib import closing

import pytest

from cseval.environments import log_database
from cseval.environments.base import MAX_OUTPUT_CHARACTERS, ToolError
from cseval.errors import CsevalError

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.fixture
def database(monkeypatch):
    monkeypatch.setattr(log_database, "_MIN_STEPS", 500_000)
    with closing(log_database.LogDatabase()) as database:
        database.add_table("events", ["id", "text"], [(1, "a\tb\nc"), (2, None)])
        yield database


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM events",
        "CREATE TEMP TABLE t AS SELECT 1",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA writable_schema = 1",
        "SELECT load_extension('x')",
        "SELECT random()",
        "SELECT 1; SELECT 2",
        "SELECT '\0'",
        "SELECT zeroblob(1e9)",
        f"{ENDLESS} SELECT count(*) FROM n",
    ],
)
def test_writes_and_runaway_queries_are_rejected(database, sql, tmp_path):
    with pytest.raises(ToolError):
        database.run_query(sql)
    assert database.run_query("SELECT * FROM events") == "id\ttext\n1\ta\\tb\\nc\n2\t"
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux reports a thread's writes.")
@pytest.mark.parametrize(
    "select",
    [
        "SELECT printf('%.9999c', 'a') || i FROM n ORDER BY -i",
        "SELECT count(DISTINCT printf('%.9999c', 'a') || i) FROM n",
    ],
)
def test_runaway_sort_stops_at_the_storage_limit(database, select, monkeypatch):
    monkeypatch.setattr(log_database, "_MIN_TEMPORARY_BYTES", 4 * 2**20)
    with pytest.raises(ToolError, match="4 MB of temporary storage"):
        database.run_query(f"{ENDLESS} {select}")
    assert database.run_query("SELECT id FROM events ORDER BY -id") == "id\n2\n1"


def test_endless_output_stops_at_the_limit(database):
    assert len(database.run_query(f"{ENDLESS} SELECT i FROM n")) < MAX_OUTPUT_CHARACTERS + 10


def test_a_quoted_number_matches_a_numeric_column(database):
    assert database.run_query("SELECT id FROM events WHERE id = '2'") == "id\n2"


def test_wide_row_is_truncated_before_it_is_formatted(database):
    output = database.run_query("SELECT zeroblob(199000), zeroblob(199000)")
    assert 16_000 < len(output) < 40_000


@pytest.mark.usefixtures("query_pool")
def test_disk_error_is_not_counted_against_the_agent(database):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    sql = (
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 200) "
        "SELECT zeroblob(100000), n FROM r ORDER BY -n"
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(CsevalError, match="can't write its temporary files"):
            database.run_query(sql)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
