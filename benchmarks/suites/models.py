"""One new rating against a peer's refit, and loading a model against reading its file."""

from functools import partial

from benchmarks.rows import Row
from benchmarks.sides.lists import ours_load, ours_update, read_model_bytes
from benchmarks.sides.neighbors import cosine_peers
from benchmarks.sources import ONE_MILLION, TEN_MILLION, by_items

ITEMS, REFITS = by_items(ONE_MILLION), cosine_peers(same_job=False)
ROWS = [
    Row("update-cosine", ITEMS, partial(ours_update, metric="cosine", k=100), REFITS, goal=30, least_runs=11),
    Row("update-default", ITEMS, ours_update, REFITS, goal=30, least_runs=11),
    Row("load", TEN_MILLION, ours_load, {"reading the bytes": read_model_bytes}, goal=0.5),
]
