"""Setting up and running the scatter traversal, which also finishes the panel's shortlists."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.matrix import Matrix
from nearkin.core.memory import check_room
from nearkin.core.resources import Resources
from nearkin.core.threads import share_out, thread_count
from nearkin.engine import plan
from nearkin.engine.fold import Fold
from nearkin.engine.kernels import layouts
from nearkin.engine.kernels.scatter import Job, Queries, Scratch, most_keys, new_scratch, scatter
from nearkin.engine.kernels.selection import tie_shift
from nearkin.engine.kernels.shortlists import Shortlists, new_shortlists
from nearkin.engine.parts import Index, PreparedRows, TopK

_NO_LISTS = new_shortlists(0, 1, 1, 0)
_NO_SHORTLIST = np.full(1, -1, np.int32)
_NO_COPIES = np.empty(0, np.int32), TopK.empty(np.empty(0, np.int64))
_MATCH_BYTES = 16


class Search(NamedTuple):
    """One call of the engine."""

    queries: PreparedRows
    index: Index  # type: ignore[assignment]
    fold: Fold
    k: int
    skip: tuple[Array, Array]
    """The int64 offsets and int32 positions of the candidates that each query must not match."""
    n_columns: int
    resources: Resources


class Listed(NamedTuple):
    """What the panel found: shortlist i is that of query `owners[i]`, and the first few are complete."""

    lists: Shortlists
    owners: Array
    n_complete: int


def work_of(matrix: Matrix, rows: Array, column_sizes: Array) -> tuple[Array, int]:
    """How many postings each of `rows` walks, with 0 for the other rows; and how many in all."""
    work = np.zeros(matrix.n_rows, np.int64)
    return work, layouts.count_work(matrix, column_sizes, rows, work)


def scatter_all(
    search: Search,
    postings: Matrix,
    work: Array,
    most_met: Array,
    listed: Listed | None,
    copies: tuple[Array, TopK] = _NO_COPIES,
) -> TopK:
    """Each query's top k. It walks `work` postings, in which it meets at most `most_met` candidates.

    `copies` says which of some finished lists each query copies instead, or -1.
    """
    queries, index, fold, k, skip, _, resources = search
    n_queries, threads = queries.matrix.n_rows, thread_count(resources.threads)
    lists, shortlist, n_complete = _NO_LISTS, _NO_SHORTLIST.repeat(n_queries), 0
    if listed is not None:
        (lists, owners, n_complete), most_met = listed, most_met.copy()
        shortlist[owners] = np.arange(len(owners))
        most_met[owners] += lists.counts
    room = np.minimum(most_met, k)
    check_room(int(room.sum()) * _MATCH_BYTES, "The results", "Ask for fewer matches.")
    top, found = TopK.empty(room), np.empty(n_queries, np.int64)
    asked, compiled = Queries(queries.row_stats, *skip, shortlist, n_complete, *copies), fold.bind(scatter)
    arguments = queries.matrix, postings, asked, index.row_stats, lists, _job(search), top, found

    def run(mine: Iterator[tuple[int, int]]) -> None:
        scratch, spare = _scratch(search)
        for block in mine:
            compiled(*block, scratch, *arguments)
        spare.append(scratch)

    blocks = plan.scatter_blocks(work, room, index.n_rows, fold, threads)
    share_out(blocks, run, threads, "Matching")
    return _closed_up(top, found, blocks)


def scatter_one(search: Search) -> TopK:
    """`scatter_all` for one query, where the cost of the call itself is most of the time."""
    k, indptr = search.k, np.array((0, search.k))
    positions, scores, overlaps = np.empty(k, np.int32), np.empty(k), np.empty(k, np.int32)
    top, (scratch, spare) = TopK(indptr, positions, scores, overlaps), _scratch(search)
    search.fold.bind(scatter)(*_for_one(search, scratch, search.index.postings, top))
    spare.append(scratch)
    found = indptr.item(1)
    return top if found == k else TopK(indptr, positions[:found], scores[:found], overlaps[:found])


def is_cached(search: Search) -> bool:
    """Whether scattering would compile nothing for this metric."""
    compiled = search.fold.bind(scatter)
    return compiled.is_loaded or compiled.is_cached(
        *_for_one(search, _scratch(search)[0], search.index.stored, TopK.empty(np.zeros(0, np.int64)))
    )


def _for_one(search: Search, scratch: Scratch, postings: Matrix, top: TopK) -> tuple[Any, ...]:
    """The kernel's arguments for one query, whose count of matches becomes the end of `top`."""
    matrix, row_stats, _ = search.queries
    asked, candidates = (
        Queries(row_stats, *search.skip, _NO_SHORTLIST, 0, *_NO_COPIES),
        search.index.row_stats,
    )
    return 0, 1, scratch, matrix, postings, asked, candidates, _NO_LISTS, _job(search), top, top.indptr[1:]


def _job(search: Search) -> Job:
    n, fold = search.index.n_rows, search.fold
    settings = "y_size" in fold.metric.reads, fold.start, fold.scoring(search.n_columns)
    return Job(search.k, tie_shift(n), plan.direct_from(n), *settings)


def _scratch(search: Search) -> tuple[Scratch, list[Scratch]]:
    """Working memory, and where to put it back. After a failure it is dirty, and must not go back."""
    index, start, n = search.index, search.fold.start, search.index.n_rows
    if search.fold.metric.on_shared:
        matrix = search.queries.matrix
        most_shared = matrix.row_sums(index.column_sizes[matrix.indices]).max(initial=0)
        return new_scratch(n, start, n, int(most_shared)), []
    spare = index.spare_scratch.setdefault((start.tobytes(), n_keys := most_keys(n, search.k)), [])
    try:
        return spare.pop(), spare
    except IndexError:
        return new_scratch(n, start, n_keys, 0), spare


def _closed_up(top: TopK, found: Array, blocks: list[tuple[int, int]]) -> TopK:
    """Close the gap that each block left where its queries had fewer matches than there was room for."""
    indptr = offsets_of(found)
    for first, last in blocks:
        start, to, stop = top.indptr[first], indptr[first], indptr[last]
        if start != to:
            for array in top[1:]:
                array[to:stop] = array[start : start + stop - to]
    total = indptr.item(-1)
    is_mostly_used = 2 * total >= top.indptr[-1]
    return TopK(indptr, *(array[:total] if is_mostly_used else array[:total].copy() for array in top[1:]))
