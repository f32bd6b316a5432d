"""Each service's requests, replies and errors, through a real server."""

import json
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import cseval
from cseval import InputError, ModelError, ModelSpec
from cseval.providers import create_model
from cseval.providers.endpoint import resolve_endpoints
from cseval.providers.error_classification import classify_error, parse_retry_after
from tests.support.commands import create_model_spec, run_cli, write_quiz
from tests.support.mock_server import (
    MockServer,
    create_completion,
    create_completion_stream,
    create_error_response,
)
from tests.support.model_requests import generate_reply

KEY = "sk-test-0123456789abcdef"
NAN = "NaN happened"


def run_quiz(server, name="openai:m", count=1, **settings):
    return cseval.run(create_model_spec(server, name, **settings), write_quiz(count))


def test_default_request_sends_nothing_that_a_model_could_reject(serve):
    server = serve()
    run_quiz(server)
    assert server.calls[0].path == "/v1/chat/completions"
    assert server.calls[0].body.keys() == {"model", "messages", "stream", "stream_options"}
    assert "Authorization" not in server.calls[0].headers


def test_settings_reach_the_request(serve):
    server = serve()
    run_quiz(
        server, system="Be brief.", temperature=0, max_tokens=9, extra={"enable_thinking": False}
    )
    body = server.calls[0].body
    assert body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert (body["temperature"], body["max_tokens"], body["enable_thinking"]) == (0, 9, False)


def test_rejected_max_tokens_is_renamed(serve):
    def handle_call(call):
        if "max_tokens" in call.body:
            return create_error_response(
                400, "Use 'max_completion_tokens'.", code="unsupported_parameter"
            )
        return "B"

    server = serve(handle_call)
    assert run_quiz(server, count=5, max_tokens=9).summary.accuracy == 100
    assert server.calls[-1].body["max_completion_tokens"] == 9


@pytest.mark.parametrize(
    ("create_response", "status"),
    [
        (lambda: create_completion(None, "length", reasoning_content="Answer: B"), "truncated"),
        (lambda: create_completion("<think>The answer is B unless", "length"), "truncated"),
        (lambda: create_completion("B. two. This is because", "length"), "correct"),
        (
            lambda: create_completion([{"type": "thinking"}, {"type": "text", "text": "B"}]),
            "correct",
        ),
        (lambda: create_completion("B \ud83d"), "correct"),
        (lambda: create_completion("B", "content_filter"), "refused"),
        (lambda: create_completion(None, "sensitive"), "refused"),
        (lambda: create_completion(None, refusal="No."), "refused"),
        (lambda: {"choices": [{"finish_reason": "SAFETY"}]}, "refused"),
        (lambda: create_error_response(400, code="content_filter"), "refused"),
        (lambda: create_error_response(400, code="data_inspection_failed"), "refused"),
        (
            lambda: create_error_response(400, "Content Exists Risk", code="invalid_request_error"),
            "refused",
        ),
        (lambda: create_error_response(400, code="1301"), "refused"),
        (
            lambda: create_error_response(403, "Input was flagged by moderation", code=403),
            "refused",
        ),
        (
            lambda: create_error_response(
                400, "This model's maximum context length is 8", code=400
            ),
            "too_long",
        ),
        (lambda: create_error_response(400, type="exceed_context_size_error"), "too_long"),
        (lambda: create_error_response(400, code="1261"), "too_long"),
        (
            lambda: create_error_response(
                400, "Input length (9 tokens) exceeds the maximum allowed"
            ),
            "too_long",
        ),
        (lambda: create_completion("Let me", "CONTINUATION"), "truncated"),
        (lambda: {"choices": [{"finish_reason": "ESCALATION"}]}, "refused"),
        (lambda: create_completion("Let me see see see", "repetition"), "truncated"),
        (lambda: create_completion("Let me", "model_context_window_exceeded"), "truncated"),
        (
            lambda: create_error_response(500, "prediction aborted, token repeat limit reached"),
            "truncated",
        ),
        (lambda: create_completion("B", None), "correct"),
        (lambda: create_completion(None, "MODEL_ARMOR"), "refused"),
        (
            lambda: create_error_response(400, "Output blocked by content filtering policy"),
            "refused",
        ),
        (lambda: create_error_response(400, code="bio_policy"), "refused"),
        (
            lambda: create_error_response(400, "[{'msg': 'Bad', 'input': 'What is a guardrail?'}]"),
            "failed",
        ),
        (lambda: create_error_response(400, "something about this one prompt"), "failed"),
        (lambda: create_error_response(500, headers={"x-should-retry": "false"}), "failed"),
    ],
)
def test_outcomes_that_need_only_one_request(serve, create_response, status):
    server = serve(lambda call: create_response())
    assert run_quiz(server).summary.statuses == {status: 1}
    assert len(server.calls) == 1


def test_reasoning_without_content_is_a_finished_reply_with_no_text(serve):
    server = serve(lambda call: create_completion("", reasoning="Answer: B"))
    reply = generate_reply(create_model_spec(server))
    assert (reply.finish, reply.text, reply.reasoning) == ("stop", "", "Answer: B")
    assert len(server.calls) == 1


def drop_connection(call):
    call.request.transport.abort()
    return web.Response()


@pytest.mark.parametrize(
    "fault",
    [
        drop_connection,
        lambda call: create_error_response(500),
        lambda call: create_error_response(529),
        lambda call: create_error_response(429, "slow down"),
        lambda call: create_error_response(200, "upstream timed out", code=502),
        lambda call: web.Response(status=502, text="<html>Bad gateway</html>"),
        lambda call: web.Response(body=b'{"choices": [{"mess'),
        lambda call: web.Response(body=b"[" * 100_000),
        lambda call: {"choices": []},
        lambda call: {"choices": [{"finish_reason": "stop"}]},
        lambda call: create_completion(7),
        lambda call: create_completion_stream(
            end={"choices": [{"finish_reason": "stop", "matched_stop": NAN}]}
        ),
        lambda call: {"choices": [create_completion("A")["choices"][0] | {"matched_stop": NAN}]},
        lambda call: create_completion(None, None),
        lambda call: create_completion("A") | {"usage": {"prompt_tokens": float("inf")}},
        lambda call: web.Response(body=b'{"choices": [{"message": {"content": "A guardrail is'),
        lambda call: {"choices": [], "prompt_filter_results": [{"content_filter_results": {}}]},
        lambda call: create_error_response(500, "Context size has been exceeded.", code=500),
        lambda call: create_error_response(400, headers={"x-should-retry": "true"}),
        lambda call: create_completion_stream(
            {"content": "A"}, end={"error": {"code": 502, "message": "Lost."}}
        ),
        lambda call: create_completion_stream(
            {"content": "A"}, end={"choices": [{"error": {"code": 502}}]}
        ),
        lambda call: create_completion("A", "insufficient_system_resource"),
    ],
)
def test_transient_faults_are_retried_and_never_stored(serve, fault):
    server = serve(lambda call: fault(call) if call.attempt == 1 else "B")
    assert [result.reply.text for result in run_quiz(server).results] == ["B"]
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    ("create_response", "cause"),
    [
        (lambda: create_error_response(401, "bad key"), "CSEVAL_API_KEY"),
        (
            lambda: web.json_response([{"error": {"message": "API key not valid"}}], status=400),
            "key",
        ),
        (lambda: create_error_response(404, "no such model"), "model's name"),
        (
            lambda: create_error_response(400, code="unsupported_parameter", param="temperature"),
            "temperature",
        ),
        (
            lambda: create_error_response(404, "No endpoints match your guardrail settings"),
            "model's name",
        ),
        (
            lambda: create_error_response(400, "No 'moderation'", code="unknown_parameter"),
            "settings",
        ),
        (lambda: create_error_response(402, "pay"), "credit"),
        (lambda: create_completion(None, "content_filter: PUP_LIMITED_DISABLED"), "prohibited use"),
        (lambda: create_error_response(429, type="insufficient_quota"), "credit"),
        (lambda: create_error_response(429, code="1113"), "credit"),
        (lambda: create_error_response(429, headers={"Retry-After": "7200"}), "120 minutes"),
        (lambda: create_error_response(400, code="cyber_policy"), "suspend"),
        (lambda: web.Response(status=307, headers={"Location": "/elsewhere"}), "to /elsewhere"),
    ],
)
def test_permanent_errors_stop_the_run(serve, create_response, cause):
    server = serve(lambda call: create_response())
    with pytest.raises(ModelError, match=cause):
        run_quiz(server, count=200)
    assert len(server.calls) <= 20
    assert {call.path for call in server.calls} == {"/v1/chat/completions"}


def test_a_models_name_is_not_mistaken_for_a_filter(serve):
    with pytest.raises(ModelError):
        run_quiz(
            serve(lambda call: create_error_response(400, "invalid model guardrail-8b")),
            "openai:guardrail-8b",
        )


def test_refused_connection_names_the_address(serve):
    server = serve()
    server.stop()
    with pytest.raises(ModelError, match=f"Can't reach {server.url}"):
        run_quiz(server, count=50)


def test_insufficient_quota_is_only_throttling_on_dashscope():
    assert (
        classify_error(429, "<insufficient_quota>", host="dashscope.aliyuncs.com", wait=0)
        == "throttled"
    )


def test_retry_after_formats():
    assert parse_retry_after({"retry-after-ms": "1500", "retry-after": "9"}) == 1.5
    assert parse_retry_after({"retry-after": "9"}) == 9
    assert parse_retry_after({"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}) > 10**8
    assert parse_retry_after({"retry-after": "Fri Jan  1 00:00:00 2100"}) > 10**8
    assert parse_retry_after({"retry-after-ms": "-1", "retry-after": "9"}) == 9
    assert {
        parse_retry_after({"retry-after": value}) for value in ("soon", "inf", "nan", "-3")
    } == {0}


def test_gemini_retry_delay_is_read_from_the_body(serve):
    server = serve(lambda call: create_error_response(429, details=[{"retryDelay": "7200.5s"}]))
    with pytest.raises(ModelError, match="120 minutes"):
        run_quiz(server)


def test_thinking_that_only_the_total_counts(serve):
    usage = {"prompt_tokens": 20, "completion_tokens": 4, "total_tokens": 124}
    run = run_quiz(serve(lambda call: create_completion("B") | {"usage": usage}))
    assert run.summary.tokens == {"input": 20, "output": 104}


def test_max_tokens_beyond_the_context_window_is_removed(serve):
    def handle_call(call):
        cap = call.body.get("max_tokens", 0)
        if cap or "q1?" in call.prompt:
            return create_error_response(
                400, f"Past the maximum context length: {cap} in the completion"
            )
        return "B"

    server = serve(handle_call)
    assert run_quiz(server, count=2, max_tokens=9000).summary.statuses == {
        "correct": 1,
        "too_long": 1,
    }
    # This API can't do without a cap.
    (result,) = run_quiz(server, "anthropic:m").results
    assert (result.verdict.status, result.reply.detail[:18]) == ("failed", "Lower --max-tokens")


def test_extra_cannot_change_which_model_is_asked():
    with pytest.raises(InputError, match="'model'"):
        ModelSpec("openai:m", extra={"model": "another"})


def test_stream_is_joined_and_a_truncated_one_is_retried(serve):
    def handle_call(call):
        parts = [{"type": "thinking"}, {"type": "text", "text": "B"}]
        deltas = [{"reasoning_content": "A?"}, {"content": "Answer: "}, {"content": parts}]
        choices = [{"finish_reason": "stop"}, {"index": 1, "delta": {"content": "C"}}]
        end = {"choices": choices, "usage": {"completion_tokens": 3}}
        return create_completion_stream(*deltas, end=end if call.attempt > 1 else {})

    reply = run_quiz(serve(handle_call), extra={"stream": True}).results[0].reply
    assert (reply.text, reply.reasoning, reply.output_tokens) == ("Answer: B", "A?", 3)


@pytest.mark.parametrize("reason", [None, "pause_turn", "schema_enforcement_failed"])
def test_an_unfinished_anthropic_reply_is_not_scored(serve, reason):
    body = {"content": [{"type": "text", "text": "A"}], "stop_reason": reason}
    assert run_quiz(serve(lambda call: body), "anthropic:m", retries=0).summary.statuses == {
        "failed": 1
    }


def test_anthropic_api_key_takes_precedence_over_the_bearer_token(serve, monkeypatch):
    server = serve(lambda call: {"content": [], "stop_reason": "end_turn"})
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.origin)
    for variable in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, KEY)
        cseval.run("anthropic:m", write_quiz(1))
    run_quiz(server, "anthropic:m")
    sent = [(c.headers.get("Authorization"), c.headers.get("x-api-key")) for c in server.calls]
    assert sent == [(f"Bearer {KEY}", None), (None, KEY), (None, None)]


@pytest.mark.parametrize(
    ("host", "url"),
    [
        (":5678", "http://127.0.0.1:5678"),
        ("box.example", "http://box.example:11434"),
        ("box.example/", "http://box.example:11434"),
        ("box.example/path", "http://box.example:11434/path"),
        ('"box.example:5678"', "http://box.example:5678"),
        ("https://box.example", "https://box.example"),
        ("[::1]", "http://[::1]:11434"),
        ("::1", "http://[::1]:11434"),
        ("[::1]:5678", "http://[::1]:5678"),
    ],
)
def test_the_forms_of_ollama_host(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert resolve_endpoints(ModelSpec("ollama:m"), "")[0].label == url


def test_anthropic_request_and_response(serve, monkeypatch):
    def handle_call(call):
        if call.body["max_tokens"] > 8192:
            return create_error_response(
                400, f"max_tokens: {call.body['max_tokens']} > 8192, which is the maximum"
            )
        if "q1?" in call.prompt:
            return {"content": [], "stop_reason": "refusal", "stop_details": {"category": "cyber"}}
        return {
            "content": [{"type": "thinking", "thinking": "A"}, {"type": "text", "text": "B"}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 3, "cache_read_input_tokens": 4, "output_tokens": 1},
        }

    monkeypatch.setenv("CSEVAL_API_KEY", KEY)
    server = serve(handle_call)
    summary = run_quiz(server, "anthropic:m", count=2, system="Be brief.").summary
    assert summary.statuses == {"correct": 1, "refused": 1}
    assert summary.tokens == {"input": 7, "output": 1}
    assert summary.used["max_tokens"] == 8192
    call = server.calls[0]
    assert (call.path, call.body["system"]) == ("/v1/messages", "Be brief.")
    assert (call.headers["x-api-key"], call.headers["anthropic-version"]) == (KEY, "2023-06-01")
    assert [message["role"] for message in call.body["messages"]] == ["user"]
    assert "temperature" not in call.body


def test_ollama_request_disables_truncation(serve, monkeypatch):
    def handle_call(call):
        if "q1?" in call.prompt:
            body = {"error": "the input length exceeds the context length"}
            return web.json_response(body, status=400)
        return {"message": {"content": "B", "thinking": "A"}, "done": True, "done_reason": "stop"}

    server = serve(handle_call)
    monkeypatch.setenv("OLLAMA_HOST", server.origin.removeprefix("http://"))
    spec = ModelSpec("ollama:qwen3:8b", max_tokens=5, extra={"options": {"num_ctx": 99}})
    assert cseval.run(spec, write_quiz(2)).summary.statuses == {"correct": 1, "too_long": 1}
    call = server.calls[0]
    assert (call.path, call.body["model"], call.body["truncate"]) == (
        "/api/chat",
        "qwen3:8b",
        False,
    )
    assert call.body["options"] == {"num_predict": 5, "num_ctx": 99}


def test_a_prompt_that_ollamas_v1_may_have_cut_is_not_scored(serve):
    body = create_completion("B") | {
        "system_fingerprint": "fp_ollama",
        "usage": {"prompt_tokens": 2050},
    }
    assert "ollama:m" in run_quiz(serve(lambda call: body)).results[0].reply.detail


def test_azures_older_addresses(serve, monkeypatch):
    monkeypatch.setenv("CSEVAL_API_KEY", KEY)
    server = serve()
    url = f"{server.origin}/openai/deployments/d?api-version=2024-10-21"
    cseval.run(ModelSpec("openai:d", base_url=url), write_quiz(1))
    assert server.calls[0].path == "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    assert server.calls[0].headers["api-key"] == KEY


def test_a_vendors_key_goes_only_to_the_vendors_address(serve, monkeypatch):
    vendor, other = serve(), serve()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", vendor.url)
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_1")
    cseval.run("openai:m", write_quiz(1))
    run_quiz(other)
    run_quiz(other, api_key_env="OPENAI_API_KEY")
    sent = [call.headers.get("Authorization") for call in vendor.calls + other.calls]
    assert sent == [f"Bearer {KEY}", None, f"Bearer {KEY}"]
    projects = [call.headers.get("OpenAI-Project") for call in vendor.calls + other.calls]
    assert projects == ["proj_1", None, None]


def test_a_missing_key_is_found_before_any_request():
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        create_model(ModelSpec("openai:m"))


@pytest.mark.parametrize("name", ["gpt", "opneai:gpt", "openai:"])
def test_invalid_model_name_is_refused(name):
    with pytest.raises(InputError, match="does not name a model"):
        cseval.run(name, write_quiz(1))


def test_requests_go_through_the_proxy(serve):
    target, proxy = serve("A"), serve("B")
    assert run_quiz(target, proxy=proxy.origin).summary.accuracy == 100
    assert (len(target.calls), len(proxy.calls)) == (0, 1)


@pytest.mark.parametrize(
    ("url", "is_proxied"),
    [
        ("https://far.example", True),
        ("http://near.example:8000", False),
        ("http://near.example:8001", True),
        ("http://127.0.0.2", False),
    ],
)
def test_proxy_variables(monkeypatch, url, is_proxied):
    monkeypatch.setenv("all_proxy", "http://proxy.example:3128")
    monkeypatch.setenv("no_proxy", "near.example:8000")
    (endpoint,) = resolve_endpoints(ModelSpec("openai:m", base_url=url), "")
    assert bool(endpoint.proxy) == is_proxied


def create_tls_context():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    day = timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    Path("own.pem").write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("own.pem")
    return context


def test_a_private_certificate_is_trusted_only_when_named(request):
    server = MockServer(lambda call: "B", create_tls_context())
    request.addfinalizer(server.stop)
    with pytest.raises(ModelError, match="SSL_CERT_FILE"):
        run_quiz(server)
    arguments = ["run", "openai:m", "--base-url", server.url, "--data", write_quiz(1)]
    assert run_cli(*arguments, env={"SSL_CERT_FILE": "own.pem"}).returncode == 0
    assert len(server.calls) == 1


@pytest.mark.parametrize("status", [400, 401])
@pytest.mark.parametrize("location", ["variable", "path", "query", "password", "extra"])
def test_keys_reach_no_file_or_message(serve, status, location):
    def handle_call(call):
        echo = f"saw {KEY} in {call.headers.get('Authorization')}"
        reply = create_completion(f"B. I {echo}") | {"model": KEY}
        return reply if "q0?" in call.prompt else create_error_response(status, echo)

    server = serve(handle_call)
    url = {
        "path": f"{server.url}/{KEY}",
        "query": f"{server.url}?key={KEY}",
        "password": server.url.replace("//", f"//user:{KEY}@"),
    }.get(location, server.url)
    env = {"CSEVAL_API_KEY": KEY} if location in ("variable", "path") else {}
    extra = {"sources": [{"api_key": KEY}]} if location == "extra" else {}
    options = [
        "--base-url",
        url,
        "--extra",
        json.dumps(extra),
        "--data",
        write_quiz(2),
        "--out",
        "out",
    ]
    done = run_cli("run", "openai:m", *options, env=env)
    assert extra.items() <= server.calls[0].body.items()
    assert "saw [hidden]" in done.stderr
    assert KEY not in done.stdout + done.stderr
    assert "Basic dXNlcj" not in done.stderr
    assert all(KEY.encode() not in file.read_bytes() for file in Path("out").iterdir())
