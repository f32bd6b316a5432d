"""Scores for a set in which every question assigns one of the same classes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import hypot
from statistics import fmean

from cseval.core.class_labels import SPELLINGS, canonicalize_label, rank_label
from cseval.core.identifiers import IDENTIFIER_FIELDS
from cseval.core.question import Question, Target
from cseval.core.reply import Result
from cseval.metrics.accuracy import estimate_ratio
from cseval.metrics.confidence_intervals import to_percent
from cseval.metrics.types import Classification, ClassScore, MetricValue

# The columns of the confusion matrix that are not classes.
NO_ANSWER, OTHER_ANSWER = "(no answer)", "(other)"
_MAX_CLASSES = 1_000
_IMBALANCE_PERCENT = 70


def compute_classification(results: Sequence[Result]) -> Classification | None:
    """None unless the keyed questions share their options, or their keys are labels or ids."""
    keyed = [result for result in results if result.question.is_keyed]
    if not (labels := _list_classes(list({r.question.id: r.question for r in keyed}.values()))):
        return None
    by_class: dict[str, list[Result]] = {label: [] for label in labels.values()}
    by_prediction = defaultdict(list)
    confusion: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for result in keyed:
        question, verdict = result.question, result.verdict
        actual = predicted = labels[get_key_class(question)]
        if verdict.status == "wrong":
            predicted = labels.get(
                canonicalize_label(_format_label(question, verdict.extracted)), ""
            )
            predicted = OTHER_ANSWER if predicted in ("", actual) else predicted
        elif verdict.status != "correct":
            predicted = NO_ANSWER
        by_class[actual].append(result)
        by_prediction[predicted].append(result)
        confusion[actual][predicted] += 1
    epoch_counts = Counter(result.question.id for result in keyed)
    classes = {
        label: ClassScore(
            questions=len({result.question.id for result in group}),
            recall=estimate_ratio(group, count_correct),
            precision=_estimate_precision(by_prediction[label], epoch_counts),
        )
        for label, group in by_class.items()
    }
    weights = {label: sum(result.weight for result in group) for label, group in by_class.items()}
    majority = max(weights, key=weights.__getitem__)
    return Classification(
        balanced_accuracy=_estimate_balanced_accuracy(by_class.values(), classes.values()),
        majority_class=majority,
        majority_baseline=to_percent(weights[majority] / sum(weights.values())),
        classes=classes,
        confusion={label: dict(confusion[label]) for label in by_class if label in confusion},
    )


def _estimate_balanced_accuracy(
    groups: Iterable[list[Result]], scores: Iterable[ClassScore]
) -> MetricValue:
    """The mean recall. Its interval combines those of the recalls, by Zou and Donner's MOVER."""
    mean = 100 * fmean(
        fmean([r.verdict.status == "correct" for r in group], [r.weight for r in group])
        for group in groups
        if group
    )
    recalls = [score.recall for score in scores if score.recall]
    below, above = (
        hypot(*(r.interval[side] - r.value for r in recalls if r.interval)) / len(recalls)
        for side in (0, 1)
    )
    low, high = max(0, mean - below), min(100, mean + above)
    return MetricValue(round(mean, 2), (round(low, 2), round(high, 2)))


def is_imbalanced(classification: Classification) -> bool:
    """Whether a constant answer has so high an accuracy that it could outrank a useful model."""
    class_count = sum(bool(score.questions) for score in classification.classes.values())
    return class_count > 1 and classification.majority_baseline >= _IMBALANCE_PERCENT


def compute_majority_baselines(results: Sequence[Result], field: str) -> dict[str, float]:
    """For each value of `field`, the accuracy of always giving the whole set's commonest key."""
    totals: defaultdict[str, float] = defaultdict(float)
    by_class: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for result in results:
        if result.question.is_keyed:
            value = getattr(result.question, field)
            totals[value] += result.weight
            by_class[get_key_class(result.question)][value] += result.weight
    majority = max(by_class.values(), key=lambda weights: sum(weights.values()))
    return {value: to_percent(majority[value] / total) for value, total in totals.items()}


def get_key_class(question: Question) -> str:
    return canonicalize_label(_format_label(question, question.answer))


def count_correct(result: Result) -> tuple[float, float]:
    return result.verdict.status == "correct", 1


def _estimate_precision(predicted: list[Result], epoch_counts: Counter[str]) -> MetricValue | None:
    """A question weighs as much as the proportion of its epochs that gave this class."""
    counts = Counter(result.question.id for result in predicted)

    def compute_terms(result: Result) -> tuple[float, float]:
        proportion = counts[result.question.id] / epoch_counts[result.question.id]
        return proportion * (result.verdict.status == "correct"), proportion

    return estimate_ratio(predicted, compute_terms)


def _list_classes(questions: list[Question]) -> dict[str, str]:
    """Each class as it is shown, by its canonical form. Empty if this is no classification."""
    if len(questions) < 2 or any(question.environment for question in questions):
        return {}
    first = questions[0]
    kind = (first.type, first.checker, first.fields, sorted(first.options))
    if any((q.type, q.checker, q.fields, sorted(q.options)) != kind for q in questions):
        return {}
    keys = [_format_label(question, question.answer) for question in questions]
    labels = {canonicalize_label(text): text for text in (*reversed(keys), *first.options)}
    if first.type == "true_false":
        return {"true": "True", "false": "False"}
    if first.type == "single":
        has_classes = len(set(keys)) > 1 or labels.keys() <= SPELLINGS.keys()
        is_classification = has_classes and len(labels) == len(first.options)
    elif first.checker == "value":
        is_classification = 1 < len(labels) <= min(len(questions) // 2, _MAX_CLASSES)
    else:
        is_identifier = len(first.fields) == 1 and first.fields[0] in IDENTIFIER_FIELDS
        is_classification = is_identifier and 1 < len(labels) <= _MAX_CLASSES
    return {key: labels[key] for key in sorted(labels, key=rank_label) if is_classification}


def _format_label(question: Question, answer: Target | None) -> str:
    if isinstance(answer, dict):
        values = ([v] if isinstance(v, str) else v for v in answer.values())
        return ", ".join(sorted(item.upper() for items in values for item in items))
    options = dict(zip(question.letters, question.options, strict=True))
    return options.get(str(answer), str(answer))
