"""Plaintext recovery from a reused AES-CTR or AES-GCM keystream, with counter offsets."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.types import (
    BilingualText,
    ExactValue,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_KNOWN = ["HTTP/1.1", "user=bob", "role=dev", "type=log", "mode=raw", "page=top", "env=prod"]
_KNOWN_SIZE = 8
# With a 96-bit IV, GCM keeps counter 1 for the tag.
_GCM_COUNTER = 2


class KeystreamPosition(NamedTuple):
    """A byte of keystream, counted from counter 0 of one key and nonce."""

    key: str
    nonce: int
    position: int

    def shift_by(self, distance: int) -> KeystreamPosition:
        return KeystreamPosition(self.key, self.nonce, self.position + distance)


class Capture:
    """Fragments of ciphertext that agree wherever their keystreams overlap."""

    def __init__(self, rng: Random, difficulty: Difficulty) -> None:
        self.rng, self.difficulty = rng, difficulty
        self.streams: dict[tuple[str, int], bytes] = {}
        self.lines: list[str] = []
        self.texts = rng.sample(_KNOWN, len(_KNOWN))

    def read_keystream(self, location: KeystreamPosition, size: int) -> bytes:
        if location[:2] not in self.streams:
            self.streams[location[:2]] = self.rng.randbytes(200)
        return self.streams[location[:2]][location.position : location.position + size]

    def add_fragment(self, location: KeystreamPosition, plain: bytes, label: str) -> None:
        if self.difficulty == "hard" and self.rng.random() < 0.5:
            counter, mode = _GCM_COUNTER, "GCM"
        else:
            counter = (
                self.rng.randint(0, location.position // 16) if self.difficulty != "easy" else 0
            )
            mode = f"CTR ctr={counter}"
        cipher = bytes(
            a ^ b for a, b in zip(plain, self.read_keystream(location, len(plain)), strict=True)
        )
        self.lines.append(
            f"key={location.key} nonce={location.nonce:x} {mode} "
            f"offset={location.position - 16 * counter} ct={cipher.hex()} pt={label}"
        )

    def add_known(self, location: KeystreamPosition) -> str:
        text = self.texts.pop()
        self.add_fragment(location, text.encode(), f'"{text}"')
        return f'"{text}" @{location.position}'


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    capture = Capture(rng, difficulty)
    key, other_key = rng.sample("ABC", 2)
    nonce, other_nonce = rng.sample(range(0x10, 0x100), 2)
    target = KeystreamPosition(key, nonce, rng.randrange(72, 128))
    token = rng.randbytes(4 if difficulty == "easy" else 6)
    # Digits alone would be read as a decimal number.
    if token.hex().isdigit():
        raise ResampleError
    capture.add_fragment(target, token, "TOKEN")

    if difficulty == "easy":
        locations = [target.shift_by(-rng.randrange(5))]
    else:
        cut = rng.randint(2, 4)
        locations = rng.sample([target.shift_by(cut - _KNOWN_SIZE), target.shift_by(cut)], 2)
    direct = locations[0]
    steps = [capture.add_known(direct)]
    # With one mode on both sides, GCM's first counter would not matter.
    if difficulty == "hard" and sum("GCM" in line for line in capture.lines) != 1:
        raise ResampleError
    relay = BilingualText("", "")
    if difficulty == "medium":
        steps.append(capture.add_known(locations[1]))
    elif difficulty == "hard":
        # A second secret, encrypted under both keystreams, links one to the other.
        copy = KeystreamPosition(
            *rng.choice([(other_key, nonce), (key, other_nonce)]), rng.randrange(60, 99)
        )
        seed = rng.randbytes(_KNOWN_SIZE)
        capture.add_fragment(locations[1], seed, "SEED")
        capture.add_fragment(copy, seed, "SEED")
        source = capture.add_known(copy)
        capture.add_known(copy.shift_by(rng.choice([-16, 16])))
        steps.append(f"SEED @{locations[1].position}")
        relay = BilingualText(
            f"GCM data starts at counter 2. Under key {copy.key}, nonce {copy.nonce:x}, {source} "
            f"lines up with a copy of SEED, so SEED is {seed.hex()}. ",
            f"GCM 的数据从计数器 2 开始加密。在密钥 {copy.key}、nonce {copy.nonce:x} 下，{source} "
            f"与 SEED 的一份密文对齐，得 SEED 为 {seed.hex()}。",
        )
    decoys = [direct._replace(key=other_key), direct._replace(nonce=other_nonce)]
    if difficulty != "easy":
        decoys = [
            rng.choice(decoys),
            rng.choice(locations).shift_by(rng.choice([-32, -16, 16, 32])),
        ]
    for location in decoys:
        capture.add_known(location)

    rng.shuffle(capture.lines)
    log = format_code_block(capture.lines)
    extra = BilingualText("", "")
    if difficulty == "hard":
        extra = BilingualText(
            " Standard GCM takes the nonce as its IV. Both SEED lines have the same plaintext.",
            "GCM 为标准实现，以 nonce 作为 IV。两行 SEED 的明文相同。",
        )
    stream = capture.read_keystream(target, len(token)).hex()
    return GeneratedQuestion(
        BilingualText(
            "An audit lists fragments of AES messages: `ct` starts at byte `offset` (from 0) of "
            "its message, and a quoted `pt` is its known ASCII plaintext. A CTR counter block is "
            "the 96-bit nonce (leading zeros omitted) and a 32-bit big-endian counter, which is "
            f"`ctr` in the message's first block.{extra.en}{log}What value of TOKEN does this "
            "expose? Give it in hex, without spaces.",
            "审计得到若干 AES 消息片段：`ct` 始于所在消息的第 `offset` 字节（从 0 起），"
            "带引号的 `pt` 是其已知的 ASCII 明文。CTR 计数器块由 96 位 nonce（省略前导零）"
            f"和 32 位大端计数器组成，`ctr` 是消息首个分组的计数器值。{extra.zh}{log}"
            "由此泄露的 TOKEN 是什么？用十六进制作答，不加空格。",
        ),
        ExactValue(token.hex()),
        BilingualText(
            "One key and nonce give one keystream, in which a fragment is at 16 × counter + "
            f"offset. {relay.en}TOKEN @{target.position} (key {key}, nonce {nonce:x}) is covered "
            f"by {' and '.join(steps)}. There ct XOR pt gives the keystream {stream}, and XOR "
            f"with TOKEN's ct gives {token.hex()}.",
            "密钥和 nonce 相同则密钥流相同，片段在其中的位置为 16 × 计数器 + offset。"
            f"{relay.zh}TOKEN @{target.position}（密钥 {key}，nonce {nonce:x}）被 "
            f"{' 和 '.join(steps)} 覆盖。该处 ct 与 pt 异或得密钥流 {stream}，"
            f"再与 TOKEN 的 ct 异或得 {token.hex()}。",
        ),
    )


KEYSTREAM_REUSE = Generator(
    name="keystream-reuse",
    version=1,
    subcategory="cryptography",
    level="application",
    skill="scientific-computing",
    scenario="cryptanalysis",
    topic="Nonce reuse in counter modes",
    source="NIST SP 800-38A, section 6.5; NIST SP 800-38D, section 7.1",
    generate_question=_generate_question,
)
