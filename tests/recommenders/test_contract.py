"""What every recommender must do."""

import pickle
from collections import Counter

import pytest
from sklearn.base import clone

import nearkin as nk
from nearkin.ranking import lists
from tests.recommenders.shop import ITEM_INFO, MODELS, TIMED_MODELS, USER_INFO, fitted, rows_for

USERS = ["u0", "u7", "u23"]


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return fitted(name)


def ids(recommendations):
    return [one.id for one in recommendations]


def by_user(table):
    found = {}
    for row in table.to_pylist():
        found.setdefault(row["user"], []).append(nk.Recommendation(row["item"], row["score"], row["source"]))
        assert row["rank"] == len(found[row["user"]])
    return found


@pytest.mark.parametrize("user", USERS)
def test_a_list_is_exactly_n_unseen_items_best_first(model, user):
    unseen = set(model.ratings.item_ids) - set(model.ratings[user])
    everything = model.recommend(user, n=1000, seen="exclude")
    assert sorted(ids(everything)) == sorted(unseen)
    assert [one.score for one in everything] == sorted((one.score for one in everything), reverse=True)
    for n in (0, 1, 5, 17):
        assert model.recommend(user, n=n, seen="exclude") == everything[:n]


def test_fill_only_adds_marked_items_after_the_models_own(model):
    own, filled = model.recommend("u0", n=25, fill=False), model.recommend("u0", n=25)
    assert own
    assert filled[: len(own)] == own
    assert {one.source for one in own} == {model.name}
    assert {one.source for one in filled[len(own) :]} <= {"popular"}


def test_filters_apply_before_the_cut(model):
    everything = model.recommend("u7", n=1000)
    assert model.recommend("u7", n=4, exclude=[*ids(everything[:3]), "never heard of"]) == everything[3:7]
    assert model.recommend("u7", n=3, only=ids(everything[1::3])) == everything[1::3][:3]
    comedies = [one for one in everything if "comedy" in ITEM_INFO[one.id]["genres"]]
    assert model.recommend("u7", n=3, where={"genres": "Comedy"}) == comedies[:3]
    late = [
        one
        for one in everything
        if ITEM_INFO[one.id]["year"] > 1995 and ITEM_INFO[one.id]["studio"] in ("s1", "s2")
    ]
    assert model.recommend("u7", where={"year": lambda year: year > 1995, "studio": ["s1", "s2"]}) == late


def test_a_cap_skips_down_the_list(model):
    held, expected = Counter(), []
    for one in model.recommend("u7", n=1000):
        held[studio := ITEM_INFO[one.id]["studio"]] += 1
        expected += [one] * (held[studio] <= 2)
    assert model.recommend("u7", n=8, cap={"studio": 2}) == expected[:8]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fill": False},
        {"exclude": ["i1", "i2"], "where": {"genres": "drama"}},
        {"cap": {"genres": 3}, "diversity": 0.4},
        {"seen": "only", "cap": {"studio": 1}},
    ],
)
def test_a_batch_equals_single_calls(model, options, monkeypatch):
    monkeypatch.setattr(lists, "CELLS_AT_ONCE", 100)
    batch = by_user(model.recommend_all(n=6, **options))
    for user in model.ratings.user_ids[::3]:
        assert batch.get(user, []) == model.recommend(user, n=6, **options)


def test_a_batch_takes_users_and_their_own_exclusions(model):
    top = model.recommend("u7", n=4)
    batch = by_user(model.recommend_all(n=3, users=["u7", "u0"], exclude={"u7": [top[0].id]}))
    assert list(batch) == ["u7", "u0"]
    assert batch == {"u7": top[1:], "u0": model.recommend("u0", n=3)}


@pytest.mark.parametrize("user", USERS)
def test_reasons_add_up_to_the_score(model, user):
    for one in model.recommend(user, n=6, fill=False):
        assert sum(reason.contribution for reason in model.explain(user, one.id)) == pytest.approx(one.score)


def events_of(name, user):
    """As `history` takes them: (item, value) pairs, or rows with a time."""
    return [row[1:] for row in rows_for(name) if row[0] == user]


def close_to(recommendations):
    return [one._replace(score=pytest.approx(one.score, rel=1e-5)) for one in recommendations]


def test_a_history_stands_in_for_the_fitted_one(model, name):
    history = events_of(name, "u7") if name in TIMED_MODELS else dict(model.ratings["u7"])
    assert ids(model.recommend("u7", history=history)) == ids(model.recommend("u7"))
    basket = model.recommend(history=["i1", "i2"], n=5, seen="exclude")
    assert len(basket) == 5
    assert not {"i1", "i2"} & set(ids(basket))


def test_recent_events_follow_the_stored_ones(model, name):
    stored = events_of(name, "u7") if name in TIMED_MODELS else dict(model.ratings["u7"])
    new, old = model.recommend("u7", seen="exclude")[0].id, next(iter(model.ratings["u7"]))
    recent = [(new, 5), (old, 1)]
    listed = model.recommend("u7", recent=recent, seen="exclude")
    assert new not in ids(listed)
    assert listed == close_to(model.recommend("u7", history=stored, recent=recent, seen="exclude"))
    if name not in TIMED_MODELS:
        assert listed == close_to(model.recommend("u7", history=stored | dict(recent)))
    assert model.recommend(recent=["i1", "i2"]) == model.recommend(history=["i1", "i2"])
    reasons = model.explain("u7", listed[0].id, recent=recent, seen="exclude")
    assert sum(reason.contribution for reason in reasons) == pytest.approx(listed[0].score, rel=1e-5)


def test_seen_items_can_be_allowed_or_be_the_only_ones(model):
    own, everything = set(model.ratings["u7"]), model.recommend("u7", n=1000, seen="allow")
    assert sorted(ids(everything)) == sorted(model.ratings.item_ids)
    assert model.recommend("u7", n=1000, seen="only") == close_to(one for one in everything if one.id in own)
    assert model.recommend("u7") == model.recommend("u7", seen=model.default_seen)


def test_every_candidate_is_ranked(model):
    everything = model.recommend("u7", n=1000, seen="allow")
    candidates = ["zz", *reversed(ids(everything[::2])), "aa", everything[0].id]
    assert model.rank("u7", candidates) == [*everything[::2], ("zz", 0, "unknown"), ("aa", 0, "unknown")]
    assert model.rank("u7", []) == []


@pytest.mark.parametrize("seen", ["exclude", "only"])
def test_an_audience_is_those_with_the_highest_scores_for_an_item(model, seen):
    theirs = by_user(model.recommend_all(only=["i3"], seen=seen, fill=False))
    expected = sorted(((found[0].score, user) for user, found in theirs.items()), reverse=True)
    audience = model.audience("i3", n=1000, seen=seen)
    assert [(pytest.approx(one.score), one.id) for one in audience] == expected
    assert model.audience("i3", n=2, seen=seen, exclude=ids(audience[:1])) == audience[1:3]
    assert model.audience("i3", seen=seen, only=ids(audience[::2])) == audience[::2]


def test_each_user_can_have_their_own_candidates(model):
    lists = {user: model.recommend(user, n=1000) for user in USERS}
    only = {"u0": [*ids(lists["u0"][1::3]), "never heard of"], "u7": set(ids(lists["u7"][-5:]))}
    batch = by_user(model.recommend_all(n=4, users=USERS, only=only))
    assert batch == {"u0": close_to(lists["u0"][1::3][:4]), "u7": close_to(lists["u7"][-5:-1])}
    assert model.recommend("u0", n=4, only=only) == batch["u0"]


def test_an_unavailable_item_is_in_no_list(model):
    best, similar = model.recommend("u7", n=5), model.similar_items("i3", n=1000)
    gone = {best[0].id, similar[0].id}
    stock = model.with_info({item: {**row, "available": item not in gone} for item, row in ITEM_INFO.items()})
    assert stock.recommend("u7", n=5) == model.recommend("u7", n=5, exclude=gone)
    assert stock.recommend_all().equals(model.recommend_all(exclude=gone))
    assert stock.similar_items("i3", n=3) == [one for one in similar if one.id not in gone][:3]
    assert not gone & set(stock.all_similar_items(3)["neighbor"].to_pylist())
    assert best[0] in stock.recommend("u7", where={"available": False})
    assert stock.rank("u7", [best[0].id]) == model.rank("u7", [best[0].id])
    assert model.recommend("u7", n=5) == best


def test_an_unknown_user_is_an_error_unless_the_fallback_is_asked_for(model):
    with pytest.raises(nk.UnknownIdError, match=r"'u23x'.*'u23'"):
        model.recommend("u23x")
    with pytest.raises(nk.UnknownIdError, match="u23x"):
        model.recommend_all(users=["u1", "u23x"])
    fallback = model.recommend("nobody", n=3, unknown="popular")
    assert len(fallback) == 3
    assert {one.source for one in fallback} == {"popular"} or model.name in (
        "hybrid",
        "trending",
        "Alphabetical",
        "MeanRating",
    )
    assert model.recommend("nobody", n=3, unknown="popular", fill=False) == fallback
    assert by_user(model.recommend_all(n=3, users=["nobody", "u0"], unknown="popular"))["nobody"] == fallback


def test_similar_items_are_other_items(model):
    similar = model.similar_items("i3", n=4)
    assert len(similar) == 4
    assert "i3" not in ids(similar)
    everything = model.similar_items("i3", n=1000)
    assert model.similar_items("i3", n=2, exclude=ids(similar[:1]), only=ids(everything[:3])) == similar[1:3]
    late = [one for one in everything if ITEM_INFO[one.id]["year"] >= 2000]
    assert model.similar_items("i3", n=2, where={"year": ">=2000"}) == late[:2]
    assert model.similar_items("i3", metric="dice") == nk.top_matches(model.ratings.T, "i3", metric="dice")


def test_a_clone_is_unfitted_and_fits_to_the_same_model(model, name):
    twin = clone(model)
    assert not twin.is_fitted
    assert twin.fit(rows_for(name), ITEM_INFO, USER_INFO).recommend("u0") == model.recommend("u0")


def test_a_saved_model_gives_the_same_bits(model, tmp_path):
    model.save(tmp_path / "m.nearkin")
    loaded = nk.load(tmp_path / "m.nearkin")
    assert type(loaded) is type(model)
    assert loaded.recommend_all(n=12).equals(model.recommend_all(n=12))
    assert loaded.similar_items("i3") == model.similar_items("i3")
    assert loaded.item_info.titles(["i3"]) == ["Film 3"]


def test_a_model_can_be_sent_to_another_process(model):
    assert pickle.loads(pickle.dumps(model)).recommend("u0") == model.recommend("u0")


def test_an_update_equals_a_refit_and_leaves_the_old_model(model, name):
    before, old = model.recommend_all(), rows_for(name)
    added = [("u0", "i0", 5.0), ("new user", "i3", 4.0), ("u5", "new item", 5.0)]
    added = [(*row, 1.8e9) for row in added] if name in TIMED_MODELS else added
    gone = [row[:2] for row in old if row[1] == "i9"]
    kept = [row for row in old if row[1] != "i9" and row[:2] != ("u0", "i0")]
    assert (
        model.updated(add=added, remove=gone)
        .recommend_all()
        .equals(fitted(name, kept + added).recommend_all())
    )
    assert model.recommend_all().equals(before)


def test_a_forgotten_user_leaves_no_trace(model, tmp_path):
    forgetful = model.updated(add=[("secret user", "secret item", 5.0), ("secret user", "i1", 5.0)])
    forgetful.without_user("secret user").save(tmp_path / "m.nearkin")
    assert b"secret" not in (tmp_path / "m.nearkin").read_bytes()
    assert nk.load(tmp_path / "m.nearkin").recommend_all().equals(model.recommend_all())
    model.without_user("u23").save(tmp_path / "m.nearkin")
    assert b"u23" not in (tmp_path / "m.nearkin").read_bytes()


def test_misuse_is_named(model, name):
    with pytest.raises(nk.InputError, match="not fitted"):
        MODELS[name]().recommend("u0")
    with pytest.raises(TypeError, match="exlude"):
        model.recommend("u0", exlude=["i1"])
    with pytest.raises(nk.InputError, match="n must be"):
        model.recommend("u0", n=-1)
    with pytest.raises(nk.InputError, match="no column 'genre'"):
        model.recommend("u0", where={"genre": "drama"})
