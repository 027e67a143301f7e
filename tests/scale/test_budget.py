"""Work stays inside `memory`, or is refused before it starts."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

import nearkin as nk
from nearkin.core import cgroups, memory
from nearkin.core.matrix import Matrix
from nearkin.core.progress import listening
from nearkin.search.space import rows_from
from tests.recommenders import shop
from tests.scale.jobs import assert_same_bits, peak_of, stars


@pytest.mark.parametrize(
    ("given", "n_bytes"), [("2GB", 2 * 10**9), ("512 MiB", 2**29), ("1.5m", 1_500_000), (4e6, 4_000_000)]
)
def test_sizes(given, n_bytes):
    assert memory.bytes_in(given) == n_bytes


@pytest.mark.parametrize("given", ["lots", "", "-1GB", 8, True, float("nan"), float("inf"), [1]])
def test_a_bad_size_is_named(given):
    with pytest.raises(nk.InputError, match="memory is a size such as '2GB'"):
        nk.neighbors(stars(), memory=given)


@pytest.mark.parametrize(
    ("line", "limit"),
    [
        ("0::/", "memory.max"),
        ("0::/pod/box", "pod/box/memory.max"),
        ("0::/pod/box", "pod/memory.max"),
        ("4:cpu,memory:/pod/box", "memory/pod/memory.limit_in_bytes"),
        ("4:memory:/seen/from/the/host", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_container_limit_lowers_the_default(line, limit, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(f"7:pids:/other\n{line}\n")
    monkeypatch.setattr(cgroups, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    (tmp_path / limit).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / limit).write_text("max\n")
    assert memory._free() > 10**6
    (tmp_path / limit).write_text("1000\n")
    assert memory._free() == 0


def test_a_budget_that_would_mean_thousands_of_tiny_tiles_is_refused(tiles_run):
    with pytest.raises(nk.InputError, match=r"Even in tiles.* 1\d\.\d MB.*Raise memory="):
        nk.neighbors(np.ones((1025, 2100), np.float32), 10, memory="3MB")
    assert not tiles_run


@pytest.mark.parametrize("metric", ["cosine", pytest.param("adjusted_cosine", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("shape", "budget"),
    [((2000, 1500, 600_000), 8e6), ((20_000, 15_000, 80_000), 14e6), ((300, 60_000, 600_000), 12e6)],
)
def test_the_peak_stays_under_the_budget(shape, budget, metric, tiles_run):
    wanted = nk.neighbors(stars(*shape), 5, metric)
    graph, peak = peak_of(lambda: nk.neighbors(stars(*shape), 5, metric, threads=2, memory=budget))
    assert tiles_run
    assert peak < budget
    assert_same_bits(graph, wanted)


def test_a_stream_needs_less_than_its_results():
    def count():
        return sum(map(len, nk.neighbor_blocks(stars(2000, 300, 60_000), 600, threads=1, memory="12MB")))

    n_matches, peak = peak_of(count)
    assert peak < 12e6 < n_matches * 16


def test_little_free_memory_brings_tiles_by_default(tiles_run, monkeypatch):
    wanted = nk.neighbors(stars(), 7)
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "_free", lambda: 2_000_000)
    assert_same_bits(nk.neighbors(stars(), 7, threads=1), wanted)
    assert tiles_run


def mapped(matrix, folder):
    names = ("data", "indices", "indptr")
    for name in names:
        np.save(folder / name, getattr(matrix, name))
    return sparse.csr_array(tuple(np.load(folder / f"{name}.npy", "r") for name in names), matrix.shape)


@pytest.mark.slow
def test_a_mapped_matrix_is_not_copied(tmp_path):
    held = stars(3000, 4000, 3_500_000)
    matrix = mapped(held, tmp_path)
    graph, peak = peak_of(lambda: nk.neighbors(matrix, 5, threads=1, memory="9MB"))
    assert peak < 9e6 < matrix.indices.nbytes
    assert np.shares_memory(graph.rows.matrix.values, matrix.data)
    assert np.shares_memory(graph.rows.matrix.indices, matrix.indices)
    assert_same_bits(graph, nk.neighbors(held, 5))


def test_offsets_past_32_bits_reach_the_right_entries(tmp_path):
    """The files are sparse: only the last rows are ever written or read."""
    small, start = rows_from(stars(), nk.metrics.cosine).matrix, 2**32 + 5
    arrays = []
    for name in ("indices", "values"):
        entries = getattr(small, name)
        arrays.append(np.memmap(tmp_path / name, entries.dtype, "w+", shape=start + len(entries)))
        arrays[-1][start:] = entries
    huge = Matrix(np.append(0, start + small.indptr), *arrays, small.n_columns)
    rows = np.arange(small.n_rows)
    for part in (huge.between(1, huge.n_rows), huge.take(rows + 1)):
        assert (part.to_scipy() != stars()).nnz == 0
    postings = Matrix(*huge.rows_by_columns(rows + 1, small.column_sizes, huge.values), huge.n_rows)
    assert np.array_equal(postings.indices, small.T.indices + 1)
    assert np.array_equal(postings.values, small.T.values)


def test_too_many_results_are_refused_before_any_work(tiles_run, monkeypatch):
    monkeypatch.setattr(memory, "_free", lambda: 16 * 10**9)
    everyone_has_one_item = sparse.csr_array(np.ones((70_000, 1), np.float32))  # 4.9 billion matches
    with pytest.raises(nk.InputError, match=r"about 15\d\.\d GB, and the memory budget is 12\.0 GB.*stream"):
        nk.neighbors(everyone_has_one_item, None)
    assert not tiles_run


def test_a_budget_too_small_for_one_row_is_refused(tiles_run, tmp_path):
    with pytest.raises(nk.InputError, match=r"would take about [\d.]+ MB, and the memory budget is 5\.0 kB"):
        nk.write_neighbors(stars(), tmp_path / "out", memory="5kB")
    assert not tiles_run
    assert not list(tmp_path.iterdir())


def test_one_user_with_a_million_clicks():
    n = 1_000_000
    rows = np.concatenate([np.zeros(n, np.int32), 1 + np.arange(20_000, dtype=np.int32) // 2])
    columns = np.concatenate([np.arange(n, dtype=np.int32), np.arange(20_000, dtype=np.int32) * 50])
    clicks = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)))
    graph, peak = peak_of(lambda: nk.neighbors(clicks, 3, threads=2, memory="200MB"))
    assert peak < 200e6
    assert [match.id for match in graph[0]] == [10_000, 9999, 9998]
    assert graph[77] == [(0, pytest.approx(2 / (2 * n) ** 0.5), 2)]


@pytest.mark.slow
@pytest.mark.parametrize("budget", [None, "12MB"])
def test_one_item_that_everyone_has(budget):
    """Every pair of users meets. That is cut into short steps, and never held."""
    n, steps = 20_000, set()
    columns = np.column_stack([np.zeros(n), 1 + np.arange(n) // 2]).astype(np.int32).ravel()
    clicks = sparse.csr_array((np.ones(2 * n, np.float32), columns, np.arange(n + 1, dtype=np.int32) * 2))
    with listening(lambda task, done: steps.add(done)):
        graph, peak = peak_of(lambda: nk.neighbors(clicks, 2, threads=1, memory=budget))
    assert peak < (12e6 if budget else 100e6)
    assert len(steps) > (3 if budget else 16)
    assert [(match.id, match.overlap) for match in graph[6]] == [(7, 2), (n - 1, 1)]


@pytest.mark.parametrize("name", ["item-knn", "user-knn", "ease", "chain", "own"])
def test_recommendations_in_small_blocks_are_the_same(name):
    model, options = shop.fitted(name), {"exclude": {"u7": ["i3", "i4"], "u30": ["i9"]}, "cap": {"studio": 1}}
    blocks = list(model.recommend_blocks(3, memory="20kB", **options))
    assert len(blocks) > 3
    assert pa.concat_tables(blocks) == model.recommend_all(3, **options)


@pytest.mark.parametrize("model", [nk.ItemKNN(), nk.UserKNN(), nk.Baseline()], ids=lambda model: model.name)
def test_recommending_stays_under_the_budget(model):
    model.fit(stars(4000, 600, 100_000))
    n_rows, peak = peak_of(lambda: sum(map(len, model.recommend_blocks(50, threads=1, memory="4MB"))))
    assert peak < 4e6 < n_rows * 24


def test_recommendations_that_cannot_be_held_are_refused():
    with pytest.raises(nk.InputError, match=r"about 4\.\d MB, .* 1\.0 MB.*recommend_blocks"):
        nk.Popular().fit(stars()).recommend_all(100, memory="1MB")


def test_fit_keeps_to_the_budget(tiles_run):
    wanted = nk.ItemKNN(k=5).fit(stars())
    assert not tiles_run
    assert_same_bits(nk.ItemKNN(k=5, threads=1).fit(stars(), memory="600kB").graph, wanted.graph)
    assert tiles_run
