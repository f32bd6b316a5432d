"""The move in which two writers upload files, tools rearrange them, and a job runs one."""

from bisect import bisect_right
from random import Random

from cseval.environments.company.automation.interpreter import TOOLS_DIRECTORY
from cseval.environments.company.automation.repository import Repository
from cseval.environments.company.model import HOUR, MINUTE, Company, Context, Target
from cseval.environments.company.scenarios.definitions import WRITERS, Step
from cseval.environments.company.scenarios.runner import run_steps


def is_near_revision(repository: Repository, time: int) -> bool:
    """Whether a deployment that starts at `time` could call a tool close to a new revision."""
    return any(-10 * MINUTE < start - time < HOUR for start in repository.revision_times)


def run_deployment(
    repository: Repository,
    company: Company,
    source: Context,
    competitor: Context,
    time: int,
    target: Target,
) -> Context:
    steps, winner = draw_deployment(repository, company.rng, time)
    for writer in (source, competitor):
        for slot in repository.slots:
            company.record_fact(writer.actor, None, slot, time)
    return run_steps(steps, winner, "", company, source, competitor, time, target)


def draw_deployment(repository: Repository, rng: Random, time: int) -> tuple[list[Step], str]:
    """The steps, and the writer whose code runs."""
    slots = repository.slots
    interpreter = repository.interpreters[bisect_right(repository.revision_times, time) - 1]
    while True:
        uploads = dict(zip(rng.sample(slots, 4), rng.sample(WRITERS * 2, 4), strict=True))
        files, commands = uploads, []
        try:
            for tool in rng.choices(repository.tools, k=rng.randint(1, 2)):
                text, arguments = tool.draw_arguments(rng, slots)
                files = interpreter.run_tool(tool.name, arguments, files)
                commands.append(f"python3 {TOOLS_DIRECTORY}/{tool.name}.py {{directory}} {text}")
        except OSError:
            # Hosts log no exit status, so only calls that succeed are used.
            continue
        if slot := _choose_slot(rng, slots, uploads, files):
            return [
                ["system", "exec", "mkdir {directory}"],
                *([w, "exec", f"cp {{upload}} {{directory}}/{s}"] for s, w in uploads.items()),
                *(["system", "exec", command] for command in commands),
                ["run", "cron", f"bash {{directory}}/{slot}"],
            ], files[slot]


def _choose_slot(
    rng: Random, slots: list[str], uploads: dict[str, str], files: dict[str, str]
) -> str | None:
    """The slot to run. If a writer uploaded to it, that writer wins half of the time."""
    kept, replaced, created = list[str](), list[str](), list[str]()
    for slot in filter(files.__contains__, slots):
        if slot not in uploads:
            created.append(slot)
        else:
            (kept if files[slot] == uploads[slot] else replaced).append(slot)
    candidates = rng.choice((kept, replaced)) if kept and replaced else created
    return rng.choice(candidates) if candidates else None
