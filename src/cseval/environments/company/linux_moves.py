"""Ways to gain a shell on a Linux host."""

from msgspec.structs import replace

from cseval.environments.company.actions import run_routine_action
from cseval.environments.company.contention import write_in_turn
from cseval.environments.company.model import Actor, Company, Context, Target
from cseval.environments.company.network import create_endpoint, open_connection
from cseval.environments.company.telemetry import (
    allocate_process_id,
    get_system_process,
    log_api_call,
    log_syslog,
    start_process,
    start_shell,
)


def open_ssh_session(company: Company, source: Context, time: int, target: Target) -> Context:
    command = f"ssh {target.account}@{target.host.name}"
    address, port = open_connection(company, source, time, target, 22, command)
    message = f"Accepted password for {target.account} from {address} port {port} ssh2"
    return start_session(company, source.actor, time + 1, target, "sshd", message, "-bash")


def start_session(
    company: Company,
    actor: Actor | None,
    time: int,
    target: Target,
    program: str,
    message: str,
    command: str,
) -> Context:
    """`program` logs `message`, and runs `command` in a new audit session."""
    session = str(company.rng.randrange(100, 100_000))
    process_id = allocate_process_id(company, target.host)
    parent = Context(actor, "linux", time, target.account, session, "", target.host, process_id)
    log_syslog(company, parent, time, program, message)
    return start_process(company, parent, time + 1, command)


def start_cron_job(
    company: Company, actor: Actor | None, time: int, target: Target, command: str
) -> Context:
    message = f"({target.account}) CMD ({command})"
    return start_session(company, actor, time, target, "CRON", message, command)


def replace_cron_script(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    path = f"/opt/jobs/{company.create_name()}.sh"

    def access_script(writer: Context, time: int, is_write: bool) -> None:
        shell = open_ssh_session(company, writer, time, target)
        copy = f"/tmp/tmp.{company.create_token(6)}"
        command = f"cp {copy} {path}" if is_write else f"cp {path} {copy}"
        start_process(company, shell, time + 20, command)
        company.record_fact(writer.actor, None, path, time)

    time = write_in_turn(company, source, competitor, time, access_script)
    owner = Target(target.host, company.rng.choice(company.shared_accounts))
    job = start_cron_job(company, source.actor, time, owner, f"bash {path}")
    return start_shell(company, job, time + 3)


def attach_terminal(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    """Commands typed in a tmux pane keep the audit session of the user who created it."""
    name = company.create_name()
    for user in (source, competitor):
        company.record_fact(user.actor, None, name, time)
    login = open_ssh_session(company, competitor, time, target)
    server = start_process(company, login, time + 15, f"tmux new-session -s {name}")
    pane = start_shell(company, server, time + 16)
    run_routine_action(company, pane, time + 40)
    time = company.add_delay(time)
    start_process(company, pane, time, "tmux detach-client")
    time = company.add_delay(time, 30)
    login = open_ssh_session(company, source, time, target)
    start_process(company, login, time + 15, f"tmux attach-session -t {name}")
    return start_shell(company, replace(pane, actor=source.actor), company.add_delay(time, 4))


def accept_public_key(
    company: Company, actor: Actor | None, time: int, target: Target, fingerprint: str
) -> Context:
    address, port = create_endpoint(company, company.create_public_address())
    message = (
        f"Accepted publickey for {target.account} from {address} port {port} ssh2: "
        f"ED25519 {fingerprint}"
    )
    return start_session(company, actor, time, target, "sshd", message, "-bash")


def push_ssh_key(company: Company, source: Context, time: int, target: Target) -> Context:
    fingerprint = f"SHA256:{company.create_token(12)}"
    request = {
        "instanceId": target.host.name,
        "instanceOSUser": target.account,
        "sSHPublicKey": fingerprint,
    }
    log_api_call(company, source, time, "ec2-instance-connect:SendSSHPublicKey", request)
    time += company.rng.randrange(3, 55)
    return accept_public_key(company, source.actor, time, target, fingerprint)


def enter_container(company: Company, source: Context, time: int, target: Target) -> Context:
    """The container's shell descends from the runtime, not from the `docker` client."""
    login = open_ssh_session(company, source, time, target)
    container = target.host.name.replace("lnx", "app")
    company.record_fact(source.actor, None, container, time)
    start_process(company, login, time + 30, f"docker exec -it {container} bash")
    shim = get_system_process(company, target.host, "containerd-shim", source.actor)
    runtime = start_process(company, shim, time + 31, f"runc exec {container}")
    return start_shell(company, runtime, time + 31)
