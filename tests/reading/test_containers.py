"""The same data gives the same `Ratings`, whatever holds it."""

import csv
import datetime as dt
import json
import random
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import nearkin as nk

NAMES = ["user", "item", "rating", "time"]
EPOCH = dt.datetime(1970, 1, 1)
IDS = {
    "small": lambda n: n,
    "large": lambda n: 2**53 + n,
    "negative": lambda n: n - 3,
    "float": float,
    "zeros": lambda n: f"{n:03}" if n % 2 else str(n),
    "words": lambda n: ["NA", "Zoë", "a,b", 'x"y', "1e3", "true", "東京"][n],
    "uuid": lambda n: uuid.UUID(int=n * 2**100 + 1),
    "decimal": lambda n: Decimal(n * 10).quantize(Decimal("0.01")),
}
# From a count of seconds: how the time is written, and what it then means.
TIMES = {
    "seconds": lambda s: (s, s),
    "fractions": lambda s: (s + 0.5, s + 0.5),
    "mixed units": lambda s: (s * 1000 ** (s % 4), s),
    "counter": lambda s: (s % 1000, s % 1000),
    "digits": lambda s: (int(f"{EPOCH + dt.timedelta(seconds=s):%Y%m%d%H%M%S}"), s),
    "datetime": lambda s: (EPOCH + dt.timedelta(seconds=s + 0.25), s + 0.25),
    "zoned": lambda s: (dt.datetime.fromtimestamp(s, dt.timezone(dt.timedelta(hours=2))), s),
    "date": lambda s: ((EPOCH + dt.timedelta(seconds=s)).date(), s // 86400 * 86400),
    "text": lambda s: (f"{EPOCH + dt.timedelta(seconds=s):%d %b %Y %H:%M:%S}", s),
    "gaps": lambda s: (s, s) if s % 5 else (None, np.nan),
}


def as_written(cell):
    """As a program would write a value to CSV or JSON."""
    if isinstance(cell, Decimal):
        return int(cell)
    return str(cell) if isinstance(cell, uuid.UUID | dt.date) else cell


def in_each_container(rows, folder):
    records = [dict(zip(NAMES, row, strict=True)) for row in rows]
    columns = {name: [record[name] for record in records] for name in NAMES}
    written = [{name: as_written(cell) for name, cell in record.items()} for record in records]
    arrow = pa.table(columns)
    yield from map(nk.Ratings, (rows, records, columns, pd.DataFrame(records), arrow))
    if not isinstance(rows[0][0], uuid.UUID) and not isinstance(rows[0][1], uuid.UUID):  # Polars has none
        yield nk.Ratings(pl.from_arrow(arrow))
    pq.write_table(arrow, folder / "a.parquet")
    with open(folder / "a.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([NAMES, *(record.values() for record in written)])
    (folder / "a.json").write_text(json.dumps(written))
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, written)))
    yield from (nk.read(folder / f"a.{suffix}") for suffix in ("parquet", "csv", "json", "jsonl"))


@pytest.mark.parametrize("seed", range(40))
def test_every_container_gives_the_same_ratings(tmp_path, seed):
    pick = random.Random(seed)
    user, item = IDS[list(IDS)[seed % len(IDS)]], pick.choice(list(IDS.values()))
    time = TIMES[list(TIMES)[seed % len(TIMES)]]
    pairs = pick.sample([(u, i) for u in range(7) for i in range(7)], 30)
    cells = [
        (user(u), item(i), pick.randint(1, 10) / 2, time(pick.randrange(10**9, 2 * 10**9))) for u, i in pairs
    ]

    def plain(id):
        return int(id) if isinstance(id, float) else as_written(id)

    expected = {(plain(u), plain(i)): (value, when[1]) for u, i, value, when in cells}
    for number, ratings in enumerate(in_each_container([(*row[:3], row[3][0]) for row in cells], tmp_path)):
        keys = [(u, i) for u, row in ratings.items() for i in row]
        found = dict(zip(keys, zip(ratings.matrix.values, ratings.times, strict=True), strict=True))
        np.testing.assert_equal(found, expected, err_msg=f"container {number}")


@pytest.mark.parametrize("index", [pd.RangeIndex(1, 4), pd.Index([7, 3, 5]), pd.Index(["a", "b", "c"])])
def test_parquet_keeps_a_frames_index(tmp_path, index):
    films = pd.DataFrame({"year": [1990, 1991, 1992], "title": list("xyz")}, index.rename("movieId"))
    films.to_parquet(path := tmp_path / "a.parquet")
    assert nk.read_features(path).titles(index) == nk.Features(films).titles(index) == list("xyz")
    sheet = pd.DataFrame([[1, 2], [3, 4], [5, 2]], index.rename("who"), pd.Index(["p", "q"], name="what"))
    sheet.to_parquet(path)
    assert nk.read(path) == nk.Ratings(sheet)
    assert nk.read(path)[index[1]] == {"p": 3, "q": 4}


@pytest.mark.parametrize("users", [["007", "7", "a/b"], [7, 10, 8]])
@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_partitioned_parquet(tmp_path, users, writer):
    columns = {"user": users, "item": ["x", "y", "x"], "rating": [1, 2, 3]}
    if writer == "pandas":
        pd.DataFrame(columns).to_parquet(tmp_path, partition_cols=["user"])
    else:
        pl.DataFrame(columns).write_parquet(tmp_path, partition_by="user")
    assert nk.read(tmp_path) == nk.Ratings(columns)
    assert list(nk.read(tmp_path)) == list(nk.Ratings(columns))


def test_part_11_is_later_than_part_9_and_may_be_categorical(tmp_path):
    frame = pd.DataFrame({"user": ["a"], "item": ["x"], "rating": [1]})
    frame.to_parquet(tmp_path / "part.9.parquet")
    frame.assign(rating=5).astype({"item": "category"}).to_parquet(tmp_path / "part.11.parquet")
    assert nk.read(tmp_path, duplicates="latest") == {"a": {"x": 5}}


@pytest.mark.parametrize("id", [uuid.UUID(int=5), Decimal("7.00"), Decimal("7.50")])
def test_uuids_and_decimals_can_be_found_and_saved(tmp_path, id):
    nk.Popular().fit(pa.table({"user": [id], "item": ["x"]})).save(tmp_path / "a.nearkin")
    assert nk.load(tmp_path / "a.nearkin").ratings[id] == {"x": 1}


def test_missing_among_decimals():
    ratings = pa.array([Decimal(3), Decimal("0.7")], pa.decimal128(10, 5))
    assert nk.Ratings(pa.table({"user": [1, 1], "item": [1, 2], "rating": ratings}), missing=3) == {
        1: {2: 0.7}
    }


def test_python_data_that_is_no_table_has_no_header():
    assert list(nk.Ratings({"student": ["a", "b"], "wine": ["b", "c"]})) == ["student", "wine"]
    assert nk.Ratings([("student", "wine", 5)]) == {"student": {"wine": 5}}
    assert list(nk.Ratings({"student": ["a"], "wine": ["b"]}, user="student", item="wine")) == ["a"]


def test_the_padding_of_blocks_is_no_rating():
    matrix = sparse.bsr_array(np.kron(np.eye(2), [[1, 0], [2, 3]]), blocksize=(2, 2))
    assert nk.Ratings(matrix).n_ratings == nk.Ratings(matrix, missing=9).n_ratings == 6
    assert matrix.nnz == 8


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("index", [-1, 2, 2**31 - 1])
@pytest.mark.parametrize("use", [nk.Ratings, nk.neighbors, lambda matrix: nk.Ratings(matrix, missing=0)])
def test_an_index_outside_the_matrix_is_refused(kind, index, use):
    matrix = kind(np.ones((2, 2)))
    (matrix.col if kind is sparse.coo_array else matrix.indices)[-1] = index
    with pytest.raises(nk.InputError, match="damaged"):
        use(matrix)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.coo_array])
def test_a_later_edit_of_a_matrix_changes_no_ratings(kind):
    matrix = kind(np.array([[1.0, 2.0]]))
    ratings = nk.Ratings(matrix)
    matrix.data[:] = 9
    assert ratings == {0: {0: 1, 1: 2}}
