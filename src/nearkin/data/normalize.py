"""Normalizers: pure functions from `Ratings` to `Ratings`, which compose.

Ids and times stay, and a rating that becomes 0 is still a rating. `by="user"` and `by="item"` mean the
real users and items, also on `.T`; `by="row"` and `by="column"` follow the table as it is turned.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_choice, check_number
from nearkin.core.matrix import Matrix
from nearkin.core.specs import call_with, look_up, parse_specs
from nearkin.data.ratings import Ratings, as_ratings
from nearkin.data.totals import Table

By = Literal["user", "item", "row", "column"]
Normalizer = Callable[[Ratings], Ratings]

SECONDS_A_DAY = 86_400.0


def center(ratings: Ratings, by: By | Literal["baseline"] = "user") -> Ratings:
    """Subtract each user's or item's mean from their ratings.

    Parameters
    ----------
    ratings : Ratings
        Or anything that `Ratings` takes.
    by : {"user", "item", "row", "column", "baseline"}
        Whose mean. "baseline" subtracts the overall mean, a user bias and an item bias.

    Returns
    -------
    Ratings
    """
    check_choice("by", by, (*get_args(By), "baseline"))
    ratings = as_ratings(ratings)
    if by == "baseline":
        matrix, biases = ratings.matrix, Table(ratings.matrix, ratings.is_transposed).biases
        return ratings.with_values(
            biases.less_columns(matrix, biases.columns[matrix.indices]) - matrix.per_entry(biases.rows)
        )
    groups, _ = _sides(ratings, by)
    scaled, exponents = groups.scaled(_values(ratings))
    return ratings.with_values(np.ldexp(groups.deviations(scaled), exponents))


def zscore(ratings: Ratings, by: By = "user") -> Ratings:
    """Subtract the mean and divide by the population's standard deviation.

    Ratings that are all alike become 0.

    Parameters
    ----------
    ratings : Ratings
        Or anything that `Ratings` takes.
    by : {"user", "item", "row", "column"}
        Whose mean and deviation.

    Returns
    -------
    Ratings
    """
    ratings = as_ratings(ratings)
    groups, _ = _sides(ratings, by)
    deviations = groups.deviations(groups.scaled(_values(ratings))[0])
    return ratings.with_values(_ratio(deviations, np.sqrt(groups.means(deviations**2))[groups.labels]))


def rescale(
    ratings: Ratings,
    low: float = 0.0,
    high: float = 1.0,
    from_low: float | None = None,
    from_high: float | None = None,
) -> Ratings:
    """Map the ratings onto another scale.

    Parameters
    ----------
    ratings : Ratings
        Or anything that `Ratings` takes.
    low, high : float
        The ends of the new scale.
    from_low, from_high : float, optional
        The ends of the old scale. By default, the lowest and the highest rating.

    Returns
    -------
    Ratings
    """
    ratings = as_ratings(ratings)
    low = check_number("low", low)
    high = check_number("high", high, low)
    least, most = ratings.matrix.extent
    start = least if from_low is None else check_number("from_low", from_low)
    end = most if from_high is None else check_number("from_high", from_high)
    if not ratings.n_ratings:
        return ratings
    # The ends are compared as the ratings are stored: 0.1 in float32 lies above 0.1.
    if ratings.matrix.values.min() < start or ratings.matrix.values.max() > end:
        raise InputError(
            f"The ratings run from {least:g} to {most:g}, outside the scale {start:g} to {end:g}."
        )
    if start == end:
        raise InputError(f"Every rating is {start:g}, so the scale is unknown: give from_low and from_high.")
    share = (_values(ratings) / 2 - start / 2) / (end / 2 - start / 2)  # halves cannot overflow
    return ratings.with_values(np.clip(low * (1 - share) + high * share, low, high))


def binarize(ratings: Ratings, threshold: float | None = None, drop: bool = False) -> Ratings:
    """Turn ratings into 1 and 0.

    Parameters
    ----------
    ratings : Ratings
        Or anything that `Ratings` takes.
    threshold : float, optional
        The least rating that becomes 1. By default all do.
    drop : bool
        Remove the ratings below `threshold`, and do not make them 0.

    Returns
    -------
    Ratings
    """
    ratings = as_ratings(ratings)
    check_choice("drop", drop, (False, True))
    if threshold is not None:
        liked = ratings.matrix.values >= check_number("threshold", threshold)
        if not drop:
            return ratings.with_values(liked)
        ratings = ratings.keep(liked)
    ones = ratings.matrix.with_values(np.ones(ratings.n_ratings))
    return Ratings.from_parts(ratings.parts._replace(matrix=ones, has_values=False), ratings.is_transposed)


def log(ratings: Ratings) -> Ratings:
    """Damp large counts: r becomes ln(1 + |r|), with the sign of r.

    Parameters
    ----------
    ratings : Ratings
        Or anything that `Ratings` takes.

    Returns
    -------
    Ratings
    """
    ratings = as_ratings(ratings)
    values = _values(ratings)
    return ratings.with_values(np.copysign(np.log1p(np.abs(values)), values))


def unit_length(ratings: Ratings, by: By = "row") -> Ratings:
    """Divide each row by its length, sqrt(Σr²). A row of zeros stays as it is.

    Parameters
    ----------
    ratings : Ratings
        Or anything that `Ratings` takes.
    by : {"user", "item", "row", "column"}
        Whose length.

    Returns
    -------
    Ratings
    """
    ratings = as_ratings(ratings)
    groups, _ = _sides(ratings, by)
    scaled, _ = groups.scaled(_values(ratings))
    return ratings.with_values(_ratio(scaled, np.sqrt(groups.sums(scaled**2))[groups.labels]))


def tfidf(ratings: Ratings, by: By = "row") -> Ratings:
    """Weigh rare terms up: r * (1 + ln((1 + N) / (1 + n))), where n of N documents hold the term.

    Parameters
    ----------
    ratings : Ratings
        Or anything that `Ratings` takes.
    by : {"user", "item", "row", "column"}
        Which side is the documents. The other is the terms.

    Returns
    -------
    Ratings
    """
    ratings = as_ratings(ratings)
    documents, terms = _sides(ratings, by)
    return ratings.with_values(_values(ratings) * rarity(terms.sizes, len(documents.sizes))[terms.labels])


def bm25(ratings: Ratings, k1: float = 1.2, b: float = 0.75, by: By = "row") -> Ratings:
    """Weigh by BM25: idf * r (k1 + 1) / (|r| + k1 (1 - b + b length / mean length)).

    A document's length is its Σ|r|, and idf = ln(1 + (N - n + 0.5) / (n + 0.5)) with N and n as in `tfidf`.

    Parameters
    ----------
    ratings : Ratings
        Or anything that `Ratings` takes.
    k1 : float
        The count at which a value reaches half of its limit.
    b : float
        How much long documents are damped, from 0 to 1.
    by : {"user", "item", "row", "column"}
        Which side is the documents. The other is the terms.

    Returns
    -------
    Ratings
    """
    ratings = as_ratings(ratings)
    k1, b = check_number("k1", k1, 0), check_number("b", b, 0, 1)
    documents, terms = _sides(ratings, by)
    values = _values(ratings)
    lengths = documents.sums(np.abs(values))
    damping = k1 * (1 - b + b * len(lengths) * lengths / (lengths.sum() or 1.0))
    idf = np.log1p((len(lengths) - terms.sizes + 0.5) / (terms.sizes + 0.5))
    saturated = _ratio(values, np.abs(values) + damping[documents.labels])
    return ratings.with_values(saturated * ((k1 + 1) * idf)[terms.labels])


def time_decay(ratings: Ratings, half_life: float = 365.0, now: float | None = None) -> Ratings:
    """Weigh old ratings down: r * 0.5 ** (age / half_life).

    A rating of unknown time counts as the oldest, and one later than `now` as new.

    Parameters
    ----------
    ratings : Ratings
        Or anything that `Ratings` takes.
    half_life : float
        In days.
    now : float, optional
        In seconds since 1970. By default, the latest time in the data.

    Returns
    -------
    Ratings
    """
    ratings = as_ratings(ratings)
    if check_number("half_life", half_life) <= 0:
        raise InputError(f"half_life must be a number of days above 0, not {half_life!r}.")
    now = None if now is None else check_number("now", now)
    if not ratings.n_ratings:
        return ratings
    if ratings.times is None or np.isnan(ratings.times).all():
        raise InputError("time_decay needs the time of each rating, and these ratings have none.")
    times = np.fmax(ratings.times, np.nanmin(ratings.times))
    days = np.maximum((times.max() if now is None else now) - times, 0) / SECONDS_A_DAY
    return ratings.with_values(_values(ratings) * np.exp2(-days / half_life))


NORMALIZERS: dict[str, Callable[..., Ratings]] = {
    step.__name__: step
    for step in (center, zscore, rescale, binarize, log, unit_length, tfidf, bm25, time_decay)
}


def parse(text: str) -> Normalizer:
    """Make a normalizer from its description.

    Parameters
    ----------
    text : str
        Names with their settings, such as "log,bm25:k1=100,b=0.8". The steps run from left to right.

    Returns
    -------
    callable
        A function from `Ratings` to `Ratings`.

    Examples
    --------
    >>> dict(nk.normalize.parse("center,binarize:threshold=0")(nk.Ratings({"ann": {"a": 1, "b": 5}}))["ann"])
    {'a': 0.0, 'b': 1.0}
    """
    steps = [(look_up(name, NORMALIZERS, "normalizer"), settings) for name, settings in parse_specs(text)]
    chain = _Chain(text, steps)
    chain(Ratings({}))  # a wrong setting is refused now, before any data is read
    return chain


def normalizer_of(steps: Any) -> Normalizer:
    """One function from None, a text such as "log,bm25", a function, or a list of those."""
    if isinstance(steps, str):
        return parse(steps)
    if callable(steps):
        return steps  # type: ignore[no-any-return]
    if steps is not None and not isinstance(steps, list | tuple):
        raise InputError(f"normalize takes a name, a function of Ratings or a list of them, not {steps!r}.")
    functions = [normalizer_of(step) for step in steps or ()]

    def in_turn(ratings: Ratings) -> Ratings:
        for function in functions:
            ratings = function(ratings)
        return ratings

    return in_turn


@dataclass(frozen=True)
class _Chain:
    text: str
    steps: list[tuple[Callable[..., Ratings], dict[str, Any]]]

    def __call__(self, ratings: Ratings) -> Ratings:
        for step, settings in self.steps:
            ratings = call_with(step, settings, ratings)
        return ratings

    def __repr__(self) -> str:
        return f"parse({self.text!r})"


class _Groups(NamedTuple):
    """The entries of a matrix, grouped by row or by column. Sums run in id order either way."""

    labels: Array
    sizes: Array

    def sums(self, values: Array) -> Array:
        return np.bincount(self.labels, values, len(self.sizes))

    def means(self, values: Array) -> Array:
        means: Array = self.sums(values) / np.maximum(self.sizes, 1)
        return means

    def highest(self, values: Array) -> Array:
        highest = np.full(len(self.sizes), -np.inf)
        np.maximum.at(highest, self.labels, values)
        return highest

    def scaled(self, values: Array) -> tuple[Array, Array]:
        """Each group brought near 1 by a power of two, so that squares stay in range; and the powers."""
        exponents = np.frexp(self.highest(np.abs(values)))[1][self.labels]
        return np.ldexp(values, -exponents), exponents

    def deviations(self, values: Array) -> Array:
        """Each value less its group's mean."""
        table = Table(
            Matrix(np.array([0, len(values)]), self.labels, values, len(self.sizes))
        )  # a column each
        return np.asarray(values - table.column_lows[self.labels] - table.column_rises[self.labels])


def _sides(ratings: Ratings, by: By) -> tuple[_Groups, _Groups]:
    """The side that `by` names, and the other one."""
    check_choice("by", by, get_args(By))
    matrix = ratings.matrix
    rows, columns = _Groups(matrix.entry_rows(), matrix.sizes), _Groups(matrix.indices, matrix.column_sizes)
    return (rows, columns) if by in ("row", ratings.row_kind) else (columns, rows)


def _values(ratings: Ratings) -> Array:
    return ratings.matrix.values.astype(np.float64, copy=False)


def _ratio(top: Array, bottom: Array) -> Array:
    ratios: Array = np.divide(top, bottom, out=np.zeros(len(top)), where=bottom != 0)
    return ratios


def rarity(holders: Array, n_documents: int) -> Array:
    """The inverse document frequency of terms that `holders` of the documents have."""
    weights: Array = 1 + np.log((1 + n_documents) / (1 + holders))
    return weights
