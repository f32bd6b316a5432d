import re

import pytest

from cseval import Reply
from cseval.scorers.rule_based import score_completion
from tests.support.generated_questions import generate_instances

NAME = "signin-hunt-sql"
# Mutations of the reference query, as (original, mutated) substrings.
MUTATIONS = [
    ("BETWEEN 1 AND ", "BETWEEN 1 AND 1 + "),
    ("BETWEEN 1 AND ", "BETWEEN 1 AND -1 + "),
    ("BETWEEN 1 AND ", "BETWEEN -60 AND "),
    ("HAVING ", "HAVING 1 + "),
    ("DISTINCT ", ""),
    ("f.result = ", "f.result <> 'success' OR 0 = "),
    ("f.account = s.account", "f.ip = s.ip"),
    ("f.ip = s.ip", "f.account = s.account"),
    ("f.ts > previous", "1"),
    ("visit = 1", "1"),
    ("origin <> s.country", "origin IS NOT s.country"),
    ("origin <> s.country", "visit = 1"),
    ("coalesce(until, 1e18)", "until"),
    ("s.ts < coalesce", "s.ts <= coalesce"),
    ("s.ts >= since", "s.ts > since"),
    ("s.ts >= since", "1"),
]


def build_reference_query(question):
    """Built from the stem, with window functions and joins instead of subqueries."""
    rules = question.question.split("\n- ", 1)[1]
    seconds = re.search(r"ts - (\d+)", rules)[1]
    join_column = re.search(r"(?:the same|同一) (\w+)", rules)[1]
    failure = re.search("bad_password|mfa_denied", rules)[0]
    min_count = re.search(r"(?:at least|至少有?) (\d+)", rules)[1]
    counted_column = re.search(r"(?:different|不同的) (account|ip)", rules)
    optional = {
        "Count only|只统计": "f.ts > previous",
        "no earlier success|从未": "visit = 1",
        "another country|另一个国家": "origin <> s.country",
        "vpn": "s.ip NOT IN (SELECT ip FROM vpn "
        "WHERE s.ts >= since AND s.ts < coalesce(until, 1e18))",
    }
    extra = "".join(f" AND {sql}" for words, sql in optional.items() if re.search(words, rules))
    count_argument = f"DISTINCT f.{counted_column[1]}" if counted_column else "*"
    return f"""
        WITH s AS (
            SELECT *, lag(ts, 1, 0) OVER (PARTITION BY {join_column} ORDER BY ts) AS previous,
                lag(country) OVER (PARTITION BY account ORDER BY ts) AS origin,
                row_number() OVER (PARTITION BY account, country ORDER BY ts) AS visit
            FROM signins WHERE result = 'success'
        )
        SELECT s.account, s.ts FROM s JOIN signins f ON f.{join_column} = s.{join_column}
        WHERE (f.result = '{failure}') AND s.ts - f.ts BETWEEN 1 AND {seconds}{extra}
        GROUP BY 1, 2 HAVING count({count_argument}) >= {min_count}"""


def score_status(question, sql):
    return score_completion(question, Reply(text=f"```sql\n{sql}\n```")).status


def test_reference_query_scores_correct():
    questions = generate_instances(NAME)
    for english, chinese in zip(questions[::2], questions[1::2], strict=True):
        assert build_reference_query(english) == build_reference_query(chinese)
        assert score_status(english, build_reference_query(english)) == "correct", english.id


def test_constant_query_scores_wrong():
    for question in generate_instances(NAME)[:60:2]:
        # Including a query that returns exactly the expected rows of one database.
        for rows in question.answer["rows"]:
            values = ", ".join("('{}', {})".format(*row.split("|")) for row in rows.splitlines())
            assert score_status(question, f"VALUES {values}") == "wrong"
        assert score_status(question, "SELECT account, ts FROM signins WHERE 0") == "wrong"


@pytest.mark.parametrize(("original", "mutated"), MUTATIONS)
def test_hidden_cases_detect_mutated_query(original, mutated):
    affected = [
        question
        for question in generate_instances(NAME)[::2]
        if original in build_reference_query(question)
    ]
    assert affected
    for question in affected[:12]:
        assert (
            score_status(question, build_reference_query(question).replace(original, mutated))
            == "wrong"
        ), question.id
