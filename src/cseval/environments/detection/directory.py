"""Nested groups of accounts or hosts, and the log of operations that alter them.

Most operations depend on the state that earlier ones left, so the log must be replayed in order.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

# The members of each group. The effective ones are accounts or hosts, at any depth.
type Memberships = dict[str, frozenset[str]]

# In the order in which the scales add them. Each is a key of text.OPERATION_TEXT.
_KINDS = ("add", "remove", "exchange", "clone", "exclude", "copy", "move", "move", "revert")
_DIRECT_MEMBER_COUNTS = range(2, 8)
_MAX_EFFECTIVE_MEMBERS = 12


class Operation(NamedTuple):
    kind: str
    values: dict[str, str]
    # Pairs of group and direct member.
    added: list[tuple[str, str]]
    removed: list[tuple[str, str]]


def _resolve_members(names: frozenset[str], effective: Memberships) -> frozenset[str]:
    """The accounts or hosts in `names`, with the `effective` members in place of each group."""
    if not (groups := effective.keys() & names):
        return names
    return (names - groups).union(*[effective[group] for group in groups])


class Directory:
    def __init__(
        self, rng: Random, scale: int, prefix: str, groups: Sequence[str], members: Sequence[str]
    ) -> None:
        """`prefix` starts the id of each operation. A group may contain those that precede it."""
        self._rng, self._prefix, self.groups, self._members = rng, prefix, groups, members
        self.initial, self._initial_effective = self._create_memberships()
        self._current, self._effective = self.initial, self._initial_effective
        self.operations: dict[str, Operation] = {}
        # By group: the effective members that have left it, in the order in which they last did.
        self._departures = {group: dict[str, None]() for group in groups}
        kinds = _KINDS[:4] if scale <= 3 else _KINDS
        while len(self.operations) < 2**scale * min(2 * (scale - 2), 8):
            self._try_operation(rng.choice(kinds))

    def list_visible_members(self, group: str) -> list[str]:
        return sorted(self._initial_effective[group])

    def list_hidden_members(self, group: str) -> list[str]:
        return sorted(self._effective[group])

    def list_former_members(self, group: str) -> list[str]:
        """Those that left most recently come first."""
        members = self._effective[group]
        return [name for name in reversed(self._departures[group]) if name not in members]

    def _create_memberships(self) -> tuple[Memberships, Memberships]:
        """The direct and the effective members.

        No two groups have the same effective members, so a routine's runs identify its group.
        """
        rng, direct, effective = self._rng, dict[str, frozenset[str]](), dict[str, frozenset[str]]()
        for index, group in enumerate(self.groups):
            while group not in effective:
                nested = rng.sample(self.groups[:index], min(index, rng.randrange(2)))
                direct[group] = frozenset(rng.sample(self._members, 3) + nested)
                members = _resolve_members(direct[group], effective)
                if len(members) <= _MAX_EFFECTIVE_MEMBERS and members not in effective.values():
                    effective[group] = members
        return direct, effective

    def _try_operation(self, kind: str) -> None:
        """Append one operation, unless it changes nothing or leaves a group too small or large."""
        current = self._current
        values, changes = self._plan_operation(kind)
        if all(names == current[group] for group, names in changes.items()) or any(
            len(names) not in _DIRECT_MEMBER_COUNTS for names in changes.values()
        ):
            return
        memberships, effective = current | changes, self._effective.copy()
        affected = set(changes)
        # In order, since a group contains only those that precede it.
        for group, names in memberships.items():
            if group in affected or not affected.isdisjoint(names):
                affected.add(group)
                effective[group] = _resolve_members(names, effective)
                if not 2 <= len(effective[group]) <= _MAX_EFFECTIVE_MEMBERS:
                    return
        added, removed = (
            sorted([(group, name) for group in changes for name in new[group] - old[group]])
            for new, old in ((changes, current), (current, changes))
        )
        name = f"{self._prefix}{len(self.operations) + 1}"
        self.operations[name] = Operation(kind, values, added, removed)
        for group in affected:
            departures = self._departures[group]
            for member in sorted(self._effective[group] - effective[group]):
                departures[member] = departures.pop(member, None)
        self._current, self._effective = memberships, effective

    def _plan_operation(self, kind: str) -> tuple[dict[str, str], Memberships]:
        """Random operands, and the new direct members of the groups that the operation affects."""
        rng, current = self._rng, self._current
        group, other, destination = rng.sample(self.groups, 3)
        member, peer = rng.sample(self._members, 2)
        names, others = current[group], self._effective[other]
        match kind:
            case "add":
                if (index := self.groups.index(group)) and rng.random() < 0.25:
                    member = rng.choice(self.groups[:index])
                changes = {group: names | {member}}
            case "remove":
                member = rng.choice(sorted(names))
                changes = {group: names - {member}}
            case "exchange":
                pair = {member, peer}
                changes = {key: old ^ pair for key, old in current.items() if len(old & pair) == 1}
            case "clone":
                changes = {key: old | {member} for key, old in current.items() if peer in old}
            case "exclude":
                changes = {group: names - others}
            case "copy":
                changes = {group: names | others}
            case "move":
                moved = names & others
                changes = {group: names - moved, destination: current[destination] | moved}
            case _:
                return self._plan_revert()
        values = {"group": group, "other": other, "destination": destination}
        return values | {"member": member, "peer": peer}, changes

    def _plan_revert(self) -> tuple[dict[str, str], Memberships]:
        count = len(self.operations)
        if not count:
            return {}, {}
        name = f"{self._prefix}{self._rng.randint(max(1, count - 30), count)}"
        operation, changes = self.operations[name], dict[str, frozenset[str]]()
        for group, member in operation.added:
            changes[group] = changes.get(group, self._current[group]) - {member}
        for group, member in operation.removed:
            changes[group] = changes.get(group, self._current[group]) | {member}
        return {"parent": name}, changes
