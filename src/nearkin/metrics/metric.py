"""`Metric`: a similarity as a fold over the columns that two rows share."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_choice, check_count, check_number
from nearkin.core.ids import Id
from nearkin.metrics.rows import Prepared, Rows

State = tuple[float, ...]
Params = tuple[float, ...]


class Pair(NamedTuple):
    """What `finish` knows of two rows: x is the query and y the candidate. Every field is a float."""

    overlap: float
    x_size: float
    y_size: float
    x_stat: float
    """The query's statistic from `prepare`: by default, its Euclidean norm."""
    y_stat: float
    columns: float


STATS = ("x_stat", "y_stat")
SIZES = ("x_size", "y_size")

Step = Callable[[State, float, float, Params], State]
Finish = Callable[[State, Pair, Params], float]
Prepare = Callable[[Rows, Params], Prepared]
OfShared = Callable[[Array, Array], float]
OfRows = Callable[[Mapping[Id, float], Mapping[Id, float]], float | None]


def add_product(state: State, x: float, y: float, params: Params) -> State:
    """Σxy. The engine knows this step, and sums it in integers where the data allows."""
    return (state[0] + x * y,)


def keep(state: State, x: float, y: float, params: Params) -> State:
    """The step of a metric that needs only `pair`."""
    return state


def first(state: State, pair: Pair, params: Params) -> float:
    """The finish of a metric whose state is its score."""
    return state[0]


@dataclass(frozen=True, repr=False)
class Metric:
    """A similarity as a fold: begin with `start`, `step` through the shared columns in order, then `finish`.

    `step` and `finish` are plain Python, and are compiled into the engine.

    Parameters
    ----------
    start : tuple of float
        The state before the first shared column.
    step : function of (state, x, y, params)
        Returns the next state. x is the query's value in one shared column, and y the candidate's.
    finish : function of (state, pair, params)
        Returns the score, or NaN where it is undefined. `pair` is a `Pair`.
    params : tuple of float
        Numbers for `step`, `finish` and `prepare`. They can change without another compilation.
    prepare : function of (rows, params), optional
        Maps `Rows` to the values that `step` sees and one statistic for each row. By default the values
        stay as they are, and the statistic is the row's norm.
    symmetric : bool
        A promise that swapping the rows never changes the score. It can halve the work.
    bounds : (float, float)
        Scores are clamped to this range.
    admits : function of (pair), optional
        Says whether a pair may be a match at all, whatever its score.
    on_sets : bool
        Only which columns a row has matters, so a plain sequence is read as a set of members.
    needs_table : bool
        It reads whole columns, or their number, so two rows alone have no score.
    min_overlap : int
        A match needs at least this many shared columns.
    shrink : float
        The score is multiplied by n / (n + shrink), where n is the overlap.
    min_score : float
        A match needs at least this score, after shrinking.
    on_shared : function of (x, y), optional
        Set by `from_function`. Its result takes the place of the folded state.
    on_rows : function of (a, b), optional
        Set by `from_rows`. Its result takes the place of the folded state.
    name : str, optional
        The catalogue's spelling, such as "minkowski:p=3.0". None for a user's own metric.
    reads : tuple of str
        The fields of `pair`, beside `overlap`, that `finish` and `admits` may read. By default, all.
    from_sums : bool
        A promise that the score stays the same if the last five numbers of the state are Σx, Σy, Σx², Σy²
        and Σxy, where those are exact, and that `finish` reads no others.
    geometry : {"dot", "cosine", "distance"}, optional
        A promise about the score of the prepared values, which lets bounds choose candidates. "dot": it
        is Σxy. "cosine": it is Σxy / (‖x‖ ‖y‖), and the rows' statistics are those norms. "distance": the
        state is (Σ(x - y)²,), and `finish` never rises with it, reads only the overlap, and takes arrays.

    Examples
    --------
    >>> widest_gap = nk.Metric(
    ...     start=(0.0,),
    ...     step=lambda state, x, y, params: (max(state[0], abs(x - y)),),
    ...     finish=lambda state, pair, params: 1 / (1 + state[0]),
    ... )
    >>> nk.similarity([1, 5], [2, 2], widest_gap)
    0.25
    """

    start: State
    step: Step
    finish: Finish
    params: Params = ()
    prepare: Prepare | None = None
    symmetric: bool = False
    bounds: tuple[float, float] = (-math.inf, math.inf)
    admits: Callable[[Pair], bool] | None = None
    on_sets: bool = False
    needs_table: bool = False
    min_overlap: int = 1
    shrink: float = 0.0
    min_score: float = -math.inf
    on_shared: OfShared | None = None
    on_rows: OfRows | None = None
    name: str | None = field(default=None, compare=False)
    reads: tuple[str, ...] = Pair._fields
    from_sums: bool = False
    geometry: Literal["dot", "cosine", "distance"] | None = None

    def __post_init__(self) -> None:
        for name in ("start", "params", "bounds"):
            try:
                object.__setattr__(self, name, tuple(float(number) for number in getattr(self, name)))
            except (TypeError, ValueError) as error:
                given = getattr(self, name)
                raise InputError(
                    f"A metric's {name} is a tuple of numbers, such as (0.0,), not {given!r}."
                ) from error
        object.__setattr__(self, "reads", tuple(self.reads))
        for name in self.reads:
            check_choice("Each of a metric's reads", name, Pair._fields)
        check_choice("geometry", self.geometry, (None, "dot", "cosine", "distance"))
        if self.from_sums and len(self.start) < 5:
            raise InputError("A metric with from_sums has a state of at least five numbers.")
        _check_takes("step", self.step, "state", "x", "y", "params")
        _check_takes("finish", self.finish, "state", "pair", "params")

    @classmethod
    def from_function(cls, function: OfShared, symmetric: bool = False) -> "Metric":
        """Make a metric from a function of the shared ratings. It is compiled, but scores one pair at a time.

        Parameters
        ----------
        function : function of (x, y)
            Gets the query's and the candidate's values in their shared columns, as two float64 arrays.
        symmetric : bool
            A promise that swapping the rows never changes the score.

        Returns
        -------
        Metric
        """
        _check_takes("function", function, "x", "y")
        return cls((0.0,), keep, first, symmetric=symmetric, on_shared=function, reads=())

    @classmethod
    def from_rows(cls, function: OfRows) -> "Metric":
        """Make a metric from a function of two whole rows. It is never compiled.

        Parameters
        ----------
        function : function of (a, b)
            Gets the query and the candidate as mappings from column ids to values.

        Returns
        -------
        Metric
        """
        _check_takes("function", function, "a", "b")
        return cls((0.0,), keep, first, on_rows=function, reads=())

    def limited(
        self, min_overlap: int | None = None, shrink: float | None = None, min_score: float | None = None
    ) -> "Metric":
        """Make a copy of this metric with other limits on a match. None keeps a limit as it is.

        Parameters
        ----------
        min_overlap : int, optional
            A match needs at least this many shared columns.
        shrink : float, optional
            The score is multiplied by n / (n + shrink), where n is the overlap.
        min_score : float, optional
            A match needs at least this score, after shrinking.

        Returns
        -------
        Metric
        """
        limits: dict[str, Any] = {}
        if min_overlap is not None:
            limits["min_overlap"] = max(1, check_count("min_overlap", min_overlap, 0))
        if shrink is not None:
            limits["shrink"] = check_number("shrink", shrink, 0)
        if min_score is not None:
            limits["min_score"] = check_number("min_score", min_score, -math.inf)
        return replace(self, **limits) if limits else self

    def __repr__(self) -> str:
        own = self.on_rows or self.on_shared or self.finish
        return f"<Metric {self.name or getattr(own, '__name__', 'of your own')}>"


@lru_cache(maxsize=64)
def flipped(metric: Metric) -> Metric:
    """The metric with query and candidate swapped: it scores (y, x) as `metric` scores (x, y)."""
    if metric.symmetric:
        return metric
    step, finish, prepare, admits = metric.step, metric.finish, metric.prepare, metric.admits
    on_shared, on_rows = metric.on_shared, metric.on_rows
    return replace(
        metric,
        step=step if step in (add_product, keep) else lambda state, x, y, params: step(state, y, x, params),
        finish=lambda state, pair, params: finish(state, _swapped(pair), params),
        prepare=prepare
        and (lambda rows, params: prepare(replace(rows, are_queries=not rows.are_queries), params)),
        admits=admits and (lambda pair: admits(_swapped(pair))),
        on_shared=on_shared and (lambda x, y: on_shared(y, x)),
        on_rows=on_rows and (lambda a, b: on_rows(b, a)),
        name=None,
        reads=tuple(name.translate(str.maketrans("xy", "yx")) for name in metric.reads),
        from_sums=False,
    )


def _swapped(pair: Pair) -> Pair:
    return Pair(pair.overlap, pair.y_size, pair.x_size, pair.y_stat, pair.x_stat, pair.columns)


def _check_takes(name: str, function: Any, *arguments: str) -> None:
    if inspect.isfunction(function) and function.__code__.co_argcount == len(arguments):
        return
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError as error:
        raise InputError(
            f"A metric's {name} must be a function of ({', '.join(arguments)}): {error}."
        ) from error
    except ValueError:
        pass  # a built-in function that does not tell its arguments
