"""Background scoring: one thread runs the checker, and one calls the judge model."""

import asyncio
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from cseval.core.model_spec import ModelSpec
from cseval.core.progress import Observer
from cseval.core.reply import Reply, Result, Verdict
from cseval.engine.model_scoring import ModelScoringPass
from cseval.engine.plan import configure_model_scorer
from cseval.errors import CsevalError
from cseval.leaderboard.job_queue import ScoringJob, ScoringJobQueue
from cseval.leaderboard.submission_scoring import ScorerName
from cseval.leaderboard.submitters import redact_model_path
from cseval.scorers.judge import Judge
from cseval.scorers.rule_based import score_completion
from cseval.utils.asyncio_bridge import run_coroutine

# Submitters share the checker round-robin. A time slice overruns by at most one check.
_TIME_SLICE_SECONDS = 1.0
# The checker's time budget for one entry. A typical rule takes milliseconds.
_SECONDS_PER_ENTRY, _SECONDS_PER_ANSWER = 60.0, 0.25
_POLL_INTERVAL_SECONDS = 0.1
_log = logging.getLogger("cseval.board")


class ScoringWorkers:
    def __init__(self, job_queue: ScoringJobQueue, judge: ModelSpec | None) -> None:
        self._job_queue = job_queue
        self._stopping = threading.Event()
        self._elapsed_seconds: defaultdict[str, float] = defaultdict(float)
        self._last_failure: tuple[str, str | None] | None = None
        self._threads = [self._create_thread("checker", self._run_checker_jobs)]
        if judge:
            self._judge_name = redact_model_path(judge.name)
            self._judge_config = configure_model_scorer(_Judge(), judge)
            self._threads.append(
                self._create_thread(
                    "judge", lambda *t: run_coroutine(partial(self._run_judge_jobs, *t))
                )
            )

    def start(self) -> None:
        self._job_queue.reset_retry_delays()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _create_thread(
        self, scorer: ScorerName, process_batch: Callable[[str, list[ScoringJob]], None]
    ) -> threading.Thread:
        def poll_queue() -> None:
            while not self._stopping.is_set():
                try:
                    if batch := self._job_queue.get_next_batch(scorer):
                        process_batch(*batch)
                    else:
                        self._stopping.wait(_POLL_INTERVAL_SECONDS)
                except Exception:  # such as a full disk; the jobs remain stored and are retried
                    _log.exception("The %s's work was interrupted.", scorer)
                    self._stopping.wait(5)

        return threading.Thread(target=poll_queue, daemon=True)

    def _run_checker_jobs(self, entry: str, jobs: list[ScoringJob]) -> None:
        start_time = time.monotonic()
        verdicts: dict[int, bool | None] = {}
        for job in jobs:
            verdict = score_completion(job.question, Reply(text=job.answer))
            verdicts[job.position] = self._get_correctness(entry, verdict)
            if time.monotonic() - start_time > _TIME_SLICE_SECONDS or self._stopping.is_set():
                break
        self._elapsed_seconds[entry] += (
            time.monotonic() - start_time - _SECONDS_PER_ANSWER * len(verdicts)
        )
        if self._elapsed_seconds[entry] > _SECONDS_PER_ENTRY and (
            remaining := jobs[len(verdicts) :]
        ):
            _log.warning(
                "Entry %s used up its time: %d answers were not run.", entry, len(remaining)
            )
            verdicts |= {job.position: None for job in remaining}
        if len(verdicts) == len(jobs):
            del self._elapsed_seconds[entry]
        self._job_queue.complete_jobs(entry, verdicts)

    async def _run_judge_jobs(self, entry: str, jobs: list[ScoringJob]) -> None:
        def save_result(index: int, result: Result) -> None:
            results[index] = result
            if result.verdict.status != "unjudged":
                verdicts = {jobs[index].position: self._get_correctness(entry, result.verdict)}
                self._job_queue.complete_jobs(entry, verdicts, self._judge_name)

        replies = [(job.question, Reply(text=job.answer)) for job in jobs]
        results = [
            Result(question, reply, score_completion(question, reply))
            for question, reply in replies
        ]
        scoring_task = asyncio.create_task(
            ModelScoringPass(self._judge_config, results, save_result).run(Observer())
        )
        while not scoring_task.done():
            if self._stopping.is_set():
                return
            await asyncio.wait([scoring_task], timeout=_POLL_INTERVAL_SECONDS)
        try:
            scoring_task.result()
            errors = [r.verdict.reason for r in results if r.verdict.status == "unjudged"]
        except CsevalError as error:
            errors = [str(error)]
        if errors:
            _log.warning("Entry %s will be judged later: %s", entry, errors[0])
            self._job_queue.defer_jobs(entry, "judge")

    def _get_correctness(self, entry: str, verdict: Verdict) -> bool | None:
        if verdict.status not in ("failed", "unjudged"):
            return verdict.status == "correct"
        if (failure := (entry, verdict.reason)) != self._last_failure:
            self._last_failure = failure
            _log.warning(
                "Entry %s has answers that were not graded: %r. "
                "Fix the cause, and run `cseval board retry`.",
                *failure,
            )
        return None


class _Judge(Judge):
    def create_fallback_verdict(self, result: Result, reason: str) -> Verdict:
        """Fail the job instead of retrying: an answer may confuse the judge deliberately."""
        return Verdict("failed", reason=reason)
