"""Write a YARA rule from an analyst's description of an invented family of harmless files."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_bullets, format_code_block
from cseval.generators.threat_detection._literals import format_bytes_literal
from cseval.generators.types import BilingualText, DetectionRule, GeneratedQuestion, Generator

_COMMANDS = ["getinfo", "upfile", "setdelay", "runtask", "lsproc", "selfdel", "grabclip", "newkey"]
_NAMES = ["Otter", "Heron", "Maple", "Cobra", "Finch", "Raven", "Tulip", "Bison"]
_MAGICS = [b"MZ", b"\x7fELF", b"%PDF", b"PK\x03\x04", b"\xcf\xfa\xed\xfe"]
_FILLERS = [b"\0\1", b"\n", b"\0\0\2", b" | "]


class Trait(NamedTuple):
    """A property of the family, with file fragments that do and do not satisfy it."""

    description: BilingualText
    strings: list[str]
    condition: str
    positives: list[bytes]
    negatives: list[bytes]


def _sample_commands_trait(rng: Random) -> Trait:
    words = rng.sample(_COMMANDS, 4)
    min_count = rng.choice([2, 3])
    listed = ", ".join(f"`{word}`" for word in words)
    rotations = [[word.encode() for word in words[n:] + words[:n]] for n in range(4)]
    return Trait(
        BilingualText(
            f"it has at least {min_count} different commands out of {listed}",
            f"含有命令 {listed} 中的至少 {min_count} 种",
        ),
        [f'$cmd{number} = "{word}"' for number, word in enumerate(words)],
        f"{min_count} of ($cmd*)",
        [b",".join(rotation[:min_count]) for rotation in rotations] + [b";".join(rotations[0])],
        [b",".join(rotations[0][: min_count - 1] * 3), b",".join(rotations[1]).upper()],
    )


def _sample_service_trait(rng: Random) -> Trait:
    name = f"{rng.choice(_NAMES)}Svc"
    forms = [name.encode(), name.upper().encode("utf-16-le"), name.lower().encode()]
    return Trait(
        BilingualText(
            f"it has the service name `{name}` in ASCII or UTF-16LE, ignoring case",
            f"含有服务名 `{name}`，编码为 ASCII 或 UTF-16LE，不分大小写",
        ),
        [f'$service = "{name}" ascii wide nocase'],
        "$service",
        [*forms, name.encode("utf-16-le")],
        [name[:-1].encode(), name[1:].encode("utf-16-le")],
    )


def _sample_stub_trait(rng: Random) -> Trait:
    # A high byte and then a low one: no XORed text holds such a pair by accident.
    highs, lows = rng.sample(range(0x80, 0xC0), 2), rng.sample(range(0x10, 0x20), 2)
    markers = bytes([highs[0], lows[0], highs[1], lows[1]])
    head, tail = markers[:2].hex(" ").upper(), markers[2:].hex(" ").upper()
    min_gap = rng.randrange(2, 5)
    max_gap = min_gap + rng.randrange(2, 5)
    gaps = [
        rng.randbytes(min_gap),
        b"\n" * max_gap,
        bytes(min_gap + 1),
        bytes(min_gap - 1),
        bytes(max_gap + 1),
    ]
    pieces = [markers[:2] + gap + markers[2:] for gap in gaps]
    return Trait(
        BilingualText(
            f"it has a decoder stub: hex `{head}`, then {min_gap} to {max_gap} bytes of any value, "
            f"then hex `{tail}`",
            f"含有解码桩：十六进制 `{head}`，接 {min_gap} 至 {max_gap} 个任意字节，"
            f"再接十六进制 `{tail}`",
        ),
        [f"$stub = {{ {head} [{min_gap}-{max_gap}] {tail} }}"],
        "$stub",
        pieces[:3],
        [*pieces[3:], markers[2:] + bytes(min_gap) + markers[:2]],
    )


def _sample_mutex_trait(rng: Random) -> Trait:
    start, size = f"Global\\{rng.choice(_NAMES)}-", rng.randrange(4, 9)
    digits = f"E{rng.getrandbits(64):016X}"
    positives = [digits[:size], digits[-size:], "0123456789"[:size]]
    negatives = [digits[: size - 1], digits[: size + 1], digits[:size].lower(), "G" * size]
    escaped = start.replace("\\", "\\\\")
    return Trait(
        BilingualText(
            f"it has a mutex name: `{start}`, exactly {size} uppercase hex digits, then `_m`",
            f"含有互斥体名：`{start}` 后接恰好 {size} 个大写十六进制字符，再接 `_m`",
        ),
        [f"$mutex = /{escaped}[0-9A-F]{{{size}}}_m/"],
        "$mutex",
        [f"{start}{middle}_m".encode() for middle in positives],
        [f"{start}{middle}_m".encode() for middle in negatives],
    )


def _sample_xor_trait(rng: Random) -> Trait:
    host = f"{rng.choice(_NAMES).lower()}.example"
    keys = [1, 255, rng.randrange(2, 128), rng.randrange(128, 255)]
    pieces = [bytes(byte ^ key for byte in host.encode()) for key in keys]
    return Trait(
        BilingualText(
            f"it has `{host}` XORed with any one-byte key other than zero",
            f"含有与任一非零单字节密钥异或后的 `{host}`",
        ),
        [f'$host = "{host}" xor(1-255)'],
        "$host",
        pieces,
        [host.encode(), pieces[0][:5] + pieces[1][5:]],
    )


def _sample_tag_trait(rng: Random) -> Trait:
    tag, min_count = f"<{rng.choice(['cfg', 'srv', 'job', 'mod'])}>", rng.randrange(2, 5)
    piece = tag.encode()
    return Trait(
        BilingualText(
            f"the tag `{tag}` occurs {min_count} or more times",
            f"标记 `{tag}` 至少出现 {min_count} 次",
        ),
        [f'$tag = "{tag}"'],
        f"#tag >= {min_count}",
        [piece * min_count, (piece + b"1") * (min_count + 2)],
        [piece * (min_count - 1), b""],
    )


def _sample_exclusion_trait(rng: Random) -> Trait:
    word = f"{rng.choice(_NAMES)}Lab"
    piece = word.encode()
    return Trait(
        BilingualText(
            f"it lacks a test tool's mark, `{word}` with no ASCII letter or digit next to it",
            f"不含测试工具的标志，即前后均不紧邻 ASCII 字母或数字的 `{word}`",
        ),
        [f'$tool = "{word}" fullword'],
        "not $tool",
        [b"", piece + b"s", b"2" + piece],
        [piece, b"x_" + piece + b"_y", piece + b"s " + piece],
    )


def _combine_with_or(one: Trait, two: Trait) -> Trait:
    return Trait(
        BilingualText(
            f"{one.description.en}; or {two.description.en}; or both",
            f"{one.description.zh}；或者{two.description.zh}；或者两者兼有",
        ),
        one.strings + two.strings,
        f"({one.condition} or {two.condition})",
        [*one.positives, *two.positives, one.positives[0] + b"\0\1" + two.positives[0]],
        one.negatives + two.negatives,
    )


def _sample_traits(rng: Random, difficulty: Difficulty) -> list[Trait]:
    if difficulty == "easy":
        return [
            rng.choice(
                [
                    _sample_commands_trait,
                    _sample_service_trait,
                    _sample_stub_trait,
                    _sample_tag_trait,
                ]
            )(rng)
        ]
    samplers = rng.sample(
        [
            _sample_commands_trait,
            _sample_service_trait,
            _sample_stub_trait,
            _sample_tag_trait,
            _sample_mutex_trait,
            _sample_xor_trait,
        ],
        4,
    )
    if difficulty == "medium":
        return [sampler(rng) for sampler in samplers[:3]]
    one, two, *others = (sampler(rng) for sampler in samplers)
    return [*others, _combine_with_or(one, two), _sample_exclusion_trait(rng)]


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    magic, limit = rng.choice(_MAGICS), rng.randrange(200, 400)
    traits = _sample_traits(rng, difficulty)

    def build_file(index: int, violated_trait: Trait | None = None, piece: bytes = b"") -> bytes:
        """Consecutive `index` values cover every positive fragment and vary its offset."""
        pieces = [
            piece if t is violated_trait else t.positives[index % len(t.positives)] for t in traits
        ]
        cut = index % len(pieces)
        pieces = (pieces[cut:] + pieces[:cut])[:: 1 if index % 2 else -1]
        return _FILLERS[index % 4].join([magic, *pieces, b"v%d" % index])

    index = rng.randrange(900)
    positives = [build_file(index + step) for step in range(11)]
    negatives = [
        build_file(index + n, t, piece) for t in traits for n, piece in enumerate(t.negatives)
    ]
    negatives += [b"\0" + positives[1], magic[::-1] + positives[2][len(magic) :]]
    negatives.append(positives[3].ljust(limit + 1, b"\0"))
    positives.append(positives[4].ljust(limit, b"\0"))

    start = magic.hex(" ").upper()
    header_rule = BilingualText(
        f"it starts with hex `{start}` and is at most {limit} bytes long",
        f"以十六进制 `{start}` 开头，且不超过 {limit} 字节",
    )
    rules = format_bullets([header_rule, *(trait.description for trait in traits)])
    strings = [f"$magic = {{ {start} }}", *(line for trait in traits for line in trait.strings)]
    terms = [f"$magic at 0 and filesize <= {limit}", *(trait.condition for trait in traits)]
    lines = ["rule family {", "strings:", *strings, "condition:", " and ".join(terms), "}"]
    sample = format_code_block([format_bytes_literal(positives[0])])
    steps = ", ".join(f"`{term}`" for term in terms)
    return GeneratedQuestion(
        BilingualText(
            "Write a YARA rule for a malware family, to be tried on harmless stand-ins. A file "
            f"belongs if and only if all of these hold:{rules.en}Unless stated, text is "
            f"case-sensitive ASCII and may be anywhere. One member, as Python bytes:{sample}",
            "请为某恶意软件家族编写 YARA 规则，测试使用无害的模拟样本。当且仅当文件满足以下全部"
            f"条件时，才属于该家族：{rules.zh}未注明时，文本为区分大小写的 ASCII，位置不限。"
            f"该家族的一个样本（Python 字节串）：{sample}",
        ),
        DetectionRule("yara", "\n".join(lines), positives[:1], positives, negatives),
        BilingualText(
            f"In order, the conditions become {steps}, "
            f"joined with `and`:{format_code_block(lines)}",
            f"各项条件依次写作 {steps}，再用 `and` 连接：{format_code_block(lines)}",
        ),
    )


YARA_WRITING = Generator(
    name="yara-writing",
    version=1,
    subcategory="malware-detection",
    level="application",
    skill="reasoning",
    scenario="malware-analysis",
    topic="Writing a YARA rule",
    source="YARA documentation, Writing YARA rules",
    generate_question=_generate_question,
)
