"""The pipeline's results in the terminal."""

from collections.abc import Mapping
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any

from cseval.authoring.draft_status import Standing
from cseval.authoring.prompts import format_with_answer
from cseval.authoring.statistics import DraftCounts, Outcome, Overview
from cseval.cli.output.terminal import print_table, print_text, print_warning
from cseval.utils.text import clip_text, elide_middle

if TYPE_CHECKING:
    from cseval.authoring.crosscheck import Crosscheck
    from cseval.authoring.release import Release

_MAX_EXAMPLES = 10
_MAX_DRAFT_CHARS = 3000


def show_outcome(outcome: Outcome) -> None:
    counts = outcome.drafts
    existing_count = counts.drafts - outcome.new
    print(
        f"Drafts: {counts.drafts:,}"
        + (f" ({existing_count:,} from before)" if existing_count else "")
    )
    print(f"Passed validation: {counts.passed:,} ({_format_pass_rate(counts)})")
    _show_rejections(counts)


def show_overview(overview: Overview) -> None:
    def format_rows(groups: dict[str, DraftCounts]) -> list[list[str]]:
        return [
            [
                name,
                f"{group.drafts:,}",
                _format_pass_rate(group),
                *(f"{n:,}" for n in (*group.states.values(), group.checked, group.doubtful)),
            ]
            for name, group in groups.items()
        ]

    states = map(str.capitalize, overview.total.states)
    headers = ["", "Drafts", "Yield", *states, "Checked", "Doubtful"]
    groups = [overview.strategies, overview.models, {"All": overview.total}]
    print_table(headers, [format_rows(group) for group in groups], numeric=range(1, len(headers)))
    if overview.categories:
        print_text(f"\nActive drafts by category: {_format_counts(overview.categories)}")
    _show_rejections(overview.total)


def _format_pass_rate(counts: DraftCounts) -> str:
    return f"{counts.passed / counts.drafts:.0%}" if counts.drafts else "-"


def _show_rejections(counts: DraftCounts) -> None:
    if counts.rejections:
        print()
        rows = [[gate, f"{count:,}"] for gate, count in counts.rejections.items()]
        print_table(["Rejected by", "Drafts"], [rows], numeric={1})
        print_warning("To read them: cseval workspace drafts --state invalid")


def show_drafts(standings: list[Standing], limit: int) -> None:
    for standing in standings[:limit]:
        draft = standing.draft
        source = draft.parent.id if draft.parent else draft.passage.source if draft.passage else ""
        lines = ["  ".join(filter(None, [draft.id, standing.state, draft.strategy, source]))]
        lines += [f"  {issue.gate}: {issue.reason}" for issue in draft.faults]
        lines += [
            f"  {c.model}: {c.status}, {clip_text(str(c.answer or c.reply))}"
            for c in standing.checks
        ]
        lines += [f"  {d.who}: {d.action} {d.note}".rstrip() for d in standing.decisions]
        body = format_with_answer(standing.question) if standing.question else draft.reply or ""
        lines.append(indent(elide_middle(body, _MAX_DRAFT_CHARS, "…"), "    "))
        if draft.quote:
            lines.append(f"  quote: {clip_text(draft.quote, 400)}")
        print_text("\n".join(lines) + "\n")
    print_warning(f"Shown: {min(limit, len(standings)):,} of {len(standings):,}.")


def show_crosscheck(result: Crosscheck) -> None:
    rows = []
    for model, statuses in result.statuses.items():
        other_statuses = dict(statuses)
        agreed, disagreed = other_statuses.pop("correct", 0), other_statuses.pop("wrong", 0)
        rows.append([model, f"{agreed:,}", f"{disagreed:,}", _format_counts(other_statuses)])
    print_table(["Model", "Agrees", "Disagrees", "Neither"], [rows], numeric={1, 2})
    suspect_count = sum(standing.doubt == "suspect_key" for standing in result.doubtful)
    print(
        f"\n{len(result.doubtful):,} of {result.questions:,} questions are queued first for "
        f"review, {suspect_count:,} of them with a suspect key"
    )
    for standing in result.doubtful[:_MAX_EXAMPLES]:
        if question := standing.question:
            name = question.parent if standing.draft.strategy == "imported" else question.id
            answers = ", ".join(
                clip_text(str(c.answer), 20) for c in standing.checks if c.answer is not None
            )
            key = clip_text(str(question.answer), 20)
            print_text(
                f"  {name}: keyed {key}, answered {answers}: {clip_text(question.question, 50)}"
            )
    if any("unjudged" in statuses for statuses in result.statuses.values()):
        print_warning(
            "Unjudged answers are shown to the reviewer. A model given as --judge marks them."
        )


def show_release(release: Release) -> None:
    manifest, changes = release.manifest, release.manifest.changes
    print(
        f"Release {manifest.version}: {manifest.questions:,} questions, "
        f"{manifest.reviewed:,} of them accepted by a person"
    )
    if changes.since:
        kinds = ("added", "removed", "reworded", "rekeyed", "relabelled")
        print(
            f"Since {changes.since}: {_format_counts({k: len(getattr(changes, k)) for k in kinds})}"
        )
    if release.left_out:
        print(f"Left out: {_format_counts(release.left_out)}")
    if near_copy_count := len(release.near_copies):
        print(f"Still near copies of their parents: {near_copy_count:,} (--json lists them)")
    for file in (manifest.public, manifest.private):
        print_text(f"{file.sha256}  {Path(release.folder, file.name)}")


def _format_counts(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
