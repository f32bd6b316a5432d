import re
from collections import Counter
from itertools import pairwise

from tests.support.generated_questions import extract_code_blocks, generate_instances

# AFL's lookup table from a count to one bit.
CLASSES = [0, 1, 2, 4] + [8] * 4 + [16] * 8 + [32] * 16 + [64] * 96 + [128] * 128


def count_edges(trace, ids):
    if not ids:
        return Counter(pairwise(trace))
    bitmap, previous = Counter(), 0
    for block in trace:
        bitmap[ids[block] ^ previous] += 1
        previous = ids[block] >> 1
    return bitmap


def find_queued_runs(lines, ids):
    virgin = {}
    for line in lines:
        number, path = line.split(": ")
        if "SIGSEGV" in path:
            continue
        trace = re.sub(r"\((\w+)\)\*(\d+)", lambda loop: loop[1] * int(loop[2]), path)
        before = dict(virgin)
        for index, count in count_edges(trace.replace(" ", ""), ids).items():
            virgin[index] = virgin.get(index, 255) & ~CLASSES[count]
        if virgin != before:
            yield number


def test_targets_match_reference_solver():
    for question in generate_instances("fuzzer-queue"):
        ids = {name: int(value) for name, value in re.findall(r"([A-Z])=(\d+)", question.question)}
        assert list(find_queued_runs(extract_code_blocks(question)[0], ids)) == [
            "0",
            *question.answer.split(","),
        ]
