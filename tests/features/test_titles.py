"""Finding what a typed title means."""

import numpy as np
import pytest

import nearkin as nk
from nearkin.core.ids import Ids
from nearkin.features.titles import TitleIndex, resolve

CATALOGUE = {
    "Lighthouse, The (1972)": 190,
    "Lighthouse: Part II, The (1974)": 230,
    "The Lighthouse Keeper's Cat (1991)": 2,
    "Reef, The (1996)": 120,
    "The Reef and the Raft (2003)": 2,
    "TIN·Y (2008)": 100,
    "Moth-Man (2002)": 120,
    "Moth-Man 2 (2004)": 80,
    "Baker's Dozen (1993)": 220,
    "Élodie (Vie d'Élodie, La) (2001)": 90,
    "Schiff, Das (1981)": 30,
    "Duke (1990)": 15,
    "Duke (1996)": 20,
    "Frost (1995)": 100,
    "Frost (1972)": 1,
    "Moth (1950)": 1,
    "3 (2010)": 50,
    "東京の夜": 3,
}
TITLES, POPULARITY = list(CATALOGUE), np.array(list(CATALOGUE.values()))
INFO = nk.Features({id: {"title": title} for id, title in enumerate(TITLES)})


def found(text, n=3):
    return [TITLES[at] for at in TitleIndex(INFO.ids, INFO).search(text, POPULARITY, n)]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("The Lighthouse", "Lighthouse, The (1972)"),
        ("the reef", "Reef, The (1996)"),
        ("Tin-Y", "TIN·Y (2008)"),
        ("Mothman", "Moth-Man (2002)"),
        ("Baker\u2019s Dozen", "Baker's Dozen (1993)"),
        ("elodie", "Élodie (Vie d'Élodie, La) (2001)"),
        ("Das Schiff", "Schiff, Das (1981)"),
        ("Frost", "Frost (1995)"),
        ("Frost (1972)", "Frost (1972)"),
        ("duke 1990", "Duke (1990)"),
        ("raft", "The Reef and the Raft (2003)"),
        ("5", "TIN·Y (2008)"),
    ],
)
def test_a_clear_title_comes_first_and_resolves(text, title):
    assert found(text)[0] == title
    assert TITLES[resolve(text, INFO.ids, INFO, POPULARITY)] == title


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Duke", "Duke (1996)"),
        ("lighthuose", "Lighthouse, The (1972)"),
        ("doz bak", "Baker's Dozen (1993)"),
        ("Moth", "Moth-Man (2002)"),
        ("2008", "TIN·Y (2008)"),
        ("の夜", "東京の夜"),
    ],
)
def test_an_unclear_title_is_suggested_and_not_taken(text, title):
    assert found(text)[0] == title
    with pytest.raises(nk.UnknownIdError) as raised:
        resolve(text, INFO.ids, INFO, POPULARITY)
    assert f"Did you mean {title!r} (id {TITLES.index(title)})" in str(raised.value)


def test_an_id_wins_where_one_must_be_chosen_and_a_title_in_a_search():
    assert resolve("3", INFO.ids, INFO, POPULARITY) == 3
    assert found("3", 2) == ["3 (2010)", "Reef, The (1996)"]


def test_no_text_lists_the_most_popular_and_a_pattern_is_only_text():
    assert found(" ", 2) == ["Lighthouse: Part II, The (1974)", "Baker's Dozen (1993)"]
    assert found(".*") == found("qqqqqq") == []


def test_ids_without_titles_are_searched_but_never_guessed():
    ids, popularity = Ids.of(["Green Tea", "Jam"]), np.ones(2)
    assert TitleIndex(ids, None).search("tea", popularity, 5).tolist() == [0]
    with pytest.raises(nk.UnknownIdError, match=r"Unknown user 'green tea'\. Did you mean 'Green Tea'\?"):
        resolve("green tea", ids, None, popularity, "user")
    with pytest.raises(nk.UnknownIdError):
        resolve("tea", Ids.of([]), None, np.ones(0))
