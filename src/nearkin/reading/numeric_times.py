"""Times that are written as numbers. The size of each number tells its unit, whatever holds it.

| number                       | meaning                                             |
|------------------------------|-----------------------------------------------------|
| below 10**10                 | seconds since 1970                                  |
| from 10**11, 10**14, 10**17  | milliseconds, microseconds, nanoseconds since 1970  |
| 20240301, 202403011030       | a date, with or without minutes and seconds         |
| 45352, in a column of dates  | a spreadsheet's count of days                       |
"""

import numpy as np

from nearkin.core.arrays import Array
from nearkin.reading.columns import Cells

EARLIEST_EPOCH = 1e8
"""A moment in 1973. No real time since 1970 is a smaller number, and few counts are larger."""

_LATEST = 1e10  # the year 2286
_UNITS = (1e11, 1e14, 1e17)
_FIRST_DATE, _LAST_DATE = 1900_01_01, 2100_12_31
_SERIAL_1970, _SERIAL_2100 = 25569, 73051
_DAY = 86400
_NEARLY_ALL = 0.9


def seconds_of_numbers(numbers: Array, counts_days: bool = False) -> Cells:
    """Convert numbers to seconds since 1970. NaN stays, and a number that is no real time is bad."""
    numbers = numbers.astype(np.float64, copy=False)
    bad, fault = np.zeros(len(numbers), bool), ("is not a time",)
    low, high = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)
    if (low >= EARLIEST_EPOCH and high < _LATEST) or -_SERIAL_1970 < low <= high < _SERIAL_1970:
        return Cells(numbers, bad, fault)
    size = np.abs(numbers)
    seconds = numbers / 1000.0 ** np.searchsorted(_UNITS, size, "right")
    for clock_digits in (4, 6):
        scale = 10**clock_digits
        if (spelled := (numbers >= _FIRST_DATE * scale) & (numbers < (_LAST_DATE + 1) * scale)).any():
            seconds[spelled] = _dates_with_clocks(numbers[spelled] * 10 ** (6 - clock_digits))
    if (small := (size > 0) & (size < EARLIEST_EPOCH)).any():
        days = _days(numbers[small], counts_days)
        # A counter, such as seconds from the start of a log, passes through numbers that look like dates.
        if np.mean(~np.isnan(days) | _has_date_size(numbers[small])) >= _NEARLY_ALL:
            seconds[small] = days
    bad = ~np.isnan(numbers) & ~(np.abs(seconds) < _LATEST)
    seconds[bad] = np.nan
    return Cells(seconds, bad, fault)


def _has_date_size(numbers: Array) -> Array:
    return (numbers >= _FIRST_DATE) & (numbers <= _LAST_DATE)


def _days(numbers: Array, counts_days: bool) -> Array:
    """Seconds since 1970 of numbers such as 20241231 or 45657, and NaN for any other."""
    is_serial = counts_days & (numbers > _SERIAL_1970) & (numbers < _SERIAL_2100)
    seconds = np.where(is_serial, np.round((numbers - _SERIAL_1970) * _DAY), np.nan)
    spelled = _has_date_size(numbers) & (numbers % 1 == 0)
    seconds[spelled] = _dates_with_clocks(numbers[spelled] * 10**6)
    return seconds


def _dates_with_clocks(numbers: Array) -> Array:
    """Seconds since 1970 of numbers such as 20241231235959, and NaN for an impossible one."""
    digits = numbers.astype(np.int64)
    month, day, hour, minute, second = (digits // 100**place % 100 for place in (4, 3, 2, 1, 0))
    months = ((digits // 100**5 - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    is_real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    is_real &= (hour < 24) & (minute < 60) & (second < 60)
    return np.where(is_real, days.astype(np.int64) * _DAY + hour * 3600 + minute * 60 + second, np.nan)
