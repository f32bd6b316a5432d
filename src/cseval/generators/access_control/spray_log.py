"""Find password spraying in a sign-in log, and the accounts whose passwords it found."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.access_control._accounts import ACCOUNTS
from cseval.generators.bilingual_text import format_code_block, join_sentences
from cseval.generators.types import (
    BilingualText,
    Extraction,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

# How many addresses there are, how many lines, and how many accounts make a spray.
_SIZES = {"easy": (3, 24, (3, 4)), "medium": (6, 54, (4, 5)), "hard": (14, 204, (5, 6))}
# Each decoy violates one condition of the detection rule.
_DECOYS = ("brute", "repeat", "slow", "locked", "office")
_CORRECT = ("ok", "mfa")
_SPAN = 75
_REGULAR_USER_RULE = BilingualText(
    ' For each address separately, ignore any account with an "ok" from it on a line above the '
    'first "bad" from it (for any account). Another address can still put that account in.',
    "若某账户在某地址的首条 bad（不论哪个账户）之前的行中已从该地址登录成功，"
    "则不因该地址计入，但仍可因其他喷洒地址计入。",
)


class Event(NamedTuple):
    minute: int
    account: str
    address: str
    result: str


class Rule(NamedTuple):
    accounts: int
    minutes: int


def _sample_events(rng: Random, kind: str, address: str, rule: Rule, size: int) -> Iterator[Event]:
    """A burst of failures among normal sign-ins. Every `kind` yields `size` events."""
    start = rng.randrange(15, _SPAN - 20)
    length = rule.minutes + rng.randint(1, 2) if kind == "slow" else rule.minutes - rng.randrange(3)
    count = rule.accounts + (kind in ("spray", "repeat") and rng.random() < 0.5)
    inner = (rng.randrange(1, length) for _ in range(count - 2))
    minutes = [start + offset for offset in sorted([0, length, *inner])]
    accounts = rng.sample(ACCOUNTS, count + 3)
    distinct = {"brute": 1, "repeat": rule.accounts - 1}.get(kind, count)
    results = ["bad"] * count
    if kind in ("locked", "office"):
        results[rng.randrange(count)] = "locked" if kind == "locked" else "ok"
    for number, (minute, result) in enumerate(zip(minutes, results, strict=True)):
        yield Event(minute, accounts[number % distinct], address, result)
    for _ in range(size - count):
        result = rng.choice(["ok", "ok", "ok", "ok", "mfa", "locked", "bad"])
        yield Event(rng.randrange(_SPAN), rng.choice(accounts[-5:]), address, result)


def _find_largest_burst(events: list[Event], rule: Rule) -> list[Event]:
    """The window of wrong passwords that covers the most accounts, one event for each."""
    failures = [event for event in events if event.result == "bad"]
    windows = (
        {e.account: e for e in reversed(failures[n:]) if e.minute - first.minute <= rule.minutes}
        for n, first in enumerate(failures)
    )
    return sorted(max(windows, key=len).values())


def _find_exposed_accounts(events: list[Event], exclude_regular_users: bool) -> list[str]:
    before = [event.result for event in events].index("bad") if exclude_regular_users else 0
    regular_users = [event.account for event in events[:before] if event.result == "ok"]
    return sorted(
        {e.account for e in events if e.result in _CORRECT and e.account not in regular_users}
    )


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    count, size, thresholds = _SIZES[difficulty]
    rule = Rule(rng.choice(thresholds), rng.choice([8, 10, 12, 15]))
    is_hard, hour = difficulty == "hard", rng.randrange(22)
    sprays = rng.randint(1, 1 if difficulty == "easy" else 2) + is_hard
    kinds = ["spray"] * sprays + rng.sample(_DECOYS * 3, count - sprays)
    addresses = [f"192.0.2.{host}" for host in rng.sample(range(2, 100), count)]
    log: list[Event] = []
    for number, (kind, address) in enumerate(zip(kinds, addresses, strict=True)):
        log += _sample_events(rng, kind, address, rule, (size + number) // count)
    log.sort()
    by_address: dict[str, list[Event]] = {address: [] for address in sorted(addresses)}
    for event in log:
        by_address[event.address].append(event)

    def format_time(event: Event) -> str:
        return f"{hour + event.minute // 60:02}:{event.minute % 60:02}"

    # Compute the target from the final log: a random failure can turn a decoy into a spray.
    sources, exposed = [], []
    notes = [
        BilingualText(
            "Count different accounts with a wrong password.", "统计密码错误的不同账户数。"
        )
    ]
    for address, events in by_address.items():
        burst = _find_largest_burst(events, rule)
        if len(burst) < rule.accounts:
            notes.append(
                BilingualText(
                    f"{address} reaches only {len(burst)} in a window.",
                    f"{address} 在一个窗口内至多 {len(burst)} 个。",
                )
            )
            continue
        accounts = _find_exposed_accounts(events, is_hard)
        sources.append(address)
        exposed += accounts
        span, names = f"{format_time(burst[0])}-{format_time(burst[-1])}", ", ".join(accounts)
        notes.append(
            BilingualText(
                f"{address} fails on {len(burst)} at {span}, exposing {names or 'none'}.",
                f"{address} 在 {span} 试错 {len(burst)} 个，暴露：{names or '无'}。",
            )
        )
    if not exposed or len(sources) > max(count // 3, 1):
        raise ResampleError

    code_block = format_code_block(
        f"{format_time(e)} {e.account} {e.address} {e.result}" for e in log
    )
    regular_users = _REGULAR_USER_RULE if is_hard else BilingualText("", "")
    return GeneratedQuestion(
        BilingualText(
            "This sign-in log gives the time, account, source and result: ok (signed in), bad "
            "(wrong password), mfa (right password, second factor failed) or locked (password not "
            f"checked).{code_block}An address is password spraying if it sent wrong passwords for "
            "at "
            f"least {rule.accounts} different accounts from some time t to t + {rule.minutes} "
            "minutes, inclusive. Give as sources every such address, and as accounts every "
            "account whose password the log shows any of them got right, at any "
            f"time.{regular_users.en}",
            "以下登录日志每行为时间、账户、来源和结果：ok（登录成功）、bad（密码错误）、"
            f"mfa（密码正确但第二因素未通过）、locked（未校验密码）。{code_block}"
            f"若某地址在某一时刻 t 至 t + {rule.minutes} 分钟（含两端）内对至少 {rule.accounts} "
            "个不同账户提交了错误密码，即判为密码喷洒。sources 填写所有这类地址；"
            "accounts 填写日志表明曾被其中任一地址（不论何时）输对密码的所有账户。"
            f"{regular_users.zh}",
        ),
        Extraction({"sources": sources, "accounts": sorted(set(exposed))}),
        join_sentences(notes),
    )


SPRAY_LOG = Generator(
    name="password-spray-log",
    version=1,
    subcategory="user-behavior",
    level="application",
    skill="long-text",
    scenario="log-analysis",
    topic="Password spraying",
    source="MITRE ATT&CK T1110.003, Password Spraying",
    generate_question=_generate_question,
)
