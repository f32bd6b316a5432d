"""Compare two runs, or diagnose one."""

from os import PathLike

from msgspec import Struct
from msgspec.structs import replace

from cseval.analysis.category_outliers import find_outlier_categories
from cseval.analysis.comparison import Comparison, compare_results
from cseval.analysis.contamination import Contamination, check_contamination
from cseval.analysis.error_breakdown import CategoryErrors, rank_category_errors
from cseval.analysis.language_gap import compute_language_gap
from cseval.analysis.ranking_metric import compute_overall_gap, select_ranking_metric
from cseval.analysis.samples import are_comparable
from cseval.analysis.set_comparison import SetComparison, combine_comparisons, index_by_data
from cseval.errors import InputError
from cseval.metrics.epochs import EpochScores
from cseval.metrics.headline import HeadlineMetric
from cseval.metrics.paired_tests import Gap, PrimaryMetric
from cseval.metrics.position_bias import Rotation
from cseval.store.run import Run, load_runs
from cseval.store.run_directory import list_run_directories
from cseval.store.settings_diff import describe_confounders, list_changed_settings
from cseval.utils.files import expand_user_path


class Diagnosis(Struct, kw_only=True):
    metric: PrimaryMetric
    # The number of worked examples before each question.
    few_shot: int
    # With --epochs, each question counts once, with its mean score.
    epochs: EpochScores | None
    losses: list[CategoryErrors]
    # The categories that are significantly above or below the rest of the run.
    strongest: list[str]
    weakest: list[str]
    # Each check is None if the run lacks what it needs.
    contamination: Contamination | None
    rotation: Rotation | None
    # First English, second Chinese.
    language: Gap | None
    complete: bool
    warnings: list[str]


def compare(
    first: Run | str | PathLike[str], second: Run | str | PathLike[str]
) -> Comparison | SetComparison:
    """The second minus the first, on the questions that they share.

    If either is a directory of several runs, they are paired by data set.
    """
    return compare_sides(*load_sides(first, second))


def load_sides(
    first: Run | str | PathLike[str], second: Run | str | PathLike[str]
) -> tuple[list[Run], list[Run]]:
    before, after = (
        [source] if isinstance(source, Run) else list_run_directories(expand_user_path(source))
        for source in (first, second)
    )
    runs = load_runs([*before, *after], with_text=False)
    return runs[: len(before)], runs[len(before) :]


def compare_sides(first: list[Run], second: list[Run]) -> Comparison | SetComparison:
    if len(first) == len(second) == 1:
        return _compare_pair(first[0], second[0])
    before, after = index_by_data(first), index_by_data(second)
    comparisons = {}
    for name in filter(after.__contains__, before):
        try:
            comparisons[name] = _compare_pair(before[name], after[name])
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    if not comparisons:
        raise InputError(
            f"The directories share no data set: the first has {', '.join(before)}, "
            f"and the second {', '.join(after)}."
        )
    only_first, only_second = (
        [n for n in side if n not in comparisons] for side in (before, after)
    )
    return combine_comparisons(comparisons, only_first, only_second)


def _compare_pair(first: Run, second: Run) -> Comparison:
    metric = select_ranking_metric([first.summary, second.summary])
    if metric and not metric.is_paired:
        comparison = _compare_plugin_metric(first, second, metric)
    else:
        comparison = compare_results(first.results, second.results, metric)
    if comparison.complete and not (first.summary.complete and second.summary.complete):
        comparison.complete = False
        comparison.warnings.append("A run is incomplete: some of its rotations are unsettled.")
    comparison.warnings += describe_confounders(first.summary, second.summary)
    return comparison


def _compare_plugin_metric(first: Run, second: Run, metric: HeadlineMetric) -> Comparison:
    """Such a metric has no value for a question or a category, so only the overall gap remains."""
    comparison = compare_results(first.results, second.results)
    gap = compute_overall_gap(first, second, metric)
    if not (gap and are_comparable(first, second)):
        comparison.warnings.append(
            f"The runs are compared by accuracy, since {metric.name} can be tested only if it has "
            "an interval, and both runs are complete and have the same questions."
        )
        return comparison
    fields = {"overall": gap, "metric": metric.name, "dropped": gap.dropped}
    return replace(comparison, **fields, categories={}, gained=[], lost=[])


def diagnose(
    run: Run | str | PathLike[str], fresh: Run | str | PathLike[str] | None = None
) -> Diagnosis:
    """Where the points are lost, and three checks on the score.

    `fresh` is the same model's run on new generated questions, or on rewrites.
    """
    runs = load_runs([run] if fresh is None else [run, fresh], with_text=False)
    run, fresh_run = runs[0], runs[-1]
    contamination_result = check_contamination(run.results, fresh_run.results)
    if fresh is not None and contamination_result is None:
        raise InputError(
            f"{fresh_run.folder} has no scored fresh variant of a question in {run.folder}. "
            "Run the model with --data generated and a new --seed, or on rewrites."
        )
    incomplete = dict.fromkeys(r.folder for r in runs if not r.summary.complete)
    warnings = [
        f"{directory} is incomplete. Its failed and unjudged questions are left out."
        for directory in incomplete
    ]
    if changed := list_changed_settings(run.summary.settings, fresh_run.summary.settings):
        warnings.append(
            f"The fresh run differs in its {', '.join(changed)}, which can make a gap by itself."
        )
    strongest, weakest = find_outlier_categories(run.summary)
    return Diagnosis(
        metric="mean_score" if run.summary.environments else "accuracy",
        few_shot=run.summary.settings.get("few_shot", 0),
        epochs=run.summary.epochs,
        losses=rank_category_errors(run.results),
        strongest=strongest,
        weakest=weakest,
        contamination=contamination_result,
        rotation=run.summary.rotation,
        language=compute_language_gap(run.results),
        complete=not incomplete,
        warnings=warnings,
    )
