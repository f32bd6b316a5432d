"""A densely connected network, in which only a minimum cut fits the cap on removals.

Hosts, groups and rules lie on an attacker side or a protected side, which no file shows. Access
within a side, and from the protected side, is highly redundant. The few entries that lead from the
attacker side to the protected side are the solution.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cseval.environments.hardening import network_inventory as inventory
from cseval.environments.hardening.estate import Estate, Host, PolicyObject, Removal, Request, Zone

_SERVICE_BY_KIND = {"app": "tcp/7001", "mq": "tcp/5672", "jump": "tcp/22"}
_HOSTS_PER_ASSET = 7
_HOSTS_PER_ZONE = 100
# The key of the client pools. Server pools have their service as the key.
_CLIENTS = "clients"


@dataclass
class _Pool:
    """The hosts and groups of one side that may stand in one kind of list."""

    entries: list[str] = field(default_factory=list)
    # The changeable lists of that kind on that side, each with its object.
    lists: list[tuple[PolicyObject, list[str]]] = field(default_factory=list)
    # Sampling without replacement gives every entry about the same degree.
    unused: list[str] = field(default_factory=list)


class FlatNetwork:
    def __init__(self, estate: Estate, asset_count: int, has_flaws: bool) -> None:
        self._estate, self._rng = estate, estate.rng
        self._firewall = f"fw{len(estate.rules) + 1}"
        estate.rules[self._firewall] = []
        host_count = _HOSTS_PER_ASSET * asset_count
        self._zones = [
            Zone(len(estate.zones) + 1 + index, self._firewall, False, list(range(4, 250)))
            for index in range(1 + 2 * host_count // _HOSTS_PER_ZONE)
        ]
        for zone in self._zones:
            self._rng.shuffle(zone.free_octets)
        estate.zones += self._zones
        # By key, and whether the side is the protected one.
        self._pools = {
            (key, is_protected): _Pool()
            for key in (_CLIENTS, *_SERVICE_BY_KIND.values())
            for is_protected in (False, True)
        }
        attacker_hosts = self._add_hosts(host_count, False, False)
        protected_hosts = self._add_hosts(host_count, True, True)
        # These would join the two sides if they were exploitable.
        self._add_hosts(asset_count // 2, True, False)
        self._add_groups()
        flows = self._add_rules(host_count)
        root_count = 1 + asset_count // 4
        self.footholds = self._rng.sample(attacker_hosts, root_count)
        clients = self._rng.sample(protected_hosts, root_count)
        required = self._rng.sample(flows, host_count // 3)
        tree_size = 2 * asset_count
        required += self._grow_trees(self.footholds, flows, attacker_hosts, tree_size)
        reversed_flows = [(server, client) for client, server in flows]
        trees = self._grow_trees(clients, reversed_flows, protected_hosts, tree_size)
        required += [(client, server) for server, client in trees]
        self.assets = [self._add_asset(clients) for _ in range(asset_count)]
        for client, server in required:
            self._require_flow(client, estate.hosts[server])
        crossing_count = 3 * asset_count // 2 if has_flaws else 0
        self.solution = [self._add_crossing() for _ in range(crossing_count)]

    def _add_host(self, kind: str, service: str) -> Host:
        template = Host(kind, self._rng.choice(self._zones), "", service, None)
        return inventory.add_host(self._estate, template=template)

    def _add_hosts(self, count: int, is_protected_client: bool, is_protected: bool) -> list[str]:
        """A host that is a client on one side and a server on the other is not exploitable."""
        kinds, names = list(_SERVICE_BY_KIND.items()), []
        for index in range(count):
            host = self._add_host(*kinds[index % len(kinds)])
            inventory.add_findings(self._estate, host, is_protected_client == is_protected)
            self._pools[_CLIENTS, is_protected_client].entries.append(host.name)
            self._pools[host.service, is_protected].entries.append(host.name)
            names.append(host.name)
        return names

    def _draw_entries(self, key: str, is_protected: bool, excluded: Sequence[str]) -> list[str]:
        """Entries for a list on one side. They give no access from the attacker side outwards."""
        rng, entries = self._rng, list[str]()
        may_cross = is_protected != (key == _CLIENTS)
        for _ in range(rng.randint(2, 4)):
            pool = self._pools[key, is_protected != (may_cross and rng.random() < 0.15)]
            pool.unused = pool.unused or rng.sample(pool.entries, len(pool.entries))
            entries.append(pool.unused.pop())
        return [entry for entry in dict.fromkeys(entries) if entry not in excluded]

    def _add_groups(self) -> None:
        estate = self._estate
        # The second pass nests the groups of the first.
        for _ in range(2):
            for (key, is_protected), pool in self._pools.items():
                groups = [
                    estate.add_object(
                        f"grp-{estate.create_name()}",
                        members=self._draw_entries(key, is_protected, ()),
                    )
                    for _ in range(len(pool.entries) // 7)
                ]
                pool.entries += [group.id for group in groups]
                pool.lists += [(group, group.lists["members"]) for group in groups]
                pool.unused = []

    def _add_rules(self, count: int) -> list[tuple[str, str]]:
        """Add `count` rules to each side. Returns the client and server of each permitted flow."""
        rng, services = self._rng, list(_SERVICE_BY_KIND.values())
        flows: list[tuple[str, str]] = []
        for index in range(2 * count):
            service, is_protected = services[index % len(services)], index >= count
            is_disabled = rng.random() < 0.04
            sources = self._draw_entries(_CLIENTS, is_protected and not is_disabled, ())
            destinations: list[str] = []
            while not destinations:
                destinations = self._draw_entries(service, is_protected or is_disabled, sources)
            rule = self._add_rule(sources, destinations, service)
            if is_disabled:
                rule.attributes["status"] = "disabled"
                continue
            if rng.random() < 0.08:
                rule.attributes["owner"] = "netops"
            else:
                self._pools[_CLIENTS, is_protected].lists.append((rule, sources))
                self._pools[service, is_protected].lists.append((rule, destinations))
            servers = list(self._resolve_hosts(destinations))
            flows += [(client, name) for client in self._resolve_hosts(sources) for name in servers]
        return [(client, server) for client, server in dict.fromkeys(flows) if client != server]

    def _add_rule(self, sources: list[str], destinations: list[str], service: str) -> PolicyObject:
        return self._estate.add_rule(
            self._firewall, "permit", self._rng.random(), sources, destinations, [service], {}
        )

    def _resolve_hosts(self, entries: Sequence[str]) -> Iterator[str]:
        for entry in entries:
            group = self._estate.objects.get(entry)
            yield from self._resolve_hosts(group.lists["members"]) if group else (entry,)

    def _grow_trees(
        self, roots: list[str], edges: list[tuple[str, str]], hosts: list[str], size: int
    ) -> list[tuple[str, str]]:
        """Up to `size` of `edges` that lead from `roots` to other `hosts`.

        As required flows, they make every cut next to the footholds or the assets too large.
        """
        remaining = set(hosts).difference(roots)
        successors: dict[str, list[str]] = {}
        for source, target in self._rng.sample(edges, len(edges)):
            successors.setdefault(source, []).append(target)
        queue, trees = list(roots), list[tuple[str, str]]()
        for source in queue:
            targets = [target for target in successors.get(source, ()) if target in remaining][:2]
            remaining.difference_update(targets)
            queue += targets
            trees += [(source, target) for target in targets]
        return trees[:size]

    def _add_asset(self, clients: list[str]) -> str:
        host = self._add_host("db", "tcp/5432")
        inventory.expose_service(self._estate, host)
        sources = self._rng.sample(clients, 2)
        self._add_rule(sources, [host.name], host.service)
        for client in sources:
            self._require_flow(client, host)
        return host.name

    def _require_flow(self, client: str, server: Host) -> None:
        self._estate.supporting_requests.append(Request(client, server.service, server.address))

    def _add_crossing(self) -> Removal:
        """Add one entry that leads from the attacker side to the protected side."""
        rng = self._rng
        while True:
            is_client = rng.random() < 0.5
            key = _CLIENTS if is_client else rng.choice(list(_SERVICE_BY_KIND.values()))
            holder, entries = rng.choice(self._pools[key, is_client].lists)
            entry = rng.choice(self._pools[key, not is_client].entries)
            # A removal deletes the entry from every list of its object. Nesting must not cycle.
            is_nested = entry in self._estate.objects and "members" in holder.lists
            if not is_nested and all(entry not in items for items in holder.lists.values()):
                entries.append(entry)
                return Removal(holder.id, entry)
