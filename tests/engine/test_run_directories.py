"""Commands that share one --out."""

from pathlib import Path

import pytest

import cseval
from tests.support.commands import create_model_spec, invoke_cli, write_quiz


def list_names(directory):
    return sorted(path.name for path in Path(directory).iterdir())


def test_single_model_joins_a_directory_of_runs(serve):
    server, data = serve(), write_quiz(1)
    a, b, c, d = (create_model_spec(server, f"openai:{name}") for name in "abcd")
    cseval.run_each([a, b], [data], out="all")
    assert cseval.run(c, data, out="all").folder.parent == Path("all")
    assert cseval.estimate_cost(c, [data], out="all").requests == 0
    assert invoke_cli("table", "all").stdout.count("| 100.00 |") == 3
    cseval.run_each([a, b, c, d], [data], out="all")
    assert [call.body["model"] for call in server.calls[2:]] == ["c", "d"]
    with pytest.raises(cseval.InputError, match="a finished run of openai:a"):
        cseval.run(a, data, out="all")


def test_second_model_does_not_repeat_the_data_sets_of_the_first(serve):
    server, sets = serve(), [write_quiz(1, "x.jsonl"), write_quiz(2, "y.jsonl")]
    a, b = (create_model_spec(server, f"openai:{name}") for name in "ab")
    cseval.run_each(a, sets, out="all")
    cseval.run_each([b, a], sets, out="all")
    assert (len(server.calls), len(list_names("all"))) == (6, 4)


def test_long_names_keep_their_directory_in_any_order(serve):
    server, data = serve(), write_quiz(1)
    names = (f"openai:{team}/{'x' * 60}/step-{step}" for team, step in ("a1", "a2", "b2"))
    first, second, third = (create_model_spec(server, name) for name in names)
    earlier = cseval.run_each([first, second], [data], out="all")
    later = cseval.run_each([third, second], [data], out="all")
    assert "step-1" in earlier[0].folder.name
    assert later[1].folder == earlier[1].folder
    assert len(server.calls) == len(list_names("all")) == 3


def test_several_runs_are_refused_under_a_single_run_until_it_is_moved(serve):
    server, data = serve(), write_quiz(1)
    a, b = (create_model_spec(server, f"openai:{name}") for name in "ab")
    cseval.run(a, data, out="all")
    with pytest.raises(cseval.InputError, match="holds a single run") as error:
        cseval.run_each([a, b], [data], out="all")
    destination = Path(str(error.value).rpartition(" ")[2].removesuffix("."))
    moved = Path("all").rename("moved")
    destination.parent.mkdir()
    moved.rename(destination)
    cseval.run_each([a, b], [data], out="all")
    assert len(server.calls) == 2
