"""Scope an intrusion from the sshd logs of hosts whose clocks and time zones disagree."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.types import (
    BilingualText,
    Extraction,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_HOSTS = ["web", "mail", "db", "git", "files", "wiki", "build", "proxy", "backup", "chat"]
_USERS = ["amy", "bob", "dan", "eve", "ian", "joe", "kim", "lee", "max", "sam", "tom", "ben"]
# Minutes east of UTC. No local time crosses midnight.
_ZONES = [-420, -300, -180, 0, 60, 120, 330, 480, 540]
# Hosts, and logins.
_SIZES = {"easy": (4, 14), "medium": (6, 42), "hard": (9, 200)}
_WINDOW = 2400
_PASSWORD, _KEY, _FAILED = "Accepted password", "Accepted publickey", "Failed password"


class Clock(NamedTuple):
    zone: int
    # Seconds fast, until the true time at which it is corrected.
    error: int
    corrected: int


class Login(NamedTuple):
    second: int
    host: str
    outcome: str
    user: str
    source: str


class Intrusion:
    """Compromised hosts and stolen passwords, updated as logins are replayed in order."""

    def __init__(self, address: str, needs_password: bool) -> None:
        self.address, self.needs_password = address, needs_password
        self.hosts: dict[str, Login] = {}
        self.passwords: dict[str, Login] = {}

    def is_hostile(self, login: Login) -> bool:
        if login.source == self.address:
            return login.outcome != _FAILED
        if self.needs_password and not (
            login.outcome == _PASSWORD and login.user in self.passwords
        ):
            return False
        return login.outcome != _FAILED and login.source in self.hosts

    def apply_login(self, login: Login) -> None:
        if self.is_hostile(login):
            self.hosts.setdefault(login.host, login)
        if login.outcome == _PASSWORD and login.host in self.hosts:
            self.passwords.setdefault(login.user, login)


def _format_time(second: int) -> str:
    return f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"


def _get_skewed_time(login: Login, clocks: dict[str, Clock]) -> int:
    """The UTC time that the host's own clock gave."""
    clock = clocks[login.host]
    return login.second + clock.error * (login.second < clock.corrected)


def _sample_logins(
    rng: Random, count: int, start: int, hosts: list[str], intrusion: Intrusion
) -> list[Login]:
    seconds = sorted(rng.sample(range(start, start + _WINDOW), count))
    # Two initial compromises close in time, so that clock skew affects their order.
    first = rng.randrange(count // 7, count // 3)
    entries = {first: hosts[0], first + rng.randint(1, 1 + count // 20): hosts[1]}
    unaffected_hosts = hosts[-rng.randint(1, len(hosts) // 3) :]
    columns = zip(
        seconds,
        rng.choices(hosts, k=count),
        rng.choices([_PASSWORD, _PASSWORD, _KEY, _FAILED], k=count),
        rng.choices(_USERS, k=count),
        rng.choices([*hosts, "vpn", intrusion.address], k=count),
        strict=True,
    )
    logins = []
    for index, (second, host, outcome, user, source) in enumerate(columns):
        if index in entries:
            host, outcome, source = entries[index], _PASSWORD, intrusion.address
        elif source == intrusion.address:
            outcome = _FAILED
        login = Login(second, host, outcome, user, "vpn" if source == host else source)
        if host in unaffected_hosts and intrusion.is_hostile(login):
            login = login._replace(outcome=_KEY if intrusion.needs_password else _FAILED)
        intrusion.apply_login(login)
        logins.append(login)
    return logins


def _format_logs(logins: list[Login], clocks: dict[str, Clock], stepped: bool) -> list[str]:
    entries: dict[str, list[tuple[int, str]]] = {host: [] for host in sorted(clocks)}
    for login in logins:
        timestamp = _format_time(_get_skewed_time(login, clocks) + clocks[login.host].zone * 60)
        text = f"{timestamp} {login.outcome} for {login.user} from {login.source}"
        entries[login.host].append((login.second, text))
    lines = []
    for host, host_entries in entries.items():
        zone, error, corrected = clocks[host]
        title = f"== {host} UTC{'-' if zone < 0 else '+'}{abs(zone) // 60:02}:{abs(zone) % 60:02}"
        if error and stepped:
            # Before a login of the same second, which already has the right time.
            step = f"chronyd: System clock was stepped by {-error} seconds"
            host_entries.insert(0, (corrected, f"{_format_time(corrected + zone * 60)} {step}"))
            host_entries.sort(key=lambda entry: entry[0])
        elif error:
            title += f" (clock {abs(error)} s {'fast' if error > 0 else 'slow'})"
        lines += [title, *(text for _, text in host_entries)]
    return lines


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    is_easy, is_hard = difficulty == "easy", difficulty == "hard"
    size, count = _SIZES[difficulty]
    hosts = rng.sample(_HOSTS, size)
    start = rng.randrange(8 * 3600, 13 * 3600)
    clocks = {
        host: Clock(
            rng.choice(_ZONES),
            0 if is_easy else rng.choice([-1, 1]) * rng.randrange(40, 600),
            start + (rng.randrange(_WINDOW // 2, _WINDOW) if is_hard else _WINDOW),
        )
        for host in hosts
    }
    address = f"203.0.113.{rng.randrange(1, 255)}"
    intrusion = Intrusion(address, is_hard)
    logins = _sample_logins(rng, count, start, hosts, intrusion)
    if len(intrusion.hosts) < size // 2 + 1:
        raise ResampleError
    if not is_easy:
        # Ignoring clock skew must give a different answer.
        naive = Intrusion(address, is_hard)
        for login in sorted(logins, key=lambda login: _get_skewed_time(login, clocks)):
            naive.apply_login(login)
        if hosts[0] == next(iter(naive.hosts)) and naive.hosts.keys() == intrusion.hosts.keys():
            raise ResampleError

    rules = BilingualText(
        "So does any successful login from a host that is compromised at that moment. ",
        "来自当时已失陷主机的任何成功登录同样如此。",
    )
    if is_hard:
        rules = BilingualText(
            "So does a successful password login from a host that is compromised at that moment, "
            "if that user's password has already been stolen. A user has one password everywhere. "
            "It is stolen by a successful password login to a compromised host, including the "
            "login that compromises it. Each clock was off by a constant amount until chronyd "
            "stepped it (a positive step moves it forward), and right from that line on. ",
            "来自当时已失陷主机的成功口令登录，若该用户的口令此前已被窃取，也同样如此。"
            "每个用户在各主机上的口令相同；用口令成功登录失陷主机（含导致其失陷的那次登录），"
            "口令即被窃取。各时钟在 chronyd 校正（正值表示拨快）前误差恒定，自该行起准确。",
        )
    code_block = format_code_block(_format_logs(logins, clocks, is_hard))
    compromises = "; ".join(
        f"{_format_time(login.second)} {login.source} → {host} ({login.user})"
        for host, login in intrusion.hosts.items()
    )
    used = dict.fromkeys(login.user for login in intrusion.hosts.values()) if is_hard else {}
    stolen_passwords = "; ".join(
        f"{user} {_format_time(intrusion.passwords[user].second)} {intrusion.passwords[user].host}"
        for user in used
    )
    first = _format_time(intrusion.hosts[hosts[0]].second)
    return GeneratedQuestion(
        BilingualText(
            f"These are one day's sshd logs, each stamped by its host's local clock.{code_block}"
            f"A successful login from the attacker at {address} compromises the host logged in to. "
            f"{rules.en}Nothing else compromises a host, none is cleaned, and vpn is clean. "
            "Give first_host (the first one compromised), first_utc (the true UTC time of that, "
            "HH:MM:SS) and compromised (all hosts compromised by the end).",
            f"以下是同一天的 sshd 日志，时间戳取自各主机的本地时钟。{code_block}"
            f"来自攻击者 {address} 的成功登录会使被登录的主机失陷。{rules.zh}"
            "此外没有其他失陷途径，失陷主机均未清理，vpn 未失陷。"
            "请给出 first_host（最先失陷的主机）、first_utc（其失陷的真实 UTC 时间，HH:MM:SS）"
            "和 compromised（最终失陷的全部主机）。",
        ),
        Extraction(
            {"first_host": hosts[0], "first_utc": first, "compromised": sorted(intrusion.hosts)}
        ),
        BilingualText(
            f"In true UTC, the hosts fall in this order: {compromises}. "
            + f"The passwords used were stolen as follows: {stolen_passwords}. " * is_hard
            + "No login to any other host meets the conditions when it happens.",
            f"换算为真实 UTC 时间后，主机依次失陷：{compromises}。"
            + f"所用口令被窃取的时间和主机：{stolen_passwords}。" * is_hard
            + "对其他主机的登录在发生时均不满足条件。",
        ),
    )


INTRUSION_TIMELINE = Generator(
    name="intrusion-timeline",
    version=1,
    subcategory="incident-response",
    level="application",
    skill="long-text",
    scenario="log-analysis",
    topic="Scoping an intrusion across clocks",
    source="NIST SP 800-61 Rev. 2, section 3.2.4",
    generate_question=_generate_question,
)
