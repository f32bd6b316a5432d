"""Servers that hang, send too slowly or too much, disconnect, or are not the service at all."""

import asyncio
import gzip
import json
import tracemalloc

import pytest
from aiohttp import web

import cseval
from cseval.core import limits
from cseval.core.limits import MEGABYTE
from tests.support.commands import create_model_spec, write_quiz
from tests.support.mock_server import (
    create_completion,
    create_completion_stream,
    create_error_response,
)

JSON, STREAM = "application/json", "text/event-stream"


def create_chunked_handler(chunks, kind=JSON, *, pause=0, length=None, cut=False):
    async def handle_call(call):
        response = web.StreamResponse(headers={"Content-Type": kind})
        response.content_length = length
        await response.prepare(call.request)
        for chunk in chunks:
            await response.write(chunk)
            await asyncio.sleep(pause)
        if cut:
            call.request.transport.close()
        return response

    return handle_call


def run_one_question(server, **settings):
    return cseval.run(create_model_spec(server, **settings), write_quiz(1)).results[0].reply


@pytest.mark.parametrize("kind", [JSON, STREAM])
def test_endless_blank_lines_time_out(serve, kind):
    reply = run_one_question(
        serve(create_chunked_handler([b"\n"] * 10_000, kind, pause=0.01)), timeout=0.1, retries=0
    )
    assert (reply.finish, reply.detail[:8]) == ("failed", "no reply")


@pytest.mark.parametrize("kind", [JSON, STREAM])
def test_a_reply_that_comes_a_byte_at_a_time_is_whole(serve, kind):
    plain = json.dumps(create_completion("答案：B"), ensure_ascii=False)
    streamed = create_completion_stream(
        {"content": "答案：B"}, end={"choices": [{"finish_reason": "stop"}]}
    ).text
    content = (plain if kind == JSON else streamed).encode()
    assert (
        run_one_question(serve(create_chunked_handler([bytes([b]) for b in content], kind))).text
        == "答案：B"
    )


def test_unresponsive_server_stops_the_run_and_no_reply_is_lost(serve):
    async def handle_call(call):
        if is_hanging and len(server.calls) > 5:
            await asyncio.Event().wait()
        return "B"

    is_hanging, server = True, serve(handle_call)
    first = cseval.run(create_model_spec(server, timeout=0.4), write_quiz(200)).summary
    assert "rounds of timeouts" in first.warnings[0]
    assert (first.complete, len(server.calls) < 80) == (False, True)
    is_hanging = False
    server.calls.clear()
    assert cseval.run(create_model_spec(server), write_quiz(200)).summary.statuses == {
        "correct": 200
    }
    assert len(server.calls) == 200 - first.correct


@pytest.mark.parametrize("form", ["announced", "chunked", "streamed", "gzip"])
def test_oversized_body_is_refused_without_being_buffered(serve, form):
    chunks = [b" " * MEGABYTE] * 100
    compressed = gzip.compress(b"".join(chunks), 1) if form == "gzip" else b""
    handlers = {
        "announced": create_chunked_handler(chunks, length=100 * MEGABYTE),
        "chunked": create_chunked_handler(chunks),
        "streamed": create_chunked_handler(chunks, STREAM),
        "gzip": lambda call: web.Response(body=compressed, headers={"Content-Encoding": "gzip"}),
    }

    class Meter(cseval.Observer):
        def stage(self, tally):
            tracemalloc.start()

    server = serve(handlers[form])
    try:
        results = cseval.run(create_model_spec(server), write_quiz(2), observer=Meter()).results
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert all("past the limit of 32 MB" in result.reply.detail for result in results)
    assert len(server.calls) == 2
    assert 0 < peak < limits.RESPONSE_BYTES


def test_thinking_counts_towards_the_longest_reply(serve):
    server = serve(lambda call: create_completion("B", reasoning="x" * limits.REPLY_CHARS))
    assert "4,000,000 characters" in run_one_question(server).detail


@pytest.mark.parametrize(
    "broken",
    [
        create_chunked_handler([json.dumps(create_completion("A")).encode()], length=999, cut=True),
        create_chunked_handler([b'{"choices": [{"message": {"content": "A'], cut=True),
        create_chunked_handler(
            [b'data: {"choices": [{"delta": {"content": "A"}}]}\n\n'], STREAM, cut=True
        ),
        lambda call: web.Response(body=b"not gzip", headers={"Content-Encoding": "gzip"}),
    ],
)
def test_truncated_body_is_retried(serve, broken):
    assert (
        run_one_question(serve(lambda call: broken(call) if call.attempt == 1 else "B")).text == "B"
    )


def create_html_response(status):
    text = "<html>Blocked by our guardrail. See the billing_ page.</html>"
    return web.Response(status=status, text=text, content_type="text/html")


@pytest.mark.parametrize("status", [200, 403])
def test_a_firewalls_page_fails_its_question_and_is_not_the_models_refusal(serve, status):
    server = serve(lambda call: create_html_response(status) if "q0?" in call.prompt else "B")
    run = cseval.run(create_model_spec(server), write_quiz(40))
    assert run.summary.statuses == {"correct": 39, "failed": 1}
    assert "a web page" in run.results[0].reply.detail


def test_a_web_site_is_not_sent_every_question(serve):
    server = serve(lambda call: create_html_response(200))
    assert (
        "Check the base URL"
        in cseval.run(create_model_spec(server), write_quiz(500)).summary.warnings[0]
    )
    assert len(server.calls) < 100


def test_a_redirect_to_another_server_is_not_followed(serve):
    other = serve()
    server = serve(lambda call: web.Response(status=307, headers={"Location": other.url}))
    with pytest.raises(cseval.ModelError, match=f"a redirect to {other.url}"):
        run_one_question(server)
    assert not other.calls


@pytest.mark.parametrize(
    "create_error",
    [lambda call: create_html_response(200), lambda call: create_error_response(500)],
)
def test_a_new_judge_that_never_replies_costs_no_verdict(serve, create_error):
    model = create_model_spec(
        serve(lambda call: create_error_response(400) if "q0?" in call.prompt else "Nonces.")
    )
    data, judge = write_quiz(4, options=None, answer="Nonce reuse."), serve('{"score": 1}')
    cseval.run(model, data, judge=create_model_spec(judge))
    with pytest.raises(cseval.ModelError, match="verdicts are kept"):
        cseval.run(model, data, judge=create_model_spec(serve(create_error), retries=0))
    assert (
        cseval.run(model, data, judge=create_model_spec(judge)).summary.correct
        == len(judge.calls)
        == 3
    )
