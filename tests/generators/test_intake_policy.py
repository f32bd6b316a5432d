import re

from packaging.version import Version

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)

LEVELS = {"laptop": 1, "hosted": 2, "hardened": 3}


def is_satisfiable(expression, policy):
    """Python's `and` and `or` have the precedence that SPDX gives AND and OR."""

    def translate_token(word):
        return word[0].lower() if word[0] in ("AND", "OR") else str(word[0] in policy)

    return eval(re.sub(r"[\w.-]+", translate_token, expression), {"__builtins__": {}})


def meets_policy(record, policy):
    repo, version, digest = record.replace("sha256=", "").split()[:3]
    refs = r"tags/\S+|heads/main" if "main" in policy else r"tags/\S+"
    proof = rf"subject={digest} signer={repo}@refs/(?:{refs})(?: builder=(\S+))?$"
    level = re.search(r"Build L(\d)", policy)
    builders = re.findall(proof, record, re.M)
    if not any(not level or LEVELS[builder] >= int(level[1]) for builder in builders):
        return False
    disallowed_metrics = {"AV:N", "PR:N"} | (
        {"UI:N"} if re.search("interaction|交互", policy) else set()
    )
    for vector, fixed in re.findall(r"flaw (\S+) in <(\S+)", record):
        if disallowed_metrics <= set(vector.split("/")) and Version(version) < Version(fixed):
            return False
    return all(
        is_satisfiable(expression, policy) for expression in re.findall("license (.*)", record)
    )


def test_targets_match_reference_solver():
    for question in generate_instances("intake-policy"):
        (lines,) = extract_code_blocks(question)
        records = {record.split()[0]: record for record in re.split(r"\n(?! )", "\n".join(lines))}
        policy = question.question.rpartition("```")[2]
        assert (
            select_letters(question, lambda repo: meets_policy(records[repo], policy))
            == question.answer
        )
