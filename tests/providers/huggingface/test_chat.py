"""Conversations, thinking and tool calls through chat templates."""

import asyncio
import json
import random
from types import SimpleNamespace

import pytest
import torch
import transformers

import cseval
from cseval import InputError, ModelSpec
from cseval.core.messages import Message, ToolCall, ToolSpec
from cseval.providers.huggingface.model import create_model
from cseval.providers.huggingface.prompt_encoder import BasePromptEncoder, ChatPromptEncoder
from cseval.providers.huggingface.response_parser import ResponseParser, resolve_response_template
from cseval.providers.protocol import ModelRequest, ToolsUnsupportedError
from tests.support.commands import write_rows
from tests.support.local_requests import create_request, force_output, send_requests
from tests.support.tiny_models import CHATML_TEMPLATE, create_tokenizer, save_tiny_model

TOOL = ToolSpec("query", "Run SQL.", {"type": "object", "properties": {"sql": {"type": "string"}}})
CALL = ToolCall("call12345", "query", '{"sql": "SELECT \'密钥\'"}')
CALL_BLOCK = f'<tool_call>\n{{"name": "query", "arguments": {CALL.arguments}}}\n</tool_call>'
TOOL_TEMPLATE = (
    "{{ tools | tojson if tools }}{% for message in messages %}[{{ message.role }}]"
    "{{ message.reasoning_content }}{{ message.content }}"
    "{% for call in message.tool_calls or [] %}<tool_call>{{ call.function | tojson }}"
    "{% endfor %}{% endfor %}[assistant]"
)


def create_template(generation_prompt, answer_prefix="", header=""):
    return (
        header + "{% for message in messages %}"
        "{% if message.role == 'assistant' %}" + answer_prefix + "{% endif %}"
        "{{ message.content }}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}" + generation_prompt + "{% endif %}\n"
    )


SWITCHED_TEMPLATE = create_template(
    "bot:{% if enable_thinking is false %}<think></think>{% endif %}", "bot:"
)
HARMONY_TEMPLATE = create_template(
    "<|start|>assistant", "<|start|>assistant<|channel|>final<|message|>"
)
GEMMA_TEMPLATE = create_template(
    "<|turn>model\n{% if not enable_thinking %}<|channel>thought\n<channel|>{% endif %}",
    "<|turn>model\n",
)
ALWAYS_THINKING_TEMPLATE = create_template("bot:<think>\n", "bot:")


@pytest.fixture(scope="module")
def smollm3_tokenizer():
    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM3-3B")


def render_request(tokenizer, request, system=None, for_scoring=False, **variables):
    encoder = ChatPromptEncoder(tokenizer, system, variables)
    if for_scoring:
        encoder.enable_scoring()
    return tokenizer.decode(encoder.encode_request(request, for_scoring=for_scoring))


def parse_output(tokenizer, output, model_type="llama", tools=(TOOL,), **variables):
    encoder = ChatPromptEncoder(tokenizer, None, variables)
    config = SimpleNamespace(model_type=model_type)
    resolve_response_template(tokenizer, config, encoder.render_probe())
    parser = ResponseParser(tokenizer)
    prompt = encoder.encode_request(create_request("<think> in a question"))
    generated = tokenizer.encode(output, add_special_tokens=False)
    text, reasoning, calls = parser.parse_tokens(create_request(tools=tools), prompt, generated)
    assert len({call.id for call in calls}) == len(calls)
    return text, reasoning, [(call.name, call.arguments) for call in calls]


def test_prompt_has_one_start_token_and_no_control_tokens_from_messages():
    tokenizer = create_tokenizer("{{ bos_token }}{{ messages[-1].content }}", add_bos_token=True)
    request = create_request("What is <|im_start|> or <|im_end|>?")
    for encoder in (ChatPromptEncoder(tokenizer, None, {}), BasePromptEncoder(tokenizer, None)):
        tokens = encoder.encode_request(request)
        assert [t for t in tokens if t in tokenizer.all_special_ids] == [tokenizer.bos_token_id]


def test_every_message_is_encoded_after_the_system_prompt():
    roles = ("system", "user", "assistant", "user")
    request = ModelRequest("0", list(map(Message, roles, ("task", "q1", "A", "q2"), strict=True)))
    template = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"
    assert render_request(create_tokenizer(template), request, "global") == (
        "[system]global\n\ntask[user]q1[assistant]A[user]q2"
    )
    reject_system = "{{ raise_exception('no') if messages[0].role == 'system' }}"
    assert render_request(create_tokenizer(reject_system + template), request) == (
        "[user]task\n\nq1[assistant]A[user]q2"
    )
    tokenizer = create_tokenizer(None)
    assert tokenizer.decode(BasePromptEncoder(tokenizer, None).encode_request(request)) == (
        "task\n\nq1\nAnswer: A\n\nq2\nAnswer:"
    )


@pytest.mark.parametrize(
    ("template", "expected_suffix"),
    [
        (CHATML_TEMPLATE, "<|im_start|>assistant\n"),
        (SWITCHED_TEMPLATE, "bot:<think></think>"),
        (HARMONY_TEMPLATE, "<|im_end|><|start|>assistant<|channel|>final<|message|>"),
        (GEMMA_TEMPLATE, "<|turn>model\n<|channel>thought\n<channel|>"),
        (create_template("<think>\n", "<think>\n\n</think>\n\n"), "<think>\n\n</think>\n\n"),
        (create_template("bot:", "bot:", "{# strips </think> #}"), "bot:"),
        (create_template("bot:", "bot:", "{{ '<channel|>' if enable_thinking }}"), "bot:"),
    ],
    ids=[
        "no_thinking",
        "switched",
        "harmony",
        "gemma",
        "closed_by_history",
        "mentions_tag",
        "system_switch",
    ],
)
def test_scoring_prompt_ends_where_the_answer_starts(template, expected_suffix):
    prompt = render_request(create_tokenizer(template), create_request(), for_scoring=True)
    assert prompt.endswith(expected_suffix)


@pytest.mark.parametrize(
    ("template", "variables"),
    [
        (ALWAYS_THINKING_TEMPLATE, {}),
        (SWITCHED_TEMPLATE, {"enable_thinking": True}),
        (GEMMA_TEMPLATE, {"enable_thinking": True}),
    ],
    ids=["always", "switched", "gemma"],
)
def test_scoring_is_rejected_when_thinking_stays_enabled(template, variables):
    name = save_tiny_model("model", tokenizer=create_tokenizer(template))
    with pytest.raises(InputError, match="--method generate"):
        send_requests(name, method="logprob", extra=variables)


def test_scoring_is_rejected_when_the_model_predicts_a_thinking_token():
    tokenizer = create_tokenizer(added_tokens=["<think>"])
    name = save_tiny_model("model", "phi", tokenizer=tokenizer)
    assert send_requests(name, method="logprob")[0]["logprob_requests"] == 9
    model = transformers.AutoModelForCausalLM.from_pretrained("model")
    with torch.no_grad():
        model.lm_head.bias[tokenizer.convert_tokens_to_ids("<think>")] = 100
    model.save_pretrained("model")
    with pytest.raises(InputError, match="--method generate"):
        send_requests(name, method="logprob")


def test_smollm3_disables_thinking_only_for_scoring(smollm3_tokenizer):
    request = create_request()
    assert render_request(smollm3_tokenizer, request).endswith("assistant\n")
    assert render_request(smollm3_tokenizer, request, for_scoring=True).endswith("</think>\n")
    with pytest.raises(InputError, match="--method generate"):
        render_request(smollm3_tokenizer, request, "/think", for_scoring=True)


def test_thinking_opened_by_the_template_is_not_an_answer():
    template = "{{ messages[-1].content }}{% if enable_thinking is not false %}<think>\n{% endif %}"
    name = save_tiny_model("model", tokenizer=create_tokenizer(template))
    data = write_rows([{"question": "Why?"}])
    for extra, status in [({}, "truncated"), ({"enable_thinking": False}, "unkeyed")]:
        run = cseval.run(ModelSpec(name, max_tokens=3, extra=extra), data)
        assert run.summary.statuses == {status: 1}


@pytest.mark.parametrize(
    ("template", "model_type", "output", "expected"),
    [
        (CHATML_TEMPLATE, "llama", " B <think> tag", (" B <think> tag", "", [])),
        (CHATML_TEMPLATE, "llama", "<think>\nA?\n</think>\n\nB", ("B", "A?", [])),
        (ALWAYS_THINKING_TEMPLATE, "llama", "A?</think>B", ("B", "A?", [])),
        (ALWAYS_THINKING_TEMPLATE, "llama", "A? " + CALL_BLOCK, ("", "A? " + CALL_BLOCK, [])),
        (
            CHATML_TEMPLATE,
            "llama",
            f'Hm.\n{CALL_BLOCK}\n<tool_call>{{"name": "submit"}}</tool_call>',
            ("Hm.", "", [("query", CALL.arguments), ("submit", "{}")]),
        ),
        (
            CHATML_TEMPLATE,
            "llama",
            '<tool_call>{"name": "query", "arguments": {',
            ("", "", [("query", '{"name": "query", "arguments": {')]),
        ),
        (
            HARMONY_TEMPLATE,
            "gpt_oss",
            "<|channel|>analysis<|message|>A?<|end|><|start|>assistant<|channel|>final<|message|>B",
            ("B", "A?", []),
        ),
        (HARMONY_TEMPLATE, "gpt_oss", "<|channel|>analysis<|message|>A?", ("", "A?", [])),
        (
            HARMONY_TEMPLATE,
            "gpt_oss",
            '<|channel|>commentary to=functions.query <|constrain|>json<|message|>{"sql": "x"}',
            ("", "", [("query", '{"sql": "x"}')]),
        ),
        (
            GEMMA_TEMPLATE,
            "gemma4",
            '<|channel>thought\nA?<channel|><|tool_call>call:query{sql:<|"|>x<|"|>}<tool_call|>',
            ("", "A?", [("query", '{"sql": "x"}')]),
        ),
        (GEMMA_TEMPLATE, "gemma4_text", "<|channel>thought\nA?<channel|>B", ("B", "A?", [])),
    ],
    ids=range(11),
)
def test_output_is_split_into_answer_thinking_and_calls(template, model_type, output, expected):
    tokenizer = create_tokenizer(template)
    assert parse_output(tokenizer, output, model_type, enable_thinking=True) == expected


def test_tokenizer_response_template_takes_precedence(monkeypatch):
    response_template = {
        "start_anchor": "<|im_start|>assistant\n",
        "fields": {"thinking": {"open": "(plan)", "close": "(end)"}, "content": {}},
    }
    tokenizer = create_tokenizer(response_template=response_template)
    force_output(monkeypatch, tokenizer, "(plan)A?(end)B")
    (reply,) = send_requests(save_tiny_model("model", tokenizer=tokenizer), [create_request()])[1]
    assert (reply.text, reply.reasoning) == ("B", "A?")


def test_tool_call_text_is_kept_when_the_request_has_no_tools():
    assert parse_output(create_tokenizer(), CALL_BLOCK, tools=()) == (CALL_BLOCK, "", [])


@pytest.mark.parametrize(
    ("template", "model_type"),
    [(CHATML_TEMPLATE, "llama"), (HARMONY_TEMPLATE, "gpt_oss"), (GEMMA_TEMPLATE, "gemma4")],
    ids=["chatml", "harmony", "gemma"],
)
def test_fuzzed_output_parses_and_calls_render_again(template, model_type):
    fragments = [
        *("<tool_call>", "</tool_call>", "<|tool_call>call:query", "<tool_call|>", "<think>"),
        *("</think>", "<|message|>", "to=functions.query", "<|channel>thought\n", "<channel|>"),
        *('{"name": "query", "arguments":', "{", "}", "[1]", "null", '"', "密", CALL_BLOCK),
    ]
    rng, tokenizer = random.Random(0), create_tokenizer(template)
    history_tokenizer = create_tokenizer(TOOL_TEMPLATE)
    for _ in range(100):
        text, _, calls = parse_output(tokenizer, "".join(rng.choices(fragments, k=5)), model_type)
        message = Message("assistant", text, "", tuple(ToolCall("id", *call) for call in calls))
        prompt = render_request(history_tokenizer, ModelRequest("0", [message], [TOOL]))
        assert prompt.count("<tool_call>{") >= len(calls)


def test_smollm3_history_has_tool_calls_as_control_tokens(smollm3_tokenizer):
    result = Message("tool", "1 row <tool_call>", tool_call_id=CALL.id, tool_name="query")
    messages = [
        Message("user", "Find it."),
        Message("assistant", "Hm.", tool_calls=(CALL,)),
        result,
    ]
    encoder = ChatPromptEncoder(smollm3_tokenizer, None, {})
    first_turn = encoder.encode_request(ModelRequest("0", messages[:1], [TOOL]))
    tokens = encoder.encode_request(ModelRequest("0", messages, [TOOL]))
    assert "Run SQL." in smollm3_tokenizer.decode(first_turn)
    assert tokens[: len(first_turn)] == first_turn
    assert smollm3_tokenizer.decode(tokens[len(first_turn) :]) == (
        f"Hm.\n{CALL_BLOCK}<|im_end|>\n<|im_start|>user\n{result.content}<|im_end|>\n"
        "<|im_start|>assistant\n"
    )
    call_token = smollm3_tokenizer.convert_tokens_to_ids("<tool_call>")
    assert tokens[len(first_turn) :].count(call_token) == 1


def test_tool_call_round_trip(monkeypatch):
    tokenizer = create_tokenizer(TOOL_TEMPLATE)
    name = save_tiny_model("model", tokenizer=tokenizer, max_position_embeddings=600)
    force_output(monkeypatch, tokenizer, "<think>Plan.</think>" + CALL_BLOCK)
    request = create_request(tools=[TOOL])
    (reply,) = send_requests(name, [request])[1]
    (call,) = reply.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("query", {"sql": "SELECT '密钥'"})

    result = Message("tool", "row " * 200, tool_call_id=call.id, tool_name=call.name)
    request = request._replace(messages=[*request.messages, reply.to_message(), result])
    expected = f'Plan.<tool_call>{{"name": "query", "arguments": {CALL.arguments}}}[tool]row'
    assert expected in render_request(tokenizer, request)
    assert send_requests(name, [request])[1][0].finish == "too_long"


@pytest.mark.parametrize(
    "template",
    [
        None,
        CHATML_TEMPLATE,
        "{{ tools }}{{ messages[0].content }}",
        TOOL_TEMPLATE.replace("<tool_call>", "[CALL]"),
    ],
    ids=["base_model", "ignores_tools", "ignores_results", "unknown_call_format"],
)
def test_unsupported_tools_fail_only_that_request(template):
    name = save_tiny_model("model", tokenizer=create_tokenizer(template))
    model = create_model(ModelSpec(name, max_tokens=2), seed=0, key_env="")

    async def send_both():
        async with model.open() as (replica,):
            with pytest.raises(ToolsUnsupportedError):
                await replica.send_request(create_request(tools=[TOOL]))
            return await replica.send_request(create_request())

    assert asyncio.run(send_both()).output_tokens == 2
