"""Predicted ratings, against the book's figures and Surprise."""

import numpy as np
import pandas as pd
import pytest
import surprise

import nearkin as nk
from nearkin.engine.plan import forced

FILMS = ["The Night Listener", "Lady in the Water", "Just My Luck"]


@pytest.mark.parametrize(
    ("by", "metric", "expected"),
    [
        ("user", "pearson", [3.3477895267, 2.8325499183, 2.5309807038]),
        ("item", "squared_euclidean", [3.1826347305, 2.4730878187, 2.5983318701]),
    ],
)
@pytest.mark.parametrize("traversal", ["plain", "scatter"])
def test_the_critics(by, metric, expected, traversal):
    predictor = nk.RatingKNN(by=by, metric=metric, k=None, center=None).fit(nk.datasets.critics())
    with forced(traversal):
        assert [predictor.predict("Toby", film).rating for film in FILMS] == pytest.approx(expected, abs=1e-9)
        assert [one.score for one in predictor.recommend("Toby")] == pytest.approx(
            sorted(expected, reverse=True)
        )


def test_nobody_is_their_own_neighbor():
    predictor = nk.RatingKNN(metric="msd", center=None).fit({"p": {"x": 5}, "q": {"x": 1}})
    assert predictor.predict("p", "x") == (1, 1, "rating-knn")


def test_a_negative_neighbor_is_left_out():
    ratings = {"me": {"s": 3}, "friend": {"s": 3, "x": 5}, "foe": {"s": 3, "x": 1}}
    predictor = nk.RatingKNN(metric=lambda a, b: 0.5 if b.get("x") == 5 else -0.4, center=None).fit(ratings)
    assert predictor.predict("me", "x") == (5, 1, "rating-knn")


@pytest.mark.parametrize(
    ("predictor", "expected"),
    [
        (nk.RatingKNN(center=None), (3, 0, "global mean")),
        (nk.RatingKNN(center="mean"), (4.5, 0, "user mean")),
        (nk.RatingKNN(by="item", center="zscore"), (1, 0, "item mean")),
        (nk.SlopeOne(), (4.5, 0, "user mean")),
    ],
)
def test_a_fallback_says_what_it_is(predictor, expected):
    predictor.fit({"p": {"a": 4, "b": 5}, "q": {"x": 1, "y": 2}})
    assert predictor.predict("p", "x") == expected
    assert predictor.predict("nobody", "nothing", unknown="fallback") == (3, 0, "global mean")
    with pytest.raises(nk.UnknownIdError, match="item 'nothing'"):
        predictor.predict("p", "nothing")


def test_clicks_cannot_be_predicted():
    with pytest.raises(nk.InputError, match="this data has none"):
        nk.Baseline().fit({"p": {"a"}})


def test_a_list_holds_no_one_rating_obscurity():
    ratings = {user: {"known": 3, "good": 4, f"obscure{user}": 5} for user in range(60)} | {
        "me": {"known": 3}
    }
    for predictor in (nk.RatingKNN(metric="msd"), nk.SlopeOne(), nk.Baseline()):
        assert [one.id for one in predictor.fit(ratings).recommend("me", fill=False)] == ["good"]


def against_surprise(predictor, peer, whole_stars=False):
    rng = np.random.default_rng(5)
    cells = rng.permutation(45 * 35)
    values = rng.integers(1, 6, 700) if whole_stars else rng.uniform(1, 5, 700)
    frame = pd.DataFrame({"user": cells[:700] // 35, "item": cells[:700] % 35, "rating": values})
    pairs = [*(divmod(int(cell), 35) for cell in cells[700:1100]), (99, 1), (1, 99), (99, 99)]
    peer.fit(
        surprise.Dataset.load_from_df(
            frame, surprise.Reader(rating_scale=(values.min(), values.max()))
        ).build_full_trainset()
    )
    ours = predictor.fit(frame).predict_all(pairs)
    theirs = [peer.predict(*pair) for pair in pairs]
    assert list(zip(ours["user"].to_pylist(), ours["item"].to_pylist(), strict=True)) == pairs
    assert ours["rating"].to_pylist() == pytest.approx([one.est for one in theirs], abs=1e-9)
    assert predictor.predict_all(pd.DataFrame(pairs, columns=["user", "item"])).equals(ours)
    return ours, theirs


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize(
    ("center", "peer", "metric"),
    [
        (None, surprise.KNNBasic, "msd"),
        ("mean", surprise.KNNWithMeans, "msd"),
        ("zscore", surprise.KNNWithZScore, "msd"),
        ("baseline", surprise.KNNBaseline, "pearson_baseline"),
    ],
)
def test_rating_knn_matches_surprise(by, center, peer, metric):
    peer = peer(k=5, sim_options={"name": metric, "user_based": by == "user"}, verbose=False)
    ours, theirs = against_surprise(nk.RatingKNN(by=by, metric=metric, k=5, center=center), peer)
    assert ours["neighbors"].to_pylist() == [one.details.get("actual_k", 0) for one in theirs]


def test_baseline_matches_surprise():
    ours, _ = against_surprise(nk.Baseline(), surprise.BaselineOnly(verbose=False))
    assert ours["source"].to_pylist()[-4:] == ["baseline", "item mean", "user mean", "global mean"]


def test_slope_one_matches_surprise():
    against_surprise(nk.SlopeOne(), surprise.SlopeOne(), whole_stars=True)


def test_weighted_slope_one_by_hand():
    ratings = {"p": {"a": 5, "b": 3, "c": 2}, "q": {"a": 3, "b": 4}, "r": {"b": 2, "c": 5}}
    assert nk.SlopeOne(weighted=True).fit(ratings).predict("r", "a").rating == pytest.approx(
        (2 * 2.5 + 8) / 3
    )
