"""Top 10 among dense vectors, by the distances that no matrix product can give."""

from functools import partial

from benchmarks.rows import Row
from benchmarks.sides.neighbors import ours, scikit_learn
from benchmarks.sources import vectors


def dense_row(metric):
    types = ("float32", "float64")
    peers = {f"scikit-learn {dtype}": partial(scikit_learn, metric=metric, dtype=dtype) for dtype in types}
    return Row(metric, vectors(20_000, 64), partial(ours, k=10, metric=metric), peers, goal=5)


ROWS = [dense_row("manhattan"), dense_row("chebyshev")]
