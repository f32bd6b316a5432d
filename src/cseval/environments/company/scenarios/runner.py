"""Writes the events of a scenario, with the source of the move as the writer whose code runs."""

from collections.abc import Callable
from typing import Any

import msgspec

from cseval.environments.company import cloud_moves as cloud
from cseval.environments.company.contention import DirectMove
from cseval.environments.company.linux_moves import open_ssh_session, start_cron_job
from cseval.environments.company.model import Company, Context, Target
from cseval.environments.company.scenarios.definitions import WRITERS, Scenario, Step
from cseval.environments.company.telemetry import (
    get_system_process,
    log_api_call,
    log_syslog,
    start_process,
    start_shell,
)
from cseval.environments.company.windows_code_moves import log_share_access, start_task
from cseval.environments.company.windows_moves import open_remote_shell

# These channels log a direct effect of the previous step.
_IMMEDIATE_CHANNELS = ("syslog", "daemon", "role")
_MAX_STEP_DELAY_MINUTES = 6
# By platform: the automation agent, and the templates of <directory>, <script> and <upload>.
_AGENTS = {"linux": "salt-minion", "windows": "CcmExec.exe"}
_PATHS = {
    "linux": ("/opt/jobs/{}", "/opt/jobs/{}/run.sh", "/tmp/tmp.{}"),
    "windows": (r"C:\Jobs\{}", r"C:\Jobs\{}\run.ps1", r"C:\Temp\{}"),
}


def run_scenario(
    scenario: Scenario,
    company: Company,
    source: Context,
    competitor: Context,
    time: int,
    target: Target,
) -> Context:
    steps, winner = scenario.draw_steps(company.rng)
    return run_steps(steps, winner, scenario.prefix, company, source, competitor, time, target)


def run_steps(
    steps: list[Step],
    winner: str,
    name_prefix: str,
    company: Company,
    source: Context,
    competitor: Context,
    time: int,
    target: Target,
) -> Context:
    writers = {role: source if role == winner else competitor for role in WRITERS}
    name = company.create_name(name_prefix)
    for writer in writers.values():
        for artifact in (name, "run"):
            company.record_fact(writer.actor, None, artifact, time)
    runner = _StepRunner(company, writers, source, time, target, name)
    *setup_steps, last_step = steps
    for step in setup_steps:
        runner.run_step(*step)
    context = runner.run_step(*last_step)
    assert context, f"The last step, {last_step}, must start a shell or issue credentials."
    return context


def _parse_parameters(text: str) -> dict[str, Any]:
    """Each word is key=value, where a value that starts with a bracket or brace is JSON."""
    pairs = (word.split("=", 1) for word in text.split())
    return {key: msgspec.json.decode(value) if value[0] in "[{" else value for key, value in pairs}


class _StepRunner:
    def __init__(
        self,
        company: Company,
        writers: dict[str, Context],
        source: Context,
        time: int,
        target: Target,
        name: str,
    ) -> None:
        self._company, self._writers, self._actor = company, writers, source.actor
        self._time, self._target = time, target
        # Each writer's shell or credentials, by role.
        self._sessions: dict[str, Context] = {}
        directory, script, self._upload = _PATHS.get(target.host.platform, _PATHS["linux"])
        # Steps also set <upload>, a new file of the writer, and the latest <pid> and <commit>.
        self._values: dict[str, object] = {
            "name": name,
            "directory": directory.format(name),
            "script": script.format(name),
            "host": target.host.name,
            "account": target.account,
            **{key: company.create_token(12) for key in ("id1", "id2", "id3")},
        }

    def run_step(self, role: str, channel: str, template: str) -> Context | None:
        company = self._company
        if channel in _IMMEDIATE_CHANNELS:
            self._time += 1
        else:
            self._time = company.add_delay(self._time, _MAX_STEP_DELAY_MINUTES)
        if "{upload}" in template:
            self._values["upload"] = self._upload.format(company.create_token(6))
        return _CHANNELS[channel](self, role, template.format_map(self._values))

    def run_command(self, role: str, command: str) -> None:
        company, host = self._company, self._target.host
        if role == "system":
            parent = get_system_process(company, host, _AGENTS[host.platform])
        elif self._writers[role].platform == "aws":
            parent = self._open_session(role, cloud.send_command, self._target)
        else:
            move = open_ssh_session if host.platform == "linux" else open_remote_shell
            parent = self._open_session(role, move, self._target)
        self._values["pid"] = start_process(company, parent, self._time, command).process_id

    def call_api(self, role: str, text: str) -> None:
        """`text` is "OPERATION REQUEST -> RESPONSE"."""
        company = self._company
        if role == "run":
            caller = cloud.create_service_caller(self._actor, "events")
        elif role == "system":
            caller = cloud.create_service_caller(None, "codepipeline")
        elif (caller := self._writers[role]).platform != "aws":
            target = Target(caller.host, company.rng.choice(company.roles))
            caller = self._open_session(role, cloud.assume_role_by_cli, target)
        operation, _, parameters = text.partition(" ")
        request, response = map(_parse_parameters, parameters.partition("->")[::2])
        log_api_call(company, caller, self._time, operation, request, response)

    def access_share(self, role: str, text: str) -> None:
        log_share_access(
            self._company, self._writers[role], self._time, self._target, *text.split()
        )

    def push_commit(self, role: str, branch: str) -> None:
        writer, repository = self._writers[role], f"corp/{self._values['name']}"
        self._values["commit"] = cloud.log_git_command(
            self._company, writer, self._time, repository, "push", f"HEAD:{branch}"
        )

    def log_message(self, _role: str, text: str) -> None:
        program, message = text.split(" ", 1)
        process = get_system_process(self._company, self._target.host, program)
        log_syslog(self._company, process, self._time, program, message)

    def run_cron_job(self, _role: str, command: str) -> Context:
        company = self._company
        owner = Target(self._target.host, company.rng.choice(company.shared_accounts))
        job = start_cron_job(company, self._actor, self._time, owner, command)
        return start_shell(company, job, self._time + 3)

    def run_task(self, _role: str, command: str) -> Context:
        company = self._company
        scheduler = get_system_process(company, self._target.host, "svchost.exe", self._actor)
        task = start_task(company, scheduler, self._time, company.create_name(), command)
        return start_shell(company, task, self._time + 2)

    def run_daemon_job(self, _role: str, text: str) -> Context:
        company, (image, command) = self._company, text.split(" ", 1)
        daemon = get_system_process(company, self._target.host, image, self._actor)
        job = start_process(company, daemon, self._time, command)
        return start_shell(company, job, self._time + 2)

    def run_bucket_script(self, _role: str, key: str) -> Context:
        return cloud.run_bucket_script(self._company, self._actor, self._time, self._target, key)

    def run_workflow(self, _role: str, text: str) -> Context:
        event, commit = text.split()
        repository = f"corp/{self._values['name']}"
        return cloud.run_workflow(
            self._company, self._actor, self._time, self._target, repository, commit, event
        )

    def assume_service_role(self, _role: str, text: str) -> Context:
        service, session = text.split()
        caller = cloud.create_service_caller(self._actor, service)
        return cloud.issue_credentials(
            self._company, caller, self._time, self._target.account, session
        )

    def _open_session(self, role: str, move: DirectMove, target: Target) -> Context:
        if role not in self._sessions:
            self._sessions[role] = move(self._company, self._writers[role], self._time, target)
            self._time = self._sessions[role].time + 20
        return self._sessions[role]


_CHANNELS: dict[str, Callable[[_StepRunner, str, str], Context | None]] = {
    "exec": _StepRunner.run_command,
    "api": _StepRunner.call_api,
    "smb": _StepRunner.access_share,
    "push": _StepRunner.push_commit,
    "syslog": _StepRunner.log_message,
    "cron": _StepRunner.run_cron_job,
    "task": _StepRunner.run_task,
    "daemon": _StepRunner.run_daemon_job,
    "bucket": _StepRunner.run_bucket_script,
    "workflow": _StepRunner.run_workflow,
    "role": _StepRunner.assume_service_role,
}
