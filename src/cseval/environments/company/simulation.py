"""Grows every actor's activity from its entry, interleaved with the others' in time order."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import count
from typing import NamedTuple

import msgspec

from cseval.environments.company import (
    cloud_moves as cloud,
    endpoint_entries as endpoint,
    identity_entries as identity,
    linux_moves as linux,
    windows_code_moves as windows_code,
    windows_moves as windows,
)
from cseval.environments.company.actions import run_routine_action
from cseval.environments.company.automation.deployment import is_near_revision, run_deployment
from cseval.environments.company.automation.repository import MIN_SCALE, Repository
from cseval.environments.company.contention import Move, add_competitor
from cseval.environments.company.model import (
    DAY,
    HOUR,
    MINUTE,
    Actor,
    Company,
    Context,
    Employee,
    Event,
    Platform,
    Target,
)
from cseval.environments.company.scenarios.definitions import select_scenarios
from cseval.environments.company.scenarios.runner import run_scenario

type Entry = Callable[[Company, Actor, Employee, int], Context]

# Each entry with the lowest scale at which it occurs.
_ENTRIES: tuple[tuple[int, Entry], ...] = (
    (1, endpoint.enter_by_attachment),
    (1, endpoint.enter_after_offboarding),
    (1, endpoint.enter_on_lost_laptop),
    (2, endpoint.enter_by_web_request),
    (2, identity.enter_by_session_cookie),
    (3, identity.enter_after_denied_pushes),
    (3, identity.enter_by_vendor_key),
    (4, identity.enter_after_factor_reset),
    (4, endpoint.enter_by_contractor_key),
    (4, endpoint.enter_by_remote_support),
    (5, endpoint.enter_by_installer),
)
_SHELLS: tuple[Platform, ...] = ("windows", "linux")
# Each move with its lowest scale, its source platforms and its destination platform.
_MOVES: tuple[tuple[int, tuple[Platform, ...], Platform, Move], ...] = (
    (1, ("windows",), "windows", add_competitor(windows.open_remote_shell)),
    (1, ("windows",), "windows", add_competitor(windows.open_remote_desktop)),
    (2, ("windows",), "windows", add_competitor(windows_code.install_service)),
    (2, _SHELLS, "linux", add_competitor(linux.open_ssh_session)),
    (2, _SHELLS, "aws", add_competitor(cloud.assume_role_by_cli)),
    (2, ("okta",), "aws", add_competitor(cloud.assume_role_by_saml)),
    (2, ("aws",), "aws", add_competitor(cloud.assume_role)),
    (2, ("aws",), "windows", add_competitor(cloud.send_command)),
    (3, ("okta",), "windows", cloud.connect_by_vpn),
    (3, ("okta",), "windows", add_competitor(cloud.run_management_job)),
    (3, ("windows",), "windows", windows_code.update_scheduled_task),
    (3, ("windows",), "windows", windows.reconnect_desktop),
    (3, ("windows",), "windows", windows_code.replace_shared_script),
    (3, _SHELLS, "linux", linux.replace_cron_script),
    (3, ("aws",), "aws", cloud.create_access_key),
    (4, ("windows",), "windows", windows_code.replace_library),
    (4, ("windows",), "windows", windows_code.set_run_key),
    (4, ("windows",), "windows", windows.connect_through_relay),
    (4, ("aws",), "linux", add_competitor(linux.push_ssh_key)),
    (4, _SHELLS, "linux", linux.attach_terminal),
    (4, _SHELLS, "aws", cloud.push_workflow),
    (4, ("aws",), "aws", cloud.update_function),
    (4, ("aws",), "linux", cloud.replace_bucket_script),
    (5, ("windows",), "windows", windows_code.set_debugger),
    (5, ("aws",), "aws", cloud.push_image),
    (5, _SHELLS, "linux", add_competitor(linux.enter_container)),
    # A second row doubles the weight of the only way from AWS back to Windows.
    (5, ("aws",), "windows", add_competitor(cloud.send_command)),
    (5, ("aws",), "linux", add_competitor(cloud.send_command)),
)
_MAX_COMPETITOR_AGE = 6 * HOUR
_MAX_SCENARIO_RATE = 0.7
_MAX_DEPLOYMENT_RATE = 0.4


@cache
def _select_moves(scale: int, source: Platform) -> list[tuple[Platform, Move]]:
    return [
        (destination, move)
        for min_scale, platforms, destination, move in _MOVES
        if min_scale <= scale and source in platforms
    ]


class Plan(NamedTuple):
    is_intruder: bool
    move_count: int


class Node(msgspec.Struct, frozen=True):
    context: Context
    # The actor's events in the entry, then in each move that leads to `context`.
    steps: tuple[list[Event], ...]


class Simulation:
    """Plan number N enters as employee number N. The remaining employees are competitors."""

    def __init__(self, company: Company, plans: Sequence[Plan], branch_rate: float = 0) -> None:
        self._company, self._plans, self._branch_rate = company, plans, branch_rate
        self._visited_nodes: dict[Platform, list[Node]] = defaultdict(list)
        self._trees: list[list[Node]] = []
        self._sequence = count()
        self._queue: list[tuple[int, int, int]] = []
        self._repository: Repository | None = None
        if company.scale >= MIN_SCALE:
            self._repository = Repository(company.rng, company.scale)
            company.repository_files = self._repository.files

    def create_trees(self) -> list[list[Node]]:
        """Each plan's nodes, with the entry first."""
        company, rng = self._company, self._company.rng
        trees = self._trees = [
            [self._enter_company(plan, employee)]
            for plan, employee in zip(self._plans, company.employees, strict=False)
        ]
        for index, tree in enumerate(trees):
            self._schedule_move(index, tree[0].context)
        while self._queue:
            time, _, index = heapq.heappop(self._queue)
            tree = trees[index]
            self._visited_nodes[tree[-1].context.platform].append(tree[-1])
            if len(tree) <= self._plans[index].move_count:
                parent = rng.choice(tree[-4:]) if rng.random() < self._branch_rate else tree[-1]
                tree.append(self._run_move(parent, time))
                self._schedule_move(index, tree[-1].context, time)
        return trees

    def _schedule_move(self, index: int, context: Context, time: int = 0) -> None:
        company = self._company
        run_routine_action(company, context, context.time + company.rng.randrange(5, 50))
        time = company.add_delay(max(time, context.time), 25)
        heapq.heappush(self._queue, (time, next(self._sequence), index))

    def _enter_company(self, plan: Plan, employee: Employee) -> Node:
        company, rng = self._company, self._company.rng
        entries = [entry for min_scale, entry in _ENTRIES if min_scale <= company.scale]
        if not plan.is_intruder:
            entries.append(endpoint.enter_at_console)
        actor, event_count = Actor(plan.is_intruder), len(company.events)
        time = DAY + rng.randrange(8 * HOUR, 32 * HOUR)
        context = rng.choice(entries)(company, actor, employee, time)
        return Node(context, (self._select_events(actor, event_count),))

    def _run_move(self, parent: Node, time: int) -> Node:
        destination, move = self._choose_move(parent.context.platform, time)
        parent, competitor = self._choose_participants(parent, time)
        company, source = self._company, parent.context
        target = self._choose_target(destination, source, competitor)
        event_count = len(company.events)
        context = move(company, source, competitor, time, target)
        # The start of a move is an acceptable time of compromise for what it reaches.
        for name in (context.host.name, context.account):
            company.record_fact(source.actor, None, name, time)
        return Node(context, (*parent.steps, self._select_events(source.actor, event_count)))

    def _choose_move(self, source: Platform, time: int) -> tuple[Platform, Move]:
        rng, scale, repository = self._company.rng, self._company.scale, self._repository
        if (
            repository
            and source != "okta"
            and not is_near_revision(repository, time)
            and rng.random() < min(_MAX_DEPLOYMENT_RATE, 0.08 * (scale - 4))
        ):
            return "linux", partial(run_deployment, repository)
        scenarios = select_scenarios(scale, source)
        if scenarios and rng.random() < min(_MAX_SCENARIO_RATE, 0.2 * (scale - 4)):
            scenario = rng.choice(scenarios)
            return scenario.destination, partial(run_scenario, scenario)
        return rng.choice(_select_moves(scale, source))

    def _choose_target(self, platform: Platform, *sources: Context) -> Target:
        company = self._company
        if platform == "aws":
            return Target(sources[0].host, company.rng.choice(company.roles))
        host = company.choose_server(platform, *(source.host for source in sources))
        return Target(host, company.rng.choice(company.shared_accounts))

    def _choose_participants(self, parent: Node, time: int) -> tuple[Node, Context]:
        """The node that makes the move, and its competitor, regardless of who is an intruder."""
        company, source, platform = self._company, parent.context, parent.context.platform
        if company.scale == 1:
            # No move at scale 1 involves a competitor.
            return parent, source
        nodes = self._visited_nodes[platform][-12:]
        if company.scale > 5:
            # Otherwise the source would be the only writer that has made no earlier move.
            max_time = time - MINUTE
            for _, _, index in self._queue[:31]:
                node = self._trees[index][-1]
                if node.context.platform == platform and node.context.time < max_time:
                    nodes.append(node)
        peers = self._select_peers(nodes, source, time)
        if candidates := [node for node in peers if node.context.actor is not source.actor]:
            return parent, company.rng.choice(candidates).context
        return parent, self._create_competitor(source, time)

    @staticmethod
    def _select_peers(nodes: list[Node], source: Context, time: int) -> list[Node]:
        """The `nodes` that can compete with `source`: recent ones, and no shell on its host."""
        min_time = time - _MAX_COMPETITOR_AGE
        host = source.host if source.platform in _SHELLS else None
        return [n for n in nodes if n.context.time > min_time and n.context.host is not host]

    def _create_competitor(self, source: Context, time: int) -> Context:
        company, platform = self._company, source.platform
        employee = company.rng.choice(company.employees[len(self._plans) :])
        enter = endpoint.enter_at_console if platform in _SHELLS else identity.enter_by_sign_in
        context = enter(company, Actor(), employee, company.add_delay(time - HOUR, 30))
        if platform != context.platform:
            move = linux.open_ssh_session if platform == "linux" else cloud.assume_role_by_saml
            target = self._choose_target(platform, source)
            context = move(company, context, context.time + 2 * MINUTE, target)
        return context

    def _select_events(self, actor: Actor | None, start_index: int) -> list[Event]:
        return [event for event in self._company.events[start_index:] if event.actor is actor]
