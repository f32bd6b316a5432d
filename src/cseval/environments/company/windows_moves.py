"""Ways to gain a logon session on a Windows host."""

from msgspec.structs import replace

from cseval.environments.company.actions import run_routine_action
from cseval.environments.company.model import Company, Context, Target
from cseval.environments.company.network import (
    create_endpoint,
    log_connection,
    open_connection,
    translate_endpoint,
)
from cseval.environments.company.telemetry import (
    log_logon,
    log_security,
    start_process,
    start_shell,
)

# The port, the client command and the system process that serves each protocol.
_PROTOCOLS = {
    "rdp": (3389, "mstsc.exe /v:{}", "winlogon.exe"),
    "winrm": (5985, "winrs.exe -r:{} cmd", "winrshost.exe"),
    "wmi": (135, "wmic.exe /node:{}", "WmiPrvSE.exe"),
    "smb": (445, r"net.exe use \\{}", "services.exe"),
}


def log_on_remotely(
    company: Company, source: Context, time: int, target: Target, protocol: str, logon_type: int = 3
) -> Context:
    port, command, image = _PROTOCOLS[protocol]
    client = open_connection(company, source, time, target, port, command.format(target.host.name))
    return log_logon(company, source.actor, time + 1, target, logon_type, client, image)


def open_remote_desktop(company: Company, source: Context, time: int, target: Target) -> Context:
    desktop = _start_remote_explorer(company, source, time, target)
    return start_shell(company, desktop, desktop.time + company.rng.randrange(5, 40))


def open_remote_shell(company: Company, source: Context, time: int, target: Target) -> Context:
    logon = log_on_remotely(company, source, time, target, company.rng.choice(("winrm", "wmi")))
    return start_shell(company, logon, logon.time + company.rng.randrange(1, 30))


def reconnect_desktop(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    """The session keeps the competitor's logon ID after the source reconnects to it."""
    desktop = _start_remote_explorer(company, competitor, time, target)
    session = {"AccountName": target.account, "LogonID": desktop.session}
    run_routine_action(company, desktop, time + 40)
    time = company.add_delay(time)
    log_security(company, desktop, time, 4779, **session)
    time = company.add_delay(time, 30)
    logon = log_on_remotely(company, source, time, target, "rdp", 7)
    address = company.events[-1].fields["IpAddress"]
    log_security(company, logon, time + 2, 4778, **session, ClientAddress=address)
    return start_shell(company, replace(desktop, actor=source.actor), company.add_delay(time, 4))


def connect_through_relay(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    """The competitor's port forwarder carries the connections of both actors."""
    rng = company.rng
    host = company.choose_server("windows", source.host, competitor.host, target.host)
    relay_target, port = (
        Target(host, rng.choice(company.shared_accounts)),
        rng.randrange(8000, 9000),
    )
    shell = open_remote_shell(company, competitor, time, relay_target)
    command = f"tcp-forward.exe {port} {target.host.name}:5985"
    relay = start_process(company, shell, shell.time + 20, command)
    shells = {}
    for user in rng.sample((source, competitor), 2):
        time = company.add_delay(time)
        command = f"winrs.exe -r:{host.name}:{port} cmd"
        client = open_connection(company, user, time, Target(host, target.account), port, command)
        company.record_fact(user.actor, None, host.name, time)
        forwarder, address = replace(relay, actor=user.actor), host.get_address(time)
        log_connection(company, forwarder, time + 1, client, (address, port), is_outbound=False)
        client = create_endpoint(company, address)
        log_connection(company, forwarder, time + 1, client, (target.host.get_address(time), 5985))
        client = translate_endpoint(company, user.actor, time + 1, client, target.host, 5985)
        logon = log_logon(company, user.actor, time + 2, target, 3, client, "winrshost.exe")
        shells[user] = start_shell(company, logon, time + rng.randrange(3, 30))
    return shells[source]


def _start_remote_explorer(company: Company, source: Context, time: int, target: Target) -> Context:
    logon = log_on_remotely(company, source, time, target, "rdp", 10)
    return start_process(company, logon, time + 3, "explorer.exe")
