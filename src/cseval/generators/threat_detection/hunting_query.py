"""Write a SQL query that hunts for sweeps, bulk uploads or beacons in a connection table."""

from itertools import accumulate
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_bullets, format_code_block
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator, SqlQuery

_TABLES = [
    "CREATE TABLE conn(ts INT, src TEXT, dst TEXT, port INT, state TEXT, bytes INT);",
    "CREATE TABLE assets(ip TEXT, role TEXT);",
    "CREATE TABLE baseline(src TEXT, dst TEXT);",
]
# 100.64.0.0/10 is external here, and catches a test for the prefix "10" without its dot.
_NETWORKS = {True: ["10.20.0.", "10.200.7."], False: ["198.51.100.", "100.64.3.", "192.0.2."]}

# One host's connections: seconds from its first, which of its peers, and bytes sent.
Trace = list[tuple[int, int, int]]
Row = tuple[int, str, str, int, str, int]


class Hunt(NamedTuple):
    description: BilingualText
    # Reads `c`, the connections that count.
    select: str
    internal: bool
    states: list[str]
    role: str
    # hits[0] is exactly at the threshold: without its last connection it does not match.
    hits: list[Trace]
    misses: list[Trace]


def _build_window_clause(window: int) -> tuple[BilingualText, str]:
    """The description and SQL clause of a sliding window, both empty if `window` is 0."""
    if not window:
        return BilingualText("", ""), ""
    description = BilingualText(
        f" within one {window} s window (last ts minus first is at most {window})",
        f"在某个 {window} 秒的时间窗内（首尾 ts 之差不超过 {window}）",
    )
    return description, f" AND b.ts BETWEEN a.ts AND a.ts + {window}"


def _build_window_variants(hit: Trace, window: int) -> tuple[list[Trace], list[Trace]]:
    """`hit` with and without earlier noise, and a miss that exceeds `window` by 1 s."""
    time, peer, size = hit[-1]
    early, slow = [(-9000, 9, 70), (-8000, 0, 70), *hit], [*hit[:-1], (time + 1, peer, size)]
    return [hit, early], [slow] if window else []


def _sample_sweep_hunt(rng: Random, window: int) -> Hunt:
    count = rng.randrange(3, 7)
    hit = [((window or 7000) * peer // (count - 1), peer, 0) for peer in range(count)]
    hits, misses = _build_window_variants(hit, window)
    words, clause = _build_window_clause(window)
    return Hunt(
        BilingualText(
            f"sweep the network: they try at least {count} different destinations{words.en}",
            f"横向扫描的主机：{words.zh}尝试连接至少 {count} 个不同的目的地址",
        ),
        "SELECT DISTINCT src FROM c a WHERE (SELECT COUNT(DISTINCT b.dst) FROM c b "
        f"WHERE b.src = a.src{clause}) >= {count}",
        True,
        ["REJ", "S0"],
        "scanner",
        hits,
        [*misses, [(time, max(peer, 1), 0) for time, peer, _ in hit]],
    )


def _sample_upload_hunt(rng: Random, window: int) -> Hunt:
    part = rng.randrange(2, 30) * 100_000
    span = window or 7000
    hit = [(0, 0, part), (span // 3, 0, part), (span, 0, 2 * part)]
    hits, misses = _build_window_variants(hit, window)
    words, clause = _build_window_clause(window)
    return Hunt(
        BilingualText(
            f"exfiltrate data: they send at least {4 * part} bytes in all to a single "
            f"destination{words.en}",
            f"外传数据的主机：{words.zh}向同一目的地址累计发送至少 {4 * part} 字节",
        ),
        "SELECT DISTINCT src FROM c a WHERE (SELECT SUM(b.bytes) FROM c b "
        f"WHERE b.src = a.src AND b.dst = a.dst{clause}) >= {4 * part}",
        False,
        ["SF", "RSTO"],
        "backup",
        [*hits, [(0, 0, 5 * part)]],
        [*misses, [*hit[:2], (span, 0, 2 * part - 1)], [*hit[:2], (span, 1, 2 * part)]],
    )


def _sample_beacon_hunt(rng: Random, window: int) -> Hunt:
    count, jitter, period = rng.randrange(4, 7), rng.randrange(3, 10), window or 300

    def build_trace(length: int, delay: int) -> Trace:
        gaps = [period, period + delay] + [period + 1] * (length - 3)
        return [(time, 0, 310) for time in accumulate(gaps, initial=0)]

    hit = build_trace(count, jitter)
    return Hunt(
        BilingualText(
            f"beacon: they connect at least {count} times to a single destination, and over all "
            "their counted connections to it the longest and shortest gaps between successive ones "
            f"differ by at most {jitter} s",
            f"存在 C2 心跳的主机：连接同一目的地址至少 {count} 次，且在计入统计的这些连接中，"
            f"相邻连接的最长与最短间隔相差不超过 {jitter} 秒",
        ),
        "SELECT DISTINCT src FROM (SELECT src, dst, ts - LAG(ts) OVER (PARTITION BY src, dst "
        f"ORDER BY ts) AS gap FROM c) GROUP BY src, dst HAVING COUNT(*) >= {count} "
        f"AND MAX(gap) - MIN(gap) <= {jitter}",
        False,
        ["SF", "RSTO"],
        "monitor",
        [hit, [(17, 1, 900), *build_trace(count + 1, 0)]],
        [
            build_trace(count, jitter + 1),
            build_trace(count - 1, 0),
            [(t, t == 0, n) for t, _, n in hit],
        ],
    )


def _build_rows(rng: Random, hunt: Hunt, ports: list[int], host: str, trace: Trace) -> list[Row]:
    start, network = rng.randrange(10_000, 80_000), rng.choice(_NETWORKS[hunt.internal])
    return [
        (start + time, host, f"{network}{10 + peer}", ports[n % 2], hunt.states[n // 2 % 2], size)
        for n, (time, peer, size) in enumerate(trace)
    ]


def _build_database(
    rng: Random, hunt: Hunt, ports: list[int], tables: int
) -> tuple[str, list[tuple[str]]]:
    """Each host is a positive or negative test case for one rule of the stem."""
    hosts = iter(f"10.{1 + n // 250}.0.{1 + n % 250}" for n in rng.sample(range(2000), 20))
    rows: list[Row] = []
    expected = []

    def add_host(trace: Trace, is_hit: bool) -> Row:
        rows.extend(_build_rows(rng, hunt, ports, host := next(hosts), trace))
        if is_hit:
            expected.append((host,))
        return rows[-1]

    for trace in hunt.hits + hunt.misses:
        add_host(trace, trace in hunt.hits)
    minimal_hit = hunt.hits[0]
    time, host, peer, port, state, size = add_host(minimal_hit, False)
    rows[-1] = time, host, peer, 8080, state, size
    time, host, peer, port, state, size = add_host(minimal_hit, True)
    rows.append((time - 11, host, peer, 53, state, size))
    for network in _NETWORKS[not hunt.internal][:2]:
        add_host(minimal_hit, False)
        rows[-len(minimal_hit) :] = [
            (*r[:2], network + r[2][-2:], *r[3:]) for r in rows[-len(minimal_hit) :]
        ]
    inserts = {}
    if tables > 1:
        time, host, peer, port, _, size = add_host(minimal_hit, False)
        rows[-1] = time, host, peer, port, "SF" if hunt.internal else "RSTR", size
        roles = [(False, f"'{hunt.role}'"), (True, "NULL"), (True, "'desktop'")]
        inserts["assets"] = [
            f"('{add_host(minimal_hit, is_hit)[1]}',{role})" for is_hit, role in roles
        ]
    if tables > 2:
        known, other = add_host(minimal_hit, False), add_host(minimal_hit, True)
        pairs = [known[1:3], (other[1], "10.9.9.9"), ("10.9.9.9", other[2])]
        inserts["baseline"] = list(map(str, pairs))
    # Not in time order, so that a query must sort.
    inserts["conn"] = list(map(str, rows[1::2] + rows[::2]))
    script = [f"INSERT INTO {name} VALUES {','.join(values)};" for name, values in inserts.items()]
    return "\n".join(_TABLES[:tables] + script), expected


def _build_filters(hunt: Hunt, ports: list[int]) -> list[tuple[BilingualText, str]]:
    """Connection filters as (description, SQL). Lower difficulties use a prefix."""
    (low, high), (one, two) = sorted(ports), hunt.states
    side = BilingualText("inside", "属于") if hunt.internal else BilingualText("outside", "不属于")
    descriptions = [
        BilingualText(f"dst is {side.en} 10.0.0.0/8", f"dst {side.zh} 10.0.0.0/8"),
        BilingualText(f"port is {low} or {high}", f"port 为 {low} 或 {high}"),
        BilingualText(f"state is '{one}' or '{two}'", f"state 为 '{one}' 或 '{two}'"),
        BilingualText(
            f"assets does not give src the role '{hunt.role}' (hosts may be unlisted, roles NULL)",
            f"src 在 assets 中的角色不是 '{hunt.role}'（未登记或角色为 NULL 的也计入）",
        ),
        BilingualText("the pair (src, dst) is not in baseline", "(src, dst) 组合不在 baseline 中"),
    ]
    clauses = [
        f"dst {'NOT ' * (not hunt.internal)}LIKE '10.%'",
        f"port IN ({low}, {high})",
        f"state IN ('{one}', '{two}')",
        f"src NOT IN (SELECT ip FROM assets WHERE role = '{hunt.role}')",
        "(src, dst) NOT IN (SELECT src, dst FROM baseline)",
    ]
    return list(zip(descriptions, clauses, strict=True))


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    tables, filtered = {"easy": (1, 2), "medium": (2, 4), "hard": (3, 5)}[difficulty]
    window = rng.choice([60, 120, 300, 600]) if difficulty == "hard" else 0
    hunt = rng.choice([_sample_sweep_hunt, _sample_upload_hunt, _sample_beacon_hunt][: tables + 1])(
        rng, window
    )
    ports = rng.sample([22, 135, 445, 3389, 5985] if hunt.internal else [21, 80, 443, 8443], 2)
    descriptions, clauses = zip(*_build_filters(hunt, ports)[:filtered], strict=True)
    where, rules = " AND ".join(clauses), format_bullets(descriptions)
    solution = f"WITH c AS (SELECT * FROM conn WHERE {where}) {hunt.select}"
    host = f"10.0.0.{rng.randrange(2, 99)}"
    example = _build_rows(rng, hunt, ports, host, hunt.hits[0])
    schema = format_code_block(_TABLES[:tables])
    sample = format_code_block(",".join(map(str, row)) for row in example)
    return GeneratedQuestion(
        BilingualText(
            f"A connection log is in SQLite, with ts in seconds and bytes as sent by src.{schema}"
            "Write a hunting query that returns one column, src, "
            f"for hosts that {hunt.description.en}"
            f". Count only connections where:{rules.en}These rows alone would give {host}:{sample}",
            f"连接日志存于 SQLite，ts 单位为秒，bytes 为 src 的发送量。{schema}"
            f"请编写威胁狩猎查询，只返回 src 一列，找出{hunt.description.zh}。"
            f"只统计满足以下全部条件的连接：{rules.zh}若只有以下记录，应返回 {host}：{sample}",
        ),
        SqlQuery(solution, dict(_build_database(rng, hunt, ports, tables) for _ in range(2))),
        BilingualText(
            f"Filter first, as `c`, so that other traffic cannot sway the measure: `{where}`. "
            f"Then test each source: `{hunt.select}`.",
            f"先筛选出 `c`，以免其他流量干扰统计：`{where}`。再逐个检验源地址：`{hunt.select}`。",
        ),
    )


HUNTING_QUERY = Generator(
    name="hunting-query",
    version=1,
    subcategory="network-behavior",
    level="application",
    skill="reasoning",
    scenario="traffic-analysis",
    topic="Threat hunting in SQL",
    source="MITRE ATT&CK T1046, T1048 and T1071; Zeek conn.log connection states",
    generate_question=_generate_question,
)
