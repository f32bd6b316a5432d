"""Write one table or one figure, for a paper or a README."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal

from cseval.core.question import Language
from cseval.errors import InputError
from cseval.report import figures, tables
from cseval.report.grid import build_grid
from cseval.report.model_metadata import GivenFacts
from cseval.report.output_paths import check_output_path
from cseval.report.paper_results import load_paper_results
from cseval.report.ranking import list_confounders
from cseval.report.run_groups import ReportRow, RunGroup, RunRow, Runs, group_runs, sort_checkpoints
from cseval.report.table_formats import TABLE_FORMATS
from cseval.report.warning_translations import translate_warning
from cseval.tabular.writers import encode_csv, encode_xlsx
from cseval.utils.files import write_file
from cseval.utils.optional_dependencies import require_extra

_MISSING_VALUES = {
    "cost": "cost, which --facts gives as input_price and output_price",
    "latency": "latency, which only `cseval run` records",
}


def write_table(
    runs: Runs | None,
    file: str | PathLike[str] | None,
    *,
    by: Literal["category", "subcategory", "data"] | None = None,
    facts: GivenFacts | None = None,
    lang: Language = "en",
) -> bool:
    """Write scores as .md, .tex, .xlsx or .csv. With no runs, they are the paper's.

    With no `file`, Markdown is printed. `by` defaults to "data" for runs on several data sets, and
    else to "category". Returns whether every run is complete.
    """
    suffix = ".md" if file is None else _check_suffix(file, ".md", ".tex", ".xlsx", ".csv")
    if by not in (None, "category", "subcategory", "data"):
        raise InputError(f"by must be category, subcategory or data, not {by!r}.")
    groups: Sequence[RunGroup[ReportRow]]
    grid = None
    if runs is None:
        if by not in (None, "category"):
            raise InputError(f"The paper gives no scores by {by}.")
        groups = [load_paper_results(lang)]
    else:
        run_groups = group_runs(runs, facts, lang)
        data_names = {group.rows[0].run.summary.data for group in run_groups}
        if by == "data" or (by is None and len(data_names) > 1):
            loaded = [row.run for group in run_groups for row in group.rows]
            grid = build_grid(group_runs(loaded, facts, lang, merge_samples=True))
        groups = [replace(group, rows=sort_checkpoints(group.rows)) for group in run_groups]
    field = by or "category"
    if table_format := TABLE_FORMATS.get(suffix):
        texts = (
            [tables.render_grid(grid, table_format, lang)]
            if grid
            else [
                tables.render_table(_add_confounders(group, lang), field, table_format, lang)
                for group in groups
            ]
        )
        content = "\n".join(texts).encode()
    else:
        records = (
            tables.build_grid_sheet_rows(grid, lang)
            if grid
            else tables.build_sheet_rows(groups, field, lang)
        )
        content = encode_csv(records) if suffix == ".csv" else encode_xlsx({"Scores": records})
    if file is None:
        print(content.decode(), end="")
    else:
        check_output_path(file, groups, facts)
        write_file(Path(file), content)
    return all(row.complete for group in groups for row in group.rows)


def write_figure(
    runs: Runs | None,
    file: str | PathLike[str],
    *,
    against: figures.Against | None = None,
    facts: GivenFacts | None = None,
    lang: Language = "en",
) -> bool:
    """Draw scores as SVG (.svg) or PNG (.png). With no runs, they are the paper's.

    `against` defaults to "step" for checkpoints of one size, and else to "parameters". Returns
    whether every run is complete.
    """
    if against is not None and against not in figures.AXES:
        raise InputError(f"A figure is against {', '.join(figures.AXES)}, not {against!r}.")
    as_png = _check_suffix(file, ".svg", ".png") == ".png"
    if as_png:
        require_extra("png", "A PNG figure")
    groups: Sequence[RunGroup[ReportRow]] = (
        [load_paper_results(lang)]
        if runs is None
        else group_runs(runs, facts, lang, merge_samples=True)
    )
    group, *others = groups
    check_output_path(file, groups, facts)
    if others:
        raise InputError(
            f"A figure shows scores on one set of questions, but {group.rows[0].label} has "
            f"{group.title} and {others[0].rows[0].label} has {others[0].title}."
        )
    against = against or figures.choose_axis(group)
    drawable = figures.get_drawable_rows(group, against)
    if runs is None and not drawable:
        raise InputError(f"The paper gives no {against} for its models.")
    if runs is not None and (missing := [e for e in group.rows if e not in drawable]):
        missing_value = _MISSING_VALUES.get(against, f"`{against}`, which --facts gives")
        if missing[0].overall.accuracy is None:
            missing_value = "score"
        raise InputError(f"{missing[0].label} can't be drawn: it has no {missing_value}.")
    svg = str(figures.draw_figure(_add_confounders(group, lang), against, lang))
    write_file(Path(file), _render_png(svg) if as_png else svg.encode())
    return all(row.complete for row in group.rows)


def _add_confounders(group: RunGroup[ReportRow], lang: Language) -> RunGroup[ReportRow]:
    """The title is the only text that goes with a table or a figure."""
    rows = [row for row in group.rows if isinstance(row, RunRow)]
    notes = " ".join(translate_warning(text, lang) for text in list_confounders(rows))
    return (
        replace(group, title=group.title + ("。" if lang == "zh" else ". ") + notes)
        if notes
        else group
    )


def _check_suffix(file: str | PathLike[str], *known: str) -> str:
    if (suffix := Path(file).suffix.lower()) not in known:
        raise InputError(f"The name {file} must end in {' or '.join(known)}.")
    return suffix


def _render_png(svg: str) -> bytes:
    from resvg_py import svg_to_bytes

    return svg_to_bytes(svg, background="white", zoom=3)
