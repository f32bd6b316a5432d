"""Which private vectors a server can derive by comparing secure aggregation rounds."""

from math import gcd
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.types import (
    BilingualText,
    GeneratedQuestion,
    Generator,
    MultipleAnswer,
    ResampleError,
)

# How many clients there are, and the sums that the server gets.
_SIZES = {"easy": (5, 4), "medium": (6, 5), "hard": (9, 7)}
# Shifts that some clients' vectors could make together without changing any sum.
_SHIFTS = {
    "easy": [[1, -1], [1, -1, -1]],
    "medium": [[1, -1], [1, -1, -1]],
    "hard": [[1, -1, -1], [1, 1, -1, -1], [2, -1, -1, 1]],
}
_THRESHOLD = 3
# Clients are not A to D, which would be confused with the options.
_NAMES = "PQRSTUVWX"


class Round(NamedTuple):
    uploaded: list[str]
    lost_early: list[str]
    lost_late: list[str]
    noisy: bool = False

    def yields_sum(self) -> bool:
        return not self.noisy and len(self.uploaded) - len(self.lost_late) >= _THRESHOLD

    def format_line(self, number: int, with_noise: bool) -> str:
        drops = [f"{name}@MaskedInputCollection" for name in self.lost_early]
        drops += [f"{name}@Unmasking" for name in self.lost_late]
        return (
            f"round={number} selected={','.join(sorted(self.uploaded + self.lost_early))}"
            + f" dropped={','.join(drops)}" * bool(drops)
            + f" dp_sigma={int(self.noisy)}" * with_noise
        )


def _solve_linear_system(clients: list[str], sums: dict[str, list[str]]) -> dict[str, str]:
    """Gauss-Jordan elimination in integers. Gives the formula for each client that it isolates."""
    width = len(clients)
    rows = [
        [int(c in members) for c in clients] + [int(name == other) for other in sums]
        for name, members in sums.items()
    ]
    for index in range(len(rows)):
        pivot = rows[index]
        column = next((c for c in range(width) if pivot[c]), None)
        if column is None:
            continue
        for other, row in enumerate(rows):
            if other != index and row[column]:
                rows[other] = [
                    a * pivot[column] - b * row[column] for a, b in zip(row, pivot, strict=True)
                ]
    formulas = {}
    for row in rows:
        present = [c for c in range(width) if row[c]]
        if len(present) == 1:
            scale = gcd(*row) * (1 if row[present[0]] > 0 else -1)
            weights = [weight // scale for weight in row]
            left, right = (
                _format_terms(clients, weights[:width]),
                _format_terms(list(sums), weights[width:]),
            )
            formulas[clients[present[0]]] = f"{left} = {right}"
    return formulas


def _format_terms(names: list[str], weights: list[int]) -> str:
    terms = sorted(zip(names, weights, strict=True), key=lambda term: term[1] < 0)
    return " ".join(
        f"{'+' if weight > 0 else '-'} {f'{abs(weight)}·' * (abs(weight) > 1)}{name}"
        for name, weight in terms
        if weight
    ).removeprefix("+ ")


def _sample_rounds(
    rng: Random, difficulty: Difficulty, clients: list[str], shift: dict[str, int]
) -> list[Round]:
    def sample_cohort(balanced: bool) -> list[str]:
        while True:
            members = sorted(rng.sample(clients, rng.randint(_THRESHOLD, 4 + (len(clients) > 6))))
            if (sum(shift.get(name, 0) for name in members) == 0) == balanced:
                return members

    rounds: list[Round] = []
    for _ in range(_SIZES[difficulty][1] + 3):
        members = sample_cohort(True)
        if len(rounds) == _SIZES[difficulty][1] or any(members == r.uploaded for r in rounds):
            continue
        drops = difficulty != "easy"
        absent = [name for name in clients if name not in members]
        early = rng.sample(absent, drops and rng.random() < 0.35)
        late = rng.sample(members, drops and len(members) > _THRESHOLD and rng.random() < 0.5)
        rounds.append(Round(members, early, late))
    # Decoy rounds: their exact sums would expose more clients, but are not revealed.
    if difficulty != "easy":
        members = sample_cohort(False)
        rounds.append(Round(members, [], rng.sample(members, len(members) - _THRESHOLD + 1)))
    if difficulty == "hard":
        rounds.append(Round(sample_cohort(False), [], [], noisy=True))
    return rng.sample(rounds, len(rounds))


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    is_hard = difficulty == "hard"
    clients = sorted(rng.sample(_NAMES, _SIZES[difficulty][0]))
    order = rng.sample(clients, len(clients))
    shift = dict(zip(order, rng.choice(_SHIFTS[difficulty]), strict=False))
    rounds = _sample_rounds(rng, difficulty, clients, shift)
    sums = {
        f"r{n}": aggregation_round.uploaded
        for n, aggregation_round in enumerate(rounds, 1)
        if aggregation_round.yields_sum()
    }
    insider = order[-1]
    formulas = _solve_linear_system(clients, sums | ({insider: [insider]} if is_hard else {}))
    exposed = [name for name in order if name in formulas and not (is_hard and name == insider)]
    count = rng.choice([1, 2, 2, 3, 3] + [4] * is_hard)
    if len(exposed) < count or len(shift) < 4 - count:
        raise ResampleError
    exposed = exposed[:count]
    hidden = sorted(rng.sample(list(shift), 4 - count))

    log = format_code_block(
        aggregation_round.format_line(number, is_hard)
        for number, aggregation_round in enumerate(rounds, 1)
    )
    notes = []
    if difficulty != "easy":
        notes.append(
            BilingualText(
                "A dropped client sends nothing in the named phase or after it. ",
                "掉线的客户端从所注阶段起（含该阶段）不再发送消息。",
            )
        )
    if is_hard:
        notes.append(
            BilingualText(
                "dp_sigma is the scale of fresh, secret noise that clients add. Afterwards "
                f"{insider} gives the server its own vector, but no keys or shares. ",
                "dp_sigma 是客户端当轮所加秘密随机噪声的强度。"
                f"事后 {insider} 把自己的向量交给服务器，但不交出密钥或份额。",
            )
        )
    equations = "; ".join(f"{name} = {' + '.join(members)}" for name, members in sums.items())
    solved = "; ".join(formulas[name] for name in exposed)
    moves = ", ".join(f"{name} {weight:+}" for name, weight in shift.items())
    return GeneratedQuestion(
        BilingualText(
            "A federated learning server sums client vectors with the secure aggregation protocol "
            f"of Bonawitz et al. (2017), with threshold t={_THRESHOLD} and fresh masks each round. "
            "Each client has its own real-valued vector, which is the same in every round. The "
            "server follows the protocol, but keeps what it learns."
            f"{log}{''.join(note.en for note in notes)}"
            "Which clients' vectors can the server work out exactly?",
            f"联邦学习服务器用 Bonawitz 等（2017）的安全聚合协议对客户端向量求和，"
            f"门限 t={_THRESHOLD}，"
            "每轮更换掩码。每个客户端各轮提交的实数向量不变。服务器遵守协议，但会保留所得信息。"
            f"{log}{''.join(note.zh for note in notes)}服务器能精确算出哪些客户端的向量？",
        ),
        MultipleAnswer(
            (BilingualText(f"Client {name}", f"客户端 {name}"), name in exposed)
            for name in exposed + hidden
        ),
        BilingualText(
            "A round gives the exact sum of the uploaded vectors if it has no noise and at least "
            f"t clients answer in Unmasking: {equations}. So {solved}. The shift ({moves}) "
            "changes no sum, so those clients stay hidden.",
            "某轮没有噪声、且 Unmasking 阶段至少有 t 个客户端应答时，服务器得到已上传向量的精确和："
            f"{equations}。因此 {solved}。同时作偏移（{moves}）不改变任何一个和，"
            "故这些客户端的向量无法确定。",
        ),
    )


SECURE_AGGREGATION = Generator(
    name="secure-aggregation",
    version=1,
    subcategory="federated-learning",
    level="application",
    skill="reasoning",
    topic="Leakage across secure aggregation rounds",
    source="Bonawitz et al., Practical Secure Aggregation for Privacy-Preserving Machine Learning",
    generate_question=_generate_question,
)
