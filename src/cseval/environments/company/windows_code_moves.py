"""Ways to make a Windows host run one's code: services, tasks, files and registry values."""

from msgspec.structs import replace

from cseval.environments.company.contention import write_in_turn
from cseval.environments.company.model import MINUTE, Company, Context, Target
from cseval.environments.company.telemetry import (
    get_system_process,
    log_security,
    log_sysmon,
    open_desktop,
    start_process,
    start_shell,
)
from cseval.environments.company.windows_moves import log_on_remotely, open_remote_shell

_RUN_KEY = r"HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\Run"
_DEBUGGER_KEY = r"HKLM\SOFTWARE\Microsoft\Windows NT\CurrentVersion\Image File Execution Options"


def install_service(company: Company, source: Context, time: int, target: Target) -> Context:
    logon = log_on_remotely(company, source, time, target, "smb")
    name = _create_artifact_name(company, time, source)
    command = rf"C:\Tools\{name}.exe"
    _log_as_subject(company, logon, time + 3, 4697, ServiceName=name, ServiceFileName=command)
    parent = get_system_process(company, target.host, "services.exe", source.actor)
    return _start_payload(company, parent, company.add_delay(time, 4), command)


def update_scheduled_task(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    name = _create_artifact_name(company, time, source, competitor)
    create_time = time

    def write_task(writer: Context, time: int, changes_task: bool) -> None:
        logon = log_on_remotely(company, writer, time, target, "smb")
        if changes_task:
            event_id = 4698 if time == create_time else 4702
            _log_as_subject(company, logon, time + 3, event_id, TaskName="\\" + name)

    time = write_in_turn(company, source, competitor, time, write_task)
    parent = get_system_process(company, target.host, "svchost.exe", source.actor)
    return start_shell(company, start_task(company, parent, time, name, "taskhostw.exe"), time + 2)


def start_task(company: Company, parent: Context, time: int, name: str, command: str) -> Context:
    process = start_process(company, parent, time, command)
    company.log_event(
        parent.actor,
        "task_scheduler",
        time,
        Computer=parent.host.name,
        EventID=129,
        TaskName="\\" + name,
        ProcessID=process.process_id,
    )
    return process


def replace_shared_script(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    """An uninvolved administrator runs the script from a file share."""
    file_server = company.choose_server("windows", source.host, competitor.host)
    share = Target(file_server, company.rng.choice(company.shared_accounts))
    name = _create_artifact_name(company, time, source, competitor, suffix=".ps1")
    is_staged = company.scale > 4 and company.rng.random() < 0.6
    share_name = "staging" if is_staged else "scripts"
    time = _replace_file(company, source, competitor, time, share, share_name, name)
    if is_staged:
        # What runs is the version that the copy job saw, whatever reaches staging afterwards.
        scheduler = get_system_process(company, file_server, "svchost.exe")
        command = rf"robocopy.exe D:\staging D:\scripts {name}"
        job = start_task(company, scheduler, time, "publish-scripts", command)
        job = replace(job, actor=source.actor)
        log_sysmon(company, job, time + 1, 11, TargetFilename=rf"D:\scripts\{name}")
        time = company.add_delay(time + 15 * MINUTE)
    desktop = replace(open_desktop(company, None, time - 45, target), actor=source.actor)
    command = rf"powershell.exe -File \\{file_server.name}\scripts\{name}"
    return _start_payload(company, desktop, time, command)


def replace_library(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    application = company.create_name()
    name = _create_artifact_name(company, time, source, competitor, suffix=".dll")
    path = rf"Apps\{application}\{name}"
    time = _replace_file(company, source, competitor, time, target, "C$", path)
    parent = get_system_process(company, target.host, "services.exe", source.actor)
    service = start_process(company, parent, time, rf"C:\Apps\{application}\service.exe")
    log_sysmon(company, service, time + 1, 7, ImageLoaded="C:\\" + path)
    return start_shell(company, service, time + company.rng.randrange(3, 60))


def set_run_key(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    name = _create_artifact_name(company, time, source, competitor)
    key = rf"{_RUN_KEY}\{name}"
    time, command = _replace_registry_value(company, source, competitor, time, target, key)
    victim = Target(target.host, company.rng.choice(company.shared_accounts))
    desktop = open_desktop(company, None, time - 8, victim)
    return _start_payload(company, replace(desktop, actor=source.actor), time, command)


def set_debugger(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    image = _create_artifact_name(company, time, source, competitor, suffix=".exe")
    key = rf"{_DEBUGGER_KEY}\{image}\Debugger"
    time, command = _replace_registry_value(company, source, competitor, time, target, key)
    parent = get_system_process(company, target.host, "services.exe", source.actor)
    return _start_payload(company, parent, time, rf"{command} C:\Apps\{image}")


def log_share_access(
    company: Company, source: Context, time: int, target: Target, share: str, path: str, mask: str
) -> None:
    _log_as_subject(
        company,
        log_on_remotely(company, source, time, target, "smb"),
        time + 3,
        5145,
        ShareName=rf"\\*\{share}",
        RelativeTargetName=path,
        AccessMask=mask,
    )


def _start_payload(company: Company, parent: Context, time: int, command: str) -> Context:
    process = start_process(company, parent, time, command)
    return start_shell(company, process, time + company.rng.randrange(2, 30))


def _create_artifact_name(company: Company, time: int, *writers: Context, suffix: str = "") -> str:
    name = company.create_name() + suffix
    for writer in writers:
        company.record_fact(writer.actor, None, name, time)
    return name


def _log_as_subject(
    company: Company, logon: Context, time: int, event_id: int, **fields: str
) -> None:
    subject = {"SubjectUserName": logon.account, "SubjectLogonId": logon.session}
    log_security(company, logon, time, event_id, **subject, **fields)


def _replace_file(
    company: Company,
    source: Context,
    competitor: Context,
    time: int,
    target: Target,
    share: str,
    path: str,
) -> int:
    def access_file(writer: Context, time: int, is_write: bool) -> None:
        log_share_access(company, writer, time, target, share, path, "0x2" if is_write else "0x1")

    return write_in_turn(company, source, competitor, time, access_file)


def _replace_registry_value(
    company: Company, source: Context, competitor: Context, time: int, target: Target, key: str
) -> tuple[int, str]:
    """Returns a time at which the source's command is the value of `key`, and that command."""
    commands = {}

    def access_value(writer: Context, time: int, is_write: bool) -> None:
        shell = open_remote_shell(company, writer, time, target)
        verb = "add" if is_write else "query"
        process = start_process(company, shell, shell.time + 5, f"reg.exe {verb}")
        if is_write:
            name = _create_artifact_name(company, time, writer, suffix=".exe")
            commands[writer] = command = rf"C:\Tools\{name}"
            log_sysmon(company, process, process.time, 13, TargetObject=key, Details=command)

    return write_in_turn(company, source, competitor, time, access_value), commands[source]
