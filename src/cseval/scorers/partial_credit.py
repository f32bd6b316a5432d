"""How close a wrong answer is: a CVSS score's error, a set's overlap, a text's ROUGE-L."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from cseval.core.identifiers import find_identifiers
from cseval.core.messages import Message
from cseval.core.question import Question, Target
from cseval.core.reply import Reply, Verdict
from cseval.scorers.bundled import score_by_rules
from cseval.scorers.protocol import AsyncScorer

# AthenaBench divides a score's error by the range of its keys' scores.
CVSS_ERROR_SCALE = 7.7
MAX_CVSS_SCORE = 10
# Only a correct answer scores 1, though another vector can have the same base score.
_MAX_PARTIAL_SCORE = 1 - 1e-6
_BASE_METRICS = ("AV", "AC", "PR", "UI", "S", "C", "I", "A")
_TOKEN = re.compile("[a-z0-9]+")
_MAX_ROUGE_CHARACTERS = 20_000

# From an answer and the key to a number from 0 to 1.
type Similarity = Callable[[Target, Target], float]


def create_partial_credit_scorer(compute_similarity: Similarity) -> AsyncScorer:
    """The usual rules read the answer and decide whether it is correct."""

    async def score_reply(question: Question, reply: Reply, messages: Sequence[Message]) -> Verdict:
        verdict = await score_by_rules(question, reply, messages)
        return apply_partial_credit(compute_similarity, question, verdict)

    return score_reply


def apply_partial_credit(
    compute_similarity: Similarity, question: Question, verdict: Verdict
) -> Verdict:
    if verdict.status == "correct" or verdict.extracted is None or question.answer is None:
        return verdict
    similarity = compute_similarity(verdict.extracted, question.answer)
    # A reference text has no judge here, so the similarity decides.
    if verdict.status == "unjudged" and similarity == 1:
        return replace(verdict, status="correct", score=1)
    return replace(verdict, status="wrong", score=min(similarity, _MAX_PARTIAL_SCORE))


def parse_cvss_score(answer: Target | None) -> float | None:
    """A number from 0 to 10, or the version 3.1 base score of exactly one valid vector."""
    if isinstance(answer, dict):
        return _compute_base_score(str(answer.get("cvss_vector")))
    if match := re.fullmatch(r"(\d\d?(?:\.\d+)?)(?: ?/ ?10(?:\.0)?)?(?: \(\D*\))?", str(answer)):
        return float(match[1]) if float(match[1]) <= MAX_CVSS_SCORE else None
    return None


# A ranking reads each vector again for every pair of runs.
@lru_cache(maxsize=4096)
def _compute_base_score(text: str) -> float | None:
    from cvss import CVSS3, CVSSError

    with suppress(CVSSError, KeyError, ValueError):
        (vector,) = find_identifiers("cvss_vector", text)
        values = dict(metric.split(":") for metric in vector.value.split("/"))
        base = "/".join(f"{name}:{values[name]}" for name in _BASE_METRICS)
        return float(CVSS3(f"CVSS:3.1/{base}").base_score)
    return None


def compute_cvss_similarity(answer: Target, target: Target) -> float:
    actual, expected = parse_cvss_score(answer), parse_cvss_score(target)
    if actual is None or expected is None:
        return 0
    return max(0, 1 - abs(actual - expected) / CVSS_ERROR_SCALE)


def count_f1_terms(answer: Target | None, target: Target | None) -> tuple[int, int]:
    """The numerator and denominator of the F1 of two sets of ids. Sub-techniques are parents."""
    actual, expected = _collect_identifiers(answer), _collect_identifiers(target)
    return 2 * len(actual & expected), len(actual) + len(expected)


def compute_f1(answer: Target, target: Target) -> float:
    numerator, denominator = count_f1_terms(answer, target)
    return numerator / (denominator or 1)


def compute_rouge_l(answer: Target, target: Target) -> float:
    """The F-measure of the longest common subsequence of lower-case words, with no stemming."""
    actual, expected = (
        _TOKEN.findall(str(text)[:_MAX_ROUGE_CHARACTERS].lower()) for text in (answer, target)
    )
    # The bit-parallel algorithm: bit i of `row` is 0 where word i lengthens the subsequence.
    masks: dict[str, int] = {}
    for index, word in enumerate(expected):
        masks[word] = masks.get(word, 0) | 1 << index
    row = all_bits = (1 << len(expected)) - 1
    for word in actual:
        matches = row & masks.get(word, 0)
        row = ((row + matches) | (row - matches)) & all_bits
    return 2 * (len(expected) - row.bit_count()) / (len(actual) + len(expected) or 1)


def _collect_identifiers(fields: Target | None) -> set[str]:
    return {
        identifier.value.partition(".")[0]
        for field, value in (fields.items() if isinstance(fields, dict) else ())
        for identifier in find_identifiers(field, str(value))
    }
