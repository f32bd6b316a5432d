"""The child process that runs rules and queries: one JSON task in and one result out, by line.

A reply is only ever input to RE2, YARA-X or SQLite, none of which is given a way to reach a file
or the network.
"""

import json
import re
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import re2
import yara_x

_MAX_MEMORY_BYTES = 512 * 2**20
_YARA_TIMEOUT_SECONDS = 3
_MAX_SQL_STEPS = 20_000_000
_MAX_SQL_ROWS = 10_000
_SQL_READ_ACTIONS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}

Cases = dict[str, Any]


class CheckFailedError(Exception):
    """The reply is wrong, and the message says why."""


def check_regex(code: str, cases: Cases) -> None:
    options = re2.Options()
    options.log_errors = False
    # A space at either end may or may not be meant.
    variants = list(dict.fromkeys((code, code.strip())))
    # People also write a pattern between slashes, with its flags after them.
    if slashed := re.fullmatch(r"/(.+)/([ims]*)g?", code.strip()):
        variants.append(f"(?{slashed[2]}:{slashed[1]})")
    for variant in variants:
        try:
            pattern = re2.compile(variant, options)
            return _check_cases(cases, lambda line: bool(pattern.search(line)))  # noqa: B023
        except re2.error as error:
            failure = CheckFailedError(f"RE2 rejects it: {error.args[0].decode(errors='replace')}")
        except CheckFailedError as error:
            failure = error
    raise failure


def check_yara(code: str, cases: Cases) -> None:
    try:
        compiler = yara_x.Compiler(relaxed_re_syntax=True, includes_enabled=False)
        compiler.add_source(code)
        rules = compiler.build()
        if rules.imports():
            raise CheckFailedError("it imports a module")
        scanner = yara_x.Scanner(rules)
        scanner.set_timeout(_YARA_TIMEOUT_SECONDS)
        _check_cases(cases, lambda sample: bool(scanner.scan(bytes.fromhex(sample)).matching_rules))
    except (yara_x.CompileError, yara_x.ScanError, yara_x.TimeoutError) as error:
        raise CheckFailedError(f"YARA-X rejects it: {str(error).partition(chr(10))[0]}") from None


def _check_cases(cases: Cases, matches: Callable[[str], bool]) -> None:
    false_negatives = sum(not matches(case) for case in cases["match"])
    false_positives = sum(matches(case) for case in cases["ignore"])
    if false_negatives or false_positives:
        raise CheckFailedError(
            f"it misses {false_negatives} of {len(cases['match'])} cases "
            f"and wrongly matches {false_positives} of {len(cases['ignore'])}"
        )


def check_sql(code: str, cases: Cases) -> None:
    for script, expected in zip(cases["databases"], cases["rows"], strict=True):
        with closing(sqlite3.connect(":memory:")) as db:
            db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 1_000_000)
            db.execute("PRAGMA temp_store = MEMORY")
            db.set_authorizer(lambda action, *_: int(action == sqlite3.SQLITE_PRAGMA))
            db.executescript(script)
            # The first use of these declares a table, which a reader may not do.
            db.execute("SELECT * FROM json_each('[]'), json_tree('[]')")
            db.set_authorizer(lambda action, *_: int(action not in _SQL_READ_ACTIONS))
            db.set_progress_handler(lambda: 1, _MAX_SQL_STEPS)
            try:
                rows = db.execute(code).fetchmany(_MAX_SQL_ROWS + 1)
            except (sqlite3.Error, MemoryError, ValueError) as error:
                raise CheckFailedError(
                    f"SQLite rejects it: {str(error) or 'out of memory'}"
                ) from None
        actual = {"|".join(map(str, row)) for row in rows}
        if len(rows) > _MAX_SQL_ROWS or actual != set(expected.splitlines()):
            raise CheckFailedError("it returns the wrong rows")


def serve_tasks() -> None:
    if sys.platform == "linux":
        import resource

        # The limit counts reserved memory, and mimalloc reserves 1 GB at start-up.
        data_pages = int(Path("/proc/self/statm").read_text().split()[5])
        limit_bytes = data_pages * resource.getpagesize() + _MAX_MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (limit_bytes, limit_bytes))
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    checkers = {"regex": check_regex, "yara": check_yara, "sql": check_sql}
    for line in sys.stdin:
        result: tuple[str, str | None] = ("correct", None)
        try:
            if task := json.loads(line):
                checkers[task[0]](task[1], task[2])
        except CheckFailedError as failure:
            result = ("wrong", str(failure)[:300])
        except (KeyError, ValueError, sqlite3.Error) as error:
            result = ("unjudged", f"the question's hidden cases are malformed: {error}")
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    serve_tasks()
