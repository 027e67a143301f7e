"""`GraphFilter`: a whole job, one list and one update."""

import numpy as np
from scipy import sparse

import nearkin as nk
from benchmarks.rows import Job

N = 20
SINGLE_LISTS = 50


def ours_fit_and_list(matrix, threads):
    return Job(lambda: nk.GraphFilter(threads=threads).fit(nk.Ratings(matrix)).recommend_all(n=N))


def ease_fit_and_list(matrix, threads):
    return Job(lambda: nk.EASE().fit(nk.Ratings(matrix)).recommend_all(n=N, threads=threads))


def ours_one_by_one(matrix, threads):
    model = nk.GraphFilter(threads=threads).fit(nk.Ratings(matrix))
    users = np.linspace(0, matrix.shape[0] - 1, SINGLE_LISTS).astype(int).tolist()
    return Job(lambda: [model.recommend(user, n=N) for user in users])


def scipy_passes(matrix, threads):
    """One pass over the ratings for each list, so the ratio counts a list's cost in such passes."""
    matrix, vector = sparse.csr_array(matrix), np.ones(matrix.shape[1], np.float32)
    return Job(lambda: [matrix @ vector for _ in range(SINGLE_LISTS)])


def ours_update(matrix, threads):
    model = nk.GraphFilter(threads=threads).fit(nk.Ratings(matrix))
    return Job(lambda: model.updated(add=[(matrix.shape[0], 0, 1.0)]))
