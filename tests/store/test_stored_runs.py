"""Run directories of every released format, which every later release must open."""

import json
import shutil
from pathlib import Path

import pytest

import cseval
from tests.support import FIXTURES, FORMAT_V1


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


@pytest.mark.parametrize("name", ["SmolLM2-135M", "SmolLM2-360M", "SmolLM2-1.7B"])
def test_format_v1_opens_whole_and_is_not_rewritten(name):
    run = cseval.open_run(shutil.copytree(FORMAT_V1 / "runs" / name, name))
    written = json.loads((run.folder / "summary.json").read_text(encoding="utf-8"))
    for field in ("model", "settings", "used", "accuracy", "statuses", "tokens"):
        assert getattr(run.summary, field) == written[field]
    assert len({result.question.subcategory for result in run.results}) == 42
    assert all(result.reply.text and result.question.explanation for result in run.results)
    assert cseval.score(run.folder).summary.questions == 42
    assert read_files(name) == read_files(FORMAT_V1 / "runs" / name)


@pytest.mark.parametrize("version", ["format_v1", "format_v2"])
def test_an_unfinished_run_resumes_without_repeating_a_request(serve, version):
    shutil.copytree(FIXTURES / version / "unfinished", ".", dirs_exist_ok=True)
    before, server = cseval.open_run("run"), serve()
    assert before.summary.statuses == {"correct": 4, "failed": 1}
    model, judge = (
        cseval.ModelSpec(name, "http://model.example/v1", proxy=server.origin, temperature=0)
        for name in ("openai:m", "openai:judge")
    )
    run = cseval.run(model, "questions.jsonl", judge=judge, rotate=True, out="run")
    assert ["q3?" in prompt for prompt in server.prompts] == [True] * 3
    assert (run.summary.statuses, run.summary.complete) == ({"correct": 5}, True)
    for old, new in zip(before.results + before.rotated, run.results + run.rotated, strict=True):
        if old.reply.finish != "failed":
            assert (new.question, new.reply, new.verdict) == (old.question, old.reply, old.verdict)
            assert new.reply.reasoning == "Thinking."
