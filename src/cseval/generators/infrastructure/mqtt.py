"""Which MQTT messages pass a Mosquitto ACL file: wildcards, patterns, denies and anonymity."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases, sample_four_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator

_DEVICES = ["cam", "lock", "pump", "meter", "valve", "fan", "gate", "alarm"]
# How many named users, topic lines for each, and pattern lines.
_SIZES = {"easy": (2, 2, 1), "medium": (2, 3, 2), "hard": (3, 5, 4)}


class Client(NamedTuple):
    id: str
    user: str | None
    subscription: str


class Entry(NamedTuple):
    kind: str
    # The user section that contains the line. A pattern ignores it.
    user: str | None
    access: str
    filter: str

    def __str__(self) -> str:
        return " ".join(filter(None, (self.kind, self.access, self.filter)))

    def covers_topic(self, client: Client, topic: str) -> bool:
        if self.kind == "topic":
            return self.user == client.user and _matches_filter(self.filter, topic)
        if not client.user and "%u" in self.filter:
            return False
        return _matches_filter(
            self.filter.replace("%c", client.id).replace("%u", client.user or ""), topic
        )


def _matches_filter(topic_filter: str, topic: str) -> bool:
    filter_levels, levels = topic_filter.split("/"), topic.split("/")
    if filter_levels[-1] == "#":
        filter_levels.pop()
        del levels[len(filter_levels) :]
    return len(filter_levels) == len(levels) and all(
        filter_level in ("+", level)
        for filter_level, level in zip(filter_levels, levels, strict=True)
    )


def _check_permission(
    entries: list[Entry], client: Client, topic: str, need: str
) -> tuple[bool, BilingualText]:
    relevant = (e for e in entries if e.access in (need, "readwrite", "", "deny"))
    matches = [entry for entry in relevant if entry.covers_topic(client, topic)]
    verb = "写入" if need == "write" else "读取"
    if not matches:
        return False, BilingualText(
            f"no line lets {client.id} {need}", f"没有规则允许 {client.id} {verb}"
        )
    for entry in matches:
        if entry.access == "deny":
            return False, BilingualText(
                f"`{entry}` stops {client.id}", f"`{entry}` 拒绝了 {client.id}"
            )
    return True, BilingualText(
        f"`{matches[0]}` lets {client.id} {need}", f"`{matches[0]}` 允许 {client.id} {verb}"
    )


def _check_delivery(
    entries: list[Entry], sender: Client, topic: str, receiver: Client | None
) -> tuple[bool, BilingualText]:
    can_write, write_reason = _check_permission(entries, sender, topic, "write")
    if not can_write or not receiver:
        return can_write, write_reason
    if not _matches_filter(receiver.subscription, topic):
        return False, BilingualText(
            f"the subscription {receiver.subscription} does not match",
            f"订阅 {receiver.subscription} 与主题不匹配",
        )
    can_read, read_reason = _check_permission(entries, receiver, topic, "read")
    return can_read, BilingualText(
        f"{write_reason.en}, and {read_reason.en}", f"{write_reason.zh}，{read_reason.zh}"
    )


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    user_count, topic_count, pattern_count = _SIZES[difficulty]
    is_easy = difficulty == "easy"
    root = rng.choice(["plant", "home", "farm", "site", "lab"])
    users = rng.sample(_DEVICES, user_count)
    leaves = rng.sample(["cmd", "state", "ota", "key", "log"], 2)
    # A client picks its own ID, so an anonymous one can take a device's name and satisfy %c.
    ids = [f"{users[0]}-a", *users[1:], users[0]]
    wide = [f"{root}/#", f"{root}/#", f"{root}/+/#", f"{root}/+/+", f"+/+/{leaves[0]}/#"]
    owners: list[str | None] = [*users, None]
    clients = [Client(i, u, rng.choice(wide)) for i, u in zip(ids, owners, strict=True)]

    def sample_narrow_filter(name: str) -> str:
        leaf = rng.choice(leaves)
        return f"{root}/{name}/" + rng.choice(["#", "+", leaf, f"{leaf}/#", f"{leaf}/+"])

    entries = []
    for user in (None, *users):
        filters = [
            rng.choice(wide),
            *(sample_narrow_filter(rng.choice([*users, "+"])) for _ in range(4)),
        ]
        size = topic_count if user else topic_count // 2
        for index, topic_filter in enumerate(dict.fromkeys(filters[:size])):
            access = rng.choice(["read", "write", "readwrite", "", *["deny"] * 3 * bool(index)])
            if not index and difficulty == "hard":
                # A wide readwrite grant would make the narrow entries irrelevant.
                access = rng.choice(["read", "write"])
            entries.append(Entry("topic", user, access, topic_filter))
    for _ in range(pattern_count):
        access = rng.choice(["read", "write", "readwrite"])
        entry = Entry("pattern", users[-1], access, sample_narrow_filter(rng.choice(["%u", "%c"])))
        if entry not in entries:
            entries.append(entry)

    def sample_case() -> Case:
        sender, receiver = rng.sample(clients, 2)
        topic = f"{root}/{rng.choice(users)}/{rng.choice(leaves)}" + rng.choice(["", "", "/v2"])
        is_delivered, reason = _check_delivery(
            entries, sender, topic, None if is_easy else receiver
        )
        label = f"{sender.id} → {topic}" + ("" if is_easy else f" → {receiver.id}")
        return Case(label, is_delivered, reason, decision_path=reason)

    cases = sample_four_cases(rng, (sample_case() for _ in range(30)))
    lines = []
    for user in (None, *users):
        lines += [f"user {user}"] * bool(user) + [str(e) for e in entries if e.user == user]
    acl = format_code_block(lines)
    table = format_code_block(
        f"id={client.id} "
        + (f"user={client.user}" if client.user else "anonymous")
        + ("" if is_easy else f" subscribes={client.subscription}")
        for client in clients
    )
    prompt = BilingualText(
        "Which messages (publisher ID → topic → subscriber ID) are delivered? "
        "Read access is checked on delivery, not on subscribing.",
        "哪些消息（发布者 ID → 主题 → 订阅者 ID）能送达？读权限在投递时检查，订阅时不检查。",
    )
    if is_easy:
        prompt = BilingualText(
            "Which publishes (client ID → topic) are allowed?",
            "哪些发布操作（客户端 ID → 主题）会被允许？",
        )
    return GeneratedQuestion(
        BilingualText(
            f"A Mosquitto 2.0 broker for IoT devices has this acl_file:{acl}"
            f"These clients are connected:{table}{prompt.en}",
            f"某物联网平台使用 Mosquitto 2.0，其 acl_file 如下：{acl}"
            f"已连接的客户端：{table}{prompt.zh}",
        ),
        build_answer(cases),
        explain_cases(cases),
    )


MQTT = Generator(
    name="mqtt-acl",
    version=1,
    subcategory="iot-security",
    level="ability",
    skill="reasoning",
    topic="MQTT topic access control",
    source="mosquitto.conf(5), acl_file; MQTT 3.1.1, section 4.7",
    generate_question=_generate_question,
)
