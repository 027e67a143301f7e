"""Our own models on a frame of visits, with the columns session_id, item_id and step."""

import nearkin as nk
from benchmarks.rows import Job, MissingDataError
from benchmarks.sources import TINY_RATINGS
from nearkin.core.matrix import Matrix

FILE = "diginetica/train.csv.gz"
N_VISITS = 500


def diginetica(settings):
    import pandas as pd

    if settings.folder is None or not (settings.folder / FILE).exists():
        raise MissingDataError(f"needs {FILE} in the --data folder")
    return pd.read_csv(settings.folder / FILE, nrows=TINY_RATINGS if settings.tiny else None)


def fit(kind, clicks, threads):
    """A fit and the first list, which builds what the fit left for later."""
    ratings = nk.Ratings(clicks)
    return Job(lambda: kind(threads=threads).fit(_uncached(ratings)).recommend(history=[ratings.item_ids[0]]))


def one_by_one(kind, clicks, threads):
    """A list for each of some visits, given all of its clicks but the last."""
    model, visits = kind(threads=threads).fit(clicks), clicks["session_id"].unique()
    chosen = clicks[clicks["session_id"].isin(visits[:: max(1, len(visits) // N_VISITS)])]
    histories = [items.tolist()[:-1] for _, items in chosen.groupby("session_id")["item_id"]]
    return Job(lambda: [model.recommend(history=history, n=20, seen="allow") for history in histories])


def _uncached(ratings):
    """The same arrays, without the transposes and sorts that an earlier run left on them."""
    old = ratings.matrix
    parts = ratings.parts._replace(matrix=Matrix(old.indptr, old.indices, old.values, old.n_columns))
    return nk.Ratings.from_parts(parts, check=False, source=ratings.source)
