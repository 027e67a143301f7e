"""Order lines and click logs: which column is taken for what."""

import json

import pandas as pd
import pytest

import nearkin as nk

ORDERS = """order_id,customer_id,product,quantity,date
1,ann,tea,12,2024-01-01
1,ann,jam,1,2024-01-01
2,bob,tea,1,2024-01-03
3,,tea,1,2024-01-20
3,,pie,1,2024-01-20
4,ann,tea,1,2024-06-01
C5,ann,tea,-1,2024-06-20
"""
CLICKS = "user,item,event\nann,tea,view\nann,tea,purchase\nbob,jam,cart\n"


@pytest.mark.parametrize("guest", ["", "NA", "NULL", "\\N", "Guest"])
def test_order_lines_need_no_option(saved, guest):
    orders = nk.read(saved(ORDERS.replace(",,", f",{guest},")))
    assert orders == {"ann": {"tea": 12, "jam": 1}, "bob": {"tea": 1}}
    assert (orders.n_events, orders.feedback.kind) == (7, "counts")
    assert orders.baskets["3"] == {"tea": 1, "pie": 1}


def test_a_frame_of_order_lines_reads_as_its_file(saved):
    path = saved(ORDERS)
    assert nk.Ratings(pd.read_csv(path)).events() == nk.read(path).events()


@pytest.mark.parametrize(
    ("row", "message"),
    [(",,tea,1,2024-07-01", "the user is blank"), ("6,9.78014E+12,tea,1,2024-07-01", "the user .* rounded")],
)
def test_a_guest_has_a_basket_and_no_lost_id(saved, row, message):
    with pytest.raises(nk.InputError, match=f"line 9: {message}"):
        nk.read(saved(f"{ORDERS}{row}\n"))


@pytest.mark.parametrize("spelling", ["(1)", "1-", "\u22121"])
def test_a_return_as_accountants_write_it(saved, spelling):
    assert nk.read(saved(ORDERS.replace(",-1,", f",{spelling},")))["ann"]["tea"] == 12


@pytest.mark.parametrize("header", ["user,session,rating", "user,event,rating", "user,event,count"])
def test_a_session_or_an_event_may_be_what_is_rated(saved, header):
    assert nk.read(saved(f"{header}\nann,keynote,5\n")) == {"ann": {"keynote": 5}}


def test_baskets_can_be_chosen_or_declined(saved):
    path = saved(ORDERS.replace("order_id", "slip"))
    assert nk.read(path, basket="slip").baskets.n_users == 4
    with pytest.raises(nk.InputError, match="line 5: the user is blank"):
        nk.read(saved(ORDERS), basket=False)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("quantity", [1] * 11 + [2] * 6 + [3, 3, 4], "counts"),
        ("Quantity Ordered", [5, 4, 5, 3], "counts"),
        ("weight", [1, 3, 5, 5], "counts"),
        ("weight", [-1, 1, 1], "stars"),
        ("view_count", [5, 4, 5, 3], "counts"),
        *((name, [53000, 1200, 900000], "counts") for name in ("time_spent", "view_time", "duration")),
        ("hours", [4.5, 5, 3], "counts"),
        ("rating", [1] * 13 + [2, 2, 2, 3, 3, 4, 5], "stars"),
        ("rating", [1, 20, 3500, 2], "counts"),
        ("rating", [1, 1, 1], "clicks"),
    ],
)
def test_a_name_outranks_a_histogram(saved, name, values, kind):
    ratings = nk.read(saved(f"user,item,{name}\n" + "".join(f"a,{at},{v}\n" for at, v in enumerate(values))))
    assert (ratings.feedback.kind, list(ratings["a"].values()), ratings.times) == (kind, values, None)


def test_a_view_time_may_be_a_moment(saved):
    ratings = nk.read(saved("user,item,view_time\na,b,1700000000\n"))
    assert (ratings.has_values, ratings.times.tolist()) == (False, [1700000000])


@pytest.mark.parametrize("header", ["user,item,event", "user,item,type", "user,item,feedback", ""])
def test_kinds_of_event(saved, header):
    path = saved(CLICKS.replace("user,item,event", header))
    assert nk.read(path) == {"ann": {"tea": 6}, "bob": {"jam": 3}}
    assert nk.read(path, weights={"view": 2, "purchase": 10})["ann"] == {"tea": 12}


def test_kinds_can_be_chosen_or_declined(saved):
    assert not nk.read(saved(CLICKS), event=False).has_values
    path = saved("user,item,what\nann,tea,sniff\n")
    assert nk.read(path, event="what", weights={"sniff": 2}) == {"ann": {"tea": 2}}


def test_a_view_needs_no_quantity(saved):
    assert nk.read(saved("user,item,event,qty\na,b,view,\na,b,purchase,2\n")) == {"a": {"b": 11}}


def test_steps_order_a_visit(saved):
    clicks = nk.read(saved("session_id,item_id,step\n1,a,3\n1,b,1\n1,c,2\n"))
    assert (clicks.has_values, clicks.times, clicks.baskets.n_users) == (False, None, 1)
    assert clicks.item_ids.at(clicks.sequences.items) == ["b", "c", "a"]


def test_an_item_gets_its_commonest_description(saved):
    lines = ["1,A,damaged", "2,A,Tea pot ", "3,A,Tea pot", "3,B,", "4,C,Mug"]
    path = saved("InvoiceNo,StockCode,Description\n" + "\n".join(lines))
    for table in (nk.read(path).titles, nk.read_features(path)):
        assert table.titles("ABC") == ["Tea pot", None, "Mug"]


def test_the_titles_of_reviews_are_not_those_of_items(saved):
    assert nk.read(saved("user,item,rating,title\na,x,5,Great\nb,x,1,Awful\nc,x,3,Fine\n")).titles is None


def test_an_empty_column_is_no_candidate(saved):
    header = "Name,Email,Lineitem quantity,Lineitem name,Lineitem sku\n"
    orders = nk.read(saved(f"{header}#1,,1,Tea,\n#1,,2,Jam,\n#2,,1,Tea,\n"))
    assert orders == {"#1": {"Tea": 1, "Jam": 2}, "#2": {"Tea": 1}}
    orders = nk.read(saved(f"{header}#1,a@example.org,1,Tea,T\n#2,,1,Tea,T\n"))
    assert (list(orders), list(orders.baskets), orders.titles.titles("T")) == (
        ["a@example.org"],
        ["#1", "#2"],
        ["Tea"],
    )


def test_a_sparse_or_constant_column_loses_a_tie(saved):
    reviews = [{"overall": 5, "reviewerID": "A", "asin": f"B{at}"} for at in range(3)]
    reviews[1]["vote"] = "3"
    assert nk.read(saved("\n".join(map(json.dumps, reviews)))).origins["rating"] == "column overall"
    hours = "11,Red Fox,purchase,1.0,0\n11,Red Fox,play,27.5,0\n12,Blue Owl,play,140,0\n"
    assert nk.read(saved(hours)).origins["rating"] == "column 4"


def test_a_code_beside_a_kind_of_event_is_no_quantity(saved):
    assert nk.read(saved("1,22,2520377,pv,1511544070\n1,23,2520771,buy,1511561733\n")) == {1: {22: 1, 23: 5}}


def test_the_day_of_shipping_is_not_the_time(saved):
    orders = nk.read(saved("customer,sku,Ship Date,Order Date\na,b,2024-01-05,2024-01-02\n"))
    assert orders.origins["time"] == "column Order Date"


def test_one_persons_ratings(saved):
    path = saved("Date,Name,Year,Link,Rating\n2024-01-05,Red Fox,2014,x/a,5\n2024-01-06,Owl,2019,x/b,3.5\n")
    assert nk.read(path) == nk.read(path, item="Name") == {"me": {"Red Fox": 5, "Owl": 3.5}}
    assert nk.read(saved("movie,year\nUp,2009\n"), user=False) == {"me": {"Up": 1}}
    with pytest.raises(nk.InputError, match="which column holds the user"):
        nk.read(saved("who,where,movie,rating\nann,x,Up,5\nbob,y,Heat,4\n"))


def test_the_zeros_of_a_melted_sheet_are_missing(saved):
    liked = {"u1": "a", "u2": "ab", "u3": "c"}
    rows = [(user, item, int(item in liked[user])) for user in liked for item in "abc"]
    path = saved("user,item,rating\n" + "".join("{},{},{}\n".format(*row) for row in rows))
    assert nk.read(path) == nk.Ratings(rows) == nk.Ratings({user: set(liked[user]) for user in liked})
    assert nk.ItemKNN().fit(nk.read(path)).recommend("u1")[0].id == "b"
    assert (nk.read(path, missing=-1).n_ratings, nk.Ratings(rows[:-1]).n_ratings) == (9, 8)
