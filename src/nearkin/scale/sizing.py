"""What a search needs of memory, and cutting its rows into blocks that fit. Estimates err high."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.matrix import Matrix
from nearkin.core.memory import check_budget
from nearkin.engine.kernels.panel import LANES

ENTRY_BYTES = 48
"""A copy of an entry, its prepared values, and then `prepare`'s temporaries or the engine's layouts."""
SHORTLIST_BYTES = 40
RESULT_BYTES = 16
_MATCH_BYTES = SHORTLIST_BYTES + 3 * RESULT_BYTES  # found by a tile, held so far, and merged
_ROW_BYTES, _ROW_BYTES_PER_THREAD = 400, 120
_LINE_BYTES = 48  # the totals and the plan, for each row and each column of the whole table
_TILES_PER_SLOT = 8
_MOST_BLOCKS = 1000
STREAM = "Fewer matches need less, as does streaming them with neighbor_blocks or write_neighbors."


def whole_bytes(n_rows: int, n_columns: int, n_entries: int, n_matches: int, threads: int) -> int:
    """What a search takes in one piece."""
    return (
        n_entries * ENTRY_BYTES
        + n_matches * (SHORTLIST_BYTES + RESULT_BYTES)
        + n_rows * _row_bytes(threads)
        + n_columns * _LINE_BYTES
        + _panel_bytes(n_columns, threads)
    )


def _row_bytes(threads: int) -> int:
    return _ROW_BYTES + threads * _ROW_BYTES_PER_THREAD


def _panel_bytes(n_columns: int, threads: int) -> int:
    return threads * min(n_columns * LANES * 8, 2**28)


def most_matches(slabs: Iterable[tuple[int, Matrix]], others_per_column: Array, k: int) -> Array:
    """A bound for each row: it cannot match more rows than share its columns."""
    met = [slab.row_sums(others_per_column[slab.indices]) for _, slab in slabs]
    return np.asarray(np.minimum(np.concatenate(met), k), np.int64)


class Load(NamedTuple):
    """For each row, its entries and at most how many matches it gets."""

    sizes: Array
    matches: Array | int

    def weights(self, threads: int) -> Array:
        return np.asarray(self.sizes * ENTRY_BYTES + self.matches * _MATCH_BYTES + _row_bytes(threads))


def tile_room(loads: list[Load], n_columns: int, threads: int, budget: int, held: int) -> int:
    """The bytes left for a tile beside `held` results. Refuses a budget that is too small to work in."""
    fixed = held + (n_columns + sum(len(load.sizes) for load in loads)) * _LINE_BYTES
    least = max(
        max(int(w.max(initial=0)), int(w.sum()) // _MOST_BLOCKS)
        for w in (one.weights(threads) for one in loads)
    )
    advice = "Raise memory= (--memory). " + (STREAM if held else "Fewer matches need less.")
    check_budget(fixed + 3 * least, budget, "Even in tiles, this search", advice)
    return budget - fixed


def blocks_of(load: Load, n_columns: int, threads: int, room: int, slots: int, by_size: bool) -> list[Array]:
    """The positions of the rows of each block. Two blocks and their panels fit in `room`.

    `by_size` puts rows of like size together, so that in a tile small rows stream past large ones, as
    they do in one piece. The smallest come first, as their tiles take longest.
    """
    order = np.argsort(load.sizes, kind="stable") if by_size else np.arange(len(load.sizes))
    before = offsets_of(load.weights(threads)[order])
    most = (room - min(room // 3, _panel_bytes(n_columns, threads))) // 2
    fewest = math.ceil(math.sqrt(2 * _TILES_PER_SLOT * slots)) if slots > 1 else 1
    cuts = [0]
    while (start := cuts[-1]) < len(order):
        left = int(before[-1] - before[start])
        even = -(-left // max(fewest - len(cuts) + 1, -(-left // most)))
        stop = int(before.searchsorted(before[start] + even))
        cuts.append(max(start + 1, stop - int(before[stop] - before[start] > most)))
    return [np.sort(rows).astype(np.int32) for rows in np.split(order, cuts[1:-1])]
