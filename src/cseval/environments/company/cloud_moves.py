"""Moves into, within and out of AWS and Okta."""

from typing import Any

from msgspec.structs import replace

from cseval.environments.company.contention import write_in_turn
from cseval.environments.company.linux_moves import start_cron_job
from cseval.environments.company.model import (
    DOMAIN,
    OFFICE_ADDRESS,
    Actor,
    Company,
    Context,
    Target,
)
from cseval.environments.company.telemetry import (
    AWS_ACCOUNT,
    get_system_process,
    log_api_call,
    log_okta,
    start_process,
    start_shell,
)
from cseval.environments.company.windows_moves import open_remote_desktop

# The IAM user that every host's AWS CLI uses to assume roles.
_CLI_USER, _CLI_KEY = "cli-broker", "AKIA5C1B70E2A9D4"
_AWS_ADDRESS = "198.51.100.20"


def create_key_id(company: Company, prefix: str) -> str:
    """Shorter than a real access key ID, so that secret scanners ignore transcripts."""
    return prefix + company.create_token(12).upper()


def issue_credentials(
    company: Company,
    caller: Context,
    time: int,
    role: str,
    session: str,
    operation: str = "AssumeRole",
) -> Context:
    key = create_key_id(company, "ASIA")
    request = {"roleArn": f"arn:aws:iam::{AWS_ACCOUNT}:role/{role}", "roleSessionName": session}
    response = {"credentials": {"accessKeyId": key}}
    log_api_call(company, caller, time, f"sts:{operation}", request, response)
    company.record_fact(caller.actor, None, role, time)
    address = _AWS_ADDRESS if caller.address.endswith(".com") else caller.address
    return Context(caller.actor, "aws", time, role, session, key, address=address)


def create_service_caller(actor: Actor | None, service: str) -> Context:
    return Context(actor, "aws", 0, "", "", address=f"{service}.amazonaws.com")


def assume_role(company: Company, source: Context, time: int, target: Target) -> Context:
    return issue_credentials(company, source, time, target.account, f"s-{company.create_token(6)}")


def assume_role_by_cli(company: Company, source: Context, time: int, target: Target) -> Context:
    session = f"s-{company.create_token(6)}"
    command = f"aws sts assume-role --profile {target.account} --role-session-name {session}"
    if company.scale > 3:
        # The CLI assumes the profile's role itself, so only the role and the time link the events.
        command = f"aws sts get-caller-identity --profile {target.account}"
    start_process(company, source, time, command)
    company.record_fact(source.actor, None, _CLI_USER, time)
    # No actor, since the shared IAM user is not scored as a compromised identity.
    caller = Context(None, "aws", time, _CLI_USER, "", _CLI_KEY, address=OFFICE_ADDRESS)
    credentials = issue_credentials(company, caller, time + 2, target.account, session)
    company.events[-1].actor = source.actor
    return replace(credentials, actor=source.actor)


def assume_role_by_saml(company: Company, source: Context, time: int, target: Target) -> Context:
    log_okta(company, source, time, "user.authentication.sso", "AWS")
    caller, session = replace(source, handle=""), f"{source.account}@{DOMAIN}"
    return issue_credentials(
        company, caller, time + 2, target.account, session, "AssumeRoleWithSAML"
    )


def create_access_key(
    company: Company, source: Context, competitor: Context, time: int, _target: Target
) -> Context:
    user = company.rng.choice(company.iam_users)
    keys = {}
    for creator in company.rng.sample((source, competitor), 2):
        time = company.add_delay(time, 4)
        keys[creator] = key = create_key_id(company, "AKIA")
        response = {"accessKey": {"accessKeyId": key}}
        log_api_call(company, creator, time, "iam:CreateAccessKey", {"userName": user}, response)
        company.record_fact(creator.actor, None, key, time)
        company.record_fact(creator.actor, None, user, time)
    address = company.create_public_address()
    time = company.add_delay(time, 40)
    return Context(source.actor, "aws", time, user, "", keys[source], address=address)


def update_function(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    name = company.create_name("fn-")
    operation, request = "lambda:UpdateFunctionCode20150331v2", {"functionName": name}
    time = _update_resource(
        company, source, competitor, time, name, operation, request, {"dryRun": True}
    )
    caller = create_service_caller(source.actor, "lambda")
    return issue_credentials(company, caller, time, target.account, name)


def push_image(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    name, task_id = company.create_name("img-"), company.create_token(12)
    request = {"repositoryName": name, "imageTag": "latest"}
    time = _update_resource(
        company, source, competitor, time, name, "ecr:PutImage", request, {"imageTag": "candidate"}
    )
    response = {"tasks": [{"taskArn": f"task/{task_id}", "image": f"{name}:latest"}]}
    scheduler = create_service_caller(source.actor, "events")
    log_api_call(company, scheduler, time, "ecs:RunTask", {"cluster": "jobs"}, response)
    caller = create_service_caller(source.actor, "ecs-tasks")
    return issue_credentials(company, caller, time + 20, target.account, task_id)


def replace_bucket_script(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    name = company.create_name() + ".sh"
    request = {"bucketName": "ops-scripts", "key": name}
    time = _update_resource(
        company,
        source,
        competitor,
        time,
        name,
        "s3:PutObject",
        request,
        {"bucketName": "ops-scripts-test"},
    )
    return run_bucket_script(company, source.actor, time, target, name)


def run_bucket_script(
    company: Company, actor: Actor | None, time: int, target: Target, name: str
) -> Context:
    job = start_cron_job(company, None, time, target, "run-parts /etc/cron.hourly")
    # The job's CRON record and process are part of the run, so they are evidence of the move.
    for event in company.events[-2:]:
        event.actor = actor
    job = replace(job, actor=actor)
    start_process(company, job, time + 2, f"aws s3 cp s3://ops-scripts/{name} /opt/jobs/{name}")
    script = start_process(company, job, time + 5, f"bash /opt/jobs/{name}")
    return start_shell(company, script, time + 7)


def push_workflow(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    repository = f"corp/{company.create_name('ci-')}"
    commits: dict[Context, str] = {}

    def access_repository(writer: Context, time: int, is_push: bool) -> None:
        commit = log_git_command(company, writer, time, repository, "push" if is_push else "fetch")
        commits[writer] = commit or commits[writer]

    time = write_in_turn(company, source, competitor, time, access_repository)
    commit = commits[source]
    return run_workflow(company, source.actor, time, target, repository, commit, "schedule")


def log_git_command(
    company: Company, writer: Context, time: int, repository: str, verb: str, refspec: str = ""
) -> str:
    """Returns the commit that a push creates, or an empty string for another `verb`."""
    command = f"git {verb} git@git.{DOMAIN}:{repository}.git {refspec}".rstrip()
    start_process(company, writer, time, command)
    fields = {"action": f"git.{verb}", "actor": "ops-bot", "repo": repository}
    if verb == "push":
        fields["head_sha"] = company.create_token(10)
    company.log_event(writer.actor, "github", time + 2, **fields)
    company.record_fact(writer.actor, None, repository, time)
    company.record_fact(writer.actor, None, "ops-bot", time)
    return fields.get("head_sha", "")


def run_workflow(
    company: Company,
    actor: Actor | None,
    time: int,
    target: Target,
    repository: str,
    commit: str,
    event: str,
) -> Context:
    run_id = company.rng.randrange(10**9, 10**10)
    company.log_event(
        actor,
        "github",
        time,
        action="workflows.created_workflow_run",
        repo=repository,
        head_sha=commit,
        workflow_run_id=run_id,
        event=event,
    )
    runner = Context(actor, "aws", time, "", "", address=_AWS_ADDRESS)
    return issue_credentials(
        company, runner, time + 25, target.account, f"run-{run_id}", "AssumeRoleWithWebIdentity"
    )


def send_command(company: Company, source: Context, time: int, target: Target) -> Context:
    command_id = company.create_token(12)
    request = {"targets": [{"key": "tag:Name", "values": [target.host.name]}]}
    response = {"command": {"commandId": command_id}}
    log_api_call(company, source, time, "ssm:SendCommand", request, response)
    if target.host.platform == "windows":
        image = "ssm-document-worker.exe"
        command = rf"powershell.exe -File C:\ProgramData\Amazon\SSM\{command_id}\_script.ps1"
    else:
        image, command = "ssm-document-worker", f"sh /var/lib/amazon/ssm/{command_id}/_script.sh"
    return _run_agent_job(company, source, time, target, image, command)


def run_management_job(company: Company, source: Context, time: int, target: Target) -> Context:
    log_okta(company, source, time, "user.authentication.sso", "Device management")
    job_id = company.create_token(8)
    company.log_event(
        source.actor,
        "rmm",
        time + 45,
        user=f"{source.account}@{DOMAIN}",
        client_ip=source.address,
        action="script.run",
        device=target.host.name,
        job_id=job_id,
    )
    command = rf"powershell.exe -File C:\ProgramData\rmm\{job_id}.ps1"
    return _run_agent_job(company, source, time + 45, target, "rmm-agent.exe", command)


def connect_by_vpn(
    company: Company, source: Context, competitor: Context, time: int, target: Target
) -> Context:
    """The tunnel address passes from one user to the other."""
    tunnel_address = company.allocate_address(128)
    for user in (competitor, source):
        log_okta(company, user, time, "user.authentication.sso", "VPN")
        fields = {"srcuser": user.account, "public_ip": user.address, "private_ip": tunnel_address}
        company.log_event(user.actor, "vpn", time + 2, eventid="gateway-connected", **fields)
        time = company.add_delay(time, 5)
        shell = open_remote_desktop(company, replace(user, address=tunnel_address), time, target)
        if user is competitor:
            time = company.add_delay(time, 5)
            company.log_event(user.actor, "vpn", time, eventid="gateway-logout", **fields)
            time += 30
    return shell


def _run_agent_job(
    company: Company, source: Context, time: int, target: Target, image: str, command: str
) -> Context:
    agent = get_system_process(company, target.host, image, source.actor)
    script = start_process(company, agent, time + company.rng.randrange(3, 60), command)
    return start_shell(company, script, script.time + 2)


def _update_resource(
    company: Company,
    source: Context,
    competitor: Context,
    time: int,
    name: str,
    operation: str,
    request: dict[str, Any],
    ineffective_parameters: dict[str, Any],
) -> int:
    """An update that changes nothing is denied, or succeeds with `ineffective_parameters`."""

    def call_api(writer: Context, time: int, is_effective: bool) -> None:
        is_denied = not is_effective and company.rng.random() < 0.4
        parameters = request if is_effective or is_denied else request | ineffective_parameters
        log_api_call(company, writer, time, operation, parameters, is_denied=is_denied)
        company.record_fact(writer.actor, None, name, time)

    return write_in_turn(company, source, competitor, time, call_api)
