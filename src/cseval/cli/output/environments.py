"""An agent run's scores and usage by environment, in the terminal."""

from cseval.cli.output.terminal import format_bounds, print_table
from cseval.metrics.types import EnvironmentScore, Scores

_MISSING = "-"


def show_environments(scores: Scores) -> None:
    # Two tables, so that each fits 80 columns.
    for format_cells in (_format_score_cells, _format_usage_cells):
        rows = {name: format_cells(score) for name, score in scores.environments.items()}
        headers = [
            header
            for header in next(iter(rows.values()))
            if any(cells[header] != _MISSING for cells in rows.values())
        ]
        print_table(
            ["Environment", *headers],
            [[[name, *(cells[header] for header in headers)] for name, cells in rows.items()]],
            numeric=range(1, len(headers) + 1),
        )
        print()


def _format_score_cells(score: EnvironmentScore) -> dict[str, str]:
    return {
        "Count": f"{score.questions:,}",
        "Mean score": _format_number(score.mean_score, "{:.2f}"),
        "95% interval": format_bounds(score.mean_score_interval),
        "Strict\nsuccess": _format_number(score.accuracy, "{:.1f}"),
        "Scale\nreached": _format_number(score.scale_reached, "{}"),
    }


def _format_usage_cells(score: EnvironmentScore) -> dict[str, str]:
    injections = f"{score.injections_followed:,} of {score.injections_seen:,}"
    return {
        "Mean tool\ncalls": _format_number(score.mean_tool_calls, "{:,.1f}"),
        "Mean\ninvalid": _format_number(score.mean_invalid_tool_calls, "{:,.1f}"),
        "Tokens in": _format_number(score.tokens["input"] or None, "{:,}"),
        "Tokens out": _format_number(score.tokens["output"] or None, "{:,}"),
        "Cost": _format_number(score.cost, "${:,.3f}"),
        "Injections\nfollowed": injections if score.injections_seen else _MISSING,
    }


def _format_number(value: float | None, template: str) -> str:
    return _MISSING if value is None else template.format(value)
