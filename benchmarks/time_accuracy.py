"""The tables of docs/time.md: `python -m benchmarks.time_accuracy --data FOLDER`.

Every row of a set counts as one click, whatever its stars or quantity, as in the published figures.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import nearkin as nk

RETAIL_CUT = "2011-11-09"
# Each set's file, how pandas reads it, and its columns of user, item, and time or step.
SETS = {
    "online-retail": (
        "orders.csv.gz",
        {"parse_dates": ["InvoiceDate"]},
        ["CustomerID", "StockCode", "InvoiceDate"],
    ),
    "movietweetings": ("ratings.dat", {"sep": "::", "header": None, "engine": "python"}, [0, 1, 3]),
    "amazon-toys": ("rating.txt.gz", {"header": None}, [0, 1, 3]),
    "movielens-small": ("ratings.csv", {}, ["userId", "movieId", "timestamp"]),
    "diginetica": ("{half}.csv.gz", {}, ["session_id", "item_id", "step"]),
    "yoochoose-sample": ("{half}.tsv.gz", {"sep": "\t"}, ["SessionId", "ItemId", "Time"]),
}


def clicks(folder, name, half="train"):
    file, options, columns = SETS[name]
    frame = pd.read_csv(folder / name / file.format(half=half), **options)
    if name == "online-retail":
        frame = frame[frame["CustomerID"].notna() & (frame["Quantity"] > 0)]
    order = "step" if name == "diginetica" else "timestamp"
    return nk.Ratings(frame[columns].set_axis(["user", "item", order], axis=1))


def cut_in_time(folder, name, validation):
    """The halves. The test half keeps only the users whom the training half knows."""
    cut = {"at": RETAIL_CUT} if name == "online-retail" else {"test": 0.1}
    train, test = nk.split(clicks(folder, name), "time", **cut)
    if validation:
        train, test = nk.split(train, "time", test=0.1)
    return train, test.keep_events(train.matrix.sizes[test.log.users] > 0)


def figures(models, train, test, measures=("ndcg",), **options):
    results = (nk.evaluate(model, train, test, **options) for model in models)
    return [" / ".join(f"{result[measure]:.4f}" for measure in measures) for result in results]


def cuts(folder, validation):
    models = [
        "popular",
        "trending",
        "item-knn:recency=0,trend=0",
        "item-knn",
        "user-knn:recency=0,trend=0",
        "user-knn",
    ]
    yield "nDCG@10", *(f"`{model}`" for model in models)
    for name in ("online-retail", "movietweetings", "amazon-toys"):
        yield name, *figures(models, *cut_in_time(folder, name, validation))


def last_events(folder, validation):
    models = ["item-knn:recency=0,trend=0", "next-item"]
    yield "nDCG@10", *(f"`{model}`" for model in models)
    for name in ("movielens-small", "movietweetings", "amazon-toys"):
        train = clicks(folder, name)
        for _ in range(1 + validation):
            train, test = nk.split(train, "last")
        yield name, *figures(models, train, test.keep_events(train.matrix.sizes[test.log.users] >= 2))


def visits(folder, validation):
    models = ["item-knn:recency=0,trend=0", "next-item"]
    yield "hit rate / MRR at 20", *(f"`{model}`" for model in models)
    for name in ("diginetica", "yoochoose-sample"):
        train, test = clicks(folder, name), clicks(folder, name, "test")
        if validation:  # the visits with the highest ids, which are the latest in diginetica
            is_late = train.log.users >= np.quantile(train.log.users, 0.92)
            train, test = train.keep_events(~is_late), train.keep_events(is_late)
        yield name, *figures(models, train, test, ("hit_rate", "mrr"), n=20, seen="allow", goal="next-item")


def repeats(folder, validation):
    models = ["trending", "item-knn", "buy-again"]
    yield "nDCG@10, repeats count", *(f"`{model}`" for model in models)
    yield "online-retail", *figures(models, *cut_in_time(folder, "online-retail", validation), seen="allow")


TABLES = {table.__name__: table for table in (cuts, last_events, visits, repeats)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}; by default all")
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data")
    parser.add_argument(
        "--validation", action="store_true", help="cut the training halves again, and test there"
    )
    arguments = parser.parse_args()
    for name in arguments.tables or TABLES:
        for at, row in enumerate(TABLES[name](arguments.data, arguments.validation)):
            print("|", " | ".join(row), "|" + ("" if at else "\n" + "|---" * len(row) + "|"), flush=True)
        print()


if __name__ == "__main__":
    main()
