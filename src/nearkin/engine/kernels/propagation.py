"""Sums over the rows of a sparse matrix, for one signal or for a panel of signals side by side.

Each signal has a float32 lane of its own and is added up in the order of the row's entries. So its
result has the same bits in any lane, beside any other signals, and in both kernels.
"""

from typing import Any

import numpy as np
from numpy import uint64

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix
from nearkin.engine.kernels.intrinsics import on_stack, prefetch

LANES = 64
"""The width of a panel. LLVM unrolls a loop over fewer lanes before it can turn it into vector code."""

_LINE = 16  # float32 lanes in a cache line
_AHEAD = 16  # entries between asking memory for a row of the panel and adding it


@kernel
def gather_panel(links: Matrix, source: Array, scales: Array, keep: float, target: Array) -> None:
    """Set target[r] to scales[r] * (the sum of `source` over the links of row r) + keep * target[r]."""
    _gather(links, source, scales, np.float32(keep), target, on_stack(LANES, np.float32))


@kernel
def gather_one(links: Matrix, source: Array, scales: Array, keep: float, target: Array) -> None:
    """`gather_panel` for arrays of one lane."""
    _gather(links, source, scales, np.float32(keep), target, on_stack(1, np.float32))


def _gather(links: Matrix, source: Array, scales: Array, keep: Any, target: Array, totals: Array) -> None:
    width, last = uint64(len(totals)), uint64(len(links.indices) - 1)
    for row in range(uint64(len(scales))):
        for lane in range(width):
            totals[lane] = 0
        for entry in range(links.indptr[row], links.indptr[row + uint64(1)]):
            coming = links.indices[min(entry + uint64(_AHEAD), last)] * width
            for line in range(width // uint64(_LINE)):
                prefetch(source, coming + line * uint64(_LINE))
            start = links.indices[entry] * width
            for lane in range(width):
                totals[lane] += source[start + lane]
        # Both loops touch one array each, so the compiler need not fear that the arrays overlap.
        scale = scales[row]
        for lane in range(width):
            totals[lane] = scale * totals[lane] + keep * target[row * width + lane]
        for lane in range(width):
            target[row * width + lane] = totals[lane]
