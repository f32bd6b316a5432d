import json
import re
import sqlite3
from contextlib import closing

from packaging.version import Version

from tests.support.generated_questions import extract_code_blocks, generate_instances

REACH = """
WITH RECURSIVE exposed(name) AS (
    SELECT used FROM ships WHERE affected(used)
    UNION SELECT user FROM ships JOIN exposed ON used = name WHERE NOT cleared(user)
) SELECT name FROM exposed
"""


def is_affected(node, events):
    """The evaluation algorithm of the OSV schema."""
    version, vulnerable = node.partition("-")[2], False
    for event in events if version else ():
        ((kind, bound),) = event.items()
        if Version(version) > Version(bound) or (version == bound and kind != "last_affected"):
            vulnerable = kind == "introduced"
    return vulnerable


def test_targets_match_reference_solver():
    for question in generate_instances("sbom-exposure"):
        relations, (advisory,), *vex = extract_code_blocks(question)
        events = json.loads(advisory)["events"]
        status = dict(line.split()[1:] for block in vex for line in sorted(block))
        ships = [
            (right, left) if relation.endswith("_OF") else (left, right)
            for left, relation, right in map(str.split, relations)
            if not relation.startswith(("DEV_", "TEST_", "BUILD_"))
        ]
        with closing(sqlite3.connect(":memory:")) as database:
            database.create_function("affected", 1, lambda node: is_affected(node, events))
            database.create_function("cleared", 1, lambda node: status.get(node) == "not_affected")
            database.execute("CREATE TABLE ships(user, used)")
            database.executemany("INSERT INTO ships VALUES (?, ?)", ships)
            exposed = {name for (name,) in database.execute(REACH)}
        services = re.search(r"(?:services \(|服务 )([a-z, ]+[a-z])", question.question)[1]
        assert exposed & set(services.split(", ")) == set(question.answer.split(","))
