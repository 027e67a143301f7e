"""What every recommender must do."""

import pickle
from collections import Counter

import pytest

import nearkin as nk
from nearkin.ranking import lists
from tests.recommenders.shop import ITEM_INFO, MODELS, fitted, rows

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
    everything = model.recommend(user, n=1000)
    assert sorted(ids(everything)) == sorted(unseen)
    assert [one.score for one in everything] == sorted((one.score for one in everything), reverse=True)
    for n in (0, 1, 5, 17):
        assert model.recommend(user, n=n) == everything[:n]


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
    ],
)
def test_a_batch_equals_single_calls(model, options, monkeypatch):
    monkeypatch.setattr(lists, "CELLS_AT_ONCE", 100)
    batch = by_user(model.recommend_all(n=6, **options))
    for user in model.ratings:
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


def test_a_history_stands_in_for_the_fitted_one(model):
    again = model.recommend("u7", history=dict(model.ratings["u7"]))
    assert ids(again) == ids(model.recommend("u7"))
    basket = model.recommend(history=["i1", "i2"], n=5)
    assert len(basket) == 5
    assert not {"i1", "i2"} & set(ids(basket))


def test_an_unknown_user_is_an_error_unless_the_fallback_is_asked_for(model):
    with pytest.raises(nk.UnknownIdError, match=r"'u23x'.*'u23'"):
        model.recommend("u23x")
    with pytest.raises(nk.UnknownIdError, match="u23x"):
        model.recommend_all(users=["u1", "u23x"])
    fallback = model.recommend("nobody", n=3, unknown="popular")
    assert len(fallback) == 3
    assert {one.source for one in fallback} == {"popular"} or model.name in ("hybrid", "Alphabetical")
    assert by_user(model.recommend_all(n=3, users=["nobody", "u0"], unknown="popular"))["nobody"] == fallback


def test_similar_items_are_other_items(model):
    similar = model.similar_items("i3", n=4)
    assert len(similar) == 4
    assert "i3" not in ids(similar)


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
    before, old = model.recommend_all(), rows()
    added = [("u0", "i0", 5.0), ("new user", "i3", 4.0), ("u5", "new item", 5.0)]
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
