"""An Arrow column of ids as `Ids`, without a Python call for each row or each id."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array, arrow_array
from nearkin.core.errors import InputError
from nearkin.core.ids import PLAIN_INTEGER, Ids, encode, is_compact
from nearkin.reading.arrow import (
    BLOCK,
    ArrowColumn,
    cast_or_none,
    distinct_of,
    is_text,
    matches,
    nulled,
    numpy_of,
    rows_where,
)
from nearkin.reading.cells import BLANK_AMONG_NUMBERS, is_blank
from nearkin.reading.columns import Coded

ROUNDED = r"^\s*\d([.,]\d+)?E\+(1[1-9]|[2-9]\d)\s*$"
"""What a spreadsheet leaves of a long id."""
# What an export leaves where an id was lost. Read as ids, these would merge different users or items.
_LOST = ROUNDED + r"|^(\\N|#N/A|#REF!|#VALUE!|#NAME\?|#DIV/0!|#NUM!)$"
_NOBODY = f"{BLANK_AMONG_NUMBERS}|guest|anonymous"
# How pandas writes integers in a column that has a gap, and how NumPy writes any number.
_WHOLE_FLOAT = r"^(\d{1,15}\.0|\d\.\d{18}e\+(0\d|1[0-4]))$"


def encode_column(column: ArrowColumn, from_file: bool = False, is_optional: bool = False) -> Coded:
    """Find the distinct ids in order, and each cell's position among them, or -1 for a cell with none.

    A file's text has no types, so with `from_file` padding is dropped and a column of plain integers gives
    integers. With `is_optional`, words such as "NA" and "guest" stand for no id.
    """
    if pa.types.is_nested(column.type):
        raise InputError(f"An id must be a number or text, not {column.type}.")
    if (found := _as_integers(column, from_file)) is not None:
        return _encode_integers(*found)
    distinct, codes = distinct_of(column)
    pa.default_memory_pool().release_unused()
    known = ~numpy_of(pc.is_null(distinct, nan_is_null=True))
    if is_text(distinct):
        distinct = pc.utf8_trim_whitespace(distinct) if from_file else distinct
        known &= ~is_blank(distinct, _NOBODY) if is_optional else numpy_of(pc.binary_length(distinct)) > 0
        if from_file:
            known &= ~_are_lost(distinct, known)
        texts = rows_where(distinct, known)
        ids, positions = _encode_texts(_without_zero_fractions(texts) if from_file else texts, from_file)
    else:
        ids, positions = encode(rows_where(distinct, known).to_pylist())
    places = np.full(len(distinct), -1, np.int32)
    places[known] = positions
    for start in range(0, len(codes), BLOCK):  # in place: this is when reading needs the most memory
        codes[start : start + BLOCK] = places[codes[start : start + BLOCK]]
    return ids, codes


def ids_of_rows(coded: Coded, kept: Array, from_file: bool) -> Coded:
    """Drop the ids that only other rows than the `kept` hold, so that they do not even decide the type."""
    ids, positions = coded
    if kept.all():
        return coded
    used = np.zeros(len(ids) + 1, bool)  # the last is for no id, at -1
    used[positions[kept]] = True
    if used[:-1].all():
        return coded
    ids, places = ids.subset(used[:-1]), np.cumsum(used[:-1], dtype=np.int32) - 1
    if from_file:
        retyped, moved = encode_column(ids.to_arrow(), from_file=True)
        if len(moved) and moved.min() >= 0:
            ids, places = retyped, moved[places]
    return ids, np.append(places, -1).astype(np.int32)[positions]


def why_no_id(cell: object) -> str:
    """Say what is wrong with a cell that `encode_column` gave -1."""
    text = cell.strip() if isinstance(cell, str) else ""
    if re.match(ROUNDED, text):
        return f"{text!r} was rounded by a spreadsheet: save that column as text"
    return f"is missing ({text})" if text else "is blank"


def _are_lost(texts: ArrowColumn, filled: Array) -> Array:
    """Mark what is left of lost ids. NULL may be a name, so it counts only among integers."""
    spelled = bytes(texts.buffers()[2] or b"")
    if not any(sign in spelled for sign in (b"+", b"#", b"\\", b"NULL")):  # far quicker than the pattern
        return np.zeros(len(texts), bool)
    lost, null = matches(texts, _LOST), matches(texts, "^NULL$")
    among_integers = null.any() and (matches(texts, r"^\d+$") | lost | null | ~filled).all()
    return lost | null if among_integers else lost


def _without_zero_fractions(texts: ArrowColumn) -> ArrowColumn:
    """Write 17850.0 as 17850, if every id is written so."""
    if not len(texts) or not all(matches(part, _WHOLE_FLOAT).all() for part in (texts[:1], texts)):
        return texts
    numbers = numpy_of(texts.cast(pa.float64()))
    return texts if (numbers % 1).any() else arrow_array(numbers.astype(np.int64)).cast(pa.string())


def _as_integers(column: ArrowColumn, from_file: bool) -> tuple[Array, Array] | None:
    """Convert the usual kind of ids, plain integers with or without gaps. Gives the gaps too."""
    if is_text(column) and from_file:
        if not _are_plain_digits(column[:100]) or not _are_plain_digits(column):
            return None
        column = nulled(column, numpy_of(pc.binary_length(column)) == 0)
    elif pa.types.is_floating(column.type) and (gaps := numpy_of(pc.is_nan(column))).any():
        column = nulled(column, gaps)
    elif not pa.types.is_integer(column.type) and not pa.types.is_floating(column.type):
        return None
    if (integers := cast_or_none(column, pa.int64())) is None:
        return None
    return numpy_of(integers), numpy_of(integers.is_null())


def _are_plain_digits(texts: ArrowColumn) -> bool:
    """Whether each text is empty, or digits with no leading zero."""
    lengths = numpy_of(pc.binary_length(texts))
    is_padded = numpy_of(pc.starts_with(texts, "0")) & (lengths > 1)
    return bool(((numpy_of(pc.ascii_is_decimal(texts)) & ~is_padded) | (lengths == 0)).all())


def _encode_integers(numbers: Array, gaps: Array) -> Coded:
    has_gaps = gaps.any()
    known = numbers[~gaps] if has_gaps else numbers
    if is_compact(known):
        ids, positions = encode(known)
    else:  # hashing beats sorting where ids repeat
        distinct, codes = distinct_of(arrow_array(known))
        ids, places = encode(numpy_of(distinct))
        positions = places[codes]
    if not has_gaps:
        return ids, positions
    with_gaps = np.full(len(numbers), -1, np.int32)
    with_gaps[~gaps] = positions
    return ids, with_gaps


def _encode_texts(texts: ArrowColumn, from_file: bool) -> Coded:
    texts, codes = distinct_of(texts)  # two spellings may have differed in their padding alone
    whole = matches(texts, f"^(?:{PLAIN_INTEGER})$")
    try:
        numbers = numpy_of(rows_where(texts, whole).cast(pa.int64()))
    except pa.ArrowInvalid:  # past 64 bits
        spelled = texts.to_pylist()
        ids, places = encode(map(int, spelled) if from_file and whole.all() else spelled)
        return ids, places[codes]
    if from_file and whole.all():
        return encode(numbers[codes])
    by_text = numpy_of(pc.sort_indices(rows_where(texts, ~whole)))
    order = np.concatenate([np.flatnonzero(whole)[numbers.argsort()], np.flatnonzero(~whole)[by_text]])
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return Ids(np.array(texts.take(arrow_array(order)).to_pylist(), object)), places[codes]
