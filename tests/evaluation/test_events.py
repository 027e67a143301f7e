"""Logs of orders and clicks: splits cut events, and lists are judged step by step."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.evaluation import Truth, asking, pool, score_lists
from tests.evaluation.logs import COLUMNS, DAY, clicks, order_lines


@pytest.fixture(scope="module")
def orders():
    return nk.Ratings(order_lines())


def events(ratings):
    return sorted((tuple(row.values()) for row in ratings.events().to_pylist()), key=str)


def test_an_item_bought_again_stays_in_training_and_hits_only_where_repeats_count():
    lines = [
        ("1", "ann", "tea", 12, "2024-01-05"),
        ("2", "bob", "tea", 1, "2024-01-20"),
        ("2", "bob", "jam", 2, "2024-01-20"),
        ("3", "ann", "tea", 1, "2024-03-09"),
        ("3", "ann", "jam", 1, "2024-03-09"),
        ("C4", "ann", "tea", -1, "2024-03-20"),
    ]
    train, test = nk.split(pd.DataFrame(lines, columns=COLUMNS), "time", at="2024-03-01")
    assert (dict(train["ann"]), dict(test["ann"])) == ({"tea": 12}, {"jam": 1})
    recalls = [
        score_lists({"ann": ["tea"]}, Truth(train, test, seen=seen))["recall"]
        for seen in ("exclude", "allow", "only")
    ]
    assert recalls == [0, 0.5, 1]


@pytest.mark.parametrize("seen", ["exclude", "allow", "only"])
def test_evaluate_agrees_with_rows_cut_by_hand(orders, seen):
    lines, cut = order_lines(), 1_700_000_000 + DAY * 700
    before, after = lines[lines.date < cut], lines[lines.date >= cut]

    def bought(rows):
        totals = rows.groupby(["customer_id", "product"]).quantity.sum()
        return totals[totals > 0].reset_index().groupby("customer_id")["product"].agg(set)

    model, had, kept, recalls = nk.ItemKNN().fit(before), bought(before), bought(after), []
    for customer, ordered in bought(after[after.quantity > 0]).items():
        own = had.get(customer, set())
        new, again = kept.get(customer, set()) - own, ordered & own
        if wanted := {"exclude": new, "allow": new | again, "only": again}[seen]:
            listed = model.recommend(customer, n=5, seen=seen, unknown="popular")
            recalls.append(len(wanted & {one.id for one in listed}) / len(wanted))
    result = nk.evaluate(nk.ItemKNN(), *nk.split(orders, "time", at=cut), n=5, seen=seen)
    assert result.per_user["recall"].size == len(recalls)
    assert result["recall"] == pytest.approx(np.mean(recalls))


@pytest.mark.parametrize("method", ["random", "last", "time", "users", "items"])
def test_each_event_is_in_one_half_whatever_the_order_of_rows(orders, method):
    train, test = nk.split(orders, method, seed=1)
    assert sorted(events(train) + events(test), key=str) == events(orders)
    assert events(nk.split(order_lines()[::-1], method, seed=1)[1]) == events(test)


@pytest.mark.parametrize(("method", "column"), [("users", "user"), ("items", "item")])
def test_whole_users_or_items_are_held_out(orders, method, column):
    def owners(half):
        return set(half.events()[column].to_pylist()) - {None}

    train, test = nk.split(orders, method, 7)
    assert len(owners(test)) == 7
    assert not owners(train) & owners(test)
    folds = [owners(test) for _, test in nk.k_fold(orders, 3, method=method)]
    assert sorted(owner for fold in folds for owner in fold) == sorted(owners(orders))


def test_last_holds_out_each_customers_last_order_whole_with_its_returns(orders):
    bought = order_lines().query("quantity > 0").dropna().sort_values("date").groupby("customer_id").order_id
    last = set(bought.last()[bought.nunique() > 1])
    returns = {name for name in order_lines().order_id if name.replace("r", "o") in last}
    assert events(nk.split(orders, "last")[1]) == events(
        nk.Ratings(order_lines().query("order_id in @returns"))
    )
    assert returns > last


@pytest.mark.parametrize(
    "at",
    [
        "2025-01-01",
        date(2025, 1, 1),
        datetime(2025, 1, 1, tzinfo=UTC),
        np.datetime64("2025-01-01"),
        1735689600,
    ],
)
def test_a_cut_can_be_given_in_any_form(orders, at):
    assert nk.split(orders, "time", at=at)[1].n_events == (order_lines().date >= 1735689600).sum()


def test_cuts_in_time_train_on_all_before_and_test_up_to_the_next(orders):
    (train, test), (later_train, later_test) = nk.k_fold(orders, 2, method="time", test=0.15)
    assert events(later_train) == sorted(events(train) + events(test), key=str)
    assert train.log.times.max() < test.log.times.min()
    assert later_train.n_events + later_test.n_events == orders.n_events
    assert test.n_events / orders.n_events == pytest.approx(0.15, abs=0.01)


def test_pooled_folds_count_every_case_once(orders):
    folds = [nk.compare({"knn": "item-knn"}, *halves) for halves in nk.k_fold(orders, 3, method="time")]
    pooled, cases = pool(folds), np.concatenate([fold["knn"].per_user["ndcg"] for fold in folds])
    assert pooled["knn"]["ndcg"] == pytest.approx(cases.mean())
    assert len(pooled["knn"].per_user["ndcg"]) < len(cases)
    assert pooled["knn"].versus_popular.mean == pytest.approx(
        pooled["knn"]["ndcg"] - pooled["popular"]["ndcg"]
    )
    assert "3 cuts in time" in str(pooled)
    with pytest.raises(nk.InputError, match="same models"):
        pool([folds[0], nk.compare({"other": "item-knn"}, *nk.split(orders, "time"))])


@pytest.mark.parametrize("seen", ["exclude", "allow"])
@pytest.mark.parametrize("first_tested", [0, 2])
def test_next_item_cases_are_what_recommend_gives_click_by_click(seen, first_tested, monkeypatch):
    monkeypatch.setattr(asking, "_EVENTS_AT_ONCE", 40)
    log = clicks()
    is_tested = (log.timestamp >= 1_700_000_000 + 90 * DAY) & (log.groupby("user").cumcount() >= first_tested)
    train, test = log[~is_tested], log[is_tested]
    model, ranks = nk.ItemKNN().fit(train), []
    for visit, rows in test.groupby("user"):
        stored, steps = (
            list(model.ratings.get(visit, ())),
            list(zip(rows.item, [1] * len(rows), rows.timestamp, strict=True)),
        )
        for step, item in enumerate(rows.item):
            earlier = stored + list(rows.item[:step])
            if earlier and (seen == "allow" or item not in earlier):
                asked = (
                    {"user": visit, "recent": steps[:step] or None} if stored else {"history": steps[:step]}
                )
                listed = [one.id for one in model.recommend(n=3, seen=seen, **asked)]
                ranks.append(1 / (listed.index(item) + 1) if item in listed else 0)
    result = nk.evaluate(nk.ItemKNN(), train, test, n=3, goal="next-item", seen=seen)
    assert result.truth.n_cases == len(ranks)
    assert result["mrr"] == pytest.approx(np.mean(ranks))


class Spy(nk.Recommender):
    """Lists the user's own items, so its lists show what it was told."""

    def score(self, user, history):
        return dict.fromkeys(history, 1.0)


def told_and_wanted(train, test, **options):
    result = nk.evaluate(Spy(), train, test, n=99, seen="allow", fill=False, **options)
    relevant, ids = result.truth.cases.relevant, result.truth.test.item_ids
    return [
        ("".join(sorted(result.lists.of(at))), "".join(ids.at(relevant.row(at)[0])))
        for at in range(relevant.n_rows)
    ]


def test_a_case_is_told_of_earlier_baskets_and_never_of_its_own():
    def shop(*baskets):
        rows = [
            (f"o{day}", who, item, 1, 1_700_000_000 + DAY * day)
            for day, who, items in baskets
            for item in items
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    train = shop((0, "ann", "a"), (1, "bob", "abcdef"))
    test = shop((2, "ann", "bc"), (3, "ann", "ad"), (4, "new", "e"), (5, "new", "f"))
    assert told_and_wanted(train, test, goal="next-basket") == [("a", "bc"), ("abc", "ad"), ("e", "f")]
    assert told_and_wanted(train, test, given=2) == [("abc", "ad")]
    assert told_and_wanted(train, test, given=0.5) == [("abc", "ad"), ("e", "f")]


def test_events_of_one_moment_come_in_random_order():
    train, test = (
        [("old", item, 1, 1) for item in "ab"],
        [(user, item, 1, 5) for user in range(60) for item in "ab"],
    )
    assert 20 < told_and_wanted(train, test, goal="next-item").count(("a", "b")) < 40


def test_the_verdict_is_against_the_better_baseline():
    rows = [(user, f"old{item}", 1, DAY * item + user) for user in range(100) for item in range(3)]
    rows += [(user, "new", 1, DAY * 100 + user) for user in range(100, 200)]
    train, test = nk.split(rows, "time", at=DAY * 100 + 160)
    comparison = nk.compare({"mine": {user: ["old0", "new"] for user in range(160, 200)}}, train, test, n=2)
    assert (comparison.baseline, comparison["mine"].verdict) == ("trending", "worse")
    assert comparison["mine"].versus_popular.verdict == "better"


@pytest.mark.parametrize(
    ("method", "turned_off"), [("time", {}), ("users", {"trend": 0}), ("random", {"trend": 0, "recency": 0})]
)
def test_automatic_time_weights_are_off_where_the_test_lies_in_the_past(method, turned_off):
    draw = np.random.default_rng(0)
    rows = [
        (draw.integers(80), day // 20 + draw.integers(8), 1, DAY * day)
        for day in range(800)
        for _ in range(2)
    ]
    halves, options = (
        nk.split(nk.Ratings(rows, feedback="counts"), method),
        {"given": 0.5 * (method == "users")},
    )

    def measured(**settings):
        blend = nk.Hybrid([nk.ItemKNN(**settings), nk.UserKNN(**settings)])
        return nk.evaluate(blend, *halves, **options)["ndcg"]

    assert measured() == measured(**turned_off) != measured(trend=1 if turned_off else 0)
    assert ("is off" in str(nk.compare({"knn": "item-knn"}, *halves))) == bool(turned_off)
    if turned_off:
        with pytest.warns(nk.NearkinWarning, match="lie in the past"):
            nk.evaluate(nk.ItemKNN().fit(halves[0]), *halves)


def test_a_model_that_has_seen_the_repeats_is_refused():
    rows = [(user, item, 1, day) for user in range(9) for item in "ab" for day in (1, 2)]
    train, test = nk.split(nk.Ratings(rows, feedback="counts"), "time")
    assert nk.evaluate(nk.Popular().fit(train), train, test, seen="allow")["recall"] == 1
    with pytest.raises(nk.InputError, match="fitted on 18 of the test"):
        nk.evaluate(nk.Popular().fit(rows, feedback="counts"), train, test, seen="allow")
    with pytest.raises(nk.InputError, match="also in the training data"):
        nk.evaluate("popular", nk.Ratings(rows, feedback="counts"), test, seen="allow")


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("time", "a cut in time, with the test from 20"),
        ("last", "latest"),
        ("random", "some of each"),
        ("users", "whole users"),
        ("items", "whole items"),
    ],
)
def test_the_summary_names_the_split(orders, method, words):
    assert words in str(nk.compare({"popular": "popular"}, *nk.split(orders, method)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda orders: nk.split(orders, at="2025-01-01"), "this split is 'random'"),
        (lambda orders: nk.split(orders, "time", 0.1, at="2025-01-01"), "no size beside"),
        (lambda orders: nk.split(orders, "time", at="1999-01-01"), "events run from 2023-11"),
        (lambda orders: nk.split(orders, "time", at="soon"), "soon"),
        (lambda orders: nk.split(orders, "users", 60), "nothing to train on"),
        (lambda orders: nk.k_fold(orders, 2, test=0.1), "takes no size"),
        (lambda orders: nk.k_fold(orders, 3, method="time", test=0.4), "nothing to train on"),
        (lambda orders: nk.k_fold(orders, method="time", at="2025-01-01"), "takes a list"),
        (lambda orders: nk.k_fold(orders, method="time", at=["2025-01-01"] * 2), "no event between"),
        (lambda orders: Truth(*nk.split(orders), given=1.5), "given must be"),
        (lambda orders: Truth(*nk.split(orders), seen=True), "seen must be"),
        (lambda orders: Truth({"p": ["a"]}, {"p": ["b"]}, goal="next-item"), "needs times or steps"),
        (
            lambda orders: nk.evaluate("popular", {"p": ["a"]}, {"p": ["b"]}, seen="only"),
            "Nobody has an item again",
        ),
        (
            lambda orders: nk.evaluate({"c1": ["p1"]}, *nk.split(orders, "time"), goal="next-item"),
            "row for each case",
        ),
    ],
)
def test_bad_calls(orders, call, message):
    with pytest.raises(nk.InputError, match=message):
        call(orders)
