"""The tables of docs/accuracy.md: `python -m benchmarks.accuracy --data FOLDER`."""

import argparse
import multiprocessing
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy import sparse

import nearkin as nk
from benchmarks.sides.predictions import trainset_of
from benchmarks.sources import FILES
from nearkin.evaluation import Truth, score_lists
from nearkin.recommenders import by_name

SETS = {name: file for name, (file, *_) in FILES.items() if name != "gowalla-test"} | {
    "book-crossing": "book-crossing/book_ratings.dat",
    "jester": "jester/jester-data-1.csv.gz",
    "lastfm-wide": "lastfm-wide/lastfm-matrix-germany.csv",
    "movietweetings": "movietweetings/ratings.dat",
}
ITEM_TABLES = {"anime": "anime/anime_info.dat", "movielens-small": "movielens-small/movies.csv"}
MOST_ITEMS_FOR_EASE = 10_000


def without_times(folder, name, clicks=False):
    """A random split asks about the past, so no model should favor what is liked lately."""
    path = folder / SETS[name]
    if name == "jester":  # a sheet with no header and no ids, whose first column is a count
        return nk.Ratings(np.loadtxt(path, delimiter=",")[:, 1:], missing=99)
    ratings = nk.read(path)
    if clicks or ratings.feedback.kind == "clicks":
        return nk.Ratings(ratings.to_arrow().select(["user", "item"]))
    return nk.Ratings(ratings.to_arrow().select(["user", "item", "rating"]), feedback=ratings.feedback.kind)


def halves(folder, name, clicks=False):
    """Gowalla comes already cut. The others give up a random fifth of each user's ratings."""
    if name == "gowalla":
        return nk.read(folder / SETS[name]), nk.read(folder / FILES["gowalla-test"][0])
    return nk.split(without_times(folder, name, clicks), seed=0)


def implicit_ndcg(kind, truth):
    matrix = sparse.csr_matrix(truth.train.to_scipy(), dtype=np.float64)
    model = kind()
    model.fit(matrix, show_progress=False)
    lists = {}
    for user, row in zip(truth.user_ids, truth.train.user_ids.positions(truth.user_ids), strict=True):
        if row >= 0:
            items, scores = model.recommend(int(row), matrix[row], N=10 + matrix[row].nnz)
            ranked = items[np.argsort(-scores, kind="stable")]
            lists[user] = truth.train.item_ids.at(ranked[~np.isin(ranked, matrix[row].indices)][:10])
    return score_lists(lists, truth, 10)["ndcg"]


def defaults(folder):
    from implicit.nearest_neighbours import BM25Recommender, CosineRecommender

    models = {"`ItemKNN()`": nk.ItemKNN(), "`UserKNN()`": nk.UserKNN(), "`GraphFilter()`": nk.GraphFilter()}
    yield "nDCG@10", "`Popular()`", "implicit cosine", "implicit BM25", *models
    for name in sorted(set(SETS) - {"gowalla"}):
        train, test = halves(folder, name)
        found, truth = nk.compare(models, train, test), Truth(train, test)
        peers = [implicit_ndcg(kind, truth) for kind in (CosineRecommender, BM25Recommender)]
        yield name, found["popular"]["ndcg"], *peers, *(found[model]["ndcg"] for model in models)


def clicks(folder):
    models = {"`ItemKNN()`": nk.ItemKNN(), "`GraphFilter()`": nk.GraphFilter()}
    eases = {"`EASE(l2=250)`": nk.EASE(l2=250), "`EASE()`": nk.EASE()}
    yield "Recall@20 / nDCG@20", *models, *eases
    for name in ("amazon-toys", "anime", "lastfm", "movielens-small"):
        train, test = halves(folder, name, clicks=True)
        entrants = models | eases if train.n_items <= MOST_ITEMS_FOR_EASE else models
        found = nk.compare(entrants, train, test, n=20)
        cells = [f"{found[model]['recall']:.4f} / {found[model]['ndcg']:.4f}" for model in entrants]
        yield name, *cells, *[""] * (len(models | eases) - len(cells))


def on_gowalla(folder, model):
    """Fit one model and list for all users. Call it in a new process, whose peak memory is then the job's."""
    train, test = halves(folder, "gowalla")
    began = time.perf_counter()
    lists = by_name(model).fit(train).recommend_all(n=20)
    seconds = round(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in kB
    found = score_lists(lists, Truth(train, test), 20)
    return f"`{model}`", found["recall"], found["ndcg"], f"{peak / 1e9:.2f} GB", seconds


def gowalla(folder, *, models=("item-knn", "graph-filter")):
    yield "Gowalla", "Recall@20", "nDCG@20", "peak memory", "seconds"
    for model in models:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield process.submit(on_gowalla, folder, model).result()


def ease(folder):
    return gowalla(folder, models=["ease:l2=80"])


def als_lists(train, settings):
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    matrix = sparse.csr_matrix(train.to_scipy(), dtype=np.float32)
    with threadpool_limits(1, "blas"):  # as implicit asks: it runs threads of its own
        model = AlternatingLeastSquares(**settings, use_gpu=False, random_state=0)
        model.fit(matrix, show_progress=False)
        items, _ = model.recommend(np.arange(train.n_users), matrix, N=20)
    return dict(zip(train.user_ids, map(train.item_ids.at, items), strict=True))


def tuned_als(train, seconds):
    """Search implicit's ALS on a validation split, with Optuna. A trial that has begun in time may finish."""
    import optuna

    truth = Truth(*nk.split(train, seed=0))

    def ndcg(trial):
        trial.suggest_int("factors", 32, 512, log=True)
        trial.suggest_float("regularization", 0.01, 100, log=True)
        trial.suggest_float("alpha", 1, 100, log=True)
        return score_lists(als_lists(truth.train, trial.params), truth, 20)["ndcg"]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.enqueue_trial({"factors": 128, "regularization": 10, "alpha": 20})
    study.optimize(ndcg, timeout=seconds)
    return study.best_params


def tuned(folder):
    """The default `tune`, and then implicit's ALS, searched for as long as that took."""
    train, test = halves(folder, "gowalla")
    yield "Gowalla", "Recall@20", "nDCG@20", "seconds of search"
    began = time.perf_counter()
    model = nk.tune(train).leaderboard[0].model
    seconds = time.perf_counter() - began
    found = nk.evaluate(model, train, test, n=20)
    yield f"tuned: `{model}`", found["recall"], found["ndcg"], round(seconds)
    began = time.perf_counter()
    settings = tuned_als(train, seconds)
    seconds = time.perf_counter() - began
    found = score_lists(als_lists(train, settings), Truth(train, test), 20)
    spelled = ", ".join(f"{name}={value:.3g}" for name, value in settings.items())
    yield f"implicit's ALS, tuned: `{spelled}`", found["recall"], found["ndcg"], round(seconds)


def new_items(folder):
    """The test is all ratings of a tenth of the items, and a fifth of the other ratings."""
    parts = {"`ItemKNN()`": nk.ItemKNN(), "`ContentKNN()`": nk.ContentKNN()}
    models = parts | {
        "weights of 1 and 0.5": nk.Hybrid(list(parts.values()), [1, 0.5]),
        "learned weights": nk.Hybrid(list(parts.values()), "learned"),
    }
    yield "nDCG@10 (new items' share of the lists)", *models
    for name, table in ITEM_TABLES.items():
        ratings, random = without_times(folder, name), np.random.default_rng(0)
        is_new = random.random(ratings.n_items) < 0.1
        is_held = is_new[ratings.log.items] | (random.random(ratings.n_events) < 0.2)
        truth, cells = Truth(ratings.keep_events(~is_held), ratings.keep_events(is_held)), []
        for model in models.values():
            lists = model.fit(truth.train, folder / table).recommend_all(n=10)
            share = np.isin(lists["item"].to_numpy(), ratings.item_ids.at(np.flatnonzero(is_new))).mean()
            cells.append(f"{score_lists(lists, truth, 10)['ndcg']:.4f} ({share:.1%})")
        yield name, *cells


def predictions(folder):
    import surprise

    truth = Truth(*halves(folder, "anime"))
    train, test = truth.train, truth.test.to_arrow()
    users, items = (
        ids.positions(test[side].to_pylist()).tolist()
        for ids, side in ((train.user_ids, "user"), (train.item_ids, "item"))
    )
    pairs, trainset = (
        list(zip(users, items, test["rating"].to_pylist(), strict=True)),
        trainset_of(train.to_scipy()),
    )
    forms = {None: "KNNBasic", "mean": "KNNWithMeans", "zscore": "KNNWithZScore", "baseline": "KNNBaseline"}
    rivals = {
        f"rating-knn:by={by},metric=msd,center={center}".lower(): (
            getattr(surprise, form),
            {"sim_options": {"name": "msd", "user_based": by == "user"}, "verbose": False},
        )
        for center, form in forms.items()
        for by in ("user", "item")
    } | {"baseline": (surprise.BaselineOnly, {"verbose": False}), "slope-one": (surprise.SlopeOne, {})}
    yield "RMSE on anime", "nearkin", "Surprise"
    for model, (kind, settings) in rivals.items():
        theirs = surprise.accuracy.rmse(kind(**settings).fit(trainset).test(pairs), verbose=False)
        yield f"`{model}`", nk.evaluate(model, train, truth.test, lists=False)["rmse"], float(theirs)


TABLES = {
    table.__name__.replace("_", "-"): table
    for table in (defaults, clicks, gowalla, ease, tuned, new_items, predictions)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}; by default all")
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' own
    for name in arguments.tables or TABLES:
        for at, row in enumerate(TABLES[name](arguments.data)):
            cells = [f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in row]
            print("|", " | ".join(cells), "|" + ("" if at else "\n" + "|---" * len(row) + "|"), flush=True)
        print()


if __name__ == "__main__":
    main()
