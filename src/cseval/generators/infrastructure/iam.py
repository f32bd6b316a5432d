"""Which S3 requests AWS IAM allows: explicit denies, missing condition keys and policy types."""

import json
from fnmatch import fnmatchcase
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases, sample_four_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator, ResampleError

_IDENTITY = BilingualText("Identity policy", "基于身份的策略")
_BOUNDARY = BilingualText("Permissions boundary", "权限边界")
_BUCKET = BilingualText("Bucket policy", "存储桶策略")
_SCP = BilingualText("SCP", "SCP")
_NOTES = {
    _BUCKET: BilingualText(
        " (Principal, not shown, is this user's ARN)", "（省略的 Principal 为该用户的 ARN）"
    ),
    _SCP: BilingualText(
        " (the same at every level, from the root to this member account)",
        "（从根到该成员账户，各层级均相同）",
    ),
}
# The effects of each policy's statements.
_LAYOUTS = {
    "easy": [{_IDENTITY: "Allow Allow Deny"}],
    "medium": [
        {_IDENTITY: "Allow Allow Deny", _BOUNDARY: "Allow"},
        {_IDENTITY: "Allow Deny", _BUCKET: "Allow Deny"},
    ],
    "hard": [
        {_IDENTITY: "Allow Allow Deny", _BOUNDARY: "Allow", _BUCKET: "Allow Deny", _SCP: "Allow"},
        {_IDENTITY: "Allow Allow", _BOUNDARY: "Allow Deny", _BUCKET: "Allow Deny", _SCP: "Allow"},
    ],
}
_ACTIONS = ["GetObject", "PutObject", "DeleteObject", "GetObjectAcl", "PutObjectAcl"]
_BROAD = ["*", "*Object", "*Object*", "Get*", "Put*"]
_NARROW = ["Delete*", "*Acl", "Put*", "GetObject", "PutObject"]
_MFA, _IP, _ENDPOINT = "MultiFactorAuthPresent", "SourceIp", "SourceVpce"
_CONDITIONS = [
    ("Bool", _MFA, "true"),
    ("Bool", _MFA, "false"),
    ("BoolIfExists", _MFA, "false"),
    ("BoolIfExists", _MFA, "true"),
    ("Null", _MFA, "true"),
    ("IpAddress", _IP, "192.0.2.0/25"),
    ("NotIpAddress", _IP, "192.0.2.0/25"),
    ("StringEquals", _ENDPOINT, "vpce-a"),
    ("StringNotEquals", _ENDPOINT, "vpce-a"),
]
_ORIGINS = [(_IP, "192.0.2.9"), (_IP, "192.0.2.140"), (_ENDPOINT, "vpce-a"), (_ENDPOINT, "vpce-b")]


class Statement(NamedTuple):
    effect: str
    action: str
    inverted: bool
    resource: str
    condition: tuple[str, str, str] | None

    def applies_to(self, action: str, path: str, context: dict[str, str]) -> bool:
        if fnmatchcase(action, self.action) == self.inverted:
            return False
        if not fnmatchcase(path, self.resource):
            return False
        if not self.condition:
            return True
        operator, key, value = self.condition
        if operator == "Null":
            return key not in context
        if key not in context:
            return "Not" in operator or "IfExists" in operator
        is_match = int(context[key].split(".")[3]) < 128 if key == _IP else context[key] == value
        return is_match != ("Not" in operator)

    def format_line(self) -> str:
        body: dict[str, object] = {
            "Effect": self.effect,
            "NotAction" if self.inverted else "Action": f"s3:{self.action}",
            "Resource": "*" if self.resource == "*" else f"arn:aws:s3:::{self.resource}",
        }
        if self.condition:
            operator, key, value = self.condition
            body["Condition"] = {operator: {f"aws:{key}": value}}
        return json.dumps(body, separators=(",", ":"))


def _sample_statement(
    rng: Random, policy: BilingualText, effect: str, scopes: list[str], is_simple: bool
) -> Statement:
    if policy == _SCP:
        # Older SCP syntax has no Allow with NotAction, and a wildcard only at an action's end.
        return Statement(effect, rng.choice(["*", "Get*", "Put*"]), False, "*", None)
    inverted = not is_simple and policy != _BUCKET and rng.random() < 0.3
    conditional = not is_simple and rng.random() < (0.9 if effect == "Deny" else 0.25)
    broad = not inverted and (effect == "Allow" or (conditional and rng.random() < 0.5))
    return Statement(
        effect,
        rng.choice(_BROAD if broad else _NARROW),
        inverted,
        rng.choice(scopes),
        rng.choice(_CONDITIONS) if conditional else None,
    )


def _evaluate_policies(
    policies: dict[BilingualText, list[Statement]], action: str, path: str, context: dict[str, str]
) -> tuple[bool, BilingualText]:
    allows: dict[BilingualText, int] = {}
    for name, statements in policies.items():
        for number, statement in enumerate(statements, 1):
            if not statement.applies_to(action, path, context):
                continue
            if statement.effect == "Deny":
                return False, BilingualText(
                    f"{name.en} statement {number} matches, and an explicit deny always wins",
                    f"命中{name.zh}第 {number} 条，显式拒绝总是优先",
                )
            allows.setdefault(name, number)
    # A bucket policy that names a user needs neither the identity policy nor the boundary.
    grant = _BUCKET if _BUCKET in allows else _IDENTITY
    for name in (_SCP, grant) if grant == _BUCKET else (_SCP, grant, _BOUNDARY):
        if name in policies and name not in allows:
            return False, BilingualText(
                f"implicitly denied, as a needed Allow is missing ({name.en})",
                f"{name.zh}中缺少所需的 Allow，隐式拒绝",
            )
    bypasses_boundary = grant == _BUCKET and _BOUNDARY in policies and _BOUNDARY not in allows
    return True, BilingualText(
        f"{grant.en} statement {allows[grant]} allows it and no Deny matches"
        + "; a boundary's implicit deny does not limit a grant to the user's ARN"
        * bypasses_boundary,
        f"{grant.zh}第 {allows[grant]} 条允许，且未命中 Deny"
        + "；权限边界的隐式拒绝不限制直接授予用户 ARN 的权限" * bypasses_boundary,
    )


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    bucket = rng.choice(["payroll", "audit", "backup", "reports", "claims", "billing", "legal"])
    prefixes = rng.sample(["hr", "ops", "dev", "tax", "raw", "eu", "us", "logs"], 2)
    kinds = rng.sample(["csv", "pdf", "json", "zip"], 2)
    scopes = [f"{bucket}/{tail}" for tail in ("*", "*", "*", f"{prefixes[0]}/*", f"*.{kinds[0]}")]
    is_simple = difficulty == "easy"
    policies = {
        name: [
            _sample_statement(rng, name, effect, scopes, is_simple) for effect in effects.split()
        ]
        for name, effects in rng.choice(_LAYOUTS[difficulty]).items()
    }
    if any(len(set(statements)) < len(statements) for statements in policies.values()):
        raise ResampleError
    keys = {s.condition[1] for statements in policies.values() for s in statements if s.condition}

    def sample_case() -> Case:
        action = rng.choice(_ACTIONS)
        path = f"{bucket}/{rng.choice(prefixes)}/a.{rng.choice(kinds)}"
        context = dict([rng.choice(_ORIGINS)] if keys - {_MFA} else [])
        if _MFA in keys and (mfa := rng.choice(["true", "false", ""])):
            context[_MFA] = mfa
        is_allowed, reason = _evaluate_policies(policies, action, path, context)
        label = " ".join([action, path, *(f"{key}={value}" for key, value in context.items())])
        return Case(
            label,
            is_allowed,
            reason,
            decision_path=(reason, action) if is_allowed or is_simple else reason,
        )

    cases = sample_four_cases(rng, (sample_case() for _ in range(24)))
    english = chinese = ""
    for name, statements in policies.items():
        block, note = (
            format_code_block(s.format_line() for s in statements),
            _NOTES.get(name, BilingualText("", "")),
        )
        english += f"{name.en}{note.en}:{block}"
        chinese += f"{name.zh}{note.zh}：{block}"
    return GeneratedQuestion(
        BilingualText(
            "An AWS IAM user calls S3 on a bucket in the same account. Only these policy "
            f"statements apply.\n{english}Which requests are allowed?"
            + " An aws: key that a request does not list is absent."
            * bool(keys),
            "某 AWS IAM 用户访问同一账户的 S3 存储桶，适用的策略语句仅有以下这些。\n"
            f"{chinese}哪些请求会被允许？" + "请求中未列出的 aws: 条件键视为不存在。" * bool(keys),
        ),
        build_answer(cases),
        explain_cases(cases),
    )


IAM = Generator(
    name="iam-decision",
    version=1,
    subcategory="cloud-security",
    level="ability",
    skill="reasoning",
    topic="AWS IAM policy evaluation",
    source="AWS IAM User Guide: Policy evaluation logic; Condition operators",
    generate_question=_generate_question,
)
