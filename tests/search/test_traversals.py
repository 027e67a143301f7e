"""Every metric agrees with the reference, and no choice of the engine changes a bit of the result."""

import random

import numpy as np
import pytest

import nearkin as nk
from nearkin.engine.plan import forced
from tests import reference
from tests.tables import (
    NAMES,
    PARAMS,
    TRAVERSALS,
    assert_agree,
    assert_graphs_agree,
    expected,
    metric_of,
    table,
    tiered,
)

# Each kind of value is stored and summed in its own way. A random walk has no negative steps.
CASES = [
    tiered(name, kind)
    for name in NAMES
    for kind in ("stars", "reals")
    if (name, kind) != ("rp3beta", "reals")
]
CASES += [
    (name, kind)
    for name in ("cosine", "jaccard", "pearson")
    for kind in ("clicks", "halves", "bytes", "counts", "signs")
]
CASES += [("degree_weighted", "clicks"), ("rp3beta", "clicks")]


def test_the_reference_covers_the_catalogue():
    assert sorted(NAMES) == sorted(nk.metrics.NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_each_formula_gives_the_references_matches(name):
    rows = table("stars", 14)
    with forced("plain"):
        graph = nk.neighbors(rows, None, metric_of(name))
    assert_graphs_agree(graph, reference.neighbors(rows, name, *PARAMS.get(name, ())))


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_every_traversal_gives_the_same_right_matches(name, kind):
    rows, metric = nk.Ratings(table(kind)), metric_of(name)
    with forced("plain"):
        everything = nk.neighbors(rows, None, metric)
    assert_graphs_agree(everything, expected(kind, name))
    for traversal in TRAVERSALS[1:]:
        for k, block_rows, threads in ((100, None, 1), (1, 1, 3), (6, 17, 2)):
            with forced(traversal, block_rows):
                graph = nk.neighbors(rows, k, metric, threads=threads)
            assert dict(graph) == {id: found[:k] for id, found in everything.items()}, (traversal, k)


@pytest.mark.parametrize("name", [tiered(name) for name in NAMES])
def test_one_row_and_one_pair_agree_with_the_whole_graph(name):
    rows, metric = nk.Ratings(table("stars")), metric_of(name)
    graph, known = nk.neighbors(rows, 6, metric), reference.Table(table("stars"))
    for id in ["twin", "loner", "empty", *list(rows)[::9]]:
        for traversal in ("plain", "scatter", "direct"):
            with forced(traversal):
                assert nk.top_matches(rows, id, 6, metric) == graph[id]
        for match in graph[id]:
            assert nk.similarity(id, match.id, metric, within=rows) == match.score
        for other in list(rows)[::5]:
            right = reference.similarity_within(known, id, other, name, *PARAMS.get(name, ()))
            wanted = None if right is None else pytest.approx(right, rel=1e-9, abs=1e-12)
            assert nk.similarity(id, other, metric, within=rows) == wanted
            if name in reference.OF_TWO_ROWS:
                assert nk.similarity(rows[id], rows[other], metric) == wanted


@pytest.mark.parametrize("name", [tiered(name) for name in NAMES])
def test_items_are_the_rows_of_the_transpose(name):
    items = nk.Ratings(table("stars")).T
    users = {user: {item: row[user] for item, row in items.items() if user in row} for user in items.item_ids}
    filled = nk.Ratings({user: row for user, row in users.items() if row}).T
    wanted = reference.neighbors(filled, name, *PARAMS.get(name, ()), rows_are_items=True)
    assert_graphs_agree(nk.neighbors(filled, 5, metric_of(name)), wanted, 5)


@pytest.mark.parametrize("name", ["cosine", "pearson", "manhattan", "adjusted_cosine", "pearson_baseline"])
def test_the_order_of_the_input_changes_no_bit(name):
    entries = [(id, column, value) for id, row in table("reals").items() for column, value in row.items()]
    first = nk.neighbors(entries, 6, name)
    for seed in range(3):
        assert nk.neighbors(random.Random(seed).sample(entries, len(entries)), 6, name) == first


@pytest.mark.parametrize("traversal", TRAVERSALS)
@pytest.mark.parametrize("name", ["cosine", "pearson", "tversky"])
@pytest.mark.parametrize(
    "limits",
    [
        {"min_overlap": 3},
        {"shrink": 10},
        {"min_score": 0.5},
        {"min_overlap": 2, "shrink": 2.5, "min_score": -0.13},
    ],
    ids=str,
)
def test_limits_apply_before_the_cut(traversal, name, limits):
    rows = table("stars", 30)
    with forced(traversal):
        graph = nk.neighbors(rows, 4, metric_of(name), **limits)
    assert_graphs_agree(graph, reference.neighbors(rows, name, *PARAMS.get(name, ()), **limits), 4)


@pytest.mark.parametrize(
    "name",
    [*map(tiered, ["cosine", "pearson", "manhattan", "jaccard", "tversky", "centered_cosine", "spearman"])],
)
def test_against_aligns_columns_by_id(name):
    known = table("stars")
    # These lack some known columns, have others of their own, and use some of the same row ids.
    new = {
        id: {column + 4 if column != "own" else "new": value for column, value in row.items()}
        for id, row in table("stars", 12, seed=1).items()
    }
    metric, params = metric_of(name), PARAMS.get(name, ())
    wanted = {
        id: reference.matches(reference.Table({**known, "?": row}), "?", name, *params)
        for id, row in new.items()
    }
    for traversal in TRAVERSALS:
        with forced(traversal, block_rows=5):
            assert_graphs_agree(nk.neighbors(new, 5, metric, against=known), wanted, 5)
            assert_agree(nk.top_matches(new, "twin", 5, metric, against=known), wanted["twin"], 5)


@pytest.mark.parametrize("name", [*map(tiered, ["cosine", "euclidean", "pearson"])])
def test_float32_vectors(name):
    vectors = np.random.default_rng(4).normal(size=(70, 5)).astype(np.float32)
    wanted = reference.neighbors({id: dict(enumerate(row)) for id, row in enumerate(vectors.tolist())}, name)
    for traversal in TRAVERSALS:
        with forced(traversal):
            assert_graphs_agree(nk.neighbors(vectors, 5, name), wanted, 5)


@pytest.mark.parametrize("last", [None, 7.25])
def test_weighted_clicks_in_long_rows(last):
    """One value for each column is held as bits, unless the very last entry differs. Overlaps pass a byte."""
    source = np.random.default_rng(0)
    values = np.where(source.random((70, 900)) < 0.7, source.normal(size=900), np.nan)
    values[-1, -1] = last or values[-1, -1]
    rows, found = nk.Ratings(values), []
    for traversal, block_rows in (("scatter", None), ("panel", None), ("panel", 9)):
        with forced(traversal, block_rows):
            found.append([dict(nk.neighbors(rows, 70, "dot", against=other)) for other in (None, rows)])
    assert found[0] == found[1] == found[2]
    best = found[0][0][69][0]
    assert best.score == pytest.approx(np.nansum(values[69] * values[best.id]), rel=1e-9)
    assert best.overlap > 255


@pytest.mark.parametrize("seed", range(12))
def test_random_shapes_and_plans_on_many_ties(seed):
    """Large enough for shortlists to overflow, so the oracle is the whole product in NumPy."""
    source = np.random.default_rng(seed)
    n_rows, n_columns = int(source.integers(2, 900)), int(source.integers(1, 60))
    held = source.random((n_rows, n_columns)) < source.random((n_rows, 1)) ** source.integers(1, 6)
    values = source.choice([[1], [1, 2], [-1, 1], [0.5, 300]][seed % 4], held.shape) * held
    k = int(source.choice([1, 2, 10, 64, 200]))
    products, overlaps = values @ values.T, held.astype(int) @ held.T
    np.fill_diagonal(overlaps, 0)
    wanted = {}
    for id in range(n_rows):
        others = np.flatnonzero(overlaps[id])
        best = others[np.lexsort((others, products[id, others]))[::-1][:k]]
        wanted[id] = list(
            zip(best.tolist(), products[id, best].tolist(), overlaps[id, best].tolist(), strict=True)
        )
    rows = nk.Ratings(np.where(held, values, np.nan), wide=True, missing=0)
    for traversal, head in [
        (None, None),
        ("scatter", None),
        ("direct", None),
        ("panel", None),
        ("mixed", int(source.integers(n_rows))),
    ]:
        with forced(traversal, int(source.integers(1, 300)), head):
            assert dict(nk.neighbors(rows, k, "dot", threads=int(source.integers(1, 5)))) == wanted, traversal
