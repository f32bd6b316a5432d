"""Queries that do not end in useful time. All but the first give SQLite no row to stop at."""

_TEXT = "WITH v(a) AS MATERIALIZED (SELECT printf('%.199000c', 'a')) "
_OBJECT = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 8000), v(a, b) AS "
    "MATERIALIZED (SELECT json_group_object('a' || i, 1), json_group_object('b' || i, 1) FROM n) "
)


def _repeat_expression(expression, count=400):
    return f"SELECT {', '.join([expression] * count)} FROM v"


def _nest_expression(expression, depth):
    """SQLite substitutes each table's expression for `x` in the next one."""
    tables = "".join(f", t{i + 1}(x) AS (SELECT {expression} FROM t{i})" for i in range(depth))
    return f"WITH t0(x) AS (SELECT rootpage FROM sqlite_master){tables} SELECT x FROM t{depth}"


RUNAWAY_QUERIES = {
    "recursion": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT sum(i) FROM n",
    "trim": _TEXT + _repeat_expression("ltrim(a, printf('%.16000c', 'b') || 'a')"),
    "instr": _TEXT + _repeat_expression("instr(a, substr(a, 99000) || 'b')"),
    "like": _TEXT + _repeat_expression("a LIKE '%' || substr(a, -490) || 'b'"),
    "json_patch": _OBJECT + _repeat_expression("length(json_patch(a, b))"),
    "flattening": _nest_expression("x + x + x + x", 16),
    "depth": _nest_expression("x" + "+1" * 400, 55),
    # SQLite keeps the value of each constant expression until the statement ends.
    "registers": "SELECT 1 FROM sqlite_master WHERE CASE name "
    + "".join(f"WHEN hex(zeroblob({99_000 - i})) THEN 1 " for i in range(1_400))
    + "END",
}
