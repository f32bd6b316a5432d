"""Concurrency limits and timeouts, on a virtual clock."""

import statistics

import pytest

from cseval.inference.concurrency_limiter import ConcurrencyLimiter
from cseval.providers.protocol import RetryableError
from tests.support.simulated_server import SimulatedServer, simulate_run

HOUR = 3600
NEVER = 10**7


@pytest.mark.parametrize(
    ("server", "request_count", "best_limit"),
    [
        ({"latency": 0.5}, 1500, 256),
        ({"latency": 1.7}, 1500, 256),
        ({"latency": 0.6, "sigma": 0.8}, 3000, 256),
        ({"latency": 1.7, "sigma": 0.4}, 1500, 256),
        ({"latency": 0.5, "slots": 1}, 100, 1),
        ({"latency": 1.7, "slots": 8}, 400, 8),
        ({"latency": 0.5, "slots": 64}, 1000, 64),
        ({"latency": 0.2, "rate_limit": 32}, 1000, 32),
    ],
)
def test_default_is_within_a_fifth_of_the_best_fixed_limit(server, request_count, best_limit):
    default = simulate_run(SimulatedServer(**server), request_count, timeout=3)
    best = simulate_run(SimulatedServer(**server), request_count, timeout=3, concurrency=best_limit)
    assert (default.error, default.failure_count, len(default.replies)) == (None, 0, request_count)
    assert default.seconds < 1.2 * best.seconds


def test_core_with_five_minute_replies_takes_under_two_hours():
    run = simulate_run(SimulatedServer(latency=300, sigma=0.2), 4452)
    assert (run.error, run.failure_count) == (None, 0)
    assert run.seconds < 1.8 * HOUR


def test_limit_falls_when_latency_follows_concurrency():
    server = SimulatedServer(latency=20, slots=16)
    simulate_run(server, 2500)
    assert max(server.loads) == 256
    assert 16 < statistics.mean(server.loads[-500:]) <= max(server.loads[-500:]) < 64


def test_limit_recovers_when_replies_become_longer():
    server = SimulatedServer(latency=lambda prompt: 20 if int(prompt) < 500 else 300, sigma=0.2)
    simulate_run(server, 3000)
    assert min(server.loads[-500:]) == 256


@pytest.mark.parametrize("slots", [None, 1])
def test_streaming_reply_and_those_queued_behind_it_do_not_time_out(slots):
    server = SimulatedServer(latency=2000, slots=slots, is_streaming=True)
    assert simulate_run(server, 20).failure_count == 0
    assert len(server.prompts) == 20


@pytest.mark.parametrize("concurrency", [None, 1, 4])
def test_a_few_replies_that_always_time_out_do_not_stop_the_run(concurrency):
    server = SimulatedServer(latency=lambda prompt: NEVER if int(prompt) % 50 < 4 else 1)
    run = simulate_run(server, 300, timeout=3, concurrency=concurrency)
    assert (run.error, len(run.replies), run.failure_count) == (None, 300, 24)


def test_later_requests_do_not_extend_a_timeout():
    server = SimulatedServer(latency=lambda prompt: NEVER if prompt == "0" else 1)
    run = simulate_run(server, 100, timeout=3, concurrency=2, retries=0)
    assert [reply.finish for reply in run.replies].index("failed") < 5


def test_unresponsive_server_is_reported_early_and_stops_the_run():
    server = SimulatedServer(latency=NEVER)
    run = simulate_run(server, 1000)
    notice_time, notice = run.notices[0]
    assert notice_time <= 120 and "No output from openai:m" in notice
    assert len(run.notices) < 7
    assert "rounds of timeouts" in str(run.error)
    assert run.seconds < 3.1 * 600 and len(server.prompts) < 32


def test_streaming_server_causes_no_notice():
    assert not simulate_run(SimulatedServer(latency=300, is_streaming=True), 50).notices


def test_throttling_counts_slots_that_are_about_to_be_refilled():
    limiter = ConcurrencyLimiter(None, timeout=600)
    for _ in range(8):
        limiter.acquire_slot()
    for index in range(8):
        limiter.release_slot(was_served=index < 7)
    limiter.record_failure(RetryableError("", "throttled"), delay=1, now=0)
    assert limiter.count_free_slots(now=0) == 7


def test_isolated_throttling_keeps_the_limit():
    limiter, limits = ConcurrencyLimiter(None, timeout=600), []
    for _ in range(40):
        limiter.acquire_slot()
        limiter.release_slot(was_served=True)
    for _ in range(2):
        limiter.record_failure(RetryableError("", "throttled"), delay=1, now=0)
        limits.append(limiter.limit)
    assert limits == [16, 1]


def test_throttling_sets_the_limit_to_the_requests_in_flight_until_retry_after():
    limiter, throttled = ConcurrencyLimiter(None, timeout=600), RetryableError("", "throttled")
    limiter.in_flight = 7
    limiter.record_failure(throttled, delay=30, now=0)
    limiter.record_latency(1, 7, now=29, count_backlog=lambda: 500)
    limiter.record_latency(1, 7, now=31, count_backlog=lambda: 5)
    assert limiter.limit == 7
    limiter.record_latency(1, 7, now=31, count_backlog=lambda: 500)
    assert limiter.limit > 7

    limiter.in_flight = 0
    limiter.record_failure(throttled, delay=30, now=40)
    assert [limiter.count_free_slots(now) for now in (69, 71)] == [0, 1]
