import re

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def parse_label_masks(line):
    """Each label as bits, with the grade in unary, so that the lattice is bitwise."""
    return {
        policy: (1 << int(grade))
        - 1
        + sum(1 << 16 + int(compartment) for compartment in rest.split("+") if compartment)
        for policy, grade, rest in re.findall(r"(mls|biba)/(\d+):?([\d+]*)", line)
    }


def find_granted_requests(question):
    (lines,) = extract_code_blocks(question)
    uses_low_water_mark = re.search("low-water-mark|低水位", question.question)
    processes = {line.split(":")[0]: parse_label_masks(line) for line in lines if line[0] != "#"}
    for line in lines[len(processes) :]:
        number, name, action, *_ = line.split()
        process, file = processes[name], parse_label_masks(line)
        source, sink = (file, process) if action == "read" else (process, file)
        lowers_integrity = uses_low_water_mark and action == "read"
        leaks = source["mls"] & ~sink["mls"]
        corrupts = sink.get("biba", 0) & ~source.get("biba", 0)
        if not leaks and (lowers_integrity or not corrupts):
            if lowers_integrity:
                process["biba"] &= file["biba"]
            yield number


def test_targets_match_reference_solver():
    for question in generate_instances("lattice-access"):
        assert (
            select_letters(question, list(find_granted_requests(question)).__contains__)
            == question.answer
        )
