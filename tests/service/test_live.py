"""The log, the view and the model against a plain dictionary or a refit, with no HTTP between."""

import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from types import ModuleType

import pytest

import nearkin as nk
from nearkin.service import answers
from nearkin.service import live as live_module
from nearkin.service.http.replies import RefusedError
from nearkin.service.live import Live
from nearkin.service.log.edits import Edits, Event, Forgetting, ItemChange, Removal
from nearkin.service.log.store import Store
from nearkin.service.log.tables import StorageError
from nearkin.service.posts import Intake
from nearkin.service.schemas import Rating
from nearkin.service.served import Served
from nearkin.service.source import Loader
from tests.service.servers import wait_for

CRITICS = nk.datasets.critics()
DAY = 86_400


@pytest.fixture
def started(tmp_path):
    """Starts a `Live` on a model. Its `reload_to` takes another."""
    lives, models = [], []

    def export(model):
        models.append(model)
        (tmp_path / "source").write_text(str(len(models)))

    def start(model):
        export(model)
        loader = Loader(tmp_path / "source", "", lambda: models[-1])
        lives.append(live := Live(loader, Store(tmp_path / "log", 5), rebase=True))

        def reload_to(newer):
            export(newer)
            return live.reload()

        live.reload_to = reload_to
        live.start()
        return live

    yield start
    for live in lives:
        live.stop()


def spelled(ratings):
    return {str(user): {str(item): value for item, value in ratings[user].items()} for user in ratings}


def ratings_of(view, user):
    return {str(item): value for item, value, _ in view.history_of(user)}


def stars(user, item, value):
    return Event(user, item, value, replaces=True)


def post(live, **fields):
    return live.write(live.view.source.intake.events([Rating(**fields)])).result()


def test_random_writes_equal_a_refit(started):
    draw, expected, live = random.Random(1), spelled(CRITICS), started(nk.ItemKNN().fit(CRITICS))
    users, items = [*expected, "7", "007"], [*CRITICS.item_ids, "7", "NA"]
    for step in range(150):
        user, item, value = draw.choice(users), draw.choice(items), draw.randint(1, 5)
        [change] = draw.choices([stars(user, item, value), Removal(user, item), Forgetting(user)], [8, 4, 1])
        live.write([change]).result()
        theirs = {**expected.pop(user, {}), item: value}
        if isinstance(change, Removal):
            del theirs[item]
        if theirs and not isinstance(change, Forgetting):
            assert ratings_of(live.view, user) == expected.setdefault(user, theirs)
        else:
            with pytest.raises(nk.UnknownIdError):
                live.view.history_of(user)
        if step % 10 == 9:
            live.reload() if step % 20 == 9 else live.settle().result()
            model = live.view.served.model
            assert spelled(model.ratings) == expected
            assert model.recommend_all().equals(nk.ItemKNN().fit(expected).recommend_all())


@pytest.mark.parametrize("columns", ["", "time", "time basket", "time event", "basket event"])
@pytest.mark.parametrize("is_dated", [False, True])
def test_an_event_counts_once_whichever_exports_hold_it(started, columns, is_dated):
    """Exports lag behind the posts, round their times, are in local time, and are sometimes rolled back."""
    draw, now = random.Random(2), time.time()
    kept = {"user", "item", "quantity", *columns.split()}
    rows = [
        {"user": "ann", "item": "tea", "quantity": 13, "time": now - 9 * DAY, "basket": "0", "event": "buy"}
    ]

    def model_of(some):
        exported = [{**row, "time": row["time"] // 60 * 60 - 5 * 3600} for row in some]
        return nk.Popular().fit([{name: row[name] for name in row if name in kept} for row in exported])

    live = started(model_of(rows))
    for step in range(1, 60):
        row = {
            "user": draw.choice(["ann", "bob"]),
            "item": draw.choice(["tea", "jam"]),
            "basket": str(step // 3),
        }
        row |= {"quantity": draw.choice([1, 1, 2, -1]), "time": now - (60 - step) * 9000 * is_dated}
        rows.append(row | {"event": draw.choice(["view", "buy"]) if row["quantity"] > 0 else "return"})
        sent = kept - {"time"} | ({"time", "basket"} if is_dated else set())
        assert post(live, **{name: rows[-1][name] for name in sent}) == 1
        if step % 5 == 0:
            n_exported = draw.randint(max(1, step - 12), step + 1)
            if step % 15:
                counts = live.reload_to(model_of(rows[:n_exported]))
                assert counts == {"held": n_exported - 1, "applied": len(rows) - n_exported}
            else:
                live.stop()
                live = started(model_of(rows[:n_exported]))
            live.settle().result()
            assert live.view.served.model.ratings == model_of(rows).ratings


def test_an_export_may_hold_totals_or_drop_old_rows(started):
    def model_of(*rows):
        return nk.Popular().fit(nk.Ratings(list(rows), feedback="counts"))

    live, now = started(model_of(("ann", "tea", 13))), time.time()
    post(live, user="ann", item="tea")
    for total in (13, 14, 13):
        live.reload_to(model_of(("ann", "tea", total), ("bob", "tea", 1)))
        assert ratings_of(live.view, "ann") == {"tea": 14}
    live.reload_to(model_of(("cy", "jam", 7, now - 90 * DAY), ("bob", "jam", 1, now - DAY)))
    post(live, user="cy", item="jam", quantity=2)
    live.reload_to(model_of(("bob", "jam", 1, now - DAY), ("cy", "jam", 2, now)))
    assert ratings_of(live.view, "cy") == {"jam": 2}


def test_returns_count_once_in_an_export_of_totals(started):
    def model_of(total):
        return nk.Popular().fit(nk.Ratings([("ann", "tea", total), ("bob", "tea", 1)], feedback="counts"))

    draw, totals, live = random.Random(3), [33], started(model_of(33))
    for _ in range(25):
        totals.append(totals[-1] + (quantity := draw.choice([-2, -1, 1, 2])))
        post(live, user="ann", item="tea", quantity=quantity)
        live.reload_to(model_of(draw.choice(totals[-4:])))
        assert ratings_of(live.view, "ann") == {"tea": totals[-1]}


def line(user, quantity, basket, **more):
    return {"user": user, "item": "tea", "quantity": quantity, "basket": basket, **more}


@pytest.mark.parametrize("place", ["basket", "time"])
def test_an_event_that_is_exported_before_it_is_posted_counts_once(started, place):
    old, late = ({"user": "ann", "item": "tea", "quantity": n, place: 1_700_000_000 + n} for n in (13, 2))
    live = started(nk.Popular().fit([old, late]))
    assert (post(live, **late), ratings_of(live.view, "ann")) == (0, {"tea": 15})
    assert (post(live, **late), post(live, **old | {"quantity": 1})) == (1, 1)  # these are further lines
    for rows in ([old, late], [old], [old, late, late]):
        live.stop()
        live = started(nk.Popular().fit(rows))
        assert ratings_of(live.view, "ann") == {"tea": 18}
    live.write([Removal("ann", "tea")]).result()
    assert (post(live, **old), ratings_of(live.view, "ann")) == (1, {"tea": 13})


def test_an_event_that_is_posted_amid_a_reload_counts_once(started, monkeypatch):
    rows = [line("ann", 13, "a"), line("bob", 1, "b"), line("ann", 2, "c"), line("ann", 5, "d")]
    live, warmed = started(nk.Popular().fit(rows[:2])), Served.warmed

    def post_and_warm(served, earlier):
        if earlier is None:
            assert [post(live, **row) for row in rows[2:]] == [1, 1]
            live.write([Forgetting("bob")]).result()
        return warmed(served, earlier)

    monkeypatch.setattr(Served, "warmed", post_and_warm)
    assert live.reload_to(nk.Popular().fit(rows[:3])) == {"applied": 1, "held": 1}
    live.settle().result()
    assert spelled(live.view.served.model.ratings) == {"ann": {"tea": 20}}


@pytest.mark.parametrize("customer", [None, "cy"])
def test_a_guests_line_is_found_by_its_basket(started, customer):
    rows = [line("ann", 13, "a"), line(None, 2, "b")]
    live = started(nk.Popular().fit(rows))
    post(live, **line(None, 2, "c"))
    assert live.reload_to(nk.Popular().fit(rows)) == {"applied": 1, "held": 0}
    assert live.reload_to(nk.Popular().fit([*rows, line(customer, 2, "c")])) == {"applied": 0, "held": 1}


def test_an_order_is_its_own_user_where_the_source_has_no_customers(started):
    rows = [{"order_id": order, "item": "tea", "quantity": 2} for order in "abc"]
    live = started(nk.Popular().fit(rows[:1]))
    post(live, basket="b", item="tea", quantity=2)
    post(live, user="c", item="tea", quantity=2)
    live.settle().result()
    assert live.view.served.model.ratings.baskets == nk.Ratings(rows).baskets
    assert spelled(live.view.served.model.ratings) == {order: {"tea": 2} for order in "abc"}
    assert live.reload_to(nk.Popular().fit(rows)) == {"applied": 0, "held": 2}
    with pytest.raises(nk.InputError, match="no customers"):
        post(live, **line("ann", 1, "d"))


def test_stars_that_were_accepted_are_learned_whatever_else_was_written(started):
    low = [(f"u{at}", "x", 1 + at % 3) for at in range(30)]
    source = nk.Popular().fit([*low, *(("ann", f"i{at}", at) for at in range(4, 11))], feedback="stars")
    live = started(source)
    live.write([Forgetting("ann")]).result()
    live.settle().result()
    post(live, user="bob", item="x", rating=10)
    live.settle().result()
    with pytest.raises(nk.InputError, match="holds a rating of 10"):
        live.reload_to(nk.Popular().fit(low, feedback="stars"))
    live.stop()
    assert ratings_of(started(source).view, "bob") == {"x": 10}


@pytest.mark.parametrize("order", ["step", "time"])
def test_posted_clicks_follow_the_stored_ones_in_the_order_sent(started, order):
    rows = [{"user": "ann", "item": item, order: 1_600_000_000 + at} for at, item in enumerate("cb")]
    live = started(nk.NextItem().fit(rows))
    live.write(live.view.source.intake.events([Rating(user="ann", item=item) for item in "dca"])).result()
    live.settle().result()
    ratings = live.view.served.model.ratings
    assert ratings.item_ids.at(ratings.sequences.items) == list("cbdca")


def test_readers_see_their_writes_while_the_model_is_stuck(started, monkeypatch):
    model, release = nk.ItemKNN().fit(CRITICS), threading.Event()
    monkeypatch.setattr(Served, "warmed", lambda self, _: release.wait() and self)
    live, history = started(model), {**CRITICS["Toby"], "Just My Luck": 5}
    changes = [
        stars("Toby", "Just My Luck", 5),
        stars("new", "unheard of", 3),
        Removal("Lisa Rose", "Just My Luck"),
    ]
    live.write(changes).result()
    view = live.view

    def listed(user):
        return answers.recommend(view.served, answers.person(view, user, {}), 5, False, {})

    assert (view.served.model is model, live.is_ready) == (True, False)
    assert listed("Toby") == [one._asdict() for one in model.recommend(history=history)]
    assert [one["id"] for one in listed("Lisa Rose")] == ["Just My Luck"]
    assert {one["source"] for one in listed("new")} == {"popular"}
    newer = model.updated([("Toby", "Just My Luck", 5)]).ratings
    assert answers.similar_users(view, "Toby", 9, {})[0] == [
        one._asdict() for one in nk.top_matches(newer, "Toby")
    ]
    predicted = nk.RatingKNN().fit(newer).predict("Toby", "Lady in the Water")
    assert answers.predict(view, "Toby", "Lady in the Water")["rating"] == predicted.rating
    monkeypatch.setattr(live_module, "MOST_PENDING", 2)
    with pytest.raises(RefusedError):
        live.write([])
    release.set()
    live.settle().result()
    assert "unheard of" in live.view.served.model.ratings.item_ids


def test_a_change_of_stock_does_not_wait_for_the_events_turn(started, monkeypatch):
    monkeypatch.setattr(live_module, "_SHORTEST_REST", 30)
    live = started(nk.ItemKNN().fit(CRITICS))
    wait_for(lambda: live.is_ready)
    live.write([stars("new", "Just My Luck", 5), ItemChange("Just My Luck", {"available": False})]).result()
    live.settle(only_items=True).result()
    assert (live.view.served.unavailable, live.view.n_changes) == ({"Just My Luck"}, 1)
    assert ratings_of(live.view, "new") == {"Just My Luck": 5}


def test_readers_never_see_half_a_write(started):
    live, items = started(nk.ItemKNN().fit(CRITICS)), [f"item{at}" for at in range(20)]

    def write():
        for step in range(60):
            live.write([stars("u", item, step % 5 + 1.0) for item in items]).result()
            if step % 10 == 0:
                live.settle().result()

    live.write([stars("u", item, 1.0) for item in items]).result()
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        while wait([writer], 0.001).not_done:
            view = live.view
            for ratings in filter(None, (ratings_of(view, "u"), view.served.model.ratings.get("u"))):
                assert (len(ratings), len(set(ratings.values()))) == (20, 1)
        writer.result()
    assert set(ratings_of(live.view, "u").values()) == {5}


def test_writes_that_wait_share_one_commit(started, monkeypatch):
    live, sizes = started(nk.Popular().fit(CRITICS)), []
    append, is_busy, release = live.store.append, threading.Event(), threading.Event()

    def slow_append(writes, source):
        sizes.append(len(writes))
        is_busy.set()
        release.wait()
        return append(writes, source)

    monkeypatch.setattr(live.store, "append", slow_append)
    writes = [live.write([stars("u", "first", 1.0)])]
    is_busy.wait()
    writes += [live.write([stars("u", f"item{at}", 1.0)]) for at in range(9)]
    assert not any(write.done() for write in writes)
    assert "u" not in live.view.pending
    release.set()
    assert [write.result() for write in writes] == [1] * 10
    assert sizes == [1, 9]


@pytest.mark.parametrize("name", ["rating-knn", "demographic-knn", "item-knn", "user-knn", "ease"])
def test_everyone_can_be_forgotten_with_their_profiles(started, name):
    profiles = {user: {"town": "xy"[at % 2]} for at, user in enumerate([*CRITICS, "lurker"])}
    source = nk.recommenders.by_name(name).fit(CRITICS, None, profiles)
    live = started(source)
    live.write([Forgetting(user) for user in profiles]).result()
    live.settle().result()
    live.stop()
    live = started(source)
    assert (live.view.served.model.ratings.n_users, len(live.view.served.model.user_info)) == (0, 0)
    live.write([stars("a", "x", 4), stars("b", "x", 2)]).result()
    live.settle().result()
    model = live.view.served.model
    assert model.ratings.n_ratings == 2
    if name == "demographic-knn":  # no profile is left to fit it on
        assert model.name == "popular"
        assert "popular items" in live.trouble
    else:
        assert (model.name, live.trouble) == (name, None)


def test_forgetting_is_not_acknowledged_until_the_log_is_rewritten(started, monkeypatch):
    def fail():
        raise StorageError("The disk is full.")

    live = started(nk.Popular().fit(CRITICS))
    live.settle().result()
    with monkeypatch.context() as patch:
        patch.setattr(live.store, "tidy", fail)
        live.write([Forgetting("Toby")]).result()
        assert isinstance(live.settle().exception(), StorageError)
        assert (live.trouble, "Toby" in live.view.served.model.ratings) == ("The disk is full.", False)
        assert live.store.mentions("Toby")  # so that the request can be sent again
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
        ([1, 2, 3, 4, 5] * 40 + [50], "stars", (1, 5)),
        ([1, 900], "counts", (-1e15, 1e15)),
        ([1, 1], None, (1, 1)),
        ([2, 9], "clicks", (1, 1)),
    ],
)
def test_the_scale_of_new_ratings(values, kind, expected):
    rows = [("ann", item, value) for item, value in enumerate(values)]
    assert Intake.of(nk.Popular().fit(rows, feedback=kind))[1:3] == expected


def test_a_library_that_another_thread_has_half_imported_breaks_no_request(monkeypatch):
    for name in ("scipy.sparse", "pandas"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    assert Edits.of([stars("u", "i", 2.0)]).ratings_after(nk.Ratings({"u": {"i": 4}}))["u"] == {"i": 2}
