import json
import math

import numpy as np
import pytest

import nearkin as nk
from nearkin.cli import main
from nearkin.core import memory
from nearkin.evaluation.tuning import candidates
from nearkin.evaluation.tuning.validation import validation_split
from nearkin.recommenders import by_name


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
    return nk.tune(ratings, n=5, trials=16, seed=1)


def scores(tuning):
    return [trial[:2] for trial in tuning.leaderboard]


def test_each_score_is_what_evaluate_gives_on_the_validation_split(ratings, found):
    halves = validation_split(ratings, "random", 1)
    for model, score in scores(found):
        assert nk.evaluate(model, *halves, n=5)["ndcg"] == score, model


def test_the_winner_is_unfitted_and_leads_every_family_and_the_defaults(found):
    assert not found.best.is_fitted
    assert found.best.settings == by_name(found.leaderboard[0].model).settings
    ranked = [score for _, score in scores(found)]
    assert ranked == sorted(ranked, reverse=True)
    assert ranked[0] > dict(scores(found))["popular"]
    tried = " ".join(model for model, _ in scores(found))
    assert all(part in tried for part in ("user-knn", "ease", "rp3beta", "degree_weighted", "tfidf"))
    assert "second_hop" in tried
    assert "item-knn" in dict(scores(found))


def test_a_seed_repeats_the_search_and_nothing_is_printed(ratings, found, capfd):
    assert scores(nk.tune(ratings, n=5, trials=16, seed=1, threads=1)) == scores(found)
    assert scores(nk.tune(ratings, n=5, trials=16, seed=2)) != scores(found)
    assert capfd.readouterr() == ("", "")


def test_budgets(ratings):
    assert len(nk.tune(ratings, trials=3).leaderboard) == 3
    assert [trial.model for trial in nk.tune(ratings, seconds=0).leaderboard] == ["item-knn"]


def test_tuning_for_rmse_ranks_the_lowest_first(ratings):
    found = nk.tune(ratings, measure="rmse", trials=6)
    errors = [score for _, score in scores(found)]
    assert errors == sorted(errors)
    halves = validation_split(ratings, "random", 0)
    assert nk.evaluate(found.best, *halves, lists=False)["rmse"] == errors[0]


def test_a_model_that_does_not_fit_in_memory_is_passed_over(ratings):
    with memory.capped("1MB"):
        found = nk.tune(ratings, trials=10)
    assert len(found.leaderboard) == 9
    assert not any(model.startswith("ease") or math.isnan(score) for model, score in scores(found))


def test_the_first_guess_is_the_default_model_spelled_out(ratings):
    shape = candidates.Shape(ratings, nk.Popular().fit(ratings).feedback)
    metric = nk.metrics.degree_weighted(**candidates.DENSE_WEIGHTS)
    spelled = nk.ItemKNN(metric=metric, normalize=shape.interests, shrink=candidates.ITEM_SHRINK).fit(ratings)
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
    options = "-n 5 --trials 16 --seed 1 --format json"
    assert main(["tune", str(source), "-o", str(tmp_path / "best"), *options.split()]) == 0
    assert [(row["model"], row["ndcg"]) for row in json.loads(capsys.readouterr().out)] == scores(found)
    assert nk.load(tmp_path / "best").recommend(0) == found.best.fit(ratings).recommend(0)


def test_a_small_budget_reaches_the_second_hop():
    ratings = {user: range(user % 7, 30, 2 + user % 3) for user in range(40)}
    assert any("second_hop" in trial.model for trial in nk.tune(ratings, trials=8).leaderboard)
