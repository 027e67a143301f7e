import random

import numpy as np
import pyarrow as pa
import pytest

import nearkin as nk
from nearkin.core.ids import Ids, encode
from nearkin.reading.id_columns import encode_column


def test_integers_sort_by_value_before_text():
    assert list(Ids.of(["b", "10", 9, "007", "-3", "A"])) == ["-3", 9, "10", "007", "A", "b"]


@pytest.mark.parametrize("held", [[7, 8], ["7", "x"]])
@pytest.mark.parametrize("asked", [7, "7", 7.0, np.int32(7)])
def test_an_id_is_found_by_its_spelling(held, asked):
    assert Ids.of(held).find(asked) == 0
    assert Ids.of(held).positions([asked, "007"]).tolist() == [0, -1]


def test_an_unknown_id_is_named_with_a_near_one():
    with pytest.raises(nk.UnknownIdError, match=r"'Lisa Rsoe'.*'Lisa Rose'"):
        Ids.of(["Lisa Rose", "Toby"]).position("Lisa Rsoe")


@pytest.mark.parametrize("id", [None, float("nan"), ["a"]])
def test_what_cannot_be_an_id(id):
    with pytest.raises(nk.InputError):
        Ids.of(["a", id])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64, np.float64])
def test_arrays_of_any_type(dtype):
    ids, positions = encode(np.array([127, 3] * 50, dtype))
    assert (list(ids), positions[:2].tolist()) == ([3, 127], [1, 0])


@pytest.mark.parametrize("longest", [3, 25])
def test_arrow_and_python_agree(longest):
    pick = random.Random(longest)
    texts = [
        "".join(pick.choices("0123456789" * 5 + "-aé😀", k=pick.randint(1, longest))) for _ in range(900)
    ]
    ids, positions = encode_column(pa.chunked_array([texts[:400], texts[400:]]))
    assert ids == Ids.of(texts)
    assert ids.at(positions) == texts
