"""The contract that every scorer meets."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from cseval.core.messages import Message
from cseval.core.question import Question
from cseval.core.reply import Reply, Verdict
from cseval.errors import CsevalError, InputError
from cseval.utils.asyncio_bridge import run_in_thread
from cseval.utils.plugins import load_plugin
from cseval.utils.validation import describe_exception, validate_struct

# None passes the reply on to the task's next scorer.
AsyncScorer = Callable[[Question, Reply, Sequence[Message]], Awaitable[Verdict | None]]
# A synchronous scorer runs in a thread, so that it does not delay requests.
Scorer = AsyncScorer | Callable[[Question, Reply, Sequence[Message]], Verdict | None]


class ScorerChain:
    """A task's scorers, in order. The first verdict counts."""

    def __init__(self, scorers: Sequence[str | Scorer]) -> None:
        loaded: list[Any] = [
            load_plugin("scorers", scorer, Callable) if isinstance(scorer, str) else scorer
            for scorer in scorers
        ]
        self._scorers: list[AsyncScorer] = [
            scorer
            if inspect.iscoroutinefunction(scorer)
            else partial(run_in_thread, "scorers", scorer)
            for scorer in loaded
        ]
        self._is_bundled = all(
            getattr(scorer, "__module__", None) == "cseval.scorers.bundled" for scorer in loaded
        )

    async def score_reply(
        self, question: Question, reply: Reply, transcript: Sequence[Message]
    ) -> Verdict:
        if reply.finish == "failed":
            return Verdict("failed", reason=reply.detail)
        for scorer in self._scorers:
            try:
                verdict = await scorer(question, reply, transcript)
            except CsevalError:
                raise
            except (Exception, SystemExit) as error:
                # The reply is stored, so the same command scores it once the scorer is repaired.
                return Verdict("unjudged", reason=f"the scorer raised {describe_exception(error)}")
            if verdict is not None:
                # An episode's report comes from its environment, which may be a plug-in.
                is_trusted = self._is_bundled and not verdict.episode
                return verdict if is_trusted else _validate_verdict(verdict)
        return Verdict("unjudged", reason="no scorer of the task returned a verdict")


def _validate_verdict(verdict: Verdict) -> Verdict:
    """An invalid verdict leaves the reply unjudged, like an exception in its scorer."""
    try:
        validate_struct(verdict, Verdict, "the scorer's return value")
    except InputError as error:
        return Verdict("unjudged", reason=str(error).removesuffix("."))
    if verdict.status == "failed":
        return Verdict("unjudged", reason=verdict.reason or "the scorer returned the status failed")
    if not 0 <= verdict.score <= 1:
        return Verdict("unjudged", reason=f"Verdict.score must be from 0 to 1, not {verdict.score}")
    return verdict
