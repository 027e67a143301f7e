import json
import math
import re
from html.parser import HTMLParser

import numpy as np
import pytest

import nearkin as nk
from nearkin.evaluation import Truth, score_lists


def two_tastes():
    """Even users like even items and odd users odd ones; each also dislikes a few of the others."""
    random = np.random.default_rng(0)
    return [
        (user, 2 * int(item) + (user + dislikes) % 2, 1 if dislikes else 5)
        for user in range(80)
        for dislikes, count in ((0, 10), (1, 2))
        for item in random.choice(20, count, replace=False)
    ]


TRAIN, TEST = nk.split(two_tastes())


@pytest.fixture(scope="module")
def comparison():
    return nk.compare({"knn": nk.ItemKNN(), "<i>$x^$ 日本</i>": "baseline"}, TRAIN, TEST)


def test_evaluate_scores_the_lists_that_the_model_gives():
    result, model = nk.evaluate(nk.ItemKNN(), TRAIN, TEST, n=5), nk.ItemKNN().fit(TRAIN)
    recalls = []
    for user in TEST:
        if liked := {item for item, stars in TEST[user].items() if stars == 5}:
            recalls.append(len(liked & {found.id for found in model.recommend(user, n=5)}) / len(liked))
    assert result["recall"] == pytest.approx(np.mean(recalls))
    assert result.intervals["recall"].low < result["recall"] < result.intervals["recall"].high
    assert result["cold_users"] == 0
    assert "rmse" not in result
    assert nk.evaluate(model, TRAIN, TEST, n=5) == result


def test_verdicts(comparison):
    assert next(iter(comparison)) == "knn"
    assert comparison["knn"].verdict == "better"
    assert comparison["knn"].versus_popular.mean == pytest.approx(
        comparison["knn"]["ndcg"] - comparison["popular"]["ndcg"]
    )
    assert comparison["popular"].versus(comparison["knn"], "recall").verdict == "worse"
    assert nk.evaluate("popular", TRAIN, TEST).verdict == "too close to call"
    with pytest.raises(nk.InputError, match="same test data"):
        comparison["knn"].versus(nk.evaluate("popular", TRAIN, TEST, n=3))


def test_the_summary_opens_with_the_winner_and_both_gains():
    lists = nk.ItemKNN().fit(TRAIN).recommend_all(n=3)
    found = nk.compare({"short": lists, "knn": "item-knn"}, TRAIN, TEST, fill=False)
    headline, runner_up, baseline, *rest = found.summary("tastes.csv")
    assert headline == f"Winner: knn, with nDCG@10 {found['knn']['ndcg']:.4f}."
    assert f"runner-up, short: better, {found['knn']['ndcg'] - found['short']['ndcg']:+.4f}" in runner_up
    assert f"baseline, popular: better, {found['knn']['ndcg'] - found['popular']['ndcg']:+.4f}" in baseline
    assert [line.split(":")[0] for line in rest] == ["Split", "Data", "Judged", "Cold users"]
    assert "tastes.csv" in rest[1]


def test_models_that_cannot_be_told_apart_have_no_winner():
    found = nk.compare({"one": "item-knn:k=50", "other": "item-knn:k=60"}, TRAIN, TEST)
    assert found.summary()[0].startswith("No clear winner: one leads")
    assert found.to_arrow()["versus_best"].to_pylist() == ["best", "too close to call", "worse"]


def test_a_model_that_only_equals_the_baseline_does_not_lead():
    found = nk.compare({"knn": "item-knn"}, TRAIN, {"newcomer": {0: 5}})
    assert list(found) == ["popular", "knn"]


def test_predictors_are_compared_by_their_errors():
    found = nk.compare({"biases": "baseline", "near": "rating-knn:metric=cosine"}, TRAIN, TEST, lists=False)
    assert (found.winner, found.lead.verdict) == ("near", "better")
    assert found.lead.mean == pytest.approx(found["near"]["rmse"] - found["biases"]["rmse"])


@pytest.mark.parametrize("fill", [True, False])
def test_lists_made_elsewhere_are_judged_as_a_models_are(fill):
    """They hold seen items, are short, and leave out the cold users."""
    train = {user: range(user % 5, user % 5 + 3) for user in range(20)} | {"loner": [8, 9]}
    test = {user: [user % 5 + 3, 9] for user in range(30)}
    model = nk.ItemKNN(k=2).fit(train)
    theirs = {
        user: [*train[user], *(one.id for one in model.recommend(user, fill=False))] for user in range(20)
    }
    found = nk.compare({"ours": model, "theirs": theirs}, train, test, n=6, fill=fill)
    assert found["theirs"]["cold_users"] == pytest.approx(1 / 3)
    assert all(found["theirs"].lists.of(row) == found["ours"].lists.of(row) for row in range(30))
    assert found["theirs"] == found["ours"]


def test_cold_users_count_and_halves_may_have_other_ids():
    train = {1: [10, 20], 2: [10, 20, 30], 3: [10]}
    result = nk.evaluate(nk.ItemKNN(), train, {"1": ["30", "unseen"], "newcomer": ["10"]}, n=1)
    assert (result["cold_users"], result["recall"], result["precision"]) == (0.5, 0.75, 1)


def test_a_model_does_not_learn_of_items_that_only_the_test_has():
    train, test = nk.split([("p", "a", 1, 1), ("q", "a", 1, 1), ("p", "new", 1, 2)], "time")
    assert nk.evaluate("popular", train, test)["recall"] == 0


def test_errors_of_predictions_cover_every_test_rating():
    test = {**{user: dict(TEST[user]) for user in TEST}, "newcomer": {0: 2, "new item": 4}}
    model = nk.Baseline().fit(TRAIN)
    pairs = [(user, item) for user in test for item in test[user]]
    errors = model.predict_all(pairs)["rating"].to_numpy() - [test[user][item] for user, item in pairs]
    result = nk.evaluate(nk.Baseline(), TRAIN, test, lists=False)
    assert list(result) == ["rmse", "mae", "cold_users"]
    assert result["rmse"] == pytest.approx(math.sqrt(np.mean(errors**2)))
    assert result["mae"] == pytest.approx(np.mean(abs(errors)))
    assert result.intervals["rmse"].low < result["rmse"] < result.intervals["rmse"].high


def test_a_model_that_has_seen_the_test_is_refused():
    with pytest.raises(nk.InputError, match=f"fitted on {TEST.n_ratings} of the test ratings"):
        nk.evaluate(nk.Popular().fit(nk.Ratings(two_tastes())), TRAIN, TEST)


def test_a_model_is_not_left_fitted_to_an_earlier_fold():
    model = nk.Popular()
    for train, test in nk.k_fold(two_tastes(), 2):
        assert nk.evaluate(model, train, test) == nk.evaluate(nk.Popular(), train, test)


def test_another_model_called_popular_does_not_replace_the_baseline():
    assert list(nk.compare({"popular": nk.Popular()}, TRAIN, TEST)) == ["popular"]
    both = nk.compare({"popular": nk.ItemKNN()}, TRAIN, TEST)
    assert (both.baseline, both.verdict("popular")) == ("popular (plain)", "better")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nk.evaluate(nk.ItemKNN, TRAIN, TEST), "Expected a recommender"),
        (lambda: nk.evaluate("popular", TRAIN, TEST, n=0), "n must be"),
        (lambda: nk.evaluate("popular", TRAIN, {}), "no ratings to test"),
        (lambda: nk.evaluate("popular", TRAIN, TEST, lists=False), "must predict ratings"),
        (lambda: nk.evaluate("baseline", TRAIN, TEST, lists=False, seen="allow"), "seen= applies to lists"),
        (lambda: nk.evaluate("baseline", TRAIN, TEST, lists=False, like=4), "like= applies to lists"),
        (lambda: nk.evaluate("popular", TRAIN, TEST, fill="no"), "fill must be"),
        (lambda: nk.compare([nk.Popular()], TRAIN, TEST), "mapping of names"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(nk.InputError, match=message):
        call()


def test_the_table_holds_the_figures(comparison):
    rows = {row["model"]: row for row in comparison.to_arrow().to_pylist()}
    lists = nk.Popular().fit(TRAIN).recommend_all(n=10)
    assert rows["popular"]["ndcg"] == score_lists(lists, Truth(TRAIN, TEST))["ndcg"]
    assert (rows["knn"]["ndcg_low"], rows["knn"]["ndcg_high"]) == comparison["knn"].intervals["ndcg"]
    assert (rows["knn"]["rmse"], rows["popular"]["versus_baseline"]) == (None, "baseline")
    json.dumps(rows, allow_nan=False)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if re.search("href|src", name)]

    def handle_data(self, text):
        self.texts.append(text)


def test_the_report_is_self_contained_and_keeps_titles_as_text(comparison, tmp_path):
    title = '<script>alert("é")</script> & <img src=x>'
    comparison.save_report(tmp_path / "r.html", nk.Features({item: {"title": title} for item in range(40)}))
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert page.tags.count("svg") == 2
    assert not {"script", "img", "i", "link"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    texts = [text.strip() for text in page.texts]
    assert {title, "<i>$x^$ 日本</i>", f"{comparison['knn']['ndcg']:.4f}"} <= set(texts)
    assert texts.index(comparison.summary()[0]) < texts.index("knn")


def test_results_show_in_a_notebook_and_go_to_data_frames(comparison):
    page = Page(comparison._repr_html_())
    assert "i" not in page.tags
    assert {comparison.summary()[0], "<i>$x^$ 日本</i>"} <= set(page.texts)
    assert f"{comparison['knn']['recall']:.4f}" in Page(comparison["knn"]._repr_html_()).texts
    assert (
        list(comparison.to_pandas()["model"]) == comparison.to_polars()["model"].to_list() == list(comparison)
    )
    assert comparison["knn"].to_pandas().set_index("measure")["value"].to_dict() == dict(comparison["knn"])
