"""Which one-time codes a TOTP server accepts under window, replay, lockout and drift rules."""

import hmac
from base64 import b32encode
from dataclasses import dataclass
from random import Random

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block, join_sentences
from cseval.generators.types import (
    BilingualText,
    ExactValue,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

# How many time steps are listed, and how many attempts are made.
_SIZES = {"easy": (5, 7), "medium": (6, 8), "hard": (11, 16)}
_PERIOD = 30
_DATE, _MIDNIGHT = "2030-01-01", 1_893_456_000
_DRIFT = BilingualText(
    " Drift starts at 0, and each success sets it to the code's step minus the attempt's.",
    "漂移初始为 0，每次成功后置为“口令所属步 − 尝试所在步”。",
)


@dataclass
class Server:
    behind: int
    ahead: int
    # Seconds of lockout after two failures in a row, or 0 for none.
    lockout: int
    tracks_drift: bool
    drift: int = 0
    last: int = -1
    failures: int = 0
    locked_until: int = 0

    def verify_attempt(self, now: int, step: int) -> tuple[bool, BilingualText]:
        if now < self.locked_until:
            return False, BilingualText("locked out", "处于锁定期")
        centre = now // _PERIOD + self.drift
        if not centre - self.behind <= step <= centre + self.ahead:
            offset = f"{step - centre:+}"
            return self._record_failure(
                now, BilingualText(f"outside the window ({offset})", f"超出窗口（{offset}）")
            )
        if step <= self.last:
            return self._record_failure(
                now, BilingualText("not after the last accepted step", "不晚于上次通过的步")
            )
        self.last, self.failures = step, 0
        if not self.tracks_drift:
            return True, BilingualText("accepted", "通过")
        self.drift = step - now // _PERIOD
        return True, BilingualText(
            f"accepted, and drift is {self.drift}", f"通过，漂移为 {self.drift}"
        )

    def _record_failure(self, now: int, reason: BilingualText) -> tuple[bool, BilingualText]:
        self.failures += 1
        if self.lockout and self.failures == 2:
            self.failures, self.locked_until = 0, now + self.lockout
            return False, BilingualText(
                f"{reason.en}, which starts a lockout", f"{reason.zh}，并触发锁定"
            )
        return False, reason

    def describe_rules(self) -> BilingualText:
        centre = BilingualText("the step in which an attempt is made", "尝试所在的时间步")
        if self.tracks_drift:
            centre = BilingualText(
                "the attempt's own step plus the drift", "尝试所在的时间步与漂移之和"
            )
        english = (
            f"With n as {centre.en}, it accepts a code from steps n-{self.behind} to "
            f"n+{self.ahead}, if that step is later than the last accepted code's (none yet)."
        )
        chinese = (
            f"记{centre.zh}为 n，口令须属于第 n-{self.behind} 至 n+{self.ahead} 步，"
            "且晚于上次通过的口令所属的步（起初没有）。"
        )
        if self.tracks_drift:
            english, chinese = english + _DRIFT.en, chinese + _DRIFT.zh
        if self.lockout:
            english += (
                f" Two failures in a row lock the account for {self.lockout} s and reset the "
                "failure count. While it is locked, attempts are refused and change nothing."
            )
            chinese += (
                f"连续失败两次则计数清零并锁定 {self.lockout} 秒，其间的尝试被拒且不改变状态。"
            )
        return BilingualText(english, chinese)


def _compute_code(secret: bytes, step: int) -> str:
    digest = hmac.digest(secret, step.to_bytes(8), "sha1")
    offset = digest[-1] & 15
    return f"{(int.from_bytes(digest[offset : offset + 4]) & 0x7FFFFFFF) % 10**6:06}"


def _format_time(time: int) -> str:
    return f"{time // 60 % 60:02}:{time % 60:02}"


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    size, count = _SIZES[difficulty]
    server = Server(
        *rng.choice([(1, 1), (1, 1), (2, 1), (1, 0)][: 3 if difficulty == "hard" else 4]),
        lockout=0 if difficulty == "easy" else rng.choice([20, 30, 45]),
        tracks_drift=difficulty == "hard",
    )
    hour = rng.randrange(24)
    first = (_MIDNIGHT + hour * 3600) // _PERIOD + rng.randrange(100)
    steps = range(first, first + size)

    attempts, accepted, notes = [], [], []
    times = sorted(rng.sample(range(first * _PERIOD, steps.stop * _PERIOD), count))
    for number, now in enumerate(times, 1):
        # The question does not say whether a lockout includes its end time.
        if now == server.locked_until:
            raise ResampleError
        candidate_step = now // _PERIOD + server.drift + rng.choice([-2, -1, -1, 0, 0, 0, 1, 1, 2])
        step = min(max(candidate_step, first), steps[-1])
        success, reason = server.verify_attempt(now, step)
        attempts.append((now, step))
        accepted += [str(number)] * success
        start = _format_time(step * _PERIOD)
        notes.append(
            BilingualText(
                f"#{number} has the {start} code: {reason.en}.",
                f"#{number} 是 {start} 的口令：{reason.zh}。",
            )
        )
    if len(accepted) < 2 + server.tracks_drift or (server.lockout and not server.locked_until):
        raise ResampleError

    secret = rng.randbytes(10)
    codes = {step: _compute_code(secret, step) for step in steps}
    if len(set(codes.values())) < size:
        raise ResampleError
    table = format_code_block(
        [
            f"secret={b32encode(secret).decode()} hour={_DATE}T{hour:02}Z",
            *(f"{_format_time(step * _PERIOD)} {code}" for step, code in codes.items()),
        ]
    )
    log = format_code_block(
        f"#{n} {_format_time(now)} {codes[step]}" for n, (now, step) in enumerate(attempts, 1)
    )
    rules = server.describe_rules()
    return GeneratedQuestion(
        BilingualText(
            f"These are an account's TOTP codes, by the start (mm:ss) of each 30 s step.{table}"
            f"The server logs these attempts.{log}{rules.en} "
            "Which attempts are accepted? Give their numbers, without #, separated by commas.",
            f"某账户各 30 秒时间步的起点（分:秒）和 TOTP 口令如下。{table}"
            f"服务器记录了以下尝试。{log}{rules.zh}"
            "哪些尝试会通过？写出编号（不带 #），用逗号分隔。",
        ),
        ExactValue(", ".join(accepted)),
        join_sentences(notes),
    )


TOTP_WINDOW = Generator(
    name="totp-attempts",
    version=1,
    subcategory="mfa",
    level="ability",
    skill="reasoning",
    scenario="log-analysis",
    topic="TOTP validation windows, replay and resynchronisation",
    source="RFC 6238, sections 5.2 and 6; RFC 4226, section 7.3",
    generate_question=_generate_question,
)
