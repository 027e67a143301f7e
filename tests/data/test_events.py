"""Ratings as a view of a log of events."""

import pickle
from collections import defaultdict

import numpy as np
import pytest

import nearkin as nk
from nearkin import InputError, NearkinWarning, Ratings
from nearkin.data import changes
from nearkin.storage.model_file import read_model, write_model

NAMES = ("order_id", "customer_id", "product", "quantity", "date")
LINES = [
    dict(zip(NAMES, line, strict=True))
    for line in [
        ("1", "ann", "tea", 12, "2024-01-01"),
        ("1", "ann", "jam", 1, "2024-01-01"),
        ("2", "bob", "tea", 1, "2024-01-03"),
        ("2", "bob", "jam", 2, "2024-01-03"),
        ("3", None, "tea", 1, "2024-01-20"),
        ("3", None, "pie", 1, "2024-01-20"),
        ("4", "ann", "tea", 1, "2024-06-01"),
        ("4", "ann", "pie", 3, "2024-06-01"),
        ("C5", "ann", "tea", -1, "2024-06-20"),
        ("C6", "bob", "jam", -2, "2024-06-21"),
    ]
]
CLICKS = [
    {"user": user, "item": item, "event": event}
    for user, item, event in [
        ("ann", "tea", "view"),
        ("ann", "tea", "Add to cart"),
        ("ann", "tea", "purchase"),
        ("ann", "jam", "view"),
        ("bob", "jam", "cart"),
        ("bob", "jam", "remove_from_cart"),
    ]
]


def as_dict(ratings):
    return {row: dict(ratings[row]) for row in ratings}


def events_in(ratings):
    return sorted(map(repr, ratings.events().to_pylist()))


def test_quantities_add_up_less_returns():
    orders = Ratings(LINES)
    assert as_dict(orders) == {"ann": {"tea": 12, "jam": 1, "pie": 3}, "bob": {"tea": 1}}
    assert (orders.n_events, orders.feedback.kind) == (10, "counts")


def test_a_return_is_no_fresh_interest():
    times = {row["item"]: row["time"] for row in Ratings(LINES).to_arrow().to_pylist()[:3]}
    assert times["tea"] == times["pie"]


def test_the_events_are_kept_as_they_came():
    events = Ratings(LINES).events()
    assert events.column_names == ["user", "item", "value", "time", "basket"]
    for ours, theirs in [("user", "customer_id"), ("value", "quantity"), ("basket", "order_id")]:
        assert events[ours].to_pylist() == [line[theirs] for line in LINES]


def test_a_plain_table_keeps_no_second_copy():
    ratings = Ratings([("ann", "tea", 4, 10), ("bob", "tea", 2, 20)])
    assert ratings.source.log is None
    assert changes.updated(ratings, [("cy", "tea", 3, 30)]).source.log is None
    assert ratings.events().to_pylist()[1] == {"user": "bob", "item": "tea", "value": 2, "time": 20}


def test_baskets_hold_guests_and_no_returns():
    baskets = Ratings(LINES).baskets
    assert list(map(str, baskets)) == ["1", "2", "3", "4"]
    assert list(baskets.values()) == [{"tea": 1, "jam": 1}] * 2 + [{"tea": 1, "pie": 1}] * 2
    with pytest.raises(InputError, match="basket="):
        _ = nk.datasets.critics().baskets


def test_sequences_are_in_order_and_without_returns():
    orders = Ratings(LINES[::-1])
    sequences = orders.sequences
    assert sequences.indptr.tolist() == [0, 4, 5]
    assert orders.item_ids.at(sequences.items) == ["jam", "tea", "pie", "tea", "tea"]
    assert sequences.values.tolist() == [1, 12, 3, 1, 1]


def test_kinds_of_event_have_weights():
    assert as_dict(Ratings(CLICKS)) == {"ann": {"tea": 9, "jam": 1}, "bob": {}}
    own = Ratings(CLICKS, weights={"view": 0, "Purchase": 10})
    assert as_dict(own) == {"ann": {"tea": 13}, "bob": {}}
    assert Ratings(Ratings(CLICKS), weights={"view": 0, "Purchase": 10}) == own
    assert changes.updated(own, [CLICKS[2]])["ann"] == {"tea": 23}


@pytest.mark.parametrize(
    ("source", "weights", "message"),
    [
        ([*CLICKS, {"user": "cy", "item": "tea", "event": "sniff"}], None, "kind 'sniff'.*weights="),
        (CLICKS, {"purchse": 9}, "Did you mean 'purchase'"),
        (CLICKS, {"view": "1"}, "weight of 'view'"),
        (LINES, {"view": 1}, "needs a column of kinds"),
    ],
)
def test_weights_take_effect_or_are_refused(source, weights, message):
    with pytest.raises(InputError, match=message):
        Ratings(source, weights=weights)


def test_repeated_clicks_are_normal():
    clicks = Ratings([("ann", "tea"), ("ann", "tea")])
    assert (clicks["ann"], clicks.n_events) == ({"tea": 1}, 2)
    assert Ratings(clicks, duplicates="sum")["ann"] == {"tea": 2}


def test_values_that_only_look_like_counts_are_never_summed_in_silence():
    with pytest.warns(NearkinWarning, match="look like counts, so they add up"):
        plays = Ratings([("ann", "x", 300), ("ann", "x", 2), ("bob", "x", 1)])
    assert plays["ann"] == {"x": 302}


def test_a_table_without_repeats_keeps_its_zeros_and_negative_values():
    table = {"p": {"a": 0, "b": 400, "c": -3}}
    assert as_dict(Ratings(table)) == table


def test_fractions_that_cancel_leave_nothing():
    assert Ratings([(1, 1, 0.1), (1, 1, 0.2), (1, 1, -0.3)], feedback="counts").n_ratings == 0


def test_options_take_effect_on_ratings_or_are_refused():
    ratings = Ratings({"p": {"a": 0, "b": 4}})
    assert as_dict(Ratings(ratings, missing=0)) == {"p": {"b": 4}}
    assert Ratings(ratings, feedback="counts").feedback.kind == "counts"
    with pytest.raises(InputError, match="Ratings already"):
        Ratings(ratings, user="customer")


def test_a_cut_of_the_events_is_merged_anew():
    orders = Ratings(LINES)
    early = orders.keep_events(np.arange(10) < 6)
    assert as_dict(early) == {"ann": {"tea": 12, "jam": 1}, "bob": {"tea": 1, "jam": 2}}


def test_an_entry_that_is_not_kept_takes_its_events_along():
    orders = Ratings(LINES)
    for kept in (orders.keep(orders.matrix.values != 12), orders.T.keep(orders.T.matrix.values != 12).T):
        assert changes.updated(kept, [("ann", "tea", 1)])["ann"]["tea"] == 1


def test_a_forgotten_user_leaves_no_event_and_no_basket(tmp_path):
    left = changes.without_row(Ratings(LINES), 0)
    assert events_in(left) == events_in(Ratings([line for line in LINES if line["customer_id"] != "ann"]))
    write_model(tmp_path / "left", left)
    assert [id for id in (b'"ann"', b'"C5"') if id in (tmp_path / "left").read_bytes()] == []


@pytest.mark.parametrize("source", [LINES, CLICKS])
def test_events_and_rules_outlast_a_file_and_a_pickle(source, tmp_path):
    ratings = Ratings(source, weights={"view": 2} if source is CLICKS else None)
    write_model(tmp_path / "saved", ratings)
    for back in (read_model(tmp_path / "saved"), pickle.loads(pickle.dumps(ratings))):
        assert (back, back.rules, back.events()) == (ratings, ratings.rules, ratings.events())


def random_lines(rng, count, values):
    return [
        {
            "user": f"u{rng.integers(6)}",
            "item": f"i{rng.integers(6)}",
            **({"value": float(rng.choice(values))} if values else {}),
            "timestamp": 1_700_000_000 + int(rng.integers(5)),
        }
        for _ in range(count)
    ]


def merged_by_hand(lines, merge):
    by_pair = defaultdict(list)
    for line in sorted(lines, key=lambda line: line["timestamp"]):
        by_pair[line["user"], line["item"]].append(line.get("value", 1))
    rule = {"sum": sum, "mean": np.mean, "latest": lambda values: values[-1]}[merge]
    return {pair: pytest.approx(rule(values)) for pair, values in by_pair.items() if rule(values) > 1e-9}


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize(
    ("values", "options", "merge"),
    [
        ([1, 2, 3, 4, 5], {"duplicates": "latest"}, "latest"),
        ([1, 2, 3, 4, 5], {"duplicates": "mean"}, "mean"),
        ([0.1, 1, 2, -1, -2], {"feedback": "counts"}, "sum"),
        (None, {}, "latest"),
        (None, {"duplicates": "sum"}, "sum"),
    ],
)
def test_updates_equal_reading_all_events_at_once(seed, values, options, merge):
    rng = np.random.default_rng(seed)
    lines = random_lines(rng, rng.integers(1, 12), values)
    ratings = Ratings(lines, **options)
    for _ in range(4):
        added = random_lines(rng, rng.integers(1, 5), values)
        removed = [(line["user"], line["item"]) for line in random_lines(rng, rng.integers(4), None)]
        if rng.random() < 0.5:
            _ = ratings.T  # a transpose that exists is updated too
        ratings = changes.updated(ratings, added, removed)
        lines = [line for line in lines if (line["user"], line["item"]) not in removed] + added
        whole = Ratings(lines, **options)
        assert (ratings, ratings.T, events_in(ratings)) == (whole, whole.T, events_in(whole))
        assert np.array_equal(ratings.times, whole.times)
        found = {(user, item): value for user in ratings for item, value in ratings[user].items()}
        assert found == merged_by_hand(lines, merge)


STARS = [(user, item, (1, 3, 4, 4, 5)[(user + item) % 5]) for user in range(30) for item in range(10)]


@pytest.mark.parametrize("stray", [-1, 0, 0.5, 7, 50, 999])
def test_one_value_cannot_move_the_scale(stray):
    assert Ratings([*STARS, (0, 99, stray)]).feedback == ("stars", 1, 5)


@pytest.mark.parametrize("stray", [-1, 50])
def test_an_update_refuses_a_rating_off_the_scale(stray):
    with pytest.raises(InputError, match=f"{stray} of user 0 for item 99 is off the scale of 1 to 5"):
        changes.updated(Ratings(STARS), [(0, 99, stray)])


def test_a_scale_of_fractions_has_round_ends():
    values = np.random.default_rng(0).uniform(-9.9, 9.9, 500)
    assert Ratings([(at, 0, value) for at, value in enumerate(values)]).feedback == ("stars", -10, 10)


def test_a_batch_of_only_guests_adds_no_user():
    orders = changes.updated(Ratings(LINES[:4]), LINES[4:6])
    assert (list(orders), orders.baskets.n_users) == (["ann", "bob"], 3)


def test_a_second_file_of_baskets_adds_new_baskets(tmp_path):
    for name, lines in {"old": "tea,jam\ntea,pie\n", "new": "ham,egg\n"}.items():
        (tmp_path / name).write_text(lines)
    old, new = (nk.read(tmp_path / name, layout="baskets") for name in ("old", "new"))
    both = changes.updated(old, new)
    expected = [{"tea", "jam"}, {"tea", "pie"}, {"ham", "egg"}]
    assert [set(row) for row in both.values()] == [set(row) for row in both.baskets.values()] == expected


@pytest.mark.parametrize("flipped", [[("z", "bob", 5)], Ratings([("bob", "z", 5)]).T])
def test_an_update_of_transposed_ratings_keeps_users_and_items_apart(flipped):
    rows = [("ann", "x", 4), ("bob", "y", 2), ("bob", "z", 3)]
    new, upright = (
        changes.updated(Ratings(rows).T, flipped),
        changes.updated(Ratings(rows), [("bob", "z", 5)]),
    )
    assert (new.T, new.T.events(), new.is_transposed) == (upright, upright.events(), True)


def test_a_cut_of_transposed_events_keeps_the_guests():
    by_item = Ratings(LINES).T
    assert by_item.keep_events(np.ones(by_item.n_events, bool)).T.events() == Ratings(LINES).events()
    assert changes.without_row(by_item, by_item.user_ids.position("jam", "item")).baskets.n_users == 4


@pytest.mark.parametrize("source", [LINES, [("ann", "x", 4), ("bob", "x", 2), ("bob", "y", 3)]])
def test_a_mask_has_a_truth_value_for_each_entry_or_event(source):
    ratings = Ratings(source)
    for keep, count in [(ratings.keep, ratings.n_ratings), (ratings.keep_events, ratings.n_events)]:
        assert keep([True] * count) == ratings
        for mask in (np.arange(count) % 2, [True]):
            with pytest.raises(InputError, match=f"True or False for each .*{count} in all"):
                keep(mask)


def test_an_update_sets_a_coordinate_of_a_vector():
    vectors = changes.updated(Ratings.from_vectors([[0, 300], [1, 2], [1, 1]]), [(0, 1, 5)])
    assert vectors[0] == {0: 0, 1: 5}
    assert changes.without_row(vectors, 1).are_vectors


@pytest.mark.parametrize("source", [LINES, CLICKS])
def test_what_was_taken_back_is_no_click(source):
    for clicks in (Ratings(source, feedback="clicks"), Ratings(Ratings(source), feedback="clicks")):
        assert (clicks.feedback.kind, "jam" in clicks["bob"]) == ("clicks", False)
        assert "jam" in changes.updated(clicks, [("bob", "jam")])["bob"]
    assert Ratings(LINES, feedback="clicks").baskets == Ratings(LINES).baskets


def test_stars_that_count_as_clicks_take_a_bare_click():
    assert "tea" in changes.updated(Ratings(STARS, feedback="clicks"), [(0, "tea")])[0]


def test_plain_clicks_refuse_kinds_of_event():
    with pytest.raises(InputError, match=r"no kinds of event.*event=False"):
        changes.updated(Ratings([("ann", "tea")]), CLICKS)
    assert changes.updated(Ratings([("ann", "tea")]), Ratings(CLICKS, event=False)).n_ratings == 3


def test_the_number_of_an_order_is_never_taken_for_a_customer():
    known = Ratings([{"customer_id": 1, "product": "tea"}])
    added = [{"order_id": 1, "customer_id": None, "product": "jam"}]
    with pytest.raises(InputError, match="no user, only a basket in column order_id"):
        changes.updated(known, added)
    assert set(changes.updated(known, Ratings(added, user="order_id"))[1]) == {"tea", "jam"}


@pytest.mark.parametrize(
    "added", [[(1, "c"), (2, "c"), (1, "b")], [(1, "b", 1, 1.8e9), (2, "c", 1, 1.7e9), (1, "c", 1, 1.7e9)]]
)
def test_new_clicks_continue_their_visit(added):
    visits = Ratings([{"session_id": 1, "item_id": item, "step": at} for at, item in enumerate("za")])
    longer = changes.updated(visits, added)
    assert longer.item_ids.at(longer.sequences.items) == [*"zacb", "c"]
    assert (longer.baskets, longer.log.steps[longer.log.users == 1].tolist()) == (longer, [1])


def test_the_halves_of_a_file_of_baskets_join_again():
    baskets = Ratings([["tea", "jam"], ["tea", "pie"]], layout="baskets")
    is_first = np.array([True, False, True, False])
    assert changes.updated(baskets.keep_events(is_first), baskets.keep_events(~is_first)) == baskets


def test_empty_ratings_adopt_the_rules_of_the_first_batch():
    weighted = Ratings(CLICKS, weights={"view": 10})
    assert changes.updated(Ratings([]), weighted) == weighted


def test_a_notebook_shows_the_first_entries_with_their_titles():
    ratings = Ratings([{"user": user, "item": "t", "title": "<b>Tea"} for user in range(100, 150)])
    for page in (ratings._repr_html_(), ratings.T._repr_html_()):
        assert (page.count("&lt;b&gt;Tea"), "50 in " in page) == (20, True)


@pytest.mark.parametrize(("unit", "merge", "after"), [(1.0, "sum", 302), (0.001, "latest", 2)])
def test_a_matrix_of_totals_is_added_to_and_one_of_weights_is_not(unit, merge, after):
    ratings = Ratings(np.array([[300, *[1] * 29]]) * unit)
    assert (ratings.feedback.kind, ratings.rules.merge) == ("counts", merge)
    assert changes.updated(ratings, [(0, 0, 2)])[0][0] == after


@pytest.mark.parametrize("merge", ["latest", "mean"])
def test_kinds_of_event_need_no_value_in_an_update(merge):
    assert changes.updated(Ratings(CLICKS[:2], duplicates=merge), CLICKS[2:]) == Ratings(
        CLICKS, duplicates=merge
    )
