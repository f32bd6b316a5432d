import re
from xml.etree import ElementTree

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def parse_manifest(lines):
    return ElementTree.fromstring(
        f"<manifest>{''.join(lines).replace(' android:', ' ')}</manifest>"
    )


def find_reachable_calls(question):
    """Install both apps as the package manager does, then list every call that is allowed."""
    app, caller = map(parse_manifest, extract_code_blocks(question)[:2])
    grantable = {"normal"}
    if re.search("user grants|用户授予", question.question):
        grantable.add("dangerous")
    # The app that is installed first owns a permission's definition.
    definitions = [*caller.findall("permission"), *app.findall("permission")]
    levels = {element.get("name"): element.get("protectionLevel") for element in definitions}
    requests = [element.get("name") for element in caller.findall("uses-permission")]
    granted = {None} | {name for name in requests if levels[name] in grantable}

    application = app.find("application")
    for component in application:
        filtered = component.find("intent-filter") is not None
        exported = component.get("exported") == "true" or (
            filtered and not component.get("exported")
        )
        permission = component.get("permission", application.get("permission"))
        guards = {
            "service": {"bindService": permission},
            "receiver": {"sendBroadcast": permission},
            "provider": {
                "query": component.get("readPermission", permission),
                "insert": component.get("writePermission", permission),
            },
        }.get(component.tag, {"startActivity": permission})
        for call, guard in guards.items():
            if exported and component.get("enabled") != "false" and guard in granted:
                yield f"{call} → {component.get('name')}"


def test_targets_match_reference_solver():
    for question in generate_instances("android-exposure"):
        allowed = set(find_reachable_calls(question))
        if question.options:
            assert select_letters(question, lambda call: call in allowed) == question.answer
        else:
            calls = dict(line.split(" ", 1) for line in extract_code_blocks(question)[2])
            assert ",".join(name for name in calls if calls[name] in allowed) == question.answer
