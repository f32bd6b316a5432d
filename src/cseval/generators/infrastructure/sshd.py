"""The settings that sshd uses for one connection: first value wins, Include and Match."""

from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty, Fields
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.types import (
    BilingualText,
    Extraction,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_VALUES = {
    "PasswordAuthentication": ["yes", "no"],
    "AllowAgentForwarding": ["yes", "no"],
    "AllowTcpForwarding": ["yes", "no", "local", "remote"],
    "GatewayPorts": ["yes", "no", "clientspecified"],
    "PermitTunnel": ["yes", "no", "ethernet", "point-to-point"],
    "MaxAuthTries": ["2", "3", "4", "5", "8"],
    "MaxSessions": ["1", "2", "4", "6", "12"],
    "ClientAliveInterval": ["30", "60", "120", "300", "900"],
}
_USERS = ["deploy", "dev1", "dev2", "backup", "build", "ops1", "ops2", "audit"]
_GROUPS = ["wheel", "staff", "sftp", "vendor", "admins"]
_PORTS = ["22", "2222"]
_DROP_INS = ["10-hardening", "50-cloud-init", "7-site", "99-baseline", "200-local"]
# How many settings are asked for, Match blocks, and drop-in files.
_SIZES = {"easy": (2, 2, 0), "medium": (3, 4, 0), "hard": (5, 7, 2)}

# What each Match criterion is compared with.
Connection = dict[str, list[str]]


class Section(NamedTuple):
    name: BilingualText
    settings: dict[str, str]

    def format_lines(self, indent: str = "") -> list[str]:
        return [f"{indent}{keyword} {value}" for keyword, value in self.settings.items()]


def _matches_pattern(value: str, pattern: str) -> bool:
    if "/" in pattern:
        return IPv4Address(value) in IPv4Network(pattern)
    return fnmatchcase(value, pattern)


def _matches_pattern_list(values: list[str], patterns: list[str]) -> bool:
    """A negated pattern can only veto: on its own it matches nothing."""
    hits = [p for p in patterns if any(_matches_pattern(value, p.lstrip("!")) for value in values)]
    return bool(hits) and not any(hit.startswith("!") for hit in hits)


def _sample_patterns(rng: Random, criterion: str, values: list[str], negation: bool) -> list[str]:
    if criterion == "LocalPort":
        return [rng.choice(_PORTS)]

    def sample_pattern(match_probability: float) -> str:
        value = rng.choice(values)
        should_match = rng.random() < match_probability
        if criterion == "Address":
            site, _, host = value.rpartition(".")
            size = rng.choice([25, 26, 27])
            start = (
                (int(host) if should_match else rng.randrange(256)) >> (32 - size) << (32 - size)
            )
            return f"{site}.{start}/{size}"
        if criterion == "Group":
            return value if should_match else rng.choice(_GROUPS)
        user = value if should_match else rng.choice(_USERS)
        return rng.choice([user, user[:2] + "*", user[:-1] + "?"])

    if not negation or rng.random() < 0.5:
        return list(dict.fromkeys(sample_pattern(0.5) for _ in range(rng.randint(1, 2))))
    negated_pattern = sample_pattern(0.15)
    positive_patterns = rng.choice([[], ["*"], [sample_pattern(0.9)]])
    return [
        *(entry for entry in positive_patterns if entry != negated_pattern),
        f"!{negated_pattern}",
    ]


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    keyword_count, block_count, file_count = _SIZES[difficulty]
    keywords = rng.sample(list(_VALUES), keyword_count)

    def sample_section(name: BilingualText, size: int) -> Section:
        return Section(name, {k: rng.choice(_VALUES[k]) for k in rng.sample(keywords, size)})

    user, groups, port = rng.choice(_USERS), rng.sample(_GROUPS, 2), rng.choice(_PORTS)
    address = f"10.{rng.randrange(10)}.{rng.randrange(10)}.{rng.randrange(1, 255)}"
    connection = {"User": [user], "Group": groups, "Address": [address], "LocalPort": [port]}

    general = sample_section(
        BilingualText("its first global line", "全局部分首次出现的那一行"), keyword_count
    )
    # The usual mistake: hardening that is appended after an earlier value has no effect.
    repeats = sample_section(general.name, (keyword_count + 1) // 2)
    files = [
        sample_section(BilingualText(f"{name}.conf", f"{name}.conf"), 2)
        for name in rng.sample(_DROP_INS, file_count)
    ]
    included = sorted(files, key=lambda file: file.name)
    include, early = ["Include sshd_config.d/*.conf"] * bool(files), rng.random() < 0.8
    lines = [*include * early, *(f"Port {port}" for port in _PORTS), *general.format_lines()]
    lines += [*repeats.format_lines(), *include * (not early)]

    matched: dict[int, Section] = {}
    for number in range(1, block_count + 1):
        criteria = {
            criterion: _sample_patterns(rng, criterion, connection[criterion], difficulty != "easy")
            for criterion in rng.sample(
                list(connection), rng.randint(1, 1 + (difficulty != "easy"))
            )
        }
        name = BilingualText(f"Match block {number}", f"第 {number} 个 Match 块")
        block = sample_section(name, 1 if difficulty == "easy" else 2)
        lines.append("Match " + " ".join(f"{k} {','.join(v)}" for k, v in criteria.items()))
        lines += block.format_lines("  ")
        if all(
            _matches_pattern_list(connection[criterion], criteria[criterion])
            for criterion in criteria
        ):
            matched[number] = block
    if not block_count // 3 <= len(matched) < block_count or not matched:
        raise ResampleError

    order = [*matched.values(), *([*included, general] if early else [general])]
    fields: Fields = {}
    numbers = ", ".join(map(str, matched))
    english = f"Match blocks satisfied: {numbers}. They override global values; the first one wins."
    chinese = f"满足条件的 Match 块：{numbers}。它们覆盖全局取值，且先出现者优先。"
    for keyword in keywords:
        source = next(section for section in order if keyword in section.settings)
        fields[keyword] = value = source.settings[keyword]
        english += f" {keyword} is {value}, from {source.name.en}."
        chinese += f"{keyword} 为 {value}，取自：{source.name.zh}。"

    code_block = format_code_block(lines) + "".join(
        f"sshd_config.d/{file.name.en}:{format_code_block(file.format_lines())}" for file in files
    )
    connection_spec = f"user={user} groups={','.join(groups)} addr={address} lport={port}"
    return GeneratedQuestion(
        BilingualText(
            f"You are auditing an OpenSSH 9 server. This is its sshd_config:{code_block}"
            "Give the effective value of each setting below for the connection "
            f"`{connection_spec}`.",
            f"你正在审计一台 OpenSSH 9 服务器，其 sshd_config 如下：{code_block}"
            f"对于连接 `{connection_spec}`，请给出下列各配置项实际生效的值。",
        ),
        Extraction(fields),
        BilingualText(english, chinese),
    )


SSHD = Generator(
    name="sshd-effective",
    version=1,
    subcategory="device-configuration",
    level="ability",
    skill="reasoning",
    topic="Effective sshd settings",
    source="sshd_config(5), Include and Match; ssh_config(5), PATTERNS",
    generate_question=_generate_question,
)
