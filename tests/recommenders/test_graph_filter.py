"""`GraphFilter` on data large enough to fit its weights. The contract suite covers small data."""

import numpy as np
import pytest

import nearkin as nk
from nearkin.core.matrix import Matrix
from nearkin.engine import propagation
from nearkin.recommenders import graph_filter
from tests.recommenders.tastes import N_ITEMS, N_TASTES, clicks, ndcg

CLICKS = clicks()


@pytest.fixture(scope="module")
def model():
    return nk.GraphFilter(threads=1).fit(CLICKS)


def sparse(array):
    rows, columns = np.nonzero(array)
    indptr = np.searchsorted(rows, np.arange(len(array) + 1))
    return Matrix(indptr, columns, array[rows, columns].astype(float), array.shape[1])


@pytest.mark.parametrize("n_signals", [1, 3, 9, 64])
def test_the_walk_is_the_dense_polynomial(n_signals):
    random = np.random.default_rng(n_signals)
    links = random.random((30, 20)) < 0.2
    walk = propagation.walk_of(sparse(links), random.random(30) + 0.5, random.random(20) + 0.5)
    step = walk.item_scales[:, None] * (links.T * walk.user_scales) @ links.astype(float)
    assert np.linalg.eigvals(step).real.max() == pytest.approx(1, abs=0.01)
    terms = [np.linalg.matrix_power(2 * step - np.eye(20), power) @ step for power in range(4)]

    dense = random.normal(size=(n_signals, 20)) * (random.random((n_signals, 20)) < 0.4)
    signals, weights = sparse(dense), random.normal(size=4)
    coefficients, whole = weights[:, None] * signals.values, np.tensordot(weights, terms, 1)
    assert propagation.filtered(walk, signals, coefficients) == pytest.approx(dense @ whole.T, abs=1e-5)
    found = propagation.terms_at(walk, signals, sparse(np.ones_like(dense)), 4)
    assert found == pytest.approx(np.array([(dense @ term.T).ravel() for term in terms]), abs=1e-5)
    items, values = signals.row(0)
    parts = propagation.contributions(walk, items, coefficients[:, : len(items)], 7)
    assert parts == pytest.approx(whole[7, items] * values, abs=1e-5)


def test_fitted_weights_beat_the_first_ones(monkeypatch):
    """Here popularity is all that there is to learn, and the first weights hold it back."""
    is_clicked = np.random.default_rng(0).random((900, 300)) < 0.3 / np.arange(1, 301) ** 0.5
    train, test = nk.split(list(map(tuple, np.argwhere(is_clicked).tolist())))
    fitted = ndcg(nk.GraphFilter(), train, test)
    monkeypatch.setattr(graph_filter, "FEWEST_RATINGS", 10**9)
    assert fitted > 1.05 * ndcg(nk.GraphFilter(), train, test)


def test_the_bits_depend_on_neither_threads_nor_batch(model):
    table = model.recommend_all(n=8)
    assert nk.GraphFilter(threads=3).fit(CLICKS).recommend_all(n=8).equals(table)
    for users in ([5], [5, 200, 70], list(range(299, 0, -7))):
        for at, row in enumerate(model.recommend_all(n=8, users=users).to_pylist()):
            assert row == table.slice(8 * users[at // 8] + at % 8, 1).to_pylist()[0]


def test_a_score_is_explained_by_the_history(model):
    history = [10 + N_TASTES * at for at in range(4)]
    best = model.recommend(history=[*history, 101], n=1, only=range(10, N_ITEMS))[0]
    reasons = model.explain(None, best.id, history=[*history, 101])
    assert best.id % N_TASTES == 10 % N_TASTES
    assert {reason.id for reason in reasons[:4]} == set(history)
    assert sum(reason.contribution for reason in reasons) == pytest.approx(best.score, rel=1e-9)


def test_a_large_audience_takes_one_walk_back_from_the_item(model, monkeypatch):
    expected = model.audience(42, n=20)
    monkeypatch.setattr(graph_filter, "_LARGE_AUDIENCE", 100)
    monkeypatch.delattr(propagation, "filtered")
    found = model.audience(42, n=20)
    assert {one.id: one.score for one in found} == pytest.approx(
        {one.id: one.score for one in expected}, rel=1e-3
    )


def test_a_dislike_counts_against_its_neighbors():
    model = nk.GraphFilter().fit([(*pair, 5) for pair in CLICKS] + [(0, 159, 1), (1, 158, 1), (2, 157, 2)])
    reasons = {reason.id: reason.contribution for reason in model.explain(None, 26, history={18: 1, 34: 5})}
    assert reasons[18] < 0 < reasons[34]


def test_a_saved_model_keeps_its_weights(model, tmp_path, monkeypatch):
    model.save(tmp_path / "m.nearkin")
    monkeypatch.delattr(graph_filter, "fit_weights")
    assert nk.load(tmp_path / "m.nearkin").recommend_all().equals(model.recommend_all())


def test_weights_of_another_shape_are_refused(model):
    with pytest.raises(nk.InputError, match="weights do not fit"):
        nk.GraphFilter(hops=3).restored(model.data, model.state())


def test_a_small_update_rebuilds_the_graph_under_the_same_weights(model):
    updated = model.updated(add=[(user, "new") for user in range(2, 200, N_TASTES)])
    assert np.array_equal(updated.state()["terms"], model.state()["terms"])
    assert "new" in [one.id for one in updated.recommend(298, n=25)]


def test_a_large_update_equals_a_refit(model):
    more = [(1000 + user, item) for user, item in clicks(60, seed=1)]
    assert model.updated(add=more).recommend_all().equals(nk.GraphFilter().fit(CLICKS + more).recommend_all())


def test_it_learns_how_much_the_trend_counts():
    """Each item has a season, and only then is it clicked."""
    random = np.random.default_rng(0)
    rows = [(user, item, 1, 1e9 + 1e6 * (item // 16 + 3 * random.random())) for user, item in clicks(900)]
    train, test = nk.split(rows, "time", 0.08)
    assert ndcg(nk.GraphFilter(), train, test) > 1.1 * ndcg(nk.GraphFilter(recency=0, trend=0), train, test)


@pytest.mark.parametrize("recency", ["auto", 1])
def test_the_latest_item_of_a_history_counts_most(recency):
    rows = [(*pair, 1, 1e9 + at) for at, pair in enumerate(clicks(60))]  # too few to unlearn recency
    model = nk.GraphFilter(recency=recency, trend=0).fit(rows)
    first, last = (
        {one.id: one.contribution for one in model.explain(None, 28, history=order)}
        for order in ([20, 36], [36, 20])
    )
    assert first[20] < last[20]
    assert first[36] > last[36]


DEGENERATE = {
    "one rating": [("a", "x")],
    "one user": [("a", item) for item in range(1500)],
    "one item": [(user, "x") for user in range(1500)],
    "nothing shared": [(at, at) for at in range(1500)],
    "all pairs": [(user, item) for user in range(40) for item in range(40)],
    "nearly all dislikes": [(*pair, 1) for pair in CLICKS[1:]] + [(*CLICKS[0], 5)],
    "one moment": [(*pair, 1, 1e9) for pair in CLICKS],
}


@pytest.mark.parametrize("name", DEGENERATE)
@pytest.mark.parametrize("unfitted", [nk.GraphFilter(), nk.Hybrid([nk.ItemKNN(), nk.Popular()], "learned")])
def test_degenerate_data_gives_finite_lists(unfitted, name):
    model = unfitted.unfitted().fit(DEGENERATE[name])
    ratings, table = model.ratings, model.recommend_all(n=2)
    assert table.num_rows == np.minimum(ratings.n_items - ratings.matrix.sizes, 2).sum()
    assert np.isfinite(table["score"].to_numpy()).all()


@pytest.mark.parametrize(
    "setting", [{"hops": 2}, {"user_power": 0.2}, {"item_power": 0.2}, {"damping": 0}], ids=str
)
def test_each_setting_takes_effect(model, setting):
    assert nk.GraphFilter(**setting).fit(CLICKS).recommend(3) != model.recommend(3)


@pytest.mark.parametrize(
    "setting", [{"hops": 0}, {"hops": 13}, {"item_power": -1}, {"recency": "yes"}, {"trend": 1}], ids=str
)
def test_a_setting_that_cannot_work_is_refused(setting):
    with pytest.raises(nk.InputError, match=next(iter(setting))):
        nk.GraphFilter(**setting).fit(CLICKS)


def test_a_budget_that_is_too_small_is_refused():
    with pytest.raises(nk.InputError, match="Fitting GraphFilter would take"):
        nk.GraphFilter().fit(CLICKS, memory="1MB")
