"""Execute a plan, from wherever its run directory left off to its summary."""

import asyncio
import time
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from cseval.core.progress import Observer
from cseval.core.reply import INCOMPLETE_STATUSES, Result, Verdict
from cseval.engine.model_scoring import ModelScoringPass
from cseval.engine.plan import Plan
from cseval.engine.restoring import restore_attempts
from cseval.engine.sample_runner import SampleRunner
from cseval.engine.spending import RunLedger
from cseval.errors import ModelError
from cseval.exporters.submission import write_submission
from cseval.inference.client import ModelUnavailableError
from cseval.inference.cost_meter import SpendLimit
from cseval.scorers.protocol import ScorerChain
from cseval.store.integrity import SUMMARY_NAME
from cseval.store.run import Run, assemble_run
from cseval.store.run_directory import claim_run_directory, iterate_numbered_paths
from cseval.store.run_store import open_writer
from cseval.store.schema import FILE_NAME
from cseval.store.writer import RunWriter, StoreMovedError
from cseval.utils.files import expand_user_path, write_json

_REASONING_ONLY = (
    "held only reasoning, with empty content. The server's reasoning parser probably does not "
    "suit this model: correct or remove --reasoning-parser (vLLM, SGLang) or --reasoning-format "
    "(llama.cpp)"
)


async def execute_run(
    plan: Plan, out: str | PathLike[str] | None, observer: Observer, limit: SpendLimit | None = None
) -> Run:
    """The returned run has no text: that stays in the store."""
    scorers = ScorerChain(plan.task.scorers)
    plan.metadata.has_custom_scoring = plan.task.has_custom_scoring
    plan.metadata.benchmark = plan.task.benchmark
    with (
        claim_run_directory(
            None if out is None else expand_user_path(out), plan.metadata
        ) as directory,
        open_writer(directory, plan.sources) as writer,
    ):
        try:
            return await _Execution(plan, writer, scorers, observer, limit).run()
        except StoreMovedError as error:
            recovered = _recover_store(writer)
            error.add_note(f"Its replies are kept in {recovered}. Add --out {recovered} to resume.")
            raise


def _recover_store(writer: RunWriter) -> Path:
    candidates = iterate_numbered_paths(Path(f"{writer.directory}-recovered"))
    directory = next(path for path in candidates if not path.exists())
    directory.mkdir(parents=True)
    writer.copy_to(directory / FILE_NAME)
    return directory


class _Execution:
    def __init__(
        self,
        plan: Plan,
        writer: RunWriter,
        scorers: ScorerChain,
        observer: Observer,
        limit: SpendLimit | None,
    ) -> None:
        self._limit = limit
        self._plan, self._metadata = plan, plan.metadata
        self._writer, self._scorers, self._observer = writer, scorers, observer
        self._results: list[Result] = []

    async def run(self) -> Run:
        start_time = time.monotonic()
        try:
            await self._run_stages()
        except ModelUnavailableError as error:
            self._metadata.warnings.append(str(error))
        except (ModelError, asyncio.CancelledError) as error:
            if count := sum(result.reply.finish != "failed" for result in self._results):
                note = f"{count:,} replies are kept in {self._writer.directory}."
                # A cancellation is replaced by the KeyboardInterrupt that caused it.
                report = error.add_note if isinstance(error, ModelError) else self._observer.notice
                report(f"{note} The same command resumes.")
            elif isinstance(error, asyncio.CancelledError):
                directory = self._writer.directory
                self._observer.notice(f"{directory} has no result yet. The same command resumes.")
            raise
        finally:
            if self._results:
                self._metadata.seconds = round(
                    self._metadata.seconds + time.monotonic() - start_time, 2
                )
                self._writer.save_metadata(self._metadata)
                self._writer.flush()
        return self._finish_run()

    async def _run_stages(self) -> None:
        plan, writer = self._plan, self._writer
        self._results = await restore_attempts(plan, writer, self._scorers, self._observer)
        ledger = RunLedger(plan, writer, self._limit, self._observer)
        self._warn_of_missing_judge()
        runner = SampleRunner(plan, writer, self._scorers, self._results, ledger)
        if plan.evaluated_model:
            try:
                meter = ledger.create_meter("model", self._results)
                await runner.run_attempts(meter, has_spend_limit=self._limit is not None)
            finally:
                self._handle_reasoning_only_replies(runner)
            self._metadata.used |= plan.evaluated_model.model.used
        for config in plan.model_scorers:
            writer.flush()
            results = writer.iterate_results(with_text=True)
            meter = ledger.create_meter(config.scorer.name)
            await ModelScoringPass(config, results, runner.save_result, self._scorers).run(
                ledger, meter
            )
            self._metadata.graders |= {config.scorer.name: config.model.identity}

    def _handle_reasoning_only_replies(self, runner: SampleRunner) -> None:
        """A few are the model's own failure to answer. A majority is the server's fault."""
        count, total = len(runner.reasoning_only_ids), runner.finished_reply_count
        if not count:
            return
        warning = f"{count:,} of {total:,} finished replies {_REASONING_ONLY}"
        if 2 * count > total:
            warning += ", and the same command asks for them again"
            for attempt_id in runner.reasoning_only_ids:
                result, detail = self._results[attempt_id], "the reply held only reasoning"
                reply = replace(result.reply, finish="failed", detail=detail)
                verdict = Verdict("failed", reason=detail)
                runner.save_result(attempt_id, replace(result, reply=reply, verdict=verdict))
        self._metadata.warnings.append(f"{warning}.")

    def _warn_of_missing_judge(self) -> None:
        unscored = [r.question for r in self._results if r.verdict.status in INCOMPLETE_STATUSES]
        if warning := self._plan.describe_missing_judge(unscored):
            self._observer.notice(warning)

    def _finish_run(self) -> Run:
        metadata, writer, results = self._metadata, self._writer, self._results
        if served_by := sorted({result.reply.model for result in results if result.reply.model}):
            metadata.used["served_by"] = served_by
        if "logprob_requests" in metadata.used:
            # The model counts only this process's requests.
            replies = [r.reply for r in results if r.reply.finish not in ("failed", "too_long")]
            scored_count = sum(reply.logprobs is not None for reply in replies)
            metadata.used["logprob_requests"] = scored_count
            metadata.used["generated_requests"] = len(replies) - scored_count
        if metrics := self._plan.task.metrics:
            full = list(writer.iterate_results(with_text=True))[: len(results) - metadata.rotations]
            metadata.task_metrics = {
                name: value for name, metric in metrics.items() if (value := metric(full))
            }
        task = self._plan.task
        metadata.primary_metric = task.primary_metric
        if task.primary_metric in task.metrics and not task.benchmark:
            metadata.lower_is_better = task.lower_is_better
        with writer.checkpoint_in_background():
            run = assemble_run(writer.directory, metadata, results, has_text=False)
            writer.check_location()
            write_json(run.folder / SUMMARY_NAME, run.summary)
            if run.summary.complete and any(result.question.withheld for result in results):
                write_submission(run, run.folder / "submission.json")
        # Last, so that a run which dies before its files are written can still be resumed.
        metadata.finished = run.summary.complete
        writer.save_metadata(metadata)
        writer.flush()
        return run
