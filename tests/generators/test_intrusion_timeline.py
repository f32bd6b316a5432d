import re
from datetime import UTC, datetime, timedelta

from tests.support.generated_questions import extract_code_blocks, generate_instances

NEVER = datetime.max.replace(tzinfo=UTC)


def parse_successful_logins(lines):
    for section in "\n".join(lines).split("== ")[1:]:
        title, *entries = section.strip().split("\n")
        host, zone = title.split()[:2]
        correction = 0
        if skew_match := re.search(r"(\d+) s (fast|slow)", title):
            correction = int(skew_match[1]) * (1 if skew_match[2] == "slow" else -1)
        # Backwards, since a step corrects the lines above it.
        for entry in reversed(entries):
            words = entry.split()
            if "stepped" in words:
                correction = int(words[-2])
            elif words[1] == "Accepted":
                timestamp = datetime.fromisoformat(f"2030-01-01T{words[0]}{zone[3:]}").astimezone(
                    UTC
                )
                yield timestamp + timedelta(seconds=correction), host, words[2], words[4], words[6]


def solve_question(question):
    """Lower the earliest time of each compromise and theft until nothing changes."""
    (lines,) = extract_code_blocks(question)
    prose = question.question.rpartition("```")[2]
    attacker = re.search(r"\d+\.\d+\.\d+\.\d+", prose)[0]
    needs_password = re.search("stolen|窃取", prose)
    logins = list(parse_successful_logins(lines))
    assert len({login[0] for login in logins}) == len(logins)
    compromised_at, stolen_at, before = {}, {}, None
    while before != (compromised_at, stolen_at):
        before = dict(compromised_at), dict(stolen_at)
        for timestamp, host, method, user, source in logins:
            can_authenticate = not needs_password or (
                method == "password" and stolen_at.get(user, NEVER) < timestamp
            )
            if source == attacker or (
                can_authenticate and compromised_at.get(source, NEVER) < timestamp
            ):
                compromised_at[host] = min(timestamp, compromised_at.get(host, NEVER))
            if method == "password" and compromised_at.get(host, NEVER) <= timestamp:
                stolen_at[user] = min(timestamp, stolen_at.get(user, NEVER))
    first = min(compromised_at, key=compromised_at.get)
    return {
        "first_host": first,
        "first_utc": f"{compromised_at[first]:%H:%M:%S}",
        "compromised": sorted(compromised_at),
    }


def test_targets_match_reference_solver():
    for question in generate_instances("intrusion-timeline"):
        assert solve_question(question) == question.answer


def test_hard_logs_are_long():
    for question in generate_instances("intrusion-timeline"):
        assert question.difficulty != "hard" or 200 <= len(extract_code_blocks(question)[0]) <= 300
