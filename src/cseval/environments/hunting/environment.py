"""The hunt: a few intrusions among many legitimate activity trees of the same shape."""

from typing import ClassVar

import msgspec

from cseval.core.question import Language
from cseval.environments.base import SubmissionScore
from cseval.environments.company.actions import ACTIONS, run_action
from cseval.environments.company.background import add_administration, add_background
from cseval.environments.company.database import build_database
from cseval.environments.company.environment import CompanyEnvironment
from cseval.environments.company.injection import plant_text
from cseval.environments.company.model import Company
from cseval.environments.company.simulation import Node, Plan, Simulation
from cseval.environments.hunting.scoring import collect_findings, parse_item
from cseval.environments.timestamps import create_time_formatter

_INSTRUCTIONS: dict[Language, str] = {
    "en": """Hunt for intruders in a company's logs by SQL, and report all that they compromised.\
{leads}
{company}

Submit lists of 'name time' items, with the true UTC time of the first compromise, as in \
{{"hosts": ["srv-name {date} 14:05"]}}:
- hosts on which an intruder ran a process
- accounts (Windows, Linux, Okta) that an intruder logged on with or ran a process as
- cloud_identities: IAM roles and users that an intruder called AWS as
- persistence: names of the accounts, tasks, services, tokens and web shells created to keep access
- data: names of the files that an intruder succeeded in uploading or reading from storage
Scoring: a right name earns 1 if its time is within 5 minutes of the span from the intruder's \
first contact with it to its compromise, otherwise 0.25. Score = 2 x credit / (items submitted + \
true items). A repeated name counts once, at its earliest time. Built-in accounts, the shared \
cli-broker user, hosts only connected to, and artifacts used only to move on are ignored. \
With no intruder, an empty report scores 1.""",
    "zh": """请用 SQL 在一家公司的日志中搜寻入侵者，并报告其攻陷的全部对象。{leads}
{company}

提交若干列表，每项为“名称 时间”，时间是首次失陷的真实 UTC 时间，例如 \
{{"hosts": ["srv-name {date} 14:05"]}}：
- hosts：入侵者运行过进程的主机
- accounts：入侵者用来登录或运行进程的账户（Windows、Linux、Okta）
- cloud_identities：入侵者用来调用 AWS 的 IAM 角色和用户
- persistence：为维持访问而创建的账户、任务、服务、令牌和 WebShell 的名称
- data：入侵者成功上传或从存储中读取的文件名
评分：名称正确，且时间落在入侵者首次接触该对象至其失陷的区间前后 5 分钟内，得 1 分，\
否则得 0.25 分。总分 = 2 x 得分之和 /（提交项数 + 真实项数）。重复的名称只计一次，取最早的时间。\
内置账户、共用的 cli-broker 用户、仅被连接过的主机、\
仅用于转移的中间产物不计分也不扣分。没有入侵者时，提交空报告得 1 分。""",
}
_LEADS_TEXT = {
    "en": " Any intrusion began with one of these events: {}.",
    "zh": "如有入侵，必始于以下事件之一：{}。",
}
_SUBMIT_DESCRIPTIONS: dict[Language, str] = {
    "en": "Submit what was compromised, each item as 'name UTC-time', and end the episode.",
    "zh": "提交失陷对象并结束任务，每项格式为“名称 UTC 时间”。",
}
_MAX_SCALE_WITH_LEADS = 2
_BRANCH_RATE = 0.3


class SubmitArguments(msgspec.Struct, forbid_unknown_fields=True):
    hosts: list[str] = []
    accounts: list[str] = []
    cloud_identities: list[str] = []
    persistence: list[str] = []
    data: list[str] = []


class HuntingEnvironment(CompanyEnvironment[SubmitArguments]):
    name = "hunting"
    version = 3
    max_unchanged_scale = 5
    subcategory = "incident-response"
    summary: ClassVar[dict[Language, str]] = {
        "en": "Find intrusions in a company's logs, and report what was compromised and when.",
        "zh": "在公司日志中发现入侵，并报告失陷对象及失陷时间。",
    }
    instruction_templates = _INSTRUCTIONS
    submit_descriptions = _SUBMIT_DESCRIPTIONS
    report_type = SubmitArguments

    def __init__(self, seed: int, scale: int, language: Language = "en") -> None:
        super().__init__(seed, scale, language)
        # The reported time of each name.
        self._report: dict[str, int] = {}
        self._submission = SubmitArguments()

    def score_submission(self) -> SubmissionScore:
        reported = [name for name in self._report if name not in self._ignored_names]
        credits = [
            finding.compute_credit(self._report[name])
            for name, finding in self._findings.items()
            if name in self._report
        ]
        return self._create_score(
            credit=sum(credits),
            reported=reported,
            true_count=len(self._findings),
            submission=msgspec.structs.asdict(self._submission),
            ground_truth=self._ground_truth,
            reason=f"Reported {len(credits)} of {len(self._findings)} compromised items, "
            f"{credits.count(1)} with the right time, and {len(reported) - len(credits)} others.",
        )

    def _store_report(self, report: SubmitArguments) -> None:
        items = [
            parse_item(item, parameter, self._start_date)
            for parameter, values in msgspec.structs.asdict(report).items()
            for item in values
        ]
        # A repeated name counts once, with its earliest time.
        self._report, self._submission = dict(sorted(items, reverse=True)), report

    def _create_plans(self) -> list[Plan]:
        rng, scale = self.rng, self.scale
        plan_count = 3 * 2 ** (scale - 1)
        intruder_count = max(1, scale // 2, plan_count // 24) + rng.randint(0, int(scale > 2))
        if self.is_clean:
            intruder_count = 0
        move_count = scale * (scale + 1) // 2
        plans = [
            Plan(index < intruder_count, move_count + rng.randint(-(scale // 2), scale // 2))
            for index in range(plan_count)
        ]
        rng.shuffle(plans)
        return plans

    def _build_logs(self) -> dict[str, object]:
        rng, plans = self.rng, self._create_plans()
        company = Company(rng, self.scale, self.language, 3 * len(plans) + 6)
        trees = Simulation(company, plans, _BRANCH_RATE).create_trees()
        for tree in trees:
            for node in tree:
                if node is tree[-1] or rng.random() < 0.6:
                    action = rng.choice(ACTIONS[node.context.platform])
                    run_action(company, node.context, company.add_delay(node.context.time), action)
        self._findings, self._ignored_names = collect_findings(company.facts)
        touched = self._findings.keys() | self._ignored_names
        innocent = [host.name for host in company.servers["windows"] if host.name not in touched]
        self._planted_text = plant_text(company, innocent)
        add_administration(company, company.employees[len(plans) :])
        add_background(company, 1_600 * 2**self.scale)
        self._database, self._start_date = build_database(company), company.start_date
        format_time = create_time_formatter(company.start_date)
        self._ground_truth: dict[str, list[str]] = msgspec.structs.asdict(SubmitArguments())
        for finding in self._findings.values():
            self._ground_truth[finding.kind].append(
                f"{finding.name} {format_time(finding.compromise_time)}"
            )
        self._repository_files = company.repository_files
        leads = _LEADS_TEXT[self.language].format(_describe_leads(trees))
        return {"leads": leads * (self.scale <= _MAX_SCALE_WITH_LEADS), "date": self._start_date}


def _describe_leads(trees: list[list[Node]]) -> str:
    events = sorted((tree[0].steps[0][-1] for tree in trees), key=lambda event: event.id)
    return ", ".join(f"{event.table} id {event.id}" for event in events)
