"""Awkward numbers give the right score or none: never noise, overflow or a score out of range."""

import math

import numpy as np
import pytest
from scipy import sparse, stats

import nearkin as nk
from nearkin.engine.plan import forced
from tests import reference
from tests.tables import NAMES, PARAMS, metric_of, table, tiered

X, Y = [1, 2, 4, 5, 3], [2, 1, 5, 5, 4]
DISTANCES = ["euclidean", "squared_euclidean", "manhattan", "chebyshev", "minkowski", "msd"]
SCALE_FREE = ["pearson", "spearman", "cosine", "corated_cosine", "centered_cosine", "tanimoto"]


def score(x, y, metric):
    """The score of two vectors, which must be the same in Python and in both compiled traversals."""
    alone = nk.similarity(x, y, metric)
    for traversal in ("scatter", "panel"):
        with forced(traversal):
            found = nk.neighbors(np.array([x, y], float), 1, metric)[0]
        assert [match.score for match in found] == ([] if alone is None else [alone]), traversal
    return alone


def assert_right(x, y, name, *params):
    params = params or PARAMS.get(name, ())
    wanted = reference.similarity(dict(enumerate(x)), dict(enumerate(y)), name, *params)
    metric = getattr(nk.metrics, name)(*params) if params else name
    assert score(x, y, metric) == pytest.approx(wanted, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("name", [*map(tiered, [*DISTANCES, "pearson", "spearman", "centered_cosine"])])
def test_a_large_common_offset_and_tiny_differences(name):
    for offset, unit in [(1e9, 1), (1e15, 1), (1, 2**-50), (1e6, 1e-7)]:
        assert_right([offset + unit * x for x in X], [offset + unit * y for y in Y], name)


@pytest.mark.parametrize("name", ["adjusted_cosine", "pearson_baseline"])
def test_an_offset_does_not_move_the_metrics_of_the_whole_table(name):
    rows = table("stars", 12, 8)
    raised = {id: {column: value + 1e12 for column, value in row.items()} for id, row in rows.items()}
    usual, moved = (nk.neighbors(source, None, name).to_scipy().toarray() for source in (rows, raised))
    np.testing.assert_allclose(moved, usual, atol=1e-9)


@pytest.mark.parametrize("name", [*map(tiered, SCALE_FREE + DISTANCES)])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_huge_and_tiny_values(name, unit):
    x, y = [x * unit for x in X], [y * unit for y in Y]
    right = reference.similarity(dict(enumerate(x)), dict(enumerate(y)), name, *PARAMS.get(name, ()))
    found = score(x, y, metric_of(name))
    # Tanimoto cannot rescale its rows one by one, so it may give up.
    assert found == pytest.approx(right, rel=1e-9, abs=1e-150) or (name, found) == ("tanimoto", None)


@pytest.mark.parametrize("name", ["pearson", "corated_cosine"])
def test_shared_values_far_below_the_rest_of_their_rows(name):
    x, y = (
        {**{at: value * 1e-170 for at, value in enumerate(row)}, own: 1.0}
        for row, own in ((X, "x"), (Y, "y"))
    )
    assert nk.similarity(x, y, name) in (None, pytest.approx(reference.similarity(x, y, name), rel=1e-9))


@pytest.mark.slow
@pytest.mark.parametrize("p", [50, 400, 5000, 1e9, math.inf])
def test_minkowski_with_a_high_p(p):
    for unit in (1e-3, 1, 1000):
        wanted = 1 / (1 + unit * 9 * (2 + (1 / 3) ** p) ** (1 / p))
        assert score([0, 0, 0], [9 * unit, -9 * unit, 3 * unit], nk.metrics.minkowski(p)) == pytest.approx(
            wanted, rel=1e-9
        )


@pytest.mark.parametrize("name", ["pearson", "spearman", "centered_cosine"])
@pytest.mark.parametrize("count", [1, 3, 7, 10])
def test_a_constant_rater_has_no_correlation(name, count):
    assert score([0.7] * count, [3.3] * count, name) is None
    assert score([0.7] * count, list(range(count)), name) is None


@pytest.mark.parametrize("name", ["adjusted_cosine", "pearson_baseline"])
@pytest.mark.parametrize("count", [3, 7, 10])
def test_a_constant_table_leaves_nothing_to_compare(name, count):
    assert nk.similarity(0, 1, name, within=np.full((count, count), 0.7)) is None


def test_a_zero_vector_has_no_cosine_and_stops_nothing():
    rows = {"p": {"a": 0, "b": 0}, "q": {"a": 3, "b": 4}, "r": {"a": 4, "b": 3}}
    assert dict(nk.neighbors(rows)) == {
        "p": [],
        "q": [("r", 0.96, 2)],
        "r": [("q", 0.96, 2)],
    }
    assert score([0, 0], [3, 4], "cosine") is None


@pytest.mark.parametrize("name", ["cosine", "corated_cosine", "pearson", "centered_cosine"])
def test_proportional_rows_score_exactly_one(name):
    for row in np.random.default_rng(2).random((20, 7)):
        assert score(row, row * 3.7, name) == 1
        assert score(row, row * -0.1, name) == -1


@pytest.mark.parametrize("traversal", ["plain", "scatter", "panel"])
@pytest.mark.parametrize(("count", "value"), [(256, 1), (70_000, 255)])
def test_narrow_types_do_not_wrap(traversal, count, value):
    rows = sparse.csr_array(np.full((2, count), value, np.uint8))
    with forced(traversal):
        assert nk.neighbors(rows, 1, "cooccurrence")[0] == [(1, count, count)]
        assert nk.neighbors(rows, 1, "dot")[0] == [(1, count * value**2, count)]
        assert nk.neighbors(np.array([[1], [3]], np.uint8), 1, "manhattan")[0][0].score == reference.rounded(
            1 / 3
        )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's totals of such values overflow
@pytest.mark.parametrize("name", NAMES)
def test_no_score_is_nan_or_infinite(name):
    values = [0.0, 5e-324, 1e-160, 1.0, 1e160, 1.7e308]
    rows = np.array([[x, y] for x in values for y in values])
    try:
        with forced("plain"):
            scores = nk.neighbors(rows, None, metric_of(name)).to_scipy().data
    except nk.InputError:
        return  # a refusal is an answer too
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("count", [256, 257, 700])
def test_spearman_of_long_rows_with_ties(count):
    x, y = np.random.default_rng(count).integers(0, 90, (2, count))
    assert score(x, x + y, "spearman") == pytest.approx(stats.spearmanr(x, x + y).statistic, rel=1e-9)
