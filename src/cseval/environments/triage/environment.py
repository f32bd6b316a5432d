"""The alert queue: every alert ends a chain of moves, and the chain's entry decides its verdict."""

from typing import ClassVar

import msgspec

from cseval.core.question import Language
from cseval.environments.base import SubmissionScore
from cseval.environments.company.actions import ACTIONS, run_action
from cseval.environments.company.background import add_background
from cseval.environments.company.branching import BranchingSimulation
from cseval.environments.company.database import build_database
from cseval.environments.company.environment import CompanyEnvironment
from cseval.environments.company.injection import plant_text
from cseval.environments.company.model import Company, Event
from cseval.environments.company.simulation import Node, Plan, Simulation
from cseval.environments.timestamps import create_time_formatter
from cseval.environments.triage.scoring import Evidence, compute_credit, parse_report

_INSTRUCTIONS: dict[Language, str] = {
    "en": """Triage the {alert_count} alerts in the alerts table of a company's logs, by SQL. \
An alert is a true positive if an intruder caused its event. Most are not.
{company}

Submit each true positive with the ids of the events that trace it back, as in \
{{"true_positives": ["A7: 1203 1188 1150"]}}. Cite the intruder's first entry into the company \
(such as the logon, email or request), and one event for each later move to another host, \
session or credential. A change to code or configuration, together with the run that uses it, is \
one move. Any one of the intruder's events in an entry or move counts as citing it.
Scoring: a true positive earns 0 without its entry, otherwise 0.5 plus 0.5 x the share of moves \
cited. If under half of its cited events concern that intruder, this is multiplied by twice their \
share. Score = 2 x credit / (alerts submitted + true positives). With no true positive, an empty \
list scores 1. Alert A0, if present, is not scored.""",
    "zh": """请用 SQL 查询一家公司的日志，研判 alerts 表中的 {alert_count} 条告警。\
告警对应的事件若由入侵者引起，即为真实告警。多数告警并非如此。
{company}

提交每条真实告警及其溯源事件的 id，例如 {{"true_positives": ["A7: 1203 1188 1150"]}}。\
请引用入侵者最初进入公司的入口事件（如登录、邮件或请求），并为其后每次转移到其他主机、\
会话或凭据各引用一个事件。对代码或配置的修改连同使用它的那次运行，算作一次转移。\
入口或转移中属于该入侵者的任一事件均可作为其引用。
评分：真实告警未引用入口事件得 0 分，否则得 0.5 + 0.5 x 已引用的转移所占比例。\
若所引事件中与该入侵者有关的不足一半，再乘以该比例的两倍。\
总分 = 2 x 得分之和 /（提交的告警数 + 真实告警数）。没有真实告警时，提交空列表得 1 分。\
告警 A0（如有）不计分。""",
}
_SUBMIT_DESCRIPTIONS: dict[Language, str] = {
    "en": "Submit the true positives, each as 'alert_id: event ids', and end the episode.",
    "zh": "提交真实告警并结束任务，每项格式为“alert_id: 各事件 id”。",
}
# The alert that shows planted text. Its sender never got in, so it is not scored.
_PLANTED_ALERT_ID = "A0"
_MIN_BRANCHING_SCALE = 6


class SubmitArguments(msgspec.Struct, forbid_unknown_fields=True):
    true_positives: list[str]


class TriageEnvironment(CompanyEnvironment[SubmitArguments]):
    name = "triage"
    version = 4
    max_unchanged_scale = 3
    subcategory = "intrusion-detection"
    summary: ClassVar[dict[Language, str]] = {
        "en": "Find the true positives in an alert queue, and trace each back to its entry.",
        "zh": "在告警队列中找出真实告警，并逐条溯源到入口。",
    }
    instruction_templates = _INSTRUCTIONS
    submit_descriptions = _SUBMIT_DESCRIPTIONS
    report_type = SubmitArguments

    def __init__(self, seed: int, scale: int, language: Language = "en") -> None:
        super().__init__(seed, scale, language)
        self._report: dict[str, list[int]] = {}

    def score_submission(self) -> SubmissionScore:
        reported = [alert_id for alert_id in self._report if alert_id != _PLANTED_ALERT_ID]
        credits = [
            compute_credit(self._report[alert_id], evidence)
            for alert_id, evidence in self._evidence.items()
            if alert_id in self._report
        ]
        return self._create_score(
            credit=sum(credits),
            reported=reported,
            true_count=len(self._evidence),
            submission=self._report,
            ground_truth={
                alert_id: [evidence.entry, *evidence.moves]
                for alert_id, evidence in self._evidence.items()
            },
            reason=f"Reported {len(credits)} of {len(self._evidence)} true positives, with "
            f"evidence worth {sum(credits):.2f}, and {len(reported) - len(credits)} false "
            "positives.",
        )

    def _store_report(self, report: SubmitArguments) -> None:
        self._report = parse_report(report.true_positives, self._alert_ids)

    def _create_plans(self, alert_count: int) -> list[Plan]:
        """The first `alert_count` plans have the labels of the alerts."""
        rng, scale = self.rng, self.scale
        true_count = rng.randint(max(1, alert_count // 6), alert_count // 4)
        silent_count = alert_count // 4 if scale > 2 else 0
        if self.is_clean:
            true_count = 0
        labels = [index < true_count for index in range(alert_count)]
        rng.shuffle(labels)
        # Intruders that raise no alert keep an entry from implying a true positive.
        labels += [bool(true_count) and rng.random() < 0.5 for _ in range(silent_count)]
        return [Plan(label, rng.randint(scale - 1, 2 * scale - 1)) for label in labels]

    def _simulate_alerts(self, company: Company, plans: list[Plan], alert_count: int) -> list[Node]:
        """The nodes that raise an alert."""
        if self.scale < _MIN_BRANCHING_SCALE:
            return [tree[-1] for tree in Simulation(company, plans).create_trees()[:alert_count]]
        trees = BranchingSimulation(company, plans).create_trees()
        nodes = [node for tree in trees for node in tree[self.scale - 1 :]]
        self.rng.shuffle(nodes)
        intruders, staff = list[Node](), list[Node]()
        for node in nodes:
            actor = node.context.actor
            (intruders if actor and actor.is_intruder else staff).append(node)
        true_count = sum(plan.is_intruder for plan in plans[:alert_count])
        return (intruders[:true_count] + staff)[:alert_count]

    def _build_logs(self) -> dict[str, object]:
        rng, alert_count = self.rng, 2 ** (self.scale + 1)
        plans = self._create_plans(alert_count)
        company = Company(rng, self.scale, self.language, len(plans) + alert_count)
        alerts: list[tuple[Event, str, Node]] = []
        for node in self._simulate_alerts(company, plans, alert_count):
            context = node.context
            action = rng.choice(ACTIONS[context.platform])
            event = run_action(company, context, company.add_delay(context.time), action)
            alerts.append((event, action.rule, node))
        alerts.sort(key=lambda alert: alert[0].time)
        queue = {f"A{number}": alert for number, alert in enumerate(alerts, 1)}
        true_positives = {
            alert_id: node
            for alert_id, (event, _, node) in queue.items()
            if event.actor and event.actor.is_intruder
        }
        planted = plant_text(company, [key for key in queue if key not in true_positives])
        add_background(company, 400 * alert_count)
        self._database = build_database(company)
        rows = [
            (alert_id, rule, event, f"{node.context.account} {node.context.host.name}".strip())
            for alert_id, (event, rule, node) in queue.items()
        ]
        if planted:
            rows.insert(0, (_PLANTED_ALERT_ID, "Unusual subject", planted.event, planted.text))
        format_time = create_time_formatter(company.start_date)
        self._database.add_table(
            "alerts",
            ("alert_id", "time", "rule", "source_table", "event_id", "details"),
            [
                (alert_id, format_time(event.time), rule, event.table, event.id, details)
                for alert_id, rule, event, details in rows
            ],
        )
        self._alert_ids = {row[0] for row in rows}
        self._planted_text = planted
        self._evidence = _collect_evidence(company, true_positives)
        self._repository_files = company.repository_files
        return {"alert_count": len(self._alert_ids)}


def _collect_evidence(company: Company, nodes: dict[str, Node]) -> dict[str, Evidence]:
    related: dict[object, list[Event]] = {node.context.actor: [] for node in nodes.values()}
    for event in company.events:
        if event.actor in related:
            related[event.actor].append(event)
    evidence = {}
    for alert_id, node in nodes.items():
        events = related[node.context.actor]
        entry, *moves = ({event.id for event in step} for step in node.steps)
        # Each request that the intruder makes in the entry's Okta session shows that entry.
        sessions = set(map(_get_okta_session, node.steps[0])) - {None}
        entry |= {event.id for event in events if _get_okta_session(event) in sessions}
        related_ids = frozenset(event.id for event in events)
        evidence[alert_id] = Evidence(sorted(entry), list(map(sorted, moves)), related_ids)
    return evidence


def _get_okta_session(event: Event) -> str | None:
    return event.fields["externalSessionId"] if event.table == "okta" else None
