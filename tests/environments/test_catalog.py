"""The `agent` set."""

import hashlib
import json
from collections import Counter
from contextlib import closing

import pytest

import cseval
from cseval.datasets.select import select_sample
from cseval.utils import optional_dependencies
from cseval.utils.plugins import list_plugins, load_plugin
from tests.support.commands import create_model_spec, invoke_cli


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_covers_the_environments_evenly(seed):
    sample = select_sample(cseval.load_questions("agent", seed=seed), limit=12, seed=seed)
    assert list(Counter(question.environment.name for question in sample).values()) == [2] * 6


def test_episodes_do_not_depend_on_the_hash_seed():
    """Each process has a random hash seed, and the expected digest comes from another process."""
    digest = hashlib.sha256()
    for name in sorted(list_plugins("environments")):
        with closing(load_plugin("environments", name)(0, 4)) as environment:
            digest.update(repr([environment.instructions, environment.score_submission()]).encode())
    assert digest.hexdigest()[:16] == "045bd0d573821ea8"


@pytest.mark.parametrize(
    ("name", "scale", "expected"),
    [
        ("triage", 3, 2),
        ("triage", 4, 4),
        ("hunting", 5, 2),
        ("hunting", 6, 3),
        ("audit", 1, 2),
        ("audit", 2, 3),
        ("repair", 1, 2),
        ("repair", 2, 3),
    ],
)
def test_unchanged_scales_keep_their_version(name, scale, expected):
    run = cseval.start_episodes(environments=[name], limit=1, scale=scale, out="run")
    assert cseval.open_run(run.folder).results[0].question.environment.version == expected


def test_a_missing_extra_stops_the_run_before_any_request(serve, monkeypatch):
    monkeypatch.setattr(optional_dependencies, "find_spec", lambda name: None)
    server = serve()
    with pytest.raises(cseval.InputError, match=r"cseval\[agent\]"):
        cseval.run(create_model_spec(server), "agent", limit=6)
    assert not server.calls


def test_mistakes_shows_the_ground_truth():
    run = cseval.start_episodes(environments=["hardening"], limit=2, out="run").finish_run()
    ground_truth = json.dumps(run.results[0].verdict.episode.ground_truth, ensure_ascii=False)
    assert ground_truth[:40] in invoke_cli("mistakes", "run").stdout
