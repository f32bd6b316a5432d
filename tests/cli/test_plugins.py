import json
from dataclasses import replace
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import pytest

from cseval.utils import plugins
from tests.support.commands import invoke_cli


def test_plugins_are_listed_with_their_package(example_plugin):
    result = invoke_cli("plugins")
    rows = [line.split() for line in result.stdout.splitlines() if "cseval-example" in line]
    assert result.returncode == 0
    assert [(row[0], row[3]) for row in rows] == [
        (group, "ok") for group in ("providers", "tasks", "scorers", "generators", "environments")
    ]
    assert rows[1][4:] == ["default-ports"]


def test_name_of_a_built_in_plugin_is_reported_and_output_stays_json(monkeypatch):
    Path("clashing_plugin.py").write_text(
        "from cseval.generators.bundled import GENERATORS\nprint('imported')"
    )
    entries = [
        *plugins._scan_entry_points(),
        EntryPoint("core", "clashing_plugin:TASK", "cseval.tasks"),
        EntryPoint("copies", "clashing_plugin:GENERATORS", "cseval.generators"),
    ]
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(plugins, "_scan_entry_points", lambda: EntryPoints(entries))
    result = invoke_cli("plugins", "--json")
    errors = {row["entry_point"]: row["error"] for row in json.loads(result.stdout) if row["error"]}
    assert "is ignored" in errors.pop("clashing_plugin:TASK")
    assert "Duplicate generator" in errors.pop("clashing_plugin:GENERATORS")
    assert (result.returncode, errors) == (1, {})


@pytest.mark.parametrize(
    ("add_fault", "message"),
    [
        (lambda environment: environment.tools.pop(), "must have a tool named 'submit'"),
        (lambda environment: delattr(environment, "budget"), "must set self.budget"),
        (lambda environment: environment.missing, "raised AttributeError"),
    ],
)
def test_invalid_environment_fails_the_check(example_plugin, monkeypatch, add_fault, message):
    environment_class = plugins.load_plugin("environments", "port-review")
    initialize = environment_class.__init__

    def initialize_with_fault(self, *arguments):
        initialize(self, *arguments)
        add_fault(self)

    monkeypatch.setattr(environment_class, "__init__", initialize_with_fault)
    result = invoke_cli("plugins")
    assert result.returncode == 1 and message in result.stderr


def test_generator_that_raises_fails_the_check(example_plugin, monkeypatch):
    monkeypatch.delattr("cseval_example.generator.ExactValue")
    result = invoke_cli("plugins")
    assert result.returncode == 1 and "'padded-length' raised NameError" in result.stderr


def test_unknown_scorer_fails_the_check(example_plugin, monkeypatch):
    task = replace(plugins.load_plugin("tasks", "default-ports"), scorers=["port_overlap"])
    monkeypatch.setattr("cseval_example.task.TASK", task)
    result = invoke_cli("plugins")
    assert result.returncode == 1 and "'port_overlap' is not one of" in result.stderr


@pytest.mark.parametrize(
    ("data", "message"),
    [("port-review", "--data agent --environment port-review"), ("default-port", "default-ports")],
)
def test_unknown_data_set_suggests_plugins(example_plugin, data, message):
    result = invoke_cli("run", "constant:22", "--data", data)
    assert result.returncode == 2 and message in result.stderr
