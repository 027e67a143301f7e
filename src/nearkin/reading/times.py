"""A column of times as seconds since 1970. Arrow reads ISO 8601, and dateutil any other spelling."""

import datetime
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.core.arrays import Array
from nearkin.reading.arrow import ArrowColumn, distinct_of, is_text, matches, numpy_of, rows_where
from nearkin.reading.cells import as_timestamps, in_seconds, is_blank, numbers_in, tidied
from nearkin.reading.columns import Cells
from nearkin.reading.numeric_times import seconds_of_numbers

AMBIGUOUS_DATE = ("may have the day or the month first: write it as 2024-12-31",)

_CLOCK = r"(^|[\sT,_])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?"
_day_and_month = re.compile(r"(?:^|\s)(\d\d?)([/.-]) ?(\d\d?)\2 ?\d").search
_LONGEST_DATE = 80
# Two moments that differ in every part. A text that reads the same against both names a whole date.
_DEFAULTS = datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3)


def seconds_in(
    column: ArrowColumn, counts_days: bool = False, decimal: str | None = None, expect_comma: bool = False
) -> Cells:
    """Read a column as seconds since 1970. A time that names no zone is in UTC.

    With `counts_days`, a number such as 45376 is a spreadsheet's day. `numbers_in` has the other options.
    """
    if is_text(column):
        column = as_timestamps(column) or column
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type):
        return Cells(in_seconds(column), np.zeros(len(column), bool), ())
    numbers = numbers_in(column, decimal, expect_comma)
    times = seconds_of_numbers(numbers.values, counts_days)
    if not is_text(column) or not numbers.bad.any():
        return times._replace(bad=times.bad | numbers.bad)
    distinct, codes = distinct_of(rows_where(column, numbers.bad))
    dates = _spelled_times(tidied(distinct)).take(codes)
    times.values[numbers.bad], times.bad[numbers.bad] = dates.values, dates.bad
    return times._replace(fault=dates.fault)


def clock_in(column: ArrowColumn) -> Array | None:
    """Read times of day as seconds since midnight, with 0 for a blank. None if the column holds none."""
    if not is_text(column) and not pa.types.is_time(column.type):
        return None
    if not matches(column.slice(0, 100).cast(pa.string()), r"^\s*\d\d?:\d\d").any():
        return None
    distinct, codes = distinct_of(column)
    on_first_day = pc.utf8_replace_slice(tidied(distinct.cast(pa.string())), 0, 0, "1970-01-01 ")
    return np.nan_to_num(_spelled_times(on_first_day).values)[codes]


def _spelled_times(texts: ArrowColumn) -> Cells:
    """Read dates in any spelling.

    dateutil is slow, and a log has millions of moments but few days. So each clock is set to 1:00 before
    the distinct texts are parsed, and what that took off is added again.
    """
    distinct, codes = distinct_of(pc.replace_substring_regex(texts, _CLOCK, r"\11:00", max_replacements=1))
    days = _parsed([text or "" for text in distinct.to_pylist()]).take(codes)
    seconds = days.values + _past_one_oclock(texts)
    return Cells(seconds, np.isnan(seconds) & ~is_blank(texts), days.fault)


def _past_one_oclock(texts: ArrowColumn) -> Array:
    """How many seconds each text's clock is past 1:00: 0 with no clock, and NaN for an impossible one."""
    has_clock, past = matches(texts, _CLOCK), np.zeros(len(texts))
    texts = rows_where(texts, has_clock)

    def part(template: str) -> Array:
        return numpy_of(
            pc.replace_substring_regex(texts, f"(?s)^.*?{_CLOCK}.*$", template).cast(pa.float64())
        )

    hour, minute, second = part(r"\2"), part(r"\3"), part(r"0\4.\5")
    is_halved = matches(texts, r"(?i)\d\s*[ap]\.?m\b")
    is_real = (hour <= np.where(is_halved, 12, 23)) & (minute < 60) & (second < 61)
    hour[is_halved] %= 12
    past[has_clock] = np.where(is_real, (hour - 1) * 3600 + minute * 60 + second, np.nan)
    return past


def _parsed(texts: list[str]) -> Cells:
    """Parse dates. One such as 25/03/2024 settles whether 01/02/2024 has the day or the month first."""
    found = [_day_and_month(text) for text in texts]
    pairs = [(int(parts[1]), int(parts[3])) for parts in found if parts]
    day_first, month_first = (any(pair[at] > 12 >= pair[1 - at] for pair in pairs) for at in (0, 1))
    seconds, ambiguous = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
    for at, (text, parts) in enumerate(zip(texts, found, strict=True)):
        is_dotted = parts is not None and parts[2] == "."  # nobody puts the month first with dots
        if parts and not is_dotted and day_first == month_first:
            ambiguous[at] = int(parts[1]) != int(parts[3]) and max(int(parts[1]), int(parts[3])) <= 12
        if not ambiguous[at]:
            seconds[at] = _seconds_of(text, is_dotted or (parts is not None and day_first))
    bad = np.isnan(seconds)
    return Cells(seconds, bad, AMBIGUOUS_DATE if ambiguous.any() else ("is not a time",))


def _seconds_of(text: str, day_first: bool) -> float:
    from dateutil.parser import parse

    if len(text) > _LONGEST_DATE or len(re.findall(r"\d+", text)) < 2:
        return np.nan
    text = re.sub(r"(GMT|UTC)(?=[-+]\d)", "", text)  # dateutil would turn the sign round, as POSIX does
    try:
        one, other = (parse(text, default=day, dayfirst=day_first, tzinfos=_zone) for day in _DEFAULTS)
        return one.replace(tzinfo=one.tzinfo or datetime.UTC).timestamp() if one == other else np.nan
    except (ValueError, OverflowError):
        return np.nan


def _zone(name: str | None, offset: int | None) -> int:
    """Refuse a zone that has only a name: CST is one thing in Chicago and another in Shanghai."""
    if name and offset is None:
        raise ValueError(name)
    return offset or 0
