"""The configuration of a company's firewalls and cloud account."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import count
from random import Random
from typing import NamedTuple

LOG_DAY_COUNT = 30
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class Request(NamedTuple):
    """A connection (host, service, address) or an API call (principal, action, resource)."""

    subject: str
    action: str
    resource: str


class Removal(NamedTuple):
    object_id: str
    entry: str

    def __str__(self) -> str:
        return f"{self.object_id} {self.entry}"


class Technique(NamedTuple):
    """An action on one resource that gives the attacker `target`."""

    action: str
    target: str
    # Another action that it needs, on the resource *.
    prerequisite: str | None = None


class Grant(NamedTuple):
    """Access that lets one node attack another."""

    request: Request
    # Revokes the request and breaks no other business flow.
    removal: Removal
    # Another subject that needs the same access, through the same rule or statement.
    peer: str | None


@dataclass
class PolicyObject:
    """A rule, group, statement, identity or resource. Only its lists can be changed."""

    id: str
    attributes: dict[str, str] = field(default_factory=dict)
    lists: dict[str, list[str]] = field(default_factory=dict)

    @property
    def is_locked(self) -> bool:
        return "owner" in self.attributes

    def get_entries(self, name: str, removals: Collection[Removal]) -> list[str]:
        return [entry for entry in self.lists.get(name, ()) if (self.id, entry) not in removals]

    def __str__(self) -> str:
        attributes = (f"{name}={value}" for name, value in self.attributes.items())
        lists = (
            f"{name}=[{','.join(sorted(items))}]" for name, items in self.lists.items() if items
        )
        return " ".join([self.id, *attributes, *lists])


@dataclass
class Zone:
    index: int
    firewall: str
    has_source_nat: bool
    free_octets: list[int]

    @property
    def prefix(self) -> str:
        return f"10.{self.index // 256}.{self.index % 256}."

    @property
    def nat_prefix(self) -> str:
        return f"172.{16 + self.index // 256}.{self.index % 256}."

    @property
    def source_nat_address(self) -> str | None:
        return self.nat_prefix + "254" if self.has_source_nat else None


class Host(NamedTuple):
    name: str
    zone: Zone
    address: str
    service: str
    # The address and service that destination NAT translates to this host's.
    virtual_endpoint: tuple[str, str] | None

    @property
    def public_endpoint(self) -> tuple[str, str]:
        return self.virtual_endpoint or (self.address, self.service)


class Estate:
    def __init__(self, rng: Random, scale: int) -> None:
        self.rng, self.scale = rng, scale
        self._start_date = date(2026, 1, 1) + timedelta(days=rng.randrange(250))
        self._names: set[str] = set()
        self.objects: dict[str, PolicyObject] = {}
        self.zones: list[Zone] = []
        self.hosts: dict[str, Host] = {}
        self.name_by_address: dict[str, str] = {}
        # By firewall: rules with their sort keys.
        self.rules: dict[str, list[tuple[float, PolicyObject]]] = {}
        self.scan_lines: list[str] = []
        self.patch_lines: list[str] = []
        self.role_by_host: dict[str, str] = {}
        # By resource or address.
        self.techniques: dict[str, list[Technique]] = {}
        # Required requests that support no attack step of their own.
        self.supporting_requests: list[Request] = []
        self.peers: list[str] = []

    def create_name(self) -> str:
        """A unique word. No name says in which order, or for what purpose, it was created."""
        for attempt in count():
            name = "".join(self.rng.choices(_SYLLABLES, k=3 + attempt // 4))
            if name not in self._names:
                break
        self._names.add(name)
        return name

    def create_id(self, prefix: str) -> str:
        while True:
            name = f"{prefix}{self.rng.randrange(100, 1_000 + 10 * len(self._names))}"
            if name not in self._names:
                self._names.add(name)
                return name

    def add_object(
        self, object_id: str, attributes: dict[str, str] | None = None, **lists: list[str]
    ) -> PolicyObject:
        self.objects[object_id] = PolicyObject(object_id, attributes or {}, lists)
        return self.objects[object_id]

    def add_rule(
        self,
        firewall: str,
        action: str,
        priority: float,
        sources: list[str],
        destinations: list[str],
        services: list[str],
        attributes: dict[str, str],
    ) -> PolicyObject:
        rule = self.add_object(
            self.create_id("r"),
            {"action": action} | attributes,
            src=sources,
            dst=destinations,
            service=services,
        )
        self.rules[firewall].append((priority, rule))
        return rule

    def add_technique(self, resource: str, technique: Technique) -> None:
        self.techniques.setdefault(resource, []).append(technique)

    def get_sorted_rules(self, firewall: str) -> list[PolicyObject]:
        return [rule for _, rule in sorted(self.rules[firewall], key=lambda item: item[0])]

    def format_date(self, day: int) -> str:
        """Day 0 is the first day of the logs."""
        return (self._start_date + timedelta(days=day)).isoformat()

    def roll_feature(self, min_scale: int, probability: float) -> bool:
        """True with `probability`, from `min_scale` on."""
        return self.scale >= min_scale and self.rng.random() < probability
