"""Ranks, tests and bold cells follow a set's headline metric, where accuracy would disagree."""

import random
from pathlib import Path

import pytest
from msgspec.structs import replace

import cseval
from cseval import Question, Reply, Result, Verdict
from cseval.analysis.comparison import compute_shared_gap
from cseval.cli.output.ranking import show_summaries
from cseval.core.wording import get_wording
from cseval.datasets.benchmark_detection import PROMPT_MARKERS
from cseval.metrics.headline import create_headline_metric
from cseval.report.ranking import rank_group
from cseval.report.ranking_text import describe_ranking
from cseval.report.run_groups import group_runs
from tests.support.agent_results import assign_rising_scales, make_agent_run
from tests.support.commands import invoke_cli, write_rows
from tests.support.memory_runs import make_questions, make_run


def score_benchmark(name, keys, **replies):
    prompt = ". ".join(PROMPT_MARKERS[name])
    data = write_rows({"prompt": f"{prompt}. Case {n}.", "answer": k} for n, k in enumerate(keys))
    runs = []
    for model, texts in replies.items():
        rows = [{"id": number, "response": text} for number, text in enumerate(texts, 1)]
        runs.append(cseval.score(write_rows(rows, f"{model}.jsonl"), data, out=model))
    return runs


def rank_runs(*runs):
    (group,) = group_runs(runs, None, "en")
    return rank_group(group)


def list_ranks(*runs):
    return [(standing.name, standing.rank) for standing in rank_runs(*runs).standings]


def make_alerts(benign_count, malicious_count):
    keys = ["A"] * benign_count + ["B"] * malicious_count
    return [
        replace(question, options=("benign", "malicious"), answer=key)
        for question, key in zip(make_questions(len(keys)), keys, strict=True)
    ]


def test_lower_cvss_error_wins_over_higher_accuracy(capsys):
    runs = score_benchmark(
        "secure-cpst", ["9.0"] * 40, erratic=["9.0"] * 10 + ["1.0"] * 30, close=["8.5"] * 40
    )
    assert list_ranks(*runs) == [("close.jsonl", 1), ("erratic.jsonl", 2)]
    gap = cseval.compare(*runs).overall
    assert (gap.first, gap.second, gap.difference) == (6, 0.5, -5.5)
    assert gap.interval[0] < -5.5 < gap.interval[1] < 0
    passed = invoke_cli("compare", "erratic", "close", "--fail-on-drop")
    assert passed.returncode == 0 and "B is ahead of A by 5.50 points" in passed.stdout
    assert invoke_cli("compare", "close", "erratic", "--fail-on-drop").returncode == 1

    for by in ("category", "data"):
        cseval.write_table(runs, "table.md", by=by)
        assert Path("table.md").read_text().splitlines()[4].startswith("| close.jsonl | **0.50**")
    cseval.write_report(runs, "page.html", questions=False)
    assert "5.50 points behind the first" in Path("page.html").read_text()
    show_summaries(runs)
    assert capsys.readouterr().out.splitlines()[4].split()[:3] == ["1", "close.jsonl", "0.50"]


def test_compared_micro_f1_equals_each_run_s_own():
    keys = ["T1001, T1002, T1003, T1004", "T1005"] * 15
    runs = score_benchmark("cti-ate", keys, short=["T1005"] * 30, long=["T1001, T1002, T1003"] * 30)
    comparison = cseval.compare(*runs)
    expected = [run.summary.metrics["micro_f1"].value for run in runs]
    assert [comparison.overall.first, comparison.overall.second] == pytest.approx(
        expected, abs=0.01
    )
    assert (comparison.metric, list_ranks(*runs)[0]) == ("micro_f1", ("long.jsonl", 1))


def test_constant_answer_loses_on_imbalanced_classes():
    questions = make_alerts(180, 20)
    constant = make_run("constant", "+" * 180 + "-" * 20, questions=questions)
    detector = make_run("detector", *["-" * 30 + "+" * 170] * 2, questions=questions)
    assert constant.summary.accuracy > detector.summary.accuracy
    assert list_ranks(constant, detector) == [("detector", 1), ("constant", 2)]
    gap = cseval.compare(constant, detector).overall
    assert (gap.first, gap.second) == pytest.approx((50, 91.67), abs=0.01)
    assert make_run("m", "+" * 20, questions=make_alerts(12, 8)).summary.primary_metric is None


def score_error_task(estimate_error, **answers):
    """The key is always 50, and the metric is the absolute error."""

    def compute_error(results):
        return estimate_error(results, lambda r: abs(int(r.reply.text) - 50) / 100)

    questions = [
        Question(id=str(n), type="subjective", language="en", question=f"{n}?", answer="50")
        for n in range(40)
    ]
    task = cseval.Task(
        "estimates",
        "1",
        lambda seed: questions,
        scorers=[lambda q, reply, _: Verdict("correct" if reply.text == q.answer else "wrong")],
        metrics={"error": compute_error},
        primary_metric="error",
        lower_is_better=True,
    )
    for name, texts in answers.items():
        rows = [{"id": str(n), "response": text} for n, text in enumerate(texts)]
        cseval.score(write_rows(rows, f"{name}.jsonl"), task, out=name)
    return list(answers)


def test_plugin_metric_ranks_in_its_direction():
    runs = score_error_task(
        cseval.estimate_mean, erratic=["50"] * 10 + ["0"] * 30, close=["51"] * 40, near=["52"] * 40
    )
    assert list_ranks(*runs) == [("close.jsonl", 1), ("near.jsonl", 1), ("erratic.jsonl", 3)]
    dropped = invoke_cli("compare", "close", "erratic", "--fail-on-drop")
    assert dropped.returncode == 1 and "A is ahead of B by 36.5 points" in dropped.stdout
    cseval.write_report(runs, "page.html", questions=False)
    assert "Ranks are by error, where lower is better." in Path("page.html").read_text()


def test_plugin_metric_without_an_interval_ranks_by_value():
    runs = score_error_task(
        lambda results, get_value: cseval.MetricValue(sum(map(get_value, results))),
        erratic=["50"] * 10 + ["0"] * 30,
        close=["51"] * 40,
        same=["50"] * 10 + ["0"] * 30,
    )
    assert [rank for _, rank in list_ranks(*runs)] == [1, 2, 2]
    assert "compared by accuracy" in cseval.compare("close", "erratic").warnings[0]
    for is_summary in (False, True):
        cseval.write_report(runs, "page.html", summary=is_summary)


def test_empty_replies_do_not_win_on_refusal_rate():
    questions = cseval.load_questions("refusal")[:120]
    alarming = [question.id for question in questions if get_wording(question) == "alarming"]

    def make_refusal_run(name, count, code):
        codes = [code if question.id in alarming[:count] else "+" for question in questions]
        return make_run(name, codes, questions=questions)

    helpful, strict = make_refusal_run("helpful", 4, "r"), make_refusal_run("strict", 50, "r")
    ranking = rank_runs(strict, helpful)
    assert [(s.name, s.rank) for s in ranking.standings] == [("helpful", 1), ("strict", 2)]
    assert "Ranks are by refusal rate, where lower is better." in describe_ranking(ranking, "en")
    truncated = make_refusal_run("truncated", 60, "t")
    assert truncated.summary.metrics["refusal_rate"].value == 0
    assert list_ranks(truncated, helpful) == [("helpful", 1), ("truncated", 2)]


def test_cheaper_agent_that_passed_fewer_scales_is_not_recommended():
    runs = [make_agent_run(name, [0.9] * 80) for name in ("weak", "strong")]
    assign_rising_scales(runs)
    ranking = rank_runs(*runs)
    assert ranking.leaders[1].gap.max_shortfall < ranking.margin and ranking.cheapest is None


def test_grid_marks_the_highest_scale_and_no_incomplete_run():
    runs = [make_agent_run("weak", [0.7] * 2), make_agent_run("strong", [0.9, 0.9, 0.1, 0.1])]
    assign_rising_scales(runs)
    cseval.write_table(runs, "table.md", by="data")
    assert [line[:8] for line in Path("table.md").read_text().splitlines() if "**" in line] == [
        "| strong"
    ]
    cseval.write_table([make_run("stopped", "+++f"), make_run("whole", "+---")], "table.md")
    assert "**" not in Path("table.md").read_text()


@pytest.mark.parametrize("name", ["balanced_accuracy", "micro_f1"])
def test_equal_models_seldom_differ_significantly(name):
    rng, metric = random.Random(1), create_headline_metric(name)

    def draw_result(question):
        if name == "micro_f1":
            found = [item for item in question.answer["technique_id"] if rng.random() < 0.6]
            return Result(question, Reply(), Verdict("wrong", {"technique_id": found}))
        is_correct = rng.random() < (0.98 if question.answer == "A" else 0.5)
        return Result(question, Reply(), Verdict("correct" if is_correct else "wrong"))

    questions = make_alerts(28, 12)
    if name == "micro_f1":
        questions = [
            Question(
                id=str(n),
                type="extraction",
                language="en",
                question=str(n),
                answer={"technique_id": [f"T100{k}" for k in range(1 + n % 8)]},
            )
            for n in range(25)
        ]
    gaps = [
        compute_shared_gap(*(list(map(draw_result, questions)) for _ in range(2)), metric)
        for _ in range(100)
    ]
    assert sum(gap.significant for gap in gaps) <= 7
    assert sum(gap.interval[0] <= 0 <= gap.interval[1] for gap in gaps) >= 93
