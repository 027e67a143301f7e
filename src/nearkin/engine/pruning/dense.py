"""The best matches among full rows, such as embeddings, chosen by a float32 matrix product.

1. Each row becomes a float32 vector, such that the product u of two vectors bounds their score from above.
2. BLAS gives u for a tile of pairs at a time. Each query keeps the candidates with the highest u, a few
   more than k, in a heap. Among the rows of one table, a tile serves both directions.
3. Those candidates are scored exactly. Every other one has a u no higher than the lowest in the heap. If
   the k-th exact score beats the ceiling that this u allows, the list is proven. Ties and near-duplicates
   can prevent that, and the caller then gives the row to the full search.

**Why u is a bound.** Take rows of d columns, and e = (d + 8) / 2²³. Rounding two vectors a and b of up to
d + 2 numbers to float32, and adding their products in any order, errs by at most about (d + 4) / 2²⁴ times
Σ|ab| (Higham, Accuracy and Stability of Numerical Algorithms, section 3.1). That is under e/2 times Σ|ab|.

- "dot": a = (x, √e ‖x‖). The last coordinate adds e ‖x‖ ‖y‖, and Σ|xy| ≤ ‖x‖ ‖y‖. So u ≥ Σxy.
- "cosine": the same, for rows of unit length.
- "distance": x and y are first moved by the candidates' mean. With h(x) = (1/2 - e) ‖x‖², a = (x, -h(x), 1)
  and b = (y, 1, -h(y)). Their exact product is -‖x - y‖² / 2 + e s, where s = ‖x‖² + ‖y‖². As Σ|ab| ≤ s, the
  product errs by under e s / 2, and the float32 norms by under e s / 4. So u ≥ -‖x - y‖² / 2.

What is left of each margin far exceeds the float64 rounding of the exact sum. Values are at most 1e15, so
nothing overflows, and all that underflow can lose is below d times 1e-22, which the ceiling adds.
"""

import threading
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np

from nearkin.core import ragged
from nearkin.core.arrays import Array, offsets_of
from nearkin.core.threads import map_in_threads, share_out
from nearkin.engine.parts import PreparedRows, TopK
from nearkin.engine.pruning import dense_kernels
from nearkin.engine.pruning.blas import one_blas_thread
from nearkin.engine.pruning.dense_kernels import Heaps
from nearkin.engine.pruning.ranking import ranked, score_at_distance
from nearkin.metrics.metric import Metric

_LARGEST_VALUE, _UNDERFLOW = 1e15, 1e-22
_FEWEST_COLUMNS, _MOST_COLUMNS = 8, 2**16
_FEWEST_QUERIES = 64
_LEAST_WORK = 2**26  # the full search does so many steps in the time that it takes to set BLAS's threads
_CANDIDATES_PER_KEPT = 24  # scoring one kept pair exactly costs as much as so many pairs in a panel
_ROUNDING = 2.0**-36  # more than rounding a score to 40 bits can move it
_NEAR_ZERO = 1e-12  # a metric may snap so small a cosine to 0
_QUERIES_AT_ONCE = 512


def applies(queries: PreparedRows, candidates: PreparedRows, metric: Metric, k: int) -> bool:
    """Whether the bound holds for these rows, and is worth its setting up."""
    matrices = queries.matrix, candidates.matrix
    return (
        _FEWEST_COLUMNS <= matrices[0].n_columns <= _MOST_COLUMNS
        and matrices[0].n_rows >= _FEWEST_QUERIES
        and matrices[0].n_rows * matrices[1].n_entries >= _LEAST_WORK
        and matrices[1].n_rows >= _kept(k) * _CANDIDATES_PER_KEPT
        and all(one.n_entries == one.n_rows * one.n_columns for one in matrices)
        and all(max(map(abs, one.extent)) <= _LARGEST_VALUE for one in matrices)
        and metric.min_overlap <= matrices[0].n_columns
    )


def search(
    queries: PreparedRows, candidates: PreparedRows, metric: Metric, k: int, selves: Array, threads: int
) -> tuple[TopK, Array]:
    """The best `k` matches of each query, and the queries whose lists are not proven."""
    width = queries.matrix.n_columns
    heaps = Heaps.empty(len(selves), _kept(k), _floor(metric, width))
    is_triangle = queries.matrix is candidates.matrix and bool((selves == np.arange(len(selves))).all())
    _fill(heaps, *_vectors(queries, candidates, metric), selves, is_triangle, threads)
    best = _scored(heaps, queries, candidates, metric, k, threads)

    is_full = best.sizes == k
    to_beat = np.full(len(selves), metric.min_score)
    to_beat[is_full] = best.scores[best.indptr[1:][is_full] - 1]
    is_open = ~(_ceiling(heaps.lowest, metric, width) < to_beat)
    if metric.geometry == "cosine":
        is_open[ragged.owners(best)[np.abs(best.scores) < _NEAR_ZERO]] = True
        is_open |= np.abs(to_beat) < _NEAR_ZERO
    return best, np.flatnonzero(is_open)


def _kept(k: int) -> int:
    """How many candidates a query keeps. They are scored in groups, so the last group is filled up."""
    return (k + k // 16 + 2) // dense_kernels.GROUP * dense_kernels.GROUP + dense_kernels.GROUP


def _table(rows: PreparedRows) -> Array:
    return rows.matrix.values.reshape(rows.matrix.n_rows, -1)


def _vectors(queries: PreparedRows, candidates: PreparedRows, metric: Metric) -> tuple[Array, Array]:
    """The float32 vectors a of the queries and b of the candidates."""
    width = queries.matrix.n_columns
    margin = (width + 8) / 2**23
    center = _table(candidates).mean(axis=0, dtype=np.float64) if metric.geometry == "distance" else None

    def vectors(rows: PreparedRows) -> Array:
        made = np.ones((rows.matrix.n_rows, width + 1 + (center is not None)), np.float32)
        body, norms = made[:, :width], rows.row_stats.stats
        if center is not None:
            np.subtract(_table(rows), center, out=body)
        elif metric.geometry == "cosine":
            np.multiply(_table(rows), 1 / np.where(norms > 0, norms, 1)[:, None], out=body)
        else:
            body[:] = _table(rows)
        # A square can underflow, so this is raised to keep the margin of a very short row.
        squares = np.einsum("ij,ij->i", body, body)
        if center is None:
            made[:, width] = np.sqrt(squares + width * np.finfo(np.float32).tiny) * margin**0.5
        else:
            made[:, width] = squares * (margin - 0.5)
        return made

    left = vectors(queries)
    right = left if candidates.matrix is queries.matrix else vectors(candidates)
    if center is not None:
        right = right.copy() if right is left else right
        right[:, [width, width + 1]] = right[:, [width + 1, width]]
    return left, right


def _ceiling(products: Array, metric: Metric, width: int) -> Array:
    """A score that no pair with one of these products, or a lower one, can reach."""
    scores = products.astype(np.float64) + width * _UNDERFLOW
    if metric.geometry == "distance":
        scores = score_at_distance(metric, np.maximum(-2 * scores, 0), float(width))
    elif metric.geometry == "cosine":
        scores += _NEAR_ZERO
    scores = np.clip(scores, *metric.bounds) * (width / (width + metric.shrink))
    return np.asarray(scores + np.abs(scores) * _ROUNDING)


def _floor(metric: Metric, width: int) -> float:
    """A product that is too low for the metric's `min_score`, and nearly the highest such."""
    sizes = np.exp2(np.arange(-40, 127, 1 / 32), dtype=np.float32)
    products = np.concatenate([-sizes, sizes])
    return float(products[_ceiling(products, metric, width) < metric.min_score].max(initial=-sizes[-1]))


def _fill(heaps: Heaps, left: Array, right: Array, selves: Array, is_triangle: bool, threads: int) -> None:
    """Offer every pair's product to the heaps."""
    side = 512 if left.shape[1] < 256 else 1024  # a small tile stays in the cache; a large one packs less
    firsts = range(0, len(left), side)
    tiles = [(a, b) for a in firsts for b in range(a if is_triangle else 0, len(right), side)]
    tiles.sort(key=lambda tile: tile[1] - tile[0])  # by diagonals, so that threads seldom want one lock
    locks = {first: threading.Lock() for first in firsts}

    def work(mine: Iterator[tuple[int, int]]) -> None:
        cells = np.empty(side * side, np.float32)
        for a, b in mine:
            rows, columns, both_ways = left[a : a + side], right[b : b + side], is_triangle and a != b
            tile = cells[: len(rows) * len(columns)].reshape(len(rows), -1)
            np.matmul(rows, columns.T, out=tile)
            with locks[a], locks[b] if both_ways else nullcontext():
                dense_kernels.offer_tile(tile, a, b, both_ways, selves, heaps)

    with one_blas_thread():
        share_out(tiles, work, threads, "Matching")


def _scored(
    heaps: Heaps, queries: PreparedRows, candidates: PreparedRows, metric: Metric, k: int, threads: int
) -> TopK:
    """Score the kept candidates exactly, and rank them."""
    xs, ys = _table(queries), _table(candidates)

    def lists_from(first: int) -> TopK:
        span = slice(first, first + _QUERIES_AT_ONCE)
        kept = -np.sort(-heaps.positions[span])  # the empty places come last
        sums, is_held = np.empty(kept.shape), kept >= 0
        dense_kernels.sum_pairs(xs[span], ys, kept, metric.geometry == "distance", sums)
        indptr = offsets_of(is_held.sum(axis=1))
        pairs = TopK(indptr, kept[is_held], sums[is_held], np.full(indptr[-1], xs.shape[1], np.int32))
        return ranked(pairs, queries.row_stats.stats[span], candidates.row_stats.stats, metric, k)

    return ragged.stacked(map_in_threads(lists_from, range(0, len(xs), _QUERIES_AT_ONCE), threads))
