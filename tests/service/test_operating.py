"""Running a shop: its events, its items and tonight's model."""

import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import nearkin as nk
from tests.service.servers import ids_in, orders, serving, wait_for, write_rows


def test_events_carry_times_baskets_returns_and_keys(tmp_path):
    with serving(orders(tmp_path)) as server:
        line = {
            "user": "ann",
            "item": "cup",
            "quantity": 4,
            "time": "2024-03-01T12:00:00+01:00",
            "key": "o99",
        }
        order = [line | {"basket": "o99"}, line | {"basket": "o99", "item": "hose"}]
        assert server.sent("/ratings", order) == {"accepted": 2}
        assert server.sent("/ratings", order) == {"accepted": 0, "repeated": 2}
        returns = [{"item": "teapot", "rating": -1}, {"item": "hose", "value": 4, "event": "return"}]
        server.sent("/ratings", [{"user": "ann", **one} for one in returns])
        server.sent("/ratings", [{"item": item, "basket": "guest"} for item in ("spade", "saucer")])
        for _ in ("at once", "once the model has learned them"):
            history = [(one["id"], one["value"], one["time"]) for one in server.read("/history", user="ann")]
            assert history == [("cup", 4, 1709290800), ("teapot", 12, 1704099600)]
            assert {"hose", "cup"} & set(ids_in(server.read("/recommend", user="ann"))) == {"hose"}
            server.caught_up()
        assert "saucer" in ids_in(server.read("/similar", item="spade", by="basket", metric="cooccurrence"))
        assert server.read("/about")["users"] == 21


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"user": None}, "guest"),
        ({"time": "teatime"}, "time"),
        ({"time": "2200-01-01"}, "future"),
        ({"event": "view"}, "only purchases and returns"),
        ({"event": "sneeze"}, "no weight"),
        ({"rating": 1, "quantity": 2}, "quantity"),
    ],
)
def test_an_event_that_does_not_suit_the_source_is_refused(tills, fields, words):
    reply = tills.post("/ratings", json=[{"user": "new", "item": "cup", **fields}])
    assert reply.status_code == 422
    assert words in reply.json()["detail"]
    assert tills.get("/ratings?user=new").status_code == 404


@pytest.mark.slow
def test_kinds_count_by_their_weights(tmp_path):
    rows = [("ann", "tea", "view"), ("ann", "jam", "purchase"), ("bob", "tea", "cart")]
    with serving(write_rows(tmp_path / "log.csv", ["user", "item", "event"], rows)) as server:
        server.sent(
            "/ratings", [{"user": "ann", "item": "tea", "event": kind} for kind in ("cart", "purchase")]
        )
        assert server.read("/ratings", user="ann") == {"tea": 9, "jam": 5}


def test_items_are_added_changed_and_taken_off_every_list(tmp_path):
    source, options = orders(tmp_path), ["--item-info", tmp_path / "products.csv", "--model", "content-knn"]

    def lists(server):
        return [
            server.read("/recommend", user="ann"),
            server.read("/recommend", user="stranger", unknown="popular"),
            server.sent("/recommend", {"history": ["teapot"], "only": ["cup", "hose"]}),
            server.sent("/recommend", {"users": ["ann"]})[0]["items"],
            server.read("/next", item="teapot"),
            *(
                server.read("/similar", item="teapot", **how)
                for how in ({}, {"metric": "cosine"}, {"by": "basket"})
            ),
        ]

    def check(server):
        assert not any("cup" in ids_in(listed) for listed in lists(server))
        ranked = server.sent("/rank", {"user": "ann", "candidates": ["cup", "hose"]})
        assert [(one["id"], one["available"]) for one in ranked] == [("hose", True), ("cup", False)]
        [best] = server.read("/recommend", user="ann", n=1)
        assert (best["id"], best["title"]) == ("mug", "Tea mug")
        assert ids_in(server.read("/recommend", user="ann", where="price=<1")) == ["rake"]
        assert ids_in(server.read("/search", q="tea mug")) == ["mug"]

    with serving(source, *options) as server:
        assert all("cup" in ids_in(listed) for listed in lists(server))
        mug = {"id": "mug", "title": "Tea mug", "features": {"description": "china pot for tea"}}
        server.sent(
            "/items", [mug, {"id": "cup", "available": False}, {"id": "rake", "features": {"price": 0.5}}]
        )
        server.sent("/items", [{"id": "cup", "features": {"price": 9}}])
        refused = server.post(
            "/items", json=[{"id": "cup", "available": True, "features": {"price": "dear"}}]
        )
        assert (refused.status_code, "'price'" in refused.text) == (422, True)
        check(server)
        server.sent("/reload")
        check(server)
    with serving(source, *options) as server:
        check(server)
        server.sent("/items", [{"id": "cup", "available": True}])
        assert all("cup" in ids_in(listed) for listed in lists(server))


@pytest.mark.slow
def test_reloading_under_load_fails_no_request_and_counts_each_event_once(tmp_path):
    source, exported, stop = tmp_path / "model.nearkin", [], threading.Event()

    def export():
        nk.ItemKNN().fit(nk.read(orders(tmp_path, list(exported)))).save(source)

    def buy(user):
        while not stop.is_set():
            line = {
                "basket": f"{user}{len(exported)}",
                "user": user,
                "item": "cup",
                "quantity": 1,
                "time": "2024-03-01T10:00:00",
            }
            server.sent("/ratings", [line])
            exported.append(tuple(line.values()))
            assert server.read("/ratings", user=user)["cup"] == sum(row[1] == user for row in exported)

    def read():
        while not stop.is_set():
            assert server.read("/recommend", user="c1")
            assert server.read("/similar", item="cup")
            assert server.get("/ratings?user=c2").status_code == 404

    export()
    with serving(source) as server, ThreadPoolExecutor(4) as pool:
        assert server.remove("/users", user="c2") == 200
        clients, seen = (
            [pool.submit(buy, "bea"), pool.submit(buy, "cy"), pool.submit(read), pool.submit(read)],
            set(),
        )
        try:
            for round in range(1, 6):
                wait_for(lambda goal=10 * round: len(exported) > goal or any(one.done() for one in clients))
                export()
                counts = server.sent("/reload")
                seen.add(server.read("/about")["checksum"])
        finally:
            stop.set()
        for client in clients:
            client.result()
        assert (counts["held"] > 50, len(seen) > 1) == (True, True)


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs SIGHUP")
def test_sighup_reloads_and_a_bad_file_leaves_the_old_model_serving(tmp_path):
    ratings, source = nk.read(orders(tmp_path)), tmp_path / "model.nearkin"
    nk.ItemKNN().fit(ratings).save(source)
    nk.Popular().fit(ratings).save(tmp_path / "popular.nearkin")
    nk.ItemKNN().fit(nk.datasets.critics()).save(tmp_path / "stars.nearkin")
    with serving(source) as server:
        server.rate(("ann", "teapot", 1))
        server.caught_up()
        before = server.read("/recommend", user="ann")
        for spoil, words in (
            (lambda: source.write_bytes(source.read_bytes()[:99]), "cut short"),
            (source.unlink, "not a file"),
            (lambda: shutil.copy(tmp_path / "stars.nearkin", source), "now holds stars"),
        ):
            spoil()
            assert words in server.post("/reload").json()["detail"]
            assert server.read("/recommend", user="ann") == before
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "The old model stays" in server.said())
        shutil.copy(tmp_path / "popular.nearkin", source)
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: server.read("/about")["model"] == "popular")
        assert server.read("/ratings", user="ann") == {"teapot": 14}
    with serving(source) as server:  # with no --rebase
        assert server.read("/ratings", user="ann") == {"teapot": 14}


@pytest.mark.slow
def test_a_reload_reads_the_item_table_again(tmp_path):
    with serving(orders(tmp_path), "--item-info", table := tmp_path / "products.csv") as server:
        table.write_text(table.read_text().replace("Cup", "Beaker"))
        server.sent("/reload")
        assert server.read("/items", item="cup")[0]["title"] == "Beaker"
