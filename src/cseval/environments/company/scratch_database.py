"""A log database in which an agent can also keep intermediate results, as temporary tables."""

import re
from dataclasses import replace
from typing import Any, override

from cseval.core.question import Language
from cseval.environments.base import Tool
from cseval.environments.log_database import LogDatabase, QueryArguments, QueryLimits
from cseval.environments.query_worker import MAX_COLUMNS, MAX_SQL_BYTES, MAX_VALUE_BYTES

# The timeout grows with large logs, as the other limits do.
_ROWS_PER_CPU_SECOND = 20_000
_LIMITS_TEXT = {
    "en": " Limits for one call: {sql_bytes:,} bytes of SQL, {steps:,} SQLite steps, {seconds} s "
    "of CPU time, {megabytes:,} MB of temporary storage, {columns} columns and {value_bytes:,} "
    "bytes in a row. SQLite expands a WITH table or view at every reference, and rejects too many "
    "expansions; a table saved with `execute` needs none.",
    "zh": "单次调用的限制：SQL 最长 {sql_bytes:,} 字节、{steps:,} 个 SQLite 步骤、{seconds} 秒 "
    "CPU 时间、{megabytes:,} MB 临时存储，每行最多 {columns} 列、{value_bytes:,} 字节。"
    "SQLite 会在每处引用展开 WITH 表或视图，展开过多即报错；用 `execute` 保存的表无需展开。",
}
_EXECUTE_DESCRIPTIONS = {
    "en": "Keep intermediate results for later calls. Runs CREATE TEMP TABLE name AS SELECT, "
    "CREATE TEMP VIEW, CREATE INDEX on a temporary table, and DROP of these, separated by "
    "semicolons. If one fails, none takes effect. Returns no rows. The limits of `query` apply, "
    "and the tables may hold {megabytes:,} MB in all.",
    "zh": "保存中间结果，供后续调用使用。可执行 CREATE TEMP TABLE 表名 AS SELECT、"
    "CREATE TEMP VIEW、临时表上的 CREATE INDEX，以及对它们的 DROP，多条语句以分号分隔。"
    "任一语句失败则全部不生效。不返回数据行。限制与 `query` 相同，"
    "所有表合计最多 {megabytes:,} MB。",
}
_EXPANSION_HINT = (
    "SQLite expands a WITH table or view at every reference, and limits the total. Save the "
    "shared ones with `execute`: CREATE TEMP TABLE name AS SELECT ..."
)
_AUTHORIZATION_HINT = (
    "`query` runs one SELECT. `execute` runs CREATE TEMP TABLE name AS SELECT, CREATE TEMP VIEW, "
    "CREATE INDEX on a temporary table, and DROP of these. The logs are read-only. For a table's "
    "columns, read sqlite_master or sqlite_temp_master."
)


class ScratchDatabase(LogDatabase):
    @property
    @override
    def limits(self) -> QueryLimits:
        limits = super().limits
        seconds = max(limits.cpu_seconds, self.row_count // _ROWS_PER_CPU_SECOND)
        return limits._replace(cpu_seconds=seconds)

    def create_tools(self, language: Language) -> list[Tool[Any]]:
        """Call this after the last `add_table`, since the limits depend on the row count."""
        steps, seconds, temporary_bytes = self.limits
        megabytes = temporary_bytes // 2**20
        query_tool = self.create_tool(language)
        limits_text = _LIMITS_TEXT[language].format(
            sql_bytes=MAX_SQL_BYTES,
            steps=steps,
            seconds=seconds,
            megabytes=megabytes,
            columns=MAX_COLUMNS,
            value_bytes=MAX_VALUE_BYTES,
        )
        return [
            replace(query_tool, description=query_tool.description + limits_text),
            Tool(
                "execute",
                _EXECUTE_DESCRIPTIONS[language].format(megabytes=megabytes),
                QueryArguments,
                lambda arguments: self.execute_script(arguments.sql),
                mutates=True,
                # A stored call runs when next needed, so that scoring does not run it.
                replay_function=lambda arguments: self._scripts.append(arguments.sql),
            ),
        ]

    def execute_script(self, sql: str) -> str:
        return self._run_call(sql, is_script=True)

    @override
    def _explain_error(self, message: str, sql: str) -> str:
        if message == "query string is too large":
            return (
                f"sql has {len(sql.encode()):,} bytes, and the limit is {MAX_SQL_BYTES:,}. Save "
                "its parts as temporary tables with `execute`."
            )
        if message == "database or disk is full":
            megabytes = self.limits.temporary_bytes // 2**20
            return f"{message}. Temporary tables may hold {megabytes:,} MB in all. DROP some."
        if message == "not authorized":
            return f"{message}. {_AUTHORIZATION_HINT}"
        if "nested too deep" in message or message.startswith("too many references"):
            return f"{message}. {_EXPANSION_HINT}"
        # At the expansion limit, SQLite can instead report a WITH table as missing.
        name = message.removeprefix("no such table: ")
        definition = rf"\b{re.escape(name)}\s*(\([^()]*\)\s*)?AS\s*(\(|NOT|MATERIALIZED)"
        if name != message and re.search(definition, sql, re.IGNORECASE):
            return f"{message}. If it is in scope, a limit is the cause: {_EXPANSION_HINT}"
        return message
