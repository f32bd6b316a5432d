"""A judge's or an extractor's pass over the results that the task's scorers leave to it."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from cseval.core.messages import Message
from cseval.core.progress import Observer, Tally
from cseval.core.prompt_templates import format_answer
from cseval.core.question import Question
from cseval.core.reply import Reply, Result, Verdict
from cseval.engine.plan import ModelScorerConfig
from cseval.engine.restoring import score_without_graders
from cseval.errors import ModelError
from cseval.inference.client import GenerateConfig, ModelClient, ModelUnavailableError, open_client
from cseval.inference.cost_meter import CostMeter
from cseval.scorers.model_graded import request_verdict
from cseval.scorers.protocol import ScorerChain
from cseval.tasks.task import DEFAULT_SCORERS


class ModelScoringPass:
    """`on_result` gets each changed result, with its index in `results`."""

    def __init__(
        self,
        config: ModelScorerConfig,
        results: Iterable[Result],
        on_result: Callable[[int, Result], None],
        scorers: ScorerChain | None = None,
    ) -> None:
        self._config, self._fingerprint = config, config.fingerprint
        self._on_result = on_result
        # By index, each with the verdict of the task's scorers alone.
        self._pending: dict[int, Result] = {}
        # Those with another model's verdict, which stays until this model has given a reply.
        self._inherited: set[int] = set()
        self._last_error = ""
        self._results, self._scorers = results, scorers or ScorerChain(DEFAULT_SCORERS)
        self._progress = Tally(config.scorer.name, 0)

    async def run(self, observer: Observer, meter: CostMeter | None = None) -> None:
        await self._select_pending()
        if not self._pending:
            return
        self._mark_unjudged(self._pending.keys() - self._inherited)
        _, spec, model = self._config
        async with open_client(
            model, spec, on_retry=self._progress.count_retry, on_notice=observer.notice, meter=meter
        ) as client:
            observer.stage(self._progress)
            try:
                await client.process_items(self._pending, lambda i: self._score_result(client, i))
            except ModelUnavailableError as error:
                if not self._inherited:
                    raise
                self._last_error = str(error)
        if self._inherited:
            raise ModelError(
                f"The new {self._config.scorer.name} gave no reply, so the earlier one's verdicts "
                f"are kept. {self._last_error}"
            )

    async def _select_pending(self) -> None:
        for index, result in enumerate(self._results):
            if (earlier_scorer := result.verdict.grader) == self._fingerprint:
                continue
            if earlier_scorer:
                verdict = await score_without_graders(result.question, result, self._scorers)
                result = replace(result, verdict=verdict)
            if self._config.scorer.should_score(result):
                reply = replace(result.reply, reasoning="")
                self._pending[index] = replace(result, reply=reply, transcript=())
                if earlier_scorer:
                    self._inherited.add(index)
        self._progress.total = len(self._pending)

    async def _score_result(self, client: ModelClient, index: int) -> None:
        async def generate(prompt: str) -> Reply:
            config = GenerateConfig(str(index))
            output = await client.generate((Message("user", prompt),), config=config)
            if output.finish == "failed":
                self._last_error = output.detail or ""
            else:
                self._mark_unjudged(self._inherited)
                self._inherited.clear()
            return output

        verdict = await request_verdict(self._config.scorer, self._pending[index], generate)
        if verdict.status == "wrong" and verdict.rule == "extractor":
            verdict = await self._apply_partial_credit(self._pending[index].question, verdict)
        if index not in self._inherited:
            if verdict.status != "unjudged":
                verdict = replace(verdict, grader=self._fingerprint)
            self._on_result(index, result := replace(self._pending[index], verdict=verdict))
            self._progress.count_result(result)

    async def _apply_partial_credit(self, question: Question, verdict: Verdict) -> Verdict:
        """The task's scorers may credit an extracted answer that differs from the key."""
        reply = Reply(text=format_answer(question, verdict.extracted or False))
        scored = await self._scorers.score_reply(question, reply, ())
        return replace(scored, rule=verdict.rule, span=None) if scored.score else verdict

    def _mark_unjudged(self, indexes: Iterable[int]) -> None:
        """So that a run which stops midway is incomplete, whatever the rules made of these."""
        for index in indexes:
            result = self._pending[index]
            self._on_result(
                index, replace(result, verdict=replace(result.verdict, status="unjudged"))
            )
