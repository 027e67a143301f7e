"""Models that version 0.1.0 saved open whole, and give the answers that they gave then."""

import json
from pathlib import Path

import pytest

import nearkin as nk
from tests.recommenders import shop  # noqa: F401  (it defines the class of the model "own")

FOLDER = Path(__file__).parent / "format-1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def same(results, expected):
    return [list(result) for result in results] == [
        [id, pytest.approx(score), last] for id, score, last in expected
    ]


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_model_keeps_its_answers(name):
    model, answers = nk.load(FOLDER / f"{name}.nearkin"), ANSWERS[name]
    assert model.ratings.n_ratings == answers["n_ratings"]
    for user, expected in answers["lists"]:
        assert same(model.recommend(user, 5), expected)
    if answers["history"]:
        history, expected = answers["history"]
        assert same(model.recommend(history=history, n=5), expected)
    item, expected = answers["similar"]
    assert same(model.similar_items(item, 3), expected)
    assert same(model.recommend("nobody", 5, unknown="popular"), answers["stranger"])


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_model_keeps_its_lists_when_saved_again(name, tmp_path):
    nk.load(FOLDER / f"{name}.nearkin").save(tmp_path / "again.nearkin")
    model = nk.load(tmp_path / "again.nearkin")
    for user, expected in ANSWERS[name]["lists"]:
        assert same(model.recommend(user, 5), expected)
