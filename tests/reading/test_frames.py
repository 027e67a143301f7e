import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nearkin as nk

COLUMNS = {"rating": [4.5, 3.0, 0.0], "movieId": ["007", "7", "7"], "userId": [2, 2, 1]}
EXPECTED = nk.Ratings({2: {"007": 4.5, "7": 3}, 1: {"7": 0}})
LONG = pd.DataFrame(COLUMNS)
UNNAMED = pd.DataFrame([(2, "007", 4.5), (2, "7", 3), (1, "7", 0)])

FRAMES = {
    "pandas": LONG,
    "shuffled": LONG.iloc[[2, 0, 1]],
    "indexed": LONG.set_index(["userId", "movieId"]),
    "categories": LONG.astype({"userId": "category", "movieId": "category"}),
    "float ids": LONG.astype({"userId": float}),
    "nullable": LONG.convert_dtypes(),
    "unnamed": UNNAMED,
    "unnamed and shuffled": UNNAMED.iloc[[2, 0, 1]],
    "pivoted": LONG.pivot(index="userId", columns="movieId", values="rating"),
    "pivoted by item": LONG.pivot(index="movieId", columns="userId", values="rating"),
    "pivot table": LONG.pivot_table(index="userId", columns="movieId"),
    "polars": pl.DataFrame(COLUMNS),
    "polars categories": pl.DataFrame(COLUMNS).cast({"movieId": pl.Categorical}),
    "lazy": pl.LazyFrame(COLUMNS),
    "polars pivoted": pl.DataFrame(COLUMNS).pivot("movieId", index="userId", values="rating"),
    "arrow": pa.table(COLUMNS),
    "batch": pa.record_batch(COLUMNS),
    "records": LONG.to_dict("records"),
}


@pytest.mark.parametrize("name", FRAMES)
def test_every_frame_gives_the_same_ratings(name):
    assert nk.Ratings(FRAMES[name]) == EXPECTED


def test_a_duckdb_query():
    query = "from (values (2, '007', 4.5), (2, '7', 3), (1, '7', 0)) t(customer_id, product, stars)"
    assert nk.Ratings(duckdb.connect().sql(query)) == EXPECTED


def test_a_frame_of_an_array_counts_its_rows():
    array = np.array([[1, np.nan], [2, 3]])
    assert nk.Ratings(pd.DataFrame(array), wide=True) == nk.Ratings(array)


def test_a_pivot_keeps_the_type_of_its_ids():
    frame = pd.DataFrame({"user": ["1", "2"], "item": ["5", "6"], "rating": [1.0, 2.0]})
    pivoted = nk.Ratings(frame.pivot(index="user", columns="item", values="rating"))
    assert pivoted == nk.Ratings(frame)


def test_a_pivot_with_other_names_is_not_read_as_long():
    frame = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]], index=[10, 20])
    assert nk.Ratings(frame.rename_axis(index="who", columns="what"))[20] == {0: 3, 1: 4}


def test_times_and_float32_are_kept():
    frame = LONG.astype({"rating": "float32"}).assign(date=pd.to_datetime([3, 2, 1], unit="s", utc=True))
    ratings = nk.Ratings(frame)
    assert (ratings.times.tolist(), ratings.matrix.values.dtype) == ([1, 2, 3], np.float32)


def test_a_missing_id_is_named():
    with pytest.raises(nk.InputError, match="row 1: the user is blank"):
        nk.Ratings(LONG.assign(userId=[1, None, 2]))


def test_an_empty_frame():
    assert nk.Ratings(LONG[:0]).n_ratings == 0


@pytest.mark.parametrize(
    "source",
    [
        COLUMNS,
        LONG.to_records(index=False),
        LONG.set_index(["movieId", "userId"])["rating"],
        {2: pd.Series({"007": 4.5, "7": 3}), 1: pd.Series({"007": np.nan, "7": 0})},
    ],
)
def test_named_columns_and_series(source):
    assert nk.Ratings(source) == EXPECTED


def test_series_are_compared_by_their_labels():
    first = pd.Series({"a": 1, "b": 5})
    assert nk.similarity(first, first[::-1]) == nk.similarity(first, {"b": 5, "a": 1}) == 1
    assert nk.similarity(first, pd.Series({"b": 5, "c": 1, "d": 0}), "jaccard") == pytest.approx(1 / 3)
    assert nk.similarity(pd.Series([1, 5]), [1, 5], "euclidean") == 1
    assert nk.similarity({"a": 1, "b": np.nan}, {"a": 1}, "jaccard") == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a": [4.5, 2.0]}, "from_vectors"),
        ([("user", "item"), ("a", "b")], "header"),
        ({"user": [1], "item": [1, 2]}, "unequal lengths"),
    ],
)
def test_what_is_not_ratings_is_not_taken_for_them(source, message):
    with pytest.raises(nk.InputError, match=message):
        nk.Ratings(source)


def test_a_missing_time_in_rows():
    assert np.isnan(nk.Ratings([(1, 2, 3, pd.NaT)]).times).all()
