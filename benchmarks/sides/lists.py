"""Top-n lists of unseen items, from clicks and one neighbor graph that every side shares."""

import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy import sparse

import nearkin as nk
from benchmarks.rows import Job
from benchmarks.sides.neighbors import best_scores, checked_rows
from benchmarks.sources import clicks

N = 10
EXCLUDED = 20


def fitted(matrix):
    return nk.ItemKNN(metric="cosine", k=100).fit(nk.Ratings(matrix))


def with_graph(source):
    """Gives (clicks, graph). The graph's rows are history items."""

    def add_graph(matrix):
        graph = fitted(matrix.astype(bool)).graph.to_scipy()
        parts = graph.data.astype(np.float32), graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
        return sparse.csr_matrix(matrix), sparse.csr_matrix(parts, shape=graph.shape)

    return clicks(source).then(add_graph)


def _list_scores(lists):
    return best_scores(lists, N, without_self=False)


def ours_all(data, threads):
    matrix = data[0]
    model = fitted(matrix.astype(bool))

    def answer(table):
        user, item, score = (table[name].to_numpy() for name in ("user", "item", "score"))
        return _list_scores(sparse.csr_array((score, (user, item)), shape=matrix.shape))

    return Job(lambda: model.recommend_all(n=N, fill=False), answer)


def sparse_dot_topn_all(data, threads):
    from sparse_dot_topn import sp_matmul_topn

    matrix, graph = data
    # It has no filter, but it drops negative scores: so each item counts heavily against itself.
    graph = sparse.csr_matrix(graph - 1e6 * sparse.identity(graph.shape[0], np.float32, "csr"))
    return Job(lambda: sp_matmul_topn(matrix, graph, top_n=N, threshold=0, n_threads=threads), _list_scores)


def similaripy_all(data, threads):
    from similaripy import dot_product

    matrix, graph = data
    options = {"k": N, "filter_cols": matrix, "verbose": False, "num_threads": threads}
    return Job(lambda: dot_product(matrix, graph, **options), _list_scores)


def _implicit_model(graph):
    from implicit.nearest_neighbours import ItemItemRecommender, NearestNeighboursScorer

    model = ItemItemRecommender()
    model.similarity = graph.astype(np.float64)
    model.scorer = NearestNeighboursScorer(model.similarity)
    return model


def implicit_all(data, threads):
    model, matrix = _implicit_model(data[1]), data[0].astype(np.float64)
    users = np.arange(matrix.shape[0])
    return Job(lambda: model.recommend(users, matrix, N=N), lambda found: _list_scores(found[1]))


def _queries(matrix):
    """Some users, and the items to keep from them: the most popular, so that the filter bites."""
    popular = np.argsort(-np.bincount(matrix.indices), kind="stable")[:EXCLUDED]
    return checked_rows(matrix.shape[0]).tolist(), popular.tolist()


def _sums(lists):
    return [sum(score for score in scores[:N] if score > 0) for scores in lists]


def ours_one_by_one(data, threads):
    model, (users, excluded) = fitted(data[0].astype(bool)), _queries(data[0])
    return Job(
        lambda: [model.recommend(user, n=N, exclude=excluded, fill=False) for user in users],
        lambda lists: _sums([entry.score for entry in found] for found in lists),
    )


def implicit_one_by_one(data, threads):
    model, (users, excluded) = _implicit_model(data[1]), _queries(data[0])
    histories, excluded = {user: data[0][user].astype(np.float64) for user in users}, np.array(excluded)
    return Job(
        lambda: [model.recommend(user, histories[user], N=N, filter_items=excluded) for user in users],
        lambda lists: _sums(scores for _, scores in lists),
    )


def _baskets(matrix):
    """The first ten items of some users."""
    return [matrix[user].indices[:10].tolist() for user in checked_rows(matrix.shape[0])]


def ours_histories(data, threads):
    model, baskets = fitted(data[0].astype(bool)), _baskets(data[0])
    return Job(
        lambda: [model.recommend(history=basket, n=N, fill=False) for basket in baskets],
        lambda lists: _sums([entry.score for entry in found] for found in lists),
    )


def implicit_histories(data, threads):
    """A caller of implicit has to make a sparse row of each basket, so that is timed."""
    model, baskets, shape = _implicit_model(data[1]), _baskets(data[0]), (1, data[0].shape[1])

    def recommend(basket):
        return model.recommend(
            0, sparse.csr_matrix((np.ones(len(basket)), basket, [0, len(basket)]), shape), N=N
        )

    return Job(lambda: list(map(recommend, baskets)), lambda lists: _sums(scores for _, scores in lists))


def ours_capped(matrix, threads):
    """Two of each of four kinds cannot fill a list of ten."""
    kinds = {item: {"kind": f"kind {item % 4}"} for item in range(matrix.shape[1])}
    model = nk.ItemKNN().fit(matrix, kinds)
    return Job(lambda: model.recommend_all(n=N, cap={"kind": 2}))


def ours_baseline(matrix, threads):
    model = nk.Baseline().fit(matrix)
    return Job(lambda: model.recommend_all(n=N))


def ours_update(item_rows, threads, **settings):
    """Each run adds another rating, by a random user, of an item drawn by its popularity."""
    matrix, random = item_rows.T.tocsr(), np.random.default_rng(0)
    model = nk.ItemKNN(**settings).fit(nk.Ratings(matrix))
    users, items = random.integers(matrix.shape[0], size=200), random.choice(matrix.indices, 200)
    pairs = zip(users.tolist(), items.tolist(), strict=True)
    rows = cycle([(user, item, 4.0) for user, item in pairs if not matrix[user, item]])
    return Job(lambda: model.updated(add=[next(rows)]))


def _from_saved_model(matrix, read):
    folder = tempfile.TemporaryDirectory()  # removed when the job, which holds it, is dropped
    fitted(matrix).save(Path(folder.name, "model.nearkin"))
    return Job(lambda: read(Path(folder.name, "model.nearkin")))


def ours_load(matrix, threads):
    return _from_saved_model(matrix, nk.load)


def read_model_bytes(matrix, threads):
    return _from_saved_model(matrix, Path.read_bytes)
