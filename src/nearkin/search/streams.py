"""The matches of all rows as a stream of tables, or straight to Parquet."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nearkin import metrics
from nearkin.core.arrays import Array
from nearkin.core.errors import InputError
from nearkin.core.ids import Ids
from nearkin.core.memory import Memory
from nearkin.core.resources import Resources
from nearkin.data.ratings import RatingsLike
from nearkin.engine import TopK
from nearkin.metrics.metric import Metric
from nearkin.scale.census import census_of
from nearkin.scale.partitions import Partitions
from nearkin.scale.planning import Delivery, task_share
from nearkin.scale.runners import Runner, runner_for
from nearkin.scale.tiled import BlockResults, tiled_partitions
from nearkin.search.arguments import DEFAULT_K, MetricLike
from nearkin.search.graph import matches_table
from nearkin.search.matches import checked_k, search_all, tables_from, warn_of_cut_join
from nearkin.storage.atomic import new_folder, replacing

if TYPE_CHECKING:
    import pyarrow as pa
    from distributed import Client

_TABLE_ROWS = 2**16  # ids as text can take far more room than the lists, so tables are short


def neighbor_blocks(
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
) -> Iterator["pa.Table"]:
    """Stream the best matches of every row, for results that should not all be in memory.

    Parameters
    ----------
    rows, k, metric, min_overlap, shrink, min_score, against, threads, memory, client
        As in `neighbors`. With a `client` and `Partitions` as `rows`, the workers do the reading.

    Yields
    ------
    pyarrow.Table
        The next part of `neighbors(...).to_arrow()`, in row order.

    Examples
    --------
    >>> sum(len(table) for table in nk.neighbor_blocks(nk.datasets.critics(), k=2))
    14
    """
    metric, n_full = metrics.get(metric, min_overlap, shrink, min_score), 0
    resources = Resources.of(threads, memory, client)
    with runner_for(client) as runner:
        results = _search(rows, against, metric, checked_k(k), runner, resources, "in row order")
        for positions, best in results.read():
            n_full += int((best.sizes == DEFAULT_K).sum())
            yield from _tables(positions, best, (results.ids, results.neighbor_ids))
    if k is DEFAULT_K:
        warn_of_cut_join(n_full, metric)


def write_neighbors(
    rows: "RatingsLike | Partitions",
    path: str | os.PathLike[str],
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
) -> None:
    """Write the best matches of every row as Parquet. Nothing is at `path` until all is done.

    Parameters
    ----------
    rows, k, metric, min_overlap, shrink, min_score, against, threads, memory, client
        As in `neighbors`. With a `client` and `Partitions` as `rows`, the workers do the reading.
    path : str or path
        A name that ends in .parquet gives one file, in row order. Any other gives a new folder of such
        files, in no order, which on a cluster the workers write.
    """
    metric = metrics.get(metric, min_overlap, shrink, min_score)
    if Path(path).suffix.lower() == ".parquet":
        blocks = neighbor_blocks(
            rows, k, metric, against=against, threads=threads, memory=memory, client=client
        )
        write_parquet(blocks, path)
        return
    resources = Resources.of(threads, memory, client)
    with new_folder(path) as folder, runner_for(client) as runner:
        results = _search(rows, against, metric, checked_k(k), runner, resources, "in any order")
        ids = runner.hold((results.ids, results.neighbor_ids))
        written = (
            runner.run(partial(_write_part, folder / f"part-{at:05}.parquet", block), lists, ids, urgent=True)
            for at, (block, lists) in enumerate(zip(results.blocks, results.lists, strict=True))
        )
        n_full = sum(count for _, count in results.read(written))
        for leftover in folder.glob(".*"):  # from a worker that died while writing
            leftover.unlink(missing_ok=True)
    if k is DEFAULT_K:
        warn_of_cut_join(n_full, metric)


def write_parquet(tables: Iterable["pa.Table"], path: str | os.PathLike[str]) -> None:
    """Write a stream of tables as one file, which takes its name once it is whole."""
    from nearkin.storage.writing import write

    with replacing(path) as temporary, temporary.open("wb") as file:
        write(iter(tables), file, "parquet")


def _search(
    rows: "RatingsLike | Partitions",
    against: "RatingsLike | Partitions | None",
    metric: Metric,
    k: int,
    runner: Runner,
    resources: Resources,
    delivery: Delivery,
) -> BlockResults:
    """`search_all`, with the reading left to the workers where they can do it."""
    if isinstance(rows, Partitions) and against is None and not runner.is_local:
        census = census_of(rows, runner, task_share(runner, resources)[1])
        if census is not None:
            return tiled_partitions(census, metric, k, runner, resources, delivery)
    return search_all(*tables_from(rows, against, metric), metric, k, runner, resources, delivery)


def _tables(positions: Array, best: TopK, ids: tuple[Ids, Ids]) -> Iterator["pa.Table"]:
    """The lists of the rows at `positions`, as tables of about `_TABLE_ROWS` matches."""
    cuts = best.indptr.searchsorted(np.arange(_TABLE_ROWS, best.indptr[-1], _TABLE_ROWS))
    for start, stop in pairwise([0, *cuts, len(positions)]):
        offsets = best.indptr[start : stop + 1]
        part = TopK(offsets - offsets[0], *(array[offsets[0] : offsets[-1]] for array in best[1:]))
        yield matches_table(part, *ids, positions[start:stop])


def _write_part(path: Path, positions: Array, best: TopK, ids: tuple[Ids, Ids]) -> int:
    """Write one block's file, and count its lists that are as long as the default `k`."""
    if not path.parent.is_dir():
        raise InputError(f"A worker cannot see the folder {str(path.parent.parent)!r}. All must share it.")
    write_parquet(_tables(positions, best, ids), path)
    return int((best.sizes == DEFAULT_K).sum())
