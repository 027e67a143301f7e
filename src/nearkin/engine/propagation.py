"""Polynomials of a walk from items to their users and back, applied with no item-by-item array.

With R the 0/1 matrix of users by items, one step of the walk is W = diag(item_scales) Rᵀ diag(user_scales) R:
two passes over the entries. The polynomials are written in the terms (2W - I)^j W, for j from 0. Plain powers
of W span the same, but they are so alike that their weights would cancel beyond what float32 can hold.
"""

from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.matrix import Matrix
from nearkin.engine.kernels.propagation import LANES, gather_one, gather_panel

_POWER_STEPS = 16  # the eigenvalue only sets a scale, so a rough one will do
_RANDOM_PANELS = 2
_MOST_ALONE = 4  # a panel is about as much work as this many single signals


class Walk(NamedTuple):
    """The links between users and items, both ways, and a float32 scale for each user and item."""

    by_user: Matrix
    by_item: Matrix
    user_scales: Array
    item_scales: Array


def walk_of(links: Matrix, user_scales: Array, item_scales: Array) -> Walk:
    """Make the walk over `links`, scaled so that its largest eigenvalue is about 1."""
    walk = Walk(links, links.T, user_scales.astype(np.float32), item_scales.astype(np.float32))
    signal, growth = np.ones(links.n_columns, np.float32), 1.0
    for _ in range(_POWER_STEPS):
        signal = stepped(walk, signal)
        growth = float(signal.max(initial=0)) or 1.0
        signal /= growth
    return walk._replace(user_scales=walk.user_scales / growth)


def stepped(walk: Walk, signal: Array) -> Array:
    """Return W times a vector that has a number for each item."""
    panel = _Panel(walk, 1)
    panel.items[:, 0] = signal
    panel.step()
    return panel.items[:, 0]


def local_density(walk: Walk) -> Array:
    """Estimate the squared length of each row of W² diag(item_scales)^½, from random signals.

    It is high for an item in a tight cluster, which sends back much of what it receives.
    """
    random, squares = np.random.default_rng(0), np.zeros(len(walk.item_scales))
    for _ in range(_RANDOM_PANELS):
        panel = _Panel(walk, LANES)
        panel.items[:] = 2 * random.integers(2, size=panel.items.shape, dtype=np.int8) - 1
        panel.items *= np.sqrt(walk.item_scales)[:, None]
        panel.step()
        panel.step()
        squares += np.square(panel.items).sum(axis=1)
    return squares / (_RANDOM_PANELS * LANES)


def filtered(walk: Walk, signals: Matrix, coefficients: Array) -> Array:
    """Return the sum over j of (2W - I)^j W x_j for up to `LANES` signals, as signals by items.

    A row of `signals` says which items a signal has, and coefficients[j] gives x_j a value for each entry.
    By Horner's rule the whole sum takes one step for each j.
    """
    if not signals.n_entries:
        return np.zeros((signals.n_rows, signals.n_columns), np.float32)
    if 1 < signals.n_rows <= _MOST_ALONE:
        rows = [(signals.between(at, at + 1), signals.indptr[at : at + 2]) for at in range(signals.n_rows)]
        return np.concatenate([filtered(walk, row, coefficients[:, slice(*span)]) for row, span in rows])
    panel, cells = _Panel(walk, signals.n_rows), (signals.indices, signals.entry_rows())
    for power in reversed(range(len(coefficients))):
        panel.items[cells] += coefficients[power].astype(np.float32)
        panel.step(shifted=power > 0)
    return panel.items.T[: signals.n_rows]


def terms_at(walk: Walk, signals: Matrix, wanted: Matrix, n_terms: int) -> Array:
    """Return (2W - I)^j W x for each j below `n_terms`, at the entries of `wanted`.

    `signals` holds up to `LANES` signals x, and `wanted` has a row for each.
    """
    panel, cells = _Panel(walk, signals.n_rows), (wanted.indices, wanted.entry_rows())
    panel.items[signals.indices, signals.entry_rows()] = signals.values
    terms = np.empty((n_terms, wanted.n_entries), np.float32)
    for power in range(n_terms):
        panel.step(shifted=power > 0)
        terms[power] = panel.items[cells]
    return terms


def contributions(walk: Walk, items: Array, coefficients: Array, target: int) -> Array:
    """Split what `filtered` gives the item `target` into a part for each of the signals' `items`.

    W is a diagonal times a symmetric matrix, so one walk from the target tells what every item sends to it.
    """
    n_items = len(walk.item_scales)
    start, wanted = (
        Matrix.of_ones(np.array([0, len(at)]), at, n_items) for at in (np.array([target]), items)
    )
    received = (terms_at(walk, start, wanted, len(coefficients)) * coefficients).sum(axis=0)
    return np.asarray(received * walk.item_scales[target] / walk.item_scales[items])


class _Panel:
    """Signals side by side: `items` has a row for each item and a lane for each signal."""

    def __init__(self, walk: Walk, n_signals: int) -> None:
        self.walk = walk
        self.gather, width = (gather_one, 1) if n_signals == 1 else (gather_panel, LANES)
        self.items = _aligned_zeros(walk.by_item.n_rows * width).reshape(-1, width)
        self.users = _aligned_zeros(walk.by_user.n_rows * width)

    def step(self, shifted: bool = False) -> None:
        """Multiply every signal by W or, if `shifted`, by 2W - I."""
        walk, items = self.walk, self.items.reshape(-1)
        scales, keep = (2 * walk.item_scales, -1.0) if shifted else (walk.item_scales, 0.0)
        self.gather(walk.by_user, items, walk.user_scales, 0.0, self.users)
        self.gather(walk.by_item, self.users, scales, keep, items)


def _aligned_zeros(count: int) -> Array:
    """Make float32 zeros that start on a cache line, so that no row of a panel spans a line more."""
    room = np.zeros(count + 16, np.float32)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + count]
