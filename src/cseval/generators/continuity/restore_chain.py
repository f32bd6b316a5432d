"""The SQL Server restore that loses least after an attack: log chains, bases and object locks."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.types import (
    BilingualText,
    Extraction,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_BACKUPS = {"easy": 8, "medium": 14, "hard": 19}
# Lock mode and retention hours. Most locks outlast the attack, so a restore is possible.
_LOCKS = [("COMPLIANCE", 48)] * 6 + [("COMPLIANCE", 9), ("COMPLIANCE", 6), ("GOVERNANCE", 48)]


class Backup(NamedTuple):
    name: str
    minute: int
    kind: str


def _format_time(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def _sample_history(rng: Random, difficulty: Difficulty) -> list[Backup]:
    count = _BACKUPS[difficulty]
    kinds = ["FULL", "DIFF", "DIFF"]
    if difficulty != "easy":
        kinds += ["FULL COPY_ONLY", *rng.sample(["FULL", "DIFF", "FULL COPY_ONLY", "LOG"], 2)]
    kinds += ["LOG"] * (count - len(kinds) - 2)
    rng.shuffle(kinds)
    minutes = sorted(rng.sample(range(60, 1260, 10), count))
    return [
        Backup(f"B{number}", minute, kind)
        for number, (minute, kind) in enumerate(
            zip(minutes, ["FULL", *kinds, "LOG"], strict=True), 1
        )
    ]


def _find_restore_chains(
    history: list[Backup], lost: list[Backup], limit: int
) -> Iterator[list[Backup]]:
    """The longest restore chain from each usable full or differential backup."""
    base = history[0]
    for index, start in enumerate(history):
        base = start if start.kind == "FULL" else base
        chain = [base, start] if start.kind == "DIFF" else [start]
        if start.kind == "LOG" or start.minute > limit or any(backup in lost for backup in chain):
            continue
        # Full and differential backups leave the log chain alone, so only a lost log ends it.
        for log in history[index:]:
            if log.kind == "LOG":
                if log in lost or chain[-1].minute > limit:
                    break
                chain.append(log)
        yield chain


def _rank_restore_chains(
    history: list[Backup], lost: list[Backup], limit: int
) -> list[tuple[int, int, list[Backup]]]:
    """Sorted (-recovery_minute, length, chain) tuples, best first."""
    chains = _find_restore_chains(history, lost, limit)
    return sorted((-min(chain[-1].minute, limit), len(chain), chain) for chain in chains)


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    is_easy, is_hard = difficulty == "easy", difficulty == "hard"
    history = _sample_history(rng, difficulty)
    corrupt = sorted(rng.sample(history[1:], rng.randint(2, 3) - is_hard), key=history.index)
    # Not multiples of ten minutes, so neither coincides with a backup or a lock expiry.
    limit = history[-1].minute + 5 if is_easy else rng.choice(history[-5:-1]).minute + 3
    wipe = history[-1].minute + rng.randrange(15, 120, 10)
    lines = [f"{backup.name} {_format_time(backup.minute)} {backup.kind}" for backup in history]
    deleted = []
    for index, backup in enumerate(history if is_hard else ()):
        mode, hours = rng.choice(_LOCKS)
        lines[index] += f" {mode} {hours}h"
        if mode == "GOVERNANCE" or backup.minute + hours * 60 < wipe:
            deleted.append(backup)
    lost = [backup for backup in history if backup in corrupt or backup in deleted]

    ranked = _rank_restore_chains(history, lost, limit)
    if len(ranked) < 2 or ranked[0][:2] == ranked[1][:2]:
        raise ResampleError
    point, best = _format_time(-ranked[0][0]), ranked[0][2]
    # The lost backups must change the answer, and the answer must have several backups.
    if len(best) < 2 + (not is_easy) or ranked[0] == _rank_restore_chains(history, [], limit)[0]:
        raise ResampleError

    failed = ", ".join(backup.name for backup in corrupt)
    english, chinese = f"Corrupt: {failed}. ", f"已损坏：{failed}。"
    if not is_easy:
        english += (
            f"The data was tampered with just after {_format_time(limit)}, so stop no later. "
        )
        chinese += f"数据在 {_format_time(limit)} 之后随即遭篡改，恢复点不得晚于该时刻。"
    if is_hard:
        english += (
            "The last columns give each S3 Object Lock, which runs from the backup's time. "
            f"At {_format_time(wipe)} the intruder, with s3:* rights, "
            "deleted every version possible. "
        )
        chinese += (
            "末两列为 S3 Object Lock 的模式和保留期（自备份时刻起算）。"
            f"{_format_time(wipe)}，持有 s3:* 权限的入侵者删除了所有能删的对象版本。"
        )
    names = [backup.name for backup in best]
    lost_names = ", ".join(backup.name for backup in lost)
    chain_summary = "; ".join(
        f"{'+'.join(backup.name for backup in chain)} → {_format_time(-recovery_minute)}"
        for recovery_minute, _, chain in ranked
    )
    return GeneratedQuestion(
        BilingualText(
            "Ransomware destroyed a SQL Server database (full recovery model) and its live log. "
            f"These are all its backups, each instantaneous.{format_code_block(lines)}{english}"
            "Give the latest recoverable time as recovery_point (HH:MM), and as restore the ids "
            "of the fewest backups that reach it.",
            "勒索软件摧毁了某 SQL Server 数据库（完整恢复模式）及其在线日志。"
            f"其全部备份如下，均瞬间完成。{format_code_block(lines)}{chinese}"
            "求可恢复到的最晚时刻 recovery_point（HH:MM），"
            "以及恢复到该时刻所需最少备份的编号 restore。",
        ),
        Extraction({"recovery_point": point, "restore": names}),
        BilingualText(
            "A GOVERNANCE lock can be bypassed, and an expired lock protects nothing. "
            * is_hard
            + f"Unusable: {lost_names}. A differential needs the last full backup that is not "
            "COPY_ONLY, "
            "and logs must follow without a gap"
            + " (STOPAT ends inside a log)" * (not is_easy)
            + f". Possible chains, best first: {chain_summary}.",
            "GOVERNANCE 锁可被绕过，已到期的锁不起保护作用。" * is_hard
            + f"不可用：{lost_names}。差异备份依赖此前最近一次非 COPY_ONLY 的完整备份，日志必须连续"
            + "（可用 STOPAT 停在日志中间）" * (not is_easy)
            + f"。可行的还原链从优到劣为：{chain_summary}。",
        ),
    )


RESTORE_CHAIN = Generator(
    name="restore-chain",
    version=1,
    subcategory="disaster-recovery",
    level="application",
    skill="reasoning",
    topic="Restore chains after ransomware",
    source="SQL Server documentation, complete database restores and copy-only backups; "
    "Amazon S3 User Guide, Object Lock",
    generate_question=_generate_question,
)
