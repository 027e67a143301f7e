"""Scores of the ranking recommenders, against worked cases and plain sums."""

import numpy as np
import pytest

import nearkin as nk
from nearkin.recommenders import by_name, ease
from tests.recommenders.shop import ITEM_INFO, USER_INFO, rows

T = {"u1": {"a", "b"}, "u2": {"a", "b", "c"}, "u3": {"a", "b", "c"}, "u4": {"a", "d"}, "u5": {"e"}}
CLICKS = nk.Ratings([row[:2] for row in rows()])


def listed(model, *args, **options):
    return [(one.id, round(one.score, 6)) for one in model.recommend(*args, fill=False, **options)]


def scores(model, user):
    return {one.id: one.score for one in model.recommend(user, n=1000, fill=False)}


@pytest.fixture(scope="module")
def on_t():
    return nk.ItemKNN(metric="cosine").fit(T)


def test_nothing_seen_and_no_padding(on_t):
    assert listed(on_t, "u1", n=4) == [("c", 1.523603), ("d", 0.5)]


def test_a_second_hop_lets_the_candidates_vote():
    """For u4, b and c share half of the history's weight of 2, and each votes for the other."""
    ab, bc, ac = 0.75**0.5, (2 / 3) ** 0.5, 0.5**0.5
    model = nk.ItemKNN(metric="cosine", second_hop=-0.5).fit(T)
    hop = -bc * ac / (ab + ac)
    assert scores(model, "u4") == pytest.approx({"b": ab + hop, "c": ac - bc * ab / (ab + ac)})
    assert model.explain("u4", "b") == [
        ("a", pytest.approx(ab), "item"),
        (None, pytest.approx(hop), "second hop"),
    ]


def test_an_update_that_makes_the_data_dense_still_equals_a_refit():
    sparse = [(user, user + step) for user in range(1100) for step in (0, 1)]
    more = [(user, user + 2) for user in range(300)]
    before, refit = nk.ItemKNN().fit(sparse), nk.ItemKNN().fit(sparse + more)
    assert before.graph.metric != refit.graph.metric
    assert before.updated(add=more).recommend_all() == refit.recommend_all()


def test_filter_first_then_cut(on_t):
    assert listed(on_t, "u2", n=1) == [("d", 0.5)]
    assert listed(on_t, "u1", n=1, exclude=["e"]) == [("c", 1.523603)]
    assert listed(on_t, "u1", n=1, exclude=["c"]) == [("d", 0.5)]


def test_an_unknown_item_in_a_history_is_skipped_and_named(on_t):
    with pytest.warns(nk.NearkinWarning, match="'zzz'"):
        assert listed(on_t, history=["a", "d", "zzz"]) == [("b", 0.866025), ("c", 0.707107)]


def test_a_short_list_is_filled_and_marked(on_t):
    assert [(one.id, one.source) for one in on_t.recommend("u1")] == [
        ("c", "item-knn"),
        ("d", "item-knn"),
        ("e", "popular"),
    ]


@pytest.mark.parametrize(
    "model", [nk.ItemKNN(), nk.ItemKNN(metric="cosine"), nk.ItemKNN(metric="pearson"), nk.EASE(l2=1)]
)
def test_a_dislike_never_counts_for_its_neighbors(model):
    others = {"p": {"alien": 5, "sequel": 5}, "q": {"alien": 4, "sequel": 4}, "r": {"other": 4}}
    model.fit({"fan": {"alien": 5}, "hater": {"alien": 1}, **others})
    assert [one.id for one in model.recommend("fan")] == ["sequel", "other"]
    assert [one.id for one in model.recommend("hater")] == ["other", "sequel"]
    assert model.recommend("hater", n=1)[0].id == "other"
    assert model.recommend("hater", fill=False) == []


def test_a_stored_zero_has_been_seen():
    model = nk.ItemKNN(metric="cosine").fit({"p": {"a": 0, "b": 4}, "q": {"a": 3, "b": 4, "c": 4}})
    assert [one.id for one in model.recommend("p")] == ["c"]


def test_two_good_neighbors_beat_one_faint_one():
    def given(a, b):
        return {"faint": 0.01, "close": 0.9, "near": 0.8}[
            next(key for key in (*a, *b) if key in ("faint", "close", "near"))
        ]

    users = {
        "me": {"s": 5},
        "p": {"s": 5, "faint": 1, "x": 5},
        "q": {"s": 5, "close": 1, "y": 5},
        "r": {"s": 5, "near": 1, "y": 4},
    }
    assert [id for id, _ in listed(nk.UserKNN(metric=given).fit(users), "me")] == ["y", "x"]
    items = {
        "me": {"faint": 5, "close": 5, "near": 4},
        "faint": {"faint": 1, "x": 3},
        "close": {"close": 1, "y": 3},
        "near": {"near": 1, "y": 3},
    }
    assert [id for id, _ in listed(nk.ItemKNN(metric=given).fit(items), "me")] == ["y", "x"]


@pytest.mark.parametrize("keep", ["history", "target"])
def test_item_knn_sums_the_kept_similarities(keep):
    metric, items, k = nk.metrics.tversky(0.9, 0.2), list(CLICKS.item_ids), 4
    similarity = {
        (x, y): nk.similarity(x, y, metric, within=CLICKS.T) for x in items for y in items if x != y
    }
    kept = set()
    for one in items:
        pairs = [(one, other) if keep == "history" else (other, one) for other in items if other != one]
        kept |= set(sorted(pairs, key=lambda pair: (similarity[pair], pair), reverse=True)[:k])
    seen = CLICKS["u3"]
    sums = {y: sum(similarity[x, y] for x in seen if (x, y) in kept) for y in items if y not in seen}
    model = nk.ItemKNN(metric=metric, k=k, keep=keep).fit(CLICKS)
    assert scores(model, "u3") == pytest.approx({item: total for item, total in sums.items() if total})


def test_user_knn_sums_over_the_nearest_users():
    sums = {}
    for match in nk.top_matches(CLICKS, "u3", 5, "jaccard"):
        for item in CLICKS[match.id].keys() - CLICKS["u3"].keys():
            sums[item] = sums.get(item, 0) + match.score
    assert scores(nk.UserKNN(metric="jaccard", k=5).fit(CLICKS), "u3") == pytest.approx(sums)


def test_ease_is_the_closed_form(monkeypatch):
    monkeypatch.setattr(ease, "_BLOCK", 7)
    x = CLICKS.to_scipy().toarray()
    inverse = np.linalg.inv(x.T @ x + 3 * np.eye(x.shape[1]))
    expected = x[0] @ (np.eye(len(inverse)) - inverse / np.diag(inverse))
    wanted = {
        item: score
        for item, score, seen in zip(CLICKS.item_ids, expected, x[0], strict=True)
        if score > 0 and not seen
    }
    assert scores(nk.EASE(l2=3).fit(CLICKS), CLICKS.user_ids[0]) == pytest.approx(wanted)


def test_ease_refuses_what_cannot_fit():
    with pytest.raises(nk.InputError, match=r"EASE on 1,000,000 items would take about 4,0\d\d\.\d GB"):
        nk.EASE().fit(nk.Ratings(np.stack([np.zeros(10**6), np.arange(10**6)], axis=1), wide=False))


def test_popular_counts_likes_and_can_favor_the_recent():
    day = 86_400
    old = [(user, "classic", 5, 0) for user in "abc"] + [(user, "flop", 1, 100 * day) for user in "abcd"]
    ratings = [*old, ("a", "new", 5, 100 * day), ("b", "new", 4, 90 * day), ("z", "x", 1, 0)]
    assert listed(nk.Popular().fit(ratings), "z") == [("classic", 3), ("new", 2)]
    assert listed(nk.Popular(half_life=10).fit(ratings), "z") == [
        ("new", 1.5),
        ("classic", round(3 / 1024, 6)),
    ]


def test_a_huge_play_count_does_not_drown_the_rest():
    plays = {
        "me": {"obsession": 300_000, **{f"liked{at}": 200 for at in range(6)}},
        "fan": {"obsession": 9, "niche": 9},
    }
    plays |= {f"u{at}": {f"liked{at}": 50, "shared": 50} for at in range(6)}
    assert nk.ItemKNN().fit(plays).recommend("me")[0].id == "shared"


@pytest.mark.parametrize(
    ("values", "kind", "liked"),
    [
        ([1, 1, 1], "clicks", [1, 1, 1]),
        ([1, 2, 3, 4, 5], "stars", [0, 0, 0, 1, 1]),
        ([4, 5, 5], "stars", [1, 1, 1]),
        ([1, 1, 1, 1, 5], "stars", [0, 0, 0, 0, 1]),
        ([0, 1, 1], "stars", [0, 1, 1]),
        ([-9.5, 0.5, 8], "stars", [0, 1, 1]),
        ([1, 1, 1, 1, 1, 2, 3], "counts", [1] * 7),
        ([1] * 30 + [2] * 8 + [3, 6, 12, -1], "counts", [1] * 41 + [0]),
        ([1, 1, 1, 2], "counts", [1] * 4),
        ([1] * 45 + [2, 6, 6, 6], "counts", [1] * 49),
        ([1] * 30 + [-1], "stars", [1] * 30 + [0]),
        ([0, 12, 300_000], "counts", [0, 1, 1]),
    ],
)
def test_the_kind_of_feedback_is_told_from_the_values(values, kind, liked):
    ratings = nk.Ratings({"u": dict(enumerate(values))})
    found = ratings.feedback
    assert (found.kind, found.liked(ratings.matrix.values).tolist()) == (kind, liked)


def test_the_kind_of_feedback_can_be_named():
    bought = {"me": {"a": 1}, "you": {"a": 4, "b": 5}}
    assert listed(nk.ItemKNN().fit(bought), "me") == []
    assert [id for id, _ in listed(nk.ItemKNN().fit(bought, feedback="counts"), "me")] == ["b"]


def test_an_item_with_only_a_description_can_come_first():
    info = {
        "old": {"text": "space pirates"},
        "new": {"text": "more space pirates"},
        "hit": {"text": "a quiet romance"},
    }
    ratings = {"me": {"old"}, "you": {"hit"}}
    for model in (nk.ContentKNN(), nk.Hybrid([nk.ItemKNN(), nk.ContentKNN()])):
        assert model.fit(ratings, item_info=info).recommend("me")[0].id == "new"


def test_content_from_vectors(tmp_path):
    model = nk.ContentKNN(vectors={"a": [1, 0], "b": [0.6, 0.8], "c": [0, 1]}).fit({"me": {"a"}})
    model.save(tmp_path / "m.nearkin")
    assert listed(model, "me") == listed(nk.load(tmp_path / "m.nearkin"), "me") == [("b", 0.6)]


def test_a_user_with_only_a_profile_gets_a_list():
    profiles = {"new": {"age": 19}, "also new": {"age": 19}, "teen": {"age": 18}, "elder": {"age": 80}}
    model = nk.DemographicKNN(k=1).fit({"teen": {"game"}, "elder": {"opera"}}, user_info=profiles)
    assert [(one.id, one.source) for one in model.recommend("new")] == [
        ("game", "demographic-knn"),
        ("opera", "popular"),
    ]


def test_a_blend_adds_scores_on_one_scale():
    parts = [nk.ItemKNN().fit(CLICKS), nk.Popular().fit(CLICKS)]
    first, second = (scores(part, "u3") for part in parts)
    expected = {
        item: 2 * first.get(item, 0) / max(first.values()) + second[item] / max(second.values())
        for item in second
    }
    assert scores(nk.Hybrid(parts, [2, 1]).fit(CLICKS), "u3") == pytest.approx(expected)


def test_a_chain_goes_on_to_the_next_model():
    parts = [nk.ItemKNN(k=1).fit(CLICKS), nk.Popular().fit(CLICKS)]
    first, second = (list(scores(part, "u3")) for part in parts)
    assert list(scores(nk.Hybrid(parts, mode="chain").fit(CLICKS), "u3")) == list(
        dict.fromkeys(first + second)
    )


def test_diversity_passes_over_a_near_twin():
    ratings = {
        "me": {"x"},
        **{f"u{at}": {"x", "twin1", "twin2"} for at in range(3)},
        "v": {"x", "odd"},
        "w": {"x", "odd"},
    }
    model = nk.ItemKNN(metric="cosine").fit(ratings)
    assert [one.id for one in model.recommend("me", n=2)] == ["twin2", "twin1"]
    assert [one.id for one in model.recommend("me", n=2, diversity=0.5)] == ["twin2", "odd"]


def test_a_cap_looks_past_the_first_pool():
    ratings = {f"u{at}": set(range(at + 1)) for at in range(300)} | {"me": {"x"}}
    info = {item: {"kind": "rare" if item == 299 else "common"} for item in range(300)}
    assert [one.id for one in nk.Popular().fit(ratings, info).recommend("me", n=3, cap={"kind": 1})] == [
        0,
        299,
    ]


def test_models_by_name():
    blend = by_name(
        "item-knn:k=5,metric=(minkowski:p=3)+content-knn:columns=(genres,year),weight=0.25/popular", shrink=2
    )
    first = blend.models[0]
    assert (blend.mode, first.weights, first.models[1].columns) == ("chain", [1, 0.25], ["genres", "year"])
    assert (first.models[0].k, first.models[0].metric, first.models[0].shrink) == (5, "minkowski:p=3", 2)
    assert len(blend.fit(rows(), ITEM_INFO, USER_INFO).recommend("u0")) == 10
    with pytest.raises(nk.InputError, match="Did you mean 'item-knn'"):
        by_name("item-kn")
    with pytest.raises(nk.InputError, match="no setting 'l3'"):
        by_name("ease:l3=2")


def test_ids_with_no_rating_do_not_make_the_data_sparse():
    unrated = nk.ContentKNN(vectors=nk.Ratings({f"new{at}": {at: 1.0} for at in range(5000)}))
    widened = unrated.fit(T).ratings
    assert listed(nk.ItemKNN().fit(widened), "u1") == listed(nk.ItemKNN().fit(T), "u1")


def test_an_item_that_left_the_table_is_gone_unless_it_is_rated():
    bought, now = {"me": ["x"], "you": ["x", "y"]}, {"x": {"kind": "a"}, "w": {"kind": "a"}}
    before = {**now, "y": {"kind": "b"}, "gone": {"kind": "a"}}
    model = nk.ContentKNN(columns=["kind"]).fit(bought, before).with_info(now)
    assert [one.id for one in model.recommend("me")] == ["w", "y"]


def test_a_blend_does_not_magnify_a_dislike():
    rated = {"me": {"a": 1}, "p": {"a": 5, "b": 5}, "q": {"a": 5, "b": 5, "c": 4}}
    blend = nk.Hybrid([nk.ItemKNN(), nk.Popular()]).fit(rated)
    assert [id for id, _ in listed(blend, "me")] == ["b", "c"]


def test_weights_that_would_be_ignored_are_refused():
    with pytest.raises(nk.InputError, match="not both"):
        nk.Hybrid({nk.ItemKNN(): 1}, weights=[5])
    with pytest.raises(nk.InputError, match="takes no weights"):
        nk.Hybrid([nk.ItemKNN(), nk.UserKNN()], [0, 1], mode="chain")


def test_a_subclass_learns_again_after_a_change():
    class Counting(nk.ItemKNN):
        def learn(self):
            super().learn()
            self.count = self.ratings.n_ratings

    model = Counting().fit(T)
    assert (model.pruned(1).count, model.updated(add=[("u5", "a")]).count) == (11, 12)
