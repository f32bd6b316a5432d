"""The paper's results, as reference figures.

Scores are from Table 10 and sizes from Table 2 of CS-Eval (Yu et al., 2024, arXiv:2411.16239).
DeepSeek-V2's active parameters are its makers' figure, and steps number each line's models here.
"""

import csv
from pathlib import Path

from cseval.core.question import LANGUAGES, Language
from cseval.core.taxonomy import CATEGORIES
from cseval.report.model_metadata import parse_facts_row
from cseval.report.run_groups import PlainScore, ReportRow, RunGroup
from cseval.tabular.types import Row

_FILE = Path(__file__).with_name("published.csv")
_TITLES = {
    "en": "The official questions, as published by Yu et al., 2024 (arXiv:2411.16239, Table 10)",
    "zh": "官方题目，数据引自 Yu 等（2024，arXiv:2411.16239，表 10）",
}


def load_paper_results(lang: Language) -> RunGroup[ReportRow]:
    rows = []
    for record in csv.DictReader(_FILE.read_text(encoding="utf-8").splitlines()):
        overall = PlainScore(float(record.pop("overall")))
        slices = {
            kind: {slug: PlainScore(float(record.pop(slug))) for slug in sorted(slugs)}
            for kind, slugs in (("category", CATEGORIES), ("language", LANGUAGES))
        }
        name, facts = parse_facts_row(Row(_FILE.name, record["run"], record))
        rows.append(ReportRow(name, facts, overall, slices, complete=True))
    return RunGroup(_TITLES[lang], rows)
