import json

import numpy as np
import pytest

import nearkin as nk
from nearkin.cli import main
from nearkin.evaluation import Truth
from nearkin.evaluation.tuning import families
from nearkin.evaluation.tuning.validation import validation_split
from nearkin.recommenders import by_name
from tests.evaluation.logs import clicks, order_lines


@pytest.fixture(scope="module")
def ratings():
    """Three groups of users, each of which likes its own items and dislikes a few others."""
    random = np.random.default_rng(0)
    rows = []
    for user in range(90):
        rows += [(user, 3 * item + user % 3, random.integers(4, 6)) for item in random.choice(15, 8, False)]
        rows += [
            (user, 3 * item + (user + 1) % 3, random.integers(1, 3)) for item in random.choice(15, 2, False)
        ]
    return nk.Ratings(rows)


@pytest.fixture(scope="module")
def found(ratings):
    return nk.tune(ratings, n=5, trials=24, seed=1)


def scores(tuning):
    return [trial[:2] for trial in tuning.leaderboard]


def test_each_score_is_what_evaluate_gives_on_the_validation_split(ratings, found):
    halves = validation_split(ratings, None, 1)[:2]
    for model, score in scores(found):
        assert nk.evaluate(model, *halves, n=5)["ndcg"] == score, model


def test_the_winner_is_unfitted_and_leads_every_family_and_the_defaults(found):
    assert not found.best.is_fitted
    assert found.best.settings == by_name(found.leaderboard[0].model).settings
    ranked = [score for _, score in scores(found)]
    assert ranked == sorted(ranked, reverse=True)
    assert ranked[0] > dict(scores(found))["popular"]
    tried = " ".join(model for model, _ in scores(found))
    parts = "user-knn: ease: graph-filter: rp3beta degree_weighted tfidf second_hop"
    assert all(part in tried for part in parts.split())
    assert "item-knn" in dict(scores(found))


def test_a_seed_repeats_the_search_and_nothing_is_printed(ratings, found, capfd):
    assert scores(nk.tune(ratings, n=5, trials=24, seed=1, threads=1)) == scores(found)
    assert scores(nk.tune(ratings, n=5, trials=24, seed=2)) != scores(found)
    assert capfd.readouterr() == ("", "")


def test_budgets(ratings):
    assert len(nk.tune(ratings, trials=3).leaderboard) == 3
    assert [trial.model for trial in nk.tune(ratings, seconds=0).leaderboard] == ["item-knn"]


def test_tuning_for_rmse_ranks_the_lowest_first(ratings):
    found = nk.tune(ratings, measure="rmse", trials=6)
    errors = [score for _, score in scores(found)]
    assert errors == sorted(errors)
    halves = validation_split(ratings, None, 0)[:2]
    assert nk.evaluate(found.best, *halves, lists=False)["rmse"] == errors[0]


def test_a_model_that_does_not_fit_in_memory_is_passed_over():
    wide = {user: range(user, 3000, 40) for user in range(80)}
    found = nk.tune(wide, models=["ease", "popular"], memory="10MB")
    assert [trial.model for trial in found.leaderboard] == ["popular"]


def test_the_first_guess_is_the_default_model_spelled_out(ratings):
    normalize = families.without_dislikes(Truth(ratings, {"new": [0]}))
    metric = nk.metrics.degree_weighted(**families.DENSE_WEIGHTS)
    spelled = nk.ItemKNN(metric=metric, normalize=normalize, shrink=families.ITEM_SHRINK).fit(ratings)
    assert spelled.recommend_all() == nk.ItemKNN().fit(ratings).recommend_all()


@pytest.mark.parametrize("keep", ["history", "target"])
def test_a_pruned_model_equals_a_fit(ratings, keep):
    wide = nk.ItemKNN(k=20, keep=keep).fit(ratings)
    assert wide.pruned(3).recommend_all() == nk.ItemKNN(k=3, keep=keep).fit(ratings).recommend_all()
    assert wide.pruned(3).recommend_all() != wide.recommend_all()
    with pytest.raises(nk.InputError, match="kept 20"):
        wide.pruned(21)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "fun"}, "measure must"),
        ({"trials": 0}, "trials must"),
        ({"measure": "rmse"}, "only clicks"),
        ({"models": "ease"}, "takes a list"),
        ({"models": []}, "needs a model"),
        ({"models": ["ease", "hybrid"]}, "two or more"),
        ({"patience": 0}, "patience must"),
    ],
)
def test_bad_calls(options, message):
    with pytest.raises(nk.InputError, match=message):
        nk.tune({"a": {"x", "y"}, "b": {"x", "y"}}, **options)


def test_the_kind_of_feedback_decides_what_is_a_hit(ratings):
    halves = nk.split(ratings)
    assert nk.evaluate("popular", *halves).truth.like == 4
    assert nk.evaluate("popular", *halves, feedback="counts").truth.like is None


def test_the_command_saves_the_winner_refitted(ratings, found, tmp_path, capsys):
    lines = "".join(f"{user},{item},{stars}\n" for user in ratings for item, stars in ratings[user].items())
    (source := tmp_path / "ratings.csv").write_text("user,item,rating\n" + lines)
    options = "-n 5 --trials 24 --seed 1 --format json"
    assert main(["tune", str(source), "-o", str(tmp_path / "best"), *options.split()]) == 0
    assert [(row["model"], row["ndcg"]) for row in json.loads(capsys.readouterr().out)] == scores(found)
    assert nk.load(tmp_path / "best").recommend(0) == found.best.fit(ratings).recommend(0)


def test_a_small_budget_reaches_the_second_hop():
    ratings = {user: range(user % 7, 30, 2 + user % 3) for user in range(40)}
    assert any(
        "second_hop" in trial.model for trial in nk.tune(ratings, models=["item-knn"], trials=8).leaderboard
    )


def test_a_setting_that_the_caller_changed_stays_and_the_rest_are_searched(ratings):
    found = nk.tune(ratings, models=[nk.ItemKNN(k=7), "user-knn:shrink=2"], trials=12)
    models = [by_name(trial.model) for trial in found.leaderboard]
    assert {(model.name, model.k if model.name == "item-knn" else model.shrink) for model in models} == {
        ("item-knn", 7),
        ("user-knn", 2),
    }
    assert len({model.metric for model in models}) > 3


def test_a_model_of_ones_own_can_win(ratings):
    class Oracle(nk.Recommender):
        def score(self, user, history):
            return {item: 1.0 for item in ratings[user] if ratings[user][item] > 3}

    assert isinstance(nk.tune(ratings, models=[Oracle(), "popular"]).best, Oracle)


def test_a_blend_wins_only_where_it_gains():
    tastes = {user: range(user % 2, 40, 2) for user in range(80)}

    class Half(nk.Recommender):
        """Knows the user's taste among half of the items."""

        first = 0

        def score(self, user, history):
            return {item: 1.0 for item in tastes[user] if 0 <= item - self.first < 20}

    class OtherHalf(Half):
        first = 20

    assert isinstance(nk.tune(tastes, n=5, models=[Half(), OtherHalf(), "hybrid"]).best, nk.Hybrid)
    solved = nk.tune(tastes, n=5, models=["ease", "user-knn", "hybrid"], patience=1)
    assert not any("+" in trial.model for trial in solved.leaderboard)


def test_the_search_stops_when_nothing_improves():
    solved = {user: range(user % 2, 20, 2) for user in range(30)}
    found = nk.tune(solved, models=["ease"], trials=500, patience=4)
    assert len(found.leaderboard) == 6
    assert "nothing more improved" in found.summary[-1]
    assert len(nk.tune(solved, models=["ease"], trials=12, patience=None).leaderboard) == 12


def test_visits_are_tuned_for_the_next_item():
    found = nk.tune(clicks(), n=2, trials=14)
    assert "next-item" in found.leaderboard[0].model
    halves = validation_split(nk.Ratings(clicks()), None, 0)[:2]
    assert nk.evaluate(found.best, *halves, n=2, goal="next-item")["ndcg"] == found.leaderboard[0].score


def test_python_and_the_command_cut_orders_in_time_and_can_tune_for_repeats(tmp_path, capsys):
    order_lines().to_csv(source := tmp_path / "orders.csv", index=False)
    found = nk.tune(order_lines(), seen="allow", models=["buy-again", "user-knn"], trials=14)
    assert any("cut in time" in sentence for sentence in found.summary)
    assert all(part in str(scores(found)) for part in ("buy-again:", "recency=", "trend="))
    options = "--seen allow --model buy-again --model user-knn --trials 14 --format json"
    assert main(["tune", str(source), "-o", str(tmp_path / "best"), *options.split()]) == 0
    assert [(row["model"], row["ndcg"]) for row in json.loads(capsys.readouterr().out)] == scores(found)


def test_a_table_of_items_lets_new_items_be_found(ratings):
    item_info = {item: {"genre": f"g{item % 3}"} for item in range(45)}
    found = nk.tune(ratings, split="items", item_info=item_info, trials=8)
    assert "content-knn" in found.leaderboard[0].model
    assert found.leaderboard[0].score > dict(scores(found))["item-knn"] == 0


def test_the_leaderboard_shows_in_a_notebook_and_goes_to_data_frames(found):
    assert "Winner: " in found._repr_html_()
    assert (
        list(found.to_pandas()["ndcg"])
        == found.to_polars()["ndcg"].to_list()
        == [one[1] for one in scores(found)]
    )
