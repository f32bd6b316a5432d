"""A credential that a flag gives reaches one service only."""

import json
from pathlib import Path

import pytest

from cseval import ModelSpec
from cseval.core.model_spec import count_services
from tests.support.commands import invoke_cli, write_quiz


@pytest.fixture
def servers(serve, monkeypatch):
    """Stand-ins for two vendors."""
    first, second = serve(), serve()
    monkeypatch.setenv("OPENAI_BASE_URL", first.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", second.origin)
    monkeypatch.setenv("TEAM_KEY", "team-secret")
    return first, second


@pytest.mark.parametrize("command", ["run", "crosscheck"])
@pytest.mark.parametrize(
    "flags", [("--api-key-env", "TEAM_KEY"), ("--extra", json.dumps({"api_key": "team-secret"}))]
)
def test_shared_credential_is_refused_for_two_services(servers, command, flags):
    result = invoke_cli(command, "openai:a", "anthropic:b", "--data", write_quiz(1), *flags)
    assert [server.calls for server in servers] == [[], []]
    assert result.returncode == 2 and flags[0] in result.stderr
    assert "team-secret" not in result.stderr


def test_shared_credential_reaches_several_models_of_one_service(servers):
    models = "openai:a", "openai:b"
    result = invoke_cli("run", *models, "--data", write_quiz(1), "--api-key-env", "TEAM_KEY")
    assert (result.returncode, len(servers[0].calls)) == (0, 2)


def test_model_with_own_key_does_not_fall_back_to_the_vendor(servers):
    vendor, gateway = servers
    Path("models.toml").write_text(
        f'base_url = "{gateway.url}"\n[[models]]\nname = "openai:a"\napi_key_env = "TEAM_KEY"\n'
    )
    result = invoke_cli("run", "--config", "models.toml", "--data", write_quiz(1))
    assert vendor.calls == gateway.calls == []
    assert result.returncode == 2 and "base_url" in result.stderr


def test_empty_judge_key_variable_sends_no_key(serve, monkeypatch):
    monkeypatch.setenv("CSEVAL_JUDGE_API_KEY", "judge-secret")
    judge = serve('{"reason": "Yes.", "score": 1}')
    data = write_quiz(1, type="subjective", options=[], answer="A reference.")
    flags = "--judge", "openai:j", "--judge-base-url", judge.url, "--judge-api-key-env", ""
    invoke_cli("run", "openai:m", "--base-url", serve().url, "--data", data, *flags)
    assert "Authorization" not in judge.calls[0].headers


@pytest.mark.parametrize(
    ("models", "expected"),
    [
        (["openai:a", "openai-responses:b"], 1),
        (["openai:a", "anthropic:b"], 2),
        (["openai:a", "openai:b http://a.example"], 2),
        (["openai:a http://a.example:1/v1", "anthropic:b http://A.example:2"], 1),
        (["openai:a http://a.example", "openai:b http://a.example http://b.example"], 2),
    ],
)
def test_service_is_a_set_of_hosts_or_a_vendor(models, expected):
    specs = [ModelSpec(name, base_url=urls) for name, *urls in map(str.split, models)]
    assert count_services(specs) == expected
