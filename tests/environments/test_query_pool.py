"""Statements that SQLite can't interrupt, and the lifetime of the processes that run them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import pytest

from cseval.environments import log_database
from cseval.environments.base import ToolError
from cseval.environments.company.scratch_database import ScratchDatabase
from cseval.errors import CsevalError
from tests.support.runaway_sql import RUNAWAY_QUERIES

SLOW_QUERY = RUNAWAY_QUERIES["trim"]


@pytest.fixture
def database():
    with closing(ScratchDatabase()) as database:
        database.add_table("events", ["id"], [(1,), (2,)])
        yield database


@pytest.mark.parametrize("method", ["run_query", "execute_script"])
def test_timeout_within_one_row_keeps_temporary_tables(database, method, monkeypatch):
    database.execute_script("CREATE TEMP TABLE kept AS SELECT sum(id) total FROM events")
    prefix = "DROP TABLE kept; " if method == "execute_script" else ""
    with monkeypatch.context() as patch, pytest.raises(ToolError, match=r"steps or 0\.01 s"):
        patch.setattr(log_database, "_TIMEOUT_SECONDS", 0.01)
        getattr(database, method)(prefix + SLOW_QUERY)
    assert database.run_query("SELECT * FROM kept") == "total\n3"


@pytest.mark.usefixtures("query_pool")
@pytest.mark.parametrize("name", ["flattening", "registers"])
def test_statement_stops_at_the_memory_limit(database, name, monkeypatch):
    monkeypatch.setattr("cseval.environments.query_pool.MAX_MEMORY_BYTES", 8 * 2**20)
    with pytest.raises(ToolError, match="MB of memory"):
        database.run_query(RUNAWAY_QUERIES[name])
    assert database.run_query("SELECT max(id) id FROM events") == "id\n2"


@pytest.mark.usefixtures("query_pool")
def test_stack_overflow_is_a_tool_error(database):
    resource = pytest.importorskip("resource")
    # The worker inherits a small stack, which overflows sooner.
    limits = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (2**20, limits[1]))
    try:
        database.run_query("SELECT 1")
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, limits)
    with pytest.raises(ToolError, match=r"too deep|too large"):
        database.run_query(RUNAWAY_QUERIES["depth"])
    assert database.run_query("SELECT max(id) id FROM events") == "id\n2"


def test_runaway_query_blocks_no_other_database_and_ends_on_close(database):
    with ThreadPoolExecutor(1) as executor, closing(database.create_reader()) as reader:
        future = executor.submit(reader.run_query, SLOW_QUERY)
        while reader._worker is None:
            wait([future], timeout=0.001)
        assert database.run_query("SELECT max(id) id FROM events") == "id\n2"
        assert not future.done()
    assert isinstance(future.exception(), CsevalError)


def test_temporary_tables_are_private_to_their_database(database):
    with pytest.raises(ToolError):
        database.execute_script("SELECT missing")
    database.execute_script("CREATE TEMP TABLE private AS SELECT 1")
    with closing(ScratchDatabase()) as other:
        for table in ("private", "events"):
            with pytest.raises(ToolError, match="no such table"):
                other.run_query(f"SELECT * FROM {table}")


def test_close_deletes_the_snapshot(database):
    database.execute_script("CREATE TEMP TABLE t AS SELECT 1")
    path = Path(database._snapshot.name)
    assert path.exists()
    database.close()
    assert not path.exists()


def test_worker_deletes_the_snapshots_of_a_killed_parent(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    code = (
        "import os, sys; from cseval.environments.log_database import LogDatabase;"
        "database = LogDatabase(); database.run_query('SELECT 1');"
        "print(database._snapshot.name, flush=True); os._exit(0)"
    )
    # The worker inherits standard error, so this returns when the worker has exited too.
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert Path(process.stdout).is_relative_to(tmp_path)
    assert not list(tmp_path.glob("cseval-*"))
