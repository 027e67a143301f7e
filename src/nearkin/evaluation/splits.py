"""Ways to hold ratings out. Each rating lands in exactly one half, and both halves keep every id."""

import numbers
from collections.abc import Iterator
from typing import Any, Literal, get_args

import numpy as np

from nearkin.core.arrays import Array
from nearkin.core.errors import InputError, check_choice, check_count
from nearkin.core.matrix import Matrix
from nearkin.data.ratings import Ratings, as_ratings

Method = Literal["random", "last", "time"]
DEFAULT_SHARE = 0.2


def split(
    ratings: Any, method: Method = "random", test: float | None = None, seed: int = 0
) -> tuple[Ratings, Ratings]:
    """Cut ratings into (train, test).

    "random" holds out some of each user's ratings, "last" each user's latest, and "time" all ratings
    from one moment on. Only "time" never trains on the future. `test` is a share between 0 and 1 or,
    except for "time", a whole number of ratings per user; by default 0.2, and 1 for "last".
    "random" and "last" leave each user a rating to train on. A rating of unknown time counts as old.
    """
    ratings = as_ratings(ratings)
    check_choice("method", method, get_args(Method))
    random = np.random.default_rng(check_count("seed", seed, 0))
    test = _checked_size((1 if method == "last" else DEFAULT_SHARE) if test is None else test, method)
    if method == "time":
        held = _from_one_moment(_times(ratings, method), test)
    else:
        matrix, times = ratings.matrix, _times(ratings, method) if method == "last" else None
        counts = _counts(matrix.sizes, test, random)
        held = _places(matrix, random, times) >= matrix.per_entry(matrix.indptr[1:] - counts)
        if times is not None:
            held &= times > -np.inf
    if not held.any():
        raise InputError(
            f"Nothing is left to test on: test={test!r} holds out none of {ratings.n_ratings:,} ratings "
            f"by {ratings.n_users:,} users, who each keep one to train on."
        )
    return _halves(ratings, held)


def k_fold(ratings: Any, k: int = 5, seed: int = 0) -> Iterator[tuple[Ratings, Ratings]]:
    """k pairs of (train, test), in which each rating is tested once. A user's are dealt out evenly."""
    known = as_ratings(ratings)
    if check_count("k", k, 2) > known.n_ratings:
        raise InputError(f"{known.n_ratings:,} ratings cannot fill {k:,} folds.")
    folds = _places(known.matrix, np.random.default_rng(check_count("seed", seed, 0))) % k
    return (_halves(known, folds == fold) for fold in range(k))


def usual_method(ratings: Ratings) -> Method:
    """A cut in time where the times allow one, since the other splits leak the future."""
    known = np.zeros(0) if ratings.times is None else ratings.times[~np.isnan(ratings.times)]
    return "time" if len(known) and known.min() < known.max() else "random"


def _halves(ratings: Ratings, held: Array) -> tuple[Ratings, Ratings]:
    return ratings.keep(~held), ratings.keep(held)


def _checked_size(test: object, method: Method) -> float:
    if isinstance(test, numbers.Real) and not isinstance(test, bool):
        if isinstance(test, numbers.Integral) and int(test) >= 1 and method != "time":
            return int(test)
        if 0 < float(test) < 1:
            return float(test)
    count = " for a split by time" if method == "time" else ", or a whole number of ratings per user"
    raise InputError(f"test must be a share between 0 and 1{count}, not {test!r}.")


def _counts(sizes: Array, test: float, random: np.random.Generator) -> Array:
    """How many each user gives up. Fractions round at random, so that small users give their share too."""
    wanted = min(test, 2**31) if test >= 1 else np.floor(sizes * test + random.random(len(sizes)))
    counts: Array = np.minimum(wanted, np.maximum(sizes - 1, 0)).astype(np.int64)
    return counts


def _places(matrix: Matrix, random: np.random.Generator, times: Array | None = None) -> Array:
    """Where each entry would be if each row were put in order of time, and otherwise shuffled."""
    rows = matrix.entry_rows().astype(np.int64)
    shuffled = rows << 32 | random.integers(2**32, size=len(rows))
    order = np.argsort(shuffled, kind="stable") if times is None else np.lexsort((shuffled, times, rows))
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places


def _times(ratings: Ratings, method: Method) -> Array:
    if ratings.times is None or np.isnan(ratings.times).all():
        raise InputError(f"The {method!r} split needs times, and these ratings have none. Use 'random'.")
    return np.where(np.isnan(ratings.times), -np.inf, ratings.times)


def _from_one_moment(times: Array, share: float) -> Array:
    """The cut nearest to `share` that does not part ratings of the same moment."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        raise InputError("The 'time' split needs two different times, and these ratings share one.")
    from_then_on = len(times) - np.cumsum(counts)[:-1]
    held: Array = times >= moments[1 + np.abs(from_then_on - share * len(times)).argmin()]
    return held
