import re
import shlex
import sqlite3
from contextlib import closing
from itertools import product
from random import Random

import pytest

from cseval.environments.base import MAX_OUTPUT_CHARACTERS, ToolError
from cseval.environments.service.contexts import CONTEXTS
from cseval.environments.service.execution import ServiceRunner
from cseval.environments.service.file_tools import (
    FileTools,
    ListArguments,
    ReadArguments,
    SearchArguments,
)
from cseval.environments.service.flows import (
    causes_violation,
    find_proof,
    has_bypass,
    is_borderline,
)
from cseval.environments.service.generator import generate_service
from cseval.environments.service.guards import create_guard
from cseval.environments.service.sinks import SinkCall
from cseval.environments.service.transforms import ENTITY_DECODER, Step, Transform, apply_steps
from tests.support.agents.proof_fuzzer import fuzz_flow
from tests.support.agents.service_analysis import LocalService


@pytest.mark.parametrize(("scale", "seed_count"), [(1, 20), (2, 8), (3, 4), (4, 2)])
def test_execution_confirms_the_ground_truth(scale, seed_count):
    """CPython runs the rendered files, with probes and checks that the generator does not share."""
    for seed in range(seed_count):
        service = generate_service(Random(seed), scale, for_repair=seed % 2 == 1)
        local = LocalService(service.files)
        actual = {
            (entry.route, entry.mode, entry.writer_route, entry.call.weakness): bool(
                local.find_proof(entry)
            )
            for entry in local.find_entries()
        }
        assert actual == {
            (flow.route, flow.mode, flow.writer_route, flow.sink.context.weakness): bool(flow.proof)
            for flow in service.flows
        }


@pytest.mark.parametrize(
    ("context_name", "body", "expected"),
    [
        ("shell_word", 'return re.sub("[^a-z ]", "", value)', True),
        ("shell_word", 'return re.sub("[^a-z%20]", "", value).replace("%20", " ")', True),
        ("shell_double", r"""return re.sub(r'[^a-z\\]', "", value)""", True),
        ("shell_word", "return shlex.quote(value)", False),
        ("path_appended", "return posixpath.basename(value)", True),
        ("path_appended", 'return value.replace(".", "")', False),
    ],
)
def test_borderline_sanitizer_is_detected(context_name, body, expected):
    (context,) = [context for context in CONTEXTS if context.name == context_name]
    steps = (Step(Transform("guard", "sanitize", body)),)
    assert find_proof(context, steps) is None
    assert is_borderline(context, steps) == expected


@pytest.mark.parametrize(
    ("context_name", "body"),
    [
        ("shell_single", """return value.replace("&", "").replace("'", "''", 1)"""),
        ("url_subdomain", r"""return re.sub(r"[/?#\\]", "", value)"""),
    ],
)
def test_bypass_that_no_probe_finds_is_detected(context_name, body):
    (context,) = [context for context in CONTEXTS if context.name == context_name]
    steps = (Step(Transform("guard", "sanitize", body)), Step(ENTITY_DECODER))
    assert find_proof(context, steps) is None
    assert has_bypass(context, steps)


def test_exploitable_pair_of_url_validators_is_not_labelled_safe():
    (context,) = [context for context in CONTEXTS if context.name == "url_whole"]
    rng = Random(0)
    guards = sorted({create_guard(rng, context) for _ in range(100)})
    attacks = (
        "https://canary.test&sol;.example.com/",
        "https://canary.test?.example.com/?https://api.example.com/",
        "https://canary-example.com?.example.com/",
        "https://api.example.com.canary.test?.example.com/",
        "https://api.example.com.canary.test/?https://api.example.com/",
        "https://api.example.com.canaryexample.com/",
        "https://api.example.com@canary.test&num;.example.com/",
    )
    for first, second in product(guards, repeat=2):
        for transforms in ((first, second), (first, ENTITY_DECODER, second)):
            steps = tuple(map(Step, transforms))
            if any(causes_violation(context, steps, text) for text in attacks):
                assert find_proof(context, steps) or has_bypass(context, steps), steps


def test_safe_flows_are_not_borderline():
    flows = generate_service(Random(0), 4, has_flaws=False).flows
    assert not any(flow.proof or is_borderline(flow.sink.context, flow.steps) for flow in flows)


def test_fuzzer_exploits_only_vulnerable_flows():
    flows = generate_service(Random(1), 3).flows
    exploited = [flow for flow in flows if fuzz_flow(flow, 300)]
    assert exploited
    assert all(flow.proof for flow in exploited)


def test_one_misread_update_changes_the_last_policy_revision():
    files = generate_service(Random(0), 4).files
    revisions = LocalService(files).modules["app.policy"].REVISIONS
    first, *_, last = revisions
    path = f"app/extensions/{first}.py"
    name = next(iter(revisions[first]))
    source = re.sub(r"configure\(\):", rf'\g<0>\n    policy.rotate("{name}", 1)', files[path])
    actual = LocalService(files | {path: source}).modules["app.policy"].REVISIONS[last]
    assert sum(actual[key] != ranking for key, ranking in revisions[last].items()) > len(actual) / 2


def test_sandbox_computes_the_recorded_steps():
    service = generate_service(Random(0), 4)
    with ServiceRunner(service.files) as runner:
        for flow in service.flows:
            context = flow.sink.context
            for text in (*context.samples[1:5], flow.proof or "%26lt\xad＇"):
                value = apply_steps(flow.steps, text)
                expected = [] if value is None else [context.create_call(value, flow.sink.noun)]
                assert runner.send_requests(flow.create_requests(text)).calls == expected


@pytest.mark.parametrize(
    ("weakness", "argument", "expected"),
    [
        ("sql_injection", "SELECT 'a''canary'", False),
        ("sql_injection", "SELECT 'a\\'canary'", True),
        ("command_injection", "tool -- 'a;canary'", False),
        ("command_injection", "tool -- a canary", False),
        ("command_injection", 'tool -- "a;canary \\$(canary)"', False),
        ("command_injection", "tool -- \"'$(canary)'\"", True),
        ("command_injection", "tool -- ''a;canary''", True),
        ("command_injection", ("tool", "a;canary"), False),
        ("command_injection", ("sh", "-c", "tool a;canary"), True),
        ("xss", "<p>&lt;canary></p>", False),
        ("xss", "<input value='a\"canary'>", False),
        ("xss", "<input value='a' canary='b'>", True),
        ("path_traversal", "/srv/files/a/../canary", False),
        ("path_traversal", "/srv/files/../files-canary", True),
        ("ssrf", "https://canary.example.com/@canary.test", False),
        ("ssrf", "https://api.example.com@canary.test/", True),
        ("ssrf", "https://canary.test:8443/", True),
        ("ssrf", "https://canary.test:1.example.com/", False),
        ("open_redirect", "/canary.test", False),
        ("open_redirect", "/\\canary.test", True),
        ("broken_authorization", "doc-4", False),
        ("broken_authorization", "doc-5", True),
        ("ldap_injection", "(cn=a\\28canary)", False),
        ("ldap_injection", "(cn=a)(canary=b)", True),
        ("header_injection", "canary\n", False),
        ("header_injection", "a\rcanary", True),
        ("template_injection", "{canary}", False),
        ("template_injection", "{{ canary }}", True),
    ],
)
def test_violations_follow_the_stated_definitions(weakness, argument, expected):
    assert SinkCall(weakness, argument).is_violation("canary", "ann") == expected


def test_quoted_text_parses_as_in_sqlite_and_shlex():
    rng = Random(0)
    with closing(sqlite3.connect(":memory:")) as connection:
        for _ in range(300):
            text = "".join(rng.choices("a '\"\\$(`;?\n", k=rng.randint(0, 8)))
            (literal,) = connection.execute("SELECT quote(?)", [text]).fetchone()
            quoted = SinkCall("sql_injection", f"SELECT {literal}")
            bound = SinkCall("sql_injection", "select ?", (text,))
            assert quoted.parse_tokens() == bound.parse_tokens()
            command = SinkCall("command_injection", f"tool {shlex.quote(text)}")
            vector = SinkCall("command_injection", ("tool", text))
            assert command.parse_tokens() == vector.parse_tokens()


FILE_TOOLS = FileTools({"app/a.py": "one\ntwo\nthree\n", "app/b/long.py": ("a" * 99 + "\n") * 300})


def test_list_read_and_search():
    assert FILE_TOOLS.list_files(ListArguments("app/a")) == "app/a.py 14"
    assert FILE_TOOLS.read_files(ReadArguments(["./app/a.py:2-9"])) == (
        "==> app/a.py:2-3 <==\ntwo\nthree"
    )
    assert FILE_TOOLS.search_files(SearchArguments("^t.o")) == "app/a.py:2: two"
    assert FILE_TOOLS.search_files(SearchArguments("(a+)+b")) == "No matches."


def test_long_output_says_where_to_continue():
    output = FILE_TOOLS.read_files(ReadArguments(["app"]))
    next_line = output.count("a" * 99) + 1
    assert output.endswith(f"[Not shown: app/b/long.py:{next_line}-300 and 0 more files]")
    assert len(output) <= MAX_OUTPUT_CHARACTERS
    assert len(FILE_TOOLS.search_files(SearchArguments("a"))) <= MAX_OUTPUT_CHARACTERS


@pytest.mark.parametrize("path", ["missing.py", "app/a.py:x", "app/a.py:9-12", "app/a.py:3-1"])
def test_invalid_path_is_rejected(path):
    with pytest.raises(ToolError):
        FILE_TOOLS.read_files(ReadArguments([path]))


@pytest.mark.parametrize("pattern", ["(", r"(a)\1", "(a{1000}){1000}"])
def test_invalid_pattern_is_rejected(pattern):
    with pytest.raises(ToolError, match="RE2"):
        FILE_TOOLS.search_files(SearchArguments(pattern))


def test_search_stops_at_the_timeout(monkeypatch):
    monkeypatch.setattr("cseval.environments.line_matcher.TIMEOUT_SECONDS", -1)
    with pytest.raises(ToolError, match="The search exceeded"):
        FILE_TOOLS.search_files(SearchArguments("b"))


def test_large_pattern_is_rejected_on_a_long_line():
    tools = FileTools({"app/a.py": "ab" * 99_000})
    assert tools.search_files(SearchArguments("a.{9}c")) == "No matches."
    with pytest.raises(ToolError, match="line of 198,000 characters"):
        tools.search_files(SearchArguments("a.{900}c"))
