"""Legitimate jobs that show a reported behaviour, and the attacks that imitate them."""

from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass

from cseval.environments.detection.catalog import Behavior, Form
from cseval.environments.detection.company import Company
from cseval.environments.detection.telemetry import SHELLS, Context

_PROGRAM_NAMES = ("agent", "runner", "updater", "service", "sync", "deploy", "monitor")
_FORMER_MEMBER_COUNT = 2


@dataclass(frozen=True)
class Routine:
    form: Form
    hosts: Sequence[str]
    accounts: Sequence[str]
    program: str
    target: str
    # By "account" or "host": the group whose effective members run it, if there is one.
    groups: dict[str, str]

    def list_matching_values(self, context: Context, field: str) -> Sequence[str]:
        """The values of `field` with which `context` is a run of this routine."""
        if (
            (field == "program" or context.program == self.program)
            and (field == "target" or context.target == self.target)
            and (field == "host" or context.host in self.hosts)
            and (field == "account" or context.account in self.accounts)
        ):
            members = {"host": self.hosts, "account": self.accounts}
            return members[field] if field in members else [getattr(self, field)]
        return ()


def create_target(company: Company, behavior: Behavior) -> str:
    first, second = company.create_name(), company.create_name()
    root = company.rng.choice(("C:\\ProgramData", "D:\\Jobs", "C:\\Windows\\Temp"))
    return {
        "path": f"{root}\\{first}\\{second}<n>",
        "domain": f"{first}<n>.{second}.example.com",
        "name": f"{first}-{second}-<n>",
        None: "",
    }[behavior.target]


def create_program(company: Company, source: str, is_versioned: bool = False) -> str:
    vendor, name = company.create_name(), company.rng.choice(_PROGRAM_NAMES)
    if source == "cloudtrail":
        return f"{vendor}-{name}/3.<n>"
    root = company.rng.choice(("C:\\Program Files", "C:\\Program Files", "C:\\ProgramData"))
    return f"{root}\\{vendor.title()}\\{'4.<n>\\' if is_versioned else ''}{name}.exe"


def choose_shell(company: Company, source: str) -> str:
    return "aws-cli/2.<n>" if source == "cloudtrail" else company.rng.choice(SHELLS)


def create_routine(company: Company, behavior: Behavior, is_fixed: bool = False) -> Routine:
    """`is_fixed` gives it one host, one account and one program path."""
    rng = company.rng
    is_variable = company.scale >= 3 and not is_fixed
    members = {
        "host": [rng.choice(company.servers)],
        "account": [rng.choice(company.service_accounts)],
    }
    groups = {}
    for field, directory in company.directories.items():
        if is_variable and rng.random() < 0.55:
            groups[field] = rng.choice(directory.groups)
            members[field] = directory.list_visible_members(groups[field])
    program = create_program(company, behavior.source, is_variable and rng.random() < 0.4)
    if "account" in groups and behavior.target and rng.random() < 0.6:
        program = choose_shell(company, behavior.source)
    form = rng.choice(behavior.forms[: 2 * company.scale - 1])
    target = create_target(company, behavior)
    return Routine(form, members["host"], members["account"], program, target, groups)


def plan_changes(company: Company, routines: Sequence[Routine]) -> None:
    rng = company.rng
    for account in company.service_accounts:
        if rng.random() < 0.4:
            new, alternative = company.create_account(), company.create_account()
            company.plan_replacement("account", account, new, alternative)
    for host in company.servers:
        if rng.random() < 0.4:
            company.plan_replacement("host", host, company.create_host(), company.create_host())
    for program in (routine.program for routine in routines):
        if not program.startswith("C:\\Program") or rng.random() > 0.3:
            continue
        if "<n>" in program or rng.random() < 0.3:
            company.plan_retirement(program, "\\".join(program.split("\\")[:3]))
        else:
            suffix = program.split("\\", 2)[2]
            company.plan_replacement("path", program, f"D:\\Apps\\{suffix}", f"E:\\Apps\\{suffix}")


def apply_changes(company: Company, routine: Routine) -> Routine | None:
    """The routine as it runs in the hidden days, or None if it is retired."""
    replacements = company.replacements
    program = replacements.get(routine.program, routine.program)
    if program is None:
        return None
    hosts, accounts = (
        company.directories[field].list_hidden_members(routine.groups[field])
        if field in routine.groups
        else [replacements.get(name) or name for name in names]
        for field, names in (("host", routine.hosts), ("account", routine.accounts))
    )
    return replace(routine, program=program, hosts=hosts, accounts=accounts)


def create_imitations(
    company: Company, behavior: Behavior, routine: Routine, siblings: Sequence[Routine]
) -> Iterator[tuple[str, Context]]:
    """Contexts that differ from the hidden days' `routine` in one field, with that field's name.

    Values come from `siblings` where possible, which defeats a filter that merges routines.
    """
    rng = company.rng
    current = apply_changes(company, routine)
    base = current or routine
    context = Context(rng.choice(base.hosts), rng.choice(base.accounts), base.program, base.target)
    if current is None:
        yield "date (the routine is retired)", context
        return
    invalid_values = company.invalid_values
    hosts = [host for sibling in siblings for host in sibling.hosts]
    accounts = [account for sibling in siblings for account in sibling.accounts]
    programs = [create_program(company, behavior.source)]
    if behavior.source != "cloudtrail":
        programs = ["C:\\Users\\Public\\" + base.program.split("\\", 2)[2]]
    targets = {
        "path": ["C:\\Users\\Public\\" + base.target.split("\\", 2)[-1]],
        "domain": [f"{base.target}.{company.create_name()}.example.net"],
        "name": [create_target(company, behavior)],
        None: [],
    }[behavior.target]
    candidates = {
        "host": (routine.hosts[0], hosts + company.servers[:2]),
        "account": (routine.accounts[0], accounts + company.service_accounts[:2]),
        "program": (routine.program, programs),
        "target": ("", targets),
    }
    fields = [field for field, (_, values) in candidates.items() if values]
    selected_fields = rng.sample(fields, min(company.scale - 1, 3))
    for field, (key, values) in candidates.items():
        if group := routine.groups.get(field):
            former_members = company.directories[field].list_former_members(group)
            for name in former_members[:_FORMER_MEMBER_COUNT]:
                yield field, replace(context, **{field: name})
        if key not in invalid_values and field not in selected_fields:
            continue
        matching = {
            value for item in siblings for value in item.list_matching_values(context, field)
        }
        if others := [value for value in invalid_values.get(key, values) if value not in matching]:
            yield field, replace(context, **{field: rng.choice(others)})
