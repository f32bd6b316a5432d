"""The scorers that every task has unless it names its own."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cseval.core.messages import Message
from cseval.core.question import Question
from cseval.core.reply import Ending, Reply, Verdict
from cseval.scorers.rule_based import score_completion
from cseval.utils.asyncio_bridge import run_in_thread

if TYPE_CHECKING:
    from cseval.environments.episode import Episode

# A shorter reply is scored in less time than it takes to hand it to a thread.
_MAX_INLINE_CHARACTERS = 2_000
_ENDINGS: dict[str, Ending] = {"too_long": "context", "refused": "refused", "length": "budget"}


def score_response(question: Question, text: str) -> Verdict:
    """Score a reply's text as `cseval run` would, with no model and no file."""
    return score_completion(question, Reply(text=text))


async def score_by_rules(question: Question, reply: Reply, _: Sequence[Message]) -> Verdict:
    if question.checker in (None, "value") and len(reply.text) <= _MAX_INLINE_CHARACTERS:
        return score_completion(question, reply)
    return await run_in_thread("scorers", score_completion, question, reply)


async def score_episode(
    question: Question, reply: Reply, transcript: Sequence[Message]
) -> Verdict | None:
    if question.environment is None:
        return None
    return await run_in_thread("scorers", _replay_episode, question, reply, transcript)


def _replay_episode(question: Question, reply: Reply, transcript: Sequence[Message]) -> Verdict:
    from cseval.environments.catalog import restore_episode

    episode = restore_episode(question, transcript)
    with closing(episode.environment):
        return score_open_episode(episode, question, reply, transcript)


def score_open_episode(
    episode: Episode, question: Question, reply: Reply, _: Sequence[Message]
) -> Verdict:
    """With `episode` bound, a scorer that does not generate the environment again."""
    return apply_target(question, episode.create_verdict(_ENDINGS.get(reply.finish, "abandoned")))


def apply_target(question: Question, verdict: Verdict) -> Verdict:
    """In a user's own incident, the submission is an answer that the question's key decides."""
    if question.type == "agent" or not verdict.episode:
        return verdict
    report = replace(verdict.episode, ground_truth=question.answer)
    if report.ending == "submitted":
        verdict = score_response(question, report.submission)
    return replace(verdict, episode=report, span=None)
