"""One result for each question, so that its epochs count as one observation."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from cseval.core.reply import INCOMPLETE_STATUSES, Result, Verdict


class AveragedResult(Result):
    """The verdict has the mean score, and the status of the worst epoch."""

    success_rate: float = 0.0


def get_success_rate(result: Result) -> float:
    if isinstance(result, AveragedResult):
        return result.success_rate
    return result.verdict.status == "correct"


def group_by_question(results: Sequence[Result]) -> list[list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.question.id].append(result)
    return list(groups.values())


def average_epochs(results: Sequence[Result]) -> Sequence[Result]:
    """`results` itself, unless it has several epochs."""
    if not any(result.epoch for result in results):
        return results
    return [_average_results(group) for group in group_by_question(results)]


def _average_results(group: list[Result]) -> AveragedResult:
    worst = max(
        group,
        key=lambda r: (r.verdict.status in INCOMPLETE_STATUSES, r.verdict.status != "correct"),
    )
    mean_score = fmean(result.verdict.score for result in group)
    return AveragedResult(
        worst.question,
        worst.reply,
        Verdict(worst.verdict.status, score=mean_score, episode=worst.verdict.episode),
        weight=worst.weight,
        success_rate=fmean(map(get_success_rate, group)),
    )
