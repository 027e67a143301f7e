"""What only whole processes show: the cache of kernels, threads, forks and Ctrl-C."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import nearkin

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

PATIENCE = 600  # seconds: only a hang takes so long

# One query needs the fewest kernels. Row 0 shares both of its columns with row 2, and one with row 1.
QUERY = """
import json, nearkin as nk
from nearkin.engine import plan
from nearkin.core.progress import listening

plan._PLAIN_STEPS = 0
said = []
with listening(lambda task, done: said.append(task)):
    found = nk.top_matches({0: {0, 1}, 1: {1, 2}, 2: {0, 1}}, 0, metric="dice")
print(json.dumps([found, any(task.startswith("Compiling") for task in said), nk.__file__]))
"""
MATCHES = [[2, 1.0, 2], [1, 0.5, 1]]

FIT = """
import os, signal, sys, threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np, nearkin as nk
from nearkin.engine.plan import forced

ratings = nk.Ratings(np.random.default_rng(0).random((60, 40)) < 0.3)

def lists(traversal="scatter"):
    with forced(traversal, block_rows=4):
        model = nk.ItemKNN(metric="cosine", threads=2).fit(ratings)
        return model.recommend_all(3, threads=2).to_pylist()
"""


def start(script, cwd, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(nearkin.__file__).parents[1])} | variables
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", script], cwd=cwd, env=environment, text=True, **pipes)


def finish(process):
    with process:
        try:
            out, errors = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    return out


def kernels(cache):
    return {path.name: path.stat().st_mtime_ns for path in cache.rglob("*.nbc")}


@pytest.fixture(scope="module")
def first_runs(tmp_path_factory):
    """A cache that four processes found empty, and what each of them printed."""
    cache = tmp_path_factory.mktemp("cache")
    processes = [start(QUERY, cache, NUMBA_CACHE_DIR=str(cache)) for _ in range(4)]
    return cache, [json.loads(finish(process)) for process in processes]


def test_four_processes_on_an_empty_cache(first_runs):
    assert [found for found, _, _ in first_runs[1]] == [MATCHES] * 4


def test_a_first_run_says_that_it_compiles_and_a_later_one_compiles_nothing(first_runs):
    cache, runs = first_runs
    assert any(has_said for _, has_said, _ in runs)
    before = kernels(cache)
    assert json.loads(finish(start(QUERY, cache, NUMBA_CACHE_DIR=str(cache))))[:2] == [MATCHES, False]
    assert kernels(cache) == before


def test_only_what_is_used_is_compiled(first_runs):
    names = list(kernels(first_runs[0]))
    assert 1 <= len(names) <= 2
    assert not any(name.startswith("panel") for name in names)


def test_a_cache_cut_short_is_compiled_again(first_runs, tmp_path):
    cache = shutil.copytree(first_runs[0], tmp_path / "cache")
    for path in cache.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    assert json.loads(finish(start(QUERY, cache, NUMBA_CACHE_DIR=str(cache))))[0] == MATCHES


def test_no_folder_for_the_cache(tmp_path):
    """Permissions do not stop root, but nobody can make a folder where a file is."""
    package = tmp_path / "site" / "nearkin"
    shutil.copytree(Path(nearkin.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    (blocked := tmp_path / "file").touch()
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    printed = finish(start(QUERY, tmp_path, PYTHONPATH=str(package.parent), **folders))
    assert json.loads(printed) == [MATCHES, True, str(package / "__init__.py")]
    assert not kernels(tmp_path)


def test_two_threads_at_once_and_then_a_fork(tmp_path):
    script = f"""{FIT}
together = threading.Barrier(2)
with ThreadPoolExecutor(2) as pool:
    first, second = pool.map(lambda _: (together.wait(), lists())[1], range(2))
assert len(first) == 180 and first == second == lists("plain")
if (child := os.fork()) == 0:
    signal.alarm({PATIENCE})
    os._exit(lists() != first)
assert os.waitpid(child, 0)[1] == 0 and lists() == first
"""
    finish(start(script, tmp_path))


def test_ctrl_c_stops_a_fit_between_blocks_and_leaves_the_old_file(tmp_path):
    """The fit waits for the signal after its first block, so no timing is involved."""
    script = """
import signal, sys
from nearkin.cli import app, console
from nearkin.engine.plan import forced

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
shares = []
def hold(self, task, done):
    if done is not None:
        shares.append(done)
        if len(shares) == 2:
            print("working", flush=True)
            sys.stdin.readline()
console._Progress.__call__ = hold
with forced("scatter", block_rows=1):
    status = app.main("fit r.csv -o model --metric cosine --threads 1".split())
print(status, len(shares), shares[-1] < 0.5)
"""
    rows = (f"{user},{item}\n" for user in range(20) for item in range(40) if (user + item) % 3)
    (tmp_path / "r.csv").write_text("user,item\n" + "".join(rows))
    (tmp_path / "model").write_text("old")
    process = start(script, tmp_path)
    assert process.stdout.readline() == "working\n"
    process.send_signal(signal.SIGINT)
    assert finish(process) == "130 2 True\n"
    assert {path.name for path in tmp_path.iterdir()} == {"r.csv", "model"}
    assert (tmp_path / "model").read_text() == "old"
