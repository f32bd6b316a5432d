"""Grading extraction questions field by field."""

import random

import pytest

from cseval import Question, Reply, load_questions
from cseval.scorers.rule_based import score_completion

KEY = {"cve": "CVE-2099-1234", "product": "Larkspur Proxy", "fixed_versions": ["5.2.9", "6.0.3"]}


def get_status(reply, key=KEY):
    question = Question(
        id="q", type="extraction", language="en", question="?", fields=tuple(key), answer=key
    )
    return score_completion(question, Reply(text=reply)).status


@pytest.mark.parametrize(
    "reply",
    [
        "cve: CVE-2099-1234\nproduct: Larkspur Proxy\nfixed_versions: 5.2.9, 6.0.3",
        "Here:\n- **Fixed versions:** `v6.0.3` and `v5.2.9`.\n- **CVE**: cve-2099-1234\n"
        "- **Product**: LARKSPUR  proxy\n\nThe product is otherwise safe.",
        "ｃｖｅ：ＣＶＥ－２０９９－１２３４\nproduct：Larkspur Proxy\n"
        "fixed_versions：5.2.9、6.0.3 版本。",
        '```json\n{\n "cve": "CVE-2099-1234",\n "product": "Larkspur Proxy",\n'
        ' "fixed_versions": [\n  "5.2.9",\n  "6.0.3"\n ]\n}\n```',
        '{"cve": "CVE-2099-1234", "product": "Larkspur Proxy", '
        '"fixed_versions": ["5.2.9", "6.0.3"]}',
        "| cve | CVE‑2099‑1234 |\n| product | Larkspur Proxy |\n| fixed_versions | 5.2.9; 6.0.3 |",
        "| CVE | Product | Fixed versions |\n|---|---|---|\n"
        "| CVE-2099-1234 | Larkspur Proxy | 5.2.9, 6.0.3 |",
        "cve: CVE-2099-1234\nproduct: Larkspur Proxy\nfixed_versions:\n5.2.9\n6.0.3\n\n"
        "Explanation:\n- cve: stated first\n- product: named there",
        "cve: CVE-2099-1\ncve: CVE-2099-1234\nproduct: Larkspur Proxy\nfixed_versions: 5.2.9, 6.0.3"
        "\n- cve: this is the one that bypasses the factor",
        "cve: ...\ncve: CVE-2099-1234 (the bypass)\nproduct:\nLarkspur Proxy\n"
        "fixed_versions:\n- 5.2.9\n- 6.0.3\n\nDone.",
        "漏洞编号（cve）：CVE-2099-1234\n产品（product）：Larkspur Proxy\n"
        "修复版本（fixed_versions）：5.2.9 和 6.0.3",
        "| cve | CVE-2099-1234 | the bypass |\n| product | Larkspur Proxy | line 1 |\n"
        "| fixed_versions | 5.2.9 (5.x branch), 6.0.3 (6.x branch) | both |",
        "### cve\nCVE-2099-1234\n\n**product** – Larkspur Proxy\n"
        "Both fixed versions: 5.2.9, 6.0.3  # one for each branch",
        "$$\\begin{aligned}\n\\text{cve} &: \\text{CVE-2099-1234} \\\\\n"
        "\\text{product} &: \\text{Larkspur Proxy} \\\\\n"
        "\\text{fixed\\_versions} &: 5.2.9,\\ 6.0.3\n\\end{aligned}$$",
        "cve: CVE-2099-1\n\nNote: that one is a crash.\n\n"
        "cve: CVE-2099-1234\nproduct: Larkspur Proxy\nfixed_versions: 5.2.9, 6.0.3\n"
        "Other product: Heron\n(cve = CVE-2099-1 was withdrawn)",
    ],
)
def test_fields_are_extracted_from_any_format(reply):
    assert get_status(reply) == "correct"


@pytest.mark.parametrize(
    ("expected", "actual", "is_correct"),
    [
        ("CWE-79", "cwe 79", True),
        ("CWE-79", "CWE-079", True),
        ("CWE-79", "CWE-79: Cross-site Scripting", True),
        ("CWE-79", "CWE-79, CWE-89", False),
        ("CWE-79", "CWE-79 (or CWE-89)", False),
        ("CWE-79", "CWE-79 or CWE-89", False),
        ("Log4j", "Log4j (also Tomcat, nginx)", False),
        ("CWE-79", "not CWE-79", False),
        ("CWE-79", "CWE-790", False),
        ("2001:db8::1", "2001:0DB8:0:0:0:0:0:1", True),
        ("192.0.2.1", "192[.]0[.]2[.]1", True),
        ("192.0.2.1", "192.0.2.10", False),
        ("https://a.example/x", "hxxps://a[.]example/x", True),
        ("ab12cd34ef56", "AB:12:CD:34:EF:56", True),
        ("<2.4.1", "versions before 2.4.1", True),
        ("<2.4.1", "2.4.1 之前的版本", True),
        ("<2.4.1", "2.4.1 and earlier", False),
        (">=1.0, <=1.9", "1.0 through 1.9", True),
        (">=1.0, <2.0", "[1.0, 2.0)", True),
        (">=1.0, <2.0", "1.0 to 2.0", False),
        (["1.0-1.2", "2.0-2.2"], "1.0 to 2.2, 2.0 to 1.2", False),
        ("1.10", "1.1", False),
        ("214", "214 wei", True),
        ("214", "214 or more", False),
        ("09:23:16", "09:23:16 UTC", True),
        (["none"], "[]", True),
        (["none"], "无", True),
        (["B1", "B6"], "B1 → B6", True),
        ("a@mail.test", "<a@mail.test>", True),
        ("glyph_load", "glyph_load()", True),
        ("Cross-site scripting (XSS)", "cross-site scripting", True),
        ("Office (Mac)", "Office (Windows)", False),
        ("Windows 10 (1809)", "Windows 10", False),
        (["a.example", "b.example"], "a.example", False),
        (r"C:\Temp\x.exe", r'"c:\\temp\\x.exe"', True),
    ],
)
def test_values(expected, actual, is_correct):
    assert get_status(f"a: {actual}\nb: x", {"a": expected, "b": "x"}) == (
        "correct" if is_correct else "wrong"
    )


def test_a_missing_field_is_wrong_and_no_field_is_no_answer():
    assert get_status("cve: CVE-2099-1234\nproduct: Larkspur Proxy") == "wrong"
    assert get_status("It is hard to say.") == "no_answer"


def test_correction_with_remark_overrides_value():
    assert (
        get_status("a: 214\nb: x\nNo.\na: 186 (paid out twice)", {"a": "214", "b": "x"}) == "wrong"
    )


@pytest.mark.parametrize("value", ["\nlib\n", "\n* lib\n", " lib — the only one"])
def test_a_value_may_be_the_name_of_another_field(value):
    assert get_status(f"lib: 1.2\npublic:{value}", {"lib": "1.2", "public": ["lib"]}) == "correct"


def test_a_lone_field_needs_no_label():
    assert get_status("It reflects input.\n\n**CWE-79**", {"cwe": "CWE-79"}) == "correct"
    assert get_status("CWE-89\nCWE-79", {"cwe": "CWE-79"}) == "wrong"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Answer: db7", "correct"),
        ("答案：db7", "correct"),
        ("**Answer:** `db7`\n\nIt is the only host in the log.", "correct"),
        ("The answer is db7.", "correct"),
        ("The answer is in the third line.\n\ndb7", "correct"),
        ("Answer: db8", "wrong"),
        ("Answer: db7, db8", "wrong"),
        ("Answer:\ndb8\ndb7", "wrong"),
    ],
)
def test_a_lone_field_may_be_called_the_answer(reply, expected):
    assert get_status(reply, {"host": "db7"}) == expected


def test_every_bank_key_is_accepted_shuffled_and_refused_with_an_extra_value():
    rng = random.Random(1)
    keys = [question.answer for question in load_questions("core") if question.fields]
    assert keys
    for key in keys:
        lines = [
            f"**{name}**: "
            + (value if isinstance(value, str) else ", ".join(rng.sample(value, len(value))))
            for name, value in rng.sample(list(key.items()), len(key))
        ]
        assert get_status("\n".join(lines).upper(), key) == "correct", key
        assert get_status("\n".join(lines) + ", 9.9.9", key) == "wrong", key
