"""What a search keeps is never stale, and goes when its ratings do."""

import weakref

import numpy as np
import pytest
from scipy import sparse

import nearkin as nk
from nearkin.search.space import Space


@pytest.mark.parametrize("other", [sparse.csr_array(np.ones((2, 4))), np.ones((2, 4))])
def test_matrices_of_different_widths_are_refused(other):
    rows = sparse.csr_array(np.ones((2, 3)))
    with pytest.raises(nk.InputError, match=r"length 3, but .* have 4"):
        nk.neighbors(rows, against=other)
    with pytest.raises(nk.InputError, match=r"length 4, but .* have 3"):
        nk.top_matches(other, 0, against=rows)


@pytest.mark.parametrize("is_against", [False, True])
def test_a_graph_of_an_edited_matrix_is_not_updated(is_against):
    matrix = sparse.csr_array(np.arange(1.0, 13).reshape(4, 3))
    graph = nk.neighbors(matrix.copy(), 2, against=matrix) if is_against else nk.neighbors(matrix, 2)
    later = graph.updated()
    matrix.data[0] = 50
    for stale in (graph, later) if is_against else (graph,):
        with pytest.raises(nk.InputError, match="edited after the search"):
            stale.updated(add=[(1, 1, 2.0)])


def test_a_prepare_that_reads_a_changed_dict():
    settings, critics = {"power": 1}, nk.datasets.critics()
    metric = nk.Metric(
        (0.0,),
        nk.metrics.add_product,
        lambda state, pair, _: state[0],
        prepare=lambda rows, _: (rows.values ** settings["power"], rows.sizes),
    )
    graph = nk.neighbors(critics, 2, metric)
    assert nk.top_matches(critics, "Toby", 1, metric)[0].score > 30
    settings["power"] = 0
    assert nk.top_matches(critics, "Toby", 1, metric)[0].score == 3
    assert graph.updated(add=[("Lisa Rose", "Alien", 4.0)])["Toby"][0].score == 3


def test_prepared_rows_live_as_long_as_their_ratings():
    rows = nk.Ratings({"p": {"a": 1}, "q": {"a": 2}})
    index = weakref.ref(Space.of(rows, nk.metrics.cosine).index)
    assert Space.of(rows, nk.metrics.cosine.limited(min_overlap=2)).index is index()
    del rows
    assert index() is None
