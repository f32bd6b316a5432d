"""Find the one beaconing host in a connection log with periodic benign traffic."""

from itertools import accumulate, pairwise
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_bullets, format_code_block, join_sentences
from cseval.generators.types import BilingualText, ExactValue, GeneratedQuestion, Generator

_WORDS = (
    "atlas birch cloud delta echo forge grid harbor iris jade kite lake metro nova orbit pixel "
    "quest river solar tide union vista wave zone"
)
_DOMAINS = [f"{word}.example" for word in _WORDS.split()]
_LABELS = ["api", "cdn", "img", "www", "app"]
_SECONDS = 3600
_RETRY = 5
# The decoy kinds, each of which violates one rule, and the log's line count.
_PLANS = {
    "easy": (["approved", "few", "drift"], 32),
    "medium": (["approved", "few", "drift", "drift", "sizes", "popular"], 76),
    "hard": (["approved", *["few", "sizes", "popular", "stray"] * 2, *["drift"] * 5], 220),
}

# Seconds, host, server name, bytes sent.
Row = tuple[int, str, str, int]


class Limits(NamedTuple):
    connections: int
    jitter: int
    spread: int


def _sample_with_range(rng: Random, low: int, width: int, count: int) -> list[int]:
    """Values whose largest and smallest are exactly `width` apart."""
    values = [low, low + width, *rng.choices(range(low, low + width + 1), k=count - 2)]
    rng.shuffle(values)
    return values


def _sample_series(
    rng: Random, kind: str, host: str, domain: str, limits: Limits, is_hard: bool
) -> tuple[list[Row], BilingualText]:
    """One host's connections to one domain, and the explanation of their verdict."""
    count = limits.connections + (-1 if kind == "few" else rng.randrange(3))
    jitter = limits.jitter + rng.randrange(*((2, 14) if kind == "drift" else (-6, 1)))
    spread = limits.spread + rng.randrange(*((5, 40) if kind == "sizes" else (-20, 1)))
    gaps = _sample_with_range(rng, rng.randrange(90, 380), jitter, count - 1)
    times = list(accumulate(gaps, initial=rng.randrange(_SECONDS - sum(gaps) - _RETRY)))
    sizes = _sample_with_range(rng, rng.randrange(120, 850), spread, count)
    labels = [""] * count
    if is_hard:
        labels = [f"{label}." for label in rng.choices(_LABELS[: rng.choice([1, 5])], k=count)]
    rows = [(t, host, label + domain, n) for t, label, n in zip(times, labels, sizes, strict=True)]
    if is_hard:
        retried = rng.sample(rows, rng.randrange(1, 4))
        rows += [(t + rng.randint(1, _RETRY), host, name, n // 3) for t, _, name, n in retried]
    if kind == "stray":
        times.append(rng.choice(times[:-1]) + rng.randrange(15, 70))
        rows.append((times[-1], host, f"dl.{domain}", rng.choice(sizes)))
        gaps = [later - earlier for earlier, later in pairwise(sorted(times))]

    pair_label = f"{host} → {domain}"
    timing = f"{min(gaps)}–{max(gaps)}"
    english, chinese = {
        "beacon": (
            f"{count} connections with gaps of {timing} s, and it meets every rule",
            f"{count} 次连接，间隔 {timing} 秒，满足全部条件",
        ),
        "approved": ("an approved domain", "域名已获批准"),
        "few": (f"only {count} connections count", f"有效连接只有 {count} 次"),
        "sizes": (f"sizes differ by {spread}", f"字节数相差 {spread}"),
        "popular": ("3 hosts contact the domain", "有 3 台主机访问该域名"),
    }.get(kind, (f"gaps of {timing} s", f"间隔为 {timing} 秒"))
    return rows, BilingualText(f"{pair_label}: {english}.", f"{pair_label}：{chinese}。")


def _describe_rules(
    difficulty: Difficulty, limits: Limits, approved: list[str]
) -> list[BilingualText]:
    count, jitter, spread = limits
    rules = [
        BilingualText(f"there are at least {count} connections", f"连接不少于 {count} 次"),
        BilingualText(
            f"the longest and shortest gaps between successive ones differ by at most {jitter} s",
            f"相邻连接的最长间隔与最短间隔相差不超过 {jitter} 秒",
        ),
        BilingualText(
            f"the domain is not an approved one ({', '.join(approved)})",
            f"域名不在批准名单（{'、'.join(approved)}）中",
        ),
    ]
    if difficulty != "easy":
        rules += [
            BilingualText(
                f"the largest and smallest sizes differ by at most {spread} bytes",
                f"发送量的最大值与最小值相差不超过 {spread} 字节",
            ),
            BilingualText(
                "at most 2 hosts in the whole log contact the domain",
                "整份日志中访问该域名的主机不超过 2 台",
            ),
        ]
    return rules


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    decoys, size = _PLANS[difficulty]
    is_hard = difficulty == "hard"
    kinds = ["beacon", *decoys]
    limits = Limits(rng.randrange(5, 7) + is_hard, rng.choice([10, 15, 20]), rng.choice([30, 50]))
    hosts = [f"ws{number}" for number in rng.sample(range(10, 100), len(kinds) + 2)]
    domains = rng.sample(_DOMAINS, len(_DOMAINS))
    background_domains = domains[len(kinds) :]
    approved = sorted([domains[kinds.index("approved")], background_domains[0]])

    def sample_connection(host: str, domain: str) -> Row:
        name = f"{rng.choice(_LABELS)}.{domain}" if is_hard else domain
        return rng.randrange(_SECONDS), host, name, rng.randrange(100, 999)

    rows, reasons = [], []
    for kind, host, domain in zip(kinds, hosts, domains, strict=False):
        series, reason = _sample_series(rng, kind, host, domain, limits, is_hard)
        visitors = 2 if kind == "popular" else rng.randrange(2)
        others = rng.sample([other for other in hosts if other != host], visitors)
        rows += series + [sample_connection(other, domain) for other in others]
        reasons.append(reason)
    # Browsing, too sparse for any host and domain to reach the count.
    browsing = [(host, domain) for host in hosts for domain in background_domains[:6]] * 3
    filler_count = max(0, size + rng.randrange(8) - len(rows))
    rows += [sample_connection(*pair) for pair in rng.sample(browsing, filler_count)]

    log = format_code_block(
        ["ts host server_name bytes", *(f"{t} {h} {n} {b}" for t, h, n, b in sorted(rows))]
    )
    rules = format_bullets(_describe_rules(difficulty, limits, approved))
    grouping = BilingualText(
        "A domain is the last two labels of a name. First discard retries: connections at most "
        f"{_RETRY} s after the same host's previous one to that domain. ",
        "域名取服务器名的最后两级。先剔除重试，即与同一主机对该域名的上一次连接相隔不超过 "
        f"{_RETRY} 秒的连接。",
    )
    rest = BilingualText("Every other pair has too few connections.", "其余组合的连接次数都不够。")
    return GeneratedQuestion(
        BilingualText(
            "This log lists outbound TLS connections, with the time in seconds and the bytes "
            f"sent.{log}{grouping.en * is_hard}A host is beaconing if, "
            "taking all its connections to "
            f"one domain:{rules.en}Exactly one host is beaconing. Give its name.",
            f"以下是出站 TLS 连接日志，ts 单位为秒，bytes 为发送量。{log}{grouping.zh * is_hard}"
            f"若某主机对某一域名的全部连接满足以下所有条件，即视为 C2 心跳：{rules.zh}"
            "恰有一台主机存在 C2 心跳，请给出其主机名。",
        ),
        ExactValue(hosts[0]),
        join_sentences([*reasons, rest]),
    )


BEACON_HOST = Generator(
    name="beacon-host",
    version=1,
    subcategory="network-behavior",
    level="application",
    skill="long-text",
    scenario="log-analysis",
    topic="Beacon detection",
    source="MITRE ATT&CK T1071.001, Application Layer Protocol: Web Protocols",
    generate_question=_generate_question,
)
