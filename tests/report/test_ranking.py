"""The ranking and the grid: their logic, the terminal's ending, `table` and `figure`."""

import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

import cseval
from cseval import Reply, Result, Verdict
from cseval.cli.output.ranking import show_summaries
from cseval.metrics.position_bias import find_dominant_letter
from cseval.metrics.types import MetricValue
from cseval.report.ranking import rank_group
from cseval.report.ranking_text import describe_ranking
from cseval.report.run_groups import group_runs
from tests.support.agent_results import assign_rising_scales, make_agent_run
from tests.support.commands import invoke_cli, write_quiz, write_rows
from tests.support.memory_runs import make_questions, make_run
from tests.support.mock_server import create_error_response


def make_scored_run(name, correct_count, count=100, **options):
    return make_run(name, "+" * correct_count + "-" * (count - correct_count), **options)


def rank_runs(*runs):
    (group,) = group_runs(runs, None, "en", merge_samples=True)
    return rank_group(group)


def list_ranks(ranking):
    return [(standing.name, standing.rank_text) for standing in ranking.standings]


def read_table(runs, **options):
    cseval.write_table(runs, "table.md", **options)
    header, _, *rows = Path("table.md").read_text().splitlines()[2:]
    return [line.strip("| ").split(" | ") for line in (header, *rows)]


def test_ties_share_a_rank_and_the_cheapest_leader_is_named():
    ranking = rank_runs(
        make_scored_run("low", 40, cost=0.0),
        make_scored_run("best", 90, cost=0.026),
        make_scored_run("cheap", 88, cost=0.0001),
        make_scored_run("unpriced", 87),
        make_scored_run("lower", 38, cost=0.0),
    )
    assert list_ranks(ranking) == [
        *(("best", "1="), ("cheap", "1="), ("unpriced", "1=")),
        *(("low", "4="), ("lower", "4=")),
    ]
    _, cheapest, unpriced = describe_ranking(ranking, "en")
    assert cheapest.startswith("cheap is the cheapest")
    assert "$0.10 per 1,000 questions, where best costs 260 times as much" in cheapest
    assert unpriced.endswith("for lack of a price: unpriced.")


def test_cheaper_model_is_not_recommended_on_a_wide_interval():
    ranking = rank_runs(
        make_run("best", "+" * 9 + "-", cost=0.1), make_run("cheap", "++++++----", cost=0.01)
    )
    assert (ranking.cheapest, len(ranking.leaders)) == (None, 2)
    _, advice = describe_ranking(ranking, "en")
    count, cost = re.search(
        r"^Too few.* About (\d+) questions .* about \$([\d.]+)\.", advice
    ).groups()
    assert float(cost) == pytest.approx(0.11 * int(count)) and 40 < int(count) < 400


def test_no_winner_is_named_at_the_baseline():
    guessers = rank_runs(*(make_scored_run(f"m{n}", n, cost=1 / n) for n in range(26, 36)))
    idlers = rank_runs(*(make_agent_run(n, [1, 1, 0, 0, 0], clean_count=2) for n in "ab"))
    assert guessers.cheapest is None
    assert [list(describe_ranking(ranking, "en")) for ranking in (guessers, idlers)] == [
        ["No model scores significantly above guessing (25.0)."],
        ["No model scores significantly above an empty submission (40.0)."],
    ]
    equal = rank_runs(make_scored_run("a", 80), make_scored_run("b", 80))
    assert list(describe_ranking(equal, "en")) == ["a and b have the same score."]


def test_summary_names_the_environments_and_injections():
    runs = [make_agent_run(name, [0.9] * 4) for name in "ab"]
    cseval.write_report(runs, "summary.html", summary=True)
    html = Path("summary.html").read_text()
    assert "defensive task (repair, triage) that" in html and 'bad">1 / 8<' in html
    with pytest.raises(cseval.InputError, match="print the page"):
        cseval.write_report(runs, "summary.pdf", summary=True)


def test_checkpoints_are_drawn_by_step_with_chance_and_confounders():
    runs = [
        make_run(f"hf:out/checkpoint-{step}", "+---" * 5, settings={"system": step > 500})
        for step in (500, 1000, 1500)
    ]
    cseval.write_figure(runs, "f.svg")
    texts = [element.text for element in ElementTree.parse("f.svg").findall(".//{*}text")]
    assert {"Training step", "guessing"} <= set(texts)
    assert [text for text in texts if "checkpoint" in text] == ["checkpoint-1500"]
    assert any("The runs differ in system" in text for text in texts)
    cseval.write_table(runs, "t.csv")
    records = csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines())
    assert [(float(r["Step"]), r["Question count"]) for r in records] == [
        (n, "20") for n in (500, 1000, 1500)
    ]


def test_ranking_is_corrected_for_every_pair_of_runs():
    runs = [make_scored_run(f"m{count}", count) for count in (90, 83, 10, 9)]
    assert rank_runs(*runs[:2]).standings[1].rank == 2
    assert rank_runs(*runs).standings[1].rank == 1


def test_only_complete_run_of_several_has_no_rank(capsys):
    complete, stopped = make_run("complete", "++--"), make_run("stopped", "+-ff")
    assert list_ranks(rank_runs(complete)) == [("complete", "1")]
    assert list_ranks(rank_runs(complete, stopped)) == [("complete", "–"), ("stopped", "–")]
    show_summaries([complete, stopped])
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "still land" in line)
    assert line.startswith("stopped-quiz: ") and line.endswith("between 25.00 and 75.00")


@pytest.mark.parametrize(("price", "expected"), [(None, 2), (3, 0.006)])
def test_cost_per_episode_excludes_an_interrupted_episode(price, expected):
    run = make_agent_run("stopped", [1, 0])
    finished, interrupted = run.results
    finished.reply = Reply(input_tokens=2000, cost=2)
    interrupted.reply = Reply(finish="failed", input_tokens=1000, cost=1)
    run.summary.cost, run.summary.tokens = 3, {"input": 3000, "output": 0}
    facts = {run.folder: cseval.Facts(input_price=price, output_price=price)}
    (group,) = group_runs([run], facts, "en")
    assert group.rows[0].unit_cost == pytest.approx(expected)


def test_cost_is_compared_per_question_across_samples_epochs_and_failures():
    ranking = rank_runs(
        make_run("small", "+" * 20, cost=0.002),
        make_run("repeated", *["+" * 100] * 3, cost=0.001),
        make_run("stopped", "+" * 10 + "f" * 90, cost=0.0005),
    )
    assert [s.row.unit_cost for s in ranking.standings] == pytest.approx([2, 1, 0.5])
    assert ranking.priced_leaders[0].name == "repeated"
    assert ranking.group.title == "quiz, 20–100 questions"


def test_filtered_or_disjoint_sample_is_not_ranked_with_the_others():
    questions = make_questions(100, ("ai", "data"))
    runs = [
        make_run(name, "+" * len(sample), questions=sample)
        for name, sample in (
            ("head", questions[:60]),
            ("tail", questions[40:]),
            ("filtered", questions[:60:2]),
        )
    ]
    assert len(group_runs(runs, None, "en", merge_samples=True)) == 3


def test_auto_scaled_runs_are_ranked_by_scale_reached():
    runs = [make_agent_run("weak", [0.7] * 2), make_agent_run("strong", [0.9, 0.9, 0.1, 0.1])]
    assign_rising_scales(runs)
    assert [standing.name for standing in rank_runs(*runs).standings] == ["strong", "weak"]


def test_run_with_several_models_ends_with_one_ranking(serve):
    replies = {"right": "B", "same": "B", "wrong": "A", "down": None}
    server = serve(lambda call: replies[call.body["model"]] or create_error_response(500))
    models = [f"openai:{name}" for name in reversed(replies)]
    options = ["--base-url", server.url, "--price", "1,2", "--retries", 0, "--data", write_quiz(12)]
    process = invoke_cli("run", *models, *options, "--out", "all")
    assert process.returncode == 3
    rows = [line.split() for line in process.stdout.splitlines()[4:8]]
    assert [row[:3] for row in rows] == [
        *(["1=", "same", "100.00"], ["1=", "right", "100.00"]),
        *(["3", "wrong", "0.00"], ["–", "down", "-"]),
    ]
    assert (rows[0][-3], rows[0][-1], rows[3][-1]) == ("$0.014", "s", "failed")
    assert "same is also the cheapest" in process.stdout
    assert invoke_cli("report", "all", "--summary", "-o", "s.html").returncode == 3
    assert "q0?" not in Path("s.html").read_text()


def test_table_and_figure_show_cost_latency_and_epochs():
    runs = [
        make_run("big", "++++", "+++-", cost=0.01, seconds=4, settings={"few_shot": 5}),
        make_run("free", "+-+-", cost=0.0, seconds=0.5),
    ]
    header, *rows = read_table(runs)
    assert header[-3:] == ["SD between epochs", "Cost per 1,000 questions", "Median latency"]
    assert [row[:2] + row[-3:] for row in rows] == [
        ["big (5-shot)", "**87.50**", "17.68", r"\$10.00", "4.00 s"],
        ["free", "50.00", "–", r"\$0.00", "0.50 s"],
    ]
    for against in ("cost", "latency"):
        cseval.write_figure(runs, "f.svg", against=against)
        free, big = ElementTree.parse("f.svg").findall(".//{*}circle")
        assert (free[0].text, big[0].text) == ("free: 50.00", "big (5-shot): 87.50")
    with pytest.raises(cseval.InputError, match="has no cost"):
        cseval.write_figure([*runs, make_run("unpriced", "++++")], "f.svg", against="cost")


def test_several_sets_give_a_grid_in_step_order(capsys):
    runs = [
        make_run(f"hf:out/sft_step{step}", *epochs, data=data)
        for step, codes in ((1200, "+++"), (400, "+--"))
        for data, epochs in (("one", [codes]), ("two", [codes + "+", codes + "-"]))
    ]
    runs.append(make_run("base", "-----", data="cvss"))
    runs[-1].summary.primary_metric, runs[-1].summary.benchmark = "cvss_mae", "cti-vsp"
    runs[-1].summary.metrics["cvss_mae"] = MetricValue(1.31, (1.2, 1.42))
    header, *rows = read_table(runs)
    assert header == ["Model", "one", "two", r"cvss (cvss\_mae)"]
    assert [row[0] for row in rows] == ["base", r"sft\_step400", r"sft\_step1200"]
    assert rows[0][1:] == ["-", "-", "1.31 (1.20–1.42)"]
    low, high = runs[0].summary.interval
    assert rows[2][1:3] == [f"**100.00** ({low:.1f}–{high:.1f})", "**87.50** ± 17.68"]

    cseval.write_table(runs, "grid.csv")
    records = list(csv.DictReader(Path("grid.csv").read_text("utf-8-sig").splitlines()))
    assert (records[1]["two"], records[1]["two SD between epochs"]) == ("37.5", "17.68")

    show_summaries(runs)
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines[2:5]] == ["base", "sft_step400", "sft_step1200"]
    assert "37.50 ± 17.68" in lines[3]


def test_truncated_replies_and_samples_are_named_beside_the_scores():
    runs = [make_run("capped", "+tt-", partial=True), make_run("whole", "+++-", partial=True)]
    assert list(describe_ranking(rank_runs(*runs), "en"))[-1].endswith("missed: capped 50%.")
    header, *rows = read_table(runs)
    assert [line[-1] for line in (header, *rows)] == ["Truncated (%)", "–", "50.00"]
    header, _, capped = read_table(runs, by="data")
    assert header[1] == "quiz, 4 of its questions" and capped[1].endswith(", 50% truncated")
    cseval.write_table(runs, "table.tex", by="data")
    assert r"50\% truncated" in Path("table.tex").read_text()


def test_constant_letter_is_named_beside_the_scores():
    rows = [{"question": f"q{n}?", "options": [f"{c}{n}" for c in "wxyz"]} for n in range(40)]
    keys = "ABCD" * 10
    data = write_rows(row | {"answer": key} for row, key in zip(rows, keys, strict=True))
    outputs = {}
    for name, answers in (("stuck", "AB" + "C" * 38), ("right", keys), ("biased", "CCCD" * 10)):
        replies = ({"id": n, "response": answer} for n, answer in enumerate(answers, 1))
        file = write_rows(replies, f"{name}.jsonl")
        outputs[name] = invoke_cli("score", file, "--data", data, "--out", f"all/{name}").stderr
    warning = "95% of the single-choice answers are C"
    assert [name for name, text in outputs.items() if "single-choice" in text] == ["stuck"]
    assert [line[-1] for line in read_table("all")] == ["Same answer", "–", "–", "95% C"]
    assert "answers 95% C" in invoke_cli("table", "all", "--by", "data").stdout
    for options in ({"summary": True}, {"questions": False}):
        cseval.write_report("all", "page.html", **options)
        assert Path("page.html").read_text().count(warning) == 1
    assert invoke_cli("score", "all/stuck", "--out", "again").stderr.count(warning) == 1


def test_correct_answers_to_one_sided_keys_are_not_a_constant_letter():
    questions = make_questions(180) + [replace(q, answer="A") for q in make_questions(20)]
    results = [Result(q, Reply(), Verdict("correct", q.answer)) for q in questions]
    assert find_dominant_letter(results) is None


def test_total_cost_names_an_unpriced_judge(capsys):
    graders = {"judge": {"model": "openai:j"}}
    show_summaries([make_run(name, "+-", cost=0.5, graders=graders) for name in "ab"])
    assert "$2.00, not counting the judge" in capsys.readouterr().out


def test_local_batch_time_is_not_shown_as_latency():
    (standing,) = rank_runs(
        make_run("hf:m", "+-", seconds=400, settings={"model": "hf:m"})
    ).standings
    assert standing.row.latency is None


def test_grid_separates_runs_of_one_name_by_directory():
    runs = [
        make_run("replies.jsonl", codes, data=data, directory=f"{parent}/{data}")
        for parent in ("before", "after")
        for data, codes in (("one", "++"), ("two", "+--"))
    ]
    _, *rows = read_table(runs)
    assert [row[0] for row in rows] == ["replies.jsonl · before", "replies.jsonl · after"]
    assert all("-" not in row for row in rows)


def test_diagnosis_counts_a_question_once_whatever_its_epochs():
    questions = [replace(question, topic="tls") for question in make_questions(4)]
    diagnosis = cseval.diagnose(make_run("m", "++--", "+-+-", "+++-", questions=questions))
    (errors,) = diagnosis.losses
    assert (errors.points, errors.missed, diagnosis.epochs.count) == (41.67, {"tls": 3}, 3)


def test_run_paused_before_its_first_reply_is_not_shown_as_failed(serve):
    options = ["--base-url", serve().url, "--price", "1e6,0", "--max-cost", 0.01, "--out", "all"]
    options += ["--data", write_quiz(2), "--data", write_quiz(3, "other.jsonl")]
    grid = invoke_cli("run", "openai:a", "openai:b", *options).stdout
    assert "incomplete" in grid and "failed" not in grid
    invoke_cli("report", "all", "--summary", "-o", "s.html")
    assert ">Incomplete<" in (page := Path("s.html").read_text()) and ">Failed<" not in page
