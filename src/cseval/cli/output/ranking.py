"""The output of a command with several runs: a ranking, or for several data sets a grid."""

import shlex
from collections.abc import Sequence

from cseval.cli.output.summary import (
    append_score_range,
    format_score_row,
    format_statuses,
    list_unpriced_graders,
)
from cseval.cli.output.terminal import print_table, print_text
from cseval.report.grid import GRID_NOTES, build_grid, format_grid_cell
from cseval.report.metric_labels import format_interval
from cseval.report.ranking import Ranking, Standing, list_confounders, rank_group
from cseval.report.ranking_text import describe_ranking
from cseval.report.run_groups import RunGroup, RunRow, group_runs
from cseval.report.usage import format_cost, format_latency
from cseval.store.run import Run


def show_summaries(runs: list[Run]) -> None:
    groups = group_runs(runs, None, "en", merge_samples=True)
    rankings = list(map(rank_group, groups))
    if len(groups) == 1:
        _show_ranking(rankings[0])
    else:
        _show_grid(groups)
    lines = [""]
    for ranking in rankings:
        prefix = f"{ranking.group.rows[0].run.summary.data}: " * (len(groups) > 1)
        sentences = (*describe_ranking(ranking, "en"), *list_confounders(ranking.group.rows))
        lines += [prefix + sentence for sentence in sentences]
    lines += [""] * (len(lines) > 1)
    lines += [
        append_score_range(f"{run.folder.name}: {format_statuses(run)}", run.summary)
        for run in runs
    ]
    if total := _format_total_cost(runs):
        lines.append(f"Cost:     {total}")
    lines.append(f"Saved in: {runs[0].folder.parent}")
    if len(groups) < len(runs):
        directory = shlex.quote(str(runs[0].folder.parent))
        lines.append(f"For a page to print: cseval report {directory} --summary -o summary.html")
    print_text("\n".join(lines))


def _show_ranking(ranking: Ranking) -> None:
    group = ranking.group
    print_text(f"{group.title}\n")
    metric = group.rows[0].metric
    headers = [
        "Rank",
        "Model",
        metric.name if metric else "Score",
        "95% interval",
        "Accuracy",
        "Scales",
    ]
    headers += ["$/episode" if group.has_episodes else "$/1,000", "Latency", ""]
    rows = list(map(_format_standing, ranking.standings))
    # A column with no value is omitted.
    shown = [n for n in range(len(headers)) if n < 3 or any(row[n].strip("–-") for row in rows)]
    print_table(
        [headers[n] for n in shown],
        [[[row[n] for n in shown] for row in rows]],
        numeric=[position for position, n in enumerate(shown) if 2 <= n < len(headers) - 1],
    )
    if any(standing.is_tied for standing in ranking.standings):
        print("= marks models that are not significantly different.")


def _format_standing(standing: Standing) -> list[str]:
    row, summary = standing.row, standing.row.run.summary
    score = format_score_row("", "", summary.to_primary(summary))[3:]
    accuracy = score[0] if row.metric and row.answered else ""
    if row.metric:
        interval = format_interval(row.headline.interval, row.metric.name, " to ")
        score = [f"{row.headline.accuracy:.2f}", interval]
    return [
        standing.rank_text,
        row.model_label,
        *(score if row.answered else ["-", "-"]),
        accuracy,
        "" if row.scales_passed is None else str(row.scales_passed),
        format_cost(row.unit_cost),
        format_latency(row.latency),
        "" if row.complete else "incomplete" if row.answered or row.run.is_paused else "failed",
    ]


def _show_grid(groups: Sequence[RunGroup[RunRow]]) -> None:
    grid = build_grid(groups)
    headers = ["Model", *grid.headers]
    rows = [[row.label, *(format_grid_cell(c, "en") for c in row.cells)] for row in grid.rows]
    if any(row.cost is not None for row in grid.rows):
        headers.append("Cost")
        rows = [[*cells, format_cost(r.cost)] for cells, r in zip(rows, grid.rows, strict=True)]
    if len(headers) > len(rows) + 1 > 1 and len(headers) > 4:
        # A terminal has more lines than columns to spare.
        headers, *rows = map(list, zip(["Data", *headers[1:]], *rows, strict=True))
    print_table(headers, [rows], numeric=range(1, len(headers)))
    print(GRID_NOTES["en"])


def _format_total_cost(runs: list[Run]) -> str | None:
    costs = [run.summary.cost for run in runs if run.summary.cost is not None]
    grader_costs = [cost for run in runs for cost in run.summary.grader_costs.values()]
    if not costs and not grader_costs:
        return None
    text = format_cost(sum(costs + grader_costs))
    if grader_costs:
        text += f", of which graders {format_cost(sum(grader_costs))}"
    if any(run.summary.reused for run in runs):
        text += ", reused replies included"
    if unpriced_count := len(runs) - len(costs):
        text += f", not counting {unpriced_count} of {len(runs)} runs, whose price is unknown"
    if roles := {role for run in runs for role in list_unpriced_graders(run.summary)}:
        text += f", not counting the {' and '.join(sorted(roles))}, whose price is unknown"
    return text
