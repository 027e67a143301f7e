"""Names as TF-IDF of character 3-grams: all pairs with a cosine from 0.8, and the top 10."""

from functools import partial

from benchmarks.rows import Row
from benchmarks.sides.neighbors import ours, sparse_dot_topn
from benchmarks.sides.vectors import ours_join, sparse_dot_topn_join
from benchmarks.sources import trigrams

NAMES = trigrams(50_000)
TOP_TEN = {"sparse_dot_topn": partial(sparse_dot_topn, k=10, are_unit=True)}
ROWS = [
    Row("join", NAMES, ours_join, {"sparse_dot_topn": sparse_dot_topn_join}, goal=10, tolerance=1e-3),
    Row("cosine", NAMES, partial(ours, k=10), TOP_TEN, goal=3),
]
