"""Finding a server's capacity, and sharing work between replicas."""

import asyncio

import cseval
from cseval import ModelSpec
from cseval.inference import client
from tests.support.commands import create_model_spec, write_quiz
from tests.support.mock_server import create_error_response


async def reply_slowly(call):
    await asyncio.sleep(0.03)
    return "B"


def test_concurrency_is_an_upper_bound(serve):
    server = serve(reply_slowly)
    cseval.run(create_model_spec(server, concurrency=5), write_quiz(40))
    assert server.peak <= 5


def test_limit_grows_to_forty_requests_in_flight(serve):
    is_saturated = asyncio.Event()

    async def handle_call(call):
        if server.in_flight >= 40:
            is_saturated.set()
        # The first replies come at once; the rest only when enough requests are waiting.
        if len(server.calls) > 30:
            await is_saturated.wait()
        return "B"

    server = serve(handle_call)
    assert (
        cseval.run(
            create_model_spec(server, timeout=20, retries=0), write_quiz(100)
        ).summary.accuracy
        == 100
    )


def test_a_small_capacity_is_found_without_losing_a_question(serve):
    def handle_call(call):
        return (
            create_error_response(429, headers={"retry-after-ms": "50"})
            if server.in_flight > 4
            else reply_slowly(call)
        )

    server = serve(handle_call)
    assert cseval.run(create_model_spec(server), write_quiz(120)).summary.accuracy == 100
    assert len(server.calls) < 200


def test_failures_stay_in_the_denominator_and_only_they_are_resent(serve):
    is_broken = True

    def handle_call(call):
        if "q4?" in call.prompt and is_broken:
            return create_error_response(500)
        return "A" if "q3?" in call.prompt else "B"

    server = serve(handle_call)
    first = cseval.run(create_model_spec(server), write_quiz(5))
    assert (first.summary.accuracy, first.summary.range) == (60, (60, 80))
    assert not first.summary.complete
    assert first.summary.statuses == {"correct": 3, "wrong": 1, "failed": 1}

    is_broken = False
    server.calls.clear()
    second = cseval.run(create_model_spec(server), write_quiz(5))
    assert (second.folder, second.summary.accuracy) == (first.folder, 80)
    assert second.summary.complete
    assert len(server.calls) == 1


def test_a_server_that_fails_everything_is_not_sent_every_question(serve):
    server = serve(lambda call: create_error_response(500, "broken"))
    summary = cseval.run(create_model_spec(server), write_quiz(2000)).summary
    assert summary.statuses == {"failed": 2000}
    assert "in a row failed" in summary.warnings[0]
    assert len(set(server.prompts)) < 200


def test_constant_throttling_stops_the_run(serve, monkeypatch):
    monkeypatch.setattr(client, "_THROTTLE_TIMEOUT_SECONDS", 0)
    server = serve(lambda call: create_error_response(503))
    assert (
        "was throttled"
        in cseval.run(create_model_spec(server), write_quiz(100)).summary.warnings[0]
    )
    assert len(server.calls) < 60


def test_requests_of_a_failed_replica_go_to_the_others(serve):
    class ReplicaStopper(cseval.Observer):
        def stage(self, tally):
            async def stop_replica():
                while len(failing.calls) < 20:
                    await asyncio.sleep(0.005)
                failing.stop()

            self.task = asyncio.create_task(stop_replica())

    healthy, failing = serve(reply_slowly), serve(reply_slowly)
    spec = ModelSpec("openai:m", base_url=[healthy.url, failing.url], concurrency=8)
    assert cseval.run(spec, write_quiz(200), observer=ReplicaStopper()).summary.statuses == {
        "correct": 200
    }
    assert 20 <= len(failing.calls) < len(healthy.calls)


def test_the_api_works_inside_a_running_event_loop(serve):
    async def run_notebook_cell():
        return cseval.run(create_model_spec(serve()), write_quiz(3))

    assert asyncio.run(run_notebook_cell()).summary.accuracy == 100
