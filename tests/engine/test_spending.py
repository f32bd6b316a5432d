import asyncio
import random
import subprocess
import time
from collections import Counter

import pytest

import cseval
from tests.support.billing import PRICE, Biller
from tests.support.commands import (
    build_command,
    create_model_spec,
    invoke_cli,
    write_quiz,
    write_rows,
)
from tests.support.mock_server import create_completion

OPEN_QUESTIONS = [
    {"id": f"s{n}", "type": "subjective", "question": f"Why {n}?", "answer": "Because."}
    for n in range(40)
]


def reply_with_usage(**usage):
    return lambda call: create_completion("B") | {"usage": usage}


def call_query_tool(call):
    function = {"name": "query", "arguments": '{"sql": "SELECT name FROM sqlite_master"}'}
    return create_completion(None, "tool_calls", tool_calls=[{"id": "c", "function": function}])


def test_list_price_discounts_cached_tokens(serve):
    details = {"prompt_tokens_details": {"cached_tokens": 4000}}
    server = serve(reply_with_usage(prompt_tokens=10_000, completion_tokens=1000, **details))
    summary = cseval.run(create_model_spec(server, "openai:gpt-4o-mini"), write_quiz(2)).summary
    assert summary.cost == pytest.approx(2 * (6000 * 0.15 + 4000 * 0.075 + 1000 * 0.6) / 1e6)
    assert "gpt-4o-mini" in summary.price_sources["model"]
    assert cseval.open_run(summary.folder).summary.cost == summary.cost


def test_price_overrides_the_list_and_counts_hidden_reasoning(serve):
    server = serve(reply_with_usage(prompt_tokens=100, completion_tokens=5, total_tokens=1100))
    spec = create_model_spec(server, "openai:gpt-4o-mini", price=PRICE)
    assert cseval.run(spec, write_quiz(1)).summary.cost == pytest.approx(0.0102)


def test_unknown_price_is_not_zero(serve):
    spec, data = create_model_spec(server := serve()), write_quiz(3)
    estimate = cseval.estimate_cost(spec, [data])
    assert estimate.cost_range is None
    assert "--price" in estimate.warnings[0]
    with pytest.raises(cseval.InputError, match="needs the price of openai:m"):
        cseval.run(spec, data, max_cost=1)
    assert not server.calls
    assert cseval.run(spec, data).summary.cost is None


def test_reply_without_usage_still_counts(serve):
    server = serve(reply_with_usage())
    run = cseval.run(create_model_spec(server, price=PRICE), write_quiz(50), max_cost=0.001)
    assert 0 < run.summary.cost <= 0.001
    assert not run.summary.complete


@pytest.mark.parametrize("concurrency", [1, 256, None])
def test_max_cost_holds_with_skewed_reply_lengths(serve, concurrency):
    rng = random.Random(concurrency or 0)
    biller = Biller(count_output_tokens=lambda call: int(rng.lognormvariate(7, 0.8)))
    spec = create_model_spec(serve(biller), price=PRICE, concurrency=concurrency)
    run = cseval.run(spec, write_quiz(400), max_cost=2)
    assert 1.7 < biller.total <= 2.1
    assert run.summary.cost == pytest.approx(biller.total)
    assert "Stopped at --max-cost $2" in run.summary.warnings[-1]


def test_higher_limit_resumes_without_paying_twice(serve):
    server = serve(biller := Biller())
    spec, data = create_model_spec(server, price=PRICE), write_quiz(60)
    for limit in (0.02, 0.02, 0.04):
        assert not cseval.run(spec, data, out="run", max_cost=limit).summary.complete
        assert limit * 0.9 < biller.total <= limit
    run = cseval.run(spec, data, out="run", max_cost=1)
    assert run.summary.accuracy == 100
    assert len(server.calls) == 60
    assert run.summary.cost == pytest.approx(biller.total)


def test_limit_counts_requests_that_a_kill_interrupted(serve):
    biller = Biller()

    async def stall_after_twenty_replies(call):
        is_stalled = 20 < len(server.calls) <= 24
        response = await biller(call)
        await asyncio.sleep(30 * is_stalled)
        return response

    server = serve(stall_after_twenty_replies)
    arguments = ["run", "openai:m", "--base-url", server.url, "--data", str(write_quiz(60))]
    arguments += ["--price=2,10", "--max-cost=0.04", "--max-tokens=100", "--concurrency=4"]
    with subprocess.Popen(build_command(*arguments)) as process:
        while len(server.calls) < 24 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    invoke_cli(*arguments)
    assert 0.035 < biller.total <= 0.04


def test_stopped_run_covers_the_categories_evenly(serve):
    spec = create_model_spec(serve(Biller()), price=PRICE)
    run = cseval.run(spec, "core", limit=420, max_cost=0.15)
    asked = Counter(r.question.category for r in run.results if r.verdict.status != "failed")
    assert 60 < asked.total() < 140
    for category, score in run.summary.categories.items():
        assert asked[category] == pytest.approx(score.questions * asked.total() / 420, abs=1.5)


def test_limit_covers_the_judge_and_every_model(serve):
    biller = Biller(lambda call: '{"reason": "It matches.", "correct": true}')
    server = serve(biller)
    *models, judge = (create_model_spec(server, f"openai:{n}", price=PRICE) for n in "abj")
    data = write_rows(OPEN_QUESTIONS)
    for limit in (0.1, 0.15):
        runs = cseval.run_each(models, [data], judge=judge, max_cost=limit)
        assert 0.9 * limit < biller.total <= 1.05 * limit
    costs = [run.summary.cost + run.summary.grader_costs.get("judge", 0) for run in runs]
    assert sum(costs) == pytest.approx(biller.total)


def test_limit_and_estimate_hold_for_episodes(serve):
    spec = create_model_spec(serve(biller := Biller(call_query_tool)), price=PRICE)
    settings = {"environments": ["triage"], "limit": 3, "out": "run"}
    low, high = cseval.estimate_cost(spec, ["agent"], **settings).cost_range
    run = cseval.run(spec, "agent", max_cost=0.1, **settings)
    assert 0.09 < biller.total <= 0.105
    assert run.summary.cost == pytest.approx(biller.total)
    run = cseval.run(spec, "agent", **settings)
    assert run.summary.environments["triage"].cost == pytest.approx(biller.total)
    assert low < biller.total < high


def test_low_limit_is_spent_on_finished_episodes(serve):
    def submit_on_fifth_turn(call):
        if len(call.body["messages"]) < 9:
            return call_query_tool(call)
        function = {"name": "submit", "arguments": '{"true_positives": []}'}
        return create_completion(None, "tool_calls", tool_calls=[{"id": "c", "function": function}])

    server = serve(biller := Biller(submit_on_fifth_turn))
    models = [create_model_spec(server, f"openai:{name}", price=PRICE) for name in "ab"]
    runs = cseval.run_each(models, ["agent"], environments=["triage"], limit=12, max_cost=0.15)
    finished = [[r.reply.cost for r in run.results if r.verdict.episode] for run in runs]
    assert 0.12 < biller.total <= 0.15
    assert sum(map(sum, finished)) > 0.7 * biller.total
    assert abs(len(finished[0]) - len(finished[1])) <= 1


def test_dry_run_prints_the_share_that_the_limit_pays_for():
    data = write_rows(OPEN_QUESTIONS)
    result = invoke_cli(
        "run", "openai:m", "--data", data, "--price", "0,10", "--dry-run", "--max-cost", 0.06
    )
    # 40 replies of 3,000 tokens cost $1.20, and of 300 tokens $0.12.
    assert "likely pays for 5% to 50% of the items" in result.stdout
    assert "40 subjective questions need a judge" in result.stderr


@pytest.mark.parametrize("output_tokens, max_tokens", [(1, None), (12_000, None), (8, 8)])
def test_dry_run_range_holds_the_cost(serve, tmp_path, output_tokens, max_tokens):
    server = serve(biller := Biller(count_output_tokens=lambda call: output_tokens))
    spec = create_model_spec(server, price=PRICE, max_tokens=max_tokens)
    settings = {"limit": 20, "epochs": 2, "few_shot": 1}
    estimate = cseval.estimate_cost(spec, ["core"], **settings)
    assert not server.calls and not list(tmp_path.iterdir())
    summary = cseval.run(spec, "core", **settings).summary
    assert estimate.requests == len(server.calls) == 40
    assert estimate.input_tokens == pytest.approx(summary.tokens["input"], rel=0.5)
    assert estimate.cost_range[0] <= biller.total <= estimate.cost_range[1]


def test_dry_run_counts_the_judge_and_needs_no_key():
    estimate = cseval.estimate_cost(
        "openai:gpt-4o-mini", [write_rows(OPEN_QUESTIONS)], judge="anthropic:claude-haiku-4-5"
    )
    assert [(item.role, item.requests) for item in estimate.models] == [
        ("model", 40),
        ("judge", 40),
    ]
    assert estimate.cost_range[1] == sum(item.cost_range[1] for item in estimate.models)


def test_dry_run_leaves_out_what_is_paid_for(serve):
    spec, data = create_model_spec(server := serve(Biller()), price=PRICE), write_quiz(30)
    cseval.run(spec, data, max_cost=0.01)
    assert cseval.estimate_cost(spec, [data]).requests == 30 - len(server.calls) < 30


@pytest.mark.parametrize("max_cost", [0, -1, float("nan"), float("inf")])
def test_invalid_max_cost_is_rejected(serve, max_cost):
    with pytest.raises(cseval.InputError, match="max_cost must be"):
        cseval.run(create_model_spec(serve(), price=PRICE), write_quiz(1), max_cost=max_cost)
