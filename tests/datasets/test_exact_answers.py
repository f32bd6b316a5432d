import pytest

import cseval
from tests.support.commands import write_rows

WHEN = "When did the attacker first sign in?"


@pytest.mark.parametrize(
    "question, key, answer, status",
    [
        (WHEN, "2026-03-02 09:14:00", "2026-03-02T09:14:00Z", "correct"),
        (WHEN, "2026-03-02T09:14:00Z", "2026-03-02 17:14:00+08:00", "correct"),
        (WHEN, "2026-03-02 09:14", "2026-03-02 09:14:59.5 UTC", "correct"),
        (WHEN, "2026-03-02 09:14", "2026-03-02 09:15:00", "wrong"),
        (WHEN, "2026-03-02 09:14:30", "2026-03-02 09:14", "wrong"),
        (WHEN, "2026-03-02 09:14:00.25", "2026-03-02 09:14:00.26", "wrong"),
        ("Which file was taken?", "payroll 2026.xlsx", "`Payroll 2026.xlsx`", "correct"),
        ("Which file was taken?", "payroll 2026.xlsx", "payroll 2025.xlsx", "wrong"),
        ("哪个文件被窃取？", "工资表 2026.xlsx", "工资表 2026.xlsx", "correct"),
        ("How did it persist?", "It replaced sethc.exe", "A backdoor in sethc.exe", "unjudged"),
    ],
)
def test_key_is_compared_by_its_kind(question, key, answer, status):
    (loaded,) = cseval.load_questions(write_rows([{"question": question, "answer": key}]))
    assert cseval.score_response(loaded, f"Answer: {answer}").status == status


def test_exact_type_needs_no_judge():
    row = {"question": "Why was it blocked?", "answer": "Access is denied", "type": "Exact"}
    (question,) = cseval.load_questions(write_rows([row]))
    assert cseval.score_response(question, "Answer: access is denied").status == "correct"


def test_incident_questions_without_their_logs_cause_a_warning(tmp_path, caplog):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "vpn.csv").write_text("user,ip\nli,192.0.2.1\n")
    (tmp_path / "questions.csv").write_text("question,answer\nWhich address?,192.0.2.1\n")
    cseval.load_questions(tmp_path)
    assert not caplog.text
    cseval.load_questions(tmp_path / "questions.csv")
    assert f"--data {tmp_path}" in caplog.text
