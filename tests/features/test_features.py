import pickle

import pandas as pd
import polars as pl
import pytest

import nearkin as nk

ROWS = [{"title": "B", "movieId": 10, "tags": ["x"]}, {"title": "A", "movieId": 9, "tags": []}]
BY_ID = {10: {"title": "B", "tags": ["x"]}, 9: {"title": "A", "tags": []}}


@pytest.mark.parametrize(
    "source",
    [ROWS, ROWS * 2, BY_ID, pd.DataFrame(ROWS), pd.DataFrame(ROWS).set_index("movieId"), pl.DataFrame(ROWS)],
)
def test_rows_follow_the_ids(source):
    features = pickle.loads(pickle.dumps(nk.Features(source)))
    assert list(features.ids) == [9, 10]
    assert features.table.to_pydict() == {"title": ["A", "B"], "tags": [[], ["x"]]}
    assert features.titles(["10", 11]) == ["B", None]


def test_the_labels_that_a_filter_leaves_are_no_feature():
    features = nk.Features(pd.DataFrame(ROWS, index=[7, 3]))
    assert (list(features.ids), features.table.column_names) == ([9, 10], ["title", "tags"])


def test_columns_can_be_chosen():
    assert nk.Features(ROWS, id="title", title="movieId").titles(["A"]) == ["9"]


def test_an_id_cannot_have_two_different_rows():
    with pytest.raises(nk.InputError, match="id 9 has two different rows"):
        nk.Features([*ROWS, {"movieId": 9, "title": "C"}])
