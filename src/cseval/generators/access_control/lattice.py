"""Bell-LaPadula and Biba decisions on labels with compartments, and a low-water mark."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator, ResampleError

_FILES = ("audit", "budget", "cases", "design", "keys", "memo", "orders", "plans", "roster", "wiki")
_COMPARTMENTS = range(1, 7)
_MAX_GRADE = 9
_BLP = BilingualText(
    "Bell-LaPadula (simple security and the ordinary, not strong, *-property) applies to mls",
    "mls 适用 Bell-LaPadula 模型（简单安全特性和普通 * 特性，非强 * 特性）",
)
_BIBA = {
    "easy": BilingualText(".", "。"),
    "medium": BilingualText(
        ", and strict Biba integrity to biba. Both must allow a request.",
        "，biba 适用 Biba 严格完整性策略，两者都允许才放行。",
    ),
    "hard": BilingualText(
        ", and Biba's low-water-mark policy for subjects to biba. Both must allow a request. A "
        "granted read lowers the process's biba label to the greatest lower bound of it and the "
        "file's. No other label changes.",
        "，biba 适用 Biba 主体低水位策略，两者都允许才放行。"
        "读取获准后，进程的 biba 标签降为它与文件标签的最大下界；其他标签不变。",
    ),
}


class Label(NamedTuple):
    grade: int
    compartments: frozenset[int]

    def dominates_label(self, other: Label) -> bool:
        return self.grade >= other.grade and self.compartments >= other.compartments

    def compute_meet(self, other: Label) -> Label:
        return Label(min(self.grade, other.grade), self.compartments & other.compartments)

    def __str__(self) -> str:
        return f"{self.grade}:{'+'.join(map(str, sorted(self.compartments)))}".rstrip(":")


def _sample_adjacent_label(rng: Random, label: Label, upward: bool, violates: bool) -> Label:
    """A label adjacent to `label`. With `violates`, one component moves against `upward`."""
    grade_up = set_up = upward
    grade_step, set_step = rng.randrange(2), rng.randrange(2)
    if violates and rng.random() < 0.35:
        grade_up, grade_step = not upward, 1
    elif violates:
        set_up, set_step = not upward, 1
    movable = [
        compartment
        for compartment in _COMPARTMENTS
        if (compartment in label.compartments) != set_up
    ]
    moved = {rng.choice(movable)} if movable and set_step else set()
    grade = label.grade + (grade_step if grade_up else -grade_step)
    return Label(min(max(grade, 0), _MAX_GRADE), label.compartments ^ moved)


def _sample_clearance(rng: Random, size: int) -> Label:
    return Label(rng.randrange(4, 8), frozenset(rng.sample(_COMPARTMENTS, size)))


def _format_labels(mls: Label, biba: Label, difficulty: Difficulty) -> str:
    return f"mls/{mls}" if difficulty == "easy" else f"mls/{mls},biba/{biba}"


def _explain_denial(policy: str, upper: Label, lower: Label) -> BilingualText | None:
    if upper.dominates_label(lower):
        return None
    return BilingualText(
        f"denied, as {policy}/{upper} does not dominate {lower}",
        f"拒绝，{policy}/{upper} 不支配 {lower}",
    )


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    uses_low_water_mark = difficulty == "hard"
    names = rng.sample(["backup", "editor", "indexer", "mailer"], 1 + uses_low_water_mark)
    secrecy = {name: _sample_clearance(rng, rng.randrange(2, 4)) for name in names}
    integrity = {name: _sample_clearance(rng, 4 + uses_low_water_mark) for name in names}
    initial, lowering_matters = dict(integrity), False
    lines = [
        f"{name}: {_format_labels(secrecy[name], integrity[name], difficulty)}" for name in names
    ]

    requests, cases = [], []
    for number, file in enumerate(rng.sample(_FILES, 10 if uses_low_water_mark else 4), 1):
        name = rng.choice(names)
        reads = rng.random() < ((0.9 if number < 7 else 0.15) if uses_low_water_mark else 0.5)
        subject_secrecy, subject_integrity = secrecy[name], integrity[name]
        mls = _sample_adjacent_label(
            rng, subject_secrecy, not reads, rng.random() < (0.5 if difficulty == "easy" else 0.28)
        )
        if uses_low_water_mark and not reads:
            # The process's current integrity label, or one that its initial label dominates.
            biba = rng.choice(
                [
                    subject_integrity,
                    subject_integrity,
                    _sample_adjacent_label(rng, initial[name], False, False),
                ]
            )
        else:
            biba = _sample_adjacent_label(
                rng, subject_integrity, reads, uses_low_water_mark or rng.random() < 0.28
            )

        denial = (
            _explain_denial("mls", subject_secrecy, mls)
            if reads
            else _explain_denial("mls", mls, subject_secrecy)
        )
        lowering_matters |= number > 6 and not (
            reads or denial or subject_integrity.dominates_label(biba)
        )
        if not reads and difficulty != "easy":
            denial = denial or _explain_denial("biba", subject_integrity, biba)
        elif difficulty == "medium":
            denial = denial or _explain_denial("biba", biba, subject_integrity)
        outcome = denial or BilingualText("granted", "放行")
        if uses_low_water_mark and reads and not denial:
            integrity[name] = lowered = subject_integrity.compute_meet(biba)
            outcome = BilingualText(
                f"granted, leaving {name} at biba/{lowered}", f"放行，{name} 为 biba/{lowered}"
            )
        action = "read" if reads else "append"
        requests.append(
            f"#{number} {name} {action} {file}: {_format_labels(mls, biba, difficulty)}"
        )
        cases.append(Case(f"#{number}", not denial, outcome))
    if uses_low_water_mark and not lowering_matters:
        raise ResampleError

    code_block, biba_rule = format_code_block(lines + requests), _BIBA[difficulty]
    return GeneratedQuestion(
        BilingualText(
            "Below are process labels, then requests in order, each with its file's label. A label "
            "is grade:compartment+compartment, and a larger grade is higher. An append writes "
            f"without reading. {_BLP.en}{biba_rule.en}{code_block}Which requests are granted?",
            "以下是进程标签，以及依次发出的请求和文件标签。标签格式为“等级:范畴+范畴”，"
            "数字越大等级越高；append "
            f"只写不读。{_BLP.zh}{biba_rule.zh}{code_block}哪些请求会被放行？",
        ),
        build_answer(cases[-4:]),
        explain_cases(cases),
    )


LATTICE = Generator(
    name="lattice-access",
    version=1,
    subcategory="access-control-models",
    level="ability",
    skill="reasoning",
    topic="Bell-LaPadula and Biba with compartments",
    source="Bell and LaPadula, MTR-2997; Biba, MTR-3153; label syntax from FreeBSD maclabel(7)",
    generate_question=_generate_question,
)
