import re
from collections import Counter
from ctypes import c_int32

from tests.support.generated_questions import extract_code_blocks, generate_instances


def compute_serial_distance(one, other):
    """Serial-number distance, as a TCP stack computes it."""
    return c_int32(one - other).value


def solve_question(state, lines):
    tcb = {name: int(value) for name, value in re.findall(r"(\S+)=(\d+)", state)}
    outcomes = {"accepted": [], "challenged": []}
    for line in lines:
        number = line.split()[0]
        seq, *rest = map(int, re.findall(r"\d+", line)[1:])
        offset = compute_serial_distance(seq, tcb["RCV.NXT"])
        inside = offset in range(tcb["RCV.WND"])
        if "[R]" in line and not offset:
            return outcomes | {"reset": number}
        if "[S]" in line or ("[R]" in line and inside):
            outcomes["challenged"].append(number)
        elif rest and (
            inside or compute_serial_distance(rest[0] - 1, tcb["RCV.NXT"]) in range(tcb["RCV.WND"])
        ):
            end, ack = rest
            if (
                compute_serial_distance(ack, tcb["SND.NXT"]) <= 0
                and compute_serial_distance(tcb["SND.UNA"], ack) <= tcb["MAX.SND.WND"]
            ):
                # Whether to queue data that is out of order is up to the stack.
                assert not offset
                outcomes["accepted"].append(number)
                tcb["RCV.NXT"] = end
                if compute_serial_distance(ack, tcb["SND.UNA"]) > 0:
                    tcb["SND.UNA"] = ack
    return None


def test_targets_match_reference_solver():
    for question in generate_instances("tcp-challenge-ack"):
        (state,), lines = extract_code_blocks(question)
        assert solve_question(state, lines) == question.answer


def test_reset_position_varies():
    position_counts = Counter(
        (q.difficulty, q.answer["reset"]) for q in generate_instances("tcp-challenge-ack")
    )
    assert max(position_counts.values()) < position_counts.total() / 3 * 0.7
