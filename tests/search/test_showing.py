"""Graphs and lists of matches carry titles, show in a notebook, and become data frames."""

import pyarrow as pa
import pytest

import nearkin as nk

TITLES = ["<b>Tea</b>", "Cup", "<b>Tea</b>", "Cup", "Jam"]
ORDERS = pa.table({"customer": [*"aabbb"], "sku": [*"TCTCJ"], "description": TITLES})


def test_lists_of_items_know_their_titles():
    items = nk.Ratings(ORDERS).T
    for matches in (nk.top_matches(items, "C"), nk.neighbors(items)["C"]):
        assert matches.titles == ["<b>Tea</b>", "Jam"]
        assert "&lt;b&gt;Tea" in matches._repr_html_()
        assert list(matches.to_pandas()) == matches.to_polars().columns == ["id", "title", "score", "overlap"]
    assert nk.top_matches(items.T, "a").titles == [None]


def test_a_graph_as_a_table():
    graph = nk.neighbors(nk.Ratings(ORDERS).T, 1)
    assert graph.to_pandas()["neighbor"].tolist() == graph.to_polars()["neighbor"].to_list() == [*"TTC"]
    assert graph.to_pandas(titles=True)["neighbor_title"].tolist() == ["<b>Tea</b>", "<b>Tea</b>", "Cup"]
    assert graph.to_polars(titles={"J": {"title": "Honey"}})["id_title"].to_list() == [None, "Honey", None]
    assert "&lt;b&gt;Tea" in graph._repr_html_()
    with pytest.raises(nk.InputError, match="no titles of their own"):
        nk.neighbors(ORDERS).to_arrow(titles=True)


def test_a_large_graph_shows_only_its_start():
    page = nk.neighbors({row: {"shared"} for row in range(50)}, 30)._repr_html_()
    assert page.count("<tr>") == 21
    assert "and 1,480 more" in page
