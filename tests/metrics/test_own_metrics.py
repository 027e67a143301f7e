"""Users' own metrics: folds, functions of the shared ratings, and functions of two rows."""

import math
import os
import statistics
import subprocess
import sys
import types
import warnings

import numpy as np
import pytest

import nearkin as nk
from nearkin.engine.plan import forced
from tests import reference
from tests.tables import TRAVERSALS, assert_graphs_agree, expected, table

STARS = nk.Ratings(table("stars"))
WEIGHT = 1.0


def widest(worst, x, y, params):
    return (max(worst[0], abs(x - y)),)


def closeness(state, pair, params):
    return 1 / (1 + state[0])


def scores(graph):
    return {(id, match.id): match.score for id in graph for match in graph[id]}


def by_hand(formula):
    """`formula` on each two rows that overlap, without the pairs where it gives None."""
    rows = table("stars")
    found = {
        (a, b): formula(x, y)
        for a, x in rows.items()
        for b, y in rows.items()
        if a != b and x.keys() & y.keys()
    }
    return pytest.approx({pair: score for pair, score in found.items() if score is not None})


@pytest.mark.parametrize("traversal", TRAVERSALS)
@pytest.mark.parametrize("symmetric", [False, True])
def test_a_fold_gives_what_the_built_in_does(traversal, symmetric):
    mine = nk.Metric(start=(0.0,), step=widest, finish=closeness, symmetric=symmetric)
    with forced(traversal):
        assert_graphs_agree(nk.neighbors(STARS, 5, mine), expected("stars", "chebyshev"), 5)
    assert nk.similarity([1, 5], [2, 2], mine) == 0.25


@pytest.mark.parametrize("traversal", TRAVERSALS)
def test_an_asymmetric_fold_of_lambdas_sees_the_query_as_x_and_the_columns_in_order(traversal):
    mine = nk.Metric(
        (1.0, 0.0),
        lambda state, x, y, params: (state[0] / 2 + x - params[0] * y, state[1] + 1),
        lambda state, pair, params: state[0] + pair.x_size / pair.y_size if state[1] > 1 else math.nan,
        params=(3,),
    )

    def formula(x, y):
        shared, total = reference.shared(x, y), 1
        for column in shared:
            total = total / 2 + x[column] - 3 * y[column]
        return total + len(x) / len(y) if len(shared) > 1 else None

    with forced(traversal):
        assert scores(nk.neighbors(STARS, None, mine)) == by_hand(formula)


@pytest.mark.parametrize("traversal", ["plain", "scatter", "panel"])
def test_a_division_by_zero_is_undefined_in_python_too(traversal):
    mine = nk.Metric((0.0,), widest, lambda state, pair, params: state[0] / state[0])
    with forced(traversal):
        assert scores(nk.neighbors(STARS, None, mine)) == by_hand(
            lambda x, y: 1 if any(reference.gaps(x, y)) else None
        )


@pytest.mark.slow
@pytest.mark.parametrize("traversal", TRAVERSALS)
def test_a_function_of_the_shared_ratings(traversal):
    mine = nk.Metric.from_function(lambda x, y: np.median(x - y))
    with forced(traversal):
        found = scores(nk.neighbors(STARS, None, mine))
    assert found == by_hand(lambda x, y: statistics.median(x[c] - y[c] for c in reference.shared(x, y)))


def test_a_function_of_two_rows_gets_them_whole_under_their_ids():
    def mine(a, b):
        return sum(a.values()) - max(b) if len(b) > 1 else None

    with forced("plain"):
        assert scores(nk.neighbors(STARS, None, mine)) == by_hand(mine)
    assert nk.similarity({1: 2, 5: 3}, {1: 1, 9: 1}, mine) == -4


UNCOMPILABLE = {
    "fold": nk.Metric(
        (0.0,),
        lambda state, x, y, params: (statistics.fmean([state[0] + x * y]),),
        lambda state, pair, params: state[0],
    ),
    "shared": nk.Metric.from_function(lambda x, y: statistics.fmean(x * y) * len(x)),
    "rows": lambda a, b: sum(a[column] * b[column] for column in a if column in b),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", UNCOMPILABLE)
def test_what_cannot_be_compiled_still_works_and_warns_once_on_large_data(form):
    rows = np.random.default_rng(3).integers(1, 50, size=(400, 2))
    with pytest.warns(nk.NearkinWarning, match="slow") as caught:
        graph = nk.neighbors(rows, 3, UNCOMPILABLE[form])
    assert len(caught) == 1
    assert graph == nk.neighbors(rows, 3, "dot")


@pytest.mark.parametrize("form", UNCOMPILABLE)
def test_what_cannot_be_compiled_is_quiet_on_small_data(form):
    with warnings.catch_warnings(action="error"):
        assert nk.top_matches(np.array([[1, 2], [3, 4]]), 0, metric=UNCOMPILABLE[form]) == [(1, 11, 2)]


def compiled_score(metric):
    with forced("scatter"):
        return nk.neighbors(np.array([[1.0], [4.0]]), 1, metric)[0][0].score


def test_a_changed_global_or_closure_takes_effect(monkeypatch):
    def scaled(factor):
        return nk.Metric((0.0,), widest, lambda state, pair, params: state[0] * factor * WEIGHT)

    assert [compiled_score(scaled(factor)) for factor in (1.0, 2.0)] == [3, 6]
    same = scaled(1.0)
    assert compiled_score(same) == 3
    monkeypatch.setitem(globals(), "WEIGHT", 5.0)
    assert compiled_score(same) == 15


def test_a_redefined_notebook_cell_runs_its_new_code():
    cell = {}
    for factor in (2, 3):
        exec(
            f"def helper(v): return v * {factor}\ndef finish(state, pair, params): return helper(state[0])",
            cell,
        )
        assert compiled_score(nk.Metric((0.0,), widest, cell["finish"])) == 3 * factor


SCRIPT = """
import numpy as np, nearkin as nk
from nearkin.engine.plan import forced
from helper import gap
mine = nk.Metric((0.0,), lambda s, x, y, p: (s[0] + gap(x, y),), lambda s, pair, p: s[0])
with forced("scatter"):
    print(nk.neighbors(np.array([[1.0], [4.0]]), 1, mine)[0][0].score)
"""


@pytest.mark.slow
def test_an_edit_to_a_helper_in_another_file_reaches_the_next_run(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    for formula, wanted in (("y - x", 3), ("y + x", 5)):
        (tmp_path / "helper.py").write_text(f"def gap(x, y):\n    return {formula}\n")
        os.utime(tmp_path / "helper.py", (0, 0))  # neither its time nor its size gives the edit away
        command = [sys.executable, "-B", "-W", "error::UserWarning", "script.py"]
        assert float(subprocess.check_output(command, cwd=tmp_path)) == wanted


@pytest.mark.parametrize("traversal", ["plain", "scatter"])
@pytest.mark.parametrize(
    "step", [lambda s, x, y, p: s[0] + x, lambda s, x, y, p: (x, y)], ids=["bare", "long"]
)
def test_a_step_that_returns_the_wrong_shape_is_named(traversal, step):
    with (
        forced(traversal),
        warnings.catch_warnings(action="ignore"),
        pytest.raises(nk.InputError, match="step"),
    ):
        nk.neighbors(STARS, 1, nk.Metric((0.0,), step, closeness))


def test_prepare_sees_a_dict_as_it_is_now():
    settings = {"factor": 1.0}
    mine = nk.Metric(
        (0.0,),
        nk.metrics.add_product,
        lambda state, pair, params: state[0],
        prepare=lambda rows, params: (rows.values * settings["factor"], rows.sizes),
    )
    rows = nk.Ratings({"p": {"a": 1}, "q": {"a": 3}})
    assert nk.top_matches(rows, "p", metric=mine)[0].score == 3
    settings["factor"] = 2.0
    assert nk.top_matches(rows, "p", metric=mine)[0].score == 12


WEIGHTS = np.array([1.0, 2.0, 3.0])


@pytest.mark.parametrize("traversal", ["scatter", "panel"])
def test_an_index_out_of_range_raises_as_it_does_in_python(traversal):
    mine = nk.Metric((0.0,), lambda state, x, y, params: (state[0] + WEIGHTS[int(y)],), closeness)
    with forced(traversal):
        assert nk.neighbors(np.array([[1.0], [2.0]]), 1, mine)[0][0].score == 0.25
        with pytest.raises(IndexError):
            nk.neighbors(np.array([[1.0], [4e8]]), 1, mine)


def test_a_step_may_print(capsys):
    def step(state, x, y, params):
        print(x, y)
        return (x + y,)

    assert compiled_score(nk.Metric((0.0,), step, lambda state, pair, params: state[0])) == 5
    assert "1.0 4.0" in capsys.readouterr().out


@pytest.mark.parametrize("name", nk.metrics.NAMES)
def test_a_named_metric_reads_only_the_fields_that_it_declares(name):
    metric = nk.metrics.get(name)
    known = dict(zip(nk.metrics.Pair._fields, (3.0, 5.0, 7.0, 4.0, 6.0, 20.0), strict=True))
    pair = types.SimpleNamespace(**{field: known[field] for field in ("overlap", *metric.reads)})
    state = (1.0,) * len(metric.start)
    assert math.isfinite(metric.finish(state, pair, metric.params))
    assert metric.admits is None or metric.admits(pair)
