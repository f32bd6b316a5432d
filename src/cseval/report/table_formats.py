"""A table of text as Markdown or LaTeX."""

import re
from collections.abc import Callable
from typing import NamedTuple

from cseval.core.question import Language

_LATEX = {c: f"\\{c}" for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break, these would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    "·": r"\textperiodcentered{}",
}


class TableFormat(NamedTuple):
    escape: Callable[[str], str]
    # A format string for one value.
    bold: str
    # Takes a title that is not escaped, and records that are. The first record is the header.
    render: Callable[[str, list[list[str]], Language], str]


def _render_markdown(title: str, records: list[list[str]], lang: Language) -> str:
    headers, *body = records
    rule = [":--", *["--:"] * (len(headers) - 1)]
    lines = [f"| {' | '.join(record)} |" for record in (headers, rule, *body)]
    return "\n".join([_escape_markdown(title), "", *lines, ""])


def _render_latex(title: str, records: list[list[str]], lang: Language) -> str:
    headers, *body = records
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}" + (r" and ctex" if lang == "zh" else ""),
            r"\begin{table*}",
            r"\centering",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(headers) - 1)}}}",
            r"\toprule",
            " & ".join(headers) + r" \\",
            r"\midrule",
            *(" & ".join(record) + r" \\" for record in body),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\caption{{{_escape_latex(title)}}}",
            r"\end{table*}",
            "",
        ]
    )


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _flatten_text(text))


def _escape_latex(text: str) -> str:
    return _flatten_text(text).translate(str.maketrans(_LATEX))


def _flatten_text(text: str) -> str:
    """One line with no control characters, since a table may go to a terminal."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


# By file suffix.
TABLE_FORMATS = {
    ".md": TableFormat(_escape_markdown, "**{}**", _render_markdown),
    ".tex": TableFormat(_escape_latex, r"\textbf{{{}}}", _render_latex),
}
