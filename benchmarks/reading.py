"""Measure the speed of rule-based scoring or, given labeled replies, its agreement with them."""

import argparse
import json
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

import cseval
from cseval import Question, Reply
from cseval.scorers.rule_based import score_completion

OPTIONS = ("ARP spoofing", "Session fixation", "DNS cache poisoning", "Clickjacking")
BASE = Question(id="q", type="subjective", language="en", question="Which is it?", answer="x")
SINGLE = replace(BASE, type="single", options=OPTIONS, answer="B")
MULTIPLE = replace(SINGLE, type="multiple", answer="BD")
TRUE_FALSE = replace(BASE, type="true_false", answer=False)
VALUE = replace(BASE, type="experimental", checker="value", answer="ws51")
CWE = replace(BASE, type="extraction", fields=("cwe_id",), answer={"cwe_id": "CWE-89"})
FIELDS = replace(CWE, fields=("host", "port"), answer={"host": "ws51", "port": "22"})
# {n} differs in every repetition, so that caching does not inflate the result.
SHORT_REPLIES = [
    (SINGLE, "B"),
    (SINGLE, "The answer is B."),
    (SINGLE, "B. Session fixation"),
    (SINGLE, "The answer is B, because id {n} is set in advance."),
    (SINGLE, "Session fixation"),
    (MULTIPLE, "Answer: B, D"),
    (TRUE_FALSE, "False"),
    (TRUE_FALSE, "这个说法是错误的。"),
    (VALUE, "Answer: ws51"),
    (VALUE, "Answer: ws{n}"),
    (VALUE, "That gives ws{n}."),
    (CWE, "The best match is CWE-{n}."),
    (FIELDS, "host: ws51\nport: 22"),
    (FIELDS, "host: ws{n}\nport: 22"),
    (BASE, "Use parameterised queries."),
]
LONG_REPLIES = {
    "50 KB of reasoning": "<think>" + "Maybe A, or is it C? " * 2400 + "</think>Answer: B",
    "4 MB of prose": "The log shows a login from one host. " * 110_000 + "\nAnswer: B",
    "4 MB of candidates": "Answer: A, CWE-20 (no) host: x " * 130_000,
}


def measure_cpu_seconds(question: Question, text: str, repeat_count: int) -> float:
    warm_up, *replies = (Reply(text=text.format(n=n)) for n in range(repeat_count + 1))
    score_completion(question, warm_up)
    start = time.process_time()
    for reply in replies:
        score_completion(question, reply)
    return (time.process_time() - start) / repeat_count


def print_speed() -> None:
    for question, text in SHORT_REPLIES:
        print(f"{1 / measure_cpu_seconds(question, text, 3000):9,.0f}/s  {question.type}  {text!r}")
    for name, text in LONG_REPLIES.items():
        questions = (SINGLE, TRUE_FALSE, VALUE, CWE, FIELDS)
        seconds = [measure_cpu_seconds(question, text, 1) for question in questions]
        print(f"{name}: {1000 * min(seconds):,.1f} to {1000 * max(seconds):,.1f} ms")


def print_agreement(path: Path) -> None:
    labels = {row["id"]: row["chosen"] for row in map(json.loads, path.read_bytes().splitlines())}
    with TemporaryDirectory() as output_directory:
        results = cseval.score(path, out=output_directory).results
        answers = {result.question.id: result.verdict.extracted for result in results}
    outcomes = Counter(
        "agree" if answers[id_] == label else "unread" if answers[id_] is None else "another answer"
        for id_, label in labels.items()
    )
    for outcome, count in outcomes.most_common():
        print(f"{outcome}: {count:,} ({count / len(labels):.2%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "replies", type=Path, nargs="?", help="JSON Lines of id, prompt, response and chosen."
    )
    if replies_path := parser.parse_args().replies:
        print_agreement(replies_path)
    else:
        print_speed()
