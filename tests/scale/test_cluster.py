"""A real scheduler and two worker processes give the bits of one thread."""

import importlib
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import nullcontext

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nearkin as nk
from nearkin.cli import main
from nearkin.core.progress import listening
from tests.recommenders import shop
from tests.scale.jobs import assert_folder_holds, assert_same_bits, in_parts, long_table, stars

pytestmark = pytest.mark.slow


def wait_until(holds, seconds=300):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_clean(client):
    return not client.list_datasets() and not client.cluster.scheduler.tasks


@pytest.fixture
def parts(tmp_path):
    return in_parts(long_table(stars()), tmp_path / "in")


def test_the_cluster_is_two_processes_on_loopback(client):
    pids = set(client.run(os.getpid).values())
    assert len(pids - {os.getpid()}) == 2
    for pid in {*pids, os.getpid()}:
        assert {one.laddr.ip for one in psutil.Process(pid).net_connections()} == {"127.0.0.1"}


@pytest.mark.parametrize("metric", ["cosine", "asymmetric_cosine:alpha=0.25", "adjusted_cosine"])
def test_neighbors(client, metric):
    wanted = nk.neighbors(stars(), 7, metric, shrink=2, threads=1)
    assert_same_bits(nk.neighbors(stars(), 7, metric, shrink=2, client=client), wanted)
    wait_until(lambda: is_clean(client))


def test_against_and_streams(client, tmp_path):
    rows = stars(200, 300, 4000, seed=1)
    wanted = nk.neighbors(rows, 7, against=stars(), threads=1)
    assert_same_bits(nk.neighbors(rows, 7, against=stars(), client=client), wanted)
    assert pa.concat_tables(nk.neighbor_blocks(rows, 7, against=stars(), client=client)) == wanted.to_arrow()
    nk.write_neighbors(rows, tmp_path / "out", 7, against=stars(), client=client)
    assert_folder_holds(tmp_path / "out", wanted)


def test_tuning_tries_what_one_machine_would(client):
    before = client.cluster.scheduler.n_tasks
    there, here = (nk.tune(stars(), trials=6, client=one).leaderboard for one in (client, None))
    assert [trial[:2] for trial in there] == [trial[:2] for trial in here]
    assert client.cluster.scheduler.n_tasks >= before + 6
    wait_until(lambda: is_clean(client))


def test_fewer_rows_than_workers(client):
    assert nk.neighbors({"alone": {"a": 1}}, client=client)["alone"] == []


def test_fit_runs_on_the_workers(client, tiles_run):
    wanted = nk.ItemKNN(k=5, keep="target", threads=1).fit(stars())
    before = client.cluster.scheduler.n_tasks
    assert_same_bits(nk.ItemKNN(k=5, keep="target").fit(stars(), client=client).graph, wanted.graph)
    assert client.cluster.scheduler.n_tasks > before


@pytest.mark.parametrize("name", shop.MODELS)
def test_recommend_all(client, name):
    model, options = (
        shop.fitted(name),
        {"exclude": {"u7": ["i3"]}, "where": {"year": lambda year: year > 1983}},
    )
    blocks = list(model.recommend_blocks(4, client=client, **options))
    assert len(blocks) > 1
    assert pa.concat_tables(blocks) == model.recommend_all(4, threads=1, **options)


class Lottery(nk.Recommender):
    def learn(self):
        self.draws = {item: np.random.default_rng().random() for item in self.ratings.item_ids}

    def score(self, user, history):
        return self.draws


@pytest.mark.parametrize(
    "model", [Lottery(), nk.Hybrid([Lottery(), nk.Popular()])], ids=["alone", "in a hybrid"]
)
def test_a_model_of_ones_own_does_not_learn_again_on_the_workers(client, model):
    model.fit(shop.rows())
    assert model.recommend_all(4, client=client) == model.recommend_all(4)


def test_a_metric_from_a_file_that_the_workers_lack(client, tmp_path, monkeypatch, parts):
    (tmp_path / "my_gaps.py").write_text("def gap(x, y):\n    return abs(x - y)\n")
    (tmp_path / "my_metric.py").write_text(
        "import my_gaps, nearkin as nk\n"
        "def step(worst, x, y, params): return (max(worst[0], my_gaps.gap(x, y)),)\n"
        "def finish(worst, pair, params): return pair.overlap / (1 + worst[0])\n"
        "def prepare(rows, params):\n"
        "    spans = rows.matrix.row_sums(rows.values) - rows.sizes * rows.table.lowest\n"
        "    return rows.values / rows.matrix.per_entry(spans), spans\n"
        "mine = nk.Metric((0.0,), step, finish, prepare=prepare, symmetric=True)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    mine, items = importlib.import_module("my_metric").mine, nk.read(parts).T
    wanted = nk.neighbors(items, 5, mine, threads=1)
    assert_same_bits(nk.neighbors(items, 5, mine, client=client), wanted)
    nk.write_neighbors(nk.Partitions(parts).T, tmp_path / "out", 5, mine, client=client)
    assert_folder_holds(tmp_path / "out", wanted)


def test_a_function_of_whole_rows(client):
    def share(a, b):
        return len(a.keys() & b.keys()) / len(b)

    rows = shop.rows()
    assert_same_bits(nk.neighbors(rows, 3, share, client=client), nk.neighbors(rows, 3, share))


def test_an_error_on_a_worker_reaches_the_caller_and_leaves_nothing(client):
    with pytest.raises(ZeroDivisionError):
        nk.neighbors(shop.rows(), 3, lambda a, b: 1 // 0, client=client)
    wait_until(lambda: is_clean(client))


def test_a_stream_that_is_dropped_leaves_nothing(client):
    blocks = nk.neighbor_blocks(stars(), 7, client=client)
    next(blocks)
    assert client.list_datasets()
    blocks.close()
    wait_until(lambda: is_clean(client))


def test_a_killed_client_leaves_nothing(client):
    code = (
        "import os, sys, nearkin as nk, distributed\n"
        "client = distributed.Client(sys.argv[1])\n"
        "blocks = nk.neighbor_blocks(nk.datasets.critics(), client=client)\n"
        "next(blocks)\n"
        "os._exit(7 if client.list_datasets() else 1)"
    )
    assert subprocess.run([sys.executable, "-c", code, client.scheduler.address]).returncode == 7
    wait_until(lambda: is_clean(client))


@pytest.mark.parametrize(
    ("metric", "by_item"), [("cosine", False), ("adjusted_cosine", True), ("pearson_baseline", True)]
)
def test_parquet_to_parquet(client, metric, by_item, tmp_path):
    folder = in_parts(long_table(stars()), tmp_path / "in")
    source, ratings = nk.Partitions(folder), nk.read(folder)
    nk.write_neighbors(source.T if by_item else source, tmp_path / "out", 7, metric, client=client)
    assert_folder_holds(
        tmp_path / "out", nk.neighbors(ratings.T if by_item else ratings, 7, metric, threads=1)
    )
    assert len(list((tmp_path / "out").iterdir())) > 1


def test_neither_ratings_nor_matches_pass_through_the_client(client, tmp_path, monkeypatch):
    from nearkin.scale import cluster

    matrix, moved, packed, result = stars(600, 2000, 1_500_000), [], cluster._packed, cluster._result
    folder = in_parts(nk.Ratings(matrix).to_arrow(), tmp_path / "in")

    def noted(value):
        moved.append(len(packed(value)))
        return value

    monkeypatch.setattr(cluster, "_packed", lambda value: packed(noted(value)))
    monkeypatch.setattr(cluster, "_result", lambda future: noted(result(future)))
    nk.write_neighbors(nk.Partitions(folder), tmp_path / "out", 500, client=client)
    assert 0 < sum(moved) < min(matrix.nnz, 600 * 500 * 4)  # a byte a rating; the neighbors without scores
    assert_folder_holds(tmp_path / "out", nk.neighbors(matrix, 500))


@pytest.mark.parametrize("duplicates", ["latest", "sum", "mean"])
def test_repeats_across_files_are_settled_as_in_read(client, duplicates, tmp_path):
    table = pa.concat_tables([long_table(stars(40, 30, 400, seed)) for seed in range(3)])
    table = table.append_column("time", [np.random.default_rng(0).integers(10**9, 10**9 + 3, len(table))])
    folder = in_parts(table, tmp_path / "in")
    nk.write_neighbors(nk.Partitions(folder, duplicates=duplicates), tmp_path / "out", 5, client=client)
    assert_folder_holds(tmp_path / "out", nk.neighbors(nk.read(folder, duplicates=duplicates), 5))


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
@pytest.mark.parametrize("by_item", [False, True])
@pytest.mark.parametrize("values", ["quantity", "event", "rating", "value", "value with returns"])
def test_events_merge_as_in_read(client, values, by_item, tmp_path):
    random, n = np.random.default_rng(0), 900
    amounts = random.geometric(0.7, n) ** 2 * np.where(random.random(n) < 0.04, -1, 1)
    cells = {"event": random.choice(["view", "cart", "purchase"], n), "rating": random.integers(1, 6, n)}
    table = {
        "order_id": np.arange(n) // 4,
        "customer": pa.array(random.integers(30, size=n), mask=random.random(n) < 0.1),
        "product": random.integers(25, size=n),
        values.split()[0]: (cells | {"value": abs(amounts)}).get(values, amounts),
    }
    folder = in_parts(pa.table(table), tmp_path / "in")
    source, ratings = nk.Partitions(folder, is_transposed=by_item), nk.read(folder)
    nk.write_neighbors(source, tmp_path / "out", 5, client=client)
    assert_folder_holds(tmp_path / "out", nk.neighbors(ratings.T if by_item else ratings, 5))


def test_repeats_and_blanks_are_reported(client, tmp_path):
    table = pa.table({"user": [*"aabbca"], "item": [*"xyxyxx"], "rating": [1, None, 2, 3, 4, 5]})
    folder = in_parts(table, tmp_path / "in", 2)
    with pytest.warns(nk.NearkinWarning) as said:
        nk.write_neighbors(nk.Partitions(folder), tmp_path / "out", client=client)
    assert ["1 row with no" in str(said[0].message), "1 repeated rating" in str(said[1].message)] == [
        True
    ] * 2
    with pytest.warns(nk.NearkinWarning), pytest.raises(nk.InputError, match="user 'a' and item 'x'"):
        nk.write_neighbors(nk.Partitions(folder, duplicates="error").T, tmp_path / "other", client=client)


def test_folders_named_for_a_column_are_read(client, tmp_path):
    pq.write_to_dataset(nk.Ratings(stars(40, 12, 300)).to_arrow(), tmp_path / "in", ["item"])
    nk.write_neighbors(nk.Partitions(tmp_path / "in"), tmp_path / "out", 5, client=client)
    assert_folder_holds(tmp_path / "out", nk.neighbors(nk.read(tmp_path / "in"), 5))


def test_bad_partitions_are_named(client, tmp_path):
    table = pa.table({"user": [*"abcd"], "item": [*"xxxx"], "rating": [1, 2, 3, np.inf]})
    folder = in_parts(table, tmp_path / "in", 2)
    (tmp_path / "empty").mkdir()
    for source, said in [
        (nk.Partitions(folder), r"1\.parquet.*row 2"),
        (nk.Partitions(folder, user="customer"), "customer"),
        (nk.Partitions(tmp_path / "absent"), "absent: .*no such file"),
        (nk.Partitions(tmp_path / "empty"), "empty: There are no ratings"),
    ]:
        with pytest.raises(nk.InputError, match=said):
            nk.write_neighbors(source, tmp_path / "out", client=client)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "in"]


def test_the_commands_take_a_scheduler(client, parts, monkeypatch):
    monkeypatch.chdir(parts.parent)
    ratings = nk.read(parts)
    graph, model = nk.neighbors(ratings.T, 10), nk.ItemKNN(k=5).fit(ratings)

    def run(command):
        before = client.cluster.scheduler.n_tasks
        assert main([*command.split(), "--scheduler", client.scheduler.address]) == 0
        assert client.cluster.scheduler.n_tasks > before

    run("fit in --model item-knn:k=5 -o model")
    run("recommend model --all-users -o lists.parquet")
    assert pq.read_table("lists.parquet") == model.recommend_all()
    monkeypatch.setattr("nearkin.reading.files.open_table", None)  # from here on, only the workers read
    run("similar in --all-items --metric cosine -o items.parquet")
    assert pq.read_table("items.parquet") == graph.to_arrow()
    run("similar in --all-items --metric cosine --to-folder items --rating-column rating")
    assert_folder_holds("items", graph)


def test_a_scheduler_that_does_not_answer(parts, monkeypatch, capsys):
    monkeypatch.setattr("nearkin.scale.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert main(["similar", str(parts), "--all-items", "--scheduler", address]) == 1
    assert f"Cannot reach a Dask scheduler at '{address}'" in capsys.readouterr().err


def test_workers_that_keep_dying_are_explained():
    from nearkin.scale import cluster

    future = Future()
    future.set_exception(cluster.distributed.KilledWorker("both_ways-1", None, 3))
    with pytest.raises(nk.NearkinError, match=r"both_ways-1.*lower memory="):
        cluster._result(future)


def test_a_folder_that_the_workers_cannot_see(client, tmp_path, monkeypatch):
    monkeypatch.setattr("nearkin.search.streams.new_folder", lambda path: nullcontext(tmp_path / "here"))
    with pytest.raises(nk.InputError, match="A worker cannot see the folder"):
        nk.write_neighbors(shop.rows(), tmp_path / "out", client=client)


def test_a_client_is_checked():
    with pytest.raises(nk.InputError, match=r"client takes a dask\.distributed\.Client"):
        nk.neighbors(stars(), client="here")


def test_a_missing_extra_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "nearkin.scale.cluster", raising=False)
    with pytest.raises(ImportError, match=r"pip install '\.\[cluster\]'"):
        nk.neighbors(stars(), client=object())


@pytest.mark.parametrize("from_files", [False, True])
def test_a_worker_killed_mid_run_changes_nothing(client, parts, tmp_path, from_files):
    """The first finished block triggers the kill, when most blocks have not even been handed out."""
    client.wait_for_workers(2, 300)
    ratings, pids, killed = nk.read(parts), client.run(os.getpid), []

    def kill(task, done):
        if done and not killed:
            held = client.has_what()
            fullest = max(held, key=lambda worker: len(held[worker]))
            killed.append((done, len(held[fullest])))
            os.kill(pids[fullest], signal.SIGKILL)

    source = nk.Partitions(parts) if from_files else ratings
    with listening(kill):
        nk.write_neighbors(source, tmp_path / "out", 7, memory="600kB", client=client)
    ((done, n_lost),) = killed
    assert done < 0.1
    assert n_lost
    assert_folder_holds(tmp_path / "out", nk.neighbors(ratings, 7, threads=1))
