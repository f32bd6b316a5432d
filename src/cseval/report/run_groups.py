"""Runs with their names and facts, grouped by the questions that they were asked."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from statistics import median
from typing import NamedTuple, Protocol

from cseval.analysis.ranking_metric import select_ranking_metric
from cseval.analysis.samples import are_comparable, have_same_questions, is_auto_scaled
from cseval.core.question import Language
from cseval.core.reply import Result
from cseval.errors import InputError
from cseval.metrics.accuracy import SLICES
from cseval.metrics.headline import HeadlineMetric
from cseval.report.labels import choose_labels
from cseval.report.model_metadata import Facts, GivenFacts, resolve_facts
from cseval.store.run import Run, load_runs
from cseval.store.run_directory import list_run_directories
from cseval.utils.files import expand_user_path
from cseval.utils.garbage_collection import disable_gc

Runs = Run | str | PathLike[str] | Sequence[Run | str | PathLike[str]]
MAX_RUNS = 500
_MIN_TRUNCATION_PERCENT = 2


class ScoreCell(Protocol):
    @property
    def accuracy(self) -> float | None: ...
    @property
    def interval(self) -> tuple[float, float] | None: ...


class PlainScore(NamedTuple):
    accuracy: float | None
    interval: tuple[float, float] | None = None


@dataclass(eq=False)
class ReportRow:
    """A row of a table, or a point of a figure."""

    label: str
    facts: Facts
    overall: ScoreCell
    # By "environment" or a field of SLICES, then by slug.
    slices: Mapping[str, Mapping[str, ScoreCell]]
    complete: bool

    @property
    def headline(self) -> ScoreCell:
        """The figure that the row is ranked by."""
        return self.overall

    @property
    def cost(self) -> float | None:
        """In US dollars, for the whole run. None if it is unknown."""
        return None

    @property
    def unit_cost(self) -> float | None:
        """For one episode or 1,000 questions, so that it compares across samples and epochs."""
        return None

    @property
    def latency(self) -> float | None:
        """The median seconds of a reply, or of an episode's replies together."""
        return None

    @property
    def truncation_rate(self) -> float | None:
        """The percentage of replies that a token limit left with no answer, if it is notable."""
        return None

    @property
    def dominant_letter(self) -> str | None:
        """Such as "95% A", if nearly every single-choice question got the same answer."""
        return None

    @property
    def standard_deviation(self) -> float | None:
        """Of the overall score, between epochs."""
        return None


@dataclass(eq=False)
class RunRow(ReportRow):
    run: Run
    # Unique in the group, and the same for this model in other groups. `label` is unique overall.
    model_label: str
    # What its group is ranked by, unless that is `overall`.
    metric: HeadlineMetric | None

    @property
    def headline(self) -> ScoreCell:
        if self.metric:
            value = self.run.summary.metrics[self.metric.name]
            return PlainScore(value.value, value.interval)
        # With --scale auto a stronger model gets harder episodes, so its mean score can be lower.
        return self.overall if self.scales_passed is None else PlainScore(self.scales_passed)

    @cached_property
    def answered(self) -> list[Result]:
        """The attempts that got a reply, in every epoch and rotation."""
        return [r for r in self.run.results + self.run.rotated if r.reply.finish != "failed"]

    @property
    def cost(self) -> float | None:
        summary = self.run.summary
        return self._reprice(summary.cost, summary.tokens["input"], summary.tokens["output"])

    def _reprice(self, cost: float | None, input_tokens: int, output_tokens: int) -> float | None:
        """The recorded `cost`, unless `facts` has prices for the tokens."""
        facts = self.facts
        if facts.input_price is None or facts.output_price is None:
            return cost
        if not (input_tokens or output_tokens):
            return cost
        return (input_tokens * facts.input_price + output_tokens * facts.output_price) / 1e6

    @property
    def unit_cost(self) -> float | None:
        if self.cost is None or not self.answered:
            return None
        # An interrupted episode has a cost, but is not in `answered`.
        interrupted_cost = sum(
            self._reprice(reply.cost, reply.input_tokens, reply.output_tokens) or 0
            for result in self.run.results
            if (reply := result.reply).finish == "failed"
        )
        unit_size = 1 if self.run.summary.environments else 1000
        return max(0, self.cost - interrupted_cost) / len(self.answered) * unit_size

    @cached_property
    def latency(self) -> float | None:
        if self.run.summary.settings.get("model", "").startswith("hf:"):
            return None  # a local model's reply waits for its whole batch
        seconds = [result.reply.seconds for result in self.answered]
        return (median(seconds) or None) if seconds else None

    @property
    def standard_deviation(self) -> float | None:
        epochs = self.run.summary.epochs
        return epochs.standard_deviation if epochs else None

    @property
    def truncation_rate(self) -> float | None:
        statuses = self.run.summary.statuses
        count = statuses.get("truncated", 0) + statuses.get("too_long", 0)
        rate = 100 * count / len(self.run.results)
        return rate if rate >= _MIN_TRUNCATION_PERCENT else None

    @property
    def dominant_letter(self) -> str | None:
        dominant = self.run.summary.dominant_letter
        return f"{dominant.percent:.0f}% {dominant.letter}" if dominant else None

    @property
    def refusal_rate(self) -> float | None:
        count = sum(result.verdict.status == "refused" for result in self.answered)
        return 100 * count / len(self.answered) if self.answered else None

    @property
    def scales_passed(self) -> int | None:
        """With --scale auto, the sum over the environments of the scale reached."""
        if not is_auto_scaled(self.run):
            return None
        return sum(score.scale_reached or 0 for score in self.run.summary.environments.values())


@dataclass(frozen=True)
class RunGroup[RowType: ReportRow]:
    """Scores that can be compared: best first, with incomplete runs last."""

    title: str
    rows: Sequence[RowType]
    # If so, each cell's `accuracy` is a mean score with partial credit.
    has_episodes: bool = False
    # The name of the rows' `headline`, unless that is `overall`.
    metric_name: str | None = None
    lower_is_better: bool = False

    def find_best(self, cells: Sequence[ScoreCell], *, lowest: bool = False) -> Sequence[RowType]:
        """The complete rows with the best of `cells`. Empty unless a complete row is worse."""
        values = {
            row: cell.accuracy
            for row, cell in zip(self.rows, cells, strict=True)
            if row.complete and cell.accuracy is not None
        }
        best = (min if lowest else max)(values.values(), default=None)
        best_rows = [row for row, value in values.items() if value == best]
        return best_rows if len(best_rows) < len(values) else []


def group_runs(
    sources: Runs, facts: GivenFacts | None, lang: Language, *, merge_samples: bool = False
) -> list[RunGroup[RunRow]]:
    """A group has identical questions, or with `merge_samples` nested samples of one set."""
    runs = _open_runs(sources)
    all_facts = resolve_facts(runs, facts)
    belong_together = are_comparable if merge_samples else have_same_questions
    # Each run's group is identified by the index of its first member.
    group_ids: list[int] = []
    for index, run in enumerate(runs):
        matches = (n for n in dict.fromkeys(group_ids) if belong_together(runs[n], run))
        group_ids.append(next(matches, index))
    labels = choose_labels(runs, all_facts, group_ids, lang)
    summaries = defaultdict(list)
    for run, group_id in zip(runs, group_ids, strict=True):
        summaries[group_id].append(run.summary)
    metrics = {group_id: select_ranking_metric(members) for group_id, members in summaries.items()}
    groups: dict[int, list[RunRow]] = {}
    for run, run_facts, group_id, names in zip(runs, all_facts, group_ids, labels, strict=True):
        groups.setdefault(group_id, []).append(
            _create_row(run, run_facts, *names, metrics[group_id])
        )
    titles = [_format_title(rows, lang) for rows in groups.values()]
    return [
        _create_group(f"{title} ({number})" if titles.count(title) > 1 else title, rows)
        for number, (title, rows) in enumerate(zip(titles, groups.values(), strict=True), 1)
    ]


def sort_checkpoints(rows: Sequence[RunRow]) -> list[RunRow]:
    """Each series by step, after the runs with no step. Ties keep their order."""
    series = list(dict.fromkeys(row.facts.series for row in rows))
    return sorted(
        rows,
        key=lambda row: (
            (-1, 0) if row.facts.step is None else (series.index(row.facts.series), row.facts.step)
        ),
    )


def _create_group(title: str, rows: list[RunRow]) -> RunGroup[RunRow]:
    metric, has_scales = rows[0].metric, rows[0].scales_passed is not None
    lower_is_better = bool(metric and metric.lower_is_better)

    def get_sort_key(row: RunRow) -> tuple[bool, float, float]:
        value = row.headline.accuracy or 0
        return not row.complete, value if lower_is_better else -value, -(row.overall.accuracy or 0)

    return RunGroup(
        title,
        sorted(rows, key=get_sort_key),
        has_episodes=bool(rows[0].run.summary.environments),
        metric_name=metric.name if metric else "scales_passed" if has_scales else None,
        lower_is_better=lower_is_better,
    )


def _create_row(
    run: Run, facts: Facts, label: str, model_label: str, metric: HeadlineMetric | None
) -> RunRow:
    summary = run.summary
    slices = {
        field: {slug: summary.to_primary(s) for slug, s in getattr(summary, name).items()}
        for name, field in (SLICES | {"environments": "environment"}).items()
    }
    overall = summary.to_primary(summary)
    return RunRow(label, facts, overall, slices, summary.complete, run, model_label, metric)


def _open_runs(sources: Runs) -> list[Run]:
    requested: list[Run | Path] = []
    for source in [sources] if isinstance(sources, Run | str | PathLike) else sources:
        requested += (
            [source] if isinstance(source, Run) else list_run_directories(expand_user_path(source))
        )
    if not requested or sum(isinstance(source, Path) for source in requested) > MAX_RUNS:
        raise InputError(f"Give between 1 and {MAX_RUNS} runs, not {len(requested):,}.")
    with disable_gc():
        runs = load_runs(requested, with_text=False)
    return list({run.folder.resolve(): run for run in runs}.values())


def _format_title(rows: list[RunRow], lang: Language) -> str:
    summary = rows[0].run.summary
    data = f"{summary.data} v{summary.data_version}" if summary.data_version else summary.data
    counts = sorted(row.run.summary.questions for row in rows)
    count = "–".join(f"{n:,}" for n in dict.fromkeys((counts[0], counts[-1])))
    if summary.environments:
        return (
            f"{data}，{count} 个任务的平均分"
            if lang == "zh"
            else f"{data}, mean score on {count} episodes"
        )
    is_partial = any(row.run.summary.partial for row in rows)
    if lang == "zh":
        return f"{data}，{'其中 ' * is_partial}{count} 题"
    return f"{data}, {count} {'of its ' * is_partial}questions"
