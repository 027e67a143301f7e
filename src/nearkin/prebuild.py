"""Compiling the kernels that default settings need: `python -m nearkin.prebuild [FOLDER]`.

It makes the usual calls on small made-up data of each kind, so it follows whatever kernels they use.
They land in the user's cache, and the build hook has them copied to a folder for the package.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

import nearkin as nk
from nearkin.core.compiling import cache
from nearkin.core.compiling.kernel import object_files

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


def search(rows: Any) -> None:
    """What `similar` does."""
    nk.neighbors(rows)
    nk.neighbors(rows, against=rows)
    nk.top_matches(rows, 0)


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


def main(folder: Path | None = None) -> None:
    """Make every call, and copy all the kernels that they used to `folder`."""
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        for table in tables():
            pyarrow.csv.write_csv(pa.table(table), path := Path(scratch, "events.csv"))
            ratings = nk.read(path)
            for rows in (ratings, ratings.T, ratings.to_scipy().astype(np.float32)):
                search(rows)
            recommend(ratings)
            evaluate(ratings)
            if ratings.times is None:  # the service's page offers every metric
                for name in nk.metrics.NAMES:
                    nk.top_matches(ratings.T, 0, metric=name)
        random = np.random.default_rng(0)
        nk.neighbors(random.standard_normal((3000, 16), np.float32), 10)
        names = ["".join(letters) for letters in random.choice(list("abcdefgh"), (400, 9))]
        nk.neighbors(nk.ngrams(names), None, min_score=0.8)
    if folder is not None:
        for key, file in object_files.items():
            cache.write(folder, key, file)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
