"""Conversations with tools, in each service's format."""

import json
import random

import msgspec
import pytest
from aiohttp import web

from cseval import Reply
from cseval.core.messages import Message, ToolCall, ToolSpec
from cseval.providers.protocol import ToolsUnsupportedError
from cseval.providers.tool_calls import UNPARSED_TOOL_NAME
from tests.support.commands import create_model_spec
from tests.support.mock_server import (
    create_completion,
    create_completion_stream,
    create_error_response,
    create_ndjson_response,
    create_sse_response,
)
from tests.support.model_requests import generate_reply

SCHEMA = {"type": "object", "properties": {"sql": {"type": "string"}}}
TOOLS = [ToolSpec("query", "Run SQL.", SCHEMA)]
PROMPT = [Message("system", "Investigate."), Message("user", "Go.")]
END = {"choices": [{"finish_reason": "tool_calls"}]}


def run_two_turns(serve, create_response, name="openai:m", **settings):
    """The first reply, and the body that returns its results. Its second call is an error."""
    server = serve(lambda call: create_response())
    spec = create_model_spec(server, name, retries=0, **settings)
    reply = generate_reply(spec, PROMPT, TOOLS)
    stored = msgspec.json.decode(msgspec.json.encode(reply), type=Reply)
    results = [
        Message("tool", f"r{i}", tool_call_id=call.id, tool_name=call.name, is_error=i == 1)
        for i, call in enumerate(reply.tool_calls)
    ]
    generate_reply(spec, [*PROMPT, stored.to_message(), *results], TOOLS)
    assert len(server.calls) == 2
    return reply, server.calls[1].body


def create_call(arguments, name="query", **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


def test_openai_conversation_with_parallel_and_malformed_calls(serve):
    calls = [create_call('{"sql":"1"}', id="a"), create_call('{"sql": ', id="b")]
    response = create_completion(None, "tool_calls", tool_calls=calls)
    reply, body = run_two_turns(serve, lambda: response, system="Be brief.")
    assert reply.tool_calls == (
        ToolCall("a", "query", '{"sql":"1"}'),
        ToolCall("b", "query", '{"sql": '),
    )
    function = {"name": "query", "description": "Run SQL.", "parameters": SCHEMA}
    assert body["tools"] == [{"type": "function", "function": function}]
    wrapped = create_call('{"malformed_arguments":"{\\"sql\\": "}', id="b")
    sent_calls = [call | {"type": "function"} for call in (calls[0], wrapped)]
    assert body["messages"] == [
        {"role": "system", "content": "Be brief.\n\nInvestigate."},
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": None, "tool_calls": sent_calls},
        {"role": "tool", "content": "r0", "tool_call_id": "a"},
        {"role": "tool", "content": "r1", "tool_call_id": "b"},
    ]


def test_missing_and_repeated_ids_are_replaced(serve):
    calls = [create_call({"sql": "1"}), create_call("", id="a"), create_call('"\ud83d', id="a")]
    reply, _ = run_two_turns(serve, lambda: create_completion("", None, tool_calls=calls))
    assert len({call.id for call in reply.tool_calls} - {""}) == 3
    assert [call.arguments for call in reply.tool_calls[:2]] == ['{"sql": "1"}', "{}"]


@pytest.mark.parametrize("seed", range(5))
def test_interleaved_fragments_rebuild_each_call(serve, seed):
    rng = random.Random(seed)
    expected = [ToolCall(f"id{n}", "query", json.dumps({"sql": f"选择 {n}"})) for n in range(4)]
    deltas = [create_call("", index=n, id=call.id) for n, call in enumerate(expected)]
    remaining = {n: call.arguments for n, call in enumerate(expected)}
    while remaining:
        index, length = rng.choice(list(remaining)), rng.randint(1, 6)
        text = remaining.pop(index)
        deltas.append(create_call(text[:length], rng.choice([None, "", "query"]), index=index))
        remaining |= {index: text[length:]} if text[length:] else {}
    reply, _ = run_two_turns(
        serve, lambda: create_completion_stream(*({"tool_calls": [d]} for d in deltas), end=END)
    )
    assert list(reply.tool_calls) == expected


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_gemini_thought_signature_returns_on_its_call(serve, index):
    signature = {"google": {"thought_signature": "c2ln"}}
    calls = [create_call("{}", id="a", extra_content=signature), create_call("{}", id="b")]
    deltas = [{"tool_calls": [call | index]} for call in calls]
    _, body = run_two_turns(serve, lambda: create_completion_stream(*deltas, end=END))
    assert body["messages"][2]["tool_calls"] == [call | {"type": "function"} for call in calls]


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
@pytest.mark.parametrize("text", ["", "hm"])
def test_reasoning_returns_in_the_field_in_which_it_came(serve, field, text):
    deltas = [{field: text}, {field: text}, {field: None, "tool_calls": [create_call("{}")]}]
    message = run_two_turns(serve, lambda: create_completion_stream(*deltas, end=END))[1][
        "messages"
    ][2]
    assert message.keys() == {"role", "content", "tool_calls", field}
    assert message[field] == text * 2


def test_openrouter_reasoning_details_are_merged(serve):
    block = {"type": "reasoning.text", "index": 0}
    encrypted = {"type": "reasoning.encrypted", "data": "eA==", "index": 0}
    fragments = [block | {"text": "a", "signature": ""}, block | {"text": "b"}]
    fragments += [block | {"signature": "s"}, encrypted]
    deltas = [{"reasoning": "x", "reasoning_details": [each]} for each in fragments]
    message = run_two_turns(serve, lambda: create_completion_stream(*deltas, end=END))[1][
        "messages"
    ][2]
    assert message["reasoning_details"] == [block | {"text": "ab", "signature": "s"}, encrypted]
    assert "reasoning" not in message


def test_provider_data_is_not_kept_without_tools(serve):
    server = serve(lambda call: create_completion("B", reasoning_details=[{"data": "eA=="}]))
    assert generate_reply(create_model_spec(server)).provider_data is None


def create_anthropic_events(blocks, stop_reason):
    usage = {"input_tokens": 5, "output_tokens": 1}
    yield {"type": "message_start", "message": {"model": "m", "usage": usage}}
    for index, (block, *deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "ping"}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
    usage = {"input_tokens": None, "output_tokens": 9}
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}


def test_anthropic_conversation_keeps_signed_blocks_in_order(serve):
    thinking = {"type": "thinking", "thinking": "", "signature": ""}
    redacted = {"type": "redacted_thinking", "data": "eA=="}
    tool_use = {"type": "tool_use", "name": "query", "input": {}}
    blocks = [
        [thinking, {"thinking": "h"}, {"thinking": "m"}, {"signature": "s"}],
        [{"type": "text", "text": ""}],
        [tool_use | {"id": "a"}, {"partial_json": '{"sql"'}, {"partial_json": ': "1"}'}],
        [redacted],
        [tool_use | {"id": "b"}, {"partial_json": "{"}],
    ]
    chunks = list(create_anthropic_events(blocks, "tool_use"))
    reply, body = run_two_turns(
        serve, lambda: create_sse_response(chunks), "anthropic:m", system="S"
    )
    assert (reply.reasoning, reply.input_tokens, reply.output_tokens) == ("hm", 5, 9)
    assert [call.arguments for call in reply.tool_calls] == ['{"sql": "1"}', "{"]
    assert (body["system"], body["stream"]) == ("S\n\nInvestigate.", True)
    assert body["tools"] == [{"name": "query", "description": "Run SQL.", "input_schema": SCHEMA}]
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "user"]
    assert body["messages"][1]["content"] == [
        thinking | {"thinking": "hm", "signature": "s"},
        tool_use | {"id": "a", "input": {"sql": "1"}},
        redacted,
        tool_use | {"id": "b", "input": {"malformed_arguments": "{"}},
    ]
    assert body["messages"][2]["content"] == [
        {"type": "tool_result", "tool_use_id": "a", "content": "r0", "is_error": False},
        {"type": "tool_result", "tool_use_id": "b", "content": "r1", "is_error": True},
    ]


def test_anthropic_turn_of_unsigned_thinking_is_not_sent_back(serve):
    chunks = list(create_anthropic_events([[{"type": "thinking", "thinking": "h"}]], "max_tokens"))
    reply, body = run_two_turns(serve, lambda: create_sse_response(chunks), "anthropic:m")
    assert (reply.finish, body["messages"]) == ("length", [{"role": "user", "content": "Go."}])


def test_ollama_conversation(serve):
    deltas = [{"thinking": "h"}, {"thinking": "m"}, {"tool_calls": [create_call({"sql": "1"})]}]
    chunks = [{"message": delta, "done": False} for delta in deltas]
    chunks.append({"done": True, "done_reason": "stop", "eval_count": 9})
    reply, body = run_two_turns(serve, lambda: create_ndjson_response(chunks), "ollama:m")
    call_id = reply.tool_calls[0].id
    assert (reply.output_tokens, body["stream"]) == (9, True)
    calls = [create_call({"sql": "1"}, id=call_id)]
    assert body["messages"][2:] == [
        {"role": "assistant", "content": "", "thinking": "hm", "tool_calls": calls},
        {"role": "tool", "content": "r0", "tool_name": "query", "tool_call_id": call_id},
    ]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'),
        (400, "registry.ollama.ai/library/m:latest does not support tools"),
        (500, "tools param requires --jinja flag"),
        (404, "No endpoints found that support tool use."),
        (400, "Function calling is not enabled for models/m"),
    ],
)
def test_server_without_tool_support(serve, status, message):
    server = serve(lambda call: create_error_response(status, message))
    with pytest.raises(ToolsUnsupportedError):
        generate_reply(create_model_spec(server), PROMPT, TOOLS)
    assert len(server.calls) == 1


def test_rejected_schema_is_not_missing_tool_support(serve):
    server = serve(
        lambda call: create_error_response(400, "Unknown parameter: 'tools[0].function.x'.")
    )
    assert generate_reply(create_model_spec(server), PROMPT, TOOLS).finish == "failed"


@pytest.mark.parametrize(
    "create_response",
    [
        lambda: create_error_response(
            500, "Failed to parse tool call arguments as JSON: billing_ table"
        ),
        lambda: web.json_response({"error": "error parsing tool call: raw='{'"}, status=500),
        lambda: create_completion_stream(
            {"content": "x"}, end={"error": {"message": "Failed to parse input at pos"}}
        ),
        lambda: {"choices": [{"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}]},
    ],
)
def test_call_that_the_server_cannot_parse_is_the_models_result(serve, create_response):
    reply, body = run_two_turns(serve, create_response)
    assert (reply.finish, reply.tool_calls[0].name) == ("stop", UNPARSED_TOOL_NAME)
    assert [message["role"] for message in body["messages"][2:]] == ["assistant", "user"]
    assert "could not be parsed" in body["messages"][3]["content"]
    assert "tool_calls" not in body["messages"][2]
