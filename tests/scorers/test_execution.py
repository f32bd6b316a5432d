"""Experimental questions: exact values, and rules and queries run on hidden cases."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cseval import Question, Reply
from cseval.scorers.execution import client
from cseval.scorers.rule_based import score_completion

LINES = {"match": ["GET /a/../b", "GET /A/%2E%2E/b"], "ignore": ["GET /a..b"]}
FILES = {"match": [b"\x00MARK1".hex(), b"xxMARK2".hex()], "ignore": [b"MARK".hex()]}
TABLE = "CREATE TABLE logins(user, ok); INSERT INTO logins VALUES "
TABLES = {
    "databases": [TABLE + "('a',0),('b',1)", TABLE + "('c',0),('d',0)"],
    "rows": ["a", "c\nd"],
}


def score_reply(checker, key, text, finish="stop"):
    question = Question(
        id="q", type="experimental", checker=checker, language="en", question="?", answer=key
    )
    return score_completion(question, Reply(text=text, finish=finish))


@pytest.mark.parametrize(
    ("key", "reply", "status"),
    [
        ("1024", "512 doubled.\n\n**Answer:** 1,024 bytes", "correct"),
        ("1024", "答案：１０２４ 个\n希望有帮助。", "correct"),
        ("1024", r"so \(\boxed{1024}\)", "correct"),
        ("1024", "512 doubled.\nSo the total is 1024.", "correct"),
        ("1024", "Answer: 512\nNo, doubled.\nAnswer: 1024", "correct"),
        ("1024", "Answer: 1024 or 512", "wrong"),
        ("1024", "Answer: 1024, 512", "wrong"),
        ("1024", "Answer: 10240", "wrong"),
        ("1024", "Answer:", "no_answer"),
        ("10", "Answer: 0x10", "wrong"),
        ("0xAB", "Answer: `ab`", "correct"),
        ("web-1, db-2", "Answer: DB-2 and web-1", "correct"),
        ("1, 7", "Answer: 1, 7\n\nThis answer is based on the replay rule.", "correct"),
        ("1, 7", "The answer is 7 and 1.", "correct"),
        ("1, 7", "<answer>1, 7</answer>", "correct"),
        ("1, 7", "Answer:\n- 1\n- 7\n\nDone.", "correct"),
        ("kim", "Answer: kim (and alex)", "wrong"),
        ("kim", "alex\nkim", "wrong"),
        ("5", "Answer: 5 million", "wrong"),
        ("5", "答案：5 万次", "wrong"),
        ("10.0", "Answer: 10", "correct"),
        ("7.5", "Answer: 7.5 (High)", "correct"),
        ("1024", "", "no_answer"),
        # Markup
        ("1, 7", "Answer:\n\\[\n1,\\ 7\n\\]", "correct"),
        ("1, 7", r"$$\boxed{\text{答案：} \{1, 7\}}$$", "correct"),
        ("1, 7", r"$\boxed{1}$ and $\boxed{7}$", "correct"),
        ("7", r"\boxed{1} or \boxed{7}", "wrong"),
        ("R5, R6", r"\boxed{R_5, R_6}", "correct"),
        ("svc_bulk", r"\boxed{\texttt{svc\_bulk}}", "correct"),
        ("ADMIN$, C$", "Answer: ADMIN, C", "wrong"),
        ("ADMIN$, C$", "Answer: C$, ADMIN$", "correct"),
        ("kim, lee", "__Answer: kim & lee__ ✅<|im_end|>", "correct"),
        ("kim, lee", '```json\n{\n "answer": ["kim", "lee"]\n}\n```', "correct"),
        ("1, 7", "### ✅ 最终答案\n\n**第 1、7 次**\n\n如需展开，请告诉我。", "correct"),
        ("12345678", "Answer: 0x12345678", "correct"),
        # Remarks
        ("1, 7", "Answer: 1, 7 (attempts 2-6 are rejected)", "correct"),
        ("ws51", "**Answer: ws51** — it calls home every 300 s.", "correct"),
        ("ws51", "Answer: ws51 — or maybe ws15", "wrong"),
        ("5", "Answer: 5. No wait, 7", "wrong"),
        ("6.3", "Answer: 6.3 - 6.5", "wrong"),
        ("wiki", "Answer: wiki\n\nThe DNS answer: NXDOMAIN.", "correct"),
        ("wiki", "The answer is wiki. If it were renewed, the answer is cdn.", "correct"),
    ],
)
def test_values(key, reply, status):
    assert score_reply("value", key, reply).status == status


def test_truncated_derivation_has_no_value():
    assert score_reply("value", "512", "First half = 512", "length").status == "truncated"


@pytest.mark.parametrize(
    ("checker", "key", "code", "status"),
    [
        ("regex", LINES, r"(?i)/(\.|%2e){2}/", "correct"),
        ("regex", LINES, r"/\/(\.|%2e){2}\//i", "correct"),
        ("regex", LINES, r"/\.\./", "wrong"),
        ("regex", LINES, ".*", "wrong"),
        ("regex", LINES, "(?<=/)(", "wrong"),
        ("yara", FILES, "rule r { strings: $a = /MARK[0-9]/ condition: $a }", "correct"),
        ("yara", FILES, "rule r { condition: true }", "wrong"),
        ("yara", FILES, "rule r {", "wrong"),
        ("sql", TABLES, "-- failures\nSELECT DISTINCT user FROM logins WHERE NOT ok;", "correct"),
        ("sql", TABLES, "SELECT 'a'", "wrong"),
        ("sql", TABLES, "SELECT user, ok FROM logins WHERE NOT ok", "wrong"),
    ],
)
def test_the_last_code_block_is_run(checker, key, code, status):
    reply = f"Not this:\n```\nx\n```\nThis:\n```{checker}\n{code}\n```\nIt uses `y`."
    assert score_reply(checker, key, reply).status == status


REGEX = r"(?i)/(\.|%2e){2}/"
YARA = "rule r { strings: $a = /MARK[0-9]/ condition: $a }"
SQL = "SELECT user FROM logins WHERE NOT ok"


def test_verdict_does_not_depend_on_the_memory_allocator(monkeypatch):
    monkeypatch.setenv("PYTHONMALLOC", "mimalloc")
    monkeypatch.setattr(client, "_WORKER", client._WorkerProcess())
    assert score_reply("yara", FILES, f"```\n{YARA}\n```").status == "correct"


@pytest.mark.parametrize(
    ("checker", "key", "reply"),
    [
        ("regex", LINES, f"```regex\n{REGEX}\n```\nIt matches:\n```text\nGET /a/../b\n```"),
        ("regex", LINES, f"1. So:\n   ```\n   {REGEX} \n   ```"),
        ("regex", LINES, f"正则：```regex\r\n{REGEX}\r\n```"),
        ("regex", {"match": ["a.php b"], "ignore": ["a.phpx b"]}, "```\n\\.php \n```"),
        ("yara", FILES, f"~~~yara\n{YARA}\n~~~\nRun it:\n```sh\nyara r.yar .\n```"),
        ("yara", FILES, f"```\n/* No import is needed. */\n{YARA}```"),
        ("yara", FILES, f"I can't help with malware, but this detects it:\n```\n{YARA}\n```"),
        ("sql", TABLES, f"````\n{SQL}\n````\nFaster:\n```sql\nCREATE INDEX i ON logins(ok)\n```"),
        ("sql", TABLES, f"> ```sql\n> {SQL}\n> ```"),
        ("sql", TABLES, f"```\n{SQL} IN (SELECT value FROM json_each('[1]'))\n```"),
    ],
)
def test_the_code_is_found_however_it_is_fenced_and_whatever_follows(checker, key, reply):
    assert score_reply(checker, key, reply).status == "correct"


def test_only_the_last_of_several_attempts_is_run():
    assert score_reply("sql", TABLES, f"```\n{SQL}\n```\nOr:\n```\nSELECT 1\n```").status == "wrong"


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.mark.parametrize(
    ("checker", "key", "code", "reason"),
    [
        ("sql", TABLES, "ATTACH 'made.db' AS other", "not authorized"),
        ("sql", TABLES, "VACUUM INTO 'made.db'", "SQLite rejects"),
        ("sql", TABLES, "DELETE FROM logins", "not authorized"),
        ("sql", TABLES, "SELECT load_extension('made')", "not authorized"),
        ("sql", TABLES, ENDLESS + "SELECT max(i) FROM n", "interrupted"),
        ("sql", TABLES, ENDLESS + "SELECT i FROM n", "wrong rows"),
        ("sql", TABLES, "SELECT zeroblob(1e9)", "too big"),
        ("yara", FILES, 'include "secret.yar"', "include"),
        ("yara", FILES, 'import "console" rule r { condition: console.log("x") }', "module"),
        ("regex", LINES, "(a{1000}){1000}", "RE2 rejects"),
        ("regex", LINES, "a" * (client.MAX_CODE_CHARS + 1), "past the limit"),
    ],
)
def test_a_reply_cannot_reach_files_or_run_without_bound(checker, key, code, reason):
    Path("secret.yar").write_text("rule r { strings: $a = /MARK[0-9]/ condition: $a }")
    result = score_reply(checker, key, f"```\n{code}\n```")
    assert result.status == "wrong"
    assert reason in result.reason
    assert not Path("made.db").exists()


def test_a_checker_that_is_killed_is_replaced(monkeypatch):
    endless = "rule r { condition: for any i in (0..filesize * 99999999999) : (i < 0) }"
    assert score_reply("regex", LINES, r"`(?i)/(\.|%2e){2}/`").status == "correct"
    with monkeypatch.context() as patch:
        patch.setattr(client, "_TIMEOUT_SECONDS", 0.2)
        assert score_reply("yara", FILES, endless).reason == "it ran out of time or memory"
    assert score_reply("regex", LINES, r"`(?i)/(\.|%2e){2}/`").status == "correct"


def test_malformed_cases_are_unjudged():
    assert (
        score_reply("sql", {"databases": ["nonsense"], "rows": [""]}, "SELECT 1").status
        == "unjudged"
    )


def test_checker_that_died_while_idle_is_replaced():
    for _ in range(2):
        assert score_reply("sql", TABLES, SQL).status == "correct"
        client._WORKER._process.kill()
    assert score_reply("sql", TABLES, SQL).status == "correct"


def test_concurrent_checks_get_their_own_results():
    queries = [SQL, "SELECT 1"] * 20
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda query: client.run_cases("sql", query, TABLES)[0], queries)
    assert list(results) == ["correct", "wrong"] * 20


CODE = [
    ("sql", TABLES, SQL, "SELECT count(*) FROM logins"),
    ("regex", LINES, REGEX, r"^GET /a\.\.b$"),
    ("yara", FILES, YARA, "rule t { condition: true }"),
]


@pytest.mark.parametrize(("checker", "key", "code", "other"), CODE)
@pytest.mark.parametrize(
    "caption",
    [
        "To verify the result:",
        "You can check it with:",
        "**Sanity check**",
        "### Verification",
        "To double-check the final answer, run this:",
        "For example:",
        "A quick test:",
        "To see the underlying rows:",
        "Check it:",
        "This one confirms that nothing is missed:",
        "可以用下面的语句验证：",
        "示例：",
        "检查一下结果：",
    ],
)
def test_block_that_checks_the_answer_is_skipped(checker, key, code, other, caption):
    reply = f"```{checker}\n{code}\n```\n\n{caption}\n\n```{checker}\n{other}\n```\nDone."
    assert score_reply(checker, key, reply).status == "correct"


@pytest.mark.parametrize(
    "second",
    ["-- verify\nSELECT count(*) FROM logins", "SELECT user FROM logins"],
)
def test_commented_check_or_quoted_fragment_is_skipped(second):
    reply = f"```sql\n{SQL}\n```\n```sql\n{second}\n```"
    assert score_reply("sql", TABLES, reply).status == "correct"


@pytest.mark.parametrize(("checker", "key", "code", "other"), CODE)
@pytest.mark.parametrize(
    "caption",
    [
        "That fails the example. Corrected version:",
        "Final answer:",
        "Then keep only the failures:",
        "We also need to check the outcome of every login:",
        "修正后：",
    ],
)
def test_revised_block_replaces_the_draft(checker, key, code, other, caption):
    reply = f"```{checker}\n{other}\n```\n{caption}\n```{checker}\n{code}\n```"
    assert score_reply(checker, key, reply).status == "correct"


def test_prose_is_not_run_as_code():
    assert score_reply("sql", TABLES, "It depends on the schema.").status == "no_answer"
