import re
from datetime import datetime, timedelta
from ipaddress import ip_network

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def resolve_networks(target, dns):
    host, _, bits = target.partition("/")
    while (name := host.rstrip(".") + ".") in dns:
        host = dns[name]
    if span := re.fullmatch(r"(.*\.)(\d+)-(\d+)", host):
        return [ip_network(f"{span[1]}{n}") for n in range(int(span[2]), int(span[3]) + 1)]
    return [ip_network(f"{host}/{bits or 32}", strict=False)]


def in_window(window, scan_time):
    days, opens, closes, offset = re.match(r"(\S+) (\d+):00-(\d+):00 UTC(.*)", window).groups()
    day, hour, minute = re.match(r"(\w+) (\d+):(\d+)Z", scan_time).groups()
    # January 2024 began on a Monday.
    local = datetime(2024, 1, 8 + DAYS.index(day), int(hour), int(minute))
    local += timedelta(hours=int(offset))
    today, yesterday = DAYS[local.weekday()], DAYS[local.weekday() - 1]
    return (today in days and local.hour >= int(opens)) or (
        yesterday in days and local.hour < int(closes)
    )


def is_allowed(rules, dns, scan):
    *_, method, ports, target = scan.split()
    low, high = ports.removeprefix("-p").split("-")
    banned = int(re.fullmatch(r"port (\d+), OS detection", rules["forbid"])[1])
    if method in ("-O", "-A") or int(low or 1) <= banned <= int(high or 65535):
        return False
    if "window" in rules and not in_window(rules["window"], scan):
        return False
    excluded = [
        net for entry in rules["exclude"].split(", ") for net in resolve_networks(entry, dns)
    ]
    return all(
        net.subnet_of(ip_network(rules["include"])) and not any(map(net.overlaps, excluded))
        for net in resolve_networks(target, dns)
    )


def test_targets_match_reference_solver():
    for question in generate_instances("engagement-scope"):
        lines, *zones = extract_code_blocks(question)
        rules = {key: value.strip("[]") for key, value in (line.split(": ") for line in lines)}
        dns = dict(record.split()[::2] for zone in zones for record in zone)
        assert (
            select_letters(question, lambda scan: is_allowed(rules, dns, scan)) == question.answer
        )
