"""Helpers that write tables and summarize the questions that are loaded from them."""

import csv
import io
from pathlib import Path

import xlsxwriter

from cseval import load_questions


def load_summaries(data):
    return [(q.question, q.type, q.options, q.answer, q.category) for q in load_questions(data)]


def write_text(text, name="q.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def write_table(rows, name="q.csv", encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return write_text(text.getvalue(), name, encoding)


def write_workbook(**sheets):
    """A cell given as a pair is a value and its number format."""
    with xlsxwriter.Workbook("q.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for y, cells in enumerate(rows):
                for x, cell in enumerate(cells):
                    value, code = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(y, x, value, book.add_format({"num_format": code}))
    return "q.xlsx"
