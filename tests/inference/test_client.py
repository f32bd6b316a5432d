"""The contract of ModelClient.generate and ModelClient.process_items."""

import asyncio
import random

import pytest

from cseval import ModelError, ModelSpec
from cseval.core.messages import Message
from cseval.inference.client import open_client
from cseval.providers.protocol import ToolsUnsupportedError
from tests.support.simulated_server import SimulatedServer, run_with_virtual_clock


def run_client(server, use_client):
    async def main():
        async with open_client(server, ModelSpec("openai:m")) as client:
            return await use_client(client)

    return run_with_virtual_clock(main())


def run_items(server, items, process_item, **options):
    def use_client(client):
        return client.process_items(items, lambda item: process_item(client, item), **options)

    run_client(server, use_client)


def send_prompt(client, prompt):
    return client.generate([Message("user", str(prompt))])


def test_reply_is_stored_before_its_slot_is_reused():
    server, unstored_counts = SimulatedServer(sigma=1, capacity=4), []

    async def process_item(client, item):
        await send_prompt(client, item)
        unstored_counts.append(len(server.prompts) - len(unstored_counts))

    run_items(server, range(200), process_item)
    assert max(unstored_counts) == 4
    assert server.prompts == [str(item) for item in range(200)]


def test_items_are_consumed_lazily_and_started_items_go_first():
    server, read_ahead = SimulatedServer(capacity=1), []

    def generate_items():
        for item in range(5):
            read_ahead.append(item - len(server.prompts) // 3)
            yield item

    async def process_item(client, item):
        for _ in range(3):
            await send_prompt(client, item)

    run_items(server, generate_items(), process_item)
    assert "".join(server.prompts) == "000111222333444"
    assert max(read_ahead) == 1


@pytest.mark.parametrize(("max_active", "expected_peak"), [(5, 5), (None, 32 + 3 * 2)])
def test_tool_work_frees_the_slot_up_to_max_active(max_active, expected_peak):
    active, counts = set(), []

    async def process_item(client, item):
        active.add(item)
        counts.append(len(active))
        await asyncio.gather(send_prompt(client, item), send_prompt(client, item))
        await asyncio.sleep(500)
        active.remove(item)

    run_items(SimulatedServer(capacity=2), range(100), process_item, max_active=max_active)
    assert (max(counts), len(counts)) == (expected_peak, 100)


def test_first_exception_is_raised_after_a_grace_period():
    server, stored = SimulatedServer(lambda prompt: [1, 2, 100][int(prompt)], capacity=3), []

    async def use_client(client):
        async def process_item(item):
            stored.append((await send_prompt(client, item)).text)
            if item == 0:
                raise OSError("disk full")
            await send_prompt(client, item)

        with pytest.raises(OSError, match="disk full"):
            await client.process_items(range(50), process_item)
        assert (stored, server.prompts, server.in_flight) == (["0", "1"], ["0", "1", "2"], 0)
        assert (await send_prompt(client, 0)).text == "0"

    run_client(server, use_client)


@pytest.mark.parametrize(
    ("error_type", "request_count"), [(ToolsUnsupportedError, 2), (ModelError, 1)]
)
def test_model_errors_stop_the_client_unless_tools_are_unsupported(error_type, request_count):
    def raise_error(prompt):
        raise error_type("rejected")

    async def use_client(client):
        for _ in range(2):
            with pytest.raises(error_type):
                await send_prompt(client, 0)

    run_client(server := SimulatedServer(raise_error), use_client)
    assert len(server.prompts) == request_count


def test_cancelled_requests_leak_no_slot():
    server, rng = SimulatedServer(capacity=3), random.Random(0)

    async def use_client(client):
        calls = [asyncio.wait_for(send_prompt(client, n), rng.randint(0, 9)) for n in range(60)]
        await asyncio.gather(*calls, return_exceptions=True)
        server.loads.clear()
        await asyncio.gather(*(send_prompt(client, n) for n in range(9)))

    run_client(server, use_client)
    assert max(server.loads) == 3
