import json
import math
import struct

import numpy as np
import psutil
import pyarrow as pa
import pytest
import xxhash

from nearkin import InputError, Ratings
from nearkin.core.ids import Ids
from nearkin.core.matrix import Matrix
from nearkin.features.table import Features
from nearkin.storage import model_tree
from nearkin.storage.model_file import is_model, read_model, write_model

RATINGS = Ratings([("p", "007", 0, 5), ("p", 7, 4.5, 6), ("q", "NA", 2, None)])
FEATURES = Features.from_parts(
    Ids.of([1, 2]), pa.table({"title": ["Été", None], "tags": [["a"], []]}), "title"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bin"


def reloaded(path, tree):
    write_model(path, tree)
    return read_model(path)


def reseal(path, change):
    """Rewrite a file as the docs describe it, with a changed index and a right checksum."""
    content = path.read_bytes()
    end = 32 + struct.unpack_from("<Q", content, 24)[0]
    index = json.loads(content[32:end])
    change(index)
    text = json.dumps(index).encode()
    text += b" " * (-(32 + len(text)) % 64)
    rest = text + content[end:-16]
    body = content[:16] + struct.pack("<QQ", len(rest) + 48, len(text)) + rest
    path.write_bytes(body + xxhash.xxh3_128_digest(body))


def test_plain_values_come_back_exactly(path):
    tree = {"a": [1, 1.0, 0.1, -math.inf, 2**70, True, None, "é\0"], "object": {"float": "inf", "dict": {}}}
    assert repr(reloaded(path, tree)) == repr(tree)
    assert repr(reloaded(path, (np.int32(3), np.float64("nan")))) == "[3, nan]"


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3).T,
        np.arange(9, dtype=">i4")[::2],
        np.zeros((0, 3)),
        np.array(7, np.uint8),
        np.eye(2, dtype=bool),
    ],
)
def test_arrays_come_back_read_only(path, array):
    loaded = reloaded(path, [np.ones(3, np.uint8), array])[1]
    assert (loaded.dtype.name, loaded.shape, loaded.tolist()) == (
        array.dtype.name,
        array.shape,
        array.tolist(),
    )
    assert not loaded.flags.writeable
    assert not loaded.flags.owndata
    assert loaded.flags.aligned


@pytest.mark.parametrize(
    "ids", [[], [5, 3_000_000_000], ["007", "7", "NA", "", "é\n\0\ud800"], [7, "8", "a", 2**70]]
)
def test_ids_keep_their_types(path, ids):
    assert repr(list(reloaded(path, Ids.of(ids)))) == repr(list(Ids.of(ids)))


def test_ratings_and_features_come_back(path):
    turned, clicks, features = reloaded(path, [RATINGS.T, Ratings({"p": ["a"], "q": []}), FEATURES])
    assert (turned, turned.is_transposed) == (RATINGS.T, True)
    assert np.array_equal(turned.times, RATINGS.T.times, equal_nan=True)
    assert (clicks, clicks.has_values) == ({"p": {"a": 1}, "q": {}}, False)
    assert (features.ids, features.table, features.title_column) == (FEATURES.ids, FEATURES.table, "title")


def test_what_appears_twice_is_stored_once(path):
    big = Ratings.from_vectors(np.ones((100, 100), np.float32))
    write_model(path, big)
    alone = path.stat().st_size
    first, second, matrix, _ = reloaded(path, [big, big, big.matrix, big.matrix.indices[:]])
    assert first is second
    assert matrix is first.matrix
    assert matrix.values.dtype == np.float32
    assert path.stat().st_size < alone + 200


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        (Ids.of([(1, 2)]), "not the tuple"),
        (Ids.of([1.5]), "not the float 1.5"),
        (np.array([None]), "not of object"),
        ({1: 2}, "cannot hold the dict"),
        (len, "cannot hold"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(path, tree, cause):
    write_model(path, "old")
    with pytest.raises(InputError, match=cause):
        write_model(path, tree)
    assert read_model(path) == "old"


def test_a_loaded_model_outlives_a_save_over_its_file(path):
    old = reloaded(path, RATINGS)
    write_model(path, [old.T])
    assert old == RATINGS


def test_every_cut_and_every_changed_byte_is_refused(path):
    write_model(path, RATINGS)
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at])
        with pytest.raises(InputError, match="cut short"):
            read_model(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(InputError, match="model file"):
            read_model(path)
    path.write_bytes(whole + b"\n")
    with pytest.raises(InputError, match="damaged"):
        read_model(path)
    path.write_bytes(whole[:8] + b"\3" + whole[9:])
    with pytest.raises(InputError, match=r"format 3.*upgrade"):
        read_model(path)


@pytest.mark.parametrize(
    ("indptr", "indices"),
    [
        ([0, 2], [0, 3]),
        ([0, 2], [-1, 0]),
        ([0, 3], [0, 9, 1]),
        ([0, 2], [1, 1]),
        ([0, 3], [0, 1]),
        ([1, 2], [0, 1]),
        ([0, 5, 2], [0, 1]),
        ([], []),
    ],
)
def test_a_matrix_out_of_bounds_is_refused(path, monkeypatch, indptr, indices):
    monkeypatch.setattr(model_tree, "_CHECKED_AT_ONCE", 2)
    with pytest.raises(InputError, match="damaged: a matrix"):
        reloaded(path, Matrix(np.array(indptr), np.array(indices), np.ones(len(indices)), 3))


def test_a_wrong_index_under_a_right_checksum_gives_an_error_or_sound_data(path):
    write_model(path, [RATINGS, FEATURES])
    fields = []
    reseal(
        path, lambda index: fields.extend((n, key) for n, one in enumerate(index["objects"]) for key in one)
    )
    assert read_model(path)[0] == RATINGS
    whole, refused = path.read_bytes(), 0
    for number, key in fields:
        for wrong in (None, -1, 64, 2**70, "object", [2**40], [1], {"object": 0}, {"object": 99}, {}):
            path.unlink()
            path.write_bytes(whole)
            reseal(path, lambda index, n=number, k=key, v=wrong: index["objects"][n].update({k: v}))
            try:
                ratings, _ = read_model(path)
            except InputError:
                refused += 1
            else:
                ratings.to_scipy().check_format()
    assert refused > 8 * len(fields)


def test_telling_a_model_from_other_files(path, tmp_path):
    assert not is_model(path)
    with pytest.raises(InputError, match="no such file"):
        read_model(path)
    path.write_text("user,item\n")
    assert not is_model(path)
    with pytest.raises(InputError, match="not a nearkin model"):
        read_model(path)
    write_model(path, {})
    assert is_model(path)
    assert is_model(tmp_path / "cut.nearkin")
    assert not is_model(tmp_path)


def test_a_loaded_model_outlives_a_copy_into_its_file(path):
    old = reloaded(path, RATINGS)
    with path.open("r+b") as file:  # as cp does
        file.write(bytes(path.stat().st_size))
    assert old == RATINGS


def test_no_file_stays_open_unless_it_is_mapped(path):
    """Windows cannot replace a file that is open or mapped."""
    write_model(path, RATINGS)
    for mapped in (False, True):
        ratings = read_model(path, mapped)
        assert ratings == RATINGS
        assert (str(path) in [region.path for region in psutil.Process().memory_maps()]) == mapped
