"""Our own models on a frame of visits: user, item and step."""

import nearkin as nk
from benchmarks.rows import Job

VISITS = 500


def fit(kind, clicks, threads):
    """Each run gets new `Ratings`, so that nothing is left from the last, and ends with a first list."""
    ratings = nk.Ratings(clicks)

    def run():
        fresh = nk.Ratings.from_parts(ratings.parts._replace(matrix=_bare(ratings.matrix)), False, False, ratings.source)
        return kind(threads=threads).fit(fresh).recommend(history=[ratings.item_ids[0]])

    return Job(run)


def _bare(matrix):
    return type(matrix)(matrix.indptr, matrix.indices, matrix.values, matrix.n_columns)


def one_by_one(kind, clicks, threads):
    """A list for each of some visits, given all of its clicks but the last."""
    model = kind(threads=threads).fit(nk.Ratings(clicks))
    users = clicks["user"].unique()
    chosen = clicks[clicks["user"].isin(users[:: max(1, len(users) // VISITS)])]
    histories = [items.tolist()[:-1] for _, items in chosen.groupby("user")["item"]]
    return Job(lambda: [model.recommend(history=history, n=20, seen="allow") for history in histories])
