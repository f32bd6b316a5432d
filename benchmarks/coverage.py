"""Simulate how often 95% intervals cover the true score, and the error rates of `compare`."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

from cseval import load_questions
from cseval.analysis.comparison import compare_results
from cseval.datasets.select import select_sample
from cseval.metrics.accuracy import compute_scores
from tests.support.clustered_results import ResultSimulator, SimulationConfig

CONFIGS = {
    "alike": SimulationConfig(generator=0),
    "harder": SimulationConfig(harder=0.7),
    "far-apart": SimulationConfig(generator=0.45),
    "collapsing": SimulationConfig(collapse=0.05),
}
SETS = {
    "core": {},
    "limit-500": {"limit": 500},
    "limit-100": {"limit": 100},
    "one-category": {"categories": ["data"]},
    "one-subcategory": {"categories": ["mfa"]},
}
SLICES = {"category": "categories", "subcategory": "subcategories"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=400)
parser.add_argument("--configs", nargs="+", choices=CONFIGS, default=list(CONFIGS))
parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
parser.add_argument("--skills", nargs="+", type=float, default=[0.3, 0.6, 0.9])
parser.add_argument("--scores-only", action="store_true", help="Skip the comparisons.")
arguments = parser.parse_args()


def measure_coverage(simulator, skill):
    """Each trial has two equal models, and a third that is five points weaker."""
    expected, expected_weaker = (
        simulator.get_expected_scores(skill),
        simulator.get_expected_scores(skill - 0.05),
    )
    masks = {
        field: {
            name: np.array([getattr(q, field) == name for q in simulator.questions])
            for name in {getattr(q, field) for q in simulator.questions}
        }
        for field in SLICES
    }
    outcomes = defaultdict(list)

    def record_coverage(column, estimate, true_value):
        low, high = estimate.interval
        outcomes[column].append(low <= round(true_value, 2) <= high)

    for _ in range(arguments.trials):
        skills = [skill] if arguments.scores_only else [skill, skill, skill - 0.05]
        first, *others = simulator.simulate_results(*skills)
        scores = compute_scores(first)
        record_coverage("score", scores, expected.mean())
        for field, plural in SLICES.items():
            for name, score in getattr(scores, plural).items():
                record_coverage(field, score, expected[masks[field][name]].mean())
        if arguments.scores_only:
            continue
        equal, weaker = others
        comparison = compare_results(first, weaker)
        record_coverage("gap", comparison.overall, (expected_weaker - expected).mean())
        for name, gap in comparison.categories.items():
            record_coverage(
                "category gap", gap, (expected_weaker - expected)[masks["category"][name]].mean()
            )
        null_comparison = compare_results(first, equal)
        outcomes["false positive, overall"].append(null_comparison.overall.significant)
        outcomes["false positive, category"].append(
            any(gap.significant for gap in null_comparison.categories.values())
        )
        outcomes["false positive, drop"].append(null_comparison.dropped)
        outcomes["true positive, drop"].append(comparison.dropped)
    return {column: f"{100 * fmean(values):.1f}" for column, values in outcomes.items()}


core, header = load_questions("core"), None
for set_name in arguments.sets:
    for config in arguments.configs:
        for skill in arguments.skills:
            seed = [list(SETS).index(set_name), list(CONFIGS).index(config), round(100 * skill)]
            rates = measure_coverage(
                ResultSimulator(select_sample(core, **SETS[set_name]), CONFIGS[config], seed), skill
            )
            if not header:
                print(header := " | ".join(["questions", "generators", "skill", *rates]))
            print(set_name, config, f"{skill:.0%}", *rates.values(), sep=" | ", flush=True)
