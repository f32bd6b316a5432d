"""Decides whether an API call is authorised."""

from bisect import bisect_left
from collections.abc import Collection, Iterator

from cseval.environments.hardening.estate import Estate, PolicyObject, Removal, Request

GUARDRAILS = "scp"
ASSUME_ROLE = "sts:AssumeRole"


class IamEvaluator:
    def __init__(self, estate: Estate, removals: Collection[Removal]) -> None:
        self._objects, self._removals = estate.objects, removals
        self._resources = sorted(estate.techniques)
        # By the policy or resource that holds them.
        self._statements: dict[str, list[PolicyObject]] = {}
        # By principal: the guardrails and resource policy statements that name it.
        self._named_statements: dict[str, list[PolicyObject]] = {}
        self._trusting_roles: dict[str, list[str]] = {}
        for item in estate.objects.values():
            if "#" in item.id:
                self._statements.setdefault(item.id.partition("#")[0], []).append(item)
            for principal in item.get_entries("principal", removals):
                self._named_statements.setdefault(principal, []).append(item)
            for principal in item.get_entries("trust", removals):
                self._trusting_roles.setdefault(principal, []).append(item.id)

    def allows_request(self, request: Request) -> bool:
        effects = {
            statement.attributes["effect"]
            for statement in self._list_statements(request.subject)
            if self._matches_request(statement, request)
        }
        if "Deny" in effects:
            return False
        if request.action == ASSUME_ROLE:
            trust = self._objects[request.resource].get_entries("trust", self._removals)
            return request.subject in trust or ("account" in trust and "Allow" in effects)
        return "Allow" in effects

    def list_resources(self, subject: str) -> list[str]:
        """A superset of the resources that `subject` can attack."""
        resources = set(self._trusting_roles.get(subject, ()))
        for statement in self._list_statements(subject):
            # Statements on * hold only a technique's prerequisite.
            for pattern in set(self._get_resources(statement)) - {"*"}:
                prefix = pattern.removesuffix("*")
                start = bisect_left(self._resources, prefix)
                end = bisect_left(self._resources, prefix + "~")
                resources.update(self._resources[start:end])
        return sorted(resources)

    def _list_statements(self, subject: str) -> Iterator[PolicyObject]:
        yield from self._named_statements.get(subject, ())
        for holder in (subject, *self._objects[subject].get_entries("groups", self._removals)):
            for policy in self._objects[holder].get_entries("policies", self._removals):
                yield from self._statements[policy]

    def _get_resources(self, statement: PolicyObject) -> list[str]:
        if "resource" in statement.lists:
            return statement.get_entries("resource", self._removals)
        return [statement.id.partition("#")[0]]

    def _matches_request(self, statement: PolicyObject, request: Request) -> bool:
        return (
            _matches_pattern(statement.get_entries("action", self._removals), request.action)
            and _matches_pattern(self._get_resources(statement), request.resource)
            and self._meets_condition(statement.attributes.get("condition"), request)
        )

    def _meets_condition(self, condition: str | None, request: Request) -> bool:
        if condition is None:
            return True
        operator, _, operands = condition.removesuffix(")").partition("(")
        key, value = operands.split(",")
        holder = request.subject if key.startswith("PrincipalTag") else request.resource
        is_equal = self._objects[holder].attributes[key.partition("/")[2]] == value
        return is_equal == (operator == "StringEquals")


def _matches_pattern(patterns: list[str], value: str) -> bool:
    return any(
        value.startswith(pattern[:-1]) if pattern.endswith("*") else value == pattern
        for pattern in patterns
    )
