"""Updates equal a refit, step after step."""

import numpy as np
import pytest

import nearkin as nk
from nearkin.data import changes
from nearkin.search import updates
from nearkin.search.space import Space


def walk(seed, steps, users=30, items=24):
    """The first entries; then what each step adds and removes, and the entries after it."""
    rng = np.random.default_rng(seed)

    def entries(count, beyond=0):
        cells = zip(
            rng.integers(users + beyond, size=count).tolist(),
            rng.integers(items + beyond, size=count).tolist(),
            strict=True,
        )
        return {(7 * user % 40, f"i{item}"): float(rng.integers(1, 6)) for user, item in cells}

    def rows(table):
        return [(*pair, value) for pair, value in table.items()]

    table = entries(110)
    yield rows(table)
    for _ in range(steps):
        added = entries(rng.choice([0, 1, 1, 1, 3, 80], p=[0.2, 0.2, 0.2, 0.2, 0.17, 0.03]), beyond=4)
        held = list(table)
        removed = [held[at] for at in rng.choice(len(held), rng.integers(3), replace=False)]
        if rng.random() < 0.15:
            side = rng.integers(2)
            removed += [pair for pair in held if pair[side] == held[0][side]]
        table = {pair: value for pair, value in table.items() if pair not in removed} | added
        yield rows(added), [*removed, ("nobody", "i0")], rows(table)


@pytest.fixture(autouse=True)
def _never_give_up(monkeypatch):
    monkeypatch.setattr(updates, "_ALWAYS_WORTH_IT", 10**9)


def same(graph, other):
    return graph.ids == other.ids and all(map(np.array_equal, graph.best, other.best))


@pytest.mark.parametrize("metric", nk.metrics.NAMES + ("tversky:alpha=0.2", "asymmetric_cosine:alpha=0.2"))  # noqa: RUF005
def test_a_graph_after_each_step(metric):
    steps = walk(len(metric), 12)
    graph = nk.neighbors(next(steps), 3, metric)
    for added, removed, rows in steps:
        graph = graph.updated(add=added, remove=removed)
        assert same(graph, nk.neighbors(rows, 3, metric))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "settings", [{}, {"metric": "cosine"}, {"metric": "jaccard"}, {"metric": "rp3beta", "keep": "target"}]
)
def test_a_model_after_each_step(settings, seed):
    steps = walk(seed, 40)
    model = nk.ItemKNN(k=4, **settings).fit(next(steps))
    for added, removed, rows in steps:
        model, refit = model.updated(add=added, remove=removed), nk.ItemKNN(k=4, **settings).fit(rows)
        assert model.ratings == refit.ratings
        assert same(model.graph, refit.graph)
    assert model.recommend_all().equals(refit.recommend_all())


def test_a_graph_of_items_takes_user_first():
    critics = nk.datasets.critics()
    newer = nk.neighbors(critics.T).updated(add=[("Toby", "Just My Luck", 2.0)])
    assert newer.rows["Just My Luck"]["Toby"] == 2


def test_one_rating_does_not_search_everything(monkeypatch):
    graph = nk.neighbors(next(walk(0, 0)), 3)
    monkeypatch.setattr(Space, "top_k", None)
    assert graph.updated(add=[(7, "i1", 2.0)]).rows[7]["i1"] == 2


def test_times_and_precision_survive():
    ratings = nk.Ratings([("p", "a", 1.0, 10), ("q", "a", 2.0, 20)])
    table = changes.updated(ratings, add=[("p", "b", 0.1, 30)], remove=[("q", "a")]).to_arrow()
    assert table.to_pydict() == {
        "user": ["p", "p"],
        "item": ["a", "b"],
        "rating": [1.0, 0.1],
        "time": [10, 30],
    }
    narrow = nk.Ratings(np.ones((2, 2), np.float32))
    assert changes.updated(narrow, add=[(0, 0, 0.1)])[0][0] == 0.1


def test_rows_must_be_of_the_same_kind():
    with pytest.raises(nk.InputError, match="each added row needs one"):
        changes.updated(nk.datasets.critics(), add=[("Toby", "Alien")])
    with pytest.raises(nk.InputError, match="no rating values"):
        changes.updated(nk.Ratings({"p": {"a"}}), add=[("p", "b", 4.0)])


def test_an_older_rating_replaces_none_as_in_a_refit():
    old = [("p", "a", 4, 20), ("p", "b", 4, 20), ("p", "c", 4, 20), ("q", "a", 4, 20)]
    new = [("p", "a", 1, 10), ("p", "b", 2, 20), ("p", "c", 3, 30), ("p", "d", 5, 10)]
    ratings = nk.Ratings(old)
    assert changes.updated(ratings, add=new) == nk.Ratings(old + new, duplicates="latest")
    assert changes.updated(ratings, add=new)["p"] == {"a": 4, "b": 2, "c": 3, "d": 5}
    assert changes.updated(ratings, add=new, remove=[("p", "a")])["p"]["a"] == 1
