"""Several recommenders as one."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, reduce_runs
from nearkin.core.errors import InputError, check_choice, check_number
from nearkin.core.matrix import Matrix
from nearkin.engine import Index, TopK
from nearkin.engine.parts import Sparse
from nearkin.ranking import scoring
from nearkin.ranking.queries import QueryBatch
from nearkin.ranking.scoring import Reason
from nearkin.recommenders.recommender import Data, Recommender


@dataclass(eq=False)
class Hybrid(Recommender):
    """`models` is a list of recommenders, or a mapping of them to `weights`.

    Each one's scores are divided by its best score for that user, so that all are on one scale.
    `mode="blend"` adds them up by weight. `mode="chain"` lists the first one's items, then the next one's.
    """

    name = "hybrid"

    models: Any
    weights: Any = None
    _: KW_ONLY
    mode: str = "blend"

    _floor = 0.0

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, ("blend", "chain"))
        if isinstance(self.models, Mapping):
            if self.weights is not None:
                raise InputError("Give the weights in the mapping or as weights, not both.")
            self.models, self.weights = list(self.models), list(self.models.values())
        if (
            not isinstance(self.models, list | tuple)
            or not self.models
            or not all(isinstance(model, Recommender) for model in self.models)
        ):
            raise InputError("A Hybrid takes a list of recommenders, such as [ItemKNN(), ContentKNN()].")
        self.models = [model.unfitted() for model in self.models]
        weights = [1] * len(self.models) if self.weights is None else np.ravel(self.weights).tolist()
        self.weights = [check_number("A weight", weight, 0) for weight in weights]
        if not any(self.weights):
            raise InputError("At least one weight must be above 0.")
        if len(self.weights) != len(self.models):
            raise InputError(f"{len(self.models)} models need as many weights, not {len(self.weights)}.")
        if self.mode == "chain" and len(set(self.weights)) > 1:
            raise InputError("A chain goes by the order of its models, and takes no weights.")
        self._scores_every_item = any(model._scores_every_item for model in self.models)

    @cached_property
    def parts(self) -> list[Recommender]:
        """The fitted models. All know the same users and items."""
        return [model._on(self.data) for model in self.models]

    def _completed(self, data: Data) -> Data:
        for model in self.models:
            data = model._completed(data)
        return data

    def learn(self) -> None:
        for part in self.parts:
            part.learn()

    def _relearn(self, old: "Hybrid") -> None:
        for part, old_part in zip(self.parts, old.parts, strict=True):
            part._relearn(old_part)

    def _stored(self) -> dict[str, Any]:
        return {"parts": [part._stored() for part in self.parts]}

    def _restore(self, stored: Any) -> None:
        for part, theirs in zip(self.parts, stored["parts"], strict=True):
            part._restore(theirs)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Each part travels in its own way."""
        return object.__reduce_ex__(self, protocol)

    def _cells_each(self, n: int) -> int:
        return sum(part._cells_each(n) for part in self.parts)

    def _votes(self, asked: QueryBatch) -> tuple[Matrix, Index]:
        if self.mode == "chain":
            everything = self._best(asked, self.ratings.n_items, asked.seen, None, None)
            return scoring.as_votes(scoring.matrix_of(everything, self.ratings.n_items))
        joined, n_voters, all_votes = (
            Sparse(np.zeros(asked.n_users + 1, np.int64), np.empty(0, np.int32), np.empty(0)),
            0,
            [],
        )
        for part, weight in zip(self.parts, self.weights, strict=True):
            evidence, votes = part._votes(asked)
            scaled = evidence.values * evidence.per_entry(weight / _scale(evidence, votes, asked))
            joined = ragged.joined(joined, Sparse(evidence.indptr, evidence.indices + n_voters, scaled))
            n_voters += evidence.n_columns
            all_votes.append(votes)
        return Matrix(*joined, n_voters), self._stacked(all_votes)

    def _stacked(self, all_votes: list[Index]) -> Index:
        """Most models cast the same votes for everyone, so the stack is kept for the next call."""
        kept: tuple[list[Index], Index] | None = vars(self).get("_last_stack")
        if kept is None or kept[0] != all_votes:
            rows = ragged.stacked(
                [Sparse(v.postings.indptr, v.postings.indices, v.postings.values) for v in all_votes]
            )
            kept = self._last_stack = all_votes, scoring.votes_of(Matrix(*rows, self.ratings.n_items))
        return kept[1]

    def _best(
        self, asked: QueryBatch, n: int, skip: ragged.Positions, allowed: Array | None, threads: int | None
    ) -> TopK:
        if self.mode == "blend":
            return super()._best(asked, n, skip, allowed, threads)
        best = TopK.empty(np.zeros(asked.n_users, np.int64))
        for tier, part in zip(range(len(self.parts) - 1, -1, -1), self.parts, strict=True):
            if not len(short := np.flatnonzero(best.sizes < n)):
                break
            (evidence, votes), taken = part._votes(few := asked.take(short)), ragged.Positions(*best[:2])
            more = scoring.top_items(
                evidence, votes, n, ragged.take(ragged.joined(skip, taken), short), allowed, threads
            )
            more = ragged.keep(more, more.scores > 0)
            more = more._replace(
                scores=tier + more.scores / np.repeat(_scale(evidence, votes, few), more.sizes)
            )
            best = ragged.head(ragged.joined(best, ragged.placed(more, short, asked.n_users)), n)
        return best

    def _reasons(self, asked: QueryBatch, item: int) -> list[Reason]:
        reasons = []
        for at, (part, weight) in enumerate(zip(self.parts, self.weights, strict=True)):
            factor = (weight if self.mode == "blend" else 1.0) / float(_scale(*part._votes(asked), asked)[0])
            theirs = [
                reason._replace(contribution=reason.contribution * factor)
                for reason in part._reasons(asked, item)
            ]
            if self.mode == "blend":
                reasons += theirs
            elif sum(reason.contribution for reason in theirs) > 0:
                return [*theirs, Reason(None, float(len(self.parts) - 1 - at), "place in the chain")]
        return reasons

    def _alike(self, items: Array, n: int) -> TopK:
        """From the first model that knows of any."""
        alike = TopK.empty(np.zeros(len(items), np.int64))
        for part in self.parts:
            if len(lacking := np.flatnonzero(alike.sizes == 0)):
                alike = ragged.joined(
                    alike, ragged.placed(part._alike(items[lacking], n), lacking, len(items))
                )
        return alike


def _scale(evidence: Matrix, votes: Index, asked: QueryBatch) -> Array:
    """Each user's best score for an unseen item, whatever the filters; 1 if none is above 0."""
    top = scoring.top_items(evidence, votes, 1, asked.seen, None, None)
    sizes = reduce_runs(np.add, np.maximum(top.scores, 0), top.indptr)
    return np.where(sizes > 0, sizes, 1.0)
