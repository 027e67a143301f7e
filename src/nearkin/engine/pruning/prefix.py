"""The pairs of sparse rows whose cosine reaches a threshold t, by a prefix filter (Bayardo et al. 2007).

Scale the rows to unit length, and order the columns from the rarest to the most common. An entry's *tail*
is the norm of its row from that column on. Two bounds follow from the Cauchy-Schwarz inequality.

1. If c is the first column that x and y share, their cosine is at most the product of their tails at c.
   Tails are at most 1, so both must reach t. The entries whose tails do are a row's *prefix*: a few rare
   columns. Only prefixes are indexed and looked up, which skips the long postings of common columns.
2. If the squares of x add up to m over columns that y lacks, their cosine is at most √(1 - m). Each row
   has a 64-bit *signature*, with a bit set for the hash of each of its columns. Where y's bit is clear, it
   lacks all columns of that hash. Those squares of x are rounded down, so m is never overstated.

Pairs that pass both are summed exactly. The bounds use a threshold that is lower than t by 1e-6, which is
more than float64 rounding can move a sum of 2³¹ terms.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int64, uint64

from nearkin.core import ragged
from nearkin.core.arrays import Array
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix
from nearkin.core.resources import Resources
from nearkin.core.threads import share_out, thread_count
from nearkin.engine.kernels.intrinsics import on_stack
from nearkin.engine.parts import PreparedRows, TopK
from nearkin.engine.pruning.ranking import check_results, ranked
from nearkin.metrics.metric import Metric

_MARGIN = 1e-6
_LOWEST_THRESHOLD = 0.2  # below it, a prefix is nearly the whole row
_FEWEST_QUERIES = 256
_SHORT_ROW = 48  # a longer row sets most bits of its signature
_LONG_ROW = 512
_QUERIES_AT_ONCE, _PAIRS_AT_ONCE = 2048, 2**16
_DIGITS, _UNITS = 6, 256  # squares are counted in 256ths, with six binary digits


class Prefixes(NamedTuple):
    """The entries that the filter looks at. Their values are their tails."""

    of_queries: Matrix
    postings: Matrix
    """The candidates' prefixes, by column."""
    signatures: Array
    """For each posting, the signature of its row."""
    threshold: float


class _Scratch(NamedTuple):
    """One thread's memory."""

    query: Array
    """The current query as a full row, with NaN where it has nothing."""
    met_by: Array
    """For each candidate, the last query that it was summed with."""
    pairs: TopK


def may_apply(queries: PreparedRows, candidates: PreparedRows, metric: Metric) -> bool:
    """Whether the bound holds, and the rows are such that it may pay."""
    return (
        metric.geometry == "cosine"
        and metric.min_score > max(_LOWEST_THRESHOLD, metric.bounds[0])
        and queries.matrix.n_rows >= _FEWEST_QUERIES
        and 0 < candidates.matrix.n_entries <= candidates.matrix.n_rows * _LONG_ROW
    )


def prefixes_that_pay(queries: PreparedRows, candidates: PreparedRows, metric: Metric) -> Prefixes | None:
    """The prefixes of both sides, or None where the full search is faster."""
    if not may_apply(queries, candidates, metric):
        return None
    xs, ys = queries.matrix, candidates.matrix
    threshold, commonest_first = metric.min_score - _MARGIN, np.argsort(-ys.T.sizes)
    postings = _by_column(candidates, commonest_first, threshold)
    asked = postings if xs is ys else _by_column(queries, commonest_first, threshold)
    # In steps of the full search, a posting costs a test of signatures, or else the sum of a whole row.
    lengths = ys.sizes[postings.indices]
    costs = postings.row_sums(np.where(lengths <= _SHORT_ROW, 3, 2 * lengths))
    if (asked.sizes * costs).sum() > (xs.T.sizes * ys.T.sizes.astype(np.float64)).sum():
        return None
    signatures = np.empty(ys.n_rows, np.uint64)
    _sign(ys, signatures)
    return Prefixes(asked.T, postings, signatures[postings.indices], threshold)


def search(
    queries: PreparedRows,
    candidates: PreparedRows,
    prefixes: Prefixes,
    metric: Metric,
    k: int,
    selves: Array,
    resources: Resources,
) -> TopK:
    """The best `k` matches of each query. Memory follows the matches found, whatever `k` is."""
    xs, ys, norms = queries.matrix, candidates.matrix, (queries.row_stats.stats, candidates.row_stats.stats)
    parts, counts = dict[int, TopK](), list[int]()

    def work(mine: Iterator[int]) -> None:
        pairs = TopK.empty(np.append(np.zeros(_QUERIES_AT_ONCE, np.int64), ys.n_rows + _PAIRS_AT_ONCE))
        scratch = _Scratch(np.full(xs.n_columns, np.nan), np.full(ys.n_rows, -1, np.int32), pairs)
        for first in mine:
            last = min(first + _QUERIES_AT_ONCE, xs.n_rows)
            while first < last:
                stop = _find_pairs(first, last, xs, ys, norms[0], norms[1], *prefixes, selves, scratch)
                indptr = pairs.indptr[: stop - first + 1]
                found = TopK(indptr, *(array[: indptr[-1]] for array in pairs[1:]))
                parts[first] = ranked(found, norms[0][first:stop], norms[1], metric, k)
                counts.append(len(parts[first].scores))
                check_results(sum(counts), resources.memory)
                first = stop

    share_out(range(0, xs.n_rows, _QUERIES_AT_ONCE), work, thread_count(resources.threads), "Matching")
    return ragged.stacked([parts[first] for first in sorted(parts)])


def _by_column(rows: PreparedRows, commonest_first: Array, threshold: float) -> Matrix:
    """The prefixes of `rows` by column, with their tails as the values."""
    postings = rows.matrix.T
    tails = np.empty(postings.n_entries)
    _find_tails(postings, commonest_first, rows.row_stats.stats, np.zeros(rows.matrix.n_rows), tails)
    return postings.with_values(tails).keep(tails >= threshold)


@kernel
def _find_tails(postings: Matrix, commonest_first: Array, norms: Array, squares: Array, tails: Array) -> None:
    for column in commonest_first:
        for at in range(postings.indptr[column], postings.indptr[column + 1]):
            row = postings.indices[at]
            squares[row] += float64(postings.values[at]) * float64(postings.values[at])
            tails[at] = np.sqrt(squares[row]) / norms[row]  # NaN for a zero vector, which has no prefix


@kernel
def _sign(rows: Matrix, signatures: Array) -> None:
    for row in range(len(signatures)):
        signature = uint64(0)
        for at in range(rows.indptr[row], rows.indptr[row + 1]):
            signature |= uint64(1) << _hash(rows.indices[at])
        signatures[row] = signature


@kernel
def _find_pairs(
    first: int,
    last: int,
    xs: Matrix,
    ys: Matrix,
    x_norms: Array,
    y_norms: Array,
    prefixes: Matrix,
    postings: Matrix,
    signatures: Array,
    threshold: float,
    selves: Array,
    scratch: _Scratch,
) -> int:
    """List the pairs of the queries from `first` in `scratch`. Returns the query at which it stopped."""
    pairs, count, digits = scratch.pairs, 0, on_stack(_DIGITS, np.uint64)
    most_missing = int64((1 - threshold * threshold) * _UNITS)
    for query in range(first, last):
        if count > _PAIRS_AT_ONCE:
            return query
        _lay_out(xs, query, x_norms[query], scratch.query, digits)
        for entry in range(prefixes.indptr[query], prefixes.indptr[query + 1]):
            column, least_tail = int64(prefixes.indices[entry]), threshold / prefixes.values[entry]
            for at in range(postings.indptr[column], postings.indptr[column + 1]):
                if (postings.values[at] < least_tail) | (_missing(digits, signatures[at]) > most_missing):
                    continue
                other = int64(postings.indices[at])
                if scratch.met_by[other] != query and other != selves[query]:
                    scratch.met_by[other] = query
                    total, overlap = _sum_with(scratch.query, ys, other)
                    pairs.positions[count], pairs.scores[count], pairs.overlaps[count] = other, total, overlap
                    count += total >= threshold * x_norms[query] * y_norms[other]
        for at in range(xs.indptr[query], xs.indptr[query + 1]):
            scratch.query[xs.indices[at]] = np.nan
        pairs.indptr[query - first + 1] = count
    return last


def _lay_out(rows: Matrix, row: int, norm: float, full_row: Array, digits: Array) -> None:
    """Write a query into `full_row`, and its squares by hash: bit h of `digits[d]` is digit d for hash h."""
    units = on_stack(64, np.int64)
    for bit in range(64):
        units[bit] = 0
    for at in range(rows.indptr[row], rows.indptr[row + 1]):
        full_row[rows.indices[at]] = rows.values[at]
        share = rows.values[at] / norm if norm > 0 else 0.0
        units[_hash(rows.indices[at])] += int64(share * share * _UNITS)
    for digit in range(_DIGITS):
        bits = uint64(0)
        for bit in range(64):
            bits |= uint64(min(units[bit], (1 << _DIGITS) - 1) >> digit & 1) << uint64(bit)
        digits[digit] = bits


def _missing(digits: Array, signature: Any) -> Any:
    """The query's squares, in `_UNITS`, over the hashes that `signature` lacks."""
    total = 0
    for digit in range(_DIGITS):
        total += _bit_count(digits[digit] & ~signature) << digit
    return total


def _sum_with(full_row: Array, rows: Matrix, row: Any) -> tuple[Any, int]:
    """Σxy of the laid-out query and a row, column by column, and their overlap."""
    total, overlap = float64(0), 0
    for at in range(rows.indptr[row], rows.indptr[row + 1]):
        x = full_row[rows.indices[at]]
        total += (x if x == x else 0.0) * float64(rows.values[at])
        overlap += x == x
    return total, overlap


def _hash(column: Any) -> Any:
    """A number from 0 to 63, by Fibonacci hashing."""
    return uint64(column) * uint64(0x9E3779B97F4A7C15) >> uint64(58)


def _bit_count(bits: Any) -> Any:
    """How many bits are set. The compiler knows this loop, and uses one instruction for it."""
    count = 0
    while bits:
        bits &= bits - uint64(1)
        count += 1
    return count
