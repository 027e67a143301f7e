"""The numbers and times that a column's cells hold, however they are spelled."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array
from nearkin.reading.arrow import BLOCK, distinct_of, is_number, is_text, numpy_of, rows_where

_BLANK = r"(?i)^(|#?n/?a|nan|nat|null|none|<na>|\\N|[-–—?])$"  # noqa: RUF001
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{0} ']\d{{3}})+([{1}]\d*)?$"
_ISO_TIME = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?)?$"
_ISO_ZONED = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[-+]\d\d(:?\d\d)?)$"
_DAYS = ["%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%b %d, %Y", "%d-%b-%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y"]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_SERIAL_DAYS = 25569, 73051  # how a spreadsheet counts the days from 1970 to 2100
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class Cells(NamedTuple):
    values: Array
    """NaN for a blank or bad cell."""
    bad: Array
    fault: str
    """What is wrong with the first bad cell."""

    @property
    def are_mostly_good(self) -> bool:
        return bool(np.count_nonzero(~np.isnan(self.values)) > np.count_nonzero(self.bad))

    @property
    def are_remarks(self) -> Any:
        """For each column, whether it has several words and no number."""
        return (np.count_nonzero(self.bad, axis=0) > 1) & np.isnan(self.values).all(axis=0)


def numbers_in(column: Any, decimal: str | None = None, expect_comma: bool = False) -> Cells:
    """`decimal` is the decimal mark if known. With `expect_comma`, even 1.234 can be read two ways."""
    values = None
    if is_number(column):
        kind = pa.float32() if column.type == pa.float32() else pa.float64()
        values = numpy_of(column.cast(kind, safe=False), np.nan)
    elif not is_text(column) or _all_as_times(column):
        return Cells(np.full(len(column), np.nan), np.ones(len(column), bool), "is not a number")
    elif (decimal != "," and not expect_comma) or not numpy_of(pc.match_substring(column, ".")).any():
        values = _all_as_floats(column)
    if values is not None:
        values[bad := np.isinf(values)] = np.nan
        return Cells(values, bad, "is not a finite number")
    distinct, codes = distinct_of(column)
    values, bad, fault = _spelled_numbers(_tidy(distinct), decimal, expect_comma)
    return Cells(values[codes], bad[codes], fault)


def seconds_in(column: Any, counts: Cells) -> Cells:
    """Seconds since 1970, given the column as numbers. No zone means UTC, and a huge count smaller units."""
    if is_text(column) and counts.bad.all():
        column = _all_as_times(column) or column
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type):
        return Cells(_seconds(column), np.zeros(len(column), bool), "")
    if counts.are_mostly_good or not is_text(column):
        values = counts.values.astype(np.float64, copy=False)
        while len(values) and np.fmin.reduce(values) > 1e11:
            values = values / 1000
        dates = numbered_dates(values, is_text(column))
        return Cells(values if dates is None else dates, counts.bad, "is not a time")
    distinct, codes = distinct_of(column)
    values, bad, fault = _spelled_times(_tidy(distinct))
    return Cells(values[codes], bad[codes], fault)


def numbered_dates(values: Array, may_be_serial: bool) -> Array | None:
    """Seconds since 1970, if all the numbers are dates: 20241231, or a spreadsheet's count of days."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if may_be_serial and _SERIAL_DAYS[0] < low <= high < _SERIAL_DAYS[1]:
        return np.asarray(np.round((values - _SERIAL_DAYS[0]) * 86400))
    if not 1900_01_01 <= low <= high <= 2100_12_31:
        return None
    year, month, day = values // 10_000, values // 100 % 100, values % 100
    if ((month < 1) | (month > 12) | (day < 1) | (day > 31)).any():
        return None
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    return np.asarray(months.astype("datetime64[s]").astype(np.float64) + (day - 1) * 86400)


def clock_in(column: Any) -> Array | None:
    """Seconds since midnight, and 0 for a blank, if the column holds times of day."""
    if not is_text(column) and not pa.types.is_time(column.type):
        return None
    if not matches(column.slice(0, 100).cast(pa.string()), r"^\s*\d\d?:\d\d").any():
        return None
    distinct, codes = distinct_of(column)
    texts = pc.replace_substring_regex(
        _tidy(distinct.cast(pa.string())), r"^(.+?)(\.\d+)?$", r"1970-01-01 \1"
    )
    return np.nan_to_num(_formatted_seconds(texts, "%Y-%m-%d"))[codes]


def is_empty(column: Any) -> Array:
    """Which cells hold nothing but padding."""
    empty = numpy_of(pc.is_null(column, nan_is_null=True))
    return empty | matches(column, r"^[\s\pZ]*$") if is_text(column) else empty


def matches(texts: Any, pattern: str) -> Array:
    return numpy_of(pc.match_substring_regex(texts, pattern))


def _all_as(column: Any, kind: Any) -> Any:
    """The column as another type, or None unless every cell is spelled as Arrow expects."""
    try:
        column.slice(0, 100).cast(kind)  # failing is slow, so fail early
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def _all_as_floats(column: Any) -> Array | None:
    """A block at a time, so that the numbers are never in memory twice."""
    values = np.empty(len(column))
    for start in range(0, len(column), BLOCK):
        if (block := _all_as(column.slice(start, BLOCK), pa.float64())) is None:
            return None
        values[start : start + BLOCK] = numpy_of(block, np.nan)
    return values


def _all_as_times(column: Any) -> Any:
    return _all_as(column, pa.timestamp("us")) or _all_as(column, pa.timestamp("us", "UTC"))


def _floats(texts: Any) -> Array:
    return numpy_of(pc.replace_substring(texts, ",", ".").cast(pa.float64()))


def _tidy(texts: Any) -> Any:
    if not numpy_of(pc.string_is_ascii(texts), True).all():
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "\u2212", "-")
    return pc.utf8_trim_whitespace(texts)


def _is_blank(texts: Any) -> Array:
    blank: Array = matches(texts, _BLANK) | numpy_of(texts.is_null())
    return blank


def _spelled_numbers(texts: Any, decimal: str | None, expect_comma: bool) -> Cells:
    open_ = matches(texts, _EITHER_MARK)
    if decimal is None:  # the cells that can be read only one way settle the others
        commas = matches(texts, r"^[-+]?\d*,\d+([eE][-+]?\d+)?$|" + _GROUPED.format(".", ",")) & ~open_
        points = matches(texts, r"^[-+]?\d*\.\d+([eE][-+]?\d+)?$|" + _GROUPED.format(",", ".")) & ~open_
        if (commas != points).any():
            decimal = "," if (commas & ~points).sum() >= (points & ~commas).sum() else "."
    unsettled = open_ & (decimal is None) & (expect_comma | matches(texts, ","))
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
    bad = np.isnan(values) & ~_is_blank(texts)
    if bad.any() and unsettled[bad.argmax()]:
        return Cells(values, bad, "can be read two ways: set decimal= (--decimal) to '.' or ','")
    return Cells(values, bad, "is not a number")


def _spelled_times(texts: Any) -> Cells:
    texts = pc.replace_substring_regex(texts, r" ?(UTC|GMT)$", "Z")
    texts = pc.replace_substring_regex(texts, r" ([-+]\d\d:?\d\d)$", r"\1")
    values = np.full(len(texts), np.nan)
    for pattern, zone in ((_ISO_TIME, None), (_ISO_ZONED, "UTC")):
        chosen = matches(texts, pattern)
        values[chosen] = _iso_seconds(rows_where(texts, chosen), zone)
    fault = "is not a time"
    if (rest := np.isnan(values) & ~_is_blank(texts)).any():
        dates = rows_where(texts, rest)
        year = "%Y" if matches(dates, r"\d{4}").any() else "%y"
        readings = [_formatted_seconds(dates, day.replace("%Y", year)) for day in _DAYS]
        best, second = sorted(readings, key=lambda reading: np.isnan(reading).sum())[:2]
        if np.isnan(best).sum() < np.isnan(second).sum() or np.array_equal(best, second, equal_nan=True):
            values[rest] = best
        else:
            fault = "may have the day or the month first: write it as 2024-12-31"
    return Cells(values, np.isnan(values) & ~_is_blank(texts), fault)


def _iso_seconds(texts: Any, zone: str | None) -> Array:
    """Arrow refuses a whole array for one impossible date, so halve the array until that date is alone."""
    try:
        return _seconds(
            pc.replace_substring_regex(texts, r"(\.\d{6})\d+", r"\1").cast(pa.timestamp("us", zone))
        )
    except pa.ArrowInvalid:
        if len(texts) == 1:
            return np.array([np.nan])
        return np.concatenate(
            [_iso_seconds(half, zone) for half in (texts[: len(texts) // 2], texts[len(texts) // 2 :])]
        )


def _formatted_seconds(texts: Any, day: str) -> Array:
    readings = [_seconds(pc.strptime(texts, day + clock, "s", error_is_null=True)) for clock in _CLOCKS]
    seconds: Array = np.fmax.reduce(readings)
    return np.where(seconds < -1e10, np.nan, seconds)  # a two-digit year, read as one of antiquity


def _seconds(times: Any) -> Array:
    return (
        numpy_of(times.cast(pa.int64()).cast(pa.float64(), safe=False), np.nan) / _PER_SECOND[times.type.unit]
    )
