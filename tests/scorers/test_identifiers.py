"""Identifiers are extracted by their grammar, wherever they are in a reply."""

import pytest

from cseval import Question, Reply
from cseval.scorers.rule_based import score_completion

METRICS = "AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
VECTOR = f"CVSS:3.1/{METRICS}"
# The field, its target, and another identifier of that kind.
IDENTIFIERS = [
    ("cvss_vector", VECTOR, VECTOR.replace("AV:N", "AV:L")),
    ("cve_id", "CVE-2099-1234", "CVE-2099-4321"),
    ("cwe_id", "CWE-89", "CWE-20"),
    ("capec_id", "CAPEC-66", "CAPEC-7"),
    ("technique_id", "T1059.001", "T1486"),
    ("tactic_id", "TA0002", "TA0040"),
    ("mitigation_id", "M1038", "M1021"),
]


def score_reply(field, target, text, prompt=None):
    question = Question(
        id="q",
        type="extraction",
        language="en",
        question="?",
        prompt=prompt,
        fields=(field,),
        answer={field: target},
    )
    return score_completion(question, Reply(text=text))


@pytest.mark.parametrize(
    "template",
    [
        "{x}",
        "Answer: {x}",
        "{field}: {x}",
        '{{"{field}": "{x}"}}',
        "Therefore, the appropriate CWE is **{x}**.",
        "{x}\n\nThe input reaches the query unescaped.",
        "The best match is {x}.",
        "It is remote.\n\nCVSS v3.1 Vector String: {x}\n\nBase score: 9.8",
        "This is a textbook case ({x}), since input is not escaped.",
        "{x}: Improper Handling of Input",
        "```\n{x}\n```\nHope this helps!",
        "It is not {y}. It is {x}.",
        "This is {x} rather than {y}.",
        "{y} is too broad.\n\n{x}",
        "This maps to {x}. Its parent is {y}.",
        "Answer: {x} (a child of {y})",
        "Answer: {x}\n\nRelated:\n- {y}",
        "Answer: {x}, {y} is too broad",
        "Answer: {x}\n\nOne could argue for {y}, but it is too broad.",
        "{x} fits best, while {y} is too broad.",
        "Answer: {y}. No wait, {x}.",
        "Answer: {y}\n\nFinal answer: {x}",
        "Both {y} and {x} come to mind. Therefore {x} it is.",
        "<think>{y}</think>{x}",
        "该漏洞对应{x}，因为输入未经转义。",
        "不是{y}，而是{x}。",
        "答案：{x}\n相关编号：{y}",
    ],
)
def test_identifier_is_extracted_from_any_position(template):
    for field, target, other in IDENTIFIERS:
        verdict = score_reply(field, target, template.format(x=target, y=other, field=field))
        assert (verdict.status, verdict.extracted) == ("correct", {field: target})


@pytest.mark.parametrize(
    "template",
    [
        "{x} or {y}",
        "{x}, {y}",
        "{x}\n{y}",
        "{x} / {y}",
        "- {x}: one name\n- {y}: another name",
        "Answer: {x} ({y})",
        "Answer: {x} (Some Name) or {y} (Another Name)",
        "Answer: {x} (could be {y})",
        "Answer: {x}. It could also be {y}.",
        "Answer: {x}\nor\n{y}",
        "Answer: {x}\nAlternatively: {y}",
        "Answer: {x}. {y} is also possible.",
        "It involves {x} in the parser and {y} in the handler.",
        "答案：{x}，也可能是{y}",
    ],
)
def test_several_identifiers_get_no_credit(template):
    for field, target, other in IDENTIFIERS:
        for first, second in ((target, other), (other, target)):
            verdict = score_reply(field, target, template.format(x=first, y=second))
            assert verdict.status in ("wrong", "no_answer")


@pytest.mark.parametrize("text", ["The input is not escaped.", "It is not CWE-89.", "Injection"])
def test_reply_without_asserted_identifier_is_no_answer(text):
    assert score_reply("cwe_id", "CWE-89", text).status == "no_answer"


@pytest.mark.parametrize("text", [METRICS, "/".join(reversed(METRICS.split("/"))), f"{VECTOR}/E:X"])
def test_vector_spelling_is_ignored(text):
    assert score_reply("cvss_vector", VECTOR, text).status == "correct"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Answer: M1038, M1021", "correct"),
        ("Use M1021 (Restrict Web Content) and M1038 (Execution Prevention).", "correct"),
        ("1. **M1021**: restricts content.\n\n2. **M1038**: blocks it.", "correct"),
        ("- M1021 helps.\n- M1017 does little.\n\nM1021, M1038", "correct"),
        ("应采用M1021、M1038两项措施。", "correct"),
        ("Answer: M1038", "wrong"),
        ("Answer: M1038 or M1021", "wrong"),
        ("Answer: M1038, M1021, M1017", "wrong"),
    ],
)
def test_identifier_list(text, status):
    assert score_reply("mitigation_id", ["M1021", "M1038"], text).status == status


def test_parent_technique_is_correct_only_if_prompt_excludes_subtechniques():
    prompt = "Name the technique. Do not give sub-techniques."
    assert score_reply("technique_id", "T1218.001", "T1218", prompt).status == "correct"
    assert score_reply("technique_id", "T1218.001", "T1059", prompt).status == "wrong"
    assert score_reply("technique_id", "T1218.001", "T1218").status == "wrong"


def test_other_field_names_are_compared_by_the_grammar_of_the_target():
    assert score_reply("cwe", "CWE-89", "cwe: SQL injection (CWE-89)").status == "correct"
    assert score_reply("cwe", "CWE-89", "I see CWE-89 in this handler.").status == "correct"
    assert score_reply("vector", VECTOR, f"vector: {METRICS}").status == "correct"
