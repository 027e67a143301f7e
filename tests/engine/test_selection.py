"""Tables large enough for chunks, buckets, cuts and keys that several positions share."""

import numpy as np
import pytest
from scipy import sparse

import nearkin as nk
from nearkin.core.compiling.kernel import kernel
from nearkin.engine import twins
from nearkin.engine.kernels.selection import cut, slack_for, sort
from nearkin.engine.plan import forced

ROWS = 9000
CHECKED = np.arange(0, ROWS, 449)


def table(kind):
    rng = np.random.default_rng(1)
    held = rng.random((ROWS, 24)) < rng.uniform(0.02, 0.5, (ROWS, 1))
    values = {
        "all tied": np.ones(held.shape),
        "stars": rng.integers(0, 11, held.shape) / 2,
        "signed": rng.integers(-9, 9, held.shape),
    }
    rows, columns = np.nonzero(held)
    return sparse.csr_array((values[kind][held].astype(float), (rows, columns)), shape=held.shape), held


@pytest.mark.parametrize("kind", ["all tied", "stars", "signed"])
@pytest.mark.parametrize(
    "k", [pytest.param(1, marks=pytest.mark.slow), 30, pytest.param(700, marks=pytest.mark.slow)]
)
def test_the_best_k_are_those_of_a_full_sort(kind, k):
    matrix, held = table(kind)
    dense, expected = matrix.toarray(), {}
    for row in CHECKED.tolist():
        overlaps = (held & held[row]).sum(axis=1)
        met = [other for other in np.flatnonzero(overlaps).tolist() if other != row]
        ranked = sorted(zip((dense[met] @ dense[row]).tolist(), met, strict=True), reverse=True)[:k]
        expected[row] = [(other, score, overlaps[other]) for score, other in ranked]
    for traversal in (None, "scatter", "direct", "panel", "mixed"):
        with forced(traversal):
            graph = nk.neighbors(matrix, k, "dot")
        assert {row: graph[row] for row in expected} == expected
    ratings = nk.Ratings(matrix)
    assert {row: nk.top_matches(ratings, row, k, "dot") for row in expected} == expected


@pytest.mark.parametrize("spoiler", [None, 2.25, 2.1, 200.0])
def test_long_rows_and_one_value_that_fits_no_byte(spoiler):
    dense = np.random.default_rng(2).integers(28, 33, (70, 1500)).astype(float)
    dense[3, 1] = spoiler or 32
    with forced("panel"):
        scores = nk.neighbors(sparse.csr_array(dense), None, "dot").to_scipy().toarray()
    np.testing.assert_allclose(scores, dense @ dense.T * (1 - np.eye(70)), rtol=1e-12)


def test_ties_among_more_rows_than_a_key_can_tell_apart():
    count = 2**20 + 700
    found = nk.top_matches(sparse.csr_array(np.ones((count, 1))), 0, 1500, "dot")
    assert [match.id for match in found] == list(range(count - 1, count - 1501, -1))


@pytest.mark.parametrize("unit", [1, 0.5, 0.25])
def test_pearson_on_codes_has_the_bits_of_its_shifted_sums(unit):
    rng = np.random.default_rng(3)
    values = rng.integers(rng.integers(0, 32, (70, 1)), 33, (70, 1500)) * unit
    rows = nk.Ratings(np.where(rng.random(values.shape) < 0.8, values, np.nan))
    with forced("scatter"):
        wanted = dict(nk.neighbors(rows, None, "pearson"))
    for block_rows in (None, 9):
        with forced("panel", block_rows):
            assert dict(nk.neighbors(rows, None, "pearson")) == wanted


@kernel
def top_of(keys, tags, count, k, spare):
    if count > k:
        count, _ = cut(keys, tags, count, k, -(2**63) + 1, spare)
    sort(keys, tags, count, spare)
    return count


KEYS = {
    "any": lambda rng, n: rng.integers(-(2**63) + 1, 2**63 - 1, n),
    "equal": lambda rng, n: np.full(n, 7),
    "few": lambda rng, n: rng.integers(-2, 3, n) << 60,
    "close beside an outlier": lambda rng, n: np.append(2**62, rng.integers(0, 50, n))[:n],
    "powers": lambda rng, n: 1 << rng.integers(0, 62, n),
}


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("n_candidates", [4000, 2**31 - 1])
def test_cutting_and_sorting_any_keys(kind, n_candidates):
    rng = np.random.default_rng(0)
    for count in [*range(140), 255, 256, 257, 3000]:
        for k in (1, 10, 100, 5000):
            keys, tags = np.zeros((2, count + 64), np.int64)
            keys[:count], tags[:count] = (
                KEYS[kind](rng, count),
                rng.choice(n_candidates, count, False) << 32 | 5,
            )
            wanted = sorted(zip(keys[:count].tolist(), tags[:count].tolist(), strict=True), reverse=True)
            kept = top_of(keys, tags, count, k, np.empty(2 * count, np.int64))
            assert min(k, count) <= kept <= k + slack_for(k)
            assert list(zip(keys[:kept].tolist(), tags[:kept].tolist(), strict=True)) == wanted[:kept]


@pytest.mark.parametrize(
    "metric",
    [
        "cosine",
        *(
            pytest.param(spec, marks=pytest.mark.slow)
            for spec in ("cosine:min_score=0.7", "asymmetric_cosine:alpha=0.2")
        ),
    ],
)
def test_rows_of_one_entry_that_share_a_search_get_their_own_lists(metric, monkeypatch):
    rng = np.random.default_rng(5)
    rows = np.repeat(np.arange(3000), np.minimum(rng.zipf(2.2, 3000), 30))
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, rng.integers(1, 16, (2, len(rows))).prod(axis=0))))
    matrix.data[:] = rng.integers(0, 4, matrix.nnz)
    found = []
    for fewest in (1000, 10**9):
        monkeypatch.setattr(twins, "_FEWEST_ROWS", fewest)
        for traversal in ("scatter", "mixed", "panel"):
            with forced(traversal):
                found.append([nk.neighbors(matrix, k, metric) for k in (1, 6, 40)])
    assert (np.diff(matrix.indptr) == 1).sum() > 1900
    assert all(graphs == found[-1] for graphs in found)
