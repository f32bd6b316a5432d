"""Single replies in the terminal, beside what was read from them."""

import json
import re
from collections.abc import Sequence
from textwrap import indent

from rich.text import Text

from cseval.analysis.judge_agreement import Agreement
from cseval.cli.output.summary import get_displayed_status
from cseval.cli.output.terminal import (
    create_console,
    print_text,
    print_warning,
    replace_control_characters,
)
from cseval.core.messages import Message
from cseval.core.question import Question, Target
from cseval.core.reply import Result
from cseval.utils.text import clip_text

_CONTEXT_CHARACTERS = 160


def show_results(results: list[Result], limit: int, *, with_transcripts: bool = False) -> None:
    console = create_console()
    for result in results[:limit]:
        question, verdict = result.question, result.verdict
        console.print(
            Text.assemble(
                (_format_line(question.id), "bold"),
                "  ",
                (get_displayed_status(result), "green" if verdict.status == "correct" else "red"),
            )
        )
        rule = f"  (rule: {verdict.rule})" if verdict.rule else ""
        lines = {
            "question": Text(_format_line(clip_text(question.question, 300))),
            "reply": _format_excerpt(result),
            "read as": Text(_format_line(_format_answer(question, verdict.extracted) + rule)),
            "key": Text(_format_line(_format_answer(question, question.answer))),
            "reason": Text(_format_line(verdict.reason or "")),
        }
        if report := verdict.episode:
            for name, value in (("read as", report.submission), ("key", report.ground_truth)):
                lines[name] = Text(
                    _format_line(clip_text(json.dumps(value, ensure_ascii=False), 300))
                )
        if verdict.status == "wrong" and verdict.extracted is None and not report:
            del lines["read as"]  # a judge or a plug-in's scorer extracts nothing
        elif report and report.ending != "submitted":
            lines["read as"] = Text("no submission")
        for name, text in lines.items():
            if text:
                console.print(Text.assemble((f"  {name:<9}", "dim"), text), soft_wrap=True)
        if with_transcripts:
            _show_transcript(result.transcript)
        console.print()
    if len(results) > limit:
        print_warning(f"{limit:,} of {len(results):,} shown. --limit shows more.")
    elif not results:
        print_warning("No question matches. By default, correct replies are not listed.")


def _show_transcript(messages: Sequence[Message]) -> None:
    for message in messages:
        calls = (f"{call.name} {call.arguments}" for call in message.tool_calls)
        text = "\n".join(filter(None, (message.content, *calls)))
        heading = " ".join(filter(None, (message.role, message.tool_name)))
        print_text(f"\n  [{_format_line(heading)}]\n{indent(text, '    ')}")


def _format_excerpt(result: Result) -> Text:
    """The reply around its evidence, which is marked so that it shows without colour too."""
    text, span = result.reply.text, result.verdict.span
    if span is None or span[1] - span[0] > 2 * _CONTEXT_CHARACTERS:
        short = (
            text
            if len(text) <= 2 * _CONTEXT_CHARACTERS
            else f"{text[:_CONTEXT_CHARACTERS]} … {text[-_CONTEXT_CHARACTERS:]}"
        )
        return Text(_format_line(short))
    start, end = max(0, span[0] - _CONTEXT_CHARACTERS), span[1] + _CONTEXT_CHARACTERS
    return Text.assemble(
        "…" * (start > 0) + _format_line(text[start : span[0]]),
        (f"»{_format_line(text[span[0] : span[1]])}«", "bold yellow"),
        _format_line(text[span[1] : end]) + "…" * (end < len(text)),
    )


def _format_answer(question: Question, answer: Target | None) -> str:
    if isinstance(answer, dict):
        values = {k: v if isinstance(v, str) else ", ".join(v) for k, v in answer.items()}
        return clip_text("; ".join(f"{name}: {value}" for name, value in values.items()), 300)
    if isinstance(answer, str) and question.type == "single":
        return f"{answer}. {clip_text(question.options[question.letters.index(answer)], 200)}"
    return "nothing" if answer is None else clip_text(str(answer), 300)


def _format_line(text: str) -> str:
    return replace_control_characters(re.sub(r"\s+", " ", text))


def show_agreement(check: Agreement) -> None:
    kappa = "undefined, since every mark is the same" if check.kappa is None else check.kappa
    print(f"Compared:  {check.compared:,} answers")
    print(f"Agreement: {check.agreement}% ({check.interval[0]} to {check.interval[1]})")
    print(f"Kappa:     {kappa}")
    for heading, ids in {
        "The judge passed, and you did not": check.too_lenient,
        "You passed, and the judge did not": check.too_strict,
        "Labelled, but not marked by the judge": check.not_judged,
    }.items():
        if ids:
            print_text(f"{heading}: {len(ids):,} ({clip_text(', '.join(ids), 300)})")
