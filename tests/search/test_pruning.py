"""Searches that prune by a bound give the bits of the full search."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info

import nearkin as nk
from nearkin.engine.pruning import dense, prefix, routes
from tests.scale.jobs import assert_same_bits, peak_of


def without_bound(name, **limits):
    return replace(nk.metrics.get(name, **limits), geometry=None)


@pytest.fixture
def unproven(monkeypatch):
    """For each dense search, the share of rows that it left to the full search."""
    shares, search = [], dense.search

    def noting(*arguments):
        best, left = search(*arguments)
        shares.append(len(left) / len(best.sizes))
        return best, left

    monkeypatch.setattr(dense, "search", noting)
    monkeypatch.setattr(dense, "_LEAST_WORK", 0)
    return shares


@pytest.fixture
def joins(monkeypatch):
    """A mark for each search by prefixes."""
    marks, search = [], prefix.search
    monkeypatch.setattr(prefix, "search", lambda *arguments: marks.append(1) or search(*arguments))
    return marks


def vectors(kind, n=1100, width=24):
    random = np.random.default_rng(0)
    made = random.normal(size=(n, width))
    if kind == "near-duplicates":  # closer than float32 can tell, in groups larger than a heap
        made[:200] = np.repeat(made[:5], 40, axis=0) * (1 + 1e-8 * random.normal(size=(200, width)))
    elif kind == "twins and zeros":
        made[:120], made[120:125] = np.repeat(made[:4], 30, axis=0), 0
    elif kind == "ties":
        made = random.integers(-1, 2, (n, width)).astype(float)
    elif kind == "far from the origin":
        made += 1e7
    elif kind == "unlike lengths":
        made *= 10.0 ** random.integers(-30, 12, (n, 1))
    elif kind == "float32":
        made = made.astype(np.float32)
    elif kind == "tiny":
        made *= 1e-24
    return random.permutation(made)


@pytest.mark.parametrize("metric", ["cosine", "dot", "euclidean"])
@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "near-duplicates",
        "twins and zeros",
        "ties",
        "far from the origin",
        "unlike lengths",
        "tiny",
        "float32",
    ],
)
def test_embeddings(kind, metric, unproven):
    rows = vectors(kind)
    assert_same_bits(nk.neighbors(rows, 5, metric, threads=2), nk.neighbors(rows, 5, without_bound(metric)))
    (share,) = unproven
    assert kind != "plain" or share == 0
    assert kind != "near-duplicates" or 0.1 < share < 0.5


@pytest.mark.parametrize(
    ("metric", "limits"),
    [("cosine", {"min_score": 0.5}), ("centered_cosine", {"shrink": 9}), ("euclidean", {"min_score": 0.17})],
)
def test_embeddings_against_others_and_with_limits(metric, limits, unproven):
    rows, known = vectors("plain", 90)[::-1] + 0.25, vectors("twins and zeros")
    wanted = nk.neighbors(rows, 7, without_bound(metric, **limits), against=known)
    assert_same_bits(nk.neighbors(rows, 7, metric, against=known, **limits), wanted)
    assert unproven[0] < 0.5


@pytest.mark.parametrize("geometry", ["cosine", "dot", "euclidean"])
def test_no_score_passes_its_ceiling(geometry):
    metric = nk.metrics.get(geometry)
    for kind in ("near-duplicates", "unlike lengths", "far from the origin"):
        graph = nk.neighbors(vectors(kind, 250), None, metric)
        rows = nk.search.space.Space.new(graph.rows, metric).candidates
        left, right = dense._vectors(rows, rows, metric)
        scores = graph.to_scipy().tocoo()
        assert (dense._ceiling(left @ right.T, metric, 24)[scores.coords] >= scores.data).all()


def test_an_altered_copy_of_a_metric_is_not_pruned(unproven):
    farthest = replace(nk.metrics.dot, finish=lambda state, pair, params: -state[0])
    rows = vectors("plain")
    assert nk.neighbors(rows, 1, farthest)[0][0].id == (rows @ rows[0]).argmin()
    assert not unproven


def test_pruning_in_tiles(unproven, joins, monkeypatch):
    monkeypatch.setattr(routes, "_BYTES_PER_THREAD", 0)
    for rows, limits in [
        (vectors("twins and zeros", 2000), {}),
        (nk.ngrams(names(2500)), {"min_score": 0.8}),
    ]:
        wanted = nk.neighbors(rows, 3, without_bound("cosine", **limits))
        assert_same_bits(nk.neighbors(rows, 3, **limits, threads=1, memory="3MB"), wanted)
    assert min(len(unproven), len(joins)) > 3


def test_blas_gets_its_threads_back(unproven):
    before = threadpool_info()
    nk.neighbors(vectors("plain"), 3)
    assert unproven
    assert threadpool_info() == before


@functools.cache
def names(count, seed=0):
    """Three words each, of which a few are common. Many differ from another by one letter."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefghiklmnoprstu"), size)) for size in random.integers(3, 8, 900)]
    random, shares = np.random.default_rng(seed), 1 / np.arange(2, 902)
    made = [" ".join(three) for three in random.choice(words, (count, 3), p=shares / shares.sum())]
    return dict(enumerate(made[at - 1][1:] if at % 3 == 1 else name for at, name in enumerate(made)))


@pytest.mark.parametrize(("k", "min_score"), [(None, 0.8), (None, 0.6), (2, 0.7), (None, 1.0)])
def test_names_above_a_threshold(k, min_score, joins):
    rows = nk.ngrams({**names(2500), **dict.fromkeys(range(2500, 2800), "a hundred twins"), 2800: ""})
    wanted = nk.neighbors(rows, k, without_bound("cosine", min_score=min_score))
    assert not joins
    assert_same_bits(nk.neighbors(rows, k, min_score=min_score, threads=2), wanted)
    assert joins


def test_a_pair_right_at_the_threshold_is_kept(joins):
    rows = nk.ngrams(names(1500))
    scores = np.unique(nk.neighbors(rows, 3).best.scores)
    for score in scores[scores > 0.7][::150]:
        assert nk.neighbors(rows, None, min_score=score).best.scores.min() == score
    assert joins


def test_a_join_of_two_lists_with_signs_and_stored_zeros(joins):
    rows, known = nk.ngrams(names(600) | {0: "xyz zyx"}), nk.ngrams(names(1500))
    rows, known = (
        one.with_values(
            one.matrix.values * np.random.default_rng(0).choice([1] * 20 + [0, -1], one.n_ratings)
        )
        for one in (rows, known)
    )
    wanted = nk.neighbors(rows, None, without_bound("cosine", min_score=0.7, shrink=1), against=known)
    assert_same_bits(nk.neighbors(rows, None, min_score=0.7, shrink=1, against=known), wanted)
    assert joins


def one_column_for_all(n):
    """Every pair meets, but only twins score high: pairs of rows, and the first 100 rows."""
    own = 1 + np.where(np.arange(n) < 100, 0, np.arange(n) // 2)
    columns = np.column_stack([np.zeros(n), own]).astype(np.int32).ravel()
    return sparse.csr_array((np.ones(2 * n), columns, np.arange(n + 1, dtype=np.int32) * 2))


@pytest.mark.parametrize("memory", [None, "12MB"])
@pytest.mark.parametrize("metric", ["cosine", "jaccard"])
def test_the_memory_of_a_join_follows_its_result(metric, memory):
    rows = one_column_for_all(6000)  # room for all pairs would take 2 GB
    graph, peak = peak_of(lambda: nk.neighbors(rows, None, metric, min_score=0.9, threads=1, memory=memory))
    assert peak < (12e6 if memory else 60e6)
    assert graph.best.sizes.tolist() == [99] * 100 + [1] * 5900
    assert_same_bits(graph, nk.neighbors(rows, 99, without_bound(metric, min_score=0.9)))


def test_a_join_that_outgrows_its_budget_is_refused_but_can_stream():
    rows, options = one_column_for_all(1200), {"min_score": 0.1, "threads": 1, "memory": "20MB"}
    with pytest.raises(nk.InputError, match=r"found so far .* budget is 20\.0 MB.*min_score="):
        nk.neighbors(rows, None, **options)
    assert sum(map(len, nk.neighbor_blocks(rows, None, **options))) == 1200 * 1199


def test_the_default_k_does_not_cut_a_join_in_silence(tmp_path):
    rows = np.ones((150, 2))
    for search in (
        lambda: nk.neighbors(rows, min_score=0.8),
        lambda: list(nk.neighbor_blocks(rows, min_score=0.8)),
        lambda: nk.write_neighbors(rows, tmp_path / "parts", min_score=0.8),
        lambda: nk.write_neighbors(rows, tmp_path / "all.parquet", min_score=0.8),
    ):
        with pytest.warns(nk.NearkinWarning, match="150 of the lists .* pass k=None"):
            search()
    assert len(nk.neighbors(rows, 100, min_score=0.8)[0]) == len(nk.neighbors(rows)[0]) == 100


def test_groups_follow_chains_of_matches():
    rows = {"z": {1, 2}, "y": {2, 3}, "x": {3, 4}, "a": {9}, "p": {6}, "q": {6}}
    groups = nk.neighbors(rows, 1, min_score=0.4).groups().to_pydict()
    assert groups == {"id": [*"apqxyz"], "group": [2, 1, 1, 0, 0, 0]}
    with pytest.raises(nk.InputError, match="one table"):
        nk.neighbors(rows, against=rows).groups()
