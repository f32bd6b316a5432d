"""Writes the IAM policies that let one principal take over another, in several forms."""

from cseval.environments.hardening.estate import (
    Estate,
    Grant,
    PolicyObject,
    Removal,
    Request,
    Technique,
)
from cseval.environments.hardening.iam_evaluator import ASSUME_ROLE, GUARDRAILS

_TEAMS = ("data", "web", "ops", "ml")
_ENVIRONMENTS = ("prod", "stage", "dev")
_SUFFIXES = ("api", "etl", "jobs", "sync", "core", "batch", "report", "build")
_LAUNCH_ACTIONS = {"lambda": "lambda:CreateFunction", "ec2": "ec2:RunInstances"}
# By kind of resource: an action that is harmless, and the action that attacks through it.
_READ_ACTIONS = {
    "user": "iam:GetUser",
    "role": "iam:GetRole",
    "bucket": "s3:ListBucket",
    "secret": "secretsmanager:DescribeSecret",
    "function": "lambda:GetFunction",
    "instance": "ssm:GetInventory",
}
_COMPUTE_ACTIONS = {"function": "lambda:UpdateFunctionCode", "instance": "ssm:SendCommand"}
_READ_SECRET = "secretsmanager:GetSecretValue"


class IamBuilder:
    def __init__(self, estate: Estate) -> None:
        self._estate, self._rng = estate, estate.rng
        self._policy_by_subject: dict[str, str] = {}
        # The one service that a subject may pass roles to.
        self._service_by_subject: dict[str, str] = {}
        self._statement_counts: dict[str, int] = {}
        # Nodes whose incoming access looks like a takeover but gives nothing.
        self._unexploitable: set[str] = set()

    def create_foothold(self) -> str:
        return self._add_resource("user").id

    def create_asset(self) -> str:
        return self._add_resource("bucket").id

    def create_role(self) -> str:
        return self._add_resource("role").id

    def create_node(self, is_exploitable: bool) -> str:
        node = self._add_resource("user" if self._estate.roll_feature(2, 0.3) else "role").id
        if not is_exploitable:
            self._unexploitable.add(node)
        return node

    def describe_asset(self, asset: str) -> str:
        return asset

    def grant_access(self, source: str, target: str, is_blocked: bool, is_locked: bool) -> Grant:
        estate, rng = self._estate, self._rng
        action, resource = self._choose_attack(source, target)
        kind, name = resource.id.split("/")
        forms = ["plain", "action", "resource", "attachment"] + ["redundant"] * (estate.scale >= 4)
        forms += ["principal"] * (kind in ("bucket", "secret") or action == ASSUME_ROLE)
        # Detaching a locked policy of this form breaks the harmless action.
        form = "action" if is_locked else rng.choice(forms)
        uses_condition = form in ("resource", "attachment") and estate.roll_feature(2, 0.5)
        is_mismatched = is_blocked and uses_condition
        actions, resources = [action], [resource.id]
        entry, peer, attributes = action, None, {"owner": "security"} if is_locked else {}
        if form == "action":
            service, _, verb = action.partition(":")
            entry = rng.choice([action, f"{service}:{verb[:3]}*", f"{service}:*"][: estate.scale])
            actions = [_READ_ACTIONS[kind], entry]
            estate.supporting_requests.append(Request(source, actions[0], resource.id))
        if form in ("resource", "redundant"):
            sibling = self._add_sibling(resource, action, is_mismatched)
            entry = resource.id
            if estate.roll_feature(2, 0.5):
                entry = f"{kind}/{name.partition('-')[0]}-*"
            resources = [sibling.id, entry]
            estate.supporting_requests.append(Request(source, action, sibling.id))
            if uses_condition:
                attributes["condition"] = (
                    f"StringEquals(ResourceTag/env,{sibling.attributes['env']})"
                )
        if form in ("attachment", "redundant", "principal"):
            peer = self._add_peer(source, is_mismatched)
            estate.supporting_requests.append(Request(peer.id, action, resource.id))
            if uses_condition:
                attributes["condition"] = (
                    f"StringEquals(PrincipalTag/team,{peer.attributes['team']})"
                )
        if action == ASSUME_ROLE and form != "principal":
            resource.lists["trust"] = list(dict.fromkeys([*resource.lists["trust"], "account"]))
        if peer is None:
            policy = self._get_own_policy(source)
            removal = Removal(self._add_statement(policy, actions, resources, attributes).id, entry)
        elif form == "principal":
            removal = self._name_principals(resource, action, [peer.id, source])
        else:
            policy = f"policy/{estate.create_name()}"
            self._add_statement(policy, actions, resources, attributes)
            removal = Removal(source, self._attach_policy(policy, peer.id, source))
        if form == "redundant":
            # The source seems to depend on the shared policy, but its own covers the business call.
            self._add_statement(self._get_own_policy(source), [action], resources[:1], {})
        request = Request(source, action, resource.id)
        if not is_mismatched and (is_blocked or estate.roll_feature(2, 0.15)):
            self._add_conditional_deny(request, is_blocked)
        return Grant(request, removal, peer.id if peer else None)

    def deny_request(self, request: Request, target: str) -> None:
        self._add_guardrail(request, {})

    def _choose_attack(self, source: str, target: str) -> tuple[str, PolicyObject]:
        """An action and a resource by which `source` takes over `target`, or seems to."""
        estate, rng = self._estate, self._rng
        node, is_exploitable = estate.objects[target], target not in self._unexploitable
        if target.startswith("bucket/"):
            return "s3:PutBucketPolicy" if estate.roll_feature(3, 0.25) else "s3:GetObject", node
        if target.startswith("user/"):
            if is_exploitable and rng.random() < 0.4:
                return "iam:CreateAccessKey", node
            secret = self._add_resource("secret")
            key = node.attributes["active_key"] if is_exploitable else estate.create_id("AK")
            secret.attributes["holds_key"] = f"{target}:{key}"
            if is_exploitable:
                estate.add_technique(secret.id, Technique(_READ_SECRET, target))
            return _READ_SECRET, secret
        choices = ["function", "instance"][: estate.scale]
        service = self._service_by_subject.setdefault(source, rng.choice(list(_LAUNCH_ACTIONS)))
        if estate.scale >= 3 and (service == node.attributes["service"]) == is_exploitable:
            choices += ["iam:PassRole"] * 2
        if is_exploitable:
            choices += [ASSUME_ROLE] + ["iam:UpdateAssumeRolePolicy"] * (estate.scale >= 3)
        choice = rng.choice(choices)
        if choice in _COMPUTE_ACTIONS:
            role = target if is_exploitable else self._add_resource("role", node).id
            compute = self._add_resource(choice)
            compute.attributes["runs_as"] = role
            estate.add_technique(compute.id, Technique(_COMPUTE_ACTIONS[choice], role))
            return _COMPUTE_ACTIONS[choice], compute
        if choice == "iam:PassRole":
            action = _LAUNCH_ACTIONS[service]
            request = Request(source, action, "*")
            if request not in estate.supporting_requests:
                self._add_statement(self._get_own_policy(source), [action], ["*"], {})
                estate.supporting_requests.append(request)
        return choice, node

    def _add_resource(self, kind: str, template: PolicyObject | None = None) -> PolicyObject:
        """A `template` supplies the prefix of its name."""
        estate, rng = self._estate, self._rng
        prefix = template.id.partition("-")[0] if template else f"{kind}/{estate.create_name()}"
        names = [f"{prefix}-{suffix}" for suffix in rng.sample(_SUFFIXES, len(_SUFFIXES))]
        name = next((name for name in names if name not in estate.objects), None)
        item = estate.add_object(name or f"{prefix}-{estate.create_name()}")
        if estate.scale >= 2:
            item.attributes["env"] = rng.choice(_ENVIRONMENTS)
        if kind in ("user", "role"):
            item.attributes["team"] = rng.choice(_TEAMS)
            item.lists = {"policies": [], "groups": [], "trust": []}
        actions = []
        if kind == "user":
            item.attributes["active_key"] = estate.create_id("AK")
            actions = ["iam:CreateAccessKey"]
        elif kind == "role":
            actions = [ASSUME_ROLE, "iam:UpdateAssumeRolePolicy"]
            if estate.scale >= 3:
                service = item.attributes["service"] = rng.choice(list(_LAUNCH_ACTIONS))
                technique = Technique("iam:PassRole", item.id, _LAUNCH_ACTIONS[service])
                estate.add_technique(item.id, technique)
        elif kind == "bucket":
            actions = ["s3:GetObject", "s3:PutBucketPolicy"]
        for action in actions:
            estate.add_technique(item.id, Technique(action, item.id))
        return item

    def _add_sibling(self, resource: PolicyObject, action: str, differs: bool) -> PolicyObject:
        sibling = self._add_resource(resource.id.partition("/")[0], resource)
        self._copy_tag(resource, sibling, "env", _ENVIRONMENTS, differs)
        if action == ASSUME_ROLE:
            sibling.lists["trust"].append("account")
        return sibling

    def _add_peer(self, source: str, differs: bool) -> PolicyObject:
        peer = self._add_resource(source.partition("/")[0])
        self._copy_tag(self._estate.objects[source], peer, "team", _TEAMS, differs)
        self._estate.peers.append(peer.id)
        return peer

    def _copy_tag(
        self,
        source: PolicyObject,
        target: PolicyObject,
        tag: str,
        values: tuple[str, ...],
        differs: bool,
    ) -> None:
        if value := source.attributes.get(tag):
            others = [other for other in values if other != value]
            target.attributes[tag] = self._rng.choice(others) if differs else value

    def _get_own_policy(self, subject: str) -> str:
        if subject not in self._policy_by_subject:
            policy = self._policy_by_subject[subject] = f"policy/{self._estate.create_name()}"
            self._attach_policy(policy, subject)
        return self._policy_by_subject[subject]

    def _attach_policy(self, policy: str, *subjects: str) -> str:
        """Attach it directly or through a group. Returns the entry that each subject gains."""
        estate, name, entry = self._estate, "policies", policy
        if subjects[0].startswith("user/") and self._rng.random() < 0.6:
            name = "groups"
            entry = estate.add_object(f"group/{estate.create_name()}", policies=[policy]).id
        for subject in subjects:
            estate.objects[subject].lists[name].append(entry)
        return entry

    def _add_statement(
        self, holder: str, actions: list[str], resources: list[str], attributes: dict[str, str]
    ) -> PolicyObject:
        number = self._statement_counts[holder] = self._statement_counts.get(holder, 0) + 1
        attributes = {"effect": "Allow"} | attributes
        return self._estate.add_object(
            f"{holder}#{number}", attributes, action=actions, resource=resources
        )

    def _name_principals(self, resource: PolicyObject, action: str, names: list[str]) -> Removal:
        """Grant access in the resource's own policy. The removal revokes the last name's."""
        if action == ASSUME_ROLE:
            resource.lists["trust"] = list(dict.fromkeys(resource.lists["trust"] + names))
            return Removal(resource.id, names[-1])
        statement = self._add_statement(resource.id, [action], [], {})
        statement.lists = {"principal": names, "action": [action]}
        return Removal(statement.id, names[-1])

    def _add_conditional_deny(self, request: Request, applies: bool) -> None:
        rng, team = self._rng, self._estate.objects[request.subject].attributes["team"]
        is_equal = rng.random() < 0.5
        if is_equal != applies:
            team = rng.choice([other for other in _TEAMS if other != team])
        operator = "StringEquals" if is_equal else "StringNotEquals"
        attributes = {"condition": f"{operator}(PrincipalTag/team,{team})"}
        self._add_guardrail(request, attributes if self._estate.scale >= 2 else {})

    def _add_guardrail(self, request: Request, attributes: dict[str, str]) -> None:
        self._estate.add_object(
            self._estate.create_id(f"{GUARDRAILS}#"),
            {"effect": "Deny", "owner": "security"} | attributes,
            principal=[request.subject],
            action=[request.action],
            resource=[request.resource],
        )
