"""A run folder keeps every reply, and never mixes runs."""

import asyncio
import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest

import cseval
from cseval import InputError
from tests.support.commands import (
    build_command,
    create_model_spec,
    invoke_cli,
    run_cli,
    write_quiz,
    write_rows,
)
from tests.support.mock_server import create_error_response
from tests.support.simulated_runs import simulate_run


def create_stalling_server(serve, after, in_flight):
    """A server that answers some requests and then holds the rest, until it is released."""
    stalled, released = threading.Event(), threading.Event()

    async def respond_to_call(call):
        if len(server.calls) > after and not released.is_set():
            if len(server.calls) == after + in_flight:
                stalled.set()
            await asyncio.Event().wait()
        return "B"

    server = serve(respond_to_call)
    return server, stalled, released


def build_arguments(server, count):
    data = write_quiz(count)
    return ["run", "openai:m", "--base-url", server.url, "--data", data, "--concurrency", 4]


def test_interrupt_before_the_first_reply_says_how_to_resume(serve):
    server, stalled, _ = create_stalling_server(serve, after=0, in_flight=1)
    command = build_command(*build_arguments(server, 1))
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert stalled.wait(60)
        process.send_signal(signal.SIGINT)
        assert b"The same command resumes." in process.stderr.read()


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_run_pays_twice_only_for_requests_in_flight(serve, signal_number):
    server, stalled, released = create_stalling_server(serve, after=30, in_flight=4)
    with subprocess.Popen(
        build_command(*build_arguments(server, 60)), stderr=subprocess.PIPE
    ) as process:
        assert stalled.wait(60)
        process.send_signal(signal_number)
        assert b"Traceback" not in process.stderr.read()
    (run_directory,) = Path("runs").iterdir()
    assert cseval.open_run(run_directory).summary.statuses == {"correct": 30, "failed": 30}

    released.set()
    done = invoke_cli(*build_arguments(server, 60), "--json")
    assert (done.returncode, json.loads(done.stdout)["statuses"]) == (0, {"correct": 60})
    assert len(server.calls) == 64
    assert list(Path("runs").iterdir()) == [run_directory]


def test_two_processes_cannot_write_one_run(serve):
    server, stalled, _ = create_stalling_server(serve, after=0, in_flight=4)
    with subprocess.Popen(build_command(*build_arguments(server, 10))) as process:
        assert stalled.wait(60)
        second = invoke_cli(*build_arguments(server, 10))
        process.kill()
    assert (second.returncode, len(server.calls)) == (2, 4)
    assert "Another process" in second.stderr


def test_a_disk_that_fills_up_loses_nothing_stored(serve):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    server = serve("B. " + "x" * 3000)
    full = run_cli(*build_arguments(server, 300), preexec_fn=limit_file_size)
    assert full.returncode == 1
    assert "What was stored is safe" in full.stderr
    assert "Traceback" not in full.stderr
    assert 4 < len(server.calls) < 300

    assert invoke_cli(*build_arguments(server, 300)).returncode == 0
    assert len(server.calls) <= 304


def test_a_finished_run_is_never_passed_off_as_new(serve):
    server = serve()
    first, second = (cseval.run(create_model_spec(server), write_quiz(2)) for _ in range(2))
    assert first.folder != second.folder
    with pytest.raises(InputError, match="finished run"):
        cseval.run(create_model_spec(server), write_quiz(2), out=first.folder)
    assert len(server.calls) == 4


@pytest.mark.parametrize(
    ("change", "explanation"),
    [
        ({"name": "openai:other"}, "model was openai:m"),
        ({"max_tokens": 5}, "max_tokens"),
        ({"temperature": 1}, "temperature"),
        ({"system": "Be brief."}, "system"),
        ({"extra": {"seed": 1}}, "seed"),
        ({"count": 3}, "questions differ"),
    ],
)
def test_an_unfinished_run_is_not_mixed_with_another(serve, change, explanation):
    server = serve(lambda call: create_error_response(400) if "q1?" in call.prompt else "B")
    cseval.run(create_model_spec(server), write_quiz(2), out="out")
    data = write_quiz(change.pop("count", 2))
    with pytest.raises(InputError, match=explanation):
        cseval.run(create_model_spec(server, **change), data, out="out")
    assert cseval.open_run("out").summary.statuses == {"correct": 1, "failed": 1}


def test_correcting_a_key_does_not_cost_the_replies(serve):
    server = serve(
        lambda call: (
            create_error_response(400) if "q1?" in call.prompt and call.attempt == 1 else "B"
        )
    )
    cseval.run(create_model_spec(server), write_quiz(2, answer="A"))
    assert cseval.run(create_model_spec(server), write_quiz(2)).summary.accuracy == 100
    assert len(server.calls) == 3


def test_two_questions_with_one_prompt_are_each_asked_and_scored(serve):
    same = {"question": "Pick.", "options": ["x", "y"]}
    data = write_rows([same | {"answer": "A"}, same | {"answer": "B"}])
    server = serve()
    assert [r.verdict.status for r in cseval.run(create_model_spec(server), data).results] == [
        "wrong",
        "correct",
    ]
    assert len(server.calls) == 2


def test_the_store_states_its_format_and_refuses_a_newer_one(serve):
    run_directory = cseval.run(create_model_spec(serve()), write_quiz(1)).folder
    with closing(sqlite3.connect(run_directory / "run.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer cseval"):
        cseval.open_run(run_directory)


def test_a_damaged_store_is_explained_and_left_alone(serve):
    Path("out").mkdir()
    Path("out/run.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="damaged"):
        cseval.run(create_model_spec(serve()), write_quiz(1), out="out")
    assert Path("out/run.sqlite").read_bytes() == b"not a database" * 100


def test_a_folder_whose_run_got_no_answer_can_be_used_again(serve):
    server = serve(lambda call: "B" if call.body["model"] == "m" else create_error_response(404))
    with pytest.raises(cseval.ModelError):
        cseval.run(create_model_spec(server, "openai:mistyped"), write_quiz(5), out="out")
    cseval.run(create_model_spec(server), write_quiz(2), out="out")
    assert cseval.open_run("out").summary.statuses == {"correct": 2}


def test_a_finished_set_among_unfinished_ones_follows_its_corrected_keys(serve):
    server = serve(lambda call: create_error_response(400) if "q2?" in call.prompt else "B")
    cseval.run_each(create_model_spec(server), [write_quiz(2, "a.jsonl"), write_quiz(3, "b.jsonl")])
    sets = [write_quiz(2, "a.jsonl", answer="A"), write_quiz(3, "b.jsonl", answer="A")]
    assert [run.summary.accuracy for run in cseval.run_each(create_model_spec(server), sets)] == [
        0,
        0,
    ]
    assert len(server.calls) == 6


def test_a_log_left_from_an_earlier_copy_is_not_written_into_the_run(serve):
    def respond_to_call(call):
        if "q5?" in call.prompt:
            shutil.copytree("out", "backup")
        return "B"

    cseval.run(create_model_spec(serve(respond_to_call), concurrency=1), write_quiz(8), out="out")
    shutil.copytree("out", "backup", dirs_exist_ok=True)
    with pytest.raises(InputError, match=r"run.sqlite-wal is left from an earlier state"):
        cseval.open_run("backup")
    Path("backup/run.sqlite-wal").unlink()
    assert cseval.open_run("backup").summary.statuses == {"correct": 8}


def test_an_export_replaces_a_file_whole_or_not_at_all_and_keeps_it_private():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    data, old = write_quiz(50), Path("out/keys.jsonl")
    old.parent.mkdir()
    old.write_text("old")
    old.chmod(0o600)
    full = run_cli("data", "export", data, "-o", old, preexec_fn=limit_file_size)
    assert (full.returncode, old.read_text(), list(old.parent.iterdir())) == (1, "old", [old])
    assert "Can't write" in full.stderr and "keys.jsonl: " in full.stderr
    cseval.export_questions(data, old)
    assert (len(cseval.load_questions(old)), old.stat().st_mode & 0o777) == (50, 0o600)


@pytest.mark.parametrize("mode", [0o400, 0o640, 0o644])
def test_files_with_keys_are_no_more_readable_than_the_question_file(serve, mode):
    data = Path(write_quiz(2))
    data.chmod(mode)
    run = cseval.run(model := create_model_spec(serve()), data, out="run")
    cseval.score("run", out="rescored")
    cseval.run(model, "core", limit=1, reuse="run", out="reused")
    for name in ("jsonl", "csv", "xlsx"):
        cseval.export(run, name, f"rows.{name}")
    cseval.export_questions(data, "copy.jsonl")
    cseval.write_report([run], "report.html")
    for path in [*Path().glob("*/run.sqlite"), *Path().glob("rows.*"), "copy.jsonl", "report.html"]:
        assert Path(path).stat().st_mode & 0o077 == mode & 0o077, path


def test_a_private_directory_makes_its_keys_private(serve):
    Path("private").mkdir(0o700)
    run = cseval.run(create_model_spec(serve()), write_quiz(1, "private/questions.jsonl"))
    assert run.store_path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("action", [shutil.rmtree, lambda path: shutil.move(path, "moved")])
def test_losing_the_run_directory_is_an_error_that_keeps_the_replies(serve, action):
    other = simulate_run("other", write_quiz(3, "other.jsonl"))

    def respond_to_call(call):
        if "q5?" in call.prompt and call.attempt == 1:
            action("out")
            shutil.copytree("other", "out")
        return "B"

    server = serve(respond_to_call)
    stopped = run_cli(*build_arguments(server, 8), "--out", "out")
    assert (stopped.returncode, stopped.stdout) == (1, "")
    assert "out was moved or deleted" in stopped.stderr
    assert cseval.open_run("out").summary.statuses == other.summary.statuses
    assert json.loads(Path("out/summary.json").read_bytes())["questions"] == 3
    assert invoke_cli(*build_arguments(server, 8), "--out", "out-recovered").returncode == 0
    assert len(server.calls) == 8


def test_exported_rows_of_bundled_questions_carry_the_canary(serve):
    run = cseval.run(create_model_spec(serve()), "core", limit=60)
    cseval.export(run, "jsonl", "rows.jsonl")
    rows = [json.loads(line) for line in Path("rows.jsonl").read_bytes().splitlines()]
    assert [row["canary"] for row in rows] == [result.question.canary for result in run.results]
    assert all(row["canary"] and row["epoch"] == 0 for row in rows)
    assert [row["score"] for row in rows] == [row["status"] == "correct" for row in rows]
