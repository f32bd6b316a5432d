"""Runs as one HTML file."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import msgspec
from markupsafe import Markup

from cseval.analysis.comparison import describe_gap
from cseval.core.display_names import TERMS, get_display_name
from cseval.core.question import Language
from cseval.core.taxonomy import SUBCATEGORIES
from cseval.errors import InputError
from cseval.metrics.headline import get_digit_count
from cseval.rendering import TemplateRenderer
from cseval.rendering.axes import format_compact
from cseval.report import figures
from cseval.report.baselines import compute_slice_baselines, get_overall_baseline
from cseval.report.browser import build_payload
from cseval.report.metric_labels import format_interval, get_metric_label
from cseval.report.model_metadata import GivenFacts
from cseval.report.output_paths import check_output_path
from cseval.report.paper_results import load_paper_results
from cseval.report.ranking import rank_group
from cseval.report.ranking_text import describe_ranking
from cseval.report.run_diagnostics import diagnose_runs
from cseval.report.run_groups import ReportRow, RunGroup, RunRow, Runs, group_runs
from cseval.report.summary_page import build_summary_page
from cseval.report.tables import Column, list_columns
from cseval.report.usage import format_cost, format_latency, get_cost_header, get_latency_header
from cseval.report.warning_translations import translate_warning
from cseval.utils.files import write_file
from cseval.utils.garbage_collection import disable_gc

_PAGES = TemplateRenderer("cseval.report")


def write_report(
    runs: Runs,
    file: str | PathLike[str],
    *,
    facts: GivenFacts | None = None,
    lang: Language = "en",
    paper: bool = False,
    questions: bool = True,
    summary: bool = False,
) -> bool:
    """Write a page that needs no other file and no network. Returns whether every run is complete.

    `paper` adds the paper's published scores. Without `questions`, the page holds no question,
    key, reply, transcript or ground truth. With them, it is no more readable than the runs.
    `summary` writes only the ranking, on one printed page for each data set, with no questions.
    """
    if summary and paper:
        raise InputError("--summary ranks only your runs, so it can't be combined with --paper.")
    with disable_gc():
        groups = group_runs(runs, facts, lang, merge_samples=summary)
        check_output_path(file, groups, facts)
        if (suffix := Path(file).suffix.lower()) not in ("", ".html", ".htm"):
            advice = " For a PDF, print the page from a browser." * (suffix == ".pdf")
            raise InputError(f"A report is HTML, so the name {file} must end in .html.{advice}")
        rows = [row for group in groups for row in group.rows]
        if summary:
            template = "summary.html"
            values: dict[str, object] = {"pages": [build_summary_page(g, lang) for g in groups]}
        else:
            template, values = "report.html", _build_report_values(groups, lang, paper, questions)
    chunks = _PAGES.render_chunks(
        template,
        lang,
        **values,
        rows=rows,
        describe_ranking=partial(describe_ranking, lang=lang),
        get_cost_header=partial(get_cost_header, lang=lang),
        latency_header=get_latency_header(lang),
        get_metric_label=partial(get_metric_label, lang=lang),
        get_digit_count=get_digit_count,
        format_interval=format_interval,
        format_cost=format_cost,
        format_latency=format_latency,
    )
    stores = [row.run.store_path for row in rows] if questions and not summary else []
    write_file(Path(file), map(str.encode, chunks), sources=stores)
    return all(row.complete for row in rows)


def _build_report_values(
    groups: list[RunGroup[RunRow]], lang: Language, with_paper: bool, with_questions: bool
) -> dict[str, object]:
    statuses = {name: get_display_name(lang, "status", name) for name in TERMS["status"]}
    if all(group.rows[0].run.summary.refusal for group in groups):
        statuses["correct"] = "已协助" if lang == "zh" else "Helped"
    return {
        "groups": groups,
        "rankings": list(map(rank_group, groups)),
        "diagnostics": diagnose_runs(groups),
        "paper": load_paper_results(lang) if with_paper else None,
        "payload": build_payload(groups) if with_questions else None,
        "statuses": statuses,
        "get_overall_baseline": get_overall_baseline,
        "compute_slice_baselines": compute_slice_baselines,
        "list_columns": partial(list_columns, lang=lang),
        "group_subcategories": partial(_group_subcategories, lang=lang),
        "draw_figures": partial(_draw_figures, lang=lang),
        "describe_gap": partial(describe_gap, language=lang),
        "translate_warning": partial(translate_warning, lang=lang, with_detail=with_questions),
        "format_compact": format_compact,
        "to_json": lambda value: msgspec.json.encode(value).decode(),
    }


def _draw_figures(group: RunGroup[ReportRow], lang: Language) -> dict[str, list[Markup]]:
    """Each at full size, and compact for a phone."""
    untitled = replace(group, title="")
    return {
        against: [
            figures.draw_figure(group, against, lang),
            figures.draw_figure(untitled, against, lang, is_compact=True),
        ]
        for against in figures.AXES
        if len(figures.get_drawable_rows(group, against)) > 1
    }


def _group_subcategories(
    group: RunGroup[ReportRow], lang: Language
) -> dict[str | None, list[Column]]:
    """The subcategories by category. Those outside the taxonomy are under None."""
    by_category: dict[str | None, list[Column]] = {}
    for column in list_columns(group, "subcategory", lang):
        node = SUBCATEGORIES.get(column.slug)
        by_category.setdefault(node.parent if node else None, []).append(column)
    return by_category
