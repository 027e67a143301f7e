import math
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import pytrec_eval

import nearkin as nk
from nearkin.core.ids import Ids
from nearkin.evaluation import Lists, Truth, score_lists
from nearkin.evaluation.intervals import UserTotals, interval_of, paired
from nearkin.evaluation.lists import lists_of
from nearkin.evaluation.variety import variety

ELSEWHERE = {"other": ["z"]}


def scored(lists, test, n):
    return score_lists(lists, Truth(ELSEWHERE, test), n)


def test_precision_divides_by_n_and_recall_by_the_relevant():
    scores = scored({"p": list("abcde")}, {"p": ["a"]}, 5)
    assert (scores["precision"], scores["recall"]) == (0.2, 1)
    assert scored({"p": ["a"]}, {"p": ["a"]}, 5)["precision"] == 0.2


@pytest.mark.parametrize("lists", [{"p": ["a"], "q": []}, {"p": ["a"]}, {"p": ["a"], "stranger": ["b"]}])
def test_an_empty_list_counts(lists):
    assert scored(lists, {"p": ["a"], "q": ["b"]}, 5)["recall"] == 0.5


def test_no_lists_at_all_score_zero():
    assert set(scored({}, {"p": ["a"]}, 10**12).values()) == {0}


def test_ndcg_is_ideal_at_the_cut_and_prefers_early_hits():
    assert scored({"p": list("abc")}, {"p": list("abc")}, 2)["ndcg"] == 1
    assert scored({"p": list("ab")}, {"p": ["b"]}, 2)["ndcg"] == pytest.approx(1 / math.log2(3))


def test_a_repeated_item_hits_once():
    assert scored({"p": list("aaa")}, {"p": list("ab")}, 3) == scored({"p": ["a"]}, {"p": list("ab")}, 3)


def test_an_item_outside_the_test_is_no_hit():
    assert scored({"p": ["unheard of", "z"]}, {"p": ["a"]}, 3)["recall"] == 0


def test_a_disliked_item_is_no_hit_on_the_scale_of_the_training_half():
    train, test = {"other": {"y": 1, "z": 10, "x": 8}}, {"p": {"a": 4, "b": 9}, "q": {"a": 5}}
    truth = Truth(train, test)
    assert truth.user_ids == ["p"]
    assert score_lists({"p": ["a", "b"]}, truth, 2)["mrr"] == 0.5
    assert score_lists({"p": ["a", "b"]}, Truth(train, test, like=4), 2)["mrr"] == 0.5  # p 1, q 0
    assert Truth(train, test, like=4).user_ids == ["p", "q"]
    with pytest.raises(nk.InputError, match="high enough"):
        score_lists({}, Truth(train, {"q": {"a": 2}}))


def test_a_pair_in_both_halves_is_left_out():
    with pytest.warns(nk.NearkinWarning, match="Left out 1 of 2"):
        truth = Truth({7: [1, 2]}, {"7": ["2", "x"]})
    assert score_lists({7: ["x"]}, truth)["recall"] == 1
    with pytest.raises(nk.InputError, match="Every test rating"):
        Truth(ELSEWHERE, ELSEWHERE)


def test_the_training_half_loses_the_ids_that_only_the_test_uses():
    rows = [("o", "a", 4, 2), ("p", "b", 1, 1), ("q", "c", 5, 1), ("p", "c", 2, 1)]
    assert Truth(*nk.split(rows, "time")).train == nk.Ratings(rows[1:])


def random_case(seed):
    random = np.random.default_rng(seed)

    def some(least):
        return [f"i{item}" for item in random.choice(30, random.integers(least, 15), replace=False)]

    return {f"u{user}": some(1) for user in range(60)}, {f"u{user}": some(1) for user in range(60)}


@pytest.mark.parametrize("n", [1, 5, 20])
def test_agrees_with_trec_eval(n):
    lists, test = random_case(n)
    names = {
        "precision": "P",
        "recall": "recall",
        "ndcg": "ndcg_cut",
        "map": "map_cut",
        "hit_rate": "success",
    }
    judge = pytrec_eval.RelevanceEvaluator(
        {user: dict.fromkeys(items, 1) for user, items in test.items()},
        {"recip_rank", *(f"{name}.{n}" for name in names.values())},
    )
    theirs = judge.evaluate(
        {user: {item: 1 / rank for rank, item in enumerate(items[:n], 1)} for user, items in lists.items()}
    )
    truth = Truth(ELSEWHERE, test)
    ours = score_lists(lists, truth, n)
    for measure, name in {"mrr": "recip_rank", **{key: f"{name}_{n}" for key, name in names.items()}}.items():
        expected = [theirs[user][name] for user in truth.user_ids]
        assert ours.per_user[measure] == pytest.approx(expected, abs=1e-12)
        assert ours[measure] == pytest.approx(np.mean(expected), abs=1e-12)


def test_every_form_of_lists_scores_alike():
    lists, test = random_case(0)
    truth = Truth(ELSEWHERE, test)
    entries = [
        {"user": user, "rank": rank, "item": item}
        for user, items in lists.items()
        for rank, item in enumerate(items, 1)
    ]
    table = pa.Table.from_pylist(entries[::-1])
    frame = table.to_pandas().rename(columns={"user": "user_id", "item": "item_id"})
    pairs = {user: [(item, 1 / rank) for rank, item in enumerate(items, 1)] for user, items in lists.items()}
    for form in (
        table,
        frame,
        frame.assign(score=-frame["rank"]).drop(columns="rank"),
        frame[::-1].drop(columns="rank"),
        pd.Series(lists),
        pairs,
        {user: [nk.Recommendation(*pair, "mine") for pair in some] for user, some in pairs.items()},
        {user: dict(some[::-1]) for user, some in pairs.items()},
        {user: np.array(items) for user, items in lists.items()},
        lists_of(table, truth, 99),
    ):
        assert score_lists(form, truth, 5) == score_lists(lists, truth, 5)


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        (pa.table({"user": ["p"], "thing": ["a"]}), "holds the items"),
        ({"p": [17, 3]}, "No item of the lists is in the data"),
        ({0: ["a"]}, "No user of the lists is in the data"),
        ({"p": "abc"}, "needs a list of items"),
        ({"p": {"a", "z"}}, "best first"),
        ([["a"]], "a mapping from user to items"),
        (pa.table({"user": ["p", "p"], "item": ["a", "z"], "score": [1, None]}), "a number in every row"),
        (Lists(np.ones((1, 1), int), nk.Ratings(ELSEWHERE).item_ids), "places in item_ids"),
        (pa.table({"user": ["p"], "rank": [0], "item": ["a"]}), "start at 1"),
        (pa.table({"user": ["p"], "rank": [1.5], "item": ["a"]}), "whole numbers"),
        (pa.table({"user": ["p", "p"], "rank": [1, 1], "item": ["a", "b"]}), "same rank"),
        (pa.table({"user": ["p", None], "rank": [1, 1], "item": ["a", "b"]}), "no user"),
        (Lists(np.zeros((2, 1), int), nk.Ratings(ELSEWHERE).item_ids), "one for each judged user"),
    ],
)
def test_bad_lists(lists, message):
    with pytest.raises(nk.InputError, match=message):
        scored(lists, {"p": ["a"]}, 5)


def test_variety_matches_plain_formulas():
    lists, train = random_case(1)
    lists["u0"] += ["never trained on"]
    truth = Truth(train, {user: ["new"] for user in lists})
    listed = [item for items in lists.values() for item in items]
    fans = {item: {user for user in train if item in train[user]} for item in listed}

    def distance(a, b):
        return 1 - len(fans[a] & fans[b]) / math.sqrt(len(fans[a]) * len(fans[b]) or 1)

    pairs = [[distance(*pair) for pair in combinations(items, 2)] for items in lists.values()]
    assert variety(lists_of(lists, truth, 20), truth) == pytest.approx(
        {
            "coverage": 1,
            "novelty": np.mean([-math.log2(max(len(fans[item]), 1) / 60) for item in listed]),
            "diversity": np.mean([np.mean(distances) for distances in pairs if distances]),
        }
    )
    assert variety(lists_of(lists, truth, 1), truth)["coverage"] == len({a for a, *_ in lists.values()}) / 30


def totals(values, counts=None):
    return UserTotals(Ids.counting(len(values)), values, np.ones(len(values)) if counts is None else counts)


@pytest.mark.parametrize("count", [900, 40_000])
def test_the_interval_is_that_of_the_normal_approximation(count):
    values = np.sort(np.random.default_rng(0).random(count))
    low, high = interval_of(totals(values).resampled(0))
    assert low < values.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * values.std() / count**0.5, rel=0.1)


def test_more_cases_of_the_same_users_do_not_narrow_the_interval():
    values = np.random.default_rng(0).random(100)
    assert totals(50 * values, np.full(100, 50)).resampled(0) == pytest.approx(totals(values).resampled(0))


def test_verdicts_are_paired():
    def verdict(ours, theirs, **options):
        return paired(totals(ours), totals(theirs), 0, **options).verdict

    random = np.random.default_rng(0)
    scores, noise = random.random(100), random.normal(0, 0.1, 100)
    assert verdict(scores + 0.001, scores) == "better"
    assert verdict(scores - 0.001, scores) == "worse"
    assert verdict(scores - 0.001, scores, lower_is_better=True) == "better"
    assert verdict(scores + noise - noise.mean() + 0.001, scores) == "too close to call"
    assert paired(totals(scores), totals(scores), 0) == (0, 0, 0, "too close to call")
    assert verdict(np.ones(3), np.zeros(3)) == "too close to call"
