"""The exact top 10 among embeddings, against NumPy by blocks, faiss and scikit-learn."""

from functools import partial

from benchmarks.rows import Row
from benchmarks.sides.neighbors import ours, scikit_learn
from benchmarks.sides.vectors import faiss_flat, numpy_blocks
from benchmarks.sources import vectors

IN_SCIKIT_LEARN = {"cosine": "unit-euclidean", "euclidean": "euclidean"}  # it has no dot product


def row(metric, width):
    peers = {"NumPy": partial(numpy_blocks, metric=metric), "faiss": partial(faiss_flat, metric=metric)}
    if metric in IN_SCIKIT_LEARN:
        peers["scikit-learn"] = partial(scikit_learn, metric=IN_SCIKIT_LEARN[metric])
    return Row(metric, vectors(15_000, width), partial(ours, k=10, metric=metric), peers, goal=2)


ROWS = [row(metric, width) for width in (64, 384, 1024) for metric in ("cosine", "dot", "euclidean")]
