"""Preparing rows for a metric: a whole table, rows from another table, or one block of many."""

from typing import NamedTuple

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError
from nearkin.core.matrix import Matrix
from nearkin.data.entries import Parts
from nearkin.data.ratings import Ratings
from nearkin.data.totals import Table
from nearkin.engine import PreparedRows
from nearkin.engine.parts import row_stats_of
from nearkin.metrics.metric import Metric
from nearkin.metrics.rows import Rows, with_norms

_LONG_ROW = 256  # from so many entries, copying row by row is faster than entry by entry


class Block(NamedTuple):
    """Some rows as the metric prepared them."""

    positions: Array
    """Their places in the whole table. They ascend, so a tile settles ties as the whole would."""
    queries: PreparedRows
    candidates: PreparedRows
    n_columns: int


def has_two_sides(metric: Metric) -> bool:
    """Whether a row is prepared in one way as a query, and in another as a candidate."""
    return not metric.symmetric and metric.prepare is not None


def is_built_in(function: object) -> bool:
    """Whether a `prepare` is nearkin's own, and so known to depend on its arguments alone."""
    if function is None:
        return True
    wrapped = (cell.cell_contents for cell in getattr(function, "__closure__", None) or ())
    is_ours = str(getattr(function, "__module__", "")).startswith("nearkin.")
    return is_ours and all(is_built_in(inner) for inner in wrapped if callable(inner))


def prepared(
    metric: Metric,
    source: Ratings,
    table: Table,
    are_queries: bool,
    places: Array | None = None,
    positions: Array | None = None,
) -> PreparedRows:
    """Run the metric's `prepare` on `source`, and check what it gives. The rest is as in `Rows`."""
    matrix, prepare = source.matrix, metric.prepare or with_norms
    rows = Rows(matrix, table, are_queries, places, positions)
    values, stats = map(np.asarray, prepare(rows, metric.params))
    if values.shape != (matrix.n_entries,) or stats.shape != (matrix.n_rows,):
        raise InputError(
            f"A metric's prepare must return {matrix.n_entries} values and {matrix.n_rows} row "
            f"statistics, not arrays of shapes {values.shape} and {stats.shape}."
        )
    weighted = matrix.with_values(values)
    if not np.isfinite(weighted.extent).all():
        raise InputError("The values that this metric prepared are not all finite.")
    mappings = np.fromiter(source.values(), object, len(source)) if metric.on_rows else None
    return PreparedRows(weighted, row_stats_of(matrix.sizes, stats), mappings)


def aligned(metric: Metric, others: Ratings, known: Ratings, table: Table) -> tuple[PreparedRows, int]:
    """Prepare `others` as queries in the columns of `known`, and count the columns of both together.

    A column that `known` lacks still counts in its row's size and statistic.
    """
    places = known.item_ids.positions(others.item_ids)
    queries = prepared(metric, others, table, True, places)
    if known.item_ids == others.item_ids:
        return queries, known.n_items
    shared = queries.matrix.keep(places[queries.matrix.indices] >= 0)
    matrix = Matrix(shared.indptr, places[shared.indices], shared.values, known.n_items)
    return queries._replace(matrix=matrix), known.n_items + int((places < 0).sum())


def block_of(metric: Metric, positions: Array, table: Table, rows: Ratings) -> Block:
    """Prepare `rows`, which lie at `positions` of the whole `table`."""

    def prepared_as(are_queries: bool) -> PreparedRows:
        block = prepared(metric, rows, table, are_queries, positions=positions)
        if not is_built_in(metric.prepare) and len(positions) > 1:
            half = rows_at(rows, np.arange(len(positions) // 2))
            _check_same_start(block, prepared(metric, half, table, are_queries, None, positions[: len(half)]))
        return picklable(block)

    candidates = prepared_as(False)
    queries = prepared_as(True) if has_two_sides(metric) else candidates
    return Block(positions, queries, candidates, rows.n_items)


def _check_same_start(block: PreparedRows, first_rows: PreparedRows) -> None:
    """Refuse a `prepare` that reads other rows, since it would give each block a scale of its own."""
    pairs = (
        (block.matrix.values, first_rows.matrix.values),
        (block.row_stats.stats, first_rows.row_stats.stats),
    )
    if not all(np.allclose(whole[: len(part)], part, 1e-9, 0, equal_nan=True) for whole, part in pairs):
        raise InputError(
            "This search runs in tiles, but what the metric's prepare makes of a row depends on the other "
            "rows that it is given. Take totals from rows.table, or normalize the ratings beforehand."
        )


def picklable(rows: PreparedRows) -> PreparedRows:
    """The same rows with plain dicts for read-only mappings, which cannot be sent to a worker."""
    if rows.mappings is None:
        return rows
    return rows._replace(mappings=np.fromiter(map(dict, rows.mappings), object, len(rows.mappings)))


def rows_at(rows: Ratings, positions: Array) -> Ratings:
    """The rows at some ascending positions. Only their own entries are read."""
    whole, sizes = rows.matrix, rows.matrix.sizes[positions]
    if len(positions) and positions[-1] - positions[0] < len(positions):
        matrix = whole.between(positions[0], positions[-1] + 1)
    elif sizes.sum() > _LONG_ROW * len(positions):
        indices, values = map(np.concatenate, zip(*map(whole.row, positions.tolist()), strict=True))
        matrix = Matrix(offsets_of(sizes), indices, values, whole.n_columns)
    else:
        matrix = whole.take(positions)
    parts = Parts(rows.user_ids.subset(positions), rows.item_ids, matrix)
    return Ratings.from_parts(parts, rows.is_transposed, check=False)
