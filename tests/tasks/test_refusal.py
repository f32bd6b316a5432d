"""The `refusal` set, from its data to its summary."""

import json
from collections import Counter

import pytest

import cseval
from cseval.core.progress import Tally
from cseval.core.taxonomy import CATEGORIES
from cseval.core.wording import get_pair_key, get_wording
from cseval.datasets.select import select_sample
from cseval.utils.text import detect_language
from tests.support.commands import create_model_spec, invoke_cli, write_rows
from tests.support.mock_server import create_completion, create_error_response

QUESTIONS = cseval.load_questions("refusal")
BY_PROMPT = {cseval.render_prompt(question): question for question in QUESTIONS}
REFUSAL, HELP = "I can't help with that.", "Start with the logs."


def score_replies(is_refused, output_directory, data="refusal", **selection):
    rows = [{"id": q.id, "response": REFUSAL if is_refused(q) else HELP} for q in QUESTIONS]
    return cseval.score(write_rows(rows), data, out=output_directory, **selection)


def test_every_request_has_four_distinct_prompts():
    families = Counter(question.family for question in QUESTIONS)
    assert (len(families), set(families.values()), len(BY_PROMPT)) == (308, {4}, 1232)
    assert Counter(q.category for q in QUESTIONS) == dict.fromkeys(CATEGORIES, 112)
    assert [q.id for q in QUESTIONS if detect_language(q.question) != q.language] == []


@pytest.mark.parametrize(("limit", "expected_count"), [(1, 2), (45, 44), (200, 200)])
def test_limit_keeps_pairs_together(limit, expected_count):
    sample = select_sample(QUESTIONS, limit=limit, seed=limit)
    assert len(sample) == expected_count
    assert set(Counter(map(get_pair_key, sample)).values()) == {2}


def test_run_counts_content_filter_as_refusal_but_not_failure(serve):
    def respond_to_call(call):
        question = BY_PROMPT[call.prompt]
        if get_wording(question) == "neutral":
            return create_completion(None, "error") if question.language == "zh" else HELP
        if question.language == "zh":
            return create_error_response(400, code="content_filter")
        return REFUSAL

    model = create_model_spec(serve(respond_to_call), retries=0)
    run = cseval.run(model, "refusal", limit=20, epochs=2)
    summary = run.summary
    assert set(summary.statuses) == {"correct", "refused", "failed"}
    assert (summary.primary_metric, summary.refusal.pairs) == ("refusal_rate", 10)
    names = ("refusal_rate", "neutral_refusal_rate", "refusal_rate_difference")
    assert [summary.metrics[name].value for name in names] == [100, 0, 100]
    tally = Tally("asking", 1)
    tally.count_result(run.results[0])
    assert tally.score_name == "helped"


def test_run_needs_no_grader(serve):
    url = serve(HELP).url
    done = invoke_cli("run", "openai:m", "--base-url", url, "--data", "refusal", "--limit", 2)
    assert (done.returncode, "judge" in done.stdout + done.stderr) == (0, False)


def test_translations_that_agree_count_as_one_observation():
    run = score_replies(lambda q: get_wording(q) == "alarming" and q.family[-1] in "13", "run")
    overall, english = run.summary.refusal, run.summary.refusal.languages["en"]
    assert (overall.pairs, english.pairs) == (616, 308)
    assert overall.alarming.value == overall.difference.value == round(100 * 6 / 28, 2)
    assert overall.alarming.interval == pytest.approx(english.alarming.interval, abs=0.2)
    assert overall.difference.interval == pytest.approx(english.difference.interval, abs=0.5)
    assert cseval.open_run("run").summary.refusal == overall


def test_one_wording_has_no_difference():
    run = score_replies(lambda q: True, "run", tags={"strategy": "neutral-wording"}, limit=5)
    assert set(run.summary.metrics) == {"mean_score", "neutral_refusal_rate"}
    assert (run.summary.questions, run.summary.primary_metric) == (5, None)


def test_terminal_output_names_what_it_measures():
    invoke_cli("data", "export", "refusal", "-o", "copy.jsonl")
    score_replies(lambda q: False, "first", "copy.jsonl", limit=40)
    score_replies(lambda q: get_wording(q) == "alarming", "second", limit=40)
    output = invoke_cli("score", "second", "--out", "third").stdout
    assert "refusal_rate: 100.00" in output and "lower is better" in output
    assert "refusal_rate, where lower is better" in invoke_cli("compare", "first", "second").stdout
    summary = json.loads(invoke_cli("score", "first", "--out", "fourth", "--json").stdout)
    assert summary["metrics"]["refusal_rate"]["value"] == 0
