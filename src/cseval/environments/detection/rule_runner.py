"""Runs compiled Sigma rules on one period's events, under limits on work and time."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import re2
from sigma.backends.sqlite.runtime import execute_plan

from cseval.environments.base import ToolError
from cseval.environments.detection.catalog import INTEGER_FIELDS, LOG_SOURCES
from cseval.environments.detection.limits import MAX_PATTERN_CHARACTERS, TIMEOUT_SECONDS
from cseval.environments.detection.telemetry import Event
from cseval.environments.log_database import quote_identifier

# A step limit gives the same result on every machine. The timeout is for costly single steps,
# and counts CPU time, so that a score does not depend on the load.
_STEPS_PER_CHECK = 1_000
_STEPS_PER_REGEX = 30
_MIN_STEPS = 10_000_000
_STEPS_PER_EVENT = 1_000
_REGEX_OPTIONS = re2.Options()
_REGEX_OPTIONS.max_mem = 256 * 1024
_REGEX_OPTIONS.log_errors = False
_REGEX_OPTIONS.never_capture = True


class RuleRunner:
    def __init__(self, events: Mapping[str, Sequence[Event]], timeout_factor: int = 1) -> None:
        self._events, self._timeout = events, TIMEOUT_SECONDS * timeout_factor
        self._max_steps = _MIN_STEPS + _STEPS_PER_EVENT * sum(map(len, events.values()))
        self._step_count, self._deadline = 0, 0.0

    def find_alerts(self, entries: Sequence[dict[str, Any]]) -> list[list[Event]]:
        """The events of each alert that the entries from compile_rule raise."""
        self._step_count, self._deadline = 0, time.thread_time() + self._timeout
        compile_regex = lru_cache(256)(lambda pattern: re2.compile(pattern, _REGEX_OPTIONS))

        def search_regex(pattern: str, value: str | int | None) -> bool:
            self._step_count += _STEPS_PER_REGEX
            # The progress handler can't run between the regular expressions of one row.
            if time.thread_time() > self._deadline:
                raise TimeoutError
            return value is not None and compile_regex(pattern).search(str(value)) is not None

        # A connection for each run: an interrupted correlation can leave temporary tables behind.
        connection = sqlite3.connect(":memory:")
        try:
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_CHARACTERS)
            connection.create_function("regexp", 2, search_regex, deterministic=True)
            for table in sorted({table for entry in entries for table in _list_tables(entry)}):
                self._load_table(connection, table)
            connection.set_progress_handler(self._exceeds_limit, _STEPS_PER_CHECK)
            return [alert for entry in entries for alert in self._run_entry(connection, entry)]
        except (sqlite3.Error, ValueError, OverflowError) as error:
            if self._exceeds_limit():
                raise ToolError(
                    f"The rule exceeded {self._max_steps:,} SQLite steps or {self._timeout} s. "
                    "Use fewer regular expressions, or a narrower base rule and timespan."
                ) from None
            if "user-defined function" in str(error):
                raise ToolError("A regular expression is too large for RE2. Split it.") from None
            raise ToolError(f"The rule cannot run: {str(error)[:300]}") from None
        finally:
            connection.close()

    def _exceeds_limit(self) -> bool:
        self._step_count += _STEPS_PER_CHECK
        return self._step_count > self._max_steps or time.thread_time() > self._deadline

    def _load_table(self, connection: sqlite3.Connection, table: str) -> None:
        columns = LOG_SOURCES[table].columns
        definition = ", ".join(
            f"{quote_identifier(name)} {'INTEGER' if name in INTEGER_FIELDS else 'TEXT'}"
            for name in columns
        )
        with connection:
            connection.execute(f"CREATE TABLE {table} ({definition})")
            connection.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})",
                (event.row for event in self._events.get(table, ())),
            )

    def _run_entry(
        self, connection: sqlite3.Connection, entry: dict[str, Any]
    ) -> Iterator[list[Event]]:
        if plan := entry.get("correlation_plan"):
            alerts, _ = execute_plan(connection, plan, include_events=False)  # type: ignore[no-untyped-call]
            for alert in alerts:
                identities = (identity.split(":") for identity in alert["event_ids"])
                yield [
                    self._events[plan["source_tables"][key]][int(rowid) - 1]
                    for key, rowid in identities
                ]
            return
        for sql in entry["rule"]:
            for (rowid,) in connection.execute(sql.replace("SELECT *", "SELECT rowid", 1)):
                yield [self._events[entry["source_table"]][rowid - 1]]


def _list_tables(entry: dict[str, Any]) -> list[str]:
    plan = entry.get("correlation_plan")
    return list(plan["source_tables"].values()) if plan else [entry["source_table"]]
