"""The forms in which callers hold their lists and conditions."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.recommenders import by_name
from tests.recommenders import shop

BOUGHT = {"u1": {1, 2}, "u2": {1, 2, 3}, "u3": {1, 2, 3}, "u4": {1, 4}, "u5": {5}}
INFO = {
    3: {"author": "Le Guin, Ursula", "price": 3.0, "new": True, "added": "2023-05-01", "ages": "<18"},
    4: {"author": "Lem, Stanislaw", "price": 4.5, "new": False, "added": "2024-02-01", "ages": "18+"},
}


@pytest.fixture(scope="module")
def model():
    return nk.ItemKNN(metric="cosine").fit(BOUGHT, INFO)


def listed(model, **options):
    return [one.id for one in model.recommend("u1", fill=False, **options)]


def test_items_in_any_collection(model):
    column = pd.DataFrame({"item": [9, 3]})[1:]
    for items in (column, column["item"], nk.Features({3: {}}), model.recommend("u1", 1)):
        assert (listed(model, exclude=items), listed(model, only=items)) == ([4], [3])


def test_a_series_as_a_history(model):
    rated = pd.Series([1, np.nan, 1], pd.Index([2, 3, 4], name="item"), name="u9")
    column = pd.Series([2, 4], [17, 30], name="movieId")
    assert (
        model.recommend(history=rated) == model.recommend(history=column) == model.recommend(history=[2, 4])
    )


@pytest.mark.parametrize(
    "where",
    [
        {"author": "Le Guin, Ursula"},
        {"price": "3.00"},
        {"new": 1},
        {"new": "true"},
        {"price": "<4.5"},
        {"price": "<= 3"},
        {"price": "2.5..3"},
        {"price": {">": 1, "<": 4}},
        {"price": [">10", "<4"]},
        {"added": "<2024-01-01"},
        {"added": {"<=": date(2023, 5, 1)}},
        {"ages": "<18"},
    ],
)
def test_a_condition_finds_its_cell(model, where):
    assert listed(model, where=where) == [3]


def test_a_value_that_no_item_has_is_named(model):
    with pytest.warns(nk.NearkinWarning, match="No item has 'ursla'.*'ursula'"):
        assert listed(model, where={"author": "Ursla"}) == []


@pytest.mark.parametrize(
    "options",
    [
        {"exclude": {3: 5}},
        {"exclude": pd.DataFrame({"user": ["u1"], "item": [3]})},
        {"history": [[1]]},
        {"where": "author"},
        {"where": {3: 1}},
        {"where": {"price": {"under": 5}}},
        {"where": {"price": "<cheap"}},
        {"where": {"price": "<2024-01-01"}},
        {"where": {"added": "<2024"}},
        {"where": {"author": {"<": 5}}},
        {"history": {1: -1}},
        {"recent": {1: 0}},
        {"history": {1: "five"}},
        {"history": [(1, 1, "2024-01-01")]},
        {"history": nk.Ratings(BOUGHT)},
        {"profile": {"age": 31}},
        {"seen": "include"},
        {"only": np.ones(5, bool)},
        {"exclude": [3, [4]]},
    ],
)
def test_what_cannot_be_applied_is_refused(model, options):
    with pytest.raises(nk.InputError):
        listed(model, **options)


def test_the_weights_of_a_hybrid():
    models = [nk.ItemKNN(), nk.Popular()]
    assert nk.Hybrid(models, np.array([1, 2])).weights == [1, 2]
    for weights in (3, [0, 0]):
        with pytest.raises(nk.InputError, match="weight"):
            nk.Hybrid(models, weights)


def test_ratings_as_the_pairs_to_predict():
    critics = nk.datasets.critics()
    model = nk.Baseline().fit(critics)
    assert model.predict_all(critics) == model.predict_all(critics.to_arrow())


@pytest.mark.parametrize("predictor", [nk.RatingKNN(k=3), nk.SlopeOne(), nk.Baseline()])
def test_a_predictor_gives_no_reasons_where_it_gave_no_score(predictor):
    ratings = [
        *shop.rows(1, 14, 12, 40),
        *((f"other{at}", "i0", 3) for at in range(30)),
        ("other1", "rare", 5),
    ]
    for model in (predictor.fit(ratings), nk.Hybrid([predictor, nk.Popular()]).fit(ratings)):
        for one in model.recommend("u1", 20):
            assert sum(reason.contribution for reason in model.explain("u1", one.id)) == pytest.approx(
                one.score
            )


def test_each_part_of_a_saved_hybrid_gets_its_own_metric_back(tmp_path):
    first, second = (lambda a, b: len(a)), (lambda a, b: 1 / len(b))
    model = nk.Hybrid([nk.UserKNN(metric=metric) for metric in (first, second, first)]).fit(BOUGHT)
    model.save(path := tmp_path / "model")
    with pytest.raises(nk.InputError, match="metric2="):
        nk.load(path, metric=first)
    loaded = nk.load(path, metric=first, metric2=second)
    assert [part.metric for part in loaded.models] == [first, second, first]
    assert loaded.recommend("u1") == model.recommend("u1")


def test_a_user_is_the_same_under_any_type_of_number():
    model = nk.ItemKNN(metric="cosine").fit({12347: {1, 2}, 2: {1, 2, 3}, 3: {1, 4}})
    for key in (12347.0, "12347", np.int32(12347)):
        assert [one.id for one in model.recommend(12347, exclude={key: [3]})] == [4]
        assert model.recommend_all(only={key: [4]})["item"].to_pylist() == [4]


def test_only_takes_a_mapping_whose_keys_are_items(model):
    assert listed(model, only={4: 12}) == listed(model, only={4: {"price": 1}}) == [4]
    assert listed(model, only={}) == listed(model, only={99: 12}) == []


def test_lists_by_user_that_name_nobody_are_not_passed_over(model):
    with pytest.raises(nk.InputError, match="no user is named"):
        model.recommend(history=[1], exclude={"u1": [3]})
    with pytest.warns(nk.NearkinWarning, match="none of its keys"):
        model.recommend_all(exclude={"item": [3]})


def test_values_that_clicks_cannot_tell_apart_are_reported(model):
    with pytest.warns(nk.NearkinWarning, match="counts as one"):
        assert model.recommend(history={1: 5, 2: 1}) == model.recommend(history=[1, 2])


def test_recent_quantities_add_up():
    orders = [("ann", "tea", 2), ("ann", "tea", 1), ("ann", "jam", 1), ("bob", "tea", 1), ("bob", "pie", 1)]
    model = nk.ItemKNN().fit(orders, feedback="counts")
    assert model.recommend("ann", recent={"tea": 4}) == model.recommend(history={"tea": 7, "jam": 1})
    assert model.recommend("ann", recent={"tea": -3}) == model.recommend(history={"jam": 1})


def test_a_list_is_in_order_and_a_mapping_is_not():
    model = nk.ItemKNN(recency=2, trend=0).fit(shop.timed_rows())
    forward, backward = (model.recommend(history=items) for items in (["i1", "i2"], ["i2", "i1"]))
    assert forward != backward
    assert model.recommend(history=[("i2", 5, "2024-01-02"), ("i1", 5, "2024-01-01")]) == forward
    assert model.recommend(history=nk.Ratings([("me", "i2", 5, 1), ("me", "i1", 5, 2)])) == backward
    assert model.recommend(history={"i1": 5, "i2": 5}) == model.recommend(history={"i2", "i1"}) != forward


@pytest.mark.parametrize("name", ["demographic-knn", "dense blend"])
@pytest.mark.parametrize("profile", [{"age": 31, "city": "c1"}, {"age": 30.5}, {"city": "C2"}])
def test_a_profile_gives_the_list_of_a_user_who_has_it(name, profile):
    model = shop.fitted(name)
    with_her = model.with_info(user_info={**shop.USER_INFO, "zoe": profile})
    assert model.recommend(profile=profile) == with_her.recommend("zoe")
    assert model.recommend(profile={key: str(value) for key, value in profile.items()}) == with_her.recommend(
        "zoe"
    )


@pytest.mark.parametrize("profile", [{"agee": 31}, {"age": "old"}, {}, [31]])
def test_a_profile_that_cannot_be_compared_is_refused(profile):
    with pytest.raises(nk.InputError):
        shop.fitted("demographic-knn").recommend(profile=profile)


def test_score_in_a_subclass_of_a_built_in_is_used():
    class Boosted(nk.ItemKNN):
        def score(self, user, history):
            return {
                item: score * (10 if item == 4 else 1) for item, score in super().score(user, history).items()
            }

    model = Boosted(metric="cosine").fit(BOUGHT)
    assert [one[:2] for one in model.recommend("u1", fill=False)] == [(4, 5), (3, pytest.approx(1.523603))]
    assert model.explain("u1", 4) == [(None, 5, "Boosted")]
    assert model.recommend(history=[1])[0].id == model.recommend_all(1)["item"][0].as_py() == 4


def test_marks_inside_parentheses_belong_to_the_value():
    chain = by_name("content-knn:columns=(author/editor,a+b)/popular+item-knn")
    assert chain.models[0].columns == ["author/editor", "a+b"]
    assert [model.name for model in chain.models[1].models] == ["popular", "item-knn"]


@pytest.mark.parametrize("text", ["popular", "popular+ease", "item-knn:metric=dice"])
def test_a_setting_that_no_model_would_take_is_refused(text):
    with pytest.raises(nk.InputError, match="metric"):
        by_name(text, metric="pearson")


def test_lists_and_models_show_their_titles_as_text():
    model = nk.ItemKNN(metric="cosine").fit(BOUGHT, {1: {"title": "Tea"}, 3: {"title": "<b>Jam</b>"}})
    found = model.recommend("u1", 2)
    assert isinstance(found, list)
    assert found.titles == found.to_polars()["title"].to_list() == ["<b>Jam</b>", None]
    assert list(found.to_pandas()) == ["id", "title", "score", "source"]
    assert "&lt;b&gt;Jam" in found._repr_html_()
    assert model.similar_items(2).titles[:2] == ["Tea", "<b>Jam</b>"]
    assert "Tea" in model.explain("u1", 3).titles
    assert model.recommend_all(1, users=["u1"], titles=True)["title"].to_pylist() == ["<b>Jam</b>"]
    assert "5 users and 5 items" in model._repr_html_()
    assert "&lt;b&gt;" in nk.ContentKNN(columns=["<b>"])._repr_html_()


def test_settings_change_as_in_scikit_learn():
    model = nk.ItemKNN(k=3).fit(BOUGHT).set_params(k=5)
    assert (model.get_params()["k"], model.is_fitted) == (5, False)
    with pytest.raises(nk.InputError, match="no setting 'kk'"):
        model.set_params(kk=5)


@pytest.mark.parametrize(
    "settings", [{"columns": ["price"], "vectors": {1: [1], 2: [2]}}, {"columns": ["available"]}]
)
def test_columns_that_content_would_not_read_are_refused(settings):
    with pytest.raises(nk.InputError, match="leave out"):
        nk.ContentKNN(**settings).fit(BOUGHT, {1: {"price": 1, "available": True}})


class Unchanged(nk.ItemKNN):
    pass


def test_a_subclass_of_a_built_in_can_be_sent_to_another_process():
    model = Unchanged().fit(shop.timed_rows(), shop.ITEM_INFO)
    found = model.recommend("u1", diversity=0.3, where={"year": ">1985"})
    assert pickle.loads(pickle.dumps(model)).recommend("u1", diversity=0.3, where={"year": ">1985"}) == found


@pytest.mark.parametrize("name", ["item-knn", "user-knn", "next-item", "buy-again"])
@pytest.mark.parametrize(
    ("options", "values"), [({"feedback": "counts"}, [1, 2, 6, -1, -2]), ({"duplicates": "mean"}, [1, 4, 5])]
)
def test_given_events_merge_as_fitted_ones_do(name, options, values):
    random = np.random.default_rng(0)
    users, items, amounts = (
        random.integers(0, 12, 200),
        random.integers(0, 15, 200),
        random.choice(values, 200),
    )
    rows = list(zip(users.tolist(), items.tolist(), amounts.tolist(), range(10**9, 10**9 + 200), strict=True))
    model = by_name(name).fit(nk.Ratings(rows, **options))
    for user in range(12):
        events = [row[1:] for row in rows if row[0] == user]
        assert model.recommend(user, history=events) == model.recommend(user)


def test_recent_events_merge_as_fitted_ones_do():
    class Echo(nk.Recommender):
        def score(self, user, history):
            return history

    def history_after(recent, **options):
        model = Echo().fit(nk.Ratings([("ann", "tea", 1), ("ann", "tea", 2), ("bob", "jam", 5)], **options))
        return {one.id: one.score for one in model.recommend("ann", recent=recent, seen="only")}

    assert history_after([("tea", -1), ("jam", -1)], feedback="counts") == {"tea": 2}
    assert history_after([("tea", 3)], duplicates="mean") == {"tea": 2}


def test_a_limit_on_similar_items_does_not_bring_quantities_in():
    rows = [(user, item, 1) for user in range(9) for item in ("cup", "saucer")]
    model = nk.ItemKNN().fit([*rows, (9, "cup", 500), (9, "gnome", 500)], feedback="counts")
    assert model.similar_items("cup", min_overlap=1)[0].id == "saucer"
    assert model.similar_items("cup", metric="cosine")[0].id == "gnome"


def test_threads_can_be_set_on_loading(tmp_path):
    nk.Hybrid([nk.ItemKNN(threads=2), nk.Popular()]).fit(BOUGHT).save(tmp_path / "m.nearkin")
    assert "threads=1" in repr(nk.load(tmp_path / "m.nearkin", threads=1))
