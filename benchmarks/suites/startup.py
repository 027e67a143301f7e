"""Short runs, on a warm and on an empty cache of the user's, against starting Numba and SciPy."""

from benchmarks.rows import Row
from benchmarks.sides.commands import ROOT, nearkin, python
from benchmarks.sources import NOTHING, as_csv, generated

IMPORTS = {"import numba, scipy.sparse": python("-c", "import numba, scipy.sparse")}
DEMO = ROOT / "examples" / "critics.py"
FILE, ONE_QUERY = as_csv(generated(600, 9_000, 100_000)), "similar INPUT --user 1"
ALL_USERS = "similar INPUT --all-users -o OUTPUT --metric"
TRIVIAL = {"compile one function": python("-c", "import numba, scipy.sparse; numba.njit(lambda x: x + 1)(1)")}
OWN_METRIC = """
import sys, nearkin as nk
step, finish = lambda s, x, y, p: (s[0] + abs(x - y) / (x + y),), lambda s, pair, p: 1 / (1 + s[0])
nk.neighbors(nk.read(sys.argv[1]), 10, nk.Metric((0.0,), step, finish, symmetric=True))
"""
ROWS = [
    Row("help", NOTHING, nearkin("--help"), IMPORTS),
    Row("demo", NOTHING, python(DEMO), IMPORTS, goal=1 / 3),
    Row("demo-empty-cache", NOTHING, python(DEMO, empty_cache=True), IMPORTS, goal=1 / 3),
    Row("one-query", FILE, nearkin(ONE_QUERY), IMPORTS),
    Row("one-query-empty-cache", FILE, nearkin(ONE_QUERY, empty_cache=True), IMPORTS),
    *(
        Row(f"first-{metric}", FILE, nearkin(f"{ALL_USERS} {metric}", empty_cache=True), TRIVIAL, goal=1 / 3)
        for metric in ("jaccard", "manhattan", "pearson", "spearman")
    ),
    Row("first-own-metric", FILE, python("-c", OWN_METRIC, "INPUT", empty_cache=True), TRIVIAL, goal=1 / 3),
]
