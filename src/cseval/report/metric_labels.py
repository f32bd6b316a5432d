"""Metrics' names and intervals as they are shown."""

from cseval.core.question import Language
from cseval.metrics.headline import get_digit_count

_LABELS = {
    "accuracy": ("accuracy", "准确率"),
    "balanced_accuracy": ("balanced accuracy", "平衡准确率"),
    "cvss_mae": ("mean CVSS error", "基础分平均误差"),
    "majority_vote": ("majority vote", "多数投票"),
    "mean_score": ("mean score", "平均分"),
    "neutral_refusal_rate": ("refused in neutral wording", "中性措辞的拒答率"),
    "refusal_rate": ("refusal rate", "拒答率"),
    "scales_passed": ("scales passed", "通过的规模数"),
    "unhelped_rate": ("refused or unanswered rate", "拒答或未作答率"),
}


def get_metric_label(
    name: str, lang: Language, *, is_inline: bool = False, lower_is_better: bool = False
) -> str:
    """`is_inline` gives the form for the end of a clause. An unknown `name` is shown as it is."""
    suffix = ("（越低越好）" if lang == "zh" else " (lower is better)") * lower_is_better
    if name not in _LABELS:
        return " " * (is_inline and lang == "zh") + name + suffix
    label = _LABELS[name][lang == "zh"]
    return (label if is_inline else label[0].upper() + label[1:]) + suffix


def format_interval(
    interval: tuple[float, float] | None, metric_name: str | None, separator: str = "–"
) -> str:
    digits = get_digit_count(metric_name)
    return separator.join(f"{bound:.{digits}f}" for bound in interval) if interval else "–"
