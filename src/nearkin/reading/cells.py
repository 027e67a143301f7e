"""Which cells of a column are blank, and the numbers in the others, however they are spelled."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array
from nearkin.core.errors import Option
from nearkin.reading.arrow import (
    BLOCK,
    ArrowColumn,
    cast_or_none,
    distinct_of,
    is_number,
    is_text,
    matches,
    numpy_of,
    rows_where,
)
from nearkin.reading.columns import Cells

_BLANK = r"|#?n/a|nan|nat|null|<na>|\\N|[-–—?]"  # noqa: RUF001
BLANK_AMONG_NUMBERS = "na|none"
"""Among labels, these may be North America or "no allergens"."""

_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{0} ']\d{{3}})+([{1}]\d*)?$"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def is_empty(column: ArrowColumn) -> Array:
    """Mark the cells that hold nothing but padding."""
    empty = numpy_of(pc.is_null(column, nan_is_null=True))
    return empty | matches(column, r"^[\s\pZ]*$") if is_text(column) else empty


def is_blank(texts: ArrowColumn, also: str = BLANK_AMONG_NUMBERS) -> Array:
    """Mark the trimmed texts that stand for no value, such as "", "null" and "n/a", or that match `also`."""
    return numpy_of(pc.match_substring_regex(texts, f"(?i)^({_BLANK}|{also})$"), null=True)


def numbers_in(column: ArrowColumn, decimal: str | None = None, expect_comma: bool = False) -> Cells:
    """Read a column as numbers. A length of time counts in seconds.

    `decimal` is the decimal mark if it is known. With `expect_comma`, even 1.234 can be read two ways.
    """
    values = None
    if pa.types.is_decimal(column.type):  # Arrow's own cast can miss the nearest float
        values = _all_as_floats(column.cast(pa.large_string()))
    elif pa.types.is_duration(column.type):
        values = in_seconds(column)
    elif is_number(column):
        kind = pa.float32() if column.type == pa.float32() else pa.float64()
        values = numpy_of(column.cast(kind, safe=False), np.nan)
    elif not is_text(column) or as_timestamps(column):
        return Cells(np.full(len(column), np.nan), np.ones(len(column), bool), ("is not a number",))
    elif (decimal != "," and not expect_comma) or not numpy_of(pc.match_substring(column, ".")).any():
        values = _all_as_floats(column)
    if values is not None:
        values[bad := np.isinf(values)] = np.nan
        return Cells(values, bad, ("is not a finite number",))
    distinct, codes = distinct_of(column)
    return _spelled_numbers(tidied(distinct), decimal, expect_comma).take(codes)


def as_timestamps(texts: ArrowColumn) -> ArrowColumn | None:
    """Convert texts that are all in ISO 8601, either all with a zone or all without. Otherwise None."""
    return cast_or_none(texts, pa.timestamp("us")) or cast_or_none(texts, pa.timestamp("us", "UTC"))


def in_seconds(times: ArrowColumn) -> Array:
    """Convert Arrow timestamps or durations to seconds, with NaN for null."""
    ticks, per_second = numpy_of(times.cast(pa.int64())), _PER_SECOND[times.type.unit]
    seconds = np.empty(len(ticks))
    for start in range(0, len(ticks), BLOCK):  # a float cannot hold a count of nanoseconds whole
        whole = (block := ticks[start : start + BLOCK]) // per_second
        seconds[start : start + BLOCK] = whole + (block - whole * per_second) / per_second
    if times.null_count:
        seconds[numpy_of(times.is_null())] = np.nan
    return seconds


def tidied(texts: ArrowColumn) -> ArrowColumn:
    """Trim texts, and write their digits, signs and spaces in ASCII."""
    if not numpy_of(pc.string_is_ascii(texts), True).all():
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "\u2212", "-")
    return pc.utf8_trim_whitespace(texts)


def _all_as_floats(column: ArrowColumn) -> Array | None:
    """Convert plain numbers a block at a time, so that they are never in memory twice."""
    values = np.empty(len(column))
    for start in range(0, len(column), BLOCK):
        if (block := cast_or_none(column.slice(start, BLOCK), pa.float64())) is None:
            return None
        values[start : start + BLOCK] = numpy_of(block, np.nan)
    return values


def _spelled_numbers(texts: ArrowColumn, decimal: str | None, expect_comma: bool) -> Cells:
    """Read numbers with a decimal comma or grouped digits, returns written (1) or 1-, and yes or no."""
    texts = pc.replace_substring_regex(texts, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")
    ambiguous = matches(texts, _EITHER_MARK)
    decimal = decimal or _decimal_mark(rows_where(texts, ~ambiguous))
    unsettled = ambiguous & (decimal is None) & (expect_comma | matches(texts, ","))
    point, group = (",", ".") if decimal == "," else (".", ",")
    grouped = matches(texts, _GROUPED.format(group, point))
    values = np.full(len(texts), np.nan)
    plain = matches(texts, _NUMBER) & ~grouped & ~unsettled
    values[plain] = _floats(rows_where(texts, plain))
    grouped &= ~unsettled
    values[grouped] = _floats(pc.replace_substring_regex(rows_where(texts, grouped), f"[{group} ']", ""))
    values[matches(texts, "(?i)^(true|yes)$")] = 1
    values[matches(texts, "(?i)^(false|no)$")] = 0
    values[np.isinf(values)] = np.nan
    bad = np.isnan(values) & ~is_blank(texts)
    if bad.any() and unsettled[bad.argmax()]:
        return Cells(values, bad, ("can be read two ways: set ", Option("decimal"), " to '.' or ','"))
    return Cells(values, bad, ("is not a number",))


def _decimal_mark(texts: ArrowColumn) -> str | None:
    """The mark that most of these numbers have, if any has one."""
    commas = matches(texts, r"^[-+]?\d*,\d+([eE][-+]?\d+)?$|" + _GROUPED.format(".", ","))
    points = matches(texts, r"^[-+]?\d*\.\d+([eE][-+]?\d+)?$|" + _GROUPED.format(",", "."))
    if (commas == points).all():
        return None
    return "," if (commas & ~points).sum() >= (points & ~commas).sum() else "."


def _floats(texts: ArrowColumn) -> Array:
    return numpy_of(pc.replace_substring(texts, ",", ".").cast(pa.float64()))
