"""Ways to hold events out. Each event lands in exactly one half, and both halves keep every id."""

import numbers
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Literal, TypeAlias, get_args

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.errors import InputError, Option, check_choice, check_count
from nearkin.data.ratings import Ratings, RatingsLike, as_ratings
from nearkin.evaluation import order
from nearkin.evaluation.lookup import at_positions, run_starts, start_of_run
from nearkin.reading.sources import seconds_of

Method = Literal["random", "last", "time", "users", "items"]
Moment: TypeAlias = str | float | date | np.datetime64
DEFAULT_SHARE = 0.2


def split(
    ratings: RatingsLike,
    method: Method = "random",
    test: float | None = None,
    seed: int = 0,
    *,
    at: Moment | None = None,
) -> tuple[Ratings, Ratings]:
    """Cut the events into a training half and a test half, before they are merged into ratings.

    Parameters
    ----------
    ratings : Ratings, or anything that it takes
        The data.
    method : {"random", "last", "time", "users", "items"}, default "random"
        What is held out: some of each user's events, each user's latest events (whole baskets, where
        there are baskets), all from one moment on, whole users, or whole items. Only "time" never trains
        on the future.
    test : float or int, optional
        How much: a share between 0 and 1, or a whole number. That counts events per user for "random"
        and "last", and users or items for those methods. By default 0.2, and 1 for "last".
    seed : int, default 0
        The same seed gives the same split, whatever the order of the rows.
    at : str, date, datetime or number, optional
        For "time", in place of `test`: the first moment that is held out. It is read as the data's times are.

    Returns
    -------
    train, test : Ratings

    Examples
    --------
    >>> orders = [("ann", "tea", 1, "2024-01-05"), ("ann", "jam", 1, "2024-03-09")]
    >>> train, test = nk.split(orders, "time", at="2024-03-01")
    >>> list(train["ann"]), list(test["ann"])
    (['tea'], ['jam'])
    """
    ratings = as_ratings(ratings)
    check_choice("method", method, get_args(Method))
    random = np.random.default_rng(check_count("seed", seed, 0))
    _check_at(at, method, test)
    size = _checked_size((1 if method == "last" else DEFAULT_SHARE) if test is None else test, method)
    if method == "time":
        return next(_time_folds(ratings, [size] if at is None else [], [] if at is None else [at]))
    if method in ("users", "items"):
        places, count = _shuffled_owners(ratings, method, random)
        wanted = size if size >= 1 else max(round(size * count), 1)
        if wanted >= count:
            raise InputError(f"Holding out {wanted:,} of {count:,} {method} leaves nothing to train on.")
        return _halves(ratings, (places >= 0) & (places < wanted))
    held = _some_of_each_user(ratings, size, method == "last", random)
    if not held.any():
        raise InputError(
            f"Nothing is left to test on: none of the {ratings.n_events:,} events is held out, "
            f"since each of the {ratings.n_users:,} users keeps one event or basket to train on."
        )
    return _halves(ratings, held)


def k_fold(
    ratings: RatingsLike,
    k: int | None = None,
    seed: int = 0,
    *,
    method: Literal["random", "time", "users", "items"] = "random",
    test: float | None = None,
    at: Sequence[Moment] | None = None,
) -> Iterator[tuple[Ratings, Ratings]]:
    """Make several splits, in which no event is tested twice.

    Parameters
    ----------
    ratings : Ratings, or anything that it takes
        The data.
    k : int, optional
        How many splits. By default 5, or one for each moment of `at`.
    seed : int, default 0
        As in `split`.
    method : {"random", "time", "users", "items"}, default "random"
        "random" deals each user's events evenly into the folds, and "users" and "items" deal whole ones.
        "time" makes `k` cuts: each trains on all before it, and tests up to the next.
    test : float, optional
        For "time": the share of the events that each cut tests. By default all the cuts together test 0.2.
    at : list of moments, optional
        For "time", in place of `k` and `test`: the cuts.

    Returns
    -------
    iterator of (train, test)

    Examples
    --------
    >>> [test.n_ratings for _, test in nk.k_fold({"ann": ["a", "b", "c", "d"]}, k=2)]
    [2, 2]
    """
    known = as_ratings(ratings)
    check_choice("method", method, ("random", "time", "users", "items"))
    random = np.random.default_rng(check_count("seed", seed, 0))
    _check_at(at, method, test)
    if at is not None:
        if isinstance(at, str) or not isinstance(at, Collection) or not len(at) or k not in (None, len(at)):
            raise InputError(Option("at"), " takes a list with one moment for each fold.")
        return _time_folds(known, [], at)
    k = check_count("k", 5 if k is None else k, 2)
    if k > known.n_events:
        raise InputError(f"{known.n_events:,} events cannot fill {k:,} folds.")
    if method == "time":
        share = DEFAULT_SHARE / k if test is None else _checked_size(test, method)
        if share * k >= 1:
            raise InputError(f"{k} cuts that each test a share of {share:g} leave nothing to train on.")
        return _time_folds(known, [share * later for later in range(k, 0, -1)], [])
    if test is not None:
        raise InputError(f"Each of {k} {method!r} folds tests its own part, so it takes no size.")
    places, count = (
        _shuffled_events(known, random) if method == "random" else _shuffled_owners(known, method, random)
    )
    if k > count:
        raise InputError(f"{count:,} {'events' if method == 'random' else method} cannot fill {k:,} folds.")
    return (_halves(known, (places >= 0) & (places % k == fold)) for fold in range(k))


def spelled_time(seconds: float) -> str:
    """A time as a date, or as a number where it is too small or too large to be one."""
    if not 1e8 <= seconds < 1e11:
        return f"{seconds:.10g}"
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")


def _halves(ratings: Ratings, held: Array) -> tuple[Ratings, Ratings]:
    return ratings.keep_events(~held), ratings.keep_events(held)


def _check_at(at: object, method: Method, test: float | None) -> None:
    if at is not None and method != "time":
        raise InputError(Option("at"), f" is the moment of a cut in time, and this split is {method!r}.")
    if at is not None and test is not None:
        raise InputError(Option("at"), " settles how much is held out, so give no size beside it.")


def _checked_size(test: RatingsLike, method: Method) -> float:
    if isinstance(test, numbers.Real) and not isinstance(test, bool):
        if isinstance(test, numbers.Integral) and int(test) >= 1 and method != "time":
            return min(int(test), 2**31)
        if 0 < float(test) < 1:
            return float(test)
    count = " for a split by time" if method == "time" else ", or a whole number"
    raise InputError(f"The size of the test must be a share between 0 and 1{count}, not {test!r}.")


def _some_of_each_user(ratings: Ratings, size: float, latest: bool, random: np.random.Generator) -> Array:
    """Which events are held out. Fractions round at random, so that small users give their share too."""
    moments = order.moments_of(ratings) if latest else None
    if latest and moments is None:
        raise InputError("The 'last' split needs times or steps, and this data has none. Use 'random'.")
    rounding = random.random(ratings.n_users) if size < 1 else None
    pairs, returns = order.by_pair(ratings), order.are_returns(ratings)
    events = order.by_user(ratings, pairs[~returns[pairs]], random, moments)
    users = ratings.log.users[events]
    starts = order.basket_starts(ratings, events, events) if latest else np.ones(len(events), bool)
    sizes = np.bincount(users[starts], minlength=ratings.n_users)
    wanted = size if rounding is None else np.floor(sizes * size + rounding)
    first_held = offsets_of(sizes)[1:] - np.minimum(wanted, sizes - 1)
    held = np.zeros(ratings.n_events, bool)
    held[events] = np.cumsum(starts) > first_held[users]
    if moments is not None:
        held &= moments > -np.inf
    return _with_returns(ratings, held, pairs, returns)


def _shuffled_events(ratings: Ratings, random: np.random.Generator) -> tuple[Array, int]:
    """Each event's place when each user's are shuffled, or -1 for a guest's; and the number of places."""
    pairs, returns = order.by_pair(ratings), order.are_returns(ratings)
    events = order.by_user(ratings, pairs[~returns[pairs]], random, None)
    places = np.full(ratings.n_events, -1)
    places[events] = np.arange(len(events))
    return _with_returns(ratings, places, pairs, returns), len(events)


def _with_returns(ratings: Ratings, per_event: Array, pairs: Array, returns: Array) -> Array:
    """Give each return the value of the purchase before it, so that the two stay in one half."""
    if returns.any():
        is_first = run_starts(ratings.log.users[pairs], ratings.log.items[pairs])
        per_event[pairs] = per_event[pairs[start_of_run(is_first | ~returns[pairs])]]
    return per_event


def _shuffled_owners(ratings: Ratings, method: Method, random: np.random.Generator) -> tuple[Array, int]:
    """The place of each event's user or item when those are shuffled, or -1; and the number of places."""
    matrix, log = ratings.matrix, ratings.log
    sizes, owners = (matrix.sizes, log.users) if method == "users" else (matrix.column_sizes, log.items)
    places, count = np.full(len(sizes), -1), int(np.count_nonzero(sizes))
    places[sizes > 0] = random.permutation(count)
    return at_positions(places, owners, -1), count


def _time_folds(
    ratings: Ratings, shares: list[float], at: Sequence[Moment]
) -> Iterator[tuple[Ratings, Ratings]]:
    """A split for each cut. A cut is given as the share of events that come after it, or as a moment."""
    times = None if ratings.log.times is None else order.moments_of(ratings)
    if times is None:
        raise InputError("The 'time' split needs times, and this data has none. Use another split.")
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        raise InputError("The 'time' split needs two different times, and these events share one.")
    from_then_on = len(times) - np.cumsum(counts)[:-1]
    cuts = [moments[1 + np.abs(from_then_on - share * len(times)).argmin()] for share in shares]
    cuts = sorted([*cuts, *_seconds(at)])
    if cuts[0] <= moments[0] or cuts[-1] > moments[-1]:
        first, last = (spelled_time(time) for time in moments[np.isfinite(moments)][[0, -1]])
        outside = spelled_time(cuts[0] if cuts[0] <= moments[0] else cuts[-1])
        raise InputError(f"A cut at {outside} leaves one half empty: the events run from {first} to {last}.")
    if not np.diff(moments.searchsorted(cuts)).all():
        raise InputError("Two of the cuts in time have no event between them. Make fewer cuts.")
    return (
        (ratings.keep_events(times < cut), ratings.keep_events((times >= cut) & (times < end)))
        for cut, end in zip(cuts, [*cuts[1:], np.inf], strict=True)
    )


def _seconds(at: Sequence[Moment]) -> Array:
    """Read moments by the same rule as the times of any data."""
    with suppress(InputError):
        if not np.isnan(seconds := seconds_of(list(at))).any():
            return seconds
    raise InputError(Option("at"), f" takes a time such as 2024-03-01, not {', '.join(map(repr, at)):.80}.")
