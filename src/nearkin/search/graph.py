"""`Graph`: the best matches of every row."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, arrow_array, frozen, ranges
from nearkin.core.display import MOST_ROWS
from nearkin.core.errors import InputError, check_count
from nearkin.core.ids import Id, Ids
from nearkin.core.matrix import Matrix
from nearkin.data import changes
from nearkin.data.ratings import Ratings, RatingsLike
from nearkin.data.results import Results, Tabular, table_as_html, with_titles
from nearkin.engine import TopK
from nearkin.metrics.metric import Metric
from nearkin.search.space import Space
from nearkin.search.updates import revised

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from scipy.sparse import csr_array

    from nearkin.features.table import Features, FeaturesSource


class Match(NamedTuple):
    """A row that is like another.

    Parameters
    ----------
    id : int or str
        The matching row.
    score : float
        How alike the two are, by the metric.
    overlap : int
        How many columns the two rows share.
    """

    id: Any
    score: float
    overlap: int


def matches_in(best: TopK, query: int, ids: Ids) -> list[Match]:
    """The list of one query, under the candidates' `ids`."""
    span = slice(best.indptr[query], best.indptr[query + 1])
    return list(
        map(Match, ids.at(best.positions[span]), best.scores[span].tolist(), best.overlaps[span].tolist())
    )


def titles_of(rows: Ratings) -> "Features | None":
    """The titles of the rows. Ratings know only those of items, so the rows must be items."""
    return rows.titles if rows.is_transposed else None


def ranks_in(sizes: Array) -> Array:
    """1, 2, 3, ... within each of some lists."""
    return ranges(np.ones(len(sizes), np.int64), sizes).astype(np.int32)


def matches_table(best: TopK, ids: Ids, neighbor_ids: Ids, queries: Array) -> "pa.Table":
    """A long Arrow table of the matches of the rows at the positions `queries`."""
    import pyarrow as pa

    columns = [
        ids.to_arrow(np.repeat(queries, best.sizes)),
        arrow_array(ranks_in(best.sizes)),
        neighbor_ids.to_arrow(best.positions),
        arrow_array(best.scores),
        arrow_array(best.overlaps),
    ]
    return pa.Table.from_arrays(columns, ["id", "rank", "neighbor", "score", "overlap"])


@dataclass(frozen=True)
class _Converted(Tabular):
    """A finished table, on its way to a data frame."""

    table: "pa.Table"

    def to_arrow(self) -> "pa.Table":
        return self.table


def checksum_of(*tables: Ratings | None) -> int:
    """A checksum of the entries of some tables."""
    import xxhash

    digest = xxhash.xxh3_64()
    for matrix in (table.matrix for table in tables if table is not None):
        for array in (matrix.indptr, matrix.indices, matrix.values):
            digest.update(array.data)
    return digest.intdigest()


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Mapping[Any, Results[Match]]):
    """A read-only mapping from each row's id to its matches, best first. `neighbors` makes one.

    Parameters
    ----------
    rows : Ratings
        The rows that were searched.
    against : Ratings or None
        Where the matches come from, if not from `rows`.
    metric : Metric
        What the scores measure.
    k : int
        The most matches of one row.
    best : TopK
        The lists, as flat arrays.
    checksum : int, optional
        Of the entries, where the caller may still write to their memory.

    Examples
    --------
    >>> graph = nk.neighbors(nk.datasets.critics(), k=1, metric="pearson")
    >>> graph["Toby"][0].id
    'Lisa Rose'
    """

    rows: Ratings
    against: Ratings | None
    metric: Metric
    k: int
    best: TopK
    checksum: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "best", TopK(*map(frozen, self.best)))

    @property
    def ids(self) -> Ids:
        """The ids of the rows."""
        return self.rows.user_ids

    @property
    def neighbor_ids(self) -> Ids:
        """The ids of the rows that can be matches."""
        return self.ids if self.against is None else self.against.user_ids

    @property
    def _neighbor_titles(self) -> "Features | None":
        return titles_of(self.rows if self.against is None else self.against)

    def __getitem__(self, id: Id) -> Results[Match]:
        matches = matches_in(self.best, self.ids.position(id, self.rows.row_kind), self.neighbor_ids)
        return Results(matches, Match, self._neighbor_titles)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, id: object) -> bool:
        return id in self.ids

    def __repr__(self) -> str:
        return f"<Graph: {len(self.best.scores):,} matches of {len(self):,} rows, by {self.metric!r}>"

    def _repr_html_(self) -> str:
        first = np.flatnonzero(self.best.sizes)[:MOST_ROWS]
        start = matches_table(
            ragged.head(ragged.take(self.best, first), MOST_ROWS), self.ids, self.neighbor_ids, first
        )
        return table_as_html(repr(self)[1:-1], self._titled(start), len(self.best.scores))

    def _titled(self, table: "pa.Table") -> "pa.Table":
        return with_titles(table, {"id": titles_of(self.rows), "neighbor": self._neighbor_titles})

    def updated(
        self,
        add: "RatingsLike | None" = None,
        remove: Iterable[Any] | None = None,
        *,
        threads: int | None = None,
    ) -> "Graph":
        """Make the graph of the changed ratings. It equals a new search, from far less work.

        Parameters
        ----------
        add : anything that `Ratings` takes, optional
            New entries. They name the user first and then the item, also in a graph of `ratings.T`.
        remove : (user, item) pairs, optional
            Entries to take out, before those of `add` go in.
        threads : int, optional
            By default, one for each core.

        Returns
        -------
        Graph
            A new graph. This one stays as it is.
        """
        if threads is not None:
            check_count("threads", threads)
        if self.checksum is not None and self.checksum != checksum_of(self.rows, self.against):
            raise InputError(
                "The SciPy matrix of this graph was edited after the search. Call neighbors again, "
                "or give it a copy of the matrix."
            )
        if self.rows.is_transposed:
            graph = self.moved_to(changes.updated(self.rows.T, add, remove).T, self.metric, threads)
        else:
            graph = self.moved_to(changes.updated(self.rows, add, remove), self.metric, threads)
        # The new graph may share that memory too.
        return (
            graph
            if self.checksum is None
            else replace(graph, checksum=checksum_of(graph.rows, graph.against))
        )

    def moved_to(self, rows: Ratings, metric: Metric, threads: int | None = None) -> "Graph":
        """Make the graph of other rows, searching only what their differences from these can reach.

        Parameters
        ----------
        rows : Ratings
            The rows as they are now.
        metric : Metric
            The metric for them. If it is not this graph's, every row is searched.
        threads : int, optional
            By default, one for each core.

        Returns
        -------
        Graph
            A new graph. This one stays as it is.
        """
        if self.against is not None:
            best = Space.of(self.against, metric).top_k_for(rows, self.k, threads)
        elif metric != self.metric:
            best = Space.of(rows, metric).top_k(self.k, threads)
        else:
            best = revised(self.best, self.rows, rows, metric, self.k, threads)
        return Graph(rows, self.against, metric, self.k, best)

    def groups(self) -> "pa.Table":
        """Find the groups of rows that matches connect, directly or through other rows.

        Returns
        -------
        pyarrow.Table
            The columns id and group, in row order. Groups count from 0, the largest first. A row with no
            match is a group of its own.

        Examples
        --------
        >>> names = nk.ngrams(["Acme Ltd", "ACME Ltd.", "Zenith"])
        >>> nk.neighbors(names, k=None, min_score=0.8).groups().to_pydict()
        {'id': ['ACME Ltd.', 'Acme Ltd', 'Zenith'], 'group': [0, 0, 1]}
        """
        import pyarrow as pa
        from scipy.sparse.csgraph import connected_components

        if self.against is not None:
            raise InputError("Groups need matches among the rows of one table, not `against` another.")
        links = Matrix(self.best.indptr, self.best.positions, np.ones(len(self.best.scores)), len(self))
        labels = connected_components(links.to_scipy().copy(), directed=False)[1]
        by_size = np.argsort(np.argsort(-np.bincount(labels), kind="stable")).astype(np.int32)
        return pa.Table.from_arrays([self.ids.to_arrow(), arrow_array(by_size[labels])], ["id", "group"])

    def to_scipy(self) -> "csr_array":
        """Copy the scores into a sparse matrix.

        Returns
        -------
        scipy.sparse.csr_array
            Rows are in the order of `ids`, and columns in that of `neighbor_ids`.
        """
        best = self.best
        scores = Matrix(best.indptr, best.positions, best.scores, len(self.neighbor_ids)).to_scipy().copy()
        scores.sort_indices()
        return scores

    def to_arrow(self, titles: "bool | FeaturesSource" = False) -> "pa.Table":
        """List every match in one long table. `to_pandas` and `to_polars` give the same as a data frame.

        Parameters
        ----------
        titles : bool, Features or data frame
            Add id_title and neighbor_title: from this table, or with True from the rows' own titles.

        Returns
        -------
        pyarrow.Table
            The columns id, rank (from 1), neighbor, score and overlap.
        """
        table = matches_table(self.best, self.ids, self.neighbor_ids, np.arange(len(self), dtype=np.int32))
        if titles is False:
            return table
        if titles is True:
            if titles_of(self.rows) is None and self._neighbor_titles is None:
                raise InputError("These rows have no titles of their own. Pass a table of them as titles.")
            return self._titled(table)
        from nearkin.features.table import Features

        info = Features(titles)
        return with_titles(table, {"id": info, "neighbor": info})

    def to_pandas(self, titles: "bool | FeaturesSource" = False) -> "pd.DataFrame":
        """Convert to pandas, with the columns of `to_arrow`.

        Parameters
        ----------
        titles : bool, Features or data frame
            As in `to_arrow`.

        Returns
        -------
        pandas.DataFrame
        """
        return _Converted(self.to_arrow(titles)).to_pandas()

    def to_polars(self, titles: "bool | FeaturesSource" = False) -> "pl.DataFrame":
        """Convert to Polars, with the columns of `to_arrow`.

        Parameters
        ----------
        titles : bool, Features or data frame
            As in `to_arrow`.

        Returns
        -------
        polars.DataFrame
        """
        return _Converted(self.to_arrow(titles)).to_polars()
