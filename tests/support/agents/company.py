"""Tracing and simple searches that the triage and hunting agents share."""

from itertools import batched

from tests.support.agents import company_queries as queries, company_versions as versions
from tests.support.agents.company_automation import (
    COMMANDS_QUERY,
    FILES_QUERY,
    find_deployment_writers,
    read_revisions,
)
from tests.support.agents.company_schema import ID_MODULUS, SOURCES_QUERY, define_tables

# Each call has its own limits, and the budget at scale 1 is 50 calls.
_STATEMENTS_PER_CALL = 3
# Keeps a call under the limit of 50,000 bytes of SQL.
_ROWS_PER_STATEMENT = 300
# SQLite builds no automatic index for a correlated subquery.
_INDEXES = {"operations": "host, src", "assignments": "destination"}
KEYWORDS = (
    "fail",
    "curl",
    "rclone",
    "/add",
    "useradd",
    "schtasks",
    "w3wp",
    "CreateUser",
    "wevtutil",
)
# Each table with its time in UTC, its main text, and the host and account that it names.
SEARCH_COLUMNS = {
    "sysmon": ("UtcTime", "CommandLine", "Computer", "User"),
    "auditd": ("datetime(time, 'unixepoch')", "proctitle", "node", "acct"),
    "okta": ("published", "outcome_result || dtHash", "NULL", "actor_alternateId"),
    "cloudtrail": ("eventTime", "eventName || requestParameters", "NULL", "userIdentity_arn"),
}


def select_rows(session, sql):
    output = session.call_tool("query", sql=sql)
    assert not output.startswith(("SQL error", "The query exceeded")), output
    return [line.split("\t") for line in output.split("\n")[1:]]


def select_all_rows(session, sql):
    """Ask again from the last whole row while the output is truncated."""
    rows = []
    while True:
        page = select_rows(session, f"{sql} LIMIT -1 OFFSET {len(rows)}")
        if not page or not page[-1][0].startswith("["):
            return rows + page
        assert len(page) > 2, "The character budget is used up."
        rows += page[:-2]


def create_tables(session, queries_by_name):
    """Baselines share an episode, so a table may exist already."""
    statements = (
        f"CREATE TEMP TABLE IF NOT EXISTS {name} AS {sql}"
        + (f";CREATE INDEX {name}_index ON {name} ({_INDEXES[name]})" if name in _INDEXES else "")
        for name, sql in queries_by_name.items()
    )
    for batch in batched(statements, _STATEMENTS_PER_CALL, strict=False):
        output = session.call_tool("execute", sql=";".join(batch))
        assert output == "OK", output


def create_events_table(session):
    """Create `events`: each one's id, time, text, host and account."""
    events = " UNION ALL ".join(
        "SELECT id % {} id, {} t, {} text, {} host, {} account FROM {}".format(
            ID_MODULUS, *columns, table
        )
        for table, columns in SEARCH_COLUMNS.items()
    )
    tables = define_tables(select_all_rows(session, SOURCES_QUERY))
    create_tables(session, tables | {"events": events})


def trace_intruders(session):
    """Create `traced`: each event that an unauthorized entry caused, and its path from there."""
    tables = (
        define_tables(select_all_rows(session, SOURCES_QUERY)) | queries.TABLES | versions.TABLES
    )
    tables["entries"] = " UNION ".join(f"SELECT * FROM ({sql})" for sql in queries.ENTRY_QUERIES)
    create_tables(session, tables)
    cause_queries = queries.CAUSE_QUERIES + versions.CAUSE_QUERIES + _trace_deployments(session)
    candidates = {
        f"candidates_{rank}": f"WITH q(effect, cause) AS ({sql}) SELECT *, {rank} rank FROM q"
        for rank, sql in enumerate(cause_queries)
    }
    union = " UNION ALL ".join(f"SELECT * FROM {name}" for name in candidates)
    causes = f"SELECT effect, cause, max(rank * {10**17} + cause) FROM ({union}) GROUP BY effect"
    traced = f"""WITH roots(id) AS (SELECT * FROM entries),
        paths(id, path) AS (SELECT id, id % {ID_MODULUS} FROM roots UNION ALL
          SELECT effect, path || ' ' || (effect % {ID_MODULUS})
          FROM paths CROSS JOIN causes ON cause = id) SELECT * FROM paths"""
    create_tables(session, candidates | {"causes": causes, "traced": traced})


def _trace_deployments(session):
    """At most one query, of each job that ran after the company's tools and its file's upload."""
    if not select_rows(session, "SELECT 1 FROM sqlite_master WHERE name = 'repository_files'"):
        return []
    files = read_revisions(session, select_all_rows(session, FILES_QUERY))
    pairs = find_deployment_writers(files, select_all_rows(session, COMMANDS_QUERY))
    tables = {
        f"deployments_{index}": f"VALUES {','.join(map(str, batch))}"
        for index, batch in enumerate(batched(pairs, _ROWS_PER_STATEMENT, strict=False))
    }
    create_tables(session, tables)
    return [" UNION ALL ".join(f"SELECT * FROM {name}" for name in tables)]
