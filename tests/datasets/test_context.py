"""Text that a question depends on joins the question, and nothing else does."""

import pytest

from cseval import DataFile, InputError, load_questions
from cseval.core.prompt_templates import render_prompt
from tests.support.commands import write_rows
from tests.support.question_files import write_table, write_text, write_workbook

CASE = "An intruder follows a worker through the badge door while carrying boxes."
CHOICE = {"question": "Which attack is this?", "options": ["Phishing", "Tailgating"], "answer": "B"}
JOINED = f"{CASE}\n\nWhich attack is this?"


def load_texts(data):
    return [question.question for question in load_questions(data)]


@pytest.mark.parametrize(
    "name",
    [
        *("Case Study", "Scenario", "input", "Alert", "Log", "Background", "Raw Log", "Email Body"),
        *("Incident Description", "code_snippet", "Alert details (from SIEM)", "Situation"),
        *("案例", "案例描述", "背景信息", "告警内容", "日志片段", "场景", "材料", "邮件正文"),
    ],
)
def test_input_column_joins_the_question_at_any_position(name):
    header, cells = ["Question", "A", "B", "Answer"], [CHOICE["question"], "x", "y", "B"]
    assert load_texts(write_table([[name, *header], [CASE, *cells]])) == [JOINED]
    assert load_texts(write_workbook(Q=[[*header, name], [*cells, CASE]])) == [JOINED]
    assert load_texts(write_rows([CHOICE | {name: CASE}])) == [JOINED]


@pytest.mark.parametrize(
    "name", ["context", "Passage", "CVE Description", "text", "代码", "事件描述"]
)
def test_ambiguous_column_joins_only_before_the_key(name, caplog):
    assert load_texts(write_rows([{name: CASE} | CHOICE])) == [JOINED]
    try:
        assert load_texts(write_rows([CHOICE | {name: CASE}])) == [CHOICE["question"]]
        message = caplog.text
    except InputError as error:
        message = str(error)
    assert repr(name) in message
    assert "context=" in message
    assert load_texts(DataFile("questions.jsonl", {"context": name})) == [JOINED]


@pytest.mark.parametrize(
    "name",
    [
        *("Explanation", "Rationale", "Case Analysis", "Answer Context", "Reasoning", "support"),
        *(
            "Notes",
            "解析",
            "案例分析",
            "答案说明",
            "Log Source",
            "Alert ID",
            "metadata",
            "environment",
        ),
    ],
)
def test_explanations_and_other_columns_stay_out_of_the_prompt(name):
    (question,) = load_questions(write_rows([{name: CASE} | CHOICE]))
    assert CASE not in render_prompt(question)


@pytest.mark.parametrize(
    ("scenario", "is_joined"),
    [
        ("A clerk gets a fake invoice.", True),
        ("员工收到一张假发票", True),
        ("Log analysis", False),
        ("Scenario 3", False),
        ("tailgating", False),
        ("nan", False),
    ],
)
def test_scenario_joins_unless_it_is_a_tag_a_number_or_the_key(scenario, is_joined):
    (question,) = load_questions(write_rows([CHOICE | {"scenario": scenario}]))
    assert question.question == f"{scenario}\n\n" * is_joined + CHOICE["question"]
    assert question.scenario == ("log-analysis" if scenario == "Log analysis" else None)


@pytest.mark.parametrize(
    ("name", "text"), [("Header", "Is this header safe?"), ("证书", "该证书是否可信？")]
)
def test_column_that_the_question_names_joins(name, text):
    rows = [{"question": text, "answer": "no", name: "X: 1"}]
    assert load_texts(write_rows(rows)) == [f"X: 1\n\n{text}"]


def test_source_document_of_a_self_contained_question_is_not_sent(caplog):
    row = {"content": CASE} | CHOICE | {"question": "Which attack needs physical access?"}
    assert load_texts(write_rows([row])) == [row["question"]]
    assert "columns not read: 'content'" in caplog.text


def test_squad_layout():
    spans = {"text": ["Tailgating"], "answer_start": [0]}
    row = {"context": CASE, "question": CHOICE["question"], "answers": spans}
    (question,) = load_questions(write_rows([row]))
    assert (question.question, question.answer) == (JOINED, "Tailgating")


def test_context_joins_once():
    row = CHOICE | {"question": f"{CASE}  Which?", "scenario": CASE}
    assert load_texts(write_rows([row])) == [row["question"]]
    assert load_texts(write_rows([CHOICE | {"scenario": CASE, "Case": CASE}])) == [JOINED]
    name = write_rows([CHOICE | {"scenario": CASE}])
    assert load_texts(DataFile(name, {"question": ["scenario", "question"]})) == [JOINED]


def test_several_columns_join_in_order_and_can_repeat_the_row_above():
    name = write_text(
        "背景,日志,题目,答案\n某公司遭入侵,GET /a,正常吗？,否\n同上,GET /b,正常吗？,是\n"
    )
    assert load_texts(name) == [f"某公司遭入侵\n\nGET /{path}\n\n正常吗？" for path in "ab"]


def test_structured_context_is_rendered_and_does_not_decide_options_or_language():
    row = {"log": ["a) start sshd on the host", "b) stop sshd"], "alert": {"rule": "扫描"}}
    (question,) = load_questions(write_rows([row | {"question": "正常吗？", "answer": "否"}]))
    assert (
        question.question
        == 'a) start sshd on the host\nb) stop sshd\n\n{"rule": "扫描"}\n\n正常吗？'
    )
    assert (question.type, question.language) == ("true_false", "zh")


@pytest.mark.parametrize("field", ["context", "scenario"])
def test_context_can_be_ignored(field):
    name = write_rows([CHOICE | {"scenario": CASE}])
    assert load_texts(DataFile(name, {field: ""})) == [CHOICE["question"]]


def test_prompt_is_sent_as_published():
    row = {"scenario": CASE, "description": "It is T1200.", "answer": "T1200"}
    (question,) = load_questions(write_rows([row | {"prompt": f"Name the technique. {CASE}\n"}]))
    assert render_prompt(question) == f"Name the technique. {CASE}\n"
    name = write_rows([row | {"prompt": "Name the technique."}])
    with pytest.raises(InputError, match=r"don't contain the column 'scenario'.*question=prompt"):
        load_questions(name)
    columns = {"context": "scenario", "question": "prompt", "prompt": ""}
    assert load_texts(DataFile(name, columns)) == [f"{CASE}\n\nName the technique."]


@pytest.mark.parametrize(
    ("name", "cells", "keys"),
    [
        ("Observed", ["cmd.exe started by winword.exe", "backup job started on time"], "yes no"),
        ("Observed", ["cmd.exe started by winword.exe", "mshta.exe started by excel"], "yes yes"),
        ("现象", ["凌晨出现大量外连", "备份任务按时完成"], "是 否"),
        ("Port", ["23", "22"], "yes no"),
        ("Domain", ["xkqzvb.example", "shop.example"], "yes no"),
        ("URL", ["http://a.example/1", "http://a.example/2"], "yes no"),
        ("environment", ["production", "test"], "yes no"),
    ],
)
@pytest.mark.parametrize("field", ["question", "prompt"])
def test_unread_column_that_distinguishes_rows_is_an_error(name, cells, keys, field):
    rows = [["Suspicious?", key, cell] for key, cell in zip(keys.split(), cells, strict=True)]
    file = write_table([[field, "answer", name], *rows])
    with pytest.raises(InputError, match=f"line 3: .*line 2.*'{name}'.*context={name}"):
        load_questions(file)
    assert len(load_questions(DataFile(file, {"context": ""}))) == 2
    columns = {"context": name, "question": field, "prompt": ""}
    assert load_texts(DataFile(file, columns)) == [f"{cell}\n\nSuspicious?" for cell in cells]


def test_accidental_duplicates_are_loaded():
    rows = [
        CHOICE | {"question": f"No. {max(n, 1)}?", "objective": f"Learn to spot attack no. {n}"}
        for n in range(20)
    ]
    assert len(load_questions(write_rows(rows))) == 20
    rows = [CHOICE | {"": n, "created_at": f"2026-01-0{n}", "category": n} for n in "12"]
    assert len(load_questions(write_rows(rows))) == 2
