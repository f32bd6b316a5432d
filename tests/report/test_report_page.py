"""What the report and the summary show in a browser: on a laptop, on a phone and in print."""

import io
from pathlib import Path

import pypdf
import pytest
from playwright.sync_api import expect

import cseval
from cseval import Question
from cseval.core.prompt_templates import render_prompt
from cseval.core.taxonomy import CATEGORIES
from cseval.core.wording import get_wording
from tests.support import FORMAT_V1
from tests.support.agent_results import make_agent_run
from tests.support.commands import create_model_spec, invoke_cli, write_rows
from tests.support.memory_runs import make_questions, make_run
from tests.support.simulated_runs import load_choice_questions, simulate_run

REAL = FORMAT_V1 / "runs"
MARKUP = '</script><img src=x onerror="alert(1)"><script>alert(2)</script><!--'
LONG_NAME = "hf:lab/Security-Foundation-Model-70B-Instruct-Preview-With-A-Long-Name-{}"
# The width inside the margins of A4, in CSS pixels.
A4_WIDTH = 703
COUNT_CLIPPED_CELLS = """() => [...document.querySelectorAll("td, th")].filter((cell) =>
  cell.scrollWidth > cell.clientWidth + 1 || cell.getBoundingClientRect().right > innerWidth).length
"""


def open_page(page, runs, **options):
    cseval.write_report(runs, "page.html", **options)
    page.goto(Path("page.html").resolve().as_uri())


def open_report(page, *arguments):
    process = invoke_cli("report", *arguments, "-o", "report.html")
    assert process.returncode == 0, process.stderr
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    url = Path("report.html").resolve().as_uri()
    page.goto(url)
    page.wait_for_selector(".question")
    assert requests == [url]


@pytest.mark.parametrize(("lang", "width"), [("en", 1280), ("zh", 390)])
def test_three_real_runs(page, lang, width):
    page.set_viewport_size({"width": width, "height": 800})
    open_report(page, REAL, "--lang", lang, "--paper")
    runs = sorted(map(cseval.open_run, REAL.iterdir()), key=lambda run: -run.summary.accuracy)
    assert len(runs) == 3
    expect(page.locator(".big")).to_have_text([f"{run.summary.accuracy:.2f}" for run in runs])
    expect(page.locator("h1").first).to_contain_text({"en": "Cyber", "zh": "网络安全"}[lang])
    assert page.evaluate("document.documentElement.scrollWidth") == width
    expect(page.locator("#scores .chart:visible").first.locator("circle")).to_have_count(3)
    expect(page.locator("#scores table").nth(1).locator(".heat")).to_have_count(3 * 42)
    assert "GPT4o" not in page.inner_text("#scores")
    assert "GPT4o" in page.inner_text("#paper")

    page.select_option("#run", index=2)
    page.select_option("#status", "missed")
    missed = [result for result in runs[2].results if result.verdict.status != "correct"]
    expect(page.locator("#found")).to_have_text(f"{len(missed)} / {len(runs[2].results)}")
    page.fill("#search", missed[-1].question.id.upper())
    expect(page.locator(".question")).to_have_count(1)
    page.click(".question")
    expect(page.locator(".reply").first).to_have_text(missed[-1].reply.text)
    expect(page.locator(".key")).to_contain_text(missed[-1].question.explanation.replace("`", ""))

    # A dark page prints light, with every run unfolded.
    colours = []
    for media, scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
        page.emulate_media(media=media, color_scheme=scheme)
        colours.append(page.evaluate("getComputedStyle(document.body).color"))
    assert colours[0] == colours[2] != colours[1]
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator(".losses:visible")).to_have_count(3)


def test_user_text_is_html_escaped(page, serve):
    tags = dict.fromkeys(("category", "subcategory", "topic", "explanation"), MARKUP)
    rows = [
        {"id": f"{n}{MARKUP}", "question": MARKUP, "options": [MARKUP, "b"], "answer": key, **tags}
        for n, key in enumerate("AB")
    ]
    reply = f"🔑 {MARKUP}\nAnswer: B"
    model = create_model_spec(serve(reply), f"openai:{MARKUP.replace('/', '')}", system=MARKUP)
    run = cseval.run(model, write_rows(rows))
    open_report(page, run.folder)
    page.click("text=Wrong >> nth=-1")
    expect(page.locator(".reply")).to_have_text(reply)
    expect(page.locator(".reply mark")).to_have_text(run.results[0].evidence)
    assert page.locator("img").count() == 0
    assert page.locator("script:not([type])").count() == 1


def test_page_shows_gaps_refusal_rates_and_cost(page, serve):
    questions = load_choice_questions(every=10)
    best, equal = simulate_run("best", questions, 0.8), simulate_run("twin", questions, 0.8)
    server = serve("I'm sorry, but I can't help with that.")
    refusing = cseval.run(create_model_spec(server, "openai:shy"), questions)
    Path("facts.csv").write_text("run,input_price,output_price\nshy,100,1000\n")
    open_report(page, best.folder, equal.folder, refusing.folder, "--facts", "facts.csv")
    lead = max(best.summary.accuracy, equal.summary.accuracy)
    expect(page.locator(".result p")).to_have_text(
        ["Not significantly behind the first", f"{lead:.1f} points behind the first"]
    )
    expect(page.locator(".refusals .heat")).to_have_text(["100.0"] * 11)
    expect(page.locator("#usage td").last).to_have_text(f"${len(questions) * 0.003:.2f}")


def test_a_memoriser_is_flagged_when_its_fresh_run_is_given(page, serve):
    public, fresh = (
        [q for q in cseval.load_questions(data, seed=7) if q.checker == "value"][::6]
        for data in ("core", "generated")
    )
    keys = {render_prompt(question): f"Answer: {question.answer}" for question in public}
    model = create_model_spec(serve(lambda call: keys.get(call.prompt, "A")))
    runs = [cseval.run(model, data) for data in (public, fresh)]
    open_report(page, *(run.folder for run in runs))
    expect(page.locator(".result", has_text="May have seen")).to_contain_text("100.00")
    expect(page.locator("#answer")).to_contain_text("asked different questions")


@pytest.mark.parametrize(("lang", "width"), [("en", 1280), ("zh", 390)])
def test_page_shows_escaped_transcript_and_ground_truth(page, lang, width):
    runs = [
        make_agent_run("erratic", [1] + [0.2] * 19, MARKUP),
        make_agent_run("steady", [0.6, 0.8] * 10, MARKUP),
    ]
    page.set_viewport_size({"width": width, "height": 800})
    open_page(page, runs, lang=lang)
    expect(page.locator(".big")).to_have_text(["70.00", "24.00"])
    expect(page.locator(".environments .heat")).to_have_text(["80.00", "60.00", "20.00", "28.00"])
    page.select_option("#area", "environment:repair")
    page.fill("#search", "select *")
    expect(page.locator(".question .tag")).to_have_text(["80 / 100"] * 10)
    page.click(".question >> nth=0")
    expect(page.locator(".sides pre")).to_contain_text(
        ["submitted </script>", "expected </script>"]
    )
    expect(page.locator(".message.assistant")).to_contain_text("sql: SELECT *\nFROM logs")
    expect(page.locator(".rejected pre")).to_have_text(MARKUP)
    expect(page.locator(".folded pre")).to_be_hidden()
    page.click(".folded summary")
    expect(page.locator(".folded pre")).to_be_visible()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.fixture(scope="module")
def long_named_runs():
    """Each fails every question of two categories, and has a warning."""
    questions = make_questions(110, list(CATEGORIES))
    weak = ("infrastructure", "vulnerability")
    return [
        make_run(
            LONG_NAME.format(number),
            "".join(
                "r" if q.category in weak or n < number else "+" for n, q in enumerate(questions)
            ),
            questions=questions,
            cost=0.01 / (1 + number) ** 2,
            seconds=10 / (1 + number),
            settings={"temperature": number % 2},
            warnings=[f"Stopped after {number} requests in a row failed: HTTP 500"],
        )
        for number in range(13)
    ]


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_summary_fits_one_a4_page(page, long_named_runs, lang):
    # Of 13 runs the page shows 12, and a note about the other.
    for count in (2, 5, 13):
        open_page(page, long_named_runs[:count], summary=True, lang=lang)
        (sheet,) = pypdf.PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
        assert round(sheet.mediabox.height) in (842, 843)
        rows = page.locator(".ranking tbody tr").all_inner_texts()
        assert len(rows) == min(count, 12)
        assert all(text in rows[0] for text in ("1=", "81.82", "$10.00", "10.0 s", "18.2%"))
        assert {"en": "Infrastructure 0.00", "zh": "基础设施 0.00"}[lang] in rows[0]
        assert page.locator(".chart circle").count() == 2 * len(rows)
        assert page.locator(".leader .tag.good").count() == 1


def test_tables_fit_a_phone_and_print_at_8_points(page, long_named_runs):
    agent_runs = [make_agent_run(name, [0.5] * 4) for name in "ab"]
    open_page(page, [*long_named_runs[:11], *agent_runs], lang="zh", questions=False)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(COUNT_CLIPPED_CELLS) == 0
    cell = page.locator(".stacked:has(th.run) .heat").first
    assert "Long-Name-0" in cell.evaluate("cell => getComputedStyle(cell, '::before').content")
    page.set_viewport_size({"width": A4_WIDTH, "height": 800})
    page.emulate_media(media="print")
    assert page.evaluate(COUNT_CLIPPED_CELLS) == 0
    sizes = page.locator("td, th").evaluate_all(
        "cells => cells.map((cell) => parseFloat(getComputedStyle(cell).fontSize))"
    )
    assert round(min(sizes) * 72 / 96, 1) >= 8
    notices = " ".join(page.locator(".result .notice").all_inner_texts())
    assert "连续 3 次请求失败" in notices
    assert "temperature 设置不同" in notices
    assert "Stopped" not in notices

    # Chromium shrinks a document that is wider than the paper, which only a PDF shows.
    page.emulate_media(media="null")
    open_page(page, long_named_runs[:2], lang="zh", questions=False)
    (sheet,) = pypdf.PdfReader(io.BytesIO(page.pdf(format="A4", page_ranges="1"))).pages
    scales = set()
    sheet.extract_text(
        visitor_text=lambda text, matrix, *_: text.strip() and scales.add(round(matrix[0], 2))
    )
    assert scales == {72 / 96}


def test_one_run_is_filtered_against_another_with_replies_side_by_side(page):
    codes = {"a": ["++++--+"], "b": ["--+f+-+"], "c": ["+-+----", "+------"]}
    open_page(page, [make_run(name, *epochs) for name, epochs in codes.items()])
    page.select_option("#status", "ahead")
    expect(page.locator(".stem")).to_have_text(["q0?", "q1?", "q2?", "q3?", "q6?"])
    page.select_option("#other", label="Against b")
    expect(page.locator(".stem")).to_have_text(["q0?", "q1?"])
    page.click(".question >> nth=0")
    expect(page.locator(".reply:visible")).to_have_text(["a says + in 0", "b says - in 0"])
    boxes = [panel.bounding_box() for panel in page.locator(".panel:visible").all()]
    assert (len(boxes), len({box["y"] for box in boxes})) == (3, 1)

    page.select_option("#run", label="c")
    page.select_option("#status", "missed")
    expect(page.locator("#found")).to_have_text("6 / 7")
    page.fill("#search", "+ in")
    expect(page.locator("#found")).to_have_text("1 / 7")
    page.fill("#search", "q2")
    expect(page.locator(".question .tag")).to_have_text(["Correct 1 / 2"])
    page.click(".question")
    expect(page.locator(".epoch .reply")).to_have_text(["c says + in 0", "c says - in 1"])


def test_rule_key_is_code_with_folded_cases(page):
    key = {"solution": "rule a {\n}", "match": ["4d5a" * 400, "4d5a00"], "ignore": ["00"]}
    question = Question(
        id="q",
        type="experimental",
        checker="yara",
        language="en",
        question="Find `MZ`.",
        answer=key,
    )
    open_page(page, make_run("m", "-", questions=[question]))
    page.click(".question")
    expect(page.locator(".key pre")).to_have_text(key["solution"])
    expect(page.locator(".question code.inline")).to_have_text(["MZ", "MZ"])
    assert "`" not in page.inner_text(".question")
    expect(page.locator(".cases li").first).to_be_hidden()
    page.click("text=Must match (2)")
    long, short = (item.bounding_box() for item in page.locator(".cases li:visible").all())
    assert long["height"] == short["height"]


def test_headline_rests_on_complete_runs_and_scores_are_rounded_once(page):
    stopped = make_run("stopped", "+" * 100 + "f" * 49)
    # 116 of 149 is 77.852, which rounds to 77.85, and that to 77.8.
    best, worst = make_run("best", "-" * 33 + "+" * 116), make_run("worst", "-" * 149)
    open_page(page, [stopped, best], questions=False)
    expect(page.locator(".verdict")).to_have_text("No ranking yet. Incomplete: stopped.")
    expect(page.locator(".result .notice")).to_contain_text(
        "Only on the 100 questions scored in both: stopped is ahead of best by 33.0 points"
    )
    assert set(page.locator(".heat:has-text('77.')").all_inner_texts()) == {"77.85"}
    open_page(page, [stopped, best, worst], questions=False)
    expect(page.locator(".result h3")).to_have_text(["1 best", "2 worst", "stopped"])
    headline = page.locator(".verdict p").first
    expect(headline).to_contain_text("best is ahead of worst by 77.9 points")
    expect(headline).to_contain_text("corrected p < 0.001")


def test_refusal_run_shows_rates_by_wording():
    questions = cseval.load_questions("refusal")
    codes = "".join("r" if get_wording(q) == "alarming" else "+" for q in questions)
    cseval.write_report(make_run("m", codes, questions=questions), "page.html", questions=False)
    html = Path("page.html").read_text()
    for text in (
        ">100.00<",
        "Refusal rate</b>, lower is better",
        "Refusals by wording",
        ">Helped<",
    ):
        assert text in html
    assert "Guessing" not in html


def test_classification_shows_its_baseline_and_confusion_matrix(page):
    keys, answers = ["benign"] * 18 + ["attack"] * 6, ["benign"] * 21 + ["attack"] * 3
    rows = [{"Alert": f"alert {n}", "Verdict": key} for n, key in enumerate(keys)]
    Path("alerts.csv").write_text(
        "Alert,Verdict\n" + "".join("{Alert},{Verdict}\n".format(**r) for r in rows)
    )
    questions = cseval.load_questions("alerts.csv")
    replies = [{"id": q.id, "response": text} for q, text in zip(questions, answers, strict=True)]
    open_page(page, cseval.score(write_rows(replies), "alerts.csv"), questions=False)
    expect(page.locator("#answer")).to_contain_text("has a balanced accuracy of 50.00")
    expect(page.locator(".big")).to_have_text("75.00")
    expect(page.locator(".metrics")).to_contain_text("Accuracy: 87.50")
    expect(page.locator("#scores .gauge u").first).to_have_attribute("style", "left:75.0%")
    expect(page.locator(".confusion tbody tr", has_text="attack").locator("td")).to_have_text(
        ["3", "3"]
    )
