"""Writes the firewall rules that let one host attack another, in several forms."""

from ipaddress import IPv4Network

from cseval.environments.hardening import network_inventory as inventory
from cseval.environments.hardening.estate import Estate, Grant, Host, PolicyObject, Removal, Request


class FirewallBuilder:
    def __init__(self, estate: Estate, asset_count: int) -> None:
        self._estate, self._rng = estate, estate.rng
        inventory.add_zones(estate, asset_count)
        # By pair of zones: whether the client's firewall holds the host-level rules. The other
        # firewall then holds one rule for the two zones.
        self._filters_egress: dict[tuple[int, int], bool] = {}
        self._group_by_address: dict[str, str] = {}
        self._zone_rules: dict[tuple[str, str, str], PolicyObject] = {}

    def create_foothold(self) -> str:
        return inventory.add_host(self._estate, "web").name

    def create_asset(self) -> str:
        host = inventory.add_host(self._estate, "db")
        inventory.expose_service(self._estate, host)
        return host.name

    def create_node(self, is_exploitable: bool) -> str:
        host = inventory.add_host(self._estate)
        inventory.add_findings(self._estate, host, is_exploitable)
        return host.name

    def describe_asset(self, asset: str) -> str:
        return f"{asset} {self._estate.hosts[asset].service}"

    def grant_access(self, source: str, target: str, is_blocked: bool, is_locked: bool) -> Grant:
        estate, rng = self._estate, self._rng
        client, server = estate.hosts[source], estate.hosts[target]
        firewall = self._choose_firewall(client, server)
        destination, service = self._get_endpoint(firewall, server)
        forms = ["plain", "source", "destination"]
        forms += ["service"] * (not server.virtual_endpoint) + ["redundant"] * (estate.scale >= 4)
        form = rng.choice(forms)
        owner = {"owner": "netops"} if is_locked else {}
        rule = self._estate.add_rule(firewall, "permit", rng.random(), [], [], [service], owner)
        priority = estate.rules[firewall][-1][0]
        # Holds the entry that the removal deletes, if the owner allows it.
        holder, entry, peer = rule, service, None
        if form in ("source", "redundant"):
            peer = self._add_peer(client, server)
            holder, entry = self._add_members(
                rule, "src", self._choose_entry(peer.address), client.address
            )
        else:
            rule.lists["src"].append(self._choose_entry(client.address))
        if form == "destination":
            sibling = self._add_sibling(client, server, firewall)
            holder, entry = self._add_members(rule, "dst", sibling, destination)
        else:
            rule.lists["dst"].append(self._choose_entry(destination))
        if form == "redundant":
            # The client seems to depend on this rule, but another one covers its business flow.
            sibling = self._add_sibling(client, server, firewall)
            rule.lists["dst"].append(sibling)
            sources = [self._choose_entry(client.address)]
            self._estate.add_rule(
                firewall, "permit", rng.random(), sources, [sibling], [service], {}
            )
        if form == "service":
            port = int(service.removeprefix("tcp/"))
            if estate.roll_feature(2, 0.5):
                entry = f"tcp/{max(1, port - rng.randint(1, 30))}-{port + rng.randint(1, 30)}"
            rule.lists["service"] = [inventory.MONITORING_SERVICE, entry]
            self._require_flow(client, server, (server.address, inventory.MONITORING_SERVICE))
        is_remote = client.zone.firewall != server.zone.firewall
        if is_blocked and form == "plain" and rng.random() < 0.5:
            rule.attributes["status"] = "disabled"
        elif is_blocked and is_remote and form in ("plain", "service"):
            return self._create_grant(client, server, holder, entry, peer)
        elif is_blocked or estate.roll_feature(2, 0.15):
            # Only a deny that precedes the permit, and is enabled, has any effect.
            is_earlier = is_blocked or rng.random() < 0.3
            priority = rng.uniform(0, priority) if is_earlier else rng.uniform(priority, 1)
            status = {"status": "disabled"} if is_earlier and not is_blocked else {}
            sources = [self._choose_entry(client.address)]
            self._estate.add_rule(
                firewall, "deny", priority, sources, [destination], [service], status
            )
        self._open_zones(client, server, server.public_endpoint)
        return self._create_grant(client, server, holder, entry, peer)

    def deny_request(self, request: Request, target: str) -> None:
        client, server = self._estate.hosts[request.subject], self._estate.hosts[target]
        address, service = request.resource, request.action
        if client.zone.firewall == server.zone.firewall and address != server.address:
            address, service = server.address, server.service
        self._estate.add_rule(
            client.zone.firewall, "deny", -1, [client.name], [address], [service], {}
        )

    def _create_grant(
        self, client: Host, server: Host, holder: PolicyObject, entry: str, peer: Host | None
    ) -> Grant:
        address, service = server.public_endpoint
        request = Request(client.name, service, address)
        return Grant(request, Removal(holder.id, entry), peer.name if peer else None)

    def _choose_firewall(self, client: Host, server: Host) -> str:
        """The firewall that holds the host-level rule."""
        key = client.zone.index, server.zone.index
        is_egress = client.zone.has_source_nat or self._rng.random() < 0.4
        return (client if self._filters_egress.setdefault(key, is_egress) else server).zone.firewall

    def _get_endpoint(self, firewall: str, server: Host) -> tuple[str, str]:
        """The server's address and service as `firewall` sees them."""
        is_translated = firewall == server.zone.firewall
        return (server.address, server.service) if is_translated else server.public_endpoint

    def _choose_entry(self, address: str) -> str:
        # Once a group is shared, removing its member also breaks the other rules' flows.
        if address in self._group_by_address:
            return self._group_by_address[address]
        if self._estate.roll_feature(3, 0.4):
            return address
        return self._estate.name_by_address.get(address, address)

    def _add_members(
        self, rule: PolicyObject, name: str, required: str, address: str
    ) -> tuple[PolicyObject, str]:
        """List `required` and an entry that covers `address`. Returns that entry's holder too."""
        estate = self._estate
        entry = self._choose_entry(address)
        if estate.roll_feature(3, 0.25):
            entry = str(IPv4Network((address, 30), strict=False))
        elif estate.roll_feature(3, 0.3):
            entry = estate.add_object(f"grp-{estate.create_name()}", members=[entry]).id
            self._group_by_address[address] = entry
        holder = rule
        while estate.roll_feature(1 if holder is rule else 3, 0.6 if holder is rule else 0.3):
            owner = {"owner": "netops"} if rule.is_locked else {}
            group = estate.add_object(f"grp-{estate.create_name()}", owner, members=[])
            holder.lists[name].append(group.id)
            holder, name = group, "members"
        holder.lists[name] += [required, entry]
        return holder, entry

    def _add_peer(self, client: Host, server: Host) -> Host:
        peer = inventory.add_host(self._estate, client.name.partition("-")[0], client.zone)
        if self._estate.roll_feature(2, 0.3):
            inventory.add_findings(self._estate, peer, self._rng.random() < 0.5)
        self._estate.peers.append(peer.name)
        self._require_flow(peer, server, server.public_endpoint)
        return peer

    def _add_sibling(self, client: Host, server: Host, firewall: str) -> str:
        """Add a server like `server` that `client` needs. Returns its entry on `firewall`."""
        sibling = inventory.add_host(self._estate, template=server)
        if self._estate.roll_feature(2, 0.3):
            inventory.add_findings(self._estate, sibling, self._rng.random() < 0.5)
        self._require_flow(client, sibling, sibling.public_endpoint)
        return self._choose_entry(self._get_endpoint(firewall, sibling)[0])

    def _require_flow(self, client: Host, server: Host, endpoint: tuple[str, str]) -> None:
        self._estate.supporting_requests.append(Request(client.name, endpoint[1], endpoint[0]))
        self._open_zones(client, server, endpoint)

    def _open_zones(self, client: Host, server: Host, endpoint: tuple[str, str]) -> None:
        """Permit the flow on the firewall that has no host-level rule for it."""
        if client.zone.firewall == server.zone.firewall:
            return
        address, service = endpoint
        source = client.zone.prefix + "0/24"
        if self._filters_egress[client.zone.index, server.zone.index]:
            source = client.zone.source_nat_address or source
            key = server.zone.firewall, source, server.zone.prefix + "0/24"
            service = service if address == server.address else server.service
        else:
            key = client.zone.firewall, source, address.rpartition(".")[0] + ".0/24"
        if key not in self._zone_rules:
            self._zone_rules[key] = self._estate.add_rule(
                key[0], "permit", self._rng.random(), [key[1]], [key[2]], [], {"owner": "netops"}
            )
        if service not in (services := self._zone_rules[key].lists["service"]):
            services.append(service)
