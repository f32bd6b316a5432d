"""The log sources, in Sigma's field names, and the behaviours that reports describe."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

import msgspec

type Cell = str | int | None
type Form = str | tuple[str | int, ...]


class LogSource(NamedTuple):
    logsource: dict[str, str]
    # The fields for the host, the account and the program, in that order.
    context_fields: tuple[str, str, str]
    detail_fields: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return ("timestamp", *self.context_fields, *self.detail_fields)


def _define_sysmon_source(
    category: str, *detail_fields: str, account: str = "User", program: str = "Image"
) -> LogSource:
    logsource = {"product": "windows", "category": category}
    return LogSource(logsource, ("Computer", account, program), detail_fields)


INTEGER_FIELDS = ("EventID", "DestinationPort")
# By table name.
LOG_SOURCES = {
    "process_creation": _define_sysmon_source(
        "process_creation", "Image", "OriginalFileName", "CommandLine", program="ParentImage"
    ),
    "registry_set": _define_sysmon_source("registry_set", "TargetObject", "Details"),
    "file_event": _define_sysmon_source("file_event", "TargetFilename"),
    "process_access": _define_sysmon_source(
        "process_access",
        "TargetImage",
        "GrantedAccess",
        account="SourceUser",
        program="SourceImage",
    ),
    "network_connection": _define_sysmon_source(
        "network_connection", "DestinationHostname", "DestinationIp", "DestinationPort"
    ),
    "dns_query": _define_sysmon_source("dns_query", "QueryName"),
    "security": LogSource(
        {"product": "windows", "service": "security"},
        ("Computer", "SubjectUserName", "ProcessName"),
        ("EventID", "TargetUserName", "ObjectName"),
    ),
    "cloudtrail": LogSource(
        {"product": "aws", "service": "cloudtrail"},
        ("sourceIPAddress", "userIdentity.userName", "userAgent"),
        ("eventSource", "eventName", "requestParameters"),
    ),
}


class Behavior(msgspec.Struct, frozen=True):
    """One entry of behaviors.toml, whose header explains the fields."""

    source: str
    en: str
    zh: str
    forms: tuple[Form, ...]
    near_misses: tuple[Form, ...]
    target: Literal["path", "domain", "name"] | None = None
    # What stays constant during a burst. None for a behaviour that is a single event.
    burst_key: Literal["host", "account"] | None = None


@cache
def load_behaviors() -> dict[str, Behavior]:
    """The behaviours by ATT&CK technique."""
    text = files(__package__).joinpath("behaviors.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Behavior])
