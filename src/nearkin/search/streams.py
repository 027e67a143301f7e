"""The matches of all rows as a stream of tables, or straight to Parquet."""

import os
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from nearkin import metrics
from nearkin.core.arrays import Array
from nearkin.core.errors import InputError
from nearkin.core.ids import Ids
from nearkin.core.memory import Memory, bytes_in
from nearkin.engine import TopK
from nearkin.scale.partitions import Partitions
from nearkin.scale.runners import Runner, runner_for
from nearkin.scale.tiled import Tiled, tiled_partitions
from nearkin.search.graph import matches_table
from nearkin.search.matches import count_of, search_of
from nearkin.storage.atomic import new_folder, replacing

_TABLE_ROWS = 2**16


class Options(TypedDict, total=False):
    """As in `neighbors`."""

    min_overlap: int | None
    shrink: float | None
    min_score: float | None
    against: Any
    threads: int | None
    memory: Memory
    client: Any


def neighbor_blocks(
    rows: Any, k: int | None = 100, metric: Any = "cosine", **options: Unpack[Options]
) -> Iterator[Any]:
    """`neighbors(...).to_arrow()` as a stream of tables, for results that should not all be in memory."""
    with runner_for(options.pop("client", None)) as runner:
        tiled = _planned(runner, rows, k, metric, True, **options)  # type: ignore[misc]
        for positions, best in tiled.results():
            yield from _tables(positions, best, (tiled.ids, tiled.neighbor_ids))


def write_neighbors(
    rows: Any,
    path: str | os.PathLike[str],
    k: int | None = 100,
    metric: Any = "cosine",
    **options: Unpack[Options],
) -> None:
    """Write `neighbor_blocks` to a file whose name ends in .parquet, or else to a new folder of such files.

    On a cluster the workers write the folder, and with `Partitions` as `rows` they do the reading too.
    Nothing is at `path` until all is done.
    """
    if Path(path).suffix.lower() == ".parquet":
        return write_parquet(neighbor_blocks(rows, k, metric, **options), path)
    with new_folder(path) as folder, runner_for(options.pop("client", None)) as runner:
        tiled = _planned(runner, rows, k, metric, False, **options)  # type: ignore[misc]
        ids = runner.hold((tiled.ids, tiled.neighbor_ids))
        names = (folder / f"part-{at:05}.parquet" for at in range(len(tiled.blocks)))
        written = (
            runner.run(partial(_write_part, name, positions), lists, ids, urgent=True)
            for name, positions, lists in zip(names, tiled.blocks, tiled.lists, strict=True)
        )
        deque(tiled.results(written), maxlen=0)
        for leftover in folder.glob(".*"):  # from a worker that died while writing
            leftover.unlink(missing_ok=True)
    return None


def _planned(
    runner: Runner,
    rows: Any,
    k: int | None,
    metric: Any,
    in_order: bool,
    *,
    min_overlap: int | None = None,
    shrink: float | None = None,
    min_score: float | None = None,
    against: Any = None,
    threads: int | None = None,
    memory: Memory = None,
) -> Tiled:
    metric = metrics.get(metric, min_overlap, shrink, min_score)
    if isinstance(rows, Partitions) and against is None and not runner.is_local:
        return tiled_partitions(rows, metric, count_of(k), threads, bytes_in(memory), runner, in_order)
    search = search_of(rows, against, metric, k, threads, memory)
    if runner.is_local and (best := search.whole()) is not None:
        everyone = np.arange(search.rows.n_users, dtype=np.int32)
        return Tiled(runner, search.rows.user_ids, search.known.user_ids, [everyone], iter([best]))
    return search.tiled(runner, keeps=False, in_order=in_order)


def _tables(positions: Array, best: TopK, ids: tuple[Ids, Ids]) -> Iterator[Any]:
    """Short tables, since ids as text can take far more room than the lists."""
    cuts = best.indptr.searchsorted(np.arange(_TABLE_ROWS, best.indptr[-1], _TABLE_ROWS))
    for start, stop in pairwise([0, *cuts, len(positions)]):
        offsets = best.indptr[start : stop + 1]
        part = TopK(offsets - offsets[0], *(array[offsets[0] : offsets[-1]] for array in best[1:]))
        yield matches_table(part, *ids, positions[start:stop])


def _write_part(path: Path, positions: Array, best: TopK, ids: tuple[Ids, Ids]) -> None:
    if not path.parent.is_dir():
        raise InputError(f"A worker cannot see the folder {str(path.parent.parent)!r}. All must share it.")
    write_parquet(_tables(positions, best, ids), path)


def write_parquet(tables: Iterator[Any], path: str | os.PathLike[str]) -> None:
    """One file from a stream of tables. It takes its name once it is whole."""
    from nearkin.storage.writing import write

    with replacing(path) as temporary, temporary.open("wb") as file:
        write(tables, file, "parquet")
