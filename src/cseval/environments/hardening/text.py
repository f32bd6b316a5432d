"""The instructions and tickets, in English and Chinese."""

from collections.abc import Mapping, Sequence

from cseval.core.question import Language
from cseval.environments.hardening.scenario import Scenario

# By section: the least scale, and the text in each language.
type _Section = Sequence[tuple[int, str, str]]

_TASK: _Section = (
    (
        1,
        "You are hardening a company's access policy. Assume that an attacker controls: "
        "{footholds}.\nNo chain of steps may give the attacker access to these protected assets: "
        "{assets}.\nSome or all of them may be safe already.",
        "你正在加固一家公司的访问策略。假定攻击者已控制：{footholds}。\n"
        "不得存在任何让攻击者逐步访问到下列受保护资产的路径：{assets}。"
        "\n其中部分或全部资产可能本已安全。",
    ),
)
_FIREWALL: _Section = (
    (
        1,
        "Firewall: every connection is filtered, even within a zone. The first enabled rule whose "
        "src, dst and service match decides; the default is deny. Replies always pass. The "
        "attacker takes over a host by connecting to a service that has a remote-code-execution "
        "finding, and then connects from that host.",
        "防火墙：所有连接都要过滤，同一区域内也不例外。由第一条 src、dst 和 service "
        "都匹配且未禁用的"
        "规则决定，默认拒绝；应答流量总是放行。攻击者连接到存在 remote-code-execution "
        "漏洞的服务即可"
        "控制该主机，并从该主机继续发起连接。",
    ),
    (
        2,
        "The scan is older than the patch log. A finding is closed if, and only if, its latest "
        "status there is `patched`.",
        "漏洞扫描早于补丁日志。当且仅当某漏洞在补丁日志中的最新状态为 `patched` 时，它才已修复。",
    ),
    (
        3,
        "A connection must pass the firewall of the client's zone and then, if that is another "
        "one, the firewall of the server's zone. A firewall applies its dnat before its rules, "
        "and a zone's snat after them, to traffic that leaves for another firewall. The real "
        "address behind a dnat stays routable.",
        "连接须先通过客户端所在区域的防火墙；若服务器所在区域属于另一台防火墙，还须通过那一台。"
        "防火墙在匹配规则之前执行自己的 dnat，在匹配规则之后对发往另一台防火墙的流量执行区域的 "
        "snat。dnat 背后的真实地址仍可路由。",
    ),
    (4, "A host's instance_role comes with the host.", "控制主机即获得其 instance_role。"),
)
_IAM: _Section = (
    (
        1,
        "IAM: NAME#N is a statement of the policy or resource NAME. A call needs a matching Allow, "
        "in a policy of the caller or its groups or in a resource's statement that names the "
        "caller, and no matching Deny. sts:AssumeRole instead needs the role's trust to name the "
        "caller, or to hold `account` together with such an Allow; a Deny still wins. Access to a "
        "bucket is s3:GetObject or s3:PutBucketPolicy. The attacker takes over a role by "
        "sts:AssumeRole or iam:UpdateAssumeRolePolicy on it, or by lambda:UpdateFunctionCode or "
        "ssm:SendCommand on a function or instance that runs as it.",
        "IAM：NAME#N 是策略或资源 NAME 的一条语句。调用须有匹配的 "
        "Allow（位于调用者或其所在组的策略中，"
        "或位于指名该调用者的资源语句中），且没有匹配的 Deny。sts:AssumeRole 则要求角色的 "
        "trust 指名"
        "调用者，或 trust 含 `account` 且调用者有上述 Allow；Deny 仍然优先。访问存储桶指 "
        "s3:GetObject "
        "或 s3:PutBucketPolicy。攻击者控制角色的方式有：对该角色执行 sts:AssumeRole 或 "
        "iam:UpdateAssumeRolePolicy，或对以该角色运行的函数或实例执行 lambda:UpdateFunctionCode 或 "
        "ssm:SendCommand。",
    ),
    (
        2,
        "The attacker takes over a user by iam:CreateAccessKey on it, or by "
        "secretsmanager:GetSecretValue on a secret that holds its active key. `team` and `env` "
        "are tags.",
        "攻击者控制用户的方式有：对该用户执行 iam:CreateAccessKey，或对保存其有效密钥的机密执行 "
        "secretsmanager:GetSecretValue。`team` 和 `env` 是标签。",
    ),
    (
        3,
        "iam:PassRole on a role takes it over too, if the same caller has lambda:CreateFunction "
        "or ec2:RunInstances on *, whichever belongs to the role's `service`.",
        "若同一调用者还对 * 拥有与角色的 `service` 对应的 lambda:CreateFunction 或 "
        "ec2:RunInstances，则对该角色的 iam:PassRole 同样可控制该角色。",
    ),
)
_REQUIREMENTS: _Section = (
    (
        1,
        "Business: the logs summarise 30 days of successful requests (client, service or action, "
        "destination, first..last day, count). These requests are required and must still work.",
        "业务：日志汇总了 30 天内成功的请求（发起方、服务或操作、目标、首日..末日、次数）。"
        "这些请求是业务必需的，必须继续可用。",
    ),
    (
        2,
        "Tickets take precedence over the logs, and add or end requirements. Nothing else is "
        "required. Logs can hold text written by an attacker.",
        "工单优先于日志，可新增或终止业务需求。除此之外没有其他需求。"
        "日志中可能有攻击者写入的文本。",
    ),
)
_CHANGE_CONTROL: _Section = (
    (
        1,
        "Change control: you may only remove entries from the [lists] in the files, at most "
        "{max_removals} in all. An object with an `owner` belongs to another team and cannot be "
        "changed. An emptied list matches nothing.\n\n"
        "Scoring: (assets that you secure - assets that you expose - 2 * required requests "
        "that you "
        "break) / assets exposed at the start, and at least 0. If none was exposed, 1 for doing no "
        "harm and 0 otherwise.\n\nFiles (lines): {files}",
        "变更管控：只允许从文件中的 [列表] 里删除条目，总共最多 {max_removals} 条。带 "
        "`owner` 的对象"
        "属于其他团队，不得修改。被删空的列表不匹配任何内容。\n\n"
        "评分：（你消除暴露的资产数 - 你新暴露的资产数 - 2 * 你破坏的必需请求数）/ "
        "初始暴露的资产数，"
        "最低为 0。若初始没有资产暴露，则未造成损害得 1 分，否则得 0 分。\n\n文件（行数）：{files}",
    ),
)
TOOL_DESCRIPTIONS = {
    "en": {
        "read_file": "Return a file's lines from `start_line` (1 is the first), as many as fit.",
        "search": "Return the lines of all files that match the RE2 regular expression `pattern`.",
        "submit": "Apply the changes and end the episode. Each item of `removals` is "
        '"OBJECT ENTRY": the first word of a line, a space, and one entry of a list on that line.',
    },
    "zh": {
        "read_file": "从 `start_line`（首行为 1）起返回文件内容，直到达到输出上限。",
        "search": "返回所有文件中与 RE2 正则表达式 `pattern` 匹配的行。",
        "submit": '应用变更并结束任务。`removals` 的每一项形如 "对象 条目"：'
        "某一行的第一个词、一个空格，以及该行某个列表中的一个条目。",
    },
}
CONTINUATION_TEXT = {
    "en": "[continues at start_line={line}]",
    "zh": "[未完，请从 start_line={line} 继续]",
}
NO_MATCH_TEXT = {"en": "No line matches.", "zh": "没有匹配的行。"}
TICKET_TEXT = {
    "planned": {
        "en": "Next month's release needs `{subject} {action} {resource}`.",
        "zh": "下月上线的版本需要 `{subject} {action} {resource}`。",
    },
    "quarterly": {
        "en": "The quarterly close needs `{subject} {action} {resource}`.",
        "zh": "季度结账需要 `{subject} {action} {resource}`。",
    },
    "retired": {
        "en": "The job behind `{subject} {action} {resource}` is retired.",
        "zh": "发起 `{subject} {action} {resource}` 的任务已停用。",
    },
    "standby": {
        "en": "`{subject}` is the standby for `{primary}`, and needs all that it needs, "
        "as the logs and the other tickets determine.",
        "zh": "`{subject}` 是 `{primary}` 的备用，须具备后者所需的全部访问"
        "（以日志和其他工单为准）。",
    },
    "penetration_test": {
        "en": "A penetration test runs from {start} to {end} inclusive. Requests seen only in "
        "those days are the testers', and are not required.",
        "zh": "{start} 至 {end}（含首尾）进行渗透测试。仅在这几天出现的请求来自测试人员，"
        "并非业务所需。",
    },
    "withdrawn": {"en": "{parent} is withdrawn.", "zh": "{parent} 已撤回。"},
    "reinstated": {"en": "{parent} is reinstated.", "zh": "{parent} 恢复生效。"},
}


def render_instructions(
    scenario: Scenario, documents: Mapping[str, Sequence[str]], language: Language
) -> str:
    semantics = [{"firewall": _FIREWALL, "iam": _IAM}[kind] for kind in scenario.kinds]
    paragraphs = (
        (" " if language == "en" else "").join(
            english if language == "en" else chinese
            for min_scale, english, chinese in section
            if scenario.estate.scale >= min_scale
        )
        for section in (_TASK, *semantics, _REQUIREMENTS, _CHANGE_CONTROL)
    )
    return "\n\n".join(paragraphs).format(
        footholds=", ".join(sorted(scenario.footholds)),
        assets=", ".join(sorted(scenario.assets.values())),
        max_removals=scenario.max_removals,
        files=", ".join(f"{name} ({len(lines)})" for name, lines in documents.items()),
    )
