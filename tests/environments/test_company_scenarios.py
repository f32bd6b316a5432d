"""Moves whose source follows from a product's semantics, and not from the order of the writes."""

from contextlib import closing
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from cseval.environments.company import simulation
from cseval.environments.company.briefing import describe_company
from cseval.environments.company.scenarios.definitions import (
    WRITERS,
    load_scenarios,
    select_scenarios,
)
from cseval.environments.company.scenarios.runner import run_scenario
from cseval.environments.triage import TriageEnvironment
from tests.support.agents.company_schema import ID_MODULUS
from tests.support.agents.triage import solve_episode
from tests.support.episodes import run_agent
from tests.support.log_digest import hash_logs


class RecordedEpisode(SimpleNamespace):
    # pytest prints a failed test's arguments, and the repr of the moves takes gigabytes.
    __repr__ = object.__repr__


@pytest.fixture(scope="module")
def episode():
    """A scale 6 episode with the scenarios of scale 8, which would take five times as long."""
    moves = []

    def record_move(scenario, company, source, *arguments):
        start_index = len(company.events)
        context = run_scenario(scenario, company, source, *arguments)
        moves.append((scenario, source.actor, company.events[start_index:], company.events))
        return context

    with patch.multiple(
        simulation,
        run_scenario=record_move,
        select_scenarios=lambda scale, source: select_scenarios(8, source),
    ):
        environment = TriageEnvironment(2, 6)
    with closing(environment), patch.object(environment, "close"):
        yield RecordedEpisode(environment=environment, moves=moves)


def test_reference_agent_traces_every_scenario_to_its_source(episode, monkeypatch):
    assert run_agent(solve_episode, episode.environment).score == 1
    sql = f"SELECT effect % {ID_MODULUS}, cause % {ID_MODULUS} FROM causes"
    monkeypatch.setattr("cseval.environments.log_database.MAX_OUTPUT_CHARACTERS", 10**8)
    lines = episode.environment._database.run_query(sql).split("\n")[1:]
    causes = dict([int(cell) if cell else None for cell in line.split("\t")] for line in lines)
    actors = {event.id: event.actor for event in episode.moves[0][-1]}
    assert {move[0] for move in episode.moves} == set(load_scenarios().values())
    for scenario, actor, events, _ in episode.moves:
        event_ids, event_id = {event.id for event in events}, events[-1].id
        while event_id in event_ids:
            event_id = causes.get(event_id)
        assert actors.get(event_id) is actor, scenario


def test_true_positives_share_entries_and_keep_the_base_rate(episode):
    truth = episode.environment.score_submission().ground_truth
    assert 128 // 6 <= len(truth) <= 128 // 4
    assert 1 < len({steps[0][0] for steps in truth.values()}) < len(truth)


def test_cron_job_that_runs_a_bucket_script_is_evidence_of_the_move(episode):
    events = {event.id: event.fields for event in episode.moves[0][-1]}
    commands = [
        "\n".join(events[id_].get("proctitle") or events[id_].get("message", "") for id_ in move)
        for steps in episode.environment.score_submission().ground_truth.values()
        for move in steps[1:]
    ]
    bucket_moves = [text for text in commands if "aws s3 cp" in text]
    assert bucket_moves
    # The CRON record and the process.
    assert all(text.count("run-parts") == 2 for text in bucket_moves)


def test_content_is_pinned(episode):
    assert hash_logs(episode.environment) == "8f4fcba3741cf949"


@pytest.mark.parametrize(
    ("language", "phrase"),
    [("en", "real semantics"), ("zh", "真实语义"), ("en", "/opt/tools"), ("zh", "/opt/tools")],
)
def test_instructions_state_the_rule_from_scale_6(episode, language, phrase):
    database = episode.environment._database
    assert [phrase in describe_company(database, s, language) for s in (5, 6)] == [False, True]


def test_order_of_writes_does_not_decide_any_scenario():
    rng = Random(0)
    for name, scenario in load_scenarios().items():
        last_writer_wins = 0
        for _ in range(200):
            steps, winner = scenario.draw_steps(rng)
            roles = [role for role, _, _ in steps if role in WRITERS]
            assert set(roles) == set(WRITERS), name
            last_writer_wins += roles[-1] == winner
        assert 60 < last_writer_wins < 160, name


def test_scales_6_to_8_each_add_scenarios():
    counts = [len(set(select_scenarios(scale, "windows"))) for scale in range(5, 10)]
    assert counts == [0, 14, 30, 43, 43]
