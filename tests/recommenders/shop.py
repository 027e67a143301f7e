"""A small made-up shop, and one of each recommender."""

import numpy as np

import nearkin as nk
from nearkin.recommenders import DenseScores

GENRES = ["drama", "comedy", "horror", "western"]
ITEM_INFO = {
    f"i{at}": {
        "title": f"Film {at}",
        "genres": f"{GENRES[at % 4]}|{GENRES[at % 3]}",
        "studio": f"s{at % 5}",
        "year": 1980 + at,
    }
    for at in range(32)
}
USER_INFO = {f"u{at}": {"age": 18 + at, "city": f"c{at % 3}"} for at in range(42)}


def rows(seed=0, users=40, items=30, count=420):
    """Items i30 and i31 and users u40 and u41 are only described, never in a rating."""
    rng = np.random.default_rng(seed)
    cells = rng.choice(users * items, count, replace=False)
    return [
        (f"u{cell // items}", f"i{cell % items}", float(rng.choice([1, 2, 3, 4, 4, 5, 5]))) for cell in cells
    ]


def timed_rows():
    """`rows`, an hour apart. Items with high numbers come later, so there is a trend."""
    ordered = sorted(enumerate(rows()), key=lambda pair: pair[0] + 12 * int(pair[1][1][1:]))
    return [(*row, 1.7e9 + 3600 * at) for at, (_, row) in enumerate(ordered)]


class Alphabetical(nk.Recommender):
    """A recommender of one's own."""

    def __init__(self, bonus=1.0):
        self.bonus = bonus

    def learn(self):
        self.places = {item: place for place, item in enumerate(self.ratings.item_ids)}

    def score(self, user, history):
        return {item: self.bonus + place % (len(history) + 2) for item, place in self.places.items()}


class MeanRating(nk.Recommender):
    """A recommender of one's own that scores in batches."""

    def train(self, resources):
        matrix = self.ratings.matrix
        self.means = matrix.column_sums(matrix.values) / matrix.column_sizes

    def score_batch(self, queries, resources):
        return DenseScores(queries, lambda block: np.outer(1 + block.history.sizes, self.means))


MODELS = {
    "item-knn": lambda: nk.ItemKNN(),
    "item-knn by target": lambda: nk.ItemKNN(metric="asymmetric_cosine:alpha=0.3", k=5, keep="target"),
    "item-knn normalized": lambda: nk.ItemKNN(normalize="log,bm25", k=6),
    "item-knn with a second hop": lambda: nk.ItemKNN(k=6, second_hop=-0.2),
    "user-knn": lambda: nk.UserKNN(k=8),
    "user-knn normalized": lambda: nk.UserKNN(normalize=nk.normalize.center, k=8),
    "ease": lambda: nk.EASE(l2=5),
    "ease with degree weights": lambda: nk.EASE(),
    "graph-filter": lambda: nk.GraphFilter(),
    "popular": lambda: nk.Popular(),
    "content-knn": lambda: nk.ContentKNN(k=8),
    "demographic-knn": lambda: nk.DemographicKNN(k=5),
    "blend": lambda: nk.Hybrid({nk.ItemKNN(k=5): 1.0, nk.ContentKNN(k=5): 0.5, nk.Popular(): 0.1}),
    "dense blend": lambda: nk.Hybrid([nk.EASE(l2=5), nk.DemographicKNN(k=5)]),
    "learned blend": lambda: nk.Hybrid([nk.GraphFilter(), nk.ContentKNN(k=5)], "learned"),
    "chain": lambda: nk.Hybrid([nk.ItemKNN(k=1), nk.UserKNN(k=2)], mode="chain"),
    "rating-knn": lambda: nk.RatingKNN(metric="msd", k=3, center="zscore"),
    "rating-knn by item": lambda: nk.RatingKNN(by="item", metric="msd", k=3, center="baseline"),
    "baseline": lambda: nk.Baseline(),
    "slope-one": lambda: nk.SlopeOne(weighted=True),
    "own": lambda: Alphabetical(bonus=2.0),
    "own in batches": lambda: MeanRating(),
}
TIMED_MODELS = {
    "item-knn in time": lambda: nk.ItemKNN(recency=1, trend=1),
    "user-knn in time": lambda: nk.UserKNN(k=8, recency=1, trend=1),
    "graph-filter in time": lambda: nk.GraphFilter(recency=1, trend=1),
    "trending": lambda: nk.Trending(),
    "buy-again": lambda: nk.BuyAgain(k=8),
    "next-item": lambda: nk.NextItem(k=8, second_hop=1, repeat=0.5),
}
MODELS |= TIMED_MODELS


def rows_for(name):
    return timed_rows() if name in TIMED_MODELS else rows()


def fitted(name, ratings=None):
    return MODELS[name]().fit(rows_for(name) if ratings is None else ratings, ITEM_INFO, USER_INFO)
