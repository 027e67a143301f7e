"""`VoterGroups`: votes from voters of several kinds, such as similar users and a user's own items."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.ranking.scores.votes import Reason, Votes, votes_of

RowArrays: TypeAlias = tuple[Array, Array, Array]
"""The offsets, columns and values of sparse rows, for a kernel that writes evidence."""


class VoterGroup(NamedTuple):
    """Voters of one kind."""

    kind: str
    """What a `Reason` calls them."""
    ids: Ids | None
    votes: Matrix
    """Voters by items."""


def self_votes(item_ids: Ids, weights: Array) -> VoterGroup:
    """A group in which each item votes for itself alone, with its weight."""
    count = len(item_ids)
    return VoterGroup("repeat", item_ids, Matrix(np.arange(count + 1), np.arange(count), weights, count))


def side_by_side(left: Matrix, right: Matrix) -> Matrix:
    """Join the evidence for two groups of voters."""
    width = left.n_columns + right.n_columns
    shifted = Matrix(right.indptr, right.indices + left.n_columns, right.values, width)
    return ragged.joined(Matrix(left.indptr, left.indices, left.values, width), shifted)


class VoterGroups:
    """Groups of voters in one index, numbered one group after another. `factors` scale each item's total."""

    def __init__(self, groups: list[VoterGroup], factors: Array | None = None) -> None:
        self.index = votes_of(ragged.stacked([group.votes for group in groups]), factors)
        self._names = [(group.kind, group.ids, group.votes.n_rows) for group in groups]

    def votes(self, evidence: Matrix) -> Votes:
        """Score a batch of users, from each one's weight for every voter."""
        return _GroupedVotes(evidence, self.index, groups=self)

    def name_of(self, voter: int) -> tuple[Any, str]:
        """The id and the kind of a voter."""
        for kind, ids, count in self._names:
            if voter < count:
                return None if ids is None else ids[voter], kind
            voter -= count
        raise IndexError(voter)


@dataclass(eq=False, kw_only=True)
class _GroupedVotes(Votes):
    groups: VoterGroups

    def reasons(self, item: int, name: str) -> list[Reason]:
        totals: dict[int, float] = defaultdict(float)
        for reason in Votes(self.evidence, self.index, Ids.counting(self.evidence.n_columns)).reasons(
            item, name
        ):
            totals[reason.id] += reason.contribution
        names = map(self.groups.name_of, totals)
        return [Reason(id, total, kind) for (id, kind), total in zip(names, totals.values(), strict=True)]
