"""The company's inventory, and the event list that the simulation appends to."""

from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random
from typing import Any, Literal, NamedTuple

import msgspec

from cseval.core.question import Language

# Simulated times are whole seconds since midnight UTC on `Company.start_date`.
MINUTE, HOUR, DAY = 60, 3_600, 86_400
DAY_COUNT = 4
DOMAIN = "example.com"
OFFICE_ADDRESS = "192.0.2.10"
# The firewall logs translations by the first gateway, and not those by the second.
LOGGED_NAT_ADDRESS, UNLOGGED_NAT_ADDRESS = "172.16.0.1", "172.16.0.2"
TEAMS = ("billing", "crm", "data", "erp", "hr", "legal", "payroll", "sales", "search", "stock")
_TASKS = ("archive", "audit", "backup", "deploy", "export", "index", "patch", "report", "sync")
_SURNAMES = ("chen", "diaz", "ito", "khan", "li", "meyer", "novak", "okafor", "rossi", "wang")

type Platform = Literal["windows", "linux", "aws", "okta"]
type FindingKind = Literal["hosts", "accounts", "cloud_identities", "persistence", "data"]


@dataclass(eq=False, slots=True)
class Actor:
    """The person behind one entry and everything that follows from it."""

    is_intruder: bool = False


class Event(msgspec.Struct, eq=False, gc=False):
    # None for routine activity.
    actor: Actor | None
    table: str
    time: int
    # Events of one kind share `names`, which takes a fraction of the memory of a dict for each.
    names: tuple[str, ...]
    values: tuple[Any, ...]
    # Assigned when the database is built. `recorded_time` is on the source's own clock.
    recorded_time: int = 0
    id: int = 0

    @property
    def fields(self) -> dict[str, Any]:
        return dict(zip(self.names, self.values, strict=True))


class Clock(msgspec.Struct, frozen=True):
    """A host's clock error: an offset in seconds, a constant drift and one forward step."""

    offset: int = 0
    drift_ppm: int = 0
    step_time: int = 0
    step_seconds: int = 0

    def convert_time(self, time: int) -> int:
        step = self.step_seconds if time >= self.step_time else 0
        return time + self.offset + time * self.drift_ppm // 10**6 + step


@dataclass(eq=False, slots=True)
class Host:
    name: str
    platform: Platform
    # The gateway through which clients reach the host, if any.
    nat_address: str = ""
    logs_connections: bool = True
    clock: Clock = field(default_factory=Clock)
    lease_times: list[int] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    process_ids: set[int] = field(default_factory=set)

    def get_address(self, time: int) -> str:
        return self.addresses[bisect_right(self.lease_times, time)]


@dataclass(eq=False, slots=True)
class Employee:
    name: str
    laptop: Host
    phone: str
    device_token: str
    home_address: str
    # Routine activity stops here, so that it cannot contradict an entry.
    active_until: int = DAY_COUNT * DAY


class Context(msgspec.Struct, frozen=True, gc=False):
    """A process, shell, cloud credential or Okta session from which an actor can act."""

    actor: Actor | None
    platform: Platform
    time: int
    account: str
    # The LogonId, audit session, role session name or Okta session ID.
    session: str
    # The ProcessGuid, access key ID or Okta device token.
    handle: str = ""
    host: Host = Host("", "aws")
    process_id: int = 0
    image: str = ""
    # The client address of a cloud credential or Okta session.
    address: str = ""


class Target(msgspec.Struct, frozen=True, gc=False):
    """Where a move ends. `account` is a role name when the destination is AWS."""

    host: Host
    account: str


class Fact(NamedTuple):
    """An intruder's contact with a named item. `kind` is None for contact without compromise."""

    kind: FindingKind | None
    name: str
    time: int


class RepositoryFile(NamedTuple):
    path: str
    revision: int
    # When this content replaced the previous revision on every host.
    time: int
    content: str


class Company:
    def __init__(self, rng: Random, scale: int, language: Language, employee_count: int) -> None:
        self.rng, self.scale, self.language = rng, scale, language
        self.start_date = date(2026, 1, 5) + timedelta(weeks=rng.randrange(48))
        self.utc_offset = rng.choice((-7, -5, 2, 8)) * HOUR
        self.events: list[Event] = []
        self.facts: list[Fact] = []
        self.repository_files: list[RepositoryFile] = []
        # By host and image.
        self.system_processes: dict[tuple[Host, str], Context] = {}
        self._names: set[str] = set()
        self._address_counts: dict[int, int] = {}
        size = 2 ** (scale - 1)
        self.servers: dict[Platform, list[Host]] = {
            "windows": [self._create_server("windows") for _ in range(8 * size)],
            "linux": [self._create_server("linux") for _ in range(4 * size * (scale > 1))],
        }
        self.shared_accounts = [self.create_name("ops-") for _ in range(10 * size)]
        self.roles = [self.create_name("role-") for _ in range(6 * size)]
        self.iam_users = [self.create_name("iam-") for _ in range(2 * size)]
        self.files = [self.create_name() + ".zip" for _ in range(10 * size)]
        self.employees = [self._create_employee() for _ in range(employee_count)]
        self._assign_leases()

    def log_event(self, actor: Actor | None, table: str, time: int, /, **fields: Any) -> Event:
        """Frequent events are appended to `events` directly, with constant `names`."""
        event = Event(actor, table, time, tuple(fields), tuple(fields.values()))
        self.events.append(event)
        return event

    def record_fact(
        self, actor: Actor | None, kind: FindingKind | None, name: str, time: int
    ) -> None:
        if actor and actor.is_intruder:
            self.facts.append(Fact(kind, name, time))

    def list_servers(self) -> list[Host]:
        return [host for hosts in self.servers.values() for host in hosts]

    def choose_server(self, platform: Platform, *excluded_hosts: Host) -> Host:
        while (host := self.rng.choice(self.servers[platform])) in excluded_hosts:
            pass
        return host

    def create_name(self, prefix: str = "") -> str:
        return self._reserve_name(f"{prefix}{self.rng.choice(TEAMS)}-{self.rng.choice(_TASKS)}")

    def create_token(self, length: int) -> str:
        return hex(self.rng.getrandbits(4 * length))[2:].zfill(length)

    def create_public_address(self) -> str:
        return f"2001:db8:{self.rng.randrange(4096, 65536):x}::{self.rng.randrange(1, 65536):x}"

    def create_phone_number(self) -> str:
        return f"+1-{self.rng.randrange(201, 990)}-555-01{self.rng.randrange(100):02}"

    def allocate_address(self, second_octet: int) -> str:
        """The next unused address in the /10 that starts at 10.`second_octet`.0.0."""
        index = self._address_counts[second_octet] = self._address_counts.get(second_octet, 0) + 1
        subnet, host_number = divmod(index, 250)
        return f"10.{second_octet + subnet // 256}.{subnet % 256}.{host_number + 2}"

    def add_delay(self, time: int, max_minutes: int = 15) -> int:
        return time + self.rng.randrange(MINUTE + 30, max_minutes * MINUTE)

    def format_date(self, time: int) -> str:
        return (self.start_date + timedelta(days=time // DAY)).isoformat()

    def _reserve_name(self, stem: str) -> str:
        """The suffix is random, since a counter would reveal the order of generation."""
        limit = 100
        while (name := f"{stem}{self.rng.randrange(limit // 10, limit)}") in self._names:
            limit *= 10
        self._names.add(name)
        return name

    def _create_server(self, platform: Platform) -> Host:
        prefix = "srv" if platform == "windows" else "lnx"
        nat_address = ""
        if self.rng.random() < min(0.7, 0.35 * (self.scale - 3)):
            nat_address = UNLOGGED_NAT_ADDRESS
        elif self.scale > 2 and self.rng.random() < 0.4:
            nat_address = LOGGED_NAT_ADDRESS
        return Host(
            self._reserve_name(f"{prefix}-{self.rng.choice(TEAMS)}"),
            platform,
            nat_address=nat_address,
            logs_connections=self.scale < 3 or self.rng.random() < 0.6,
            clock=self._create_clock(),
            addresses=[self.allocate_address(64)],
        )

    def _create_clock(self) -> Clock:
        rng = self.rng
        if rng.random() >= 0.45 * (self.scale - 3):
            return Clock()
        has_step = self.scale > 4 and rng.random() < 0.5
        return Clock(
            rng.randrange(-50 * MINUTE, 50 * MINUTE),
            rng.randrange(-500, 500),
            rng.randrange(DAY, 3 * DAY),
            rng.randrange(20, 5 * MINUTE) * has_step,
        )

    def _create_employee(self) -> Employee:
        rng = self.rng
        laptop = Host(self._reserve_name("lt-"), "windows")
        laptop.logs_connections = self.scale < 3 or rng.random() < 0.4
        return Employee(
            self._reserve_name(rng.choice("abdejklmrsty") + rng.choice(_SURNAMES)),
            laptop,
            self.create_phone_number(),
            self.create_token(10),
            self.create_public_address(),
        )

    def _assign_leases(self) -> None:
        """Each laptop changes address daily, and another laptop soon takes the old one."""
        laptops = [employee.laptop for employee in self.employees]
        free_addresses = deque(self.allocate_address(0) for _ in range(len(laptops) + 2))
        renewals = [
            (day * DAY + self.rng.randrange(HOUR, DAY), laptop)
            for day in range(DAY_COUNT)
            for laptop in laptops
        ]
        renewals.sort(key=lambda renewal: renewal[0])
        for time, laptop in [(0, laptop) for laptop in laptops] + renewals:
            if laptop.addresses:
                free_addresses.append(laptop.addresses[-1])
                laptop.lease_times.append(time)
            laptop.addresses.append(free_addresses.popleft())
            self.log_event(
                None,
                "zeek_dhcp",
                time,
                host_name=laptop.name,
                assigned_addr=laptop.addresses[-1],
                lease_time=2 * DAY,
            )
