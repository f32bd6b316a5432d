"""A broken plug-in gives no score, damages no store, and affects no other command."""

import json
import sys
from dataclasses import replace
from importlib.metadata import EntryPoint, EntryPoints
from itertools import count
from math import nan
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec import structs

import cseval
from cseval import InputError, Message, MetricValue, Reply, SubmissionScore, ToolCall, Verdict
from cseval.utils import plugins
from tests.support.commands import invoke_cli
from tests.support.port_agent import PORT_REVIEW, choose_call

QUESTION = cseval.Question(
    id="q", type="single", language="en", question="q?", options=("one", "two"), answer="B"
)
TASK = cseval.Task("mine", "1", lambda seed: [QUESTION])


def create_model(reply="B"):
    return SimpleNamespace(identity="fixed", generate=lambda messages, tools: reply)


def register_plugins(monkeypatch, group, *sources):
    """One module for each of `sources`, whose PLUGIN is the entry point `broken`."""
    entries = list(plugins._scan_entry_points())
    for index, source in enumerate(sources):
        module = f"plugin_{Path.cwd().name}_{index}"
        Path(f"{module}.py").write_text(source)
        entries.append(EntryPoint("broken", f"{module}:PLUGIN", f"cseval.{group}"))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(plugins, "_scan_entry_points", lambda: EntryPoints(entries))


@pytest.mark.parametrize("group", ["providers", "tasks", "scorers", "environments"])
@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["raise SystemExit(0)"], "Cannot load"),
        (["PLUGIN = 5"], "must name a"),
        (["PLUGIN = print", "PLUGIN = print"], "Duplicate entry point"),
    ],
)
def test_invalid_entry_point_is_an_input_error(monkeypatch, group, sources, message):
    register_plugins(monkeypatch, group, *sources)
    model, data = {
        "providers": ("broken:m", TASK),
        "tasks": (create_model(), "broken"),
        "scorers": (create_model(), replace(TASK, scorers=["broken"])),
        "environments": (create_model(), "agent"),
    }[group]
    with pytest.raises(InputError, match=message):
        cseval.run(model, data)
    result = invoke_cli("plugins", "--json")
    failed = [(row["group"], row["name"]) for row in json.loads(result.stdout) if row["error"]]
    assert (result.returncode, failed) == (1, [(group, "broken")] * len(sources))
    assert message in result.stderr


def test_broken_environment_does_not_affect_another(monkeypatch):
    register_plugins(monkeypatch, "environments", "import missing_module")
    result = invoke_cli("episode", "start", "--environment", "hardening", "--out", "run")
    assert (result.returncode, len(result.stdout.split())) == (0, 20)
    assert cseval.open_run("run").summary.partial


def test_provider_must_return_a_model(monkeypatch):
    register_plugins(monkeypatch, "providers", "PLUGIN = lambda spec, **options: 5")
    with pytest.raises(InputError, match="must return a model"):
        cseval.run("broken:m", TASK)


@pytest.mark.parametrize(
    "verdict",
    [
        1.0,
        *(Verdict("wrong", score=score) for score in (nan, -3, 70)),
        *(Verdict(status) for status in ("right", "failed")),
        Verdict("wrong", extracted=5),
    ],
)
def test_invalid_verdict_leaves_the_reply_unjudged(verdict):
    cseval.run(create_model(), replace(TASK, scorers=[lambda *_: verdict]), out="run")
    assert cseval.open_run("run").summary.statuses == {"unjudged": 1}
    assert cseval.run(create_model("A"), TASK, out="run").summary.accuracy == 100


def test_exit_in_a_scorer_leaves_the_reply_unjudged():
    run = cseval.run(create_model(), replace(TASK, scorers=[lambda *_: sys.exit(0)]))
    assert run.summary.statuses == {"unjudged": 1}


async def return_text(question, client, transcript):
    return "B"


async def append_invalid_message(question, client, transcript):
    transcript.append(Message("user", question))


@pytest.mark.parametrize(
    ("reply", "changes", "message"),
    [
        (Reply(text="B", finish="done"), {}, r"Reply is invalid.*\$\.finish"),
        ("B", {"solver": return_text}, "must be a cseval.Reply, not 'B'"),
        ("B", {"solver": append_invalid_message}, r"Message is invalid.*\$\.content"),
        ("B", {"metrics": {"rate": lambda _: MetricValue(nan)}}, "Metric 'rate'"),
        ("B", {"metrics": {"rate": lambda _: 0.5}}, "must be a cseval.MetricValue"),
    ],
)
def test_invalid_value_does_not_enter_the_store(reply, changes, message):
    with pytest.raises(InputError, match=message):
        cseval.run(create_model(reply), replace(TASK, **changes), out="run")
    assert cseval.open_run("run").results[0].question == QUESTION


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (replace(TASK, version=1), "version must be a string"),
        (replace(TASK, scorers="rules"), "scorers must be a list"),
        (replace(TASK, metrics={"mean_score": print}), "built-in metric"),
        (replace(TASK, dataset=lambda seed: None), "no questions"),
        (replace(TASK, dataset=lambda seed: [structs.replace(QUESTION, id=1)]), r"\$\.id"),
        ([structs.replace(QUESTION, answer="two")], "must be letters from 'AB'"),
        ([structs.replace(QUESTION, type="true_false", answer="no")], "must be True or False"),
    ],
)
def test_invalid_task_is_rejected_before_the_run(data, message):
    with pytest.raises(InputError, match=message):
        cseval.run(create_model(), data, out="run")
    assert not Path("run").exists()


@pytest.fixture
def environment_class(example_plugin):
    return plugins.load_plugin("environments", "port-review")


def run_episode(*tool_names):
    model = create_model(Reply(tool_calls=tuple(ToolCall(name, name, "{}") for name in tool_names)))
    return cseval.run(model, **PORT_REVIEW, limit=2, out="run")


@pytest.mark.parametrize(("score", "submission"), [(nan, 1), (-1, 1), (70, 1), (0.5, object())])
def test_invalid_submission_score_is_unjudged(environment_class, monkeypatch, score, submission):
    outcome = SubmissionScore(score, submission, None, "")
    monkeypatch.setattr(environment_class, "score_submission", lambda _: outcome)
    run_episode("submit")
    assert cseval.open_run("run").summary.statuses == {"unjudged": 2}


def test_exception_in_a_tool_fails_the_episode_until_it_is_fixed(environment_class, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(environment_class, "_list_ports", lambda *_: 1 / 0)
        run = run_episode("list_ports", "submit")
    assert run.summary.statuses == {"failed": 2}
    assert "list_ports raised ZeroDivisionError" in run.results[0].reply.detail
    assert run_episode("list_ports", "submit").summary.statuses == {"wrong": 2}


def test_tool_must_return_text(environment_class, monkeypatch):
    monkeypatch.setattr(environment_class, "_list_ports", lambda *_: [22])
    assert "must return a str, not list" in run_episode("list_ports").results[0].reply.detail


def test_missing_mutates_does_not_change_the_score(example_plugin, monkeypatch):
    plugins.load_plugin("environments", "port-review")
    monkeypatch.setattr(
        "cseval_example.environment.Tool", lambda *arguments, **_: cseval.Tool(*arguments)
    )
    episode_id = cseval.start_episodes(**PORT_REVIEW, limit=1, out="run").ids[0]
    messages, tool = [], None
    while tool != "submit":
        tool, arguments = choose_call(messages)
        output = cseval.EpisodeRun("run").call_tool(episode_id, tool, json.dumps(arguments))
        messages.append({"content": output.content})
    assert cseval.EpisodeRun("run").finish_run().summary.statuses == {"correct": 1}


def test_nondeterministic_environment_is_not_scored(environment_class, monkeypatch):
    counter = count()
    monkeypatch.setattr(environment_class, "_list_ports", lambda *_: str(next(counter)))
    run = cseval.start_episodes(**PORT_REVIEW, limit=1, out="run")
    run.call_tool(run.ids[0], "list_ports")
    with pytest.raises(InputError, match="different instructions or tool output"):
        run.finish_run()


@pytest.mark.parametrize("summary", ["Close ports.", {"en": "Close ports."}])
def test_summary_needs_no_translation(environment_class, monkeypatch, summary):
    monkeypatch.setattr(environment_class, "summary", summary)
    questions = cseval.load_questions("agent")
    assert "Close ports." in {question.question for question in questions}
    assert cseval.DATASETS["agent"].questions == len(questions)
