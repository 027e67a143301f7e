"""The metric as the kernels see it.

Kernels import the names below. They are blanks: the compiler builds each kernel with those of one
`Fold` in their place, as constants, so a user's `step` is inlined and vectorized just as ours are.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from nearkin.engine.compiling.fingerprint import fingerprint, is_fixed
from nearkin.metrics.metric import Metric, Pair, Params, State, add_product, keep
from nearkin.metrics.scores import Rules, rules_of

START: State = ()
step: Any = None
finish: Any = None
admits: Any = None
on_shared: Any = None
IS_SYMMETRIC = False
NEEDS_ARRAYS = False
"""The score comes from `on_shared`, not from `step`."""
COUNTS_ONLY = False
"""There is no state to fold, or it is a sum of products of ones: the overlap."""
READS_SIZES = True
ONLY_TOTALS = False
"""The metric is `TOTAL`."""
STATE_CELLS = 0
"""The floats that the states of all of a panel's lanes take."""
IN_INTEGERS = False
"""The panel holds one-byte codes."""
N_SUMS = 0
"""See `Fold.n_sums`."""
IN_BITS = False
"""The panel holds a bit for each cell, and the rows' values are one product for each column."""
CELL_BYTES = 0
"""Of the panel; so also the cache lines that a column takes."""
IS_FULL = False
"""No cell of the panel is missing."""
IS_FLIPPED = False
"""The panel holds candidates, and the streamed rows are the queries."""


def _times_stat(state: State, pair: Pair, params: Params) -> float:
    return state[0] * pair.y_stat


TOTAL = Metric((-0.0,), add_product, _times_stat, reads=("y_stat",))
"""Σxy times the candidate's statistic, for callers who need no overlap: it may be reported as 1.

Adding to -0.0 changes its bits, so scatter can tell who was met without counting.
"""


def _always(pair: Pair) -> bool:
    return True


def _nothing(x: Any, y: Any) -> float:
    return 0.0


@dataclass(frozen=True)
class Fold:
    """A metric, and what the engine knows of the data that it will run on."""

    metric: Metric
    all_ones: bool = False

    @cached_property
    def rules(self) -> Rules:
        return rules_of(self.metric)

    @cached_property
    def sums_products(self) -> bool:
        return self.metric.step is add_product and self.metric.start == (0.0,)

    @property
    def n_sums(self) -> int:
        """How many of Σx, Σy, Σx², Σy² and Σxy, from the last, can stand for the end of the state."""
        return 5 if self.metric.from_sums and self.metric.symmetric else int(self.sums_products)

    @cached_property
    def counts_only(self) -> bool:
        return not self.metric.start or (self.all_ones and self.sums_products)

    @property
    def width(self) -> int:
        """How many floats the state of one pair takes."""
        return 0 if self.counts_only else len(self.metric.start)

    @cached_property
    def blanks(self) -> dict[str, Any]:
        metric, counted = self.metric, self.counts_only and bool(self.metric.start)
        return {
            "START": () if self.counts_only else metric.start,
            "step": keep if self.counts_only else metric.step,
            "finish": _from_overlap(metric.finish) if counted else metric.finish,
            "admits": metric.admits or _always,
            "on_shared": metric.on_shared or _nothing,
            "NEEDS_ARRAYS": metric.on_shared is not None,
            "COUNTS_ONLY": self.counts_only,
            "N_SUMS": self.n_sums,
            "ONLY_TOTALS": metric.finish is _times_stat and not self.counts_only,
            "READS_SIZES": "y_size" in metric.reads,
        }

    @cached_property
    def start_spelled(self) -> str:
        """As text, in which NaN equals itself and -0.0 differs from 0.0."""
        return repr(self.blanks["START"])

    @cached_property
    def digest(self) -> str:
        prints = [fingerprint(function) for function in _functions(self.metric)]
        return f"{self.metric.start}{self.counts_only}{self.n_sums}{len(self.metric.params)}{prints}"


def fold_of(metric: Metric, all_ones: bool) -> Fold:
    """A user's code may have been edited since the last call, so only our own folds are reused."""
    return _our_fold(metric, all_ones) or Fold(metric, all_ones)


@lru_cache(maxsize=64)
def _our_fold(metric: Metric, all_ones: bool) -> Fold | None:
    return Fold(metric, all_ones) if all(map(is_fixed, _functions(metric))) else None


def _functions(metric: Metric) -> tuple[Any, ...]:
    return metric.step, metric.finish, metric.admits or _always, metric.on_shared or _nothing


def may_read(metric: Metric, field: str) -> bool:
    """Whether a field of `pair` may enter the score. Of a user's own code we cannot tell."""
    return field in metric.reads


def _from_overlap(finish_sum: Any) -> Any:
    def finish_count(state: State, pair: Pair, params: Params) -> Any:
        return finish_sum((pair.overlap,), pair, params)

    return finish_count
