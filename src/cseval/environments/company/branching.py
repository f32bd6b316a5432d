"""A simulation in which the shape of the chains says nothing about who made a move."""

from collections import defaultdict
from collections.abc import Sequence
from typing import override

from cseval.environments.company.model import Company, Context, Platform
from cseval.environments.company.simulation import Node, Plan, Simulation


class BranchingSimulation(Simulation):
    """A fair coin decides which of a move's two participants continues the plan.

    A session therefore continues any number of times, and a plan's nodes have different actors.
    Both participants are equally far from their entries, so each plan keeps its length.
    """

    def __init__(self, company: Company, plans: Sequence[Plan]) -> None:
        super().__init__(company, plans)
        # By platform and number of steps.
        self._nodes: dict[tuple[Platform, int], list[Node]] = defaultdict(list)

    @override
    def _choose_participants(self, parent: Node, time: int) -> tuple[Node, Context]:
        rng, context = self._company.rng, parent.context
        nodes = self._nodes[context.platform, len(parent.steps)]
        peers = self._select_peers(nodes[-32:], context, time)
        nodes.append(parent)
        if not peers:
            return parent, self._create_competitor(context, time)
        source, competitor = rng.sample((parent, rng.choice(peers)), 2)
        return source, competitor.context
