"""Episodes through a real server, with the example plug-in's environment."""

import asyncio
import json
import subprocess
import threading
from pathlib import Path

import pytest

import cseval
from cseval.environments import catalog
from cseval.environments.episode import Episode
from cseval.scorers.bundled import score_episode
from tests.support.commands import build_command, create_model_spec, invoke_cli
from tests.support.mock_server import create_completion, create_error_response
from tests.support.port_agent import (
    PORT_REVIEW,
    choose_call,
    create_tool_reply,
    reply_in_text,
    reply_natively,
)

pytestmark = pytest.mark.usefixtures("example_plugin")


def run_episodes(server, limit=1, **settings):
    return cseval.run(create_model_spec(server, retries=0), **PORT_REVIEW, limit=limit, **settings)


def test_native_tool_calls_solve_an_episode(serve):
    server = serve(reply_natively)
    run = run_episodes(server, limit=2, price=(1000, 5000))
    score = run.summary.environments["port-review"]
    assert (run.summary.statuses, score.mean_tool_calls) == ({"correct": 2}, 4)
    assert (run.summary.tokens, run.summary.cost, score.cost) == (
        {"input": 80, "output": 16},
        0.16,
        0.16,
    )
    assert [tool["function"]["name"] for tool in server.calls[0].body["tools"]] == [
        "list_ports",
        "close_port",
        "submit",
    ]
    assert [m.role for m in run.results[0].transcript] == ["user", *["assistant", "tool"] * 4]
    assert cseval.open_run(run.folder) == run
    cseval.export(run, "jsonl", "rows.jsonl")
    row = json.loads(Path("rows.jsonl").read_bytes().splitlines()[0])
    assert (row["score"], row["transcript"][1]["tool_calls"][0]["name"]) == (1, "list_ports")


@pytest.mark.parametrize("case", ["rejected", "ignored", "requested"])
def test_text_protocol_serves_a_model_without_tools(serve, case):
    def respond_to_call(call):
        if "tools" in call.body and case == "rejected":
            return create_error_response(
                400, "registry.ollama.ai/library/m:latest does not support tools"
            )
        return reply_in_text(call)

    server = serve(respond_to_call)
    run = run_episodes(server, tool_protocol="text" if case == "requested" else "auto")
    assert run.summary.statuses == {"correct": 1}
    roles = [message["role"] for message in server.calls[-1].body["messages"]]
    assert roles == [*["user", "assistant"] * (len(roles) // 2), "user"]
    assert ("tools" in server.calls[-1].body) == (case == "ignored")


def test_invalid_calls_are_shown_and_counted(serve):
    def respond_to_call(call):
        if len(call.body["messages"]) == 1:
            return create_tool_reply(("rm", {}), ("close_port", "{"), ("close_port", {"port": 1}))
        return reply_natively(call)

    server = serve(respond_to_call)
    (result,) = run_episodes(server).results
    outputs = [message["content"] for message in server.calls[1].body["messages"][2:]]
    assert [text.split()[0] for text in outputs] == ["Unknown", "Invalid", "Port"]
    assert (result.verdict.score, result.verdict.episode.invalid_tool_calls) == (1, 3)


def test_partial_credit_is_not_strict_success(serve):
    def respond_to_call(call):
        is_halfway = "Closed." in call.prompt
        return create_tool_reply(("submit", {})) if is_halfway else reply_natively(call)

    summary = run_episodes(serve(respond_to_call)).summary
    assert (summary.accuracy, summary.metrics["mean_score"].value) == (0, 50)


@pytest.mark.parametrize(
    ("response", "status", "ending", "request_count"),
    [
        (lambda: create_tool_reply(("list_ports", {})), "truncated", "budget", 12),
        (lambda: "Let me think.", "no_answer", "abandoned", 3),
        (lambda: create_completion("", "content_filter"), "refused", "refused", 1),
        (
            lambda: create_error_response(400, "maximum context length is 8 tokens"),
            "too_long",
            "context",
            1,
        ),
    ],
)
def test_the_models_own_failures_score_zero(serve, response, status, ending, request_count):
    server = serve(lambda call: response())
    run = run_episodes(server)
    verdict = run.results[0].verdict
    assert (verdict.status, verdict.episode.ending, verdict.score) == (status, ending, 0)
    assert (run.summary.complete, len(server.calls)) == (True, request_count)


def test_a_server_error_leaves_the_episode_to_resume(serve):
    server = serve(
        lambda call: create_error_response(500) if len(server.calls) == 3 else reply_natively(call)
    )
    assert run_episodes(server).summary.statuses == {"failed": 1}
    run = run_episodes(server)
    assert (run.summary.statuses, run.summary.tokens["input"]) == ({"correct": 1}, 40)
    assert len(server.calls) == 5 and server.calls[2].body == server.calls[3].body


def test_a_killed_run_resumes_mid_episode(serve):
    stalled = threading.Event()

    async def respond_to_call(call):
        if len(server.calls) == 3:
            stalled.set()
            await asyncio.Event().wait()
        return reply_natively(call)

    server = serve(respond_to_call)
    arguments = ["run", "openai:m", "--base-url", server.url, "--data", "agent", "--limit", 1]
    arguments += ["--environment", "port-review", "--json"]
    with subprocess.Popen(build_command(*arguments)) as process:
        assert stalled.wait(60)
        process.kill()
    assert json.loads(invoke_cli(*arguments).stdout)["statuses"] == {"correct": 1}
    assert len(server.calls) == 5


def test_scale_auto_climbs_until_the_score_falls(serve):
    def respond_to_call(call):
        messages = call.body["messages"]
        if len(messages) == 7 and not has_failed:
            has_failed.append(True)
            return create_error_response(500)
        # Four ports are enough for scale 2, and half of what scale 3 needs.
        return create_tool_reply(("submit", {}) if len(messages) > 10 else choose_call(messages))

    has_failed, server = [], serve(respond_to_call)
    assert not run_episodes(server, limit=2, scale="auto").summary.complete
    run = run_episodes(server, limit=2, scale="auto")
    score = run.summary.environments["port-review"]
    assert {scale: s.mean_score for scale, s in score.by_scale.items()} == {1: 100, 2: 100, 3: 50}
    assert (score.scale_reached, len(run.results), len(server.calls)) == (2, 6, 33)


def test_scoring_again_and_reuse_keep_episodes(serve):
    server = serve(reply_natively)
    run = run_episodes(server)
    assert cseval.score(run.folder).results == run.results
    assert run_episodes(server, limit=2, reuse=run.folder).summary.correct == 2
    assert len(server.calls) == 8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": "core", "scale": 2}, "only to generated episodes"),
        ({**PORT_REVIEW, "scale": 60}, "this machine's memory"),
        ({"data": "agent", "environments": ["other"]}, "no environment 'other'"),
        ({**PORT_REVIEW, "price": (-1, 1)}, "price must be"),
    ],
)
def test_invalid_settings_are_rejected_before_any_request(serve, settings, message):
    server = serve()
    with pytest.raises(cseval.InputError, match=message):
        cseval.run(create_model_spec(server), **settings)
    assert not server.calls


def test_bundled_episode_is_scored_without_being_generated_again(serve, monkeypatch):
    scales, create_environment = [], catalog._create_environment

    def record_scale(question):
        scales.append(question.environment.scale)
        return create_environment(question)

    monkeypatch.setattr(catalog, "_create_environment", record_scale)
    model = create_model_spec(serve(lambda _: create_tool_reply(("submit", {"removals": []}))))
    [result] = cseval.run(model, "agent", environments=["hardening"], limit=1, scale=2).results
    assert scales.count(2) == 1
    assert result.verdict.episode.ending == "submitted"
    assert result.verdict == asyncio.run(
        score_episode(result.question, result.reply, result.transcript)
    )


def test_blocked_tool_calls_do_not_delay_other_episodes(serve, monkeypatch):
    barrier, call_tool = threading.Barrier(34, timeout=30), Episode.call_tool

    def wait_for_all_episodes(episode, call):
        barrier.wait()
        # Scoring replays the call.
        monkeypatch.setattr(Episode, "call_tool", call_tool)
        return call_tool(episode, call)

    monkeypatch.setattr(Episode, "call_tool", wait_for_all_episodes)
    model = create_model_spec(serve(lambda _: create_tool_reply(("submit", {}))), concurrency=34)
    run = cseval.run(model, **PORT_REVIEW, limit=1, epochs=34)
    assert [result.verdict.episode.ending for result in run.results] == ["submitted"] * 34
