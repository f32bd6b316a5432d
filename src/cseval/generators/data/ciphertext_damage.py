"""What flipped ciphertext bits do to a record under each unauthenticated cipher mode."""

from itertools import accumulate, groupby
from random import Random

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block, join_sentences
from cseval.generators.types import (
    BilingualText,
    Extraction,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_FIELDS = [
    "uid",
    "role",
    "email",
    "phone",
    "balance",
    "expiry",
    "quota",
    "region",
    "owner",
    "tier",
    "flags",
    "memo",
]
_BLOCK = 16
_EFFECTS = {
    "ECB": BilingualText("garbles its block", "使所在分组变乱"),
    "CBC": BilingualText(
        "garbles its block and passes into the same place in the next",
        "使所在分组变乱，并原样传到下一分组的相同位置",
    ),
    "CFB128": BilingualText(
        "stays in place and garbles the next block", "保留在原位，并使下一分组变乱"
    ),
    "CFB8": BilingualText(
        "stays in place and garbles the next 16 bytes", "保留在原位，并使其后 16 字节变乱"
    ),
    "CTR": BilingualText("stays in place", "只保留在原位"),
    "OFB": BilingualText("stays in place", "只保留在原位"),
}
# Each changed byte's offset, and whether it is garbled rather than flipped in a known way.
Damage = dict[int, bool]


def _propagate_damage(mode: str, damage: Damage) -> Damage:
    """Offsets count from the start of the ciphertext, so those in the IV are negative."""
    result: Damage = {}
    garbled: list[int] = []
    for offset, is_garbled in damage.items():
        start = offset // _BLOCK * _BLOCK
        if mode in ("ECB", "CBC"):
            garbled += range(start, start + _BLOCK)
        if mode == "CBC":
            result[offset + _BLOCK] = is_garbled
        elif mode != "ECB":
            result[offset] = is_garbled
        if mode == "CFB128":
            garbled += range(start + _BLOCK, start + 2 * _BLOCK)
        elif mode == "CFB8":
            garbled += range(offset + 1, offset + 1 + _BLOCK)
        elif mode in ("CTR", "OFB") and offset < 0:
            # A modified IV garbles the whole keystream, which makes the question trivial.
            raise ResampleError
    result |= dict.fromkeys(garbled, True)
    return {offset: is_garbled for offset, is_garbled in result.items() if offset >= 0}


def _format_spans(damage: Damage, garbled: bool, size: int) -> str:
    offsets = sorted(
        position
        for position, is_garbled in damage.items()
        if is_garbled == garbled and position < size
    )
    runs = [
        [position for _, position in run]
        for _, run in groupby(enumerate(offsets), lambda p: p[1] - p[0])
    ]
    return ", ".join(f"{r[0]}-{r[-1]}" if r[1:] else str(r[0]) for r in runs)


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    is_hard = difficulty == "hard"
    names = rng.sample(_FIELDS, {"easy": 6, "medium": 8, "hard": 12}[difficulty])
    sizes = [rng.choice([8, 12, 16, 20, 24] if is_hard else [4, 8, 8, 12, 16]) for _ in names]
    sizes[-1] += -sum(sizes) % _BLOCK
    chained = ["CBC", "CBC", "CFB128", "CFB8"]
    # The outermost layer comes first.
    layers = [rng.choice(["ECB", "CBC", "CBC", "CTR", "OFB"] if difficulty == "easy" else chained)]
    if is_hard:
        layers = [rng.choice([*chained, "CTR"]), rng.choice(chained)]

    formats, starts, lengths = [], [], []
    content, length = "record", sum(sizes)
    for mode, name in zip(layers[::-1], ["blob", "file"][-len(layers) :], strict=True):
        header = 0 if difficulty == "easy" else rng.choice([4, 6, 8, 12])
        parts = [f"header[{header}]"] * bool(header) + ["IV[16]"] * (mode != "ECB")
        formats.append(f"{name} = {' || '.join([*parts, f'AES-{mode}({content})'])}")
        starts.append(header + _BLOCK * (mode != "ECB"))
        lengths.append(length)
        content, length = name, starts[-1] + length

    flips = sorted(rng.sample(range(header, length), 3 if is_hard else 2))
    damage = dict.fromkeys(flips, False)
    notes = []
    contents = ["blob", "record"][-len(layers) :]
    for mode, start, size, content in zip(
        layers, starts[::-1], lengths[::-1], contents, strict=True
    ):
        damage = _propagate_damage(
            mode,
            {position - start: r for position, r in damage.items() if position - start >= -_BLOCK},
        )
        garbled_spans, flipped_spans = (
            _format_spans(damage, True, size),
            _format_spans(damage, False, size),
        )
        notes.append(
            BilingualText(
                f"The {mode} ciphertext starts at byte {start}, and a change {_EFFECTS[mode].en}. "
                f"In {content}, garbled bytes: {garbled_spans or 'none'}; "
                f"flipped bytes: {flipped_spans or 'none'}.",
                f"{mode} 密文始于第 {start} 字节，改动{_EFFECTS[mode].zh}。"
                f"{content} 中变乱的字节：{garbled_spans or '无'}；被翻转的字节："
                f"{flipped_spans or '无'}。",
            )
        )

    garbled, flipped = [], []
    for name, size, end in zip(names, sizes, accumulate(sizes), strict=True):
        changes = [damage[position] for position in range(end - size, end) if position in damage]
        if any(changes):
            garbled.append(name)
        elif changes:
            flipped.append(name)
    if not (flipped or (garbled and difficulty == "easy")):
        raise ResampleError

    members = " ".join(f"char {name}[{size}];" for name, size in zip(names, sizes, strict=True))
    layout = format_code_block([f"struct record {{ {members} }};", *formats])
    offsets = ", ".join(map(str, flips))
    note = BilingualText("", "")
    if difficulty != "easy":
        note = BilingualText("Headers are skipped unchecked. ", "header 直接跳过，不作检查。")
    if is_hard and layers[0] == "CBC":
        note = BilingualText(
            f"{note.en}CBC pads blob with zeros. ", f"{note.zh}CBC 对 blob 用零填充。"
        )
    return GeneratedQuestion(
        BilingualText(
            f"A record is stored with no MAC or padding check. Sizes are in bytes.{layout}"
            f"{note.en}Someone flips one bit in each of the bytes at offsets {offsets} (from 0) of "
            "file, which is then decrypted back to record. Under `garbled`, list the fields in "
            "which any byte becomes pseudorandom. Under `flipped`, list the other fields that "
            "change, in a way that can be predicted without a key. Write none for an empty list.",
            f"某记录按如下格式存储，没有 MAC 和填充校验，长度单位为字节。{layout}{note.zh}"
            f"有人把 file 中偏移为 {offsets}（从 0 起）的字节各翻转一位，"
            "随后它被解密还原为 record。"
            "在 `garbled` 中列出有字节变为伪随机值的字段；在 `flipped` 中列出其余发生改变、"
            "且无需密钥即可预知如何改变的字段。没有则写 none。",
        ),
        Extraction({"garbled": garbled or ["none"], "flipped": flipped or ["none"]}),
        join_sentences(notes),
    )


CIPHERTEXT_DAMAGE = Generator(
    name="ciphertext-damage",
    version=1,
    subcategory="data-encryption",
    level="ability",
    skill="reasoning",
    scenario="cryptanalysis",
    topic="Malleability of cipher modes",
    source="NIST SP 800-38A, appendix D",
    generate_question=_generate_question,
)
