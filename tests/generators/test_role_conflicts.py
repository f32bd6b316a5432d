import re
import sqlite3
from contextlib import closing

from tests.support.generated_questions import extract_code_blocks, generate_instances

CONFLICTS = """
WITH RECURSIVE becomes(user, role) AS (
    SELECT member, member FROM members
    UNION SELECT user, m.role FROM becomes b JOIN members m ON m.member = b.role AND can_set AND ?
), uses(user, role) AS (
    SELECT * FROM becomes
    UNION SELECT user, m.role FROM uses u JOIN members m ON m.member = u.role AND inherits
)
SELECT user FROM uses JOIN writers USING (role) GROUP BY user HAVING count(DISTINCT relation) = 2
"""


def apply_statement(db, line):
    match line.rstrip(";").split():
        case ["GRANT", "INSERT", "ON", table, "TO", role]:
            db.execute("INSERT INTO writers VALUES (?, ?)", [table, role])
        case ["GRANT", role, "TO", member, *_]:
            row = [role, member, "INHERIT FALSE" not in line, "SET FALSE" not in line]
            db.execute("INSERT INTO members VALUES (?, ?, ?, ?)", row)
        case ["REVOKE", "INHERIT", "OPTION", "FOR", role, "FROM", member]:
            db.execute(
                "UPDATE members SET inherits = 0 WHERE (role, member) = (?, ?)", [role, member]
            )
        case ["REVOKE", role, "FROM", member]:
            db.execute("DELETE FROM members WHERE (role, member) = (?, ?)", [role, member])
        case _:
            assert line.startswith("GRANT SELECT ON")


def test_targets_match_reference_solver():
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE members (role, member, inherits, can_set, UNIQUE (role, member))")
        db.execute("CREATE TABLE writers (relation, role)")
        for question in generate_instances("role-conflicts"):
            (lines,) = extract_code_blocks(question)
            for line in lines:
                apply_statement(db, line)
            switching = not re.search("Nobody uses|无人使用", question.question)
            violators = {user for (user,) in db.execute(CONFLICTS, [switching])}
            users = re.search(r"\w+(?:, \w+)+(?= break| 中谁)", question.question, re.A)[0]
            assert (
                ", ".join(user for user in users.split(", ") if user in violators)
                == question.answer
            )
            db.rollback()
