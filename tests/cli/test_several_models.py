import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import cseval
from cseval.cli.model_names import expand_model_names
from tests.support.billing import Biller
from tests.support.commands import create_model_spec, invoke_cli, write_quiz
from tests.support.mock_server import create_error_response


def test_glob_selects_checkpoints_in_step_order():
    for step in (1000, 500, 90):
        Path(f"sft/checkpoint-{step}").mkdir(parents=True)
        Path(f"sft/checkpoint-{step}/config.json").touch()
    Path("sft/checkpoint-logs").mkdir()
    names = expand_model_names(["hf:sft/checkpoint-*", "sft/checkpoint-90", "openai:m[1]"])
    expected = [f"hf:sft/checkpoint-{step}" for step in (90, 500, 1000, 90)]
    assert list(names) == [*expected, "openai:m[1]"]
    with pytest.raises(cseval.InputError, match="No directory that matches"):
        list(expand_model_names(["hf:dpo/*"]))


def test_conflicting_directory_stops_the_command_before_any_request(serve):
    server, data = serve(), write_quiz(2)
    a, b, c = (create_model_spec(server, f"openai:{name}") for name in "abc")
    cseval.run_each([b, c], [data], out="all")
    changed = create_model_spec(server, "openai:c", temperature=1)
    with pytest.raises(cseval.InputError, match="a different run"):
        cseval.run_each([a, changed], [data], out="all")
    assert len(server.calls) == 4
    assert len(list(Path("all").iterdir())) == 2
    with pytest.raises(cseval.InputError, match="Did you mean all/openai-b-"):
        cseval.open_run("all/b")


def test_retrained_model_is_replaced_after_deleting_its_run():
    def create_model(name, revision):
        return SimpleNamespace(name=name, identity=revision, generate=lambda *_: "A")

    data = write_quiz(2)
    kept, replaced = cseval.run_each(
        [create_model("a", 1), create_model("b", 1)], [data], out="all"
    )
    models = [create_model("a", 1), create_model("b", 2)]
    with pytest.raises(cseval.InputError, match=rf"(?s){replaced.folder.name} .*delete that"):
        cseval.run_each(models, [data], out="all")
    shutil.rmtree(replaced.folder)
    runs = cseval.run_each(models, [data], out="all")
    assert [run.folder for run in runs] == [kept.folder, replaced.folder]


def test_shared_failure_is_reported_once_and_last(serve):
    server = serve(lambda call: create_error_response(401, "bad key"))
    result = invoke_cli(
        "run", "openai:a", "openai:b", "--base-url", server.url, "--data", write_quiz(40)
    )
    ending = result.stderr.rpartition("The other models go on.")[2].splitlines()[1:]
    assert sum("bad key" in line for line in ending) == 1
    assert "cseval mistakes" not in result.stderr
    assert "not asked yet" not in result.stderr
    assert "Each run: 40 have no reply" in result.stderr


def test_rescoring_keeps_the_label(serve):
    run = cseval.run(create_model_spec(serve(), label="tuned"), write_quiz(1))
    assert cseval.score(run.folder).summary.model == "tuned"


def test_run_stopped_by_max_cost_is_not_shown_as_failed(serve):
    flags = "--base-url", serve(Biller()).url, "--data", write_quiz(9), "--price", "2,10"
    result = invoke_cli("run", "openai:a", "openai:b", *flags, "--max-cost", 0.001, "--out", "all")
    assert result.returncode == 3
    assert "1 correct, 8 pending" in result.stdout and ": 9 pending" in result.stdout
    assert "failed" not in result.stdout + result.stderr
    assert "a higher limit resumes" in result.stderr
    assert invoke_cli("mistakes", "all").stdout.count("  pending\n") == 17
    dry_run = invoke_cli(
        "run", "openai:a", "openai:b", *flags, "--max-cost", 0.001, "--out", "all", "--dry-run"
    )
    assert "is spent, likely pays for 0% of the items. Raise it" in dry_run.stdout


def test_missing_price_explains_that_the_flag_is_shared(serve):
    flags = "--base-url", serve().url, "--data", write_quiz(1), "--max-cost", 1
    assert "--config" in invoke_cli("run", "openai:a", "openai:b", *flags).stderr
    assert "--config" not in invoke_cli("run", "openai:a", *flags).stderr


def test_total_cost_says_that_it_includes_reused_replies(serve):
    flags = "--base-url", serve(Biller()).url, "--data", write_quiz(1), "--price", "2,10"
    command = "run", "openai:a", "openai:b", *flags
    assert "reused" not in invoke_cli(*command, "--out", "pilot").stdout
    assert "reused replies included" in invoke_cli(*command, "--reuse", "pilot").stdout
