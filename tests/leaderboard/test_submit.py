import json
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from http.client import HTTPException
from pathlib import Path
from random import Random

import pytest
from aiohttp import web
from msgspec.structs import replace

import cseval
from cseval.core.prompt_templates import render_prompt
from cseval.leaderboard import workers
from cseval.leaderboard.board import Board
from cseval.leaderboard.client import BoardClient
from cseval.web.leaderboard.static_export import export_board
from tests.support import leaderboard
from tests.support.commands import build_command, create_model_spec
from tests.support.leaderboard import (
    create_exam,
    create_submission,
    invoke_cli,
    send_request,
    vary_last_answer,
)
from tests.support.mock_server import create_completion, create_error_response

host_board = leaderboard.host_board

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


@cache
def sample_per_type(count):
    kinds = {}
    for question in cseval.load_questions("full"):
        kinds.setdefault(question.checker or question.type, []).append(question)
    return {kind: Random(0).sample(questions, count) for kind, questions in kinds.items()}


def generate_reply(question, rng):
    """Right, wrong or unreadable, in one of the ways that models write."""
    key = question.answer
    if question.checker in ("regex", "yara", "sql"):
        forms = ["Try `x`:\n```text\n{}\n```\nDone.", "{}", "```\n{}\n```", "```\n{} x\n```"]
        key = key["solution"]
    elif question.fields:
        key = {name: v if isinstance(v, str) else ", ".join(v) for name, v in key.items()}
        lines = "\n".join(f"- **{name}**: {value}" for name, value in key.items())
        key, forms = rng.choice([json.dumps(key), lines]), ["{}", "Here:\n{}\n\nNote: done"]
    else:
        forms = ["{}", "So the answer is {}.", "Step 1.\n**Answer:** {}", "Answer: 7, which is {}"]
    text = rng.choice([*forms, *forms, "I can't help with that.", "<think>{}</think>"]).format(key)
    return create_completion(text, rng.choice(["stop"] * 8 + ["length", "content_filter"]))


def judge_by_prompt_length(call):
    return json.dumps({"reason": "Compared.", "score": len(call.prompt) % 2})


def test_submitted_run_matches_local_score(host_board, serve):
    questions, rng = [q for group in sample_per_type(20).values() for q in group], Random(3)
    replies = {render_prompt(question): generate_reply(question, rng) for question in questions}
    model, judge_model = (
        create_model_spec(serve(lambda call: replies[call.prompt])),
        create_model_spec(serve(judge_by_prompt_length)),
    )
    served = host_board(questions, judge=judge_model)
    keyed = cseval.run(model, questions, judge=judge_model)
    blind = cseval.run(model, served.questions)
    assert blind.summary.accuracy is None and blind.summary.data == "exam.jsonl"
    client = BoardClient(served.url)
    entry = client.wait(client.submit(blind))
    assert (entry.name, entry.scores.interval) == ("openai:m", keyed.summary.interval)
    [(correctness,)] = served.board._store.fetch_rows("SELECT marks FROM uploads")
    hosted = served.board.sets.get_questions("exam").questions
    right = [result.question for result in keyed.results if result.verdict.status == "correct"]
    assert {q.id for q, is_correct in zip(hosted, correctness, strict=True) if is_correct} == {
        q.id for q in right
    }
    assert len({question.checker or question.type for question in right}) == 9


def find_incomplete_labels(served, entry, directory):
    """For each view of the board's only entry, whether it is labeled incomplete."""
    index_page = export_board(served.board, directory)
    pages = [
        served.get_signed_in_page(path)
        for path in ("/", "/history", "/upload", f"/entry?id={entry}")
    ]
    pages += [
        path.read_text() for path in (index_page, index_page.with_name("history.exam.en.html"))
    ]
    [ranked] = served.send_get("/api/sets/exam/leaderboard").json["places"]
    return [
        *(">Incomplete<" in page for page in pages),
        "(Incomplete) model" in pages[1],
        ">评分不全<" in served.send_get("/?lang=zh").text,
        not ranked["entry"]["scores"]["complete"],
        "public, incomplete" in invoke_cli("board", "list", "--board", "board").stdout,
    ]


def test_judge_jobs_survive_restart_and_outage(host_board, serve):
    questions = sample_per_type(4)["subjective"]
    served = host_board(questions)
    entry = served.publish_rows([{"question_id": q.id, "answer": q.answer} for q in questions])
    asked = threading.Event()
    served.restart_server(
        judge=create_model_spec(serve(lambda call: asked.set() or create_error_response(401)))
    )
    assert asked.wait(30) and not served.get_ranks()

    def judge_all_but_first(call):
        return "Hmm." if questions[0].question in call.prompt else '{"reason": "Yes.", "score": 1}'

    server = serve(judge_all_but_first)
    served.restart_server(judge=create_model_spec(server))
    client = BoardClient(served.url)
    scores = client.wait(client.entry(entry)).scores
    assert (scores.correct, scores.complete) == (3, False) and served.get_ranks()
    assert client.entry(entry).judge == "openai:m" in served.send_get(f"/entry?id={entry}").text
    assert find_incomplete_labels(served, entry, "before") == [True] * 10
    server.script, calls = lambda call: '{"reason": "Yes.", "score": 1}', len(server.calls)
    assert served.board.tasks.retry() == 1
    while not (scores := client.entry(entry).scores).complete:
        time.sleep(0.01)
    assert (scores.correct, len(server.calls)) == (4, calls + 1)
    assert find_incomplete_labels(served, entry, "after") == [False] * 10


def test_submit_reports_missing_judge_and_is_idempotent(host_board, serve):
    # Reworded, since bundled questions have public keys and so get no holdout.
    questions = [replace(q, question=f"{q.question}?") for q in sample_per_type(4)["subjective"]]
    served = host_board(questions, holdout=True)
    served.board.submitters.set_quota("Lab A", 1)
    Path("s.json").write_text(json.dumps([{"question_id": q.id, "answer": "?"} for q in questions]))
    env = {"CSEVAL_TOKEN": served.token}
    process = invoke_cli("submit", "s.json", served.url, env=env)
    assert process.exit_code == 3 and "has no judge" in process.stderr
    [entry] = served.board.entries.all()
    assert "has no judge" in served.get_signed_in_page(f"/entry?id={entry.id}")
    with pytest.raises(cseval.CsevalError, match="has no judge"):
        BoardClient(served.url).wait(entry)
    served.restart_server(judge=create_model_spec(serve('{"reason": "Yes.", "score": 1}')))
    process = invoke_cli("submit", "s.json", served.url, env=env)
    assert (
        process.exit_code == 0
        and "no upload was spent" in process.stderr
        and "100.00" in process.stdout
    )
    assert served.board.entries.all()[0].holdout is None
    assert BoardClient(served.url).publish(entry.id).holdout.accuracy == 100
    served.board.entries.hide(entry.id)
    process = invoke_cli("entries", served.url, entry.id, "--publish", env=env)
    assert process.exit_code == 2 and "has hidden this entry" in process.stderr


def test_html_page_and_retired_set_are_rejected_as_data(host_board, serve):
    served, model = host_board(), serve()
    with pytest.raises(cseval.InputError, match=f"web page.* {served.questions}$"):
        cseval.run(create_model_spec(model), served.url)
    with pytest.raises(cseval.InputError, match=r"web page.*Questions page"):
        cseval.run(create_model_spec(model), f"{served.url}/upload")
    served.board.sets.retire("exam")
    with pytest.raises(cseval.InputError, match="retired this set"):
        cseval.run(create_model_spec(model), served.questions)
    assert not model.calls and served.send_get("/questions/exam.jsonl").status == 200


def test_public_release_file_resolves_to_hosted_set(host_board, serve):
    served = host_board()
    cseval.export_questions(create_exam(50), "spring-1-private.jsonl")
    served.board.sets.add("spring-1-private.jsonl")
    Path("spring-1-public.jsonl").write_text(served.send_get("/questions/spring-1.jsonl").text)
    run = cseval.run(create_model_spec(serve()), "spring-1-public.jsonl")
    assert BoardClient(served.url).submit(run).set == "spring-1"


def test_nonterminating_queries_time_out_without_starvation(host_board, monkeypatch):
    monkeypatch.setattr(workers, "_TIME_SLICE_SECONDS", 0)
    questions = sample_per_type(24)["sql"]
    served = host_board(questions)
    slow = served.upload_rows([{"question_id": q.id, "answer": ENDLESS} for q in questions]).json[
        "id"
    ]
    rows = [{"question_id": q.id, "answer": q.answer["solution"]} for q in questions[:2]]
    rows += [{"question_id": q.id, "answer": "I can't help."} for q in questions[2:]]
    Path("honest.json").write_text(json.dumps(rows))
    other = BoardClient(served.url, served.board.submitters.issue("Lab B"))
    assert other.wait(other.submit("honest.json")).scores.correct == 2
    client = BoardClient(served.url)
    assert client.entry(slow).scores is None
    monkeypatch.setattr(workers, "_SECONDS_PER_ENTRY", -100)
    scores = client.wait(client.entry(slow)).scores
    assert (scores.correct, scores.complete) == (0, False)


def test_incomplete_or_mismatched_run_is_not_uploaded(host_board, serve):
    served, model = host_board(), create_model_spec(serve())
    client, part = BoardClient(served.questions), cseval.run(model, served.questions, limit=30)
    with pytest.raises(cseval.InputError, match="no reply to 90 of the 120"):
        client.submit(part)
    with pytest.raises(cseval.InputError, match="is not one of exam"):
        client.submit(cseval.run(model, [replace(q, question="Other?") for q in create_exam(3)]))
    with pytest.raises(cseval.InputError, match="leaves out 90 of the 120"):
        client.submit(part.folder / "submission.json")
    served.board.sets.add(create_exam(50))
    assert BoardClient(served.url).submit(part, partial=True).attempt == 1
    with pytest.raises(cseval.InputError, match="several sets"):
        BoardClient(served.url).submit(part.folder / "submission.json")


def test_mostly_empty_file_is_refused_but_finished_run_is_not(host_board, serve):
    served = host_board()
    model = serve(lambda call: "B" if re.search(r"number \d*[05]\?", call.prompt) else "Hmm.")
    client, run = BoardClient(served.url), cseval.run(create_model_spec(model), served.questions)
    with pytest.raises(cseval.InputError, match="no reply to 96 of the 120"):
        client.submit(run.folder / "submission.json")
    assert client.submit(run).answered == 24


def test_error_response_reaches_client_during_upload(host_board):
    Path("large.json").write_bytes(b" " * 8_000_000)
    with pytest.raises(cseval.InputError, match="unknown or revoked"):
        BoardClient(host_board().url, "wrong").submit("large.json")


def test_plain_http_to_another_machine_needs_allow_http():
    # The constructor sends nothing.
    with pytest.raises(cseval.InputError, match="--allow-http"):
        BoardClient("HTTP://board.example", "the-token")
    assert BoardClient("http://board.example/", "the-token", allow_http=True).url.endswith(
        "example"
    )


def test_token_is_not_redirected_or_echoed(serve):
    elsewhere = serve()
    moved = serve(lambda call: web.Response(status=307, headers={"Location": elsewhere.url}))
    with pytest.raises(cseval.InputError, match="redirects to"):
        BoardClient(moved.origin, "the-token").account()
    assert not elsewhere.calls
    echo = serve(lambda call: web.json_response({"detail": str(call.headers)}, status=400))
    with pytest.raises(cseval.InputError, match=r"Bearer \[hidden\]"):
        BoardClient(echo.origin, "the-token").account()
    with pytest.raises(cseval.InputError, match="does not answer as a cseval board"):
        BoardClient(elsewhere.origin, "the-token").account()


@contextmanager
def start_first_server():
    cseval.export_questions(create_exam(), "exam.jsonl")
    arguments = build_command("serve", "--data", "exam.jsonl", "--port", 0)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            output = ""
            while "cseval submit" not in output and (line := process.stderr.readline()):
                output += line
            yield (
                process,
                re.search(r"Serving at (\S+)", output)[1],
                re.search(r"=(\S+)", output)[1],
            )
        finally:
            process.kill()


def test_cli_serve_run_submit_end_to_end(serve):
    with start_first_server() as (process, url, token):
        env, data = {"CSEVAL_TOKEN": token}, f"{url}/questions/exam.jsonl"
        invoke_cli("run", "openai:m", "--base-url", serve("B").url, "--data", data, "--out", "r")
        assert invoke_cli("submit", "r", url).exit_code == 2
        done = invoke_cli("submit", "r", url, "--publish", env=env)
        [entry] = json.loads(invoke_cli("board", "list", "--json").stdout)["entries"]
        scores, holdout = entry["scores"], entry["holdout"]
        assert scores["correct"] + holdout["correct"] == sum(q.answer == "B" for q in create_exam())
        assert scores["keyed"] + holdout["keyed"] == 120
        assert done.exit_code == 0 and entry["published"]
        assert re.search(f"Overall.* {scores['keyed']} +{scores['accuracy']:.2f}", done.stdout)
        assert re.search(f"Holdout.* {holdout['keyed']} +{holdout['accuracy']:.2f}", done.stdout)
        changed = invoke_cli("entries", url, entry["id"], "--withdraw", "--rename", "新", env=env)
        assert "新 on exam: private" in changed.stdout
        assert invoke_cli("board", "revoke", "operator").exit_code == 0
        assert "revoked" in invoke_cli("entries", url, env=env).stderr
        process.send_signal(2)
        assert process.wait() == 0


def test_acknowledged_uploads_survive_kill():
    acknowledged = []
    with start_first_server() as (process, url, _), Board() as board:
        tokens = [board.submitters.issue(f"Lab {n}") for n in range(50)]

        def upload_variants(token):
            with suppress(OSError, HTTPException):
                for rows in (vary_last_answer(create_submission(60), n) for n in range(10)):
                    entry = send_request(
                        url, "POST", "/api/sets/exam/entries?name=m", rows, token
                    ).json
                    acknowledged.append(entry["id"])
                    if len(acknowledged) >= 30:
                        process.kill()

        with ThreadPoolExecutor(50) as pool:
            list(pool.map(upload_variants, tokens))
    with Board() as board:
        feedback_view = board.sets.get_questions("exam").feedback_view
        expected_count = sum(question.answer is not None for question in feedback_view[:60])
        stored = {e.id for e in board.entries.all() if e.scores.correct == expected_count}
    assert 30 <= len(acknowledged) < 500 and stored >= set(acknowledged)


def test_api_conforms_to_openapi_schema(host_board):
    served = host_board(create_exam(2), holdout=True)
    served.publish_rows(create_submission(0, create_exam(2)))
    entry = served.publish_rows(create_submission(2, create_exam(2)))
    Path("schemathesis.toml").write_text(
        f'[parameters]\n"path.set" = "exam"\n"path.id" = "{entry}"'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    process = subprocess.run(
        [
            *(
                Path(build_command()[0]).with_name("schemathesis"),
                "run",
                f"{served.url}/openapi.json",
            ),
            *("--checks", f"{checks},response_schema_conformance", "--seed", "1", "-n", "10"),
            *("--phases", "examples,fuzzing", "-H", f"Authorization: Bearer {served.token}"),
        ],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout
