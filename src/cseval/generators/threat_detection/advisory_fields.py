"""What to act on in an invented advisory, after its later updates have corrected it."""

from dataclasses import dataclass
from random import Random

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_bullets, join_sentences
from cseval.generators.types import BilingualText, Extraction, GeneratedQuestion, Generator

# Described by their mechanism, so that naming the class takes knowledge.
_WEAKNESSES = {
    22: BilingualText("a file name can climb out of its folder", "文件名可跳出限定目录"),
    78: BilingualText("a host name reaches a shell unescaped", "主机名未转义即传给 shell"),
    79: BilingualText(
        "comments run as script in readers' browsers", "评论会在浏览器中作为脚本执行"
    ),
    89: BilingualText("a filter is spliced into a database query", "筛选值被拼入数据库查询"),
    352: BilingualText("other sites can submit forms as the user", "其他网站可借用户会话提交表单"),
    502: BilingualText("Java objects are rebuilt from a cookie", "直接从 Cookie 还原 Java 对象"),
    918: BilingualText("the server fetches any URL it is given", "服务器会请求任意指定的 URL"),
}
_NOT_EXPLOITED = [
    BilingualText("A PoC is public, but no attacks are known.", "PoC 已公开，未见攻击。"),
    BilingualText("Only researchers have exploited it.", "仅研究人员成功利用过。"),
    BilingualText("Only scanning has been seen.", "目前只见扫描探测。"),
]
_EXPLOITED = [
    BilingualText("It was used to breach customers.", "已被用于入侵客户。"),
    BilingualText("Intruders used it before disclosure.", "披露前已遭入侵者利用。"),
]
_BENIGN_HOST_ROLES = [
    BilingualText("{} is the vendor's update server.", "{} 是厂商的更新服务器。"),
    BilingualText("{} is a victim.", "{} 是受害方。"),
    BilingualText(
        "The implant tests connectivity at the benign {}.", "木马访问正常站点 {} 以测试连通性。"
    ),
]
_FEATURES = ["LDAP", "SAML", "WebDAV", "SNMP"]
_PRODUCTS = ["Gateway", "Portal", "Console", "Vault"]
_SITES = ["sync", "cdn", "mail", "cloud", "static", "api", "files", "portal", "update", "img"]


@dataclass
class Vulnerability:
    cve: str
    cwe: int
    # It can be exploited only where this is turned on, if there is one.
    feature: str
    # The first safe patch number on each branch.
    fixes: dict[str, int]

    def format_entry(self, status: BilingualText) -> BilingualText:
        description = _WEAKNESSES[self.cwe]
        versions = ", ".join(f"{branch}.{patch}" for branch, patch in self.fixes.items())
        needs = BilingualText(f" (only with {self.feature} on)", f"（仅限启用 {self.feature} 时）")
        return BilingualText(
            f"{self.cve}: {description.en}{needs.en * bool(self.feature)}. Fixed in {versions}. "
            + status.en,
            f"{self.cve}：{description.zh}{needs.zh * bool(self.feature)}。修复版本 {versions}。"
            + status.zh,
        )


def _sample_vulnerabilities(rng: Random, count: int, branches: list[str]) -> list[Vulnerability]:
    numbers = sorted(rng.sample(range(1000, 10_000), count))
    kinds = rng.sample(list(_WEAKNESSES), count)
    # One vulnerability always applies, so an upgrade version always exists.
    features = rng.sample(["", *rng.sample(_FEATURES, count - 1)], count)
    patches = {branch: rng.sample(range(3, 15), count) for branch in branches}
    return [
        Vulnerability(
            f"CVE-2099-{number}", kinds[n], features[n], {b: patches[b][n] for b in branches}
        )
        for n, number in enumerate(numbers)
    ]


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    count, revisions = {"easy": (2, 0), "medium": (3, 1), "hard": (3, 3)}[difficulty]
    major = rng.randrange(2, 9)
    branches = [f"{major + n}.{rng.randrange(6)}" for n in range(2 if revisions else 1)]
    branch = rng.choice(branches)
    vulnerabilities = _sample_vulnerabilities(rng, count, branches)
    exploited = rng.choice(vulnerabilities)
    entries = [
        vulnerability.format_entry(
            rng.choice(_EXPLOITED if vulnerability is exploited else _NOT_EXPLOITED)
        )
        for vulnerability in vulnerabilities
    ]
    benign_host, added_server, *servers = (f"{site}[.]example" for site in rng.sample(_SITES, 4))
    role, listed = rng.choice(_BENIGN_HOST_ROLES), ", ".join(servers)
    indicators = [
        BilingualText(f"The implant takes orders from {listed}.", f"木马从 {listed} 接收指令。"),
        BilingualText(role.en.format(benign_host), role.zh.format(benign_host)),
    ]
    entries.append(join_sentences(rng.sample(indicators, 2)))

    for subject in rng.sample(["cause", "fix", "server"], revisions):
        if subject == "cause":
            exploited = rng.choice(
                [
                    vulnerability
                    for vulnerability in vulnerabilities
                    if vulnerability is not exploited
                ]
            )
            english = f"the intrusions in fact used only {exploited.cve}."
            chinese = f"入侵实际只利用了 {exploited.cve}。"
        elif subject == "fix":
            vulnerability, line = rng.choice(vulnerabilities), rng.choice([branch, *branches])
            vulnerability.fixes[line] += rng.randrange(2, 8)
            version = f"{line}.{vulnerability.fixes[line]}"
            english = (
                f"on {line}.x the patch for {vulnerability.cve} can be bypassed before {version}."
            )
            chinese = f"在 {line}.x 上，{vulnerability.cve} 的补丁在 {version} 之前可被绕过。"
        else:
            dropped = servers.pop(rng.randrange(2))
            servers.append(added_server)
            english = f"{dropped} was listed in error; {added_server} also issues orders."
            chinese = f"{dropped} 系误报；{added_server} 也在下发指令。"
        entries.append(BilingualText(f"Update: {english}", f"更新：{chinese}"))

    enabled = [
        vulnerability.feature
        for vulnerability in vulnerabilities
        if vulnerability.feature and rng.random() < 0.4
    ]
    enabled = enabled or [rng.choice(_FEATURES)]
    relevant = [
        vulnerability
        for vulnerability in vulnerabilities
        if vulnerability.feature in ("", *enabled)
    ]
    upgrade = f"{branch}.{max(vulnerability.fixes[branch] for vulnerability in relevant)}"
    c2 = [server.replace("[.]", ".") for server in servers]
    product, advisory = rng.choice(_PRODUCTS), format_bullets(entries)
    installed_version, features = f"{branch}.{rng.randrange(3)}", ", ".join(enabled)
    classes = ", ".join(map(str, _WEAKNESSES))
    needed = ", ".join(
        f"{vulnerability.cve} ({branch}.{vulnerability.fixes[branch]})"
        for vulnerability in relevant
    )
    weakness = _WEAKNESSES[exploited.cwe]
    return GeneratedQuestion(
        BilingualText(
            f"An advisory for Example {product}, latest entry last:{advisory.en}"
            f"We run {installed_version}, with only these features on: {features}. "
            "As things now stand, give "
            "exploited_cve (the CVE exploited in the wild), cwe (its class as CWE-N, with N among "
            f"{classes}), c2 (all C2 domains) and upgrade_to (the lowest version on our branch "
            "that fixes every flaw that affects us).",
            f"Example {product} 安全公告（越靠后越新）：{advisory.zh}"
            f"我方运行 {installed_version}，启用的功能只有 {features}。"
            "请按最新情况给出 exploited_cve"
            f"（遭在野利用的 CVE）、cwe（其类型，写作 CWE-N，N 取自 {classes}）、c2（全部 C2 域名）"
            "和 upgrade_to（我方所用分支中修复所有影响我方的漏洞的最低版本）。",
        ),
        Extraction(
            {
                "exploited_cve": exploited.cve,
                "cwe": f"CWE-{exploited.cwe}",
                "c2": c2,
                "upgrade_to": upgrade,
            }
        ),
        BilingualText(
            f"Real intrusions are finally attributed to {exploited.cve}, where {weakness.en}: "
            f"CWE-{exploited.cwe}. Only {' and '.join(c2)} are still held to issue orders. We need "
            f"the fixes for {needed}, so the lowest safe version is {upgrade}.",
            f"真实入侵最终归因于 {exploited.cve}：{weakness.zh}，属于 CWE-{exploited.cwe}。"
            f"仍被认定下发指令的只有 {'、'.join(c2)}。我方需要修复 {needed}，"
            f"故最低安全版本为 {upgrade}。",
        ),
    )


ADVISORY_FIELDS = Generator(
    name="advisory-fields",
    version=1,
    subcategory="threat-intelligence",
    level="application",
    skill="summarization",
    scenario="vulnerability-analysis",
    topic="Acting on a security advisory",
    source="MITRE CWE; CISA Known Exploited Vulnerabilities Catalog, inclusion criteria",
    generate_question=_generate_question,
)
