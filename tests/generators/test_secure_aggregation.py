import re

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def parse_known_sums(question):
    (lines,) = extract_code_blocks(question)
    threshold = int(re.search(r"t=(\d)", question.question)[1])
    for line in lines:
        row = dict(word.split("=") for word in line.split())
        selected = set(row["selected"].split(","))
        drops = dict(re.findall(r"(\w)@(\w+)", line))
        if len(selected - drops.keys()) >= threshold and row.get("dp_sigma", "0") == "0":
            yield {name for name in selected if drops.get(name, "Unmasking") == "Unmasking"}
    yield from map(set, re.findall(r"(?:Afterwards|事后) (\w) ", question.question))


def test_targets_match_reference_solver():
    """A vector is fixed exactly when no solution of the homogeneous system moves it."""
    from scipy.linalg import null_space

    for question in generate_instances("secure-aggregation"):
        sums = list(parse_known_sums(question))
        clients = sorted(set().union(*sums, (option[-1] for option in question.options)))
        null_basis = null_space([[float(name in members) for name in clients] for members in sums])
        fixed = {
            name for name, row in zip(clients, null_basis, strict=True) if all(abs(row) < 1e-9)
        }
        assert select_letters(question, lambda option: option[-1] in fixed) == question.answer
