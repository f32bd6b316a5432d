"""The tables of a classification run."""

from cseval.cli.output.terminal import format_bounds, print_table, print_text
from cseval.metrics.types import Classification, MetricValue

_MAX_CLASS_ROWS = 30
_MAX_MATRIX_COLUMNS = 8
_MAX_CONFUSIONS = 10


def show_classification(classification: Classification) -> None:
    classes, confusion = classification.classes, classification.confusion
    largest = set(sorted(classes, key=lambda label: -classes[label].questions)[:_MAX_CLASS_ROWS])
    rows = [
        [
            label,
            f"{score.questions:,}",
            *_format_metric(score.recall),
            *_format_metric(score.precision),
        ]
        for label, score in classes.items()
        if label in largest
    ]
    headers = ["Class", "Count", "Recall", "95% interval", "Precision", "95% interval"]
    print_table(headers, [rows], numeric=range(1, 6))
    if omitted_count := len(classes) - len(rows):
        print(f"{omitted_count:,} smaller classes are in summary.json.")
    print()
    columns = list(dict.fromkeys([*classes, *(name for row in confusion.values() for name in row)]))
    if len(columns) <= _MAX_MATRIX_COLUMNS:
        headers = ["Key \\ answer", *columns]
        rows = [[key, *(f"{row.get(c, 0):,}" for c in columns)] for key, row in confusion.items()]
        print_table(headers, [rows], numeric=range(1, len(headers)))
    else:
        errors = [(n, key, c) for key, row in confusion.items() for c, n in row.items() if c != key]
        rows = [[key, c, f"{n:,}"] for n, key, c in sorted(errors, reverse=True)[:_MAX_CONFUSIONS]]
        print_table(["Key", "Most often confused with", "Count"], [rows], numeric={2})
    label, baseline = classification.majority_class, classification.majority_baseline
    print()
    print_text(f"Majority baseline: {baseline:.2f}, for always {label}")


def _format_metric(metric: MetricValue | None) -> list[str]:
    if metric is None or metric.interval is None:
        return ["-", "-"]
    return [f"{metric.value:.2f}", format_bounds(metric.interval)]
