"""Let the model call an environment's tools until it submits or runs out of budget."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from itertools import takewhile
from typing import Literal

from msgspec.structs import replace

from cseval.core.messages import Message
from cseval.core.question import Question
from cseval.core.reply import Reply
from cseval.core.transcript import Transcript, pair_tool_calls
from cseval.environments.catalog import restore_episode
from cseval.environments.episode import Episode
from cseval.errors import CsevalError
from cseval.inference.client import GenerateConfig, ModelClient
from cseval.inference.pricing import Usage
from cseval.providers.protocol import ToolsUnsupportedError
from cseval.scorers.extraction.normalization import mask_reasoning
from cseval.solvers.text_protocol import describe_protocol, parse_tool_calls, render_messages
from cseval.utils.asyncio_bridge import run_in_thread
from cseval.utils.validation import describe_exception

# "auto" offers native tools, and turns to text if the model rejects or ignores them.
ToolProtocol = Literal["auto", "text"]

_MAX_TURNS_WITHOUT_CALL = 3
_REMINDERS = {
    "en": "That reply called no tool. Call a tool to continue, or `submit` to finish.",
    "zh": "这条回复没有调用任何工具。请调用工具继续，或调用 `submit` 结束任务。",
}


async def solve_episode(
    question: Question,
    client: ModelClient,
    transcript: Transcript,
    protocol: ToolProtocol = "auto",
    on_finish: Callable[[Episode, Reply], Awaitable[None]] | None = None,
) -> Reply:
    episode = await run_in_thread("tools", restore_episode, question, transcript.messages)
    with closing(episode.environment):
        last_reply = await _ToolLoop(question, client, transcript, episode, protocol).run()
        if on_finish:
            await on_finish(episode, last_reply)
    replies = transcript.replies
    totals = {name: sum(getattr(reply, name) for reply in replies) for name in Usage._fields}
    costs = [reply.cost for reply in replies if reply.cost is not None]
    return replace(
        last_reply,
        **totals,
        cost=sum(costs) if costs else None,
        seconds=round(sum(reply.seconds for reply in replies), 3),
    )


class _ToolLoop:
    """Every decision follows from the transcript, so a resumed episode continues where it was."""

    def __init__(
        self,
        question: Question,
        client: ModelClient,
        transcript: Transcript,
        episode: Episode,
        protocol: ToolProtocol,
    ) -> None:
        self._question, self._client = question, client
        self._transcript, self._episode = transcript, episode
        self._tools = [tool.spec for tool in episode.environment.tools]
        self._uses_native_tools = protocol == "auto"

    async def run(self) -> Reply:
        """Returns the last reply, or a failed one."""
        transcript = self._transcript
        if not transcript.messages:
            transcript.append(Message("user", self._episode.prompt))
        while True:
            if failure := await self._execute_pending_calls():
                return failure
            if self._has_ended():
                return transcript.replies[-1]
            if transcript.messages[-1].role == "assistant":
                transcript.append(Message("user", _REMINDERS[self._question.language]))
                # Some servers drop the tools without an error.
                if not any(reply.tool_calls for reply in transcript.replies):
                    self._describe_text_protocol()
            reply = await self._generate_reply()
            if reply.finish == "failed":
                return reply
            if not reply.tool_calls:
                reply.tool_calls = parse_tool_calls(mask_reasoning(reply.text))
            transcript.append(reply)

    async def _execute_pending_calls(self) -> Reply | None:
        """A failed reply if a tool crashed. Its call stays pending, and other episodes go on."""
        for call, result in list(pair_tool_calls(self._transcript.messages)):
            if result is None and not self._episode.finished:
                try:
                    message = await run_in_thread("tool_calls", self._episode.call_tool, call)
                except CsevalError:
                    raise
                except Exception as error:
                    detail = f"the tool {call.name} raised {describe_exception(error)}"
                    return Reply(finish="failed", detail=detail)
                self._transcript.append(message)
        return None

    def _has_ended(self) -> bool:
        idle_replies = [*takewhile(lambda r: not r.tool_calls, reversed(self._transcript.replies))]
        return (
            self._episode.finished
            or len(idle_replies) >= _MAX_TURNS_WITHOUT_CALL
            or any(reply.finish in ("too_long", "refused") for reply in idle_replies)
        )

    async def _generate_reply(self) -> Reply:
        config = GenerateConfig(f"{self._question.id}/{len(self._transcript.replies)}")
        if self._uses_native_tools:
            try:
                messages = render_messages(self._transcript.messages)
                return await self._client.generate(messages, self._tools, config)
            except ToolsUnsupportedError:
                self._uses_native_tools = False
        self._describe_text_protocol()
        return await self._client.generate(render_messages(self._transcript.messages), (), config)

    def _describe_text_protocol(self) -> None:
        description = Message("user", describe_protocol(self._tools, self._question.language))
        if description not in self._transcript.messages:
            self._transcript.append(description)
