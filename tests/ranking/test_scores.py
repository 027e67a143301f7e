"""Each form of scores gives the lists that sorting all of them gives."""

import numpy as np
import pytest
from scipy import sparse

import nearkin as nk
from nearkin.core.matrix import Matrix
from nearkin.ranking.queries.batch import fitted_users
from nearkin.ranking.scores.shared import SharedScores
from nearkin.ranking.scores.votes import Votes, votes_of
from nearkin.recommenders import DenseScores, Ranking


def matrix(array):
    csr = sparse.csr_array(array)
    return Matrix(csr.indptr, csr.indices, csr.data.astype(float), array.shape[1])


def scattered(rng, shape, share):
    """Few distinct values, some below 0, so that ties and totals of 0 are common."""
    return rng.choice([-1, 0.25, 0.5, 1, 2], shape) * (rng.random(shape) < share)


def by_sorting(scores, n, skipped, allowed):
    return [
        sorted(((row[at], at) for at in np.flatnonzero(allowed & ~gone & ~np.isnan(row))), reverse=True)[:n]
        for row, gone in zip(scores, skipped, strict=True)
    ]


def as_lists(top):
    pairs = list(zip(top.scores, top.positions, strict=True))
    return [pairs[start:stop] for start, stop in zip(top.indptr[:-1], top.indptr[1:], strict=True)]


@pytest.mark.parametrize("seed", range(24))
def test_every_form_against_a_sort(seed):
    rng = np.random.default_rng(seed)
    n_users, n_voters, n_items = rng.choice([1, 7, 70]), 120, rng.choice([5, 64, 700, 5000])
    evidence = scattered(rng, (n_users, n_voters), rng.choice([0.02, 0.6]))
    votes = scattered(rng, (n_voters, n_items), rng.choice([0.01, 0.3])) * rng.choice([1, 1, -1])
    factors = rng.choice([0.5, 1, 4], n_items) if seed % 2 else np.ones(n_items)
    expected = np.where(abs(evidence) @ abs(votes) > 0, evidence @ votes * factors, np.nan)
    skipped, allowed = rng.random(expected.shape) < 0.1, rng.random(n_items) < rng.choice([0.2, 1])
    everyone = fitted_users(nk.Ratings(sparse.csr_array(np.ones(expected.shape))), np.arange(n_users))
    by_column = np.asfortranarray(expected, np.float32)
    forms = [
        (Votes(matrix(evidence), votes_of(matrix(votes), factors)), expected),
        (DenseScores(everyone, lambda block: expected[block.users], 16), expected),
        (DenseScores(everyone, lambda block: by_column.T[:, block.users].T), expected),
        (SharedScores(Ranking(votes[0] + 0.0), n_users), np.tile(votes[0], (n_users, 1))),
    ]
    for n in (1, 10, 200):
        for form, scores in forms:
            wanted = by_sorting(scores, n, skipped, allowed)
            for same in (form, form.as_votes()):
                assert as_lists(same.top(n, matrix(skipped), None if allowed.all() else allowed, 2)) == wanted
            np.testing.assert_array_equal(form.at(matrix(skipped)), scores[skipped])


def test_rounding_noise_settles_no_tie():
    scores = np.full((1, 3000), 0.3)
    scores[0, :1500] = 0.1 + 0.2
    one, nothing = fitted_users(nk.Ratings(scores), np.arange(1)), matrix(scores * 0)
    for form in (Votes.of_rows(matrix(scores)), DenseScores(one, lambda block: scores)):
        assert form.top(2, nothing).positions.tolist() == [2999, 2998]


def test_dense_scores_of_the_wrong_shape_are_refused():
    one = fitted_users(nk.datasets.critics(), np.arange(1))
    with pytest.raises(nk.InputError, match=r"shape \(1, 2\)"):
        DenseScores(one, lambda block: np.ones((1, 2))).top(1, one.history)
