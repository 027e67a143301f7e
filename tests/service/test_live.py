"""The store, the view and the model against a plain dictionary, with no HTTP between."""

import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from types import ModuleType

import pytest

import nearkin as nk
from nearkin.reading.arrow import is_pandas
from nearkin.service import live as live_module
from nearkin.service.answers import Answers
from nearkin.service.edits import Edits, Event
from nearkin.service.live import BusyError, Live
from nearkin.service.scale import Scale
from nearkin.service.store import SNAPSHOT, StorageError, Store
from nearkin.service.warming import warm

CRITICS = nk.datasets.critics()


@pytest.fixture
def started(tmp_path):
    lives = []

    def start(model, warming=None):
        lives.append(Live(model, Store(tmp_path, 5), warming or partial(warm, Answers(model, {}, False))))
        lives[-1].start()
        return lives[-1]

    yield start
    for live in lives:
        live.stop()


def spelled(ratings):
    return {str(user): {str(item): value for item, value in ratings[user].items()} for user in ratings}


def test_random_writes_equal_a_refit(started):
    draw, expected, source = random.Random(1), spelled(CRITICS), nk.ItemKNN().fit(CRITICS)
    users, items = [*expected, "7", "007"], [*CRITICS.item_ids, "7", "NA"]
    live = started(source)
    for step in range(150):
        user, item = draw.choice(users), draw.choice(items)
        event = draw.choices(
            [Event(user, item, draw.randint(1, 5)), Event(user, item), Event(user)], [8, 4, 1]
        )[0]
        live.write([event]).result()
        theirs = {**expected.pop(user, {}), item: event.rating} if event.item else {}
        expected.pop(user, None)
        if theirs := {item: rating for item, rating in theirs.items() if rating}:
            assert live.view.ratings_of(user) == expected.setdefault(user, theirs)
        else:
            with pytest.raises(nk.UnknownIdError):
                live.view.ratings_of(user)
        if step % 10 == 9:
            live.settle().result()
            assert spelled(live.view.model.ratings) == expected
            assert spelled(live.store.edits().applied_to(source.data).ratings) == expected
            refit = nk.ItemKNN().fit(expected)
            assert live.view.model.recommend_all().equals(refit.recommend_all())


def test_readers_see_their_writes_while_the_model_is_stuck(started, monkeypatch):
    model, release = nk.ItemKNN().fit(CRITICS), threading.Event()
    live, answers = started(model, lambda *_: release.wait()), Answers(model, {}, False)
    history = {**CRITICS["Toby"], "Just My Luck": 5}
    live.write([Event("Toby", "Just My Luck", 5), Event("new", "unheard of", 3)]).result()
    view = live.view
    assert view.model is model
    assert not live.is_ready
    assert answers.recommend(view, "Toby", 5) == [one._asdict() for one in model.recommend(history=history)]
    assert {one["source"] for one in answers.recommend(view, "new", 5)} == {"popular"}
    newer = model.updated([("Toby", "Just My Luck", 5)]).ratings
    assert answers.similar_users(view, "Toby", 9, None) == [
        one._asdict() for one in nk.top_matches(newer, "Toby")
    ]
    predicted = nk.RatingKNN().fit(newer).predict("Toby", "Lady in the Water")
    assert answers.predict(view, "Toby", "Lady in the Water")["rating"] == predicted.rating
    monkeypatch.setattr(live_module, "MOST_PENDING", 2)
    with pytest.raises(BusyError):
        live.write([])
    release.set()
    live.settle().result()
    assert "unheard of" in live.view.model.ratings.item_ids


def test_readers_never_see_half_a_write(started):
    live, items = started(nk.ItemKNN().fit(CRITICS)), [f"item{at}" for at in range(20)]

    def write():
        for step in range(60):
            live.write([Event("u", item, step % 5 + 1.0) for item in items]).result()
            if step % 10 == 0:
                live.settle().result()

    live.write([Event("u", item, 1.0) for item in items]).result()
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        while wait([writer], 0.001).not_done:
            view = live.view
            for ratings in filter(None, (view.ratings_of("u"), view.model.ratings.get("u"))):
                assert (len(ratings), len(set(ratings.values()))) == (20, 1)
        writer.result()
    assert set(live.view.ratings_of("u").values()) == {5}


def test_writes_that_wait_share_one_commit(started, monkeypatch):
    live, sizes = started(nk.Popular().fit(CRITICS)), []
    append, is_busy, release = live.store.append, threading.Event(), threading.Event()

    def slow_append(events):
        sizes.append(len(events))
        is_busy.set()
        release.wait()
        append(events)

    monkeypatch.setattr(live.store, "append", slow_append)
    writes = [live.write([Event("u", "first", 1.0)])]
    is_busy.wait()
    writes += [live.write([Event("u", f"item{at}", 1.0)]) for at in range(9)]
    assert not any(write.done() for write in writes)
    assert "u" not in live.view.pending
    release.set()
    assert [write.result() for write in writes] == [None] * 10
    assert sizes == [1, 9]


@pytest.mark.parametrize("name", ["rating-knn", "demographic-knn", "item-knn", "user-knn", "ease"])
def test_everyone_can_be_forgotten_with_their_profiles(started, name):
    profiles = {user: {"town": "xy"[at % 2]} for at, user in enumerate([*CRITICS, "lurker"])}
    live = started(nk.recommenders.by_name(name).fit(CRITICS, None, profiles))
    live.write([Event(user) for user in profiles]).result()
    live.settle().result()
    assert (live.view.model.ratings.n_users, len(live.view.model.user_info)) == (0, 0)
    live.write([Event("a", "x", 4), Event("b", "x", 2)]).result()
    live.settle().result()
    assert live.view.model.ratings.n_ratings == 2
    if name == "demographic-knn":  # no profile is left to fit it on
        assert live.view.model.name == "popular"
        assert "popular items" in live.trouble
    else:
        assert (live.view.model.name, live.trouble) == (name, None)


def test_forgetting_is_not_acknowledged_until_the_snapshot_is_written(started, tmp_path):
    live = started(nk.Popular().fit(CRITICS))
    live.settle().result()
    (tmp_path / SNAPSHOT).mkdir()
    live.write([Event("Toby")]).result()
    assert isinstance(live.settle().exception(), StorageError)
    assert SNAPSHOT in live.trouble
    assert "Toby" not in live.view.model.ratings
    assert live.store.mentions("Toby")  # so that the request can be sent again
    (tmp_path / SNAPSHOT).rmdir()
    live.settle().result()
    assert (live.trouble, live.store.mentions("Toby")) == (None, False)


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([3, 4], None, (1, 5)),
        ([0.5, 4], "stars", (0.5, 5)),
        ([5, 5], None, (1, 5)),
        ([1, 4], None, (1, 5)),
        ([1, 6, 7], None, (1, 7)),
        ([-9.5, 8], None, (-9.5, 10)),
        ([1, 900], None, (0, 1e15)),
        ([1, 1], None, (1, 1)),
        ([2, 9], "clicks", (1, 1)),
        ([None, None], "counts", (1, 1)),
    ],
)
def test_the_scale_of_new_ratings(values, kind, expected):
    rows = [("ann", item, value) for item, value in enumerate(values)]
    assert Scale.of(nk.Popular().fit(rows, feedback=kind)) == expected


def test_a_library_that_another_thread_has_half_imported_breaks_no_request(monkeypatch):
    for name in ("scipy.sparse", "pandas"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    assert nk.Ratings({"u": {"i": 2}})["u"] == {"i": 2}
    assert Edits.of([Event("u", "i", 2.0)]).added["u"] == {"i": 2}
    assert not is_pandas([])


def test_edits_that_the_model_cannot_take_do_not_stop_a_restart(tmp_path):
    with closing(Store(tmp_path, 5)) as store:
        store.append([Event(user) for user in CRITICS])
        assert Live(nk.RatingKNN().fit(CRITICS), store, None).view.model.ratings.n_users == 0
