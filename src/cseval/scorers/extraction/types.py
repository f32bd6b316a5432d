"""Types that the extraction modules share."""

from typing import Literal, NamedTuple

from cseval.core.question import Target

CompletionState = Literal["complete", "truncated", "refusing"]

_MAX_CANDIDATES = 400


class ExtractedAnswer(NamedTuple):
    # None when the reply commits to something that is not a possible answer.
    answer: Target | None
    rule: str
    span: tuple[int, int]


def take_head_and_tail[Item](candidates: list[Item]) -> list[Item]:
    """Answers are near the start or the end, so the middle of a looping reply is skipped."""
    half = _MAX_CANDIDATES // 2
    return candidates if len(candidates) <= 2 * half else candidates[:half] + candidates[-half:]
