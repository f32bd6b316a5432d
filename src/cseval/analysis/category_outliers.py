"""The categories whose scores differ significantly from the rest of a run."""

from math import hypot, sqrt

from cseval.metrics.distributions import compute_margin_p_value
from cseval.metrics.paired_tests import SIGNIFICANCE_LEVEL
from cseval.metrics.types import Scores


def find_outlier_categories(scores: Scores) -> tuple[list[str], list[str]]:
    """The strongest categories, highest first, and the weakest, lowest first.

    Each is tested against the mean of the others, with Bonferroni's correction. The standard
    errors are recovered from the intervals, on the sides that face each other (the MOVER method).
    """
    categories = {name: scores.to_primary(score) for name, score in scores.categories.items()}
    rows = sorted(
        (score.accuracy, *score.interval, score.keyed, name)
        for name, score in categories.items()
        if score.accuracy is not None and score.interval
    )
    if len(rows) < 2:
        return [], []
    count = sum(keyed for *_, keyed, _ in rows)
    total = sum(keyed * value for value, _, _, keyed, _ in rows)
    squares_below = sum((keyed * (value - low)) ** 2 for value, low, _, keyed, _ in rows)
    squares_above = sum((keyed * (high - value)) ** 2 for value, _, high, keyed, _ in rows)
    strongest: list[str] = []
    weakest: list[str] = []
    for value, low, high, keyed, name in rows:
        difference = value - (total - keyed * value) / (count - keyed)
        if difference > 0:
            own_margin, other_squares = value - low, squares_above - (keyed * (high - value)) ** 2
        else:
            own_margin, other_squares = high - value, squares_below - (keyed * (value - low)) ** 2
        margin = hypot(own_margin, sqrt(max(0, other_squares)) / (count - keyed))
        if compute_margin_p_value(difference, margin) * len(rows) < SIGNIFICANCE_LEVEL:
            (strongest if difference > 0 else weakest).append(name)
    return strongest[::-1], weakest
