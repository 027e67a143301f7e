"""What a column of a feature table holds: free text, lists, categories, numbers, or nothing of use."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array
from nearkin.reading.arrow import (
    ArrowColumn,
    distinct_of,
    is_list,
    is_number,
    is_text,
    matches,
    members,
    numpy_of,
    rows_where,
)
from nearkin.reading.cells import is_blank
from nearkin.reading.names import is_id_name, words_of

Kind = Literal["text", "list", "category", "number"]

_NO_VALUE = r"unknown|\(no .* listed\)"
_NUMBER = r"^[$€£]?[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_DATE = r"^[0-9]{4}-(0[1-9]|1[0-2])-[0-9]{2}($|[ T])"
_ADDRESS = r"(?i)^([a-z]+://\S*|www\.\S+|\S+@\S+\.\S+|\S+\.(jpe?g|png|gif|webp|svg|html?|pdf))$"
_is_code_word = re.compile(
    r"(isbn|asin|sku|ean|upc|gtin|uuid|guid|zip|zipcode|postcode|phone)[0-9]*"
).fullmatch
# Tallies of an audience say how popular a thing is, not what it is like.
_TALLY_WORDS = {"ratings", "reviews", "votes", "members", "views"}
_NEARLY_ALL = 0.9
_MOST_WORDS_IN_A_LABEL = 3


def kind_of(name: str, column: ArrowColumn) -> Kind:
    """Tell how to read a column that is not the title."""
    if is_list(column):
        return "list"
    if not is_text(column):
        is_amount = is_number(column) or pa.types.is_temporal(column.type)
        return "number" if is_amount and not _names_a_code(name) and _distinct(column) > 2 else "category"
    cells = filled(column)[1]
    if _share(cells, _NUMBER) >= _NEARLY_ALL or _share(cells, _DATE) >= _NEARLY_ALL:
        is_code = _names_a_code(name) or _share(cells, "^0[0-9]+$") > 0
        return "category" if is_code or _distinct(cells) <= 2 else "number"
    if separator_of(cells):
        return "list"
    n_words = _mean_words(cells)
    repeats = _distinct(cells) <= len(cells) / 2
    return "category" if n_words <= 1 or (repeats and n_words <= _MOST_WORDS_IN_A_LABEL) else "text"


def is_of_use(name: str, column: ArrowColumn, kind: Kind) -> bool:
    """Whether a column describes its rows, unlike ids, addresses, tallies, and one value throughout."""
    if pa.types.is_nested(column.type):
        return is_list(column) and not pa.types.is_nested(column.type.value_type)
    if "binary" in str(column.type) or not name or words_of(name)[:1] == ["unnamed"]:
        return False
    cells = filled(column)[1]
    if (
        not len(cells)
        or _share(cells, _ADDRESS) > 0.5
        or (_distinct(cells) == 1 and len(cells) == len(column))
    ):
        return False
    if kind == "number":
        return _TALLY_WORDS.isdisjoint(words_of(name))
    return not (kind == "category" or _names_a_code(name)) or _distinct(cells) < _NEARLY_ALL * len(cells)


def filled(column: ArrowColumn) -> tuple[Array, ArrowColumn]:
    """Find the rows that hold a value. Gives them, and those values as trimmed text."""
    cells = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    held = ~is_blank(cells, also=_NO_VALUE)
    return np.flatnonzero(held), rows_where(cells, held)


def separator_of(cells: ArrowColumn) -> str | None:
    """Find the mark between the members of lists written as text, if that is what the cells are."""
    for mark in "|;,":
        if _share(cells, re.escape(mark)) >= 0.02:
            parts = pc.utf8_trim_whitespace(members(pc.split_pattern(cells, mark))[1])
            if _mean_words(parts) <= _MOST_WORDS_IN_A_LABEL:
                return mark
    return None


def amounts(column: ArrowColumn) -> tuple[Array, Array]:
    """Find the rows that hold a finite number or a date. Gives them, and those values as floats."""
    rows, cells = filled(column)
    if pa.types.is_duration(column.type) or pa.types.is_time(column.type):
        cells = rows_where(column, ~numpy_of(column.is_null())).cast(f"int{column.type.bit_width}")
    elif _share(cells, _DATE) > 0.5:
        dated = matches(cells, _DATE)
        days = pc.strptime(pc.utf8_slice_codeunits(cells, 0, 10), "%Y-%m-%d", "s", error_is_null=True)
        rows, cells = rows[dated], rows_where(days, dated).cast(pa.int64())
    else:
        numeric = matches(cells, _NUMBER)
        rows, cells = rows[numeric], pc.utf8_ltrim(rows_where(cells, numeric), "$€£")
    values = numpy_of(cells.cast(pa.float64(), safe=False), null=np.nan)
    return rows[np.isfinite(values)], values[np.isfinite(values)]


def _names_a_code(name: str) -> bool:
    return is_id_name(name) or any(map(_is_code_word, words_of(name)))


def _share(cells: ArrowColumn, pattern: str) -> float:
    return int(matches(cells, pattern).sum()) / max(len(cells), 1)


def _distinct(column: ArrowColumn) -> int:
    cells = pc.utf8_lower(column) if is_text(column) else column
    return len(distinct_of(cells.drop_null())[0])


def _mean_words(cells: ArrowColumn) -> float:
    return int(numpy_of(pc.list_value_length(pc.utf8_split_whitespace(cells))).sum()) / max(len(cells), 1)
