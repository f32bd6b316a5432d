"""What to do after a run, and messages about several runs."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from cseval.analysis.score_range import describe_floor_or_ceiling
from cseval.cli.output.summary import count_statuses, get_displayed_status
from cseval.store.run import Run, Summary


def group_run_lines(
    runs: list[Run], list_lines: Callable[[Run], Iterable[str]], shared_prefix: str = ""
) -> str:
    """Each distinct line once. One that is not about every run names its runs."""
    names_by_line: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for run in runs:
        for line in list_lines(run):
            names_by_line[line][run.folder.name] = None
    return "\n".join(
        shared_prefix + line if len(names) == len(runs) else f"{', '.join(names)}: {line}"
        for line, names in names_by_line.items()
    )


def join_next_steps(runs: list[Run]) -> str:
    first, *others = runs
    path = shlex.quote(str(first.folder.parent if others else first.folder))
    findings = group_run_lines(
        runs,
        lambda run: _list_findings(run, "RUN" if others else path),
        "Each run: " * bool(others),
    )
    hints = dict.fromkeys(hint for run in runs for hint in _list_hints(run.summary, path))
    return "\n".join(["", *filter(None, [findings, *hints])])


def _list_findings(run: Run, path: str) -> Iterator[str]:
    summary = run.summary
    # A rotation can leave a run incomplete too.
    counts, all_counts = summary.statuses, count_statuses(run.results + run.rotated)
    if failed := all_counts["failed"]:
        cause = _get_most_common_reason(run, "failed")
        hint = "" if "replies" in summary.settings else " The same command asks for only these."
        yield f"{failed:,} failed, most often with: {cause}.{hint}"
    if pending := all_counts["pending"]:
        yield f"{pending:,} have no reply, since the run stopped early."
    if unjudged := all_counts["unjudged"]:
        if cause := _get_most_common_reason(run, "unjudged"):
            yield f"{unjudged:,} unjudged, most often as {cause}. The same command tries again."
        else:
            yield f"{unjudged:,} unjudged. To score them, repeat the command with --judge MODEL."
    if counts.get("truncated"):
        cause = (
            "used up the episode's budget, or hit --max-tokens, before submitting"
            if summary.environments
            else "hit --max-tokens, or looped, before answering"
        )
        yield f"{counts['truncated']:,} {cause}."
    if counts.get("too_long"):
        yield f"{counts['too_long']:,} did not fit: {_get_most_common_reason(run, 'too_long')}"
    can_extract = not (summary.refusal or summary.environments or "extractor" in summary.graders)
    if counts.get("no_answer") and can_extract:
        yield f"To have a model reread the unread replies: cseval score {path} --extractor MODEL"
    if unkeyed := sum(result.question.withheld for result in run.results):
        yield f"The keys to {unkeyed:,} questions are withheld, so those are not scored here."
        if summary.complete:
            upload_hint = (
                "Upload it at cs-eval.com."
                if summary.data == "official"
                else "If these are the official questions, upload it at cs-eval.com. "
                f"To send it to a board: cseval submit {path} URL"
            )
            partial_note = " It covers only the questions asked." * summary.partial
            submission = run.folder / "submission.json"
            yield f"The answers are in {submission}.{partial_note} {upload_hint}"
    if finding := describe_floor_or_ceiling(summary):
        yield finding


def _list_hints(summary: Summary, path: str) -> Iterator[str]:
    if summary.correct + summary.statuses.get("failed", 0) < summary.keyed:
        if summary.environments:
            yield f"To read an episode: cseval mistakes {path} --limit 1 --transcript"
        else:
            subject = "refusals" if summary.refusal else "wrong and unread replies"
            yield f"To read the {subject}: cseval mistakes {path}"
    if summary.origins:
        yield "Scores on these questions are not comparable with the paper's."


def _get_most_common_reason(run: Run, status: str) -> str:
    reasons = Counter(
        r.verdict.reason for r in run.results + run.rotated if get_displayed_status(r) == status
    )
    return (reasons.most_common(1)[0][0] or "").rstrip(".")
