"""What a model scores with no skill: by a constant answer, by guessing, or by doing nothing."""

from cseval.core.question import Language
from cseval.metrics.accuracy import SLICES
from cseval.metrics.classification import compute_majority_baselines
from cseval.report.run_groups import RunRow

_SUMMARY_FIELDS = {field: name for name, field in SLICES.items()}


def get_overall_baseline(row: RunRow) -> float | None:
    """In the metric that `row` is ranked by."""
    summary = row.run.summary
    if classification := summary.classification:
        class_count = len(classification.confusion)
        return 100 / class_count if row.metric else classification.majority_baseline
    return None if row.metric or summary.refusal else summary.chance


def get_baseline_name(row: RunRow, lang: Language) -> str:
    names = "guessing", "随机猜测"
    if row.run.summary.classification:
        names = "a constant answer", "固定回答"
    elif "agent" in row.run.summary.types:
        names = "an empty submission", "空提交"
    return names[lang == "zh"]


def compute_slice_baselines(row: RunRow, field: str) -> dict[str, float]:
    """An accuracy for each value of `field`."""
    summary = row.run.summary
    if summary.classification:
        return compute_majority_baselines(row.run.results, field)
    if summary.refusal:
        return {}
    return {slug: score.chance for slug, score in getattr(summary, _SUMMARY_FIELDS[field]).items()}
