"""Setting up and running the scatter traversal, which also finishes the panel's shortlists."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.core.arrays import Array, frozen, offsets_of
from nearkin.core.matrix import Matrix
from nearkin.core.memory import check_room
from nearkin.core.threads import share_out
from nearkin.engine import plan
from nearkin.engine.compiling.compiler import call, kernel
from nearkin.engine.fold import Fold
from nearkin.engine.kernels import layouts
from nearkin.engine.kernels.scatter import Job, Queries, Scratch, most_keys, new_scratch, scatter
from nearkin.engine.kernels.selection import tie_shift
from nearkin.engine.kernels.shortlists import Shortlists, new_shortlists
from nearkin.engine.parts import Index, PreparedRows, Sparse, TopK, sparse_of

_NO_LISTS = new_shortlists(0, 1, 1, 0)
_NO_SHORTLIST = np.full(1, -1, np.int32)
_EXAMPLE_SCRATCH = new_scratch(0, (), 0, 0)
_entry_points: dict[Any, Any] = {}
_RESULT_BYTES = 16
_RESULT_COST = 30.0


def postings_of(matrix: Matrix, rows: Array, column_sizes: Array, with_values: bool) -> Sparse:
    """The transpose of some rows, whose columns have these sizes."""
    ends = np.concatenate([[0], offsets_of(column_sizes)]).view(np.uint64)
    total = int(ends[-1])
    indices, values = np.empty(total, np.uint32), np.empty(total * with_values, matrix.values.dtype)
    call(layouts.transpose, sparse_of(matrix), frozen(rows), ends[1:], indices, values)
    return Sparse(frozen(ends[:-1]), frozen(indices), frozen(values))


def work_of(matrix: Matrix, rows: Array, column_sizes: Array) -> Array:
    """How many postings each of `rows` walks, and 0 for the other rows."""
    work = np.zeros(matrix.n_rows, np.int64)
    call(layouts.count_work, *sparse_of(matrix)[:2], frozen(column_sizes), frozen(rows), work)
    return work


def scatter_all(
    queries: PreparedRows,
    index: Index,
    postings: Sparse,
    work: Array,
    most_met: Array,
    skip: tuple[Array, Array],
    listed: tuple[Shortlists, Array] | None,
    fold: Fold,
    k: int,
    n_columns: int,
    threads: int,
) -> TopK:
    """`most_met` bounds each query's candidates. `listed` is the panel's shortlists, and their queries."""
    n_queries = queries.matrix.n_rows
    lists, shortlist, room = _NO_LISTS, np.full(n_queries, -1, np.int32), most_met.copy()
    if listed is not None:
        lists, owners = listed
        shortlist[owners] = np.arange(len(owners))
        room[owners] += lists.counts
    room = np.minimum(room, k)
    check_room(int(room.sum()) * _RESULT_BYTES, "The results", "Ask for fewer matches.")
    best, found = TopK.empty(room), np.empty(n_queries, np.int64)
    asked = Queries(queries.row_stats, work, *_unsigned(skip), shortlist)
    arguments = (
        sparse_of(queries.matrix),
        postings,
        asked,
        index.row_stats,
        lists,
        _job(index, fold, k, n_columns),
        best,
        found,
    )
    compiled = kernel(scatter, (0, 0, _EXAMPLE_SCRATCH, *arguments), fold)

    def run(mine: Iterator[tuple[int, int]]) -> None:
        scratch, spare = _scratch(index, fold, k, work)
        for block in mine:
            compiled(*block, scratch, *arguments)
        spare.append(scratch)

    slowdown = 20 if fold.metric.on_shared else 1
    costs = np.append(
        0, np.cumsum(plan.scatter_cost(work, index.n_rows, fold) * slowdown + room * _RESULT_COST)
    )
    blocks = plan.blocks(costs, 0, n_queries, plan.block_cost(costs[-1], threads))
    share_out(blocks, run, threads, "Matching")
    return _closed_up(best, found, blocks)


def scatter_one(
    query: PreparedRows, index: Index, skip: tuple[Array, Array], fold: Fold, k: int, n_columns: int
) -> TopK:
    """`scatter_all` for one query, where the cost of the call itself is most of the time."""
    rows, postings = sparse_of(query.matrix), index.sparse_postings
    work = np.add.reduce(index.column_sizes.take(rows.indices), keepdims=True)
    room, indptr = min(k, work.item()), np.zeros(2, np.int64)
    best = TopK(indptr, np.empty(room, np.int32), np.empty(room), np.empty(room, np.int32))
    asked, (scratch, spare) = (
        Queries(query.row_stats, work, *_unsigned(skip), _NO_SHORTLIST),
        _scratch(index, fold, k, work),
    )
    arguments = (
        0,
        1,
        scratch,
        rows,
        postings,
        asked,
        index.row_stats,
        _NO_LISTS,
        _job(index, fold, k, n_columns),
        best,
        indptr[1:],
    )
    if (key := (fold.digest, rows.values.dtype, postings.values.dtype)) in _entry_points:
        _entry_points[key](*arguments)
    else:
        compiled = kernel(scatter, arguments, fold)
        compiled(*arguments)  # through Numba's check of the types, which later calls can then skip
        _entry_points[key] = compiled.get_overload(compiled.signatures[0])
    spare.append(scratch)
    found = indptr.item(1)
    return best if found == room else TopK(indptr, *(array[:found] for array in best[1:]))


def _job(index: Index, fold: Fold, k: int, n_columns: int) -> Job:
    n = index.n_rows
    return Job(k, float(n_columns), tie_shift(n), plan.direct_from(n), fold.rules, fold.metric.params)


def _unsigned(skip: tuple[Array, Array]) -> tuple[Array, Array]:
    return frozen(skip[0], np.int64).view(np.uint64), frozen(skip[1], np.int32).view(np.uint32)


def _scratch(index: Index, fold: Fold, k: int, work: Array) -> tuple[Scratch, list[Scratch]]:
    """Working memory, and where to put it back. After a failure it is dirty, and must not go back."""
    n, start = index.n_rows, fold.blanks["START"]
    if fold.metric.on_shared:
        return new_scratch(n, start, n, int(work.max(initial=0))), []
    spare = index.spare_scratch.setdefault((fold.start_spelled, n_keys := most_keys(n, k)), [])
    try:
        return spare.pop(), spare
    except IndexError:
        return new_scratch(n, start, n_keys, 0), spare


def _closed_up(best: TopK, found: Array, blocks: list[tuple[int, int]]) -> TopK:
    """Close the gap that each block left where its queries had fewer matches than there was room for."""
    indptr = offsets_of(found)
    for first, last in blocks:
        start, to, stop = best.indptr[first], indptr[first], indptr[last]
        if start != to:
            for array in best[1:]:
                array[to:stop] = array[start : start + stop - to]
    is_mostly_used = 2 * indptr[-1] >= best.indptr[-1]
    return TopK(
        indptr, *(array[: indptr[-1]] if is_mostly_used else array[: indptr[-1]].copy() for array in best[1:])
    )
