"""Choosing the traversal from the data, and cutting the work into blocks.

Costs are rough counts of CPU cycles, checked on one AVX-512 machine against runs with the split
forced at several places. A poor estimate only costs time: every plan gives the same bits.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import check_choice
from nearkin.engine.fold import Fold
from nearkin.engine.kernels.panel_fold import LANES

TRAVERSALS = ("plain", "scatter", "direct", "panel", "mixed")

MOST_PLAIN_ENTRIES = 256
_SHORTEST_BLOCK, _LONGEST_BLOCK = 1e6, 2e8
_BLOCKS_PER_THREAD = 16
_BAND_BYTES = 2**19
_LEAST_BAND_COST = 600
_FEW_QUERIES = 2000
_MATCH_COST = 30.0
_DIRECT_SHARE = 0.25
_LEAST_FOR_A_PANEL = 500_000


class Forced(NamedTuple):
    traversal: str | None = None
    block_rows: int | None = None
    head: int | None = None


_forced: ContextVar[Forced] = ContextVar("forced", default=Forced())  # noqa: B039


@contextmanager
def forced(
    traversal: str | None = None, block_rows: int | None = None, head: int | None = None
) -> Iterator[None]:
    """Overrule the plan, for tests and benchmarks.

    `traversal` is one of TRAVERSALS: "direct" is scatter with positions as slots, and "mixed" sends
    the larger half of the rows through the panel. `head` sends that many. `block_rows` also
    cuts the panel into three bands.
    """
    check_choice("traversal", traversal, (None, *TRAVERSALS))
    token = _forced.set(Forced(traversal, block_rows, head))
    try:
        yield
    finally:
        _forced.reset(token)


def is_forced() -> bool:
    """Whether a test or a benchmark has overruled the plan."""
    return any(_forced.get())


def prefers_plain(n_entries: int, is_cached: Callable[[], bool]) -> bool:
    """Whether to use the plain traversal: a tiny table is done long before its metric would be compiled."""
    if (traversal := _forced.get().traversal) is not None:
        return traversal == "plain"
    return n_entries <= MOST_PLAIN_ENTRIES and not is_cached()


def direct_from(n_candidates: int) -> int:
    """The number of postings from which scanning every candidate is cheaper than tracking those met."""
    usual = max(1, int(n_candidates * _DIRECT_SHARE))
    return {"scatter": 2**62, "direct": 1}.get(_forced.get().traversal or "", usual)


def scatter_cost(work: Array, n_candidates: Array | int, fold: Fold) -> Array:
    """The cost of one query that walks `work` postings."""
    tracked = work * (7.0 + 1.2 * fold.width)
    direct = work * (1.3 + 0.8 * fold.width) + n_candidates * (1.6 + 0.3 * fold.width)
    return np.minimum(tracked, direct)


def entry_cost(fold: Fold, column_bytes: int, n_columns: int) -> float:
    """The cost of streaming one entry past a panel."""
    cell_bytes, panel_bytes = column_bytes / LANES, n_columns * column_bytes
    if cell_bytes < 1:
        arithmetic = 1.5 if fold.counts_only else 6.0
    else:
        arithmetic = 1.5 + 1.5 * fold.n_sums if cell_bytes == 1 else 5.0 + 5.0 * fold.width
    per_line = 1.0 if panel_bytes < 2**20 else 3.0 if panel_bytes < 2**24 else 6.0
    return max(arithmetic, max(cell_bytes, 1) * per_line)


def band_count(panel_bytes: int, row_cost: float) -> int:
    """Enough bands of columns for one to stay in the cache, if a row still has enough to do in each."""
    if _forced.get().block_rows:
        return 3
    return max(1, min(-(-panel_bytes // _BAND_BYTES), int(row_cost // _LEAST_BAND_COST)))


ROW_COST = 130.0
"""The cost of finishing one streamed row's 64 pairs."""


def _offers_cost(k: int, offered: Array | int) -> Array:
    """The cost of keeping one shortlist, to which so many candidates come."""
    return np.asarray(30.0 * np.minimum(offered, k * (1 + np.log(np.maximum(offered / k, 1)))))


def _forced_head(n_rows: int) -> int | None:
    traversal, _, head = _forced.get()
    if head is not None:
        return min(head, n_rows)
    return None if traversal is None else {"panel": n_rows, "mixed": n_rows // 2}.get(traversal, 0)


def is_worth_a_panel(work: int) -> bool:
    """Whether to consider panels for so many postings. Fewer are scattered in a millisecond."""
    return work >= _LEAST_FOR_A_PANEL or is_forced()


def head_among(sizes: Array, meetings: Array, k: int, fold: Fold, per_entry: float, passes: int) -> int:
    """How many of the largest rows should meet all others in panels. `sizes` descends."""
    n = len(sizes)
    if (head := _forced_head(n)) is not None:
        return head
    heads = np.append(np.arange(0, n, LANES), n)
    entries_left = int(sizes.sum()) - offsets_of(sizes)[heads]
    panels = offsets_of((passes * (entries_left * per_entry + (n - heads) * ROW_COST))[:-1].astype(np.int64))
    lists = (
        heads * _offers_cost(k, n) + (n - heads) * _offers_cost(k, heads) + (heads > 0) * entries_left[0] * 2
    )
    tail = (n - heads) * scatter_cost(np.append(meetings, 0)[heads] / np.maximum(n - heads, 1), n, fold)
    return int(heads[np.argmin(panels + lists + tail + entries_left * 8)])


def head_for(work: Array, n_candidates: int, n_entries: int, k: int, fold: Fold, per_entry: float) -> int:
    """How many queries should meet the candidates in panels. `work` descends."""
    if (head := _forced_head(len(work))) is not None:
        return head
    heads = np.append(np.arange(0, len(work), LANES), len(work))
    panels = (
        np.arange(len(heads)) * (n_entries * per_entry + n_candidates * ROW_COST)
        + (heads > 0) * n_entries * 3
    )
    scattered = offsets_of(scatter_cost(work, n_candidates, fold).astype(np.int64))
    return int(heads[np.argmin(panels + heads * _offers_cost(k, n_candidates) - scattered[heads])])


def scatter_blocks(
    work: Array, room: Array, n_candidates: int, fold: Fold, threads: int
) -> list[tuple[int, int]]:
    """Cut queries into runs of about equal cost. Each walks `work` postings, and has `room` for matches."""
    if len(work) < _FEW_QUERIES and work.sum() < _SHORTEST_BLOCK / 10 and not is_forced():
        return [(0, len(work))]
    slowdown = 20 if fold.metric.on_shared else 1
    costs = offsets_of(
        (scatter_cost(work, n_candidates, fold) * slowdown + room * _MATCH_COST).astype(np.int64)
    )
    return blocks(costs, 0, len(work), block_cost(costs[-1], threads))


def block_cost(total: float, threads: int) -> float:
    """The cost of a block: enough to hide the call, but little enough to share out and to answer Ctrl-C."""
    return min(max(total / (threads * _BLOCKS_PER_THREAD), _SHORTEST_BLOCK), _LONGEST_BLOCK)


def blocks(costs_before: Array, begin: int, end: int, target: float) -> list[tuple[int, int]]:
    """Cut the rows from `begin` up to `end` into runs that cost about `target`."""
    if step := _forced.get().block_rows:
        cuts = list(range(begin + step, end, step))
    elif (cost := costs_before[end] - costs_before[begin]) < 1.5 * target:
        cuts = []
    else:
        marks = np.linspace(costs_before[begin], costs_before[end], round(cost / target) + 1)[1:-1]
        cuts = [cut for cut in sorted(set(costs_before.searchsorted(marks).tolist())) if begin < cut < end]
    return list(zip([begin, *cuts], [*cuts, end], strict=True))
