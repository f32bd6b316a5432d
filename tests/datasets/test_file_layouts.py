"""Column names, nesting and placeholders, as other tools export them."""

import json

import pytest

import cseval
from cseval import InputError, load_questions
from tests.support.commands import write_rows
from tests.support.question_files import load_summaries, write_table, write_text

CHOICE = {"question": "Which?", "options": ["x", "y"], "answer": "B"}
EXPECTED = [("Which?", "single", ("x", "y"), "B", None)]


@pytest.mark.parametrize(
    "name",
    [
        *("correct_options", "Correct Choices", "gold_label", "answer_letter", "true_answer"),
        *("expected_output", "ground_truth_answer", "correctOptionIds", "ideal", "正确项", "标答"),
    ],
)
def test_compound_key_column_names(name):
    row = {"question": "Which?", "options": ["A. SSH", "B. Telnet", "C. TLS"], name: ["A", "C"]}
    assert load_summaries(write_rows([row]))[0][1:4] == ("multiple", ("SSH", "Telnet", "TLS"), "AC")


@pytest.mark.parametrize("name", ["choice", "answer_choices", "option_list", "候选项"])
def test_compound_option_column_names(name):
    rows = [{"question": "Which?", name: ["x", "y"], "answer": "B"}]
    assert load_summaries(write_rows(rows)) == EXPECTED


def test_question_nested_under_instruction():
    nested = {"question": "Which tool was used?", "choice": {"A": "Mimikatz", "B": "Nmap"}}
    row = {"instruction": nested, "input": "The intruder scanned with Nmap.", "output": "B"}
    text = "The intruder scanned with Nmap.\n\nWhich tool was used?"
    expected = [(text, "single", ("Mimikatz", "Nmap"), "B", None)]
    assert load_summaries(write_rows([row])) == expected
    assert load_summaries(write_table([row, [json.dumps(nested), row["input"], "B"]])) == expected


@pytest.mark.parametrize(
    "row",
    [
        {"id": 1, "data": CHOICE},
        {"input": {"question": "Which?", "choices": ["x", "y"]}, "target": "B"},
        {"input": {"question": "Which?", "choices": ["x", "y"]}, "output": "B"},
        {"instruction": {"question": "Which?", "choice": ["x", "y"]}, "output": "B"},
        {"题目": {"题干": "Which?", "选项": {"A": "x", "B": "y"}}, "答案": "B"},
        {"question": {"text": "Which?", "choices": ["x", "y"]}, "answer": "B"},
        {"question": "Which?", "input": "A. x\nB. y", "answer": "B"},
        {"instruction": "Which?", "options": ["x", "y"], "answer": "B"},
        {"input": [{"role": "user", "content": "Which?\nA. x\nB. y"}], "ideal": "B"},
    ],
)
def test_nested_layouts(row):
    assert load_summaries(write_rows([row, row | {"id": 2}])) == EXPECTED * 2
    assert load_summaries(write_rows([row])) == EXPECTED


@pytest.mark.parametrize("field", ["source", "explanation", "topic", "category", "author", "level"])
@pytest.mark.parametrize("value", [{"book": "Notes", "page": 4}, [{"page": 4}], True])
def test_descriptive_field_with_another_type_is_ignored(field, value):
    (question,) = load_questions(write_rows([CHOICE | {field: value}]))
    assert (getattr(question, field), question.answer) == (None, "B")


def test_lists_of_text_in_descriptive_fields_are_kept():
    row = CHOICE | {"source": ["RFC 1", "RFC 2"], "category": ["Web", "TLS"]}
    (question,) = load_questions(write_rows([row]))
    assert (question.source, question.category) == ("RFC 1, RFC 2", "Web")


@pytest.mark.parametrize("field", ["environment", "metadata"])
@pytest.mark.parametrize("value", ["Linux", {"name": "x", "version": 1, "seed": 1, "scale": 1}])
def test_environment_and_metadata_columns_are_not_read(field, value):
    expected = load_questions(write_rows([CHOICE]))
    assert load_questions(write_rows([CHOICE | {field: value}])) == expected


def test_agent_type_is_rejected():
    with pytest.raises(InputError, match="line 1: the type 'agent' can't be read from a file"):
        load_questions(write_rows([{"question": "Find it.", "type": "Agent"}]))


@pytest.mark.parametrize("cell", ["", "[]", "nan"])
def test_empty_options_column_gives_an_open_question(cell):
    text = (
        f"question,answers,label,language,ability,domain\nWhy salt?,{cell},,English,Recall,Crypto"
    )
    assert load_summaries(write_text(text)) == [("Why salt?", "subjective", (), None, "Crypto")]


@pytest.mark.parametrize(
    "cells", ["nan,nan", "nan,", "NaN,", "<NA>,<NA>", "None,None", "N/A,N/A", "-,-", "无,无"]
)
def test_padding_is_not_an_option(cells):
    text = f"question,A,B,C,D,answer,category\nWhich?,x,y,{cells},B,nan\n"
    assert load_summaries(write_text(text)) == EXPECTED


@pytest.mark.parametrize(
    "options", [["x", "y", None], ["x", "y", float("nan")], "['x', 'y', nan]", "x|y|nan"]
)
def test_padding_in_a_list_is_not_an_option(options):
    assert load_summaries(write_rows([CHOICE | {"options": options}])) == EXPECTED


@pytest.mark.parametrize(
    "row", ["Which?,x,y,None,A", "Which?,x,y,NaN,C", "What is 0/0?,0,undefined,NaN,A", "?,x,y,无,A"]
)
def test_real_option_that_resembles_padding_is_kept(row):
    (question,) = load_questions(write_text(f"question,A,B,C,answer\n{row}"))
    assert len(question.options) == 3


def load_shuffled_options(*options):
    header = ["Question", "Correct Answer", *(f"Incorrect Answer {n}" for n in (1, 2, 3))]
    rows = [[f"Best way to store password {n}?", *options] for n in range(12)]
    return [question.options for question in load_questions(write_table([header, *rows]))]


@pytest.mark.parametrize(
    "option",
    [
        *("Same as above, but with a salt", "The above, plus MFA", "As above with a pepper"),
        *("Like the previous one, but salted", "Ditto, salted", "The same, but salted"),
        *("同上，但加盐", "在上一项的基础上加盐", "上述做法再加盐", "与上面相同，但加盐"),
    ],
)
def test_relative_option_still_follows_its_predecessor(option):
    orders = load_shuffled_options("bcrypt", "Plain SHA-1", option, "Plain text")
    assert {order.index(option) - order.index("Plain SHA-1") for order in orders} == {1}
    assert len({order.index("bcrypt") for order in orders}) > 1


@pytest.mark.parametrize(
    "option",
    ["以上两项", "前两种都可以", "Both of the above", "The first two", "Same as below", "A和B"],
)
def test_positional_option_prevents_the_shuffle(option):
    options = ("bcrypt", "SHA-1", option, "MD5")
    assert set(load_shuffled_options(*options)) == {options}


def score_replies(replies, questions):
    run = cseval.score(replies, write_rows(questions))
    return [result.verdict.status for result in run.results]


def test_replies_with_another_numbering_are_matched_by_prompt():
    instruction = "Read the report and give its weakness. " * 10
    questions = [{"prompt": f"{instruction}Bug {n}.", "answer": f"CWE-{n}"} for n in (20, 79, 89)]
    replies = [
        row | {"id": index, "response": row["answer"], "prediction": "CWE-1"}
        for index, row in enumerate(questions)
    ]
    assert score_replies(write_rows(replies, "replies.jsonl"), questions) == ["correct"] * 3


@pytest.mark.parametrize("has_ids", [True, False])
def test_replies_are_matched_to_questions_with_context(has_ids):
    questions = [
        {"id": n, "alert": f"Alert text {n}", "question": "Benign?", "answer": key}
        for n, key in enumerate(["yes", "no"])
    ]
    omitted = "alert" if has_ids else "id"
    replies = [
        {name: row[name] for name in row if name != omitted} | {"response": row["answer"]}
        for row in reversed(questions)
    ]
    assert score_replies(write_rows(replies, "replies.jsonl"), questions) == ["correct"] * 2


def test_numbered_log_of_replies():
    log = write_text("#####1#####\nFirst, x.\nAnswer: B\n\n#####2#####\nAnswer: A\n", "log.txt")
    assert score_replies(log, [CHOICE, CHOICE]) == ["correct", "wrong"]
