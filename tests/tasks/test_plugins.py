"""Tasks, scorers and models from outside the package."""

import asyncio
import json
import threading

import pytest

import cseval
from cseval.utils.plugins import list_plugins
from tests.support.commands import create_model_spec, invoke_cli, run_cli, write_quiz


def test_an_installed_plugin_runs_from_the_command_line(example_plugin):
    done = run_cli("run", "constant:22 and 53", "--data", "default-ports", "--out", "run", "--json")
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["statuses"]) == (0, {"wrong": 3})
    metrics = {name: metric["value"] for name, metric in summary["metrics"].items()}
    assert metrics == {"mean_score": 22.22, "hit_rate": 66.67}
    assert len(cseval.open_run("run").results[0].transcript) == 4
    assert cseval.score("run").summary.metrics == cseval.open_run("run").summary.metrics
    assert "default-ports" in invoke_cli("data", "list").stdout


def test_every_bundled_data_set_is_a_registered_task():
    tasks = {name: entry.load() for name, entry in list_plugins("tasks").items()}
    assert {name: task.name for name, task in tasks.items()} == {n: n for n in cseval.DATASETS}


def create_task(scorer, count=3):
    return cseval.Task(
        "mine", "1", lambda seed: cseval.load_questions(write_quiz(count)), scorers=[scorer]
    )


def test_a_blocked_scorer_does_not_hold_back_requests(serve):
    all_requested = threading.Event()

    def respond_to_call(call):
        if len(server.calls) == 100:
            all_requested.set()
        return "B"

    def score_reply(question, reply, transcript):
        return cseval.Verdict("correct" if all_requested.wait(60) else "wrong")

    server = serve(respond_to_call)
    run = cseval.run(create_model_spec(server, concurrency=1), create_task(score_reply, 100))
    assert run.summary.statuses == {"correct": 100}


def test_a_scorer_that_raises_costs_no_reply(serve):
    server = serve()
    broken = cseval.run(create_model_spec(server), create_task(lambda *_: 1 / 0))
    assert broken.summary.statuses == {"unjudged": 3}
    assert "ZeroDivisionError" in broken.results[0].verdict.reason
    assert cseval.run(create_model_spec(server), create_task("rules")).summary.accuracy == 100
    assert len(server.calls) == 3


@pytest.mark.parametrize("is_async", [True, False])
def test_a_python_object_is_a_model(is_async):
    class SyncModel:
        def generate(self, messages, tools):
            return "B" if "q0?" in messages[-1].content else "A"

    class AsyncModel:
        async def generate(self, messages, tools):
            return await asyncio.to_thread(SyncModel().generate, messages, tools)

    run = cseval.run(AsyncModel() if is_async else SyncModel(), write_quiz(2))
    assert [result.verdict.status for result in run.results] == ["correct", "wrong"]


def test_prompts_and_scores_need_no_run(serve, tmp_path):
    (question,) = cseval.load_questions(write_quiz(1))
    verdict = cseval.score_response(question, "The answer is B.")
    assert (verdict.status, verdict.score, cseval.score_response(question, "A").score) == (
        "correct",
        1,
        0,
    )
    assert [path.name for path in tmp_path.iterdir()] == ["questions.jsonl"]
    server = serve()
    cseval.run(create_model_spec(server), [question])
    assert server.prompts == [cseval.render_prompt(question)]
