"""Solve and score the open attempts of a run, and store each event as it arrives."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cseval.core.progress import Observer, Tally
from cseval.core.question import Question
from cseval.core.reply import SPEND_LIMIT_DETAIL, Reply, Result, Verdict
from cseval.core.transcript import Event, Transcript
from cseval.engine.attempt_order import order_attempts
from cseval.engine.plan import Plan
from cseval.inference.client import ModelClient, current_epoch, open_client
from cseval.inference.cost_meter import CostMeter
from cseval.scorers.bundled import score_open_episode
from cseval.scorers.protocol import ScorerChain
from cseval.solvers.single_turn import solve_single_turn
from cseval.store.schema import NOT_ASKED, NOT_SCORED
from cseval.store.writer import RunWriter
from cseval.tasks.task import DEFAULT_SCORERS

if TYPE_CHECKING:
    from cseval.environments.episode import Episode

# Each running episode holds its environment in memory. The limit halves with each scale above 2.
_MAX_ACTIVE_EPISODES = 256
_MIN_ACTIVE_EPISODES = 16
_LOCATION_CHECK_SECONDS = 1


class SampleRunner:
    def __init__(
        self,
        plan: Plan,
        writer: RunWriter,
        scorers: ScorerChain,
        results: list[Result],
        observer: Observer,
    ) -> None:
        self._plan, self._writer, self._scorers = plan, writer, scorers
        # By attempt id, without text.
        self._results = results
        self._observer = observer
        self._progress = Tally("asking", 0)
        self._scoring_tasks: set[asyncio.Task[None]] = set()
        self._is_flush_scheduled = False
        self._next_location_check = 0.0
        # Of the finished episodes of the current scale.
        self._highest_cost = 0.0
        # From a flush or a scorer, neither of which runs in an attempt's own task.
        self._background_error: BaseException | None = None
        # Attempts whose finished reply has reasoning and nothing else.
        self.reasoning_only_ids: list[int] = []
        self.finished_reply_count = 0

    async def run_attempts(self, meter: CostMeter | None, *, has_spend_limit: bool) -> None:
        assert self._plan.evaluated_model
        spec, model = self._plan.evaluated_model
        if not (attempt_ids := self._list_open_attempts()):
            return
        async with open_client(
            model,
            spec,
            on_retry=lambda: self._progress.count_retry(),
            on_notice=self._observer.notice,
            meter=meter,
        ) as client:
            try:
                while attempt_ids:
                    await self._run_round(client, attempt_ids, meter, has_spend_limit)
                    attempt_ids = self._add_next_scale()
            finally:
                for task in self._scoring_tasks:
                    task.cancel()

    def save_result(self, attempt_id: int, result: Result) -> None:
        self._results[attempt_id] = self._writer.save_result(attempt_id, result)
        self._schedule_flush()
        self._raise_background_error()

    def _list_open_attempts(self) -> list[int]:
        open_ids = [i for i, result in enumerate(self._results) if result.reply.finish == "failed"]
        return open_ids + self._add_next_scale()

    def _has_failed_before(self, attempt_id: int) -> bool:
        detail = self._results[attempt_id].reply.detail
        return detail not in (NOT_ASKED.detail, SPEND_LIMIT_DETAIL)

    def _add_next_scale(self) -> list[int]:
        if self._plan.metadata.settings.get("scale") != "auto":
            return []
        from cseval.engine.auto_scale import create_next_attempts

        first_id = len(self._results)
        for attempt_id, result in enumerate(create_next_attempts(self._results), first_id):
            self._results.append(self._writer.save_attempt(attempt_id, result, with_text=False))
        self._plan.metadata.attempt_count = len(self._results)
        self._writer.save_metadata(self._plan.metadata)
        return list(range(first_id, len(self._results)))

    async def _run_round(
        self,
        client: ModelClient,
        attempt_ids: Sequence[int],
        meter: CostMeter | None,
        has_spend_limit: bool,
    ) -> None:
        self._progress = Tally("asking", len(self._results))
        for result in self._results:
            if result.reply.finish != "failed":
                self._progress.count_result(result)
        self._observer.stage(self._progress)
        specs = (self._results[attempt_id].question.environment for attempt_id in attempt_ids)
        scale = max((spec.scale for spec in specs if spec), default=0)
        max_active = max(_MIN_ACTIVE_EPISODES, _MAX_ACTIVE_EPISODES >> max(0, scale - 2))
        if has_spend_limit:
            attempt_ids = order_attempts(attempt_ids, self._results)
        # Attempts that failed before go last, so that they can't block the untried ones.
        attempt_ids = sorted(attempt_ids, key=self._has_failed_before)
        solve = partial(self._solve_attempt, client)
        if scale and meter and has_spend_limit:
            self._highest_cost = 0
            solve = partial(self._solve_within_limit, client, meter, scale)
        await client.process_items(attempt_ids, solve, max_active=max_active if scale else None)
        await asyncio.gather(*self._scoring_tasks)
        self._raise_background_error()

    async def _solve_within_limit(
        self, client: ModelClient, meter: CostMeter, scale: int, attempt_id: int
    ) -> None:
        """Without this, the money would go on many episodes, of which none is finished."""
        async with meter.reserve_episode(scale, lambda: self._highest_cost):
            await self._solve_attempt(client, attempt_id)
            if (reply := self._results[attempt_id].reply).finish != "failed":
                self._highest_cost = max(self._highest_cost, reply.cost or 0)

    async def _solve_attempt(self, client: ModelClient, attempt_id: int) -> None:
        self._raise_background_error()
        pending = self._results[attempt_id]
        current_epoch.set(pending.epoch)
        has_events = self._writer.count_events(attempt_id)
        stored = self._writer.read_events(attempt_id) if has_events else ()
        events = [event for kind, event in stored if kind != "output"]
        transcript = Transcript(events, partial(self._save_event, attempt_id))
        reply, verdict = await self._run_solver(pending.question, client, transcript)
        last = transcript.replies[-1] if transcript.replies else None
        is_stored = last is reply or (last and last.to_message() == reply.to_message())
        if reply.finish != "failed" and not is_stored:
            self._writer.append_event(attempt_id, reply, is_output=True)
        if reply.finish == "stop" and not pending.question.environment:
            self.finished_reply_count += 1
            if reply.reasoning and not reply.text.strip():
                self.reasoning_only_ids.append(attempt_id)
        result = replace(pending, reply=reply, verdict=NOT_SCORED)
        # Scoring has a task of its own, so that a slow scorer does not hold back new requests.
        task = asyncio.create_task(
            self._score_attempt(attempt_id, result, transcript, verdict), eager_start=True
        )
        if not task.done():
            self._scoring_tasks.add(task)
            task.add_done_callback(self._scoring_tasks.discard)
            self.save_result(attempt_id, result)

    async def _run_solver(
        self, question: Question, client: ModelClient, transcript: Transcript
    ) -> tuple[Reply, Verdict | None]:
        """The reply, and its verdict if that is already known."""
        if solver := self._plan.task.solver:
            return await solver(question, client, transcript), None
        if question.environment:
            return await self._run_episode(question, client, transcript)
        sampler = self._plan.few_shot
        examples = sampler.create_messages(question) if sampler else ()
        return await solve_single_turn(question, client, transcript, examples), None

    async def _run_episode(
        self, question: Question, client: ModelClient, transcript: Transcript
    ) -> tuple[Reply, Verdict | None]:
        """The default scorer runs before the environment is closed, to save generating it again."""
        from cseval.solvers.tool_loop import solve_episode

        verdict = None

        async def score_episode(episode: Episode, reply: Reply) -> None:
            nonlocal verdict
            # A plug-in's episode is replayed, which verifies that it is deterministic.
            if episode.is_bundled and tuple(self._plan.task.scorers) == DEFAULT_SCORERS:
                scorers = ScorerChain([partial(score_open_episode, episode)])
                verdict = await scorers.score_reply(question, reply, transcript.messages)

        protocol = self._plan.metadata.settings.get("tool_protocol", "auto")
        reply = await solve_episode(question, client, transcript, protocol, score_episode)
        return reply, verdict

    async def _score_attempt(
        self, attempt_id: int, result: Result, transcript: Transcript, verdict: Verdict | None
    ) -> None:
        try:
            result.verdict = verdict or await self._scorers.score_reply(
                result.question, result.reply, transcript.messages
            )
            self.save_result(attempt_id, result)
            self._progress.count_result(result)
        except Exception as error:
            self._background_error = self._background_error or error

    def _save_event(self, attempt_id: int, event: Event) -> None:
        self._writer.append_event(attempt_id, event)
        self._schedule_flush()
        # A reply is buffered first in any case, since it has been paid for.
        if not isinstance(event, Reply) and event.role == "tool":
            self._raise_background_error()

    def _schedule_flush(self) -> None:
        """One commit serves all the replies that arrive in one iteration of the event loop."""
        if not self._is_flush_scheduled:
            self._is_flush_scheduled = True
            asyncio.get_running_loop().call_soon(self._flush_writer)

    def _flush_writer(self) -> None:
        self._is_flush_scheduled = False
        try:
            self._writer.flush()
            if (now := time.monotonic()) > self._next_location_check:
                self._next_location_check = now + _LOCATION_CHECK_SECONDS
                self._writer.check_location()
        except Exception as error:
            self._background_error = self._background_error or error

    def _raise_background_error(self) -> None:
        if self._background_error:
            raise self._background_error
