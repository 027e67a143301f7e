"""What a model file keeps of a recommender."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nearkin as nk
from nearkin.storage.model_file import read_model, write_model
from tests.recommenders.shop import fitted, rows

FORMAT_1 = Path(__file__).with_name("critics-format-1.nearkin")


def test_a_file_of_format_1_still_opens():
    model = nk.load(FORMAT_1)
    assert model.ratings == nk.datasets.critics()
    assert model.item_info.titles(["Just My Luck"]) == ["JUST MY LUCK"]
    fresh = nk.Hybrid({nk.ItemKNN(metric="pearson", k=3, shrink=2): 1, nk.EASE(l2=2): 0.5}).fit(
        nk.datasets.critics()
    )
    assert model.models[0].settings == fresh.models[0].settings | {"recency": 0, "trend": 0}
    assert model.recommend("Toby") == [pytest.approx(one) for one in fresh.recommend("Toby")]


def test_a_new_process_needs_nothing_but_the_file(tmp_path):
    (tmp_path / "r.csv").write_text("user,item,rating\np,007,5\np,7,4\nq,007,5\nq,NA,5\nr,7,5\n")
    model = nk.ItemKNN().fit(nk.read(tmp_path / "r.csv"))
    model.save(tmp_path / "m.nearkin")
    (tmp_path / "r.csv").unlink()
    code = "import nearkin as nk; print(nk.load('m.nearkin').recommend_all().to_pydict())"
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert printed.stdout.strip() == str(model.recommend_all().to_pydict())
    assert list(nk.load(tmp_path / "m.nearkin").ratings.item_ids) == ["7", "007", "NA"]


@pytest.mark.parametrize(
    "own",
    [
        {"metric": lambda a, b: len(a.keys() & b.keys())},
        {"normalize": lambda ratings: nk.normalize.log(ratings)},
    ],
)
def test_own_code_is_passed_to_load(own, tmp_path):
    model = nk.ItemKNN(**own).fit(rows())
    model.save(tmp_path / "m.nearkin")
    with pytest.raises(nk.InputError, match=f"load it with {next(iter(own))}="):
        nk.load(tmp_path / "m.nearkin")
    assert nk.load(tmp_path / "m.nearkin", **own).recommend("u0") == model.recommend("u0")


def test_built_in_objects_are_saved_by_name(tmp_path):
    model = nk.ItemKNN(
        metric=nk.metrics.minkowski(3).limited(shrink=5), normalize=[nk.normalize.log, "center"]
    )
    model.fit(rows()).save(tmp_path / "m.nearkin")
    assert nk.load(tmp_path / "m.nearkin").similar_items("i1") == model.similar_items("i1")


def test_loading_imports_no_class(tmp_path):
    fitted("own").save(tmp_path / "m.nearkin")
    tree = read_model(tmp_path / "m.nearkin")
    tree["model"]["kind"] = "own:Elsewhere"
    write_model(tmp_path / "m.nearkin", tree)
    with pytest.raises(nk.InputError, match="'Elsewhere': import that class first"):
        nk.load(tmp_path / "m.nearkin")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda tree: tree["learned"].update(positions=tree["learned"]["positions"] + np.int32(10**6)),
        lambda tree: tree["learned"].update(positions=tree["learned"]["positions"] - np.int32(5)),
        lambda tree: tree["learned"].update(indptr=tree["learned"]["indptr"][::-1]),
        lambda tree: tree["learned"].update(scores=tree["learned"]["scores"][:-1]),
        lambda tree: tree["model"]["settings"].update(k={"value": -1}),
        lambda tree: tree["data"].update(ratings=None),
        lambda tree: tree.pop("model"),
    ],
)
def test_a_well_formed_file_with_wrong_content_is_refused(spoil, tmp_path):
    fitted("item-knn").save(tmp_path / "m.nearkin")
    spoil(tree := read_model(tmp_path / "m.nearkin"))
    write_model(tmp_path / "bad.nearkin", tree)
    with pytest.raises(nk.InputError, match="damaged"):
        nk.load(tmp_path / "bad.nearkin")


def twin(bonus):
    class Twin(nk.Recommender):
        def score(self, user, history):
            return {"Just My Luck": bonus}

    return Twin


def test_of_two_classes_of_one_name_the_saved_one_is_loaded(tmp_path):
    first, second = twin(1.0), twin(2.0)
    first().fit(nk.datasets.critics()).save(path := tmp_path / "m.nearkin")
    assert nk.load(path).recommend("Toby")[0].score == 1
    tree = read_model(path)
    tree["model"]["code"] = "edited since"
    write_model(path, tree)
    with pytest.raises(nk.InputError, match=r"load\(path, Twin="):
        nk.load(path)
    assert type(nk.load(path, Twin=second)) is second


def test_a_class_that_was_edited_still_loads(tmp_path):
    fitted("own").save(path := tmp_path / "m.nearkin")
    tree = read_model(path)
    tree["model"]["code"] = "edited since"
    write_model(path, tree)
    assert nk.load(path).recommend("u0") == fitted("own").recommend("u0")


@pytest.mark.parametrize("unused", [{"metric": "pearson"}, {"metric": len}, {"k": 3}])
def test_load_refuses_what_the_model_does_not_use(unused):
    with pytest.raises(nk.InputError, match=f"uses no {next(iter(unused))}"):
        nk.load(FORMAT_1, **unused)


def test_an_old_file_does_not_read_availability_until_it_gets_a_new_table(tmp_path):
    stock = {"Just My Luck": {"available": False}}
    nk.Popular().fit(nk.datasets.critics(), stock).save(path := tmp_path / "m.nearkin")
    assert len(nk.load(path).recommend("Toby")) == 2
    tree = read_model(path)
    del tree["lists"]
    write_model(path, tree)
    assert len(nk.load(path).updated(add=[("Ann", "Just My Luck", 3)]).recommend("Toby")) == 3
    assert len(nk.load(path).with_info(stock).recommend("Toby")) == 2


def test_counts_in_an_old_file_are_not_taken_for_stars_in_an_update(tmp_path):
    nk.Popular().fit(rows()).save(path := tmp_path / "m.nearkin")
    tree = read_model(path)
    tree["data"]["kind"] = "counts"
    del tree["lists"]
    write_model(path, tree)
    assert nk.load(path).updated(add=[("ann", "i1", 50)]).ratings["ann"] == {"i1": 50}
