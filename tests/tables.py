"""Seeded tables, the list of metrics to try, and the comparison of matches with the reference."""

import functools
import math
import random

import pytest

import nearkin as nk
from tests import reference

PARAMS = {
    "minkowski": (3.0,),
    "asymmetric_cosine": (0.25,),
    "tversky": (0.75, 0.25),
    "degree_weighted": (0.7, 0.3, 1.0, 2.0),
    "rp3beta": (0.8, 0.4),
}
NAMES = [*reference.OF_TWO_ROWS, *reference.OF_THE_TABLE]
TRAVERSALS = ["plain", "scatter", "direct", "panel", "mixed"]
DRAWS = {
    "stars": lambda source: source.randint(1, 5),
    "reals": lambda source: source.choice(
        [0.0, source.uniform(-3, 9), source.uniform(-3, 9), source.random()]
    ),
    "clicks": lambda source: 1,
    "halves": lambda source: source.randint(0, 10) / 2,
    "bytes": lambda source: source.choice([1, 127, 128, 255]),
    "counts": lambda source: source.choice([1, 2, 256, 70_000, 2**24 + 1]),
    "signs": lambda source: source.randint(-2, 2),
}


def tiered(name, *rest):
    """A test's parameters, marked slow for all but a metric of each kind, since each must be compiled."""
    is_quick = name in ("cosine", "pearson", "manhattan", "jaccard", "tversky")
    return pytest.param(name, *rest, marks=() if is_quick else pytest.mark.slow)


def metric_of(name):
    found = getattr(nk.metrics, name)
    return found(*PARAMS[name]) if name in PARAMS else found


@functools.cache
def table(kind, n_rows=70, n_columns=14, seed=0):
    """Rows of very unequal sizes over columns of unequal popularity, with twins, a loner and an empty row.

    By default there are more rows than one panel holds.
    """
    source = random.Random(seed)
    rows = {}
    for number in range(n_rows - 3):
        fill = source.choice([0.15, 0.3, 0.5, 1.0])
        held = [
            column for column in range(n_columns) if source.random() < fill * (1 - column / n_columns / 2)
        ]
        rows[number * 7 if number % 3 else f"r{number}"] = {column: DRAWS[kind](source) for column in held}
    return {**rows, "twin": dict(max(rows.values(), key=len)), "loner": {"own": 1}, "empty": {}}


@functools.cache
def expected(kind, name):
    return reference.neighbors(table(kind), name, *PARAMS.get(name, ()))


def assert_agree(found, wanted, k=None, tolerance=1e-9):
    """`found` is the first `k` of the reference's full list, in its order, ties included."""
    assert found == reference.ranked(found)
    assert len(found) == len(wanted[:k])
    by_id = {id: (score, overlap) for id, score, overlap in wanted}
    for match, (id, score, _) in zip(found, wanted, strict=False):
        assert math.isclose(match.score, score, rel_tol=tolerance, abs_tol=1e-12), (match, id, score)
        assert match.overlap == by_id[match.id][1]
        # Rounding to 40 bits cannot clear the noise from a sum that cancels to 0.
        assert match.id == id or abs(score) + abs(by_id[match.id][0]) < 1e-12, (match, id, score)


def assert_graphs_agree(graph, wanted, k=None):
    assert set(graph) == set(wanted)
    for id, matches in wanted.items():
        assert_agree(graph[id], matches, k)


def assert_listed(found, *wanted, places=6):
    """`found` has these (id, score) pairs, in this order."""
    assert [match.id for match in found] == [id for id, _ in wanted]
    assert [match.score for match in found] == pytest.approx([score for _, score in wanted], abs=10**-places)
