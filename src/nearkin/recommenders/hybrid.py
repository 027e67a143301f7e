"""Several recommenders as one."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import reduce
from typing import Any

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, reduce_runs
from nearkin.core.errors import InputError, check_choice, check_number
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.engine import Index, TopK
from nearkin.ranking import scoring
from nearkin.ranking.queries import QueryBatch
from nearkin.ranking.scoring import Reason, Scores, Votes
from nearkin.recommenders.model import Data
from nearkin.recommenders.recommender import Recommender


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

    score_threshold = 0.0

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
        self.scores_every_item = any(model.scores_every_item for model in self.models)
        self.reads_profiles = any(model.reads_profiles for model in self.models)
        if any(model.default_seen != "exclude" for model in self.models):
            self.default_seen = "allow"

    def completed(self, data: Data) -> Data:
        for model in self.models:
            data = model.completed(data)
        return data

    def train(self, resources: Resources) -> None:
        self.parts: list[Recommender] = [model.trained_on(self.data, resources) for model in self.models]
        """The fitted models. All know the same users and items."""

    def retrain(self, old: "Hybrid", resources: Resources) -> None:
        self.parts = [part.with_data(self.data) for part in old.parts]

    def state(self) -> dict[str, Any]:
        return {"parts": [part.state() for part in self.parts]}

    def restore(self, state: Any) -> None:
        pairs = zip(self.models, state["parts"], strict=True)
        self.parts = [model.restored(self.data, theirs, self.list_rules) for model, theirs in pairs]

    @property
    def _is_built_in(self) -> bool:
        return super()._is_built_in and all(model._is_built_in for model in self.models)

    def cells_per_user(self, n: int) -> int:
        # A blend holds all the scores of a model that scores every item.
        return sum(
            part.cells_per_user(self.ratings.n_items if part.scores_every_item else n) for part in self.parts
        )

    def score_batch(self, queries: QueryBatch, resources: Resources) -> Scores:
        if self.mode == "chain":
            return _Chain(self.parts, queries, resources)
        blocks, n_voters, indexes = [], 0, []
        for part, weight in zip(self.parts, self.weights, strict=True):
            votes = part.score_batch(queries, part.limited(resources)).as_votes()
            evidence = votes.evidence
            scaled = evidence.values * evidence.per_entry(weight / _scale(votes, queries, resources))
            blocks.append((evidence.indptr, evidence.indices + n_voters, scaled))
            n_voters += evidence.n_columns
            indexes.append(votes.index)
        return Votes(
            reduce(ragged.joined, [Matrix(*block, n_voters) for block in blocks]), self._stacked(indexes)
        )

    def _stacked(self, indexes: list[Index]) -> Index:
        """Most models cast the same votes for everyone, so the stack is kept for the next call."""
        kept: tuple[list[Index], Index] | None = vars(self).get("_last_stack")
        if kept is None or kept[0] != indexes:
            rows = [
                one.postings.with_values(one.postings.values * one.row_stats.stats[one.postings.indices])
                for one in indexes
            ]
            kept = self._last_stack = indexes, scoring.votes_of(ragged.stacked(rows))
        return kept[1]

    def reasons(self, query: QueryBatch, item: int) -> list[Reason]:
        reasons = []
        for at, (part, weight) in enumerate(zip(self.parts, self.weights, strict=True)):
            resources = part.limited(Resources())
            scale = _scale(part.score_batch(query, resources), query, resources).item()
            factor = (weight if self.mode == "blend" else 1.0) / scale
            theirs = [
                one._replace(contribution=one.contribution * factor) for one in part.reasons(query, item)
            ]
            if self.mode == "blend":
                reasons += theirs
            elif sum(reason.contribution for reason in theirs) > 0:
                return [*theirs, Reason(None, float(len(self.parts) - 1 - at), "place in the chain")]
        return reasons

    def nearest_items(self, items: Array, n: int, resources: Resources) -> TopK:
        """Take each item's list from the first model that has one."""
        found = TopK.empty(np.zeros(len(items), np.int64))
        for part in self.parts:
            if len(lacking := np.flatnonzero(found.sizes == 0)):
                more = part.nearest_items(items[lacking], n, part.limited(resources))
                found = ragged.joined(found, ragged.placed(more, lacking, len(items)))
        return found


@dataclass(eq=False)
class _Chain(Scores):
    """One model's items, and then the next one's. A model is asked only about users who need more."""

    parts: list[Recommender]
    queries: QueryBatch
    resources: Resources

    def top(self, n: int, skip: Matrix, allowed: Array | None = None, threads: int | None = None) -> TopK:
        n_users, n_items = self.queries.n_users, self.queries.history.n_columns
        best = TopK.empty(np.zeros(n_users, np.int64))
        for tier, part in zip(range(len(self.parts) - 1, -1, -1), self.parts, strict=True):
            if not len(short := np.flatnonzero(best.sizes < n)):
                break
            few = self.queries.take(short)
            scores = part.score_batch(few, part.limited(self.resources))
            taken = ragged.joined(skip, scoring.matrix_of(best, n_items))
            more = scores.top(n, taken.take(short), allowed, threads)
            more = ragged.keep(more, more.scores > 0)
            scales = np.repeat(_scale(scores, few, self.resources), more.sizes)
            more = more._replace(scores=tier + more.scores / scales)
            best = ragged.head(ragged.joined(best, ragged.placed(more, short, n_users)), n)
        return best

    def as_votes(self) -> Votes:
        n_items = self.queries.history.n_columns
        everything = self.top(n_items, self.queries.skipped, None, self.resources.threads)
        return Votes.of_rows(scoring.matrix_of(everything, n_items))


def _scale(scores: Scores, queries: QueryBatch, resources: Resources) -> Array:
    """Each user's best score among the items that `seen` leaves, unfiltered; 1 if none is above 0."""
    top = scores.top(1, queries.skipped, None, resources.threads)
    sizes = reduce_runs(np.add, np.maximum(top.scores, 0), top.indptr)
    return np.where(sizes > 0, sizes, 1.0)
