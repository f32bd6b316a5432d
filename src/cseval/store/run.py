"""A run as its user sees it: the scores, and each question's result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from cseval.core.model_spec import compute_flat_cost
from cseval.core.reply import SPEND_LIMIT_DETAIL, Result
from cseval.errors import InputError
from cseval.metrics.accuracy import compute_scores, sum_tokens
from cseval.metrics.epochs import EpochScores, compute_epoch_metrics, compute_epoch_scores
from cseval.metrics.position_bias import (
    DominantLetter,
    Rotation,
    find_dominant_letter,
    measure_position_bias,
)
from cseval.metrics.primary_metric import infer_scores
from cseval.metrics.types import Classification, RefusalScores, Scores
from cseval.store.integrity import check_summary
from cseval.store.metadata import RunMetadata
from cseval.store.reader import QuestionDecoder, decode_question
from cseval.store.run_store import open_reader
from cseval.store.schema import FILE_NAME
from cseval.utils.files import expand_user_path

# With --scale auto, the mean score that an environment needs to go one scale up.
PASSING_SCORE = 80


class Summary(Scores, kw_only=True):
    """What summary.json holds."""

    model: str
    data: str
    data_version: str | None
    seed: int
    folder: str
    # Whether the questions are only part of the data set.
    partial: bool
    settings: dict[str, Any]
    used: dict[str, Any]
    graders: dict[str, dict[str, Any]]
    warnings: list[str]
    version: str
    started: str
    seconds: float
    # In US dollars, for the evaluated model's replies. None if its price is unknown.
    cost: float | None = None
    # What the judge and the extractor cost, where their prices are known.
    grader_costs: dict[str, float] = msgspec.field(default_factory=dict)
    price_sources: dict[str, str] = msgspec.field(default_factory=dict)
    # The key in `metrics` of the task's headline figure, where that is not accuracy.
    primary_metric: str | None = None
    # The direction of `primary_metric`, if a plug-in's task defines it.
    lower_is_better: bool | None = None
    # The public benchmark whose scoring the run has, and the task's own settings that were used.
    benchmark: str | None = None
    task_settings: dict[str, Any] = msgspec.field(default_factory=dict)
    # If every question assigns one of the same classes.
    classification: Classification | None = None
    # If the questions measure over-refusal.
    refusal: RefusalScores | None = None
    # With --epochs.
    epochs: EpochScores | None = None
    # With --reuse, the run directory that some of the replies come from.
    reused: str | None = None
    # With --rotate.
    rotation: Rotation | None = None
    # If nearly every single-choice question got the same answer.
    dominant_letter: DominantLetter | None = None


@dataclass(frozen=True)
class Run:
    folder: Path
    summary: Summary
    # With --epochs, each question has one for each epoch.
    results: list[Result]
    # With --rotate, the results under the other orders of the options.
    rotated: list[Result] = field(default_factory=list)
    # False if the replies' text and the transcripts were left in the store.
    has_text: bool = True

    @property
    def store_path(self) -> Path:
        return self.folder / FILE_NAME

    @property
    def is_paused(self) -> bool:
        """Whether --max-cost withheld one of the evaluated model's requests."""
        return any(r.reply.detail == SPEND_LIMIT_DETAIL for r in self.results + self.rotated)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, accuracy={self.summary.accuracy})"


type RunSource = Run | str | PathLike[str]


def assemble_run(
    run_directory: Path, metadata: RunMetadata, attempts: list[Result], *, has_text: bool
) -> Run:
    question_count = len(attempts) - metadata.rotations
    results, rotated = attempts[:question_count], attempts[question_count:]
    recorded = {k: v for k, v in structs.asdict(metadata).items() if k in Summary.__struct_fields__}
    summary = Summary(
        **structs.asdict(compute_scores(results)), **recorded, folder=str(run_directory)
    )
    has_task_scoring = metadata.has_custom_scoring or bool(metadata.benchmark)
    inferred = infer_scores(results, metadata.primary_metric, has_task_scoring=has_task_scoring)
    summary.metrics |= metadata.task_metrics | inferred.metrics
    summary.classification, summary.refusal = inferred.classification, inferred.refusal
    summary.primary_metric = (
        inferred.primary_metric if inferred.primary_metric in summary.metrics else None
    )
    if any(result.epoch for result in results):
        summary.epochs = compute_epoch_scores(results)
        summary.metrics |= compute_epoch_metrics(results)
    if metadata.settings.get("rotate"):
        summary.rotation = measure_position_bias([r for r in results if not r.epoch], rotated)
        summary.complete &= not summary.rotation.unsettled
        summary.tokens = sum_tokens(attempts)
    if dominant := find_dominant_letter(results):
        summary.dominant_letter = dominant
        # A new list, so that a warning that is derived at each read is not stored too.
        summary.warnings = [
            *summary.warnings,
            f"{dominant.percent:.0f}% of the single-choice answers are {dominant.letter}, so "
            "their score mostly measures how often that letter is the key.",
        ]
    summary.cost = _sum_costs(attempts, metadata)
    summary.grader_costs = {k: round(v, 6) for k, v in metadata.spend.items() if k != "model"}
    for name, score in summary.environments.items():
        episodes = [r for r in results if (spec := r.question.environment) and spec.name == name]
        score.cost = _sum_costs(episodes, metadata)
        if metadata.settings.get("scale") == "auto":
            passed = (n for n, s in score.by_scale.items() if s.mean_score >= PASSING_SCORE)
            score.scale_reached = max(passed, default=0)
    return Run(run_directory, summary, results, rotated, has_text)


def _sum_costs(results: list[Result], metadata: RunMetadata) -> float | None:
    """None unless every reply that used tokens has a cost."""
    if metadata.price is None and "model" not in metadata.price_sources:
        return None
    total = 0.0
    for reply in (result.reply for result in results):
        if reply.cost is not None:
            total += reply.cost
        elif price := metadata.price:
            total += compute_flat_cost(price, reply.input_tokens, reply.output_tokens)
        elif reply.input_tokens or reply.output_tokens:
            return None
    return round(total, 6)


def read_run(
    run_directory: Path, *, with_text: bool, decode: QuestionDecoder = decode_question
) -> tuple[RunMetadata, Run]:
    with open_reader(run_directory) as reader:
        if (metadata := reader.read_metadata()) is None:
            raise InputError(f"The run in {run_directory} stopped before it stored anything.")
        attempts = list(reader.iterate_results(with_text=with_text, decode=decode))
    run = assemble_run(run_directory, metadata, attempts, has_text=with_text)
    if metadata.finished:
        check_summary(run_directory, run.summary)
    return metadata, run


def open_run(folder: str | PathLike[str]) -> Run:
    """Read a run directory, finished or not."""
    return read_run(expand_user_path(folder), with_text=True)[1]


def load_runs(runs: Iterable[RunSource], *, with_text: bool) -> list[Run]:
    """Runs of one set share their questions, which would otherwise be most of the memory."""
    decode = cache(decode_question)
    return [
        run
        if isinstance(run, Run)
        else read_run(expand_user_path(run), with_text=with_text, decode=decode)[1]
        for run in runs
    ]


def load_run(run: RunSource) -> Run:
    """Without text, which `iterate_results` gives."""
    return run if isinstance(run, Run) else read_run(expand_user_path(run), with_text=False)[1]


def iterate_results(
    run: Run, needs_text: Callable[[Result], bool] | None = None
) -> Iterator[Result]:
    """Each of `run.results`, one at a time, with its text and transcript if it needs them."""
    if run.has_text:
        yield from run.results
        return
    with open_reader(run.folder) as reader:
        if needs_text is None:
            yield from islice(reader.iterate_results(with_text=True), len(run.results))
            return
        for attempt_id, result in enumerate(run.results):
            yield reader.read_result(attempt_id) if needs_text(result) else result
