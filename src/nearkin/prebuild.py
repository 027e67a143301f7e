"""Compiling the kernels that default settings need: `python -m nearkin.prebuild [FOLDER]`.

It makes the usual calls on small made-up data of each kind, so it follows whatever kernels they use.
They land in the user's cache, and the build hook has them copied to a folder for the package.
"""

import sys
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

import nearkin as nk
from nearkin.core.compiling import cache
from nearkin.core.compiling.kernel import object_files
from nearkin.core.threads import thread_count

# Rows as long as these go through panels. Those of floats are float32 only past 1,024 columns.
_USERS, _ITEMS, _SHARE = 150, 1100, 0.25


def tables() -> Iterator[dict[str, Any]]:
    """Events with each kind of value that kernels hold in a way of its own, with and without times."""
    random = np.random.default_rng(0)
    users, items = np.nonzero(random.random((_USERS, _ITEMS)) < _SHARE)
    users, items = np.append(users, users[:50]), np.append(items, items[:50])  # some pairs repeat
    n = len(users)
    times = {"timestamp": random.integers(1_600_000_000, 1_700_000_000, n)}
    for values in (
        {},
        {"rating": random.integers(1, 6, n)},
        {"rating": random.uniform(1, 5, n).round(2)},
        {"plays": random.geometric(0.01, n)},
    ):
        yield {"user": users, "item": items, **values}
        yield {"user": users, "item": items, **values, **times}


def all_ratings() -> Iterator[nk.Ratings]:
    """Each table as it comes out of a file."""
    with TemporaryDirectory() as scratch:
        for number, table in enumerate(tables()):
            pyarrow.csv.write_csv(pa.table(table), path := Path(scratch, f"{number}.csv"))
            yield nk.read(path)


def recommend(ratings: nk.Ratings) -> None:
    """What `recommend`, `update` and `serve` do."""
    model = nk.ItemKNN().fit(ratings)
    model.recommend_all()
    for history in ([0, 1], []):
        model.recommend(history=history)
    model.explain(0, model.recommend(0)[0].id)
    model.recommend(0, diversity=0.5)
    model.rank(0, [0, 1])
    model.similar_items(0)
    model.updated([(0, 0, 1)]).recommend(0)


def evaluate(ratings: nk.Ratings) -> None:
    """What `evaluate` does, with the models that it picks from."""
    models: list[nk.Recommender] = [nk.ItemKNN(), nk.UserKNN(), nk.Popular()]
    if ratings.has_order:
        models += [nk.ItemKNN(recency=1, trend=1), nk.NextItem(), nk.BuyAgain(), nk.Trending()]
    elif ratings.feedback.kind == "clicks":  # its kernels are the same for all data
        models.append(nk.GraphFilter())
    train, test = nk.split(ratings)
    for model in models:
        nk.evaluate(model, train, test, seen="allow" if isinstance(model, nk.BuyAgain) else "exclude")


def searches() -> None:
    """What `similar` and `match` do."""
    for ratings in all_ratings():
        for rows in (ratings, ratings.T, ratings.to_scipy().astype(np.float32)):
            nk.neighbors(rows)
            nk.neighbors(rows, against=rows)
            nk.top_matches(rows, 0)
    random = np.random.default_rng(0)
    nk.neighbors(random.standard_normal((3000, 16), np.float32), 10)
    names = ["".join(letters) for letters in random.choice(list("abcdefgh"), (400, 9))]
    nk.neighbors(nk.ngrams(names), None, min_score=0.8)


def next_items() -> None:
    """Fit `NextItem` on tables so full that its costly step goes through panels, narrow and wide."""
    random = np.random.default_rng(0)
    for shape in ((_USERS, _USERS), (_ITEMS, _USERS)):
        users, items = np.nonzero(random.random(shape) < 0.7)
        events = {"user": users, "item": items, "timestamp": 1_600_000_000 + random.permutation(len(users))}
        nk.NextItem().fit(nk.Ratings(pa.table(events)))


def models() -> None:
    """What the commands that fit a model do."""
    for ratings in all_ratings():
        recommend(ratings)
        evaluate(ratings)


def metrics() -> None:
    """One query under every metric, as the service's page offers them."""
    for ratings in all_ratings():
        for name in nk.metrics.NAMES:
            nk.top_matches(ratings.T, 0, metric=name)


def used_by(calls: Callable[[], None]) -> dict[str, cache.ObjectFile]:
    """Make the calls, and return all the object files that this process has used."""
    with warnings.catch_warnings(action="ignore"):
        calls()
    return object_files


def main(folder: Path | None = None) -> None:
    """Make all the calls, and copy their kernels to `folder`."""
    jobs = models, metrics, searches, next_items
    # A process compiles one function at a time.
    with ProcessPoolExecutor(min(len(jobs), thread_count(None)), get_context("spawn")) as pool:
        files = ChainMap(*pool.map(used_by, jobs))
    if folder is not None:
        for key, file in files.items():
            cache.write(folder, key, file)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
