"""The best matches of one row, and of all rows."""

from typing import Any

import numpy as np

from nearkin import metrics
from nearkin.core.errors import InputError, check_count
from nearkin.core.ids import Id
from nearkin.core.memory import Memory, bytes_in
from nearkin.data.ratings import Ratings
from nearkin.scale.partitions import Partitions
from nearkin.scale.runners import runner_for
from nearkin.scale.tiled import Search
from nearkin.scale.tiles import in_row_order
from nearkin.search.graph import Graph, Match, matches_in
from nearkin.search.space import Space, rows_from

ALL = 2**31 - 1


def top_matches(
    rows: Any,
    id: Id,
    n: int = 10,
    metric: Any = "cosine",
    *,
    min_overlap: int | None = None,
    shrink: float | None = None,
    min_score: float | None = None,
    against: Any = None,
) -> list[Match]:
    """The `n` rows most like row `id`, by score and then by id, both descending.

    Pass `ratings.T` for items. With `against`, the matches come from that collection. The first call
    on a `Ratings` indexes it; after that a query costs only the entries in its own columns.
    """
    metric, n = metrics.get(metric, min_overlap, shrink, min_score), check_count("n", n, 0)
    rows = rows_from(rows, metric)
    position = np.array([rows.user_ids.position(id, rows.row_kind)])
    if against is None:
        return matches_in(Space.of(rows, metric).of_rows(position, metric, n), 0, rows.user_ids)[:n]
    known = _known(against, rows, metric)
    parts = rows.parts._replace(
        user_ids=rows.user_ids.subset(position), matrix=rows.matrix.take(position), times=None
    )
    best = Space.of(known, metric).of_others(Ratings.from_parts(parts), metric, n)
    return matches_in(best, 0, known.user_ids)[:n]


def neighbors(
    rows: Any,
    k: int | None = 100,
    metric: Any = "cosine",
    *,
    min_overlap: int | None = None,
    shrink: float | None = None,
    min_score: float | None = None,
    against: Any = None,
    threads: int | None = None,
    memory: Memory = None,
    client: Any = None,
) -> Graph:
    """The exact best `k` matches of every row; `k=None` keeps them all.

    `rows` is anything that `Ratings` takes, or a 2-D array of vectors. With `against`, matches come
    from that collection, with columns aligned by id. `threads` defaults to every core. Work that would
    pass `memory`, such as "2GB", is done in tiles; with a Dask `client` the tiles run on its workers.
    """
    search = search_of(rows, against, metrics.get(metric, min_overlap, shrink, min_score), k, threads, memory)
    if client is not None or (best := search.whole()) is None:
        with runner_for(client) as runner:
            best = in_row_order(list(search.tiled(runner, keeps=True).results()), search.rows.n_users)
    return Graph(search.rows, search.against, search.metric, search.k, best)


def search_of(
    rows: Any, against: Any, metric: metrics.Metric, k: int | None, threads: int | None, memory: Memory
) -> Search:
    k, cap = count_of(k), bytes_in(memory)
    rows, against = (one.read() if isinstance(one, Partitions) else one for one in (rows, against))
    rows = rows_from(rows, metric)
    return Search(rows, None if against is None else _known(against, rows, metric), metric, k, threads, cap)


def count_of(k: int | None) -> int:
    return ALL if k is None else check_count("k", k)


def _known(against: Any, rows: Ratings, metric: metrics.Metric) -> Ratings:
    known = rows_from(against, metric)
    if rows.are_vectors and known.are_vectors and rows.n_items != known.n_items:
        raise InputError(
            f"These vectors have length {rows.n_items}, but those of `against` have {known.n_items}."
        )
    return known
