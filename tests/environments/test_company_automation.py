"""The generated deployment tools, and the branching chains of the triage queue."""

import runpy
import sys
from collections import Counter, defaultdict
from contextlib import chdir
from pathlib import Path
from random import Random
from unittest.mock import patch

import pytest

from cseval.environments.company.automation.deployment import draw_deployment
from cseval.environments.company.automation.repository import Repository
from cseval.environments.company.branching import BranchingSimulation
from cseval.environments.company.model import Company
from cseval.environments.company.simulation import Plan


@pytest.fixture(scope="module")
def repository():
    return Repository(Random(0), 7)


def execute_steps(steps, tools_directory, job_directory):
    """Run the steps on the real file system, and return the content of the job's script."""
    job_directory.mkdir()
    for role, _, command in steps[1:]:
        verb, *argv = (word.format(directory=job_directory, upload="") for word in command.split())
        if verb == "cp":
            Path(argv[-1]).write_text(role)
        elif verb == "python3":
            with patch("sys.argv", argv), chdir(job_directory):
                runpy.run_path(str(tools_directory / Path(argv[0]).name), run_name="__main__")
    return Path(argv[-1]).read_text()


@pytest.mark.parametrize("revision_index", [0, 2])
def test_real_execution_confirms_the_winner(repository, tmp_path, monkeypatch, revision_index):
    rng, time = Random(revision_index), repository.revision_times[revision_index]
    for file in repository.files:
        if file.time <= time:
            (tmp_path / Path(file.path).name).write_text(file.content)
    monkeypatch.syspath_prepend(tmp_path)
    with patch.dict(sys.modules):
        for index in range(60):
            steps, winner = draw_deployment(repository, rng, time)
            assert execute_steps(steps, tmp_path, tmp_path / str(index)) == winner, steps


def test_later_revisions_change_deployments(repository):
    first, last = (
        [draw_deployment(repository, Random(seed), time) for seed in range(50)]
        for time in repository.revision_times[::2]
    )
    assert first != last


def test_command_lines_do_not_predict_the_winner(repository):
    rng, outcomes = Random(0), defaultdict(list)
    for _ in range(1000):
        steps, winner = draw_deployment(repository, rng, 0)
        uploads = {text.split("/")[-1]: role for role, _, text in steps if text.startswith("cp ")}
        slots = {
            "last upload": list(uploads)[-1],
            "executed slot": steps[-1][2].split("/")[-1],
            **{f"argument {index}": steps[-2][2].split()[index] for index in (3, 4)},
        }
        for feature, slot in slots.items():
            if slot in uploads:
                outcomes[feature].append(uploads[slot] == winner)
    for feature, matches in outcomes.items():
        assert 0.42 < sum(matches) / len(matches) < 0.58, feature


def test_tool_count_grows_with_scale(repository):
    assert [len(r.tools) for r in (Repository(Random(0), 6), repository)] == [12, 48]


def test_sessions_continue_any_number_of_times_for_intruders_and_staff():
    company = Company(Random(0), 5, "en", 200)
    plans = [Plan(index % 2 == 0, 4) for index in range(100)]
    trees = BranchingSimulation(company, plans).create_trees()
    child_counts = Counter(id(node.steps[-2]) for tree in trees for node in tree[1:])
    assert all(len(tree[-1].steps) == 5 for tree in trees)
    for is_intruder in (False, True):
        counts = Counter(
            child_counts[id(node.steps[-1])]
            for tree in trees
            for node in tree[:-1]
            if node.context.actor.is_intruder == is_intruder
        )
        assert min(counts[0], counts[1], counts[2]) > 0.1 * counts.total()
