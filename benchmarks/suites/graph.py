"""`GraphFilter`. The time of `EASE` on Gowalla comes from `python -m benchmarks.accuracy ease`."""

from benchmarks.rows import Row
from benchmarks.sides import graph
from benchmarks.sources import clicks, real

ANIME, GOWALLA = clicks(real("anime")), clicks(real("gowalla"))
ROWS = [
    Row("graph-filter-all", ANIME, graph.ours_fit_and_list, {"EASE": graph.ease_fit_and_list}),
    Row("graph-filter-all", GOWALLA, graph.ours_fit_and_list),
    Row("graph-filter-one", GOWALLA, graph.ours_one_by_one, {"one SciPy pass": graph.scipy_passes}),
    Row("graph-filter-update", GOWALLA, graph.ours_update),
]
