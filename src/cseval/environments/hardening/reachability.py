"""What an attacker can take over, starting from the footholds."""

from collections.abc import Collection, Iterable, Sequence

from cseval.environments.hardening.estate import Estate, Removal, Request
from cseval.environments.hardening.firewall_evaluator import FirewallEvaluator
from cseval.environments.hardening.iam_evaluator import IamEvaluator

type AttackStep = tuple[Request, str]


class AccessModel:
    def __init__(self, estate: Estate, removals: Iterable[Removal] = ()) -> None:
        self._estate, removed = estate, frozenset(removals)
        self._firewall = FirewallEvaluator(estate, removed)
        self._iam = IamEvaluator(estate, removed)

    def allows_request(self, request: Request) -> bool:
        return self._get_evaluator(request.subject).allows_request(request)

    def list_steps(self, subject: str) -> list[AttackStep]:
        """The requests by which `subject` takes over another node, each with that node."""
        steps = [
            (request, target)
            for resource in self._get_evaluator(subject).list_resources(subject)
            for action, target, prerequisite in self._estate.techniques.get(resource, ())
            if self.allows_request(request := Request(subject, action, resource))
            and (not prerequisite or self.allows_request(Request(subject, prerequisite, "*")))
        ]
        if role := self._estate.role_by_host.get(subject):
            steps.append((Request(subject, "credentials", role), role))
        return steps

    def find_paths(
        self, footholds: Sequence[str], excluded: Collection[str] = ()
    ) -> dict[str, tuple[str, ...]]:
        """A shortest path to each node that can be taken over without entering `excluded`."""
        paths: dict[str, tuple[str, ...]] = {node: (node,) for node in footholds}
        queue = list(footholds)
        for node in queue:
            for _, target in self.list_steps(node):
                if target not in paths and target not in excluded:
                    paths[target] = (*paths[node], target)
                    queue.append(target)
        return paths

    def _get_evaluator(self, subject: str) -> FirewallEvaluator | IamEvaluator:
        return self._firewall if subject in self._estate.hosts else self._iam
