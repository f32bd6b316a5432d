"""A company's accounts and hosts, and the change records that alter them before the hidden days."""

from datetime import date, timedelta
from itertools import count
from random import Random
from typing import NamedTuple

from cseval.environments.detection.directory import Directory

VISIBLE_DAY_COUNT = 14
# Changes take effect in the days between the visible and the hidden period.
HIDDEN_DAYS = range(17, 24)
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aeio"]


class Host(NamedTuple):
    address: str
    has_legacy_sensor: bool


class ChangeRecord(NamedTuple):
    day: int
    # A key of text.CHANGE_TEXT, and the values for its placeholders.
    kind: str
    values: dict[str, str]
    # The record that this one amends.
    parent: ChangeRecord | None = None


class Company:
    def __init__(self, rng: Random, scale: int) -> None:
        self.rng, self.scale = rng, scale
        self.start_date = date(2026, 1, 5) + timedelta(weeks=rng.randrange(40))
        self._names: set[str] = set()
        self.hosts: dict[str, Host] = {}
        member_count = 5 * min(scale + 1, 8)
        self.people = [self.create_name() for _ in range(member_count)]
        self.shared_hosts = [self.create_host() for _ in range(member_count)]
        # By the field of a context whose values the groups hold.
        self.directories: dict[str, Directory] = {}
        if scale >= 3:
            for field, members in (("account", self.people), ("host", self.shared_hosts)):
                groups = [f"{field[0]}g-{self.create_name()}" for _ in range(2 * min(scale, 8))]
                self.directories[field] = Directory(rng, scale, field[0].upper(), groups, members)
        pool_size = 2 + 2**scale // 3
        self.service_accounts = [self.create_account() for _ in range(pool_size)]
        self.servers = [self.create_host() for _ in range(pool_size)]
        self.change_records: list[ChangeRecord] = []
        # What an account, host or program is in the hidden days. None: it is retired.
        self.replacements: dict[str, str | None] = {}
        # By account, host or program: values that a misread change record would allow.
        self.invalid_values: dict[str, list[str]] = {}

    def create_name(self) -> str:
        """A unique word without digits."""
        for attempt in count():
            name = "".join(self.rng.choices(_SYLLABLES, k=3 + attempt // 4))
            if name not in self._names:
                break
        self._names.add(name)
        return name

    def create_account(self) -> str:
        return "svc_" + self.create_name()

    def create_host(self) -> str:
        name, index = self.create_name().upper(), len(self.hosts)
        address = f"10.{index // 40_000}.{index // 200 % 200}.{index % 200 + 10}"
        self.hosts[name] = Host(address, self.scale >= 4 and self.rng.random() < 0.3)
        return name

    def format_date(self, day: int) -> str:
        return (self.start_date + timedelta(days=day)).isoformat()

    def plan_replacement(self, kind: str, old: str, new: str, alternative: str) -> None:
        """Record that `new` replaces `old`. A later record may substitute `alternative`."""
        record, is_effective = self._record_change(kind, old=old, new=new)
        value = new if is_effective else old
        if self.scale >= 4 and self.rng.random() < 0.35:
            values = {"old": new, "new": alternative}
            self.change_records.append(ChangeRecord(record.day + 1, "amend", values, record))
            value = alternative if is_effective else old
        self.replacements[old] = value
        self.invalid_values[old] = [other for other in (old, new) if other != value]

    def plan_retirement(self, program: str, directory: str) -> None:
        if self._record_change("retire", old=directory)[1]:
            self.replacements[program] = None

    def _record_change(self, kind: str, **values: str) -> tuple[ChangeRecord, bool]:
        """The record, and whether it takes effect before the hidden days once amended."""
        rng = self.rng

        def choose_date(is_early: bool) -> str:
            early, late = rng.randrange(VISIBLE_DAY_COUNT, HIDDEN_DAYS.start), rng.randrange(25, 45)
            return self.format_date(early if is_early else late)

        is_early, is_approved = rng.random() < 0.75, True
        record = ChangeRecord(rng.randrange(6), kind, values | {"date": choose_date(is_early)})
        self.change_records.append(record)
        day = record.day + 1
        for _ in range(rng.randrange(min(self.scale - 1, 3))):
            day += rng.randint(1, 3)
            if is_approved and rng.random() < 0.5:
                is_early = not is_early
                update = ChangeRecord(day, "reschedule", {"date": choose_date(is_early)}, record)
            else:
                is_approved = not is_approved
                update = ChangeRecord(day, "reinstate" if is_approved else "cancel", {}, record)
            self.change_records.append(update)
        return record, is_early and is_approved
