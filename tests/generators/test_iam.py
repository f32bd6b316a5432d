import json
import re
from ipaddress import ip_address, ip_network

from tests.support.generated_questions import generate_instances, select_letters

KINDS = {
    "identity": ("Identity", "基于身份"),
    "boundary": ("Permissions", "权限边界"),
    "bucket": ("Bucket", "存储桶策略"),
    "scp": ("SCP",),
}


def matches_wildcard(pattern, text):
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text))


def evaluate_condition(operator, expected, actual):
    inside = actual and "/" in expected and ip_address(actual) in ip_network(expected)
    return {
        "Bool": actual == expected,
        "BoolIfExists": actual in (None, expected),
        "Null": (actual is None) == (expected == "true"),
        "StringEquals": actual == expected,
        "StringNotEquals": actual != expected,
        "IpAddress": inside,
        "NotIpAddress": not inside,
    }[operator]


def is_allowed(question, request):
    action, path, *pairs = request.split()
    context = dict(f"aws:{pair}".split("=") for pair in pairs)
    effects = {}
    for heading, body in re.findall(r"([^\n]+)\n```\n(.*?)\n```", question.question, re.S):
        (kind,) = (kind for kind, starts in KINDS.items() if heading.startswith(starts))
        effects[kind] = {
            statement["Effect"]
            for statement in map(json.loads, body.split("\n"))
            if matches_wildcard(statement.get("Action", "*"), f"s3:{action}")
            and not matches_wildcard(statement.get("NotAction", ""), f"s3:{action}")
            and matches_wildcard(statement["Resource"], f"arn:aws:s3:::{path}")
            and all(
                evaluate_condition(operator, expected, context.get(key))
                for operator, tests in statement.get("Condition", {}).items()
                for key, expected in tests.items()
            )
        }
    if any("Deny" in policy_effects for policy_effects in effects.values()) or not effects.get(
        "scp", True
    ):
        return False
    return effects.get("bucket") or (effects["identity"] and effects.get("boundary", True))


def test_targets_match_reference_solver():
    for question in generate_instances("iam-decision"):
        assert (
            select_letters(question, lambda request: is_allowed(question, request))
            == question.answer
        )
