"""Nothing acknowledged is lost, and nobody forgotten comes back."""

import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pyarrow.parquet as pq
import pytest

import nearkin as nk
from nearkin.cli import main
from tests.service.servers import PATIENCE, orders, serving, shop, wait_for, write_rows


def stored(source):
    return b"".join(path.read_bytes() for path in source.with_suffix(".csv.live").iterdir())


@pytest.mark.slow
def test_kills_amid_retried_events_item_changes_and_reloads(tmp_path):
    source, options = orders(tmp_path), ["--item-info", tmp_path / "products.csv", "--snapshot-every", "20"]
    original, n_bought, priced = source.read_bytes(), dict.fromkeys(["ann", "bea", "cy"], 0), []

    def buy(server, user):
        """After a kill, the order whose reply was lost is sent again. So is the one before it."""
        for order in range(max(n_bought[user] - 1, 0), n_bought[user] + 2):
            server.sent(
                "/ratings", [{"user": user, "item": item, "key": order} for item in ("teapot", "hose")]
            )
            n_bought[user] = max(n_bought[user], order + 1)

    def change_item(server, _):
        server.sent(
            "/items", [{"id": f"new{len(priced)}", "available": False, "features": {"price": len(priced)}}]
        )
        priced.append(f"new{len(priced)}")

    def until_killed(act, server, user):
        with suppress(httpx.TransportError):
            while True:
                act(server, user)

    jobs = [
        (change_item, None),
        (lambda server, _: server.sent("/reload"), None),
        *((buy, one) for one in n_bought),
    ]
    for round in range(1, 4):
        with ThreadPoolExecutor(len(jobs)) as pool, serving(source, *options) as server:
            clients = [pool.submit(until_killed, act, server, user) for act, user in jobs]
            wait_for(
                lambda goal=5 * round, clients=clients: (
                    min(*n_bought.values(), len(priced)) > goal or any(c.done() for c in clients)
                )
            )
            server.process.kill()
            for client in clients:
                client.result()
    with serving(source, *options) as server:
        for user in n_bought:
            buy(server, user)
            total = n_bought[user]
            assert server.read("/ratings", user=user) == {
                "teapot": total + 13 * (user == "ann"),
                "hose": total,
            }
        items = server.read("/items", item=priced)
        assert [(one["features"]["price"], one["available"]) for one in items] == [
            (at, False) for at in range(len(priced))
        ]
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
    assert [path.name for path in source.with_suffix(".csv.live").iterdir()] == ["log.sqlite"]
    assert source.read_bytes() == original


def test_a_link_that_points_elsewhere_keeps_its_log(tmp_path, capsys):
    first, link = shop(tmp_path), tmp_path / "current.csv"
    (tmp_path / "v2.csv").write_bytes(first.read_bytes() + b"newcomer,7,3\r\n")
    link.symlink_to(first)
    with serving(link) as server:
        server.rate(("new", "7", 5))
        assert server.remove("/users", user="user1") == 200
    link.unlink()
    link.symlink_to("v2.csv")
    first.unlink()
    assert main(["serve", str(link), "--port", "0"]) == 1
    assert "--rebase" in capsys.readouterr().err
    with serving(link, "--rebase") as server:
        assert server.read("/ratings", user="new") == {"7": 5}
        assert server.get("/ratings?user=user1").status_code == 404


def test_a_total_grows_by_one_also_after_a_restart_and_a_rebase(tmp_path):
    rows, model = [("ann", "tea", 12), ("ann", "tea", 1), ("bob", "tea", 2)], tmp_path / "model.nearkin"

    def fit(*more):
        file = write_rows(tmp_path / "rows.csv", ["user", "item", "rating"], [*rows, *more])
        assert main(["fit", str(file), "--duplicates", "sum", "-o", str(model)]) == 0

    fit()
    with serving(model) as server:
        server.rate(("ann", "tea", 1))
        assert server.read("/ratings", user="ann") == {"tea": 14}
    for more in ([], [("cy", "jam", 1)], [("ann", "tea", 1)]):
        fit(*more)
        with serving(model, *["--rebase"] * len(more)) as server:
            assert server.read("/ratings", user="ann") == {"tea": 14}


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_gives_an_error_and_loses_nothing(tmp_path):
    with serving(source := shop(tmp_path)) as server:
        assert server.rate(("u", "before", 1)).status_code == 200
        server.caught_up()
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        assert server.rate(("u", "during", 2)).status_code == 507
        assert server.remove("/users", user="u") == 507
        assert server.read("/ratings", user="u") == {"before": 1}
        assert server.read("/recommend", user="7")
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
        assert server.rate(("u", "after", 3)).status_code == 200
    with serving(source) as server:
        assert server.read("/ratings", user="u") == {"before": 1, "after": 3}


def test_forgetting_outlasts_restart_and_rebase(tmp_path, capsys):
    source, secrets = shop(tmp_path), [b"user33", b"early-secret", b"logged-secret", b"removed-secret"]
    with serving(source) as server:
        server.rate(*(("user33", f"early-secret{at}", 5) for at in range(200)), ("007", "kept", 4))
        server.rate(("user33", "logged-secret", 5), ("user33", "removed-secret", 1))
        assert server.remove("/ratings", user="user33", item="removed-secret") == 200
        assert all(secret in stored(source) for secret in secrets)
        removed = next(iter(server.read("/ratings", user="7")))
        assert server.remove("/ratings", user="7", item=removed) == 200

        assert server.remove("/users", user="user33") == 200
        assert not any(secret in stored(source) for secret in secrets)
        assert "user33" not in [one["id"] for one in server.read("/similar", user="7", n=100)]
        assert server.remove("/users", user="user33") == 404
        assert server.remove("/users", user="NA") == 200
        server.rate(("NA", "a fresh start", 2))

    def check(server):
        assert server.get("/recommend?user=user33").status_code == 404
        assert server.read("/search", q="secret") == []
        assert server.read("/ratings", user="NA") == {"a fresh start": 2}
        assert server.read("/ratings", user="007")["kept"] == 4
        assert removed not in server.read("/ratings", user="7")
        assert not any(secret in stored(source) for secret in secrets)

    with serving(source) as server:
        check(server)
    source.write_bytes(source.read_bytes() + b"newcomer,7,3\r\nuser33,exported-again,3\r\n")
    assert main(["serve", str(source), "--port", "0"]) == 1
    assert "--rebase" in capsys.readouterr().err
    with serving(source, "--rebase") as server:
        check(server)
        assert server.read("/ratings", user="newcomer") == {"7": 3}
    assert main(["serve", str(source), "--port", "0", "--rating-column", "none"]) == 1
    assert "now holds clicks" in capsys.readouterr().err
    assert main(["serve", str(source), "--port", "0", "--user-column", "2", "--item-column", "1"]) == 1
    assert "other columns" in capsys.readouterr().err


@pytest.mark.slow
def test_a_saved_model_is_served_and_new_ratings_count_as_new(tmp_path):
    rows = [(user, item, 5 - user % 2, 1e9) for user in range(4) for item in ("old", f"own{user}")]
    nk.Popular(half_life=1).fit(rows).save(source := tmp_path / "popular.nearkin")
    with serving(source) as server:
        assert server.rate((0, "new", 5)).status_code == 200
    with serving(source) as server:
        [best] = server.read("/recommend", user="stranger", unknown="popular", n=1)
        assert (best["id"], best["score"]) == ("new", 1)


@pytest.mark.slow
def test_a_folder_is_served_and_a_rating_from_the_future_can_be_changed(tmp_path):
    (source := tmp_path / "parts").mkdir()
    rows = [("ann", "tea", 5, 4e9), ("bob", "tea", 1, 4e9)]
    pq.write_table(nk.Ratings(rows).to_arrow(), source / "0.parquet")
    with serving(source) as server:
        assert server.rate(("ann", "tea", 2)).status_code == 200
    with serving(source) as server:
        assert server.read("/ratings", user="ann") == {"tea": 2}
