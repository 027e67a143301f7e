"""Shapes and settings far from the usual ones."""

from benchmarks.sides.neighbors import cosine_row
from benchmarks.sources import ONE_MILLION, both_ways, by_items, generated, real, weights

SHAPES = {
    "tiny": both_ways(generated(100, 50, 1_000)),
    "few-items": [by_items(generated(1_000_000, 200, 5_000_000)), generated(30_000, 200, 300_000)],
    "few-users": [generated(200, 500_000, 2_000_000), by_items(generated(200, 30_000, 300_000))],
    "dense": both_ways(generated(3_000, 1_000, 2_400_000, skew=0.3, spread=0.2)),
    "nearly-empty": both_ways(generated(1_000_000, 1_000_000, 500_000, skew=0.3)),
    "skewed": both_ways(generated(40_000, 40_000, 1_000_000, skew=2, spread=2)),
    "sparse-reviews": [by_items(generated(22_000, 900_000, 900_000, skew=0.9))],
    "fractions": both_ways(weights(ONE_MILLION), weights(real("gowalla"))),
    "play-counts": both_ways(real("lastfm")),
}
USUAL = [by_items(ONE_MILLION), by_items(real("gowalla"))]
ROWS = [
    *(cosine_row(source, task=task, goal=2) for task, sources in SHAPES.items() for source in sources),
    *(cosine_row(source, k, f"k{k}", goal=2) for k in (5, 2_000) for source in USUAL),
    *(cosine_row(source, task="one-thread", threads=1, goal=2) for source in USUAL),
]
