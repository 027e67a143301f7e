"""An Arrow column of ids as `Ids`, without a Python call for each row or each id."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array, arrow_array, arrow_texts
from nearkin.core.errors import InputError
from nearkin.core.ids import PLAIN_INTEGER, Ids, encode
from nearkin.reading.arrow import BLOCK, distinct_of, is_text, numpy_of, rows_where
from nearkin.reading.cells import matches

# What an export leaves where an id was lost. Read as ids, these would merge different users or items.
_ROUNDED = r"\d([.,]\d+)?E\+(1[1-9]|[2-9]\d)"
_LOST = rf"^({_ROUNDED}|\\N|#N/A|#REF!|#VALUE!|#NAME\?|#DIV/0!|#NUM!)$"
# How pandas writes integers in a column that has a gap, and how NumPy writes any number.
_WHOLE_FLOAT = r"^(\d{1,15}\.0|\d\.\d{18}e\+(0\d|1[0-4]))$"


def encode_column(column: Any, from_file: bool = False) -> tuple[Ids, Array]:
    """The distinct ids in order, and each cell's position among them, or -1 for a cell with none.

    A file's text has no types, so there padding is dropped and a column of plain integers gives integers.
    """
    if pa.types.is_nested(column.type):
        raise InputError(f"An id must be a number or text, not {column.type}.")
    if pa.types.is_signed_integer(column.type) and not column.null_count:
        return encode(numpy_of(column))
    distinct, codes = distinct_of(column)
    pa.default_memory_pool().release_unused()
    known = ~numpy_of(pc.is_null(distinct, nan_is_null=True))
    if is_text(distinct):
        distinct = pc.utf8_trim_whitespace(distinct) if from_file else distinct
        known &= numpy_of(pc.binary_length(distinct)) > 0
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


def why_no_id(cell: object) -> str:
    """What is wrong with a cell that `encode_column` gave -1."""
    text = cell.strip() if isinstance(cell, str) else ""
    if re.fullmatch(_ROUNDED, text):
        return f"{text!r} was rounded by a spreadsheet: save that column as text"
    return f"is missing ({text})" if text else "is blank"


def _are_lost(texts: Any, filled: Array) -> Array:
    """NULL may be a name, so it counts only where all other ids are integers."""
    spelled = bytes(texts.buffers()[2] or b"")
    if not any(sign in spelled for sign in (b"+", b"#", b"\\", b"NULL")):  # far quicker than the pattern
        return np.zeros(len(texts), bool)
    lost = matches(texts, _LOST)
    null = numpy_of(pc.equal(texts, arrow_texts(["NULL"]).cast(texts.type)[0]))
    among_integers = null.any() and (matches(texts, r"^\d+$") | lost | null | ~filled).all()
    return lost | null if among_integers else lost


def _without_zero_fractions(texts: Any) -> Any:
    """17850.0 as 17850, if every id is written so."""
    if not len(texts) or not all(matches(part, _WHOLE_FLOAT).all() for part in (texts[:1], texts)):
        return texts
    numbers = numpy_of(texts.cast(pa.float64()))
    return texts if (numbers % 1).any() else arrow_array(numbers.astype(np.int64)).cast(pa.string())


def _encode_texts(texts: Any, from_file: bool) -> tuple[Ids, Array]:
    texts, codes = distinct_of(texts)  # two spellings may have differed in their padding alone
    whole = numpy_of(pc.match_substring_regex(texts, f"^(?:{PLAIN_INTEGER})$"))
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
