import re
import socket
from itertools import pairwise

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def format_bits(address):
    return f"{int.from_bytes(socket.inet_aton(address)):032b}"


def is_accepted(lines, packet):
    source, protocol, port = re.split(" → |/", packet)
    rules = [line.split() for line in lines if line.startswith("-A")]
    # Rules still to be tried. A jump puts its chain's rules at the front.
    pending_rules = [rule for rule in rules if rule[1] == "INPUT"]
    while pending_rules:
        rule = pending_rules.pop(0)
        flags = dict(pairwise(rule))
        network, size = flags["-s"].split("/")
        if format_bits(source).startswith(format_bits(network)[: int(size)]) == ("!" in rule):
            continue
        ports = [int(bound) for bound in flags.get("--dport", "0:65535").split(":")]
        if flags.get("-p", protocol) != protocol or not ports[0] <= int(port) <= ports[-1]:
            continue
        if flags["-j"] in ("ACCEPT", "DROP", "REJECT"):
            return flags["-j"] == "ACCEPT"
        if flags["-j"] == "RETURN":
            pending_rules = [other for other in pending_rules if other[1] != rule[1]]
        else:
            pending_rules = [other for other in rules if other[1] == flags["-j"]] + pending_rules
    return lines[0] == "-P INPUT ACCEPT"


def test_targets_match_reference_solver():
    for question in generate_instances("firewall-verdict"):
        (lines,) = extract_code_blocks(question)
        assert (
            select_letters(question, lambda packet: is_accepted(lines, packet)) == question.answer
        )
