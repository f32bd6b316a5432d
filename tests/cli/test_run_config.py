import asyncio
import json
from pathlib import Path

import pytest

from tests.support.commands import invoke_cli, write_quiz
from tests.support.mock_server import create_error_response


def run_config(text, *arguments, encoding="utf-8"):
    Path("models.toml").write_text(text, encoding=encoding)
    return invoke_cli("run", "--config", "models.toml", "--json", *arguments)


def format_model(name, server, **settings):
    table = {"name": f"openai:{name}", "base_url": server.url, **settings}
    return "[[models]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items())


def test_each_model_has_its_own_address_key_settings_and_price(serve, monkeypatch):
    monkeypatch.setenv("FIRST_KEY", "first-secret")
    first, second = serve(), serve("A")
    text = f'data = "{write_quiz(6)}"\nlimit = 5\nmax-tokens = 7\n'
    text += format_model("m", first, api_key_env="FIRST_KEY", price=[1000, 0], label="low")
    text += format_model("m", second, max_tokens=9, price="0,1000", label="high")
    result = run_config(text, "--limit", "4", encoding="utf-8-sig")
    runs = json.loads(result.stdout)["runs"]
    figures = [(run["model"], run["questions"], run["accuracy"], run["cost"]) for run in runs]
    assert figures == [("low", 4, 100, 0.04), ("high", 4, 0, 0.008)]
    assert first.calls[0].headers["Authorization"] == "Bearer first-secret"
    assert "Authorization" not in second.calls[0].headers
    assert [server.calls[0].body["max_tokens"] for server in (first, second)] == [7, 9]


def test_models_run_side_by_side(serve):
    async def wait_for_other_model(call):
        while len({other.body["model"] for other in server.calls}) < 2:
            await asyncio.sleep(0.005)
        return "B"

    server = serve(wait_for_other_model)
    text = format_model("a", server) + format_model("b", server)
    assert run_config(text, "--data", write_quiz(2), "--timeout", "5").returncode == 0


def test_failed_model_does_not_stop_the_others_and_resumes(serve):
    healthy, broken = serve(), serve(lambda call: create_error_response(401, "wrong key"))
    text = f'data = ["{write_quiz(30)}"]\n' + format_model("a", broken) + format_model("b", healthy)
    result = run_config(text)
    assert result.returncode == 3
    assert [run["complete"] for run in json.loads(result.stdout)["runs"]] == [False, True]
    assert "wrong key" in result.stderr
    broken.script = lambda call: "B"
    assert run_config(text).returncode == 0
    assert len(healthy.calls) == 30


def test_each_model_reuses_its_own_replies(serve):
    first, second = serve(), serve("A")
    text = f'data = "{write_quiz(6)}"\n' + format_model("a", first) + format_model("b", second)
    run_config(text, "--limit", "2", "--out", "small")
    runs = json.loads(run_config(text, "--reuse", "small").stdout)["runs"]
    assert [run["accuracy"] for run in runs] == [100, 0]
    assert (len(first.calls), len(second.calls)) == (6, 6)


def test_default_key_is_not_sent_to_several_hosts(serve, monkeypatch):
    monkeypatch.setenv("CSEVAL_API_KEY", "secret")
    server = serve()
    text = format_model("a", server) + format_model("b", server).replace("127.0.0.1", "localhost")
    result = run_config(text, "--data", write_quiz(1))
    assert (result.returncode, server.calls) == (2, [])
    assert "several models' hosts" in result.stderr


def test_dry_run_prints_json_and_sends_nothing(serve):
    server = serve()
    result = run_config(format_model("a", server, price=[1, 2]), "--dry-run", "--limit", "10")
    estimate = json.loads(result.stdout)
    assert estimate["requests"] == 10
    assert 0 < estimate["cost_range"][0] < estimate["cost_range"][1]
    assert not server.calls


@pytest.mark.parametrize(
    "text, expected",
    [
        ("limit = ", "as UTF-8 TOML"),
        ("limt = 3", "'limt'"),
        ("limit = 2.5", "--limit"),
        (r'reuse = "\u0000"', "NUL"),
        ("limit = { count = 3 }", "--limit"),
        (f'few_shot = {2**63}\n[[models]]\nname = "ollama:a"', "--few-shot-data"),
        ("limit = 3", "Name a MODEL"),
        ('[models]\nname = "openai:a"', "[[models]]"),
        ('[[models]]\nname = "openai:a"\napi_key = "secret"', "'api_key'"),
        ('[[models]]\nname = "openai:a"\nprice = [1]', "Model 1"),
        ('[[models]]\nbase_url = "http://localhost"', "`name`"),
        ('[[models]]\nname = "ollama:a"\n' * 2, "`label`"),
    ],
)
def test_invalid_config_names_the_cause(text, expected):
    result = run_config(text, "--data", write_quiz(1))
    assert result.returncode == 2
    assert expected in result.stderr
