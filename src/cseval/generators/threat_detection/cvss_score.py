"""The CVSS 3.1 base score of a vulnerability described in prose, without its metrics."""

from random import Random

from cvss import CVSS3

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block, join_sentences
from cseval.generators.types import (
    BilingualText,
    ExactValue,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_FINDINGS = {
    "AV": {
        "N": BilingualText(
            "It can be attacked across routers, from the Internet.", "可从互联网跨路由器攻击。"
        ),
        "A": BilingualText(
            "The attack uses link-layer frames on the same LAN.", "须在同一局域网发送二层帧。"
        ),
        "L": BilingualText("It is reached only through a Unix socket.", "只能经 Unix 套接字触发。"),
        "P": BilingualText(
            "The attacker must plug in a USB device by hand.", "攻击者须亲手插入 USB 设备。"
        ),
    },
    "AC": {
        "L": BilingualText("The attack works every time, unprepared.", "无需准备即可稳定利用。"),
        "H": BilingualText(
            "It takes many tries to win a narrow race.", "须反复尝试才能赢得窗口极短的竞态。"
        ),
    },
    "PR": {
        "N": BilingualText("The attacker needs no account.", "攻击者无需账号。"),
        "L": BilingualText("The attacker needs an ordinary account.", "攻击者需要普通账号。"),
        "H": BilingualText(
            "The attacker needs an administrator account.", "攻击者需要管理员账号。"
        ),
    },
    "UI": {
        "N": BilingualText("Nobody else has to do anything.", "无需他人配合。"),
        "R": BilingualText("Another user must then open a preview.", "还须另一用户打开预览。"),
    },
    "S": {
        "U": BilingualText(
            "The effects stay in the product's own resources.", "影响限于产品自身的资源。"
        ),
        "C": BilingualText(
            "The effects escape the product's sandbox and fall on the host system.",
            "影响会越出产品的沙箱，作用于宿主系统。",
        ),
    },
    "C": {
        "H": BilingualText("All data, keys included, can be read.", "可读取含密钥在内的全部数据。"),
        "L": BilingualText("A few minor log lines leak, at random.", "会随机泄露少量次要日志。"),
        "N": BilingualText("Nothing is disclosed.", "不泄露任何信息。"),
    },
    "I": {
        "H": BilingualText("Any protected file can be rewritten.", "可改写任意受保护文件。"),
        "L": BilingualText("Only a few minor labels can be altered.", "只能篡改少量次要标签。"),
        "N": BilingualText("Nothing can be modified.", "无法修改任何数据。"),
    },
    "A": {
        "H": BilingualText("Service can be kept fully down.", "可使服务持续完全中断。"),
        "L": BilingualText("Service can be slowed but not stopped.", "可使服务变慢但不会中断。"),
        "N": BilingualText("Service runs on unaffected.", "服务运行不受影响。"),
    },
}
# Facts that belong to the temporal or environmental score.
_IRRELEVANT_FINDINGS = [
    BilingualText("Exploit code is public.", "利用代码已公开。"),
    BilingualText("No patch exists yet.", "目前尚无补丁。"),
    BilingualText("Our own firewall blocks outsiders.", "我方防火墙已阻断外部访问。"),
    BilingualText("Our own copy holds only test data.", "我方实例只存有测试数据。"),
]
_WEIGHTS = [
    "AV N/A/L/P .85/.62/.55/.2; AC L/H .77/.44; UI N/R .85/.62",
    "PR N/L/H .85/.62/.27 (S:C .85/.68/.5); C,I,A H/L/N .56/.22/0",
    "ISS = 1-(1-C)(1-I)(1-A); E = 8.22*AV*AC*PR*UI",
    "S:U Roundup(min(6.42*ISS+E, 10))",
    "S:C Roundup(min(1.08*(7.52*(ISS-.029)-3.25*(ISS-.02)^15+E), 10))",
]


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    metrics = {name: rng.choice(list(values)) for name, values in _FINDINGS.items()}
    if difficulty == "easy":
        metrics["S"] = "U"
    findings = [_FINDINGS[name][value] for name, value in metrics.items()]
    if difficulty != "easy":
        findings += rng.sample(_IRRELEVANT_FINDINGS, 1 if difficulty == "medium" else 2)
        rng.shuffle(findings)
    if difficulty == "hard":
        findings.append(
            BilingualText(
                "\nA retest found the following, which overrides the above where they differ:",
                "\n复测推翻了部分结论，以下列结果为准：",
            )
        )
        for name in rng.sample(list(metrics), 3):
            metrics[name] = rng.choice([v for v in _FINDINGS[name] if v != metrics[name]])
            findings.append(_FINDINGS[name][metrics[name]])
    if all(metrics[name] == "N" for name in "CIA"):
        raise ResampleError

    vector = "/".join(["CVSS:3.1", *map(":".join, metrics.items())])
    scored = CVSS3(vector)
    score, impact, exploitability = (
        f"{scored.base_score:.1f}",
        f"{scored.isc:.3f}",
        f"{scored.esc:.3f}",
    )
    cve, report, weights = (
        f"CVE-2099-{rng.randrange(1000, 10_000)}",
        join_sentences(findings),
        format_code_block(_WEIGHTS),
    )
    steps = join_sentences(
        BilingualText(f"{text.en[:-1]}: {name}:{value}.", f"{text.zh[:-1]}：{name}:{value}。")
        for name, value in metrics.items()
        for text in [_FINDINGS[name][value]]
    )
    return GeneratedQuestion(
        BilingualText(
            f"Findings on {cve}, a flaw in an appliance's software: "
            + report.en.replace(" \n", "\n")
            + f"\nGive its CVSS 3.1 base score, to one decimal place. For reference:{weights}",
            f"某设备软件漏洞 {cve} 的分析结论：{report.zh}\n"
            f"请给出其 CVSS 3.1 基础分，保留一位小数。参考：{weights}",
        ),
        ExactValue(score),
        BilingualText(
            f"{steps.en} Nothing else affects a base score. {vector} has impact {impact} and "
            f"exploitability {exploitability}, which give {score}.",
            f"{steps.zh}其他因素不影响基础分。{vector} 的影响分为 {impact}，"
            f"可利用性分为 {exploitability}，"
            f"基础分为 {score}。",
        ),
    )


CVSS_SCORE = Generator(
    name="cvss-score",
    version=1,
    subcategory="threat-intelligence",
    level="ability",
    skill="scientific-computing",
    scenario="vulnerability-analysis",
    topic="CVSS 3.1 base score",
    source="FIRST, CVSS v3.1 Specification Document, sections 2 and 7",
    generate_question=_generate_question,
)
