"""The headline: top 100 cosine neighbors of every row. The geometric mean should be at least 5x."""

from benchmarks.sides.neighbors import cosine_row
from benchmarks.sources import TEN_MILLION, both_ways, generated, real

REAL = map(real, ["movielens-small", "anime", "amazon-toys", "gowalla"])
ROWS = [
    cosine_row(source, goal=3)
    for source in both_ways(*REAL, TEN_MILLION, generated(300_000, 500_000, 5_000_000))
]
