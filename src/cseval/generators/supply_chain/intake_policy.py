"""Which candidate libraries meet an intake policy on provenance, advisories and licences."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block, join_clauses
from cseval.generators.multiple_answer import Case, build_answer, explain_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator

_OWNERS = ["kite", "oak", "pine", "fox", "moss", "reed", "lark", "elm"]
_PURPOSES = ["json", "yaml", "zip", "http", "csv", "pdf"]
# In the order of their SLSA build levels, from 1.
_BUILDERS = ["laptop", "hosted", "hardened"]
_LICENCES = ["MIT", "ISC", "Zlib", "MPL-2.0", "EPL-2.0"]
# With y for an allowed licence and n for another. AND binds tighter than OR.
_EXPRESSIONS = {
    True: ["y OR n AND n", "n AND y OR y", "(n OR y) AND y", "y AND (n OR y)", "n OR y"],
    False: ["(y OR n) AND n", "n OR y AND n", "y AND n OR n", "n AND (y OR y)", "y AND n"],
}
_VIOLATIONS = {
    "digest": BilingualText("the subject is another file", "subject 是另一个文件"),
    "repo": BilingualText("the signer is another repository", "签名者是另一个仓库"),
    "ref": BilingualText("the ref is not allowed", "ref 不符合要求"),
    "builder": BilingualText("the build level is too low", "构建级别不够"),
    "advisory": BilingualText(
        "a barred flaw is unfixed in this version", "该版本有未修复的禁入漏洞"
    ),
    "licence": BilingualText("the allowed licences don't suffice", "允许的许可证不足以满足表达式"),
}
_CHECKS = {"easy": 3, "medium": 5, "hard": 6}


class Policy(NamedTuple):
    main_allowed: bool
    level: int
    # Whether a vulnerability that needs user interaction is also disallowed.
    bars_interactive: bool
    # Two allowed, then the rest.
    licences: list[str]


def _sample_attestation(
    rng: Random, policy: Policy, repo: str, digest: str, violation: str
) -> list[str]:
    owner, purpose = repo.split("/")
    if violation == "digest":
        digest = f"{int(digest, 16) ^ rng.randrange(1, 0x10000):04x}"
    if violation == "repo":
        repo = rng.choice([f"{owner}-ci/{purpose}", f"{repo}-ci", f"{purpose}/{owner}"])
    release = f"v{rng.randint(1, 9)}"
    allowed_refs = [f"tags/{release}", "tags/stable"]
    denied_refs = [f"heads/{release}", "heads/tags", f"pull/{rng.randint(2, 9)}/merge"]
    (allowed_refs if policy.main_allowed else denied_refs).append("heads/main")
    ref = rng.choice(denied_refs if violation == "ref" else allowed_refs)
    min_builder_index = policy.level - 1
    builder = rng.choice(
        _BUILDERS[:min_builder_index] if violation == "builder" else _BUILDERS[min_builder_index:]
    )
    return [f"subject={digest}", f"signer={repo}@refs/{ref}", f"builder={builder}"]


def _sample_advisory(
    rng: Random, policy: Policy, major: int, minor: int, is_disallowed: bool
) -> str:
    disallowed_vectors, allowed_vectors = (
        ["N/PR:N/UI:N"],
        ["L/PR:N/UI:N", "N/PR:L/UI:N", "A/PR:N/UI:N"],
    )
    (disallowed_vectors if policy.bars_interactive else allowed_vectors).append("N/PR:N/UI:R")
    patched = not is_disallowed and rng.random() < 0.5
    vector = rng.choice(disallowed_vectors if is_disallowed or patched else allowed_vectors)
    fixed = minor - rng.randrange(3) if patched else minor + rng.randint(1, 3)
    return f" flaw AV:{vector} in <{major}.{fixed}"


def _sample_licence(rng: Random, policy: Policy, acceptable: bool) -> str:
    pools = {"y": rng.sample(policy.licences[:2], 2), "n": rng.sample(policy.licences[2:], 2)}
    shape = rng.choice(_EXPRESSIONS[acceptable])
    return " license " + "".join(
        pools[symbol].pop() if symbol in pools else symbol for symbol in shape
    )


def _describe_finding(line: str, violation: BilingualText, is_violated: bool) -> BilingualText:
    verdict = (
        violation if is_violated else BilingualText("no bar to this version", "不妨碍采用该版本")
    )
    return BilingualText(f"{line.strip()} ({verdict.en})", f"{line.strip()}（{verdict.zh}）")


def _sample_candidate(
    rng: Random, difficulty: Difficulty, policy: Policy, repo: str, violation: str
) -> tuple[list[str], list[BilingualText]]:
    """A candidate's record lines, and the findings that determine its verdict."""
    digest = f"{rng.getrandbits(16):04x}"
    major, minor = rng.randint(1, 9), rng.randint(8, 11)
    provenance = list(_VIOLATIONS)[:4]
    violations = [violation]
    if difficulty == "hard":
        # A second attestation with another violation: claims of the two must not be combined.
        violations.insert(rng.randrange(2), rng.choice([f for f in provenance if f != violation]))
    lines = [f"{repo} {major}.{minor} sha256={digest}"]
    findings = []
    for number, attestation_violation in enumerate(violations, 1):
        claims = _sample_attestation(rng, policy, repo, digest, attestation_violation)
        lines.append(" " + " ".join(claims[:2] if difficulty == "easy" else claims))
        verdict = (
            _VIOLATIONS[attestation_violation]
            if attestation_violation in provenance
            else BilingualText("all is in order", "各项均符合")
        )
        findings.append(
            BilingualText(
                f"in attestation {number} {verdict.en}", f"第 {number} 份证明中，{verdict.zh}"
            )
        )
    if difficulty != "easy":
        lines.append(_sample_advisory(rng, policy, major, minor, violation == "advisory"))
        findings.append(
            _describe_finding(lines[-1], _VIOLATIONS["advisory"], violation == "advisory")
        )
    if difficulty == "hard":
        lines.append(_sample_licence(rng, policy, violation != "licence"))
        findings.append(
            _describe_finding(lines[-1], _VIOLATIONS["licence"], violation == "licence")
        )
    return lines, findings


def _describe_policy(policy: Policy, difficulty: Difficulty) -> BilingualText:
    english = (
        "At least one attestation must both cover the library's file and be signed by its own "
        f"repository from a Git tag{' or the main branch' * policy.main_allowed}"
    )
    chinese = (
        "须至少有一份证明既针对该库的文件，又由其自己的仓库从 Git 标签"
        f"{'或 main 分支' * policy.main_allowed}签发"
    )
    if difficulty != "easy":
        english += (
            f", on a builder fit for SLSA Build L{policy.level} or above (hosted and hardened "
            "are hosted platforms that sign provenance; only hardened isolates builds and keys). "
            "The version must have no flaw that CVSS rates as Network with no privileges"
            + " and no user interaction"
            * (not policy.bars_interactive)
        )
        chinese += (
            f"，且构建环境至少达到 SLSA Build L{policy.level}"
            "（hosted 和 hardened 均为签发证明的托管平台，仅后者隔离构建和密钥）。"
            "该版本不得有 CVSS 攻击途径为网络且无需权限"
            f"{'、无需用户交互' * (not policy.bars_interactive)}的漏洞"
        )
    if difficulty == "hard":
        first, second = policy.licences[:2]
        english += f". Its SPDX license expression must be satisfiable within {first} and {second}"
        chinese += f"。其 SPDX 许可证表达式须仅凭 {first} 和 {second} 即可满足"
    return BilingualText(english + ".", chinese + "。")


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    policy = Policy(
        rng.random() < 0.4, rng.randint(2, 3), rng.random() < 0.5, rng.sample(_LICENCES, 5)
    )
    purpose = rng.choice(_PURPOSES)
    checks = rng.sample(list(_VIOLATIONS)[: _CHECKS[difficulty]], 3)
    violations = [*checks[: rng.choice([0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3])], "", "", "", ""][:4]
    rng.shuffle(violations)
    lines, cases = [], []
    for owner, violation in zip(rng.sample(_OWNERS, 4), violations, strict=True):
        repo = f"{owner}/{purpose}"
        record, findings = _sample_candidate(rng, difficulty, policy, repo, violation)
        lines += record
        cases.append(Case(repo, not violation, join_clauses(findings)))
    rules = _describe_policy(policy, difficulty)
    return GeneratedQuestion(
        BilingualText(
            "Candidate libraries, named by repository, with their provenance attestations "
            f"(valid signatures, shortened digests):{format_code_block(lines)}"
            f"Policy: {rules.en} Which may be adopted?",
            f"候选库（以仓库命名）及其来源证明（签名有效，摘要已缩写）：{format_code_block(lines)}"
            f"准入策略：{rules.zh}哪些可以采用？",
        ),
        build_answer(cases),
        explain_cases(cases),
    )


INTAKE_POLICY = Generator(
    name="intake-policy",
    version=1,
    subcategory="supply-chain-selection",
    level="application",
    skill="reasoning",
    topic="Choosing a dependency by provenance and risk",
    source="SLSA v1.0, build levels and verifying artifacts; CVSS v3.1; SPDX 2.3, annex D",
    generate_question=_generate_question,
)
