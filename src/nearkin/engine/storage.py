"""How the panel traversal holds values: the narrowest way that is exact for the data."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.core.arrays import Array, frozen, offsets_of
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.core.threads import share_out, thread_count
from nearkin.engine import plan
from nearkin.engine.fold import Fold
from nearkin.engine.kernels import layouts
from nearkin.engine.kernels.panel_fold import LANES

_MOST_UNITS = 32  # so that 64 products fit in 16 bits
_MOST_EXACT_OVERLAP = 2**21  # so that a product of two sums fits in 53 bits
_MATCH_BYTES, _ENTRY_BYTES = 40, 48
_SAMPLE = 512
_CACHED_COLUMNS = 1024  # a float64 panel of so many stays in the cache, and needs no conversion
_MOST_PANEL_BYTES = 2**28

Ordered = tuple[Matrix, Array]
"""A matrix, and which of its rows to take in what order."""


class Storage(NamedTuple):
    """The type of a panel's cells.

    As uint8, values are codes: value * scale + 1. As uint64, a column is a bit for each lane.
    """

    dtype: Any
    scale: float = 1.0
    run: int = 255
    products: Array | None = None
    """For bits: what a pair gains from each column that it shares. Empty if only the count matters."""

    @property
    def in_bits(self) -> bool:
        return self.products is not None

    @property
    def column_cells(self) -> int:
        return 1 if self.in_bits else LANES

    @property
    def column_bytes(self) -> int:
        return int(self.column_cells * np.dtype(self.dtype).itemsize)


class Encoded(NamedTuple):
    """Rows in a new order, whose values are `cells` of one storage and not in the matrix."""

    pattern: Matrix
    cells: Array


class Arranged(NamedTuple):
    """The rows that are laid out in panels, and those that stream past them."""

    storage: Storage
    laid: Encoded
    streamed: Encoded
    is_full: bool


def storages(fold: Fold, laid: Matrix, streamed: Matrix) -> list[Storage]:
    """The storages to try, narrowest first; none if the panel cannot be used.

    A sample proposes them, and `arranged` proves one.
    """
    found = [] if fold.metric.on_shared else _proposed(fold, laid, streamed)
    return found if found and found[0].column_bytes * laid.n_columns <= _MOST_PANEL_BYTES else []


def storages_within(
    resources: Resources, k: int, fold: Fold, laid: Matrix, streamed: Matrix
) -> list[Storage]:
    """`storages`, or none if the panels, their lists and the copied rows would pass the memory budget."""
    choices = storages(fold, laid, streamed)
    if not choices or resources.memory is None:
        return choices
    n_rows, n_entries = laid.n_rows + streamed.n_rows, laid.n_entries + streamed.n_entries
    panels = thread_count(resources.threads) * laid.n_columns * choices[0].column_bytes
    needed = panels + n_rows * min(k, n_rows) * _MATCH_BYTES + n_entries * _ENTRY_BYTES
    return choices if needed <= resources.memory else []


def _proposed(fold: Fold, *matrices: Matrix) -> list[Storage]:
    if fold.counts_only:
        return [Storage(np.uint64, products=np.empty(0))]
    sample = np.concatenate([m.values[:: m.n_entries // _SAMPLE + 1] for m in matrices], dtype=np.float64)
    low, high = min(m.extent[0] for m in matrices), max(m.extent[1] for m in matrices)
    found = []
    if fold.n_sums and low >= 0 and (fold.sums_products or matrices[0].sizes.max() < _MOST_EXACT_OVERLAP):
        exact = (s for s in (1.0, 2.0, 4.0) if high * s <= _MOST_UNITS and not (sample * s % 1).any())
        found += [Storage(np.uint8, s, min(255, 65535 // max(1, int(high * s)) ** 2)) for s in exact]
    if fold.sums_products and not found and (products := _column_products(*matrices)) is not None:
        return [Storage(np.uint64, products=products)]
    fits_float32 = max(high, -low) < 1e38 and (sample.astype(np.float32) == sample).all()
    if fits_float32 and matrices[0].n_columns > _CACHED_COLUMNS:
        found.append(Storage(np.float32))
    return [*found, Storage(np.float64)]


def _column_products(first: Matrix, second: Matrix) -> Array | None:
    """None unless, in each matrix, all the entries of a column have one value."""
    factors = []
    for matrix in (first,) if first is second else (first, second):
        factors.append(np.full(matrix.n_columns, np.nan))
        if not layouts.find_column_values(matrix, factors[-1]):
            return None
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(factors[0] * factors[-1])


def arranged(choices: list[Storage], laid: Ordered | None, streamed: Ordered, threads: int) -> Arranged:
    """In the first storage that holds every value. With no `laid`, the streamed rows are laid out too."""
    matrices = [side[0] for side in (laid, streamed) if side]
    is_full = all(matrix.n_entries == matrix.n_rows * matrix.n_columns for matrix in matrices)
    for storage in choices:
        ys = _rearranged(*streamed, storage, threads)
        if ys and (xs := _rearranged(*laid, storage, threads) if laid else ys):
            return Arranged(storage, xs, ys, is_full and not storage.in_bits)
    raise AssertionError("float64 holds every value")


def _rearranged(matrix: Matrix, order: Array, storage: Storage, threads: int) -> Encoded | None:
    """None if a value does not fit the storage."""
    offsets = offsets_of(matrix.sizes[order])
    total = int(offsets[-1])
    indices = np.empty(total, np.int32)
    cells = np.empty(0, np.uint8) if storage.in_bits else np.empty(total, storage.dtype)
    scale = (storage.scale, 1.0 if storage.dtype == np.uint8 else 0.0)
    arguments = (matrix, frozen(order, np.int64), offsets, indices, cells, scale)
    fits: list[bool] = []
    blocks = plan.blocks(offsets, 0, len(order), plan.block_cost(total, threads))
    share_out(blocks, lambda mine: fits.extend(layouts.rearrange(*one, *arguments) for one in mine), threads)
    pattern = Matrix(offsets, indices, np.empty(0), matrix.n_columns)
    return Encoded(pattern, cells if storage.products is None else storage.products) if all(fits) else None
