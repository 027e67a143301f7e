"""The log as files, and its folder."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import nearkin as nk
from nearkin.service.log.edits import Edits, Event, Forgetting, Removal, digest
from nearkin.service.log.folder import folder_for, link_to
from nearkin.service.log.item_table import with_cells
from nearkin.service.log.source_events import SourceEvents
from nearkin.service.log.store import KEPT_SECONDS, Store

IDS = st.sampled_from(
    ["7", "007", " 7", "7.0", "-0", "nan", "user", "item", "\0", "é\n", "9" * 30, digest("7")]
)
EVENTS = st.builds(
    lambda *row: Event(*row[:3], replaces=row[3]), IDS, IDS, st.sampled_from([1.0, 2.5]), st.booleans()
)
CHANGES = EVENTS | st.builds(Removal, IDS, IDS) | st.builds(Forgetting, IDS)
TOTALS = nk.Ratings([(7, 7, 1), (7, 8, 2), (8, 7, 3)], feedback="counts")
SOURCE = SourceEvents(TOTALS)


def cells(ratings):
    return {(str(user), str(item)): value for user in ratings for item, value in ratings[user].items()}


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.lists(CHANGES, max_size=8), max_size=4))
@example([[Event("user", "item", 5.0), Removal("user_id", "item_id")]])
def test_any_changes_replay_to_their_net_effect(tmp_path_factory, writes):
    folder, expected = tmp_path_factory.mktemp("log"), cells(TOTALS)
    for changes in writes:
        with closing(Store(folder, 5)) as store:
            store.append([changes], SOURCE)
            store.tidy()
        for change in changes:
            if isinstance(change, Forgetting):
                expected = {pair: total for pair, total in expected.items() if pair[0] != change.user}
            elif isinstance(change, Removal) or change.replaces:
                expected.pop(change[:2], None)
            if isinstance(change, Event):
                expected[change[:2]] = expected.get(change[:2], 0) + change.value
    with closing(Store(folder, 5)) as store:
        contents = store.contents()
    assert cells(contents.edits_without(contents.held_by(SOURCE)).ratings_after(TOTALS)) == expected
    assert cells(Edits.of([one for changes in writes for one in changes]).ratings_after(TOTALS)) == expected


def test_a_crash_amid_forgetting_is_made_good_at_the_next_start(tmp_path):
    def holds_secret():
        return any(b"secret" in path.read_bytes() for path in (tmp_path / "crashed").iterdir())

    with closing(Store(tmp_path / "log", 99)) as store:
        store.append([[Event("secret", "tea", 1.0)]], SOURCE)
        store.append([[Forgetting("secret")]], SOURCE)
        shutil.copytree(tmp_path / "log", tmp_path / "crashed")
    assert holds_secret()
    with closing(Store(tmp_path / "crashed", 99)) as store:
        assert store.mentions("secret")
        store.tidy()
        assert not holds_secret()
        assert not store.mentions("secret")


def test_commits_are_synced(tmp_path):
    with closing(Store(tmp_path, 5)) as store:
        assert store._log.execute("PRAGMA synchronous").fetchall() == [(2,)]
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as log:
        assert log.execute("PRAGMA journal_mode").fetchall() == [("wal",)]


def test_keys_and_held_events_expire_and_nothing_else_does(tmp_path, monkeypatch):
    events = [Event("u", "held", 1.0, key="a"), Event("u", "not held", 1.0)]
    with closing(Store(tmp_path, 1)) as store:
        store.append([events], SOURCE)
        store.accept_source("checksum", "counts", store.contents(), {1})
        store.tidy()
        assert (len(store.contents().logged), store.append([events[:1]], SOURCE)) == (2, [[]])
    later = time.time() + KEPT_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    with closing(Store(tmp_path, 1)) as store:
        store.tidy()
        assert [one.event.item for one in store.contents().logged] == ["not held"]
        assert store.append([events[:1]], SOURCE) == [events[:1]]


@pytest.mark.parametrize("link", ["current.csv", "current/ratings.csv"])
def test_a_log_is_found_by_every_name_and_after_a_link_has_changed(tmp_path, link):
    name, *rest = link.split("/")
    for version in ("v1", "v2"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "ratings.csv").touch()
    (tmp_path / name).symlink_to("v1" if rest else "v1/ratings.csv")
    (folder := folder_for(tmp_path / link)).mkdir()
    link_to(folder, tmp_path / link)
    folder = folder.resolve()
    assert folder_for(tmp_path / "v1/ratings.csv").resolve() == folder
    (tmp_path / name).unlink()
    (tmp_path / name).symlink_to("v2" if rest else "v2/ratings.csv")
    assert folder_for(tmp_path / link).resolve() == folder


def test_cells_take_the_type_of_their_column_or_widen_it():
    table = nk.Features({1: {"price": 2, "tags": "a|b", "size": 1}, 3: {"price": 4, "tags": "c", "size": 2}})
    changed = with_cells(table, {2: {"price": 2.5, "tags": ["c", "d"]}, 3: {"size": "large", "title": "Tea"}})
    assert (list(changed.ids), changed.title_column) == ([1, 2, 3], "title")
    assert changed.table.to_pydict() == {
        "price": [2, 2.5, 4],
        "tags": ["a|b", "c|d", "c"],
        "size": ["1", None, "large"],
        "title": [None, None, "Tea"],
    }


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (True, False), ("yes", "False")])
def test_titles_and_stock_go_to_the_columns_that_the_table_has_for_them(yes, no):
    table = nk.Features({1: {"name": "Tea", "Available": yes}, 2: {"name": "Jam", "Available": yes}})
    changed = with_cells(table, {2: {"title": "Plum jam", "available": False}})
    assert changed.table.to_pydict() == {"name": ["Tea", "Plum jam"], "Available": [yes, no]}
