"""The events that a process, connection, logon or API call writes."""

from typing import Any

import msgspec
from msgspec.structs import replace

from cseval.environments.company.model import (
    DOMAIN,
    MINUTE,
    Actor,
    Company,
    Context,
    Event,
    Host,
    Target,
)
from cseval.environments.company.sources import SOURCES

# An address and a port.
type Endpoint = tuple[str, int]

SYSTEM_ACCOUNT, ROOT_ACCOUNT = "SYSTEM", "root"
AWS_ACCOUNT = "111122223333"
SHELLS = ("powershell.exe -NoProfile", "cmd.exe", "pwsh.exe -NoLogo", "powershell.exe")
_USER_AGENTS = ("Chrome/143 Windows", "Edge/143 Windows", "Firefox/146 Windows", "Chrome/142 Mac")
_WINDOWS_FIELDS = ("Computer", "EventID")
_SYSMON_FIELDS = (*_WINDOWS_FIELDS, "ProcessGuid", "ProcessId", "Image")
_PARENT_FIELDS = ("ParentProcessGuid", "ParentProcessId", "ParentImage")
_PROCESS_START_FIELDS = (*_SYSMON_FIELDS, "CommandLine", "User", "LogonId", *_PARENT_FIELDS)
# These events set every field of their source after the time.
_AUDITD_FIELDS, _SYSLOG_FIELDS, _OKTA_FIELDS = (
    SOURCES[table].columns[1:] for table in ("auditd", "syslog", "okta")
)


def log_sysmon(company: Company, process: Context, time: int, event_id: int, **fields: Any) -> None:
    names = (*_SYSMON_FIELDS, *fields)
    values = (process.host.name, event_id, process.handle, process.process_id, process.image)
    company.events.append(Event(process.actor, "sysmon", time, names, (*values, *fields.values())))


def log_security(
    company: Company, context: Context, time: int, event_id: int, **fields: Any
) -> None:
    names = (*_WINDOWS_FIELDS, *fields)
    values = (context.host.name, event_id, *fields.values())
    company.events.append(Event(context.actor, "security", time, names, values))


def start_process(
    company: Company, parent: Context, time: int, command: str, process_id: int = 0
) -> Context:
    """A Windows or Linux process with the actor, account and session of `parent`."""
    host, actor, account, session = parent.host, parent.actor, parent.account, parent.session
    handle, image = company.create_token(12), command.partition(" ")[0]
    process_id = process_id or allocate_process_id(company, host)
    values: tuple[str | int, ...]
    if host.platform == "windows":
        values = (
            host.name, 1, handle, process_id, image,
            command, account, session,
            parent.handle, parent.process_id, parent.image,
        )  # fmt: skip
        company.events.append(Event(actor, "sysmon", time, _PROCESS_START_FIELDS, values))
    else:
        values = (host.name, process_id, parent.process_id, int(session), account, command)
        company.events.append(Event(actor, "auditd", time, _AUDITD_FIELDS, values))
    if actor and actor.is_intruder:
        is_built_in = account in (SYSTEM_ACCOUNT, ROOT_ACCOUNT)
        company.record_fact(actor, "hosts", host.name, time)
        company.record_fact(actor, None if is_built_in else "accounts", account, time)
    return Context(actor, host.platform, time, account, session, handle, host, process_id, image)


def allocate_process_id(company: Company, host: Host) -> int:
    while (process_id := 4 * company.rng.getrandbits(15) + 400) in host.process_ids:
        pass
    host.process_ids.add(process_id)
    return process_id


def get_system_process(
    company: Company, host: Host, image: str, actor: Actor | None = None
) -> Context:
    """A process that has run since boot. Its next children belong to `actor`."""
    if not (process := company.system_processes.get((host, image))):
        account, session, parent_image = (
            (SYSTEM_ACCOUNT, "0x3e7", "wininit.exe")
            if host.platform == "windows"
            else (ROOT_ACCOUNT, "4294967295", "systemd")
        )
        handle = company.create_token(12)
        init = Context(None, host.platform, 0, account, session, handle, host, 1, parent_image)
        boot_time = company.rng.randrange(10 * MINUTE)
        process = start_process(company, init, boot_time, image)
        company.system_processes[host, image] = process
    return replace(process, actor=actor) if actor else process


def start_shell(company: Company, parent: Context, time: int) -> Context:
    command = company.rng.choice(SHELLS) if parent.platform == "windows" else "bash"
    return start_process(company, parent, time, command)


def log_logon(
    company: Company,
    actor: Actor | None,
    time: int,
    target: Target,
    logon_type: int,
    client: Endpoint = ("127.0.0.1", 0),
    image: str = "winlogon.exe",
) -> Context:
    """A Windows logon session, as the system process `image` that starts processes in it."""
    logon_id = hex(company.rng.randrange(16**6, 16**7))
    process = get_system_process(company, target.host, image)
    logon = replace(process, actor=actor, time=time, account=target.account, session=logon_id)
    log_security(
        company,
        logon,
        time,
        4624,
        TargetUserName=target.account,
        TargetLogonId=logon.session,
        LogonType=logon_type,
        IpAddress=client[0],
        IpPort=client[1],
    )
    company.record_fact(actor, "accounts", target.account, time)
    company.record_fact(actor, None, target.host.name, time)
    return logon


def open_desktop(company: Company, actor: Actor | None, time: int, target: Target) -> Context:
    logon = log_logon(company, actor, time, target, 2)
    return start_process(company, logon, time + 2, "explorer.exe")


def log_syslog(company: Company, context: Context, time: int, program: str, message: str) -> None:
    values = (context.host.name, program, context.process_id, message)
    company.events.append(Event(context.actor, "syslog", time, _SYSLOG_FIELDS, values))


def log_okta(
    company: Company,
    session: Context,
    time: int,
    event_type: str,
    target: str = "",
    result: str = "SUCCESS",
) -> Event:
    if result == "SUCCESS":
        company.record_fact(session.actor, "accounts", session.account, time)
    else:
        company.record_fact(session.actor, None, session.account, time)
    values = (
        event_type, f"{session.account}@{DOMAIN}", result,
        session.address, _USER_AGENTS[int(session.handle, 16) % len(_USER_AGENTS)],
        session.handle, session.session, target,
    )  # fmt: skip
    company.events.append(event := Event(session.actor, "okta", time, _OKTA_FIELDS, values))
    return event


def log_api_call(
    company: Company,
    caller: Context,
    time: int,
    operation: str,
    request: dict[str, Any],
    response: dict[str, Any] | None = None,
    is_denied: bool = False,
) -> Event:
    """`operation` is service:Name. A caller without an access key is an AWS service."""
    service, _, name = operation.partition(":")
    fields = {"sourceIPAddress": caller.address, "requestParameters": _encode_json(request)}
    if caller.handle:
        company.record_fact(caller.actor, "cloud_identities", caller.account, time)
        fields["userIdentity_accessKeyId"] = caller.handle
        fields["userIdentity_arn"] = (
            f"arn:aws:sts::{AWS_ACCOUNT}:assumed-role/{caller.account}/{caller.session}"
            if caller.session
            else f"arn:aws:iam::{AWS_ACCOUNT}:user/{caller.account}"
        )
    if response:
        fields["responseElements"] = _encode_json(response)
    if is_denied:
        fields["errorCode"] = "AccessDenied"
    return company.log_event(
        caller.actor,
        "cloudtrail",
        time,
        eventSource=f"{service}.amazonaws.com",
        eventName=name,
        **fields,
    )


def _encode_json(value: dict[str, Any]) -> str:
    return msgspec.json.encode(value).decode()
