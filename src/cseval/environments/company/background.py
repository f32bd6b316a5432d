"""Routine activity around the simulated trees."""

from msgspec.structs import replace

from cseval.environments.company.actions import ACTIONS, run_action, run_routine_action
from cseval.environments.company.clocks import add_clock_evidence
from cseval.environments.company.cloud_moves import create_service_caller, issue_credentials
from cseval.environments.company.endpoint_entries import enter_at_console, log_email, log_request
from cseval.environments.company.identity_entries import create_session, enter_by_sign_in
from cseval.environments.company.linux_moves import start_cron_job
from cseval.environments.company.model import (
    DAY,
    DAY_COUNT,
    HOUR,
    OFFICE_ADDRESS,
    TEAMS,
    Actor,
    Company,
    Employee,
    Event,
    Target,
)
from cseval.environments.company.telemetry import (
    get_system_process,
    log_api_call,
    log_okta,
    log_sysmon,
    open_desktop,
    start_process,
    start_shell,
)
from cseval.environments.company.tickets import ROUTINE_TEMPLATES, log_ticket
from cseval.environments.company.windows_code_moves import start_task
from cseval.environments.company.windows_moves import open_remote_shell

_APPLICATIONS = ("outlook.exe", "msedge.exe", "excel.exe", "winword.exe", "ms-teams.exe")
_SITES = tuple(
    f"{name}.example.{suffix}"
    for name in ("api", "cdn", "docs", "files", "mirror", "news", "share", "transfer", *TEAMS)
    for suffix in ("com", "net", "org")
)
_DNS_FIELDS = ("id_orig_h", "query", "qtype_name", "rcode_name")
_PROXY_FIELDS = ("c_ip", "cs_method", "cs_uri", "sc_status", "cs_bytes")
_FIREWALL_FIELDS = ("src", "sport", "dst", "dport", "natsrc", "natsport", "action")


def add_background(company: Company, event_count: int) -> None:
    """Add working days and server jobs, then web traffic up to `event_count` events in all."""
    for employee in company.employees:
        for day in range(DAY_COUNT):
            time = day * DAY + company.rng.randrange(HOUR, 19 * HOUR)
            if time < employee.active_until:
                _add_working_day(company, employee, time)
    for _ in range(event_count // 120):
        _add_server_activity(company, company.rng.randrange(HOUR, DAY_COUNT * DAY))
    if company.scale > 3:
        add_clock_evidence(company)
    _add_web_traffic(company, event_count)


def add_administration(company: Company, employees: list[Employee]) -> None:
    """Each employee logs on to a few servers, and does there what an intruder might."""
    rng = company.rng
    for employee in employees:
        for _ in range(3):
            time = rng.randrange(HOUR, DAY_COUNT * DAY - HOUR)
            shell = enter_at_console(company, Actor(), employee, time)
            target = Target(
                rng.choice(company.servers["windows"]), rng.choice(company.shared_accounts)
            )
            shell = open_remote_shell(company, shell, company.add_delay(shell.time), target)
            run_routine_action(company, shell, shell.time + rng.randrange(5, 50))
            run_action(
                company, shell, company.add_delay(shell.time), rng.choice(ACTIONS["windows"])
            )


def _add_working_day(company: Company, employee: Employee, time: int) -> None:
    rng = company.rng
    desktop = open_desktop(company, None, time, Target(employee.laptop, employee.name))
    for command in rng.sample(_APPLICATIONS, 2):
        start_process(company, desktop, company.add_delay(time, 50), command)
    if rng.random() < 0.3:
        shell = start_shell(company, desktop, company.add_delay(time, 40))
        run_routine_action(company, shell, shell.time + rng.randrange(5, 50))
    if rng.random() < 0.15:
        name = company.create_name() + ".ps1"
        log_email(company, None, time, employee.name, name, rng.random() < 0.5)
    if rng.random() < 0.04:
        template = rng.choice(ROUTINE_TEMPLATES)
        log_ticket(company, None, time, template, employee.name)
    if company.scale > 1:
        session = enter_by_sign_in(company, None, employee, company.add_delay(time))
        run_routine_action(company, session, company.add_delay(session.time, 40))
        if rng.random() < 0.1:
            guess = create_session(company, None, employee, time, company.create_public_address())
            guess = replace(guess, handle=company.create_token(10))
            log_okta(company, guess, rng.randrange(3 * DAY), "user.session.start", result="FAILURE")


def _add_server_activity(company: Company, time: int) -> None:
    rng = company.rng
    host, team = rng.choice(company.servers["windows"]), rng.choice(TEAMS)
    services = get_system_process(company, host, "services.exe")
    service = start_process(company, services, time, rf"C:\Apps\{team}\service.exe")
    if company.scale == 1:
        return
    run_routine_action(company, start_shell(company, service, time + 9), time + 30)
    worker = get_system_process(company, host, "w3wp.exe")
    query, status = rng.choice(((f"name={team}.pdf", 200), (f"name={team}.aspx", 415)))
    address = company.create_public_address()
    log_request(
        company, worker, rng.randrange(HOUR, 4 * DAY), address, "-", "/upload", query, status
    )
    owner = Target(rng.choice(company.servers["linux"]), rng.choice(company.shared_accounts))
    job = start_cron_job(
        company, None, company.add_delay(time, 59), owner, f"bash /opt/jobs/{team}.sh"
    )
    run_routine_action(company, start_shell(company, job, job.time + 2), job.time + 20)
    caller, role = create_service_caller(None, "lambda"), rng.choice(company.roles)
    function = issue_credentials(company, caller, company.add_delay(time, 59), role, f"fn-{team}")
    request = {"bucketName": "corp-exports", "key": rng.choice(company.files)}
    log_api_call(company, function, function.time + 3, "s3:GetObject", request)
    if company.scale > 2:
        log_sysmon(company, service, time + 1, 7, ImageLoaded=rf"C:\Apps\{team}\{team}.dll")
        scheduler = get_system_process(company, host, "svchost.exe")
        start_task(company, scheduler, company.add_delay(time, 59), team, "taskhostw.exe")


def _add_web_traffic(company: Company, event_count: int) -> None:
    rng = company.rng
    request_count = max(0, event_count - len(company.events) + 2) // 3
    employees = [employee for employee in company.employees if employee.active_until > DAY]
    sites = [(site, f"https://{site}/", f"203.0.113.{len(site)}") for site in _SITES]
    for employee, (site, url, server) in zip(
        rng.choices(employees, k=request_count), rng.choices(sites, k=request_count), strict=True
    ):
        time = rng.getrandbits(30) % employee.active_until
        address, port = employee.laptop.get_address(time), 49152 + rng.getrandbits(14)
        byte_count, nat_port = 300 + rng.getrandbits(10), 1024 + rng.getrandbits(15)
        flow = (address, port, server, 443, OFFICE_ADDRESS, nat_port, "allow")
        company.events += (
            Event(None, "zeek_dns", time, _DNS_FIELDS, (address, site, "A", "NOERROR")),
            Event(None, "proxy", time, _PROXY_FIELDS, (address, "GET", url, 200, byte_count)),
            Event(None, "firewall", time, _FIREWALL_FIELDS, flow),
        )
