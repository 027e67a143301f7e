"""Names for array types, and small helpers on flat arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def frozen(array: Array, dtype: Any = None) -> Array:
    """A read-only, contiguous view. The array itself stays writable for whoever owns it."""
    view = np.ascontiguousarray(array, dtype)
    if view.flags.writeable:
        view = view.view()
        view.setflags(write=False)
    return view


def offsets_of(sizes: Array) -> Array:
    """Where each of some back-to-back runs starts, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def ranges(starts: Array, sizes: Array) -> Array:
    """The positions start, start + 1, ... of every run, back to back."""
    offsets = offsets_of(sizes)
    positions: Array = np.repeat(starts - offsets[:-1], sizes)
    positions += np.arange(offsets[-1])
    return positions


def reduce_runs(operation: np.ufunc, values: Array, offsets: Array) -> Array:
    """`operation` over each run of `values`, in float64. An empty run gives 0."""
    totals = np.zeros(len(offsets) - 1)
    filled = offsets[:-1] < offsets[1:]
    totals[filled] = operation.reduceat(values, offsets[:-1][filled], dtype=np.float64)
    return totals


def arrow_array(numbers: Array) -> Any:
    """A numeric array as Arrow, without a copy. `pyarrow.array` would first import all of pandas."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def arrow_texts(texts: Iterable[str]) -> Any:
    """Text as Arrow, also without pandas."""
    import pyarrow as pa

    encoded = [text.encode(errors="replace") for text in texts]
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)
