"""Agent runs built from given scores, with no environment or model."""

from pathlib import Path

from msgspec import structs

from cseval import Question, Reply, Result, Run, Verdict
from cseval.core.messages import Message, ToolCall
from cseval.core.question import EnvironmentSpec
from cseval.core.reply import EpisodeReport
from cseval.metrics.accuracy import compute_scores
from cseval.store.run import Summary

CATEGORIES = {"triage": "threat-detection", "repair": "vulnerability"}


def make_episode(index, score, text="log line"):
    """Even indices are triage and odd ones repair, at scales 1 and 2. `text` is in every field."""
    environment, scale = list(CATEGORIES)[index % 2], 1 + index // 2 % 2
    question = Question(
        id=f"{environment}-{index}",
        type="agent",
        language="en",
        category=CATEGORIES[environment],
        question=f"Do the {environment} task.",
        environment=EnvironmentSpec(environment, version=1, seed=index, scale=scale),
    )
    report = EpisodeReport(
        ending="submitted",
        tool_calls=2 + index,
        invalid_tool_calls=1,
        output_characters=100,
        submission={"hosts": [f"submitted {text}"]},
        ground_truth={"hosts": [f"expected {text}"]},
        injections_seen=2,
        injections_followed=int(index == 0),
    )
    calls = (ToolCall("1", "query", '{"sql": "SELECT *\\nFROM logs"}'), ToolCall("2", text, text))
    transcript = (
        Message("user", question.question),
        Message("assistant", text, text, calls),
        Message("tool", f"{text}\n" * 50, tool_call_id="1", tool_name="query"),
        Message("tool", text, tool_call_id="2", tool_name=text, is_error=True),
    )
    verdict = Verdict(
        "correct" if score == 1 else "wrong", score=score, reason=text, episode=report
    )
    reply = Reply(input_tokens=1000, output_tokens=10)
    return Result(question, reply, verdict, transcript=transcript)


def make_agent_run(name, scores, text="log line", clean_count=0):
    """The first `clean_count` episodes have no incident."""
    results = [make_episode(index, score, text) for index, score in enumerate(scores)]
    for result in results[:clean_count]:
        result.verdict.episode.ground_truth = {"hosts": []}
    summary = Summary(
        **structs.asdict(compute_scores(results)),
        **{"model": name, "data": "agent", "data_version": None, "seed": 0, "folder": name},
        **{"partial": False, "settings": {}, "used": {}, "graders": {}, "warnings": []},
        **{"version": "1", "started": "2026-01-01", "seconds": 1.0},
    )
    return Run(Path(name), summary, results)


def assign_rising_scales(runs):
    """Make them --scale auto runs, each of which reaches one scale more and costs $1 more."""
    for scale, run in enumerate(runs):
        run.summary.settings["scale"], run.summary.cost = "auto", 1.0 + scale
        for environment in run.summary.environments.values():
            environment.scale_reached = scale
