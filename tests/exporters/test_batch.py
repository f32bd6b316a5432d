"""Batch files, and several data sets in one command."""

import json
from pathlib import Path

import pytest

import cseval
from cseval import InputError
from cseval.core import limits
from tests.support.commands import create_model_spec, invoke_cli, write_quiz, write_rows
from tests.support.mock_server import create_completion, create_error_response


def requests(*arguments):
    done = invoke_cli("batch", "openai:m", "-o", "requests.jsonl", *arguments)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in Path("requests.jsonl").read_text("utf-8").splitlines()]


def result(request, body, status=200):
    response = {"status_code": status, "body": body}
    return {"id": "r", "custom_id": request["custom_id"], "response": response, "error": None}


def other_set():
    return write_quiz(2, "other.jsonl", options=["five", "six"], answer="A")


def test_a_request_is_what_a_run_would_send(serve):
    (request,) = requests("--data", write_quiz(1), "--system", "Be brief.", "--temperature", 0)
    server = serve()
    cseval.run(create_model_spec(server, system="Be brief.", temperature=0), write_quiz(1))
    assert (request["method"], request["url"]) == ("POST", "/v1/chat/completions")
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    assert request["body"] | streaming == server.calls[0].body


def test_few_shot_requests_equal_a_run_s_and_the_score_records_the_count(serve):
    data, pool = write_quiz(1), write_quiz(3, "pool.jsonl", family="other", options=["y", "z"])
    Path(pool).write_text(Path(pool).read_text().replace('"q0', '"p0'))
    Path(pool).chmod(0o600)
    (plain,) = requests("--data", data)
    (request,) = requests("--data", data, "--few-shot", 2, "--few-shot-data", pool)
    assert Path("requests.jsonl").stat().st_mode & 0o077 == 0
    server = serve()
    cseval.run(create_model_spec(server), data, few_shot=2, few_shot_data=pool)
    assert request["body"]["messages"] == server.calls[0].body["messages"]
    rows = [result(item, create_completion("B")) for item in (request, plain)]
    summary = cseval.score(write_rows(rows[:1], "results.jsonl"), data).summary
    assert (summary.accuracy, summary.settings["few_shot"]) == (100, 2)
    with pytest.raises(InputError, match="--few-shot 0 and 2"):
        cseval.score(write_rows(rows, "results.jsonl"), data)


def test_episodes_are_not_written_as_single_requests():
    with pytest.raises(InputError, match="single-turn"):
        cseval.write_batch("openai:m", ["agent"], "requests.jsonl")


def test_results_in_any_order_with_failures_and_gaps():
    asked = requests("--data", write_quiz(9))
    expired = {"response": None, "error": {"code": "batch_expired", "message": "Too late."}}
    rows = [
        result(asked[0], {"error": {"message": "Busy."}}, 500),
        result(asked[0], create_completion("B")),
        result(asked[1], create_completion("A")),
        result(asked[2], create_completion(None, "length")),
        result(asked[3], {"error": {"code": "content_filter"}}, 400),
        result(asked[4], None, 400) | {"error": "Past the maximum context length."},
        result(asked[5], None) | expired,
        result(asked[6], {"choices": []}),
        result(asked[7], create_completion("B")),
    ]
    done = invoke_cli(
        "score", write_rows(rows[::-1], "out.jsonl"), "--data", write_quiz(9), "--json"
    )
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["model"], summary["tokens"]["input"]) == (3, "scripted-1", 40)
    ones = dict.fromkeys(["wrong", "truncated", "refused", "too_long"], 1)
    assert summary["statuses"] == {"correct": 2, "failed": 3, **ones}
    assert [warning.split(": ")[1] for warning in summary["warnings"]] == ["1 (q8)"]


def test_a_cap_that_overflows_the_window_is_not_held_against_the_model():
    (request,) = requests("--data", write_quiz(1), "--max-tokens", 9000)
    said = "The maximum context length is 8192 tokens (40 in the messages, 9000 in the completion)."
    rows = [result(request, None, 400) | {"error": {"error": {"message": said, "code": 400}}}]
    assert cseval.score(write_rows(rows, "out.jsonl"), write_quiz(1)).summary.statuses == {
        "failed": 1
    }


def test_results_do_not_match_another_set_with_the_same_ids():
    rows = [
        result(request, create_completion("B")) for request in requests("--data", write_quiz(2))
    ]
    with pytest.raises(InputError, match="Check --data"):
        cseval.score(write_rows(rows, "out.jsonl"), other_set())
    with pytest.raises(InputError, match="run them first"):
        cseval.score("requests.jsonl", write_quiz(2))
    with pytest.raises(InputError, match="--data"):
        cseval.score("out.jsonl")


def test_one_batch_for_a_sample_of_several_sets():
    choice = ["--data", write_quiz(9), "--data", other_set(), "--limit", 3]
    rows = [result(request, create_completion("B")) for request in requests(*choice)]
    done = invoke_cli("score", write_rows(rows, "out.jsonl"), *choice, "--json")
    runs = json.loads(done.stdout)["runs"]
    assert done.returncode == 0
    assert [(r["questions"], r["accuracy"], r["partial"], r["warnings"]) for r in runs] == [
        (3, 100, True, []),
        (2, 0, False, []),
    ]


def test_only_batch_results_can_answer_several_sets():
    replies = write_rows([{"id": "q0", "response": "B"}], "replies.jsonl")
    with pytest.raises(InputError, match="one --data"):
        cseval.score_each([replies], [write_quiz(1), other_set()])


def test_a_batch_past_the_limit_or_for_another_service_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_REQUESTS", 2)
    with pytest.raises(InputError, match="past a batch's limit"):
        cseval.write_batch("openai:m", [write_quiz(3)], "requests.jsonl")
    with pytest.raises(InputError, match="openai:NAME"):
        cseval.write_batch("anthropic:m", [write_quiz(1)], "requests.jsonl")
    with pytest.raises(InputError, match="can't stream"):
        cseval.write_batch(
            cseval.ModelSpec("openai:m", extra={"stream": True}), [write_quiz(1)], "r"
        )
    assert not Path("requests.jsonl").exists()


def test_several_sets_give_one_table(serve):
    sets = ["--data", write_quiz(3), "--data", other_set()]
    done = invoke_cli("run", "openai:m", "--base-url", serve().url, *sets, "--out", "both")
    header, _, row = (line.split() for line in done.stdout.splitlines()[:3])
    assert header[:3] == ["Model", "questions.jsonl", "other.jsonl"]
    assert [row[0], *row[1:5:2]] == ["m", "100.00", "0.00"]
    assert cseval.open_run("both/other.jsonl").summary.questions == 2


def test_a_bad_file_stops_all_sets_before_any_request(serve):
    server = serve()
    with pytest.raises(InputError, match=r"bad\.jsonl"):
        cseval.run_each(
            create_model_spec(server), [write_quiz(2), write_quiz(1, "bad.jsonl", answer="Z")]
        )
    assert not server.calls


@pytest.mark.parametrize("out", [None, "both"])
def test_several_sets_resume_as_one_and_are_never_passed_off_as_new(serve, out):
    def flaky(call):
        return create_error_response(500) if "five" in call.prompt and call.attempt == 1 else "B"

    server = serve(flaky)

    def again():
        return cseval.run_each(
            create_model_spec(server, retries=0), [write_quiz(3), other_set()], out=out
        )

    assert [run.summary.complete for run in again()] == [True, False]
    second = again()
    assert ([run.summary.complete for run in second], len(server.calls)) == ([True, True], 7)
    if out:
        with pytest.raises(InputError, match="finished"):
            again()
    else:
        assert again()[0].folder.parent != second[0].folder.parent
