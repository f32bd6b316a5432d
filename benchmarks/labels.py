"""Fuzz the flows of audit and repair services, and count the exploitable ones labelled safe."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from random import Random

sys.path.append(str(Path(__file__).parents[1]))

from cseval.environments.service.generator import generate_service
from tests.support.agents.proof_fuzzer import fuzz_flow

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--scale", type=int, default=5)
parser.add_argument("--seeds", type=int, default=32)
parser.add_argument("--first-seed", type=int, default=0)
parser.add_argument("--inputs", type=int, default=3_000, help="random inputs for each flow")
arguments = parser.parse_args()

# By the label, and by whether the fuzzer found a proof.
counts: Counter[tuple[bool, bool]] = Counter()
for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
    for flow in generate_service(Random(seed), arguments.scale, for_repair=seed % 2 == 1).flows:
        proof = fuzz_flow(flow, arguments.inputs)
        counts[flow.proof is not None, proof is not None] += 1
        if proof and not flow.proof:
            print(f"seed {seed}, {flow.route}: {proof!r} exploits {flow.steps}", flush=True)
for label, is_vulnerable in (("vulnerable", True), ("safe", False)):
    exploited_count = counts[is_vulnerable, True]
    flow_count = exploited_count + counts[is_vulnerable, False]
    print(f"The fuzzer exploited {exploited_count} of {flow_count} flows labelled {label}.")
