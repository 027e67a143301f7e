"""Logarithms and powers from arithmetic alone.

A call to the C library's `log` or `pow` would stop the compiler from scoring many pairs at once,
and may differ in its last bit between machines. These are good to a few units in the last place.
"""

import math
from typing import Any

import numpy as np

_LN2 = math.log(2)
_MANTISSA_BITS = 52
_ATANH_SERIES = np.array([2 / power for power in range(21, 0, -2)])
_EXP_SERIES = np.array([1 / math.factorial(power) for power in range(12, -1, -1)])


def bits_of(number: float) -> Any:
    """The bits of a float64, as an int64."""
    return np.float64(number).view(np.int64)


def float_of(bits: Any) -> Any:
    """The reverse of `bits_of`."""
    return np.int64(bits).view(np.float64)


def log_ratio(a: float, b: float) -> Any:
    """log(a / b) for positive a and b. It stays precise where they are nearly equal."""
    twos = (bits_of(a) - bits_of(b) + (1 << (_MANTISSA_BITS - 1))) >> _MANTISSA_BITS
    near = float_of(bits_of(b) + (twos << _MANTISSA_BITS))
    s = (a - near) / (a + near)
    series = 0.0
    for at in range(11):
        series = series * (s * s) + _ATANH_SERIES[at]
    return twos * _LN2 + s * series


def power(base: float, exponent: float) -> Any:
    """base ** exponent, for a base of 0 or more and a positive exponent."""
    logarithm = min(max(log_ratio(base, 1.0) * exponent, -708.0), 709.0)
    twos = np.rint(logarithm * (1 / _LN2))
    rest = logarithm - twos * _LN2
    series = 0.0
    for at in range(13):
        series = series * rest + _EXP_SERIES[at]
    result = series * float_of((np.int64(twos) + 1023) << _MANTISSA_BITS)
    return result if (base > 1e-300) & (base < 1e300) else base


def whole_power(base: float, exponent: float) -> float:
    """base ** exponent, for a whole exponent from 1 to 15."""
    bits = int(exponent)
    square = base * base
    fourth = square * square
    result = base if bits & 1 else 1.0
    result = result * square if bits & 2 else result
    result = result * fourth if bits & 4 else result
    return result * (fourth * fourth) if bits & 8 else result


def snapped(correlation: float) -> float:
    """0 for a sum of rounded terms that should have cancelled, so that it ties with other zeros."""
    return 0.0 if abs(correlation) < 1e-14 else correlation
