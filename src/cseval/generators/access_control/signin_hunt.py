"""Write a SQL query that hunts for account takeover in sign-in events."""

from random import Random

from cseval.core.question import Difficulty
from cseval.generators.access_control._signin_cases import Case, Hunt, create_case
from cseval.generators.bilingual_text import format_bullets, format_code_block, join_sentences
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator, SqlQuery

_SIGNINS = "CREATE TABLE signins (ts INTEGER, account TEXT, ip TEXT, country TEXT, result TEXT);"
_VPN = "CREATE TABLE vpn (ip TEXT, since INTEGER, until INTEGER);"
# The failure to look for, the column it shares with the sign-in, and the column to count.
_ATTACKS = {
    BilingualText("password guessing", "密码猜测"): ("bad_password", "account", "ts"),
    BilingualText("MFA fatigue", "MFA 疲劳攻击"): ("mfa_denied", "account", "ts"),
    BilingualText("password spraying", "密码喷洒"): ("bad_password", "ip", "account"),
    BilingualText("distributed password guessing", "分布式密码猜测"): (
        "bad_password",
        "account",
        "ip",
    ),
}
_EARLIER = "FROM signins p WHERE p.result = 'success' AND p.ts < s.ts"
# For each optional condition: its description, SQL clause and explanation.
_CONDITIONS = {
    "vpn": (
        BilingualText(
            "No vpn row covers its ip at that time (since is included, until is not, and a NULL "
            "until means no end).",
            "当时其 ip 不在任何 vpn 记录的有效期内（含 since，不含 until，NULL 表示无限期）。",
        ),
        "NOT EXISTS (SELECT 1 FROM vpn v WHERE v.ip = s.ip AND v.since <= s.ts "
        "AND (v.until IS NULL OR s.ts < v.until))",
        BilingualText("Test until for NULL separately.", "until 为 NULL 须单独判断。"),
    ),
    "new": (
        BilingualText(
            "The account has no earlier success from that country.",
            "该账户此前从未在该国家登录成功。",
        ),
        f"NOT EXISTS (SELECT 1 {_EARLIER} AND p.account = s.account AND p.country = s.country)",
        BilingualText(
            "Only earlier successes make a country known.", "只有更早的成功登录才算来过该国。"
        ),
    ),
    "moved": (
        BilingualText(
            "The account has an earlier success, and the latest such one is from another country.",
            "该账户此前有成功登录，且其中最近一次来自另一个国家。",
        ),
        f"s.country <> (SELECT p.country {_EARLIER} AND p.account = s.account "
        "ORDER BY p.ts DESC LIMIT 1)",
        BilingualText(
            "Compare countries with the last success only.", "国家只与上一次成功登录比较。"
        ),
    ),
}


def _sample_conditions(rng: Random, difficulty: Difficulty) -> list[str]:
    available = ["unbroken", rng.choice(["new", "moved"]), "vpn"]
    return rng.sample(available, {"easy": 0, "medium": 1, "hard": 3}[difficulty])


def _build_failure_condition(hunt: Hunt) -> tuple[BilingualText, str, BilingualText]:
    """The condition on the failures that precede a sign-in."""
    failure, join_column, counted_column, min_count, seconds, conditions = hunt
    english = (
        f"In the {seconds} s before it (ts - {seconds} <= t < ts), the same {join_column} has "
    )
    chinese = (
        f"此前 {seconds} 秒内（ts - {seconds} <= t < ts），同一 {join_column} 的 {failure} 事件"
    )
    if counted_column == "ts":
        english += f"at least {min_count} {failure} events."
        chinese += f"至少有 {min_count} 条。"
    else:
        english += f"{failure} events with at least {min_count} different {counted_column} values."
        chinese += f"涉及至少 {min_count} 个不同的 {counted_column}。"
    count = "count(*)" if counted_column == "ts" else f"count(DISTINCT f.{counted_column})"
    sql = (
        f"{min_count} <= (SELECT {count} FROM signins f WHERE f.{join_column} = s.{join_column} "
        f"AND f.result = '{failure}' AND f.ts >= s.ts - {seconds} AND f.ts < s.ts"
    )
    explanation = BilingualText(
        f"For each success, take {count} over the {failure} rows f of its {join_column} in the "
        "window.",
        f"对每次成功登录，取窗口内同一 {join_column} 的 {failure} 记录 f，求 {count}。",
    )
    if "unbroken" in conditions:
        english += f" Count only those after that {join_column}'s previous success, if it has one."
        chinese += f"若该 {join_column} 此前有成功登录，只统计最近那次之后的事件。"
        sql += (
            f" AND NOT EXISTS (SELECT 1 {_EARLIER} "
            f"AND p.{join_column} = s.{join_column} AND p.ts > f.ts)"
        )
        explanation = BilingualText(
            f"{explanation.en} Drop a failure if another success lies between.",
            f"{explanation.zh}中间隔着另一次成功登录的失败不计。",
        )
    return BilingualText(english, chinese), f"{sql})", explanation


def _build_sql_script(cases: list[Case], with_vpn: bool) -> str:
    # Sorted by result, so that insertion order is independent of time.
    rows = sorted((row for case in cases for row in case.rows), key=lambda row: row.result)
    script = f"{_SIGNINS}\nINSERT INTO signins VALUES {','.join(repr(row[:]) for row in rows)};"
    vpn_rows = [repr(case.vpn).replace("None", "NULL") for case in cases if case.vpn]
    inserts = "".join(f"INSERT INTO vpn VALUES {vpn_row};" for vpn_row in vpn_rows)
    return f"{script}\n{_VPN}{inserts}" if with_vpn else script


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    attack, pattern = rng.choice(list(_ATTACKS.items()))
    hunt = Hunt(
        *pattern, rng.randint(3, 5), 10 * rng.randint(12, 360), _sample_conditions(rng, difficulty)
    )
    with_vpn, now = "vpn" in hunt.conditions, rng.randrange(1_800_000_000, 1_900_000_000)
    # The cases overlap in time, so a query has to match on the right column.
    variants = hunt.list_variants()
    rng.shuffle(variants)
    databases = {}
    for database_index, subset in enumerate((variants[::2], variants[1::2])):
        cases = [
            create_case(rng, hunt, variant, 50 * database_index + number, now + rng.randrange(60))
            for number, variant in enumerate(["plain", *subset], 1)
        ]
        databases[_build_sql_script(cases, with_vpn)] = [
            hit for case in cases for hit in case.find_matches(hunt)
        ]

    optional = [_CONDITIONS[condition] for condition in hunt.conditions if condition in _CONDITIONS]
    descriptions, clauses, explanations = zip(
        _build_failure_condition(hunt), *optional, strict=True
    )
    rules = format_bullets(descriptions)
    example = (now - 86_400, f"u{rng.randrange(100)}", "192.0.2.7", "DE", hunt.failure)
    schema = format_code_block([_SIGNINS, f"-- e.g. {example}", *[_VPN] * with_vpn])
    return GeneratedQuestion(
        BilingualText(
            f"Hunt for {attack.en} that led to a sign-in.{schema}"
            "ts is Unix seconds, and result is success, bad_password or mfa_denied. signins is "
            "unordered and has no NULLs, and no account has two events in one second. Return the "
            "columns account and ts, in that order, for each success that meets all of this:"
            + rules.en,
            f"请排查已得手的{' ' * attack.zh[0].isascii()}{attack.zh}。{schema}"
            "ts 为 Unix 秒数，result 为 success、bad_password 或 mfa_denied。signins 无序、"
            "不含 NULL，同一账户每秒至多一条事件。对满足以下全部条件的每次成功登录，"
            "依次返回 account 和 ts 两列：" + rules.zh,
        ),
        SqlQuery(
            "\nAND ".join(["SELECT account, ts FROM signins s WHERE result = 'success'", *clauses]),
            databases,
        ),
        join_sentences(explanations),
    )


SIGNIN_HUNT = Generator(
    name="signin-hunt-sql",
    version=1,
    subcategory="user-behavior",
    level="application",
    skill="code-analysis",
    scenario="log-analysis",
    topic="Hunting for account takeover with SQL",
    source="MITRE ATT&CK T1110, Brute Force; T1621, Multi-Factor Authentication Request Generation",
    generate_question=_generate_question,
)
