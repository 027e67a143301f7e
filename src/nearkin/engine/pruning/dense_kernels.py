"""The compiled loops of `dense`: keeping the highest products, and summing chosen pairs exactly."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64, uint64

from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.engine.kernels.intrinsics import lowest_bit

GROUP = 4
"""So many pairs are summed side by side, since each sum must wait for its own last addition."""

_RUN = 64  # products are compared in runs, with a bit for each


class Heaps(NamedTuple):
    """For each query, a min-heap of the candidates with the highest products. An empty place holds -1."""

    products: Array
    positions: Array
    lowest: Array
    """The top of each heap, side by side."""

    @classmethod
    def empty(cls, n_queries: int, size: int, floor: float) -> "Heaps":
        """Heaps that take only products above `floor`."""
        products = np.full((n_queries, size), floor, np.float32)
        return cls(products, np.full((n_queries, size), -1, np.int32), products[:, 0].copy())


@kernel
def offer_tile(
    tile: Array, first_query: int, first_candidate: int, both_ways: bool, selves: Array, heaps: Heaps
) -> None:
    """Offer each product to its row's heap and, if `both_ways`, to its column's."""
    width, limits = tile.shape[1], heaps.lowest[first_candidate if both_ways else 0 :]
    for row in range(tile.shape[0]):
        query, products = first_query + row, tile[row]
        for start in range(0, width, _RUN):
            limit = heaps.lowest[query]
            if start + _RUN <= width:  # a fixed length lets the compiler unroll the comparison
                passed = _above(products, limit, limits, both_ways, start, _RUN)
            else:
                passed = _above(products, limit, limits, both_ways, start, width - start)
            while passed:
                column = start + int64(lowest_bit(passed))
                passed &= passed - uint64(1)
                product, candidate = products[column], first_candidate + column
                if product > heaps.lowest[query] and candidate != selves[query]:
                    _push(heaps, query, product, candidate)
                if both_ways and product > heaps.lowest[candidate]:
                    _push(heaps, candidate, product, query)


def _above(products: Array, limit: float, limits: Array, both_ways: bool, start: int, count: int) -> Any:
    """A bit for each of `count` products that passes its row's `limit`, or its column's."""
    passed = uint64(0)
    if both_ways:
        for lane in range(count):
            at = uint64(start + lane)
            passed |= uint64((products[at] > limit) | (products[at] > limits[at])) << uint64(lane)
    else:
        for lane in range(count):
            passed |= uint64(products[uint64(start + lane)] > limit) << uint64(lane)
    return passed


def _push(heaps: Heaps, query: Any, product: float, candidate: Any) -> None:
    """Put a candidate in the place of the lowest."""
    products, positions = heaps.products[uint64(query)], heaps.positions[uint64(query)]
    at, child, last = 0, 1, len(products) - 1
    while child <= last:
        child += products[uint64(min(child + 1, last))] < products[uint64(child)]
        if products[uint64(child)] >= product:
            break
        products[uint64(at)], positions[uint64(at)] = products[uint64(child)], positions[uint64(child)]
        at, child = child, 2 * child + 1
    products[uint64(at)], positions[uint64(at)] = product, candidate
    heaps.lowest[uint64(query)] = products[0]


@kernel
def sum_pairs(queries: Array, candidates: Array, kept: Array, of_gaps: bool, sums: Array) -> None:
    """Σxy, or Σ(x - y)² if `of_gaps`, of each query with those that it `kept`, column by column."""
    for query in range(len(queries)):
        xs, chosen = queries[query], kept[query]
        for at in range(0, len(chosen), GROUP):
            if chosen[at] < 0:
                break
            first, second = candidates[chosen[at]], candidates[max(chosen[at + 1], 0)]
            third, fourth = candidates[max(chosen[at + 2], 0)], candidates[max(chosen[at + 3], 0)]
            a = b = c = d = 0.0
            for column in range(uint64(len(xs))):
                a += _term(xs[column], first[column], of_gaps)
                b += _term(xs[column], second[column], of_gaps)
                c += _term(xs[column], third[column], of_gaps)
                d += _term(xs[column], fourth[column], of_gaps)
            sums[query, at], sums[query, at + 1], sums[query, at + 2], sums[query, at + 3] = a, b, c, d


def _term(x: Any, y: Any, of_gaps: bool) -> Any:
    gap = float64(x) - float64(y)
    return gap * gap if of_gaps else float64(x) * float64(y)
