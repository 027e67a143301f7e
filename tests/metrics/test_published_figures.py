"""Figures from books and other tools. The reference is held to them too."""

import pytest

import nearkin as nk
from tests import reference
from tests.tables import PARAMS, assert_listed, metric_of

CRITICS = nk.datasets.critics()


@pytest.mark.parametrize(
    ("name", "score"),
    [("squared_euclidean", 0.1481481481), ("euclidean", 0.2942980551), ("pearson", 0.3960590172)],
)
def test_lisa_rose_and_gene_seymour(name, score):
    lisa, gene, wanted = CRITICS["Lisa Rose"], CRITICS["Gene Seymour"], pytest.approx(score, abs=1e-10)
    assert nk.similarity(lisa, gene, name) == wanted
    assert nk.similarity("Lisa Rose", "Gene Seymour", name, within=CRITICS) == wanted
    assert reference.similarity(lisa, gene, name) == wanted


def test_critics_like_toby():
    found = nk.top_matches(CRITICS, "Toby", n=3, metric="pearson")
    assert_listed(
        found,
        ("Lisa Rose", 0.9912407072),
        ("Mick LaSalle", 0.9244734516),
        ("Claudia Puig", 0.8934051474),
        places=10,
    )


def test_films_like_superman_returns():
    assert_listed(
        nk.top_matches(CRITICS.T, "Superman Returns", metric="pearson"),
        ("You, Me and Dupree", 0.6579516950),
        ("Lady in the Water", 0.4879500365),
        ("Snakes on a Plane", 0.1118033989),
        ("The Night Listener", -0.1798471948),
        ("Just My Luck", -0.4228900316),
        places=10,
    )


TOP_THREE = {
    "euclidean": [("Michael Phillips", 0.472135955), ("Mick LaSalle", 0.4142135624), ("Claudia Puig", 0.4)],
    "pearson": [("Matt", 0.9912407072), ("Jack Matthews", 0.7470178808), ("Mick LaSalle", 0.5940885258)],
    "manhattan": [("Michael Phillips", 0.4), ("Claudia Puig", 0.2857142857), ("Mick LaSalle", 0.25)],
    "chebyshev": [("Mick LaSalle", 0.5), ("Michael Phillips", 0.5), ("Claudia Puig", 0.5)],
    "agreement": [("Michael Phillips", 0.5), ("Claudia Puig", 0.4), ("Gene Seymour", 0.3333333333)],
}


@pytest.mark.parametrize("name", TOP_THREE)
def test_the_lists_of_a_published_f_sharp_version(name):
    # That version says Matt for Toby, which settles a tie. It does not print its table, and its figures
    # do not fit the book's Claudia Puig: her row here is a reconstruction, one of several that fit.
    rows = {"Matt" if critic == "Toby" else critic: dict(row) for critic, row in CRITICS.items()}
    rows["Claudia Puig"].update({"Snakes on a Plane": 2.5, "The Night Listener": 4.0})
    assert_listed(nk.top_matches(rows, "Lisa Rose", 3, name), *TOP_THREE[name], places=10)
    assert_listed(nk.neighbors(rows, 3, name)["Lisa Rose"], *TOP_THREE[name], places=10)
    by_reference = [nk.Match(*match) for match in reference.neighbors(rows, name)["Lisa Rose"][:3]]
    assert_listed(by_reference, *TOP_THREE[name], places=10)


@pytest.mark.parametrize(
    ("name", "score"),
    [
        ("manhattan", 0.625),
        ("euclidean", 0.7277142574),
        ("chebyshev", 0.7692307692),
        ("minkowski", 0.7517707632),
        ("cosine", 0.9975172548),
        ("pearson", 0.9966158955),
    ],
)
def test_two_plain_vectors(name, score):
    x, y, wanted = [2.4, 2.3, 1.3], [2.1, 2.1, 1.4], pytest.approx(score, abs=1e-10)
    assert nk.similarity(x, y, metric_of(name)) == wanted
    assert reference.similarity(dict(enumerate(x)), dict(enumerate(y)), name, *PARAMS.get(name, ())) == wanted


def test_jaccard_of_two_lists():
    assert nk.similarity([1, 2, 3], [2, 3, 4, 5], "jaccard") == pytest.approx(0.4, abs=1e-12)


@pytest.mark.parametrize(
    ("item", "score"), list(enumerate([0.1216072703, 0.5423213661, 0.6905400105, 0.8706358464]))
)
def test_mahouts_log_likelihood(item, score):
    items = nk.Ratings(dict(enumerate([{0, 1}, {0, 2}, {2, 3, 4}, {0, 1, 2, 3, 4}, {1, 2, 3, 4}]))).T
    wanted = pytest.approx(score, abs=1e-10)
    assert nk.similarity(item, item + 1, "log_likelihood", within=items) == wanted
    assert reference.similarity_within(reference.Table(items), item, item + 1, "log_likelihood") == wanted


@pytest.mark.parametrize(("name", "score"), [("confidence", 0.4016034985), ("lift", 1.5717351405)])
def test_from_yogurt_to_whole_milk(name, score):
    """The counts are those of the Groceries data (Hahsler et al. 2006): 551 of 9,835 baskets hold both."""
    items = {"yogurt": set(range(1372)), "milk": set(range(821, 3334)), "other": set(range(9835))}
    assert nk.similarity("yogurt", "milk", name, within=items) == pytest.approx(score, abs=1e-10)
