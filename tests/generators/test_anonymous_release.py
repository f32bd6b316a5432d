import re
import sqlite3
from contextlib import closing

from tests.support.generated_questions import extract_code_blocks, generate_instances

PASSING = """
    SELECT row FROM visits AS mine WHERE (
        SELECT count(DISTINCT patient) >= :k AND count(DISTINCT substr(icd10, 1, :code)) >= :l
        FROM visits
        WHERE age / :band = mine.age / :band AND substr(zip, 1, :zip) = substr(mine.zip, 1, :zip)
    )
"""


def find_published_rows(database, lines, steps):
    def parse_parameter(pattern, default=None):
        match = re.search(pattern, steps)
        return int(match[1]) if match else default

    parameters = {
        "k": parse_parameter(r"(\d)-(?:anonymity|匿名)"),
        "l": parse_parameter(r"(\d)-(?:diversity|多样性)", 1),
        "band": parse_parameter(r"0-(\d),") + 1,
        "zip": parse_parameter(r"(\d) (?:digits|位)"),
        "code": parse_parameter(r"(\d) (?:characters|个字符)", 99),
    }
    header, *rows = (line.split(",") for line in lines)
    database.execute(f"CREATE TABLE visits ({','.join(header)})")
    database.executemany(f"INSERT INTO visits VALUES ({','.join('?' * len(header))})", rows)
    if "consent=no" in steps:
        database.execute(
            "DELETE FROM visits WHERE patient IN (SELECT patient FROM visits WHERE consent = 'no')"
        )
    passing_rows = database.execute(PASSING, parameters).fetchall()
    if "*" in steps:
        database.executemany("DELETE FROM visits WHERE row = ?", passing_rows)
        passing_rows += database.execute(PASSING, parameters | {"zip": 0}).fetchall()
    return {row for (row,) in passing_rows}


def test_targets_match_reference_solver():
    for question in generate_instances("anonymous-release"):
        (lines,) = extract_code_blocks(question)
        with closing(sqlite3.connect(":memory:")) as database:
            rows = find_published_rows(database, lines, question.question.split("```")[-1])
        assert rows == set(question.answer.split(", "))
