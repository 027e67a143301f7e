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

PATIENCE = 180  # seconds: only a hang takes so long

# Row 0 shares both of its columns with row 2, and one with row 1.
PREAMBLE = """
import json, os, pathlib, signal, sys, threading, nearkin as nk
from nearkin.core.compiling import cache
from nearkin.core.progress import listening
from nearkin.engine import plan

cache.PREBUILT, plan.MOST_PLAIN_ENTRIES = pathlib.Path("nowhere"), 0

def matches(metric="dice"):
    return [list(match) for match in nk.top_matches({0: {0, 1}, 1: {1, 2}, 2: {0, 1}}, 0, metric=metric)]
"""
QUERY = f"""{PREAMBLE}
said = []
with listening(lambda task, done: said.append(task)):
    found = matches(os.environ.get("METRIC", "dice"))
print(json.dumps([found, any(task.startswith("Compiling") for task in said), "numba" in sys.modules]))
"""
MATCHES = [[2, 1.0, 2], [1, 0.5, 1]]

# The smallest kernel will do for what concerns the files alone.
SMALL = """
import sys, numpy as np, pathlib
from nearkin.core.compiling import cache
from nearkin.core.matrix import Matrix

cache.PREBUILT = pathlib.Path("nowhere")
print(*Matrix.of_ones(np.arange(1001), np.arange(1000) % 2, 2).column_sizes, "numba" in sys.modules)
"""
COMPILED, LOADED = "500 500 True\n", "500 500 False\n"

# Another thread stops halfway through compiling a metric, until `go_on` is set.
WHILE_COMPILING = f"""{PREAMBLE}
from numba.core import event

halfway, go_on = threading.Event(), threading.Event()

class Pause(event.Listener):
    def on_start(self, _):
        halfway.set()
        go_on.wait()
    def on_end(self, _):
        pass

event.register("numba:compile", Pause())
signal.alarm({PATIENCE})
other = threading.Thread(target=matches, args=["jaccard"])
other.start()
halfway.wait()
"""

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


def run(script, cache, **variables):
    return finish(start(script, cache.parent, NUMBA_CACHE_DIR=str(cache), **variables))


def files(cache):
    return {path.name: path.stat().st_mtime_ns for path in cache.glob("nearkin/*")}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    cache = tmp_path_factory.mktemp("first") / "cache"
    assert json.loads(run(QUERY, cache)) == [MATCHES, True, True]
    return cache


@pytest.fixture
def warm(first_run, tmp_path):
    """A cache that holds what one query needs."""
    return shutil.copytree(first_run, tmp_path / "cache")


def test_a_later_run_compiles_nothing_and_does_not_import_numba(warm):
    before = files(warm)
    assert json.loads(run(QUERY, warm)) == [MATCHES, False, False]
    assert files(warm) == before


def test_another_metric_compiles_only_the_loop_that_holds_its_code(warm):
    before = files(warm)
    run(QUERY, warm, METRIC="jaccard")
    assert [name.partition("-")[0] for name in files(warm).keys() - before] == ["score_slots"]


@pytest.mark.slow
def test_four_processes_on_an_empty_cache(tmp_path):
    processes = [start(SMALL, tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(4)]
    assert {finish(process) for process in processes} <= {COMPILED, LOADED}
    assert run(SMALL, tmp_path) == LOADED


@pytest.mark.parametrize(
    "damage",
    [lambda code: code[:100], lambda code: code[:200] + bytes(512) + code[712:]],
    ids=["cut", "zeros"],
)
def test_a_damaged_file_is_compiled_again(damage, tmp_path):
    run(SMALL, tmp_path)
    (path,) = tmp_path.glob("nearkin/*")
    path.write_bytes(damage(path.read_bytes()))
    assert [run(SMALL, tmp_path) for _ in range(2)] == [COMPILED, LOADED]


def test_each_cpu_has_files_of_its_own(tmp_path):
    assert run(SMALL, tmp_path) == run(SMALL, tmp_path, NUMBA_CPU_NAME="generic") == COMPILED
    assert run(SMALL, tmp_path) == run(SMALL, tmp_path, NUMBA_CPU_NAME="generic") == LOADED
    assert len(files(tmp_path)) == 2


@pytest.mark.slow
def test_an_edit_compiles_only_what_it_changes(warm, tmp_path):
    package = tmp_path / "site" / "nearkin"
    shutil.copytree(Path(nearkin.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for path in [*package.glob("engine/**/*.py"), *package.glob("metrics/*.py")]:
        path.write_text(f"# A comment.\n{path.read_text()}")
    selection, before = package / "engine/kernels/selection.py", files(warm)
    selection.write_text(selection.read_text().replace("_GROUP = 256, 128", "_GROUP = 256, 64"))
    assert json.loads(run(QUERY, warm, PYTHONPATH=str(package.parent)))[0] == MATCHES
    assert [name.partition("-")[0] for name in files(warm).keys() - before] == ["sort"]


def test_no_folder_for_the_cache(tmp_path):
    """Permissions do not stop root, but nobody can make a folder where a file is."""
    (blocked := tmp_path / "file").touch()
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(blocked))
    assert finish(start(SMALL, tmp_path, NUMBA_CACHE_DIR="", **folders)) == COMPILED


def test_with_numba_disabled_stored_code_runs_and_other_work_is_refused(warm):
    assert json.loads(run(QUERY, warm, NUMBA_DISABLE_JIT="1"))[0] == MATCHES
    with pytest.raises(AssertionError, match=r"NearkinError: .* Unset NUMBA_DISABLE_JIT"):
        run(QUERY, warm, NUMBA_DISABLE_JIT="1", METRIC="jaccard")


def test_a_tiny_table_is_not_worth_compiling_for(tmp_path):
    script = QUERY.replace(
        ', plan.MOST_PLAIN_ENTRIES = pathlib.Path("nowhere"), 0', ' = pathlib.Path("nowhere")'
    )
    assert json.loads(run(script, tmp_path)) == [MATCHES, False, False]


@pytest.mark.slow
def test_code_that_allocates_is_stored_too(warm):
    script = QUERY.replace(
        'os.environ.get("METRIC", "dice")', "nk.Metric.from_function(lambda x, y: len(x + y) / 2)"
    )
    assert [json.loads(run(script, warm))[:2] for _ in range(2)] == [[MATCHES, True], [MATCHES, False]]


def test_compiling_does_not_hold_up_a_thread_that_needs_other_code(warm):
    assert json.loads(run(f"{WHILE_COMPILING}\nprint(matches())\ngo_on.set()", warm)) == MATCHES


def test_a_fork_while_another_thread_compiles(warm):
    script = f"""{WHILE_COMPILING}
os.register_at_fork(before=go_on.set)
if (child := os.fork()) == 0:
    signal.alarm({PATIENCE})
    os._exit(matches("cooccurrence") != [[2, 2, 2], [1, 1, 1]])
assert os.waitpid(child, 0)[1] == 0
"""
    run(script, warm)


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
from nearkin.cli import app
from nearkin.core import progress
from nearkin.engine.plan import forced

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
shares = []
def hold(self, task, done):
    if done is not None:
        shares.append(done)
        if len(shares) == 2:
            print("working", flush=True)
            sys.stdin.readline()
progress.Bar.__call__ = hold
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
