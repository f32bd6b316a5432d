"""The events that a connection between hosts writes."""

from cseval.environments.company.model import (
    MINUTE,
    UNLOGGED_NAT_ADDRESS,
    Actor,
    Company,
    Context,
    Host,
    Target,
)
from cseval.environments.company.telemetry import (
    Endpoint,
    get_system_process,
    log_security,
    log_sysmon,
    start_process,
)


def open_connection(
    company: Company, source: Context, time: int, target: Target, port: int, command: str
) -> Endpoint:
    """Connect with the client `command`. Returns the endpoint that `target` sees."""
    client = create_endpoint(company, source.address or source.host.get_address(time))
    server = (target.host.get_address(time), port)
    if source.platform == "windows" and source.host.logs_connections:
        process = start_process(company, source, time - 1, command)
        log_connection(company, process, time, client, server)
    elif source.platform == "windows" and port != 22:
        _log_explicit_credentials(company, source, time, target)
    elif source.platform != "okta":
        start_process(company, source, time - 1, command)
    elif target.host.nat_address == UNLOGGED_NAT_ADDRESS:
        # A VPN client logs nothing, so its address is the only evidence of the link.
        return client
    return translate_endpoint(company, source.actor, time, client, target.host, port)


def create_endpoint(company: Company, address: str) -> Endpoint:
    return address, company.rng.randrange(49152, 65536)


def log_connection(
    company: Company,
    process: Context,
    time: int,
    client: Endpoint,
    server: Endpoint,
    is_outbound: bool = True,
) -> None:
    log_sysmon(
        company,
        process,
        time,
        3,
        Initiated="true" if is_outbound else "false",
        SourceIp=client[0],
        SourcePort=client[1],
        DestinationIp=server[0],
        DestinationPort=server[1],
    )


def translate_endpoint(
    company: Company, actor: Actor | None, time: int, client: Endpoint, server: Host, port: int
) -> Endpoint:
    if not server.nat_address:
        return client
    translated_port = company.rng.randrange(1024, 65536)
    if server.nat_address == UNLOGGED_NAT_ADDRESS:
        return server.nat_address, translated_port
    company.log_event(
        actor,
        "firewall",
        time,
        src=client[0],
        sport=client[1],
        dst=server.get_address(time),
        dport=port,
        natsrc=server.nat_address,
        natsport=translated_port,
        action="allow",
    )
    return server.nat_address, translated_port


def _log_explicit_credentials(company: Company, source: Context, time: int, target: Target) -> None:
    """Event 4648 names its process by ID alone, and an earlier process may have had that ID."""
    log_security(
        company,
        source,
        time,
        4648,
        SubjectUserName=source.account,
        TargetUserName=target.account,
        TargetServerName=target.host.name,
        ProcessId=hex(source.process_id),
    )
    if company.rng.random() < 0.5:
        parent = get_system_process(company, source.host, "svchost.exe")
        start_time = company.rng.randrange(20 * MINUTE, 600 * MINUTE)
        earlier = start_process(company, parent, start_time, "taskhostw.exe", source.process_id)
        log_sysmon(company, earlier, start_time + 1, 5)
