"""Measure the bias of `--limit`, and how often its interval covers the score on the whole set."""

import argparse
import csv
import random
from pathlib import Path
from statistics import fmean, stdev

from cseval import Reply, Result, Verdict, load_questions
from cseval.datasets.select import select_weighted
from cseval.metrics.accuracy import compute_scores

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument(
    "--answers",
    nargs=2,
    metavar=("TSV", "COLUMN"),
    help="A letter for each question. By default, a simulated model scores 40 to 95 by category.",
)
parser.add_argument("--limits", nargs="+", type=int, default=[50, 200, 500, 1000])
parser.add_argument("--types", nargs="+", default=[])
parser.add_argument("--seeds", type=int, default=200)
arguments = parser.parse_args()

questions = load_questions(arguments.data)
if arguments.answers:
    file, column = arguments.answers
    rows = csv.DictReader(Path(file).read_text(encoding="utf-8").splitlines(), delimiter="\t")
    correct = {q.id for q, row in zip(questions, rows, strict=True) if row[column] == q.answer}
else:
    rng = random.Random(0)
    correct = {
        q.id for q in questions if rng.random() < random.Random(str(q.category)).uniform(0.4, 0.95)
    }


def score_sample(limit, seed):
    sample, weights = select_weighted(questions, types=arguments.types, limit=limit, seed=seed)
    verdicts = (Verdict("wrong"), Verdict("correct"))
    return compute_scores(
        [Result(q, Reply(), verdicts[q.id in correct], weight=weights.get(q.id, 1)) for q in sample]
    )


expected = score_sample(None, 0).accuracy
print(f"Whole set: {expected:.2f}\nlimit | bias | its standard error | coverage")
for limit in arguments.limits:
    scores = [score_sample(limit, seed) for seed in range(arguments.seeds)]
    errors = [score.accuracy - expected for score in scores]
    coverage = fmean(score.interval[0] <= expected <= score.interval[1] for score in scores)
    standard_error = stdev(errors) / len(errors) ** 0.5
    print(f"{limit} | {fmean(errors):+.2f} | {standard_error:.2f} | {coverage:.1%}", flush=True)
