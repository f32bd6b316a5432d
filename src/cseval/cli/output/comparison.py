"""A comparison and a diagnosis in the terminal."""

from collections.abc import Iterator
from itertools import islice

from cseval.analysis.compare_runs import Diagnosis
from cseval.analysis.comparison import Comparison, describe_gap, format_p_value
from cseval.analysis.error_breakdown import CategoryErrors
from cseval.analysis.set_comparison import SetComparison
from cseval.cli.output.summary import show_rotation
from cseval.cli.output.terminal import print_table, print_text
from cseval.metrics.headline import get_digit_count
from cseval.metrics.paired_tests import Gap
from cseval.store.run import Run
from cseval.utils.text import clip_text, summarize_ids

_MAX_ERROR_ROWS = 10
_MAX_TOPICS = 3
_OUTCOMES = {"accuracy": "Right only", "mean_score": "Higher"}
# A check that can't rule out a drop of this many points is inconclusive.
_MAX_UNDETECTED_DROP = 10


def show_comparison(comparison: Comparison, first: Run, second: Run) -> None:
    for name, run in (("A", first), ("B", second)):
        print_text(f"{name}: {run.summary.model} on {run.summary.data}, in {run.folder}")
    digits = get_digit_count(comparison.metric)
    print(f"\n{describe_gap(comparison.overall, 'A', 'B', digits=digits)}\n")
    if not comparison.overall.significant:
        unit = "episodes" if comparison.environments else "questions"
        print(f"About {4 * comparison.overall.pairs:,} {unit} would halve the interval.\n")
    overall = [_format_gap_row("Overall", comparison.overall, digits)]
    for header, gaps in (
        ("Environment", comparison.environments),
        ("Category", comparison.categories),
    ):
        if gaps or header == "Category":
            _show_gaps(header, [_format_gap_row(*item, digits) for item in gaps.items()], overall)
    if comparison.metric == "mean_score":
        print("The figures are mean scores, with partial credit.")
    elif comparison.metric != "accuracy":
        print(f"The figures are {_describe_metric(comparison)}.")
    if (test_count := len(comparison.categories)) > 1:
        print(f"The categories' p-values are corrected for {test_count} tests.")
    for line in _describe_statuses(comparison):
        print(line)
    for name, ids in (("A", comparison.lost), ("B", comparison.gained)):
        if ids:
            outcome = _OUTCOMES.get(comparison.metric, "Better")
            heading = f"{outcome} in {name}"
            print_text(summarize_ids(heading, ids))


def show_set_comparison(result: SetComparison, first: str, second: str) -> None:
    print_text(f"A: {first}\nB: {second}\n")
    rows = [
        _format_gap_row(
            name if c.metric == "accuracy" else f"{name} ({_describe_metric(c)})",
            c.overall,
            get_digit_count(c.metric),
        )
        for name, c in result.sets.items()
    ]
    _show_gaps("Data", rows)
    if len(result.sets) > 1:
        print(f"The p-values are corrected for {len(result.sets)} data sets.")
    for name, comparison in result.sets.items():
        for line in _describe_statuses(comparison):
            print_text(f"{name}, {line}")
        for category, gap in comparison.categories.items():
            if gap.significant and len(comparison.categories) > 1:
                sentence = describe_gap(gap, "A", "B", digits=get_digit_count(comparison.metric))
                print_text(f"{name}, {category}: {sentence}")


def describe_drops(data_name: str, comparison: Comparison) -> Iterator[str]:
    """Where B is significantly behind. `data_name` is empty if there is only one data set."""
    suffix = f" on {data_name}" if data_name else ""
    categories = {f"in {name}": gap for name, gap in comparison.categories.items()}
    for name, gap in ({"overall": comparison.overall} | categories).items():
        if gap.dropped:
            yield f"{name}{suffix} ({gap.difference:+.{get_digit_count(comparison.metric)}f})"


def _describe_statuses(comparison: Comparison) -> Iterator[str]:
    before, after = comparison.statuses
    for status in before | after:
        if status not in ("correct", "wrong"):
            yield f"{status}: {before.get(status, 0):,} in A, {after.get(status, 0):,} in B"


def _describe_metric(comparison: Comparison) -> str:
    return comparison.metric + ", where lower is better" * comparison.overall.lower_is_better


def _show_gaps(header: str, *sections: list[list[str]]) -> None:
    print_table(
        [header, "Count", "A", "B", "B - A", "95% interval", "p", "Ahead"],
        sections,
        numeric=range(1, 7),
    )
    print()


def _format_gap_row(name: str, gap: Gap, digits: int) -> list[str]:
    return [
        name,
        f"{gap.pairs:,}",
        f"{gap.first:.{digits}f}",
        f"{gap.second:.{digits}f}",
        f"{gap.difference:+z.{digits}f}",
        f"{gap.interval[0]:+z.{digits}f} to {gap.interval[1]:+z5.{digits}f}",
        format_p_value(gap.adjusted_p).removeprefix("p ").removeprefix("= "),
        "A" if gap.dropped else "B" if gap.significant else "",
    ]


def show_diagnosis(diagnosis: Diagnosis) -> None:
    if diagnosis.few_shot:
        print(f"This run is {diagnosis.few_shot}-shot.")
    if epochs := diagnosis.epochs:
        print(f"Each question counts once, with its mean score over {epochs.count} epochs.")
    _show_errors(diagnosis.losses, has_partial_credit=diagnosis.metric == "mean_score")
    for heading, names in (("Strongest", diagnosis.strongest), ("Weakest", diagnosis.weakest)):
        if names:
            print_text(f"{heading}, by more than chance: {clip_text(', '.join(names), 300)}")
    if len(diagnosis.losses) > 1 and not (diagnosis.strongest or diagnosis.weakest):
        print("No category differs from the others by more than chance.")
    print()
    if contamination := diagnosis.contamination:
        negative_verdict = (
            "too few pairs to tell"
            if contamination.gap.interval[0] < -_MAX_UNDETECTED_DROP
            else "no sign"
        )
        verdict = "suspected" if contamination.flagged else negative_verdict
        scores = _format_pair_scores(contamination.gap, "public", "fresh")
        print(f"Contamination: {verdict}, on {scores}")
        print(f"  {describe_gap(contamination.gap, 'Public', 'Fresh')}")
        if contamination.unchecked:
            print(f"  {contamination.unchecked:,} questions have no fresh variant to check.")
    else:
        print("Contamination: not checked. Give --fresh a run on --data generated, or on rewrites.")
    if diagnosis.rotation:
        show_rotation(diagnosis.rotation)
    else:
        print("Position bias: not checked. Run the model with --rotate.")
    if gap := diagnosis.language:
        print(f"Language, on {_format_pair_scores(gap, 'in English', 'in Chinese')}")
        print(f"  {describe_gap(gap, 'English', 'Chinese')}")
    else:
        print("Language: not checked. No question is scored in both languages.")


def _format_pair_scores(gap: Gap, first: str, second: str) -> str:
    return f"{gap.pairs:,} pairs: {gap.first:.1f} {first}, {gap.second:.1f} {second}."


def _show_errors(losses: list[CategoryErrors], *, has_partial_credit: bool) -> None:
    if not losses:
        print("No area to rank: nothing was missed, or the questions have no categories.")
        return
    rows = [
        [
            loss.area,
            f"{loss.score.mean_score if has_partial_credit else loss.score.accuracy:.2f}",
            f"{loss.points:.2f}",
            "{:.2f} to {:.2f}".format(*loss.interval),
            "\n".join(
                f"{clip_text(t, 60)} ({n:,})" for t, n in islice(loss.missed.items(), _MAX_TOPICS)
            ),
        ]
        for loss in losses[:_MAX_ERROR_ROWS]
    ]
    headers = ["Area", "Score", "Points lost", "95% interval", "Missed most"]
    print_table(headers, [rows], numeric={1, 2, 3})
    if len(losses) > _MAX_ERROR_ROWS:
        print(f"These are the first {_MAX_ERROR_ROWS} of {len(losses):,}. --json lists them all.")
