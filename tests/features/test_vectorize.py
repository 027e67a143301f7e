import datetime

import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from nearkin import Features, InputError
from nearkin.data.text import ngrams
from nearkin.data.vectorize import plan, vectorize


def table(**columns):
    size = len(next(iter(columns.values())))
    return Features(pa.table({"id": range(size), **columns}))


def cosines(vectors):
    return cosine_similarity(vectors.to_scipy())


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("genres", ["Action|Comedy", "Drama", "Action", None], "list"),
        ("genres", ["Drama, Romance", "Slice of Life, Drama", "", "Drama"], "list"),
        ("genres", [["a"], [], None, ["a", "b"]], "list"),
        ("plot", ["A cowboy doll is jealous, and says so", "Two children find a game in the attic"], "text"),
        ("title", ["Matrix, The", "Heat", "Alien"], "text"),
        ("type", ["TV show", "Movie", "TV show", "Movie"], "category"),
        ("new", [True, False, True, None], "category"),
        ("age", [20, 30, None, 41], "number"),
        ("episodes", ["1", "12", "Unknown", " 26"], "number"),
        ("price", ["$1.50", "$12", "$3"], "number"),
        ("released", ["1999-03-31", "2001-01-01", "1980-12-12"], "number"),
        ("released", [datetime.datetime(year, 1, 1) for year in (1990, 2000, 2010)], "number"),
        ("length", [datetime.timedelta(minutes=n) for n in (90, 100, 200)], "number"),
        ("brand_id", [1, 2, 3, 1, 2, 3], "category"),
        ("area", ["02139", "10001", "94110", "02139"], "category"),
    ],
)
def test_kinds_are_told_apart(name, cells, kind):
    features = table(**{name: cells})
    assert plan(features) == {name: (kind, 1)}
    assert cosines(vectorize(features))[0, 0] == pytest.approx(1)


def test_columns_of_no_use_are_left_out_unless_named():
    features = table(
        name=["Ann", "Bo", "Cy"],
        colour=["red", "Red ", "blue"],
        size=["S", "S", "M"],
        work_id=[5, 6, 7],
        isbn13=[9781, 9782, 9783],
        picture=["https://example.org/a", "https://example.org/a", "b.png"],
        token=["x1", "y2", "z3"],
        shop=["one"] * 3,
        blank=[None] * 3,
        ratings_count=[1, 20, 300],
        extra=[{"a": 1}] * 3,
    )
    assert list(plan(features, titles=False)) == ["colour", "size"]
    assert vectorize(features, ["colour"]) == {
        0: {"colour=red": 1},
        1: {"colour=red": 1},
        2: {"colour=blue": 1},
    }
    assert list(vectorize(features, ["work_id"]).item_ids) == ["work_id=5", "work_id=6", "work_id=7"]


def test_every_way_to_write_a_list_gives_the_same_vectors():
    lists = [["Action", "Sci-Fi"], ["Action"], ["Film Noir", "Sci-Fi"], []]
    expected = vectorize(table(genres=lists))
    assert list(expected.item_ids) == ["genres=Action", "genres=Film Noir", "genres=Sci-Fi"]
    for write in ("|".join, ", ".join, ";".join, repr):
        assert vectorize(table(genres=list(map(write, lists)))) == expected


def test_cosine_is_the_weighted_mean_over_columns():
    features = table(
        a=["x", "x", "y"], plot=["one two three four", "five six seven eight", "One, two; three FOUR!"]
    )
    assert cosines(vectorize(features, kinds={"plot": "text"}))[0] == pytest.approx([1, 0.5, 0.5])
    weighted = vectorize(features, {"a": 3, "plot": 1}, kinds={"plot": "text"})
    assert cosines(weighted)[0] == pytest.approx([1, 0.75, 0.25])


def test_near_numbers_are_alike():
    few = cosines(vectorize(table(age=[24, 25, 60, None])))[0]
    assert few[1] > 0.8
    assert few[2] == few[3] == 0
    many = cosines(vectorize(table(price=[*range(200), 1e12])))[100]
    assert many[101] > 0.99 > many[110] > many[130] > many[160] > many[199] == 0


def test_words_ignore_case_and_accents_and_split_unspaced_scripts():
    vectors = vectorize(table(title=["Amélie's CAFÉ", "東京", None]))
    assert [list(row) for row in vectors.values()] == [
        ["title=amelies", "title=cafe"],
        ["title=京", "title=東"],
        [],
    ]


def test_row_order_does_not_matter():
    rows = [{"id": n, "tag": "aAb"[n % 3], "size": n * n, "title": f"part {n % 4}"} for n in range(9)]
    assert vectorize(rows) == vectorize(rows[::-1])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"columns": ["genre"]}, "Did you mean 'genres'"),
        ({"columns": {"genres": -1}}, "weight of column 'genres'"),
        ({"columns": []}, "No column describes"),
        ({"columns": ["extra"]}, "Column 'extra' holds struct"),
        ({"kinds": {"genres": "words"}}, "kind of column 'genres'"),
    ],
)
def test_wrong_settings_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        vectorize(table(genres=["a|b", "b"], extra=[{"a": 1}] * 2), **settings)


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_ngrams_match_scikit_learn(n):
    names = ["acme corp", "acme corporation", "bananas 123", "москва", "東京都 abc"]
    peer = TfidfVectorizer(analyzer="char", ngram_range=(n, n))
    theirs = peer.fit_transform(f" {name} " for name in names).toarray()
    ours = ngrams(names, n)
    for name, weights in zip(names, theirs, strict=True):
        expected = {gram: weights[at] for gram, at in peer.vocabulary_.items() if weights[at]}
        assert dict(ours[name]) == pytest.approx(expected)


def test_ngrams_share_weights_through_a_corpus():
    known = ["Café Noir", "Cafe Blanc", "Bar"]
    typed = ngrams({1: "CAFE, noir!", 2: None, 3: "?", 4: "zzz"}, corpus=known)
    assert typed[1] == ngrams(known)["Café Noir"]
    assert [len(row) for row in typed.values()] == [9, 0, 0, 3]
    assert np.all(typed.matrix.values > 0)


def test_ngrams_of_little_or_nothing():
    assert ngrams([]) == {}
    assert ngrams(["a"], n=5) == {"a": {" a   ": 1}}
    with pytest.raises(InputError, match="list of texts"):
        ngrams("Acme")
