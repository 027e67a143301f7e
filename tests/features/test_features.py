import pickle

import pandas as pd
import polars as pl
import pytest

import nearkin as nk
from nearkin.data.vectorize import vectorize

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


def test_nested_polars_columns():
    frame = pl.DataFrame(
        {
            "id": [2, 1],
            "maker": [{"name": "x"}, {"name": "y"}],
            "cast": [[["a"]], [["b"]]],
            "tags": [["p"], []],
        }
    ).cast({"tags": pl.List(pl.Categorical)})
    expected = {"maker": [{"name": "y"}, {"name": "x"}], "cast": [[["b"]], [["a"]]], "tags": [[], ["p"]]}
    assert nk.Features(frame).table.to_pydict() == expected


def test_options_take_effect_on_features_and_mappings():
    assert nk.Features(nk.Features(ROWS), title=False).title_column is None
    with pytest.raises(nk.InputError, match="id= does not apply"):
        nk.Features(BY_ID, id="title")


def read(tmp_path, text, **options):
    (path := tmp_path / "table").write_text(text)
    return nk.read_features(path, **options)


def test_a_typed_header_gives_titles_and_lists(tmp_path):
    rows = ["item_id:token\tmovie_title:token_seq\tclass:token_seq", "1\tRed Fox\tAnimation Comedy"]
    films = read(tmp_path, "\n".join([*rows, "2\tOwl\tComedy Musical", "3\tGate\tAction Crime"]))
    assert films.titles([1]) == ["Red Fox"]
    assert [match.id for match in nk.top_matches(vectorize(films), 1)] == [2]


def test_a_letter_that_repeats_is_a_feature_and_no_title(tmp_path):
    text = "1::F::25\n2::F::25\n3::M::45\n"
    assert read(tmp_path, text).title_column is None
    people = read(tmp_path, text, names=["id", "sex", "age"])
    assert people.table.to_pydict() == {"sex": ["F", "F", "M"], "age": [25, 25, 45]}
    assert read(tmp_path, "1::Up\n2::Heat\n", title=False).title_column is None


def test_a_short_description_is_a_title(tmp_path):
    assert read(tmp_path, "sku,Description\nA,Tea pot\n").titles(["A"]) == ["Tea pot"]
    assert read(tmp_path, f"sku,Description\nA,{'A fine pot. ' * 20}\n").title_column is None


def test_order_lines_give_a_table_of_their_items(tmp_path):
    text = "order_id,customer_id,product,quantity\n1,ann,tea,2\n1,ann,jam,1\n2,,tea,1\n"
    assert read(tmp_path, text).titles(["tea", "ann"]) == ["tea", None]
    assert list(read(tmp_path, "user_id,movie\n1,Up\n2,Up\n").ids) == [1, 2]


def test_a_series_of_names_keeps_its_index():
    names = nk.ngrams(pd.Series(["Acme", "Acme", None], [10, 11, 12]))
    assert [(match.id, match.score) for match in nk.top_matches(names, 10)] == [(11, 1.0)]
    assert (list(names), list(nk.ngrams(["Acme", None]))) == ([10, 11, 12], ["Acme"])
