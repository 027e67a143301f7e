"""Tiles give the bits of one piece."""

import numpy as np
import pytest
from scipy import sparse

import nearkin as nk
from nearkin.engine import between, plan
from tests import tables
from tests.scale.jobs import assert_same_bits, stars


@pytest.mark.parametrize("name", tables.NAMES)
def test_every_metric_gives_the_same_bits_in_tiles(name, tiles_run):
    rows, metric = nk.Ratings(tables.table("reals", 40)), tables.metric_of(name)
    if name == "rp3beta":
        rows = rows.with_values(np.abs(rows.matrix.values))
    with plan.forced("plain"):
        assert_same_bits(
            nk.neighbors(rows, 3, metric, threads=1, memory="40kB"), nk.neighbors(rows, 3, metric)
        )
    assert tiles_run.count("within") > 2


@pytest.mark.parametrize("traversal", [None, "panel", "scatter"])
@pytest.mark.parametrize("metric", ["cosine", "asymmetric_cosine:alpha=0.25", "pearson_baseline"])
def test_compiled_tiles_give_the_same_bits(metric, traversal, tiles_run, monkeypatch):
    sweeps, swept = [], between._swept
    monkeypatch.setattr(between, "_swept", lambda *given: sweeps.append(1) or swept(*given))
    wanted = nk.neighbors(stars(), 7, metric, threads=1)
    with plan.forced(traversal):
        assert_same_bits(nk.neighbors(stars(), 7, metric, threads=2, memory="1.8MB"), wanted)
    assert tiles_run.count("both_ways") > 2
    assert traversal is None or bool(sweeps) == (traversal == "panel")


def test_ties_across_tiles_go_to_the_higher_id(tiles_run):
    graph = nk.neighbors(sparse.csr_array(np.full((600, 4), 2, np.float32)), 3, threads=1, memory="300kB")
    assert [[match.id for match in graph[id]] for id in (0, 598)] == [[599, 598, 597], [599, 597, 596]]
    assert tiles_run


@pytest.mark.parametrize(
    "metric", ["cosine", "adjusted_cosine", "pearson_baseline", lambda a, b: len(a) / len(b)]
)
def test_against_in_tiles_aligns_columns(metric, tiles_run):
    rows, known = tables.table("stars", 30, 18, seed=1), tables.table("stars", 40)
    with plan.forced("plain"):
        wanted = nk.neighbors(rows, None, metric, against=known)
        assert_same_bits(nk.neighbors(rows, None, metric, against=known, threads=1, memory="90kB"), wanted)
    assert tiles_run.count("one_way") > 3


def test_vectors_in_tiles(tiles_run):
    vectors = np.random.default_rng(0).normal(size=(400, 16))
    assert_same_bits(nk.neighbors(vectors, 5, threads=1, memory="500kB"), nk.neighbors(vectors, 5))
    assert tiles_run


def test_a_prepare_that_reads_other_rows_is_refused_in_tiles():
    def own(prepare):
        return nk.Metric((0.0,), nk.metrics.add_product, lambda state, pair, _: state[0], prepare=prepare)

    rows = tables.table("reals", 40)
    by_row = own(lambda rows, _: (rows.values - rows.table.lowest, rows.sizes))
    by_block = own(lambda rows, _: (rows.values - rows.values.mean(), rows.sizes))
    with plan.forced("plain"):
        assert_same_bits(
            nk.neighbors(rows, 3, by_row, threads=1, memory="40kB"), nk.neighbors(rows, 3, by_row)
        )
        with pytest.raises(nk.InputError, match="depends on the other rows"):
            nk.neighbors(rows, 3, by_block, threads=1, memory="40kB")


def test_a_small_job_is_not_tiled_and_does_not_ask_what_is_free(tiles_run, monkeypatch):
    monkeypatch.setattr("nearkin.core.memory._free", None)
    assert len(nk.neighbors(stars(), 7)) == 900
    assert len(nk.ItemKNN().fit(nk.datasets.critics()).recommend_all())
    assert not tiles_run
