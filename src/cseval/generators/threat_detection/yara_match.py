"""Which harmless files a YARA rule matches: modifiers, jumps, counts, offsets and precedence."""

import re
from functools import cache
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block, join_sentences
from cseval.generators.multiple_answer import Case, build_answer, sample_four_cases
from cseval.generators.threat_detection._literals import format_bytes_literal
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator

_WORDS = ["Hook", "Gate", "Task", "Pipe", "Drop", "Keys", "Load", "Ping", "Dump", "Bot"]
_MODIFIERS = ["", "nocase", "fullword", "wide", "wide ascii", "nocase fullword", "wide nocase"]
# Each header condition, with a matching prefix and a near miss.
_HEADERS = [
    ("uint16(0) == 0x5A4D", b"MZ", b"ZM"),
    ("uint16be(0) == 0x4D5A", b"MZ", b".MZ"),
    ("uint32(0) == 0x464C457F", b"\x7fELF", b"FLE\x7f"),
    ("uint16(0) == 0x4B50", b"PK", b"KP"),
]
# Conditions, where a digit is a test: 0 the header, 1 to 4 a string each, 5 a quorum of strings.
_SHAPES = {
    "easy": ["0 and 1 and 2", "0 and 1 and not 2"],
    "medium": ["0 and 1 and 2 and 3", "0 and 1 or 2 and 3", "0 and 1 and not 2 or 3"],
    "hard": [
        "3 and 4 and not 2 or 1 and 5 and 0",
        "0 and 3 and not 2 or 1 and 4 and 5",
        "0 and 1 and 5 or not 2 and 3 and 4",
    ],
}
_KINDS = {
    "easy": ["some"],
    "medium": ["some", "count", "early"],
    "hard": ["count", "early", "order"],
}


class String(NamedTuple):
    source: str
    regex: bytes
    # Pieces of a file that match it or nearly do.
    pieces: list[bytes]


class Term(NamedTuple):
    """A term of the condition. `kind` says how `names` and `number` are used."""

    source: str
    kind: str
    names: str = ""
    number: int = 0

    def is_satisfied(self, offsets_by_name: dict[str, list[int]], header: bool) -> bool:
        offsets = [offsets_by_name[name] for name in self.names]
        match self.kind:
            case "header":
                return header
            case "count":
                return len(offsets[0]) == self.number
            case "early":
                return bool(offsets[0]) and offsets[0][0] <= self.number
            case "order":
                return all(offsets) and offsets[0][0] < offsets[1][0]
        return sum(map(bool, offsets)) >= self.number


@cache
def _compile_overlapping(regex: bytes) -> re.Pattern[bytes]:
    # YARA reports a match at every offset, even where matches overlap.
    return re.compile(b"(?=" + regex + b")", re.S)


def _build_text_string(word: str, modifiers: str) -> String:
    plain, wide = word.encode(), word.encode("utf-16-le")
    forms = [wide] * ("wide" in modifiers)
    forms += [plain] * ("ascii" in modifiers or not forms)
    regex = (b"(?i:" if "nocase" in modifiers else b"(?:") + b"|".join(forms) + b")"
    pieces = [*forms, forms[0], forms[0].upper(), forms[0].lower(), plain, b""]
    if "fullword" in modifiers:
        regex = b"(?<![A-Za-z0-9])" + regex + b"(?![A-Za-z0-9])"
        pieces += [plain + b"_x", plain + b"2", b"re" + plain, plain + b".exe"]
    return String(f'"{word}" {modifiers}'.strip(), regex, pieces)


def _sample_xor_string(rng: Random, word: str) -> String:
    min_key = rng.randrange(1, 6)
    keys = [min_key, min_key + 1, min_key + 2, min_key - 1, min_key + 3]
    pieces = [bytes(byte ^ key for byte in word.encode()) for key in keys]
    regex = b"|".join(map(re.escape, pieces[:3]))
    return String(f'"{word}" xor({min_key}-{min_key + 2})', regex, pieces)


def _sample_hex_string(rng: Random) -> String:
    first, last = rng.choice([(0xE8, 0xC3), (0x8B, 0xFF), (0xEB, 0x90)])
    min_gap = rng.randrange(1, 4)
    max_gap = min_gap + rng.randrange(1, 3)
    sizes = [
        (0x41, min_gap),
        (0x4A, max_gap),
        (0x45, min_gap),
        (0x41, max_gap + 1),
        (0x41, min_gap - 1),
    ]
    return String(
        f"{{ {first:02X} 4? [{min_gap}-{max_gap}] {last:02X} }}",
        b"%c[@-O].{%d,%d}%c" % (first, min_gap, max_gap, last),
        [
            b"%c%c%s%c" % (first, byte, b"qrstuv"[:gap], last)
            for byte, gap in [*sizes, (0x54, max_gap)]
        ],
    )


def _sample_term(rng: Random, name: str, others: str, difficulty: Difficulty) -> Term:
    match rng.choice(_KINDS[difficulty]):
        case "count":
            number = rng.choice([1, 1, 2])
            return Term(f"#{name} == {number}", "count", name, number)
        case "early":
            number = rng.randrange(8, 24)
            return Term(f"${name} in (0..{number})", "early", name, number)
        case "order":
            other = rng.choice(others)
            return Term(f"@{name}[1] < @{other}[1]", "order", name + other)
    return Term(f"${name}", "some", name, 1)


def _sample_terms(rng: Random, difficulty: Difficulty, names: str) -> list[Term]:
    # $b may be negated. It stays plain, and no other test needs it, so every branch can hold.
    rest = names.replace("b", "")
    tests = [_sample_term(rng, name, rest.replace(name, ""), difficulty) for name in rest]
    tests.insert(1, Term("$b", "some", "b", 1))
    return [*tests, Term("2 of ($b, $c, $d)", "some", "bcd", 2)]


def _format_term(test: Term, expected: bool) -> str:
    return "not " * (not expected) + test.source


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    names = {"easy": "ab", "medium": "abc", "hard": "abcd"}[difficulty]
    choices = _MODIFIERS[:4] if difficulty == "easy" else _MODIFIERS[1:]
    words, modifiers = rng.sample(_WORDS, len(names)), rng.sample(choices, len(names))
    strings = dict(zip(names, map(_build_text_string, words, modifiers, strict=False), strict=True))
    if difficulty == "hard":
        index = rng.randrange(len(names))
        strings[names[index]] = _sample_xor_string(rng, words[index])
    if difficulty == "hard" or rng.random() < 0.5:
        strings[rng.choice(names)] = _sample_hex_string(rng)
    header, magic, near_miss = rng.choice(_HEADERS)
    tests = [Term(header, "header"), *_sample_terms(rng, difficulty, names)]
    shape = rng.choice(_SHAPES[difficulty])
    condition = " ".join(tests[int(w)].source if w.isdigit() else w for w in shape.split())
    branches = [
        [(tests[int(term[-1])], len(term) == 1) for term in branch.split(" and ")]
        for branch in shape.split(" or ")
    ]
    patterns = {name: _compile_overlapping(string.regex) for name, string in strings.items()}
    repeated = [strings[test.names] for test in tests if test.kind == "count"]

    def sample_file() -> Case:
        start = magic if rng.random() < 0.85 else near_miss
        pieces = [rng.choice(string.pieces) for string in [*strings.values(), *repeated]]
        rng.shuffle(pieces)
        data = b" ".join([start, *filter(None, pieces)])
        offsets_by_name = {
            name: [m.start() for m in pattern.finditer(data)] for name, pattern in patterns.items()
        }
        failed = [
            next(
                (
                    (t, expected)
                    for t, expected in branch
                    if t.is_satisfied(offsets_by_name, start == magic) != expected
                ),
                None,
            )
            for branch in branches
        ]
        label = f"`{format_bytes_literal(data)}`"
        offsets = ", ".join(f"${name} {positions}" for name, positions in offsets_by_name.items())
        match_summary = BilingualText(
            f"{label} has matches at {offsets}.", f"{label} 的命中偏移为 {offsets}。"
        )
        if None in failed:
            matching_branch = branches[failed.index(None)]
            terms = " and ".join(_format_term(*term) for term in matching_branch)
            verdict = BilingualText(f"So `{terms}` holds.", f"因此 `{terms}` 成立。")
        else:
            terms = ", ".join(f"`{_format_term(*term)}`" for term in failed if term)
            verdict = BilingualText(f"It is ruled out by {terms}.", f"它因 {terms} 而被排除。")
        return Case(label, None in failed, join_sentences([match_summary, verdict]))

    cases = sample_four_cases(rng, (sample_file() for _ in range(40)))
    rule = format_code_block(
        [
            f"rule Family_{rng.randrange(100, 1000)} {{",
            "  strings:",
            *(f"    ${name} = {string.source}" for name, string in strings.items()),
            "  condition:",
            f"    {condition}",
            "}",
        ]
    )
    return GeneratedQuestion(
        BilingualText(
            f"A scanner runs this YARA rule.{rule}Each option is the whole content of a harmless "
            "test file, as a Python bytes literal. Which files does the rule match?",
            f"某扫描器运行以下 YARA 规则。{rule}每个选项都是一个无害测试文件的全部内容，"
            "以 Python 字节串字面量表示。该规则会命中哪些文件？",
        ),
        build_answer(cases),
        join_sentences(case.reason for case in cases),
    )


YARA_MATCH = Generator(
    name="yara-match",
    version=1,
    subcategory="malware-detection",
    level="ability",
    skill="code-analysis",
    scenario="malware-analysis",
    topic="YARA strings and conditions",
    source="YARA documentation, Writing YARA rules",
    generate_question=_generate_question,
)
