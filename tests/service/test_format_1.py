"""Log folders that version 0.1.0 wrote open whole, and give the answers that it gave.

Each holds changed ratings, removals and forgotten users, partly in a snapshot and partly in the log of a
server that was killed.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import nearkin as nk
from nearkin.service.log.store import Store
from nearkin.service.log.tables import StorageError
from tests.service.servers import serving

FOLDER = Path(__file__).with_name("format-1")
OPTIONS = {"stars": [], "counts": ["--duplicates", "sum"], "clicks": []}


@pytest.mark.parametrize("kind", OPTIONS)
def test_the_same_ratings_and_lists(tmp_path, kind):
    folder = shutil.copytree(FOLDER / kind, tmp_path / kind)
    [source], expected = folder.glob("source.*"), json.loads((folder / "answers.json").read_text())
    for _ in range(2):  # the second start reads what the first one left
        with serving(source, "--log", folder / "log", *OPTIONS[kind]) as server:
            for user, answers in expected.items():
                assert server.read("/ratings", user=user) == answers["ratings"]
                listed = server.read("/recommend", user=user, n=4)
                assert [one["id"] for one in listed] == [id for id, _ in answers["list"]]
                assert [one["score"] for one in listed] == pytest.approx([one[1] for one in answers["list"]])
            assert server.get("/ratings?user=gone").status_code == 404


def test_a_rating_that_replaced_a_total_is_added_to_from_now_on(tmp_path):
    folder = shutil.copytree(FOLDER / "counts", tmp_path / "counts")
    total = json.loads((folder / "answers.json").read_text())["new"]["ratings"]["tea"]
    with serving(folder / "source.csv", "--log", folder / "log", *OPTIONS["counts"]) as server:
        server.rate(("new", "tea", 1))
        assert server.read("/ratings", user="new")["tea"] == total + 1
    assert not (folder / "log" / "snapshot").exists()


def test_a_failed_migration_changes_nothing_and_a_newer_format_is_refused(tmp_path):
    folder = shutil.copytree(FOLDER / "stars" / "log", tmp_path / "log")
    with closing(Store(shutil.copytree(folder, tmp_path / "twin"), 5)) as store:
        expected = store.contents()
    (folder / "snapshot").rename(tmp_path / "snapshot")
    with pytest.raises(nk.InputError, match="snapshot"):
        Store(folder, 5)
    (tmp_path / "snapshot").rename(folder / "snapshot")
    with closing(Store(folder, 5)) as store:
        assert store.contents() == expected
    with closing(sqlite3.connect(folder / "log.sqlite")) as log:
        log.execute("PRAGMA user_version = 3")
    with pytest.raises(StorageError, match="upgrade nearkin"):
        Store(folder, 5)
