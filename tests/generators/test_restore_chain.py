import re

from tests.support.generated_questions import extract_code_blocks, generate_instances


def parse_minutes(clock):
    return int(clock[:2]) * 60 + int(clock[3:])


def find_best_restores(question):
    """Search every legal sequence of RESTORE statements, as if times were sequence numbers."""
    (lines,) = extract_code_blocks(question)
    prose = question.question.rpartition("```")[2]
    times = [parse_minutes(clock) for clock in re.findall(r"\d\d:\d\d", prose)]
    stop = times[0] if times else 24 * 60
    backups, last_log, last_full = [], 0, None
    for line in lines:
        name, clock, kind = line.split()[:3]
        timestamp, lock = parse_minutes(clock), re.search(r"COMPLIANCE (\d+)h", line)
        survives = len(times) < 2 or (lock and timestamp + int(lock[1]) * 60 > times[1])
        if survives and name not in re.findall(r"B\d+", prose):
            backups.append((name, kind, timestamp, last_log, last_full))
        if kind == "LOG":
            last_log = timestamp
        elif kind == "FULL" and "COPY_ONLY" not in line:
            last_full = name

    states = [
        ([name], timestamp)
        for name, kind, timestamp, *_ in backups
        if kind == "FULL" and timestamp <= stop
    ]
    for used, now in states:
        for name, kind, timestamp, first, base in backups:
            if kind == "DIFF" and used == [base] and timestamp <= stop:
                states.append(([*used, name], timestamp))
            if kind == "LOG" and first <= now < min(timestamp, stop):
                states.append(([*used, name], min(timestamp, stop)))
    top = max((now, -len(used)) for used, now in states)
    return [(now, used) for used, now in states if (now, -len(used)) == top]


def test_targets_match_reference_solver():
    for question in generate_instances("restore-chain"):
        target = question.answer
        assert find_best_restores(question) == [
            (parse_minutes(target["recovery_point"]), target["restore"])
        ]
