"""Which packets an iptables ruleset accepts: first match, negation, jumps and returns."""

from ipaddress import IPv4Address, IPv4Network
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator, ResampleError

_SERVICES = [("tcp", 22), ("tcp", 443), ("tcp", 445), ("tcp", 3306), ("tcp", 8443), ("udp", 161)]
# How many rules each chain has.
_CHAINS = {
    "easy": {"INPUT": 4},
    "medium": {"INPUT": 7},
    "hard": {"INPUT": 6, "ADMIN": 5, "AUDIT": 4},
}


class Packet(NamedTuple):
    source: IPv4Address
    protocol: str
    port: int


class Rule(NamedTuple):
    network: IPv4Network
    negated: bool
    protocol: str | None
    ports: tuple[int, int]
    target: str

    def matches_packet(self, packet: Packet) -> bool:
        if (packet.source in self.network) == self.negated:
            return False
        low, high = self.ports
        return not self.protocol or (
            packet.protocol == self.protocol and low <= packet.port <= high
        )

    def format_line(self, chain: str) -> str:
        low, high = self.ports
        ports = str(low) if low == high else f"{low}:{high}"
        service = f" -p {self.protocol} --dport {ports}" if self.protocol else ""
        return f"-A {chain} {'! ' * self.negated}-s {self.network}{service} -j {self.target}"


class Verdict(NamedTuple):
    target: str
    chain: str
    number: int


def _evaluate_chain(chains: dict[str, list[Rule]], chain: str, packet: Packet) -> Verdict | None:
    for number, rule in enumerate(chains[chain], 1):
        if not rule.matches_packet(packet) or rule.target == "LOG":
            continue
        if rule.target == "RETURN":
            return None
        if rule.target not in chains:
            return Verdict(rule.target, chain, number)
        if verdict := _evaluate_chain(chains, rule.target, packet):
            return verdict
    return None


def _sample_chains(
    rng: Random, difficulty: Difficulty, site: int, services: list[tuple[str, int]]
) -> dict[str, list[Rule]]:
    names = list(_CHAINS[difficulty])
    chains = {}
    for depth, (name, size) in enumerate(_CHAINS[difficulty].items()):
        extras = [] if difficulty == "easy" else ["LOG", "REJECT"] + ["RETURN"] * 2 * bool(depth)
        rules = []
        for _ in range(size):
            bits = rng.choice([24, 25] if difficulty == "easy" else [24, 25, 26, 27])
            network = IPv4Network((site + rng.randrange(256), bits), strict=False)
            protocol, port = rng.choice(services)
            ranged = difficulty != "easy" and rng.random() < 0.3
            rules.append(
                Rule(
                    network,
                    negated=difficulty != "easy" and bits > 24 and rng.random() < 0.25,
                    protocol=None if bits > 24 and rng.random() < 0.3 else protocol,
                    ports=((1, 1023) if port < 1024 else (1024, 9000)) if ranged else (port, port),
                    target=rng.choice(["ACCEPT", "ACCEPT", "DROP", *extras]),
                )
            )
        # A chain jumps only to later chains, so there is no cycle.
        for callee in names[depth + 1 : depth + 2]:
            network = IPv4Network((site + rng.randrange(256), rng.choice([24, 25])), strict=False)
            rules[rng.randrange(3)] = Rule(network, False, None, (0, 0), callee)
        chains[name] = rules
    return chains


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    site = int(IPv4Address(f"10.{rng.randrange(100)}.{rng.randrange(100)}.0"))
    services = rng.sample(_SERVICES, 3)
    chains = _sample_chains(rng, difficulty, site, services)
    policy = rng.choice(["DROP", "DROP", "ACCEPT"])

    # One packet for each verdict, so that no two options test the same rule.
    packets: dict[Verdict | None, Packet] = {}
    for _ in range(16):
        packet = Packet(IPv4Address(site + rng.randrange(1, 255)), *rng.choice(services))
        packets.setdefault(_evaluate_chain(chains, "INPUT", packet), packet)
    if len(packets) < 4:
        raise ResampleError
    cases = []
    for verdict, packet in rng.sample(list(packets.items()), 4):
        label = f"{packet.source} → {packet.protocol}/{packet.port}"
        target = verdict.target if verdict else policy
        decided_by = BilingualText("the policy", "默认策略")
        if verdict:
            decided_by = BilingualText(
                f"{verdict.chain} rule {verdict.number}",
                f"{verdict.chain} 链第 {verdict.number} 条规则",
            )
        reason = BilingualText(f"{target} by {decided_by.en}", f"{decided_by.zh}，{target}")
        cases.append(Case(label, target == "ACCEPT", reason))

    lines = [f"-P INPUT {policy}", *(f"-N {name}" for name in list(chains)[1:])]
    rules = format_code_block(
        lines + [rule.format_line(name) for name, chain in chains.items() for rule in chain]
    )
    return GeneratedQuestion(
        BilingualText(
            f"These are all the iptables rules on a server.{rules}"
            "Which of these incoming packets (source address → destination port) are accepted?",
            f"以下是某服务器的全部 iptables 规则。{rules}"
            "下列入站报文（源地址 → 目的端口）中，哪些会被放行？",
        ),
        build_answer(cases),
        explain_cases(cases),
    )


FIREWALL = Generator(
    name="firewall-verdict",
    version=1,
    subcategory="network-architecture",
    level="ability",
    skill="reasoning",
    topic="First-match packet filtering",
    source="iptables(8), TARGETS; iptables-extensions(8), LOG and REJECT",
    generate_question=_generate_question,
)
