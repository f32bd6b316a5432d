"""How a TCP endpoint hardened by RFC 5961 treats forged resets, SYNs and data."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import (
    format_code_block,
    format_labeled_sentence,
    join_sentences,
)
from cseval.generators.types import (
    BilingualText,
    Extraction,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

# Numbers are kept unwrapped, so that plain comparisons hold, and wrapped only for display.
_SPACE = 2**32
# The minimum and maximum count of segments before the reset.
_LENGTHS = {"easy": (3, 5), "medium": (5, 9), "hard": (10, 14)}
_OUTCOMES = {
    "reset": BilingualText(
        "RST exactly at RCV.NXT, resets", "RST 的序号恰好等于 RCV.NXT，连接复位"
    ),
    "inexact": BilingualText(
        "RST in the window but inexact, challenged",
        "RST 在窗口内但序号不等于 RCV.NXT，触发 challenge ACK",
    ),
    "stray": BilingualText("RST outside the window, silently dropped", "RST 在窗口外，静默丢弃"),
    "syn": BilingualText(
        "a SYN is challenged at any sequence number", "SYN 不论序号都触发 challenge ACK"
    ),
    "misplaced": BilingualText(
        "data already received or past the window, dropped", "数据重复或超出窗口，丢弃"
    ),
    "bad ack": BilingualText("unacceptable ACK, data dropped", "确认号不在可接受范围内，丢弃数据"),
    "data": BilingualText("data accepted", "数据被接受"),
}


class Segment(NamedTuple):
    flags: str
    seq: int
    length: int = 0
    ack: int = 0

    def __str__(self) -> str:
        data = f":{(self.seq + self.length) % _SPACE}, ack {self.ack}" if self.length else ""
        return f"[{self.flags}], seq {self.seq % _SPACE}{data}"


@dataclass
class Endpoint:
    expected: int
    window: int
    unacknowledged: int
    sent: int
    peer_window: int

    def receive_segment(self, segment: Segment) -> str:
        if segment.flags == "S":
            return "syn"
        if segment.flags == "R":
            if segment.seq == self.expected:
                return "reset"
            return "inexact" if 0 < segment.seq - self.expected < self.window else "stray"
        if not -segment.length < segment.seq - self.expected < self.window:
            return "misplaced"
        if not self.unacknowledged - self.peer_window <= segment.ack <= self.sent:
            return "bad ack"
        # Data that gets this far is always drawn in order, so none is ever queued.
        self.expected += segment.length
        self.unacknowledged = max(self.unacknowledged, segment.ack)
        return "data"


def _sample_segment(
    rng: Random, host: Endpoint, decoy_sequences: list[int], oldest: int
) -> Segment:
    """A segment near a boundary. `decoy_sequences` holds RCV.NXT after incorrect verdicts."""
    random_value = rng.random()
    edge = host.expected + host.window
    if random_value < 0.1:
        return Segment("S", rng.choice([host.expected, edge + rng.randrange(1, 9000)]))
    if random_value < 0.52:
        guesses = [
            edge - rng.randrange(1, 90),
            edge,
            edge + rng.randrange(90),
            *decoy_sequences[-2:] * 2,
        ]
        return Segment("R", rng.choice([seq for seq in guesses if seq != host.expected]))
    floor = host.unacknowledged - host.peer_window
    acks = [
        rng.randint(host.unacknowledged, host.sent),
        rng.randint(host.unacknowledged, host.sent),
        floor + rng.randrange(200),
        floor - rng.randrange(1, 200),
        # In range at the start, and out of it once SND.UNA has moved on.
        oldest + rng.randrange(200),
        host.sent + rng.randrange(1, 200),
    ]
    if random_value > 0.82:
        # Assume the opposite of the last verdict, so that later segments do not leak it.
        gap = decoy_sequences[-1] - host.expected
        if gap < 0:
            return Segment("P.", decoy_sequences[-1], rng.randint(1, -gap), acks[0])
        if gap > 0:
            return Segment(
                "P.", decoy_sequences[-1], rng.randrange(20, 500), rng.choice(acks[3::2])
            )
    seq = host.expected if rng.random() < 0.88 else edge + rng.randrange(9000, 20000)
    return Segment("P.", seq, rng.randrange(20, 500), rng.choice(acks))


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    first = _SPACE - rng.randrange(300, 1500) if difficulty == "hard" else rng.randrange(999, 9999)
    una = rng.randrange(5000, 7000)
    host = Endpoint(
        first,
        rng.choice([1024, 2048, 2920, 4096]),
        una,
        una + rng.randrange(600, 2000),
        rng.choice([2048, 2920, 4096]),
    )
    state = (
        f"RCV.NXT={first} RCV.WND={host.window} SND.UNA={una} SND.NXT={host.sent} "
        f"MAX.SND.WND={host.peer_window}"
    )
    segments, outcomes, notes = [], [], []
    decoy_sequences = [first - rng.randrange(1, 50)]
    count = rng.randint(*_LENGTHS[difficulty])
    for number in range(1, count + 2):
        before = host.expected
        segment = Segment("R", before)
        if number <= count:
            segment = _sample_segment(rng, host, decoy_sequences, una - host.peer_window)
        if segment in segments:
            raise ResampleError
        outcome = host.receive_segment(segment)
        if segment.seq == before and segment.length:
            decoy_sequences.append(before if outcome == "data" else before + segment.length)
        segments.append(segment)
        outcomes.append(outcome)
        moved = f" (RCV.NXT={host.expected % _SPACE}, SND.UNA={host.unacknowledged})"
        reason = BilingualText(
            *(translation + moved * (outcome == "data") for translation in _OUTCOMES[outcome])
        )
        notes.append(format_labeled_sentence(str(number), reason))
    # Trailing resets keep the effective reset from always being last.
    for _ in range(rng.randrange(3)):
        segments.append(Segment("R", host.expected + rng.randrange(1, 400)))

    def find_segment_numbers(*kinds: str) -> list[str]:
        numbers = [str(n) for n, outcome in enumerate(outcomes, 1) if outcome in kinds]
        if not numbers:
            raise ResampleError
        return numbers

    capture = (
        format_code_block([state]),
        format_code_block(f"{n} {segment}" for n, segment in enumerate(segments, 1)),
    )
    return GeneratedQuestion(
        BilingualText(
            "A host applies all of RFC 5961, with no rate limit. An established TCP connection is "
            f"in this state, and its windows stay the same size.{capture[0]}"
            f"These segments, some forged, arrive as listed (tcpdump -S):{capture[1]}"
            "Stop when the connection is reset. By number, give the data segments it accepts "
            "(accepted), the RSTs and SYNs that draw a challenge ACK (challenged), and the segment "
            "that resets it (reset).",
            "某主机完整实现 RFC 5961，且不对 challenge ACK 限速。"
            "一条已建立的 TCP 连接状态如下，窗口大小不变。"
            f"{capture[0]}以下报文段依次到达，部分为伪造（tcpdump -S）：{capture[1]}"
            "分析到连接复位为止，按编号给出：被接受的数据段（accepted）、"
            "触发 challenge ACK 的 RST 和 SYN（challenged）、使连接复位的段（reset）。",
        ),
        Extraction(
            {
                "accepted": find_segment_numbers("data"),
                "challenged": find_segment_numbers("inexact", "syn"),
                "reset": find_segment_numbers("reset")[0],
            }
        ),
        join_sentences(notes),
    )


TCP_CHALLENGE = Generator(
    name="tcp-challenge-ack",
    version=1,
    subcategory="protocol-security",
    level="ability",
    skill="reasoning",
    scenario="traffic-analysis",
    topic="Blind in-window attacks on TCP",
    source="RFC 5961, sections 3.2, 4.2 and 5.2",
    generate_question=_generate_question,
)
