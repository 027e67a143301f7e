"""The best matches of one row, and of all rows."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nearkin import metrics
from nearkin.core.errors import InputError, NoRoomError, Option, check_count, warn
from nearkin.core.ids import Id
from nearkin.core.memory import Memory
from nearkin.core.resources import Resources
from nearkin.data.ratings import Ratings, RatingsLike
from nearkin.data.results import Results
from nearkin.engine import TopK
from nearkin.engine.pruning import expected_matches
from nearkin.metrics.metric import Metric
from nearkin.reading import sources
from nearkin.scale.blocks import rows_at
from nearkin.scale.partitions import Partitions
from nearkin.scale.planning import Delivery, fits_in_one_piece
from nearkin.scale.runners import Runner, runner_for
from nearkin.scale.tiled import BlockResults, tiled_ratings
from nearkin.search.arguments import DEFAULT_K, MetricLike
from nearkin.search.graph import Graph, Match, checksum_of, matches_in, titles_of
from nearkin.search.space import ALL, Space, rows_from

if TYPE_CHECKING:
    from distributed import Client


def top_matches(
    rows: RatingsLike,
    id: Id,
    n: int = 10,
    metric: MetricLike = "cosine",
    *,
    min_overlap: int | None = None,
    shrink: float | None = None,
    min_score: float | None = None,
    against: "RatingsLike | None" = None,
) -> Results[Match]:
    """Find the rows that are most like one row.

    The first call on a `Ratings` indexes it. After that a query costs only the entries in its own columns.

    Parameters
    ----------
    rows : Ratings, anything that `Ratings` takes, or a 2-D array of vectors
        The rows to compare. Pass `ratings.T` for items.
    id : int or str
        The row to find matches for.
    n : int
        The most matches to give.
    metric : str, Metric or function
        A name such as "pearson" or "minkowski:p=3", a `Metric`, or a function of two rows.
    min_overlap : int, optional
        The fewest columns that a match must share.
    shrink : float, optional
        Multiply each score by overlap / (overlap + shrink).
    min_score : float, optional
        The lowest score of a match.
    against : like `rows`, optional
        Take the matches from this collection, with columns aligned by id.

    Returns
    -------
    list of Match
        By score and then by id, both descending. The list also has `titles`, `to_pandas` and `to_polars`.

    Examples
    --------
    >>> best = nk.top_matches(nk.datasets.critics(), "Toby", 2, "pearson")
    >>> [(match.id, round(match.score, 2)) for match in best]
    [('Lisa Rose', 0.99), ('Mick LaSalle', 0.92)]
    """
    metric, n = metrics.get(metric, min_overlap, shrink, min_score), check_count("n", n, 0)
    table, known = tables_from(rows, against, metric)
    position = np.array([table.user_ids.position(id, table.row_kind)])
    if known is None:
        known, best = table, Space.of(table, metric).top_k_at(position, n)
    else:
        best = Space.of(known, metric).top_k_for(rows_at(table, position), n)
    return Results(matches_in(best, 0, known.user_ids)[:n], Match, titles_of(known))


def neighbors(
    rows: "RatingsLike | Partitions",
    k: int | None = DEFAULT_K,
    metric: MetricLike = "cosine",
    *,
    min_overlap: int | None = None,
    shrink: float | None = None,
    min_score: float | None = None,
    against: "RatingsLike | Partitions | None" = None,
    threads: int | None = None,
    memory: Memory = None,
    client: "Client | None" = None,
) -> Graph:
    """Find the exact best matches of every row.

    Parameters
    ----------
    rows : Ratings, anything that `Ratings` takes, a 2-D array of vectors, or Partitions
        The rows to compare. Pass `ratings.T` for items.
    k : int or None
        The most matches to keep for each row. None keeps them all: with `min_score`, that is every
        pair that reaches the threshold.
    metric : str, Metric or function
        A name such as "pearson" or "minkowski:p=3", a `Metric`, or a function of two rows.
    min_overlap : int, optional
        The fewest columns that a match must share.
    shrink : float, optional
        Multiply each score by overlap / (overlap + shrink).
    min_score : float, optional
        The lowest score of a match.
    against : like `rows`, optional
        Take the matches from this collection, with columns aligned by id.
    threads : int, optional
        By default, one for each core.
    memory : int or str, optional
        A budget such as "2GB". Work that would pass it is done in tiles. By default, most of what is free.
    client : distributed.Client, optional
        Run the tiles on this Dask cluster.

    Returns
    -------
    Graph
        A mapping from each row's id to its matches, best first.

    Examples
    --------
    >>> graph = nk.neighbors(nk.datasets.critics().T, k=2, metric="pearson")
    >>> [match.id for match in graph["Superman Returns"]]
    ['You, Me and Dupree', 'Lady in the Water']
    """
    metric = metrics.get(metric, min_overlap, shrink, min_score)
    count, resources = checked_k(k), Resources.of(threads, memory, client)
    table, known = tables_from(rows, against, metric)
    graph = graph_of(table, metric, count, resources, known)
    if k is DEFAULT_K:
        warn_of_cut_join(int((graph.best.sizes == k).sum()), metric)
    if sources.is_sparse(rows) or sources.is_sparse(against):  # the caller can still write to their memory
        return replace(graph, checksum=checksum_of(table, known))
    return graph


def graph_of(
    rows: Ratings, metric: Metric, k: int | None, resources: Resources, against: Ratings | None = None
) -> Graph:
    """`neighbors`, for arguments that are already checked."""
    k = ALL if k is None else k
    with runner_for(resources.client) as runner:
        results = search_all(rows, against, metric, k, runner, resources, "all at once")
        return Graph(rows, against, metric, k, results.gathered(resources.memory))


def search_all(
    rows: Ratings,
    against: Ratings | None,
    metric: Metric,
    k: int,
    runner: Runner,
    resources: Resources,
    delivery: Delivery,
) -> BlockResults:
    """Search every row: in one piece where that fits, and otherwise in tiles."""
    if runner.is_local and fits_in_one_piece(rows, against, expected_matches(metric, k), resources):
        try:
            best = _in_one_piece(rows, against, metric, k, resources)
        except NoRoomError:  # a join found far more than expected, which only a stream can take
            if delivery == "all at once":
                raise
        else:
            everyone, known = np.arange(rows.n_users, dtype=np.int32), rows if against is None else against
            return BlockResults(runner, rows.user_ids, known.user_ids, [everyone], iter([best]))
    return tiled_ratings(rows, against, metric, k, runner, resources, delivery)


def _in_one_piece(
    rows: Ratings, against: Ratings | None, metric: Metric, k: int, resources: Resources
) -> TopK:
    if against is None:  # a search of all rows is seldom repeated, so its space is not cached
        return Space.new(rows, metric).top_k(k, resources.threads, memory=resources.memory)
    return Space.of(against, metric).top_k_for(rows, k, resources.threads, memory=resources.memory)


def tables_from(
    rows: "RatingsLike | Partitions", against: "RatingsLike | Partitions | None", metric: Metric
) -> tuple[Ratings, Ratings | None]:
    """Read the arguments `rows` and `against`. Where columns have no ids, both must have as many."""

    def read(source: "RatingsLike | Partitions") -> Ratings:
        return rows_from(source.read() if isinstance(source, Partitions) else source, metric)

    table = read(rows)
    if against is None:
        return table, None
    known = read(against)
    by_position = (table.are_vectors or sources.is_sparse(rows)) and (
        known.are_vectors or sources.is_sparse(against)
    )
    if by_position and table.n_items != known.n_items:
        raise InputError(
            f"These vectors have length {table.n_items}, but those of `against` have {known.n_items}."
        )
    return table, known


def checked_k(k: int | None) -> int:
    """The caller's `k` as a number."""
    return ALL if k is None else check_count("k", k)


def warn_of_cut_join(n_full: int, metric: Metric) -> None:
    """Warn that the default `k` filled so many lists, if the caller set a threshold and so may want more."""
    if n_full and metric.min_score > 0:
        warn(
            f"{n_full:,} of the lists stop at the default of {DEFAULT_K} matches, and more may reach "
            f"{metric.min_score:g}. For every pair, pass ",
            Option("k", None),
            ".",
        )
