"""Lists whose work must follow their length, and not the size of the catalogue."""

from collections import Counter

import numpy as np
import pytest

import nearkin as nk
from nearkin.ranking import lists

N_USERS, N_ITEMS = 300, 3000


def rated(n_items, each, seed=0):
    rng = np.random.default_rng(seed)
    return {
        user: dict(
            zip(rng.choice(n_items, each, False).tolist(), rng.integers(1, 6, each).tolist(), strict=True)
        )
        for user in range(N_USERS)
    }


def capped_by_hand(ranking, labels, most, n):
    held, kept = Counter(), []
    for one in ranking:
        if len(kept) < n and all(held[label] < most for label in labels[one.id]):
            held.update(labels[one.id])
            kept.append(one.id)
    return kept


@pytest.mark.parametrize(
    "labels_of",
    [
        lambda item: [f"k{item % 4}"],
        lambda item: ["rare" if item % 1000 == 7 else f"k{item % 3}"],
        lambda item: [f"k{item % 5}", f"j{item % 3}"],
    ],
)
def test_a_cap_that_cannot_fill_the_list_does_not_walk_the_catalogue(labels_of, monkeypatch):
    labels = {item: labels_of(item) for item in range(N_ITEMS)}
    model = nk.ItemKNN(k=20).fit(rated(N_ITEMS, 30), {item: {"kind": labels[item]} for item in labels})
    sizes, diversify = [], lists.diversify
    monkeypatch.setattr(
        lists, "diversify", lambda pool, *rest: sizes.append(len(pool.scores)) or diversify(pool, *rest)
    )
    table = model.recommend_all(cap={"kind": 2}).to_pandas()
    assert sum(sizes) < N_USERS * N_ITEMS / 8
    for user in range(0, N_USERS, 23):
        expected = capped_by_hand(model.recommend(user, N_ITEMS), labels, 2, 10)
        assert table[table.user == user]["item"].tolist() == expected


def test_the_baseline_predicts_only_what_can_be_in_a_list(monkeypatch):
    model, counts, estimates = nk.Baseline().fit(rated(1000, 100)), [], nk.Baseline._estimates
    monkeypatch.setattr(
        nk.Baseline,
        "_estimates",
        lambda *arguments: counts.append(len(arguments[2])) or estimates(*arguments),
    )
    assert len(model.recommend_all(10)) == 10 * N_USERS
    assert sum(counts) < 50 * N_USERS


def test_the_baseline_orders_ties_at_the_top_of_the_scale_by_id():
    stars = {
        user: {item: 5 if item % 3 else 1 for item in range(60) if (item + user) % 7} for user in range(30)
    }
    stars["kind"] = {0: 5, 3: 5, 6: 5}
    model = nk.Baseline(user_damping=0).fit(stars)
    assert [one[:2] for one in model.recommend("kind", 3)] == [(59, 5), (58, 5), (56, 5)]
