import csv
import datetime
import random
import re
import struct
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from python_calamine import CalamineWorkbook

import cseval
from cseval import Facts, InputError, Question, Reply, Result, Verdict
from cseval.metrics.accuracy import compute_scores
from cseval.rendering.axes import build_axis
from cseval.report.paper_results import load_paper_results
from cseval.report.run_groups import group_runs
from tests.support.commands import create_model_spec, invoke_cli, write_quiz, write_rows
from tests.support.mock_server import create_error_response
from tests.support.simulated_runs import load_choice_questions, simulate_run

SVG = "{http://www.w3.org/2000/svg}"
OFFICIAL_COUNTS = {
    **{"vulnerability": 618, "infrastructure": 601, "threat-detection": 542, "data": 504},
    **{"access-control": 522, "supply-chain": 301, "continuity": 300, "system": 300},
    **{"cryptography": 274, "architecture": 205, "ai": 202},
}
HOSTILE_CELLS = [
    "=1+1",
    "+cmd|' /C calc'!A0",
    "@SUM(A1)",
    "-2",
    "<r><t>x</r>",
    "密钥 2⁵⁶ 🔑",
    "_x000A_",
]


@pytest.fixture
def two_runs():
    questions = load_choice_questions(every=11)
    return simulate_run("base", questions, 0.5), simulate_run("tuned", questions, 0.8)


def load_facts(text, *runs):
    Path("facts.csv").write_text(text, encoding="utf-8")
    (group,) = group_runs(runs, "facts.csv", "en")
    return {entry.run.folder.name: entry.facts for entry in group.rows}


def test_the_papers_category_scores_add_up_to_its_averages():
    question = Question(id="q", type="true_false", language="en", question="?", answer=True)
    report_rows = load_paper_results("en").rows
    assert len(report_rows) == 20
    for entry in report_rows:
        results = []
        for slug, count in OFFICIAL_COUNTS.items():
            categorized = replace(question, category=slug)
            correct_count = round(entry.slices["category"][slug].accuracy * count / 100)
            statuses = ["correct"] * correct_count + ["wrong"] * (count - correct_count)
            results += [Result(categorized, Reply(), Verdict(status)) for status in statuses]
        assert compute_scores(results).accuracy == pytest.approx(entry.overall.accuracy, abs=0.21)


def test_spreadsheets_keep_text_as_text():
    replies = [*HOSTILE_CELLS, "🔑" * 20_000]
    rows = [{"id": f"q{n}", "response": text} for n, text in enumerate(replies)]
    run = cseval.score(write_rows(rows, "replies.jsonl"), write_quiz(len(replies)))
    cseval.export(run, "xlsx", "out.xlsx")
    assert invoke_cli("export", run.folder, "--format", "csv", "-o", "out.csv").returncode == 0

    book = CalamineWorkbook.from_path("out.xlsx")
    head, *cells = book.get_sheet_by_name("Results", load_merged_cells=False).to_python()
    *exact, long = [row[head.index("response")] for row in cells]
    assert exact == HOSTILE_CELLS
    assert len(long.encode("utf-16-le")) <= 2 * 32_767
    assert long.endswith("has it all]")
    assert b"<f>" not in zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")
    assert book.get_sheet_by_name("Scores", load_merged_cells=False).to_python()[1][:3] == [
        "overall",
        "replies.jsonl",
        8,
    ]

    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        written = [row["response"] for row in csv.DictReader(file)]
    assert written[:-1] == [f"'{text}" for text in HOSTILE_CELLS[:4]] + HOSTILE_CELLS[4:]


def test_tables_rank_the_runs_and_escape_their_names(two_runs):
    facts = {"tuned": Facts(name=r"[a|b]_50% <i>&\x")}
    cseval.write_table(two_runs, "t.md", facts=facts)
    html = MarkdownIt().enable("table").render(Path("t.md").read_text())
    cells = [re.findall("<td.*?>(.*?)</td>", row) for row in html.split("<tr>")[2:]]
    assert [row[0] for row in cells] == [r"[a|b]_50% &lt;i&gt;&amp;\x", "base"]
    assert cells[0][1] == f"<strong>{two_runs[1].summary.accuracy:.2f}</strong>"
    assert cells[1][3] == f"{two_runs[0].summary.categories['access-control'].accuracy:.2f}"

    cseval.write_table(two_runs, "t.tex", facts=facts, by="subcategory")
    latex = Path("t.tex").read_text()
    assert r"{[}a\textbar{}b]\_50\% \textless{}i\textgreater{}\&\textbackslash{}x & base" in latex
    assert len(re.findall(r"\\\\$", latex, re.M)) == 3 + len(two_runs[0].summary.subcategories) + 2


def test_runs_on_other_questions_are_never_ranked_or_drawn_together(two_runs):
    other = simulate_run("other", load_choice_questions(every=13), 0.9)
    groups = group_runs([*two_runs, other], None, "en")
    assert [[e.label for e in group.rows] for group in groups] == [["tuned", "base"], ["other"]]
    with pytest.raises(InputError, match="one set of questions"):
        cseval.write_figure([*two_runs, other], "f.svg")
    assert invoke_cli("table", "base", "--paper", "-o", "t.md").returncode == 2


def test_model_metadata_accepts_common_number_and_date_formats(two_runs):
    facts = load_facts(
        "Run;Parameters;Active parameters;Date;Input price;step\n"
        "./base;14.3b;27亿;2024/3/28;$0.15;1,200\ntuned;135 M;;2025-06;;\nabsent;1B;;;;\n",
        *two_runs,
    )
    assert facts["base"] == Facts(
        parameters=14.3e9,
        active_parameters=2.7e9,
        date=datetime.date(2024, 3, 28),
        input_price=0.15,
        step=1200,
    )
    assert facts["tuned"] == Facts(parameters=135e6, date=datetime.date(2025, 6, 1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("run,parameters\nbase,7\n", "Give its unit"),
        ("run,date\nbase,01/02/2024\n", "year first"),
        ("run,input_price\nbase,cheap\n", "Write a number"),
        ("run,size\nbase,7B\n", "'size' is not one of the columns"),
        ("run,step\nbase,1\nbase,2\n", "earlier row"),
        ("run,step\nbsae,1\n", "none of those is among the runs"),
    ],
)
def test_unclear_facts_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        load_facts(text, simulate_run("base", write_quiz(4)))


def test_price_with_a_decimal_comma_is_not_read_as_thousands():
    facts = load_facts('run,input_price\nbase,"0,150"\n', simulate_run("base", write_quiz(4)))
    assert facts["base"].input_price == 0.15


def test_checkpoint_step_is_inferred_from_the_model_name():
    questions = load_choice_questions(every=20)
    skills = {100: 0.3, 400: 0.9, 200: 0.6}
    runs = [simulate_run(f"hf:out/checkpoint-{n}", questions, skill) for n, skill in skills.items()]
    cseval.write_figure(runs, "f.svg", against="step")
    line = ElementTree.parse("f.svg").find(f".//{SVG}polyline").get("points")
    (x1, y1), (x2, y2), (x3, y3) = [map(float, point.split(",")) for point in line.split()]
    assert (x3 - x2) / (x2 - x1) == pytest.approx(2, abs=0.01)
    assert y1 > y2 > y3
    with pytest.raises(InputError, match="has no `parameters`"):
        cseval.write_figure(runs, "f.svg", against="parameters")


def test_the_papers_figure_names_every_sized_model_and_its_source():
    assert invoke_cli("figure", "--paper", "-o", "f.svg").returncode == 0
    svg = ElementTree.parse("f.svg")
    texts = {text.text for text in svg.iter(f"{SVG}text")}
    sized = {entry.label for entry in load_paper_results("en").rows if entry.facts.parameters}
    assert len(sized) == 17
    assert sized < texts
    assert any("Yu et al." in text for text in texts)
    assert len(svg.findall(f".//{SVG}circle[@fill='none']")) == 2

    cseval.write_figure(None, "f.png", against="step")
    assert struct.unpack_from(">x3s12x2I", Path("f.png").read_bytes()) == (b"PNG", 2280, 1374)


def test_every_axis_holds_its_values_and_has_a_few_ordered_ticks():
    rng = random.Random(4)
    start = datetime.datetime(2024, 1, 1)
    for _ in range(300):
        numbers = [10 ** rng.uniform(0, 3) * rng.random() for _ in range(rng.randint(1, 4))]
        for scale, values in {
            "linear": numbers,
            "log": [1e7 * (1 + number) for number in numbers],
            "date": [start + datetime.timedelta(number) for number in numbers],
        }.items():
            axis = build_axis(values, scale)
            positions = [position for position, _ in axis.ticks]
            assert all(0 < axis.normalize(value) < 1 for value in values)
            assert 1 <= len(positions) <= 12
            assert positions == sorted(positions)
            assert len({text for _, text in axis.ticks}) == len(positions)


def test_an_incomplete_run_is_written_but_exits_3():
    rows = [{"id": f"q{n}", "response": "B"} for n in range(3)]
    cseval.score(write_rows(rows, "replies.jsonl"), write_quiz(5), out="runs/short")
    assert invoke_cli("report", "runs", "-o", "r.html").returncode == 3
    assert "between 60.00 and 100.00" in Path("r.html").read_text()
    assert not cseval.write_table("runs/short", "t.md")
    assert "(incomplete)" in Path("t.md").read_text()


def test_without_questions_the_page_holds_nothing_of_them():
    run = simulate_run(
        "m", write_quiz(8, topic="a secret topic", category="ai", subcategory="security-of-ai"), 0.3
    )
    cseval.write_report(run, "with.html")
    cseval.write_report(run, "without.html", questions=False)
    for trace in ("a secret topic", 'type="text/plain"'):
        assert trace in Path("with.html").read_text()
        assert trace not in Path("without.html").read_text()


def test_no_name_in_the_api_is_hidden_by_a_package():
    assert not {path.stem for path in Path(cseval.__file__).parent.iterdir()} & {*cseval.__all__}


def test_a_server_that_echoes_a_question_does_not_get_it_into_a_page_without_questions(serve):
    server = serve(lambda call: create_error_response(500, call.prompt))
    run = cseval.run(
        create_model_spec(server, retries=0, concurrency=1), write_quiz(30, question="Secret?")
    )
    assert "Secret?" in run.summary.warnings[0]
    cseval.write_report(run, "report.html", questions=False)
    assert "Secret?" not in Path("report.html").read_text(encoding="utf-8")


def test_page_warns_about_different_generation_settings(serve):
    runs = [
        cseval.run(create_model_spec(serve(), max_tokens=max_tokens), write_quiz(2))
        for max_tokens in (None, 5)
    ]
    cseval.write_report(runs, "report.html")
    assert "differ in max_tokens" in Path("report.html").read_text(encoding="utf-8")
