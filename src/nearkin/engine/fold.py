"""A metric's fold as the kernels see it.

Kernels import the constants below. Each is compiled with the values of one `Fold` in their place, so a
user's `step` is inlined and vectorized just as ours are.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.compiling.fingerprint import fingerprint, is_fixed
from nearkin.core.compiling.kernel import Kernel
from nearkin.core.compiling.marks import Constant
from nearkin.metrics.metric import Metric, Pair, Params, State, add_product, keep
from nearkin.metrics.scores import Rules, rules_of

R = TypeVar("R")

START: Any = Constant("START")
step: Any = Constant("step")
finish: Any = Constant("finish")
admits: Any = Constant("admits")
on_shared: Any = Constant("on_shared")
PARAMS: Any = Constant("PARAMS")
"""A tuple as long as the metric's parameters. Their values come at run time."""
STEP_PARAMS: Any = Constant("STEP_PARAMS")
"""The same for `step`. It is empty for a step that reads none, so that metrics share its code."""
IS_SYMMETRIC: Any = Constant("IS_SYMMETRIC")
NEEDS_ARRAYS: Any = Constant("NEEDS_ARRAYS")
"""The score comes from `on_shared`, not from `step`."""
COUNTS_ONLY: Any = Constant("COUNTS_ONLY")
"""There is no state to fold, or it is a sum of products of ones: the overlap."""
N_SUMS: Any = Constant("N_SUMS")
"""See `Fold.n_sums`."""


class Scoring(NamedTuple):
    """What a kernel needs at run time, beside the two rows, to turn a state into a key."""

    params: Array
    n_columns: float
    rules: Rules


@dataclass(frozen=True)
class Fold:
    """A metric, and what the engine knows of the data that it will run on."""

    metric: Metric
    all_ones: bool = False
    _bound: dict[Any, Kernel[Any]] = field(default_factory=dict, compare=False)

    @cached_property
    def rules(self) -> Rules:
        """The metric's range and limits."""
        return rules_of(self.metric)

    @cached_property
    def params(self) -> Array:
        """The metric's parameters."""
        return np.array(self.metric.params, np.float64)

    @cached_property
    def sums_products(self) -> bool:
        """Whether the state is Σxy."""
        return self.metric.step is add_product and self.metric.start == (0.0,)

    @property
    def n_sums(self) -> int:
        """How many of Σx, Σy, Σx², Σy² and Σxy, from the last, can stand for the end of the state."""
        return 5 if self.metric.from_sums and self.metric.symmetric else int(self.sums_products)

    @cached_property
    def counts_only(self) -> bool:
        """Whether the overlap is all that there is to work out."""
        return not self.metric.start or (self.all_ones and self.sums_products)

    @cached_property
    def start(self) -> Array:
        """The state of a pair before its first shared column."""
        return np.array(() if self.counts_only else self.metric.start, np.float64)

    @property
    def width(self) -> int:
        """How many floats the state of one pair takes."""
        return len(self.start)

    def scoring(self, n_columns: int) -> Scoring:
        """The run-time settings for a table of this many columns."""
        return Scoring(self.params, float(n_columns), self.rules)

    def bind(self, kernel: Kernel[R], **more: Any) -> Kernel[R]:
        """`kernel` with this fold's constants, and `more` of its own."""
        if (key := (kernel, *more.items())) not in self._bound:
            self._bound[key] = kernel.using(self._constants | more, (self._digest, *more.items()))
        return self._bound[key]

    @cached_property
    def _constants(self) -> dict[str, Any]:
        metric, is_counted = self.metric, self.counts_only and bool(self.metric.start)
        zeros = (0.0,) * len(metric.params)
        return {
            "START": () if self.counts_only else metric.start,
            "step": keep if self.counts_only else metric.step,
            "finish": _from_overlap(metric.finish) if is_counted else metric.finish,
            "admits": metric.admits or _always,
            "on_shared": metric.on_shared or _nothing,
            "PARAMS": zeros,
            "STEP_PARAMS": () if self.counts_only or metric.step in (add_product, keep) else zeros,
            "IS_SYMMETRIC": bool(metric.symmetric),
            "NEEDS_ARRAYS": metric.on_shared is not None,
            "COUNTS_ONLY": self.counts_only,
            "N_SUMS": self.n_sums,
        }

    @cached_property
    def _digest(self) -> str:
        metric = self.metric
        prints = [fingerprint(function) for function in _functions(metric)]
        return repr(
            (metric.start, self.counts_only, self.n_sums, len(metric.params), metric.symmetric, prints)
        )


def fold_of(metric: Metric, all_ones: bool) -> Fold:
    """The fold of a metric. Only ours are reused: a user's code may have changed since the last call."""
    return _our_fold(metric, all_ones) or Fold(metric, all_ones)


@lru_cache(maxsize=64)
def _our_fold(metric: Metric, all_ones: bool) -> Fold | None:
    return Fold(metric, all_ones) if all(map(is_fixed, _functions(metric))) else None


def _functions(metric: Metric) -> tuple[Any, ...]:
    return metric.step, metric.finish, metric.admits or _always, metric.on_shared or _nothing


def _always(pair: Pair) -> bool:
    return True


def _nothing(x: Any, y: Any) -> float:
    return 0.0


def _from_overlap(finish_sum: Any) -> Any:
    def finish_count(state: State, pair: Pair, params: Params) -> Any:
        return finish_sum((pair.overlap,), pair, params)

    return finish_count
