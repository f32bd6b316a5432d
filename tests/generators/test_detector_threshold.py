import csv
import re
from collections import Counter
from fractions import Fraction

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)

NAME = "detector-threshold"


def solve_question(question):
    """Follow each group of the day's files to its final score, in exact fractions."""
    (lines,) = extract_code_blocks(question)
    rows = [{k: Fraction(v) for k, v in row.items()} for row in csv.DictReader(lines)]
    prose = question.question.rpartition("```")[2]
    benign, malware, capacity = map(int, re.findall(r"(?<![\d.])\d{2,}(?![\d%])", prose))
    fractions = [Fraction(int(percent), 100) for percent in re.findall(r"(\d+)%", prose)]
    passed_benign, passed_malware, evasive = fractions or (0, 0, 0)
    drop = Fraction(re.search(r"0\.\d", prose)[0]) if fractions else 0
    for row in rows:
        row["malware"] -= row.get("in_train", 0)
    benign_weight = benign * (1 - passed_benign) / sum(row["benign"] for row in rows)
    malware_weight = malware * (1 - passed_malware) / sum(row["malware"] for row in rows)
    benign_counts, malware_counts = Counter(), Counter()
    for row in rows:
        score, files = row["score_from"], row["malware"] * malware_weight
        benign_counts[score] += row["benign"] * benign_weight
        malware_counts[score] += files * (1 - evasive)
        malware_counts[score - drop] += files * evasive

    true = alerts = 0
    for score in benign_counts:
        if alerts + benign_counts[score] + malware_counts[score] > capacity:
            break
        true, alerts = (
            true + malware_counts[score],
            alerts + benign_counts[score] + malware_counts[score],
        )
    if re.search("precision|精确率", prose):
        return f"{round(100 * true / alerts)}%"
    return str(round(malware - true))


def test_targets_match_reference_solver():
    for question in generate_instances(NAME):
        assert select_letters(question, solve_question(question).__eq__) == question.answer


def test_target_rank_is_balanced():
    ranks = Counter()
    for question in generate_instances(NAME):
        numbers = [int(option.rstrip("%")) for option in question.options]
        ranks[sorted(numbers).index(numbers["ABCD".index(question.answer)])] += 1
    assert max(ranks.values()) < 0.335 * ranks.total()
