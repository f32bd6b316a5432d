"""Which patient rows may be published under consent, k-anonymity and l-diversity."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block, join_sentences
from cseval.generators.types import (
    BilingualText,
    ExactValue,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_DIAGNOSES = [
    ["E11.2", "E11.9", "E11.4"],
    ["F32.0", "F32.1", "F32.9"],
    ["J45.0", "J45.9"],
    ["C50.1", "C50.9"],
    ["K29.0", "K29.7"],
]
# How many patients there are, and how many second visits they make.
_SIZES = {"easy": (9, 0), "medium": (11, 0), "hard": (15, 4)}


class Visit(NamedTuple):
    patient: str
    age: int
    postcode: str
    diagnosis: str
    consent: bool


class Policy(NamedTuple):
    band: int
    digits: int
    people: int
    diversity: int


def _sample_visits(rng: Random, difficulty: Difficulty, policy: Policy) -> list[Visit]:
    patients, returns = _SIZES[difficulty]
    # Neighbouring bands and areas, so that rows which look alike can fall into different classes.
    min_age = rng.randrange(2, 7) * 10
    area = rng.randrange(10 ** (policy.digits - 1), 10**policy.digits - 2)
    postcodes_per_area = 10 ** (5 - policy.digits)
    families = rng.sample(_DIAGNOSES, policy.diversity + 1 - (difficulty == "medium"))
    families.append(families[0])

    def sample_diagnosis() -> str:
        codes = rng.choice(families)
        return rng.choice(codes) if difficulty == "hard" else codes[0]

    visits = [
        Visit(
            letter,
            min_age + rng.randrange(2 * policy.band),
            str(
                area * postcodes_per_area
                + rng.randrange((3 if returns else 2) * postcodes_per_area)
            ),
            sample_diagnosis(),
            difficulty == "easy" or rng.random() > 0.12,
        )
        for letter in rng.sample("ABCDEFGHJKLMNPQRSTUVW", patients)
    ]
    for first in rng.sample(visits, returns):
        visits.append(first._replace(diagnosis=sample_diagnosis(), consent=rng.random() > 0.2))
    return rng.sample(visits, len(visits))


def _filter_classes(
    rows: dict[int, Visit], policy: Policy, digits: int
) -> tuple[list[int], list[BilingualText]]:
    """The rows whose equivalence class meets `policy`, and an explanation for each class."""
    classes: dict[str, list[int]] = {}
    for number, visit in rows.items():
        low = visit.age // policy.band * policy.band
        label = f"{low}-{low + policy.band - 1}/{visit.postcode[:digits]}*"
        classes.setdefault(label, []).append(number)
    passed, notes = [], []
    for label, numbers in classes.items():
        people = len({rows[number].patient for number in numbers})
        kinds = len({rows[number].diagnosis[:3] for number in numbers})
        passes = people >= policy.people and kinds >= policy.diversity
        passed += numbers * passes
        counts = f"k={people}" + f", l={kinds}" * (policy.diversity > 1)
        notes.append(
            BilingualText(
                f"Class {label}, rows {numbers}: {counts}, {'passes' if passes else 'fails'}.",
                f"等价类 {label}，行 {numbers}：{counts}，{'达标' if passes else '不达标'}。",
            )
        )
    return passed, notes


def _describe_steps(difficulty: Difficulty, policy: Policy) -> BilingualText:
    band, digits, people, diversity = policy
    bands = f"0-{band - 1}, {band}-{2 * band - 1}, …"
    steps = []
    if difficulty != "easy":
        steps.append(
            BilingualText(
                "Drop all rows of any patient with a consent=no row.",
                "患者只要有一行 consent=no，即删除其所有行。",
            )
        )
    steps.append(
        BilingualText(
            f"Generalise the quasi-identifiers: age to bands ({bands}), zip to its first "
            f"{digits} digits.",
            f"泛化准标识符：age 分段（{bands}），zip 保留前 {digits} 位。",
        )
    )
    test = BilingualText(f"{people}-anonymity", f" {people}-匿名")
    if difficulty == "medium":
        test = BilingualText(
            f"{test.en} and distinct {diversity}-diversity of icd10",
            f"{test.zh}且 icd10 满足可区分 {diversity}-多样性",
        )
    elif difficulty == "hard":
        test = BilingualText(
            f"{test.en} (counting patients, not rows) and distinct {diversity}-diversity "
            "(counting the first 3 characters of icd10)",
            f"{test.zh}（按患者而非行计）和可区分 {diversity}-多样性（按 icd10 前 3 个字符计）",
        )
    steps.append(
        BilingualText(
            f"Publish the equivalence classes that meet {test.en}.", f"发布满足{test.zh}的等价类。"
        )
    )
    if difficulty == "hard":
        steps.append(
            BilingualText(
                "Among only the rows that failed step 3, replace zip with * and repeat step 3.",
                "仅对第 3 步未通过的行，将 zip 改为 *，再执行一次第 3 步。",
            )
        )
    return BilingualText(
        *(
            "\n".join(f"{n}. {s}" for n, s in enumerate(translations, 1))
            for translations in zip(*steps, strict=True)
        )
    )


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    is_hard = difficulty == "hard"
    policy = Policy(
        band=rng.choice([5, 10]),
        digits=rng.choice([3, 4]),
        people=rng.choice([3, 3, 4] if is_hard else [2, 3, 3]),
        diversity={"easy": 1, "medium": 2, "hard": rng.choice([2, 3])}[difficulty],
    )
    rows = dict(enumerate(_sample_visits(rng, difficulty, policy), 1))
    refused = {visit.patient for visit in rows.values() if not visit.consent}
    retained = {number: visit for number, visit in rows.items() if visit.patient not in refused}
    published, notes = _filter_classes(retained, policy, policy.digits)
    if not published:
        raise ResampleError
    if dropped := [number for number in rows if number not in retained]:
        notes.insert(
            0, BilingualText(f"Rows {dropped} lack consent.", f"行 {dropped} 因未获同意而删除。")
        )
    if is_hard:
        second_pass_rows, second_pass_notes = _filter_classes(
            {n: v for n, v in retained.items() if n not in published}, policy, 0
        )
        published, notes = published + second_pass_rows, notes + second_pass_notes
    if len(published) == len(retained):
        raise ResampleError

    columns = 5 if difficulty == "easy" else 6
    records = [("row", "patient", "age", "zip", "icd10", "consent")]
    for number, (patient, age, postcode, code, consent) in rows.items():
        records.append((str(number), patient, str(age), postcode, code, "yes" if consent else "no"))
    table = format_code_block(",".join(record[:columns]) for record in records)
    steps = _describe_steps(difficulty, policy)
    return GeneratedQuestion(
        BilingualText(
            f"A clinic de-identifies this table before release.{table}{steps.en}\n"
            "Which rows are published? List their numbers, separated by commas.",
            f"某诊所在发布下表前进行去标识化。{table}{steps.zh}\n哪些行会被发布？列出行号，用逗号分隔。",
        ),
        ExactValue(", ".join(map(str, sorted(published)))),
        join_sentences(notes),
    )


ANONYMOUS_RELEASE = Generator(
    name="anonymous-release",
    version=1,
    subcategory="privacy-compliance",
    level="application",
    skill="reasoning",
    topic="k-anonymity and l-diversity",
    source="Sweeney, k-Anonymity (2002); Machanavajjhala et al., l-Diversity (2007)",
    generate_question=_generate_question,
)
