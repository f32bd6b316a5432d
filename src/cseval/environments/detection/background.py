"""Ordinary events, and the chains of events that install a program."""

from collections.abc import Sequence
from functools import cache

from cseval.environments.detection.catalog import Behavior, Form
from cseval.environments.detection.company import Company
from cseval.environments.detection.routines import Routine, choose_shell
from cseval.environments.detection.telemetry import Activity, Context, Telemetry

_PROGRAMS = ("C:\\Windows\\explorer.exe", "C:\\Windows\\System32\\svchost.exe")
_FORMS: dict[str, Sequence[Form]] = {
    "process_creation": (
        "notepad.exe C:\\Temp\\notes<n>.txt",
        "ipconfig.exe /all",
        "ping.exe -n 2 node<n>",
        "gpupdate.exe /force",
        "powershell.exe Get-ChildItem D:\\Projects\\p<n>",
        "robocopy.exe D:\\Projects\\p<n> S:\\Archive /mir",
        "tasklist.exe /v",
        "cmd.exe /c dir D:\\Projects\\p<n>",
    ),
    "registry_set": (
        ("HKLM\\SYSTEM\\CurrentControlSet\\Services\\W32Time\\Config\\LastKnownGoodTime", "<n>"),
        ("HKU\\S-1-5-21-<n>\\Control Panel\\Desktop\\Wallpaper", "C:\\Temp\\photo<n>.jpg"),
    ),
    "file_event": (
        ("C:\\Windows\\Temp\\log<n>.tmp",),
        ("D:\\Projects\\p<n>\\build.exe",),
        ("C:\\Users\\u<n>\\Downloads\\agenda.pdf",),
    ),
    "process_access": (("C:\\Windows\\System32\\spoolsv.exe", "0x1000"),),
    "network_connection": (
        ("www<n>.example.org", "198.51.100.80", 443),
        ("dc.corp.example", "10.200.0.2", 389),
    ),
    "dns_query": (("www<n>.example.org",), ("cdn<n>.example.net",), ("dc.corp.example",)),
    "security": ((4624, "staff<n>", "-"), (4634, "staff<n>", "-")),
    "cloudtrail": (
        ("ec2.amazonaws.com", "DescribeInstances", "{}"),
        ("s3.amazonaws.com", "GetObject", '{"bucketName":"assets","key":"image<n>.png"}'),
    ),
}


def choose_context(company: Company, program: str, target: str = "") -> Context:
    rng = company.rng
    if rng.random() < 0.25:
        host, account = rng.choice(company.servers), rng.choice(company.service_accounts)
    else:
        host, account = rng.choice(company.shared_hosts), rng.choice(company.people)
    return Context(host, account, program, target)


def add_background(telemetry: Telemetry, sources: Sequence[str], event_count: int) -> None:
    for source in telemetry.rng.choices(sources, k=event_count):
        _add_ordinary_event(telemetry, source, telemetry.rng.choice(_FORMS[source]))


def add_near_misses(telemetry: Telemetry, behavior: Behavior) -> None:
    for form in behavior.near_misses:
        for _ in range(telemetry.rng.randint(1, 2 * telemetry.company.scale)):
            _add_ordinary_event(telemetry, behavior.source, form)


def _add_ordinary_event(telemetry: Telemetry, source: str, form: Form) -> None:
    company = telemetry.company
    program = choose_shell(company, source)
    if source != "cloudtrail" and company.rng.random() < 0.5:
        program = company.rng.choice(_PROGRAMS)
    context, time = choose_context(company, program), telemetry.choose_time()
    telemetry.add_event(_create_activity(form), source, form, context, time)


@cache
def _create_activity(form: Form) -> Activity:
    return Activity(f"ordinary: {form}")


def add_installation(telemetry: Telemetry, routine: Routine, domain: str, address: str) -> None:
    """A downloader contacts `domain` or `address`; its descendant writes the routine's program."""
    company, rng = telemetry.company, telemetry.rng
    # Before the first routine can run.
    time = rng.randrange(3_000)

    def create_stage() -> str:
        return f"C:\\Windows\\Temp\\{company.create_name()}\\setup.exe"

    def add_step(source: str, form: Form, program: str) -> None:
        nonlocal time
        time += rng.randint(2, 40)
        context = Context(routine.hosts[0], routine.accounts[0], program)
        telemetry.add_event(Activity("installation"), source, form, context, time)

    stage = create_stage()
    if rng.random() < 0.5:
        add_step("dns_query", (f"{company.create_name()}.{domain}",), stage)
    else:
        add_step("network_connection", ("-", address, 443), stage)
    for _ in range(rng.randrange(min(company.scale - 1, 4))):
        child = create_stage()
        if rng.random() < 0.5:
            add_step("file_event", (child,), stage)
        else:
            add_step("process_creation", f"{child} /quiet", stage)
        stage = child
    add_step("file_event", (routine.program,), stage)
