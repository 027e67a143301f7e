"""Baskets, lists and sheets, and that the remedy in each refusal leads to the right reading."""

import json

import pandas as pd
import pytest

import nearkin as nk

BASKETS = [
    ["tea", "jam", "bread"],
    ["milk", "tea"],
    ["bread"],
    ["milk", "jam", "tea", "eggs"],
    ["tea", "jam"],
]
LISTS = [[0, 10, 11, 12], [1, 11, 13], [2, 10, 12, 13, 14], [3, 14, 10, 11]]


def lines(rows, delimiter=",", width=0):
    return "".join(delimiter.join([*map(str, row), *[""] * (width - len(row))]) + "\n" for row in rows)


def sets(ratings):
    return [set(row) for row in ratings.values()]


@pytest.mark.parametrize(
    "text",
    [lines(BASKETS), lines(BASKETS, ";", 4), lines(BASKETS, " "), lines(BASKETS, ", "), json.dumps(BASKETS)],
)
@pytest.mark.parametrize("skip", [False, True])
def test_the_refusal_of_baskets_names_their_layout(saved, text, skip):
    with pytest.raises(nk.InputError) as refusal:
        nk.read(saved(text), skip_bad_rows=skip)
    name, value = refusal.value.options[0]
    baskets = nk.read(saved(text), **{name: value})
    assert sets(baskets) == sets(baskets.baskets) == list(map(set, BASKETS))


@pytest.mark.parametrize("delimiter", " ,\t")
def test_the_refusal_of_lists_names_their_layout(saved, delimiter):
    path = saved(lines(LISTS, delimiter))
    with pytest.raises(nk.InputError) as refusal:
        nk.read(path)
    assert refusal.value.options[0] == ("layout", "lists")
    assert nk.read(path, layout="lists") == nk.Ratings({user: items for user, *items in LISTS})


@pytest.mark.parametrize("header", ["Item 1,Item 2,Item 3\n", "items\n", ""])
def test_baskets_may_have_a_header_a_lone_first_item_and_quotes(saved, header):
    baskets = nk.read(saved(f'{header}wine\n\n"salt, fine",beer\n'), layout="baskets")
    assert sets(baskets) == [{"wine"}, {"salt, fine", "beer"}]


def test_lists_from_python():
    assert sets(nk.Ratings(BASKETS, layout="baskets")) == list(map(set, BASKETS))
    frame = pd.DataFrame({"user": [row[0] for row in LISTS], "items": [row[1:] for row in LISTS]})
    assert nk.Ratings(frame, layout="lists") == nk.Ratings(LISTS, layout="lists")
    assert nk.Ratings(LISTS, layout="lists")[1] == {11: 1, 13: 1}


def test_bought_together(saved):
    items = nk.read(saved(lines(BASKETS)), layout="baskets").baskets.T
    assert nk.similarity("tea", "jam", "confidence", within=items) == pytest.approx(3 / 4)
    assert nk.similarity("tea", "jam", "lift", within=items) == pytest.approx(3 / 4 / (3 / 5))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1:\n101,3,2005-09-06\n102,5,2005-05-13\n2:\n101,4,2005-12-26\n", {}, "line 1: '1:'"),
        ("1:\n101,3,2005-09-06\n2:\n101,4,2005-12-26\n", {"skip_bad_rows": True}, "line 1: '1:'"),
        ("who,what,how_much\nann,101,5\nbob,102,3\n", {}, "which column holds the user and the item"),
        ("user,what,how_much\nann,101,5\nbob,102,3\n", {}, "which column holds the item"),
        ("film,Ann,Chris,Bob,Chris\nAlien,5,1,,4\nHeat,,2,3,5\n", {}, "user 'Chris' more than once"),
        ("tea,jam,bread\nmilk,tea,jam\n", {}, "each. If each line is a basket"),
        ("tea,jam,oil\nmilk,pie\nbread\n", {}, "each. If each line is a basket"),
        ("a,b\n,c\n", {"layout": "lists"}, "line 2: the user is missing"),
        ("a,b\nc,#N/A\n", {"layout": "baskets"}, "line 2: an item is missing"),
    ],
)
def test_what_could_be_misread_is_refused(saved, text, options, message):
    with pytest.raises(nk.InputError, match=message):
        nk.read(saved(text), **options)


def test_ratings_with_gaps_are_not_taken_for_lists(saved):
    assert nk.read(saved("1,2,5,1700000000\n2,1,4\n3,1,4,1700000001\n")).n_ratings == 3
    assert nk.read(saved("who,A,B,C\nx,1\ny,,2\nz,1,2,3\n")).n_ratings == 5


def test_names_stand_for_a_header(saved):
    names, expected = ["item", "user", "quantity"], {"ann": {"wine": 3}}
    for header in ("", "sku,customer,qty\n"):
        assert nk.read(saved(f"{header}wine,ann,1\nwine,ann,2\n"), names=names) == expected
    assert nk.read(saved("x,y,z\nwine,ann,3\n"), names=names, header=True) == expected
    with pytest.raises(nk.InputError, match="2 names for 3 columns"):
        nk.read(saved("wine,ann,3\n"), names=names[:2])


LONG = "user,item,rating\na,b,5\n"
FRAME = pd.DataFrame({"user": ["a"], "item": ["b"], "rating": [5]})


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (LONG, {"sheet": "first"}),
        (LONG, {"wide": True, "layout": "long"}),
        (LONG, {"layout": "tall"}),
        (LONG, {"item": False}),
        (LONG, {"user": True}),
        (LONG, {"missing": "NA"}),
        (LONG, {"rating": False, "missing": 0}),
        (LONG, {"rating": "rating", "ignore": "rating"}),
        (LONG, {"names": "user,item,rating"}),
        (LONG, {"weights": {"view": 1}}),
        *((LONG, {"layout": "baskets", name: value}) for name, value in (("item", 1), ("decimal", ","))),
        *(("user,A,B\nx,1,\n", {"wide": True, name: "A"}) for name in ("rating", "time", "basket", "event")),
        ("user,A,B\nx,1,\n", {"wide": True, "user": 0, "item": 1}),
        *((FRAME.to_parquet(), {name: value}) for name, value in (("header", False), ("encoding", "ascii"))),
        (FRAME.to_json(orient="records"), {"delimiter": ";"}),
        (FRAME.to_json(orient="records"), {"names": ["a", "b", "c"]}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_an_option_with_no_effect_is_refused(saved, content, options):
    with pytest.raises(nk.InputError):
        nk.read(saved(content), **options)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ([("a", "b", 5)], {"rating": False}),
        ([("a", "b", 5)], {"basket": 0}),
        ([("a", "b", 5)], {"skip_bad_rows": True}),
        ([("a", "b")], {"missing": 0}),
        ({"a": {"b": 5}}, {"wide": False}),
        ({"a": {"b": 5}}, {"layout": "baskets"}),
    ],
)
def test_an_option_with_no_effect_on_python_data_is_refused(source, options):
    with pytest.raises(nk.InputError, match="does not apply"):
        nk.Ratings(source, **options)
