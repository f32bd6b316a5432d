"""The one change that cuts every attack path through a design, where credentials open flows."""

from itertools import pairwise, permutations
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

_HOSTS = "web api app ci git mail vpn jump wiki cache queue batch admin proxy files"
_START, _GOAL = "internet", "db"
# How many hosts on each side of the choke point, extra flows, and flows that only seem to cross.
_SIZES = {"easy": (4, 7, 1), "medium": (4, 8, 2), "hard": (7, 17, 6)}

Flow = tuple[str, str]
# A change removes either a flow (source, destination) or a stored credential (host, name).
Change = tuple[str, str]


class Design(NamedTuple):
    # Each flow with the credential that it needs, if any.
    flows: dict[Flow, str]
    stores: dict[str, str]
    zones: list[list[str]]

    def find_attack_path(self, change: Change | None = None) -> list[Change]:
        """The ordered steps of one attack path after `change`, or [] if the goal is unreachable."""
        moves = [
            (flow, required_credential)
            for flow, required_credential in self.flows.items()
            if flow != change
        ]
        moves += [(flow, "") for zone in self.zones for flow in permutations(zone, 2)]
        # Hosts and credentials that the attacker holds, with the steps that acquired each.
        acquired: dict[str, list[Change]] = {_START: [], "": []}
        size = 0
        while size < len(acquired) and _GOAL not in acquired:
            size = len(acquired)
            for (source, host), required_credential in moves:
                if source in acquired and host not in acquired and required_credential in acquired:
                    acquired[host] = [
                        *acquired[required_credential],
                        *acquired[source],
                        (source, host),
                    ]
                    if (credential := self.stores.get(host)) and (host, credential) != change:
                        acquired.setdefault(credential, [*acquired[host], (host, credential)])
        return list(dict.fromkeys(acquired.get(_GOAL, [])))

    def format_option(self, change: Change) -> BilingualText:
        host, other = change
        if change in self.flows:
            return BilingualText(f"Block {host} -> {other}", f"阻断 {host} -> {other}")
        return BilingualText(f"Wipe {other} from {host}", f"清除 {host} 上的 {other}")

    def format_path(self, steps: list[Change]) -> str:
        return ", ".join(
            f"{host} [stores={other}]" if self.stores.get(host) == other else f"{host} -> {other}"
            for host, other in steps
        )


def _sample_design(rng: Random, difficulty: Difficulty) -> tuple[Design, Change]:
    side, extra, decoys = _SIZES[difficulty]
    hosts = rng.sample(_HOSTS.split(), 2 * side)
    split = side + rng.randint(-1, 1)
    outer_hosts, inner_hosts = [_START, *hosts[:split]], [*hosts[split:], _GOAL]
    crossing, common, inner = rng.sample(["k1", "k2", "k3"], 3)
    uses_credentials = difficulty != "easy"
    design = Design({}, {}, [])
    if uses_credentials:
        design.stores.update(zip(rng.sample(outer_hosts[1:], 2), (crossing, common), strict=True))
        design.stores.update(zip(rng.sample(inner_hosts[:-1], 2), (inner, crossing), strict=True))
        design.stores[rng.choice([h for h in hosts if h not in design.stores])] = common
    if difficulty == "hard":
        design.zones.extend([rng.sample(outer_hosts[1:], 2), rng.sample(inner_hosts[:-1], 2)])

    def add_flow(source: str, host: str, required_credential: str) -> None:
        if not any(source in zone and host in zone for zone in design.zones):
            design.flows.setdefault((source, host), required_credential)

    for part in (outer_hosts, inner_hosts):
        for source, host in pairwise(part):
            add_flow(source, host, "")
    for _ in range(extra):
        part = rng.choice([outer_hosts, inner_hosts])
        low, high = sorted(rng.sample(range(len(part)), 2))
        needs = (
            ["", "", common, crossing if part is outer_hosts else inner]
            if uses_credentials
            else [""]
        )
        add_flow(part[low], part[high], rng.choice(needs))
    choke_point = (rng.choice(outer_hosts[-2:]), inner_hosts[0])
    add_flow(*choke_point, rng.choice(["", crossing, common]) if uses_credentials else "")
    if uses_credentials and rng.random() < 0.25:
        # Two flows cross, so only the credential that both need is a choke point.
        design.flows[choke_point] = crossing
        add_flow(rng.choice(outer_hosts[1:]), rng.choice(inner_hosts[1:]), crossing)
        choke_point = next(iter(design.stores.items()))
    for _ in range(decoys):
        # Decoy flows are reversed, or need a credential stored only past the choke point.
        source, host = rng.choice(outer_hosts[1:]), rng.choice(inner_hosts[:-1])
        if uses_credentials and rng.random() < 0.7:
            add_flow(source, host, inner)
        else:
            add_flow(host, source, "")
    return design, choke_point


def _find_bypasses(
    rng: Random, design: Design, choke_point: Change, path: list[Change]
) -> dict[Change, list[Change]]:
    """Three ineffective changes, each with a bypass path. Steps of `path` are tried first."""
    # The target's form must not leak: one option in four wipes a credential, and none names
    # the start or the goal, as the target never does.
    wipes = int(bool(design.stores) and choke_point in design.flows)
    remaining_counts = {False: wipes, True: 3 - wipes}
    stored = list(design.stores.items())
    candidates = rng.sample(path, len(path))
    candidates += [
        stored_credential
        for stored_credential in rng.sample(stored, len(stored))
        if stored_credential not in path
    ]
    bypasses: dict[Change, list[Change]] = {}
    for change in candidates:
        flow = change in design.flows
        if (
            not remaining_counts[flow]
            or not (flow or change in stored)
            or {_START, _GOAL} & set(change)
        ):
            continue
        if bypass := design.find_attack_path(change):
            remaining_counts[flow] -= 1
            bypasses[change] = bypass
            candidates += [step for step in bypass if step not in candidates]
    if len(bypasses) < 3:
        raise ResampleError
    return bypasses


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    design, choke_point = _sample_design(rng, difficulty)
    path = design.find_attack_path()
    if not path or design.find_attack_path(choke_point):
        raise ResampleError
    bypasses = _find_bypasses(rng, design, choke_point, path)

    correct_option = design.format_option(choke_point)
    english = f'Every route depends on the step that "{correct_option.en}" removes.'
    chinese = f"所有路径都依赖“{correct_option.zh}”所消除的那一步。"
    for change, bypass in bypasses.items():
        english += f' "{design.format_option(change).en}" leaves: {design.format_path(bypass)}.'
        chinese += f"“{design.format_option(change).zh}”之后仍有：{design.format_path(bypass)}。"

    lines = [f"subgraph cluster_{n} {{ {' '.join(zone)} }}" for n, zone in enumerate(design.zones)]
    lines += [f"{host} [stores={name}]" for host, name in sorted(design.stores.items())]
    for (source, host), required_credential in sorted(design.flows.items()):
        lines.append(
            f"{source} -> {host}" + f" [needs={required_credential}]" * bool(required_credential)
        )
    graph = format_code_block(["digraph {", *lines, "}"])
    return GeneratedQuestion(
        BilingualText(
            f"This DOT graph shows the one-way flows that a design allows.{graph}"
            "An attacker starts at `internet`, and takes over and keeps every host they reach. "
            + "A flow with `needs` requires that credential, which they gain from any host they "
            "hold that `stores` it. "
            * bool(design.stores)
            + "Hosts in one cluster also reach each other freely. " * bool(design.zones)
            + "Which change, on its own, keeps them from db?",
            f"以下 DOT 图给出某架构允许的单向访问。{graph}"
            "假设来自 internet 的攻击者能攻陷并持续控制其可达的每台主机。"
            + "带 needs 的访问需要相应凭据，攻陷存有（stores）该凭据的任一主机即可获得。"
            * bool(design.stores)
            + "同一 cluster 内的主机还可自由互访。" * bool(design.zones)
            + "单独实施哪项整改即可使其无法到达 db？",
        ),
        SingleChoice(correct_option, map(design.format_option, bypasses)),
        BilingualText(english, chinese),
    )


CHOKE_POINT = Generator(
    name="choke-point",
    version=1,
    subcategory="architecture-assessment",
    level="ability",
    skill="reasoning",
    topic="Attack paths across trust zones",
    source="Reachability in an attack graph, under the rules that the question states",
    generate_question=_generate_question,
)
