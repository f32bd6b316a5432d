import re

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)

BITS = {"NONE": 0, "FIN": 1, "SYN": 2, "RST": 4, "PSH": 8, "ACK": 16, "URG": 32, "ALL": 63}
PROBES = {"S": "SYN", "A": "ACK", "F": "FIN", "N": "NONE", "X": "FIN,PSH,URG", "U": "NONE"}


def parse_flag_bits(names):
    return sum(BITS[name] for name in names.split(","))


def find_action(table, protocol, source, port, flags):
    for line in table[1:]:
        line = line.replace("--syn", "--tcp-flags SYN,RST,ACK,FIN SYN")
        ports = re.search(r"--dport (\S+)", line)[1].split(":")
        if f"-p {protocol}" not in line or not int(ports[0]) <= port <= int(ports[-1]):
            continue
        if "--sport" in line and f"--sport {source} " not in line:
            continue
        test = re.search(r"(! )?--tcp-flags (\S+) (\S+)", line)
        if not test or (flags & parse_flag_bits(test[2]) == parse_flag_bits(test[3])) != bool(
            test[1]
        ):
            return line.split()[-1]
    return table[0].split()[-1]


def get_response(action, protocol, flags, listening):
    """What comes back: a kind of packet, the code of an ICMP unreachable, or nothing."""
    if action != "ACCEPT":
        return {"DROP": None, "REJECT": 3, "icmp-host-prohibited": 10, "tcp-reset": "RST"}[action]
    if protocol == "udp":
        return "UDP" if listening else 3
    # The CLOSED and LISTEN states of RFC 9293, section 3.10.7.
    if not listening or flags & BITS["ACK"]:
        return "RST"
    return "SYN/ACK" if flags & BITS["SYN"] else None


def get_port_state(scan, packet):
    if isinstance(packet, int):
        return "closed" if (scan, packet) == ("U", 3) else "filtered"
    if packet is None:
        return "filtered" if scan in "SA" else "open|filtered"
    if packet == "RST":
        return "unfiltered" if scan == "A" else "closed"
    return "open"


def is_claim_true(address, sockets, table, claim):
    parts = re.fullmatch(r"-s(.) -p(\d+)(?: -g(\d+))? → (.*)", claim)
    scan, port, source, claimed = parts.groups()
    protocol, flags = "udp" if scan == "U" else "tcp", parse_flag_bits(PROBES[scan])
    listening = any(f"{protocol} {host}:{port}" in sockets for host in (address, "0.0.0.0"))
    action = find_action(table, protocol, source, int(port), flags)
    return get_port_state(scan, get_response(action, protocol, flags, listening)) == claimed


def test_targets_match_reference_solver():
    for question in generate_instances("port-states"):
        address = re.search(r"10(\.\d+){3}", question.question)[0]
        sockets, table = extract_code_blocks(question)
        expected = select_letters(
            question, lambda claim: is_claim_true(address, sockets, table, claim)
        )
        assert expected == question.answer
