"""Which negative DNS answers a set of NSEC records proves: gaps, wildcards and zone cuts."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases, sample_four_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator

# Labels below the apex, rightmost first, so that tuple order is DNSSEC's canonical order.
Name = tuple[str, ...]

_LABELS = "api app auth db dev eu ftp git hr lab mail ns ops pay qa shop test us vpn www"
_PLAIN = ["A", "A AAAA", "A MX", "A TXT", "MX TXT"]
_CUTS = ["NS", "NS DS", "DNAME"]
# How many top labels have names, and how many of the chain's records are withheld.
_SIZES = {"easy": (4, 1), "medium": (5, 1), "hard": (8, 2)}


class Record(NamedTuple):
    owner: Name
    next: Name
    types: list[str]

    def __str__(self) -> str:
        # A bitmap is listed in order of type number.
        early = [record_type for record_type in self.types if record_type != "DNSKEY"]
        types = [*early, "RRSIG", "NSEC", *self.types[len(early) :]]
        return f"{_format_name(self.owner)} NSEC {_format_name(self.next)} {' '.join(types)}"

    @property
    def delegates(self) -> bool:
        return "NS" in self.types and "SOA" not in self.types


class Finding(NamedTuple):
    proof_type: str | None
    reason: BilingualText


def _format_name(name: Name) -> str:
    return ".".join(reversed(name)) or "@"


def _prove_at_owner(record: Record, query_type: str) -> Finding:
    owner = _format_name(record.owner)
    for present in (query_type, "CNAME"):
        if present in record.types:
            return Finding(
                None, BilingualText(f"{owner} has {present}", f"{owner} 有 {present} 记录")
            )
    if record.delegates and query_type != "DS":
        return Finding(
            None,
            BilingualText("the parent side of a cut can deny only DS", "委派点父区一侧只能否定 DS"),
        )
    return Finding(
        "NODATA",
        BilingualText(
            f"{owner} exists without {query_type}", f"{owner} 存在，但没有 {query_type} 记录"
        ),
    )


def _find_proof(records: list[Record], name: Name, query_type: str) -> Finding:
    formatted_name = _format_name(name)
    record = next((r for r in reversed(records) if r.owner <= name), None)
    if record and record.owner == name:
        return _prove_at_owner(record, query_type)
    if not record or (record.next and name >= record.next):
        return Finding(
            None,
            BilingualText(f"no record covers {formatted_name}", f"没有记录覆盖 {formatted_name}"),
        )
    owner = _format_name(record.owner)
    if name[: len(record.owner)] == record.owner and (record.delegates or "DNAME" in record.types):
        return Finding(
            None,
            BilingualText(
                f"{owner} is a delegation or DNAME, so its NSEC says nothing of names below it",
                f"{owner} 是委派点或 DNAME，其 NSEC 不能否定其下的名称",
            ),
        )
    encloser = name
    while encloser not in (record.owner[: len(encloser)], record.next[: len(encloser)]):
        encloser = encloser[:-1]
    if encloser == name:
        return Finding(
            "NODATA",
            BilingualText(
                f"{formatted_name} is an empty non-terminal", f"{formatted_name} 是空非终端节点"
            ),
        )
    covered = BilingualText(
        f"the NSEC at {owner} covers {formatted_name}", f"{owner} 的 NSEC 覆盖 {formatted_name}"
    )
    if name[-1] == "*":
        return Finding("NXDOMAIN", covered)
    # The name is absent, so the answer is whatever the closest encloser's wildcard would give.
    proof_type, reason = _find_proof(records, (*encloser, "*"), query_type)
    return Finding(
        proof_type, BilingualText(f"{covered.en}, and {reason.en}", f"{covered.zh}；{reason.zh}")
    )


def _sample_zone(rng: Random, difficulty: Difficulty, labels: list[str]) -> dict[Name, str]:
    zone: dict[Name, str] = {(): "NS SOA DNSKEY"}
    shapes = {"easy": "p", "medium": "ppnec", "hard": "pneewwcc"}[difficulty]
    for label in rng.sample(labels, _SIZES[difficulty][0]):
        # Plain, with a nested name, empty non-terminal, with a wildcard, or a cut.
        shape = rng.choice(shapes)
        if shape != "e":
            alias = ["CNAME"] * (difficulty != "easy")
            zone[(label,)] = rng.choice(_CUTS if shape == "c" else _PLAIN + alias)
        if shape in "new":
            zone[label, rng.choice(labels)] = rng.choice(_PLAIN)
        if shape == "w":
            zone[label, "*"] = rng.choice(_PLAIN)
    if difficulty == "hard" and rng.random() < 0.3:
        zone[("*",)] = rng.choice(_PLAIN)
    return zone


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    labels = rng.sample(_LABELS.split(), 11)
    zone = _sample_zone(rng, difficulty, labels)
    names = sorted(zone)
    chain = [
        Record(name, following, zone[name].split())
        for name, following in zip(names, [*names[1:], ()], strict=True)
    ]
    records = sorted(rng.sample(chain, len(chain) - _SIZES[difficulty][1]))

    def sample_case() -> Case:
        known, label = rng.choice(names[1:]), rng.choice(labels)
        if known[-1] == "*":
            # Ask for a name that the wildcard could answer, never for a literal asterisk.
            known = (*known[:-1], label)
        deeper = [(known[0], label), (*known, label)] * {"easy": 0, "medium": 1, "hard": 3}[
            difficulty
        ]
        name = rng.choice([known, known[:1], known[:1], (label,), (label,), *deeper])
        query_type = rng.choice(
            ["A", "AAAA", "MX", "TXT", *["DS"] * 3 * ("NS" in zone.get(name, ""))]
        )
        proof_type, reason = _find_proof(records, name, query_type)
        plausible_claim = "NODATA" if name in zone or proof_type == "NODATA" else "NXDOMAIN"
        claim = plausible_claim if rng.random() < 0.75 else rng.choice(["NXDOMAIN", "NODATA"])
        verdict = BilingualText(f"so {proof_type} is proved", f"可证明 {proof_type}")
        if not proof_type:
            verdict = BilingualText("so no denial is proved", "无法证明否定应答")
        reason = BilingualText(f"{reason.en}, {verdict.en}", f"{reason.zh}，{verdict.zh}")
        return Case(
            f"{_format_name(name)} {query_type}: {claim}",
            claim == proof_type,
            reason,
            decision_path=name,
        )

    cases = sample_four_cases(rng, (sample_case() for _ in range(30)))
    listed = rng.sample(records, len(records)) if difficulty == "hard" else records
    block = format_code_block(
        [f"$ORIGIN {rng.choice(['corp', 'bank', 'city'])}.example.", *map(str, listed)]
    )
    return GeneratedQuestion(
        BilingualText(
            "A DNSSEC resolver has validated these NSEC records, which are only part of the zone's "
            f"chain. All names are relative to the origin.{block}"
            "Under RFCs 4035, 6840 and 8198, which of these negative answers (query name and type: "
            "result) do they fully prove?",
            "某 DNSSEC 解析器已验证以下 NSEC 记录，它们只是该区 NSEC 链的一部分。"
            f"所有名称均相对于 $ORIGIN。{block}"
            "根据 RFC 4035、6840 和 8198，这些记录足以证明哪些否定应答（查询名称和类型: 结果）？",
        ),
        build_answer(cases),
        explain_cases(cases),
    )


NSEC = Generator(
    name="nsec-denial",
    version=1,
    subcategory="protocol-security",
    level="ability",
    skill="reasoning",
    topic="Authenticated denial of existence",
    source="RFC 4034, section 6.1; RFC 4035, section 5.4; RFC 6840, section 4; RFC 8198",
    generate_question=_generate_question,
)
