"""Numbers, dates and quoting as different locales and programs write them."""

import datetime
import random

import pytest

from cseval import InputError, load_questions
from cseval.report.model_metadata import resolve_facts
from cseval.tabular.local_formats import LocalFormat, detect_local_format, parse_date, parse_number
from tests.support.commands import write_quiz
from tests.support.question_files import write_table, write_text
from tests.support.simulated_runs import simulate_run


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("0,15", 0.15), ("0,150", 0.15), ("2,5 €", 2.5), ("$1,200.50", 1200.5), (".5", 0.5)],
        *[("1.200,50", 1200.5), ("1 200", 1200), ("1'200", 1200), ("1,5B", 1.5e9), ("2元", 2)],
        *[("1.250", 1.25), ("7,00E+09", 7e9), ("1.000.000", 1e6), ("70亿", 7e9), ("1e-7", 1e-7)],
    ],
)
def test_unambiguous_numbers(text, expected):
    assert parse_number(text, LocalFormat()) == expected


def test_ambiguous_number_is_resolved_by_its_file_or_rejected():
    with pytest.raises(ValueError, match=r"1\.25 or as 1250"):
        parse_number("1,250", LocalFormat())
    assert parse_number("1,250", detect_local_format(["0,15", "3"], [])) == 1.25
    assert parse_number("1,250", detect_local_format(["0.15", "3"], [])) == 1250
    assert parse_number("1.250", LocalFormat(), is_count=True) == 1250


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y年%m月%d日", "%Y-%m-%d %H:%M:%S", "%d.%m.%Y"),
        *("%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%d/%m/%Y", "%m/%d/%Y"),
    ],
)
def test_dates_round_trip(pattern):
    rng = random.Random(0)
    dates = [datetime.date(2020, 1, 1) + datetime.timedelta(rng.randrange(3000)) for _ in range(50)]
    texts = [date.strftime(pattern) for date in dates]
    local_format = detect_local_format([], texts)
    assert [parse_date(text, local_format) for text in texts] == dates


def test_facts_in_local_formats():
    run = simulate_run("m", write_quiz(2))
    text = "run;date;input_price;output_price\nm;1 March 2026;0,15;1,250\n"
    (facts,) = resolve_facts([run], write_text(text))
    assert facts.date == datetime.date(2026, 3, 1)
    assert (facts.input_price, facts.output_price) == (0.15, 1.25)
    (facts,) = resolve_facts([run], write_text("run\tparameters\nm\t7,000,000,000\n", "facts.tsv"))
    assert facts.parameters == 7e9
    with pytest.raises(InputError, match=r"line 2: date is '01/02/2026'\. Put the year first"):
        resolve_facts([run], write_text("run,date\nm,01/02/2026\n"))


@pytest.mark.parametrize(
    "stems",
    [
        ['"Zero trust" means what?'],
        ['"零信任"指什么？', '"a" or "b"'],
        ['" OR 1=1 is which attack?', "Which?"],
        ['" opens a string', 'A string ends with "'],
    ],
)
def test_unquoted_tsv_keeps_its_quotation_marks(stems):
    text = "question\tA\tB\tanswer\n" + "".join(f"{stem}\tx\ty\tA\n" for stem in stems)
    assert [question.question for question in load_questions(write_text(text, "q.tsv"))] == stems


def test_unquoted_csv_keeps_its_quotation_marks():
    (question,) = load_questions(write_text('question,answer\n"Zero trust" is a product?,no\n'))
    assert question.question == '"Zero trust" is a product?'


def test_quoted_tsv_round_trips():
    rng = random.Random(0)
    for _ in range(100):
        stems = ["".join(rng.choices('"\t\nx ', k=5)).strip() + "?" for _ in range(2)]
        rows = [["question", "A", "B", "answer"], *([stem, "x", "y", "A"] for stem in stems)]
        questions = load_questions(write_table(rows, "q.tsv", delimiter="\t"))
        assert [question.question for question in questions] == stems
