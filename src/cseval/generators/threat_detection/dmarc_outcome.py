"""The DMARC result of a message: alignment, policy discovery and forged result headers."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases, sample_four_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator

_BRANDS = ["acme", "nova", "atlas", "orbit", "delta", "vista", "metro", "solar", "pine", "lake"]
_SUBJECTS = ["Invoice", "Payroll", "Password", "Delivery", "Refund", "Meeting", "Contract", "Bonus"]
_POLICIES = ["none", "quarantine", "reject"]
_RECEIVER = "mx.test"
# Prompts, keyed by the DMARC outcomes that make an option correct.
_PROMPTS = {
    ("pass",): BilingualText("Which messages pass DMARC?", "哪些邮件能通过 DMARC？"),
    ("quarantine", "reject"): BilingualText(
        "For which messages does DMARC request quarantine or rejection?",
        "DMARC 要求隔离或拒收哪些邮件？",
    ),
    ("reject",): BilingualText(
        "For which messages does DMARC request rejection?", "DMARC 要求拒收哪些邮件？"
    ),
}

Tags = dict[str, str]


class Check(NamedTuple):
    method: str
    result: str
    domain: str

    def format_clause(self) -> str:
        key = "smtp.mailfrom" if self.method == "spf" else "header.d"
        return f"{self.method}={self.result} {key}={self.domain}"


def _get_organizational_domain(domain: str) -> str:
    return ".".join(domain.split(".")[-3 if domain.endswith(".co.example") else -2 :])


def _evaluate_dmarc(
    records: dict[str, Tags], author: str, checks: list[Check]
) -> tuple[str, BilingualText]:
    owner = author if author in records else _get_organizational_domain(author)
    if owner not in records:
        return "", BilingualText(f"{author} has no DMARC record", f"{author} 没有 DMARC 记录")
    tags = records[owner]
    for method, result, domain in checks:
        strict = tags.get(f"a{method}") == "s"
        aligned = (
            domain == author
            if strict
            else _get_organizational_domain(domain) == _get_organizational_domain(author)
        )
        if result == "pass" and aligned:
            return "pass", BilingualText(
                f"{method.upper()} passes for {domain}, which aligns with {author} under the "
                f"record of {owner}, so DMARC passes",
                f"{domain} 的 {method.upper()} 通过，且按 {owner} 的记录与 {author} 对齐，"
                "故 DMARC 通过",
            )
    tag = "sp" if owner != author and "sp" in tags else "p"
    modes = f"aspf={tags.get('aspf', 'r')}, adkim={tags.get('adkim', 'r')}"
    return tags[tag], BilingualText(
        f"no trusted pass aligns with {author} ({modes}), so DMARC fails and {tag}={tags[tag]} "
        f"of {owner} applies",
        f"可信且已通过的结果中没有与 {author} 对齐的（{modes}），故 DMARC 失败，"
        f"适用 {owner} 的 {tag}={tags[tag]}",
    )


def _sample_records(rng: Random, difficulty: Difficulty, base_domain: str) -> dict[str, Tags]:
    def sample_record(policy: str) -> Tags:
        tags = {"p": policy}
        if difficulty != "easy" and rng.random() < 0.7:
            tags["sp"] = rng.choice([other for other in _POLICIES if other != policy])
        modes = {tag: rng.choice(["", "r", "s", "s"]) for tag in ("adkim", "aspf")}
        return tags | {tag: mode for tag, mode in modes.items() if mode}

    records = {base_domain: sample_record(rng.choice(["reject", "reject", "quarantine"]))}
    if difficulty == "hard":
        records[f"news.{base_domain}"] = sample_record(rng.choice(_POLICIES))
    return records


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    is_hard = difficulty == "hard"
    suffix = "co.example" if is_hard and rng.random() < 0.5 else "example"
    base_domain = f"{rng.choice(_BRANDS)}.{suffix}"
    records = _sample_records(rng, difficulty, base_domain)
    own_domains = [base_domain, f"mail.{base_domain}"] + [
        f"news.{base_domain}",
        f"eu.news.{base_domain}",
    ] * is_hard
    foreign_domains = [f"my{base_domain}", f"esp.{suffix}", f"{base_domain}.esp.example"]
    queried_outcomes = rng.choice(list(_PROMPTS)[1:]) if difficulty != "easy" else ("pass",)
    if not any(
        tags.get(tag) in queried_outcomes for tags in records.values() for tag in ("p", "sp")
    ):
        queried_outcomes = ("pass",)

    def sample_message() -> Case:
        spoofed = difficulty != "easy" and rng.random() < 0.1
        author = foreign_domains[0] if spoofed else rng.choice(own_domains)
        domains = [author, *own_domains, *own_domains, *foreign_domains]
        checks = [Check("spf", rng.choice(["pass"] * 4 + ["softfail"]), rng.choice(domains))]
        for _ in range(rng.choice([1, 1, 2] if is_hard else [0, 1, 1, 1])):
            checks.append(Check("dkim", rng.choice(["pass"] * 3 + ["fail"]), rng.choice(domains)))
        outcome, reason = _evaluate_dmarc(records, author, checks)
        results = "; ".join(
            [check.format_clause() for check in checks] + ["dkim=none"] * (len(checks) < 2)
        )
        lines = [f"Authentication-Results: {_RECEIVER}; {results}"]
        if is_hard and rng.random() < 0.25:
            lines.append(f"Authentication-Results: gw.test; dkim=pass header.d={author}")
        lines.append(f'From: "it@{base_domain}" <it@{author}>' if spoofed else f"From: it@{author}")
        return Case("\n".join(lines), outcome in queried_outcomes, reason)

    messages = sample_four_cases(rng, (sample_message() for _ in range(40)))
    subjects = dict(zip(rng.sample(_SUBJECTS, 4), messages, strict=True))
    cases = [case._replace(label=name) for name, case in subjects.items()]
    zone = format_code_block(
        f'_dmarc.{domain}. TXT "v=DMARC1; {"; ".join(map("=".join, tags.items()))}"'
        for domain, tags in records.items()
    )
    mail = format_code_block(
        ["\n\n".join(f"{case.label}\nSubject: {name}" for name, case in subjects.items())]
    )
    suffixes = ["example"] + ["co.example"] * (suffix != "example")
    return GeneratedQuestion(
        BilingualText(
            f"Apply RFC 7489. Public suffixes: {', '.join(suffixes)}. No DMARC records exist "
            f"but these:{zone}The receiver, {_RECEIVER}, trusts only its own results.{mail}"
            f"{_PROMPTS[queried_outcomes].en} The options are their subjects.",
            f"依据 RFC 7489 判断。公共后缀：{'、'.join(suffixes)}。只存在以下 DMARC 记录：{zone}"
            f"收件服务器 {_RECEIVER} 只信任自己的验证结果。"
            f"{mail}{_PROMPTS[queried_outcomes].zh}选项为邮件主题。",
        ),
        build_answer(cases),
        explain_cases(cases),
    )


DMARC_OUTCOME = Generator(
    name="dmarc-outcome",
    version=1,
    subcategory="social-engineering",
    level="ability",
    skill="reasoning",
    topic="DMARC alignment and policy discovery",
    source="RFC 7489, sections 3.1, 6.3 and 6.6; RFC 8601, section 4.1",
    generate_question=_generate_question,
)
