"""Recency weights and trends, against plain formulas."""

import math

import numpy as np
import pytest

import nearkin as nk
from nearkin.core.arrays import offsets_of
from nearkin.core.matrix import Matrix
from nearkin.ranking.weighting.recency import recency_weights, steps_back
from nearkin.ranking.weighting.trend import trend_of

DAY = 86_400


def rank_from_latest(moment, moments):
    return sum(other > moment for other in moments) + (sum(other == moment for other in moments) + 1) / 2


def log_of(users, items, days):
    times = 1_700_000_000 + DAY * np.asarray(days)
    return nk.Ratings(
        [
            {"user": int(u), "item": int(i), "timestamp": int(t)}
            for u, i, t in zip(users, items, times, strict=True)
        ]
    )


def trend(ratings):
    return trend_of(ratings, ratings.feedback)


def test_steps_back_are_ranks_in_short_and_long_rows():
    rng, sizes = np.random.default_rng(0), np.array([3, 0, 1, 256, 257, 40, 600])
    rows = Matrix.of_ones(offsets_of(sizes), np.concatenate([np.arange(size) for size in sizes]), 600)
    moments = rng.integers(0, 90, sizes.sum()).astype(float)
    expected = [
        rank_from_latest(one, row) for row in np.split(moments, rows.indptr[1:-1]) for one in row.tolist()
    ]
    assert steps_back(rows, moments).tolist() == expected


def test_one_moment_shares_its_weight_and_an_unknown_one_is_oldest():
    row = Matrix.of_ones(np.array([0, 4]), np.arange(4), 4)
    weights = recency_weights(row, np.array([5.0, np.nan, 9.0, 5.0]), 1.0)
    assert weights.tolist() == pytest.approx([1 / 2.5, 1 / 4, 1, 1 / 2.5])


def test_a_like_fades_with_the_likes_after_it_and_counts_when_first_given():
    rng = np.random.default_rng(1)
    events = rng.integers(0, 60, 900), rng.integers(0, 20, 900), rng.integers(0, 100, 900)
    firsts = {}
    for user, item, day in zip(*events, strict=True):
        firsts[user, item] = min(day, firsts.get((user, item), day))
    expected = np.zeros(20)
    for (_, item), day in firsts.items():
        after = rank_from_latest(day, firsts.values()) - 1
        expected[item] += 0.5 ** min(after / math.sqrt(len(firsts)), 9)
    assert trend(log_of(*events)).recent == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_shift_in_taste_is_a_trend_and_shuffled_dates_are_none(seed):
    rng = np.random.default_rng(seed)
    days = rng.integers(0, 300, 2000)
    items = np.where(rng.random(2000) < 0.5, days // 10, rng.integers(0, 30, 2000))
    shifting = trend(log_of(range(2000), items, days))
    assert shifting.is_real
    assert shifting.factors()[29] > 2 > 1 > shifting.factors()[:20].mean()
    assert not trend(log_of(range(2000), items, rng.permutation(days))).is_real


def test_one_wrong_date_hardly_moves_the_trend():
    days = np.arange(1000) // 10
    sound, wrong = (trend(log_of(range(1000), days // 10, [first, *days[1:]])) for first in (0, 9000))
    assert wrong.recent[1:] == pytest.approx(sound.recent[1:], rel=0.03)


def test_there_is_no_trend_without_times_or_with_one_date():
    assert trend(nk.Ratings([("ann", "tea")])) is None
    assert not trend(log_of(range(50), np.arange(50) % 5, [1] * 50)).is_real
