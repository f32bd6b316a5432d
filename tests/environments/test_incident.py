"""A user's own logs and questions as an environment."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import cseval
from cseval.environments.incident_logs import import_log_files
from cseval.environments.log_database import LogDatabase
from tests.support.billing import PRICE, Biller
from tests.support.commands import create_model_spec, write_rows
from tests.support.port_agent import create_tool_reply

QUERIES = {
    "Which address": "SELECT source FROM sign_ins WHERE bytes > 900",
    "Which role": "SELECT identity ->> 'role' FROM cloud_trail WHERE code = '007'",
    "How many": "SELECT count(*) FROM hosts",
}


def write_incident(host_count="2"):
    Path("incident/logs/cloud").mkdir(parents=True, exist_ok=True)
    Path("incident/logs/sign-ins.csv").write_text(
        "user;source;bytes\nana;192.0.2.1;95\nbo;192.0.2.7;1000\n", encoding="utf-8-sig"
    )
    records = [{"code": "007", "identity": {"role": "backup"}}, {"code": "7", "extra": True}]
    write_rows(records, "incident/logs/cloud/trail.jsonl")
    with closing(sqlite3.connect("incident/logs/assets.db")) as connection:
        connection.execute(
            "CREATE TABLE IF NOT EXISTS hosts AS SELECT 'a' AS name UNION SELECT 'b'"
        )
    Path("incident/questions.csv").write_text(
        "question,answer\nWhich address sent the most?,192.0.2.7\nWhich role was used?,backup\n"
        f"How many hosts are there?,{host_count}\n"
    )
    return "incident"


def script_investigation(call):
    messages = call.body["messages"]
    if len(messages) == 1:
        (sql,) = (sql for start, sql in QUERIES.items() if start in call.prompt)
        return create_tool_reply(("query", {"sql": sql}))
    return create_tool_reply(("submit", {"answer": call.prompt.splitlines()[1]}))


def test_logs_of_each_format_answer_keyed_questions(serve):
    server = serve(script_investigation)
    run = cseval.run(create_model_spec(server), write_incident(host_count="3"))
    assert [result.verdict.status for result in run.results] == ["correct", "correct", "wrong"]
    assert run.summary.environments["incident"].mean_tool_calls == 2
    assert "backup" not in "".join(json.dumps(c.body["messages"][0]) for c in server.calls)
    assert cseval.score(run.folder, write_incident()).summary.accuracy == 100
    assert len(server.calls) == 6


def test_prompt_asks_for_no_answer_line(serve):
    server = serve(script_investigation)
    cseval.run(create_model_spec(server), write_incident(), limit=1)
    assert "`submit`" in server.calls[0].prompt and "Answer:" not in server.calls[0].prompt


def test_the_questions_are_not_a_table():
    with cseval.start_episodes(write_incident(), out="run") as run:
        tables = run.call_tool(run.ids[0], "query", '{"sql": "SELECT name FROM sqlite_master"}')
    assert tables.content.splitlines()[1:-1] == ["hosts", "cloud_trail", "sign_ins"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("logs/notes.txt", "x", "is not a log table"),
        ("logs/hosts.csv", "a,b\n1,2\n", "both make the table hosts"),
        ("logs/broken.db", "not a database" * 99, "Can't import"),
        ("logs/flows.csv", "ip,ip\n1,2\n", "two columns are called"),
        ("questions.json", "[]", "one file named questions"),
        ("questions.csv", "question\nWhy?\n", "no answer"),
    ],
)
def test_unusable_files_stop_the_run_before_any_request(serve, name, content, message):
    server = serve()
    Path(write_incident(), name).write_text(content)
    with pytest.raises(cseval.InputError, match=message):
        cseval.run(create_model_spec(server), "incident")
    assert not server.calls


@pytest.mark.parametrize(
    ("name", "content", "sql", "expected"),
    [
        ("t.csv", "Kind,Host\nip,a\ndomain,b\nurl,c\n", "SELECT Host FROM t", ["a", "b", "c"]),
        ("t.csv", "Export\n,Kind,Host\n0,No,a\n", "SELECT Host FROM t", ["a"]),
        ("t.csv", "a;b\n1;x,y,z,w\n2;x\n", "SELECT a FROM t", ["1", "2"]),
        ("t.csv", "a,n\nx,7\ny,-\nz,1200\n", "SELECT a FROM t WHERE n > 100", ["z"]),
        ("t.csv", "a,n\nx,9.1234567\ny,1E+02\n", "SELECT a FROM t WHERE n > 10", ["y"]),
        ("t.csv", "n\n1767225600.123456789\n", "SELECT n FROM t", ["1767225600.123456789"]),
        ("t.csv", 'a,n\nx,95\ny,"1,250"\n', "SELECT n FROM t WHERE n_number > 900", ["1,250"]),
        ("t.csv", "a;n\nx;-0,5\ny;1.250\nz;-\n", "SELECT sum(n_number) FROM t", ["1249.5"]),
        ("t.jsonl", '{"a":1,"b":{"port":22}}', "SELECT a FROM t WHERE b ->> 'port' = 22", ["1"]),
    ],
)
def test_log_keeps_its_rows_and_numbers(name, content, sql, expected):
    Path("logs").mkdir()
    Path("logs", name).write_text(content)
    with closing(LogDatabase()) as database:
        import_log_files(Path(), database)
        assert database.run_query(sql).splitlines()[1:] == expected


def test_addresses_ids_and_trailing_separators_add_no_column():
    Path("logs").mkdir()
    Path("logs/t.csv").write_text("ip,id,\n192.168.100.200,007,\n")
    with closing(LogDatabase()) as database:
        import_log_files(Path(), database)
        rows = database.connection.execute("SELECT * FROM t").fetchall()
    assert rows == [("192.168.100.200", "007")]


@pytest.mark.parametrize("is_in_use", [False, True])
def test_database_in_wal_mode_is_read_whole_and_repeatedly(is_in_use):
    with closing(sqlite3.connect(Path(write_incident(), "logs/edr.db"))) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE users AS SELECT CAST(x'6a6f73e9' AS TEXT)"
        )
        if not is_in_use:
            connection.close()
        with cseval.start_episodes("incident", out="run") as run:
            output = run.call_tool(run.ids[0], "query", '{"sql": "SELECT * FROM users"}')
        assert output.content.splitlines()[1] == "jos\ufffd"
        assert cseval.load_questions("incident") == cseval.load_questions("incident")
        assert Path("incident/logs/edr.db-shm").exists() == is_in_use


def test_table_past_the_size_limit_is_not_loaded():
    with (
        closing(sqlite3.connect(Path(write_incident(), "logs/large.db"))) as connection,
        connection,
    ):
        connection.execute("CREATE TABLE large (size, content AS (zeroblob(size)))")
        connection.executemany("INSERT INTO large VALUES (?)", [(2**20,)] * 1025)
    with pytest.raises(cseval.InputError, match="past the limit of 1 GB"):
        cseval.load_questions("incident")


def test_dry_run_follows_the_size_of_the_logs(serve):
    spec = create_model_spec(serve(Biller(script_investigation)), price=PRICE)
    small = cseval.estimate_cost(spec, [write_incident()])
    summary = cseval.run(spec, "incident").summary
    assert small.cost_range[0] < summary.cost < small.cost_range[1]
    # For each of 3 questions: the schema, two queries on each of 3 tables, and the submission.
    assert small.requests == 3 * 8
    assert small.input_tokens < 2000 * small.requests
    Path("incident/logs/dns.csv").write_text("name\n" + f"{'a' * 99}.example\n" * 2000)
    large = cseval.estimate_cost(spec, ["incident"])
    assert large.requests == 3 * 15
    assert large.input_tokens > 10_000 * large.requests
