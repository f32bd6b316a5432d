"""Two runs, question by question."""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from cseval.core.prompt_templates import render_prompt
from cseval.core.question import Language, Question
from cseval.core.reply import INCOMPLETE_STATUSES, Result, Status
from cseval.errors import InputError
from cseval.metrics.accuracy import is_scored
from cseval.metrics.averaging import average_epochs
from cseval.metrics.headline import HeadlineMetric, HeadlineTester
from cseval.metrics.paired_tests import (
    SIGNIFICANCE_LEVEL,
    Gap,
    Pair,
    compute_gap,
    compute_gaps,
    get_primary_score,
)
from cseval.utils.text import summarize_ids

_SIGNIFICANT_TEMPLATES = {
    "en": "{ahead} is ahead of {behind} by {points} points ({range}).",
    "zh": "{ahead} 领先 {behind} {points} 分（{range}）。",
}
_NOT_SIGNIFICANT_TEMPLATES = {
    "en": "{first} and {second} are not significantly different{after}: {second} differs by "
    "{points} points ({range}).",
    "zh": "{after}{first} 与 {second} 无法区分：{second} 相差 {points} 分（{range}）。",
}
_AFTER_CORRECTION = {"en": " after allowing for the number of tests", "zh": "经多重检验校正后，"}
_CORRECTED = {"en": "corrected ", "zh": "校正后 "}
_INTERVAL_TEMPLATES = {"en": "95% interval {} to {}, {}", "zh": "95% 置信区间 {} 至 {}，{}"}


class Comparison(msgspec.Struct, kw_only=True):
    overall: Gap
    # Each of these is corrected for its number of tests.
    categories: dict[str, Gap]
    environments: dict[str, Gap]
    # What the gaps measure: accuracy, mean_score for episodes, or the set's headline metric.
    metric: str
    # Counts of questions. Shared ones have the same prompt and the same key.
    shared: int
    only_first: int
    only_second: int
    # The ids, in the first run, of questions on which the second did better or worse.
    gained: list[str]
    lost: list[str]
    # How the shared questions ended in each run.
    statuses: tuple[dict[Status, int], dict[Status, int]]
    # Whether both runs are complete. Failed and unjudged questions are excluded from the gaps.
    complete: bool
    # Whether the second is significantly behind, overall or in a category.
    dropped: bool
    warnings: list[str]


def compare_results(
    first: Sequence[Result], second: Sequence[Result], metric: HeadlineMetric | None = None
) -> Comparison:
    """Raises InputError if no question is scored in both."""
    tester = HeadlineTester(metric, first, second) if metric else None
    first, second = average_epochs(first), average_epochs(second)
    shared = _pair_results(first, second)
    pairs = _select_scored_pairs(shared, tester, use_second_weights=len(second) < len(first))
    if not shared:
        raise InputError("The runs have no question with the same prompt and key to compare on.")
    if not pairs:
        raise InputError(
            f"Each of the {len(shared):,} questions that the runs share has no key, or is failed "
            "or unjudged in one of them, so there are no scores to compare."
        )
    if tester:
        overall, categories = tester.compute_gap(pairs), tester.compute_category_gaps(pairs)
    else:
        overall, categories = compute_gaps(pairs, attrgetter("category"))
    episodes = [pair for pair in pairs if pair[0].question.environment]
    environments = compute_gaps(episodes, _get_environment_name)[1] if episodes else {}
    compute_improvement = tester.compute_improvement if tester else _subtract_scores
    differences = [(pair[0].question.id, compute_improvement(pair)) for pair in pairs]
    incomplete_counts = [
        sum(r.verdict.status in INCOMPLETE_STATUSES for r in run) for run in (first, second)
    ]
    return Comparison(
        overall=overall,
        categories=categories,
        environments=environments,
        metric=metric.name if metric else "mean_score" if episodes else "accuracy",
        shared=len(shared),
        only_first=len(first) - len(shared),
        only_second=len(second) - len(shared),
        gained=[name for name, difference in differences if difference > 0],
        lost=[name for name, difference in differences if difference < 0],
        statuses=(
            Counter(before.verdict.status for before, _ in shared),
            Counter(after.verdict.status for _, after in shared),
        ),
        complete=not any(incomplete_counts),
        dropped=any(gap.dropped for gap in (overall, *categories.values())),
        warnings=list(_generate_warnings(first, second, shared, incomplete_counts)),
    )


def compute_shared_gap(
    first: Sequence[Result], second: Sequence[Result], metric: HeadlineMetric | None = None
) -> Gap | None:
    """The overall gap alone. None if no question is scored in both."""
    tester = HeadlineTester(metric, first, second) if metric else None
    first, second = average_epochs(first), average_epochs(second)
    shared = _pair_results(first, second)
    pairs = _select_scored_pairs(shared, tester, use_second_weights=len(second) < len(first))
    return (tester.compute_gap if tester else compute_gap)(pairs) if pairs else None


def correct_gap(gap: Gap, test_count: int) -> Gap:
    """Bonferroni's correction, on top of any that `gap` has."""
    adjusted_p = min(1.0, gap.adjusted_p * test_count)
    return replace(gap, adjusted_p=adjusted_p, significant=adjusted_p < SIGNIFICANCE_LEVEL)


def describe_gap(
    gap: Gap, first_name: str, second_name: str, language: Language = "en", digits: int = 1
) -> str:
    """One sentence."""
    # A significant gap is never shown as 0.0.
    digits += gap.significant and min(map(abs, (gap.difference, *gap.interval))) < 0.5 / 10**digits
    p_text = _CORRECTED[language] * (gap.adjusted_p != gap.p_value) + format_p_value(gap.adjusted_p)
    if gap.significant:
        ahead, behind = (first_name, second_name) if gap.dropped else (second_name, first_name)
        bounds = [f"{bound:.{digits}f}" for bound in sorted(map(abs, gap.interval))]
        return _SIGNIFICANT_TEMPLATES[language].format(
            ahead=ahead,
            behind=behind,
            points=f"{abs(gap.difference):.{digits}f}",
            range=_INTERVAL_TEMPLATES[language].format(*bounds, p_text),
        )
    bounds = [f"{bound:+z.{digits}f}" for bound in gap.interval]
    return _NOT_SIGNIFICANT_TEMPLATES[language].format(
        first=first_name,
        second=second_name,
        after=_AFTER_CORRECTION[language] if gap.interval[0] * gap.interval[1] > 0 else "",
        points=f"{gap.difference:+z.{digits}f}",
        range=_INTERVAL_TEMPLATES[language].format(*bounds, p_text),
    )


def format_p_value(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.{3 if p_value < 0.1 else 2}f}"


def _subtract_scores(pair: Pair) -> float:
    return get_primary_score(pair[1]) - get_primary_score(pair[0])


def _select_scored_pairs(
    shared: list[Pair], tester: HeadlineTester | None, *, use_second_weights: bool
) -> list[Pair]:
    """The shared questions are those of the smaller sample, so its weights must apply."""
    pairs = [
        (replace(before, weight=after.weight) if use_second_weights else before, after)
        for before, after in shared
        if is_scored(before) and is_scored(after)
    ]
    return tester.select_pairs(pairs) if tester else pairs


def _pair_results(first: Sequence[Result], second: Sequence[Result]) -> list[Pair]:
    """Matched by id where the content agrees, and the rest by content alone."""
    unpaired = {result.question.id: result for result in second}
    matches: dict[str, Result] = {}
    for question in (result.question for result in first):
        other = unpaired.get(question.id)
        if other and (
            other.question == question
            or _get_content_key(other.question) == _get_content_key(question)
        ):
            matches[question.id] = unpaired.pop(question.id)
    by_content: dict[tuple[str, bytes], list[Result]] = {}
    for result in reversed(unpaired.values()):
        by_content.setdefault(_get_content_key(result.question), []).append(result)
    for question in (result.question for result in first):
        if question.id not in matches and (others := by_content.get(_get_content_key(question))):
            matches[question.id] = others.pop()
    return [(r, matches[r.question.id]) for r in first if r.question.id in matches]


def _get_content_key(question: Question) -> tuple[str, bytes]:
    if question.environment:
        # The content hash identifies a user's incident, wherever its files are.
        identity = (replace(question.environment, path=None), question.language, question.answer)
        return question.question, msgspec.json.encode(identity, order="sorted")
    return render_prompt(question), msgspec.json.encode(question.answer, order="sorted")


def _get_environment_name(question: Question) -> str | None:
    return question.environment.name if question.environment else None


def _generate_warnings(
    first: Sequence[Result],
    second: Sequence[Result],
    shared: list[Pair],
    incomplete_counts: list[int],
) -> Iterator[str]:
    if len(shared) < max(len(first), len(second)):
        yield (
            f"The runs have different questions ({len(first):,} and {len(second):,}), and are "
            f"compared only on the {len(shared):,} that they share."
        )
        ids = {r.question.id for r in second} - {pair[0].question.id for pair in shared}
        if changed := [r.question.id for r in first if r.question.id in ids]:
            yield summarize_ids(
                "Left out, as the id is the same but the prompt or key is not", changed
            )
    if unkeyed := sum(not pair[0].question.is_keyed for pair in shared):
        yield f"Left out, as they have no key: {unkeyed:,} shared questions."
    for name, count in zip(("first", "second"), incomplete_counts, strict=True):
        if count:
            yield (
                f"The {name} run is incomplete. Its {count:,} failed or unjudged questions are "
                "left out on both sides, and could change the result."
            )
