"""Simulate how often a model that memorised part of `core` is flagged against a new seed."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from cseval import load_questions
from cseval.analysis.contamination import check_contamination
from tests.support.clustered_results import ResultSimulator, SimulationConfig, make_result

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=400)
arguments = parser.parse_args()

public = [question for question in load_questions("core") if question.origin == "generated"]
simulator = ResultSimulator(public + load_questions("generated", seed=7), SimulationConfig())
for fraction in (0, 0.1, 0.2, 0.3):
    flagged_count = 0
    for _ in range(arguments.trials):
        results = simulator.simulate_results(0.6)[0]
        # A question is memorised together with its translation.
        is_memorised = (simulator.rng.random(len(results)) < fraction)[simulator.items]
        contaminated = [
            make_result(q, True) if is_memorised[index] else results[index]
            for index, q in enumerate(public)
        ]
        flagged_count += check_contamination(contaminated, results[len(public) :]).flagged
    print(
        f"{fraction:.0%} memorised: flagged in {flagged_count / arguments.trials:.1%}", flush=True
    )
