"""The runs of one command. Several get a directory each, and models run side by side."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from cseval.core.progress import Observer, Tally
from cseval.engine.plan import Plan
from cseval.engine.run_directories import choose_directories, choose_directory, is_finished
from cseval.engine.runner import execute_run
from cseval.engine.spending import check_prices
from cseval.errors import CsevalError
from cseval.inference.cost_meter import SpendLimit
from cseval.store.run import Run, read_run
from cseval.store.run_directory import (
    read_protected_metadata,
    reject_conflicting_run,
)
from cseval.store.run_store import open_writer
from cseval.store.schema import FILE_NAME
from cseval.utils.asyncio_bridge import run_coroutine
from cseval.utils.text import clip_text


def execute_plans(
    plans: list[Plan],
    out: str | PathLike[str] | None,
    observer: Observer | None,
    max_cost: float | None = None,
) -> list[Run]:
    """Among several models, one that fails gives incomplete runs, and the others go on."""
    limit, observer = None if max_cost is None else SpendLimit(max_cost), observer or Observer()
    for plan in plans if limit else ():
        check_prices(plan, has_other_plans=len(plans) > 1)
    if len(plans) == 1:
        out = None if out is None else choose_directory(plans[0], out)
        return [run_coroutine(lambda: execute_run(plans[0], out, observer, limit))]
    directories = choose_directories(plans, out) if plans else {}
    # Checked first, so that a conflict does not stop the command after some models have run.
    for directory, plan in directories.items():
        stored = read_protected_metadata(directory)
        if stored and stored.fingerprint != plan.metadata.fingerprint:
            reject_conflicting_run(directory, plan.metadata)
    return run_coroutine(_RunGroup(directories, observer, limit).execute_runs)


class _RunGroup:
    def __init__(
        self, plans: dict[Path, Plan], observer: Observer, limit: SpendLimit | None
    ) -> None:
        self._plans, self._observer, self._limit = plans, observer, limit
        self._has_several_models = len({plan.metadata.model for plan in plans.values()}) > 1
        self._runs: dict[Path, Run] = {}

    async def execute_runs(self) -> list[Run]:
        queues: defaultdict[Hashable, list[Path]] = defaultdict(list)
        for directory, plan in self._plans.items():
            # Local weights take turns, since each would want all of the memory.
            is_local = any(spec.uses_local_weights for spec, _ in plan.list_models().values())
            is_alone = plan.evaluated_model and not is_local
            queues[plan.metadata.model if is_alone else None].append(directory)
            if self._limit and (stored := read_protected_metadata(directory)):
                self._limit.ledgers[directory] = stored.spend
        try:
            async with asyncio.TaskGroup() as group:
                for directories in queues.values():
                    group.create_task(self._execute_queue(directories))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [self._runs[directory] for directory in self._plans]

    async def _execute_queue(self, directories: list[Path]) -> None:
        for directory in directories:
            try:
                self._runs[directory] = await self._execute_plan(directory)
            except CsevalError as error:
                if not (self._has_several_models and (directory / FILE_NAME).exists()):
                    raise
                stored, run = read_run(directory, with_text=False)
                if stored.fingerprint != self._plans[directory].metadata.fingerprint:
                    raise
                cause = clip_text(str(error), 200)
                self._observer.notice(f"{directory.name}: failed. The other models go on. {cause}")
                run.summary.warnings.append(str(error))
                self._runs[directory] = run

    async def _execute_plan(self, directory: Path) -> Run:
        plan = self._plans[directory]
        run = read_run(directory, with_text=False)[1] if is_finished(directory, plan) else None
        if plan.evaluated_model:
            self._observer.notice(f"{directory.name}: {'finished earlier' if run else 'asking'}.")
        if run and not _is_outdated(run, plan):
            return run
        if run:
            _mark_unfinished(directory)
        label = plan.metadata.model if self._has_several_models else ""
        return await execute_run(
            plan, directory, _LabelledObserver(self._observer, label), self._limit
        )


class _LabelledObserver(Observer):
    def __init__(self, observer: Observer, label: str) -> None:
        self._observer, self._label = observer, label

    def notice(self, message: str) -> None:
        self._observer.notice(f"{self._label}: {message}" if self._label else message)

    def stage(self, tally: Tally) -> None:
        tally.label = self._label
        self._observer.stage(tally)


def _is_outdated(run: Run, plan: Plan) -> bool:
    """Whether its keys have been corrected since, or another judge or extractor is requested."""
    stored = [result.question for result in run.results[: len(plan.questions)]]
    return stored != plan.questions or any(
        run.summary.graders.get(config.scorer.name) != config.model.identity
        for config in plan.model_scorers
    )


def _mark_unfinished(run_directory: Path) -> None:
    with open_writer(run_directory) as writer:
        if metadata := writer.read_metadata():
            writer.save_metadata(replace(metadata, finished=False))
            writer.flush()
