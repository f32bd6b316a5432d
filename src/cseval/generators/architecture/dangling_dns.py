"""Which names in a zone can be taken over, given the cloud resources that have been released."""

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

_LABELS = (
    "api app blog cdn demo docs files help jobs login mail news pay promo shop status wiki www"
)
_OPEN, _VERIFIED = "pages.example", "edge.example"
# How many names point at cloud resources, how many are aliases, and how many are asked about.
_SIZES = {"easy": (4, 1, 5), "medium": (5, 3, 7), "hard": (7, 8, 11)}


class Record(NamedTuple):
    type: str
    data: str


class Inventory(NamedTuple):
    zone: dict[str, Record]
    # Each resource's history. True is a creation and False a release.
    events: dict[str, list[bool]]

    def lookup_record(self, name: str) -> Record | None:
        if name in self.zone:
            return self.zone[name]
        # A wildcard applies only below the closest name that exists, even as an empty node.
        encloser = name
        while encloser and not any(f".{owner}".endswith(f".{encloser}") for owner in self.zone):
            encloser = encloser.partition(".")[2]
        return None if encloser == name else self.zone.get(f"*.{encloser}")

    def trace_resolution(self, name: str) -> tuple[bool, BilingualText]:
        record = self.lookup_record(name)
        if not record or record.type == "TXT":
            return False, BilingualText(
                f"{name} (in this zone, with no address and no wildcard that applies)",
                f"{name}（在本区内，无地址，也无适用的通配符）",
            )
        step = name if name in self.zone else f"{name} (*)"
        target = record.data.rstrip(".")
        if record.type == "CNAME" and record.data in self.events:
            exposed, end = (
                False,
                BilingualText(
                    f"{target} (no final dot, so it is a name in this zone, and does not exist)",
                    f"{target}（末尾没有点，因此是本区内的名称，而该名称不存在）",
                ),
            )
        elif record.type == "CNAME" and not record.data.endswith("."):
            exposed, end = self.trace_resolution(target)
        elif self.events[target][-1]:
            exposed, end = False, BilingualText(f"{target} (still held)", f"{target}（仍持有）")
        elif target.endswith(_VERIFIED):
            exposed, end = (
                False,
                BilingualText(f"{target} (not claimable)", f"{target}（他人无法认领）"),
            )
        else:
            exposed, end = (
                True,
                BilingualText(f"{target} (open to takeover)", f"{target}（可被接管）"),
            )
        return exposed, BilingualText(f"{step} → {end.en}", f"{step} → {end.zh}")


def _sample_inventory(rng: Random, difficulty: Difficulty) -> Inventory:
    direct, aliases, _ = _SIZES[difficulty]
    labels = rng.sample(_LABELS.split(), direct + aliases)
    inventory = Inventory({}, {})
    histories = [[True], [True, False], [True, False]]
    histories += [[True, False, True]] * (difficulty != "easy")
    # Resource names are unrelated to the labels, so each record has to be read.
    resources = rng.sample(["oak", "elm", "ash", "fir", "pine", "palm", "lime", "plum"], direct)
    owners = labels[:direct]
    targets = list(owners)
    if difficulty == "hard":
        parent, blocker, empty = rng.choice(["dev", "test", "stage"]), *rng.sample(labels, 2)
        owners[0] = f"*.{parent}"
        inventory.zone[f"{blocker}.{parent}"] = Record("TXT", '"reserved"')
        inventory.zone[f"v1.{empty}.{parent}"] = Record("TXT", '"reserved"')
        below = ["old", "beta", "v2.old", blocker, empty, f"v2.{empty}"]
        targets = owners[1:2] + [f"{resource}.{parent}" for resource in rng.sample(below, 5)]
    for owner, resource, host in zip(owners, resources, rng.sample(range(1, 99), 8), strict=False):
        is_wildcard = owner.startswith("*")
        service = _OPEN if is_wildcard else rng.choice([_OPEN, _OPEN, _VERIFIED, ""])
        target = f"{resource}.{service}" if service else f"192.0.2.{host}"
        inventory.events[target] = rng.choice(histories + [[True, False]] * 4 * is_wildcard)
        # Without its final dot, a target is relative to the origin and never reaches the service.
        dot = "" if difficulty != "easy" and not is_wildcard and rng.random() < 0.2 else "."
        inventory.zone[owner] = Record("CNAME", target + dot) if service else Record("A", target)
    for label in labels[direct:]:
        inventory.zone[label] = Record("CNAME", rng.choice(targets))
        if rng.random() < 0.5:
            targets.append(label)
    return inventory


def _format_events(rng: Random, events: dict[str, list[bool]]) -> list[str]:
    """Everything is held at first, so only later events are listed, each resource's in order."""
    event_order = [resource for resource, history in events.items() for _ in history[1:]]
    rng.shuffle(event_order)
    pending = {resource: iter(history[1:]) for resource, history in events.items()}
    return [
        f"{'reclaim' if next(pending[resource]) else 'release'} {resource}"
        for resource in event_order
    ]


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    inventory = _sample_inventory(rng, difficulty)
    plain = [owner for owner in inventory.zone if "." not in owner]
    # The aliases come last, and need the most resolution steps.
    queried_names = sorted(plain[-_SIZES[difficulty][2] :])
    traces = {name: inventory.trace_resolution(name) for name in queried_names}
    exposed = [name for name in queried_names if traces[name][0]]
    if not 0 < len(exposed) < len(queried_names) - 1:
        raise ResampleError
    records = [f"{owner} {kind} {data}" for owner, (kind, data) in sorted(inventory.zone.items())]
    zone, log = (
        format_code_block(["$ORIGIN corp.example.", *records]),
        format_code_block(_format_events(rng, inventory.events)),
    )
    return GeneratedQuestion(
        BilingualText(
            f"This is a company's zone file, without its SOA and NS records.{zone}"
            f"The company held every external target at first, then did this, in order:{log}"
            f"Anyone can claim a released IP address or {_OPEN} name, but only the company can "
            f"claim an {_VERIFIED} name. Which of {', '.join(queried_names)} now resolve to a "
            "target that "
            "an outsider can claim? List the labels, separated by commas.",
            f"某公司的区域文件如下（省略 SOA 和 NS）。{zone}"
            f"外部目标原本均由公司持有，之后公司依次执行了以下操作：{log}"
            f"已释放的 IP 地址或 {_OPEN} 名称任何人都可认领，{_VERIFIED} 名称则只有该公司能认领。"
            f"{', '.join(queried_names)} 中，哪些现在会解析到外人可认领的目标？列出标签，"
            "用逗号分隔。",
        ),
        ExactValue(", ".join(exposed)),
        join_sentences(
            BilingualText(f"{trace.en}.", f"{trace.zh}。") for _, trace in traces.values()
        ),
    )


DANGLING_DNS = Generator(
    name="dangling-dns",
    version=1,
    subcategory="attack-surface",
    level="ability",
    skill="reasoning",
    topic="Dangling DNS records",
    source="RFC 1035, section 5.1; RFC 4592, section 3.3",
    generate_question=_generate_question,
)
