"""`Recommender`: the calls that every recommender answers, around the few that each one writes."""

import copy
import inspect
import math
import os
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, arrow_array, offsets_of
from nearkin.core.errors import InputError, check_choice, check_count
from nearkin.core.ids import Id, Ids, encode
from nearkin.core.matrix import Matrix
from nearkin.core.memory import Memory, bytes_in, capped
from nearkin.core.progress import report
from nearkin.data import changes, feedback
from nearkin.data.ratings import Ratings, as_ratings
from nearkin.engine import Index, TopK
from nearkin.engine.compiling.fingerprint import is_ours
from nearkin.features.table import Features
from nearkin.ranking import scoring
from nearkin.ranking.batches import ENTRIES_PER_CELL, TABLE_ROW_BYTES, user_blocks
from nearkin.ranking.filters import Filters, ItemColumns, Options, filters_of
from nearkin.ranking.lists import lists_for, pool_size
from nearkin.ranking.popularity import Ranking, ranking_of
from nearkin.ranking.queries import QueryBatch, fitted_users, listed, one_user
from nearkin.ranking.scoring import Reason
from nearkin.recommenders import defaults, saving
from nearkin.scale.runners import runner_for
from nearkin.search.graph import Match, matches_in, matches_table, ranks_in
from nearkin.search.space import Space
from nearkin.search.streams import neighbor_blocks, write_parquet

FILL = "popular"
fitting_client: ContextVar[Any] = ContextVar("fitting_client", default=None)
"""The cluster of the `fit` under way. It is no setting, so no model keeps or saves it."""


class Recommendation(NamedTuple):
    id: Any
    score: float
    source: str
    """The recommender's name, or "popular" for an item that fills a short list."""


class Data(NamedTuple):
    """What a recommender was fitted on."""

    ratings: Ratings
    item_info: Features | None
    user_info: Features | None
    kind: feedback.Kind | None
    """The kind of feedback, where the caller named it."""


class Recommender:
    """The base of all recommenders. To add one, write `score`, and `learn` if it has work to do first.

    The constructor's arguments are the settings: keep each in an attribute of the same name.
    """

    name: ClassVar[str] = "recommender"
    _floor: float = -math.inf
    """A score must pass this to count as a recommendation."""
    _scores_every_item: bool = True
    """`_votes` holds a score for every user asked and every item, so users go in small blocks."""
    _compares_by: ClassVar[tuple[str, ...]] = ()
    """The settings that say how it compares rows of ratings."""
    _data: Data | None = None

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        saving.KINDS[saving.kind_of(cls)] = cls

    def learn(self) -> None:
        """Work out from `self.ratings` whatever `score` needs."""

    def score(self, user: Any, history: Mapping[Any, float]) -> Mapping[Any, float]:
        """{item: score} for one user, who is None if anonymous. Seen items are taken out afterwards."""
        raise NotImplementedError(f"{type(self).__name__} must define score(user, history).")

    @property
    def is_fitted(self) -> bool:
        return self._data is not None

    @property
    def data(self) -> Data:
        if self._data is None:
            raise InputError(f"This {type(self).__name__} is not fitted yet: call fit(ratings) first.")
        return self._data

    @property
    def ratings(self) -> Ratings:
        return self.data.ratings

    @property
    def item_info(self) -> Features | None:
        return self.data.item_info

    @property
    def user_info(self) -> Features | None:
        return self.data.user_info

    @cached_property
    def feedback(self) -> feedback.Feedback:
        return feedback.of(self.data.ratings, self.data.kind)

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def likeness_settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """For searches of this model's ratings: its own way to compare them, unless `given` names another."""
        is_another = "metric" in given or "normalize" in given
        own = {} if is_another else {name: getattr(self, name, None) for name in self._compares_by}
        return {name: value for name, value in own.items() if value is not None} | dict(given)

    def unfitted(self, **changed: Any) -> Self:
        """A new recommender with the same settings, but for those given."""
        return type(self)(**{**self.settings, **changed})

    def fit(
        self,
        ratings: Any,
        item_info: Any = None,
        user_info: Any = None,
        *,
        feedback: Any = None,
        memory: Memory = None,
        client: Any = None,
    ) -> Self:
        """Learn from anything that `Ratings` takes, and return this recommender.

        `item_info` and `user_info` are tables or their files. `feedback` is "stars", "counts" or
        "clicks", for when the values do not show which. `memory` and `client` are those of `neighbors`.
        """
        check_choice("feedback", feedback, (None, "stars", "counts", "clicks"))
        data = Data(as_ratings(ratings), features_from(item_info), features_from(user_info), feedback)
        fitted = self._on(data)
        with capped(memory):
            token = fitting_client.set(client)
            try:
                fitted.learn()
            finally:
                fitting_client.reset(token)
        self.__dict__ = fitted.__dict__  # all at once, so a fit that fails changes nothing
        return self

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        history: Any = None,
        unknown: str = "error",
        **options: Unpack[Options],
    ) -> list[Recommendation]:
        """The best `n` unseen items for a user, or for a `history`: a list of liked items or {item: rating}.

        `unknown="popular"` gives an unknown user the popular items. For `options`, see `Options`.
        """
        asked = one_user(self.ratings, user, history, self.feedback.like, unknown)
        best = lists_for(self, asked, check_count("n", n, 0), filters_of(options, self._columns, [user]), 1)
        sources = [self.name if evidence else FILL for evidence in best.overlaps.tolist()]
        return list(
            map(Recommendation, self.ratings.item_ids.at(best.positions), best.scores.tolist(), sources)
        )

    def recommend_all(
        self,
        n: int = 10,
        *,
        users: Any = None,
        unknown: str = "error",
        threads: int | None = None,
        memory: Memory = None,
        client: Any = None,
        **options: Unpack[Options],
    ) -> Any:
        """Lists for all users, or for `users`, as an Arrow table: user, rank, item, score, source.

        Users go in blocks that fit in `memory`. With a Dask `client`, its workers share the blocks.
        """
        import pyarrow as pa

        return pa.concat_tables(self._tables(n, users, unknown, threads, memory, client, options, keeps=True))

    def recommend_blocks(
        self,
        n: int = 10,
        *,
        users: Any = None,
        unknown: str = "error",
        threads: int | None = None,
        memory: Memory = None,
        client: Any = None,
        **options: Unpack[Options],
    ) -> Iterator[Any]:
        """`recommend_all` as a stream of tables, for results that should not all be in memory."""
        return self._tables(n, users, unknown, threads, memory, client, options, keeps=False)

    def write_recommendations(self, path: str | os.PathLike[str], n: int = 10, **options: Any) -> None:
        """Write `recommend_blocks` to a Parquet file. Nothing is at `path` until all is done."""
        write_parquet(self.recommend_blocks(n, **options), path)

    def similar_items(self, item: Id, n: int = 10) -> list[Match]:
        """The `n` items most like one item."""
        items, n = self.ratings.item_ids, check_count("n", n, 0)
        return matches_in(self._alike(np.array([items.position(item, "item")]), n), 0, items)[:n]

    def all_similar_items(self, n: int = 10) -> Any:
        """`similar_items` of every item, as an Arrow table: id, rank, neighbor, score, overlap."""
        ids, everything = self.ratings.item_ids, np.arange(self.ratings.n_items)
        return matches_table(self._alike(everything, check_count("n", n)), ids, ids, everything)

    def similar_item_blocks(self, n: int = 10, **options: Any) -> Iterator[Any]:
        """`all_similar_items` as a stream of tables. `options` are `threads`, `memory` and `client`."""
        n = check_count("n", n)
        if (likeness := self._likeness) is None:
            return iter([self.all_similar_items(n)])
        return neighbor_blocks(likeness.rows, n, likeness.metric, **options)

    def explain(self, user: Id | None, item: Id, *, history: Any = None) -> list[Reason]:
        """The parts of an item's score, largest first. They add up to it, so a score of 0 has none."""
        asked = one_user(self.ratings, user, history, self.feedback.like, "error")
        reasons = self._reasons(asked, self.ratings.item_ids.position(item, "item"))
        return sorted(
            (reason for reason in reasons if reason.contribution), key=lambda reason: -reason.contribution
        )

    def updated(self, add: Any = None, remove: Any = None) -> Self:
        """A new model, equal to a refit without the (user, item) pairs of `remove`, and with `add`."""
        return self._changed(self.data._replace(ratings=changes.updated(self.ratings, add, remove)))

    def without_user(self, user: Id) -> Self:
        """A new model with no trace of a user: no rating, no profile and no id."""
        info, in_info = self.user_info, -1 if self.user_info is None else self.user_info.ids.find(user)
        if info is not None and in_info >= 0:
            info = info.subset(np.arange(len(info)) != in_info)
        ratings = self.ratings
        if in_info < 0 or user in ratings:
            ratings = changes.without_row(ratings, ratings.user_ids.position(user, "user"))
        return self._changed(self.data._replace(ratings=ratings, user_info=info))

    def with_info(self, item_info: Any = None, user_info: Any = None) -> Self:
        """A new model with another table of items or of users."""
        tables = {"item_info": features_from(item_info), "user_info": features_from(user_info)}
        given: dict[str, Any] = {name: table for name, table in tables.items() if table is not None}
        old = (getattr(self, name) if name in given else None for name in ("user_info", "item_info"))
        # An id that only the old table brought in goes with it.
        ratings = changes.without_idle(self.ratings, *(table and table.ids for table in old))
        return self._changed(self.data._replace(ratings=ratings, **given))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained file, which `nearkin.load` opens."""
        saving.save(self, path)

    # What the built-in recommenders override. These work in positions, on many users at once.

    def _completed(self, data: Data) -> Data:
        """The data, with any users or items that this recommender knows without ratings."""
        return data

    def _votes(self, asked: QueryBatch) -> tuple[Matrix, Index]:
        """The evidence about each user, and the votes that each piece of evidence casts."""
        users, items = self.ratings.user_ids, self.ratings.item_ids
        columns, scores = [], []
        for at, user in enumerate(asked.users.tolist()):
            seen, values = asked.history.row(at)
            scored = self.score(
                users[user] if user >= 0 else None, dict(zip(items.at(seen), values.tolist(), strict=True))
            )
            places, numbers = items.positions(list(scored)), np.array(list(scored.values()), np.float64)
            usable = (places >= 0) & ~np.isnan(numbers)
            columns.append(places[usable])
            scores.append(numbers[usable])
        indptr = offsets_of(np.fromiter(map(len, columns), np.int64))
        return scoring.as_votes(Matrix(indptr, np.concatenate(columns), np.concatenate(scores), len(items)))

    def _voters(self) -> tuple[Ids | None, str]:
        """The ids of the evidence, if it has any, and what kind of thing it is."""
        return None, self.name

    def _best(
        self, asked: QueryBatch, n: int, skip: ragged.Positions, allowed: Array | None, threads: int | None
    ) -> TopK:
        return scoring.top_items(*self._votes(asked), n, skip, allowed, threads)

    def _reasons(self, asked: QueryBatch, item: int) -> list[Reason]:
        (voters, amounts), (ids, kind) = scoring.contributions(*self._votes(asked), item), self._voters()
        named = [None] * len(voters) if ids is None else ids.at(voters)
        return [Reason(id, amount, kind) for id, amount in zip(named, amounts.tolist(), strict=True)]

    def _alike(self, items: Array, n: int) -> TopK:
        """The items most like each of `items`. All scores are positive."""
        rows, metric = self._lookalike
        return Space.of(rows, metric).of_rows(items, metric, n)

    @property
    def _likeness(self) -> defaults.Weighting | None:
        """The rows and the metric behind `_alike`; None for a model that has its own way."""
        return self._lookalike if type(self)._alike is Recommender._alike else None

    def _relearn(self, old: Self) -> None:
        """`learn`, where `old` has learned from nearly the same data."""
        self.learn()

    def _stored(self) -> dict[str, Any] | None:
        """What `learn` worked out, if that is worth keeping in a model file."""
        return None

    def _restore(self, stored: Any) -> None:
        self.learn()

    # Shared by all.

    def _on(self, data: Data) -> Self:
        """A copy that has the data, and has yet to learn from it."""
        model = self.unfitted() if self.is_fitted else copy.copy(self)
        model._data = model._completed(data)
        return model

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Only what a model file holds is sent to another process; the rest is quick to derive.

        A user's own `learn` may be slow or random, so all that it left behind is sent.
        """
        if self.is_fitted and is_ours(type(self).learn):
            return _revived, (self.unfitted(), self.data, self._stored())
        return super().__reduce_ex__(protocol)

    def _changed(self, data: Data) -> Self:
        model = self._on(data)
        model._relearn(self)
        return model

    def _strengths(self, ratings: Matrix) -> Matrix:
        return ratings.with_values(self.feedback.strengths(ratings.values))

    @cached_property
    def _columns(self) -> ItemColumns:
        return ItemColumns(self.ratings.item_ids, self.item_info)

    @cached_property
    def _popularity(self) -> Ranking:
        matrix = self.ratings.matrix
        return ranking_of(matrix.column_sums(self.feedback.liked(matrix.values)))

    @cached_property
    def _lookalike(self) -> defaults.Weighting:
        return defaults.for_similar_items(self.ratings, self.feedback)

    def _users(self, users: Any, unknown: str) -> tuple[Ids, Array, Array]:
        """The distinct ids; each asked user's place among them; and their position in the model."""
        check_choice("unknown", unknown, ("error", FILL))
        known = self.ratings.user_ids
        if users is None:
            return known, np.arange(len(known)), np.arange(len(known))
        ids, order = (
            (users, np.arange(len(users))) if isinstance(users, Ids) else encode(listed(users, "users"))
        )
        positions = known.positions(ids)[order]
        if (positions >= 0).all():
            return known, positions, positions
        if unknown == "error":
            known.position(ids[order[positions.argmin()]], "user")
        return ids, order, positions

    def _tables(
        self,
        n: int,
        users: Any,
        unknown: str,
        threads: int | None,
        memory: Memory,
        client: Any,
        options: Options,
        keeps: bool,
    ) -> Iterator[Any]:
        n, ratings, cap = check_count("n", n, 0), self.ratings, bytes_in(memory)
        ids, order, positions = self._users(users, unknown)
        filters = filters_of(options, self._columns, ids.values[order])
        offered = ratings.n_items if filters.allowed is None else int(filters.allowed.sum())
        held = keeps * len(order) * min(n, offered) * TABLE_ROW_BYTES
        cells = np.append(ratings.matrix.sizes, 0)[positions] // ENTRIES_PER_CELL
        cells += self._cells_each(min(pool_size(n, filters), offered))
        with runner_for(client) as runner:
            blocks = user_blocks(cells, held, cap, runner)
            if len(blocks) == 1 and client is None:
                found = iter([_lists(positions, n, filters, threads, self)])
            else:
                model, threads = runner.hold(self), threads if client is None else threads or 1
                found = runner.results(
                    runner.run(partial(_lists, positions[block], n, filters.take(block), threads), model)
                    for block in blocks
                )
            for done, (block, best) in enumerate(zip(blocks, found, strict=True)):
                if len(blocks) > 1:
                    report("Recommending", (done + 1) / len(blocks))
                yield self._table(best, ids, order[block])

    def _cells_each(self, n: int) -> int:
        """How many scores one user's list of `n` needs at once."""
        return self.ratings.n_items if self._scores_every_item else n

    def _table(self, best: TopK, ids: Ids, users: Array) -> Any:
        import pyarrow as pa

        sources, codes = encode([self.name, FILL])
        columns = [
            ids.to_arrow(np.repeat(users, best.sizes)),
            arrow_array(ranks_in(best.sizes)),
            self.ratings.item_ids.to_arrow(best.positions),
            arrow_array(best.scores),
            sources.to_arrow(np.where(best.overlaps > 0, codes[0], codes[1])),
        ]
        return pa.Table.from_arrays(columns, ["user", "rank", "item", "score", "source"])


def _lists(users: Array, n: int, filters: Filters, threads: int | None, model: Recommender) -> TopK:
    return lists_for(model, fitted_users(model.ratings, users), n, filters, threads)


def _revived(model: Recommender, data: Data, stored: Any) -> Recommender:
    fitted = model._on(data)
    fitted._restore(stored)
    return fitted


def features_from(table: Any) -> Features | None:
    if isinstance(table, str | os.PathLike):
        from nearkin.data.files import read_features

        return read_features(table)
    return table if table is None or isinstance(table, Features) else Features(table)
