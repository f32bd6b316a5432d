"""A key with no options decides between an exact scorer and a judge."""

import random

import pytest

from cseval import InputError, load_questions
from cseval.core.prompt_templates import render_prompt
from cseval.datasets import prompt_parser
from tests.support.commands import write_rows
from tests.support.question_files import write_text

VECTOR = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
PROSE = ["A salt makes equal passwords hash differently.", "加盐使相同的口令得到不同的散列值。"]


def load_keys(*keys, text="Give the result.", **fields):
    rows = [{"question": f"{text} ({n})", "answer": key, **fields} for n, key in enumerate(keys)]
    return load_questions(write_rows(rows))


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (VECTOR, {"cvss_vector": VECTOR}),
        (VECTOR[9:], {"cvss_vector": VECTOR[9:]}),
        ("CVE-2099-0001", {"cve_id": "CVE-2099-0001"}),
        ("CWE-89", {"cwe_id": "CWE-89"}),
        ("CWE-89: SQL Injection", {"cwe_id": "CWE-89"}),
        ("CWE-79（跨站脚本）", {"cwe_id": "CWE-79"}),
        ("CAPEC-66.", {"capec_id": "CAPEC-66"}),
        ("TA0001", {"tactic_id": "TA0001"}),
        ("T1059.001", {"technique_id": "T1059.001"}),
        ("T1071, T1573, and T1083", {"technique_id": ["T1071", "T1573", "T1083"]}),
        ("T1071 T1573", {"technique_id": ["T1071", "T1573"]}),
        ("T1071 (C2), T1573 (TLS)", {"technique_id": ["T1071", "T1573"]}),
        ("M1021、M1038", {"mitigation_id": ["M1021", "M1038"]}),
        (["M1021", "M1038"], {"mitigation_id": ["M1021", "M1038"]}),
        ("['M1021', 'M1038']", {"mitigation_id": ["M1021", "M1038"]}),
    ],
)
@pytest.mark.parametrize("fields", [{}, {"type": "extraction"}])
def test_identifier_key_is_an_extraction(key, expected, fields):
    (question,) = load_keys(key, **fields)
    assert (question.type, question.answer) == ("extraction", expected)
    assert question.fields == tuple(expected)


@pytest.mark.parametrize("key", ["9.8", 443, "65,535", "X", "HIGH", "APT29", "192.0.2.1"])
def test_number_or_token_is_a_value_even_beside_prose(key):
    question, *others = load_keys(key, *PROSE)
    assert (question.type, question.checker, question.answer) == ("experimental", "value", str(key))
    assert {other.type for other in others} == {"subjective"}


@pytest.mark.parametrize("keys", [("SQL injection", "Path traversal"), ("高危", "拒绝服务")])
def test_short_phrase_is_a_value_only_among_labels(keys):
    assert {question.checker for question in load_keys(*keys)} == {"value"}
    assert {question.type for question in load_keys(*keys, *PROSE)} == {"subjective"}


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Is it a true positive or a false positive?", "false positive"),
        ("是误报还是攻击？", "误报"),
    ],
)
def test_label_that_the_question_lists_is_a_value(text, key):
    assert load_keys(key, *PROSE, text=text)[0].checker == "value"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Why salt passwords?", "Rainbow tables"),
        ("为什么要加盐？", "防彩虹表"),
        ("Name the flaw.", "It is CWE-89, since the input reaches the query."),
        ("Name the flaw.", "CWE-89 or CWE-564"),
        ("Name the goals.", "Confidentiality, integrity, availability"),
    ],
)
def test_open_question_stays_subjective(text, key):
    assert load_keys(key, text=text)[0].type == "subjective"


@pytest.mark.parametrize("key", ["CWE-89", "9.8", "SSH"])
def test_stated_type_takes_precedence(key):
    assert [(q.type, q.answer) for q in load_keys(key, type="简答题")] == [("subjective", key)]


def test_zero_and_one_are_numbers_beside_other_numbers():
    assert [question.answer for question in load_keys("0.0", "1", "7.5")] == ["0.0", "1", "7.5"]
    with pytest.raises(InputError, match="a number or a truth value"):
        load_keys("0", "1")


def test_cti_bench_layout_names_the_field_after_the_key():
    text = f"URL\tDescription\tPrompt\tGT\nu\tA bug.\tGive the vector for: A bug.\t{VECTOR}\n"
    assert load_questions(write_text(text, "q.tsv"))[0].answer == {"cvss_vector": VECTOR}


@pytest.mark.parametrize(
    "text",
    [
        "Give the result. Steps: (a) open a socket (b) bind it (c) close it twice.",
        "The code will a) allocate b) free c) free again. Give the result.",
        "Give the result.\nA. Read the report\nB. Find the cause\nC. End with the result",
        "按以下步骤作答：A、阅读日志 B、找出原因 C、给出结论",
    ],
)
@pytest.mark.parametrize(
    ("key", "expected_type"),
    [
        ("CWE-415", "extraction"),
        ("443", "experimental"),
        ("F", "true_false"),
        (PROSE[0], "subjective"),
    ],
)
@pytest.mark.parametrize("field", ["prompt", "question"])
def test_lettered_steps_are_not_options(text, key, expected_type, field):
    (question,) = load_questions(write_rows([{field: text, "answer": key}]))
    assert (question.type, question.options, question.question) == (expected_type, (), text)
    (question,) = load_questions(write_rows([{field: text, "answer": "x", "type": "essay"}]))
    assert text in render_prompt(question)


@pytest.mark.parametrize("field", ["prompt", "question"])
@pytest.mark.parametrize("stem", ["Which?", "Which are the first steps?", "Pick the next step:"])
def test_lettered_lines_are_options_if_the_key_selects_one(field, stem):
    text = f"{stem}\nA. CWE-79\nB. CWE-89"
    for key in ("B", "CWE-89", ["B"]):
        (question,) = load_questions(write_rows([{field: text, "answer": key}]))
        assert (question.options, question.answer) == (("CWE-79", "CWE-89"), "B")
    for key in ("D", "Tailgatng"):
        with pytest.raises(InputError, match="not one of the options"):
            load_questions(write_rows([{field: text, "answer": key}]))


def test_fast_path_splits_options_as_the_general_parser_does(monkeypatch):
    rng = random.Random(0)
    fragments = ["甲", "x", " ", "", "a) y", " C. 丙", "(", "\n", "\nA. z", " D 丁", "\r", "B."]
    texts = [
        "哪个？"
        + "".join(
            f"\n{letter}{delimiter}{''.join(rng.choices(fragments, k=2))}"
            for letter in "ABCD"[: rng.randint(1, 4)]
        )
        for delimiter in rng.choices(".、)", k=3000)
    ]
    assert sum(prompt_parser._split_final_lines(text) is not None for text in texts) > 300
    actual = list(map(prompt_parser.split_options, texts))
    monkeypatch.setattr(prompt_parser, "_split_final_lines", lambda text: None)
    assert actual == list(map(prompt_parser.split_options, texts))
