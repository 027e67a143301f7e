"""Making the two halves of a `Ratings`, its merged `Parts` and its `Source`, from events or vectors."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin.core.errors import InputError, Option
from nearkin.core.ids import Id, Ids, encode
from nearkin.core.matrix import Matrix
from nearkin.data import merging
from nearkin.data.entries import Duplicates, Parts, assemble
from nearkin.data.events import EventLog
from nearkin.data.feedback import Kind
from nearkin.data.merging import Rules
from nearkin.reading.columns import Columns
from nearkin.reading.matrices import from_table, numbers_of

if TYPE_CHECKING:
    from nearkin.features.table import Features


class Source(NamedTuple):
    """What a `Ratings` knows beyond its matrix. Transposing leaves it as it is."""

    rules: Rules = Rules()
    log: EventLog | None = None
    """None for a plain table, in which each entry is one event."""
    titles: "Features | None" = None
    origins: tuple[tuple[str, str], ...] = ()
    """Each role, and the words for where reading found it."""


def from_columns(
    columns: Columns, duplicates: Duplicates | None, weights: Mapping[str, float] | None, kind: Kind | None
) -> tuple[Parts, Source]:
    """Merge the events that reading found."""
    log = EventLog.from_columns(columns)
    rules = merging.rules_for(log, duplicates, weights, kind, columns.feedback)
    parts = merging.merged(log, columns.users[0], columns.items[0], rules)
    merging.report_repeats(log, parts, rules, is_kind_stated=bool(kind or columns.feedback))
    return parts, source_of(columns)._replace(rules=rules, log=merging.log_to_keep(log, parts))


def merged_again(
    parts: Parts,
    source: Source,
    duplicates: Duplicates | None,
    weights: Mapping[str, float] | None,
    kind: Kind | None,
    missing: float | None = None,
) -> tuple[Parts, Source]:
    """Merge the same events under other rules. What is not given stays as it was."""
    old = source.rules
    log = source.log or EventLog.from_matrix(parts.matrix, parts.has_values, parts.times)
    if missing is not None and log.values is not None:
        log = log.take(log.values != missing)
    kind = kind or old.kind
    if weights is None and old.weights and kind != "stars":
        weights = dict(old.weights)
    named: Kind | None = "counts" if old.has_amounts else None
    rules = merging.rules_for(log, duplicates or old.duplicates, weights, kind, named)
    new = merging.merged(log, parts.user_ids, parts.item_ids, rules)._replace(are_vectors=parts.are_vectors)
    if duplicates == "error":
        merging.report_repeats(log, new, rules, is_kind_stated=True)
    return new, source._replace(rules=rules._replace(scale=old.scale), log=merging.log_to_keep(log, new))


def source_of(columns: Columns) -> Source:
    """The kind of feedback, the titles and the origins that reading found."""
    source = Source(Rules(kind=columns.feedback), origins=(*columns.origins.items(),))
    if columns.titles is None:
        return source
    return source._replace(titles=title_table(columns.items[0], columns.titles))


def title_table(ids: Ids, titles: Any) -> "Features":
    """A table of items whose one column is `titles`, an Arrow array."""
    import pyarrow as pa

    from nearkin.features.table import Features

    return Features.from_parts(ids, pa.Table.from_arrays([titles], ["title"]), "title")


def from_vectors(vectors: Any, ids: Iterable[Id] | None) -> Parts:
    """Store every number of some vectors, zeros too."""
    if isinstance(vectors, Mapping):
        if ids is not None:
            raise InputError("A mapping of vectors has its own ids, so leave out ", Option("ids"), ".")
        ids, vectors = list(vectors), list(vectors.values())
    if isinstance(vectors, list | tuple) and len(lengths := set(map(np.size, vectors))) > 1:
        raise InputError(f"Vectors have one length; these have {min(lengths)} and {max(lengths)}.")
    table = numbers_of(vectors, "value")
    if table.ndim != 2:
        raise InputError(f"Vectors form a 2-D array, not one of shape {table.shape}.")
    row_ids = Ids.counting(len(table))
    if ids is not None:
        row_ids, positions = encode(ids)
        if not len(row_ids) == len(positions) == len(table):
            raise InputError(f"{len(table)} vectors need as many distinct ids, not {len(row_ids)}.")
        table = table[np.argsort(positions)]
    grid = from_table(table, ~np.isnan(table), row_ids, Ids.counting(table.shape[1]))
    return Parts(*grid, are_vectors=True)


def by_basket(source: Source, item_ids: Ids) -> Parts:
    """A row for each basket, with a 1 for each item in it. An invoice of returns is no basket."""
    log = source.log
    if log is None or log.baskets is None or log.basket_ids is None:
        raise InputError("This data has no baskets. Choose their column with ", Option("basket"), ".")
    is_in_one = log.baskets >= 0
    amounts = source.rules.values_of(log) if source.rules.has_amounts else None
    held = assemble(
        (log.basket_ids, log.baskets[is_in_one]),
        (item_ids, log.items[is_in_one]),
        None if amounts is None else amounts[is_in_one],
        duplicates="sum",
        drop_returned=True,
    ).matrix
    matrix = Matrix(np.unique(held.indptr), held.indices, np.ones(held.n_entries), len(item_ids))
    return Parts(log.basket_ids.subset(held.sizes > 0), item_ids, matrix, has_values=False)


def finite(parts: Parts) -> Parts:
    """Refuse infinity, and leave out NaN, which means "missing"."""
    matrix = parts.matrix
    if np.isfinite(matrix.extent).all():
        return parts
    if (infinite := np.isinf(matrix.values)).any():
        at = int(infinite.argmax())
        user, item = parts.user_ids[matrix.entry_rows()[at]], parts.item_ids[matrix.indices[at]]
        raise InputError(
            f"The value at row {user!r}, column {item!r} is {matrix.values[at]}: it must be finite."
        )
    return parts.keep(~np.isnan(matrix.values))
