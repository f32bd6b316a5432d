"""Sheets of labelled cases, and filters by tag."""

import json
from pathlib import Path

import msgspec
import pytest

import cseval
from cseval import InputError, load_questions
from cseval.datasets.select import select_sample
from tests.support.commands import invoke_cli

TRIAGE = """Alert ID,Site,Severity,Raw Log,Analyst,Verdict,Closing comment
A-1,north,High,encoded command from a document,kim,True Positive,macro
A-2,"north, lab",Low,weekly scan from 192.0.2.5,kim,FP,scanner
A-3,south,Low,weekly scan from 192.0.2.6,lee,false_positive,scanner
A-4,South,Low,new administrator in a change window,lee,False Positive,
"""


def write_sheet(text):
    Path("cases.csv").write_text(text, encoding="utf-8")
    return "cases.csv"


def list_labels(questions):
    return [
        dict(zip(q.letters, q.options, strict=True)).get(str(q.answer), q.answer) for q in questions
    ]


def test_triage_sheet_is_asked_without_its_outcome_columns():
    questions = load_questions(write_sheet(TRIAGE.replace("false_positive", "False Positive")))
    assert [(q.id, q.answer) for q in questions] == [
        ("A-1", "A"),
        ("A-2", "B"),
        ("A-3", "B"),
        ("A-4", "B"),
    ]
    assert questions[0].options == ("True Positive", "False Positive")
    assert questions[0].question == (
        "Site: north\nSeverity: High\nRaw Log: encoded command from a document\n\n"
        "How should this case be classified?"
    )


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (
            "告警周报\n序号,告警内容,研判结果\n1,登录失败,真实攻击\n2,例行扫描,误报",
            ["真实攻击", "误报"],
        ),
        ("Findings\n\nDescription,Severity\nbanner,Low\nopen shell,Critical", ["Low", "Critical"]),
        ("事件描述,威胁等级\n域控被加密,1\n横幅泄露,4\n弱口令,2", ["1", "4", "2"]),
        ("Alert,Type,Label\ndump,EDR,TP\nbackup,EDR,FP", ["TP", "FP"]),
        ("Alert,is_malicious\ndump,1\nbackup,0", [True, False]),
        ("告警,是否误报\n备份任务,是\n转储凭据,否", [True, False]),
        ("Verdict,Subject,Body\nphishing,Invoice,pay\nclean,Lunch,noon", ["phishing", "clean"]),
        ("Question,Severity\nRate the severity: x,High\nRate the severity: y,Low", ["High", "Low"]),
        ("Question,Severity,Class\nWhat is TLS?,High,3B\nWhat is SSH?,Low,3B", [None, None]),
        (
            "Alert,Options,Answer\ndump,True positive|False positive,TP\n"
            "backup,True positive|False positive,误报",
            ["True positive", "False positive"],
        ),
        (
            "Command,Technique ID,Technique Name\nschtasks,T1053.005 Task,Task\n"
            "whoami,Owner (T1033),Owner",
            [{"technique_id": "T1053.005"}, {"technique_id": "T1033"}],
        ),
    ],
)
def test_label_layouts(text, labels):
    assert list_labels(load_questions(write_sheet(text))) == labels


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("Alert,Severity,Technique\nx,High,T1059\ny,Low,T1033", "answer=Severity"),
        ("Frage,Answer\nWelcher Port?,SSH\nWelches Protokoll?,TLS", "--column question="),
        ("text,label\nx,0\ny,1", "Add a Question column"),
        ("Alert,Verdict\nx,TP\ny,FP\nz,", "has no answer"),
    ],
)
def test_ambiguous_sheet_error_names_the_fix(text, fix):
    with pytest.raises(InputError, match=fix):
        load_questions(write_sheet(text))


@pytest.mark.parametrize(
    ("labels", "text", "expected"),
    [
        ("TP FP", "A false positive.", "FP"),
        ("TP FP", "This is a true positive, not a false positive.", "TP"),
        ("TP FP", "Verdict: TP\nThe false positive rate is low.", "TP"),
        (
            "TP FP",
            "It looks like a true positive. It is a scanner, so this is a false positive.",
            "FP",
        ),
        ("TP FP", "Not a true positive.", "FP"),
        ("TP FP", '{"verdict": "false_positive"}', "FP"),
        ("TP FP", "It could be a true positive or a false positive.", None),
        ("TP FP", "I can't tell whether this is a true positive.", None),
        ("真实攻击 误报", "这不是误报，是真实攻击。", "真实攻击"),
        ("真实攻击 误报", "无法判断是否为误报。", None),
        ("Critical Medium Low", "The attack complexity is low. Severity: Critical", "Critical"),
        ("Critical Medium Low", "Low privileges are needed, so I rate it as medium.", "Medium"),
        ("Critical Medium Low", "Severity: Medium to Critical", None),
        ("严重 中 低", "严重程度：低", "低"),
    ],
)
def test_label_is_extracted_from_prose(labels, text, expected):
    options = tuple(labels.split())
    question = cseval.Question(id="1", type="single", language="en", question="?", options=options)
    extracted = cseval.score_response(question, text).extracted
    assert (extracted and options[question.letters.index(extracted)]) == expected


def test_any_column_filters_a_run_and_only_then_joins_the_question(serve):
    server, data = serve("B"), write_sheet(TRIAGE)
    tags = ["--tag", "site=LAB", "--tag", "site=south", "--tag", "Analyst=lee"]
    process = invoke_cli(
        "run", "openai:m", "--base-url", server.url, "--data", data, *tags, "--json"
    )
    summary = json.loads(process.stdout)
    assert (summary["questions"], summary["accuracy"], summary["partial"]) == (2, 100, True)
    assert b"metadata" not in msgspec.json.encode(load_questions(data))
    assert invoke_cli("run", "openai:m", "--tag", "site").returncode == 2


def test_sheet_with_a_reply_column_is_scored_by_row_order():
    data = write_sheet("Alert,Verdict,Mine\nx,True positive,TP\ny,FP,TP\nz,False positive,误报")
    replies = cseval.DataFile(data, {"response": "Mine"})
    assert cseval.score(replies, data, tags={"alert": ["x", "y"]}).summary.accuracy == 50


def test_bundled_tags_filter_and_unknown_ones_are_listed():
    core = load_questions("core")
    expected = [q for q in core if q.scenario == "log-analysis" and q.difficulty == "hard"]
    assert expected
    assert select_sample(core, tags={"scenario": "Log analysis", "difficulty": "hard"}) == expected
    with pytest.raises(InputError, match="values are: easy, hard, medium"):
        select_sample(core, tags={"difficulty": "extreme"})
    with pytest.raises(InputError, match=r"tag 'answer'\. Name one of scenario"):
        select_sample(core, tags={"answer": "A"})


@pytest.mark.parametrize("title", ["", "Classification,Internal,\n"])
def test_case_with_a_column_name_as_a_value_is_not_the_header(title):
    sheet = (
        "Indicator,Kind,Verdict\n192.0.2.1,ip,Malicious\na.example,domain,Benign\nb,url,Benign\n"
    )
    questions = load_questions(write_sheet(title + sheet))
    assert list_labels(questions) == ["Malicious", "Benign", "Benign"]
