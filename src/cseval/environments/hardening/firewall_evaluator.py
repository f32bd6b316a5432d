"""Decides whether a connection passes the firewalls on its path."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from cseval.environments.hardening.estate import Estate, Removal, Request


class _Rule(NamedTuple):
    permits: bool
    destinations: frozenset[str]
    ports: list[range]


class FirewallEvaluator:
    def __init__(self, estate: Estate, removals: Collection[Removal]) -> None:
        self._estate, self._removals = estate, removals
        self._host_by_address = {
            address: host
            for host in estate.hosts.values()
            for address in (host.address, host.public_endpoint[0])
        }
        nat_addresses = filter(None, (zone.source_nat_address for zone in estate.zones))
        self._addresses = sorted([*self._host_by_address, *nat_addresses], key=IPv4Address)
        self._numbers = [int(IPv4Address(address)) for address in self._addresses]
        # By firewall and source address, in evaluation order.
        self._rules: dict[tuple[str, str], list[_Rule]] = {}
        for firewall in estate.rules:
            for rule in estate.get_sorted_rules(firewall):
                if rule.attributes.get("status") == "disabled":
                    continue
                sources, destinations = (
                    frozenset(self._resolve_addresses(rule.get_entries(name, removals)))
                    for name in ("src", "dst")
                )
                ports = list(map(_parse_ports, rule.get_entries("service", removals)))
                compiled = _Rule(rule.attributes["action"] == "permit", destinations, ports)
                for source in sources:
                    self._rules.setdefault((firewall, source), []).append(compiled)

    def allows_request(self, request: Request) -> bool:
        client, server = (
            self._estate.hosts[request.subject],
            self._host_by_address[request.resource],
        )
        source, service = client.address, request.action
        if client.zone.firewall != server.zone.firewall:
            if not self._filter_packet(client.zone.firewall, source, request.resource, service):
                return False
            source = client.zone.source_nat_address or source
        if (request.resource, service) == server.virtual_endpoint:
            service = server.service
        elif request.resource != server.address:
            return False
        return self._filter_packet(server.zone.firewall, source, server.address, service)

    def list_resources(self, subject: str) -> list[str]:
        """A superset of the addresses that `subject` can connect to."""
        host = self._estate.hosts[subject]
        rules = self._rules.get((host.zone.firewall, host.address), ())
        addresses = {address for rule in rules if rule.permits for address in rule.destinations}
        servers = filter(None, map(self._host_by_address.get, addresses))
        return sorted(addresses.union([server.public_endpoint[0] for server in servers]))

    def _filter_packet(self, firewall: str, source: str, destination: str, service: str) -> bool:
        port = _parse_ports(service).start
        for rule in self._rules.get((firewall, source), ()):
            if destination in rule.destinations and any(port in ports for ports in rule.ports):
                return rule.permits
        return False

    def _resolve_addresses(self, entries: list[str]) -> Iterator[str]:
        for entry in entries:
            if group := self._estate.objects.get(entry):
                yield from self._resolve_addresses(group.get_entries("members", self._removals))
            elif host := self._estate.hosts.get(entry):
                yield host.address
            else:
                network = IPv4Network(entry)
                start = bisect_left(self._numbers, int(network.network_address))
                end = bisect_right(self._numbers, int(network.broadcast_address))
                yield from self._addresses[start:end]


def _parse_ports(service: str) -> range:
    bounds = service.removeprefix("tcp/").split("-")
    return range(int(bounds[0]), int(bounds[-1]) + 1)
