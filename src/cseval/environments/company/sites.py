"""Sites whose servers log through other products, with their own schemas and value formats."""

from collections.abc import Callable
from random import Random
from typing import Any

from cseval.environments.company.field_names import EVENT_NAMES, FIELD_NAMES
from cseval.environments.company.model import DOMAIN, HOUR, MINUTE, Company, Host
from cseval.environments.company.sources import SOURCES, Source

# Field names, and the concatenated rows: each has those fields' values, its time and its ID.
type Batch = tuple[tuple[str, ...], list[Any]]

# Each source that a site replaces, with its product and the possible suffixes of its table.
_PRODUCTS = {
    "sysmon": ("Windows endpoint sensor", ("edr", "endpoint", "sensor")),
    "security": ("Windows audit collector", ("winevt", "winsec", "eventlog")),
    "auditd": ("Linux process sensor", ("execs", "audit", "linux")),
}
_CITIES = ("austin", "berlin", "cairo", "lima", "oslo", "pune", "seoul", "wuhan")
_UTC_OFFSETS = (-8 * HOUR, -5 * HOUR, -3 * HOUR, HOUR, 2 * HOUR, 330 * MINUTE, 9 * HOUR)
_TIME_FORMATS = ("text", "text", "iso", "epoch", "epoch_ms", "filetime")
_HOST_FORMATS = ("{name}", "{upper}", "{name}.{site}." + DOMAIN, "{address}")
_ACCOUNT_FORMATS = ("{}", "CORP\\{}", "{}@" + DOMAIN)
_PROCESS_ID_FIELDS = ("ProcessId", "ParentProcessId", "pid", "ppid")
_GUID_FIELDS = ("ProcessGuid", "ParentProcessGuid")
_LOGON_ID_FIELDS = ("LogonId", "TargetLogonId", "SubjectLogonId", "LogonID")
_ACCOUNT_FIELDS = ("User", "TargetUserName", "SubjectUserName", "AccountName")


class SiteLog:
    """One site's replacement for the source `table`."""

    def __init__(self, rng: Random, site: str, utc_offset: int, table: str) -> None:
        product, suffixes = _PRODUCTS[table]
        standard = SOURCES[table]
        time_field, *fields = standard.columns
        # A sensor without GUIDs identifies a process by its ID, which may have been used before.
        if rng.random() < 0.4:
            fields = [field for field in fields if field not in _GUID_FIELDS]
        rng.shuffle(fields)
        is_camel_case = rng.random() < 0.4
        self._names: dict[str, str] = {}
        for field in (time_field, *fields):
            name = rng.choice(FIELD_NAMES[field].split())
            self._names[field] = name.title().replace("_", "") if is_camel_case else name
        time_format = rng.choice(_TIME_FORMATS)
        self.table = f"{site}_{rng.choice(suffixes)}"
        self.source = Source(product, time_format, tuple(self._names.values()), utc_offset)
        self._site = site
        # The recorded form of each server's name.
        self._host_names: dict[str, str] = {}
        self._host_format = rng.choice(_HOST_FORMATS)
        event_names = {code: rng.choice(names.split()) for code, names in EVENT_NAMES.items()}
        self._converters: dict[str, Callable[[Any], Any]] = {
            standard.host_field: self._host_names.__getitem__,
            "EventID": event_names.__getitem__,
            **dict.fromkeys(_ACCOUNT_FIELDS, rng.choice(_ACCOUNT_FORMATS).format),
            **dict.fromkeys(_PROCESS_ID_FIELDS, rng.choice((_format_decimal, _format_hex))),
            **dict.fromkeys(_LOGON_ID_FIELDS, rng.choice((_format_decimal, _format_hex))),
        }

    def add_host(self, host: Host) -> None:
        self._host_names[host.name] = self._host_format.format(
            name=host.name, upper=host.name.upper(), site=self._site, address=host.get_address(0)
        )

    def convert_rows(self, fields: tuple[str, ...], cells: list[Any]) -> Batch:
        """A standard batch with this site's fields and formats. `cells` is changed in place."""
        width = len(fields) + 2
        for index, field in reversed(list(enumerate(fields))):
            if field not in self._names:
                del cells[index::width]
                width -= 1
            elif convert := self._converters.get(field):
                cells[index::width] = map(convert, cells[index::width])
        return tuple(self._names[field] for field in fields if field in self._names), cells


def assign_site_logs(company: Company) -> dict[tuple[str, str], SiteLog]:
    """The log for each server name and standard table. Headquarters keeps the standard tables."""
    rng, scale = company.rng, company.scale
    site_count = max(0, (scale + 1) * (scale - 2) // 2)
    sites: list[dict[str, SiteLog]] = [{}]
    for number in range(1, site_count + 1):
        name, utc_offset = f"{rng.choice(_CITIES)}{number}", rng.choice(_UTC_OFFSETS)
        sites.append({table: SiteLog(rng, name, utc_offset, table) for table in _PRODUCTS})
    logs = {}
    for host in company.list_servers():
        for table, log in rng.choice(sites).items():
            log.add_host(host)
            logs[host.name, table] = log
    return logs


def _format_decimal(value: int | str) -> int:
    return int(value, 16) if isinstance(value, str) else value


def _format_hex(value: int | str) -> str:
    return hex(int(value, 16) if isinstance(value, str) else value)
