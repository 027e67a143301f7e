"""A table of features as sparse vectors, whose cosine says how alike two rows are.

Each column becomes a block of unit length, times the root of its weight. So the cosine of two rows with
no blank cell is the weighted mean of their columns' cosines.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array, arrow_array, arrow_texts
from nearkin.core.errors import InputError, Option, check_choice, check_number
from nearkin.core.ids import Ids
from nearkin.data import normalize
from nearkin.data.entries import assemble
from nearkin.data.ratings import Ratings
from nearkin.data.text import count_terms, words
from nearkin.features.column_kinds import Kind, amounts, filled, is_of_use, kind_of, separator_of
from nearkin.features.table import Features, FeaturesSource
from nearkin.reading.arrow import ArrowColumn, distinct_of, is_list, members
from nearkin.reading.id_columns import encode_column
from nearkin.reading.names import listed, position_of

Columns = Iterable[str] | Mapping[str, float]

STEPS = 6
"""A number column's range is cut into this many steps. Values up to about a step apart are alike."""


def vectorize(
    features: FeaturesSource,
    columns: Columns | None = None,
    kinds: Mapping[str, Kind] | None = None,
    titles: bool = True,
) -> Ratings:
    """Turn a table of items or users into sparse vectors, over named features such as "genres=Comedy".

    Parameters
    ----------
    features : Features, frame or dicts
        Whatever `Features` takes.
    columns : list of str or dict, optional
        The columns to use, or ``{name: weight}``. By default all count alike, but for ids and the like.
    kinds : dict, optional
        For some columns, how to read them: "text", "list", "category" or "number".
    titles : bool
        Whether the title is among the default columns.

    Returns
    -------
    Ratings
        A row for each id, to compare by cosine.
    """
    features = Features(features)
    names, terms, entries = features.table.column_names, [], []
    n_terms = 0
    for name, (kind, weight) in plan(features, columns, kinds, titles).items():
        try:
            block = normalize.unit_length(READERS[kind](features.ids, features.table[name]))
        except pa.ArrowException as error:
            raise InputError(
                f"Column {name!r} holds {features.table[name].type}, not {kind} values."
            ) from error
        matrix = block.matrix
        entries.append((matrix.entry_rows(), matrix.indices + n_terms, matrix.values * weight**0.5))
        terms.append(
            pc.utf8_replace_slice(block.item_ids.to_arrow().cast(pa.large_string()), 0, 0, f"{name}=")
        )
        n_terms += block.n_items
    if not n_terms:
        raise InputError(
            *("No column describes the rows: name some with ", Option("columns")),
            f". There are {listed(names) or 'none'}.",
        )
    rows, places, values = map(np.concatenate, zip(*entries, strict=True))
    term_ids, positions = encode_column(pa.concat_arrays(terms))
    return Ratings.from_parts(
        assemble((features.ids, rows), (term_ids, positions[places]), values, None, "sum")
    )


def plan(
    features: FeaturesSource,
    columns: Columns | None = None,
    kinds: Mapping[str, Kind] | None = None,
    titles: bool = True,
) -> dict[str, tuple[Kind, float]]:
    """Show which columns `vectorize` would use, and how.

    Parameters
    ----------
    features, columns, kinds, titles
        As for `vectorize`.

    Returns
    -------
    dict
        The kind and the weight of each column that is used, by its name.
    """
    features = Features(features)
    table, names = features.table, features.table.column_names
    told = {names[position_of(name, names)]: kind for name, kind in (kinds or {}).items()}
    for name, kind in told.items():
        check_choice(f"The kind of column {name!r}", kind, get_args(Kind))
    wanted = names if columns is None else [columns] if isinstance(columns, str) else columns
    weights = wanted if isinstance(wanted, Mapping) else dict.fromkeys(wanted, 1.0)
    chosen: dict[str, tuple[Kind, float]] = {}
    for column, weight in weights.items():
        name = names[position_of(column, names)]
        is_title = name == features.title_column
        kind = told.get(name) or ("text" if is_title else kind_of(name, table[name]))
        used = (
            columns is not None
            or name in told
            or ((titles or not is_title) and is_of_use(name, table[name], kind))
        )
        if check_number(f"The weight of column {name!r}", weight, 0) and used:
            chosen[name] = kind, float(weight)
    if unused := sorted(told.keys() - {names[position_of(column, names)] for column in weights}):
        raise InputError(
            Option("kinds"), f" names {listed(unused)}, which ", Option("columns"), " leaves out."
        )
    return chosen


def _text(ids: Ids, column: ArrowColumn) -> Ratings:
    rows, texts = members(column) if is_list(column) else (np.arange(len(ids)), column)
    holders, terms = members(words(texts.cast(pa.large_string())))
    return normalize.tfidf(normalize.log(count_terms(ids, rows[holders], terms)))


def _list(ids: Ids, column: ArrowColumn) -> Ratings:
    rows = np.arange(len(ids))
    if not is_list(column):
        rows, cells = filled(column)
        column = pc.split_pattern(cells, separator_of(cells) or ",")
    holders, parts = members(column)
    # Brackets and quotes are what is left of a list that a data frame wrote as ['a', 'b'].
    labels = pc.utf8_trim(parts.cast(pa.large_string()), "[]'\" ")
    return normalize.tfidf(normalize.binarize(_labels(ids, rows[holders], labels)))


def _category(ids: Ids, column: ArrowColumn) -> Ratings:
    return _labels(ids, np.arange(len(ids)), column)


def _labels(ids: Ids, rows: Array, column: ArrowColumn) -> Ratings:
    """Count labels. Those that differ only in case are one, under the first spelling."""
    held, cells = filled(column)
    codes = distinct_of(pc.utf8_lower(pc.utf8_normalize(cells, "NFC")))[1]
    first = np.unique(codes, return_index=True)[1]
    return count_terms(ids, rows[held], cells.take(arrow_array(first[codes])))


def _number(ids: Ids, column: ArrowColumn) -> Ratings:
    """Spread each value over the three bins nearest to it, by a quadratic B-spline."""
    rows, values = amounts(column)
    places = _places(values) * STEPS
    nearest = np.rint(places)
    off = places - nearest
    shares = np.stack([(0.5 - off) ** 2 / 2, 0.75 - off**2, (0.5 + off) ** 2 / 2], axis=1).ravel()
    bins = (nearest.astype(np.int32)[:, None] + np.arange(3)).ravel()
    names, positions = encode_column(arrow_texts([f"level {bin}" for bin in range(STEPS + 3)]))
    spread = Ratings.from_parts(assemble((ids, rows.repeat(3)), (names, positions[bins]), shares))
    return spread.keep(spread.matrix.values > 0) if len(rows) else count_terms(ids, rows, arrow_texts([]))


def _places(values: Array) -> Array:
    """Find where each value lies in its column, from 0 to 1.

    Among few values, distance decides. Among many, rank mostly does, so a long tail cannot squash the rest.
    """
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return np.zeros(len(values))
    ranks = np.cumsum(counts) - counts / 2
    ends = np.quantile(distinct, [0.01, 0.99], method="nearest")
    trust = 0.75 * len(distinct) / (len(distinct) + 20)
    places: Array = trust * np.interp(ranks, ranks[[0, -1]], [0, 1]) + (1 - trust) * np.interp(
        distinct, ends, [0, 1]
    )
    return np.asarray(places[which])


READERS: dict[Kind, Callable[[Ids, ArrowColumn], Ratings]] = {
    "text": _text,
    "list": _list,
    "category": _category,
    "number": _number,
}
