"""What order costs: `NextItem`'s fit and one list, against those of a cosine `ItemKNN` on the same visits."""

from functools import partial

import nearkin as nk
from benchmarks.rows import Row, Source
from benchmarks.sides import visits
from benchmarks.sources import real_frame

COSINE = partial(nk.ItemKNN, metric="cosine")
CLICKS = Source("diginetica", lambda settings: real_frame("diginetica", settings).set_axis(["user", "item", "step"], axis=1))
ROWS = [
    Row(task, CLICKS, partial(side, nk.NextItem), {"cosine ItemKNN": partial(side, COSINE)}, goal=goal, least_runs=5)
    for task, side, goal in (("next-item-fit", visits.fit, 1 / 3), ("next-item-one", visits.one_by_one, 1 / 2))
]
