"""What order costs: `NextItem`'s fit and one list, against those of a cosine `ItemKNN` on the same visits."""

from functools import partial

import nearkin as nk
from benchmarks.rows import Row, Source
from benchmarks.sides.visits import diginetica, fit, one_by_one

VISITS, COSINE = Source("diginetica", diginetica), partial(nk.ItemKNN, metric="cosine")
ROWS = [
    Row(task, VISITS, partial(side, nk.NextItem), {"cosine": partial(side, COSINE)}, goal=goal, least_runs=5)
    for task, side, goal in (("next-item-fit", fit, 1 / 3), ("next-item-one", one_by_one, 1 / 2))
]
