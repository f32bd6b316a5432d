"""A Python object as a model."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from cseval import InputError, ModelError, Reply
from cseval.core.messages import Message, ToolCall
from cseval.inference.client import open_client
from cseval.providers.python_object import ObjectModel
from tests.support.model_requests import generate_reply


def create_object_model(generate=lambda messages, tools: "B", **attributes):
    return ObjectModel(SimpleNamespace(generate=generate, **attributes))


def generate_replies(model, count):
    async def main():
        async with open_client(model, model.spec) as client:
            calls = (client.generate([Message("user", str(n))]) for n in range(count))
            return await asyncio.gather(*calls)

    return asyncio.run(main())


def test_sync_object_runs_in_one_other_thread():
    model = create_object_model(lambda messages, tools: str(threading.get_ident()))
    (thread_id,) = {reply.text for reply in generate_replies(model, 20)}
    assert thread_id != str(threading.get_ident())


def test_concurrency_attribute_allows_parallel_calls():
    barrier = threading.Barrier(3, timeout=20)
    model = create_object_model(lambda messages, tools: str(barrier.wait()), concurrency=3)
    assert {reply.text for reply in generate_replies(model, 3)} == {"0", "1", "2"}


def test_async_object_may_return_a_reply_with_tool_calls():
    async def generate(messages, tools):
        return Reply(text=messages[-1].content, tool_calls=(ToolCall("", "query", "{}"),))

    replies = generate_replies(create_object_model(generate), 2)
    assert [reply.text for reply in replies] == ["0", "1"]
    assert replies[0].tool_calls[0].id


def test_only_an_equal_identity_attribute_gives_an_equal_identity():
    identities = [create_object_model(name="m", identity=v).identity for v in (1, 1, 2, None, None)]
    assert [identities.count(identity) for identity in identities] == [2, 2, 1, 1, 1]
    assert identities[0]["model"] == "python:m"


@pytest.mark.parametrize(
    ("generate", "expected"),
    [
        (lambda messages, tools: 1 / 0, "generate raised ZeroDivisionError"),
        (lambda messages, tools: None, "must return a str or a cseval.Reply, not None"),
        (lambda *_: Reply(input_tokens=-9), "input_tokens must be an integer .* not -9"),
        (lambda *_: Reply(output_tokens=None), "output_tokens must be an integer"),
        (lambda *_: Reply(cost=float("nan")), "cost must be None or a number"),
    ],
)
def test_failure_in_the_object_is_a_model_error(generate, expected):
    model = create_object_model(generate)
    with pytest.raises(ModelError, match=expected):
        generate_reply(model.spec, model=model)


@pytest.mark.parametrize(
    "attributes",
    [{"generate": None}, {"generate": lambda text: ""}, {"concurrency": 0}, {"identity": object()}],
)
def test_invalid_object_is_refused(attributes):
    with pytest.raises(InputError, match=next(iter(attributes))):
        create_object_model(**attributes)
