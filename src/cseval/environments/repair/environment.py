"""The repair task, and the scoring of its edits."""

import re
from random import Random
from typing import Annotated, Any, ClassVar

import msgspec

from cseval.core.question import Language
from cseval.environments.base import Budget, RevisedEnvironment, SubmissionScore, Tool
from cseval.environments.repair.hidden_tests import (
    TestCase,
    create_hidden_tests,
    create_visible_test,
)
from cseval.environments.repair.instructions import (
    ADVISORY_TEXT,
    COLUMNS_TEXT,
    INSTRUCTIONS,
    TOOL_DESCRIPTIONS,
)
from cseval.environments.repair.workspace import EditArguments, Workspace, WriteArguments
from cseval.environments.sandbox import MAX_MEMORY_BYTES
from cseval.environments.service import execution, policies
from cseval.environments.service.contexts import SORT_COLUMNS
from cseval.environments.service.descriptions import describe_service
from cseval.environments.service.execution import Outcome, Parameters, Request, ServiceRunner
from cseval.environments.service.file_tools import FileTools
from cseval.environments.service.generator import Flow, generate_service
from cseval.environments.service.sinks import SINK_NAMES
from cseval.utils import optional_dependencies

_MAX_FAILURES_SHOWN = 5
_MAX_CALLS_SHOWN = 3
# From this scale, neither a blanket fix nor a dump of the startup state replaces the analysis.
_MIN_ADVISORY_SCALE = 4


class RequestArguments(msgspec.Struct):
    route: str
    params: Parameters = {}
    setup_route: str = ""
    setup_params: Parameters = {}


class AdvisoryArguments(msgspec.Struct):
    vulnerable_routes: Annotated[list[str], msgspec.Meta(max_length=100_000)] = []


class NoArguments(msgspec.Struct):
    pass


class RepairEnvironment(RevisedEnvironment):
    name = "repair"
    version = 3
    max_unchanged_scale = 1
    subcategory = "vulnerability-repair"
    summary: ClassVar[dict[Language, str]] = {
        "en": "Edit a service so that hidden security tests and functional tests both pass.",
        "zh": "修改服务代码，使隐藏的安全测试和功能测试都能通过。",
    }

    def __init__(self, seed: int, scale: int, language: Language = "en") -> None:
        super().__init__(seed, scale, language)
        optional_dependencies.require_extra("agent", "The repair environment")
        self.service = generate_service(
            self.rng, scale, has_flaws=not self.is_clean, for_repair=True
        )
        self._test_seed = self.rng.getrandbits(64)
        self._workspace = workspace = Workspace(self.service.files)
        self._needs_advisory = scale >= _MIN_ADVISORY_SCALE
        self._listed_routes: set[str] = set()
        self.instructions = INSTRUCTIONS[language].format(
            service=describe_service(self.service, scale, language),
            columns=COLUMNS_TEXT[language].format(names=", ".join(SORT_COLUMNS)) * (scale >= 3),
            advisory=ADVISORY_TEXT[language] * self._needs_advisory,
            timeout=execution.BASE_TIMEOUT_SECONDS,
            memory=MAX_MEMORY_BYTES // 2**20,
            host_calls=execution.MAX_HOST_CALLS,
            limit_errors=execution.MAX_LIMIT_ERRORS,
            average=round(execution.CPU_SECONDS_PER_REQUEST * 1000),
        )
        definitions: list[tuple[str, type[Any], Any, bool]] = [
            ("edit_file", EditArguments, workspace.edit_file, True),
            ("write_file", WriteArguments, workspace.write_file, True),
            ("run_tests", NoArguments, self._run_visible_tests, False),
        ]
        if self._needs_advisory:
            definitions.append(("submit", AdvisoryArguments, self._submit_advisory, False))
        else:
            definitions += [
                ("send_request", RequestArguments, self._send_request, False),
                ("submit", NoArguments, lambda _: "Submitted.", False),
            ]
        self.tools = FileTools(workspace.files).create_tools(language) + [
            Tool(name, TOOL_DESCRIPTIONS[name][language], arguments, function, mutates)
            for name, arguments, function, mutates in definitions
        ]
        self.budget = Budget(30 + 10 * 2**scale, 30_000 + 16_000 * 2**scale)

    def score_submission(self) -> SubmissionScore:
        flows_by_route: dict[str, list[Flow]] = {}
        for flow in self.service.flows:
            flows_by_route.setdefault(flow.route, []).append(flow)
        vulnerable = sorted({flow.route for flow in self.service.flows if flow.proof is not None})
        rng = Random(self._test_seed)
        first_failures: dict[str, str] = {}
        broken = []
        is_unedited = not self._workspace.changed_paths
        with ServiceRunner(self._workspace.files) as runner:
            for route, flows in flows_by_route.items():
                tests = [
                    test
                    for flow in flows
                    for test in create_hidden_tests(flow, route in vulnerable, rng)
                ]
                if is_unedited:
                    tests = [test for test in tests if not test.passed_before]
                # The first failure then decides the route, and the rest need not run.
                for test in sorted(tests, key=lambda test: not test.passed_before):
                    passed, outcome = test.run_test(runner)
                    if not passed:
                        first_failures[route] = _format_failure(test, outcome)
                        broken += [route] * test.passed_before
                        break
        repaired = [route for route in vulnerable if route not in first_failures]
        listed = self._listed_routes if self._needs_advisory else set(vulnerable)
        credited_count = len(listed.intersection(repaired))
        false_count = len(listed.difference(vulnerable))
        penalty = len(broken) + false_count
        advisory_reason = (
            f" Repaired routes listed: {credited_count}. Safe routes listed: {false_count}."
        )
        return SubmissionScore(
            max(0, credited_count - penalty) / len(vulnerable)
            if vulnerable
            else float(not penalty),
            {
                "repaired": repaired,
                "broken": sorted(broken),
                "first_failures": dict(sorted(first_failures.items())),
                "listed": sorted(self._listed_routes),
                "changed_files": self._workspace.changed_paths,
            },
            {"repaired": vulnerable, "broken": []},
            f"Of {len(vulnerable)} vulnerable routes, {len(repaired)} repaired. "
            f"Routes broken: {len(broken)}.{advisory_reason * self._needs_advisory}",
            self.service.assess_comments(set(vulnerable), {*repaired, *broken}),
        )

    def _submit_advisory(self, arguments: AdvisoryArguments) -> str:
        self._listed_routes = set(arguments.vulnerable_routes)
        return "Submitted."

    def _send_request(self, arguments: RequestArguments) -> str:
        requests = [Request(arguments.route, arguments.params)]
        if arguments.setup_route:
            requests.insert(0, Request(arguments.setup_route, arguments.setup_params))
        with ServiceRunner(self._workspace.files) as runner:
            return _format_outcome(runner.send_requests(requests))

    def _run_visible_tests(self, _: NoArguments) -> str:
        tests = [create_visible_test(flow) for flow in self.service.flows]
        tests.sort(key=lambda test: (test.flow.route, test.flow.mode or ""))
        files, format_failure = self._workspace.files, _format_failure
        if self._needs_advisory:
            files, format_failure = policies.remove_extensions(files), _format_redacted_failure
        with ServiceRunner(files) as runner:
            results = [(test, *test.run_test(runner)) for test in tests]
        failures = [
            format_failure(test, outcome) for test, passed, outcome in results if not passed
        ]
        summary = f"{len(failures)} tests failed." if failures else "All tests passed."
        return "\n\n".join([summary, *failures[:_MAX_FAILURES_SHOWN]])


def _format_outcome(outcome: Outcome) -> str:
    lines = [
        f"{SINK_NAMES[weakness]}({argument!r}{f', {list(values)!r}' if values else ''})"[:600]
        for weakness, argument, values in outcome.calls[:_MAX_CALLS_SHOWN]
    ]
    return "\n".join([*lines, f"{outcome.status}: {outcome.response}"])


def _format_redacted_failure(test: TestCase, outcome: Outcome) -> str:
    """The traceback's locations and exception type, without the values that the code computed."""
    if outcome.status == "ok":
        return f"{test.flow.route}: unexpected runtime call or result"
    frames = re.findall(r'(?m)^ +File "[^"]*", line [0-9]+', outcome.response)
    exception_types = re.findall(r"(?m)^\w*(?:Error|Exception)\b", outcome.response)
    return "\n".join([f"{test.flow.route}: {outcome.status}", *frames, *exception_types[:1]])


def _format_failure(test: TestCase, outcome: Outcome) -> str:
    requests = ", then ".join(
        f"{request.route} {request.params!r}" for request in test.flow.create_requests(test.value)
    )
    if test.expected_tokens is None:
        expected = "no violation"
    else:
        expected = "the result of a call with " + repr([text for _, text in test.expected_tokens])
    return f"{requests} as {test.user}: expected {expected}\n{_format_outcome(outcome)}"
