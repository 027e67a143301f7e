"""The types of a kernel's arguments, as plain tuples that can be stored and compared without Numba."""

from typing import Any

import numpy as np

Type = tuple[Any, ...]
"""One of these, where `members` is a tuple of types:

- ("scalar", dtype name)
- ("array", dtype name, number of dimensions)
- ("tuple", field names or (), members)
- ("object", attribute names, members), for a class that has `KERNEL_FIELDS`, such as `Matrix`. Its
  integer arrays are seen as unsigned, which spares each use as an index a test for negative numbers.
"""

SCALARS = {"bool": (bool, np.bool_), "int64": (int, np.integer), "float64": (float, np.floating)}
"""The classes that a kernel sees as each type."""


def type_of(value: Any) -> Type:
    """The type of one argument. A value that no kernel can take raises TypeError."""
    if isinstance(value, np.ndarray):
        if not (value.flags.c_contiguous and value.dtype.isnative and value.dtype.kind in "biuf"):
            raise TypeError(f"A kernel takes C-contiguous arrays of numbers, not this one of {value.dtype}.")
        return "array", value.dtype.name, value.ndim
    if isinstance(value, tuple):
        return "tuple", getattr(value, "_fields", ()), tuple(map(type_of, value))
    if names := getattr(value, "KERNEL_FIELDS", None):
        return "object", names, tuple(type_of(getattr(value, name)) for name in names)
    for name, classes in SCALARS.items():
        if isinstance(value, classes):
            return "scalar", name
    raise TypeError(f"A kernel takes arrays, numbers and tuples of those, not {type(value).__name__}.")
