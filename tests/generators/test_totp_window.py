import re
from base64 import b32decode
from datetime import datetime
from functools import cache

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from tests.support.generated_questions import extract_code_blocks, generate_instances


def find_accepted_attempts(question):
    (header, *table), log = extract_code_blocks(question)
    secret, hour = re.fullmatch(r"secret=(\w+) hour=(\S+)", header).groups()
    token = TOTP(b32decode(secret), 6, SHA1(), 30, enforce_key_length=False)
    code_at = cache(lambda time: token.generate(time).decode())

    def parse_timestamp(clock):
        return int(datetime.fromisoformat(hour.replace("Z", f":{clock}Z")).timestamp())

    for clock, code in map(str.split, table):
        assert code_at(parse_timestamp(clock)) == code
    low, high = map(int, re.search(r"n(-\d) \S+ n(\+\d)", question.question).groups())
    lockout = re.search(r"(?:account for|锁定) (\d+)", question.question)
    drifts = re.search("drift|漂移", question.question)
    skew, used, failed = 0, [], []
    for number, clock, code in map(str.split, log):
        now = parse_timestamp(clock)
        if lockout and any(now <= second + int(lockout[1]) for second in failed[1::2]):
            continue
        start = now - now % 30
        window = [start + skew + 30 * offset for offset in range(low, high + 1)]
        matching_steps = [
            time for time in window if code_at(time) == code and time > max(used, default=0)
        ]
        if matching_steps:
            used, failed = used + matching_steps, []
            skew = matching_steps[0] - start if drifts else 0
            yield number[1:]
        else:
            failed.append(now)


def test_targets_match_reference_solver():
    for question in generate_instances("totp-attempts"):
        assert ", ".join(find_accepted_attempts(question)) == question.answer
