"""Entries on a host. Each has an authorized form that differs from the intrusion in one fact."""

from msgspec.structs import replace

from cseval.environments.company.linux_moves import accept_public_key
from cseval.environments.company.model import (
    DAY,
    DOMAIN,
    HOUR,
    MINUTE,
    Actor,
    Company,
    Context,
    Employee,
    Target,
)
from cseval.environments.company.telemetry import (
    get_system_process,
    log_syslog,
    log_sysmon,
    open_desktop,
    start_process,
    start_shell,
)
from cseval.environments.company.tickets import log_ticket

_HASH_LENGTH = 16


def enter_at_console(company: Company, actor: Actor, employee: Employee, time: int) -> Context:
    desktop = open_desktop(company, actor, time, Target(employee.laptop, employee.name))
    return start_shell(company, desktop, time + company.rng.randrange(10, 90))


def enter_after_offboarding(
    company: Company, actor: Actor, employee: Employee, time: int
) -> Context:
    """The end date was changed once. The second record decides."""
    rng = company.rng
    past, future = -rng.randrange(1, 3) * DAY, rng.randrange(20, 90) * DAY
    first_time = -rng.randrange(8 * DAY, 20 * DAY)
    first, second = (future, past) if actor.is_intruder else (past, future)
    for ticket_time, end_time in ((first_time, first), (first_time + 4 * DAY, second)):
        end_date = company.format_date(end_time)
        log_ticket(company, actor, ticket_time, "end_date", employee.name, end_date)
    employee.active_until = 0
    return enter_at_console(company, actor, employee, time)


def enter_on_lost_laptop(company: Company, actor: Actor, employee: Employee, time: int) -> Context:
    rng = company.rng
    lost_time = time - rng.randrange(5 * HOUR, 12 * HOUR)
    # An intruder's processes must not outlive the return of the laptop.
    found_time = time + (2 * DAY if actor.is_intruder else -4 * HOUR) + rng.randrange(3 * HOUR)
    log_ticket(company, actor, lost_time, "lost", employee.laptop.name)
    log_ticket(company, actor, found_time, "found", employee.laptop.name)
    employee.active_until = lost_time - HOUR
    return enter_at_console(company, actor, employee, time)


def log_email(
    company: Company, actor: Actor | None, time: int, recipient: str, name: str, is_spoofed: bool
) -> str:
    """Returns the hash of the attachment `name`."""
    digest = company.create_token(_HASH_LENGTH)
    company.log_event(
        actor,
        "email",
        time,
        SenderFromAddress=f"it-support@{DOMAIN}",
        SenderMailFromDomain=f"mx{company.rng.randrange(99)}.example.net" if is_spoofed else DOMAIN,
        RecipientEmailAddress=f"{recipient}@{DOMAIN}",
        Subject="Maintenance script for today",
        AuthenticationDetails="spf=fail dmarc=fail" if is_spoofed else "spf=pass dmarc=pass",
        FileName=name,
        SHA256=digest,
    )
    return digest


def enter_by_attachment(company: Company, actor: Actor, employee: Employee, time: int) -> Context:
    """Above scale 2, a genuine and a spoofed message carry attachments of the same name."""
    name = company.create_name() + ".ps1"
    mail_time, other_time = (time - company.rng.randrange(5 * MINUTE, HOUR) for _ in range(2))
    digest = log_email(company, actor, mail_time, employee.name, name, actor.is_intruder)
    if company.scale > 2:
        log_email(company, None, other_time, employee.name, name, not actor.is_intruder)
    company.record_fact(actor, None, employee.name, mail_time)
    return _run_download(company, actor, employee, time, "outlook.exe", name, digest)


def enter_by_installer(company: Company, actor: Actor, employee: Employee, time: int) -> Context:
    name = company.create_name() + "-setup.exe"
    genuine, counterfeit = (company.create_token(_HASH_LENGTH) for _ in range(2))
    for template, digest in (("release", genuine), ("counterfeit", counterfeit)):
        log_ticket(company, actor, time + company.rng.randrange(HOUR, DAY), template, name, digest)
    digest = counterfeit if actor.is_intruder else genuine
    return _run_download(company, actor, employee, time, "msedge.exe", name, digest)


def enter_by_web_request(company: Company, actor: Actor, employee: Employee, time: int) -> Context:
    """A page starts a shell: a web shell, or a deployed maintenance page behind a login."""
    rng = company.rng
    host, page = rng.choice(company.servers["windows"]), company.create_name() + ".aspx"
    write_time = time - rng.randrange(3 * MINUTE, 3 * HOUR)
    address = company.create_public_address() if actor.is_intruder else employee.home_address
    user = "-" if actor.is_intruder else employee.name
    worker = get_system_process(company, host, "w3wp.exe", actor)
    if actor.is_intruder:
        log_request(company, worker, write_time, address, "-", "/upload", f"name={page}")
    writer = worker if actor.is_intruder else get_system_process(company, host, "msdeploy.exe")
    log_sysmon(company, writer, write_time + 1, 11, TargetFilename=rf"C:\inetpub\wwwroot\{page}")
    company.record_fact(actor, None, host.name, write_time)
    company.record_fact(actor, "persistence", page, write_time)
    log_request(company, worker, time, address, user, f"/{page}")
    return start_shell(company, worker, time + 1)


def log_request(
    company: Company,
    worker: Context,
    time: int,
    address: str,
    user: str,
    path: str,
    query: str = "-",
    status: int = 200,
) -> None:
    company.log_event(
        worker.actor,
        "iis",
        time,
        s_computername=worker.host.name,
        c_ip=address,
        cs_username=user,
        cs_method="POST",
        cs_uri_stem=path,
        cs_uri_query=query,
        sc_status=status,
        cs_user_agent="Mozilla/5.0",
    )


def enter_by_contractor_key(
    company: Company, actor: Actor, _employee: Employee, time: int
) -> Context:
    rng = company.rng
    target = Target(rng.choice(company.servers["linux"]), company.create_name("ext-"))
    keys = [f"SHA256:{company.create_token(12)}" for _ in range(2)]
    for key in keys:
        log_ticket(
            company, actor, -rng.randrange(DAY, 30 * DAY), "key_registered", target.account, key
        )
    # The contractor uses the other key, or uses this one before it leaks.
    uses_leaked_key = actor.is_intruder or rng.random() < 0.5
    delay = rng.randrange(HOUR, 6 * HOUR)
    leak_time = time + delay if uses_leaked_key and not actor.is_intruder else time - delay
    log_ticket(company, actor, leak_time, "key_revoked", target.account, keys[0])
    return accept_public_key(company, actor, time, target, keys[not uses_leaked_key])


def enter_by_remote_support(
    company: Company, actor: Actor, employee: Employee, time: int
) -> Context:
    """The technician and a stranger both call. The user accepts one of them."""
    rng = company.rng
    technician, stranger = (str(number) for number in rng.sample(range(10**8, 10**9), 2))
    ticket_time = time - rng.randrange(HOUR, 5 * HOUR)
    log_ticket(company, actor, ticket_time, "support", employee.laptop.name, technician)
    desktop = open_desktop(
        company, None, time - 20 * MINUTE, Target(employee.laptop, employee.name)
    )
    tool = start_process(company, desktop, time - 15 * MINUTE, "remote-assist.exe")
    accepted, declined = (stranger, technician) if actor.is_intruder else (technician, stranger)
    message = "{} incoming session from client ID {}"
    declined_time = time + rng.randrange(-10 * MINUTE, 10 * MINUTE)
    log_syslog(company, tool, declined_time, "remote-assist", message.format("Declined", declined))
    tool = replace(tool, actor=actor)
    log_syslog(company, tool, time, "remote-assist", message.format("Accepted", accepted))
    return start_shell(company, tool, time + rng.randrange(10, 90))


def _run_download(
    company: Company,
    actor: Actor,
    employee: Employee,
    time: int,
    client: str,
    name: str,
    digest: str,
) -> Context:
    desktop = open_desktop(company, None, time - 4 * MINUTE, Target(employee.laptop, employee.name))
    application = replace(start_process(company, desktop, time - 3 * MINUTE, client), actor=actor)
    path = rf"C:\Users\{employee.name}\Downloads\{name}"
    log_sysmon(company, application, time - 30, 15, TargetFilename=path, Hash=f"SHA256={digest}")
    company.record_fact(actor, None, name, time)
    command = f"powershell.exe -File {path}" if name.endswith(".ps1") else path
    process = start_process(company, replace(desktop, actor=actor), time, command)
    return process if company.scale == 1 else start_shell(company, process, time + 5)
