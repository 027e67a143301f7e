"""Calling a kernel, and what its fingerprint sees."""

import functools
from typing import NamedTuple

import numpy as np
import pytest

import nearkin as nk
from nearkin.core.compiling.fingerprint import fingerprint
from nearkin.core.compiling.kernel import kernel
from nearkin.core.matrix import Matrix, check_structure


class Line(NamedTuple):
    slope: float
    offsets: np.ndarray


@kernel
def total(values, line, negate):
    result = 0.0
    for at in range(len(values)):
        result += values[at] * line.slope + line.offsets[at, 1]
    return -result if negate else result


def test_each_set_of_types_gets_code_of_its_own():
    offsets = np.array([[9, 1], [9, 2]])
    for dtype in (np.int32, np.float32, np.uint32, np.int32):
        assert total(np.array([1, 2], dtype), Line(0.5, offsets), False) == 4.5
    assert total(np.array([1, 2], np.int32), Line(np.float32(0.5), offsets), np.True_) == -4.5
    assert total(np.array([1, 2], np.int32), Line(2, offsets), False) == 9


@pytest.mark.parametrize("values", [np.ones(4)[::2], np.ones(2, ">f8"), [1.0, 2.0], None], ids=repr)
def test_what_a_kernel_would_misread_is_refused(values):
    line = Line(1.0, np.zeros((2, 2), np.int64))
    assert total(np.ones(2), line, False) == 2
    with pytest.raises(TypeError, match="A kernel takes"):
        total(values, line, False)


def test_a_matrix_goes_in_and_a_tuple_comes_out():
    last = kernel(lambda matrix, row: (matrix.indices[matrix.indptr[row]], matrix.values[-1]))
    matrix = Matrix(np.array([0, 1, 2]), np.array([3, 5]), np.array([0.5, 0.25]), 6)
    assert last(matrix, 1) == (5, 0.25)
    with pytest.raises(OverflowError):
        last(matrix, 2**70)


@pytest.mark.parametrize(
    ("indptr", "indices"),
    [
        ([0, 2], [0, -1]),
        ([0, 2], [0, 3]),
        ([0, 3], [0, 1]),
        ([1, 2], [0, 1]),
        ([0, 9, 2], [0, 1]),
        ([0, 1], [0]),
    ],
)
def test_a_matrix_that_points_outside_itself_is_refused(indptr, indices):
    with pytest.raises(nk.InputError, match="damaged"):
        check_structure(np.array(indptr), np.array(indices), np.ones(2), 3)


@pytest.mark.parametrize("n_rows", [5, 90])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_transpose_is_scipys(n_rows, dtype):
    from scipy import sparse

    given = sparse.random_array((n_rows, 40), density=0.2, format="csr", dtype=dtype, rng=0)
    found, wanted = Matrix(given.indptr, given.indices, given.data, 40).T, given.tocsc()
    for ours, theirs in zip(
        (found.indptr, found.indices, found.values), (wanted.indptr, wanted.indices, wanted.data), strict=True
    ):
        assert np.array_equal(ours, theirs)


def defined(source, **scope):
    exec(source, scope)
    return scope["f"]


def test_comments_and_docstrings_do_not_change_a_fingerprint():
    first = defined('def g(x):\n "Old."\n return x + 1\ndef f(x): return g(x)')
    second = defined('# A note.\n\ndef g(x):\n "New."\n return x + 1  # why\ndef f(x): return g(x)')
    third = defined('def g(x):\n "Old."\n return x + 2\ndef f(x): return g(x)')
    assert fingerprint(first) == fingerprint(second) != fingerprint(third)


class Settings:
    def __init__(self):
        self.power = 1

    def __call__(self):
        return self.power


@pytest.mark.parametrize(
    ("held", "change"),
    [
        ({"a": {"b": 1}}, lambda held: held["a"].update(b=2)),
        ([1], lambda held: held.append(2)),
        ({1}, lambda held: held.add(2)),
        (np.ones(2), lambda held: held.fill(2)),
        (np.array([{}]), lambda held: held[0].update(a=1)),
        (Settings(), lambda held: setattr(held, "power", 2)),
        (Settings().__call__, lambda held: setattr(held.__self__, "power", 2)),
        ({"a": 1}.get, lambda held: held.__self__.update(a=2)),
        (functools.partial(max, [1]), lambda held: held.args[0].append(2)),
    ],
)
def test_a_fingerprint_follows_what_a_function_holds(held, change):
    function = defined("def f(): return held", held=held)
    before = fingerprint(function)
    assert fingerprint(function) == before
    change(held)
    assert fingerprint(function) != before


def test_a_fingerprint_follows_a_data_frame_and_ends_on_a_cycle():
    frame = pytest.importorskip("pandas").DataFrame({"weight": [1.0, 2.0]})
    (loop := [frame]).append(loop)
    function = defined("def f(): return loop", loop=loop)
    before = fingerprint(function)
    assert fingerprint(function) == before
    frame.loc[0, "weight"] = 3.0
    assert fingerprint(function) != before
