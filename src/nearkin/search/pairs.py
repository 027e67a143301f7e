"""The similarity of two rows."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from nearkin import metrics
from nearkin.core.errors import InputError
from nearkin.core.ids import Id, Ids
from nearkin.data import changes
from nearkin.data.ratings import Ratings, RatingsLike
from nearkin.engine import Index, PreparedRows
from nearkin.engine.plain import scored
from nearkin.metrics.metric import Metric
from nearkin.metrics.scores import NO_MATCH, ranking_key, rules_of, score_of
from nearkin.reading import sources
from nearkin.search.arguments import MetricLike
from nearkin.search.space import Space, rows_from

Row = Iterable[object] | Id
"""A sequence, an array, a set or a mapping; or the id of a row."""


def similarity(
    a: Row,
    b: Row,
    metric: MetricLike = "cosine",
    *,
    within: "RatingsLike | None" = None,
    min_overlap: int | None = None,
    shrink: float | None = None,
    min_score: float | None = None,
) -> float | None:
    """Measure how alike two rows are.

    Parameters
    ----------
    a, b : sequence, array, set, mapping or id
        The two rows; with `within`, their ids. In an asymmetric metric `a` is the query.
    metric : str, Metric or function
        A name such as "pearson" or "minkowski:p=3", a `Metric`, or a function of two rows.
    within : Ratings, anything that `Ratings` takes, or a 2-D array of vectors, optional
        The table that holds both rows. Metrics that read whole columns need it.
    min_overlap : int, optional
        The fewest columns that the rows must share.
    shrink : float, optional
        Multiply the score by overlap / (overlap + shrink).
    min_score : float, optional
        The lowest score that counts.

    Returns
    -------
    float or None
        0.0 if the rows have nothing in common, or fall short of `min_overlap` or `min_score`. None where
        the formula is undefined.

    Examples
    --------
    >>> nk.similarity([1, 2, 3], [2, 3, 4, 5], "jaccard")
    0.4
    """
    metric = metrics.get(metric, min_overlap, shrink, min_score)
    if within is not None:
        rows = rows_from(within, metric)
        first, second = (rows.user_ids.position(id, rows.row_kind) for id in (a, b))
    else:
        rows, first, second = _two_rows(a, b, metric), 0, 1
    space = Space.of(rows, metric)
    x, y = space.queries.take(np.array([first])), space.candidates.take(np.array([second]))
    return _score(x, y, metric, rows.n_items)


def _score(x: PreparedRows, y: PreparedRows, metric: Metric, n_columns: int) -> float | None:
    """Score one prepared pair in plain Python."""
    rules = rules_of(metric)
    with np.errstate(all="ignore"):
        for _, pair, score in scored(x, 0, Index.of(y), metric, n_columns, set()):
            key = ranking_key(score, pair.overlap, rules)
            if key == NO_MATCH and pair.overlap >= metric.min_overlap:
                return None
            return float(score_of(key)) if key >= rules.min_key else 0.0
    return 0.0


def _two_rows(a: Any, b: Any, metric: Metric) -> Ratings:
    """Make a table whose rows 0 and 1 are `a` and `b`."""
    a, b = (_plain(sources.by_label(row, keep_zeros=not metric.on_sets)) for row in (a, b))
    are_indicators = metric.on_sets and all(
        sources.is_sparse(row) or getattr(row, "dtype", None) == np.bool_ for row in (a, b)
    )
    if metric.needs_table and not are_indicators:  # indicators do say how many columns there are
        name = (metric.name or "This metric").partition(":")[0]
        raise InputError(
            f"{name} needs the whole table: use similarity(id, other_id, metric, within=ratings)."
        )
    are_positional = hasattr(a, "shape") and hasattr(b, "shape") and (are_indicators or not metric.on_sets)
    if are_positional and a.shape[-1] != b.shape[-1]:
        raise InputError(f"The rows have unequal lengths: {a.shape[-1]} and {b.shape[-1]}.")
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        if are_positional:
            return rows_from(np.stack([_numbers(a, "first"), _numbers(b, "second")]), metric)
        if len(a) and len(b) and set(a.tolist()) | set(b.tolist()) <= {0, 1}:
            raise InputError(
                "Sequences of only 0 and 1 can be read two ways by a set metric. Pass booleans if they "
                "mark which members are present, or sets if 0 and 1 are the members."
            )
    rows = Ratings({0: _entries(a, metric), 1: _entries(b, metric)})
    return changes.widened(rows, item_ids=Ids.counting(a.shape[-1])) if metric.needs_table else rows


def _plain(row: Any) -> Any:
    """Turn a row into a mapping, a set, a sparse matrix of one row, or a 1-D array."""
    if isinstance(row, Mapping | Set):
        return row
    if isinstance(row, str | bytes) or not (isinstance(row, Iterable) or hasattr(row, "__array__")):
        raise InputError(f"{row!r} is not a row of values. To compare two ids, add within=ratings.")
    if not sources.is_sparse(row):
        row = np.asanyarray(row) if hasattr(row, "__array__") else _array(list(row))
    if sum(length != 1 for length in row.shape) > 1:
        raise InputError(
            f"A row has one dimension, but this has shape {row.shape}. For many rows, use neighbors."
        )
    return row.reshape((1, -1)) if sources.is_sparse(row) else np.ravel(row)


def _array(values: list[Any]) -> Any:
    """An array of booleans if all values are such, and otherwise of the values as they are."""
    are_booleans = bool(values) and all(isinstance(value, bool | np.bool_) for value in values)
    return np.fromiter(values, bool if are_booleans else object, len(values))


def _numbers(row: Any, which: str) -> Any:
    """A row as floats. Infinity is refused."""
    numbers = sources.numbers_of(row, f"{which} row's value")
    if (infinite := np.isinf(numbers)).any():
        at = int(infinite.argmax())
        raise InputError(f"The {which} row has {numbers[at]} at position {at}: values must be finite.")
    return numbers


def _entries(row: Any, metric: Metric) -> Mapping[Id, Any]:
    """A row as {column: value}. For a set metric, the columns are its members."""
    if isinstance(row, Mapping):
        return {id: 1.0 for id, value in row.items() if value == value} if metric.on_sets else row
    if isinstance(row, Set):
        return dict.fromkeys(row, 1.0)
    if sources.is_sparse(row):
        return Ratings(row)[0]
    if not metric.on_sets:
        return dict(enumerate(row.tolist()))
    members = np.flatnonzero(row).tolist() if row.dtype == bool else row.tolist()
    return {member: 1.0 for member in members if member is not None and member == member}
