"""Fitting weights on held-out events, the hybrids that use it, and EASE's degree weights."""

import threading

import numpy as np
import pytest

import nearkin as nk
from nearkin.core.matrix import Matrix
from nearkin.ranking.fitting.holdout import hold_out
from nearkin.ranking.fitting.weight_fitting import Examples, Weights, fit_weights, softmax_loss
from nearkin.recommenders import by_name, ease
from tests.recommenders.tastes import ITEM_INFO, N_ITEMS, clicks, ndcg


def examples_under(terms, trait, n_users=1500, width=20):
    """Each user's one hit is drawn by a softmax over the scores that the given weights make."""
    random = np.random.default_rng(0)
    values, traits = random.random((len(terms), n_users * width)), random.normal(size=(1, n_users * width))
    logits = 4 * np.arcsinh(3 * (terms @ values) * np.exp(trait * traits[0])).reshape(n_users, width)
    picks = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    is_hit, items = np.arange(width) == picks[:, None], np.tile(np.arange(width), n_users)
    return Examples(
        Matrix(np.arange(n_users + 1) * width, items, 1.0 * is_hit.ravel(), width), values, traits
    )


def test_the_gradient_is_the_slope_of_the_loss():
    examples, point = examples_under(np.array([1, -0.5]), 0.3, n_users=30), np.array([0.4, -0.7, 0.2, 1.5])
    slopes = [
        (softmax_loss(examples, point + step)[0] - softmax_loss(examples, point - step)[0]) / 2e-6
        for step in 1e-6 * np.eye(4)
    ]
    assert softmax_loss(examples, point)[1] == pytest.approx(slopes, rel=1e-5)


def test_a_fit_finds_the_weights_behind_the_hits():
    examples, start = examples_under(np.array([1, 0.5, -0.3]), 0.4), Weights(np.ones(3), np.zeros(1))
    found = fit_weights(examples, start)
    assert found.terms / found.terms[0] == pytest.approx([1, 0.5, -0.3], abs=0.1)
    assert found.traits == pytest.approx([0.4], abs=0.08)
    bounded = fit_weights(examples, start, positive=True).terms
    assert 0 < bounded[2] < 0.1 * bounded[0]


def pairs(matrix):
    return set(zip(matrix.entry_rows().tolist(), matrix.indices.tolist(), strict=True))


@pytest.mark.parametrize("item_share", [0, 0.2])
def test_no_target_is_trained_on(item_share):
    ratings = nk.Ratings(clicks())
    held = hold_out(ratings, ratings.feedback, "random", 0.1, item_share=item_share)
    assert not pairs(held.targets) & pairs(held.train.matrix)
    assert pairs(held.targets) | pairs(held.train.matrix) == pairs(ratings.matrix)
    assert (held.train.matrix.column_sizes == 0).mean() == pytest.approx(item_share, abs=0.08)


@pytest.mark.parametrize(
    ("method", "n_users", "is_one_cut"), [("time", 100, False), ("time", 600, True), ("last", 600, False)]
)
def test_in_order_only_later_events_are_targets(method, n_users, is_one_cut):
    random = np.random.default_rng(0)
    ratings = nk.Ratings([(*pair, 1, 1e9 + 1e6 * random.random()) for pair in clicks(n_users)])
    held = hold_out(ratings, ratings.feedback, method, 0.1)
    users = ratings.matrix.entry_rows()
    targets = pairs(held.targets)
    is_target = np.array([pair in targets for pair in sorted(pairs(ratings.matrix))])
    assert len(held.users) > n_users / 2
    assert (ratings.times[is_target].min() > held.train.times.max()) == is_one_cut
    for user in held.users:
        theirs = users == user
        assert ratings.times[theirs & is_target].min() > ratings.times[theirs & ~is_target].max()


class Noise(nk.Recommender):
    def score(self, user, history):
        assert threading.current_thread() is threading.main_thread()
        return dict(enumerate(np.random.default_rng(user).random(N_ITEMS)))


def test_a_useless_model_gets_next_to_no_weight():
    model = nk.Hybrid([Noise(), nk.ItemKNN()], "learned").fit(clicks())
    assert model.fitted_weights[0] < 0.15
    assert model.fitted_weights[1] == 1


@pytest.fixture(scope="module")
def halves():
    """Every seventh item is new."""
    ratings = nk.Ratings(clicks(500))
    is_held = (ratings.log.items % 7 == 3) | (np.random.default_rng(0).random(ratings.n_events) < 0.2)
    return ratings.keep_events(~is_held), ratings.keep_events(is_held)


@pytest.fixture(scope="module", params=[nk.ItemKNN, pytest.param(nk.GraphFilter, marks=pytest.mark.slow)])
def hybrid(request, halves):
    return nk.Hybrid([request.param(), nk.ContentKNN()], "learned").fit(halves[0], ITEM_INFO)


def test_a_learned_hybrid_lists_new_items_and_beats_its_parts(hybrid, halves):
    assert (hybrid.recommend_all()["item"].to_numpy() % 7 == 3).mean() > 0.1
    assert ndcg(hybrid, *halves) > max(ndcg(part, *halves) for part in hybrid.parts)


def test_scores_are_the_parts_scores_by_the_reported_weights(hybrid):
    lists = [{one.id: one.score for one in part.recommend(4, n=N_ITEMS)} for part in hybrid.parts]
    for one in hybrid.recommend(4, n=15):
        weights = hybrid.new_item_weights if one.id % 7 == 3 else hybrid.fitted_weights
        scaled = [theirs[one.id] / max(theirs.values()) for theirs in lists]
        assert one.score == pytest.approx(np.dot(weights, scaled))
        assert one.score == pytest.approx(sum(reason.contribution for reason in hybrid.explain(4, one.id)))


def test_learned_weights_outlast_a_save_and_a_small_update(hybrid, tmp_path):
    hybrid.save(tmp_path / "m.nearkin")
    loaded = nk.load(tmp_path / "m.nearkin")
    assert loaded.recommend_all().equals(hybrid.recommend_all())
    assert loaded.updated(add=[("someone", 3)]).new_item_weights == hybrid.new_item_weights
    more = [(1000 + user, item) for user, item in clicks(100, seed=1)]
    assert loaded.updated(add=more).new_item_weights != hybrid.new_item_weights


def test_a_hybrid_whose_models_ignore_time_learns_as_if_there_were_none():
    rows, parts = clicks(100), [nk.ItemKNN(recency=0, trend=0), nk.Popular()]
    timed = nk.Hybrid(parts, "learned").fit([(*pair, 1, 1e9 + pair[1]) for pair in rows])
    assert timed.fitted_weights == nk.Hybrid(parts, "learned").fit(rows).fitted_weights


def test_learned_weights_are_asked_for_by_one_word():
    assert by_name("item-knn+popular:weight=learned").weights == "learned"
    with pytest.raises(nk.InputError, match="every weight is learned"):
        by_name("item-knn:weight=2+popular:weight=learned")
    with pytest.raises(nk.InputError, match="'learned', not 'auto'"):
        nk.Hybrid([nk.ItemKNN()], "auto")
    with pytest.raises(nk.InputError, match="takes no weights"):
        nk.Hybrid([nk.ItemKNN()], "learned", mode="chain")
    with pytest.raises(nk.InputError, match="not fitted"):
        _ = nk.Hybrid([nk.ItemKNN()], "learned").fitted_weights


@pytest.mark.parametrize(
    ("model", "l2", "user_power", "item_power", "dropout"),
    [
        (nk.EASE(), 100, 0.3, 0.15, 0.5),
        (nk.EASE(dropout=0), 100, 0.3, 0.15, 0),
        (nk.EASE(l2=7, item_power=0.4), 7, 0, 0.4, 0),
    ],
)
def test_ease_with_degree_weights_is_the_closed_form(model, l2, user_power, item_power, dropout, monkeypatch):
    monkeypatch.setattr(ease, "_BLOCK", 50)
    ratings = nk.Ratings(clicks())
    x = ratings.to_scipy().toarray().astype(float)
    u, d = x.sum(axis=1) / x.sum(axis=1).mean(), x.sum(axis=0)
    inverse = np.linalg.inv(x.T @ np.diag(u**-user_power) @ x + np.diag(l2 + d * dropout / (1 - dropout)))
    weights = (np.eye(len(d)) - inverse / np.diag(inverse)) * np.divide.outer(d + 1, d + 1) ** item_power
    found = model.fit(ratings).recommend(0, n=20)
    assert [one.score for one in found] == pytest.approx(np.sort((x[0] @ weights)[x[0] == 0])[::-1][:20])
