"""`Recommender`: the calls that every recommender answers. Each hands its work to `nearkin.ranking`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, get_args

import numpy as np

from nearkin import metrics
from nearkin.core.arrays import Array
from nearkin.core.display import html_table
from nearkin.core.errors import InputError, Option, check_choice, check_count
from nearkin.core.ids import Id, encode
from nearkin.core.memory import Memory
from nearkin.core.resources import Resources
from nearkin.data import changes
from nearkin.data.feedback import Kind
from nearkin.data.normalize import normalizer_of
from nearkin.data.ratings import Ratings, RatingsLike
from nearkin.data.results import Results, with_titles
from nearkin.engine import TopK
from nearkin.ranking.batches import Users, best_users, list_tables
from nearkin.ranking.filtering.filters import Filters, Items, ItemsByUser, Where, filters_of
from nearkin.ranking.filtering.item_columns import ItemColumns
from nearkin.ranking.lists import lists_for
from nearkin.ranking.queries.batch import Seen, Unknown, fitted_users
from nearkin.ranking.queries.histories import History
from nearkin.ranking.queries.id_lists import listed, mask_of
from nearkin.ranking.queries.one_user import one_user, seen_for
from nearkin.ranking.results import Recommendation, recommendations_in
from nearkin.ranking.scores.votes import Reason
from nearkin.ranking.similar import Nearest, nearest_allowed, similar_tables
from nearkin.recommenders import saving
from nearkin.recommenders.defaults import Weighting, without_quantities
from nearkin.recommenders.model import Data, Model
from nearkin.search.graph import Match, matches_in
from nearkin.search.space import Space

if TYPE_CHECKING:
    import pyarrow as pa
    from distributed import Client

    from nearkin.features.table import Features, FeaturesLike

Path: TypeAlias = str | os.PathLike[str]
MetricLike: TypeAlias = "str | metrics.Metric | Callable[..., Any] | None"
Normalize: TypeAlias = (
    "str | Callable[[Ratings], Ratings] | Sequence[str | Callable[[Ratings], Ratings]] | None"
)
Profile: TypeAlias = Mapping[str, object]


class Recommender(Model):
    """The base of all recommenders. To add one, write `score`, and `learn` if it has work to do first.

    Filters, fill-in, batches, updates, evaluation and saving then work as for the built-in ones.
    `nearkin.recommenders.Model` describes all that a model can write.

    Examples
    --------
    >>> class ShortTitles(nk.Recommender):
    ...     def score(self, user, history):
    ...         return {item: 1 / len(item) for item in self.ratings.item_ids}
    >>> ShortTitles().fit(nk.datasets.critics()).recommend("Toby")[0].id
    'Just My Luck'
    """

    def fit(
        self,
        ratings: RatingsLike,
        item_info: "FeaturesLike | None" = None,
        user_info: "FeaturesLike | None" = None,
        *,
        feedback: Kind | None = None,
        memory: Memory = None,
        client: "Client | None" = None,
    ) -> Self:
        """Learn from ratings, clicks or orders.

        Parameters
        ----------
        ratings
            `Ratings`, or anything that `Ratings` takes.
        item_info, user_info : optional
            A table with a row for each item or user: `Features`, anything that it takes, or a file.
        feedback : {"stars", "counts", "clicks"}, optional
            What the values are, for when they do not show it.
        memory : str or int, optional
            A budget such as "2GB". Larger searches are done in tiles.
        client : distributed.Client, optional
            A Dask cluster on which to search for neighbors.

        Returns
        -------
        Recommender
            This recommender.

        Examples
        --------
        >>> nk.ItemKNN(k=50).fit(nk.datasets.critics()).is_fitted
        True
        """
        check_choice("feedback", feedback, (None, *get_args(Kind)))
        resources = Resources.of(None, memory, client)
        if not isinstance(ratings, Ratings) or feedback not in (None, ratings.feedback.kind):
            ratings = Ratings(ratings, feedback=feedback)
        data = Data(ratings, features_from(item_info), features_from(user_info), feedback)
        self.__dict__ = self.trained_on(data, resources).__dict__  # at once, so a failure changes nothing
        return self

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        history: History | None = None,
        recent: History | None = None,
        profile: Profile | None = None,
        seen: Seen | None = None,
        exclude: ItemsByUser | None = None,
        only: ItemsByUser | None = None,
        where: Where | None = None,
        cap: Mapping[str, int] | None = None,
        diversity: float = 0.0,
        fill: bool = True,
        unknown: Unknown = "error",
    ) -> Results[Recommendation]:
        """List the best items for one user. All filters apply before the list is cut to `n`.

        Parameters
        ----------
        user : id, optional
            A user of the fitted data. Leave it out for a visitor.
        n : int, default 10
            The length of the list.
        history : list or dict, optional
            Takes the place of the stored history. A list holds liked items, (item, value) pairs or
            (item, value, time) rows, oldest first. A set or {item: value} has no order.
        recent : list or dict, optional
            Events that follow the history, oldest first, such as the clicks of this visit.
        profile : dict, optional
            {column: value} of a user whom `user_info` lacks, for a model that compares profiles.
        seen : {"exclude", "allow", "only"}, optional
            What to do with the user's own items. `BuyAgain` allows them, and the others exclude them.
        exclude : ids, optional
            Items to leave out. Unknown ids are ignored.
        only : ids, optional
            The only items allowed.
        where : dict, optional
            Conditions on columns of `item_info`. Each is a value, a list of values, a function of the
            cell, or a range such as "<5", "2..5" or {">=": 2, "<": 5}.
        cap : dict, optional
            {column: count}: at most so many items that share a value of that column of `item_info`.
        diversity : float, default 0
            From 0 to 1: how much an item loses for being like one already listed.
        fill : bool, default True
            Whether popular items top up a short list.
        unknown : {"error", "popular"}, default "error"
            What an unknown user gets.

        Returns
        -------
        list of Recommendation
            Best first, each with `id`, `score` and `source`. The list also has `titles`, `to_pandas`,
            `to_polars` and `to_arrow`.

        Examples
        --------
        >>> model = nk.ItemKNN().fit(nk.datasets.critics())
        >>> [film.id for film in model.recommend("Toby", n=1)]
        ['The Night Listener']
        >>> len(model.recommend(history=["Superman Returns"], exclude=["Just My Luck"]))
        4
        """
        query = one_user(self, user, history, recent, profile, seen, unknown)
        if type(n) is not int or n < 0:
            n = check_count("n", n, 0)
        filters = self.filters([user], exclude, only, where, cap, diversity, fill)
        best = lists_for(self, query, n, filters, self._resources)
        return recommendations_in(best, self.ratings.item_ids, self.name, self.item_titles)

    def rank(
        self,
        user: Id | None,
        candidates: Items,
        *,
        history: History | None = None,
        recent: History | None = None,
        profile: Profile | None = None,
        unknown: Unknown = "error",
    ) -> Results[Recommendation]:
        """Put some items, such as search results, in order for one user.

        Parameters
        ----------
        user : id or None
            A user of the fitted data, or None for a visitor.
        candidates : ids
            The items to rank.
        history, recent, profile, unknown : optional
            As in `recommend`.

        Returns
        -------
        list of Recommendation
            Every candidate once, best first, also the user's own and unavailable ones. Those that the model
            has never met come last, in the order given, with the source "unknown".

        Examples
        --------
        >>> model = nk.ItemKNN().fit(nk.datasets.critics())
        >>> [film.id for film in model.rank("Toby", ["Dune", "Just My Luck", "The Night Listener"])]
        ['The Night Listener', 'Just My Luck', 'Dune']
        """
        query, items = one_user(self, user, history, recent, profile, "allow", unknown), self.ratings.item_ids
        distinct, places = encode(listed(candidates, "candidates"))
        positions = items.positions(distinct)
        allowed = np.zeros(len(items), bool)
        allowed[positions[positions >= 0]] = True
        best = lists_for(self, query, int((positions >= 0).sum()), Filters(allowed), self._resources)
        ranked = recommendations_in(best, items, self.name, self.item_titles)
        never_met = dict.fromkeys(distinct.at(places[positions[places] < 0]))
        ranked.extend(Recommendation(id, 0.0, "unknown") for id in never_met)
        return ranked

    def audience(
        self,
        item: Id,
        n: int = 100,
        *,
        seen: Seen | None = None,
        exclude: Items | None = None,
        only: Items | None = None,
        threads: int | None = None,
    ) -> Results[Recommendation]:
        """List the users to tell about an item: those for whom it has the highest score.

        Parameters
        ----------
        item : id
            An item that the model knows.
        n : int, default 100
            The most users to list. Users for whom the model has no evidence are never listed.
        seen : {"exclude", "allow", "only"}, optional
            What to do with users who have the item already. The default is that of `recommend`.
        exclude, only : ids, optional
            Users to leave out, and the only users allowed.
        threads : int, optional
            By default, every core.

        Returns
        -------
        list of Recommendation
            Best first. Each `id` is a user.

        Examples
        --------
        >>> model = nk.ItemKNN().fit(nk.datasets.critics())
        >>> [user.id for user in model.audience("The Night Listener")]
        ['Toby']
        """
        ratings, seen = self.ratings, seen_for(self, seen)
        users, position = ratings.user_ids, ratings.item_ids.position(item, "item")
        is_wanted = np.ones(len(users), bool) if only is None else mask_of(users, only, "only")
        if exclude is not None:
            is_wanted &= ~mask_of(users, exclude, "exclude")
        if seen != "allow":
            is_wanted &= (ratings.matrix.row_sums(ratings.matrix.indices == position) > 0) == (seen == "only")
        queries, resources = fitted_users(ratings, np.flatnonzero(is_wanted), seen), Resources.of(threads)
        best = best_users(self, queries, position, check_count("n", n, 0), self.limited(resources))
        return recommendations_in(best, users, self.name, self.user_info)

    def explain(
        self,
        user: Id | None,
        item: Id,
        *,
        history: History | None = None,
        recent: History | None = None,
        profile: Profile | None = None,
        seen: Seen | None = None,
    ) -> Results[Reason]:
        """Split an item's score for one user into its parts.

        Parameters
        ----------
        user : id or None
            A user of the fitted data, or None for a visitor.
        item : id
            The item whose score to explain.
        history, recent, profile, seen : optional
            As in `recommend`.

        Returns
        -------
        list of Reason
            Largest first. They add up to the score, so a score of 0 has none.

        Examples
        --------
        >>> model = nk.ItemKNN().fit(nk.datasets.critics())
        >>> model.explain("Toby", "The Night Listener")[0].id
        'Snakes on a Plane'
        """
        query = one_user(self, user, history, recent, profile, seen, "error")
        reasons = self.reasons(query, self.ratings.item_ids.position(item, "item"))
        reasons = sorted((one for one in reasons if one.contribution), key=lambda one: -one.contribution)
        kinds = {one.kind for one in reasons if one.id is not None}  # users and items may share ids
        titles = self.item_titles if kinds == {"item"} else self.user_info if kinds == {"user"} else None
        return Results(reasons, Reason, titles)

    def recommend_all(
        self,
        n: int = 10,
        *,
        users: Items | None = None,
        seen: Seen | None = None,
        exclude: ItemsByUser | None = None,
        only: ItemsByUser | None = None,
        where: Where | None = None,
        cap: Mapping[str, int] | None = None,
        diversity: float = 0.0,
        fill: bool = True,
        unknown: Unknown = "error",
        titles: bool = False,
        threads: int | None = None,
        memory: Memory = None,
        client: "Client | None" = None,
    ) -> "pa.Table":
        """List the best items for every user, as one table.

        Parameters
        ----------
        n : int, default 10
            The length of each list.
        users : ids, optional
            The users to list for, in this order. By default, all.
        exclude, only : ids or dict, optional
            As in `recommend`, or {user: items}. A user whom `only` lacks gets an empty list.
        seen, where, cap, diversity, fill, unknown : optional
            As in `recommend`.
        titles : bool, default False
            Add a column with each item's title, from `item_info` or from the ratings' file.
        threads : int, optional
            By default, every core.
        memory : str or int, optional
            A budget such as "2GB". Users go in blocks that fit in it.
        client : distributed.Client, optional
            A Dask cluster whose workers share the blocks.

        Returns
        -------
        pyarrow.Table
            The columns user, rank (from 1), item, score and source.

        Examples
        --------
        >>> model = nk.ItemKNN().fit(nk.datasets.critics())
        >>> model.recommend_all(n=1, users=["Toby"])["item"].to_pylist()
        ['The Night Listener']
        """
        import pyarrow as pa

        options, resources = (
            (exclude, only, where, cap, diversity, fill),
            Resources.of(threads, memory, client),
        )
        return pa.concat_tables(
            self._tables(n, users, unknown, seen, options, titles, resources, keeps_all=True)
        )

    def recommend_blocks(
        self,
        n: int = 10,
        *,
        users: Items | None = None,
        seen: Seen | None = None,
        exclude: ItemsByUser | None = None,
        only: ItemsByUser | None = None,
        where: Where | None = None,
        cap: Mapping[str, int] | None = None,
        diversity: float = 0.0,
        fill: bool = True,
        unknown: Unknown = "error",
        titles: bool = False,
        threads: int | None = None,
        memory: Memory = None,
        client: "Client | None" = None,
    ) -> Iterator["pa.Table"]:
        """Stream `recommend_all`, for results that should not all be in memory.

        Parameters
        ----------
        n, users, seen, exclude, only, where, cap, diversity, fill, unknown, titles, threads, memory, client
            As in `recommend_all`.

        Returns
        -------
        iterator of pyarrow.Table
            A table for each block of users.
        """
        options, resources = (
            (exclude, only, where, cap, diversity, fill),
            Resources.of(threads, memory, client),
        )
        return self._tables(n, users, unknown, seen, options, titles, resources, keeps_all=False)

    def write_recommendations(
        self,
        path: Path,
        n: int = 10,
        *,
        users: Items | None = None,
        seen: Seen | None = None,
        exclude: ItemsByUser | None = None,
        only: ItemsByUser | None = None,
        where: Where | None = None,
        cap: Mapping[str, int] | None = None,
        diversity: float = 0.0,
        fill: bool = True,
        unknown: Unknown = "error",
        titles: bool = False,
        threads: int | None = None,
        memory: Memory = None,
        client: "Client | None" = None,
    ) -> None:
        """Write `recommend_all` to a Parquet file, block by block.

        Parameters
        ----------
        path : str or path
            The file. Nothing is there until all is done.
        n, users, seen, exclude, only, where, cap, diversity, fill, unknown, titles, threads, memory, client
            As in `recommend_all`.
        """
        from nearkin.search.streams import write_parquet

        options, resources = (
            (exclude, only, where, cap, diversity, fill),
            Resources.of(threads, memory, client),
        )
        write_parquet(
            self._tables(n, users, unknown, seen, options, titles, resources, keeps_all=False), path
        )

    def similar_items(
        self,
        item: Id,
        n: int = 10,
        *,
        exclude: Items | None = None,
        only: Items | None = None,
        where: Where | None = None,
        metric: MetricLike = None,
        normalize: Normalize = None,
        min_overlap: int | None = None,
        shrink: float | None = None,
        min_score: float | None = None,
    ) -> Results[Match]:
        """List the items most like one item, by the model's own similarity unless you name another.

        Parameters
        ----------
        item : id
            An item that the model knows.
        n : int, default 10
            The most items to list.
        exclude, only, where : optional
            As in `recommend`.
        metric, normalize, min_overlap, shrink, min_score : optional
            With any of these, the items' ratings are compared as `comparison` says.

        Returns
        -------
        list of Match
            Best first, each with `id`, `score` and `overlap`.

        Examples
        --------
        >>> model = nk.ItemKNN().fit(nk.datasets.critics())
        >>> model.similar_items("Superman Returns", n=1, metric="pearson")[0].id
        'You, Me and Dupree'
        """
        items, n = self.ratings.item_ids, check_count("n", n, 0)
        position = np.array([items.position(item, "item")])
        if isinstance(exclude, Mapping):
            raise InputError("Similar items are the same for every user, so exclude takes a list of items.")
        allowed = self.filters((), exclude, list(only) if isinstance(only, Mapping) else only, where).allowed
        nearest = self._nearest((metric, normalize, min_overlap, shrink, min_score))
        best = (
            nearest_allowed(position, n, allowed, self._resources, nearest) if n else TopK.empty(position * 0)
        )
        return Results(matches_in(best, 0, items), Match, self.item_titles)

    def all_similar_items(self, n: int = 10) -> "pa.Table":
        """List the `similar_items` of every item, as one table.

        Parameters
        ----------
        n : int, default 10
            The most items to list for each.

        Returns
        -------
        pyarrow.Table
            The columns id, rank (from 1), neighbor, score and overlap.
        """
        import pyarrow as pa

        return pa.concat_tables(self.similar_item_blocks(n))

    def similar_item_blocks(
        self,
        n: int = 10,
        *,
        metric: MetricLike = None,
        normalize: Normalize = None,
        min_overlap: int | None = None,
        shrink: float | None = None,
        min_score: float | None = None,
        threads: int | None = None,
        memory: Memory = None,
        client: "Client | None" = None,
    ) -> Iterator["pa.Table"]:
        """Stream `all_similar_items`, for results that should not all be in memory.

        Parameters
        ----------
        n, metric, normalize, min_overlap, shrink, min_score
            As in `similar_items`.
        threads, memory, client : optional
            As in `recommend_all`.

        Returns
        -------
        iterator of pyarrow.Table
            A table for each block of items.
        """
        from nearkin.search.streams import neighbor_blocks

        n, resources = check_count("n", n), self.limited(Resources.of(threads, memory, client))
        named, allowed = (metric, normalize, min_overlap, shrink, min_score), self.filters(()).allowed
        is_own = named == _NONE_NAMED
        if allowed is not None or (is_own and type(self).nearest_items is not Model.nearest_items):
            return similar_tables(self._nearest(named), self.ratings.item_ids, n, allowed, resources)
        rows, compared_by = self.item_similarity if is_own else self.comparison("item", *named)
        return neighbor_blocks(rows, n, compared_by, threads=resources.threads, memory=memory, client=client)

    def comparison(
        self,
        by: Literal["user", "item"],
        metric: MetricLike = None,
        normalize: Normalize = None,
        min_overlap: int | None = None,
        shrink: float | None = None,
        min_score: float | None = None,
    ) -> Weighting:
        """Give the rows and the metric for a search of the model's ratings, such as by `top_matches`.

        Parameters
        ----------
        by : {"user", "item"}
            What the rows are.
        metric, normalize : optional
            With neither, the model's own settings apply, and cosine where it has none. That cosine compares
            items by who has them, and not by how many.
        min_overlap, shrink, min_score : optional
            As in `neighbors`. They overrule the model's own.

        Returns
        -------
        rows : Ratings
        metric : Metric
        """
        check_choice("by", by, ("user", "item"))
        named = {
            "metric": metric,
            "normalize": normalize,
            "min_overlap": min_overlap,
            "shrink": shrink,
            "min_score": min_score,
        }
        own = self.similarity_settings if metric is None and normalize is None else ()
        pairs = [*((name, getattr(self, name, None)) for name in own), *named.items()]
        settings: dict[str, Any] = {name: value for name, value in pairs if value is not None}
        steps, kept = settings.pop("normalize", None), self._compared_rows
        if steps is None and by == "item" and "metric" not in settings:
            steps = without_quantities
        # A caller's own function may read something that has changed, so its result is not kept.
        is_own = steps is getattr(self, "normalize", None)
        key = steps if isinstance(steps, str) or steps is without_quantities else None if is_own else ...
        if key is ... or (rows := kept.get(key)) is None:
            kept[key] = rows = normalizer_of(steps)(self.ratings)
        return Weighting(
            rows.T if by == "item" else rows, metrics.get(settings.pop("metric", "cosine"), **settings)
        )

    def updated(self, add: "RatingsLike | None" = None, remove: "RatingsLike | None" = None) -> Self:
        """Make a new model on changed data, for less work than a fit. This one stays as it is.

        It equals a refit, except that learned weights are kept until the data has changed by a tenth.

        Parameters
        ----------
        add : optional
            New events: anything that `Ratings` takes.
        remove : optional
            (user, item) pairs whose events go, before those of `add` arrive.

        Returns
        -------
        Recommender

        Examples
        --------
        >>> model = nk.ItemKNN().fit(nk.datasets.critics())
        >>> len(model.updated(add=[("Toby", "Just My Luck", 2)]).recommend("Toby"))
        2
        """
        return self.with_data(self.data._replace(ratings=changes.updated(self.ratings, add, remove)))

    def without_user(self, user: Id) -> Self:
        """Make a new model with no trace of a user: no event, no profile and no id.

        Parameters
        ----------
        user : id
            The user to forget.

        Returns
        -------
        Recommender
        """
        info, in_info = self.user_info, -1 if self.user_info is None else self.user_info.ids.find(user)
        if info is not None and in_info >= 0:
            info = info.subset(np.arange(len(info)) != in_info)
        ratings = self.ratings
        if in_info < 0 or user in ratings:
            ratings = changes.without_row(ratings, ratings.user_ids.position(user, "user"))
        return self.with_data(self.data._replace(ratings=ratings, user_info=info))

    def with_info(
        self, item_info: "FeaturesLike | None" = None, user_info: "FeaturesLike | None" = None
    ) -> Self:
        """Make a new model with another table of items or of users.

        A change in nothing but the items' `available` column needs no new learning.

        Parameters
        ----------
        item_info, user_info : optional
            As in `fit`. A table that is left out stays.

        Returns
        -------
        Recommender
        """
        data = self.data
        for side, table in (("item", features_from(item_info)), ("user", features_from(user_info))):
            if table is not None:
                if (old := getattr(data, f"{side}_info")) is not None and old.ids != table.ids:
                    # An id that only the old table brought in goes with it.
                    ids = (old.ids, None) if side == "user" else (None, old.ids)
                    data = data._replace(ratings=changes.without_idle(data.ratings, *ids))
                data = data._replace(item_info=table) if side == "item" else data._replace(user_info=table)
        return self.with_data(data)

    def save(self, path: Path) -> None:
        """Write the model and its data to one file, which `nearkin.load` opens.

        Parameters
        ----------
        path : str or path
            The file. One that is there is replaced only once the new one is whole.
        """
        saving.save(self, path)

    def filters(
        self,
        users: Sequence[Id] | Array,
        exclude: ItemsByUser | None = None,
        only: ItemsByUser | None = None,
        where: Where | None = None,
        cap: Mapping[str, int] | None = None,
        diversity: float = 0.0,
        fill: bool = True,
    ) -> Filters:
        """Turn the options of a list into positions, for `nearkin.ranking`.

        Parameters
        ----------
        users : ids
            Those who are asked about.
        exclude, only, where, cap, diversity, fill : optional
            As in `recommend_all`.

        Returns
        -------
        Filters
        """
        columns = self._item_columns()
        available = columns.available if self.list_rules.hides_unavailable else None
        return filters_of(columns, users, available, exclude, only, where, cap, diversity, fill)

    def _repr_html_(self) -> str:
        rows = [(name, f"{value!r:.200}") for name, value in self.settings.items() if value is not None]
        caption = f"{type(self).__name__}, not fitted"
        if self.is_fitted:
            ratings = self.ratings
            size = f"{ratings.n_users:,} users and {ratings.n_items:,} items ({self.feedback.kind})"
            caption = f"{type(self).__name__}, fitted on {ratings.n_ratings:,} ratings of {size}"
        return html_table(caption, ("setting", "value"), rows, len(rows))

    def _tables(
        self,
        n: int,
        users: Items | None,
        unknown: Unknown,
        seen: Seen | None,
        options: tuple[Any, ...],
        titles: bool,
        resources: Resources,
        keeps_all: bool,
    ) -> Iterator["pa.Table"]:
        """Check the arguments of a batch now, and return its tables to come."""
        n, asked = check_count("n", n, 0), Users.of(users, self.ratings.user_ids, unknown)
        filters = self.filters(asked.ids.values[asked.places], *options)
        if titles and self.item_titles is None:
            raise InputError(
                "The model knows no titles. Fit it with an ", Option("item_info"), " that has some."
            )
        tables = list_tables(
            self, asked, n, seen_for(self, seen), filters, self.limited(resources), keeps_all
        )
        return (with_titles(table, {"item": self.item_titles}) for table in tables) if titles else tables

    def _nearest(self, named: tuple[Any, ...]) -> Nearest:
        """The model's own search for similar items, or the one that some `named` arguments ask for."""
        if named == _NONE_NAMED:
            return self.nearest_items
        return partial(_nearest_in, *self.comparison("item", *named))

    def _item_columns(self) -> ItemColumns:
        """The item table as filters read it. A copy of the model with another table reads it anew."""
        columns: ItemColumns | None = vars(self).get("_columns")
        if columns is None or columns.info is not self.data.item_info:
            columns = self._columns = ItemColumns(self.ratings.item_ids, self.item_info)
        return columns

    @cached_property
    def _resources(self) -> Resources:
        return self.limited(Resources())

    @cached_property
    def _compared_rows(self) -> dict[object, Ratings]:
        return {}


_NONE_NAMED = (None,) * 5


def _nearest_in(rows: Ratings, metric: metrics.Metric, items: Array, n: int, resources: Resources) -> TopK:
    return Space.of(rows, metric).top_k_at(items, n, resources.threads)


def features_from(table: "FeaturesLike | None") -> "Features | None":
    """Read a table of items or users from a file, or from anything that `Features` takes."""
    if table is None:
        return None
    from nearkin.data.files import read_features
    from nearkin.features.table import Features

    if isinstance(table, str | os.PathLike):
        return read_features(table)
    return table if isinstance(table, Features) else Features(table)
