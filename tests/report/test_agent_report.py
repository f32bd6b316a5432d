"""Agent runs in the report, tables, figures, comparisons and the terminal."""

from pathlib import Path

import pytest

import cseval
from cseval.cli.output import comparison, summary
from tests.support.agent_results import make_agent_run

MARKUP = '</script><img src=x onerror="alert(1)">'


@pytest.fixture
def agent_runs():
    """Strict success ranks these in the opposite order to the mean score."""
    return [
        make_agent_run("erratic", [1] + [0.2] * 19, MARKUP),
        make_agent_run("steady", [0.6, 0.8] * 10, MARKUP),
    ]


def test_compare_tests_partial_credit_on_episodes_paired_by_id(agent_runs, capsys):
    agent_runs[1].results.reverse()
    result = cseval.compare(*agent_runs)
    assert (result.metric, result.overall.first, result.overall.second) == ("mean_score", 24, 70)
    assert result.overall.significant
    assert result.environments["repair"].difference == 60
    assert (result.lost, len(result.gained)) == (["triage-0"], 19)
    comparison.show_comparison(result, *agent_runs)
    assert "Higher in A: 1 (triage-0)" in capsys.readouterr().out


def test_diagnosis_counts_partial_credit(agent_runs):
    errors = cseval.diagnose(agent_runs[1]).losses
    assert {error.area: error.points for error in errors} == {
        "threat-detection": 20,
        "vulnerability": 10,
    }


def test_terminal_shows_each_environment(agent_runs, capsys):
    triage = agent_runs[0].summary.environments["triage"]
    triage.cost, triage.scale_reached = 0.25, 2
    summary.show_summary(agent_runs[0])
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    scores, usage = (row for row in rows if row[:1] == ["triage"])
    assert scores[1:3] + scores[-2:] == ["10", "28.00", "10.0", "2"]
    assert usage[1:] == ["11.0", "1.0", "10,000", "100", "$0.250", "1", "of", "20"]
    assert next(row for row in rows if row[:1] == ["Overall"])[3] == "24.00"


def test_table_and_figure_use_the_mean_score(agent_runs):
    cseval.write_table(agent_runs, "table.md")
    title, _, header, _, first, _ = Path("table.md").read_text().splitlines()
    assert "mean score on 20 episodes" in title
    assert "| repair | triage |" in header
    assert first.startswith("| steady | **70.00** |")
    facts = {"steady": cseval.Facts(step=2), "erratic": cseval.Facts(step=1)}
    cseval.write_figure(agent_runs, "figure.svg", against="step", facts=facts)
    assert "steady: 70.00" in Path("figure.svg").read_text()


def test_page_without_questions_has_no_transcript_or_ground_truth(agent_runs):
    cseval.write_report(agent_runs, "report.html", questions=False)
    html = Path("report.html").read_text()
    assert "By environment" in html
    assert "onerror" not in html
    assert 'type="text/plain"' not in html
