"""Which server certificates have a valid path: constraints, revocation and cross-signing."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block, join_clauses
from cseval.generators.multiple_answer import Case, build_answer, explain_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator, ResampleError

_ROOT, _OLD_ROOT = "Root", "OldRoot"
# How many intermediate CAs there are, and how many of them have a second certificate.
_SIZES = {"easy": (2, 0), "medium": (3, 0), "hard": (4, 3)}
_MIN_ERROR_COUNT = {"easy": 1, "medium": 2, "hard": 4}
_HOSTS = ["api", "www", "mail", "vpn", "app", "sso"]
_ZONES = ["pay", "shop", "bank", "lab", "net"]
_NOT_CA, _NO_SIGNING = "CA:FALSE", "keyUsage=digitalSignature,cRLSign"
_ERRORS = {
    "expired": BilingualText("{} has expired", "{} 已过期"),
    "revoked": BilingualText("{} is on its issuer's CRL", "{} 已被其签发者吊销"),
    "not-ca": BilingualText("{} is not a CA", "{} 不是 CA"),
    "usage": BilingualText("{} lacks keyCertSign", "{} 缺少 keyCertSign"),
    "length": BilingualText("the pathlen of {} is exceeded", "超出 {} 的 pathlen"),
    "name": BilingualText("the name constraint of {} is broken", "违反 {} 的名称约束"),
    "untrusted": BilingualText("{} comes from an untrusted root", "{} 出自不受信任的根"),
}


class Certificate(NamedTuple):
    serial: int
    subject: str
    issuer: str
    # In months since the year 0.
    expiry: int
    defect: str = ""
    length: int | None = None
    # "permitted" or "excluded", and the DNS subtree.
    constraint: tuple[str, str] | None = None

    def format_line(self) -> str:
        words = [f"{self.serial:02X}", self.subject, self.issuer, _format_month(self.expiry)]
        if "." not in self.subject:
            length = "" if self.length is None else f",pathlen:{self.length}"
            words.append(_NOT_CA if self.defect == _NOT_CA else f"CA:TRUE{length}")
        if self.defect == _NO_SIGNING:
            words.append(_NO_SIGNING)
        if self.constraint:
            words.append("nameConstraints={};DNS:{}".format(*self.constraint))
        return " ".join(words)


def _format_month(months: int) -> str:
    return f"{months // 12}-{months % 12 + 1:02}"


def _find_paths(
    path: list[Certificate], authorities: list[Certificate]
) -> Iterator[list[Certificate]]:
    if path[-1].issuer in (_ROOT, _OLD_ROOT):
        yield path
    for certificate in authorities:
        if certificate.subject == path[-1].issuer:
            yield from _find_paths([*path, certificate], authorities)


def _validate_path(
    path: list[Certificate], now: int, revoked: list[tuple[str, int]]
) -> BilingualText | None:
    for depth, certificate in enumerate(path):
        kind, subtree = certificate.constraint or ("", "")
        inside = path[0].subject.endswith(f".{subtree}")
        checks = {
            "expired": certificate.expiry < now,
            "revoked": (certificate.issuer, certificate.serial) in revoked,
            "not-ca": certificate.defect == _NOT_CA,
            "usage": certificate.defect == _NO_SIGNING,
            # The server's own certificate does not count toward a path length.
            "length": certificate.length is not None and depth - 1 > certificate.length,
            "name": kind == ("excluded" if inside else "permitted"),
            "untrusted": certificate.issuer == _OLD_ROOT,
        }
        for name, failed in checks.items():
            if failed:
                return BilingualText(
                    *(template.format(f"{certificate.serial:02X}") for template in _ERRORS[name])
                )
    return None


def _sample_certificates(
    rng: Random, difficulty: Difficulty, now: int
) -> tuple[list[Certificate], list[Certificate]]:
    count, crossed = _SIZES[difficulty]
    serials = rng.sample(range(16, 256), count + crossed + 4)
    names = [f"CA{number}" for number in rng.sample(range(1, 10), count)]
    zone, other = rng.sample(_ZONES, 2)
    # "epay.example" ends in "pay.example" without being inside it.
    zones = [f"{name}.example" for name in (zone, zone, zone, other, f"e{zone}")]

    def sample_expiry(expired_probability: float) -> int:
        return (
            now - rng.randint(1, 9)
            if rng.random() < expired_probability
            else now + rng.randint(1, 30)
        )

    authorities = []
    for number, rank in enumerate([*range(count), *rng.sample(range(count), crossed)]):
        # An issuer ranks above its subject, so there is no loop.
        above = [_ROOT, *names[:rank]]
        issuer = rng.choice([*above, above[-1], *[_OLD_ROOT] * (number >= count)])
        constrained = difficulty != "easy" and rng.random() < 0.4
        constraint = rng.choice([("permitted", zones[0]), ("excluded", rng.choice(zones[2:4]))])
        authorities.append(
            Certificate(
                serials.pop(),
                names[rank],
                issuer,
                sample_expiry(0.08),
                rng.choice([_NOT_CA, _NO_SIGNING]) if rng.random() < 0.1 else "",
                rng.choice([None, None, 0, 1, 1 + bool(crossed)]),
                constraint if constrained else None,
            )
        )
    issuers = names[1:] if crossed else names
    servers = [
        Certificate(
            serials.pop(),
            f"{host}.{rng.choice(zones)}",
            rng.choice(issuers),
            sample_expiry(0.15 if difficulty == "easy" else 0),
        )
        for host in rng.sample(_HOSTS, 4)
    ]
    return authorities, servers


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    now = rng.randrange(2030 * 12, 2036 * 12)
    authorities, servers = _sample_certificates(rng, difficulty, now)
    issuers = list(dict.fromkeys(certificate.issuer for certificate in authorities + servers))
    # A serial number means something only on the CRL of the CA that issued it.
    is_hard = difficulty == "hard"
    listed = rng.sample(
        authorities + ([] if is_hard else servers), 1 if difficulty == "easy" else 2
    )
    revoked = [(e.issuer if rng.random() < 0.5 else rng.choice(issuers), e.serial) for e in listed]

    cases = []
    distinct_errors: set[BilingualText] = set()
    for server in servers:
        results = [
            (
                "→".join(f"{certificate.serial:02X}" for certificate in path),
                _validate_path(path, now, revoked),
            )
            for path in _find_paths([server], authorities)
        ]
        valid_paths = [serial_path for serial_path, error in results if not error]
        errors = [(serial_path, error) for serial_path, error in results if error]
        distinct_errors.update(error for _, error in errors)
        reason = join_clauses(
            BilingualText(f"in {serial_path}, {error.en}", f"路径 {serial_path} 中，{error.zh}")
            for serial_path, error in errors
        )
        if valid_paths:
            reason = BilingualText(
                f"the path {valid_paths[0]} is valid", f"路径 {valid_paths[0]} 有效"
            )
        cases.append(Case(server.subject, bool(valid_paths), reason))
    if len(distinct_errors) < _MIN_ERROR_COUNT[difficulty]:
        raise ResampleError

    rng.shuffle(authorities)
    table = format_code_block(
        [
            "serial subject issuer notAfter extensions",
            *(certificate.format_line() for certificate in authorities + servers),
            *(f"CRL of {issuer} lists {serial:02X}" for issuer, serial in revoked),
        ]
    )
    return GeneratedQuestion(
        BilingualText(
            f"It is {_format_month(now)}. A client trusts only {_ROOT}, "
            "and has these certificates and "
            "CRL entries. All signatures verify, one subject means one key, a server's subject is "
            f"also its DNS SAN, and anything not shown is in order.{table}"
            "Which servers have at least one certification path that is valid under RFC 5280?",
            f"现在是 {_format_month(now)}。客户端只信任 {_ROOT}，持有以下证书和 CRL 条目。"
            "签名均正确，"
            f"主体相同则密钥相同，服务器的主体即其 DNS SAN，未列出的内容均无问题。{table}"
            "按 RFC 5280，哪些服务器至少有一条有效的证书路径？",
        ),
        build_answer(cases),
        explain_cases(cases),
    )


CERTIFICATE_PATHS = Generator(
    name="certificate-paths",
    version=1,
    subcategory="key-management",
    level="ability",
    skill="reasoning",
    topic="Certification path validation",
    source="RFC 5280, sections 4.2.1.9, 4.2.1.10 and 6",
    generate_question=_generate_question,
)
