"""`compare` and `diagnose`."""

import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

import cseval
from cseval import Verdict
from cseval.analysis import contamination
from cseval.analysis.compare_runs import compare, diagnose
from cseval.analysis.comparison import describe_gap
from cseval.analysis.contamination import check_contamination
from cseval.analysis.error_breakdown import rank_category_errors
from cseval.analysis.language_gap import compute_language_gap
from cseval.core.prompt_templates import render_prompt
from cseval.metrics.paired_tests import Gap
from tests.support.clustered_results import ResultSimulator, SimulationConfig, make_result
from tests.support.commands import create_model_spec, invoke_cli, write_rows


def make_rows(count=100, **fields):
    return [
        {"id": f"q{n}", "question": f"q{n}?", "options": ["x", "y"], "answer": "B"}
        | {"category": "ai" if n < 20 else "data", **fields}
        for n in range(count)
    ]


def score_rows(name, questions, wrong=(), missing=()):
    replies = [
        {"id": row["id"], "response": "A" if n in wrong else "B"}
        for n, row in enumerate(questions)
        if n not in missing
    ]
    return cseval.score(write_rows(replies, "replies.jsonl"), write_rows(questions), out=name)


def test_drop_exits_1_only_with_fail_on_drop():
    score_rows("base", make_rows(), wrong=[99])
    score_rows("tuned", make_rows(), wrong=range(12))
    failed = invoke_cli("compare", "base", "tuned", "--fail-on-drop")
    assert failed.returncode == 1
    assert "A is ahead of B by 11.0 points" in failed.stdout
    assert invoke_cli("compare", "tuned", "base", "--fail-on-drop").returncode == 0
    process = invoke_cli("compare", "base", "tuned", "--json")
    result = json.loads(process.stdout)
    assert (process.returncode, result["dropped"], result["overall"]["difference"]) == (
        0,
        True,
        -11,
    )
    assert (result["gained"], result["lost"]) == (["q99"], [f"q{n}" for n in range(12)])


def test_a_drop_in_one_category_is_not_hidden_by_a_gain_in_another():
    result = compare(
        score_rows("a", make_rows(), range(20, 32)), score_rows("b", make_rows(), range(12))
    )
    assert (result.overall.difference, result.dropped) == (0, True)


def test_failed_requests_are_excluded_and_exit_3():
    result = compare(
        score_rows("base", make_rows()), score_rows("tuned", make_rows(), missing=range(40))
    )
    assert (result.shared, result.overall.pairs, result.overall.difference) == (100, 60, 0)
    assert not result.dropped
    gate = invoke_cli("compare", "base", "tuned", "--fail-on-drop")
    assert gate.returncode == 3
    assert "second run is incomplete" in gate.stderr


def test_questions_are_shared_by_prompt_and_key_not_by_id():
    changed = make_rows(12)
    changed[0]["question"], changed[1]["answer"], changed[2]["id"] = "other?", "A", "renamed"
    result = compare(score_rows("a", make_rows(10)), score_rows("b", changed, wrong=[0, 2]))
    assert (result.shared, result.only_first, result.only_second, result.lost) == (8, 2, 4, ["q2"])
    assert "only on the 8" in result.warnings[0]
    assert "2 (q0, q1)" in result.warnings[1]


def test_repeats_of_a_prompt_are_paired_by_id():
    same = make_rows(4, question="?")
    assert not compare(score_rows("a", same, [0]), score_rows("b", same[::-1], [3])).lost


def test_runs_with_nothing_to_compare_are_refused():
    score_rows("a", make_rows(3))
    with pytest.raises(cseval.InputError, match="no question with the same prompt"):
        compare("a", score_rows("b", make_rows(3, question="other?")))
    with pytest.raises(cseval.InputError, match="no key"):
        compare(*(score_rows(name, make_rows(3, answer=None)) for name in "cd"))
    assert invoke_cli("compare", "a", "nowhere").returncode == 2


def test_gap_description_is_localized():
    figures = {"pairs": 9, "first": 60, "second": 57.9, "difference": -2.1, "p_value": 0.012}
    gap = Gap(**figures, interval=(-3.7, -0.5), adjusted_p=0.012, significant=True)
    expected = "{a} is ahead of b by 2.1 points (95% interval 0.5 to 3.7, p = 0.012)."
    assert describe_gap(gap, "{a}", "b", "en") == expected
    assert describe_gap(gap, "a", "b", "zh").startswith("a 领先 b 2.1 分")
    corrected = replace(gap, adjusted_p=0.13, significant=False)
    assert "not significantly different after allowing" in describe_gap(corrected, "a", "b", "en")
    assert "无法区分" in describe_gap(corrected, "a", "b", "zh")


def test_losses_add_up_to_what_the_model_lost():
    questions = make_rows(20, category=None, subcategory="mfa")
    for n, row in enumerate(questions):
        row |= {"topic": "rare" if n == 0 else "common"} | (
            {"subcategory": "fuzzing"} if n > 15 else {}
        )
    run = score_rows("a", questions, wrong=[0, 1, 2, 16, 17], missing=[3])
    first, second = rank_category_errors(run.results)
    assert (first.area, first.points, first.score.accuracy) == ("mfa", 15, 80)
    assert list(first.missed.items()) == [("common", 2), ("rare", 1)]
    assert first.interval[0] < 15 < first.interval[1]
    assert first.points + second.points == 100 - run.summary.range[1]
    process = invoke_cli("diagnose", "a")
    assert (process.returncode, process.stdout.count("not checked")) == (3, 3)
    assert "common (2)" in process.stdout


def test_only_true_translations_are_paired():
    core = cseval.load_questions("core")
    results = [make_result(q, q.language == "en" or q.origin == "written") for q in core]
    gap = compute_language_gap(results)
    assert (gap.pairs, gap.first, gap.difference, gap.dropped) == (2226, 100, -47.1698, True)
    generated = [result for result in results if result.question.origin == "generated"]
    assert compute_language_gap([generated[0], generated[3]]) is None
    unjudged = replace(results[1], verdict=Verdict("unjudged"))
    assert compute_language_gap([results[0], unjudged]) is None
    own = [replace(r, question=replace(r.question, id=str(n))) for n, r in enumerate(results[:4])]
    assert compute_language_gap(own).pairs == 2


@pytest.fixture(scope="module")
def public_questions():
    return [q for q in cseval.load_questions("core") if q.origin == "generated"]


def test_a_model_that_memorised_is_flagged_and_an_honest_one_is_not(public_questions, monkeypatch):
    # Making real ones takes seconds, and only the words differ.
    fresh = [
        replace(q, id=f"new-{q.id}", question=f"{q.question}!", canary=None)
        for q in public_questions
    ]
    simulator, flagged = (
        ResultSimulator(public_questions + fresh, SimulationConfig()),
        {"honest": 0, "cheat": 0},
    )
    memorised = [make_result(q, True) for q in public_questions]
    prompts = {q.id: render_prompt(q) for q in public_questions + fresh}
    monkeypatch.setattr(contamination, "render_prompt", lambda question: prompts[question.id])
    for _ in range(40):
        honest = simulator.simulate_results(0.6)[0]
        seen = simulator.rng.random(len(public_questions)) < 0.3
        cheat = [memorised[n] if seen[n] else honest[n] for n in range(len(public_questions))]
        flagged["honest"] += check_contamination(honest).flagged
        flagged["cheat"] += check_contamination(cheat, honest[len(public_questions) :]).flagged
    assert flagged["honest"] <= 3
    assert flagged["cheat"] == 40


def test_fresh_variants_need_a_new_seed_and_a_different_prompt(public_questions):
    memorised = [make_result(q, True) for q in public_questions]
    fresh = [make_result(q, q.difficulty == "easy") for q in cseval.generate(5, 2)]
    result = check_contamination(memorised, fresh)
    assert (result.gap.pairs, result.gap.second, result.flagged) == (len(fresh), 50, True)
    assert check_contamination(fresh, memorised) is None
    again = [make_result(replace(q, id=f"x{q.id}", canary=None), False) for q in public_questions]
    assert check_contamination(memorised, again) is None


def test_rewrites_are_variants_in_the_same_run_or_another():
    parents = [row | {"family": row["id"]} for row in make_rows(30)]
    rewrites = [
        row | {"id": f"r{n}", "question": f"r{n}?", "origin": "rewritten", "parent": row["id"]}
        for n, row in enumerate(parents)
    ]
    together = diagnose(score_rows("both", parents + rewrites, range(30, 45))).contamination
    assert (together.gap.pairs, together.gap.difference, together.flagged) == (30, -50, True)
    score_rows("public", parents), score_rows("fresh", rewrites, range(15))
    assert diagnose("public", "fresh").contamination == together
    assert "Contamination: suspected" in invoke_cli("diagnose", "public", "--fresh", "fresh").stdout
    with pytest.raises(cseval.InputError, match="no scored fresh variant"):
        diagnose("fresh", "public")


def test_regression_check_rejects_runs_with_little_overlap():
    score_rows("a", make_rows()[:55])
    score_rows("b", make_rows()[45:])
    assert [invoke_cli("compare", "a", "b", *f).returncode for f in ([], ["--fail-on-drop"])] == [
        0,
        2,
    ]


def test_different_settings_and_unparsed_replies_are_reported(serve):
    first = cseval.run(create_model_spec(serve()), write_rows(make_rows()), out="a")
    cseval.run(create_model_spec(serve("Hmm."), temperature=1), "questions.jsonl", out="b")
    process = invoke_cli("compare", "a", "b", "--fail-on-drop")
    assert "no_answer: 0 in A, 100 in B" in process.stdout
    assert "differ in temperature," in process.stderr
    assert "behind A overall (-100.0), in " in process.stderr
    assert not compare(
        first, cseval.run(create_model_spec(serve(), "openai:n"), "questions.jsonl")
    ).warnings


def test_directories_are_compared_by_data_set():
    def score_set(directory, data, wrong):
        rows = make_rows(20, question=f"{data}?")
        replies = [{"id": row["id"], "response": "AB"[n >= wrong]} for n, row in enumerate(rows)]
        cseval.score(write_rows(replies, "r.jsonl"), write_rows(rows, data), out=directory / data)

    for data, wrong in (("dropped.jsonl", 15), ("marginal.jsonl", 6)):
        score_set(Path("a"), data, 0)
        score_set(Path("b"), data, wrong)
    score_set(Path("b"), "extra.jsonl", 0)
    result = compare("a", "b")
    marginal = result.sets["marginal.jsonl"].overall
    assert (marginal.p_value, marginal.adjusted_p) == pytest.approx((1 / 32, 1 / 16))
    assert (result.dropped, marginal.dropped, result.only_second) == (True, False, ["extra.jsonl"])
    process = invoke_cli("compare", "a", "b", "--fail-on-drop")
    assert process.returncode == 1
    assert "overall on dropped.jsonl (-75.0)" in process.stderr
    assert "corrected for 2 data sets" in process.stdout
    assert "B has no run on extra" in invoke_cli("compare", "b", "a", "--fail-on-drop").stderr
    shutil.copytree("a/dropped.jsonl", "a/copy")
    with pytest.raises(cseval.InputError, match="both runs on dropped"):
        compare("a", "b")
