"""How well a judge's verdicts agree with the user's labels."""

from msgspec import Struct

from cseval.metrics.confidence_intervals import compute_wilson_interval


class Agreement(Struct):
    compared: int
    # A percentage, with its 95% interval.
    agreement: float
    interval: tuple[float, float]
    # Cohen's kappa. None when both sides give the same constant label.
    kappa: float | None
    too_lenient: list[str]
    too_strict: list[str]
    not_judged: list[str]


def compute_agreement(judgments: dict[str, bool], labels: dict[str, bool]) -> Agreement:
    pairs = {name: (judgments[name], label) for name, label in labels.items() if name in judgments}
    observed = sum(judgment == label for judgment, label in pairs.values()) / len(pairs)
    judged_rate, labelled_rate = (
        sum(side) / len(pairs) for side in zip(*pairs.values(), strict=True)
    )
    by_chance = judged_rate * labelled_rate + (1 - judged_rate) * (1 - labelled_rate)
    low, high = compute_wilson_interval(observed, len(pairs))
    return Agreement(
        compared=len(pairs),
        agreement=round(100 * observed, 2),
        interval=(round(100 * low, 2), round(100 * high, 2)),
        kappa=None if by_chance == 1 else round((observed - by_chance) / (1 - by_chance), 3),
        too_lenient=[name for name, pair in pairs.items() if pair == (True, False)],
        too_strict=[name for name, pair in pairs.items() if pair == (False, True)],
        not_judged=[name for name in labels if name not in judgments],
    )
