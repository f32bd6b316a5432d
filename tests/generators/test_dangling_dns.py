"""Loads the zone into a tree of labels and descends it, as RFC 1034 describes."""

import re

from tests.support.generated_questions import extract_code_blocks, generate_instances


def resolve_name(tree, origin, name):
    while name.endswith(f".{origin}"):
        node = tree
        for label in name.split(".")[::-1]:
            if label not in node:
                node = node.get("*", {})
                break
            node = node[label]
        name = node.get("CNAME") or node.get("A") or ""
    return name.rstrip(".")


def test_targets_match_reference_solver():
    for question in generate_instances("dangling-dns"):
        (head, *records), log = extract_code_blocks(question)
        origin, tree = head.split()[1], {}
        for owner, kind, data in map(str.split, records):
            node = tree
            for label in f"{owner}.{origin}".split(".")[::-1]:
                node = node.setdefault(label, {})
            node[kind] = f"{data}.{origin}" if kind == "CNAME" and data[-1] != "." else data
        last = {target: event for event, target in map(str.split, log)}
        claimable = {t for t in last if last[t] == "release" and not t.endswith(".edge.example")}
        queried_names = re.search(r"(?:[a-z]+, ){3,}[a-z]+", question.question)[0].split(", ")
        exposed = [
            name
            for name in queried_names
            if resolve_name(tree, origin, f"{name}.{origin}") in claimable
        ]
        assert ", ".join(exposed) == question.answer
