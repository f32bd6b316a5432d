"""What a malware classifier does in production: base rates, leakage, allowlists and evasion."""

from itertools import accumulate, pairwise, product
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.types import (
    BilingualText,
    GeneratedQuestion,
    Generator,
    ResampleError,
    SingleChoice,
)

_BANDS = {"easy": 5, "medium": 6, "hard": 7}
_LEAKAGE = BilingualText(
    " in_train counts the band's malware samples that were also in the training set. Production "
    "malware is all new, so leave them out.",
    "in_train 是该区间的恶意样本中也出现在训练集里的个数；线上恶意文件都是新的，应剔除这些样本。",
)


class Deployment(NamedTuple):
    # Test samples in each band of scores, highest first.
    malware: list[int]
    benign: list[int]
    daily_malware: int
    daily_benign: int
    # Percentages: files that the allowlist passes unscored, and scored malware that evades.
    signed_malware: int = 0
    signed_benign: int = 0
    evasive: int = 0

    def compute_alerts(self) -> list[tuple[float, float]]:
        """True and false alerts a day at each threshold."""
        detected_counts = list(accumulate(self.malware))
        malware = self.daily_malware * (100 - self.signed_malware)
        benign = self.daily_benign * (100 - self.signed_benign)
        return [
            (
                malware
                * (plain * (100 - self.evasive) + hidden * self.evasive)
                / detected_counts[-1]
                / 1e4,
                benign * false / sum(self.benign) / 100,
            )
            for plain, hidden, false in zip(
                detected_counts, [0, 0, *detected_counts], accumulate(self.benign), strict=False
            )
        ][:-1]


def _sample_partition(rng: Random, total: int, parts: int) -> list[int]:
    cuts = [0, *sorted(rng.sample(range(1, total), parts - 1)), total]
    return [high - low for low, high in pairwise(cuts)]


def _describe_adversary(deployment: Deployment) -> BilingualText:
    return BilingualText(
        f" An allowlist passes {deployment.signed_benign}% of benign files and "
        f"{deployment.signed_malware}% of "
        f"malware unscored. Of the malware that is scored, {deployment.evasive}% is adversarially "
        "perturbed, which lowers its score by 0.2. Both are independent of the original score.",
        f"白名单使 {deployment.signed_benign}% 的正常文件和 {deployment.signed_malware}% "
        "的恶意文件免检放行；"
        f"受检的恶意文件中 {deployment.evasive}% 经对抗扰动，得分降低 0.2。两者均与原得分无关。",
    )


def _describe_losses(deployment: Deployment, band: int) -> BilingualText:
    robust = sum(deployment.malware[: band - 1])
    return BilingualText(
        f" For the {deployment.evasive}% of scored malware that is perturbed, "
        "the count flagged falls to "
        f"{robust}. The allowlist leaves {100 - deployment.signed_malware}% of malware and "
        f"{100 - deployment.signed_benign}% of benign files to be scored.",
        f"恶意样本经扰动（占 {deployment.evasive}%）后只剩 {robust} 个命中；"
        f"受检的恶意文件占 {100 - deployment.signed_malware}%，"
        f"正常文件占 {100 - deployment.signed_benign}%。",
    )


def _sample_distractors(rng: Random, target: int, incorrect_values: list[int]) -> list[int]:
    """Three distractors, sampled so that the numeric rank of `target` is near uniform."""
    below = [value for value in dict.fromkeys(incorrect_values) if value < target - 1]
    above = [value for value in dict.fromkeys(incorrect_values) if value > target + 1]
    if min(len(below), len(above)) < 2:
        raise ResampleError
    rank = rng.choice([0, 0, 0, 1, 1, 2, 2, 3, 3, 3])
    return below[:rank] + above[: 3 - rank]


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    bands = _BANDS[difficulty]
    floors = [f"0.{9 - band}" for band in range(bands - 1)]
    malware = sorted(_sample_partition(rng, rng.choice([100, 200]), bands), reverse=True)
    benign = sorted(_sample_partition(rng, rng.randrange(40, 99), bands - 1))
    benign.append(rng.choice([2000, 5000, 10_000]) - sum(benign))
    # A classifier gives its training samples the highest scores.
    leaked = [rng.randrange(90 // (band + 1) ** 2 + 1) for band in range(bands)]
    tested = malware if difficulty == "easy" else list(map(sum, zip(malware, leaked, strict=True)))
    deployment = Deployment(malware, benign, 100 * rng.randint(2, 9), 10_000 * rng.randint(5, 20))
    if difficulty == "hard":
        deployment = deployment._replace(
            signed_malware=rng.choice([5, 10, 20]),
            signed_benign=rng.choice([40, 50, 60, 75]),
            evasive=rng.choice([20, 25, 40, 50]),
        )

    alerts, band = deployment.compute_alerts(), rng.randrange(1, bands - 2)
    load, overload = sum(alerts[band]), sum(alerts[band + 1])
    capacity = int(load + (overload - load) * rng.randint(2, 8) / 10) // 10 * 10
    asks_precision = rng.random() < 0.5

    def compute_metric(true: float, false: float) -> float:
        return 100 * true / (true + false) if asks_precision else deployment.daily_malware - true

    exact = compute_metric(*alerts[band])
    if not load + 1 < capacity < overload - 1 or abs(exact % 1 - 0.5) < 0.05:
        raise ResampleError
    # Each view omits one factor: leakage, evasion, the allowlist or the base rate.
    views = [deployment._replace(malware=tested), deployment._replace(evasive=0), deployment]
    views.append(deployment._replace(signed_malware=0, signed_benign=0))
    views.append(
        deployment._replace(daily_benign=deployment.daily_malware * sum(benign) // sum(tested))
    )
    curves = [view.compute_alerts() for view in views]
    incorrect_values = [
        round(compute_metric(*curve[band + band_offset]))
        for band_offset, curve in product((0, 1, -1, 2, -2, 3, -3), curves)
        if 0 <= band + band_offset < len(floors)
    ]
    # The complement: false discovery rate for precision, or detected count for missed.
    incorrect_values.append(round((100 if asks_precision else deployment.daily_malware) - exact))
    unit = "%" * asks_precision
    distractors = [
        f"{value}{unit}" for value in _sample_distractors(rng, round(exact), incorrect_values)
    ]

    columns = [[*floors, "0.0"], benign, tested, *[leaked] * (difficulty != "easy")]
    header = ",".join(["score_from", "benign", "malware", "in_train"][: len(columns)])
    table = format_code_block(
        [header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))]
    )
    notes = [_LEAKAGE] * (difficulty != "easy") + [_describe_adversary(deployment)] * (
        difficulty == "hard"
    )
    prompt = BilingualText("how many malicious files are missed a day", "每天漏报多少个恶意文件")
    if asks_precision:
        prompt = BilingualText("what is the precision of the alerts", "告警的精确率是多少")
    true, false = alerts[band]
    losses = _describe_losses(deployment, band) if deployment.evasive else BilingualText("", "")
    return GeneratedQuestion(
        BilingualText(
            f"An ML malware detector's test samples are counted by band of scores.{table}"
            f"Each day brings {deployment.daily_benign} benign and {deployment.daily_malware} "
            "malicious files, "
            f"each class scoring as in the test.{''.join(note.en for note in notes)} A score at or "
            "above the threshold raises an alert. The threshold is the lowest score_from that "
            f"keeps expected alerts within {capacity} a day. At that threshold, {prompt.en} "
            "(expected, rounded)?",
            f"某机器学习恶意软件检测器的测试样本按得分区间统计如下。{table}"
            f"线上每天有 {deployment.daily_benign} 个正常文件和 {deployment.daily_malware} "
            "个恶意文件，"
            f"各类得分分布同测试集。{''.join(note.zh for note in notes)}得分不低于阈值即告警，"
            f"阈值取使每日期望告警不超过 {capacity} 条的最低 score_from。"
            f"此时{prompt.zh}（按期望值，四舍五入到整数）？",
        ),
        SingleChoice(f"{round(exact)}{unit}", distractors),
        BilingualText(
            f"Threshold {floors[band]} flags {sum(malware[: band + 1])} of {sum(malware)} unseen "
            f"malware samples and {sum(benign[: band + 1])} of {sum(benign)} benign ones."
            f"{losses.en} In production that makes {true:.1f} true and {false:.1f} false "
            "alerts a day, while "
            f"{floors[band + 1]} would make {overload:.1f} in all, over {capacity}. So precision "
            f"is {true / load:.1%} and {deployment.daily_malware - true:.1f} files are missed.",
            f"阈值 {floors[band]} 命中 {sum(malware)} 个未见过的恶意样本中的 "
            f"{sum(malware[: band + 1])} 个、{sum(benign)} 个正常样本中的 "
            f"{sum(benign[: band + 1])} 个。{losses.zh}"
            f"线上每天有 {true:.1f} 条真告警和 {false:.1f} 条误报；"
            f"取 {floors[band + 1]} 则共 {overload:.1f} 条，超过 {capacity}。"
            f"故精确率为 {true / load:.1%}，漏报 {deployment.daily_malware - true:.1f} 个。",
        ),
    )


DETECTOR_THRESHOLD = Generator(
    name="detector-threshold",
    version=1,
    subcategory="ai-for-security",
    level="ability",
    skill="scientific-computing",
    topic="Base rates, data leakage and evasion in ML detection",
    source="Axelsson, The Base-Rate Fallacy (2000); Arp et al., Dos and Don'ts of Machine Learning "
    "in Computer Security (2022)",
    generate_question=_generate_question,
)
