"""The tool calls and tool output that an episode is likely to use."""

import json
from math import ceil

from cseval.environments.base import MAX_OUTPUT_CHARACTERS, Budget, Environment, ToolError
from cseval.environments.incident import IncidentEnvironment
from cseval.environments.log_database import quote_identifier


def estimate_likely_usage(environment: Environment) -> Budget:
    """A quarter of the budget, or what reading all of an incident's logs takes if that is less."""
    usage = Budget(*(ceil(limit / 4) for limit in environment.budget))
    # A generated episode's budget follows its size, but an incident's is fixed.
    if not isinstance(environment, IncidentEnvironment):
        return usage
    try:
        tables = _run_query(environment, "SELECT name FROM sqlite_master")
        sizes = [_estimate_table_size(environment, table) for table in tables]
    except ToolError:  # a table is past a limit on queries, so it is not small
        return usage
    # The schema, each table's pages, one further query on each table, and the submission.
    call_count = 2 + sum(ceil(size / MAX_OUTPUT_CHARACTERS) + 1 for size in sizes)
    return Budget(min(usage.tool_calls, call_count), min(usage.output_characters, sum(sizes)))


def _estimate_table_size(environment: Environment, table: str) -> int:
    """In characters of tool output, extrapolated from the rows that one call returns."""
    [row_count] = _run_query(environment, f"SELECT count(*) FROM {quote_identifier(table)}")
    rows = _run_query(environment, f"SELECT * FROM {quote_identifier(table)}")
    return sum(len(row) + 1 for row in rows) * int(row_count) // (len(rows) or 1)


def _run_query(environment: Environment, sql: str) -> list[str]:
    """The rows, without the header."""
    return environment.call_tool("query", json.dumps({"sql": sql})).split("\n")[1:]
