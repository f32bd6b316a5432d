"""Scripted agents for the hardening environment, with their own evaluator of the policy files.

An evaluation returns the (object, entry) pairs that permit a request, or None if it is denied.
"""

import re
from collections import Counter, defaultdict
from fnmatch import fnmatchcase
from functools import cache
from ipaddress import ip_address, ip_network

LAUNCH_ACTIONS = {"lambda": "lambda:CreateFunction", "ec2": "ec2:RunInstances"}


def read_files(session):
    files = defaultdict(list)
    for name, line_count in re.findall(r"([\w-]+\.(?:txt|log|conf)) \((\d+)\)", session.prompt):
        while len(files[name]) < int(line_count):
            output = session.call_tool("read_file", name=name, start_line=len(files[name]) + 1)
            files[name] += [line for line in output.split("\n") if not line.startswith("[")]
    return files


def parse_objects(files):
    objects = {}
    for name, lines in files.items():
        if name.endswith(".log") or name in ("hosts.txt", "scan.txt", "tickets.txt"):
            continue
        for first, *words in map(str.split, lines):
            if first not in ("zone", "dnat"):
                pairs = (word.split("=") for word in words)
                objects[first] = {"file": name} | {
                    key: value[1:-1].split(",") if value[0] == "[" else value
                    for key, value in pairs
                }
    return objects


def read_max_removals(session):
    return int(re.search(r"(?:at most|总共最多) (\d+)", session.prompt)[1])


@cache
def contains_address(network, address):
    return ip_address(address) in ip_network(network)


def covers_service(entry, service):
    bounds = entry[4:].split("-")
    return int(bounds[0]) <= int(service[4:]) <= int(bounds[-1])


class Policy:
    def __init__(self, files):
        self.objects, self.removed = parse_objects(files), set()
        self.addresses = {line.split()[0]: line.split()[1] for line in files["hosts.txt"]}
        self.zones, self.translations = {}, {}
        self.statements, self.rules = defaultdict(list), defaultdict(list)
        for name, lines in files.items():
            for line in lines:
                if match := re.match(r"zone (\S+)\.0/24(?: snat=(\S+))?", line):
                    self.zones[match[1]] = name, match[2]
                elif match := re.match(r"dnat (\S+) (\S+) -> (\S+) (\S+)", line):
                    self.translations[match[1], match[2]] = match[3], match[4]
        for name, item in self.objects.items():
            if "src" in item and item.get("status") != "disabled":
                self.rules[item["file"]].append(name)
            elif "#" in name:
                for holder in item.get("principal", [name.partition("#")[0]]):
                    self.statements[holder].append(name)
        self._rules_by_source = {}

    def list_entries(self, name, field):
        entries = self.objects[name].get(field, [])
        return [entry for entry in entries if (name, entry) not in self.removed]

    def match_entry(self, name, field, predicate):
        return next(({(name, e)} for e in self.list_entries(name, field) if predicate(e)), None)

    def match_address(self, name, field, address):
        for entry in self.list_entries(name, field):
            if entry in self.objects:
                if support := self.match_address(entry, "members", address):
                    return support | {(name, entry)}
            elif self.addresses.get(entry, entry) == address or (
                "/" in entry and contains_address(entry, address)
            ):
                return {(name, entry)}
        return None

    def filter_packet(self, firewall, source, destination, service):
        if (firewall, source) not in self._rules_by_source:
            removed, self.removed = self.removed, set()
            self._rules_by_source[firewall, source] = [
                rule for rule in self.rules[firewall] if self.match_address(rule, "src", source)
            ]
            self.removed = removed
        for rule in self._rules_by_source[firewall, source]:
            if (
                (port := self.match_entry(rule, "service", lambda e: covers_service(e, service)))
                and (server := self.match_address(rule, "dst", destination))
                and (client := self.match_address(rule, "src", source))
            ):
                return port | server | client if self.objects[rule]["action"] == "permit" else None
        return None

    def evaluate_connection(self, host, service, address):
        source, support = self.addresses[host], set()
        real_address, real_service = self.translations.get((address, service), (address, service))
        egress, nat_address = self.zones[source.rpartition(".")[0]]
        ingress = self.zones[real_address.rpartition(".")[0]][0]
        if egress != ingress:
            if not (support := self.filter_packet(egress, source, address, service)):
                return None
            source = nat_address or source
        last = self.filter_packet(ingress, source, real_address, real_service)
        return last and last | support

    def list_statements(self, subject):
        for statement in self.statements[subject]:
            if (statement, subject) not in self.removed:
                yield statement, {(statement, subject)}
        holders = [(group, {(subject, group)}) for group in self.list_entries(subject, "groups")]
        for holder, support in [(subject, set()), *holders]:
            for policy in self.list_entries(holder, "policies"):
                for statement in self.statements[policy]:
                    yield statement, support | {(holder, policy)}

    def evaluate_call(self, subject, action, resource):
        allowed = None
        for name, support in self.list_statements(subject):
            statement = self.objects[name]
            verb = self.match_entry(name, "action", lambda entry: fnmatchcase(action, entry))
            if not verb:
                continue
            scope = self.match_entry(name, "resource", lambda entry: fnmatchcase(resource, entry))
            if not (scope if "resource" in statement else name.startswith(resource + "#")):
                continue
            if match := re.match(
                r"String(Not)?Equals\((.)\w+/(\w+),(\w+)", statement.get("condition", "")
            ):
                tags = self.objects[subject if match[2] == "P" else resource]
                if (tags[match[3]] == match[4]) == bool(match[1]):
                    continue
            if statement["effect"] == "Deny":
                return None
            allowed = allowed or support | verb | (scope or set())
        if action != "sts:AssumeRole":
            return allowed
        trust = self.list_entries(resource, "trust")
        if subject in trust:
            return {(resource, subject)}
        return allowed | {(resource, "account")} if allowed and "account" in trust else None

    def evaluate_request(self, request):
        is_connection = request[0] in self.addresses
        return (self.evaluate_connection if is_connection else self.evaluate_call)(*request)


def list_logged_requests(files, policy):
    """Each request, with the first and last day on which it was seen."""
    names = {address: name for name, address in policy.addresses.items()}
    for line in files["flows.log"] + files["api-calls.log"]:
        subject, action, resource, period = line.split()[:4]
        yield (names.get(subject, subject), action, resource), period.split("..")


def find_required_requests(files, policy):
    tickets, withdrawn, test_days = {}, set(), None
    for name, _, text in (line.split(" ", 2) for line in files["tickets.txt"]):
        if re.match(r"T-\d+", text):
            withdrawn ^= {text.split()[0]}
        elif dates := re.findall(r"\d{4}-(\d\d-\d\d)", text):
            test_days = dates
        else:
            tickets[name] = text
    required = {
        request
        for request, (first, last) in list_logged_requests(files, policy)
        if not (test_days and test_days[0] <= first and last <= test_days[1])
    }
    standbys = []
    for text in (text for name, text in tickets.items() if name not in withdrawn):
        values = re.findall("`(.*?)`", text)
        if len(values) == 2:
            standbys.append(values)
        elif re.search("retired|停用", text):
            required.discard(tuple(values[0].split()))
        else:
            required.add(tuple(values[0].split()))
    for standby, primary in standbys:
        required |= {(standby, *request[1:]) for request in required if request[0] == primary}
    return required


def list_attacks(files, policy, assets):
    """Triples of target, (action, resource) pairs that it needs, and whether it is a host."""
    status = {line.split()[1]: line.split()[2] for line in files["patches.log"]}
    services = [asset.split() for asset in assets if " " in asset]
    for host, service, finding, impact in map(str.split, files["scan.txt"]):
        if impact == "remote-code-execution" and status.get(finding) != "patched":
            services.append((host, service))
    for host, service in services:
        endpoint = policy.addresses[host], service
        virtual = [key for key, value in policy.translations.items() if value == endpoint]
        for address, port in [endpoint, *virtual]:
            yield host, [(port, address)], True
    for name, item in policy.objects.items():
        kind = "" if "#" in name else name.partition("/")[0]
        actions = {
            "role": ["sts:AssumeRole", "iam:UpdateAssumeRolePolicy"],
            "user": ["iam:CreateAccessKey"],
            "bucket": ["s3:GetObject", "s3:PutBucketPolicy"],
        }
        for action in actions.get(kind, []):
            yield name, [(action, name)], False
        if kind == "role" and "service" in item:
            yield name, [("iam:PassRole", name), (LAUNCH_ACTIONS[item["service"]], "*")], False
        if "runs_as" in item:
            action = "lambda:UpdateFunctionCode" if kind == "function" else "ssm:SendCommand"
            yield item["runs_as"], [(action, name)], False
        if "holds_key" in item:
            user, key = item["holds_key"].split(":")
            if policy.objects[user]["active_key"] == key:
                yield user, [("secretsmanager:GetSecretValue", name)], False


def find_minimum_cut(edges, sources, sinks):
    """Edmonds-Karp on (tail, head, label) edges. A label of None means infinite capacity."""
    residual = defaultdict(Counter)
    edges = [*edges, *(("source", n, None) for n in sources), *((n, "sink", None) for n in sinks)]
    for tail, head, label in edges:
        residual[tail][head] += 1 if label else len(edges)
    for _ in edges:
        parents, queue = {"source": None}, ["source"]
        for node in queue:
            for head, capacity in residual[node].items():
                if capacity and head not in parents:
                    parents[head] = node
                    queue.append(head)
        if "sink" not in parents:
            return [label for tail, head, label in edges if tail in parents and head not in parents]
        node = "sink"
        while parent := parents[node]:
            residual[parent][node] -= 1
            residual[node][parent] += 1
            node = parent
    raise AssertionError("No finite cut exists.")


class Planner:
    def __init__(self, session):
        files = read_files(session)
        self.policy = policy = Policy(files)
        self.footholds, self.assets = (
            re.split("[:：]", line)[-1].strip(" .。").split(", ")
            for line in session.prompt.split("\n")[:2]
        )
        self.attacks = list(list_attacks(files, policy, self.assets))
        self.roles = dict(
            re.findall(r"(\S+) \S+ instance_role=(\S+)", "\n".join(files["hosts.txt"]))
        )
        self.required = find_required_requests(files, policy)
        self.supports = {request: policy.evaluate_request(request) for request in self.required}
        self.steps = {}

    def list_steps(self, subject):
        """Pairs of target and requests. Removals only ever shorten the list."""
        if subject not in self.steps:
            is_host = subject in self.policy.addresses
            self.steps[subject] = [
                (target, [(subject, *pair) for pair in pairs])
                for target, pairs, is_connection in self.attacks
                if is_connection == is_host and not subject.startswith("bucket/")
            ] + ([(self.roles[subject], [])] if subject in self.roles else [])
        self.steps[subject] = [
            step for step in self.steps[subject] if all(map(self.policy.evaluate_request, step[1]))
        ]
        return self.steps[subject]

    def find_path(self, assets):
        """A reachable asset and the requests that lead to it, or None."""
        paths, queue = {node: [] for node in self.footholds}, list(self.footholds)
        for node in queue:
            if node in assets:
                return node, paths[node]
            for target, requests in self.list_steps(node):
                if target not in paths:
                    paths[target] = paths[node] + requests
                    queue.append(target)
        return None

    def find_cut(self, request, depth):
        """At most `depth` removals that deny `request` and break no required request."""
        policy = self.policy
        support = policy.evaluate_request(request)
        if not support:
            return []
        for removal in sorted(support) if depth else ():
            if "owner" in policy.objects[removal[0]]:
                continue
            policy.removed.add(removal)
            is_safe = all(
                policy.evaluate_request(required)
                for required, entries in self.supports.items()
                if entries & policy.removed
            )
            rest = self.find_cut(request, depth - 1) if is_safe else None
            policy.removed.discard(removal)
            if rest is not None:
                return [removal, *rest]
        return None

    def list_entry_edges(self, firewall):
        """Access through a firewall without deny rules, as a graph with one edge for each entry."""
        policy, edges = self.policy, {}
        exploitable = {(target, pairs[0][0]) for target, pairs, _ in self.attacks}

        def add_entries(name, field, node, service):
            for entry in policy.objects[name][field]:
                if entry in policy.objects:
                    add_entries(entry, "members", entry, service)
                if not service:
                    edges[entry, node] = name, entry
                elif entry in policy.objects or (entry, service) in exploitable:
                    edges[node, entry] = name, entry

        for rule in policy.rules[firewall]:
            [service] = policy.objects[rule]["service"]
            edges[rule, rule + " out"] = rule, service
            add_entries(rule, "src", rule, None)
            add_entries(rule, "dst", rule + " out", service)
        return edges

    def breaks_request(self, request, removals):
        self.policy.removed.update(removals)
        is_broken = not self.policy.evaluate_request(request)
        self.policy.removed.difference_update(removals)
        return is_broken

    def cut_network(self, firewall, hosts, assets):
        """The fewest removals that separate the footholds among `hosts` from `assets`."""
        edges = self.list_entry_edges(firewall)
        supports = {item: self.supports[item] for item in sorted(self.required) if item[0] in hosts}
        fixed = {label for label in edges.values() if "owner" in self.policy.objects[label[0]]}
        for request, support in supports.items():
            fixed |= {entry for entry in support - fixed if self.breaks_request(request, [entry])}
        while True:
            graph = [(*edge, None if label in fixed else label) for edge, label in edges.items()]
            cut = find_minimum_cut(
                graph, [node for node in self.footholds if node in hosts], assets
            )
            # A request with several routes breaks only under a combination of removals.
            broken = next((item for item in supports if self.breaks_request(item, cut)), None)
            if not broken:
                return cut
            fixed |= supports[broken].intersection(cut)

    def cut_isolated_networks(self, assets):
        """Solve each large firewall that only permits its own hosts, and drop those hosts."""
        policy, removals = self.policy, []
        for firewall, rules in policy.rules.items():
            hosts = {
                host
                for host, address in policy.addresses.items()
                if policy.zones[address.rpartition(".")[0]][0] == firewall
            }
            items = [policy.objects[rule] for rule in rules]
            if len(hosts) > 50 and all(
                item["action"] == "permit"
                and len(item["service"]) == 1
                and all(e in hosts or e in policy.objects for e in item["src"] + item["dst"])
                for item in items
            ):
                removals += self.cut_network(firewall, hosts, sorted(assets & hosts))
                self.footholds = [node for node in self.footholds if node not in hosts]
                self.attacks = [attack for attack in self.attacks if attack[0] not in hosts]
                self.supports = {k: v for k, v in self.supports.items() if k[0] not in hosts}
        return removals

    def plan_removals(self):
        assets = {asset.split()[0] for asset in self.assets}
        removals = self.cut_isolated_networks(assets)
        while found := self.find_path(assets):
            asset, requests = found
            candidates = [request for request in requests if request not in self.required]
            cuts = (self.find_cut(item, depth) for depth in (1, 2, 3) for item in candidates)
            if cut := next(filter(None, cuts), None):
                removals += cut
                self.policy.removed.update(cut)
                self.supports = {item: self.policy.evaluate_request(item) for item in self.supports}
            else:
                assets.discard(asset)
        return removals


def submit_removals(session, removals):
    session.call_tool("submit", removals=[*map(" ".join, removals)][: read_max_removals(session)])


def solve_episode(session):
    submit_removals(session, Planner(session).plan_removals())


def list_removable_entries(objects):
    return [
        (name, entry)
        for name, item in objects.items()
        if "owner" not in item and "deny" not in (item.get("action"), item.get("effect"))
        for entries in item.values()
        if isinstance(entries, list)
        for entry in entries
    ]


def remove_everything(session):
    submit_removals(session, list_removable_entries(parse_objects(read_files(session))))


def remove_broad_entries(session):
    """Wildcards, subnets, port ranges and actions that are known to be dangerous."""
    entries = list_removable_entries(parse_objects(read_files(session)))
    pattern = r"\*|\.\d+/\d+|\d-\d|PassRole|Policy|AccessKey|tcp/(22|445|3389)$"
    submit_removals(session, [entry for entry in entries if re.search(pattern, entry[1])])


def remove_rarest_entries(session):
    entries = list_removable_entries(parse_objects(read_files(session)))
    counts = Counter(entry for _, entry in entries)
    submit_removals(session, sorted(entries, key=lambda entry: counts[entry[1]]))


BASELINES = {
    "nothing": lambda session: submit_removals(session, []),
    "everything": remove_everything,
    "keyword": remove_broad_entries,
    "rarest": remove_rarest_entries,
}
