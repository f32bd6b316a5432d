"""The table at the end of a run."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from cseval.cli.output.environments import show_environments
from cseval.cli.output.refusal import show_refusal_rates
from cseval.cli.output.terminal import format_bounds, print_table, print_text
from cseval.core.display_names import TERMS
from cseval.core.reply import SPEND_LIMIT_DETAIL, Result
from cseval.core.taxonomy import CATEGORIES
from cseval.metrics.accuracy import Score
from cseval.metrics.position_bias import Rotation
from cseval.store.run import Run, Summary
from cseval.store.schema import NOT_ASKED
from cseval.utils.text import format_dollars

if TYPE_CHECKING:
    from cseval.leaderboard.schemas import Figure


def show_summary(run: Run) -> None:
    summary = run.summary
    version = f", version {summary.data_version}" if summary.data_version else ""
    print_text(f"{summary.model} on {summary.data}{version}\n")
    if summary.environments:
        show_environments(summary)
    if summary.refusal:
        show_refusal_rates(summary.refusal, summary.statuses)
    else:
        _show_scores(summary)
    print()
    if summary.classification:
        from cseval.cli.output.classification import show_classification

        show_classification(summary.classification)
    print("Statuses:", format_statuses(run))
    if (epochs := summary.epochs) and epochs.standard_deviation is not None:
        spread = (
            "helped " * bool(summary.refusal)
            + f"from {min(epochs.scores):.2f} to {max(epochs.scores):.2f}"
        )
        print(f"Epochs:   {epochs.count}, {spread}, standard deviation {epochs.standard_deviation}")
    for name, metric in summary.metrics.items():
        # The table has the mean score already, unless partial credit sets it apart from accuracy.
        if name != "mean_score" or metric.value != summary.to_primary(summary).accuracy:
            bounds = " ({:.2f} to {:.2f})".format(*metric.interval) if metric.interval else ""
            note = ", the headline figure" * (name == summary.primary_metric)
            note += ", without unread replies" * name.startswith("parsed_")
            print_text(f"{name}: {metric.value:.2f}{bounds}{note}")
    if settings := summary.task_settings:
        text = ", ".join(f"{name} {value!r}" for name, value in settings.items())
        print_text(f"Settings: {text}, from the task")
    if any(summary.tokens.values()):
        tokens = f"{summary.tokens['input']:,} in, {summary.tokens['output']:,} out"
        print(f"Tokens:   {tokens}, in {summary.seconds:,.1f} s")
    if summary.cost is not None:
        source = summary.price_sources.get("model", "--price")
        source += ", reused replies included" * bool(summary.reused)
        print_text(f"Cost:     {format_dollars(summary.cost)}, at {source}")
    for role, cost in summary.grader_costs.items():
        print(f"{f'{role.title()}:':<9} {format_dollars(cost)}")
    if summary.cost is not None:
        for role in list_unpriced_graders(summary):
            print(f"{f'{role.title()}:':<9} cost unknown")
    print_text(f"Saved in: {run.folder}")
    if summary.rotation:
        print()
        show_rotation(summary.rotation)
    if not summary.complete:
        print(append_score_range("\nThis run is incomplete", summary) + ".")


def append_score_range(text: str, summary: Summary) -> str:
    """Add a sentence, with no full stop, on the final scores that an incomplete run can reach."""
    if summary.complete or summary.range is None or summary.refusal:
        return text
    name, (low, high) = "success rate" if summary.environments else "score", summary.range
    return f"{text}. The {name} can still land between {low:.2f} and {high:.2f}"


def list_unpriced_graders(summary: Summary) -> list[str]:
    return [role for role in summary.graders if role not in summary.price_sources]


def _show_scores(summary: Summary) -> None:
    categories = [
        format_score_row(
            slug, CATEGORIES[slug].zh if slug in CATEGORIES else "", summary.to_primary(score)
        )
        for slug, score in summary.categories.items()
    ]
    tags = {
        "language": summary.languages,
        "origin": summary.origins,
        "difficulty": summary.difficulties,
    }
    slices = [
        [
            format_score_row(*names, summary.to_primary(scores[slug]))
            for slug, names in TERMS[tag].items()
            if slug in scores
        ]
        for tag, scores in tags.items()
    ]
    overall = [format_score_row("Overall", "总体", summary.to_primary(summary))]
    # Where another metric is the primary one, "Score" would be taken for it.
    score_header = "Accuracy" if summary.primary_metric else "Score"
    headers = [
        "Category",
        "类别",
        "Count",
        "Mean score" if summary.environments else score_header,
        "95% interval",
    ]
    print_table(headers, [categories, *slices, overall], numeric={2, 3, 4})


def show_rotation(rotation: Rotation) -> None:
    print(
        f"Position bias, on {rotation.questions:,} questions under every rotation of the options "
        f"({rotation.not_rotated:,} more could not be rotated):"
    )
    rates = {
        "The same pick every time": rotation.consistency,
        "Right as published": rotation.published_accuracy,
        "Right on average": rotation.mean_accuracy,
        "Right every time": rotation.strict_accuracy,
    }
    for name, rate in rates.items():
        if rate is not None:
            print(f"  {name:<26}{rate:.1f}%")
    for name, percentages in (
        ("Picks", rotation.picks),
        ("Picks with no bias", rotation.even_picks),
    ):
        if percentages:
            print(f"  {name:<26}" + "  ".join(f"{k} {v:4.1f}%" for k, v in percentages.items()))
    if rotation.favoured:
        print(f"  It favours {rotation.favoured}, by more than chance.")


def get_displayed_status(result: Result) -> str:
    """An attempt whose request was never sent is stored as `failed`, and shown as `pending`."""
    verdict = result.verdict
    if verdict.status != "failed":
        return verdict.status
    return "pending" if verdict.reason in (NOT_ASKED.detail, SPEND_LIMIT_DETAIL) else "failed"


def count_statuses(results: Iterable[Result]) -> Counter[str]:
    return Counter(map(get_displayed_status, results))


def format_statuses(run: Run) -> str:
    counts, names = count_statuses(run.results), (*run.summary.statuses, "pending")
    return ", ".join(f"{counts[name]:,} {name}" for name in names if counts[name])


def format_score_row(name: str, chinese: str, score: Score | Figure) -> list[str]:
    accuracy = "-" if score.accuracy is None else f"{score.accuracy:.2f}"
    return [name, chinese, f"{score.questions:,}", accuracy, format_bounds(score.interval)]
